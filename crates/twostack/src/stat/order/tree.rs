//! A counted B-tree, for live windows, whose future values cannot be sorted ahead.

use super::Sorted;
use crate::number::Number;

/// A node splits above this size, and joins a neighbour below a quarter of it.
const LARGEST: usize = 32;

/// A multiset of numbers with insertion, removal, rank and selection in O(log n).
#[derive(Clone, Debug, Default)]
pub(crate) struct CountedTree {
    /// In a leaf, the members. Otherwise, for each child, a bound that none of its members exceeds
    /// and none of the next child's is below.
    keys: Vec<i128>,
    children: Vec<CountedTree>,
    len: u64,
}

impl CountedTree {
    /// Adds a number, or removes one that is held.
    pub(crate) fn change(&mut self, number: Number, enters: bool) {
        if enters {
            self.insert(number.order());
        } else {
            self.remove(self.count_below(number.order()));
        }
        if self.keys.len() > LARGEST {
            let whole = std::mem::take(self);
            *self = Self { keys: vec![whole.bound()], len: whole.len, children: vec![whole] };
            self.split_child(0);
        } else if self.children.len() == 1 {
            *self = self.children.remove(0);
        }
    }

    fn bound(&self) -> i128 {
        self.keys[self.keys.len() - 1]
    }

    fn insert(&mut self, key: i128) {
        self.len += 1;
        let index = self.keys.partition_point(|&held| held < key);
        if self.children.is_empty() {
            return self.keys.insert(index, key);
        }
        let index = index.min(self.keys.len() - 1);
        self.keys[index] = self.keys[index].max(key);
        self.children[index].insert(key);
        self.split_child(index);
    }

    fn remove(&mut self, rank: u64) {
        self.len -= 1;
        if self.children.is_empty() {
            self.keys.remove(rank as usize);
            return;
        }
        let (index, rank) = self.locate(rank);
        self.children[index].remove(rank);
        if self.children[index].keys.len() < LARGEST / 4 {
            let left = index.min(self.children.len() - 2);
            let right = self.children.remove(left + 1);
            let bound = self.keys.remove(left);
            let joined = &mut self.children[left];
            if !joined.children.is_empty() {
                // Its last child took everything up to the bound above it.
                joined.keys.pop();
                joined.keys.push(bound);
            }
            joined.len += right.len;
            joined.keys.extend(right.keys);
            joined.children.extend(right.children);
            self.split_child(left);
        }
    }

    /// Halves a child if it is too large.
    fn split_child(&mut self, index: usize) {
        let left = &mut self.children[index];
        if left.keys.len() <= LARGEST {
            return;
        }
        let half = left.keys.len() / 2;
        let keys = left.keys.split_off(half);
        let children = left.children.split_off(half.min(left.children.len()));
        let len = if children.is_empty() {
            keys.len() as u64
        } else {
            children.iter().map(|child| child.len).sum()
        };
        left.len -= len;
        self.keys.insert(index, left.bound());
        self.children.insert(index + 1, Self { keys, children, len });
    }

    /// The child that holds `rank`, and the rank within it.
    fn locate(&self, mut rank: u64) -> (usize, u64) {
        let mut index = 0;
        while rank >= self.children[index].len {
            rank -= self.children[index].len;
            index += 1;
        }
        (index, rank)
    }
}

impl Sorted for CountedTree {
    fn len(&self) -> u64 {
        self.len
    }

    fn nth(&self, rank: u64) -> Number {
        if self.children.is_empty() {
            return Number::from_order(self.keys[rank as usize]);
        }
        let (index, rank) = self.locate(rank);
        self.children[index].nth(rank)
    }

    fn count_below(&self, order: i128) -> u64 {
        let index = self.keys.partition_point(|&held| held < order);
        if self.children.is_empty() {
            return index as u64;
        }
        let before: u64 = self.children[..index].iter().map(|child| child.len).sum();
        before + self.children.get(index).map_or(0, |child| child.count_below(order))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_a_sorted_vector_as_it_grows_and_shrinks() {
        let mut rng = fastrand::Rng::with_seed(7);
        for spread in [3, 200, 1_000_000] {
            let (mut tree, mut sorted) = (CountedTree::default(), Vec::<f64>::new());
            for step in 0..24_000 {
                let growing = if step % 12_000 < 6000 { 8 } else { 2 };
                if sorted.is_empty() || rng.u8(0..10) < growing {
                    let value = f64::from(rng.i32(-spread..spread));
                    sorted.insert(sorted.partition_point(|&held| held < value), value);
                    tree.change(Number::float(value), true);
                } else {
                    tree.change(Number::float(sorted.remove(rng.usize(..sorted.len()))), false);
                }
                assert_eq!(tree.len(), sorted.len() as u64);
                if let Some(rank) = rng.choice(0..sorted.len()) {
                    let below = sorted.partition_point(|&held| held < sorted[rank]);
                    assert_eq!(tree.nth(rank as u64).value, sorted[rank]);
                    assert_eq!(tree.count_below(Number::float(sorted[rank]).order()), below as u64);
                }
            }
        }
    }
}
