//! The lane trait, and its scalar form.

use std::ops::{Add, Div, Mul, Sub};

use super::Octet;

/// How many stretches of a series the array kernels work on at once, on every back end.
pub(crate) const LANES: usize = 8;

/// Some float64 values that go through the same operations side by side.
pub(crate) trait Lane:
    Copy
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// A truth value for each lane.
    type Mask: Copy;
    /// How many values. It divides [`LANES`].
    const WIDTH: usize;
    /// Whether values come with an excess (see [`Number`](crate::number::Number)).
    const EXACT: bool = false;

    fn splat(value: f64) -> Self;
    /// Reads the `part`th run of `WIDTH` values.
    fn load(from: &Octet, part: usize) -> Self;
    fn store(self, to: &mut Octet, part: usize);
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    /// The greater, with -0 less than +0. Neither side may be NaN.
    fn max(self, other: Self) -> Self;
    /// The lesser, by the same rule.
    fn min(self, other: Self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn same_bits(self, other: Self) -> Self::Mask;
    fn and(a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn everywhere() -> Self::Mask;
    fn is_everywhere(mask: Self::Mask) -> bool;
    /// The lesser and the greater of two values that are neither NaN nor zero.
    fn in_order(self, other: Self) -> (Self, Self);
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// Writes `from[i][j]` to `to[j][i]`.
    #[inline(always)]
    fn transpose(from: [&[f64; LANES]; LANES], to: [&mut [f64; LANES]; LANES]) {
        for (column, row) in to.into_iter().enumerate() {
            *row = from.map(|values| values[column]);
        }
    }

    /// The position of the set bit of `word` that has `rank` set bits below it.
    #[inline(always)]
    fn nth_set_bit(word: u64, rank: u32) -> u32 {
        let (mut position, mut rank) = (0, rank);
        for half in [32, 16, 8, 4, 2, 1] {
            let below = ((word >> position) & ((1 << half) - 1)).count_ones();
            let above = u32::from(rank >= below).wrapping_neg();
            position += half & above;
            rank -= below & above;
        }
        position
    }

    /// How many of `counts` are no more than `limit`.
    #[inline(always)]
    fn count_at_most(counts: &[i32; 16], limit: i32) -> usize {
        counts.iter().map(|&count| u32::from(count <= limit)).sum::<u32>() as usize
    }

    /// Adds `change` to the counts after the one at `index`.
    #[inline(always)]
    fn add_after(counts: &mut [i32; 16], index: usize, change: i32) {
        for (position, count) in counts.iter_mut().enumerate() {
            *count += if position as i32 > index as i32 { change } else { 0 };
        }
    }

    /// How many of `ticks`, which are in order, are less than `limit`.
    #[inline(always)]
    fn count_less(ticks: &[i64; 8], limit: i64) -> usize {
        ticks.iter().map(|&tick| usize::from(tick < limit)).sum()
    }

    /// Asks for the cache line at `address`, which need not be valid.
    #[inline(always)]
    fn prefetch(_address: usize) {}

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    #[inline(always)]
    fn is_zero(self) -> Self::Mask {
        self.eq(Self::zero())
    }

    /// True where the value is not NaN.
    #[inline(always)]
    fn is_number(self) -> Self::Mask {
        self.eq(self)
    }

    /// The value where `mask` holds, and zero elsewhere.
    #[inline(always)]
    fn only(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, Self::zero())
    }
}

/// One lane. With `EXACT`, integers beyond 2^53 keep their low digits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar<const EXACT: bool>(pub f64);

pub(crate) type Float = Scalar<false>;
pub(crate) type Exact = Scalar<true>;

macro_rules! operators {
    ($($trait:ident $method:ident),+) => {$(
        impl<const EXACT: bool> $trait for Scalar<EXACT> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )+};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<const EXACT: bool> Lane for Scalar<EXACT> {
    type Mask = bool;
    const WIDTH: usize = 1;
    const EXACT: bool = EXACT;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn load(from: &Octet, part: usize) -> Self {
        Self(from.0[part])
    }

    #[inline(always)]
    fn store(self, to: &mut Octet, part: usize) {
        to.0[part] = self.0;
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        // The two picks differ only for zeros of both signs, where `&` clears the sign.
        let pick = |a: f64, b: f64| if a > b { a } else { b }.to_bits();
        Self(f64::from_bits(pick(self.0, other.0) & pick(other.0, self.0)))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        let pick = |a: f64, b: f64| if a < b { a } else { b }.to_bits();
        Self(f64::from_bits(pick(self.0, other.0) | pick(other.0, self.0)))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> bool {
        self.0 < other.0
    }

    #[inline(always)]
    fn eq(self, other: Self) -> bool {
        self.0 == other.0
    }

    #[inline(always)]
    fn same_bits(self, other: Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }

    #[inline(always)]
    fn and(a: bool, b: bool) -> bool {
        a & b
    }

    #[inline(always)]
    fn everywhere() -> bool {
        true
    }

    #[inline(always)]
    fn is_everywhere(mask: bool) -> bool {
        mask
    }

    #[inline(always)]
    fn in_order(self, other: Self) -> (Self, Self) {
        if other.0 < self.0 { (other, self) } else { (self, other) }
    }

    #[inline(always)]
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }
}
