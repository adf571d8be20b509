//! Two lanes on NEON, which every 64-bit Arm CPU has.

use std::arch::aarch64::*;

use super::{Lane, Square, arithmetic, in_registers};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Neon<const UNMASKED: bool = false>(float64x2_t);

arithmetic!(Neon: Add add vaddq_f64, Sub sub vsubq_f64, Mul mul vmulq_f64, Div div vdivq_f64);

// SAFETY: the type is a transparent wrapper of a vector of `WIDTH` floats.
unsafe impl<const UNMASKED: bool> Lane for Neon<UNMASKED> {
    type Mask = uint64x2_t;
    type Unmasked = Neon<true>;
    const WIDTH: usize = 2;
    const UNMASKED: bool = UNMASKED;

    in_registers! {
        fn add_bits(self, other: Self) -> Self {
            let (a, b) = (vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(other.0));
            Self(vreinterpretq_f64_u64(vaddq_u64(a, b)))
        }
        fn splat(value: f64) -> Self { Self(vdupq_n_f64(value)) }
        fn sqrt(self) -> Self { Self(vsqrtq_f64(self.0)) }
        fn abs(self) -> Self { Self(vabsq_f64(self.0)) }
        fn max(self, other: Self) -> Self { Self(vmaxq_f64(self.0, other.0)) }
        fn min(self, other: Self) -> Self { Self(vminq_f64(self.0, other.0)) }
        fn lt(self, other: Self) -> uint64x2_t { vcltq_f64(self.0, other.0) }
        fn eq(self, other: Self) -> uint64x2_t { vceqq_f64(self.0, other.0) }
        fn same_bits(self, other: Self) -> uint64x2_t {
            vceqq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(other.0))
        }
        fn and(a: uint64x2_t, b: uint64x2_t) -> uint64x2_t { vandq_u64(a, b) }
        fn everywhere() -> uint64x2_t { vdupq_n_u64(u64::MAX) }
        fn is_everywhere(mask: uint64x2_t) -> bool { vminvq_u32(vreinterpretq_u32_u64(mask)) != 0 }
        fn in_order(self, other: Self) -> (Self, Self) {
            (Self(vminq_f64(self.0, other.0)), Self(vmaxq_f64(self.0, other.0)))
        }
        fn select(mask: uint64x2_t, yes: Self, no: Self) -> Self {
            Self(vbslq_f64(mask, yes.0, no.0))
        }
        fn shifted(self, earlier: Self, _by: usize) -> Self { Self(vextq_f64::<1>(earlier.0, self.0)) }
        fn square_onto(self, sum: Self) -> Self { Self(vfmaq_f64(sum.0, self.0, self.0)) }
        fn transpose(square: Square<Self>) -> Square<Self> {
            let ([a, b, ..], mut transposed) = (square, square);
            (transposed[0].0, transposed[1].0) = (vzip1q_f64(a.0, b.0), vzip2q_f64(a.0, b.0));
            transposed
        }
    }
}
