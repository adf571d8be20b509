//! Finds the lanes their rows: in the input itself where it can, and otherwise in a copy that is
//! converted to floats and padded with missing rows.

use std::ops::Range;

use super::squares::Starts;
use crate::batch::input::Input;
use crate::simd::{F64x8, Feed, LANES, Source};
use crate::window::Grid;

/// One lane's work: the windows whose last rows are `wanted`.
#[derive(Clone, Debug, Default)]
pub(super) struct Stretch {
    pub group: Range<i64>,
    /// The first row of a block, or of a chunk. The lanes move in step from theirs.
    pub start: i64,
    pub wanted: Range<i64>,
}

/// One column, read at some distance from the lanes' own rows.
pub(super) struct LaneInput<'a> {
    pub input: &'a Input<'a>,
    pub shift: i64,
    spare: Vec<F64x8>,
}

/// The same rows of each lane's stretch, counted from its start.
pub(super) struct Piece<'a> {
    /// There may be fewer than `width`.
    pub stretches: &'a [Stretch],
    pub width: usize,
    pub offset: i64,
    pub rows: usize,
    /// How many rows on a lane's next piece is likely to start.
    pub next: usize,
}

impl Piece<'_> {
    /// Whether the lanes have the same rows of neighbouring series.
    fn is_across(&self) -> bool {
        let Stretch { group, start, .. } = &self.stretches[0];
        let follows = |(lane, stretch): (usize, &Stretch)| {
            let step = lane as i64 * (group.end - group.start);
            stretch.start == start + step && stretch.group.start == group.start + step
        };
        self.stretches.len() == self.width && self.stretches.iter().enumerate().all(follows)
    }

    pub(super) fn starts(&self, grid: &Grid) -> Starts {
        let mut groups = F64x8::default();
        for (position, stretch) in groups.0.iter_mut().zip(self.stretches) {
            *position = (stretch.group.start + grid.origin) as f64;
        }
        Starts::new(groups, grid)
    }

    /// The position of each lane's first row, where `origin` is that of place 0.
    pub(super) fn positions(&self, origin: i64) -> F64x8 {
        let mut positions = F64x8::default();
        for (position, stretch) in positions.0.iter_mut().zip(self.stretches) {
            *position = (stretch.start + self.offset + origin) as f64;
        }
        positions
    }

    /// The rows whose results each lane keeps.
    pub(super) fn kept(&self) -> [Range<usize>; LANES] {
        let mut kept: [Range<usize>; LANES] = Default::default();
        for (rows, Stretch { start, wanted, .. }) in kept.iter_mut().zip(self.stretches) {
            *rows = self.within(start + self.offset, wanted);
        }
        kept
    }

    /// The part of the piece that lies within `rows`, if it starts at `first`.
    fn within(&self, first: i64, rows: &Range<i64>) -> Range<usize> {
        let index = |row: i64| (row - first).clamp(0, self.rows as i64) as usize;
        index(rows.start)..index(rows.end.max(rows.start))
    }
}

impl<'a> LaneInput<'a> {
    pub(super) fn new(input: &'a Input<'a>, shift: i64) -> Self {
        Self { input, shift, spare: Vec::new() }
    }

    /// Whether it must copy even the rows that lie inside their groups.
    pub(super) fn converts(&self) -> bool {
        self.input.source().is_none()
    }

    pub(super) fn feed(&mut self, piece: &Piece<'_>) -> Feed<'_> {
        let (&Piece { stretches, width, rows, .. }, input) = (piece, self.input);
        let (shift, converts) = (piece.offset + self.shift, self.converts());
        // Which of a stretch's rows exist, and the place of the first of those.
        let find = |Stretch { group, start, .. }: &Stretch| {
            (
                piece.within(start + shift, group),
                (start + shift).clamp(group.start, group.end - 1) as usize,
            )
        };
        if input.is_interleaved() && piece.is_across() {
            let (present, first) = find(&stretches[0]);
            if let Some((source, stride)) = input.source().filter(|_| present.len() == rows) {
                return Feed::matrix(source, [input.column.index(first), stride], width, rows);
            }
            let floats = room(&mut self.spare, rows * width);
            input.read_across(first, pad(floats, present.start * width..present.end * width));
            return Feed::matrix(Source::Doubles(floats), [0, width], width, rows);
        }

        let is_busy = |(_, Stretch { start, wanted, .. }): &(usize, &Stretch)| {
            wanted.is_empty() || start + piece.offset < wanted.end
        };
        let busy = stretches.iter().enumerate().filter(is_busy);
        let is_inside = busy.clone().all(|(_, stretch)| find(stretch).0.len() == rows);
        let mut firsts = [None; LANES];
        let source = if let Some((source, 1)) = input.source().filter(|_| is_inside) {
            busy.for_each(|(lane, stretch)| firsts[lane] = Some(find(stretch).1));
            source
        } else {
            let stride = F64x8::apart(rows) * LANES;
            let floats = room(&mut self.spare, stride * width);
            for (lane, stretch) in busy {
                let (present, first) = find(stretch);
                input.read(first, pad(&mut floats[lane * stride..][..rows], present));
                firsts[lane] = Some(lane * stride);
            }
            Source::Doubles(floats)
        };
        // A lane with nothing to do copies another, which keeps it as clean.
        let any = firsts.into_iter().flatten().next().unwrap_or(0);
        let feed = Feed::lanes(source, &firsts.map(|first| first.unwrap_or(any))[..width], rows);
        // The next copy would wait for memory, which is idle while the lanes work on this one.
        let Some((address, size)) = input.column.address().filter(|_| converts) else {
            return feed;
        };
        let mut addresses = [address; LANES];
        for (address, stretch) in addresses.iter_mut().zip(stretches) {
            *address = address.wrapping_add((find(stretch).1 + piece.next) * size);
        }
        feed.fetching(addresses, size)
    }
}

fn room(spare: &mut Vec<F64x8>, len: usize) -> &mut [f64] {
    F64x8::grow(spare, len);
    &mut F64x8::flatten_mut(spare)[..len]
}

/// Makes all but the `present` floats missing, and returns those.
fn pad(floats: &mut [f64], present: Range<usize>) -> &mut [f64] {
    floats[..present.start].fill(f64::NAN);
    floats[present.end..].fill(f64::NAN);
    &mut floats[present]
}
