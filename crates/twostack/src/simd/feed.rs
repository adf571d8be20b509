//! Carries rows from memory into the lanes and results back, a square at a time, in registers.

use std::marker::PhantomData;
use std::ops::Range;

use super::{LANES, Lane, Slots, Square};

/// How many rows ahead to fetch in a matrix. Hardware does not, over long strides.
const AHEAD: usize = 32;

/// The first values of a slice, as a vector.
#[inline(always)]
pub(super) fn read<V: Lane>(values: &[f64]) -> V {
    const { assert!(size_of::<V>() == V::WIDTH * 8) };
    // SAFETY: a lane type is its floats and nothing else, and the slice has that many.
    unsafe { values[..V::WIDTH].as_ptr().cast::<V>().read_unaligned() }
}

/// The same number of squares for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Feed<'a> {
    /// Where each lane's rows start. In a matrix, only the first is used.
    starts: [*const f64; LANES],
    /// In a matrix, the distance between rows, and otherwise zero.
    stride: usize,
    width: usize,
    squares: usize,
    borrow: PhantomData<&'a [f64]>,
}

impl<'a> Feed<'a> {
    /// The first `rows` values of a slice for each lane.
    #[inline]
    pub(crate) fn lanes(lanes: &[&'a [f64]], rows: usize) -> Self {
        let (mut starts, width) = ([std::ptr::null(); LANES], lanes.len());
        for (start, values) in starts[..width].iter_mut().zip(lanes) {
            *start = values[..rows].as_ptr();
        }
        Self { starts, stride: 0, width, squares: rows / width, borrow: PhantomData }
    }

    /// The first `width` columns of a matrix whose rows are `stride` apart, one for each lane.
    #[inline]
    pub(crate) fn matrix(values: &'a [f64], stride: usize, width: usize, rows: usize) -> Self {
        let len = rows.saturating_sub(1).saturating_mul(stride).saturating_add(width);
        assert!(stride > 0 && len <= values.len());
        let starts = [values.as_ptr(); LANES];
        Self { starts, stride, width, squares: rows / width, borrow: PhantomData }
    }

    /// Its first few squares. Calling this before a loop lifts the checks out of it.
    #[inline(always)]
    pub(crate) fn first<V: Lane>(&self, squares: usize) -> Self {
        assert!(V::WIDTH == self.width && squares <= self.squares);
        Self { width: V::WIDTH, squares, ..*self }
    }

    #[inline(always)]
    pub(crate) fn square<V: Lane>(&self, index: usize) -> Square<V> {
        assert!(V::WIDTH == self.width && index < self.squares);
        let (row, mut slices) = (index * V::WIDTH, [&[][..]; LANES]);
        if self.stride == 0 {
            for (slice, start) in slices.iter_mut().zip(self.starts).take(V::WIDTH) {
                // SAFETY: each of `width` lanes has `squares` squares, and this is one.
                *slice = unsafe { std::slice::from_raw_parts(start.add(row), V::WIDTH) };
            }
            return V::gather(slices);
        }
        // Were the stride known to stay, each address would get a counter of its own, in every loop.
        // SAFETY: the pointer comes from a reference.
        let stride = unsafe { std::ptr::read_volatile(&{ self.stride }) };
        let mut square = [V::zero(); LANES];
        for (offset, vector) in square.iter_mut().enumerate().take(V::WIDTH) {
            let start = self.starts[0].wrapping_add((row + offset) * stride);
            V::prefetch(start.wrapping_add(AHEAD * stride + V::WIDTH - 1).addr());
            // SAFETY: the matrix has rows of `width` values for `squares` squares, and this is one.
            *vector = read(unsafe { std::slice::from_raw_parts(start, V::WIDTH) });
        }
        square
    }
}

/// Where one lane's results go.
pub(crate) enum Outlet<'a, 's> {
    Slots(&'a mut Slots<'s, f64>),
    Spare(&'a mut [f64]),
}

/// Room for the same number of results from each lane, filled from either end.
///
/// The invariant lifetime ties it to one call of [`fill`](Self::fill).
pub(crate) struct Outlets<'a> {
    starts: [*mut f64; LANES],
    width: usize,
    free: Range<usize>,
    borrow: PhantomData<&'a mut &'a mut [f64]>,
}

impl Outlets<'_> {
    /// Has `work` write `rows` results to each of `lanes`.
    #[inline]
    pub(crate) fn fill<T>(
        lanes: &mut [Outlet<'_, '_>],
        rows: usize,
        work: impl for<'o> FnOnce(Outlets<'o>) -> (Outlets<'o>, T),
    ) -> T {
        let mut starts = [std::ptr::null_mut(); LANES];
        for (start, lane) in starts[..lanes.len()].iter_mut().zip(lanes.iter_mut()) {
            *start = match lane {
                Outlet::Slots(slots) => slots.memory[slots.written..][..rows].as_mut_ptr().cast(),
                Outlet::Spare(spare) => spare[..rows].as_mut_ptr(),
            };
        }
        let (width, free) = (lanes.len(), 0..rows / lanes.len());
        let (outlets, result) = work(Outlets { starts, width, free, borrow: PhantomData });
        assert!(outlets.is_full() && rows.is_multiple_of(width));
        for lane in lanes {
            if let Outlet::Slots(slots) = lane {
                slots.written += rows;
            }
        }
        result
    }

    /// The squares that have no results yet.
    #[inline(always)]
    pub(crate) fn free<V: Lane>(&self) -> Range<usize> {
        assert!(V::WIDTH == self.width);
        self.free.clone()
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    /// Writes the results of the first free square, or of the last.
    #[inline(always)]
    pub(crate) fn push<V: Lane, const FIRST: bool>(&mut self, square: Square<V>) {
        const { assert!(size_of::<V>() == V::WIDTH * 8) };
        assert!(V::WIDTH == self.width && !self.is_full());
        let row = V::WIDTH * if FIRST { self.free.start } else { self.free.end - 1 };
        for (start, values) in self.starts.into_iter().zip(V::turn(square)).take(V::WIDTH) {
            // SAFETY: each of `width` lanes has room for the free squares, and this is one.
            unsafe { start.add(row).cast::<V>().write_unaligned(values) };
        }
        if FIRST { self.free.start += 1 } else { self.free.end -= 1 }
    }
}
