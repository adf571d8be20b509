//! Sliding-window aggregation on the two-stack algorithm.

#![warn(missing_docs)]

mod aggregate;
pub mod laws;
mod queue;

pub use aggregate::{Aggregate, MapInput, MapOutput};
pub use queue::*;
