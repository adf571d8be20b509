//! Covariance, correlation and slope, on the pivots that [`moments`](super::moments) explains.

use super::moments::{per_spread, scatter};
use super::{Kernel, Pivot, Sample, commutative};
use crate::simd::Lane;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Relation {
    /// With its delta degrees of freedom.
    Covariance(u32),
    Correlation,
    /// Of x on y.
    Slope,
    /// The slope of x on the row's position.
    Trend,
}

/// State: count; the pivots of x and y; the sums of dx, dy, dx dy, dy^2 and dx^2; the two excesses.
/// Of the first eight, those after the first `N` are left at zero: a covariance needs 6, a slope 7.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comoments<const N: usize>(pub Relation);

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
    fn unpack([n, x_pivot, y_pivot, x, y, xy, yy, xx, x_excess, y_excess]: [V; 10]) -> Self {
        Self {
            n,
            x_pivot: Pivot(x_pivot, x_excess),
            y_pivot: Pivot(y_pivot, y_excess),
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

impl<const N: usize> Comoments<N> {
    #[inline(always)]
    fn ddof(&self) -> u32 {
        if let Relation::Covariance(ddof) = self.0 { ddof } else { 1 }
    }

    #[inline(always)]
    fn add<V: Lane>(&self, state: [V; 10], sample: &Sample<V>) -> [V; 10] {
        let mut sums = Sums::unpack(state);
        let y = if self.paired() {
            Pivot(sample.y, sample.y_excess)
        } else {
            Pivot(sample.at, V::zero())
        };
        let dx = sums.x_pivot.admit(sums.n, Pivot(sample.x, sample.x_excess), sample);
        let dy = sums.y_pivot.admit(sums.n, y, sample);
        sums.plus(sample.count(), [dx, dy, dx * dx, dy * dy, dx * dy]).pack::<N>()
    }
}

impl<const N: usize> Kernel for Comoments<N> {
    type State<V: Lane> = [V; 10];
    const FLOAT_FIELDS: usize = N;
    const PIVOTS: usize = 2;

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
        if !self.paired() {
            // A whole step keeps the pivot a position, so no bit depends on where counting began.
            let rounder = V::splat(1.5 / f64::EPSILON);
            y_step = (y_step + rounder) - rounder;
        }
        let (dx, dy) = (sums.x_pivot.advance(sums.x / n), sums.y_pivot.advance(y_step));
        sums.shifted(dx, dy).pack::<N>()
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, state: [V; 10], _: &Sample<V>) -> V {
        let Sums { n, x, y, xx, yy, xy, .. } = Sums::unpack(state);
        let cross = n * xy - x * y;
        // The last term is zero, or NaN after an infinity.
        let cross = if V::TAME { cross } else { cross + (x + y) * V::zero() };
        // `N` tells the relations apart as the loops are compiled.
        match N {
            6 => cross / (n * (n - V::splat(self.ddof().into()))),
            7 => per_spread(cross, scatter(n, y, yy)),
            _ => {
                let r = per_spread(cross, (scatter(n, x, xx) * scatter(n, y, yy)).sqrt());
                r.at_least(V::splat(-1.0)).at_most(V::splat(1.0))
            }
        }
    }

    fn fewest(&self) -> u64 {
        u64::from(self.ddof()) + 1
    }

    #[inline(always)]
    fn paired(&self) -> bool {
        N != 7 || !matches!(self.0, Relation::Trend)
    }

    #[inline(always)]
    fn origin_field(&self) -> Option<usize> {
        (!self.paired()).then_some(2)
    }
}
