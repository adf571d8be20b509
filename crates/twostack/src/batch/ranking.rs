//! The values of a run of places, sorted, so that each becomes a small integer: its rank.

use std::ops::Range;

use super::input::Numbers;
use super::threads::Pulse;
use crate::number::{Number, flip_negative};
use crate::simd::{F64x8, LANES, Lane};
use crate::stat::order::network;
use crate::{Result, memory};

/// Beyond this many values, the network's extra factor of log n outweighs its vectors.
const LARGEST_NETWORK: usize = 1 << 21;

/// How many values to sort at once for windows of `len` rows: a power of two, for the network, and
/// enough that most of them are not sorted again for the next windows.
pub(super) fn room_for(len: usize) -> usize {
    (len * 5 / 2).next_power_of_two().max(LANES * LANES)
}

/// Sorts positive floats in halves, and halves of those, so that a long sort can be interrupted.
fn sort_in_steps(keys: &mut [f64], pulse: &Pulse<'_>) -> Result<()> {
    if keys.len() <= LARGEST_NETWORK {
        keys.sort_unstable_by_key(|key| key.to_bits());
        return Ok(());
    }
    pulse.beat(keys.len())?;
    let (low, _, high) = keys.select_nth_unstable_by_key(keys.len() / 2, |key| key.to_bits());
    sort_in_steps(low, pulse)?;
    sort_in_steps(high, pulse)
}

#[derive(Default)]
pub(super) struct Ranking {
    first: i64,
    /// By place. A missing value has the rank after the last.
    pub ranks: Vec<u32>,
    values: Vec<f64>,
    rounding_error: Vec<f64>,
    keys: [Vec<F64x8>; 2],
}

impl Ranking {
    #[inline(always)]
    pub(super) fn sort<V: Lane>(
        &mut self,
        numbers: Numbers<'_>,
        places: Range<i64>,
        pulse: &Pulse<'_>,
    ) -> Result<()> {
        let first = places.start as usize;
        let floats = &numbers.values[first..places.end as usize];
        let order = |value: f64| flip_negative(value.to_bits() as i64);
        let (mut low, mut high, mut count) = (i64::MAX, i64::MIN, 0);
        for &value in floats {
            low = low.min(if value.is_nan() { i64::MAX } else { order(value) });
            high = high.max(if value.is_nan() { i64::MIN } else { order(value) });
            count += usize::from(!value.is_nan());
        }

        // A key is the leading bits of a value over its index, in the 61 low bits of a positive
        // float. Missing values and padding are infinite, and so sort last.
        let index_bits = usize::BITS - floats.len().leading_zeros();
        let dropped = (index_bits + 3).saturating_sub(high.abs_diff(low).leading_zeros());
        let in_network = V::WIDTH >= 4 && floats.len() <= LARGEST_NETWORK;
        let size = if in_network {
            floats.len().next_power_of_two().max(LANES * LANES)
        } else {
            floats.len()
        };
        let [unsorted, sorted] = &mut self.keys;
        memory::resize(unsorted, size.div_ceil(LANES), F64x8::default())?;
        let (keys, padding) = F64x8::flatten_mut(unsorted).split_at_mut(floats.len());
        padding.fill(f64::INFINITY);
        for (index, (key, &value)) in keys.iter_mut().zip(floats).enumerate() {
            let bits = 1 << 61
                | (order(value).wrapping_sub(low) as u64) >> dropped << index_bits
                | index as u64;
            *key = if value.is_nan() { f64::INFINITY } else { f64::from_bits(bits) };
        }
        let keys = if in_network {
            memory::resize(sorted, unsorted.len(), F64x8::default())?;
            network::sort::<V>(unsorted, sorted);
            &mut F64x8::flatten_mut(sorted)[..count]
        } else {
            sort_in_steps(keys, pulse)?;
            &mut keys[..count]
        };

        self.first = places.start;
        self.ranks.clear();
        memory::resize(&mut self.ranks, floats.len(), count as u32)?;
        memory::resize(&mut self.values, count, 0.0)?;
        let index = |key: f64| (key.to_bits() & ((1 << index_bits) - 1)) as usize;
        loop {
            // One loop for both would have twice as much memory to find in the cache.
            for (&key, value) in keys.iter().zip(&mut self.values) {
                *value = floats[index(key)];
            }
            let ranks = self.ranks.as_mut_slice();
            for (rank, &key) in keys.iter().enumerate() {
                ranks[index(key)] = rank as u32;
            }
            self.rounding_error.clear();
            if !numbers.rounding_error.is_empty() {
                memory::reserve(&mut self.rounding_error, count)?;
                self.rounding_error
                    .extend(keys.iter().map(|&key| numbers.rounding_error[first + index(key)]));
            }
            // Seldom, values that differ have the same leading bits, and are not yet in order.
            let neighbours = self.values.iter().zip(self.values.iter().skip(1));
            let descents: usize = neighbours.map(|(&a, &b)| usize::from(order(b) < order(a))).sum();
            let numbers_in_order = || {
                (0..count).is_sorted_by_key(|rank| {
                    Numbers { values: &self.values, rounding_error: &self.rounding_error }
                        .get(rank)
                        .order()
                })
            };
            if descents == 0 && (self.rounding_error.is_empty() || numbers_in_order()) {
                return Ok(());
            }
            for alike in
                keys.chunk_by_mut(|a, b| a.to_bits() >> index_bits == b.to_bits() >> index_bits)
            {
                alike.sort_unstable_by_key(|&key| numbers.get(first + index(key)).order());
            }
        }
    }

    /// How many values are not missing.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub(super) fn number(&self, rank: usize) -> Number {
        Numbers { values: &self.values, rounding_error: &self.rounding_error }.get(rank)
    }

    /// The rank of a row, unless it is missing or out of reach.
    #[inline(always)]
    pub(super) fn rank(&self, place: i64) -> Option<usize> {
        self.ranks
            .get((place - self.first) as usize)
            .map(|&rank| rank as usize)
            .filter(|&rank| rank < self.len())
    }

    /// How many values are below `order`, of which a good guess is `near`.
    #[inline(always)]
    pub(super) fn count_below(&self, order: i128, near: usize) -> usize {
        crate::window::seek(|rank| self.number(rank).order(), 0..self.len(), near, order)
    }

    /// Whether no other value equals the one of `rank`.
    #[inline(always)]
    pub(super) fn is_unique(&self, rank: usize) -> bool {
        let differs = |other: usize| self.values.get(other) != Some(&self.values[rank]);
        differs(rank.wrapping_sub(1)) && differs(rank + 1)
    }
}
