//! Finds the lanes their rows: in the input itself where it can, and otherwise in a copy that is
//! converted to floats and padded with missing rows.

use std::ops::Range;

use super::Stretch;
use crate::batch::input::Input;
use crate::simd::{Feed, LANES, Octet};

/// One column, read at some distance from the lanes' own rows.
pub(super) struct Stage<'a> {
    pub input: &'a Input<'a>,
    pub shift: i64,
    spare: Vec<Octet>,
}

/// The same rows of each lane's stretch, counted from its start.
pub(super) struct Piece<'a> {
    /// There may be fewer than `width`.
    pub stretches: &'a [Stretch],
    pub width: usize,
    pub offset: i64,
    pub rows: usize,
}

impl Piece<'_> {
    /// The part of the piece that lies within `rows`, if it starts at `first`.
    pub(super) fn within(&self, first: i64, rows: &Range<i64>) -> Range<usize> {
        let index = |row: i64| (row - first).clamp(0, self.rows as i64) as usize;
        index(rows.start)..index(rows.end.max(rows.start))
    }
}

impl<'a> Stage<'a> {
    pub(super) fn new(input: &'a Input<'a>, shift: i64) -> Self {
        Self { input, shift, spare: Vec::new() }
    }

    /// Whether it must copy even the rows that lie inside their groups.
    pub(super) fn converts(&self) -> bool {
        self.input.as_floats().is_none() && self.input.column.as_matrix().is_none()
    }

    pub(super) fn feed(&mut self, piece: &Piece<'_>) -> Feed<'_> {
        let (&Piece { stretches, width, rows, .. }, input) = (piece, self.input);
        let shift = piece.offset + self.shift;
        // An odd number of cache lines for each lane keeps the lanes in different cache sets.
        let stride = (rows.div_ceil(LANES) | 1) * LANES;
        let room = |spare: &mut Vec<Octet>| {
            spare.resize(spare.len().max((stride * width).div_ceil(LANES)), Octet::default());
        };

        let Stretch { group, start, .. } = &stretches[0];
        let follows = |(lane, stretch): (usize, &Stretch)| {
            let step = lane as i64 * (group.end - group.start);
            stretch.start == start + step && stretch.group.start == group.start + step
        };
        if input.is_interleaved()
            && width > 1
            && stretches.len() == width
            && stretches.iter().enumerate().all(follows)
        {
            // The lanes are neighbouring columns of a matrix, and so are side by side already.
            let present = piece.within(start + shift, group);
            let first = (start + shift).clamp(group.start, group.end - 1) as usize;
            if let Some((values, columns)) =
                input.column.as_matrix().filter(|_| present.len() == rows)
            {
                return Feed::matrix(&values[input.column.index(first)..], columns, width, rows);
            }
            room(&mut self.spare);
            let floats = Octet::flatten_mut(&mut self.spare);
            let present = present.start * width..present.end * width;
            input.read_across(first, pad(&mut floats[..rows * width], present));
            return Feed::matrix(floats, width, width, rows);
        }

        let (mut lanes, floats) = ([None; LANES], input.as_floats());
        let is_inside =
            |stretch: &Stretch| piece.within(stretch.start + shift, &stretch.group).len() == rows;
        if floats.is_none() || !stretches.iter().all(is_inside) {
            room(&mut self.spare);
        }
        let mut spares = Octet::flatten_mut(&mut self.spare).chunks_exact_mut(stride);
        for (lane, Stretch { group, start, wanted }) in lanes.iter_mut().zip(stretches) {
            if !wanted.is_empty() && start + piece.offset >= wanted.end {
                continue;
            }
            let present = piece.within(start + shift, group);
            let first = (start + shift).clamp(group.start, group.end) as usize;
            *lane = match floats {
                Some(floats) if present.len() == rows => Some(&floats[first..]),
                _ => spares.next().map(|spare| {
                    input.read(first, pad(&mut spare[..rows], present));
                    &*spare
                }),
            };
        }
        // A lane with nothing to do copies another, which keeps it as tame.
        let busy = lanes.into_iter().flatten().next().unwrap_or_default();
        Feed::lanes(&lanes.map(|lane| lane.unwrap_or(busy))[..width], rows)
    }
}

/// Makes all but the `present` floats missing, and returns those.
fn pad(floats: &mut [f64], present: Range<usize>) -> &mut [f64] {
    floats[..present.start].fill(f64::NAN);
    floats[present.end..].fill(f64::NAN);
    &mut floats[present]
}
