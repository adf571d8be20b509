//! Four lanes on AVX2.

use std::arch::x86_64::*;

use super::{LANES, Lane, Octet, Work, arithmetic, intrinsics};

pub(super) fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn run<W: Work>(work: W) -> W::Output {
    work.run::<Avx2>()
}

#[derive(Clone, Copy)]
struct Avx2(__m256d);

arithmetic!(Avx2: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);

// `nth_set_bit` keeps its default: `pdep` takes hundreds of cycles on AMD's Zen 1 and Zen 2.
impl Lane for Avx2 {
    type Mask = __m256d;
    const WIDTH: usize = 4;

    intrinsics! {
        fn splat(value: f64) -> Self { Self(_mm256_set1_pd(value)) }
        fn load(from: &Octet, part: usize) -> Self {
            Self(_mm256_loadu_pd(from.0[4 * part..][..4].as_ptr()))
        }
        fn store(self, to: &mut Octet, part: usize) {
            _mm256_storeu_pd(to.0[4 * part..][..4].as_mut_ptr(), self.0)
        }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_pd(self.0)) }
        fn abs(self) -> Self { Self(_mm256_andnot_pd(_mm256_set1_pd(-0.0), self.0)) }
        fn max(self, other: Self) -> Self {
            Self(_mm256_and_pd(_mm256_max_pd(self.0, other.0), _mm256_max_pd(other.0, self.0)))
        }
        fn min(self, other: Self) -> Self {
            Self(_mm256_or_pd(_mm256_min_pd(self.0, other.0), _mm256_min_pd(other.0, self.0)))
        }
        fn lt(self, other: Self) -> __m256d { _mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0) }
        fn eq(self, other: Self) -> __m256d { _mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0) }
        fn same_bits(self, other: Self) -> __m256d {
            let (a, b) = (_mm256_castpd_si256(self.0), _mm256_castpd_si256(other.0));
            _mm256_castsi256_pd(_mm256_cmpeq_epi64(a, b))
        }
        fn and(a: __m256d, b: __m256d) -> __m256d { _mm256_and_pd(a, b) }
        fn select(mask: __m256d, yes: Self, no: Self) -> Self {
            Self(_mm256_blendv_pd(no.0, yes.0, mask))
        }
        fn only(self, mask: __m256d) -> Self { Self(_mm256_and_pd(self.0, mask)) }
        fn everywhere() -> __m256d { _mm256_castsi256_pd(_mm256_set1_epi64x(-1)) }
        fn is_everywhere(mask: __m256d) -> bool { _mm256_movemask_pd(mask) == 0b1111 }
        fn in_order(self, other: Self) -> (Self, Self) {
            (Self(_mm256_min_pd(self.0, other.0)), Self(_mm256_max_pd(self.0, other.0)))
        }
        fn count_less(ticks: &[i64; 8], limit: i64) -> usize {
            let limit = _mm256_set1_epi64x(limit);
            let low = _mm256_cmpgt_epi64(limit, _mm256_loadu_si256(ticks.as_ptr().cast()));
            let high = _mm256_cmpgt_epi64(limit, _mm256_loadu_si256(ticks[4..].as_ptr().cast()));
            _mm256_movemask_epi8(_mm256_packs_epi32(low, high)).count_ones() as usize / 4
        }
        fn prefetch(address: usize) { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) }

        // Half-vector loads put each pair in its place, which leaves one shuffle a vector.
        fn transpose(from: [&[f64; LANES]; LANES], to: [&mut [f64; LANES]; LANES]) {
            for row in [0, 4] {
                for column in [0, 2, 4, 6] {
                    let pair = |below: usize| from[row + below][column..].as_ptr();
                    let even = _mm256_loadu2_m128d(pair(2), pair(0));
                    let odd = _mm256_loadu2_m128d(pair(3), pair(1));
                    _mm256_storeu_pd(to[column][row..].as_mut_ptr(), _mm256_unpacklo_pd(even, odd));
                    _mm256_storeu_pd(to[column + 1][row..].as_mut_ptr(), _mm256_unpackhi_pd(even, odd));
                }
            }
        }
    }
}
