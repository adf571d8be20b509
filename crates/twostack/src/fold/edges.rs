//! Sliding by adding and removing, for the structures in which removal is exact.

use crate::window::RowRange;

/// The rows that a structure with exact removal holds, such as a count of each value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Edges {
    start: i64,
    end: i64,
}

impl Edges {
    pub(crate) fn rows(&self) -> std::ops::Range<i64> {
        self.start..self.end
    }

    /// Follows the rows as they move up for a new one at `row`, and says whether that is now held.
    pub(crate) fn make_room(&mut self, row: i64) -> bool {
        let (is_before, is_inside) = (row <= self.start, row < self.end);
        self.start += i64::from(is_before);
        self.end += i64::from(is_before || is_inside);
        is_inside && !is_before
    }

    /// Moves to `span`, calling `change` with each row that enters (true) or leaves (false).
    #[inline(always)]
    pub(crate) fn slide(&mut self, span: RowRange, mut change: impl FnMut(i64, bool)) {
        let Self { start, end } =
            std::mem::replace(self, Self { start: span.start, end: span.end });
        if span.start == start + 1 && span.end == end + 1 && start < end {
            change(start, false);
            return change(end, true);
        }
        for row in start..end.min(span.start) {
            change(row, false);
        }
        for row in end.max(span.start)..span.end {
            change(row, true);
        }
        if span.start < start || span.end < end {
            (start.max(span.end)..end).for_each(|row| change(row, false));
            (span.start..start.min(span.end)).for_each(|row| change(row, true));
        }
    }
}
