//! Cuts groups into stretches, assigns those to the lanes, and takes them through the loops.

use std::ops::Range;

use super::blocks::BlockLoop;
use super::chunks::ChunkLoop;
use super::input::{LaneInput, Piece, Stretch};
use super::squares::{Rows, Starts};
use super::tile::{ShortLoop, Tile, longest_group};
use crate::Result;
use crate::batch::input::Input;
use crate::batch::layout::Layout;
use crate::batch::threads::Pulse;
use crate::batch::writer::Writer;
use crate::simd::{Cpu, F64x8, Feed, LANES};
use crate::window::Grid;

/// The most rows that a lane takes at once from the input itself, where a second statistic then finds
/// them in the L2 cache; and from a copy, which stays in the L1 cache.
const LONG: i64 = 4096;
const SHORT: i64 = 512;
/// How many rows are copied to pass the edge of a group.
const EDGE: i64 = 32;
/// Series of equal length have a smaller fixed cost than groups, and count as short only up to this
/// length, or up to that of a wider window.
const LONGEST_SERIES: i64 = 64;

/// The loop for groups of any length, with what it keeps from one call to the next.
pub(super) enum Loop {
    Blocks(Box<dyn BlockLoop>),
    Chunks(Box<dyn ChunkLoop>),
}

/// One pass over the rows: its loops, and by index its inputs and the writer of each result.
pub(super) struct Job {
    pub long: Loop,
    pub short: Option<Box<dyn ShortLoop>>,
    pub x: usize,
    pub y: usize,
    pub uses_current: bool,
    pub writers: Vec<usize>,
}

/// A job, and what it has in the scheduler.
struct Scheduled<'w> {
    job: Job,
    /// Which of the lane inputs have its two columns: for the rows that enter its windows, for those
    /// that leave chunked ones, and for the current rows.
    newer: [usize; 2],
    older: [usize; 2],
    current: [usize; 2],
    /// For each of its results, a writer for each stretch that waits.
    parts: Vec<Vec<Writer<'w>>>,
}

pub(super) struct LaneScheduler<'a, 'w> {
    grid: Grid,
    width: usize,
    jobs: Vec<Scheduled<'w>>,
    inputs: &'a [Input<'a>],
    lane_inputs: Vec<LaneInput<'a>>,
    writers: &'a mut [Writer<'w>],
    /// The stretches that wait for lanes.
    stretches: Vec<Stretch>,
    spare: Vec<F64x8>,
    /// The short groups that wait, and the most rows that one may have.
    tile: Tile,
    longest: i64,
}

impl<'a, 'w> LaneScheduler<'a, 'w> {
    pub(super) fn new(
        cpu: Cpu,
        grid: Grid,
        inputs: &'a [Input<'a>],
        jobs: Vec<Job>,
        writers: &'a mut [Writer<'w>],
    ) -> Self {
        let mut lane_inputs: Vec<LaneInput<'a>> = Vec::new();
        let mut find = |input: usize, shift: i64| {
            let same = |known: &LaneInput<'_>| {
                std::ptr::eq(known.input, &inputs[input]) && known.shift == shift
            };
            lane_inputs.iter().position(same).unwrap_or_else(|| {
                lane_inputs.push(LaneInput::new(&inputs[input], shift));
                lane_inputs.len() - 1
            })
        };
        let longest =
            if jobs.iter().all(|job| job.short.is_some()) { longest_group(&grid) } else { 0 };
        let back = if grid.is_chunked() { -grid.width } else { 0 };
        let jobs = Vec::from_iter(jobs.into_iter().map(|job| {
            let shifts = [0, back, if job.uses_current { -grid.shift } else { 0 }];
            let [newer, older, current] =
                shifts.map(|shift| [find(job.x, shift), find(job.y, shift)]);
            let parts = job.writers.iter().map(|_| Vec::new()).collect();
            Scheduled { job, newer, older, current, parts }
        }));
        let (width, tile, (stretches, spare)) =
            (cpu.width(), Tile::new(cpu, grid), Default::default());
        Self { grid, width, jobs, inputs, lane_inputs, writers, stretches, spare, tile, longest }
    }

    /// Writes the results of `places`.
    pub(super) fn run(
        mut self,
        layout: &Layout,
        places: Range<usize>,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let (rows, mut rest) = (layout.rows.max(1), places.clone());
        let whole = places.start.next_multiple_of(rows);
        let each = places.end.saturating_sub(whole) / rows / self.width;
        let is_interleaved = self.lane_inputs.iter().any(|lanes| lanes.input.is_interleaved());
        if !layout.is_grouped() && rows as i64 > LONGEST_SERIES.max(self.grid.chunk) {
            self.longest = 0;
        }
        if !layout.is_grouped() && rows as i64 <= self.longest {
            self.assign_groups(layout, places.start..whole.min(places.end), pulse)?;
            rest.start = whole.min(places.end);
            while rest.len() >= rows {
                rest.start = self.tile.fill(rest.clone(), rows);
                self.sweep_tile(pulse)?;
            }
        } else if each > 1 && !(self.grid.is_chunked() || layout.is_grouped() || is_interleaved) {
            self.assign_groups(layout, places.start..whole, pulse)?;
            self.assign_series(whole as i64, rows as i64, each as i64, pulse)?;
            rest.start = whole + self.width * each * rows;
        }
        self.assign_groups(layout, rest, pulse)
    }

    /// The stretch, from the start of a block, that has the results of `part`.
    fn stretch(&self, group: Range<i64>, part: Range<i64>) -> Stretch {
        let grid = self.grid.starting_at(group.start);
        let wanted = part.start + grid.shift..part.end + grid.shift;
        Stretch { group, start: grid.flip(wanted.start), wanted }
    }

    /// Gives each lane `count` series of `rows` rows, one after another, from the place `first` on.
    /// The CPU then fetches ahead, as it does not when short neighbours fill the lanes.
    fn assign_series(
        &mut self,
        first: i64,
        rows: i64,
        count: i64,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        for start in (0..self.width as i64).map(|lane| first + lane * count * rows) {
            self.stretches.push(self.stretch(start..start + rows, start..start + rows));
            self.split_writers(count * rows);
        }
        for _ in 0..count {
            self.sweep_blocks(0..self.width, pulse)?;
            for Stretch { group, start, wanted } in &mut self.stretches {
                for row in
                    [&mut group.start, &mut group.end, start, &mut wanted.start, &mut wanted.end]
                {
                    *row += rows;
                }
            }
        }
        self.retire();
        Ok(())
    }

    fn assign_groups(
        &mut self,
        layout: &Layout,
        places: Range<usize>,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for (group, part) in layout.groups(places) {
            if group.end - group.start <= self.longest && part == group && waiting.is_empty() {
                if self.tile.add(group, self.width) {
                    self.sweep_tile(pulse)?;
                }
                continue;
            }
            self.sweep_tile(pulse)?;
            let stretch = self.stretch(group, part);
            if self.grid.is_chunked() {
                self.assign_chunks(stretch, pulse)?;
                continue;
            }
            waiting.push(stretch);
            if waiting.len() == self.width {
                self.assign_blocks(&mut waiting, pulse)?;
            }
        }
        self.sweep_tile(pulse)?;
        match self.grid.is_chunked() {
            true => self.sweep_chunks(pulse),
            false => self.assign_blocks(&mut waiting, pulse),
        }
    }

    /// Sweeps the short groups that wait.
    fn sweep_tile(&mut self, pulse: &mut Pulse<'_>) -> Result<()> {
        let len = self.tile.close();
        for Scheduled { job: Job { short, x, y, writers, .. }, .. } in &mut self.jobs {
            if let Some(short) = short.as_deref_mut().filter(|_| len > 0) {
                self.tile.run(short, (self.inputs, [*x, *y]), (self.writers, writers));
            }
        }
        self.tile.clear();
        pulse.beat(len)
    }

    fn queue(&mut self, stretch: Stretch) {
        self.split_writers((stretch.wanted.end - stretch.wanted.start).max(0));
        self.stretches.push(stretch);
    }

    fn split_writers(&mut self, rows: i64) {
        for (&writer, parts) in results(&mut self.jobs) {
            parts.push(self.writers[writer].split(rows as usize));
        }
    }

    /// Forgets the queued stretches, whose results are written.
    fn retire(&mut self) {
        for (&writer, parts) in results(&mut self.jobs) {
            parts.drain(..).for_each(|part| self.writers[writer].join(part));
        }
        self.stretches.clear();
    }

    /// Gives each of `groups` a lane if they are about as long, and otherwise shares them out.
    fn assign_blocks(&mut self, groups: &mut Vec<Stretch>, pulse: &mut Pulse<'_>) -> Result<()> {
        if groups.is_empty() {
            return Ok(());
        }
        let (width, len) =
            (self.grid.width, |stretch: &Stretch| stretch.wanted.end - stretch.start);
        let share = groups.iter().map(len).sum::<i64>() as u64;
        let blocks = share.div_ceil(self.width as u64 * width as u64);
        // Stretches of whole cache lines put every lane's loads and stores on cache lines.
        let lined = blocks.next_multiple_of(LANES as u64 >> width.trailing_zeros().min(3));
        let mut rows = if blocks >= 64 { lined } else { blocks } as i64 * width;
        let longest = groups.iter().map(len).max().unwrap_or(0);
        if longest <= rows + rows / 2 + width + 2 * EDGE {
            rows = longest;
        }
        for Stretch { group, start, wanted } in groups.drain(..) {
            for start in (start..wanted.end).step_by(rows as usize) {
                let wanted = wanted.start.max(start)..wanted.end.min(start + rows);
                self.queue(Stretch { group: group.clone(), start, wanted });
            }
        }
        // The longest go together. An insertion sort, since there are few.
        for next in 1..if self.stretches.len() > self.width { self.stretches.len() } else { 0 } {
            for index in (1..=next).rev() {
                if len(&self.stretches[index - 1]) < len(&self.stretches[index]) {
                    self.stretches.swap(index - 1, index);
                    results(&mut self.jobs).for_each(|(_, parts)| parts.swap(index - 1, index));
                }
            }
        }
        for first in (0..self.stretches.len()).step_by(self.width) {
            self.sweep_blocks(first..self.stretches.len().min(first + self.width), pulse)?;
        }
        self.retire();
        Ok(())
    }

    /// Streams some of the queued stretches, a piece at a time.
    fn sweep_blocks(&mut self, lanes: Range<usize>, pulse: &mut Pulse<'_>) -> Result<()> {
        let (grid, width, stretches) = (self.grid, self.width, &self.stretches[lanes.clone()]);
        let (mut offset, mut end) = (i64::MAX, i64::MIN);
        for Stretch { group, start, wanted } in stretches {
            let needed = group.start.clamp(wanted.start + 1 - grid.width, wanted.start);
            (offset, end) = (offset.min(needed - start), end.max(wanted.end - start));
        }
        if end - offset > SHORT {
            // Starting a little early lines the squares up with the first lane's results.
            let (address, size) = self.jobs[0].parts[0][lanes.start].next_address();
            let first = stretches[0].wanted.start - stretches[0].start;
            offset -= ((address / size) as i64 + offset - first).rem_euclid(width as i64);
        }
        for Scheduled { job, .. } in &mut self.jobs {
            if let Loop::Blocks(blocks) = &mut job.long {
                blocks.restart(offset.rem_euclid(grid.width) as usize);
            }
        }
        let most = if self.lane_inputs.iter().any(LaneInput::converts) { SHORT } else { LONG };

        while offset < end {
            let mut clear = most;
            for Stretch { group, start, wanted } in stretches {
                let edges = [group.start, group.end, wanted.start, wanted.end];
                for distance in edges.map(|edge| edge - start - offset) {
                    clear = if distance > 0 { clear.min(distance) } else { clear };
                }
            }
            let rows = match clear < 2 * EDGE {
                true => ((end - offset).min(clear + EDGE) as usize).next_multiple_of(width),
                false => clear as usize / width * width,
            };
            let piece = Piece { stretches, width, offset, rows, next: rows };
            let (kept, feeds) = (piece.kept(), feeds(&mut self.lane_inputs, &piece));
            let positions = [0, grid.shift].map(|shift| piece.positions(grid.origin - shift));
            let starts = piece.starts(&grid);
            for Scheduled { job, newer, current, parts, .. } in &mut self.jobs {
                let Loop::Blocks(blocks) = &mut job.long else { continue };
                let newer = rows_of(&feeds, *newer, &positions[0], &starts);
                let current = rows_of(&feeds, *current, &positions[1], &starts);
                let lanes = (lanes.clone(), &kept[..width]);
                Writer::fill_lanes(parts, lanes, rows, &mut self.spare, &mut |writer| {
                    blocks.run(newer, current, writer)
                });
            }
            offset += rows as i64;
            pulse.beat(rows * width)?;
        }
        Ok(())
    }

    /// Queues the chunks that the `wanted` windows of a group reach.
    fn assign_chunks(
        &mut self,
        Stretch { group, wanted, .. }: Stretch,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let grid = self.grid.starting_at(group.start);
        let first = grid.chunk(wanted.start);
        let earlier = grid.chunk(group.start.max(first.start + 1 - grid.width));
        for (mut chunk, end) in [(earlier, first.start.min(group.end)), (first, wanted.end)] {
            while chunk.start < end {
                let wanted = wanted.start.max(chunk.start)..wanted.end.min(chunk.end);
                self.queue(Stretch { group: group.clone(), start: chunk.start, wanted });
                if self.stretches.len() == self.width {
                    self.sweep_chunks(pulse)?;
                }
                chunk = grid.after(chunk);
            }
        }
        Ok(())
    }

    /// Sweeps the queued chunks.
    fn sweep_chunks(&mut self, pulse: &mut Pulse<'_>) -> Result<()> {
        let (stretches, width, rows) = (&self.stretches, self.width, self.grid.chunk as usize);
        if stretches.is_empty() {
            return Ok(());
        }
        let is_wanted = stretches.iter().any(|stretch| !stretch.wanted.is_empty());
        let piece = Piece { stretches, width, offset: 0, rows, next: rows * width };
        let (kept, feeds) = (piece.kept(), feeds(&mut self.lane_inputs, &piece));
        // A float could not step from one of these to the next across a huge window.
        let positions = [0, self.grid.width, self.grid.shift]
            .map(|back| piece.positions(self.grid.origin - back));
        let starts = piece.starts(&self.grid);
        for Scheduled { job, newer, older, current, parts } in &mut self.jobs {
            let Loop::Chunks(chunks) = &mut job.long else { continue };
            chunks.advance(stretches, rows_of(&feeds, *newer, &positions[0], &starts));
            if is_wanted {
                let older = rows_of(&feeds, *older, &positions[1], &starts);
                let current = rows_of(&feeds, *current, &positions[2], &starts);
                let lanes = (0..stretches.len(), &kept[..width]);
                Writer::fill_lanes(parts, lanes, rows, &mut self.spare, &mut |writer| {
                    chunks.answer(older, current, writer)
                });
            }
        }
        self.retire();
        pulse.beat(rows * width)
    }
}

/// Each result of each job: the index of its writer, and its parts.
fn results<'s, 'w>(
    jobs: &'s mut [Scheduled<'w>],
) -> impl Iterator<Item = (&'s usize, &'s mut Vec<Writer<'w>>)> {
    jobs.iter_mut().flat_map(|Scheduled { job, parts, .. }| job.writers.iter().zip(parts))
}

fn feeds<'s>(inputs: &'s mut [LaneInput<'_>], piece: &Piece<'_>) -> Vec<Feed<'s>> {
    inputs.iter_mut().map(|input| input.feed(piece)).collect()
}

fn rows_of<'s>(
    feeds: &'s [Feed<'s>],
    columns: [usize; 2],
    positions: &'s F64x8,
    starts: &'s Starts,
) -> Rows<'s> {
    Rows { columns: columns.map(|column| &feeds[column]), positions, starts }
}
