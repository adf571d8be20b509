//! A run of states with their times: the rows of a user's aggregate, or the panes of any statistic.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::motion::Timed;
use crate::Aggregate;

/// The latest items of a sequence, in order of time, under their numbers in the whole of it.
#[derive(Clone, Debug)]
pub(super) struct States<T> {
    pub items: VecDeque<(i128, T)>,
    pub start: i64,
}

impl<T> Timed for States<T> {
    #[inline(always)]
    fn held(&self) -> Range<i64> {
        self.start..self.start + self.items.len() as i64
    }

    #[inline(always)]
    fn time(&self, row: i64) -> i128 {
        self.items[(row - self.start) as usize].0
    }
}

impl<T> States<T> {
    pub(super) fn new(start: i64) -> Self {
        Self { items: VecDeque::new(), start }
    }

    #[inline(always)]
    pub(super) fn get(&self, row: i64) -> &T {
        &self.items[(row - self.start) as usize].1
    }

    /// Drops the items before `start`.
    #[inline(always)]
    pub(super) fn evict(&mut self, start: i64) {
        while self.start < start && self.items.pop_front().is_some() {
            self.start += 1;
        }
        let room = 2 * self.items.len() + 16;
        if self.items.capacity() > 4 * room {
            self.items.shrink_to(room);
        }
    }
}

/// A user's aggregate on states that come with their count of values.
pub(super) struct Counted<A> {
    pub aggregate: Arc<A>,
    /// The fewest values that give a result.
    pub least: u64,
}

impl<A> Clone for Counted<A> {
    fn clone(&self) -> Self {
        Self { aggregate: self.aggregate.clone(), least: self.least }
    }
}

impl<A: Aggregate> Counted<A> {
    pub(super) fn output(&self, (count, state): &(u64, A::State)) -> Option<A::Output> {
        (*count >= self.least).then(|| self.aggregate.finalize(state))
    }
}

impl<A: Aggregate> Aggregate for Counted<A> {
    type Input = Option<A::State>;
    type State = (u64, A::State);
    type Output = Self::State;

    fn empty(&self) -> Self::State {
        (0, self.aggregate.empty())
    }

    fn unit(&self, state: &Self::Input) -> Self::State {
        state.clone().map_or_else(|| self.empty(), |state| (1, state))
    }

    fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State {
        (older.0 + newer.0, self.aggregate.combine(&older.1, &newer.1))
    }

    fn finalize(&self, state: &Self::State) -> Self::State {
        state.clone()
    }
}
