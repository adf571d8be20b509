//! Eight lanes on AVX-512.

use std::arch::x86_64::*;

use super::{F64x8, LANES, Lane, Square, Work, arithmetic, intrinsics};

pub(super) fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn run<W: Work>(work: W) -> W::Output {
    work.run::<Avx512>()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx512<const UNMASKED: bool = false>(__m512d);

arithmetic!(Avx512: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

/// The modes of `vrangepd` that pick one side and keep its sign.
const LESSER: i32 = 0b0100;
const GREATER: i32 = 0b0101;

impl<const UNMASKED: bool> Lane for Avx512<UNMASKED> {
    type Mask = __mmask8;
    type Unmasked = Avx512<true>;
    const WIDTH: usize = 8;
    const UNMASKED: bool = UNMASKED;

    #[inline(always)]
    fn and(a: __mmask8, b: __mmask8) -> __mmask8 {
        a & b
    }

    #[inline(always)]
    fn everywhere() -> __mmask8 {
        u8::MAX
    }

    #[inline(always)]
    fn is_everywhere(mask: __mmask8) -> bool {
        mask == u8::MAX
    }

    intrinsics! {
        fn splat(value: f64) -> Self { Self(_mm512_set1_pd(value)) }
        fn load(from: &F64x8, _part: usize) -> Self { Self(_mm512_loadu_pd(from.0.as_ptr())) }
        fn store(self, to: &mut F64x8, _part: usize) { _mm512_storeu_pd(to.0.as_mut_ptr(), self.0) }
        fn singles(self) -> [f32; LANES] {
            let mut singles = [0.0; LANES];
            _mm256_storeu_ps(singles.as_mut_ptr(), _mm512_cvtpd_ps(self.0));
            singles
        }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_pd(self.0)) }
        fn abs(self) -> Self { Self(_mm512_abs_pd(self.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_range_pd::<GREATER>(self.0, other.0)) }
        fn min(self, other: Self) -> Self { Self(_mm512_range_pd::<LESSER>(self.0, other.0)) }
        fn lt(self, other: Self) -> __mmask8 { _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0) }
        fn eq(self, other: Self) -> __mmask8 { _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0) }
        fn same_bits(self, other: Self) -> __mmask8 {
            _mm512_cmpeq_epi64_mask(_mm512_castpd_si512(self.0), _mm512_castpd_si512(other.0))
        }
        fn select(mask: __mmask8, yes: Self, no: Self) -> Self {
            Self(_mm512_mask_blend_pd(mask, no.0, yes.0))
        }
        fn nth_set_bit(word: u64, rank: u32) -> u32 { _pdep_u64(1 << rank, word).trailing_zeros() }
        fn count_at_most(counts: &[i32; 16], limit: i32) -> usize {
            let counts = _mm512_loadu_epi32(counts.as_ptr());
            _mm512_cmple_epi32_mask(counts, _mm512_set1_epi32(limit)).count_ones() as usize
        }
        fn in_order(self, other: Self) -> (Self, Self) {
            (Self(_mm512_min_pd(self.0, other.0)), Self(_mm512_max_pd(self.0, other.0)))
        }
        fn add_after(counts: &mut [i32; 16], index: usize, change: i32) {
            let before = _mm512_loadu_epi32(counts.as_ptr());
            let after = _mm512_mask_add_epi32(before, 0xfffe << index, before, _mm512_set1_epi32(change));
            _mm512_storeu_epi32(counts.as_mut_ptr(), after)
        }
        fn count_less(ticks: &[i64; 8], limit: i64) -> usize {
            let ticks = _mm512_loadu_epi64(ticks.as_ptr());
            _mm512_cmplt_epi64_mask(ticks, _mm512_set1_epi64(limit)).count_ones() as usize
        }
        fn are_ordered(square: &Square<Self>) -> bool {
            /// The classes of `vfpclasspd` for both kinds of NaN and for -0.
            const UNORDERED: i32 = 0b1000_0101;
            let mut found = 0;
            for row in square {
                found |= _mm512_fpclass_pd_mask::<UNORDERED>(row.0);
            }
            found == 0
        }
        fn square_onto(self, sum: Self) -> Self { Self(_mm512_fmadd_pd(self.0, self.0, sum.0)) }

        // Three rounds, which exchange single values, then pairs, then fours.
        fn transpose(square: Square<Self>) -> Square<Self> {
            let mut singles = [_mm512_setzero_pd(); LANES];
            for row in [0, 2, 4, 6] {
                let (a, b) = (square[row].0, square[row + 1].0);
                singles[row] = _mm512_unpacklo_pd(a, b);
                singles[row + 1] = _mm512_unpackhi_pd(a, b);
            }
            let (mut pairs, mut turned) = (singles, square);
            for row in [0, 1, 4, 5] {
                pairs[row] = _mm512_shuffle_f64x2::<0x88>(singles[row], singles[row + 2]);
                pairs[row + 2] = _mm512_shuffle_f64x2::<0xdd>(singles[row], singles[row + 2]);
            }
            for row in 0..4 {
                let (a, b) = (pairs[row], pairs[row + 4]);
                turned[row].0 = _mm512_shuffle_f64x2::<0x88>(a, b);
                turned[row + 4].0 = _mm512_shuffle_f64x2::<0xdd>(a, b);
            }
            turned
        }
    }
}
