//! Covariance, correlation and the least-squares line, from sums of products of deviations from two pivots.

use super::kernel::{Finisher, Inputs, Kernel, Sample, Visitor, commutative, power_of_two};
use super::pivot::{Pivot, per_spread, scatter};
use crate::simd::Lane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfComoments {
    Covariance {
        ddof: u32,
    },
    /// The slope of x on y.
    Slope,
    Correlation,
    /// The line's R squared.
    Determination,
    /// The line's value where y is 0. With `trend`, y is the row's number.
    Intercept {
        trend: bool,
    },
    /// The current row's distance above the line.
    Residual {
        trend: bool,
    },
}

impl OfComoments {
    /// How many leading fields of the state it reads.
    fn fields(self) -> usize {
        match self {
            Self::Covariance { .. } => 6,
            Self::Slope => 7,
            _ => 8,
        }
    }
}

impl Finisher for OfComoments {
    fn fewest(self) -> u64 {
        match self {
            Self::Covariance { ddof } => u64::from(ddof) + 1,
            _ => 2,
        }
    }

    #[inline(always)]
    fn uses_current(self) -> bool {
        matches!(self, Self::Residual { .. })
    }

    #[inline(always)]
    fn uses_frame(self) -> bool {
        matches!(self, Self::Intercept { trend: true } | Self::Residual { trend: true })
    }
}

/// State: count; the pivots of x and y; the sums of dx, dy, dx dy, dy^2 and dx^2; the rounding errors
/// of the pivots. Of the first eight, those after the first `N` are left at zero. With `TREND`, y is
/// the row's position and not a second column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Comoments<const N: usize = 8, const TREND: bool = false>;

#[derive(Clone, Copy)]
struct Sums<V> {
    n: V,
    x_pivot: Pivot<V>,
    y_pivot: Pivot<V>,
    x: V,
    y: V,
    xx: V,
    yy: V,
    xy: V,
}

impl<V: Lane> Sums<V> {
    #[inline(always)]
    fn unpack([n, x_pivot, y_pivot, x, y, xy, yy, xx, x_error, y_error]: [V; 10]) -> Self {
        Self {
            n,
            x_pivot: Pivot(x_pivot, x_error),
            y_pivot: Pivot(y_pivot, y_error),
            x,
            y,
            xx,
            yy,
            xy,
        }
    }

    #[inline(always)]
    fn pack<const N: usize>(self) -> [V; 10] {
        let Self { n, x_pivot, y_pivot, x, y, xx, yy, xy } = self;
        let (yy, xx) = (if N > 6 { yy } else { V::zero() }, if N > 7 { xx } else { V::zero() });
        [n, x_pivot.0, y_pivot.0, x, y, xy, yy, xx, x_pivot.1, y_pivot.1]
    }

    /// The sums as they would be with `dx` and `dy` added to every deviation.
    #[inline(always)]
    fn shifted(self, dx: V, dy: V) -> Self {
        let (x, y) = (self.x + dx * self.n, self.y + dy * self.n);
        let (xx, yy) = (self.xx + (dx * self.x + dx * x), self.yy + (dy * self.y + dy * y));
        Self { x, y, xx, yy, xy: self.xy + (dx * self.y + dy * x), ..self }
    }

    #[inline(always)]
    fn plus(self, n: V, [x, y, xx, yy, xy]: [V; 5]) -> Self {
        let (xx, yy, xy) = (self.xx + xx, self.yy + yy, self.xy + xy);
        Self { n: self.n + n, x: self.x + x, y: self.y + y, xx, yy, xy, ..self }
    }
}

impl<const N: usize, const TREND: bool> Comoments<N, TREND> {
    #[inline(always)]
    fn add<V: Lane>(&self, state: [V; 10], sample: &Sample<V>) -> [V; 10] {
        let mut sums = Sums::unpack(state);
        let y = match TREND {
            true => Pivot(sample.position, V::zero()),
            false => Pivot(sample.y, sample.y_error),
        };
        let dx = sums.x_pivot.admit(sums.n, Pivot(sample.x, sample.x_error), sample);
        let dy = sums.y_pivot.admit(sums.n, y, sample);
        sums.plus(sample.count(), [dx, dy, dx * dx, dy * dy, dx * dy]).pack::<N>()
    }
}

impl<const N: usize, const TREND: bool> Kernel for Comoments<N, TREND> {
    type State<V: Lane> = [V; 10];
    type Finisher = OfComoments;
    const INPUTS: Inputs =
        Inputs { current: N == 8, ..if TREND { Inputs::POSITIONED } else { Inputs::TWO_COLUMNS } };
    const FLOAT_FIELDS: usize = N;
    const PIVOTS: usize = 2;
    const SWEPT: bool = !TREND || N < 8;

    commutative!();

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 10] {
        [V::zero(); 10]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 10], newer: [V; 10]) -> [V; 10] {
        let (mut a, b) = (Sums::unpack(older), Sums::unpack(newer));
        a.x_pivot = a.x_pivot.or(a.n, b.x_pivot);
        a.y_pivot = a.y_pivot.or(a.n, b.y_pivot);
        let b = b.shifted(b.x_pivot.from(a.x_pivot), b.y_pivot.from(a.y_pivot));
        a.plus(b.n, [b.x, b.y, b.xx, b.yy, b.xy]).pack::<N>()
    }

    #[inline(always)]
    fn settle<V: Lane>(&self, state: [V; 10]) -> [V; 10] {
        let mut sums = Sums::unpack(state);
        let n = sums.n.max(V::splat(1.0));
        let mut y_step = sums.y / n;
        if TREND {
            // A whole step keeps the pivot a position, so no bit depends on where counting began.
            let rounder = V::splat(1.5 / f64::EPSILON);
            y_step = (y_step + rounder) - rounder;
        }
        let (dx, dy) = (sums.x_pivot.advance(sums.x / n), sums.y_pivot.advance(y_step));
        sums.shifted(dx, dy).pack::<N>()
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, finisher: OfComoments, state: [V; 10], current: &Sample<V>) -> V {
        let Sums { n, x_pivot, y_pivot, x, y, xx, yy, xy } = Sums::unpack(state);
        let cross = n * xy - x * y;
        // The last term is zero, or NaN after an infinity.
        let cross = if V::UNMASKED { cross } else { cross + (x + y) * V::zero() };
        match finisher {
            OfComoments::Covariance { ddof } => cross / (n * (n - V::splat(ddof.into()))),
            OfComoments::Slope if N >= 7 => per_spread(cross, scatter(n, y, yy)),
            OfComoments::Correlation | OfComoments::Determination if N >= 8 => {
                let r = correlation(cross, scatter(n, x, xx), scatter(n, y, yy));
                // A product of NaNs may have either sign.
                if finisher == OfComoments::Correlation { r } else { (r * r).abs() }
            }
            OfComoments::Intercept { .. } | OfComoments::Residual { .. } if N >= 8 => {
                // Both are a point's distance above the line: the current row's, or the origin's.
                let (zero, is_origin) = (V::zero(), !finisher.uses_current());
                let point = match (is_origin, TREND) {
                    (true, true) => [Pivot(zero, zero), Pivot(current.frame.zero, zero)],
                    (true, false) => [Pivot(zero, zero); 2],
                    (_, true) => [Pivot(current.x, current.x_error), Pivot(current.position, zero)],
                    (_, false) => {
                        [Pivot(current.x, current.x_error), Pivot(current.y, current.y_error)]
                    }
                };
                let (dx, dy) = (point[0].from(x_pivot) - x / n, point[1].from(y_pivot) - y / n);
                let rise = per_spread(cross, scatter(n, y, yy)) * dy;
                let distance = if is_origin { rise - dx } else { dx - rise };
                V::select(distance.is_number(), distance, V::splat(f64::NAN))
            }
            _ => unreachable!("the state has too few fields"),
        }
    }

    #[inline(always)]
    fn fuse<T>(finisher: OfComoments, body: impl FnOnce(OfComoments) -> T) -> Option<T> {
        match finisher {
            OfComoments::Covariance { ddof } if N == 6 => {
                Some(body(OfComoments::Covariance { ddof }))
            }
            OfComoments::Slope if N == 7 => Some(body(OfComoments::Slope)),
            OfComoments::Correlation if N == 8 => Some(body(OfComoments::Correlation)),
            _ => None,
        }
    }

    fn visit_smallest<W: Visitor>(self, finishers: &[OfComoments], visitor: W) -> W::Output {
        match finishers.iter().map(|finisher| finisher.fields()).max() {
            Some(8) if TREND => visitor.visit(Comoments::<8, true>, finishers),
            _ if TREND => visitor.visit(Comoments::<7, true>, finishers),
            Some(8) => visitor.visit(Comoments::<8>, finishers),
            Some(7) => visitor.visit(Comoments::<7>, finishers),
            _ => visitor.visit(Comoments::<6>, finishers),
        }
    }

    #[inline(always)]
    fn origin_field(&self) -> Option<usize> {
        TREND.then_some(2)
    }
}

/// `cross / sqrt(x * y)` within -1 and 1, even where the product of the scatters `x` and `y` would
/// overflow or underflow.
#[inline(always)]
pub(super) fn correlation<V: Lane>(cross: V, x: V, y: V) -> V {
    let (product, limit) = (x * y, power_of_two(1000));
    let in_range = V::and(V::splat(1.0 / limit).lt(product), product.lt(V::splat(limit)));
    let mut r = cross / product.sqrt();
    if !V::is_everywhere(in_range) {
        std::hint::cold_path();
        let (x_scale, y_scale) = (scale(x), scale(y));
        let product = (x * x_scale * x_scale) * (y * y_scale * y_scale);
        r = V::select(in_range, r, per_spread(cross * x_scale * y_scale, product.sqrt()));
    }
    r.at_least(V::splat(-1.0)).at_most(V::splat(1.0))
}

/// A power of two whose square brings a positive `scatter` within 2^-500 to 2^500.
#[inline(always)]
fn scale<V: Lane>(scatter: V) -> V {
    let (limit, step) = (power_of_two(500), power_of_two(300));
    let up = V::select(scatter.lt(V::splat(1.0 / limit)), V::splat(step), V::splat(1.0));
    V::select(V::splat(limit).lt(scatter), V::splat(1.0 / step), up)
}
