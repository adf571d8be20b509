//! What the vector loops share: their rows, a square at a time.

use super::table::body_len;
use crate::simd::{F64x8, Feed, Lane, Reader, Square};
use crate::stat::Kernel;
use crate::window::Grid;

/// Some rows for each lane.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    /// The two columns, and the position of each lane's first row.
    pub columns: [&'a Feed<'a>; 2],
    pub positions: &'a F64x8,
    pub starts: &'a Starts,
}

/// Where the windows of each lane start.
pub(super) struct Starts {
    /// The position of the first row of the lane's group.
    pub groups: F64x8,
    /// A whole window's first row, less the current row.
    pub back: f64,
}

impl Starts {
    pub(super) fn new(groups: F64x8, grid: &Grid) -> Self {
        Self { groups, back: (grid.shift + 1 - grid.width) as f64 }
    }

    /// The position of the first row in the window of the row at `position`.
    #[inline(always)]
    pub(super) fn first<V: Lane>(&self, position: V) -> V {
        (position + V::splat(self.back)).at_least(V::load(&self.groups, 0))
    }
}

/// The squares of both columns at `index`. The second is the first again, unless the state reads it.
#[inline(always)]
pub(super) fn squares<K: Kernel, V: Lane>(
    [x, y]: &[Reader<'_>; 2],
    index: usize,
) -> [Square<V>; 2] {
    let x = x.square(index);
    if const { K::INPUTS.columns == 2 } { [x, y.square(index)] } else { [x, x] }
}

#[inline(always)]
pub(super) fn are_clean<K: Kernel, V: Lane>(squares: &[Square<V>; 2]) -> bool {
    if const { K::ORDERS_ZEROS } {
        V::are_ordered(&squares[0])
    } else {
        V::are_clean(&squares[..K::INPUTS.columns])
    }
}

/// Whether a state is so cheap that the tests for other formats than plain float64
/// would show. Its unmasked loop is then compiled once more, without them.
pub(super) const fn is_cheap<K: Kernel>() -> bool {
    K::ORDERS_ZEROS && body_len::<K>() == 1
}

/// Calls `step` for each row of a square. It is unrolled, so that the square can stay in registers.
#[inline(always)]
pub(super) fn each_row<V: Lane>(mut step: impl FnMut(usize)) {
    macro_rules! unrolled {
        ($($row:literal)+) => {$(
            if const { $row < V::WIDTH } {
                step($row);
            }
        )+};
    }
    unrolled!(0 1 2 3 4 5 6 7);
}

/// The state with another count.
#[inline(always)]
pub(super) fn counting<K: Kernel, V: Lane>(mut state: K::State<V>, count: V) -> K::State<V> {
    state.as_mut()[0] = count;
    state
}
