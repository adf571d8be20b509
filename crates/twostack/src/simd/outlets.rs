//! Carries results from the lanes to memory, a square at a time, in registers.

use std::marker::PhantomData;
use std::ops::Range;

use super::{LANES, Lane, Slots, Square};

/// Where one lane's results go.
pub(crate) enum Outlet<'a, 's> {
    Doubles(&'a mut Slots<'s, f64>),
    Singles(&'a mut Slots<'s, f32>),
    /// Beside lanes of singles, it is only scratch.
    Spare(&'a mut [f64]),
}

/// Room for the same number of results from each lane, filled from either end.
///
/// The invariant lifetime ties it to one call of [`fill`](Self::fill).
pub(crate) struct Outlets<'a> {
    starts: [*mut u8; LANES],
    singles: bool,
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
        let singles = lanes.iter().any(|lane| matches!(lane, Outlet::Singles(_)));
        let mut starts = [std::ptr::null_mut(); LANES];
        for (start, lane) in starts[..lanes.len()].iter_mut().zip(lanes.iter_mut()) {
            *start = match lane {
                Outlet::Doubles(slots) => {
                    assert!(!singles);
                    slots.memory[slots.written..][..rows].as_mut_ptr().cast()
                }
                Outlet::Singles(slots) => slots.memory[slots.written..][..rows].as_mut_ptr().cast(),
                Outlet::Spare(spare) => spare[..rows].as_mut_ptr().cast(),
            };
        }
        let (width, free) = (lanes.len(), 0..rows / lanes.len());
        let (outlets, result) = work(Outlets { starts, singles, width, free, borrow: PhantomData });
        assert!(outlets.is_full() && rows.is_multiple_of(width));
        for lane in lanes {
            match lane {
                Outlet::Doubles(slots) => slots.written += rows,
                Outlet::Singles(slots) => slots.written += rows,
                Outlet::Spare(_) => {}
            }
        }
        result
    }

    /// Whether it is for float64.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        !self.singles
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
        let square = V::transpose(square);
        if self.singles {
            for (start, values) in self.starts[..V::WIDTH].iter().zip(&square) {
                let singles = values.singles();
                // SAFETY: each of `width` lanes has room for the free squares, and this is one.
                unsafe {
                    start
                        .cast::<f32>()
                        .add(row)
                        .copy_from_nonoverlapping(singles.as_ptr(), V::WIDTH)
                };
            }
        } else {
            for (start, &values) in self.starts[..V::WIDTH].iter().zip(&square) {
                // SAFETY: likewise, and no lane is of singles.
                unsafe { start.cast::<f64>().add(row).cast::<V>().write_unaligned(values) };
            }
        }
        if FIRST { self.free.start += 1 } else { self.free.end -= 1 }
    }
}
