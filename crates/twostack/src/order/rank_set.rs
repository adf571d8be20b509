//! A set of small integers that counts and selects without a branch.

use crate::simd::Lane;

const FAN: usize = 16;

/// For each child, how many members are in the children before it.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node([i32; FAN]);

/// Entry `child` has a one for each child after it.
static AFTER: [Node; FAN] = {
    let mut table = [Node([0; FAN]); FAN];
    let mut index = 0;
    while index < FAN * FAN {
        table[index / FAN].0[index % FAN] = (index % FAN > index / FAN) as i32;
        index += 1;
    }
    table
};

/// A bit for each possible member, under a tree of running counts. One vector operation updates or
/// searches a node, so every operation is O(log n) with a base of 16.
#[derive(Default)]
pub(crate) struct RankSet {
    words: Vec<u64>,
    nodes: Vec<Node>,
    /// Where each level starts in `nodes`, from the one just above the words.
    levels: Vec<usize>,
    len: i32,
}

impl RankSet {
    /// Empties the set, and makes room for members up to and including `largest`.
    pub(crate) fn reset(&mut self, largest: usize) {
        let mut children = largest / 64 + 1;
        self.words.clear();
        self.words.resize(children, 0);
        self.nodes.clear();
        self.levels.clear();
        while children > 1 {
            children = children.div_ceil(FAN);
            self.levels.push(self.nodes.len());
            self.nodes.resize(self.nodes.len() + children, Node::default());
        }
        self.len = 0;
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> u64 {
        self.len as u64
    }

    /// Adds a member that is absent, or removes one that is there.
    #[inline(always)]
    pub(crate) fn change(&mut self, member: usize, enters: bool) {
        let mut child = member / 64;
        self.words[child] ^= 1 << (member % 64);
        self.len += if enters { 1 } else { -1 };
        for &level in &self.levels {
            let (node, after) = (&mut self.nodes[level + child / FAN], &AFTER[child % FAN]);
            for (count, one) in node.0.iter_mut().zip(after.0) {
                *count += if enters { one } else { -one };
            }
            child /= FAN;
        }
    }

    /// How many members are less than `limit`.
    #[inline(always)]
    pub(crate) fn count_below(&self, limit: usize) -> u64 {
        let mut child = limit / 64;
        let mut count = (self.words[child] & ((1 << (limit % 64)) - 1)).count_ones() as i32;
        for &level in &self.levels {
            count += self.nodes[level + child / FAN].0[child % FAN];
            child /= FAN;
        }
        count as u64
    }

    /// The member with `rank` members below it.
    #[inline(always)]
    pub(crate) fn nth<V: Lane>(&self, rank: u64) -> usize {
        let (mut rank, mut index) = (rank as i32, 0);
        for &level in self.levels.iter().rev() {
            let counts = &self.nodes[level + index].0;
            let child = (V::count_at_most(counts, rank) - 1) % FAN;
            rank -= counts[child];
            index = index * FAN + child;
        }
        index * 64 + V::nth_set_bit(self.words[index], rank as u32) as usize
    }

    /// The member after `member`, whose rank is `rank`.
    #[inline(always)]
    pub(crate) fn next<V: Lane>(&self, member: usize, rank: u64) -> usize {
        match self.words[member / 64] >> (member % 64) >> 1 {
            0 => self.nth::<V>(rank + 1),
            above => member + 1 + above.trailing_zeros() as usize,
        }
    }
}
