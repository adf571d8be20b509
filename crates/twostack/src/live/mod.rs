//! Windows that are fed a row at a time.
//!
//! | Type | Gives |
//! | --- | --- |
//! | [`LiveWindow`] | a result for each row, with the bits that [`Rolling`](crate::Rolling) gives |
//! | [`KeyedWindow`] | the same for each key, and forgets idle keys |
//! | [`HoppingWindow`] | a result every so many rows or so much time, from panes |
//! | [`Queue`] | a built-in statistic of whatever the caller pushes and pops |
//!
//! A call that returns an error, or in which a user's aggregate panics, leaves its window as it was.

mod builtin;
mod custom;
mod engine;
mod extend;
mod frame;
mod hop_store;
mod hopping;
mod keyed;
mod late;
mod pane;
mod queue;
mod rules;
mod snapshot;
mod track;
mod window;

pub use extend::Rows;
pub use hopping::{Every, HoppingWindow};
pub use keyed::KeyedWindow;
pub use queue::Queue;
pub use rules::Statistic;
pub use window::LiveWindow;

use crate::{Time, Value};

/// One row for a live window.
#[derive(Clone, Debug)]
pub struct Row<V = Value> {
    value: V,
    other: Option<Value>,
    time: Option<Time>,
    position: Option<u64>,
}

impl Row {
    /// A row for a built-in statistic.
    #[inline]
    pub fn new(value: impl Into<Value>) -> Self {
        Self { value: value.into(), other: None, time: None, position: None }
    }

    /// Adds the second column of `cov`, `corr`, `slope` or `weighted_mean`.
    #[inline]
    pub fn other(self, other: impl Into<Value>) -> Self {
        Self { other: Some(other.into()), ..self }
    }

    /// Sets the position that `argmin` and `argmax` report for this row, in place of the window's
    /// own count. It must be below 2^53, and `first_row` is not added. Other statistics ignore it.
    #[inline]
    #[doc(hidden)]
    pub fn numbered(self, position: u64) -> Self {
        Self { position: Some(position), ..self }
    }
}

impl<'a, T: ?Sized> Row<Option<&'a T>> {
    /// A row for an [`Aggregate`](crate::Aggregate), with `None` for a missing value. A NaN is
    /// not missing, whatever the window's [`nan_policy`](crate::Window::nan_policy).
    pub fn of(input: Option<&'a T>) -> Self {
        Self { value: input, other: None, time: None, position: None }
    }
}

impl<V> Row<V> {
    /// Adds the row's time, which duration and span windows need and the others ignore.
    #[inline]
    pub fn at(self, time: Time) -> Self {
        Self { time: Some(time), ..self }
    }
}

/// Runs `work`, and then `undo` if it failed or panicked.
#[inline(always)]
fn attempt<T, R>(
    target: &mut T,
    work: impl FnOnce(&mut T) -> crate::Result<R>,
    undo: impl FnOnce(&mut T),
) -> crate::Result<R> {
    struct Guard<'a, T, F: FnOnce(&mut T)>(&'a mut T, Option<F>);

    impl<T, F: FnOnce(&mut T)> Drop for Guard<'_, T, F> {
        fn drop(&mut self) {
            if let Some(undo) = self.1.take() {
                undo(self.0);
            }
        }
    }

    let mut guard = Guard(target, Some(undo));
    let result = work(guard.0)?;
    guard.1 = None;
    Ok(result)
}
