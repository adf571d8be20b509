//! Which keys are *live*: those whose rows the latest time of all keys has not left behind, with a
//! margin of the most that any row has lagged that time. The others are *idle*. This decides only
//! what is counted, so a stray time costs no key its rows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::timing::{NO_TIME, Timing};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    /// The key's latest time.
    pub clock: i128,
    /// The most that its rows have lagged the confirmed clock.
    pub lag: f64,
    pub is_live: bool,
    /// During a call, one more than its index among the keys that the call touches.
    pub touch: u32,
}

impl Status {
    pub(crate) const NEW: Self = Self { clock: NO_TIME, lag: 0.0, is_live: false, touch: 0 };
}

#[derive(Clone, Debug)]
pub(crate) struct Liveness {
    /// By slot.
    pub statuses: Vec<Status>,
    pub count: usize,
    pub latest: i128,
    /// The most that a row has lagged `latest`.
    pub lag: f64,
    /// Each live key once, under a time that is no later than its clock.
    queue: BinaryHeap<Reverse<(i128, usize)>>,
}

impl Liveness {
    pub(super) fn new(timing: &Timing) -> Self {
        let lag = timing.lateness.map_or(0.0, |nanos| (nanos as f64).next_up());
        Self { statuses: Vec::new(), count: 0, latest: NO_TIME, lag, queue: BinaryHeap::new() }
    }

    /// Takes note that a key has reached `clock`.
    #[inline(always)]
    pub(super) fn touch(&mut self, slot: usize, clock: i128, timing: &Timing) {
        let status = &mut self.statuses[slot];
        status.clock = status.clock.max(clock);
        if !std::mem::replace(&mut status.is_live, true) {
            self.count += 1;
            self.queue.extend(timing.forgets.then_some(Reverse((clock, slot))));
        }
    }

    /// Moves the latest time on, and makes idle the keys that it leaves behind.
    #[inline]
    pub(super) fn advance(&mut self, time: i128, timing: &Timing) {
        if time <= self.latest {
            return;
        }
        self.latest = time;
        if self.queue.is_empty() {
            return;
        }
        let horizon = timing.horizon_behind(time, self.lag);
        while let Some(mut first) = self.queue.peek_mut().filter(|first| first.0.0 < horizon) {
            let status = &mut self.statuses[first.0.1];
            if status.clock >= horizon {
                first.0.0 = status.clock;
                continue;
            }
            (status.is_live, self.count) = (false, self.count - 1);
            std::collections::binary_heap::PeekMut::pop(first);
        }
    }

    /// Whether a row at `time` would make some key idle.
    pub(super) fn would_expire(&mut self, time: i128, timing: &Timing) -> bool {
        let horizon = timing.horizon_behind(time.max(self.latest), self.lag);
        while let Some(mut first) = self.queue.peek_mut().filter(|first| first.0.0 < horizon) {
            first.0.0 = self.statuses[first.0.1].clock;
            if first.0.0 < horizon {
                return true;
            }
        }
        false
    }

    /// Counts and queues the live keys again, after slots have changed.
    pub(super) fn recount(&mut self, timing: &Timing) {
        let live = self.statuses.iter().enumerate().filter(|(_, status)| status.is_live);
        self.count = live.clone().count();
        self.queue = live
            .filter(|_| timing.forgets)
            .map(|(slot, status)| Reverse((status.clock, slot)))
            .collect();
    }
}
