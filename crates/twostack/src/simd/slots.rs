//! Result vectors that several threads fill without their being zeroed first.
//!
//! Zeroing would cost a fifth of the time of the cheapest kernels.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{LANES, Lane, Octet};
use crate::Result;

/// A part of a vector, filled from left to right.
pub(crate) struct Slots<'a, T> {
    free: &'a mut [MaybeUninit<T>],
    /// How many slots of this part are written, and where to report that.
    written: usize,
    total: &'a AtomicUsize,
}

impl<T: Copy> Slots<'_, T> {
    /// Appends `convert` of each of `values`.
    #[inline(always)]
    pub(crate) fn extend<U: Copy>(&mut self, values: &[U], convert: impl Fn(U) -> T) {
        for (slot, &value) in self.free[self.written..][..values.len()].iter_mut().zip(values) {
            slot.write(convert(value));
        }
        self.written += values.len();
    }

    /// Appends `convert` of the first lane of `rows`, then of the second, and so on. There must be
    /// at least eight rows.
    #[inline(always)]
    pub(crate) fn extend_by_lane<V: Lane>(&mut self, rows: &[Octet], convert: impl Fn(f64) -> T) {
        assert!(rows.len() >= LANES);
        let slots = &mut self.free[self.written..][..LANES * rows.len()];
        for row in (0..rows.len()).step_by(LANES) {
            // The last square overlaps the one before it.
            let row = row.min(rows.len() - LANES);
            let mut lanes = [Octet::default(); LANES];
            Octet::transpose::<V>(&rows[row..].as_chunks().0[0], lanes.each_mut());
            for (lane, values) in lanes.iter().enumerate() {
                for (slot, &value) in
                    slots[lane * rows.len() + row..][..LANES].iter_mut().zip(&values.0)
                {
                    slot.write(convert(value));
                }
            }
        }
        self.written += slots.len();
    }

    /// Where the next value will go, and the size of one.
    pub(crate) fn next_address(&self) -> (usize, usize) {
        (self.free[self.written..].as_ptr().addr(), size_of::<T>())
    }
}

impl<T> Drop for Slots<'_, T> {
    fn drop(&mut self) {
        self.total.fetch_add(self.written, Ordering::Release);
    }
}

/// Makes `count` vectors, each cut at `parts`, which must tile `0..len`. `fill` gets the slots of
/// each vector, part by part, and must fill them all.
pub(crate) fn fill_in_parts<T: Copy, R>(
    count: usize,
    parts: &[Range<usize>],
    fill: impl FnOnce(Vec<Vec<Slots<'_, T>>>) -> Result<R>,
) -> Result<(Vec<Vec<T>>, R)> {
    let len = parts.iter().map(Range::len).sum();
    let total = AtomicUsize::new(0);
    let mut vectors: Vec<Vec<T>> = (0..count).map(|_| Vec::with_capacity(len)).collect();
    let slots = vectors.iter_mut().map(|vector| {
        let mut rest = &mut vector.spare_capacity_mut()[..len];
        ask_for_huge_pages(rest);
        let cut = |part: &Range<usize>| {
            let free;
            (free, rest) = std::mem::take(&mut rest).split_at_mut(part.len());
            Slots { free, written: 0, total: &total }
        };
        parts.iter().map(cut).collect()
    });
    let result = fill(slots.collect())?;
    assert_eq!(total.load(Ordering::Acquire), count * len, "a kernel left results unwritten");
    for vector in &mut vectors {
        // SAFETY: the parts are disjoint and none can report more slots than it has, so the
        // assertion shows that all `len` slots of every vector were written.
        unsafe { vector.set_len(len) };
    }
    Ok((vectors, result))
}

/// Fresh memory in small pages takes longer to fault in than the kernels take to fill it.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    /// A multiple of every page size in use.
    const PAGE: usize = 1 << 16;
    let bytes = size_of_val(memory);
    if bytes >= 1 << 22 {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skip = start.addr().wrapping_neg() % PAGE;
        let (start, bytes) = (start.wrapping_add(skip), (bytes - skip) / PAGE * PAGE);
        // SAFETY: the range lies inside `memory`, and this advice changes no contents. A kernel
        // that refuses it only leaves the pages small.
        unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_memory: &mut [MaybeUninit<T>]) {}
