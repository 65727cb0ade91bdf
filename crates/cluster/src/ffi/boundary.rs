//! Statuses, the one panic boundary, and the readers of arguments.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::{Error, ErrorKind, Result};

/// How a call or a job ended.
pub type lanepool_cluster_status_t = i32;
/// Success.
pub const LANEPOOL_CLUSTER_OK: lanepool_cluster_status_t = 0;
/// An argument or option is wrong.
pub const LANEPOOL_CLUSTER_INVALID_ARGUMENT: lanepool_cluster_status_t = 1;
/// The job was refused and will not run: no stable node serves its kind, or its queue is full.
pub const LANEPOOL_CLUSTER_BUSY: lanepool_cluster_status_t = 2;
/// The wait ended first. A job may still run.
pub const LANEPOOL_CLUSTER_TIMED_OUT: lanepool_cluster_status_t = 3;
/// The handler failed, or the job kept killing nodes.
pub const LANEPOOL_CLUSTER_FAILED: lanepool_cluster_status_t = 4;
/// The broker could not be reached, refused a request, or holds data that cannot be read.
pub const LANEPOOL_CLUSTER_BROKER_ERROR: lanepool_cluster_status_t = 5;
/// The connection was closed, or belongs to the parent of this forked process.
pub const LANEPOOL_CLUSTER_CLOSED: lanepool_cluster_status_t = 6;
/// The call would wait for the thread that made it.
pub const LANEPOOL_CLUSTER_WOULD_DEADLOCK: lanepool_cluster_status_t = 7;
/// The system refused a thread.
pub const LANEPOOL_CLUSTER_NO_RESOURCES: lanepool_cluster_status_t = 8;
/// A bug in the library.
pub const LANEPOOL_CLUSTER_INTERNAL_ERROR: lanepool_cluster_status_t = 9;

/// A timeout that never ends.
pub const LANEPOOL_CLUSTER_FOREVER: u64 = u64::MAX;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The cause of this thread's last failed call. It is valid until the next one, and never holds credentials.
#[unsafe(no_mangle)]
pub extern "C" fn lanepool_cluster_last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub(super) fn status_of(error: &Error) -> lanepool_cluster_status_t {
    match error.kind() {
        ErrorKind::InvalidArgument => LANEPOOL_CLUSTER_INVALID_ARGUMENT,
        ErrorKind::Busy => LANEPOOL_CLUSTER_BUSY,
        ErrorKind::TimedOut => LANEPOOL_CLUSTER_TIMED_OUT,
        ErrorKind::Failed => LANEPOOL_CLUSTER_FAILED,
        ErrorKind::Broker => LANEPOOL_CLUSTER_BROKER_ERROR,
        ErrorKind::Closed => LANEPOOL_CLUSTER_CLOSED,
        ErrorKind::WouldDeadlock => LANEPOOL_CLUSTER_WOULD_DEADLOCK,
        ErrorKind::NoResources => LANEPOOL_CLUSTER_NO_RESOURCES,
    }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).expect("no NUL is left")
}

pub(super) fn guard(call: impl FnOnce() -> Result<()>) -> lanepool_cluster_status_t {
    let (status, text) = match lanepool::uncancelled(|| catch_unwind(AssertUnwindSafe(call))) {
        Ok(Ok(())) => return LANEPOOL_CLUSTER_OK,
        Ok(Err(error)) => (status_of(&error), error.to_string()),
        Err(_) => (LANEPOOL_CLUSTER_INTERNAL_ERROR, "a bug in lanepool caused a panic".into()),
    };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&text)));
    status
}

fn null(what: &str) -> Error {
    Error::invalid(format_args!("{what} is NULL"))
}

pub(super) fn duration(nanoseconds: u64) -> Duration {
    if nanoseconds == LANEPOOL_CLUSTER_FOREVER { Duration::MAX } else { Duration::from_nanos(nanoseconds) }
}

/// Zero means the default.
pub(super) fn given<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

pub(super) unsafe fn handle<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    // SAFETY: the caller's pointer is NULL or valid.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

/// A place for a pointer that is returned. It holds NULL unless the call succeeds.
pub(super) unsafe fn out<'a, T>(place: *mut *mut T, what: &str) -> Result<&'a mut *mut T> {
    if place.is_null() {
        return Err(null(what));
    }
    // SAFETY: the caller's pointer is valid for writing, and is initialised before it becomes a reference.
    unsafe {
        place.write(std::ptr::null_mut());
        Ok(&mut *place)
    }
}

pub(super) unsafe fn optional_text<'a>(text: *const c_char, what: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller's pointer is NULL or a C string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map(CStr::to_str).transpose().map_err(|_| Error::invalid(format_args!("{what} is not UTF-8")))
}

pub(super) unsafe fn text<'a>(text: *const c_char, what: &str) -> Result<&'a str> {
    // SAFETY: the caller's pointer is NULL or a C string.
    unsafe { optional_text(text, what) }?.ok_or_else(|| null(what))
}

pub(super) unsafe fn slice<'a, T>(start: *const T, count: usize, what: &str) -> Result<&'a [T]> {
    match (start.is_null(), count) {
        (_, 0) => Ok(&[]),
        (true, _) => Err(null(what)),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(Error::invalid(format_args!("{what} is too large"))),
        // SAFETY: the caller's pointer is valid for `count` items.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

pub(super) unsafe fn bytes<'a>(start: *const c_void, size: usize, what: &str) -> Result<&'a [u8]> {
    // SAFETY: the caller's pointer is valid for `size` bytes.
    unsafe { slice(start.cast(), size, what) }
}

/// Reads an option struct of any age. `T` starts with `struct_size`, and all zeroes is its default.
pub(super) unsafe fn sized<T>(pointer: *const T) -> Result<T> {
    /// No option struct will be near this; a larger size was never initialised.
    const LARGEST: usize = 4096;
    let mut options = std::mem::MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's pointer is NULL or valid for `struct_size` bytes, and any bytes are a valid `T`.
    unsafe {
        if !pointer.is_null() {
            let size = pointer.cast::<u32>().read() as usize;
            let cuts_field = size > align_of::<T>() && !size.is_multiple_of(align_of::<T>());
            if !(size_of::<u32>()..=LARGEST).contains(&size) || cuts_field {
                return Err(Error::invalid(format_args!("struct_size is {size}; start from the struct's _INIT macro")));
            }
            let (known, newer) =
                std::slice::from_raw_parts(pointer.cast::<u8>(), size).split_at(size.min(size_of::<T>()));
            if newer.iter().any(|&byte| byte != 0) {
                return Err(Error::invalid("the options set a field that is newer than this library"));
            }
            options.as_mut_ptr().cast::<u8>().copy_from(known.as_ptr(), known.len());
        }
        Ok(options.assume_init())
    }
}
