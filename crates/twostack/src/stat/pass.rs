//! The list of all states, so that an engine can compile its loops for each.

use super::comoments::Comoments;
use super::counter::Counter;
use super::drawdown::Drawdown;
use super::edge::Edge;
use super::ewm::{ByRows, ByTime, Recursive};
use super::extremes::{Extreme, Position};
use super::kernel::{Finisher, Inputs, Kernel, Visitor};
use super::moments::Moments;
use super::product::Product;
use super::runs::Runs;
use super::sums::Total;
use super::tally::Tally;
use super::time_weighted::TimeWeighted;
use super::weighted::Weighted;
use super::wma::Ramp;

/// A state that is in the list at the end of this file.
pub(super) trait Listed: Kernel {
    fn pass(self, finishers: Vec<Self::Finisher>) -> Pass;
}

macro_rules! states {
    ($($name:ident: $kernel:ty,)+) => {
        /// One state and some of its finishers: what one pass over the rows can compute.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum Pass {
            $($name($kernel, Vec<<$kernel as Kernel>::Finisher>),)+
        }

        $(impl Listed for $kernel {
            fn pass(self, finishers: Vec<Self::Finisher>) -> Pass {
                Pass::$name(self, finishers)
            }
        })+

        impl Pass {
            /// Appends the finishers of `other` if it has the same state, and says whether it has.
            /// Each result keeps the bits that it has alone.
            pub(crate) fn join(&mut self, other: &Self) -> bool {
                match (self, other) {
                    $((Self::$name(own, all), Self::$name(other, more)) if own == other => {
                        all.extend(more);
                        true
                    })+
                    _ => false,
                }
            }

            /// Hands `visitor` the finishers, and the smallest state that serves them all.
            pub(crate) fn visit<W: Visitor>(&self, visitor: W) -> W::Output {
                match self {
                    $(Self::$name(kernel, finishers) => kernel.visit_smallest(finishers, visitor),)+
                }
            }

            pub(crate) fn inputs(&self) -> Inputs {
                match self {
                    $(Self::$name(..) => <$kernel>::INPUTS,)+
                }
            }

            /// The fewest values with which every finisher has a result.
            pub(crate) fn fewest(&self) -> u64 {
                match self {
                    $(Self::$name(_, all) => all.iter().fold(0, |most, one| one.fewest().max(most)),)+
                }
            }

            /// Whether any of its results reads the window's frame.
            pub(crate) fn uses_frame(&self) -> bool {
                match self {
                    $(Self::$name(_, all) => all.iter().any(|one| one.uses_frame()),)+
                }
            }

            /// Whether any of its results is about the current row.
            pub(crate) fn uses_current(&self) -> bool {
                match self {
                    $(Self::$name(_, all) => all.iter().any(|one| one.uses_current()),)+
                }
            }
        }
    };
}

impl Pass {
    /// Whether the vector loops for row windows can compute all its results.
    pub(crate) fn is_swept(&self) -> bool {
        struct IsSwept;

        impl Visitor for IsSwept {
            type Output = bool;

            fn visit<K: Kernel>(self, _: K, finishers: &[K::Finisher]) -> bool {
                K::SWEPT && (K::READS_FIRST || !finishers.iter().any(|one| one.uses_frame()))
            }
        }

        self.visit(IsSwept)
    }
}

states! {
    Tally: Tally,
    Total: Total<false>,
    Squares: Total<true>,
    Product: Product,
    Weighted: Weighted,
    Least: Extreme<false>,
    Greatest: Extreme<true>,
    WhereLeast: Position<false>,
    WhereGreatest: Position<true>,
    Edge: Edge,
    Moments: Moments,
    Comoments: Comoments,
    Trend: Comoments<8, true>,
    Drawdown: Drawdown,
    Runs: Runs,
    Increase: Counter<7>,
    Rate: Counter<11>,
    Ramp: Ramp,
    TimeWeighted: TimeWeighted,
    MeanByRows: ByRows<6>,
    VarianceByRows: ByRows<10>,
    PairByRows: ByRows<15>,
    RecursiveMean: Recursive<10>,
    RecursiveVariance: Recursive<14>,
    RecursivePair: Recursive<19>,
    MeanByTime: ByTime<9>,
    VarianceByTime: ByTime<13>,
    PairByTime: ByTime<18>,
}
