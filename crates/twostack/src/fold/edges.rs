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

    /// Moves to `range`, calling `change` with each row that enters (true) or leaves (false).
    #[inline(always)]
    pub(crate) fn slide(&mut self, range: RowRange, mut change: impl FnMut(i64, bool)) {
        let Self { start, end } =
            std::mem::replace(self, Self { start: range.start, end: range.end });
        if range.start == start + 1 && range.end == end + 1 && start < end {
            change(start, false);
            return change(end, true);
        }
        for row in start..end.min(range.start) {
            change(row, false);
        }
        for row in end.max(range.start)..range.end {
            change(row, true);
        }
        if range.start < start || range.end < end {
            (start.max(range.end)..end).for_each(|row| change(row, false));
            (range.start..start.min(range.end)).for_each(|row| change(row, true));
        }
    }
}
