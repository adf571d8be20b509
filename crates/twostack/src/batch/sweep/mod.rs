//! The vector engine for row windows.
//!
//! Each lane takes its own stretch of a series and runs the scalar recurrence of
//! [`fold`](crate::fold) on it, so the bits are the scalar ones on every back end. That is three
//! combines a row: into a running total, into a suffix total, and of the two into a result. Rows go
//! from the input to the lanes, and results to the output, through registers alone.
//!
//! Missing rows and rows beyond the data are NaN, and are masked, so they stay on the vector path.
//! Where all rows are [tame](crate::simd::Lane::UNMASKED), the masks and the counts are left out.
//!
//! [`narrow`] and [`wide`] hold the loops for windows of one chunk and of several (see [`Grid`]),
//! and [`sorted`] one for quantiles. [`deal`] gives the lanes their stretches, and [`stage`] their rows.

mod deal;
mod narrow;
mod sorted;
mod stage;
mod states;
mod table;
mod wide;

use std::ops::Range;

pub(super) use deal::Dealer;

use self::narrow::{Narrow, Stream};
use self::sorted::SortedLanes;
use self::wide::{Chunks, Wide};
use super::layout::Layout;
use crate::simd::Cpu;
use crate::stat::Method;
use crate::stat::order::{Order, Picker};
use crate::stat::{Kernel, Threshold, Visitor};
use crate::window::Grid;

/// One lane's work: the windows whose last rows are `wanted`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stretch {
    pub group: Range<i64>,
    /// The first row of a block, or of a chunk. The lanes move in step from theirs.
    pub start: i64,
    pub wanted: Range<i64>,
}

/// One statistic's loop, with what it keeps from one call to the next.
pub(crate) enum Sweep {
    Narrow(Box<dyn Narrow>),
    Wide(Box<dyn Wide>),
}

#[derive(Clone, Copy)]
struct NewSweep(Cpu, Grid, Threshold);

impl Visitor for NewSweep {
    type Output = Sweep;

    fn visit<K: Kernel>(self, kernel: K, finishers: &[K::Finisher]) -> Sweep {
        let (Self(cpu, grid, _), finish) = (self, (finishers[0], self.2));
        match grid.is_chunked() {
            true => Sweep::Wide(Box::new(Chunks::new(kernel, cpu, grid, finish))),
            false => Sweep::Narrow(Box::new(Stream::new(kernel, cpu, grid, finish))),
        }
    }
}

/// A statistic to sweep: its inputs and its writer, by index.
pub(super) struct Swept {
    pub sweep: Sweep,
    pub x: usize,
    pub y: usize,
    /// Whether the second column is the current row of the first.
    pub uses_current: bool,
    pub writer: usize,
}

impl Sweep {
    /// The loop of a method that [`suits`] the lanes.
    pub(super) fn new(method: &Method, cpu: Cpu, grid: Grid, threshold: Threshold) -> Option<Self> {
        match method {
            Method::Kernel(pass) => Some(pass.visit(NewSweep(cpu, grid, threshold))),
            Method::Order(order) => {
                let picker = Picker::new(*order, threshold.least as u64);
                let lanes = SortedLanes::new(cpu, grid.width as usize, picker, threshold.missing);
                Some(Self::Narrow(Box::new(lanes)))
            }
            Method::Distinct(_) => None,
        }
    }
}

/// Whether a method has a loop, and that would do more good than setting it up for every group
/// does harm.
pub(super) fn suits(method: &Method, cpu: Cpu, grid: &Grid, layout: &Layout) -> bool {
    let widest = match method {
        Method::Kernel(pass) if !pass.inputs().time => i64::MAX,
        Method::Order(Order::Quantile(..)) => sorted::WIDEST * cpu.width() as i64,
        _ => 0,
    };
    (1..=widest).contains(&grid.width)
        && layout.group_count().saturating_mul(grid.chunk as usize + 64) <= 4 * layout.len
}
