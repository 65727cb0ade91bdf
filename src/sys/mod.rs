//! The operating system. `linux` and `other` have the only code that differs by platform.

#[cfg(all(target_os = "linux", not(loom)))]
mod linux;
#[cfg(not(loom))]
mod machine;
mod memory;
#[cfg(any(not(target_os = "linux"), loom))]
mod other;

use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

#[cfg(all(target_os = "linux", not(loom)))]
use linux as platform;
#[cfg(not(loom))]
pub use machine::{cores, cpu_time, now};
pub use memory::{can_map, memory_left};
#[cfg(any(not(target_os = "linux"), loom))]
use other as platform;
pub use platform::{Thread, has_slices, set_slice, sleeps};

#[cfg(loom)]
pub use crate::runtime::model::machine::{cores, cpu_time, now};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells whether this process is still the one in which the value was made.
#[derive(Clone, Copy)]
pub struct Process(u32);

impl Process {
    pub fn current() -> io::Result<Self> {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::SeqCst);
        }
        // Not a `Once`, which a fork could leave locked. Registering twice does no harm.
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.load(Ordering::SeqCst) {
            // SAFETY: the handler is async-signal-safe, and the library is never unmapped.
            match unsafe { libc::pthread_atfork(None, None, Some(in_child)) } {
                0 => REGISTERED.store(true, Ordering::SeqCst),
                error => return Err(io::Error::from_raw_os_error(error)),
            }
        }
        Ok(Self(FORKS.load(Ordering::SeqCst)))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        // Relaxed: the count changes only in a new process, on its only thread.
        FORKS.load(Ordering::Relaxed) == self.0
    }
}

/// Starts to bring to this core the memory some way past `place`, which need not be valid. A buffer of jobs was
/// last used on another core, and the atomic operation after each job would otherwise wait for every line of it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_ahead<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes no value and cannot fault.
    unsafe {
        std::arch::asm!("prefetchw [{} + 512]", in(reg) place, options(nostack, readonly, preserves_flags));
    }
}

/// Runs `code` with `pthread_cancel` held off. Otherwise its reads, writes and joins could end the thread inside
/// the library, which would abort the process.
pub fn uncancelled<T>(code: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: libc::c_int, previous: &mut libc::c_int) -> libc::c_int;
    }
    const DISABLE: libc::c_int = if cfg!(target_vendor = "apple") { 0 } else { 1 };
    let mut previous = 0;
    pthread_setcancelstate(DISABLE, &mut previous);
    let result = code();
    pthread_setcancelstate(previous, &mut 0);
    result
}

/// The signals that a thread blocks.
#[derive(Clone, Copy)]
pub struct SignalMask(libc::sigset_t);

impl SignalMask {
    pub fn all() -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `set` is valid for writing, and zeroes are a valid set.
        unsafe {
            libc::sigfillset(set.as_mut_ptr());
            Self(set.assume_init())
        }
    }

    /// Makes this the calling thread's mask, and returns the previous one.
    pub fn install(self) -> Self {
        let mut previous = self;
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, &mut previous.0) };
        previous
    }
}

/// A descriptor that can be made readable. It is non-blocking and close-on-exec.
pub struct Bell {
    reader: File,
    writer: File,
}

impl Bell {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = platform::bell()?;
        Ok(Self { reader: reader.into(), writer: writer.into() })
    }

    pub fn fd(&self) -> RawFd {
        self.reader.as_raw_fd()
    }

    /// Must alternate with [`Self::clear`], so that it cannot find the descriptor full.
    pub fn ring(&self) {
        let _ = uncancelled(|| (&self.writer).write(&1_u64.to_ne_bytes()));
    }

    pub fn clear(&self) {
        let _ = uncancelled(|| (&self.reader).read(&mut [0; 8]));
    }
}
