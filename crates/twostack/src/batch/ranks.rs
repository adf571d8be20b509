//! Order statistics over spans.
//!
//! The rows that a batch of windows reaches are sorted once, which turns each value into a small
//! integer, its rank. A window is then a set of ranks, and every statistic of the column reads the
//! same set. Sorting blocks ahead is the idea of Suomela's median filter (arXiv 1406.1717).

use std::marker::PhantomData;
use std::ops::Range;

use super::Runner;
use super::input::Numbers;
use super::ranking::{Ranking, room_for};
use super::spans::{Batch, reach};
use super::writer::Writer;
use crate::Result;
use crate::error::refuse;
use crate::fold::Edges;
use crate::number::Number;
use crate::simd::{Cpu, Lane, Work};
use crate::stat::order::{Picker, RankSet, Sorted, Wavelet};
use crate::window::RowRange;

/// A window as a set of ranks.
struct Slid<'a, V> {
    ranking: &'a Ranking,
    set: &'a RankSet,
    row: i64,
    lane: PhantomData<V>,
}

impl<V: Lane> Sorted for Slid<'_, V> {
    #[inline(always)]
    fn len(&self) -> u64 {
        self.set.len()
    }

    #[inline(always)]
    fn nth(&self, rank: u64) -> Number {
        self.ranking.number(self.set.nth::<V>(rank))
    }

    #[inline(always)]
    fn pair(&self, rank: u64) -> (Number, Number) {
        let low = self.set.nth::<V>(rank);
        (self.ranking.number(low), self.ranking.number(self.set.next::<V>(low, rank)))
    }

    #[inline(always)]
    fn count_below(&self, order: i128) -> u64 {
        self.set
            .count_below(self.ranking.count_below(order, self.ranking.rank(self.row).unwrap_or(0)))
    }

    #[inline(always)]
    fn ties(&self, value: Number) -> Range<u64> {
        match self.ranking.rank(self.row).filter(|&rank| self.ranking.is_unique(rank)) {
            Some(rank) => {
                let below = self.set.count_below(rank);
                below..below + u64::from(self.set.contains(rank))
            }
            None => self.search_ties(value),
        }
    }
}

/// A window as a range of a wavelet matrix of ranks.
struct Jumped<'a> {
    ranking: &'a Ranking,
    wavelet: &'a Wavelet,
    rows: Range<usize>,
}

impl Sorted for Jumped<'_> {
    fn len(&self) -> u64 {
        self.wavelet.count_below(self.rows.clone(), self.ranking.len()) as u64
    }

    fn nth(&self, rank: u64) -> Number {
        self.ranking.number(self.wavelet.nth(self.rows.clone(), rank as usize))
    }

    fn count_below(&self, order: i128) -> u64 {
        self.wavelet.count_below(self.rows.clone(), self.ranking.count_below(order, 0)) as u64
    }
}

/// One order statistic: its writer, and its results for a batch.
pub(super) struct Pick {
    pub picker: Picker,
    pub missing: f64,
    pub writer: usize,
    pub results: Vec<f64>,
}

/// All the order statistics of one column.
pub(super) struct RankRunner<'a> {
    cpu: Cpu,
    numbers: Numbers<'a>,
    picks: Vec<Pick>,
    ranking: Ranking,
    set: RankSet,
}

impl<'a> RankRunner<'a> {
    pub(super) fn new(cpu: Cpu, numbers: Numbers<'a>, picks: Vec<Pick>) -> Self {
        Self { cpu, numbers, picks, ranking: Ranking::default(), set: RankSet::default() }
    }
}

/// Answers the span of the given index, in a batch that starts at the place `first`.
#[inline(always)]
fn pick_all(
    picks: &mut [Pick],
    window: &impl Sorted,
    numbers: Numbers<'_>,
    (first, index): (i64, usize),
    span: RowRange,
) {
    let row = first + index as i64;
    for pick in picks {
        let current = || (numbers.get(row as usize), (span.start..span.end).contains(&row));
        pick.results[index] = pick.picker.pick(window, current).unwrap_or(pick.missing);
    }
}

impl Runner for RankRunner<'_> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        self.picks.iter_mut().for_each(|pick| pick.results.resize(batch.spans.len(), 0.0));
        let mut done = 0;
        while let Some(next) = batch.spans.get(done) {
            let fitting = if batch.jumps { usize::MAX } else { room_for(next.len()) - next.len() };
            let indexes = done..done + fitting.min(batch.spans.len() - done);
            done = indexes.end;
            self.cpu.run(Slide { runner: self, batch, indexes })?;
        }
        self.picks.iter().for_each(|pick| writers[pick.writer].push(&pick.results));
        Ok(())
    }
}

/// Sorts the rows that some spans of a batch reach, and answers those spans.
struct Slide<'r, 'a> {
    runner: &'r mut RankRunner<'a>,
    batch: &'r Batch<'r>,
    indexes: Range<usize>,
}

impl Work for Slide<'_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<V: Lane>(self) -> Result<()> {
        let RankRunner { numbers, picks, ranking, set, .. } = self.runner;
        let (spans, first) = (&self.batch.spans[self.indexes.clone()], self.batch.first);
        let reach = reach(spans);
        if i32::try_from(reach.end - reach.start).is_err() {
            refuse!(
                Value,
                "the windows of an order statistic reach over 2^31 rows at once; use a narrower window"
            );
        }
        ranking.sort::<V>(*numbers, reach.clone());
        let (ranking, numbers, picks) = (&*ranking, *numbers, picks.as_mut_slice());

        if self.batch.jumps {
            let wavelet = &Wavelet::new(&ranking.ranks, ranking.len());
            for (index, &span) in self.indexes.zip(spans) {
                let rows = (span.start - reach.start) as usize..(span.end - reach.start) as usize;
                pick_all(picks, &Jumped { ranking, wavelet, rows }, numbers, (first, index), span);
            }
            return Ok(());
        }

        // As a local, the set's counts can stay in registers.
        let (mut held, mut edges) = (std::mem::take(set), Edges::default());
        edges.slide(spans[0], |_, _| {});
        held.reset(
            ranking.len(),
            (spans[0].start..spans[0].end).filter_map(|place| ranking.rank(place)),
        );
        let steps_by_one = |(step, span): (usize, &RowRange)| {
            (span.start - spans[0].start == step as i64) & (span.end - spans[0].end == step as i64)
        };
        if let [pick] = picks
            && ranking.len() == ranking.ranks.len()
            && spans.iter().enumerate().fold(true, |all, span| all & steps_by_one(span))
        {
            *set = steady::<V>(pick, ranking, held, numbers, (first, self.indexes), spans[0]);
            return Ok(());
        }
        for (steps, (index, &span)) in self.indexes.zip(spans).enumerate() {
            edges.slide(
                span,
                #[inline(always)]
                |place, enters| {
                    if let Some(rank) = ranking.rank(place) {
                        held.change::<V>(rank, enters);
                    }
                },
            );
            let window =
                Slid::<V> { ranking, set: &held, row: first + index as i64, lane: PhantomData };
            pick_all(picks, &window, numbers, (first, index), span);
            held.index_if_slow(steps);
        }
        *set = held;
        Ok(())
    }
}

/// The common case, in a loop with less to decide: one statistic, no missing value, and windows
/// that move on from `span` a row at a time.
#[inline(always)]
fn steady<V: Lane>(
    pick: &mut Pick,
    ranking: &Ranking,
    mut set: RankSet,
    numbers: Numbers<'_>,
    (first, indexes): (i64, Range<usize>),
    span: RowRange,
) -> RankSet {
    let (mut picker, first) = (pick.picker.clone(), first + indexes.start as i64);
    let inside = (span.start..span.end).contains(&first);
    let mut changes = ranking.ranks.iter().zip(&ranking.ranks[span.len()..]);
    for (step, result) in pick.results[indexes].iter_mut().enumerate() {
        let row = first + step as i64;
        let window = Slid::<V> { ranking, set: &set, row, lane: PhantomData };
        *result =
            picker.pick(&window, || (numbers.get(row as usize), inside)).unwrap_or(pick.missing);
        let Some((&leaves, &enters)) = changes.next() else { break };
        set.change::<V>(enters as usize, true);
        set.change::<V>(leaves as usize, false);
        set.index_if_slow(step);
    }
    set
}
