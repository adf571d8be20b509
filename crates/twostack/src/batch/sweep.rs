//! The vector kernel for row windows.
//!
//! Each lane takes its own stretch of a series and runs the scalar recurrence of
//! [`fold`](crate::fold) on it, so the bits are the scalar ones on every back end. For each block
//! or chunk (see [`grid`](crate::window::Grid)), a forward pass stores the running totals of its
//! rows. A backward pass then builds the suffix totals of the rows one window earlier, and combines
//! each with its running total into a result. That is three combines a row. Missing rows and rows
//! beyond the data are NaN, and are masked, so they stay on the vector path. A *dense* tile, with
//! none of them, leaves the masks and the stored counts out, which changes no bit.

use std::ops::Range;

use crate::fold::Between;
use crate::kernels::{Kernel, MOST_FIELDS, Sample, Threshold, canonical, conclude};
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
    /// How many rows each lane has: whole blocks, or one chunk.
    pub rows: usize,
    /// The two columns: the rows one window before the first block, and then the blocks.
    pub x: &'a [Octet],
    pub y: &'a [Octet],
    /// The current row of each window.
    pub current: &'a [Octet],
    /// Whether no row of any of them is missing.
    pub dense: bool,
    /// The memory to fetch meanwhile, each as an address and the bytes to move on by for a row of the
    /// tile: the two columns of the next tile, and the place for this one's results. Arithmetic then
    /// hides the wait for it.
    pub ahead: [(usize, usize); 3],
}

pub(crate) trait Sweep {
    /// Fills `results`, and says whether any may be missing.
    fn run(&mut self, tile: &Tile<'_>, table: &mut Vec<Octet>, results: &mut [Octet]) -> bool;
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
    fn run(&mut self, tile: &Tile<'_>, table: &mut Vec<Octet>, results: &mut [Octet]) -> bool {
        let (kernel, threshold, length) = (self.kernel, self.threshold, tile.grid.chunk as usize);
        table.resize(table.len().max(length * K::FLOAT_FIELDS), Octet::default());
        let (mut seeds, mut totals) =
            ([Octet::default(); MOST_FIELDS], [Octet::default(); MOST_FIELDS]);
        for (seed, field) in seeds.iter_mut().zip(kernel.empty::<Float>().as_ref()) {
            *seed = Octet([field.0; LANES]);
        }
        let cpu = self.cpu;
        let mut pass = |dense: bool, totals: Option<&mut [Octet]>, seeds: Option<&[Octet]>| {
            cpu.run(Passes { kernel, threshold, tile, dense, table, totals, seeds, results });
        };
        // A dense pass takes every window to have enough values.
        let is_enough = |between: f64| between + length as f64 >= threshold.least;
        if !tile.grid.is_chunked() {
            let dense = tile.dense && is_enough(0.0);
            pass(dense, Some(&mut totals), Some(&seeds));
            return !dense;
        }

        // The forward pass ends with each chunk's total, from which the seeds are made.
        pass(tile.dense, Some(&mut totals), None);
        for (lane, stretch) in tile.stretches.iter().enumerate() {
            let seed = self.seed(tile.grid, stretch, load(&kernel, &totals, 0, lane));
            seed.into_iter().for_each(|seed| store::<K, _>(seed, &mut seeds, 0, lane));
        }
        let dense = tile.dense && seeds[0].0.into_iter().all(is_enough);
        if tile.stretches.iter().any(|stretch| !stretch.wanted.is_empty()) {
            pass(dense, (dense != tile.dense).then_some(&mut totals), Some(&seeds));
        }
        !dense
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

/// Reads a state whose first `skip` fields were not stored.
#[inline(always)]
pub(super) fn load<K: Kernel, V: Lane>(
    kernel: &K,
    fields: &[Octet],
    skip: usize,
    part: usize,
) -> K::State<V> {
    let mut state = kernel.empty();
    for (value, field) in state.as_mut()[skip..].iter_mut().zip(&fields[..K::FLOAT_FIELDS - skip]) {
        *value = V::load(field, part);
    }
    state
}

#[inline(always)]
pub(super) fn store<K: Kernel, V: Lane>(
    state: K::State<V>,
    fields: &mut [Octet],
    skip: usize,
    part: usize,
) {
    for (value, field) in state.as_ref()[skip..].iter().zip(&mut fields[..K::FLOAT_FIELDS - skip]) {
        value.store(field, part);
    }
}

#[inline(always)]
pub(super) fn sample<K: Kernel, V: Lane, const DENSE: bool>(
    kernel: &K,
    [x, y]: [&Octet; 2],
    part: usize,
    at: V,
) -> Sample<V> {
    let (x, y) = (V::load(x, part), V::load(y, part));
    let present = match kernel.paired() {
        _ if DENSE => V::everywhere(),
        true => V::and(x.is_number(), y.is_number()),
        false => x.is_number(),
    };
    Sample { present, pivoted: DENSE, x, x_excess: V::zero(), y, y_excess: V::zero(), at }
}

/// Asks for the memory at an address, and moves it on by its step.
#[inline(always)]
fn fetch_one<V: Lane>((address, step): &mut (usize, usize)) {
    V::prefetch(*address);
    *address = address.wrapping_add(*step);
}

/// Fetches on in the columns that the kernel reads.
#[inline(always)]
fn fetch<K: Kernel, V: Lane>(kernel: &K, [x, y, _]: &mut [(usize, usize); 3]) {
    fetch_one::<V>(x);
    if kernel.paired() {
        fetch_one::<V>(y);
    }
}

/// The forward pass if it has somewhere to leave its `totals`, and the backward pass if it has `seeds`.
struct Passes<'a, K> {
    kernel: K,
    threshold: Threshold,
    tile: &'a Tile<'a>,
    dense: bool,
    /// The running total at each row of a block.
    table: &'a mut [Octet],
    totals: Option<&'a mut [Octet]>,
    seeds: Option<&'a [Octet]>,
    results: &'a mut [Octet],
}

impl<K: Kernel> Work for Passes<'_, K> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        if const { V::WIDTH > 1 } && self.dense {
            self.sweep::<V, true>()
        } else {
            self.sweep::<V, false>()
        }
    }
}

/// Gives a state without values the pivots that `first` would, so that no dense sample need ask.
#[inline(always)]
fn primed<K: Kernel, V: Lane>(kernel: &K, mut state: K::State<V>, first: Sample<V>) -> K::State<V> {
    let (unit, is_empty) =
        (kernel.unit(&Sample { pivoted: false, ..first }), state.as_ref()[0].is_zero());
    for field in 1..K::PIVOTS + 1 {
        state.as_mut()[field] = V::select(is_empty, unit.as_ref()[field], state.as_ref()[field]);
    }
    state
}

impl<K: Kernel> Passes<'_, K> {
    /// A dense table has neither counts nor pivots: they follow from the row, and the block's first.
    #[inline(always)]
    fn sweep<V: Lane, const DENSE: bool>(self) {
        let Self { kernel, threshold, tile, table, mut totals, seeds, results, .. } = self;
        let (length, one, skip) =
            (tile.grid.chunk as usize, V::splat(1.0), if DENSE { 1 + K::PIVOTS } else { 0 });
        let (stored, wide) = (K::FLOAT_FIELDS - skip, tile.grid.is_chunked());
        let table = &mut table[..length * stored];
        let mut starts = Octet::default();
        for (start, stretch) in starts.0.iter_mut().zip(tile.stretches) {
            *start = (stretch.chunk.start + tile.grid.origin) as f64;
        }
        let mut ahead = tile.ahead.map(|(address, step)| (address, step * V::WIDTH / LANES));
        // The rows one window back have left the cache, if the window is wide.
        let mut behind = ahead.map(|(address, step)| {
            (address.wrapping_sub((tile.grid.width as usize).wrapping_mul(step / V::WIDTH)), step)
        });
        let seed_fields = seeds.map(|seeds| &seeds[..K::FLOAT_FIELDS]);
        let (mut x, mut y, mut current, mut results) =
            (tile.x, tile.y, tile.current, &mut results[..tile.rows]);
        let (mut first, full, back) =
            (V::zero(), V::splat(length as f64), V::splat(-tile.grid.width as f64));

        while let Some((block, rest)) = std::mem::take(&mut results).split_at_mut_checked(length) {
            let (older_x, older_y, current_x);
            ((older_x, x), (older_y, y)) = (x.split_at(length), y.split_at(length));
            (current_x, current) = current.split_at(length);
            let (newer_x, newer_y) = (&x[..length], &y[..length]);
            for part in 0..LANES / V::WIDTH {
                let start = V::load(&starts, part) + first;
                let mut opening = kernel.empty::<V>();
                if DENSE {
                    opening = primed(
                        &kernel,
                        opening,
                        sample::<K, V, DENSE>(&kernel, [&newer_x[0], &newer_y[0]], part, start),
                    );
                }
                if let Some(totals) = totals.as_deref_mut() {
                    let (mut running, mut at) = (opening, start);
                    for (row, fields) in (0..length).zip(table.chunks_exact_mut(stored)) {
                        let sample = sample::<K, V, DENSE>(
                            &kernel,
                            [&newer_x[row], &newer_y[row]],
                            part,
                            at,
                        );
                        running = kernel.append(running, &sample);
                        store::<K, V>(running, fields, skip, part);
                        at = at + one;
                        fetch::<K, V>(&kernel, &mut ahead);
                    }
                    if wide {
                        running.as_mut()[0] = if DENSE { full } else { running.as_ref()[0] };
                        store::<K, V>(running, totals, 0, part);
                    }
                }

                let Some(seed_fields) = seed_fields else { continue };
                let (mut suffix, mut count, mut at) =
                    (load::<K, V>(&kernel, seed_fields, 0, part), full, start + full + back);
                if DENSE {
                    let last = [&older_x[length - 1], &older_y[length - 1]];
                    suffix = primed(
                        &kernel,
                        suffix,
                        sample::<K, V, DENSE>(&kernel, last, part, at - one),
                    );
                }
                for (row, fields) in (0..length).zip(table.chunks_exact(stored)).rev() {
                    let mut running = load::<K, V>(&kernel, fields, skip, part);
                    if DENSE {
                        running.as_mut()[..skip].copy_from_slice(&opening.as_ref()[..skip]);
                        running.as_mut()[0] = count;
                    }
                    let window = kernel.combine(suffix, running);
                    let current = sample::<K, V, DENSE>(&kernel, [&current_x[row]; 2], part, at);
                    let result = match DENSE {
                        true if K::GIVES_NAN => canonical(kernel.finish(window, &current)),
                        true => kernel.finish(window, &current),
                        false => conclude(&kernel, window, &current, threshold),
                    };
                    result.store(&mut block[row], part);
                    (at, count) = (at - one, count - one);
                    let sample =
                        sample::<K, V, DENSE>(&kernel, [&older_x[row], &older_y[row]], part, at);
                    suffix = kernel.prepend(suffix, &sample);
                    fetch_one::<V>(&mut ahead[2]);
                    if wide {
                        fetch::<K, V>(&kernel, &mut behind);
                    }
                }
            }
            (results, first) = (rest, first + full);
        }
    }
}
