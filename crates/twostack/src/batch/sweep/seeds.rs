//! What happens between the two passes over chunks: their totals become their seeds.

use std::ops::Range;

use super::input::Stretch;
use crate::fold::{Between, Fields, Merger};
use crate::simd::{F64x8, LANES};
use crate::stat::MOST_FIELDS;
use crate::window::{Chunk, Grid};

pub(super) struct Seeds {
    pub grid: Grid,
    /// Each lane's chunk and its length. Only a block's last chunk is `short`.
    chunks: [Chunk; LANES],
    pub lengths: F64x8,
    pub short: usize,
    /// In each lane: the state of its chunk, and of the whole chunks that its windows share.
    pub totals: [F64x8; MOST_FIELDS],
    pub seeds: [F64x8; MOST_FIELDS],
    /// The end of the last rows that were not clean.
    unclean_end: i64,
    /// Where the group starts that `earlier` and `between` are about.
    group: i64,
    /// The first row and the state of each chunk of this block and the last.
    earlier: Vec<(i64, Fields)>,
    between: Between,
}

impl Seeds {
    pub(super) fn new(grid: Grid) -> Self {
        let short = ((grid.width - 1) % grid.chunk + 1) as usize;
        let (chunks, lengths, totals, seeds, earlier, between) = Default::default();
        let (unclean_end, group) = (i64::MIN, i64::MIN);
        Self { grid, chunks, lengths, short, totals, seeds, unclean_end, group, earlier, between }
    }

    /// Finds each lane's chunk, and says whether the windows that are wanted are full of clean rows
    /// up to there.
    pub(super) fn start(&mut self, stretches: &[Stretch]) -> bool {
        let mut are_clean = true;
        for (lane, Stretch { group, start, wanted }) in stretches.iter().enumerate() {
            self.chunks[lane] = self.grid.starting_at(group.start).chunk(*start);
            self.lengths.0[lane] = (self.chunks[lane].end - start) as f64;
            are_clean &= wanted.is_empty()
                || start + 1 - self.grid.width >= self.unclean_end.max(group.start);
        }
        are_clean
    }

    /// Makes the `seeds` from the `totals`, of which the first `fields` are in use.
    pub(super) fn finish(
        &mut self,
        merger: &dyn Merger,
        fields: usize,
        stretches: &[Stretch],
        is_clean: bool,
    ) {
        for (lane, stretch) in stretches.iter().enumerate() {
            let (chunk, mut total) = (self.chunks[lane], Fields::default());
            if !is_clean {
                self.unclean_end = self.unclean_end.max(chunk.end);
            }
            (0..fields).for_each(|field| total[field] = self.totals[field].0[lane]);
            let seed = self.seed(merger, stretch, chunk, total);
            (0..fields).for_each(|field| self.seeds[field].0[lane] = seed[field]);
        }
    }

    /// Notes a chunk's total, and returns the state that its windows share if any is wanted.
    fn seed(
        &mut self,
        merger: &dyn Merger,
        Stretch { group, wanted, .. }: &Stretch,
        chunk: Chunk,
        total: Fields,
    ) -> Fields {
        let (grid, earlier) = (self.grid.starting_at(group.start), &mut self.earlier);
        if group.start != self.group {
            self.group = group.start;
            earlier.clear();
            self.between.restart();
        } else if chunk.start == chunk.flip {
            earlier.drain(..earlier.partition_point(|&(start, _)| start < chunk.flip - grid.width));
        }
        earlier.push((chunk.start, total));
        let rows = group.start.max(chunk.start + 1 - grid.width)..group.end.min(chunk.end);
        if wanted.is_empty() || rows.is_empty() {
            return merger.empty();
        }
        let mut total =
            |rows: Range<i64>| match earlier.len().checked_sub(2).map(|index| &earlier[index]) {
                Some(&(start, previous)) if start == rows.start => previous,
                _ => earlier[earlier.partition_point(|&(start, _)| start < rows.start)].1,
            };
        self.between.seed(merger, &grid, chunk, rows, &mut total)
    }
}
