//! Cuts row windows into stretches, and takes those through the sweeps eight at a time.
//!
//! Each column is transposed once for all the statistics that read it.

use std::ops::Range;

use super::input::Input;
use super::layout::Layout;
use super::sweep::{Stretch, Sweep, Tile};
use super::threads::Pulse;
use super::transpose::{Across, Untranspose, read};
use super::writer::Writer;
use crate::Result;
use crate::simd::{Cpu, LANES, Octet};
use crate::window::{Chunk, Grid};

/// About how many rows of narrow windows a lane takes at once, over all the columns: enough to repay
/// the set-up and the rows before the first window, and few enough to stay in the L2 cache.
const STRETCH: usize = 1200;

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
    ahead: (usize, usize),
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
        let Grid { width, .. } = self.grid;
        let stretch = STRETCH / self.columns.iter().flatten().count().clamp(1, 6);
        let blocks = (places.len().div_ceil(LANES).min(stretch) as u64).div_ceil(width as u64);
        // Stretches of whole cache lines put every lane's loads and stores on cache lines.
        let lined = blocks.next_multiple_of(LANES as u64 >> width.trailing_zeros().min(3));
        let rows = if blocks >= 4 { lined } else { blocks } as i64 * width;
        let mut used = self.inputs.iter().zip(&self.columns).filter(|(_, column)| column.is_some());
        let interleaved = used.all(|(input, _)| input.is_interleaved())
            && !self.grid.is_chunked()
            && layout.rows >= LANES;

        let mut done = 0;
        for (group, part) in layout.groups(places.clone()) {
            let eight = group.start + (LANES * layout.rows) as i64;
            if interleaved && part == group && group.start >= done && eight <= places.end as i64 {
                self.flush();
                self.side_by_side(group, rows, pulse)?;
                done = eight;
            } else if group.start >= done {
                self.in_turn(group, part, rows, pulse)?;
            }
        }
        self.flush();
        Ok(())
    }

    /// Queues `part` of a group as stretches of `rows` rows, or of one chunk.
    fn in_turn(
        &mut self,
        group: Range<i64>,
        part: Range<i64>,
        rows: i64,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let grid = self.grid.starting_at(group.start);
        let wanted = part.start + grid.shift..part.end + grid.shift;
        let mut add = |chunk: Chunk| {
            let wanted = wanted.start.max(chunk.start)..wanted.end.min(chunk.end);
            self.stretches.push(Stretch { group: group.clone(), chunk, wanted });
            if self.stretches.len() == LANES {
                self.flush();
            }
            pulse.beat((chunk.end - chunk.start) as usize)
        };
        let mut next = grid.chunk(wanted.start);
        if !grid.is_chunked() {
            let starts = (next.start..wanted.end).step_by(rows as usize);
            return starts
                .map(|start| Chunk { flip: start, start, end: start + rows })
                .try_for_each(add);
        }
        let mut earlier = grid.chunk(group.start.max(next.start + 1 - grid.width));
        while earlier.start < next.start.min(group.end) {
            add(earlier)?;
            earlier = grid.after(earlier);
        }
        while next.start < wanted.end {
            add(next)?;
            next = grid.after(next);
        }
        Ok(())
    }

    /// Sweeps the queued stretches.
    fn flush(&mut self) {
        let (cpu, grid, length) = (self.cpu, self.grid, self.grid.chunk as usize);
        let Some(longest) =
            self.stretches.iter().map(|stretch| stretch.wanted.end - stretch.chunk.start).max()
        else {
            return;
        };
        let rows =
            if grid.is_chunked() { length } else { (longest as usize).next_multiple_of(length) };
        let (stretches, mut spare) =
            (std::mem::take(&mut self.stretches), std::mem::take(&mut self.spare));
        let next = stretches[stretches.len() - 1].chunk.end.max(0) as usize;
        self.load(rows, |input, shift, tile| {
            let (address, size) = input.address(next);
            (read(cpu, input, &stretches, shift, &mut spare, tile), (address, size * LANES))
        });

        let is_whole = |stretch: &Stretch| {
            stretch.wanted == (stretch.chunk.start..stretch.chunk.start + rows as i64)
        };
        let all_wanted =
            rows >= LANES && stretches.len() == LANES && stretches.iter().all(is_whole);
        let mut staged = std::mem::take(&mut self.staged);
        self.sweep(&stretches, rows, LANES, |writer, results, any_missing| {
            if all_wanted {
                return writer.push_by_lane(&results[..rows], rows, any_missing);
            }
            // An odd number of cache lines for each lane keeps the lanes in different cache sets.
            let stride = (results.len() / LANES) | 1;
            staged.resize(stride * LANES, Octet::default());
            cpu.run(Untranspose(results, &mut staged));
            for (Stretch { chunk, wanted, .. }, staged) in
                stretches.iter().zip(staged.chunks(stride))
            {
                if !wanted.is_empty() {
                    let wanted =
                        (wanted.start - chunk.start) as usize..(wanted.end - chunk.start) as usize;
                    writer.push(&Octet::flatten(staged)[wanted]);
                }
            }
        });
        (self.stretches, self.spare, self.staged) = (stretches, spare, staged);
        self.stretches.clear();
    }

    /// Sweeps `group` and the seven after it, which are neighbouring columns of a matrix, one in
    /// each lane. A row of the matrix is then a row of the tile as it stands.
    fn side_by_side(&mut self, group: Range<i64>, step: i64, pulse: &mut Pulse<'_>) -> Result<()> {
        let (cpu, grid, len) = (self.cpu, self.grid, group.end - group.start);
        let mut next = 0;
        while next < len {
            let start = grid.flip(next + grid.shift);
            let skip = next + grid.shift - start;
            // Results are written in squares, so no piece may have fewer than eight.
            let count = (step - skip).max(LANES as i64);
            let count = if len - next - count < LANES as i64 { len - next } else { count };
            let rows = ((skip + count) as usize).next_multiple_of(grid.width as usize);
            self.load(rows, |input, shift, tile| {
                let first = start + shift;
                let [from, to] =
                    [0, len].map(|row| (row - first).clamp(0, tile.len() as i64) as usize);
                let (series, row) =
                    ((group.start / len) as usize, first.clamp(0, len - 1) as usize);
                cpu.run(Across { column: &input.column, series, row, tile, present: from..to })
            });
            let stretches: [Stretch; LANES] = std::array::from_fn(|lane| {
                let start = group.start + lane as i64 * len + start;
                Stretch {
                    group: 0..0,
                    chunk: Chunk { flip: start, start, end: start },
                    wanted: 0..0,
                }
            });
            self.sweep(&stretches, rows, 0, |writer, results, any_missing| {
                writer.push_by_lane(
                    &results[skip as usize..(skip + count) as usize],
                    len as usize,
                    any_missing,
                );
            });
            next += count;
            pulse.beat(LANES * count as usize)?;
        }
        Ok(())
    }

    /// Fills each column's tile for `rows` windows in each lane. `read` fills a part of one with the
    /// rows that lie some shift after the lanes' own, and gives its density and what to fetch next.
    fn load(
        &mut self,
        rows: usize,
        mut read: impl FnMut(&Input<'_>, i64, &mut [Octet]) -> (bool, (usize, usize)),
    ) {
        let (grid, length) = (self.grid, self.grid.chunk as usize);
        for (index, (input, column)) in self.inputs.iter().zip(&mut self.columns).enumerate() {
            let Some(Transposed { tile, current, dense, ahead }) = column else { continue };
            tile.resize((length + rows).next_multiple_of(LANES), Octet::default());
            let (older, newer) = tile.split_at_mut(
                if grid.is_chunked() { length } else { length + rows }.next_multiple_of(LANES),
            );
            (*dense, *ahead) = read(input, -grid.width, older);
            if grid.is_chunked() {
                *dense &= read(input, 0, newer).0;
            }
            if grid.shift != 0
                && self.statistics.iter().any(|swept| swept.needs_current && swept.x == index)
            {
                current.resize(rows.next_multiple_of(LANES), Octet::default());
                *dense &= read(input, -grid.shift, current).0;
            }
        }
    }

    /// Runs each statistic on the loaded tiles, and has `write` put its results away. Those of one
    /// row of the tile take up `spread` slots from the writer's next.
    fn sweep(
        &mut self,
        stretches: &[Stretch],
        rows: usize,
        spread: usize,
        mut write: impl FnMut(&mut Writer<'w>, &[Octet], bool),
    ) {
        let (grid, length) = (self.grid, self.grid.chunk as usize);
        self.results.resize(rows.next_multiple_of(LANES), Octet::default());
        for swept in &mut self.statistics {
            let (Some(x), Some(y)) = (&self.columns[swept.x], &self.columns[swept.y]) else {
                continue;
            };
            let writer = &mut self.writers[swept.writer];
            let (address, size) = writer.next_address();
            let tile = Tile {
                grid,
                stretches,
                rows,
                x: &x.tile,
                y: &y.tile,
                current: if x.current.is_empty() { &x.tile[length..] } else { &x.current },
                dense: x.dense && y.dense,
                ahead: [x.ahead, y.ahead, (address, size * spread)],
            };
            let any_missing = swept.sweep.run(&tile, &mut self.table, &mut self.results);
            write(writer, &self.results, any_missing);
        }
    }
}
