//! The measured error of the sketches, on values and on panes.

use fastrand::Rng;
use twostack::aggregates::{ApproxDistinct, ApproxQuantile};
use twostack::live::{Every, HoppingWindow, Row};
use twostack::{Aggregate, Rolling, Stat, Value};

use crate::support::*;

/// The results of one sketch at every 500th row of a window of 2,000: from the array call, and
/// then from panes and from the aggregate, which must agree with it.
fn hops<A: Aggregate<Input = f64>>(stat: Stat, aggregate: A, values: &[f64]) -> Vec<f64>
where
    A::Output: Into<Value>,
{
    let array = Rolling::new(rows(2000)).compute(stat.clone(), values).unwrap().into_floats();
    let mut panes = HoppingWindow::new(stat, rows(2000), Every::Rows(500)).unwrap();
    let hopped = values.iter().flat_map(|&value| panes.push(Row::new(value)).unwrap()).skip(3);
    let compare = |((_, hop), end): ((_, Value), usize)| {
        let units = values[end - 2000..end].iter().map(|value| aggregate.unit(value));
        let sketch = units.fold(aggregate.empty(), |all, unit| aggregate.combine(&all, &unit));
        let whole = aggregate.finalize(&sketch).into();
        assert_eq!([hop.to_f64(), whole.to_f64()], [Some(array[end - 1]); 2]);
        array[end - 1]
    };
    hopped.zip((2000..).step_by(500)).map(compare).collect()
}

#[test]
fn hyperloglog_gives_one_estimate_however_it_is_merged() {
    let values: Vec<f64> = (0..6000).map(|row| f64::from(row % 1500)).collect();
    for precision in [4, 12, 18] {
        let stat = Stat::approx_distinct().precision(precision).unwrap();
        let estimates = hops(stat, ApproxDistinct::new(precision).unwrap(), &values);
        let slack = 3.0 * 1.04 / f64::from(1 << precision).sqrt();
        assert_eq!(estimates, [estimates[0]; 9]);
        assert!((estimates[0] / 1500.0 - 1.0).abs() < slack, "{precision}: {estimates:?}");
    }
}

#[test]
fn ddsketch_is_within_its_accuracy_across_zero_and_all_magnitudes() {
    let mut rng = Rng::with_seed(0);
    let mut draw =
        || pick(&mut rng, &[-1.0, -1.0, 0.0, 1.0, 1.0]) * 10_f64.powf(rng.f64() * 600.0 - 300.0);
    let values: Vec<f64> = (0..5000).map(|_| draw()).collect();
    for accuracy in [0.5, 0.01, 1e-6] {
        for percent in [0, 1, 25, 50, 75, 99, 100] {
            let q = percent as f64 / 100.0;
            let stat = Stat::approx_quantile(q).unwrap().accuracy(accuracy).unwrap();
            let estimates = hops(stat, ApproxQuantile::new(q, accuracy).unwrap(), &values);
            assert_eq!(estimates.len(), 7);
            for (estimate, window) in estimates.into_iter().zip(values.windows(2000).step_by(500)) {
                let mut window = window.to_vec();
                let exact = *window.select_nth_unstable_by(percent * 1999 / 100, f64::total_cmp).1;
                assert!(
                    (estimate - exact).abs() <= accuracy * exact.abs(),
                    "{estimate} for {exact}"
                );
            }
        }
    }
}

#[test]
fn hyperloglogs_of_two_precisions_merge_at_the_lower() {
    let sketch = |precision, items: std::ops::Range<u64>| {
        let counter = ApproxDistinct::<u64>::new(precision).unwrap();
        items.fold(counter.empty(), |all, item| counter.combine(&all, &counter.unit(&item)))
    };
    for (low, high, count) in [(4, 14, 300), (10, 11, 20), (10, 11, 3000), (12, 18, 500)] {
        let [coarse, fine] = [low, high].map(|it| ApproxDistinct::<u64>::new(it).unwrap());
        let wanted = coarse.finalize(&sketch(low, 0..2 * count));
        let (a, b) = (sketch(low, 0..count), sketch(high, count..2 * count));
        for counter in [&coarse, &fine] {
            assert_eq!(counter.finalize(&counter.combine(&a, &b)), wanted, "{low}, {high}");
            assert_eq!(counter.finalize(&counter.combine(&b, &a)), wanted, "{low}, {high}");
        }
        assert_eq!(coarse.finalize(&b), fine.finalize(&b));
    }
}
