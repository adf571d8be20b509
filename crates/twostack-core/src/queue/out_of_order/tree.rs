//! The B-trees that hang from the spines.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::Aggregate;

/// The fewest children of a branch.
pub const MIN_ARITY: usize = 4;
/// The most children of a branch, and the most trees of one height on a spine.
pub const MAX_ARITY: usize = 2 * MIN_ARITY;

/// One entry, or a branch over trees of equal height. It is never empty.
#[derive(Clone, Debug)]
pub struct Tree<T, S> {
    /// The time of the oldest entry.
    pub oldest: T,
    /// Every entry, combined.
    pub total: S,
    pub branch: Option<Box<Branch<T, S>>>,
}

#[derive(Clone, Debug)]
pub struct Branch<T, S> {
    height: usize,
    /// How many entries lie below.
    len: usize,
    /// Oldest first.
    pub children: Vec<Tree<T, S>>,
}

impl<T: Ord + Clone, S: Clone> Tree<T, S> {
    pub fn entry(time: T, state: S) -> Self {
        Self { oldest: time, total: state, branch: None }
    }

    /// A branch over `children`, of which there are at least `MIN_ARITY`.
    pub fn over(children: Vec<Self>, aggregate: &impl Aggregate<State = S>) -> Self {
        let height = children[0].height() + 1;
        let len = children.iter().map(Self::len).sum();
        Self {
            oldest: children[0].oldest.clone(),
            total: Self::total_of(&children, aggregate),
            branch: Some(Box::new(Branch { height, len, children })),
        }
    }

    fn total_of(children: &[Self], aggregate: &impl Aggregate<State = S>) -> S {
        let first_two = aggregate.combine(&children[0].total, &children[1].total);
        children[2..].iter().fold(first_two, |total, child| aggregate.combine(&total, &child.total))
    }

    /// An entry has height 0.
    pub fn height(&self) -> usize {
        self.branch.as_ref().map_or(0, |branch| branch.height)
    }

    pub fn len(&self) -> usize {
        self.branch.as_ref().map_or(1, |branch| branch.len)
    }

    /// Puts `entry`, which is no older than this tree, after every entry that is no newer.
    ///
    /// What does not fit comes back as a tree of the same height, to go directly after this one:
    /// the newer half of a full branch, or `entry` itself if this tree is an entry.
    pub fn insert(&mut self, entry: Self, aggregate: &impl Aggregate<State = S>) -> Option<Self> {
        let Some(branch) = &mut self.branch else { return Some(entry) };
        let children = &mut branch.children;
        let target = children.iter().rposition(|child| child.oldest <= entry.oldest).unwrap_or(0);
        if let Some(sibling) = children[target].insert(entry, aggregate) {
            children.insert(target + 1, sibling);
        }
        let newer_half = (children.len() > MAX_ARITY)
            .then(|| Self::over(children.split_off(MIN_ARITY), aggregate));
        branch.len = children.iter().map(Self::len).sum();
        self.total = Self::total_of(children, aggregate);
        newer_half
    }
}

/// The total of the entries within a range of times, gathered from the oldest on.
pub struct Part<'a, T, A: Aggregate> {
    pub aggregate: &'a A,
    pub first: &'a T,
    pub last: &'a T,
    pub total: Option<A::State>,
}

impl<T: Ord + Clone, A: Aggregate> Part<'_, T, A> {
    pub fn add(&mut self, state: &A::State) {
        let combined = self.total.as_ref().map(|total| self.aggregate.combine(total, state));
        self.total = Some(combined.unwrap_or_else(|| state.clone()));
    }

    /// Adds what lies in the range of a tree, none of whose entries is later than `next`.
    pub fn add_tree(&mut self, tree: &Tree<T, A::State>, next: Option<&T>) {
        let newest = if tree.branch.is_some() { next } else { Some(&tree.oldest) };
        if tree.oldest > *self.last || newest.is_some_and(|newest| newest < self.first) {
            return;
        }
        if tree.oldest >= *self.first && newest.is_some_and(|newest| newest <= self.last) {
            return self.add(&tree.total);
        }
        let children = tree.branch.as_ref().map_or(&[][..], |branch| &branch.children);
        for (index, child) in children.iter().enumerate() {
            self.add_tree(child, children.get(index + 1).map(|next| &next.oldest).or(next));
        }
    }
}
