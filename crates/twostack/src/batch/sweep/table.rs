//! The states that a pass leaves for the next, a vector of lanes in each field.

use std::cell::Cell;

use crate::simd::{F64x8, LANES, Lane};
use crate::stat::Kernel;

/// A state for each row of a block, in two parts. The *head* is the count and the pivots, which
/// follow from the row's place if it is tame, and then are not stored. The *body* is the rest.
pub(super) struct Table {
    heads: Vec<F64x8>,
    bodies: Vec<F64x8>,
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
        let room = |fields: usize| vec![F64x8::default(); (rows * fields * width).div_ceil(LANES)];
        Self { heads: room(head_len::<K>()), bodies: room(body_len::<K>()) }
    }

    /// The heads and the bodies of the first `rows` rows.
    #[inline(always)]
    pub(super) fn open<K: Kernel, V: Lane>(&mut self, rows: usize) -> [Fields<'_, V>; 2] {
        let heads = &mut F64x8::vectors(&mut self.heads)[..rows * head_len::<K>()];
        let bodies = &mut F64x8::vectors(&mut self.bodies)[..rows * body_len::<K>()];
        [Cell::from_mut(heads).as_slice_of_cells(), Cell::from_mut(bodies).as_slice_of_cells()]
    }
}

/// The state in a row of a table. With tame lanes, its head is that of `state`.
#[inline(always)]
pub(super) fn get<K: Kernel, V: Lane>(
    mut state: K::State<V>,
    [head, body]: [Fields<'_, V>; 2],
) -> K::State<V> {
    for (index, value) in state.as_mut()[..K::FLOAT_FIELDS].iter_mut().enumerate() {
        match index.checked_sub(head_len::<K>()) {
            Some(index) => *value = body[index].get(),
            None if V::UNMASKED => {}
            None => *value = head[index].get(),
        }
    }
    state
}

#[inline(always)]
pub(super) fn set<K: Kernel, V: Lane>(state: K::State<V>, [head, body]: [Fields<'_, V>; 2]) {
    for (index, &value) in state.as_ref()[..K::FLOAT_FIELDS].iter().enumerate() {
        match index.checked_sub(head_len::<K>()) {
            Some(index) => body[index].set(value),
            None if V::UNMASKED => {}
            None => head[index].set(value),
        }
    }
}

/// Splits the first row off the rows of a table, unless there is none.
#[inline(always)]
pub(super) fn pop_first<'a, K: Kernel, V: Lane>(
    [heads, bodies]: &mut [Fields<'a, V>; 2],
) -> Option<[Fields<'a, V>; 2]> {
    let body = bodies.split_off(..body_len::<K>())?;
    Some([if V::UNMASKED { &[] } else { heads.split_off(..head_len::<K>())? }, body])
}

/// The same for the first square of rows, which must be there.
#[inline(always)]
pub(super) fn pop_square<'a, K: Kernel, V: Lane>(
    rows: &mut [Fields<'a, V>; 2],
) -> [Fields<'a, V>; 2] {
    let (head, body);
    (head, rows[0]) = rows[0].split_at(if V::UNMASKED { 0 } else { V::WIDTH * head_len::<K>() });
    (body, rows[1]) = rows[1].split_at(V::WIDTH * body_len::<K>());
    [head, body]
}

/// The same for the last row.
#[inline(always)]
pub(super) fn pop_last<'a, K: Kernel, V: Lane>(
    [heads, bodies]: &mut [Fields<'a, V>; 2],
) -> Option<[Fields<'a, V>; 2]> {
    let body = bodies.split_off(bodies.len().checked_sub(body_len::<K>())?..)?;
    if V::UNMASKED {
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

/// The same within a square, whose heads are not at hand if it is tame.
#[inline(always)]
pub(super) fn in_square<K: Kernel, V: Lane>(
    [heads, bodies]: [Fields<'_, V>; 2],
    row: usize,
) -> [Fields<'_, V>; 2] {
    [
        if V::UNMASKED { &[] } else { &heads[row * head_len::<K>()..] },
        &bodies[row * body_len::<K>()..],
    ]
}

/// The index of each square of a table, and its rows.
#[inline(always)]
pub(super) fn by_square<K: Kernel, V: Lane>(
    [heads, bodies]: [Fields<'_, V>; 2],
) -> impl DoubleEndedIterator<Item = (usize, [Fields<'_, V>; 2])> {
    let heads = heads.chunks_exact(V::WIDTH * head_len::<K>());
    let squares = heads.zip(bodies.chunks_exact(V::WIDTH * body_len::<K>()));
    squares.enumerate().map(|(index, (heads, bodies))| (index, [heads, bodies]))
}
