//! Windows over any [`Aggregate`](crate::Aggregate) whose caller decides what enters and leaves.
//!
//! | Window | Arrival | Combines a call | If the aggregate panics |
//! | --- | --- | --- | --- |
//! | [`TwoStack`] | in order | amortized O(1) | stays as it was |
//! | [`DabaLite`] | in order | at most 3 | stays as it was |
//! | [`OutOfOrder`] | any order | amortized O(log d), d entries late | contents unspecified |

mod daba_lite;
mod out_of_order;
#[cfg(test)]
mod testing;
mod two_stack;

pub use daba_lite::DabaLite;
pub use out_of_order::OutOfOrder;
pub use two_stack::TwoStack;
