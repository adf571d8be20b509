//! Eight floats on a cache line, and squares of them.

use super::{LANES, Lane};

/// One value from each lane's stretch. A back end with narrower vectors takes it in parts.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Octet(pub [f64; LANES]);

impl Octet {
    pub(crate) fn flatten(octets: &[Self]) -> &[f64] {
        // SAFETY: an `Octet` is `repr(C)` and exactly eight floats, with no padding.
        unsafe { std::slice::from_raw_parts(octets.as_ptr().cast(), octets.len() * LANES) }
    }

    pub(crate) fn flatten_mut(octets: &mut [Self]) -> &mut [f64] {
        // SAFETY: as for `flatten`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(octets.as_mut_ptr().cast(), octets.len() * LANES) }
    }

    #[inline(always)]
    pub(crate) fn transpose<V: Lane>(from: &[Self; LANES], to: [&mut Self; LANES]) {
        let [a, b, c, d, e, f, g, h] = from;
        let from = [&a.0, &b.0, &c.0, &d.0, &e.0, &f.0, &g.0, &h.0];
        let [a, b, c, d, e, f, g, h] = to;
        V::transpose(
            from,
            [&mut a.0, &mut b.0, &mut c.0, &mut d.0, &mut e.0, &mut f.0, &mut g.0, &mut h.0],
        );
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

/// The first rows of squares that cover `rows` rows, of which there are at least eight. All but the
/// first and last, which overlap the others, start on a cache line of the values at `address`.
#[inline(always)]
pub(crate) fn squares<T>(rows: usize, address: *const T) -> impl Iterator<Item = usize> {
    let lead = address.addr() / size_of::<T>() % LANES;
    (0..(rows + lead).div_ceil(LANES))
        .map(move |square| (square * LANES).saturating_sub(lead).min(rows - LANES))
}
