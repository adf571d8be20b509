//! The window over rows that arrive out of order.

use std::collections::BTreeSet;

use super::frame::Frame;
use super::rules::{Current, Holder, Rules};
use crate::window::TimeRange;
use crate::{OutOfOrder, Result};

/// A cache over a frame whose rows are in the order of their arrival.
pub(super) struct Late<R: Rules> {
    /// The keys that the store covers.
    first: i128,
    last: i128,
    /// The rows of the frame before this one have been looked at.
    next_row: i64,
    /// The keys and numbers of the rows that the right edge has yet to reach.
    waiting: BTreeSet<(i128, i64)>,
    store: Store<R>,
}

enum Store<R: Rules> {
    Tree(OutOfOrder<i128, R::Merger>),
    /// With the keys and numbers of the rows in it.
    Bag(R::Bag, BTreeSet<(i128, i64)>),
}

impl<R: Rules> Late<R> {
    pub(super) fn new(rules: &R) -> Self {
        let store = match rules.holder() {
            Holder::Merger(merger) => Store::Tree(OutOfOrder::new(merger)),
            Holder::Bag(bag) => Store::Bag(bag, BTreeSet::new()),
        };
        Self { first: i128::MIN, last: i128::MIN, next_row: 0, waiting: BTreeSet::new(), store }
    }

    /// Brings the store to the rows within `reach`. `origin` is the position of row 0.
    pub(super) fn slide(
        &mut self,
        rules: &R,
        frame: &Frame<R::Entry>,
        reach: &TimeRange,
        origin: i64,
    ) {
        if reach.first < self.first || reach.last < self.last {
            // A calendar window's edge has moved back, which is rare enough to start again for.
            *self = Self::new(rules);
        }
        (self.first, self.last) = (reach.first, reach.last);
        let mut enter = |key: i128, row: i64| match &mut self.store {
            _ if key < reach.first => {}
            Store::Tree(tree) => tree.insert(key, &(origin + row, frame.rows.get(row).clone())),
            Store::Bag(bag, members) => {
                rules.toss(bag, frame.rows.get(row), true);
                members.insert((key, row));
            }
        };
        while let Some(&(key, row)) = self.waiting.first().filter(|(key, _)| *key <= reach.last) {
            self.waiting.pop_first();
            enter(key, row);
        }
        for row in self.next_row.max(frame.rows.held().start)..frame.end() {
            match frame.key(row) {
                key if key > reach.last => _ = self.waiting.insert((key, row)),
                key => enter(key, row),
            }
        }
        self.next_row = frame.end();
        match &mut self.store {
            Store::Tree(tree) => tree.evict_through(&(reach.first - 1)),
            Store::Bag(bag, members) => {
                while let Some(&(_, row)) = members.first().filter(|(key, _)| *key < reach.first) {
                    members.pop_first();
                    rules.toss(bag, frame.rows.get(row), false);
                }
            }
        }
    }

    pub(super) fn eval(&mut self, rules: &R, frame: &Frame<R::Entry>) -> Result<R::Output> {
        let inside = frame.keys.back().is_some_and(|key| (self.first..=self.last).contains(key));
        let current = Current { entry: frame.rows.last(), row: frame.end() - 1, inside };
        match &mut self.store {
            Store::Tree(tree) => rules.conclude(&tree.eval(), current),
            Store::Bag(bag, _) => rules.pick(bag, current),
        }
    }
}
