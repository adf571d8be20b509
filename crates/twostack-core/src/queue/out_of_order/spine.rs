//! One edge of the finger B-tree, laid out as a stack with the finger on top.

use alloc::vec::Vec;

use super::tree::{MAX_ARITY, Tree};
use crate::Aggregate;

/// How many trees of an overfull level go into a new branch. Short of `MAX_ARITY`, so that the
/// branch has room for late entries, and the level keeps some trees.
const PACKED_ARITY: usize = MAX_ARITY * 3 / 4;

/// The trees that hang from one edge, from the root down to the finger.
///
/// The finger is the window's oldest entry if `OLDER`, and its newest if not. Methods that change
/// `trees` discard the running totals that they spoil; [`repair`](Self::repair) restores them.
#[derive(Clone, Debug)]
pub struct Spine<T, S, const OLDER: bool> {
    trees: Vec<Tree<T, S>>,
    /// `running[i]` combines `trees[..=i]` in order of time.
    running: Vec<S>,
}

impl<T: Ord + Clone, S: Clone, const OLDER: bool> Spine<T, S, OLDER> {
    pub fn new() -> Self {
        Self { trees: Vec::new(), running: Vec::new() }
    }

    pub fn trees(&self) -> &[Tree<T, S>] {
        &self.trees
    }

    pub fn running(&self) -> &[S] {
        &self.running
    }

    /// Every entry, combined.
    pub fn total(&self) -> Option<&S> {
        self.running.last()
    }

    /// The height of the tallest tree.
    pub fn height(&self) -> Option<usize> {
        self.trees.first().map(Tree::height)
    }

    /// Adds trees at the finger, none taller than the one before it.
    pub fn extend(&mut self, trees: impl Iterator<Item = Tree<T, S>>) {
        self.trees.extend(trees);
    }

    /// Adds an entry at the finger.
    #[inline]
    pub fn push(&mut self, entry: Tree<T, S>, aggregate: &impl Aggregate<State = S>) {
        self.trees.push(entry);
        if let Some(level_start) = self.trees.len().checked_sub(MAX_ARITY + 1)
            && self.trees[level_start].height() == 0
        {
            self.pack(level_start, aggregate);
        }
    }

    /// Takes the tree at the finger, if it holds an entry no newer than `time`.
    #[inline]
    pub fn pop_if_reached(&mut self, time: &T) -> Option<Tree<T, S>> {
        let tree = self.trees.pop_if(|tree| tree.oldest <= *time)?;
        self.running.truncate(self.trees.len());
        Some(tree)
    }

    /// Adds a tree at the root end, no shorter than any here.
    pub fn put_at_root(&mut self, tree: Tree<T, S>) {
        self.running.clear();
        self.trees.insert(0, tree);
    }

    /// Takes `count` trees from the root end.
    pub fn take_from_root(&mut self, count: usize) -> impl DoubleEndedIterator<Item = Tree<T, S>> {
        self.running.clear();
        self.trees.drain(..count)
    }

    /// Puts `entry` into or after the tree at `target`, the newest that starts no later than it.
    pub fn insert(
        &mut self,
        target: usize,
        entry: Tree<T, S>,
        aggregate: &impl Aggregate<State = S>,
    ) {
        self.running.truncate(target);
        if let Some(sibling) = self.trees[target].insert(entry, aggregate) {
            self.trees.insert(if OLDER { target } else { target + 1 }, sibling);
            self.pack(target, aggregate);
        }
    }

    /// If the level of the tree at `member` is overfull, puts its trees nearest the root under a
    /// new branch. That branch joins the level above, which may overflow in turn.
    fn pack(&mut self, mut member: usize, aggregate: &impl Aggregate<State = S>) {
        loop {
            let height = self.trees[member].height();
            let taller = self.trees[..member].iter().rposition(|tree| tree.height() > height);
            let level_start = taller.map_or(0, |position| position + 1);
            if self.trees.get(level_start + MAX_ARITY).is_none_or(|tree| tree.height() < height) {
                return;
            }
            self.running.truncate(level_start);
            let mut children: Vec<_> =
                self.trees.drain(level_start..level_start + PACKED_ARITY).collect();
            if OLDER {
                children.reverse();
            }
            self.trees.insert(level_start, Tree::over(children, aggregate));
            member = level_start;
        }
    }

    /// Computes the running totals that are missing, at one combine each.
    #[inline]
    pub fn repair(&mut self, aggregate: &impl Aggregate<State = S>) {
        while let Some(tree) = self.trees.get(self.running.len()) {
            self.running.push(match self.running.last() {
                None => tree.total.clone(),
                Some(newer) if OLDER => aggregate.combine(&tree.total, newer),
                Some(older) => aggregate.combine(older, &tree.total),
            });
        }
    }
}
