//! The two-stack queue.

use alloc::vec::Vec;

use crate::Aggregate;

/// A first-in, first-out window.
///
/// Time: at most three combines for a `push`, a `pop` and an `eval` together, amortized; one `pop`
/// may take O(n). Space: O(n) states. If the aggregate panics, the window stays as it was.
/// Prefer [`DabaLite`](crate::DabaLite) when the slowest call matters more than throughput.
///
/// The method is folklore; Tangwongsan, Hirzel and Schneider (DEBS 2017) credit a 2011 Stack
/// Overflow post by adamax.
///
/// In the examples, `Sum` is an [`Aggregate`] that adds integers.
///
/// ```
#[doc = include_str!("example_sum.md")]
/// let mut window = twostack_core::TwoStack::new(Sum);
/// for value in 1..=10 {
///     window.push(&value);
///     if window.len() > 4 {
///         window.pop();
///     }
/// }
/// assert_eq!(window.eval(), 7 + 8 + 9 + 10);
/// ```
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
    /// An empty window. O(1), and allocates nothing itself.
    ///
    /// ```
    #[doc = include_str!("example_sum.md")]
    /// let window = twostack_core::TwoStack::new(Sum);
    /// assert_eq!(window.eval(), 0);
    /// ```
    pub fn new(aggregate: A) -> Self {
        Self { older: Vec::new(), newer: Vec::new(), newer_total: aggregate.empty(), aggregate }
    }

    /// Adds a value at the newer end. One combine; amortized O(1).
    ///
    /// ```
    #[doc = include_str!("example_sum.md")]
    /// let mut window = twostack_core::TwoStack::new(Sum);
    /// window.push(&2);
    /// window.push(&3);
    /// assert_eq!(window.eval(), 5);
    /// ```
    #[inline]
    pub fn push(&mut self, input: &A::Input) {
        let state = self.aggregate.unit(input);
        self.newer_total = self.aggregate.combine(&self.newer_total, &state);
        self.newer.push(state);
    }

    /// Drops the oldest entry, and says whether there was one.
    ///
    /// Amortized one combine; a call that finds no suffix total left takes O(n).
    ///
    /// ```
    #[doc = include_str!("example_sum.md")]
    /// let mut window = twostack_core::TwoStack::new(Sum);
    /// window.push(&2);
    /// assert!(window.pop());
    /// assert!(!window.pop());
    /// ```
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
        let mut totals = core::mem::take(&mut self.older);
        let mut total = empty.clone();
        totals.extend(kept.iter().rev().map(|state| {
            total = self.aggregate.combine(state, &total);
            total.clone()
        }));
        self.older = totals;
        self.newer.clear();
        self.newer_total = empty;
        // Give back the room of a past burst, but not so eagerly that a steady window reallocates.
        let room = self.older.len().max(32).saturating_mul(2);
        for stack in [&mut self.older, &mut self.newer] {
            if stack.capacity() / 2 > room {
                stack.shrink_to(room);
            }
        }
        true
    }

    /// The result for the entries held. At most one combine.
    ///
    /// ```
    #[doc = include_str!("example_sum.md")]
    /// let mut window = twostack_core::TwoStack::new(Sum);
    /// window.push(&2);
    /// window.push(&3);
    /// window.pop();
    /// assert_eq!(window.eval(), 3);
    /// ```
    #[inline]
    pub fn eval(&self) -> A::Output {
        match self.older.last() {
            Some(older) => {
                self.aggregate.finalize(&self.aggregate.combine(older, &self.newer_total))
            }
            None => self.aggregate.finalize(&self.newer_total),
        }
    }

    /// How many entries the window holds. O(1).
    ///
    /// ```
    #[doc = include_str!("example_sum.md")]
    /// let mut window = twostack_core::TwoStack::new(Sum);
    /// window.push(&7);
    /// assert_eq!(window.len(), 1);
    /// ```
    pub fn len(&self) -> usize {
        self.older.len() + self.newer.len()
    }

    /// Whether the window holds no entry. O(1).
    ///
    /// ```
    #[doc = include_str!("example_sum.md")]
    /// let mut window = twostack_core::TwoStack::new(Sum);
    /// assert!(window.is_empty());
    /// window.push(&0);
    /// assert!(!window.is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The aggregate that this window computes. O(1).
    pub fn aggregate(&self) -> &A {
        &self.aggregate
    }
}

#[cfg(test)]
mod tests {
    use super::TwoStack;
    use crate::queue::testing::{Concat, assert_suffix_totals, follow_a_naive_window};

    impl TwoStack<Concat> {
        fn check_invariants(&self, entries: &[String]) {
            assert_eq!(self.eval(), entries.concat());
            assert_eq!((self.len(), self.is_empty()), (entries.len(), entries.is_empty()));

            let (older, newer) = entries.split_at(self.older.len());
            assert_suffix_totals(self.older.iter().rev(), older);
            assert_eq!(self.newer, newer);
            assert_eq!(self.newer_total, newer.concat());
        }
    }

    #[test]
    fn matches_a_naive_window_and_keeps_its_invariants() {
        follow_a_naive_window(
            TwoStack::new,
            TwoStack::push,
            TwoStack::pop,
            TwoStack::check_invariants,
        );
    }

    #[test]
    fn a_flip_gives_back_the_room_of_a_past_burst() {
        let mut window = TwoStack::new(Concat);
        (0..10_000).for_each(|_| window.push(""));
        while window.pop() {}
        window.push("a");
        window.pop();
        assert!(window.older.capacity() + window.newer.capacity() <= 256);
    }
}
