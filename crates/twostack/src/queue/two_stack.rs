//! The two-stack queue.

use crate::Aggregate;

/// A first-in, first-out window.
///
/// Time: at most three combines for a `push`, a `pop` and an `eval` together, amortized; one `pop`
/// may take O(n). Space: O(n) states. If the aggregate panics, the window stays as it was.
///
/// The method is folklore; Tangwongsan, Hirzel and Schneider (DEBS 2017) credit a 2011 Stack
/// Overflow post by adamax.
#[derive(Clone, Debug)]
pub struct TwoStack<A: Aggregate> {
    aggregate: A,
    // oldest                                                 newest
    //   | `older`: suffix totals, oldest on top | `newer`: units |
    older: Vec<A::State>,
    newer: Vec<A::State>,
    /// Everything in `newer`, combined.
    newer_total: A::State,
}

impl<A: Aggregate> TwoStack<A> {
    /// An empty window.
    pub fn new(aggregate: A) -> Self {
        Self { older: Vec::new(), newer: Vec::new(), newer_total: aggregate.empty(), aggregate }
    }

    /// Adds a value at the newer end.
    #[inline]
    pub fn push(&mut self, input: &A::Input) {
        self.push_state(self.aggregate.unit(input));
    }

    /// Adds a summary of many values, such as a pane, as one entry.
    #[inline]
    pub fn push_state(&mut self, state: A::State) {
        self.newer_total = self.aggregate.combine(&self.newer_total, &state);
        self.newer.push(state);
    }

    /// Drops the oldest entry, and says whether there was one.
    #[inline]
    pub fn pop(&mut self) -> bool {
        self.older.pop().is_some() || self.flip()
    }

    /// Drops the oldest of the newer entries, and turns the rest into suffix totals.
    #[inline(never)]
    fn flip(&mut self) -> bool {
        let Some((_, kept)) = self.newer.split_first() else { return false };
        let empty = self.aggregate.empty();
        // The totals are built aside, so that a panic in `combine` changes nothing.
        let mut totals = std::mem::take(&mut self.older);
        let mut total = empty.clone();
        totals.extend(kept.iter().rev().map(|state| {
            total = self.aggregate.combine(state, &total);
            total.clone()
        }));
        self.older = totals;
        self.newer.clear();
        self.newer_total = empty;
        true
    }

    /// The result for the entries held.
    #[inline]
    pub fn eval(&self) -> A::Output {
        match self.older.last() {
            Some(older) => {
                self.aggregate.finalize(&self.aggregate.combine(older, &self.newer_total))
            }
            None => self.aggregate.finalize(&self.newer_total),
        }
    }

    /// How many entries the window holds.
    pub fn len(&self) -> usize {
        self.older.len() + self.newer.len()
    }

    /// Whether the window holds no entry.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The aggregate that this window computes.
    pub fn aggregate(&self) -> &A {
        &self.aggregate
    }
}
