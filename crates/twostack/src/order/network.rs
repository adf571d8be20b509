//! Batcher's bitonic sort on vectors, about four times as fast as a comparison sort.
//!
//! Item `i` of the sorted order is in lane `i / rows` of row `i % rows`. So nearly every stage
//! compares whole rows, and only six compare lanes; those run on transposed squares. A lane that
//! must descend is negated and sorted ascending, so all lanes always take the same steps.

use crate::simd::{LANES, Lane, Octet};

/// Sorts positive floats. There must be a power of two of `rows`, and at least eight.
#[inline(always)]
pub(crate) fn sort<V: Lane>(rows: &mut [Octet], sorted: &mut [Octet]) {
    let signs = |descending: fn(usize) -> usize| {
        Octet(std::array::from_fn(|lane| 1.0 - 2.0 * (descending(lane) & 1) as f64))
    };
    // Each turns the signs of one round into those of the next: lanes descend by bit 0, 1, 2, none.
    let turns =
        [signs(|l| l), signs(|l| l ^ l >> 1), signs(|l| l >> 1 ^ l >> 2), signs(|l| l >> 2)];

    for (index, eight) in rows.chunks_exact_mut(8).enumerate() {
        exchange::<V, 8>(eight, &SORT_EIGHT, Some(&turns[0]), index % 2 == 1);
    }
    for round in 4..rows.len().ilog2() + 4 {
        let across = round.saturating_sub(rows.len().ilog2()) as usize;
        if across > 0 {
            for square in rows.as_chunks_mut::<LANES>().0 {
                exchange::<V, 8>(square, &[], Some(&turns[across]), false);
                let mut turned = [Octet::default(); LANES];
                Octet::transpose::<V>(square, turned.each_mut());
                match across {
                    1 => exchange::<V, 8>(&mut turned, &MERGE_EIGHT[8..], None, false),
                    2 => exchange::<V, 8>(&mut turned, &MERGE_EIGHT[4..], None, false),
                    _ => exchange::<V, 8>(&mut turned, &MERGE_EIGHT, None, false),
                }
                Octet::transpose::<V>(&turned, square.each_mut());
            }
        }
        let size = rows.len().min(1 << round);
        for (index, run) in rows.chunks_exact_mut(size).enumerate() {
            merge::<V>(run, index % 2 == 1);
        }
    }
    Octet::untranspose::<V>(rows, sorted);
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
fn merge<V: Lane>(rows: &mut [Octet], descending: bool) {
    let mut size = rows.len();
    match size.ilog2() % 3 {
        1 => exchange::<V, 2>(rows, &[(0, 1)], None, descending),
        2 => exchange::<V, 4>(rows, &[(0, 2), (1, 3), (0, 1), (2, 3)], None, descending),
        _ => {}
    }
    size >>= size.ilog2() % 3;
    while size > 1 {
        for run in rows.chunks_exact_mut(size) {
            exchange::<V, 8>(run, &MERGE_EIGHT, None, descending);
        }
        size /= 8;
    }
}

/// Cuts `rows` into `N` equal runs, and puts the rows at each offset in them through `network`, in
/// registers.
#[inline(always)]
fn exchange<V: Lane, const N: usize>(
    rows: &mut [Octet],
    network: &[(usize, usize)],
    signs: Option<&Octet>,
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
        for count in (3..11).map(|power| 1 << power) {
            let mut rows: Vec<_> = (0..count)
                .map(|_| Octet(std::array::from_fn(|_| f64::from(rng.u16(1..)))))
                .collect();
            let (mut expected, mut sorted) = (Octet::flatten(&rows).to_vec(), rows.clone());
            expected.sort_by(f64::total_cmp);
            sort::<Float>(&mut rows, &mut sorted);
            assert_eq!(Octet::flatten(&sorted), expected);
        }
    }
}
