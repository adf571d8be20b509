//! What the vector loops share: the way from rows to samples, and from states to results.

use super::table::body_len;
use crate::kernels::{Kernel, Sample, Threshold, conclude};
use crate::simd::{LANES, Lane, Octet, Reader, Square};

/// Reads a state from one vector of each field.
#[inline(always)]
pub(crate) fn load<K: Kernel, V: Lane>(kernel: &K, fields: &[Octet], part: usize) -> K::State<V> {
    let mut state = kernel.empty();
    for (value, field) in state.as_mut().iter_mut().zip(&fields[..K::FLOAT_FIELDS]) {
        *value = V::load(field, part);
    }
    state
}

#[inline(always)]
pub(crate) fn store<K: Kernel, V: Lane>(state: K::State<V>, fields: &mut [Octet], part: usize) {
    for (value, field) in state.as_ref().iter().zip(&mut fields[..K::FLOAT_FIELDS]) {
        value.store(field, part);
    }
}

#[inline(always)]
pub(super) fn sample<K: Kernel, V: Lane>(kernel: &K, x: V, y: V, at: V) -> Sample<V> {
    let present = match kernel.paired() {
        _ if V::TAME => V::everywhere(),
        true => V::and(x.is_number(), y.is_number()),
        false => x.is_number(),
    };
    Sample { present, x, x_excess: V::zero(), y, y_excess: V::zero(), at }
}

/// The row that a result is for. A kernel that uses it has it in its second column.
#[inline(always)]
pub(crate) fn current<K: Kernel, V: Lane>(kernel: &K, y: V) -> Sample<V> {
    sample(kernel, y, y, V::zero())
}

/// The squares of both columns at `index`. The second is the first again, unless the kernel reads it.
#[inline(always)]
pub(super) fn squares<K: Kernel, V: Lane>(
    kernel: &K,
    [x, y]: &[Reader<'_>; 2],
    index: usize,
) -> [Square<V>; 2] {
    let x = x.square(index);
    [x, if kernel.paired() || kernel.uses_current() { y.square(index) } else { x }]
}

#[inline(always)]
pub(super) fn are_tame<K: Kernel, V: Lane>(kernel: &K, squares: &[Square<V>; 2]) -> bool {
    match kernel.paired() || kernel.uses_current() {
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
    threshold: Threshold,
) -> Square<V> {
    let mut results = [V::zero(); LANES];
    each_row::<V>(
        #[inline(always)]
        |row| {
            let window = if V::TAME { counting::<K, V>(windows[row], full) } else { windows[row] };
            results[row] = conclude(kernel, window, &current(kernel, y[row]), threshold);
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
