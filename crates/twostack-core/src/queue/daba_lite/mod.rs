//! DABA Lite: two stacks, with the flip spread over the calls that follow it.
//!
//! The window is a *front*, which serves `pop` and `eval`, and a *back*, which takes `push`. When
//! the back grows as long as the front, a flip declares it part of the front. That leaves two
//! repairs owing: the old front's totals stop short of the new boundary, and the old back holds
//! single entries. Each call from then on makes one step of each repair.
//!
//! ```text
//! oldest                                                    boundary       newest
//!   | ready          | short       | raw        | summed         | back       |
//!   | totals up to   | totals up   | single     | totals up to   | single     |
//!   | the boundary   | to `raw`    | entries    | the boundary   | entries    |
//!               step ->            |         <- step             |            |
//!                                  |<------ flipped_total ------>| back_total |
//! ```
//!
//! - **Ready.** Unless the window is empty, `ready` is not, so `eval` takes one combine.
//! - **Even.** `short` and `raw` are equally long, so the two repairs end together. `summed`
//!   then joins `ready`.
//! - **Ahead.** `lead`, the front's length less the back's, exceeds the steps owing. A call lowers
//!   both by one, so the repairs end before the next flip is due.
//!
//! The paper keeps the five runs in one queue between cursors. Here each is a [`Chain`] of its
//! own, which needs no pointers into the middle of a list.

mod chain;
#[cfg(test)]
mod tests;

use core::mem;

use crate::Aggregate;
use chain::Chain;

/// A first-in, first-out window in which no call is slow.
///
/// Time: O(1) in the worst case. Entries sit in linked chunks of bounded size, so no call
/// reallocates or frees the whole window. Space: n + 2 states, and chunks are freed as they empty.
/// If the aggregate panics, the window stays as it was.
///
/// [`TwoStack`](crate::TwoStack) has the same interface and is faster on average. The two group
/// their combines differently, so floating-point results may differ in their last bits.
///
/// The algorithm is DABA Lite, by Tangwongsan, Hirzel and Schneider ("In-Order Sliding-Window
/// Aggregation in Worst-Case Constant Time", arXiv 2009.13768).
///
/// In the examples, `Sum` is an [`Aggregate`] that adds integers.
///
/// ```
#[doc = include_str!("../example_sum.md")]
/// let mut window = twostack_core::DabaLite::new(Sum);
/// for value in 1..=10 {
///     window.push(&value);
///     if window.len() > 4 {
///         window.pop();
///     }
/// }
/// assert_eq!(window.eval(), 7 + 8 + 9 + 10);
/// ```
#[derive(Clone, Debug)]
pub struct DabaLite<A: Aggregate> {
    aggregate: A,
    ready: Chain<A::State>,
    short: Chain<A::State>,
    raw: Chain<A::State>,
    summed: Chain<A::State>,
    back: Chain<A::State>,
    /// The entries of `raw` and `summed`, combined. `Some` exactly while repairs are owing.
    flipped_total: Option<A::State>,
    /// The entries of `back`, combined.
    back_total: A::State,
    len: usize,
    /// How many more entries the front holds than the back.
    lead: usize,
}

/// One step of each repair, computed but not yet stored.
///
/// Every call finishes with the aggregate before it changes anything, so a panic leaves no trace.
struct Step<S> {
    /// The total from the oldest entry of `short` to the boundary.
    ready: S,
    /// The total from the newest entry of `raw` to the boundary.
    summed: S,
}

impl<A: Aggregate> DabaLite<A> {
    /// An empty window. O(1), and allocates nothing itself.
    ///
    /// ```
    #[doc = include_str!("../example_sum.md")]
    /// let window = twostack_core::DabaLite::new(Sum);
    /// assert_eq!(window.eval(), 0);
    /// ```
    pub fn new(aggregate: A) -> Self {
        Self {
            ready: Chain::new(),
            short: Chain::new(),
            raw: Chain::new(),
            summed: Chain::new(),
            back: Chain::new(),
            flipped_total: None,
            back_total: aggregate.empty(),
            len: 0,
            lead: 0,
            aggregate,
        }
    }

    /// Adds a value at the newer end. O(1): at most three combines.
    ///
    /// ```
    #[doc = include_str!("../example_sum.md")]
    /// let mut window = twostack_core::DabaLite::new(Sum);
    /// window.push(&2);
    /// window.push(&3);
    /// assert_eq!(window.eval(), 5);
    /// ```
    #[inline]
    pub fn push(&mut self, input: &A::Input) {
        let state = self.aggregate.unit(input);
        if self.lead <= 1 {
            return self.push_and_flip(state);
        }
        let back_total = self.aggregate.combine(&self.back_total, &state);
        self.repair();
        self.back_total = back_total;
        self.back.push_back(state);
        self.len += 1;
        self.lead -= 1;
    }

    /// Drops the oldest entry, and says whether there was one.
    ///
    /// O(1): at most two combines.
    ///
    /// ```
    #[doc = include_str!("../example_sum.md")]
    /// let mut window = twostack_core::DabaLite::new(Sum);
    /// window.push(&2);
    /// assert!(window.pop());
    /// assert!(!window.pop());
    /// ```
    #[inline]
    pub fn pop(&mut self) -> bool {
        if self.lead <= 1 {
            return self.pop_and_flip();
        }
        self.repair();
        self.ready.pop_front();
        self.len -= 1;
        self.lead -= 1;
        true
    }

    /// Makes a step of each repair, if any is owing.
    #[inline]
    fn repair(&mut self) {
        if let Some(flipped_total) = &self.flipped_total
            && let Some(short) = self.short.front()
            && let Some(raw) = self.raw.back()
            && let Some(summed) = self.summed.front()
        {
            let ready = self.aggregate.combine(short, flipped_total);
            let summed = self.aggregate.combine(raw, summed);
            self.store(Step { ready, summed });
        }
    }

    #[inline]
    fn store(&mut self, step: Step<A::State>) {
        self.short.pop_front();
        self.ready.push_back(step.ready);
        self.raw.pop_back();
        self.summed.push_front(step.summed);
        if self.short.front().is_none() {
            self.finish_repairs();
        }
    }

    #[cold]
    fn finish_repairs(&mut self) {
        self.ready.append(&mut self.summed);
        self.flipped_total = None;
    }

    /// The push that makes the back as long as the front, or the first into an empty window.
    #[cold]
    fn push_and_flip(&mut self, state: A::State) {
        if let Some(oldest) = self.ready.front() {
            let back_total = self.aggregate.combine(&self.back_total, &state);
            let ready = self.aggregate.combine(oldest, &back_total);
            let first_step = Step { ready, summed: state.clone() };
            let empty = self.aggregate.empty();
            self.back_total = back_total;
            self.back.push_back(state);
            self.flip(first_step, empty);
        } else {
            self.ready.push_back(state);
        }
        self.len += 1;
        self.lead = self.len;
    }

    /// The pop that makes the front as short as the back, or finds nothing to drop.
    #[cold]
    fn pop_and_flip(&mut self) -> bool {
        let next_oldest = self.ready.iter().nth(1);
        if let Some((next_oldest, newest)) = next_oldest.zip(self.back.back()) {
            let ready = self.aggregate.combine(next_oldest, &self.back_total);
            let first_step = Step { ready, summed: newest.clone() };
            let empty = self.aggregate.empty();
            self.ready.pop_front();
            self.flip(first_step, empty);
        } else if self.ready.pop_front().is_none() {
            return false;
        }
        self.len -= 1;
        self.lead = self.len;
        true
    }

    /// Moves the boundary to the newest end. `first_step` refills `ready` at once.
    fn flip(&mut self, first_step: Step<A::State>, empty: A::State) {
        mem::swap(&mut self.ready, &mut self.short);
        mem::swap(&mut self.back, &mut self.raw);
        self.flipped_total = Some(mem::replace(&mut self.back_total, empty));
        self.store(first_step);
    }

    /// The result for the entries held. At most one combine.
    ///
    /// ```
    #[doc = include_str!("../example_sum.md")]
    /// let mut window = twostack_core::DabaLite::new(Sum);
    /// window.push(&2);
    /// window.push(&3);
    /// window.pop();
    /// assert_eq!(window.eval(), 3);
    /// ```
    #[inline]
    pub fn eval(&self) -> A::Output {
        match self.ready.front() {
            Some(front_total) => {
                self.aggregate.finalize(&self.aggregate.combine(front_total, &self.back_total))
            }
            None => self.aggregate.finalize(&self.back_total),
        }
    }

    /// How many entries the window holds. O(1).
    ///
    /// ```
    #[doc = include_str!("../example_sum.md")]
    /// let mut window = twostack_core::DabaLite::new(Sum);
    /// window.push(&7);
    /// assert_eq!(window.len(), 1);
    /// ```
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the window holds no entry. O(1).
    ///
    /// ```
    #[doc = include_str!("../example_sum.md")]
    /// let mut window = twostack_core::DabaLite::new(Sum);
    /// assert!(window.is_empty());
    /// window.push(&0);
    /// assert!(!window.is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The aggregate that this window computes. O(1).
    pub fn aggregate(&self) -> &A {
        &self.aggregate
    }
}
