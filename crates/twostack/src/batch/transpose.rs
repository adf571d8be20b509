//! Moves rows into the lanes and out of them.

use std::ops::Range;

use super::column::Column;
use super::input::Input;
use super::sweep::Stretch;
use crate::simd::{Cpu, LANES, Lane, Octet, Work, squares};

/// Fills `tile` with the rows that lie `shift` after each stretch's, as far as the stretch and its
/// group go, and with NaN elsewhere. Says whether no row is missing.
pub(super) fn read(
    cpu: Cpu,
    input: &Input<'_>,
    stretches: &[Stretch],
    shift: i64,
    spare: &mut [Vec<f64>; LANES],
    tile: &mut [Octet],
) -> bool {
    let mut lanes = [(0, &[][..]); LANES];
    for ((lane, Stretch { group, chunk, .. }), spare) in lanes.iter_mut().zip(stretches).zip(spare)
    {
        let first = chunk.start + shift;
        // A block's last chunk is short. What follows it belongs to the next, and is left out.
        let short = chunk.end - chunk.start < tile.len() as i64 && chunk.flip != chunk.start;
        let end = if short { chunk.end + shift } else { first + tile.len() as i64 };
        let rows = first.max(group.start)..end.min(group.end);
        if !rows.is_empty() {
            *lane = (
                (rows.start - first) as usize,
                input.read(rows.start as usize..rows.end as usize, spare),
            );
        }
    }
    let first = lanes[0];
    lanes[stretches.len()..].fill(first);
    cpu.run(Transpose { lanes, tile })
}

struct Transpose<'a> {
    /// For each lane: how many rows are missing at its start, and the values that follow.
    lanes: [(usize, &'a [f64]); LANES],
    tile: &'a mut [Octet],
}

impl Work for Transpose<'_> {
    /// Whether no row is missing.
    type Output = bool;

    #[inline(always)]
    fn run<V: Lane>(self) -> bool {
        let Self { lanes, tile } = self;
        // The rows that every lane has need no padding.
        let start = lanes.iter().map(|(skip, _)| *skip).max().unwrap_or(0);
        let end = lanes.iter().map(|(skip, values)| skip + values.len()).min().unwrap_or(0);
        let whole = if start + LANES <= end { start..end } else { 0..0 };
        let mut sum = V::zero();
        if !whole.is_empty() {
            let [a, b, c, d, e, f, g, h] = lanes.map(|(skip, values)| &values[start - skip..]);
            let (rows, tile) = (whole.len(), &mut tile[whole.clone()]);
            let from = [
                &a[..rows],
                &b[..rows],
                &c[..rows],
                &d[..rows],
                &e[..rows],
                &f[..rows],
                &g[..rows],
                &h[..rows],
            ];
            for row in squares(rows, a.as_ptr()) {
                let square = &mut tile[row..row + LANES].as_chunks_mut().0[0];
                let [a, b, c, d, e, f, g, h] = from;
                transpose::<V>(
                    [
                        eight(a, row),
                        eight(b, row),
                        eight(c, row),
                        eight(d, row),
                        eight(e, row),
                        eight(f, row),
                        eight(g, row),
                        eight(h, row),
                    ],
                    square,
                );
                sum = sum + total::<V>(square);
            }
        }
        for first in (0..whole.start)
            .step_by(LANES)
            .chain((whole.end / LANES * LANES..tile.len()).step_by(LANES))
        {
            let mut padded = [[f64::NAN; LANES]; LANES];
            for (padded, (skip, values)) in padded.iter_mut().zip(lanes) {
                let offset = first.wrapping_sub(skip);
                if let Some(full) = values.get(offset..).and_then(<[f64]>::first_chunk) {
                    *padded = *full;
                } else if offset.wrapping_add(LANES) < values.len() + LANES {
                    for (row, value) in padded.iter_mut().enumerate() {
                        *value = values.get(offset.wrapping_add(row)).copied().unwrap_or(f64::NAN);
                    }
                }
            }
            transpose::<V>(padded.each_ref(), &mut tile[first..].as_chunks_mut().0[0]);
        }
        whole.len() == tile.len() && V::is_everywhere(sum.is_number())
    }
}

#[inline(always)]
fn eight(values: &[f64], first: usize) -> &[f64; LANES] {
    &values[first..first + LANES].as_chunks().0[0]
}

#[inline(always)]
fn transpose<V: Lane>(from: [&[f64; LANES]; LANES], [a, b, c, d, e, f, g, h]: &mut [Octet; LANES]) {
    V::transpose(
        from,
        [&mut a.0, &mut b.0, &mut c.0, &mut d.0, &mut e.0, &mut f.0, &mut g.0, &mut h.0],
    );
}

/// A sum, which shows any NaN. Infinities of both signs only cost a tile its dense path.
#[inline(always)]
fn total<V: Lane>(square: &[Octet; LANES]) -> V {
    let mut sums = [V::zero(); LANES];
    for part in 0..LANES / V::WIDTH {
        for (sum, row) in sums.iter_mut().zip(square) {
            *sum = if part == 0 { V::load(row, part) } else { *sum + V::load(row, part) };
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
}

/// Fills the `present` rows of a tile from eight interleaved series, and the others with NaN.
pub(super) struct Across<'a> {
    pub column: &'a Column<'a>,
    pub series: usize,
    pub row: usize,
    pub tile: &'a mut [Octet],
    pub present: Range<usize>,
}

impl Work for Across<'_> {
    /// Whether no row is missing, and what to fetch next.
    type Output = (bool, (usize, usize));

    #[inline(always)]
    fn run<V: Lane>(self) -> Self::Output {
        let Self { column, series, row, tile, present } = self;
        tile[..present.start].fill(Octet([f64::NAN; LANES]));
        tile[present.end..].fill(Octet([f64::NAN; LANES]));
        let (ahead, mut sum) = (column.read_across(series, row, &mut tile[present]), V::zero());
        for square in tile.as_chunks().0 {
            sum = sum + total::<V>(square);
        }
        (V::is_everywhere(sum.is_number()), ahead)
    }
}

/// See [`Octet::untranspose`].
pub(super) struct Untranspose<'a>(pub &'a [Octet], pub &'a mut [Octet]);

impl Work for Untranspose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        Octet::untranspose::<V>(self.0, self.1);
    }
}
