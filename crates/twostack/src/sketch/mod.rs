//! Mergeable sketches. Their hashes and buckets are part of the snapshot format, and never change.

mod ddsketch;
mod hyperloglog;

pub use ddsketch::{ApproxQuantile, QuantileSketch};
pub(crate) use ddsketch::{Buckets, check_accuracy};
pub use hyperloglog::{ApproxDistinct, DistinctSketch, Item};
pub(crate) use hyperloglog::{Code, Registers, check_precision, hash_number, hash_text};
