//! Mergeable sketches. Their hashes and buckets are part of the snapshot format, and never change.

mod ddsketch;
mod hyperloglog;

pub use ddsketch::ApproxQuantile;
pub(crate) use ddsketch::{ACCURACY, Buckets, QuantileSketch, check_accuracy};
pub use hyperloglog::{ApproxDistinct, Item};
pub(crate) use hyperloglog::{
    Code, DistinctSketch, PRECISION, Registers, check_precision, hash_number, hash_text,
};
