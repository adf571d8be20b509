//! The spans of every kind of window, in batches that all statistics share.

use std::ops::Range;

use super::layout::Layout;
use super::ranking::room_for;
use super::threads::Pulse;
use super::times::Timeline;
use crate::error::refuse;
use crate::simd::Cpu;
use crate::window::{Grid, RowRange, Shape};
use crate::{Result, Times};

/// The spans of a run of places.
pub(crate) struct Batch<'a> {
    pub first: i64,
    pub spans: &'a [RowRange],
    /// For a chunked row window: each group's first place, and how many of the spans are its.
    pub chunked: Option<(Grid, &'a [(i64, usize)])>,
    /// Whether the edges move too much for sliding them to pay.
    pub jumps: bool,
}

/// The least run of places that includes all of `spans`, of which there must be one.
#[inline(always)]
pub(super) fn reach(spans: &[RowRange]) -> Range<i64> {
    spans.iter().fold(spans[0].start..spans[0].end, |all, span| {
        all.start.min(span.start)..all.end.max(span.end)
    })
}

/// A window laid over the data.
pub(super) enum Spans<'a> {
    Rows(Grid),
    Times(Timeline<'a>),
    /// The spans of one series, and whether they jump.
    Listed(Vec<RowRange>, bool),
}

impl<'a> Spans<'a> {
    pub(super) fn new(
        shape: &'a Shape,
        times: Option<&Times<'a>>,
        layout: &Layout,
        cpu: Cpu,
    ) -> Result<Self> {
        times.map_or(Ok(()), |times| times.check_len(layout.rows))?;
        Ok(match (shape, times) {
            (Shape::Rows(grid), _) => Self::Rows(*grid),
            (Shape::Times(ruler), Some(times)) => {
                Self::Times(Timeline::new(times, ruler, layout, cpu)?)
            }
            (Shape::Times(_), None) => {
                refuse!(Value, "a duration or span window needs times; give the time of each row")
            }
            (Shape::Bounds(bounds), _) => Self::listed(bounds, layout)?,
        })
    }

    fn listed(bounds: &[(i64, i64)], layout: &Layout) -> Result<Self> {
        if bounds.len() != layout.rows {
            refuse!(
                Value,
                "bounds have {} rows but the data has {}; their lengths must be equal",
                bounds.len(),
                layout.rows
            );
        }
        let mut spans = Vec::with_capacity(layout.rows);
        let (mut last, mut travel, mut jumps) = (RowRange::default(), 0, false);
        for (group, _) in layout.groups(0..layout.rows) {
            let (group, mut edges) = (group.start as usize..group.end as usize, [0; 2]);
            for place in group.clone() {
                for (edge, row) in
                    edges.iter_mut().zip(<[i64; 2]>::from(bounds[layout.index_at(place)]))
                {
                    *edge = match layout.is_grouped() {
                        true => crate::window::seek(
                            |place| layout.index_at(place),
                            group.clone(),
                            *edge,
                            row as usize,
                        ),
                        false => row as usize,
                    };
                }
                // An empty window is as good anywhere, so it stays where the last one ended.
                let [start, end] = if edges[0] == edges[1] {
                    [last.end; 2]
                } else {
                    edges.map(|edge| edge as i64)
                };
                // With no anchor to hand, the stacks flip when the older one runs out.
                let split = if (start..=end).contains(&last.split) { last.split } else { end };
                travel += start.abs_diff(last.start);
                jumps |= end < last.end || travel > 8 * layout.rows as u64;
                last = RowRange { start, split, end };
                spans.push(last);
            }
        }
        Ok(Self::Listed(spans, jumps))
    }

    pub(super) fn jumps(&self) -> bool {
        matches!(self, Self::Listed(_, true))
    }

    /// Calls `visit` with the spans of `places`, in order. With `sorts`, each batch is a whole number
    /// of the runs that order statistics sort at once.
    pub(super) fn walk(
        &self,
        (layout, cpu): (&Layout, Cpu),
        places: Range<usize>,
        sorts: bool,
        pulse: &mut Pulse<'_>,
        mut visit: impl FnMut(&Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        const BATCH: usize = 1024;
        let mut enough = BATCH;
        let (mut spans, mut groups) = (Vec::new(), Vec::new());
        let (mut first, mut base) =
            (places.start as i64, (places.start - places.start % layout.rows.max(1)) as i64);
        let chunked =
            if let Self::Rows(grid) = self { Some(*grid).filter(Grid::is_chunked) } else { None };
        for (group, part) in layout.groups(places.clone()) {
            if group.start - base >= layout.rows as i64 {
                base = group.start;
            }
            let mut rows = part.start..part.start;
            while rows.end < part.end {
                let wanted =
                    if spans.is_empty() || self.jumps() { BATCH } else { enough - spans.len() };
                rows = rows.end..(rows.end + wanted as i64).min(part.end);
                groups.push((group.start, (rows.end - rows.start) as usize));
                match self {
                    Self::Rows(grid) => spans
                        .extend(grid.starting_at(group.start).spans(rows.clone(), group.clone())),
                    Self::Times(timeline) => {
                        timeline.spans(cpu, base, group.clone(), rows.clone(), &mut spans)
                    }
                    Self::Listed(listed, _) => {
                        let moved = |span: &RowRange| {
                            RowRange::new(base + span.start, base + span.split, base + span.end)
                        };
                        spans.extend(
                            listed[(rows.start - base) as usize..(rows.end - base) as usize]
                                .iter()
                                .map(moved),
                        );
                    }
                }
                if spans.len() as i64 == rows.end - rows.start && sorts {
                    let run = room_for(spans[0].len()) - spans[0].len();
                    enough = BATCH.next_multiple_of(run);
                }
                if (spans.len() >= enough && !self.jumps()) || rows.end == places.end as i64 {
                    let chunked = chunked.map(|grid| (grid, groups.as_slice()));
                    visit(&Batch { first, spans: &spans, chunked, jumps: self.jumps() })?;
                    pulse.beat(spans.len())?;
                    first = rows.end;
                    spans.clear();
                    groups.clear();
                }
            }
        }
        Ok(())
    }
}
