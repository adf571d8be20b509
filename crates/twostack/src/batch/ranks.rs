//! Order statistics over row ranges.
//!
//! The rows that a batch of windows reaches are sorted once, which turns each value into a small
//! integer, its rank. A window is then a set of ranks, and every statistic of the column reads the
//! same set. Sorting blocks ahead is the idea of Suomela's median filter (arXiv 1406.1717).

use std::marker::PhantomData;
use std::ops::Range;

use super::Runner;
use super::input::Numbers;
use super::ranges::{Batch, reach};
use super::ranking::{Ranking, room_for};
use super::writer::Writer;
use crate::error::refuse;
use crate::fold::Edges;
use crate::number::Number;
use crate::simd::{Cpu, Lane, Work};
use crate::stat::order::{Picker, RankSet, Sorted, Wavelet};
use crate::window::RowRange;
use crate::{Result, memory};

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

/// Answers the range of the given index, in a batch that starts at the place `first`.
#[inline(always)]
fn pick_all(
    picks: &mut [Pick],
    window: &impl Sorted,
    numbers: Numbers<'_>,
    (first, index): (i64, usize),
    range: RowRange,
) {
    let row = first + index as i64;
    for pick in picks {
        let current = || (numbers.get(row as usize), (range.start..range.end).contains(&row));
        pick.results[index] = pick.picker.pick(window, current).unwrap_or(pick.missing);
    }
}

impl Runner for RankRunner<'_> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        for pick in &mut self.picks {
            memory::resize(&mut pick.results, batch.ranges.len(), 0.0)?;
        }
        let mut done = 0;
        while let Some(next) = batch.ranges.get(done) {
            let fitting = if batch.jumps { usize::MAX } else { room_for(next.len()) - next.len() };
            let mut indexes = done..done + fitting.min(batch.ranges.len() - done);
            if batch.labels.is_some() {
                // The rows between labels that lie far apart are in no window, and need no sorting.
                let limit = next.start + room_for(next.len()) as i64;
                let near =
                    batch.ranges[indexes.clone()].iter().take_while(|range| range.start <= limit);
                indexes.end = done + near.count();
            }
            done = indexes.end;
            let work = indexes.len() * self.picks.len();
            self.cpu.run(Slide { runner: self, batch, indexes })?;
            batch.pulse.beat(work)?;
        }
        self.picks.iter().for_each(|pick| writers[pick.writer].push(&pick.results));
        Ok(())
    }
}

/// Sorts the rows that some ranges of a batch reach, and answers those ranges.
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
        let (ranges, first) = (&self.batch.ranges[self.indexes.clone()], self.batch.first);
        let reach = reach(ranges);
        if i32::try_from(reach.end - reach.start).is_err() {
            refuse!(
                Value,
                "the windows of an order statistic reach over 2^31 rows at once; use a narrower window"
            );
        }
        let rows = (reach.end - reach.start) as usize;
        ranking.sort::<V>(*numbers, reach.clone(), self.batch.pulse)?;
        // The set of ranks, or the wavelet matrix, takes no more than this.
        memory::probe::<[u64; 2]>(rows)?;
        let (ranking, numbers, picks) = (&*ranking, *numbers, picks.as_mut_slice());

        if self.batch.jumps {
            let wavelet =
                &Wavelet::new(&ranking.ranks, ranking.len(), || self.batch.pulse.beat(rows))?;
            for (index, &range) in self.indexes.zip(ranges) {
                let rows = (range.start - reach.start) as usize..(range.end - reach.start) as usize;
                pick_all(picks, &Jumped { ranking, wavelet, rows }, numbers, (first, index), range);
                self.batch.pulse.beat(picks.len())?;
            }
            return Ok(());
        }

        // As a local, the set's counts can stay in registers.
        let (mut held, mut edges) = (std::mem::take(set), Edges::default());
        edges.slide(ranges[0], |_, _| {});
        held.reset(
            ranking.len(),
            (ranges[0].start..ranges[0].end).filter_map(|place| ranking.rank(place)),
        );
        let steps_by_one = |(step, range): (usize, &RowRange)| {
            (range.start - ranges[0].start == step as i64)
                & (range.end - ranges[0].end == step as i64)
        };
        if let [pick] = picks
            && ranking.len() == ranking.ranks.len()
            && ranges.iter().enumerate().fold(true, |all, range| all & steps_by_one(range))
        {
            *set = steady::<V>(pick, ranking, held, numbers, (first, self.indexes), ranges[0]);
            return Ok(());
        }
        for (steps, (index, &range)) in self.indexes.zip(ranges).enumerate() {
            edges.slide(
                range,
                #[inline(always)]
                |place, enters| {
                    if let Some(rank) = ranking.rank(place) {
                        held.change::<V>(rank, enters);
                    }
                },
            );
            let window =
                Slid::<V> { ranking, set: &held, row: first + index as i64, lane: PhantomData };
            pick_all(picks, &window, numbers, (first, index), range);
            held.index_if_slow(steps);
        }
        *set = held;
        Ok(())
    }
}

/// The common case, in a loop with less to decide: one statistic, no missing value, and windows
/// that move on from `range` a row at a time.
#[inline(always)]
fn steady<V: Lane>(
    pick: &mut Pick,
    ranking: &Ranking,
    mut set: RankSet,
    numbers: Numbers<'_>,
    (first, indexes): (i64, Range<usize>),
    range: RowRange,
) -> RankSet {
    let (mut picker, first) = (pick.picker.clone(), first + indexes.start as i64);
    let inside = (range.start..range.end).contains(&first);
    let mut changes = ranking.ranks.iter().zip(&ranking.ranks[range.len()..]);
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
