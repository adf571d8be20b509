//! The built-in statistics: their names, options and definitions. Nothing here imports an engine.
//!
//! To add a mergeable statistic, write its [`Kernel`] and its options in a file of its own, list the
//! state in [`pass`], and give the statistic a line in the [`catalogue`]. A new result of a state that
//! exists is a new [`Finisher`] and a line in the catalogue.

pub mod aggregates;
mod catalogue;
mod comoments;
mod compensated;
mod definition;
pub(crate) mod distinct;
mod drawdown;
mod edge;
mod extremes;
mod kernel;
mod method;
mod moments;
mod options;
pub(crate) mod order;
mod pass;
mod pivot;
mod product;
mod quantile;
pub(crate) mod sketch;
mod sums;
mod tally;
mod weighted;

pub use definition::Stat;
pub(crate) use kernel::{
    Finisher, Kernel, MOST_FIELDS, RUN, Sample, Threshold, Visitor, apply_threshold, conclude,
    load, merge_chunks, merge_parts, primed, store,
};
pub(crate) use method::{Method, Yields};
pub(crate) use pass::Pass;
pub use quantile::Interpolation;
