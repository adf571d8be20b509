//! Order statistics over spans.
//!
//! The rows that a batch of windows reaches are sorted once, which turns each value into a small
//! integer, its rank. A window is then a set of ranks, and every statistic of the column reads the
//! same set. Sorting blocks ahead is the idea of Suomela's median filter (arXiv 1406.1717).

use std::marker::PhantomData;
use std::ops::Range;

use super::Runner;
use super::input::Numbers;
use super::spans::Batch;
use super::writer::Writer;
use crate::Result;
use crate::error::refuse;
use crate::fold::Edges;
use crate::number::{Number, flip_negative};
use crate::order::{Picker, RankSet, Sorted, Wavelet};
use crate::simd::{Cpu, Lane, Work};
use crate::window::Span;

/// The values of a run of places, sorted.
#[derive(Default)]
struct Ranking {
    first: i64,
    /// By place. A missing value has the rank after the last.
    ranks: Vec<u32>,
    values: Vec<f64>,
    excess: Vec<f64>,
    keys: Vec<u64>,
}

impl Ranking {
    fn sort(&mut self, numbers: Numbers<'_>, places: Range<i64>) {
        let first = places.start as usize;
        let floats = &numbers.values[first..places.end as usize];
        let key = |value: f64| flip_negative(value.to_bits() as i64);

        // Plain integers sort fastest, so each is the leading bits of a value over its index.
        let bounds = |(low, high): (i64, i64), &value: &f64| match value.is_nan() {
            true => (low, high),
            false => (low.min(key(value)), high.max(key(value))),
        };
        let (low, high) = floats.iter().fold((i64::MAX, i64::MIN), bounds);
        let index_bits = usize::BITS - floats.len().leading_zeros();
        let dropped = index_bits.saturating_sub(high.abs_diff(low).leading_zeros());
        self.keys.resize(floats.len(), 0);
        let mut count = 0;
        for (index, &value) in floats.iter().enumerate() {
            self.keys[count] =
                (key(value).wrapping_sub(low) as u64) >> dropped << index_bits | index as u64;
            count += usize::from(!value.is_nan());
        }
        let keys = &mut self.keys[..count];
        keys.sort_unstable();

        let index = |key: u64| (key & ((1 << index_bits) - 1)) as usize;
        if dropped > 0 || !numbers.excess.is_empty() {
            for alike in keys
                .chunk_by_mut(|a, b| a >> index_bits == b >> index_bits)
                .filter(|alike| alike.len() > 1)
            {
                alike.sort_unstable_by_key(|&key| numbers.get(first + index(key)).order());
            }
        }

        self.first = places.start;
        self.ranks.clear();
        self.ranks.resize(floats.len(), count as u32);
        keys.iter().enumerate().for_each(|(rank, &key)| self.ranks[index(key)] = rank as u32);
        self.values.clear();
        self.values.extend(keys.iter().map(|&key| floats[index(key)]));
        self.excess.clear();
        if !numbers.excess.is_empty() {
            self.excess.extend(keys.iter().map(|&key| numbers.excess[first + index(key)]));
        }
    }

    #[inline(always)]
    fn number(&self, rank: usize) -> Number {
        Numbers { values: &self.values, excess: &self.excess }.get(rank)
    }

    /// The rank of a row, unless it is missing or out of reach.
    #[inline(always)]
    fn rank(&self, place: i64) -> Option<usize> {
        self.ranks
            .get((place - self.first) as usize)
            .map(|&rank| rank as usize)
            .filter(|&rank| rank < self.values.len())
    }

    /// How many values are below `order`, of which a good guess is `near`.
    #[inline(always)]
    fn count_below(&self, order: i128, near: usize) -> usize {
        crate::window::seek(|rank| self.number(rank).order(), 0..self.values.len(), near, order)
    }
}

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
}

/// A window as a range of a wavelet matrix of ranks.
struct Jumped<'a> {
    ranking: &'a Ranking,
    wavelet: &'a Wavelet,
    rows: Range<usize>,
}

impl Sorted for Jumped<'_> {
    fn len(&self) -> u64 {
        self.wavelet.count_below(self.rows.clone(), self.ranking.values.len()) as u64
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

#[inline(always)]
fn pick_all(picks: &mut [Pick], window: &impl Sorted, numbers: Numbers<'_>, row: i64, span: Span) {
    for pick in picks {
        let current = || (numbers.get(row as usize), (span.start..span.end).contains(&row));
        pick.results.push(pick.picker.pick(window, current).unwrap_or(pick.missing));
    }
}

impl Runner for RankRunner<'_> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        let reach = batch.reach();
        if i32::try_from(reach.end - reach.start).is_err() {
            refuse!(
                Value,
                "the windows of an order statistic reach over 2^31 rows at once; use a narrower window"
            );
        }
        self.ranking.sort(self.numbers, reach.clone());
        if batch.jumps {
            let (ranking, wavelet) =
                (&self.ranking, &Wavelet::new(&self.ranking.ranks, self.ranking.values.len()));
            for (row, &span) in (batch.first..).zip(batch.spans) {
                let rows = (span.start - reach.start) as usize..(span.end - reach.start) as usize;
                pick_all(
                    &mut self.picks,
                    &Jumped { ranking, wavelet, rows },
                    self.numbers,
                    row,
                    span,
                );
            }
        } else {
            self.cpu.run(Slide { runner: self, batch });
        }
        for pick in &mut self.picks {
            writers[pick.writer].push(&pick.results);
            pick.results.clear();
        }
        Ok(())
    }
}

struct Slide<'r, 'a> {
    runner: &'r mut RankRunner<'a>,
    batch: &'r Batch<'r>,
}

impl Work for Slide<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let RankRunner { numbers, picks, ranking, set, .. } = self.runner;
        set.reset(ranking.values.len());
        let mut edges = Edges::default();
        for (row, &span) in (self.batch.first..).zip(self.batch.spans) {
            edges.slide(
                span,
                #[inline(always)]
                |place, enters| {
                    if let Some(rank) = ranking.rank(place) {
                        set.change(rank, enters);
                    }
                },
            );
            pick_all(
                picks,
                &Slid::<V> { ranking, set, row, lane: PhantomData },
                *numbers,
                row,
                span,
            );
        }
    }
}
