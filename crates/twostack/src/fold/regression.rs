//! The rows of a regression, for the two stacks.

use super::Series;
use crate::number::Number;
use crate::simd::{Lane, Scalar};
use crate::stat::regression::{Fit, MOST_REGRESSORS, fields};

/// Where a regression's state is kept: in an array if its size is known when compiling, and
/// otherwise in a vector.
pub(crate) trait Store<V>: Clone + AsRef<[V]> + AsMut<[V]> {
    /// Room for a value of each column.
    type Spare: AsMut<[V]>;

    fn zeros(len: usize) -> Self;
    fn spare() -> Self::Spare;

    /// `fit`, with its size as a constant if that is known, so that its loops are unrolled.
    fn sized(fit: Fit) -> Fit;
}

impl<V: Lane> Store<V> for Vec<V> {
    type Spare = [V; MOST_REGRESSORS + 1];

    fn zeros(len: usize) -> Self {
        vec![V::zero(); len]
    }

    fn spare() -> Self::Spare {
        [V::zero(); _]
    }

    fn sized(fit: Fit) -> Fit {
        fit
    }
}

impl<V: Lane, const N: usize> Store<V> for [V; N] {
    type Spare = Self;

    #[inline(always)]
    fn zeros(_: usize) -> Self {
        [V::zero(); N]
    }

    #[inline(always)]
    fn spare() -> Self {
        [V::zero(); N]
    }

    #[inline(always)]
    fn sized(mut fit: Fit) -> Fit {
        fit.columns = const {
            let mut columns = 2;
            while fields(columns, V::EXACT) != N {
                columns += 1;
            }
            columns
        };
        fit
    }
}

/// A regression whose states are an `S`, and the number at each row and column of its state.
pub(crate) struct FitSeries<S, F, const EXACT: bool> {
    fit: Fit,
    number: F,
    store: std::marker::PhantomData<S>,
}

impl<S: Store<Scalar<EXACT>>, F: Fn(i64, usize) -> Number, const EXACT: bool>
    FitSeries<S, F, EXACT>
{
    pub(crate) fn new(fit: Fit, number: F) -> Self {
        Self { fit, number, store: std::marker::PhantomData }
    }

    /// A column of a row, with its rounding error.
    #[inline(always)]
    pub(crate) fn cell(&self, row: i64, column: usize) -> [Scalar<EXACT>; 2] {
        let Number { value, rounding_error } = (self.number)(row, column);
        [Scalar(value), Scalar(rounding_error)]
    }
}

impl<S: Store<Scalar<EXACT>>, F: Fn(i64, usize) -> Number, const EXACT: bool> Series
    for FitSeries<S, F, EXACT>
{
    type State = S;

    #[inline(always)]
    fn empty(&self) -> S {
        S::zeros(fields(self.fit.columns, EXACT))
    }

    #[inline(always)]
    fn append(&self, state: &mut S, row: i64) {
        S::sized(self.fit).add(
            state.as_mut(),
            S::spare().as_mut(),
            #[inline(always)]
            |column| self.cell(row, column),
        );
    }

    #[inline(always)]
    fn prepend(&self, state: &S, row: i64) -> S {
        let mut longer = state.clone();
        self.append(&mut longer, row);
        longer
    }

    #[inline(always)]
    fn combine(&self, older: &S, newer: &S) -> S {
        let mut both = newer.clone();
        S::sized(self.fit).merge(both.as_mut(), S::spare().as_mut(), older.as_ref());
        both
    }

    #[inline(always)]
    fn settle(&self, state: &mut S) {
        S::sized(self.fit).settle(state.as_mut(), S::spare().as_mut());
    }
}
