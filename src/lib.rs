//! A thread pool that learns how long each kind of job takes, and keeps short jobs from waiting behind
//! long ones.
//!
//! ```
//! use lanepool::{Config, Pool};
//!
//! let pool = Pool::new(Config { max_threads: 16, ..Config::default() })?;
//! let search = pool.register_kind("search", None)?;
//! pool.submit(search, || println!("found"))?;
//! drop(pool); // runs what was accepted
//! # Ok::<(), lanepool::Error>(())
//! ```
//!
//! [`Handle`] has the pool's operations, [`ffi`] is the same for C, and [`policy`] makes the decisions.

mod config;
mod error;
pub mod ffi;
pub mod policy;
pub mod profile;
mod runtime;
mod stats;
mod sys;

pub use config::{Config, Hook, Listener};
pub use error::{Error, Result, Status};
pub use policy::{Counts, JobId, KindOptions};
pub use runtime::{
    Completion, Event, EventType, Handle, JobOptions, Kind, MAX_NAME, Outcome, Pool, Serial, Shutdown, Suspension,
    Worker, stop_requested, suspend,
};
pub use stats::{KindStats, LaneStats, Percentiles, PoolStats, Snapshot};
#[doc(hidden)]
pub use sys::uncancelled;
