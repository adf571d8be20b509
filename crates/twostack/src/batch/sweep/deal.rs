//! Cuts groups into stretches, deals those to the lanes, and takes them through the sweeps.

use std::ops::Range;

use super::stage::{Piece, Stage};
use super::{Stretch, Sweep, Swept};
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

pub(crate) struct Dealer<'a, 'w> {
    grid: Grid,
    width: usize,
    /// Each statistic, with the stages of its two columns: for the rows that enter its windows, and
    /// for those that leave wide ones.
    statistics: Vec<(Swept, [usize; 4])>,
    stages: Vec<Stage<'a>>,
    writers: &'a mut [Writer<'w>],
    /// The stretches that wait for lanes, and for each statistic the writers of their results.
    stretches: Vec<Stretch>,
    parts: Vec<Vec<Writer<'w>>>,
    spare: Vec<F64x8>,
}

impl<'a, 'w> Dealer<'a, 'w> {
    pub(in crate::batch) fn new(
        cpu: Cpu,
        grid: Grid,
        inputs: &'a [Input<'a>],
        statistics: Vec<Swept>,
        writers: &'a mut [Writer<'w>],
    ) -> Self {
        let mut stages: Vec<Stage<'a>> = Vec::new();
        let mut stage = |input: usize, shift: i64| {
            let same = |stage: &Stage<'_>| {
                std::ptr::eq(stage.input, &inputs[input]) && stage.shift == shift
            };
            stages.iter().position(same).unwrap_or_else(|| {
                stages.push(Stage::new(&inputs[input], shift));
                stages.len() - 1
            })
        };
        let back = if grid.is_chunked() { -grid.width } else { 0 };
        let statistics = Vec::from_iter(statistics.into_iter().map(|swept| {
            let [y, older_y] = if swept.uses_current { [-grid.shift; 2] } else { [0, back] };
            let (x, other) = (swept.x, swept.y);
            (swept, [stage(x, 0), stage(other, y), stage(x, back), stage(other, older_y)])
        }));
        let (width, parts) = (cpu.width(), statistics.iter().map(|_| Vec::new()).collect());
        let (stretches, spare) = Default::default();
        Self { grid, width, statistics, stages, writers, stretches, parts, spare }
    }

    /// Writes the results of `places`.
    pub(in crate::batch) fn run(
        mut self,
        layout: &Layout,
        places: Range<usize>,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let (rows, mut rest) = (layout.rows.max(1), places.clone());
        let whole = places.start.next_multiple_of(rows);
        let each = places.end.saturating_sub(whole) / rows / self.width;
        let is_interleaved = self.stages.iter().any(|stage| stage.input.is_interleaved());
        if each > 1 && !(self.grid.is_chunked() || layout.is_grouped() || is_interleaved) {
            self.deal_groups(layout, places.start..whole, pulse)?;
            self.deal_series(whole as i64, rows as i64, each as i64, pulse)?;
            rest.start = whole + self.width * each * rows;
        }
        self.deal_groups(layout, rest, pulse)
    }

    /// The stretch, from the start of a block, that has the results of `part`.
    fn stretch(&self, group: Range<i64>, part: Range<i64>) -> Stretch {
        let grid = self.grid.starting_at(group.start);
        let wanted = part.start + grid.shift..part.end + grid.shift;
        Stretch { group, start: grid.flip(wanted.start), wanted }
    }

    /// Gives each lane `count` series of `rows` rows, one after another, from the place `first` on.
    /// The CPU then fetches ahead, as it does not when short neighbours fill the lanes.
    fn deal_series(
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

    fn deal_groups(
        &mut self,
        layout: &Layout,
        places: Range<usize>,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for (group, part) in layout.groups(places) {
            let stretch = self.stretch(group, part);
            if self.grid.is_chunked() {
                self.deal_chunks(stretch, pulse)?;
                continue;
            }
            waiting.push(stretch);
            if waiting.len() == self.width {
                self.deal_blocks(&mut waiting, pulse)?;
            }
        }
        match self.grid.is_chunked() {
            true => self.sweep_chunks(pulse),
            false => self.deal_blocks(&mut waiting, pulse),
        }
    }

    fn queue(&mut self, stretch: Stretch) {
        self.split_writers((stretch.wanted.end - stretch.wanted.start).max(0));
        self.stretches.push(stretch);
    }

    fn split_writers(&mut self, rows: i64) {
        for ((swept, _), parts) in self.statistics.iter().zip(&mut self.parts) {
            parts.push(self.writers[swept.writer].split(rows as usize));
        }
    }

    /// Forgets the queued stretches, whose results are written.
    fn retire(&mut self) {
        for ((swept, _), parts) in self.statistics.iter().zip(&mut self.parts) {
            parts.drain(..).for_each(|part| self.writers[swept.writer].join(part));
        }
        self.stretches.clear();
    }

    /// Gives each of `groups` a lane if they are about as long, and otherwise shares them out.
    fn deal_blocks(&mut self, groups: &mut Vec<Stretch>, pulse: &mut Pulse<'_>) -> Result<()> {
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
                    self.parts.iter_mut().for_each(|parts| parts.swap(index - 1, index));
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
            let (address, size) = self.parts[0][lanes.start].next_address();
            let first = stretches[0].wanted.start - stretches[0].start;
            offset -= ((address / size) as i64 + offset - first).rem_euclid(width as i64);
        }
        for (swept, _) in &mut self.statistics {
            if let Sweep::Narrow(sweep) = &mut swept.sweep {
                sweep.restart(offset.rem_euclid(grid.width) as usize);
            }
        }
        let most = if self.stages.iter().any(Stage::converts) { SHORT } else { LONG };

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
            let mut at = F64x8::default();
            for (at, stretch) in at.0.iter_mut().zip(stretches) {
                *at = (stretch.start + offset + grid.origin) as f64;
            }
            let (takes, feeds) = (takes(&piece), feeds(&mut self.stages, &piece));
            for ((swept, [x, y, ..]), parts) in self.statistics.iter_mut().zip(&mut self.parts) {
                let Sweep::Narrow(sweep) = &mut swept.sweep else { continue };
                Writer::fill_lanes(
                    &mut parts[lanes.clone()],
                    &takes[..width],
                    rows,
                    &mut self.spare,
                    |outlets| sweep.run([&feeds[*x], &feeds[*y]], &at, outlets),
                );
            }
            offset += rows as i64;
            pulse.beat(rows * width)?;
        }
        Ok(())
    }

    /// Queues the chunks that the `wanted` windows of a group reach.
    fn deal_chunks(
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
        let (takes, feeds) = (takes(&piece), feeds(&mut self.stages, &piece));
        for ((swept, columns), parts) in self.statistics.iter_mut().zip(&mut self.parts) {
            let Sweep::Wide(sweep) = &mut swept.sweep else { continue };
            let [x, y, older_x, older_y] = *columns;
            sweep.advance(stretches, [&feeds[x], &feeds[y]]);
            if is_wanted {
                Writer::fill_lanes(parts, &takes[..width], rows, &mut self.spare, |outlets| {
                    sweep.answer([&feeds[older_x], &feeds[older_y]], outlets)
                });
            }
        }
        self.retire();
        pulse.beat(rows * width)
    }
}

fn feeds<'s>(stages: &'s mut [Stage<'_>], piece: &Piece<'_>) -> Vec<Feed<'s>> {
    stages.iter_mut().map(|stage| stage.feed(piece)).collect()
}

/// The rows of a piece whose results each lane keeps.
fn takes(piece: &Piece<'_>) -> [Range<usize>; LANES] {
    let mut takes: [Range<usize>; LANES] = Default::default();
    for (take, Stretch { start, wanted, .. }) in takes.iter_mut().zip(piece.stretches) {
        *take = piece.within(start + piece.offset, wanted);
    }
    takes
}
