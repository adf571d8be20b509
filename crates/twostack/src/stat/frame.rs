//! Where a window begins and ends, for the results that depend on more than its values.

use crate::number::Number;
use crate::simd::{Lane, Scalar};

/// A time in nanoseconds or in the unit of a span, with its rounding error as in a [`Number`].
pub(crate) type Instant<V> = [V; 2];

/// The time from `earlier` to `later`, in which no digit is lost before they are subtracted.
#[inline(always)]
pub(super) fn elapsed<V: Lane>(earlier: Instant<V>, later: Instant<V>) -> V {
    (later[0] - earlier[0]) - (later[1] - earlier[1])
}

#[inline(always)]
pub(super) fn choose<V: Lane>(mask: V::Mask, yes: Instant<V>, no: Instant<V>) -> Instant<V> {
    [V::select(mask, yes[0], no[0]), V::select(mask, yes[1], no[1])]
}

/// The edges of one window in each lane. Positions count as those of its rows do.
#[derive(Clone, Copy)]
pub(crate) struct Frame<V> {
    /// The positions of the window's first and last row, missing or not.
    pub first: V,
    pub last: V,
    /// The position of the row whose number in its series is 0.
    pub zero: V,
    /// The times of its edges. A window that is not measured in time starts at minus infinity.
    pub start: Instant<V>,
    pub end: Instant<V>,
    /// The length of a second, or 1 along numeric times.
    pub second: V,
}

impl<V: Lane> Frame<V> {
    /// For a result that reads no frame.
    #[inline(always)]
    pub(crate) fn unread() -> Self {
        let zero = V::zero();
        Self { first: zero, last: zero, zero, start: [zero; 2], end: [zero; 2], second: zero }
    }
}

impl<const EXACT: bool> Frame<Scalar<EXACT>> {
    /// The window of the rows at `positions`, in a series whose row number 0 is at `zero`.
    #[inline(always)]
    pub(crate) fn of_rows(positions: std::ops::Range<i64>, zero: i64) -> Self {
        let [first, last, zero] =
            [positions.start, positions.end - 1, zero].map(|position| Scalar(position as f64));
        Self { first, last, zero, ..Self::unread() }
    }

    /// The same window with the times of its edges, which are `instants` or plain numbers.
    #[inline(always)]
    pub(crate) fn between(self, start: Option<Number>, end: Number, instants: bool) -> Self {
        let [start, end] = [start.unwrap_or(Number::float(f64::NEG_INFINITY)), end]
            .map(|time| [Scalar(time.value), Scalar(time.rounding_error)]);
        Self { start, end, second: Scalar(if instants { 1e9 } else { 1.0 }), ..self }
    }
}
