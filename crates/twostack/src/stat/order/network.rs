//! Batcher's bitonic sort on vectors, about four times as fast as a comparison sort.
//!
//! Item `i` of the sorted order is in lane `i / rows` of row `i % rows`. So nearly every stage
//! compares whole rows, and only six compare lanes; those run on transposed squares. A lane that
//! must descend is negated and sorted ascending, so all lanes always take the same steps.

use crate::simd::{F64x8, LANES, Lane};

/// How many rows the L1 cache holds. A block takes all the stages that it can before the next.
const BLOCK: usize = 512;

/// Sorts positive floats. There must be a power of two of `rows`, and at least eight.
#[inline(always)]
pub(crate) fn sort<V: Lane>(rows: &mut [F64x8], sorted: &mut [F64x8]) {
    let signs = |descending: fn(usize) -> usize| {
        F64x8(std::array::from_fn(|lane| 1.0 - 2.0 * (descending(lane) & 1) as f64))
    };
    // Each turns the signs of one round into those of the next: lanes descend by bit 0, 1, 2, none.
    let turns =
        [signs(|l| l), signs(|l| l ^ l >> 1), signs(|l| l >> 1 ^ l >> 2), signs(|l| l >> 2)];

    let (len, block) = (rows.len(), rows.len().min(BLOCK));
    for end in (block..=len).step_by(block) {
        for (index, eight) in rows[end - block..end].chunks_exact_mut(8).enumerate() {
            exchange::<V, 8>(eight, &SORT_EIGHT, Some(&turns[0]), index % 2 == 1);
        }
        // Each run that ends with this block is merged while the cache has it.
        for round in 4..=if end == len { len.ilog2() + 3 } else { end.trailing_zeros() } {
            if let across @ 1.. = round.saturating_sub(len.ilog2()) as usize {
                merge_lanes::<V>(rows, &turns[across], across);
            }
            let size = len.min(1 << round);
            for start in (end - size.max(block)..end).step_by(size) {
                merge::<V>(&mut rows[start..start + size], start & size != 0);
            }
        }
    }
    F64x8::untranspose::<V>(rows, sorted);
}

/// Changes the lanes' signs, and then takes them through the last `stages` of a merge.
#[inline(always)]
fn merge_lanes<V: Lane>(rows: &mut [F64x8], signs: &F64x8, stages: usize) {
    for square in rows.as_chunks_mut::<LANES>().0 {
        exchange::<V, 8>(square, &[], Some(signs), false);
        let mut turned = [F64x8::default(); LANES];
        F64x8::transpose::<V>(square, turned.each_mut());
        match stages {
            1 => exchange::<V, 8>(&mut turned, &MERGE_EIGHT[8..], None, false),
            2 => exchange::<V, 8>(&mut turned, &MERGE_EIGHT[4..], None, false),
            _ => exchange::<V, 8>(&mut turned, &MERGE_EIGHT, None, false),
        }
        F64x8::transpose::<V>(&turned, square.each_mut());
    }
}

/// Three stages of a bitonic merge.
const MERGE_EIGHT: [(usize, usize); 12] = [
    (0, 4),
    (1, 5),
    (2, 6),
    (3, 7),
    (0, 2),
    (1, 3),
    (4, 6),
    (5, 7),
    (0, 1),
    (2, 3),
    (4, 5),
    (6, 7),
];

/// Batcher's odd-even merge sort of eight.
#[rustfmt::skip]
const SORT_EIGHT: [(usize, usize); 19] = [
    (0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7), (1, 2), (5, 6),
    (0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6),
];

/// Sorts each lane of `rows`, which must rise and then fall, or fall and then rise.
#[inline(always)]
fn merge<V: Lane>(rows: &mut [F64x8], descending: bool) {
    let mut size = rows.len();
    match size.ilog2() % 3 {
        1 => exchange::<V, 2>(rows, &[(0, 1)], None, descending),
        2 => exchange::<V, 4>(rows, &[(0, 2), (1, 3), (0, 1), (2, 3)], None, descending),
        _ => {}
    }
    size >>= size.ilog2() % 3;
    let block = rows.len().min(BLOCK);
    for start in (0..rows.len()).step_by(BLOCK) {
        // The runs that start with this block, from the longest.
        let mut size = size;
        while size > 1 {
            if start & (size - 1) == 0 {
                for run in rows[start..][..size.max(block)].chunks_exact_mut(size) {
                    exchange::<V, 8>(run, &MERGE_EIGHT, None, descending);
                }
            }
            size /= 8;
        }
    }
}

/// Cuts `rows` into `N` equal runs, and puts the rows at each offset in them through `network`, in
/// registers.
#[inline(always)]
fn exchange<V: Lane, const N: usize>(
    rows: &mut [F64x8],
    network: &[(usize, usize)],
    signs: Option<&F64x8>,
    descending: bool,
) {
    let stride = rows.len() / N;
    let rows = &mut rows[..N * stride];
    for offset in 0..stride {
        for part in 0..LANES / V::WIDTH {
            let mut values = [V::zero(); N];
            for (index, value) in values.iter_mut().enumerate() {
                *value = V::load(&rows[offset + index * stride], part);
                if let Some(signs) = signs {
                    *value = *value * V::load(signs, part);
                }
            }
            // In halves, since the compiler unrolls only short loops.
            let (first, second) = network.split_at(network.len() / 2);
            compare(&mut values, first);
            compare(&mut values, second);
            if descending {
                values.reverse();
            }
            for (index, value) in values.iter().enumerate() {
                value.store(&mut rows[offset + index * stride], part);
            }
        }
    }
}

#[inline(always)]
fn compare<V: Lane>(values: &mut [V], network: &[(usize, usize)]) {
    for &(low, high) in network {
        (values[low], values[high]) = values[low].in_order(values[high]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Float;

    #[test]
    fn sorts_every_size() {
        let mut rng = fastrand::Rng::with_seed(3);
        for count in (3..15).map(|power| 1 << power) {
            let mut rows: Vec<_> = (0..count)
                .map(|_| F64x8(std::array::from_fn(|_| f64::from(rng.u16(1..)))))
                .collect();
            let (mut expected, mut sorted) = (F64x8::flatten(&rows).to_vec(), rows.clone());
            expected.sort_by(f64::total_cmp);
            sort::<Float>(&mut rows, &mut sorted);
            assert_eq!(F64x8::flatten(&sorted), expected);
        }
    }
}
