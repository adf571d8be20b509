//! Windows over any [`Aggregate`](crate::Aggregate) whose caller decides what enters and leaves.
//!
//! Each keeps its contents if the aggregate panics in mid-call.

mod two_stack;

pub use two_stack::TwoStack;
