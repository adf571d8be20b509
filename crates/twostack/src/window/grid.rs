//! Row windows: where their flips and chunks fall.
//!
//! Rows are cut into *blocks* of one window's width, counted from the first row of the whole
//! series. A window is then a suffix of one block and a prefix of the next. A block longer than
//! [`RUN`] is cut again into *chunks* no longer than that, at the same places in every block:
//!
//! ```text
//!                                   flip
//!   |  0  |  1  |  2  |  3  |  4  |  |  0  |  1  |  2  |  3  |  4  |
//!                  [--][- whole chunks between --][--]
//!                suffix                           prefix
//! ```
//!
//! The windows that end in one chunk share the whole chunks between, so a kernel needs only one
//! chunk's states at a time, and every chunk can go in a lane of its own.

use std::ops::Range;

use super::RowRange;

/// How many values a run adds up before it is settled: put in a form that later additions
/// round less in.
///
/// The worst case for the moments is a run that starts with a spike. Its relative error grows with
/// the square of the run's length, and is under 4e-10 at this one. Changing it changes last bits.
pub(crate) const RUN: i64 = 1024;

/// Farther than any row, and small enough that no sum of a few such overflows.
const FAR: i128 = 1 << 60;

/// A little under [`RUN`]: chunks of a power of two would put every lane in the same cache sets.
/// Changing it changes last bits.
const LONGEST_CHUNK: u64 = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// How many rows a window spans. Zero is possible, with both ends open.
    pub(crate) width: i64,
    /// The window's last row, less the current row.
    pub(crate) shift: i64,
    /// The position of row 0 in the whole series.
    pub(crate) origin: i64,
    /// The length of every chunk but a block's last.
    pub(crate) chunk: i64,
}

/// A chunk, and the block it is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Chunk {
    /// The first row of the block.
    pub flip: i64,
    pub start: i64,
    pub end: i64,
}

impl Grid {
    /// For windows from `first` to `last` rows after the current one, both included.
    pub(super) fn new(first: i128, last: i128, origin: i64) -> Self {
        let (first, last) = (first.clamp(-FAR, FAR) as i64, last.clamp(-FAR, FAR) as i64);
        let width = last - first + 1;
        let chunk = match width as u64 {
            _ if width <= RUN => width.max(1),
            // Equal chunks, in whole squares, leave lanes the least idle.
            rows => rows.div_ceil(rows.div_ceil(LONGEST_CHUNK)).next_multiple_of(8) as i64,
        };
        Self { width, shift: last, origin, chunk }
    }

    /// The same grid, for a series whose row 0 is stored at `row`.
    #[inline]
    pub(crate) fn starting_at(self, row: i64) -> Self {
        Self { origin: self.origin - row, ..self }
    }

    /// Whether each window holds its own row and every earlier one.
    pub(crate) fn holds_all_so_far(&self) -> bool {
        self.shift == 0 && i128::from(self.width) > FAR
    }

    pub(crate) fn is_chunked(&self) -> bool {
        self.width > RUN
    }

    /// The first row of the block that holds `row`.
    #[inline]
    pub(crate) fn flip(&self, row: i64) -> i64 {
        row - (row + self.origin).rem_euclid(self.width.max(1))
    }

    /// The chunk that holds `row`.
    pub(crate) fn chunk(&self, row: i64) -> Chunk {
        let flip = self.flip(row);
        let start = row - (row - flip) % self.chunk;
        Chunk { flip, start, end: (start + self.chunk).min(flip + self.width) }
    }

    /// The chunk that follows `chunk`.
    #[inline]
    pub(crate) fn after(&self, Chunk { flip, end, .. }: Chunk) -> Chunk {
        let flip = if end == flip + self.width { end } else { flip };
        Chunk { flip, start: end, end: (end + self.chunk).min(flip + self.width) }
    }

    /// The row ranges of `rows`, cut down to the rows that are `held`.
    #[inline]
    pub(crate) fn ranges(
        self,
        rows: Range<i64>,
        held: Range<i64>,
    ) -> impl Iterator<Item = RowRange> {
        let clip = move |row: i64| row.max(held.start).min(held.end);
        let mut flip = self.flip(rows.start + self.shift);
        rows.map(move |row| {
            let last = row + self.shift;
            if last - flip >= self.width {
                flip = last;
            }
            let first = last + 1 - self.width;
            RowRange { start: clip(first), split: clip(flip.max(first)), end: clip(last + 1) }
        })
    }
}
