//! The times of the rows, and the spans of time windows.

use std::borrow::Cow;
use std::ops::Range;

use super::layout::Layout;
use crate::error::error;
use crate::simd::{Cpu, Lane, Work};
use crate::window::{RowRange, TimeWindow};
use crate::{Result, Times};

/// A time window laid over the times of one series, which are in their places.
pub(super) struct Timeline<'a> {
    stops_at_row: bool,
    keys: Keys<'a>,
}

enum Keys<'a> {
    /// The common case, in the column's own 64-bit unit.
    Ticks(Cow<'a, [i64]>, Stride),
    Any(Vec<i128>, &'a TimeWindow),
}

/// A fixed window in ticks. At time `t` it holds `t + first..t + end`.
#[derive(Clone, Copy)]
struct Stride {
    first: i64,
    end: i64,
    period: i64,
    lead: i64,
}

impl Stride {
    /// The window in ticks, if its anchors fall on ticks and no sum with `ticks` can overflow.
    fn new(ruler: &TimeWindow, tick: i128, earliest: i64, latest: i64) -> Option<Self> {
        let (period, lead) = ruler
            .fixed_anchors()
            .filter(|(period, lead)| period % tick == 0 && lead % tick == 0)?;
        let (reach, period, lead) = (ruler.range(0), period / tick, lead / tick);
        let room = 2 * (period + lead.abs() + 1);
        let fits = [room, i128::from(earliest) - room, i128::from(latest) + room]
            .iter()
            .all(|&sum| i64::try_from(sum).is_ok());
        let (first, end) = (-(-reach.first).div_euclid(tick), reach.last.div_euclid(tick) + 1);
        fits.then_some(Self {
            first: first as i64,
            end: end as i64,
            period: period as i64,
            lead: lead as i64,
        })
    }
}

impl<'a> Timeline<'a> {
    pub(super) fn new(
        times: &Times<'a>,
        ruler: &'a TimeWindow,
        layout: &Layout,
        cpu: Cpu,
    ) -> Result<Self> {
        let keys = match Self::in_ticks(times, ruler, layout, cpu) {
            Some(keys) => keys,
            None => {
                let key = |row| ruler.ordinal(times.get(row)?).map_err(|fault| fault.at_row(row));
                let keys: Vec<i128> = (0..layout.rows).map(key).collect::<Result<_>>()?;
                let keys = if layout.is_grouped() {
                    layout.arrange(layout.rows, |row| keys[row])
                } else {
                    keys
                };
                check_sorted(&keys, times, layout)?;
                Keys::Any(keys, ruler)
            }
        };
        Ok(Self { stops_at_row: ruler.stops_at_row, keys })
    }

    /// The fast form. Times with any fault do not get it, and are reported by the general one.
    fn in_ticks(
        times: &Times<'a>,
        ruler: &TimeWindow,
        layout: &Layout,
        cpu: Cpu,
    ) -> Option<Keys<'a>> {
        let (unit, ticks) =
            (times.unit.filter(|_| ruler.fixed_anchors().is_some())?, times.column.as_integers()?);
        let ticks = if layout.is_grouped() {
            layout.arrange(layout.rows, |row| ticks[row]).into()
        } else {
            Cow::from(ticks)
        };
        let (mut earliest, mut latest, mut descents) = (0, 0, 0);
        cpu.plain(
            #[inline(always)]
            || {
                for (group, _) in layout.groups(0..layout.rows) {
                    let ticks = &ticks[group.start as usize..group.end as usize];
                    (earliest, latest) =
                        (earliest.min(ticks[0]), latest.max(ticks[ticks.len() - 1]));
                    descents += ticks
                        .iter()
                        .zip(&ticks[1..])
                        .map(|(earlier, later)| u64::from(later < earlier))
                        .sum::<u64>();
                }
            },
        );
        let stride =
            Stride::new(ruler, unit.nanos(), earliest, latest).filter(|_| descents == 0)?;
        Some(Keys::Ticks(ticks, stride))
    }

    /// Appends the spans of the `rows` of `group`. Both are counted from `base`, the series' start.
    pub(super) fn spans(
        &self,
        cpu: Cpu,
        base: i64,
        group: Range<i64>,
        rows: Range<i64>,
        spans: &mut Vec<RowRange>,
    ) {
        let within = (group.start - base) as usize..(group.end - base) as usize;
        let rows = (rows.start - group.start) as usize..(rows.end - group.start) as usize;
        let known = spans.len();
        spans.resize(known + rows.len(), RowRange::default());
        let (spans, stops_at_row) = (&mut spans[known..], self.stops_at_row);
        match &self.keys {
            Keys::Ticks(ticks, stride) => {
                cpu.run(TickSpans {
                    stride: *stride,
                    ticks: &ticks[within],
                    rows,
                    stops_at_row,
                    base: group.start,
                    spans,
                });
            }
            Keys::Any(keys, ruler) => {
                let (keys, mut edges) = (&keys[within], [0; 3]);
                for (row, span) in rows.zip(spans) {
                    let reach = ruler.range(keys[row]);
                    for (edge, limit) in
                        edges.iter_mut().zip([reach.first, reach.anchor, reach.last + 1])
                    {
                        *edge =
                            crate::window::seek(|index| keys[index], 0..keys.len(), *edge, limit);
                    }
                    let [start, split, end] = edges.map(|edge| group.start + edge as i64);
                    *span = RowRange::new(
                        start,
                        split,
                        if stops_at_row { end.min(group.start + row as i64 + 1) } else { end },
                    );
                }
            }
        }
    }
}

/// Finds the spans of some `rows` of a group, which has these `ticks` and starts at the place `base`.
struct TickSpans<'a> {
    stride: Stride,
    ticks: &'a [i64],
    rows: Range<usize>,
    stops_at_row: bool,
    base: i64,
    spans: &'a mut [RowRange],
}

impl Work for TickSpans<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Self { stride, ticks, rows, stops_at_row, base, spans } = self;
        let own = &ticks[rows.clone()];
        count_before::<V>(ticks, rows.clone(), stride.first, spans, |span, count| {
            span.start = base + count
        });
        if !stops_at_row {
            count_before::<V>(ticks, rows.clone(), stride.end, spans, |span, count| {
                span.end = base + count
            });
        }
        let mut index = 0;
        while let Some(&tick) = own.get(index) {
            let anchor = tick + stride.lead - (tick + stride.lead).rem_euclid(stride.period);
            let near =
                if stops_at_row { rows.start + index } else { (spans[index].end - base) as usize };
            let split =
                base + crate::window::seek(|row| ticks[row], 0..ticks.len(), near, anchor) as i64;
            let (next_flip, mut end) =
                (anchor + stride.period - stride.lead, base + (rows.start + index) as i64);
            for (span, _) in spans[index..]
                .iter_mut()
                .zip(&own[index..])
                .take_while(|(_, tick)| **tick < next_flip)
            {
                (index, end) = (index + 1, end + 1);
                if stops_at_row {
                    // Such a window holds both its row and its anchor.
                    (span.split, span.end) = (split, end);
                } else {
                    *span = RowRange::new(span.start, split, span.end);
                }
            }
        }
    }
}

/// Gives each span, through `set`, how many `ticks` are less than its row's plus `offset`.
///
/// Moving an edge one row at a time mispredicts a branch on most rows of irregular times. This
/// counts eight at once, and runs four stretches together to hide the wait for each count.
#[inline(always)]
fn count_before<V: Lane>(
    ticks: &[i64],
    rows: Range<usize>,
    offset: i64,
    spans: &mut [RowRange],
    set: impl Fn(&mut RowRange, i64),
) {
    const STREAMS: usize = 4;
    let own = &ticks[rows.clone()];
    let (stretch, spans) =
        (if own.len() < 64 { 0 } else { own.len() / STREAMS }, &mut spans[..own.len()]);
    let first = |stream: usize| {
        let near = rows.start + stream * stretch;
        crate::window::seek(|index| ticks[index], 0..ticks.len(), near, ticks[near] + offset)
    };
    let mut counts = if stretch == 0 { [first(0); STREAMS] } else { std::array::from_fn(first) };
    for index in 0..stretch {
        for (stream, count) in counts.iter_mut().enumerate() {
            *count = count_on::<V>(ticks, *count, own[index + stream * stretch] + offset);
            set(&mut spans[index + stream * stretch], *count as i64);
        }
    }
    let mut count = counts[STREAMS - 1];
    for (span, tick) in spans.iter_mut().zip(own).skip(STREAMS * stretch) {
        count = count_on::<V>(ticks, count, tick + offset);
        set(span, count as i64);
    }
}

/// How many `ticks` are less than `limit`, given that the first `count` are.
#[inline(always)]
fn count_on<V: Lane>(ticks: &[i64], mut count: usize, limit: i64) -> usize {
    while let Some(next) = ticks.get(count..count + 8).and_then(<[i64]>::first_chunk) {
        let passed = V::count_less(next, limit);
        count += passed;
        if passed < 8 {
            return count;
        }
    }
    count + ticks[count..].partition_point(|&tick| tick < limit)
}

fn check_sorted(keys: &[i128], times: &Times<'_>, layout: &Layout) -> Result<()> {
    let later_places = layout
        .groups(0..layout.rows)
        .flat_map(|(group, _)| group.start as usize + 1..group.end as usize);
    let descents = later_places.filter(|&place| keys[place] < keys[place - 1]);
    let Some((row, before)) =
        descents.map(|place| (layout.index_at(place), layout.index_at(place - 1))).min()
    else {
        return Ok(());
    };
    let scope = if layout.is_grouped() { " within each group" } else { "" };
    let (time, earlier) = (times.get(row)?, times.get(before)?);
    Err(error!(
        Value,
        "times must be sorted{scope}, but row {row} is at {time} and row {before} at {earlier}; sort the rows by time"
    ).about_row(row))
}
