//! What `TwoStack`, `DabaLite` and `OutOfOrder` promise their callers: results, costs and panics.

use std::cell::Cell;
use std::rc::Rc;

use twostack::{Aggregate, DabaLite, OutOfOrder, TwoStack};

use crate::support::{Concat, panics};

/// A sum that counts its combines.
#[derive(Default)]
struct Sum {
    combines: Cell<usize>,
}

impl Aggregate for Sum {
    type Input = i64;
    type State = i64;
    type Output = i64;

    fn empty(&self) -> i64 {
        0
    }
    fn unit(&self, input: &i64) -> i64 {
        *input
    }
    fn combine(&self, older: &i64, newer: &i64) -> i64 {
        self.combines.update(|count| count + 1);
        older + newer
    }
    fn finalize(&self, state: &i64) -> i64 {
        *state
    }
}

/// An aggregate whose states all share one `Rc`, which therefore counts them.
struct Census(Rc<()>);

impl Census {
    fn states_alive(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }
}

impl Aggregate for Census {
    type Input = ();
    type State = Rc<()>;
    type Output = ();

    fn empty(&self) -> Rc<()> {
        self.0.clone()
    }
    fn unit(&self, _: &()) -> Rc<()> {
        self.0.clone()
    }
    fn combine(&self, _: &Rc<()>, _: &Rc<()>) -> Rc<()> {
        self.0.clone()
    }
    fn finalize(&self, _: &Rc<()>) {}
}

/// The mean length of some words, and the words in capitals.
fn mean_length_and_capitals() -> impl Aggregate<Input = str, Output = (f64, String)> {
    let letters = Sum::default().map_input(|word: &str| word.len() as i64);
    let words = Sum::default().map_input(|_: &str| 1);
    let mean = (letters, words).map_output(|(letters, words)| letters as f64 / words as f64);
    (mean, Concat.map_input(str::to_uppercase))
}

macro_rules! first_in_first_out_tests {
    ($module:ident, $window:ident) => {
        mod $module {
            use super::*;

            #[test]
            fn gives_the_worked_example() {
                let mut window = $window::new(Sum::default());
                let mut results = vec![window.eval()];
                for value in 1..=10 {
                    window.push(&value);
                    if window.len() > 4 {
                        window.pop();
                    }
                    results.push(window.eval());
                }
                while window.pop() {
                    results.push(window.eval());
                }
                assert_eq!(results, [0, 1, 3, 6, 10, 14, 18, 22, 26, 30, 34, 27, 19, 10, 0]);
            }

            #[test]
            fn takes_tuples_and_adapters() {
                let mut window = $window::new(mean_length_and_capitals());
                ["gone", "to", "sea"].into_iter().for_each(|word| window.push(word));
                window.pop();
                assert_eq!(window.eval(), (2.5, "TOSEA".to_owned()));
            }

            #[test]
            fn a_panic_at_any_point_of_any_call_changes_nothing() {
                let mut rng = fastrand::Rng::with_seed(1);
                let mut window = $window::new(Concat);
                let mut undisturbed = window.clone();
                let mut caught = 0;
                for row in 0..1_500 {
                    let push_share = if row % 150 < 70 { 6 } else { 2 };
                    let choice = rng.u8(..9);
                    let call = |window: &mut $window<Concat>| match choice {
                        8 => drop(window.eval()),
                        _ if choice < push_share => window.push(&row.to_string()),
                        _ => drop(window.pop()),
                    };
                    let mut fuse = 0;
                    while panics(fuse, || call(&mut window)) {
                        assert_eq!(format!("{window:?}"), format!("{undisturbed:?}"));
                        fuse += 1;
                    }
                    caught += fuse;
                    call(&mut undisturbed);
                    assert_eq!(window.eval(), undisturbed.eval());
                }
                assert!(caught > 1_500);
            }

            #[test]
            fn keeps_no_state_of_a_dropped_entry() {
                let mut window = $window::new(Census(Rc::new(())));
                (0..3_000).for_each(|_| window.push(&()));
                while window.pop() {
                    assert!(window.aggregate().states_alive() <= window.len() + 2);
                }
            }
        }
    };
}

first_in_first_out_tests!(two_stack, TwoStack);
first_in_first_out_tests!(daba_lite, DabaLite);

#[test]
fn two_stack_takes_at_most_three_combines_a_row() {
    for width in [1, 2, 7, 1_000] {
        let mut window = TwoStack::new(Sum::default());
        for rows in 1..=5_000 {
            window.push(&1);
            if window.len() > width {
                window.pop();
            }
            assert_eq!(window.eval(), rows.min(width) as i64);
            assert!(window.aggregate().combines.get() <= 3 * rows);
        }
    }
}

#[test]
fn daba_lite_bounds_the_combines_of_every_call() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut window = DabaLite::new(Sum::default());
    let (mut oldest, mut next) = (0, 0);
    let [mut most_in_push, mut most_in_pop, mut most_in_eval] = [0; 3];
    for push_percent in [50, 100, 70, 50, 30, 0, 50] {
        for _ in 0..10_000 {
            if rng.u8(..100) < push_percent {
                window.push(&next);
                next += 1;
                most_in_push = most_in_push.max(window.aggregate().combines.take());
            } else {
                oldest += i64::from(window.pop());
                most_in_pop = most_in_pop.max(window.aggregate().combines.take());
            }
            assert_eq!(window.eval(), (oldest + next - 1) * (next - oldest) / 2);
            most_in_eval = most_in_eval.max(window.aggregate().combines.take());
        }
    }
    assert_eq!([most_in_push, most_in_pop, most_in_eval], [3, 2, 1]);
}

mod out_of_order {
    use super::*;

    /// A window with a 1 at each of `times`, and no combines counted yet.
    fn ones(times: impl IntoIterator<Item = i64>) -> OutOfOrder<i64, Sum> {
        let mut window = OutOfOrder::new(Sum::default());
        times.into_iter().for_each(|time| window.insert(time, &1));
        window.aggregate().combines.take();
        window
    }

    /// The mean combines of an insert `distance` entries from the newest end and an eviction.
    fn combines_a_round(len: i64, distance: i64) -> f64 {
        let mut window = ones((0..len - distance).chain(i64::MAX - distance..i64::MAX));
        let rounds = len.max(2_000);
        for round in 0..rounds {
            window.insert(len - distance + round, &1);
            window.evict_through(&round);
        }
        let combines = window.aggregate().combines.take();
        assert_eq!(window.eval(), len);
        assert!(window.aggregate().combines.get() <= 1);
        combines as f64 / rounds as f64
    }

    #[test]
    fn gives_the_worked_example() {
        let mut window = OutOfOrder::new(Sum::default());
        let mut results = vec![window.eval()];
        for time in 1..=14 {
            if time <= 10 {
                window.insert(time, &time);
            }
            window.evict_through(&(time - 4));
            results.push(window.eval());
        }
        assert_eq!(results, [0, 1, 3, 6, 10, 14, 18, 22, 26, 30, 34, 27, 19, 10, 0]);
    }

    #[test]
    fn takes_tuples_and_adapters_and_times_that_are_not_copy() {
        let mut window = OutOfOrder::new(mean_length_and_capitals());
        for (time, word) in [("09:30", "sea"), ("08:00", "gone"), ("09:00", "to")] {
            window.insert(time.to_owned(), word);
        }
        window.evict_through(&"08:59".to_owned());
        assert_eq!(window.eval(), (2.5, "TOSEA".to_owned()));
    }

    #[test]
    fn rounds_in_order_take_constant_combines() {
        for len in [1, 5, 9, 60, 1_000, 30_000] {
            let combines = combines_a_round(len, 0);
            assert!(combines <= 6.0, "{combines} combines in a window of {len}");
        }
    }

    #[test]
    fn combines_grow_with_the_log_of_the_distance() {
        for distance in [4, 64, 1_024, 8_192] {
            let combines = combines_a_round(16_384, distance);
            let bound = 6.0 + 5.0 * f64::from(distance.ilog2());
            assert!(combines <= bound, "{combines} combines at a distance of {distance}");
        }
    }

    #[test]
    fn combines_do_not_grow_with_the_window() {
        for distance in [4, 64] {
            let [small, large] = [512, 32_768].map(|len| combines_a_round(len, distance));
            assert!(large <= small * 1.1, "{small} and {large} at a distance of {distance}");
        }
    }

    #[test]
    fn a_bulk_eviction_takes_logarithmic_combines() {
        let mut window = ones(0..50_000);
        for time in [0, 10, 1_000, 20_000, 49_000, 49_998, 49_999] {
            window.evict_through(&time);
            let combines = window.aggregate().combines.take();
            assert!(combines <= 80, "{combines} combines to evict through {time}");
            assert_eq!((window.eval(), window.len() as i64), (49_999 - time, 49_999 - time));
        }
    }

    #[test]
    fn keeps_no_state_of_an_evicted_entry() {
        let mut window = OutOfOrder::new(Census(Rc::new(())));
        (0..3_000).for_each(|time| window.insert(time, &()));
        window.evict_through(&2_998);
        assert!(window.aggregate().states_alive() <= 2);
    }
}
