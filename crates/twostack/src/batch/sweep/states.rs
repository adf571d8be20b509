//! What the vector loops share: samples from vectors, and states in memory.

use std::cell::Cell;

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

/// The rows of a square of a table from `row` on.
#[inline(always)]
pub(super) fn in_square<K: Kernel, V: Lane>(
    [heads, bodies]: [Fields<'_, V>; 2],
    row: usize,
) -> [Fields<'_, V>; 2] {
    [if V::TAME { &[] } else { &heads[row * head_len::<K>()..] }, &bodies[row * body_len::<K>()..]]
}

/// A state for each row of a block, in two parts. The *head* is the count and the pivots, which
/// follow from the row's place if it is tame, and then are not stored. The *body* is the rest.
pub(super) struct Table {
    heads: Vec<Octet>,
    bodies: Vec<Octet>,
}

/// One part of a state in a [`Table`].
pub(super) type Fields<'a, V> = &'a [Cell<V>];

pub(super) const fn head_len<K: Kernel>() -> usize {
    1 + K::PIVOTS
}

pub(super) const fn body_len<K: Kernel>() -> usize {
    K::FLOAT_FIELDS - head_len::<K>()
}

impl Table {
    pub(super) fn new<K: Kernel>(rows: usize, width: usize) -> Self {
        let room = |fields: usize| vec![Octet::default(); (rows * fields * width).div_ceil(LANES)];
        Self { heads: room(head_len::<K>()), bodies: room(body_len::<K>()) }
    }

    /// The heads and the bodies of the first `rows` rows.
    #[inline(always)]
    pub(super) fn open<K: Kernel, V: Lane>(&mut self, rows: usize) -> [Fields<'_, V>; 2] {
        let heads = &mut Octet::vectors(&mut self.heads)[..rows * head_len::<K>()];
        let bodies = &mut Octet::vectors(&mut self.bodies)[..rows * body_len::<K>()];
        [Cell::from_mut(heads).as_slice_of_cells(), Cell::from_mut(bodies).as_slice_of_cells()]
    }
}

/// The state in a row of a table. With tame lanes, its head is that of `state`.
#[inline(always)]
pub(super) fn get<K: Kernel, V: Lane>(
    mut state: K::State<V>,
    [head, body]: [Fields<'_, V>; 2],
) -> K::State<V> {
    for field in 0..if V::TAME { 0 } else { head_len::<K>() } {
        state.as_mut()[field] = head[field].get();
    }
    for field in 0..body_len::<K>() {
        state.as_mut()[head_len::<K>() + field] = body[field].get();
    }
    state
}

#[inline(always)]
pub(super) fn set<K: Kernel, V: Lane>(state: K::State<V>, [head, body]: [Fields<'_, V>; 2]) {
    for field in 0..if V::TAME { 0 } else { head_len::<K>() } {
        head[field].set(state.as_ref()[field]);
    }
    for field in 0..body_len::<K>() {
        body[field].set(state.as_ref()[head_len::<K>() + field]);
    }
}

/// Splits the first row off the rows of a table, unless there is none.
#[inline(always)]
pub(super) fn pop_first<'a, K: Kernel, V: Lane>(
    [heads, bodies]: &mut [Fields<'a, V>; 2],
) -> Option<[Fields<'a, V>; 2]> {
    let body = bodies.split_off(..body_len::<K>())?;
    Some([if V::TAME { &[] } else { heads.split_off(..head_len::<K>())? }, body])
}

/// The same for the first square of rows, which must be there.
#[inline(always)]
pub(super) fn pop_square<'a, K: Kernel, V: Lane>(
    rows: &mut [Fields<'a, V>; 2],
) -> [Fields<'a, V>; 2] {
    let (head, body);
    (head, rows[0]) = rows[0].split_at(if V::TAME { 0 } else { V::WIDTH * head_len::<K>() });
    (body, rows[1]) = rows[1].split_at(V::WIDTH * body_len::<K>());
    [head, body]
}

/// The same for the last row.
#[inline(always)]
pub(super) fn pop_last<'a, K: Kernel, V: Lane>(
    [heads, bodies]: &mut [Fields<'a, V>; 2],
) -> Option<[Fields<'a, V>; 2]> {
    let body = bodies.split_off(bodies.len().checked_sub(body_len::<K>())?..)?;
    if V::TAME {
        return Some([&[], body]);
    }
    Some([heads.split_off(heads.len().checked_sub(head_len::<K>())?..)?, body])
}

/// The rows of a table from `row` on.
#[inline(always)]
pub(super) fn from_row<K: Kernel, V: Lane>(
    [heads, bodies]: [Fields<'_, V>; 2],
    row: usize,
) -> [Fields<'_, V>; 2] {
    [&heads[row * head_len::<K>()..], &bodies[row * body_len::<K>()..]]
}

/// The state with another count.
#[inline(always)]
pub(super) fn counting<K: Kernel, V: Lane>(mut state: K::State<V>, count: V) -> K::State<V> {
    state.as_mut()[0] = count;
    state
}
