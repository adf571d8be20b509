//! The mean over time of a value that holds until the next one.

use super::compensated::Compensated;
use super::frame::{Frame, Instant, choose, elapsed};
use super::kernel::{Finisher, Inputs, Kernel, Sample, unless_empty};
use crate::simd::Lane;

/// The state is a [`Steps`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeWeighted;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OfSteps;

impl Finisher for OfSteps {
    fn fewest(self) -> u64 {
        1
    }

    fn uses_frame(self) -> bool {
        true
    }
}

/// How long the first and the last value hold depends on the window's edges, so they are kept apart.
#[derive(Clone, Copy)]
struct Steps<V> {
    count: V,
    first: V,
    first_time: Instant<V>,
    /// The time of the second value, or of the first while there is no other.
    second_time: Instant<V>,
    last: V,
    last_time: Instant<V>,
    /// The integral from the second value's time to the last one's.
    area: Compensated<V>,
}

impl<V: Lane> Steps<V> {
    #[inline(always)]
    fn unpack(fields: [V; 11]) -> Self {
        let ([count, first, last, ..], pair) = (fields, |at: usize| [fields[at], fields[at + 1]]);
        let (first_time, second_time, last_time) = (pair(3), pair(5), pair(7));
        let area = Compensated(fields[9], fields[10]);
        Self { count, first, first_time, second_time, last, last_time, area }
    }

    #[inline(always)]
    fn pack(self) -> [V; 11] {
        let Self { count, first, last, first_time: a, second_time: b, last_time: c, area } = self;
        [count, first, last, a[0], a[1], b[0], b[1], c[0], c[1], area.0, area.1]
    }
}

/// The integral of `value` between two times. Even an infinity adds nothing in no time.
#[inline(always)]
fn held<V: Lane>(value: V, from: Instant<V>, until: Instant<V>) -> V {
    let time = elapsed(from, until);
    (value * time).only(V::zero().lt(time))
}

impl Kernel for TimeWeighted {
    type State<V: Lane> = [V; 11];
    type Finisher = OfSteps;
    const INPUTS: Inputs = Inputs { time: true, ..Inputs::ONE_COLUMN };
    const FLOAT_FIELDS: usize = 11;
    const SWEPT: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 11] {
        [V::zero(); 11]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 11] {
        let (x, time) = (sample.keep(sample.x), sample.time.map(|part| sample.keep(part)));
        let (count, area) = (sample.count(), Compensated(V::zero(), V::zero()));
        let (first_time, second_time, last_time) = (time, time, time);
        Steps { count, first: x, first_time, second_time, last: x, last_time, area }.pack()
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 11], newer: [V; 11]) -> [V; 11] {
        let (a, b, zero) = (Steps::unpack(older), Steps::unpack(newer), V::zero());
        let has_second = V::splat(1.0).lt(a.count);
        let area = a.area.add(held(a.last, a.last_time, b.first_time).only(has_second), zero);
        let both = Steps {
            count: a.count + b.count,
            second_time: choose::<V>(has_second, a.second_time, b.first_time),
            last: b.last,
            last_time: b.last_time,
            area: area.add(held(b.first, b.first_time, b.second_time), zero).merge(b.area),
            ..a
        };
        unless_empty(older, newer, both.pack())
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: OfSteps, state: [V; 11], current: &Sample<V>) -> V {
        let (steps, Frame { start, end, .. }, zero) =
            (Steps::unpack(state), current.frame, V::zero());
        // Only a prevailing row is older than the window's start.
        let from = choose::<V>(elapsed(start, steps.first_time).lt(zero), start, steps.first_time);
        let area = steps.area.add(held(steps.first, from, steps.second_time), zero);
        let area = area.add(held(steps.last, steps.last_time, end), zero);
        let time = elapsed(from, end);
        let is_spread = V::and(V::splat(1.0).lt(steps.count), zero.lt(time));
        V::select(is_spread, area.value() / time, steps.last)
    }
}
