//! Sliding-window queues for any associative aggregate. The crate needs only `alloc`.
//!
//! Write an [`Aggregate`], test it with [`laws::check`], and slide it in a [`TwoStack`], a
//! [`DabaLite`] or an [`OutOfOrder`]. The `twostack` crate re-exports all of these, and adds the
//! built-in statistics and the windows over columns and live rows.

#![cfg_attr(not(test), no_std)]
#![warn(missing_docs)]

extern crate alloc;

mod aggregate;
pub mod laws;
mod queue;

pub use aggregate::{Aggregate, MapInput, MapOutput};
pub use queue::{DabaLite, OutOfOrder, TwoStack};
