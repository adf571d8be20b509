//! Cuts row windows into stretches, and moves those in and out of the lanes.
//!
//! Each column is transposed once for all the statistics that read it.

use std::ops::Range;

use super::input::Input;
use super::layout::Layout;
use super::sweep::{Stretch, Sweep, Tile};
use super::threads::Pulse;
use super::writer::Writer;
use crate::Result;
use crate::simd::{Cpu, LANES, Lane, Octet, Work};
use crate::window::{Chunk, Grid};

/// About how many rows of narrow windows a lane takes at once: few enough to stay in the L1 cache.
const STRETCH: usize = 192;

/// A statistic to sweep: its inputs and its writer, by index.
pub(super) struct Swept {
    pub sweep: Box<dyn Sweep>,
    pub x: usize,
    pub y: usize,
    pub needs_current: bool,
    pub writer: usize,
}

/// Whether lanes would do more good than padding every group to a whole block does harm.
pub(super) fn pays(grid: &Grid, layout: &Layout) -> bool {
    grid.width > 0
        && layout.group_count().saturating_mul(grid.chunk as usize + 16) <= 4 * layout.len
}

/// One column's part of a [`Tile`].
#[derive(Default)]
struct Transposed {
    tile: Vec<Octet>,
    current: Vec<Octet>,
    dense: bool,
}

pub(super) struct Tiler<'a, 'w> {
    cpu: Cpu,
    grid: Grid,
    inputs: &'a [Input<'a>],
    statistics: Vec<Swept>,
    writers: &'a mut [Writer<'w>],
    stretches: Vec<Stretch>,
    /// For each input that is in use.
    columns: Vec<Option<Transposed>>,
    spare: [Vec<f64>; LANES],
    table: Vec<Octet>,
    results: Vec<Octet>,
    staged: Vec<Octet>,
}

impl<'a, 'w> Tiler<'a, 'w> {
    pub(super) fn new(
        cpu: Cpu,
        grid: Grid,
        inputs: &'a [Input<'a>],
        statistics: Vec<Swept>,
        writers: &'a mut [Writer<'w>],
    ) -> Self {
        let used = |input: usize| {
            statistics
                .iter()
                .any(|swept| swept.x == input || swept.y == input)
                .then(Default::default)
        };
        let columns = (0..inputs.len()).map(used).collect();
        let (stretches, spare, table, results, staged) = Default::default();
        Self {
            cpu,
            grid,
            inputs,
            statistics,
            writers,
            stretches,
            columns,
            spare,
            table,
            results,
            staged,
        }
    }

    /// Writes the results of `places`.
    pub(super) fn run(
        mut self,
        layout: &Layout,
        places: Range<usize>,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let Grid { width, shift, .. } = self.grid;
        let blocks =
            (places.len().div_ceil(LANES).min(STRETCH) as u64).div_ceil(width as u64) as i64;
        for (group, part) in layout.groups(places) {
            let (grid, wanted) =
                (self.grid.starting_at(group.start), part.start + shift..part.end + shift);
            let mut add = |chunk: Chunk| {
                let wanted = wanted.start.max(chunk.start)..wanted.end.min(chunk.end);
                self.add(Stretch { group: group.clone(), chunk, wanted });
                pulse.beat((chunk.end - chunk.start) as usize).map(|()| chunk.end)
            };
            let mut next = grid.chunk(wanted.start).start;
            if grid.is_chunked() {
                let mut earlier = grid.chunk(group.start.max(next + 1 - width)).start;
                while earlier < next.min(group.end) {
                    earlier = add(grid.chunk(earlier))?;
                }
            }
            while next < wanted.end {
                let run = Chunk { flip: next, start: next, end: next + blocks * width };
                next = add(if grid.is_chunked() { grid.chunk(next) } else { run })?;
            }
        }
        self.flush();
        Ok(())
    }

    fn add(&mut self, stretch: Stretch) {
        self.stretches.push(stretch);
        if self.stretches.len() == LANES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let Self { cpu, grid, stretches, spare, .. } = self;
        let (cpu, grid, length) = (*cpu, *grid, grid.chunk as usize);
        let Some(longest) =
            stretches.iter().map(|stretch| stretch.wanted.end - stretch.chunk.start).max()
        else {
            return;
        };
        let blocks = if grid.is_chunked() { 1 } else { (longest as usize).div_ceil(length) };
        let rows = blocks * length;

        for (index, (input, column)) in self.inputs.iter().zip(&mut self.columns).enumerate() {
            let Some(Transposed { tile, current, dense }) = column else { continue };
            let mut read =
                |shift: i64, tile: &mut [Octet]| read(cpu, input, stretches, shift, spare, tile);
            tile.resize((length + rows).next_multiple_of(LANES), Octet::default());
            *dense = match grid.is_chunked() {
                true => read(-grid.width, &mut tile[..length]) & read(0, &mut tile[length..]),
                false => read(-grid.width, tile),
            };
            if grid.shift != 0
                && self.statistics.iter().any(|swept| swept.needs_current && swept.x == index)
            {
                current.resize(rows.next_multiple_of(LANES), Octet::default());
                *dense &= read(-grid.shift, current);
            }
        }

        self.results.resize(rows.next_multiple_of(LANES), Octet::default());
        let next = stretches[stretches.len() - 1].chunk.end.max(0) as usize;
        let is_whole = |stretch: &Stretch| {
            stretch.wanted == (stretch.chunk.start..stretch.chunk.start + rows as i64)
        };
        let all_wanted =
            rows >= LANES && stretches.len() == LANES && stretches.iter().all(is_whole);
        for swept in &mut self.statistics {
            let (Some(x), Some(y), writer) =
                (&self.columns[swept.x], &self.columns[swept.y], &mut self.writers[swept.writer])
            else {
                continue;
            };
            let current = if x.current.is_empty() { &x.tile[length..] } else { &x.current };
            let ahead = [
                self.inputs[swept.x].address(next),
                self.inputs[swept.y].address(next),
                writer.next_address(),
            ];
            let tile = Tile {
                grid,
                stretches,
                blocks,
                x: &x.tile,
                y: &y.tile,
                current,
                dense: x.dense && y.dense,
                ahead,
            };
            let any_missing = swept.sweep.run(&tile, &mut self.table, &mut self.results);
            if all_wanted {
                writer.push_by_lane(&self.results[..rows], any_missing);
                continue;
            }
            // An odd number of cache lines for each lane keeps the lanes in different cache sets.
            let stride = (self.results.len() / LANES) | 1;
            self.staged.resize(stride * LANES, Octet::default());
            cpu.run(Untranspose(&self.results, &mut self.staged));
            for (Stretch { chunk, wanted, .. }, staged) in
                stretches.iter().zip(self.staged.chunks(stride))
            {
                if !wanted.is_empty() {
                    let wanted =
                        (wanted.start - chunk.start) as usize..(wanted.end - chunk.start) as usize;
                    writer.push(&Octet::flatten(staged)[wanted]);
                }
            }
        }
        stretches.clear();
    }
}

/// Fills `tile` with the rows that lie `shift` after each stretch's, as far as the stretch and its
/// group go, and with NaN elsewhere. Says whether no row is missing.
fn read(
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
        let lanes = self.lanes;
        // The squares that every lane fills need no padding.
        let first = lanes.iter().map(|(skip, _)| skip.div_ceil(LANES)).max().unwrap_or(0);
        let end = lanes
            .iter()
            .map(|(skip, values)| (skip + values.len()) / LANES)
            .min()
            .unwrap_or(0)
            .max(first);
        let whole = lanes.map(|(skip, values)| match first < end {
            true => &values[first * LANES - skip..].as_chunks::<LANES>().0[..end - first],
            false => &[],
        });
        let mut present = V::everywhere();
        for (index, square) in self.tile.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            if (first..end).contains(&index) {
                transpose::<V>(across(&whole, index - first), square);
                // A sum shows any NaN. Infinities of both signs only cost a tile its dense path.
                for part in 0..LANES / V::WIDTH {
                    let mut sum = V::load(&square[0], part);
                    for row in &square[1..] {
                        sum = sum + V::load(row, part);
                    }
                    present = V::and(present, sum.is_number());
                }
                continue;
            }
            let mut padded = [[f64::NAN; LANES]; LANES];
            for (padded, (skip, values)) in padded.iter_mut().zip(lanes) {
                let offset = (index * LANES).wrapping_sub(skip);
                if let Some(full) = values.get(offset..).and_then(<[f64]>::first_chunk) {
                    *padded = *full;
                } else if offset.wrapping_add(LANES) < values.len() + LANES {
                    for (row, value) in padded.iter_mut().enumerate() {
                        *value = values.get(offset.wrapping_add(row)).copied().unwrap_or(f64::NAN);
                    }
                }
            }
            transpose::<V>(padded.each_ref(), square);
        }
        first == 0 && end * LANES == self.tile.len() && V::is_everywhere(present)
    }
}

#[inline(always)]
fn transpose<V: Lane>(from: [&[f64; LANES]; LANES], [a, b, c, d, e, f, g, h]: &mut [Octet; LANES]) {
    V::transpose(
        from,
        [&mut a.0, &mut b.0, &mut c.0, &mut d.0, &mut e.0, &mut f.0, &mut g.0, &mut h.0],
    );
}

#[inline(always)]
fn across<'a>(
    [a, b, c, d, e, f, g, h]: &[&'a [[f64; LANES]]; LANES],
    index: usize,
) -> [&'a [f64; LANES]; LANES] {
    [&a[index], &b[index], &c[index], &d[index], &e[index], &f[index], &g[index], &h[index]]
}

/// See [`Octet::untranspose`].
struct Untranspose<'a>(&'a [Octet], &'a mut [Octet]);

impl Work for Untranspose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        Octet::untranspose::<V>(self.0, self.1);
    }
}
