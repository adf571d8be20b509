//! Carries rows from memory into the lanes, a square at a time, in registers.

use std::marker::PhantomData;
use std::slice::from_raw_parts;

use super::{LANES, Lane, Square, prefetch};

/// How many rows ahead to fetch in a matrix. Hardware does not, over long strides.
pub(crate) const AHEAD: usize = 32;

/// Values that the lanes can convert as they read them.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Doubles(&'a [f64]),
    Singles(&'a [f32]),
    /// Each must be smaller than [`SMALL`](Self::SMALL).
    Int64(&'a [i64]),
    Int32(&'a [i32]),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Doubles,
    Singles,
    Int64,
    Int32,
}

/// Converts the bits of integers under [`Source::SMALL`] in a way that AVX2 has instructions for.
#[inline(always)]
fn from_small<V: Lane>(bits: V) -> V {
    // What is added to this number's bits is added to its value.
    let carrier = V::splat((3_u64 << 51) as f64);
    carrier.add_bits(bits) - carrier
}

impl Source<'_> {
    pub(crate) const SMALL: u64 = 1 << 51;

    /// Its kind, where its value at `index` is, and the size of one. `len` values must follow.
    #[inline]
    fn locate(self, index: usize, len: usize) -> (Kind, *const u8, usize) {
        match self {
            Self::Doubles(values) => (Kind::Doubles, values[index..][..len].as_ptr().cast(), 8),
            Self::Singles(values) => (Kind::Singles, values[index..][..len].as_ptr().cast(), 4),
            Self::Int32(values) => (Kind::Int32, values[index..][..len].as_ptr().cast(), 4),
            Self::Int64(values) => (Kind::Int64, values[index..][..len].as_ptr().cast(), 8),
        }
    }
}

/// The same number of squares for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Feed<'a> {
    /// Where each vector of the first square is, and the bytes from one square to the next.
    starts: [*const u8; LANES],
    step: usize,
    kind: Kind,
    /// Whether each of those vectors is a lane, and not a row.
    transposes: bool,
    /// What to fetch meanwhile, where the CPU would not: addresses and their step, like `starts`.
    coming: Option<([usize; LANES], usize)>,
    width: usize,
    squares: usize,
    borrow: PhantomData<Source<'a>>,
}

impl<'a> Feed<'a> {
    /// For each lane, `rows` values from its index in `firsts`.
    #[inline]
    pub(crate) fn lanes(source: Source<'a>, firsts: &[usize], rows: usize) -> Self {
        let (mut starts, width) = ([std::ptr::null(); LANES], firsts.len());
        for (start, &first) in starts[..width].iter_mut().zip(firsts) {
            *start = source.locate(first, rows).1;
        }
        let ((kind, _, size), squares) = (source.locate(0, 0), rows / width);
        Self {
            starts,
            step: size * width,
            kind,
            transposes: true,
            coming: None,
            width,
            squares,
            borrow: PhantomData,
        }
    }

    /// For each of `width` lanes, a column of a matrix whose rows start at `first`, `stride` apart.
    #[inline]
    pub(crate) fn matrix(
        source: Source<'a>,
        [first, stride]: [usize; 2],
        width: usize,
        rows: usize,
    ) -> Self {
        let len = rows.saturating_sub(1).saturating_mul(stride).saturating_add(width);
        let (kind, start, size) = source.locate(first, len);
        let starts: [_; LANES] = std::array::from_fn(|row| start.wrapping_add(row * stride * size));
        let (step, squares) = (size * stride * width, rows / width);
        // The cache still holds all of a low matrix's rows when the lanes move on to the next columns.
        let ahead = if rows <= 512 { 128 } else { (AHEAD * stride + width) * size - 1 };
        let coming = Some((starts.map(|start| start.addr().wrapping_add(ahead)), step));
        Self { starts, step, kind, transposes: false, coming, width, squares, borrow: PhantomData }
    }

    /// Has the loops fetch as many values of `size` bytes from each lane's address as they read.
    #[inline]
    pub(crate) fn fetching(self, addresses: [usize; LANES], size: usize) -> Self {
        Self { coming: Some((addresses, size * self.width)), ..self }
    }

    /// Whether it is float64, with each lane's rows together and nothing to fetch.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.transposes && self.kind == Kind::Doubles && self.coming.is_none()
    }

    /// Its first few squares. Calling this before a loop lifts the checks out of it.
    #[inline(always)]
    pub(crate) fn first<V: Lane>(&self, squares: usize) -> Reader<'_> {
        assert!(V::WIDTH == self.width && squares <= self.squares);
        let is_plain = self.is_plain();
        Reader { feed: self, starts: self.starts, is_plain, width: V::WIDTH, squares }
    }
}

/// What a loop keeps at hand of a [`Feed`]. Only plain float64 lanes get registers.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    feed: &'a Feed<'a>,
    starts: [*const u8; LANES],
    is_plain: bool,
    width: usize,
    squares: usize,
}

impl Reader<'_> {
    #[inline(always)]
    pub(crate) fn square<V: Lane>(&self, index: usize) -> Square<V> {
        assert!(V::WIDTH == self.width && index < self.squares);
        /// The values of one of the square's vectors.
        macro_rules! values {
            ($type:ty, $vector:expr, $step:expr) => {
                // SAFETY: the feed was made with `squares` squares of `width` vectors of values of
                // this size, `step` bytes apart, and this is one. Any bits are a valid value.
                unsafe {
                    from_raw_parts(
                        self.starts[$vector].add(index * $step).cast::<$type>(),
                        V::WIDTH,
                    )
                }
            };
        }

        if self.is_plain {
            let mut lanes = [&[][..]; LANES];
            #[expect(clippy::needless_range_loop, reason = "a constant bound unrolls the loop")]
            for lane in 0..V::WIDTH {
                lanes[lane] = values!(f64, lane, 8 * V::WIDTH);
            }
            return V::gather(lanes);
        }
        // The volatile read stops LLVM from hoisting eight pointers out of the loop.
        // SAFETY: the pointer comes from a reference.
        let step = unsafe { (&raw const self.feed.step).read_volatile() };
        let (Feed { kind, transposes, .. }, mut square) = (*self.feed, [V::zero(); LANES]);
        macro_rules! convert {
            ($type:ty, $read:expr) => {
                for which in 0..V::WIDTH {
                    square[which] = $read(values!($type, which, step));
                }
            };
        }
        match kind {
            Kind::Doubles => convert!(f64, V::read),
            Kind::Singles => convert!(f32, V::read_singles),
            Kind::Int32 => convert!(i32, V::read_int32),
            Kind::Int64 =>
            {
                #[expect(clippy::needless_range_loop, reason = "a constant bound unrolls the loop")]
                for which in 0..V::WIDTH {
                    square[which] = from_small(V::read(values!(f64, which, step)));
                }
            }
        }
        if let Some((addresses, step)) = &self.feed.coming {
            for address in &addresses[..V::WIDTH] {
                prefetch(address.wrapping_add(index * step));
            }
        }
        if transposes { V::transpose(square) } else { square }
    }
}
