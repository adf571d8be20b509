//! Slices of [`F64x8`] as floats and as vectors, and squares of them.

use super::{F64x8, LANES, Lane};

impl F64x8 {
    pub(crate) fn flatten(vectors: &[Self]) -> &[f64] {
        // SAFETY: an `F64x8` is `repr(C)` and exactly eight floats, with no padding.
        unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * LANES) }
    }

    pub(crate) fn flatten_mut(vectors: &mut [Self]) -> &mut [f64] {
        // SAFETY: as for `flatten`, and the borrow is exclusive.
        unsafe {
            std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), vectors.len() * LANES)
        }
    }

    /// How many to give each of several runs of `len` floats. An odd number keeps the runs in
    /// different cache sets.
    pub(crate) fn apart(len: usize) -> usize {
        len.div_ceil(LANES) | 1
    }

    /// Makes room for at least `len` floats.
    pub(crate) fn grow(memory: &mut Vec<Self>, len: usize) {
        memory.resize(memory.len().max(len.div_ceil(LANES)), Self::default());
    }

    /// The same memory as vectors of any width.
    #[inline(always)]
    pub(crate) fn vectors<V: Lane>(memory: &[Self]) -> &[V] {
        let len = memory.len() * (LANES / V::WIDTH);
        // SAFETY: a lane type is `WIDTH` floats, and needs no more alignment than this type has.
        unsafe { std::slice::from_raw_parts(memory.as_ptr().cast(), len) }
    }

    #[inline(always)]
    pub(crate) fn vectors_mut<V: Lane>(memory: &mut [Self]) -> &mut [V] {
        let len = memory.len() * (LANES / V::WIDTH);
        // SAFETY: as for `vectors`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), len) }
    }

    #[inline(always)]
    pub(crate) fn transpose<V: Lane>(from: &[Self; LANES], to: [&mut Self; LANES]) {
        for down in 0..LANES / V::WIDTH {
            for across in 0..LANES / V::WIDTH {
                let mut lanes = [&[][..]; LANES];
                for (lane, row) in lanes.iter_mut().zip(&from[down * V::WIDTH..]) {
                    *lane = &row.0[across * V::WIDTH..];
                }
                for (index, row) in V::gather(lanes)[..V::WIDTH].iter().enumerate() {
                    row.store(to[across * V::WIDTH + index], down);
                }
            }
        }
    }

    /// Puts each lane of `rows`, which are whole squares, at the start of its own eighth of `runs`.
    #[inline(always)]
    pub(crate) fn untranspose<V: Lane>(rows: &[Self], runs: &mut [Self]) {
        let squares = rows.as_chunks::<LANES>().0;
        let mut runs = runs.chunks_exact_mut(runs.len() / LANES);
        let [a, b, c, d, e, f, g, h] =
            std::array::from_fn(|_| &mut runs.next().unwrap_or_default()[..squares.len()]);
        for (i, square) in squares.iter().enumerate() {
            Self::transpose::<V>(
                square,
                [
                    &mut a[i], &mut b[i], &mut c[i], &mut d[i], &mut e[i], &mut f[i], &mut g[i],
                    &mut h[i],
                ],
            );
        }
    }
}
