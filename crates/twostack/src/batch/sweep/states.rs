//! What the vector loops share: the way from rows to samples, and from states to results.

use super::table::body_len;
use crate::simd::{LANES, Lane, Reader, Square};
use crate::stat::{Kernel, Sample, Threshold, conclude};
pub(super) use crate::stat::{load, store};

#[inline(always)]
pub(super) fn sample<K: Kernel, V: Lane>(_: &K, x: V, y: V, at: V) -> Sample<V> {
    Sample::floats::<K>(x, y, at)
}

/// The squares of both columns at `index`. The second is the first again, unless the kernel reads it.
#[inline(always)]
pub(super) fn squares<K: Kernel, V: Lane>(
    _: &K,
    [x, y]: &[Reader<'_>; 2],
    index: usize,
) -> [Square<V>; 2] {
    let x = x.square(index);
    [x, if K::INPUTS.columns == 2 || K::PIVOTS == 1 { y.square(index) } else { x }]
}

#[inline(always)]
pub(super) fn are_tame<K: Kernel, V: Lane>(_: &K, squares: &[Square<V>; 2]) -> bool {
    match K::INPUTS.columns == 2 || K::PIVOTS == 1 {
        _ if K::ORDERS_ZEROS => V::are_ordered(&squares[0]),
        true => V::are_tame(squares),
        false => V::are_tame(&squares[..1]),
    }
}

/// Whether a kernel is so cheap that the tests for other formats than plain float64 would show. Its
/// tame loop is then compiled once more, without them.
pub(super) const fn is_cheap<K: Kernel>() -> bool {
    K::ORDERS_ZEROS && body_len::<K>() == 1
}

/// Calls `step` for each row of a square, unrolled so that the square can stay in registers.
#[inline(always)]
pub(super) fn each_row<V: Lane>(mut step: impl FnMut(usize)) {
    // Unrolling takes most of the time of a build.
    if cfg!(debug_assertions) {
        for row in 0..V::WIDTH {
            step(row);
        }
        return;
    }
    macro_rules! rows {
        ($($row:literal)+) => {$(
            if const { $row < V::WIDTH } {
                step($row);
            }
        )+};
    }
    rows!(0 1 2 3 4 5 6 7);
}

/// The results of a square of windows, which are `full` if tame. `y` is the second column.
///
/// From a row to its result is a long chain of operations. Taking each part of it for a whole square
/// before the next keeps the CPU's queues from filling with operations that must wait.
#[inline(always)]
pub(super) fn results<K: Kernel, V: Lane>(
    kernel: &K,
    windows: &Square<K::State<V>>,
    y: &Square<V>,
    full: V,
    (finisher, threshold): (K::Finisher, Threshold),
) -> Square<V> {
    let mut results = [V::zero(); LANES];
    each_row::<V>(
        #[inline(always)]
        |row| {
            let window =
                if V::UNMASKED { counting::<K, V>(windows[row], full) } else { windows[row] };
            results[row] = conclude(
                kernel,
                finisher,
                window,
                &sample(kernel, y[row], y[row], y[row]),
                threshold,
            );
        },
    );
    results
}

/// The state with another count.
#[inline(always)]
pub(super) fn counting<K: Kernel, V: Lane>(mut state: K::State<V>, count: V) -> K::State<V> {
    state.as_mut()[0] = count;
    state
}
