//! The finger B-tree aggregator.
//!
//! Entries are the leaves of a B-tree ordered by time, with a *finger* on the oldest and on the
//! newest. The paths from the root to the fingers are the *spines*. A node off the spines stores
//! the total of its subtree. Along a spine, totals run the other way, from the root down. So a
//! change near a finger spoils only the totals between it and that finger, and the two totals at
//! the fingers cover the window.
//!
//! The nodes of a spine are not stored as such. A [`Spine`] is a stack of the subtrees that hang
//! from them, in which each *level*, a run of trees of one height, stands for one node. Every tree
//! then has one owner and needs no pointer to its parent.
//!
//! ```text
//!                                   /\
//!                    /\            /  \    /\  /\
//!           . . .   /__\     |    /____\  /__\/__\   . . . .
//!  oldest finger <-- `older` | `newer` -------------> newest finger
//! ```
//!
//! - **Sloped.** Along a spine, heights never rise towards the finger.
//! - **Narrow.** A level holds at most `MAX_ARITY` trees, so a spine holds O(log n).
//! - **Gapless.** `newer` has trees of every height up to its tallest. An entry in one of height h
//!   is thus exponentially far, in h, from the newest end.
//! - **Rooted.** No tree of `older` is taller than the tallest of `newer`. An entry in `older` is
//!   thus so far from the newest end that O(log n) is O(log d).

mod spine;
#[cfg(test)]
mod tests;
mod tree;

use crate::Aggregate;
use spine::Spine;
use tree::{Part, Tree};

/// A window ordered by time, whose entries may arrive in any order.
///
/// Entries are combined in order of time, and those with equal times in order of arrival, so the
/// aggregate need not commute. The grouping of the combines depends on the order of arrival, and so
/// may the last bits of a floating-point result.
///
/// Time: amortized O(log d) for an insert that lands d entries from the newest end; amortized O(1)
/// for an insert in order and for evicting the oldest entry; O(1) for `eval`. Space: O(n).
///
/// If the aggregate or the ordering of `T` panics, the window stays memory-safe, but what it holds
/// is unspecified: drop it.
///
/// The algorithm is the finger B-tree aggregator (FiBA) of Tangwongsan, Hirzel and Schneider
/// ("Optimal and General Out-of-Order Sliding-Window Aggregation", VLDB 2019), with entries in
/// the leaves only.
///
/// In the examples, `Concat` is an [`Aggregate`] that joins strings.
///
/// ```
#[doc = include_str!("../example_concat.md")]
/// let mut window = twostack_core::OutOfOrder::new(Concat);
/// window.insert(10, "a");
/// window.insert(30, "c");
/// window.insert(20, "b");
/// assert_eq!(window.eval(), "abc");
/// window.evict_through(&10);
/// assert_eq!(window.eval(), "bc");
/// ```
#[derive(Clone, Debug)]
pub struct OutOfOrder<T: Ord + Clone, A: Aggregate> {
    aggregate: A,
    older: Spine<T, A::State, true>,
    newer: Spine<T, A::State, false>,
    len: usize,
}

impl<T: Ord + Clone, A: Aggregate> OutOfOrder<T, A> {
    /// An empty window. O(1), and allocates nothing.
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let window = twostack_core::OutOfOrder::<u64, _>::new(Concat);
    /// assert_eq!(window.eval(), "");
    /// ```
    pub fn new(aggregate: A) -> Self {
        Self { aggregate, older: Spine::new(), newer: Spine::new(), len: 0 }
    }

    /// Adds a value after every entry whose time is `time` or earlier.
    ///
    /// Amortized O(log d), where d entries are later than `time`; O(log n) at worst.
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let mut window = twostack_core::OutOfOrder::new(Concat);
    /// window.insert(2, "c");
    /// window.insert(1, "a");
    /// window.insert(1, "b");
    /// assert_eq!(window.eval(), "abc");
    /// ```
    #[inline]
    pub fn insert(&mut self, time: T, input: &A::Input) {
        let entry = Tree::entry(time, self.aggregate.unit(input));
        self.len += 1;
        if self.newer.trees().last().is_none_or(|newest| newest.oldest <= entry.oldest) {
            self.newer.push(entry, &self.aggregate);
        } else {
            self.insert_late(entry);
        }
        self.newer.repair(&self.aggregate);
    }

    /// Searches from the newest finger up to the root, and from there down to the oldest.
    fn insert_late(&mut self, entry: Tree<T, A::State>) {
        let starts_no_later = |tree: &Tree<T, A::State>| tree.oldest <= entry.oldest;
        if let Some(target) = self.newer.trees().iter().rposition(starts_no_later) {
            return self.newer.insert(target, entry, &self.aggregate);
        }
        match self.older.trees().iter().position(starts_no_later) {
            Some(target) => self.older.insert(target, entry, &self.aggregate),
            None => self.older.push(entry, &self.aggregate),
        }
        if self.older.height() > self.newer.height() {
            self.older.take_from_root(1).for_each(|tallest| self.newer.put_at_root(tallest));
        }
        self.older.repair(&self.aggregate);
    }

    /// Drops every entry whose time is `time` or earlier.
    ///
    /// O(log n) combines at worst, however many entries go, and amortized O(1) for one entry.
    /// Freeing the entries takes time in proportion to their number.
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let mut window = twostack_core::OutOfOrder::new(Concat);
    /// for (time, word) in [(1, "a"), (2, "b"), (2, "c"), (3, "d")] {
    ///     window.insert(time, word);
    /// }
    /// window.evict_through(&2);
    /// assert_eq!(window.eval(), "d");
    /// ```
    #[inline]
    pub fn evict_through(&mut self, time: &T) {
        while let Some(tree) = self.pop_oldest_tree(time) {
            let len = tree.len();
            match tree.branch {
                Some(branch) if !self.starts_by(time) => {
                    // The cut may fall inside this tree, so its children face it one by one.
                    self.older.extend(branch.children.into_iter().rev());
                }
                _ => self.len -= len,
            }
        }
        self.older.repair(&self.aggregate);
        self.newer.repair(&self.aggregate);
    }

    /// Whether the oldest entry on either spine has a time of `time` or earlier.
    fn starts_by(&self, time: &T) -> bool {
        let oldest_tree = self.older.trees().last().or(self.newer.trees().first());
        oldest_tree.is_some_and(|tree| tree.oldest <= *time)
    }

    /// Takes the oldest tree, if it holds an entry no newer than `time`.
    #[inline]
    fn pop_oldest_tree(&mut self, time: &T) -> Option<Tree<T, A::State>> {
        if self.older.trees().is_empty() && self.starts_by(time) {
            self.refill_older();
        }
        self.older.pop_if_reached(time)
    }

    /// Moves the oldest tree across the root. That spoils every running total of `newer`, so in a
    /// window of bare entries all but the newest cross together.
    #[cold]
    fn refill_older(&mut self) {
        let count = match self.newer.height() {
            Some(0) => (self.newer.trees().len() - 1).max(1),
            Some(_) => 1,
            None => 0,
        };
        self.older.extend(self.newer.take_from_root(count).rev());
    }

    /// The result for the entries held, in order of time. At most one combine.
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let mut window = twostack_core::OutOfOrder::new(Concat);
    /// window.insert(2, "b");
    /// window.insert(1, "a");
    /// assert_eq!(window.eval(), "ab");
    /// ```
    #[inline]
    pub fn eval(&self) -> A::Output {
        let aggregate = &self.aggregate;
        match (self.older.total(), self.newer.total()) {
            (Some(older), Some(newer)) => aggregate.finalize(&aggregate.combine(older, newer)),
            (Some(total), None) | (None, Some(total)) => aggregate.finalize(total),
            (None, None) => aggregate.finalize(&aggregate.empty()),
        }
    }

    /// The result for the entries whose times are from `first` to `last`, both included.
    ///
    /// O(log n) combines at worst, and O(log d) where each end leaves out d entries of its own side.
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let mut window = twostack_core::OutOfOrder::new(Concat);
    /// for (time, word) in [(1, "a"), (3, "c"), (2, "b"), (4, "d")] {
    ///     window.insert(time, word);
    /// }
    /// assert_eq!(window.eval_between(&2, &3), "bc");
    /// ```
    pub fn eval_between(&self, first: &T, last: &T) -> A::Output {
        let mut part = Part { aggregate: &self.aggregate, first, last, total: None };
        let (older, newer) = (self.older.trees(), self.newer.trees());
        // Where each spine lies within the range from some tree to the root, a running total has it.
        let middle = newer.first().map(|tree| &tree.oldest);
        let whole = match middle.is_some_and(|middle| middle <= last) {
            true => {
                older.len() - older.iter().rev().take_while(|tree| tree.oldest < *first).count()
            }
            false => 0,
        };
        for (index, tree) in older.iter().enumerate().skip(whole).rev() {
            part.add_tree(tree, index.checked_sub(1).map(|next| &older[next].oldest).or(middle));
        }
        whole.checked_sub(1).into_iter().for_each(|index| part.add(&self.older.running()[index]));
        let whole = match middle.is_some_and(|middle| middle >= first) {
            true => newer.iter().rposition(|tree| tree.oldest <= *last).unwrap_or(0),
            false => 0,
        };
        whole.checked_sub(1).into_iter().for_each(|index| part.add(&self.newer.running()[index]));
        for (index, tree) in newer.iter().enumerate().skip(whole) {
            part.add_tree(tree, newer.get(index + 1).map(|next| &next.oldest));
        }
        self.aggregate.finalize(&part.total.unwrap_or_else(|| self.aggregate.empty()))
    }

    /// How many entries the window holds, counting each of those that share a time. O(1).
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let mut window = twostack_core::OutOfOrder::new(Concat);
    /// window.insert(1, "a");
    /// window.insert(1, "b");
    /// assert_eq!(window.len(), 2);
    /// ```
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the window holds no entry. O(1).
    ///
    /// ```
    #[doc = include_str!("../example_concat.md")]
    /// let mut window = twostack_core::OutOfOrder::new(Concat);
    /// window.insert(1, "a");
    /// assert!(!window.is_empty());
    /// window.evict_through(&1);
    /// assert!(window.is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The aggregate that this window computes. O(1).
    pub fn aggregate(&self) -> &A {
        &self.aggregate
    }
}
