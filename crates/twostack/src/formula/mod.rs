//! Formulas: text becomes a [`syntax`] tree, the trees of a set become one [`Graph`] in which equal
//! parts are one node, and a [`Block`] works out the graph's arithmetic for some rows at a time.
//!
//! The statistics in a graph are left to an engine: the array engine, or a live stream.

mod arithmetic;
mod block;
pub(crate) mod cells;
mod graph;
mod lower;
mod op;
mod syntax;
mod types;

pub(crate) use block::{Block, Results, to_cell, to_value};
pub(crate) use graph::{Definition, Graph, Node, Source};
pub(crate) use op::Known;
pub use types::TextUse;
