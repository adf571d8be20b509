//! Each structure under test, as a first-in, first-out window of float64 maxima.

use moving_min_max::MovingMax;
use sliding_window_aggregation::SWAg;
use twostack::{Aggregate, DabaLite, OutOfOrder, TwoStack};

/// The comparison that `moving_min_max` makes, so that every contender does the same work.
fn larger(older: f64, newer: f64) -> f64 {
    if older > newer { older } else { newer }
}

pub struct Max;

impl Aggregate for Max {
    type Input = f64;
    type State = f64;
    type Output = f64;

    fn empty(&self) -> f64 {
        f64::NEG_INFINITY
    }
    fn unit(&self, input: &f64) -> f64 {
        *input
    }
    fn combine(&self, older: &f64, newer: &f64) -> f64 {
        larger(*older, *newer)
    }
    fn finalize(&self, state: &f64) -> f64 {
        *state
    }
}

/// The library's own maximum, which also skips NaN, orders the zeros and counts its values.
pub fn built_in_max() -> impl Aggregate<Input = f64, Output = f64> {
    twostack::aggregates::Max.map_output(|max| max.unwrap_or(f64::NAN))
}

/// The adapters are always inlined, so that each crate is timed as if it were called directly.
pub trait Contender {
    fn push(&mut self, row: usize, value: f64);
    fn pop(&mut self, row: usize);
    fn eval(&self) -> f64;
}

macro_rules! in_order_contender {
    ($window:ident) => {
        impl<A: Aggregate<Input = f64, Output = f64>> Contender for $window<A> {
            #[inline(always)]
            fn push(&mut self, _: usize, value: f64) {
                self.push(&value);
            }
            #[inline(always)]
            fn pop(&mut self, _: usize) {
                self.pop();
            }
            #[inline(always)]
            fn eval(&self) -> f64 {
                self.eval()
            }
        }
    };
}

in_order_contender!(TwoStack);
in_order_contender!(DabaLite);

impl Contender for OutOfOrder<usize, Max> {
    #[inline(always)]
    fn push(&mut self, row: usize, value: f64) {
        self.insert(row, &value);
    }
    #[inline(always)]
    fn pop(&mut self, row: usize) {
        self.evict_through(&row);
    }
    #[inline(always)]
    fn eval(&self) -> f64 {
        self.eval()
    }
}

/// Version 0.1.0 gives wrong answers: between flips, `pop_front` drops a value but not its total.
/// It is timed all the same, though that omission saves it work.
pub fn swag() -> impl Contender {
    SWAg::new(larger)
}

impl<F: Fn(f64, f64) -> f64> Contender for SWAg<f64, F> {
    #[inline(always)]
    fn push(&mut self, _: usize, value: f64) {
        self.push_back(value);
    }
    #[inline(always)]
    fn pop(&mut self, _: usize) {
        self.pop_front();
    }
    #[inline(always)]
    fn eval(&self) -> f64 {
        self.fold_all().unwrap_or(f64::NEG_INFINITY)
    }
}

impl Contender for MovingMax<f64> {
    #[inline(always)]
    fn push(&mut self, _: usize, value: f64) {
        self.push(value);
    }
    #[inline(always)]
    fn pop(&mut self, _: usize) {
        self.pop();
    }
    #[inline(always)]
    fn eval(&self) -> f64 {
        self.max().copied().unwrap_or(f64::NEG_INFINITY)
    }
}

#[test]
fn the_swag_crate_still_counts_a_popped_value() {
    let mut window = swag();
    [3.0, 2.0, 1.0].into_iter().enumerate().for_each(|(row, value)| window.push(row, value));
    window.pop(0);
    window.pop(1);
    assert_eq!(window.eval(), 2.0, "only 1.0 is left; if this fails, the crate has been fixed");
}
