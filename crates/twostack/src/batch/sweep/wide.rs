//! The loops for windows of several chunks. Neighbouring chunks fill the lanes.
//!
//! A forward pass stores the running totals of a chunk's rows, and ends with its total. The totals
//! make each chunk's *seed*: the whole chunks that its windows share. From that, a backward pass
//! builds the suffix totals of the rows one window earlier, and combines each with its running
//! total into a result.

use std::ops::Range;

use super::Stretch;
use super::states::*;
use super::table::*;
use crate::fold::Between;
use crate::simd::{Cpu, F64x8, Feed, Float, LANES, Lane, Outlets, Work};
use crate::stat::{Kernel, MOST_FIELDS, Threshold, primed};
use crate::window::{Chunk, Grid};

pub(crate) trait Wide {
    /// The forward pass over a chunk in each lane. Chunks must come in order.
    fn advance(&mut self, stretches: &[Stretch], feeds: [&Feed<'_>; 2]);

    /// The backward pass, over the rows a window before those. Says whether any result may be
    /// missing.
    fn answer<'o>(&mut self, feeds: [&Feed<'_>; 2], outlets: Outlets<'o>) -> (Outlets<'o>, bool);
}

pub(super) struct Chunks<K: Kernel> {
    passes: Passes<K>,
    cpu: Cpu,
    /// Whether the last forward pass was tame, and the end of the last rows that were not.
    tame: bool,
    wild_end: i64,
    /// Where the group starts that `totals` and `between` are about.
    group: i64,
    /// The first row and the state of each chunk of this block and the last.
    totals: Vec<(i64, K::State<Float>)>,
    between: Between<K, false>,
}

struct Passes<K: Kernel> {
    kernel: K,
    grid: Grid,
    threshold: (K::Finisher, Threshold),
    table: Table,
    /// For each lane: its first position, and its length. Only a block's last chunk is `short`.
    starts: F64x8,
    lengths: F64x8,
    short: usize,
    /// The position a window before the first. A float could not reach it across a huge window.
    older_starts: F64x8,
    totals: [F64x8; MOST_FIELDS],
    seeds: [F64x8; MOST_FIELDS],
}

impl<K: Kernel> Chunks<K> {
    pub(super) fn new(
        kernel: K,
        cpu: Cpu,
        grid: Grid,
        threshold: (K::Finisher, Threshold),
    ) -> Self {
        let table = Table::new::<K>(grid.chunk as usize, cpu.width());
        let short = ((grid.width - 1) % grid.chunk + 1) as usize;
        let (starts, lengths, older_starts, totals, seeds) = Default::default();
        Self {
            passes: Passes {
                kernel,
                grid,
                threshold,
                table,
                starts,
                lengths,
                short,
                older_starts,
                totals,
                seeds,
            },
            cpu,
            tame: false,
            wild_end: i64::MIN,
            group: i64::MIN,
            totals: Vec::new(),
            between: Between::new(kernel),
        }
    }

    /// Notes a chunk's total, and returns the state that its windows share if any is wanted.
    fn seed(
        &mut self,
        Stretch { group, wanted, .. }: &Stretch,
        chunk: Chunk,
        total: K::State<Float>,
    ) -> Option<K::State<Float>> {
        let grid = self.passes.grid.starting_at(group.start);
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
        (!wanted.is_empty() && !rows.is_empty())
            .then(|| self.between.seed(&grid, chunk, rows, total))
    }
}

impl<K: Kernel> Wide for Chunks<K> {
    fn advance(&mut self, stretches: &[Stretch], feeds: [&Feed<'_>; 2]) {
        let Passes { kernel, grid, threshold, .. } = self.passes;
        let mut chunks = [Chunk::default(); LANES];
        for (lane, Stretch { group, start, .. }) in stretches.iter().enumerate() {
            chunks[lane] = grid.starting_at(group.start).chunk(*start);
            self.passes.starts.0[lane] = (start + grid.origin) as f64;
            self.passes.older_starts.0[lane] = (start + grid.origin - grid.width) as f64;
            self.passes.lengths.0[lane] = (chunks[lane].end - start) as f64;
        }
        let looks_back_on_tame = |Stretch { group, start, wanted }: &Stretch| {
            wanted.is_empty() || start + 1 - grid.width >= self.wild_end.max(group.start)
        };
        self.tame = self.cpu.width() > 1
            && grid.width as f64 >= threshold.1.least
            && stretches.iter().all(looks_back_on_tame)
            && self.cpu.run(Forward::<K, true> { passes: &mut self.passes, feeds });
        if !self.tame && !self.cpu.run(Forward::<K, false> { passes: &mut self.passes, feeds }) {
            self.wild_end = chunks[..stretches.len()]
                .iter()
                .fold(self.wild_end, |end, chunk| end.max(chunk.end));
        }
        for (lane, (stretch, chunk)) in stretches.iter().zip(chunks).enumerate() {
            let seed = self.seed(stretch, chunk, load(&kernel, &self.passes.totals, lane));
            store::<K, _>(seed.unwrap_or(kernel.empty()), &mut self.passes.seeds, lane);
        }
    }

    fn answer<'o>(&mut self, feeds: [&Feed<'_>; 2], outlets: Outlets<'o>) -> (Outlets<'o>, bool) {
        let passes = &mut self.passes;
        match self.tame {
            true => (self.cpu.run(Backward::<K, true> { passes, feeds, outlets }), false),
            false => (self.cpu.run(Backward::<K, false> { passes, feeds, outlets }), true),
        }
    }
}

/// In each lane, `short` if its chunk is short, and otherwise `whole`.
#[inline(always)]
fn by_length<K: Kernel, V: Lane>(
    is_short: V::Mask,
    short: K::State<V>,
    mut whole: K::State<V>,
) -> K::State<V> {
    for field in 0..K::FLOAT_FIELDS {
        whole.as_mut()[field] = V::select(is_short, short.as_ref()[field], whole.as_ref()[field]);
    }
    whole
}

/// Says whether all its rows were tame. The tame pass gives up at the first that is not.
struct Forward<'a, K: Kernel, const UNMASKED: bool> {
    passes: &'a mut Passes<K>,
    feeds: [&'a Feed<'a>; 2],
}

impl<K: Kernel, const UNMASKED: bool> Work for Forward<'_, K, UNMASKED> {
    type Output = bool;

    #[inline(always)]
    fn run<V: Lane>(self) -> bool {
        if const { !UNMASKED } {
            self.pass::<V>()
        } else if const { V::Unmasked::UNMASKED } {
            self.pass::<V::Unmasked>()
        } else {
            unreachable!("one lane is never tame")
        }
    }
}

impl<K: Kernel, const UNMASKED: bool> Forward<'_, K, UNMASKED> {
    #[inline(always)]
    fn pass<V: Lane>(self) -> bool {
        let Self { passes, feeds: [x, y] } = self;
        let (kernel, length) = (passes.kernel, passes.grid.chunk as usize);
        let feeds = [x.first::<V>(length / V::WIDTH), y.first::<V>(length / V::WIDTH)];
        let table = passes.table.open::<K, V>(length);
        let (mut at, mut tame) = (V::load(&passes.starts, 0), true);
        let [x, y] = squares::<K, V>(&kernel, &feeds, 0);
        let opening = primed(&kernel, &sample(&kernel, x[0], y[0], at));
        let mut running = opening;
        for (index, fields) in by_square::<K, V>(table) {
            let rows = squares::<K, V>(&kernel, &feeds, index);
            tame = tame && are_tame(&kernel, &rows);
            if V::UNMASKED && !tame {
                return false;
            }
            each_row::<V>(
                #[inline(always)]
                |row| {
                    running =
                        kernel.append(running, &sample(&kernel, rows[0][row], rows[1][row], at));
                    at = at + V::splat(1.0);
                    set::<K, V>(running, in_square::<K, V>(fields, row));
                },
            );
        }
        let lengths = V::load(&passes.lengths, 0);
        let head = counting::<K, V>(opening, lengths);
        let totals = by_length::<K, V>(
            lengths.lt(V::splat(length as f64)),
            get::<K, V>(head, from_row::<K, V>(table, passes.short - 1)),
            get::<K, V>(head, from_row::<K, V>(table, length - 1)),
        );
        store::<K, V>(totals, &mut passes.totals, 0);
        tame
    }
}

struct Backward<'a, 'o, K: Kernel, const UNMASKED: bool> {
    passes: &'a mut Passes<K>,
    feeds: [&'a Feed<'a>; 2],
    outlets: Outlets<'o>,
}

impl<'o, K: Kernel, const UNMASKED: bool> Work for Backward<'_, 'o, K, UNMASKED> {
    type Output = Outlets<'o>;

    #[inline(always)]
    fn run<V: Lane>(self) -> Outlets<'o> {
        if const { !UNMASKED } {
            self.pass::<V, false>()
        } else if const { V::Unmasked::UNMASKED } {
            match const { is_cheap::<K>() } && self.feeds[0].is_plain() && self.outlets.is_plain() {
                true => self.pass::<V::Unmasked, true>(),
                false => self.pass::<V::Unmasked, false>(),
            }
        } else {
            unreachable!("one lane is never tame")
        }
    }
}

impl<'o, K: Kernel, const UNMASKED: bool> Backward<'_, 'o, K, UNMASKED> {
    #[inline(always)]
    fn pass<V: Lane, const PLAIN: bool>(self) -> Outlets<'o> {
        let Self { passes, feeds: [x, y], mut outlets } = self;
        assert!(!PLAIN || x.is_plain() && outlets.is_plain());
        let Passes { kernel, grid, threshold, short, .. } = *passes;
        let length = grid.chunk as usize;
        let feeds = [x.first::<V>(length / V::WIDTH), y.first::<V>(length / V::WIDTH)];
        let (one, full) = (V::splat(1.0), V::splat(grid.width as f64));
        let mut count = V::splat(length as f64);
        let is_short = V::load(&passes.lengths, 0).lt(count);
        let mut at = V::load(&passes.older_starts, 0) + count;
        let head = load::<K, V>(&kernel, &passes.totals, 0);
        let mut suffix = load::<K, V>(&kernel, &passes.seeds, 0);
        let table = passes.table.open::<K, V>(length);
        // A short chunk's suffixes start at its last row, which is in this square.
        let (special, last) = ((short - 1) / V::WIDTH, (short - 1) % V::WIDTH);
        let (mut states, mut table) = ([suffix; LANES], by_square::<K, V>(table).rev());

        macro_rules! answer {
            ($fields:expr, $y:expr) => {
                each_row::<V>(
                    #[inline(always)]
                    |row| {
                        let (row, head) = (V::WIDTH - 1 - row, counting::<K, V>(head, count));
                        let running = get::<K, V>(head, in_square::<K, V>($fields, row));
                        (states[row], count) = (kernel.combine(states[row], running), count - one);
                    },
                );
                outlets.push::<V, false>(results(&kernel, &states, &$y, full, threshold));
            };
        }

        loop {
            let (index, fields) = loop {
                let Some((index, fields)) = table.next() else { return outlets };
                if index == special {
                    break (index, fields);
                }
                let [x, y] = squares::<K, V>(&kernel, &feeds, index);
                each_row::<V>(
                    #[inline(always)]
                    |row| {
                        let row = V::WIDTH - 1 - row;
                        (states[row], at) = (suffix, at - one);
                        suffix = kernel.prepend(suffix, &sample(&kernel, x[row], y[row], at));
                    },
                );
                answer!(fields, y);
            };
            let [x, y] = squares::<K, V>(&kernel, &feeds, index);
            let mut suffixes = states;
            for row in (0..V::WIDTH).rev() {
                if row == last {
                    suffix = by_length::<K, V>(is_short, load(&kernel, &passes.seeds, 0), suffix);
                }
                (suffixes[row], at) = (suffix, at - one);
                suffix = kernel.prepend(suffix, &sample(&kernel, x[row], y[row], at));
            }
            states = suffixes;
            answer!(fields, y);
        }
    }
}
