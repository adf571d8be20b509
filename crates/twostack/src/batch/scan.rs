//! The vector engine for exponential weights over all rows so far.
//!
//! Each lane takes one chunk of a group (see [`Grid`]). A first pass finds the chunks' totals, from
//! which each chunk gets its *seed*: the state of all its group's rows before it. A second pass
//! combines the seed with each running total. That is the order of [`fold`](crate::fold), so the
//! bits are the scalar ones.

use std::ops::Range;

use super::input::Input;
use super::layout::Layout;
use super::threads::Pulse;
use super::timeline::Timeline;
use super::writer::Writer;
use crate::Result;
use crate::simd::{Cpu, F64x8, Float, LANES, Lane, LaneWriter, Work};
use crate::stat::{
    Frame, Kernel, Pass, Sample, Threshold, Visitor, conclude, load, merge_chunks, store,
};
use crate::window::Grid;

/// A bound on the fields of a seed, under which no product of two overflows.
const LARGEST_FIELD: f64 = 1e120;

/// Whether the scan can compute a pass, and has groups long enough to fill its lanes.
pub(super) fn suits(pass: &Pass, cpu: Cpu, grid: &Grid, layout: &Layout) -> bool {
    struct IsScanned;

    impl Visitor for IsScanned {
        type Output = bool;

        fn visit<K: Kernel>(self, _: K, _: &[K::Finisher]) -> bool {
            K::SCANNED
        }
    }

    grid.holds_all_so_far()
        && cpu.width() > 1
        && layout.len >= 8 * layout.group_count()
        && pass.visit(IsScanned)
}

/// One statistic over all rows so far.
pub(super) struct Scan<'a> {
    pub cpu: Cpu,
    pub grid: Grid,
    pub layout: &'a Layout,
    pub input: &'a Input<'a>,
    pub timeline: Option<&'a Timeline<'a>>,
    pub threshold: Threshold,
}

/// The rows of one chunk, and those among them whose results are wanted.
struct Piece {
    rows: Range<usize>,
    /// Counted from its first row.
    kept: Range<usize>,
    starts_group: bool,
}

/// A piece in each lane, padded to `len` rows, which are whole squares.
#[derive(Clone, Copy)]
struct Round<'a> {
    /// The values, the times and the times' rounding errors.
    columns: [[&'a [f64]; LANES]; 3],
    len: usize,
    positions: F64x8,
}

impl Scan<'_> {
    /// Writes the results of `places`, for the first finisher of `pass`.
    pub(super) fn run(
        &self,
        pass: &Pass,
        places: Range<usize>,
        writer: &mut Writer<'_>,
        pulse: &Pulse<'_>,
    ) -> Result<()> {
        let Some(mut passes) = pass.visit(NewPasses(self.cpu, self.threshold)) else {
            return Ok(());
        };
        let mut pieces = self.layout.groups(places).flat_map(|(group, wanted)| {
            let grid = self.grid.starting_at(group.start);
            let chunks = std::iter::successors(Some(grid.chunk(group.start)), move |&chunk| {
                Some(grid.after(chunk))
            });
            chunks.take_while(move |chunk| chunk.start < wanted.end).map(move |chunk| {
                let (start, end) = (chunk.start.max(group.start), chunk.end.min(wanted.end));
                let kept =
                    (wanted.start.clamp(start, end) - start) as usize..(end - start) as usize;
                Piece {
                    rows: start as usize..end as usize,
                    kept,
                    starts_group: start == group.start,
                }
            })
        });
        let (mut lanes, mut buffers, mut spare, width) =
            (Vec::new(), Default::default(), Vec::new(), self.cpu.width());
        let mut parts = [Vec::new()];
        loop {
            lanes.clear();
            lanes.extend(pieces.by_ref().take(width));
            if lanes.is_empty() {
                return Ok(());
            }
            let round = self.read(&lanes, &mut buffers);
            passes.seed(&lanes, &round);
            if lanes.iter().any(|piece| !piece.kept.is_empty()) {
                let kept: [_; LANES] = std::array::from_fn(|lane| {
                    lanes.get(lane).map_or(0..0, |piece| piece.kept.clone())
                });
                parts[0].extend(kept[..width].iter().map(|kept| writer.split(kept.len())));
                let answer: &mut dyn for<'o> FnMut(LaneWriter<'o>) -> (LaneWriter<'o>, bool) =
                    &mut |writer| passes.answer(&round, writer);
                Writer::fill_lanes(
                    &mut parts,
                    (0..width, &kept[..width]),
                    round.len,
                    &mut spare,
                    answer,
                );
                parts[0].drain(..).for_each(|part| writer.join(part));
            }
            pulse.beat(width * round.len)?;
        }
    }

    /// The rows of `pieces`. Those that have to be converted or padded are put in `buffers`. The
    /// padding is missing rows at a piece's last time.
    fn read<'r>(&'r self, pieces: &[Piece], buffers: &'r mut [Vec<f64>; 3]) -> Round<'r> {
        let width = self.cpu.width();
        let len =
            pieces.iter().fold(0, |len, piece| piece.rows.len().max(len)).next_multiple_of(width);
        let (stride, mut positions) = (F64x8::apart(len) * LANES, F64x8::default());
        let direct = |piece: &Piece| self.input.as_floats().filter(|_| piece.rows.len() == len);
        let used = if self.timeline.is_some() { 3 } else { 1 };
        buffers[..used]
            .iter_mut()
            .for_each(|buffer| buffer.resize(buffer.len().max(width * stride), 0.0));
        let [values, times, errors] = buffers;
        for (lane, piece @ Piece { rows, .. }) in pieces.iter().enumerate() {
            let (own, padding) = (
                lane * stride..lane * stride + rows.len(),
                lane * stride + rows.len()..lane * stride + len,
            );
            positions.0[lane] = (rows.start as i64 + self.grid.origin) as f64;
            if direct(piece).is_none() {
                self.input.read(rows.start, &mut values[own.clone()]);
                values[padding.clone()].fill(f64::NAN);
            }
            if let Some(timeline) = self.timeline {
                timeline.numbers(rows.start, &mut times[own.clone()], &mut errors[own.clone()]);
                for column in [&mut *times, &mut *errors] {
                    let last = column[own.end - 1];
                    column[padding.clone()].fill(last);
                }
            }
        }
        let mut columns = [[&[][..]; LANES]; 3];
        for lane in 0..width {
            // A lane with no piece of its own repeats one.
            let index = lane % pieces.len();
            for (column, buffer) in columns[..used].iter_mut().zip([&*values, &*times, &*errors]) {
                column[lane] = &buffer[index * stride..][..len];
            }
            if let Some(floats) = direct(&pieces[index]) {
                columns[0][lane] = &floats[pieces[index].rows.clone()];
            }
        }
        Round { columns, len, positions }
    }
}

/// The two passes of one state.
trait Passes {
    /// Finds the seed of each piece of a round. Pieces must come in order.
    fn seed(&mut self, pieces: &[Piece], round: &Round<'_>);
    /// Writes the round's results, and says whether any may be missing.
    fn answer<'o>(&mut self, round: &Round<'_>, writer: LaneWriter<'o>) -> (LaneWriter<'o>, bool);
}

struct NewPasses(Cpu, Threshold);

impl Visitor for NewPasses {
    type Output = Option<Box<dyn Passes>>;

    fn visit<K: Kernel>(self, kernel: K, finishers: &[K::Finisher]) -> Self::Output {
        if const { !K::SCANNED } {
            return None;
        }
        let (Self(cpu, threshold), states) = (self, vec![F64x8::default(); K::FLOAT_FIELDS]);
        let (finisher, before, is_clean, is_plain) = (finishers[0], kernel.empty(), true, false);
        Some(Box::new(Scanner {
            cpu,
            kernel,
            finisher,
            threshold,
            states,
            before,
            is_clean,
            is_plain,
        }))
    }
}

struct Scanner<K: Kernel> {
    cpu: Cpu,
    kernel: K,
    finisher: K::Finisher,
    threshold: Threshold,
    /// The fields of each lane's total, and then of its seed.
    states: Vec<F64x8>,
    /// The state of the current group's pieces so far.
    before: K::State<Float>,
    /// Whether no row of the last round was NaN or huge, and whether its second pass needs no masks.
    is_clean: bool,
    is_plain: bool,
}

impl<K: Kernel> Passes for Scanner<K> {
    fn seed(&mut self, pieces: &[Piece], round: &Round<'_>) {
        let (kernel, cpu, follows_clean) = (self.kernel, self.cpu, self.is_clean);
        // After a clean round the next is likely clean too, and is tried without masks.
        if follows_clean {
            cpu.run_on_vectors(Loop::<K, false, true> { scanner: self, round, writer: None });
        }
        if !self.is_clean {
            cpu.run_on_vectors(Loop::<K, false, false> { scanner: self, round, writer: None });
        }
        self.is_plain = follows_clean && self.is_clean && pieces.len() == cpu.width();
        for (lane, piece) in pieces.iter().enumerate() {
            let seed = if piece.starts_group { kernel.empty() } else { self.before };
            self.before = merge_chunks(&kernel, seed, load(&kernel, &self.states, lane));
            store::<K, _>(seed, &mut self.states, lane);
            self.is_plain &= seed.as_ref()[0].0 >= self.threshold.least
                && seed.as_ref().iter().all(|field| field.0.abs() < LARGEST_FIELD);
        }
    }

    fn answer<'o>(&mut self, round: &Round<'_>, writer: LaneWriter<'o>) -> (LaneWriter<'o>, bool) {
        let (cpu, is_plain, writer) = (self.cpu, self.is_plain, Some(writer));
        let writer = match is_plain {
            true => cpu.run_on_vectors(Loop::<K, true, true> { scanner: self, round, writer }),
            false => cpu.run_on_vectors(Loop::<K, true, false> { scanner: self, round, writer }),
        };
        (writer.expect("the loop returns its writer"), !is_plain)
    }
}

/// The second pass, which `ANSWERS` and has a writer, or else the first.
struct Loop<'a, 'o, K: Kernel, const ANSWERS: bool, const UNMASKED: bool> {
    scanner: &'a mut Scanner<K>,
    round: &'a Round<'a>,
    writer: Option<LaneWriter<'o>>,
}

impl<'o, K: Kernel, const ANSWERS: bool, const UNMASKED: bool> Work
    for Loop<'_, 'o, K, ANSWERS, UNMASKED>
{
    type Output = Option<LaneWriter<'o>>;

    #[inline(always)]
    fn run<V: Lane>(self) -> Self::Output {
        if const { UNMASKED } { self.over::<V::Unmasked>() } else { self.over::<V>() }
    }
}

impl<'o, K: Kernel, const ANSWERS: bool, const UNMASKED: bool> Loop<'_, 'o, K, ANSWERS, UNMASKED> {
    #[inline(always)]
    fn over<V: Lane>(self) -> Option<LaneWriter<'o>> {
        let Self { scanner, round: &Round { columns, len, positions }, mut writer } = self;
        let Scanner { kernel, finisher, threshold, .. } = *scanner;
        let (seed, mut position) =
            (load::<K, V>(&kernel, &scanner.states, 0), V::load(&positions, 0));
        let (mut running, mut is_clean) = (kernel.empty::<V>(), true);
        for index in 0..len / V::WIDTH {
            let mut squares = [[V::zero(); LANES]; 3];
            for (square, lanes) in
                squares.iter_mut().zip(&columns).take(if K::INPUTS.time { 3 } else { 1 })
            {
                let mut own = *lanes;
                for lane in &mut own[..V::WIDTH] {
                    *lane = &lane[index * V::WIDTH..][..V::WIDTH];
                }
                *square = V::gather(own);
            }
            is_clean &= ANSWERS || V::are_clean(&squares[..1]);
            let mut results = [V::zero(); LANES];
            for row in 0..V::WIDTH {
                let mut sample = Sample::floats::<K>(squares[0][row], V::zero(), position);
                sample.time = [squares[1][row], squares[2][row]];
                // On unmasked lanes, no state may be empty.
                running = match V::UNMASKED && row == 0 && index == 0 {
                    true => kernel.unit(&sample),
                    false => kernel.append(running, &sample),
                };
                if ANSWERS {
                    sample.frame = Frame { last: position, end: sample.time, ..Frame::unread() };
                    results[row] = conclude(
                        &kernel,
                        finisher,
                        kernel.combine(seed, running),
                        &sample,
                        threshold,
                    );
                }
                position = position + V::splat(1.0);
            }
            if let (Some(writer), true) = (&mut writer, ANSWERS) {
                writer.push::<V, true, false>(results);
            }
        }
        if !ANSWERS {
            scanner.is_clean = is_clean;
            store::<K, V>(running, &mut scanner.states, 0);
        }
        writer
    }
}
