//! The row ranges of duration and span windows.

use std::ops::Range;

use super::timeline::{Clock, Timeline};
use crate::simd::{Cpu, Lane, Work};
use crate::window::{RowRange, TimeWindow, seek};

/// A time window laid over the times of one series.
pub(super) struct TimeRanges<'a> {
    pub window: &'a TimeWindow,
    pub timeline: &'a Timeline<'a>,
    /// The window in ticks, in the common case that it has such a form.
    pub stride: Option<Stride>,
}

/// A fixed window in ticks. At time `t` it holds `t + first..t + end`, and its anchor is `t + lead`
/// rounded down to a multiple of `period`.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    pub first: i64,
    pub end: i64,
    pub period: i64,
    pub lead: i64,
}

impl Stride {
    /// The window in ticks, if its anchors fall on ticks and no sum with a tick can overflow.
    fn new(window: &TimeWindow, timeline: &Timeline<'_>) -> Option<Self> {
        let Clock::Instants(unit) = timeline.clock else { return None };
        let (tick, [earliest, latest]) = (unit.nanos(), timeline.extremes.map(i128::from));
        let (period, lead) = window
            .fixed_anchors()
            .filter(|(period, lead)| period % tick == 0 && lead % tick == 0)?;
        let (range, period, lead) = (window.range(0), period / tick, lead / tick);
        let room = 2 * (period + lead.abs() + 1);
        let fits =
            [room, earliest - room, latest + room].iter().all(|&sum| i64::try_from(sum).is_ok());
        let (first, end) = (-(-range.first).div_euclid(tick), range.last.div_euclid(tick) + 1);
        fits.then_some(Self {
            first: first as i64,
            end: end as i64,
            period: period as i64,
            lead: lead as i64,
        })
    }
}

impl<'a> TimeRanges<'a> {
    pub(super) fn new(
        window: &'a TimeWindow,
        timeline: &'a Timeline<'a>,
        labels: Option<&Timeline<'_>>,
    ) -> Self {
        let suits = |labels: &Timeline<'_>| {
            labels.clock == timeline.clock && Stride::new(window, labels).is_some()
        };
        let stride = Stride::new(window, timeline).filter(|_| labels.is_none_or(suits));
        Self { window, timeline, stride }
    }

    /// Whether each range is known to end at its own time.
    pub(super) fn ends_now(&self) -> bool {
        self.stride.is_some_and(|stride| stride.lead == 0)
    }

    /// Sets `ranges` to those of the `places` of `group`, or else of the `places` of `labels`. They
    /// are counted from the start of the series, which is at `base`.
    pub(super) fn find(
        &self,
        cpu: Cpu,
        (base, group): (i64, Range<usize>),
        (labels, places): (Option<&Timeline<'_>>, Range<usize>),
        ranges: &mut [RowRange],
    ) {
        let Self { window, timeline, .. } = *self;
        let (stops_at_row, group_start) =
            (window.stops_at_row && labels.is_none(), base + group.start as i64);
        if let (Some(stride), Some(labels)) = (self.stride, labels) {
            let (ticks, labels) = (&*timeline.ticks, &labels.ticks[places]);
            cpu.run(LabelRanges { stride, ticks, group, labels, base, ranges });
        } else if let Some(stride) = self.stride {
            let rows = places.start - group.start..places.end - group.start;
            let ticks = &timeline.ticks[group];
            cpu.run(TickRanges { stride, ticks, rows, stops_at_row, base: group_start, ranges });
        } else {
            let (own, mut edges) = (labels.unwrap_or(timeline), [group.start; 3]);
            for (place, range) in places.zip(&mut *ranges) {
                let times = window.range(own.ordinal(place));
                for (edge, limit) in
                    edges.iter_mut().zip([times.first, times.anchor, times.last + 1])
                {
                    *edge = timeline.seek(&group, *edge, limit);
                }
                let [start, split, end] = edges.map(|edge| base + edge as i64);
                let end = if stops_at_row { end.min(base + place as i64 + 1) } else { end };
                *range = RowRange::new(start, split, end);
            }
        }
        if window.prevailing {
            ranges.iter_mut().for_each(|range| range.start = group_start.max(range.start - 1));
        }
    }
}

/// Finds the ranges at the ticks of some `labels` of a `group`, in a series that starts at `base`.
struct LabelRanges<'a> {
    stride: Stride,
    ticks: &'a [i64],
    group: Range<usize>,
    labels: &'a [i64],
    base: i64,
    ranges: &'a mut [RowRange],
}

impl Work for LabelRanges<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        const NEAR: usize = 24;
        let Self { stride, ticks, group, labels, base, ranges } = self;
        let mut edges = [group.start; 3];
        for (range, &tick) in ranges.iter_mut().zip(labels) {
            let anchor = tick + stride.lead - (tick + stride.lead).rem_euclid(stride.period);
            for (edge, limit) in
                edges.iter_mut().zip([tick + stride.first, anchor, tick + stride.end])
            {
                // Most edges move only a few rows. Counting those takes no branch, and the rows of
                // the next group that it may count too are cut off after.
                let mut passed = 0;
                if let Some(near) = ticks.get(*edge..*edge + NEAR) {
                    for (index, eight) in near.as_chunks().0.iter().enumerate() {
                        passed += V::count_less(eight, limit) * usize::from(passed == 8 * index);
                    }
                }
                let is_further = passed == NEAR || *edge + NEAR > ticks.len();
                *edge = group.end.min(*edge + passed);
                if is_further {
                    *edge = seek(|place| ticks[place], group.clone(), *edge, limit);
                }
            }
            let [start, split, end] = edges.map(|edge| base + edge as i64);
            *range = RowRange::new(start, split, end);
        }
    }
}

/// Finds the ranges of some `rows` of a group, which has these `ticks` and starts at the place `base`.
struct TickRanges<'a> {
    stride: Stride,
    ticks: &'a [i64],
    rows: Range<usize>,
    stops_at_row: bool,
    base: i64,
    ranges: &'a mut [RowRange],
}

impl Work for TickRanges<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Self { stride, ticks, rows, stops_at_row, base, ranges } = self;
        let own = &ticks[rows.clone()];
        count_before::<V>(ticks, rows.clone(), stride.first, ranges, |range, count| {
            range.start = base + count
        });
        if !stops_at_row {
            count_before::<V>(ticks, rows.clone(), stride.end, ranges, |range, count| {
                range.end = base + count
            });
        }
        let mut index = 0;
        while let Some(&tick) = own.get(index) {
            let anchor = tick + stride.lead - (tick + stride.lead).rem_euclid(stride.period);
            let near =
                if stops_at_row { rows.start + index } else { (ranges[index].end - base) as usize };
            let split = base + seek(|row| ticks[row], 0..ticks.len(), near, anchor) as i64;
            let (next_flip, mut end) =
                (anchor + stride.period - stride.lead, base + (rows.start + index) as i64);
            for (range, _) in ranges[index..]
                .iter_mut()
                .zip(&own[index..])
                .take_while(|(_, tick)| **tick < next_flip)
            {
                (index, end) = (index + 1, end + 1);
                if stops_at_row {
                    // Such a window holds both its row and its anchor.
                    (range.split, range.end) = (split, end);
                } else {
                    *range = RowRange::new(range.start, split, range.end);
                }
            }
        }
    }
}

/// Gives each range, through `set`, how many `ticks` are less than its row's plus `offset`.
///
/// Moving an edge one row at a time mispredicts a branch on most rows of irregular times. This
/// counts eight at once, and runs four stretches together to hide the wait for each count.
#[inline(always)]
fn count_before<V: Lane>(
    ticks: &[i64],
    rows: Range<usize>,
    offset: i64,
    ranges: &mut [RowRange],
    set: impl Fn(&mut RowRange, i64),
) {
    const STREAMS: usize = 4;
    let own = &ticks[rows.clone()];
    let (stretch, ranges) =
        (if own.len() < 64 { 0 } else { own.len() / STREAMS }, &mut ranges[..own.len()]);
    let first = |stream: usize| {
        let near = rows.start + stream * stretch;
        seek(|index| ticks[index], 0..ticks.len(), near, ticks[near] + offset)
    };
    let mut counts = if stretch == 0 { [first(0); STREAMS] } else { std::array::from_fn(first) };
    for index in 0..stretch {
        for (stream, count) in counts.iter_mut().enumerate() {
            *count = count_on::<V>(ticks, *count, own[index + stream * stretch] + offset);
            set(&mut ranges[index + stream * stretch], *count as i64);
        }
    }
    let mut count = counts[STREAMS - 1];
    for (range, tick) in ranges.iter_mut().zip(own).skip(STREAMS * stretch) {
        count = count_on::<V>(ticks, count, tick + offset);
        set(range, count as i64);
    }
}

/// The index of the first of `ticks`, from `count` on, that is not less than `limit`.
#[inline(always)]
fn count_on<V: Lane>(ticks: &[i64], mut count: usize, limit: i64) -> usize {
    while let Some(next) = ticks.get(count..count + 8).and_then(<[i64]>::first_chunk) {
        let passed = V::count_less(next, limit);
        count += passed;
        if passed < 8 {
            return count;
        }
    }
    count + ticks[count..].iter().take_while(|&&tick| tick < limit).count()
}
