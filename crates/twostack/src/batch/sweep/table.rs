//! The states that a pass leaves for the next, a vector of lanes in each field.

use std::cell::Cell;
use std::ops::Range;

use crate::simd::{Cpu, F64x8, Lane, Work};
use crate::stat::Kernel;

/// A state for each row of a block, in two parts. The *head* is the count and the pivots, which
/// follow from the row's place if the rows are clean, and then are not stored. The *body* is the rest.
pub(super) struct Table {
    heads: Vec<F64x8>,
    bodies: Vec<F64x8>,
    head_len: usize,
    body_len: usize,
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
    pub(super) fn new<K: Kernel>() -> Self {
        Self {
            heads: Vec::new(),
            bodies: Vec::new(),
            head_len: head_len::<K>(),
            body_len: body_len::<K>(),
        }
    }

    /// Makes room for `rows` rows of `width` lanes.
    pub(super) fn reserve(&mut self, rows: usize, width: usize) {
        F64x8::grow(&mut self.heads, rows * self.head_len * width);
        F64x8::grow(&mut self.bodies, rows * self.body_len * width);
    }

    /// Makes the bodies before `rows` missing values, and puts `state` in each of `rows`.
    pub(super) fn clear(&mut self, cpu: Cpu, rows: Range<usize>, state: &[F64x8]) {
        cpu.run_on_vectors(Fill { table: self, rows, state, heads_only: false });
    }

    /// Puts the head of `state` in each of `rows`, with a count that falls to 1 in the last.
    pub(super) fn restore_heads(&mut self, cpu: Cpu, rows: Range<usize>, state: &[F64x8]) {
        cpu.run_on_vectors(Fill { table: self, rows, state, heads_only: true });
    }

    /// The heads and the bodies of the first `rows` rows.
    #[inline(always)]
    pub(super) fn open<K: Kernel, V: Lane>(&mut self, rows: usize) -> [Fields<'_, V>; 2] {
        let heads = &mut F64x8::vectors_mut(&mut self.heads)[..rows * head_len::<K>()];
        let bodies = &mut F64x8::vectors_mut(&mut self.bodies)[..rows * body_len::<K>()];
        [Cell::from_mut(heads).as_slice_of_cells(), Cell::from_mut(bodies).as_slice_of_cells()]
    }
}

struct Fill<'a> {
    table: &'a mut Table,
    rows: Range<usize>,
    state: &'a [F64x8],
    heads_only: bool,
}

impl Work for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Self {
            table: &mut Table { ref mut heads, ref mut bodies, head_len, body_len },
            rows,
            state,
            heads_only,
        } = self;
        let (heads, bodies) = (F64x8::vectors_mut::<V>(heads), F64x8::vectors_mut::<V>(bodies));
        for (field, value) in state[..head_len].iter().enumerate() {
            for row in rows.clone() {
                heads[row * head_len + field] = V::load(value, 0);
            }
        }
        if heads_only {
            for row in rows.clone() {
                heads[row * head_len] = V::splat((rows.end - row) as i64 as f64);
            }
            return;
        }
        bodies[..rows.start * body_len].fill(V::splat(f64::NAN));
        for (field, value) in state[head_len..][..body_len].iter().enumerate() {
            for row in rows.clone() {
                bodies[row * body_len + field] = V::load(value, 0);
            }
        }
    }
}

/// The state in a row of a table. On unmasked lanes, its head is that of `state`.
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

/// The same within a square, whose heads are not at hand on unmasked lanes.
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
