//! The loop for windows of one chunk: a two-stack queue in each lane, all flipping together.
//!
//! One table is both stacks. At each row, it gives the suffix total that the window starts with,
//! and takes the row's values in its place. At the end of a block, a backward pass turns those
//! values into the suffix totals for the next. The last row's window is the block, and needs none.

use super::states::*;
use super::table::*;
use crate::simd::{Cpu, F64x8, Feed, LANES, Lane, Outlets, Work};
use crate::stat::{Kernel, MOST_FIELDS, Threshold, primed};
use crate::window::Grid;

/// For how many rows after a wild one the loop does not look for tame ones. Changing loops at
/// every gap would cost more than the masks do. It is a whole number of squares, so that the loop
/// then looks at all of a window.
const PATIENCE: i64 = 128;

pub(crate) trait Narrow {
    /// Starts again with no rows before, `phase` rows into a block.
    fn restart(&mut self, phase: usize);

    /// Fills `outlets` from the next rows of two columns, the first of which have the positions
    /// `at`. Says whether any result may be missing.
    fn run<'o>(
        &mut self,
        feeds: [&Feed<'_>; 2],
        at: &F64x8,
        outlets: Outlets<'o>,
    ) -> (Outlets<'o>, bool);
}

pub(super) struct Stream<K: Kernel> {
    kernel: K,
    cpu: Cpu,
    threshold: (K::Finisher, Threshold),
    width: usize,
    table: Table,
    /// How many rows of this block are done, and their total.
    phase: usize,
    running: [F64x8; MOST_FIELDS],
    /// A state with the pivots of the last block's suffix totals.
    older: [F64x8; MOST_FIELDS],
    /// How many more tame rows must pass before the tame loop may run.
    wait: i64,
}

impl<K: Kernel> Stream<K> {
    pub(super) fn new(
        kernel: K,
        cpu: Cpu,
        grid: Grid,
        threshold: (K::Finisher, Threshold),
    ) -> Self {
        let width = grid.width as usize;
        let (table, (running, older)) = (Table::new::<K>(width, cpu.width()), Default::default());
        Self { kernel, cpu, threshold, width, table, phase: 0, running, older, wait: 0 }
    }
}

impl<K: Kernel> Narrow for Stream<K> {
    fn restart(&mut self, phase: usize) {
        let is_enough = self.width as f64 >= self.threshold.1.least;
        self.phase = phase;
        self.wait = if is_enough && self.cpu.width() > 1 { self.width as i64 } else { i64::MAX };
        self.cpu.run(Clear(self));
    }

    fn run<'o>(
        &mut self,
        feeds: [&Feed<'_>; 2],
        at: &F64x8,
        mut outlets: Outlets<'o>,
    ) -> (Outlets<'o>, bool) {
        let (cpu, mut any_missing) = (self.cpu, false);
        while !outlets.is_full() {
            any_missing |= self.wait > 0;
            outlets = match self.wait > 0 {
                true => cpu.run(Slide::<K, false> { stream: self, feeds, at, outlets }),
                false => cpu.run(Slide::<K, true> { stream: self, feeds, at, outlets }),
            };
        }
        (outlets, any_missing)
    }
}

/// Fills the table as missing rows would have.
struct Clear<'a, K: Kernel>(&'a mut Stream<K>);

impl<K: Kernel> Work for Clear<'_, K> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Stream { kernel, width, table, phase, running, .. } = self.0;
        let table = table.open::<K, V>(*width - 1);
        table[1][..*phase * body_len::<K>()].iter().for_each(|field| field.set(V::splat(f64::NAN)));
        let mut rest = from_row::<K, V>(table, *phase);
        while let Some(fields) = pop_first::<K, V>(&mut rest) {
            set::<K, V>(kernel.empty(), fields);
        }
        store::<K, V>(kernel.empty(), running, 0);
    }
}

/// Runs until the outlets are full, or the other loop should take over.
struct Slide<'a, 'o, K: Kernel, const UNMASKED: bool> {
    stream: &'a mut Stream<K>,
    feeds: [&'a Feed<'a>; 2],
    at: &'a F64x8,
    outlets: Outlets<'o>,
}

impl<'o, K: Kernel, const UNMASKED: bool> Work for Slide<'_, 'o, K, UNMASKED> {
    type Output = Outlets<'o>;

    #[inline(always)]
    fn run<V: Lane>(self) -> Outlets<'o> {
        if const { !UNMASKED } {
            self.slide::<V, false>()
        } else if const { V::Unmasked::UNMASKED } {
            match const { is_cheap::<K>() } && self.feeds[0].is_plain() && self.outlets.is_plain() {
                true => self.slide::<V::Unmasked, true>(),
                false => self.slide::<V::Unmasked, false>(),
            }
        } else {
            unreachable!("one lane is never tame")
        }
    }
}

impl<'o, K: Kernel, const UNMASKED: bool> Slide<'_, 'o, K, UNMASKED> {
    #[inline(always)]
    fn slide<V: Lane, const PLAIN: bool>(self) -> Outlets<'o> {
        let Self { stream, feeds: [x, y], at, mut outlets } = self;
        assert!(!PLAIN || x.is_plain() && outlets.is_plain());
        let Stream { kernel, threshold, width, phase, mut wait, .. } = *stream;
        let (free, watch) = (outlets.free::<V>(), width as i64);
        let feeds = [x.first::<V>(free.end), y.first::<V>(free.end)];
        let table = stream.table.open::<K, V>(width - 1);
        let mut queue = Queue {
            kernel,
            table,
            rest: from_row::<K, V>(table, phase),
            running: load::<K, V>(&kernel, &stream.running, 0),
            older: load::<K, V>(&kernel, &stream.older, 0),
            at: V::load(at, 0) + V::splat((free.start * V::WIDTH) as f64),
            full: V::splat(width as f64),
        };

        // Gives the next rows, or leaves the loop.
        macro_rules! next_rows {
            ($end:lifetime) => {{
                if outlets.is_full() || (!V::UNMASKED && wait <= 0) {
                    break $end;
                }
                let rows = squares::<K, V>(&kernel, &feeds, outlets.free::<V>().start);
                if (V::UNMASKED || wait <= watch) && !are_tame(&kernel, &rows) {
                    wait = watch + PATIENCE;
                    if V::UNMASKED {
                        break $end;
                    }
                }
                wait -= if V::UNMASKED { 0 } else { V::WIDTH as i64 };
                rows
            }};
        }

        let mut states = [kernel.empty(); LANES];
        'rows: loop {
            // Squares within a block take no branch.
            while !queue.is_opening() && queue.rest[1].len() >= V::WIDTH * body_len::<K>() {
                let [x, y] = next_rows!('rows);
                let fields = pop_square::<K, V>(&mut queue.rest);
                each_row::<V>(
                    #[inline(always)]
                    |row| {
                        states[row] = queue.append(x[row], y[row]);
                    },
                );
                each_row::<V>(
                    #[inline(always)]
                    |row| {
                        states[row] = queue.exchange(
                            in_square::<K, V>(fields, row),
                            states[row],
                            x[row],
                            y[row],
                        );
                    },
                );
                outlets.push::<V, true>(results(&kernel, &states, &y, queue.full, threshold));
            }
            let [x, y] = next_rows!('rows);
            each_row::<V>(
                #[inline(always)]
                |row| states[row] = queue.step(x[row], y[row]),
            );
            outlets.push::<V, true>(results(&kernel, &states, &y, queue.full, threshold));
        }

        let Queue { rest, mut running, older, .. } = queue;
        let phase = width - 1 - rest[1].len() / body_len::<K>();
        if V::UNMASKED {
            running = counting::<K, V>(running, V::splat(phase as f64));
        }
        if V::UNMASKED && wait > 0 {
            // The masked loop takes over, and needs the heads that this one did not store.
            let heads = from_row::<K, V>(table, phase)[0].rchunks_exact(head_len::<K>());
            for (later, head) in heads.enumerate() {
                let state = counting::<K, V>(older, V::splat((later + 1) as f64));
                head.iter().zip(state.as_ref()).for_each(|(field, &value)| field.set(value));
            }
        }
        store::<K, V>(running, &mut stream.running, 0);
        store::<K, V>(older, &mut stream.older, 0);
        (stream.phase, stream.wait) = (phase, wait);
        outlets
    }
}

/// A [`Stream`] in registers.
struct Queue<'a, K: Kernel, V: Lane> {
    kernel: K,
    /// All the rows of the table, and those still to come in this block.
    table: [Fields<'a, V>; 2],
    rest: [Fields<'a, V>; 2],
    running: K::State<V>,
    older: K::State<V>,
    /// The next row's position, and the window's width.
    at: V,
    full: V,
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
        self.running = self.kernel.append(self.running, &sample(&self.kernel, x, y, self.at));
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
            self.running = primed(&kernel, &sample(&kernel, x, y, at));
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
    let mut newest = sample(kernel, x, y, at);
    let mut suffix = primed(kernel, &newest);
    while let Some(fields) = pop_last::<K, V>(&mut table) {
        suffix = kernel.prepend(suffix, &newest);
        let y = fields[1][usize::from(K::INPUTS.columns == 2)].get();
        newest = sample(kernel, fields[1][0].get(), y, newest.position - V::splat(1.0));
        set::<K, V>(suffix, fields);
    }
    let mut pivots = kernel.empty();
    pivots.as_mut()[1..=K::PIVOTS].copy_from_slice(&suffix.as_ref()[1..=K::PIVOTS]);
    pivots
}
