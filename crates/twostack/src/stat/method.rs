//! How a statistic is computed, and the type of its result.

use super::order::Order;
use super::pass::Pass;
use super::regression::{Fit, OfFit};
use crate::value::Type;

#[derive(Clone)]
pub(crate) enum Method {
    /// By merging states.
    Kernel(Pass),
    /// By keeping the values in order.
    Order(Order),
    /// By counting each value: exactly, or in a HyperLogLog of the given precision.
    Distinct(Option<u8>),
    /// By counting each value, and keeping the commonest on top.
    Mode,
    /// By merging the states of a regression, whose size depends on its columns.
    Regression(Fit, OfFit),
}

impl Method {
    /// Whether the result is about the current row.
    pub(crate) fn uses_current(&self) -> bool {
        match self {
            Self::Kernel(pass) => pass.uses_current(),
            Self::Order(order) => matches!(order, Order::Rank(_)),
            Self::Regression(_, result) => *result == OfFit::Residual,
            Self::Distinct(_) | Self::Mode => false,
        }
    }

    /// The fewest values that give a result.
    pub(crate) fn least(&self, yields: Yields, min_periods: u64) -> u64 {
        match self {
            _ if yields == Yields::Count => 0,
            Self::Kernel(pass) => pass.fewest().max(min_periods),
            Self::Regression(fit, _) => fit.fewest().max(min_periods),
            Self::Order(_) | Self::Distinct(_) | Self::Mode => min_periods.max(1),
        }
    }
}

/// How the type of a result follows from the type of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yields {
    Float,
    /// The input's type.
    Same,
    /// The input's type, but an integer for booleans.
    Total,
    /// An integer that is never missing. These statistics take text too.
    Count,
    Position,
    /// A number of rows.
    Rows,
    Bool,
}

impl Yields {
    #[inline]
    pub(crate) fn result(self, input: Type) -> Type {
        match (self, input) {
            (Self::Count | Self::Position | Self::Rows, _) | (Self::Total, Type::Bool) => Type::Int,
            (Self::Bool, _) => Type::Bool,
            (Self::Same | Self::Total, _) | (Self::Float, Type::Float32) => input,
            (Self::Float, _) => Type::Float,
        }
    }
}
