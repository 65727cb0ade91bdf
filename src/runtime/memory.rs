//! Refusing work before memory runs out. The pool needs a little to run and report what it has accepted,
//! and without it the process would abort or be killed.

use crate::{Result, Status, sys};

/// What a growing pool leaves free: a few times what a step can take.
const SPARE: usize = 16 << 20;
/// Jobs and serial queues between two looks. A look is two system calls.
const STEP: u64 = 16_384;
/// How long a reading of the memory left holds, in nanoseconds. It takes several files, under the pool's lock.
const FRESH: u64 = 50_000_000;

#[derive(Default)]
pub struct Memory {
    /// There was room for a step more than this many.
    checked: u64,
    /// The most that `checked` has been.
    peak: u64,
    /// The last reading, the most that the steps since then can have taken, and when it goes out of date.
    left: u64,
    taken: u64,
    stale_at: u64,
}

impl Memory {
    /// Checks that a pool which holds this many jobs and serial queues can afford one more. `owed` gives
    /// the bytes that those which it holds may still come to need.
    #[inline]
    pub fn check(&mut self, held: u64, owed: impl FnOnce() -> usize) -> Result<()> {
        if held < self.checked + STEP {
            self.checked = self.checked.min(held);
        } else if self.affords_step(self.spare(held) + owed()) {
            (self.checked, self.peak) = (held, self.peak.max(held));
        } else {
            return Err(Status::NoResources.because("the process is nearly out of memory"));
        }
        Ok(())
    }

    /// `malloc` keeps what a flood has freed, and it still counts as used. A new peak leaves twice as much, so that
    /// the next flood is not refused for that.
    fn spare(&self, held: u64) -> usize {
        if held > self.peak { 2 * SPARE } else { SPARE }
    }

    #[cold]
    fn affords_step(&mut self, needed: usize) -> bool {
        if !sys::can_map(needed) {
            return false;
        }
        let (now, needed) = (sys::now(), needed as u64);
        if now >= self.stale_at || (self.taken > 0 && self.left < self.taken + needed) {
            (self.left, self.taken, self.stale_at) = (sys::memory_left(), 0, now + FRESH);
        }
        let affords = self.left >= self.taken + needed;
        self.taken += if affords { SPARE as u64 } else { 0 };
        affords
    }
}
