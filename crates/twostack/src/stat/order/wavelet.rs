//! A wavelet matrix (Claude, Navarro and Ordóñez, 2015), for windows that jump about.

use std::ops::Range;

use crate::Result;

/// A fixed sequence of integers, with selection and counting in any range in O(log n).
pub(crate) struct Wavelet {
    /// One for each bit, from the highest.
    levels: Vec<Level>,
}

/// One bit of every item. The next level has the items with a zero here first, in the same order.
struct Level {
    /// 64 bits, and how many ones come before them.
    words: Vec<(u64, usize)>,
    zeros: usize,
}

impl Level {
    /// Where the items of `range` with a zero, and those with a one, are on the next level.
    fn descend(&self, range: &Range<usize>) -> [Range<usize>; 2] {
        let [start, end] = [range.start, range.end].map(|index| {
            let (bits, before) = self.words[index / 64];
            before + (bits & ((1 << (index % 64)) - 1)).count_ones() as usize
        });
        [range.start - start..range.end - end, self.zeros + start..self.zeros + end]
    }
}

impl Wavelet {
    /// No item, and no limit asked about later, may be above `largest`. It calls `go_on` before each
    /// pass over the items, and gives up if that fails.
    pub(crate) fn new(
        items: &[u32],
        largest: usize,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let mut items = items.to_vec();
        let level = |bit: u32| {
            go_on()?;
            let mut words = vec![(0, 0); items.len() / 64 + 1];
            let mut ones = 0;
            for (index, word) in words.iter_mut().enumerate() {
                let run = items[index * 64..].iter().take(64).rev();
                *word =
                    (run.fold(0, |bits: u64, item| bits << 1 | u64::from(item >> bit & 1)), ones);
                ones += word.0.count_ones() as usize;
            }
            let zeros = items.len() - ones;
            let (mut next, mut cursors) = (vec![0; items.len()], [0, zeros]);
            for &item in &items {
                let cursor = &mut cursors[(item >> bit & 1) as usize];
                next[*cursor] = item;
                *cursor += 1;
            }
            items = next;
            Ok(Level { words, zeros })
        };
        let bits = (0..usize::BITS - largest.leading_zeros()).rev();
        Ok(Self { levels: bits.map(level).collect::<Result<_>>()? })
    }

    /// The item of `range` with `rank` items below it.
    pub(crate) fn nth(&self, mut range: Range<usize>, mut rank: usize) -> usize {
        self.levels.iter().fold(0, |item, level| {
            let halves = level.descend(&range);
            let bit = usize::from(rank >= halves[0].len());
            rank -= bit * halves[0].len();
            range = halves[bit].clone();
            item << 1 | bit
        })
    }

    /// How many items of `range` are less than `limit`.
    pub(crate) fn count_below(&self, mut range: Range<usize>, limit: usize) -> usize {
        let bits = (0..self.levels.len()).rev().map(|bit| limit >> bit & 1);
        self.levels.iter().zip(bits).fold(0, |count, (level, bit)| {
            let halves = level.descend(&range);
            range = halves[bit].clone();
            count + bit * halves[0].len()
        })
    }
}
