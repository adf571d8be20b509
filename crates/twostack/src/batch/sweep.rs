//! The vector kernel for row windows.
//!
//! Each lane takes its own stretch of a series and runs the scalar recurrence of
//! [`fold`](crate::fold) on it, so the bits are the scalar ones on every back end. For each block
//! or chunk (see [`grid`](crate::window::Grid)), a forward pass stores the running totals of its
//! rows. A backward pass then builds the suffix totals of the rows one window earlier, and combines
//! each with its running total into a result. That is three combines a row. Missing rows and rows
//! beyond the data are NaN, and are masked, so they take no other path.

use std::ops::Range;

use crate::fold::Between;
use crate::kernels::{Kernel, Sample, Threshold, conclude};
use crate::simd::{Cpu, Float, LANES, Lane, Octet, Work};
use crate::window::{Chunk, Grid};

/// One lane's work: the windows whose last rows are `chunk.start..chunk.end`. That is one chunk of
/// a chunked grid, and otherwise a run of whole blocks.
#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub group: Range<i64>,
    pub chunk: Chunk,
    /// The last rows of the windows that are wanted. There are none in a chunk that is swept only
    /// for its total.
    pub wanted: Range<i64>,
}

/// Up to eight stretches, transposed.
pub(crate) struct Tile<'a> {
    pub grid: Grid,
    pub stretches: &'a [Stretch],
    /// How many blocks or chunks each lane has.
    pub blocks: usize,
    /// The two columns: the rows one window before the first block, and then the blocks.
    pub x: &'a [Octet],
    pub y: &'a [Octet],
    /// The current row of each window.
    pub current: &'a [Octet],
}

pub(crate) trait Sweep {
    fn run(&mut self, tile: &Tile<'_>, table: &mut Vec<Octet>, results: &mut [Octet]);
}

/// What a kernel offers to row windows.
pub(crate) trait Sweeps {
    fn sweep(&self, cpu: Cpu, threshold: Threshold) -> Box<dyn Sweep>;
}

impl<K: Kernel> Sweeps for K {
    fn sweep(&self, cpu: Cpu, threshold: Threshold) -> Box<dyn Sweep> {
        let between = Between::new(*self);
        Box::new(KernelSweep {
            kernel: *self,
            cpu,
            threshold,
            group: i64::MIN,
            totals: Vec::new(),
            between,
        })
    }
}

struct KernelSweep<K: Kernel> {
    kernel: K,
    cpu: Cpu,
    threshold: Threshold,
    /// Where the group starts that `totals` and `between` are about.
    group: i64,
    /// The first row and the state of each chunk of this block and the last.
    totals: Vec<(i64, K::State<Float>)>,
    between: Between<K, false>,
}

impl<K: Kernel> Sweep for KernelSweep<K> {
    fn run(&mut self, tile: &Tile<'_>, table: &mut Vec<Octet>, results: &mut [Octet]) {
        let size = tile.grid.chunk as usize * K::FLOAT_FIELDS;
        table.resize(size.max(table.len()), Octet::default());
        let (table, kernel, threshold) = (&mut table[..size], self.kernel, self.threshold);
        let mut seeds = [Octet::default(); crate::kernels::MOST_FIELDS];
        for (seed, field) in seeds.iter_mut().zip(kernel.empty::<Float>().as_ref()) {
            *seed = Octet([field.0; LANES]);
        }
        if !tile.grid.is_chunked() {
            return self.cpu.run(Passes {
                kernel,
                threshold,
                tile,
                table,
                forward: true,
                seeds: Some(&seeds),
                results,
            });
        }

        // The forward pass ends with each chunk's total, from which the seeds are made.
        self.cpu.run(Passes {
            kernel,
            threshold,
            tile,
            table,
            forward: true,
            seeds: None,
            results,
        });
        for (lane, stretch) in tile.stretches.iter().enumerate() {
            let seed = self.seed(
                tile.grid,
                stretch,
                load(&kernel, &table[size - K::FLOAT_FIELDS..], lane),
            );
            seed.into_iter().for_each(|seed| store::<K, _>(seed, &mut seeds, lane));
        }
        if tile.stretches.iter().any(|stretch| !stretch.wanted.is_empty()) {
            self.cpu.run(Passes {
                kernel,
                threshold,
                tile,
                table,
                forward: false,
                seeds: Some(&seeds),
                results,
            });
        }
    }
}

impl<K: Kernel> KernelSweep<K> {
    /// Notes a chunk's total, and returns the state that its windows share if any is wanted.
    fn seed(
        &mut self,
        grid: Grid,
        stretch: &Stretch,
        total: K::State<Float>,
    ) -> Option<K::State<Float>> {
        let Stretch { group, chunk, wanted } = stretch;
        if group.start != self.group {
            self.group = group.start;
            self.totals.clear();
            self.between.restart();
        } else if chunk.start == chunk.flip {
            self.totals.drain(
                ..self.totals.partition_point(|&(start, _)| start < chunk.flip - grid.width),
            );
        }
        self.totals.push((chunk.start, total));
        let rows = group.start.max(chunk.start + 1 - grid.width)..group.end.min(chunk.end);
        let totals = &self.totals;
        let total = |rows: Range<i64>| match totals.len().checked_sub(2).map(|index| totals[index])
        {
            Some((start, previous)) if start == rows.start => previous,
            _ => totals[totals.partition_point(|&(start, _)| start < rows.start)].1,
        };
        let grid = grid.starting_at(group.start);
        (!wanted.is_empty() && !rows.is_empty())
            .then(|| self.between.seed(&grid, *chunk, rows, total))
    }
}

#[inline(always)]
fn load<K: Kernel, V: Lane>(kernel: &K, fields: &[Octet], part: usize) -> K::State<V> {
    let mut state = kernel.empty();
    for (value, field) in state.as_mut().iter_mut().zip(&fields[..K::FLOAT_FIELDS]) {
        *value = V::load(field, part);
    }
    state
}

#[inline(always)]
fn store<K: Kernel, V: Lane>(state: K::State<V>, fields: &mut [Octet], part: usize) {
    for (value, field) in state.as_ref().iter().zip(&mut fields[..K::FLOAT_FIELDS]) {
        value.store(field, part);
    }
}

#[inline(always)]
fn sample<K: Kernel, V: Lane>(
    kernel: &K,
    (x, y): (&Octet, &Octet),
    part: usize,
    at: V,
) -> Sample<V> {
    let (x, y) = (V::load(x, part), V::load(y, part));
    let present =
        if kernel.paired() { V::and(x.is_number(), y.is_number()) } else { x.is_number() };
    Sample { present, x, x_excess: V::zero(), y, y_excess: V::zero(), at }
}

/// The forward pass if `forward`, and the backward pass if there are `seeds`.
struct Passes<'a, K> {
    kernel: K,
    threshold: Threshold,
    tile: &'a Tile<'a>,
    /// The running total at each row of a block.
    table: &'a mut [Octet],
    forward: bool,
    seeds: Option<&'a [Octet]>,
    results: &'a mut [Octet],
}

impl<K: Kernel> Work for Passes<'_, K> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Self { kernel, threshold, tile, table, forward, seeds, results } = self;
        let (length, one) = (tile.grid.chunk as usize, V::splat(1.0));
        let mut starts = Octet::default();
        for (start, stretch) in starts.0.iter_mut().zip(tile.stretches) {
            *start = (stretch.chunk.start + tile.grid.origin) as f64;
        }
        for block in 0..tile.blocks {
            let (older, newer) =
                (block * length..(block + 1) * length, (block + 1) * length..(block + 2) * length);
            for part in 0..tile.stretches.len().div_ceil(V::WIDTH) {
                let start = V::load(&starts, part) + V::splat(older.start as f64);
                if forward {
                    let (mut running, mut at) = (kernel.empty::<V>(), start);
                    let rows = tile.x[newer.clone()].iter().zip(&tile.y[newer.clone()]);
                    for (row, fields) in rows.zip(table.chunks_exact_mut(K::FLOAT_FIELDS)) {
                        running = kernel.append(running, &sample(&kernel, row, part, at));
                        store::<K, V>(running, fields, part);
                        at = at + one;
                    }
                }
                let Some(seeds) = seeds else { continue };
                let mut suffix = load::<K, V>(&kernel, seeds, part);
                let mut at = start + V::splat((length as i64 - tile.grid.width) as f64);
                let (x, y) = (&tile.x[older.clone()], &tile.y[older.clone()]);
                let (current, results) =
                    (&tile.current[older.clone()], &mut results[older.clone()]);
                for row in (0..length).rev() {
                    let window = kernel
                        .combine(suffix, load(&kernel, &table[row * K::FLOAT_FIELDS..], part));
                    let current = sample(&kernel, (&current[row], &current[row]), part, at);
                    conclude(&kernel, window, &current, threshold).store(&mut results[row], part);
                    at = at - one;
                    suffix = kernel.prepend(suffix, &sample(&kernel, (&x[row], &y[row]), part, at));
                }
            }
        }
    }
}
