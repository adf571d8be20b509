//! The loop for quantiles of short windows: a sorted array in each lane.
//!
//! One pass with no branch takes the oldest value out and puts the newest in. That is a few
//! operations for every row of the window, which up to some dozens of rows a lane is less than
//! [ranking](crate::batch::ranks) them costs.

use super::blocks::BlockLoop;
use super::squares::Rows;
use crate::number::Number;
use crate::simd::{Cpu, F64x8, Feed, LANES, Lane, LaneWriter, Work};
use crate::stat::order::{Picker, Sorted};

/// The widest window that it suits, for each lane of the back end.
pub(super) const WIDEST: i64 = 32;

pub(super) struct SortedLanes {
    cpu: Cpu,
    width: usize,
    missing: f64,
    pickers: Vec<Picker>,
    /// The window's rows as they came, and the index of the oldest.
    ring: Vec<F64x8>,
    oldest: usize,
    /// Its [keys](key) in order, and one infinity more.
    keys: Vec<F64x8>,
    /// How many of its rows are not missing, and how many of those have no minus sign.
    counts: [F64x8; 2],
}

impl SortedLanes {
    pub(super) fn new(cpu: Cpu, width: usize, picker: Picker, missing: f64) -> Self {
        let room = vec![F64x8::default(); ((width + 1) * cpu.width()).div_ceil(LANES)];
        let (pickers, counts) = (vec![picker; cpu.width()], Default::default());
        Self { cpu, width, missing, pickers, ring: room.clone(), oldest: 0, keys: room, counts }
    }
}

impl BlockLoop for SortedLanes {
    fn restart(&mut self, _phase: usize) {
        self.ring.fill(F64x8([f64::NAN; LANES]));
        self.keys.fill(F64x8([f64::INFINITY; LANES]));
        self.counts = Default::default();
    }

    fn run<'o>(
        &mut self,
        rows: Rows<'_>,
        _: Rows<'_>,
        writer: LaneWriter<'o>,
    ) -> (LaneWriter<'o>, bool) {
        (self.cpu.run(Slide { lanes: self, feed: rows.columns[0], writer }), true)
    }
}

/// What a value sorts as. A missing one comes last, and both zeros are +0.
#[inline(always)]
fn key<V: Lane>(value: V) -> V {
    V::select(value.is_number(), value + V::zero(), V::splat(f64::INFINITY))
}

/// What a value adds to each of the counts.
#[inline(always)]
fn tally<V: Lane>(value: V) -> [V; 2] {
    let present = V::splat(1.0).only(value.is_number());
    [present, present.only(value.same_bits(value.abs()))]
}

/// Takes `old` out of sorted `keys`, of which the last is infinite, and puts `new` in.
#[inline(always)]
fn replace<V: Lane>(keys: &mut [V], old: V, new: V) {
    let (mut below, mut own) = (V::splat(f64::NEG_INFINITY), keys[0]);
    for index in 1..keys.len() {
        let next = keys[index];
        let kept = V::select(own.lt(old), own, next);
        keys[index - 1] = below.in_order(kept.in_order(new).0).1;
        (below, own) = (kept, next);
    }
}

struct Slide<'a, 'o> {
    lanes: &'a mut SortedLanes,
    feed: &'a Feed<'a>,
    writer: LaneWriter<'o>,
}

impl<'o> Work for Slide<'_, 'o> {
    type Output = LaneWriter<'o>;

    #[inline(always)]
    fn run<V: Lane>(self) -> LaneWriter<'o> {
        let Self { lanes, feed, mut writer } = self;
        let SortedLanes { width, missing, pickers, ring, oldest, keys, counts, .. } = lanes;
        let (feed, ring) = (feed.first::<V>(writer.free().end), F64x8::vectors_mut::<V>(ring));
        for index in writer.free() {
            let mut square = feed.square::<V>(index);
            for value in &mut square[..V::WIDTH] {
                let old = std::mem::replace(&mut ring[*oldest], *value);
                *oldest = if *oldest + 1 == *width { 0 } else { *oldest + 1 };
                replace(&mut F64x8::vectors_mut(keys)[..=*width], key(old), key(*value));
                let (enters, leaves) = (tally(*value), tally(old));
                for (index, count) in counts.iter_mut().enumerate() {
                    (V::load(count, 0) + (enters[index] - leaves[index])).store(count, 0);
                }

                let mut results = F64x8::default();
                for (lane, picker) in pickers[..V::WIDTH].iter_mut().enumerate() {
                    let window = InLane {
                        keys: &F64x8::flatten(keys)[lane..],
                        stride: V::WIDTH,
                        len: u64::from(counts[0].0[lane] as u32),
                        unsigned: counts[1].0[lane],
                    };
                    results.0[lane] =
                        picker.pick(&window, || (Number::NAN, false)).unwrap_or(*missing);
                }
                *value = V::load(&results, 0);
            }
            writer.push::<V, true, false>(square);
        }
        writer
    }
}

/// One lane's window.
struct InLane<'a> {
    keys: &'a [f64],
    stride: usize,
    len: u64,
    unsigned: f64,
}

impl Sorted for InLane<'_> {
    #[inline(always)]
    fn len(&self) -> u64 {
        self.len
    }

    #[inline(always)]
    fn nth(&self, rank: u64) -> Number {
        let key = self.keys[rank as usize * self.stride];
        Number::float(if key == 0.0 && (self.len - rank) as f64 > self.unsigned {
            -0.0
        } else {
            key
        })
    }

    fn count_below(&self, order: i128) -> u64 {
        (0..self.len).take_while(|&rank| self.nth(rank).order() < order).count() as u64
    }
}
