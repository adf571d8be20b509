//! The public aggregates keep the laws, and agree with the reference.

use std::fmt::Debug;

use twostack::aggregates::*;
use twostack::{Aggregate, TwoStack, Value, laws};

use crate::support::*;

/// `input` makes a row's number and its two values into what the aggregate takes.
fn check<A: Aggregate<Output: Debug + Clone + Into<Value>> + Clone, T>(
    aggregate: A,
    name: &'static str,
    input: fn(u64, f64, f64) -> T,
) where
    T: std::borrow::Borrow<A::Input>,
{
    for (seed, mut rng) in seeds(20) {
        let table =
            Table::random(&mut rng, [Flavour::Prices, Flavour::Awkward][seed as usize % 2], 12);
        let float = |data: &Data, row: usize| data.cells[row].to_f64().unwrap_or(f64::NAN);
        let sample = |row| input(row as u64, float(&table.x, row), float(&table.y, row));
        let samples: Vec<_> = (0..12).map(sample).collect();
        let close = |a: &A::Output, b: &A::Output| {
            let (a, b): (Value, Value) = (a.clone().into(), b.clone().into());
            let near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-9 * a.abs().max(1.0);
            same_bits(&a, &b) || a.to_f64().zip(b.to_f64()).is_some_and(near)
        };
        assert_eq!(laws::check(&aggregate, &samples, close), Ok(()), "{name}, seed {seed}");

        let mut queue = TwoStack::new(aggregate.clone());
        for (current, sample) in samples.iter().enumerate() {
            queue.push(sample.borrow());
            assert!(current < 6 || queue.pop());
            let members = &Vec::from_iter(current.saturating_sub(5)..=current);
            let question =
                Question { table: &table, members, current, least: 0, propagate: false, origin: 0 };
            question.answer(&Case::new(name)).check(&queue.eval().into(), (name, seed, current));
        }
    }
}

#[test]
fn aggregates_of_one_value() {
    let x = |_, x, _| x;
    check(Count, "count", x);
    check(Sum, "sum", x);
    check(Mean, "mean", x);
    check(Rms, "rms", x);
    check(Product, "product", x);
    check(Min, "min", x);
    check(Max, "max", x);
    check(First, "first", x);
    check(Last, "last", x);
    check(Var::default(), "var", x);
    check(Std::ddof(0), "std ddof=0", x);
    check(Skew::default(), "skew", x);
    check(Kurt::bias(true), "kurt bias=true", x);
    check(MaxDrawdown, "max_drawdown", x);
    check(ApproxQuantile::new(0.3, 0.02).unwrap(), "approx_quantile q=0.3 accuracy=0.02", x);
    check(ApproxDistinct::<f64>::new(12).unwrap(), "approx_distinct", x);
    check(Any, "any", |_, x, _| x.abs() > 0.0);
    check(All, "all", |_, x, _| x != 0.0);
}

#[test]
fn aggregates_of_pairs() {
    let (placed, pair) = (|row, x, _| (row, x), |_, x, y| (x, y));
    check(ArgMin, "argmin", placed);
    check(ArgMax, "argmax", placed);
    check(WeightedMean, "weighted_mean paired", pair);
    check(Cov::default(), "cov paired", pair);
    check(Corr, "corr paired", pair);
    check(Slope, "slope paired", pair);
}

#[test]
fn an_aggregate_may_be_borrowed_or_boxed() {
    fn last_two(aggregate: impl Aggregate<Input = str, Output = String>) -> String {
        let mut queue = TwoStack::new(aggregate);
        ["a", "b", "c"].into_iter().for_each(|word| queue.push(word));
        queue.pop();
        queue.eval()
    }
    let chosen: Box<dyn Aggregate<Input = str, State = String, Output = String>> = Box::new(Concat);
    assert_eq!([last_two(&*chosen), last_two(chosen)], ["bc"; 2]);
}
