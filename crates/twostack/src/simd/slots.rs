//! Result vectors that several threads fill without their being zeroed first.
//!
//! Zeroing would cost a fifth of the time of the cheapest kernels.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{LANES, Lane, Octet, squares};
use crate::Result;

/// A part of a vector, filled from left to right.
pub(crate) struct Slots<'a, T> {
    free: &'a mut [MaybeUninit<T>],
    /// How many slots of this part are written, and where to report that.
    written: usize,
    total: &'a AtomicUsize,
    /// While eight runs are being filled side by side: their length, and how much of each is done.
    runs: Option<(usize, usize)>,
}

impl<T: Copy> Slots<'_, T> {
    /// Appends `convert` of each of `values`.
    #[inline(always)]
    pub(crate) fn extend<U: Copy>(&mut self, values: &[U], convert: impl Fn(U) -> T) {
        assert!(self.runs.is_none());
        for (slot, &value) in self.free[self.written..][..values.len()].iter_mut().zip(values) {
            slot.write(convert(value));
        }
        self.written += values.len();
    }

    /// Fills the next eight runs of `run` slots, one from each lane of `rows`, with `convert` of its
    /// values. A run longer than `rows` is continued by the next call. There must be eight rows.
    #[inline(always)]
    pub(crate) fn extend_by_lane<V: Lane>(
        &mut self,
        rows: &[Octet],
        run: usize,
        convert: impl Fn(f64) -> T,
    ) {
        let (open, done) = self.runs.unwrap_or((run, 0));
        assert!(open == run && rows.len() >= LANES);
        let mut runs = self.free[self.written..][..LANES * run].chunks_exact_mut(run);
        let mut runs: [_; LANES] =
            std::array::from_fn(|_| &mut runs.next().unwrap_or_default()[done..][..rows.len()]);
        for row in squares(rows.len(), runs[0].as_ptr()) {
            let mut lanes = [Octet::default(); LANES];
            Octet::transpose::<V>(&rows[row..row + LANES].as_chunks().0[0], lanes.each_mut());
            for (slots, values) in runs.iter_mut().zip(&lanes) {
                for (slot, &value) in slots[row..row + LANES].iter_mut().zip(&values.0) {
                    slot.write(convert(value));
                }
            }
        }
        self.runs = Some((run, done + rows.len())).filter(|&(_, done)| done < run);
        if self.runs.is_none() {
            self.written += LANES * run;
        }
    }

    pub(crate) fn written(&self) -> usize {
        self.written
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
    let mut vectors: Vec<Vec<T>> = (0..count).map(|_| large_vec(len)).collect();
    let slots = vectors.iter_mut().map(|vector| {
        let mut rest = &mut vector.spare_capacity_mut()[..len];
        let cut = |part: &Range<usize>| {
            let free;
            (free, rest) = std::mem::take(&mut rest).split_at_mut(part.len());
            Slots { free, written: 0, total: &total, runs: None }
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

/// An empty vector with room for `len` values, in huge pages if it is large.
pub(crate) fn large_vec<T>(len: usize) -> Vec<T> {
    let mut vector = Vec::with_capacity(len);
    ask_for_huge_pages(vector.spare_capacity_mut());
    vector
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
