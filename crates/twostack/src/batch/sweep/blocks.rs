//! The loop for windows of one chunk: a two-stack queue in each lane, all flipping together.
//!
//! One table is both stacks. At each row, it gives the suffix total that the window starts with,
//! and takes the row's values in its place. At the end of a block, a backward pass transposes those
//! values into the suffix totals for the next. The last row's window is the block, and needs none.

use super::results::{Results, Scan, Sink};
use super::squares::*;
use super::table::*;
use crate::simd::{Cpu, F64x8, Float, LANES, Lane, LaneWriter, Work};
use crate::stat::{Kernel, MOST_FIELDS, Sample, load, primed, store};
use crate::window::Grid;

/// For how many rows after an unclean one the loop does not look for clean ones. Changing loops at
/// every gap would cost more than the masks do. It is a whole number of squares, so that the loop
/// then looks at all of a window.
const PATIENCE: i64 = 128;

pub(super) trait BlockLoop {
    /// Starts again with no rows before, `phase` rows into a block.
    fn restart(&mut self, phase: usize);

    /// Fills `writer` from the next `rows`, whose windows are those of the `current` rows. Says
    /// whether any result may be missing.
    fn run<'o>(
        &mut self,
        rows: Rows<'_>,
        current: Rows<'_>,
        writer: LaneWriter<'o>,
    ) -> (LaneWriter<'o>, bool);
}

pub(super) struct Blocks<K: Kernel> {
    results: Results<K>,
    stacks: Stacks,
}

/// The queues of all lanes, between two calls of a loop.
struct Stacks {
    width: usize,
    table: Table,
    /// How many rows of this block are done, and their total.
    phase: usize,
    running: [F64x8; MOST_FIELDS],
    /// A state with the pivots of the last block's suffix totals.
    older: [F64x8; MOST_FIELDS],
    /// How many more clean rows must pass before the unmasked loop may run.
    wait: i64,
}

impl<K: Kernel> Blocks<K> {
    pub(super) fn new(grid: Grid, results: Results<K>) -> Self {
        let (width, table, (running, older)) =
            (grid.width as usize, Table::new::<K>(), Default::default());
        Self { results, stacks: Stacks { width, table, phase: 0, running, older, wait: 0 } }
    }
}

impl<K: Kernel> BlockLoop for Blocks<K> {
    fn restart(&mut self, phase: usize) {
        let Self { results, stacks } = self;
        let width = stacks.width as i64;
        (stacks.phase, stacks.wait) =
            (phase, if results.are_met_by(width) { width } else { i64::MAX });
        for (field, value) in
            stacks.running.iter_mut().zip(results.kernel.empty::<Float>().as_ref())
        {
            *field = F64x8([value.0; LANES]);
        }
        stacks.table.reserve(stacks.width, results.cpu.width());
        stacks.table.clear(results.cpu, phase..stacks.width - 1, &stacks.running);
    }

    fn run<'o>(
        &mut self,
        rows: Rows<'_>,
        current: Rows<'_>,
        writer: LaneWriter<'o>,
    ) -> (LaneWriter<'o>, bool) {
        let Self { results, stacks } = self;
        let (kernel, cpu, any_missing) = (results.kernel, results.cpu, results.use_current());
        let mut scan = BlockScan { kernel, cpu, stacks, rows, any_missing };
        (results.write(&mut scan, current, writer), scan.any_missing)
    }
}

struct BlockScan<'a, K> {
    kernel: K,
    cpu: Cpu,
    stacks: &'a mut Stacks,
    rows: Rows<'a>,
    any_missing: bool,
}

impl<K: Kernel> Scan<K> for BlockScan<'_, K> {
    const ROWS: usize = 64;

    fn fill<S: Sink<K>>(&mut self, mut sink: S) -> S {
        let &mut Self { kernel, cpu, ref mut stacks, rows, .. } = self;
        while !sink.free().is_empty() {
            if stacks.wait > 0 {
                self.any_missing = true;
                sink = cpu.run_on_vectors(Slide::<K, S, false> { kernel, stacks, rows, sink });
                continue;
            }
            sink = cpu.run_on_vectors(Slide::<K, S, true> { kernel, stacks, rows, sink });
            if stacks.wait > 0 {
                // The masked loop takes over, and needs the heads that the other did not store.
                stacks.table.restore_heads(cpu, stacks.phase..stacks.width - 1, &stacks.older);
            }
        }
        sink
    }
}

/// Runs until the sink is full, or the other loop should take over.
struct Slide<'a, K, S, const UNMASKED: bool> {
    kernel: K,
    stacks: &'a mut Stacks,
    rows: Rows<'a>,
    sink: S,
}

impl<K: Kernel, S: Sink<K>, const UNMASKED: bool> Work for Slide<'_, K, S, UNMASKED> {
    type Output = S;

    #[inline(always)]
    fn run<V: Lane>(self) -> S {
        if const { !UNMASKED } {
            self.slide::<V, false>()
        } else if const { is_cheap::<K>() && S::IS_FUSED }
            && self.rows.columns[0].is_plain()
            && self.sink.is_plain()
        {
            self.slide::<V::Unmasked, true>()
        } else {
            self.slide::<V::Unmasked, false>()
        }
    }
}

impl<K: Kernel, S: Sink<K>, const UNMASKED: bool> Slide<'_, K, S, UNMASKED> {
    #[inline(always)]
    fn slide<V: Lane, const PLAIN: bool>(self) -> S {
        let Self { kernel, stacks, rows: Rows { columns: [x, y], positions, .. }, mut sink } = self;
        assert!(!PLAIN || x.is_plain() && sink.is_plain());
        let Stacks { width, phase, mut wait, .. } = *stacks;
        let (free, watch, full) = (sink.free(), width as i64, V::splat(width as i64 as f64));
        let feeds = [x.first::<V>(free.end), y.first::<V>(free.end)];
        let table = stacks.table.open::<K, V>(width - 1);
        let mut queue = Queue {
            kernel,
            table,
            rest: from_row::<K, V>(table, phase),
            running: load::<K, V>(&kernel, &stacks.running, 0),
            older: load::<K, V>(&kernel, &stacks.older, 0),
            at: V::load(positions, 0) + V::splat((free.start * V::WIDTH) as i64 as f64),
        };

        let mut windows = [kernel.empty(); LANES];
        while !sink.free().is_empty() && (V::UNMASKED || wait > 0) {
            let rows = squares::<K, V>(&feeds, sink.free().start);
            if (V::UNMASKED || wait <= watch) && !are_clean::<K, V>(&rows) {
                wait = watch + PATIENCE;
                if V::UNMASKED {
                    break;
                }
            }
            wait -= if V::UNMASKED { 0 } else { V::WIDTH as i64 };
            let [x, y] = rows;
            if const { S::IS_FUSED }
                && !queue.is_opening()
                && queue.rest[1].len() >= V::WIDTH * body_len::<K>()
            {
                // A square within a block takes no branch.
                let fields = pop_square::<K, V>(&mut queue.rest);
                each_row::<V>(
                    #[inline(always)]
                    |row| windows[row] = queue.append(x[row], y[row]),
                );
                each_row::<V>(
                    #[inline(always)]
                    |row| {
                        windows[row] = queue.exchange(
                            in_square::<K, V>(fields, row),
                            windows[row],
                            x[row],
                            y[row],
                        );
                    },
                );
            } else if const { S::IS_FUSED } {
                each_row::<V>(
                    #[inline(always)]
                    |row| windows[row] = queue.step(x[row], y[row]),
                );
            } else {
                for row in 0..V::WIDTH {
                    sink.put::<V, true>(row, queue.step(x[row], y[row]), full);
                }
            }
            sink.push::<V, true, PLAIN>(&windows, full);
        }

        let Queue { rest, mut running, older, .. } = queue;
        let phase = width - 1 - rest[1].len() / body_len::<K>();
        if V::UNMASKED {
            running = counting::<K, V>(running, V::splat(phase as i64 as f64));
        }
        store::<K, V>(running, &mut stacks.running, 0);
        store::<K, V>(older, &mut stacks.older, 0);
        (stacks.phase, stacks.wait) = (phase, wait);
        sink
    }
}

/// A [`Stacks`] in registers.
struct Queue<'a, K: Kernel, V: Lane> {
    kernel: K,
    /// All the rows of the table, and those still to come in this block.
    table: [Fields<'a, V>; 2],
    rest: [Fields<'a, V>; 2],
    running: K::State<V>,
    older: K::State<V>,
    /// The next row's position.
    at: V,
}

impl<K: Kernel, V: Lane> Queue<'_, K, V> {
    /// Whether the next row is to give the running total its pivots.
    #[inline(always)]
    fn is_opening(&self) -> bool {
        V::UNMASKED && K::PIVOTS > 0 && self.rest[1].len() == self.table[1].len()
    }

    /// Adds a row to the running total, and returns that.
    #[inline(always)]
    fn append(&mut self, x: V, y: V) -> K::State<V> {
        self.running = self.kernel.append(self.running, &Sample::floats::<K>(x, y, self.at));
        self.at = self.at + V::splat(1.0);
        self.running
    }

    /// Puts a row in its place in the table, and returns the state of its window.
    #[inline(always)]
    fn exchange(
        &self,
        fields: [Fields<'_, V>; 2],
        running: K::State<V>,
        x: V,
        y: V,
    ) -> K::State<V> {
        let suffix = get::<K, V>(counting::<K, V>(self.older, V::splat(1.0)), fields);
        fields[1][0].set(x);
        if K::INPUTS.columns == 2 {
            fields[1][1].set(y);
        }
        self.kernel.combine(suffix, running)
    }

    /// Takes any row, and returns the state of its window.
    #[inline(always)]
    fn step(&mut self, x: V, y: V) -> K::State<V> {
        let (kernel, at) = (self.kernel, self.at);
        if self.is_opening() {
            self.running = primed(&kernel, &Sample::floats::<K>(x, y, at));
        }
        let running = self.append(x, y);
        if let Some(fields) = pop_first::<K, V>(&mut self.rest) {
            return self.exchange(fields, running, x, y);
        }
        self.older = flip(&kernel, self.table, x, y, at);
        (self.running, self.rest) = (kernel.empty(), self.table);
        if V::UNMASKED { running } else { kernel.combine(kernel.empty(), running) }
    }
}

/// Turns a block's values into its suffix totals, given its last row. Returns a state with their
/// pivots.
#[inline(always)]
fn flip<K: Kernel, V: Lane>(
    kernel: &K,
    mut table: [Fields<'_, V>; 2],
    x: V,
    y: V,
    at: V,
) -> K::State<V> {
    let mut newest = Sample::floats::<K>(x, y, at);
    let mut suffix = primed(kernel, &newest);
    while let Some(fields) = pop_last::<K, V>(&mut table) {
        suffix = kernel.prepend(suffix, &newest);
        let y = fields[1][usize::from(K::INPUTS.columns == 2)].get();
        newest = Sample::floats::<K>(fields[1][0].get(), y, newest.position - V::splat(1.0));
        set::<K, V>(suffix, fields);
    }
    let mut pivots = kernel.empty();
    pivots.as_mut()[1..=K::PIVOTS].copy_from_slice(&suffix.as_ref()[1..=K::PIVOTS]);
    pivots
}
