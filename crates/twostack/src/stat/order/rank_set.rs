//! A set of small integers that counts and selects.

use std::cell::Cell;

use crate::simd::Lane;

const FAN: usize = 16;

/// For each child, how many members are in the children before it.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node([i32; FAN]);

/// A bit for each possible member.
///
/// One quantile of a sliding window seldom moves far, so a cursor over the words finds it fastest.
/// Once the cursor has had to walk much, the set adds a tree of running counts, whose
/// nodes are updated and searched a vector at a time: O(log n), with a base of 16.
#[derive(Default)]
pub(crate) struct RankSet {
    words: Vec<u64>,
    len: i32,
    /// A word, and how many members are in the words before it.
    cursor: Cell<(usize, i32)>,
    walked: Cell<usize>,
    nodes: Vec<Node>,
    /// Where each level of the tree starts in `nodes`, from the one just above the words.
    levels: Vec<usize>,
}

impl RankSet {
    /// Makes the set that of `members`, with room for any up to and including `largest`.
    #[inline(always)]
    pub(crate) fn reset(&mut self, largest: usize, members: impl Iterator<Item = usize>) {
        self.words.clear();
        self.words.resize(largest / 64 + 1, 0);
        self.levels.clear();
        (self.len, self.cursor, self.walked) = Default::default();
        for member in members {
            self.words[member / 64] |= 1 << (member % 64);
            self.len += 1;
        }
    }

    /// Builds the tree if the cursor has walked more than the first search and `steps` others should.
    #[inline(always)]
    pub(crate) fn index_if_slow(&mut self, steps: usize) {
        if self.walked.get() > self.words.len() + steps + 16 {
            self.index();
        }
    }

    fn index(&mut self) {
        let mut counts: Vec<i32> = self.words.iter().map(|word| word.count_ones() as i32).collect();
        self.nodes.clear();
        self.walked.set(0);
        while counts.len() > 1 {
            self.levels.push(self.nodes.len());
            let total = |children: &[i32]| {
                self.nodes
                    .push(Node(std::array::from_fn(|child| children.iter().take(child).sum())));
                children.iter().sum::<i32>()
            };
            counts = counts.chunks(FAN).map(total).collect();
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> u64 {
        self.len as u64
    }

    #[inline(always)]
    pub(crate) fn contains(&self, member: usize) -> bool {
        self.words[member / 64] >> (member % 64) & 1 == 1
    }

    /// Adds a member that is absent, or removes one that is there.
    #[inline(always)]
    pub(crate) fn change<V: Lane>(&mut self, member: usize, enters: bool) {
        let (mut child, change) = (member / 64, if enters { 1 } else { -1 });
        self.words[child] ^= 1 << (member % 64);
        self.len += change;
        let (word, before) = self.cursor.get_mut();
        *before += change * i32::from(child < *word);
        for &level in &self.levels {
            V::add_after(&mut self.nodes[level + child / FAN].0, child % FAN, change);
            child /= FAN;
        }
    }

    /// Moves the cursor a word at a time, the way that `way` says of each word and the count before it.
    #[inline(always)]
    fn walk(&self, way: impl Fn(usize, i32) -> std::cmp::Ordering) -> (usize, i32) {
        let (mut word, mut before) = self.cursor.get();
        loop {
            (word, before) = match way(word, before) {
                std::cmp::Ordering::Equal => return (word, before),
                std::cmp::Ordering::Less => {
                    (word - 1, before - self.words[word - 1].count_ones() as i32)
                }
                std::cmp::Ordering::Greater => {
                    (word + 1, before + self.words[word].count_ones() as i32)
                }
            };
            self.cursor.set((word, before));
            self.walked.set(self.walked.get() + 1);
        }
    }

    /// How many members are less than `limit`.
    #[inline(always)]
    pub(crate) fn count_below(&self, limit: usize) -> u64 {
        let mut child = limit / 64;
        let mut count = (self.words[child] & ((1 << (limit % 64)) - 1)).count_ones() as i32;
        if self.levels.is_empty() {
            count += self.walk(|word, _| child.cmp(&word)).1;
        }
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
        if self.levels.is_empty() {
            let before;
            (index, before) = self.walk(
                #[inline(always)]
                |word, before| match ((rank - before) as u32) < self.words[word].count_ones() {
                    true => std::cmp::Ordering::Equal,
                    false => rank.cmp(&before).then(std::cmp::Ordering::Greater),
                },
            );
            rank -= before;
        }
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
