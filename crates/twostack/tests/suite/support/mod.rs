//! What the topics share: generated data, window definitions and the naive reference.

mod any;
mod concat;
mod data;
pub mod reference;
mod shape;
mod stats;
pub mod weights;

use std::fmt::Debug;

pub use any::AnyWindow;
pub use concat::{Concat, panics};
pub use data::{Data, Flavour, Table};
use fastrand::Rng;
pub use reference::{Expected, Question};
pub use shape::{Axis, Length, Shape};
pub use stats::Case;
use twostack::live::Every;
use twostack::{Result, Time, Value, Window};

/// A generator for each of `count` seeds, with the seed to name in a failure.
pub fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn rows(count: u64) -> Window {
    Window::rows(count).unwrap()
}

pub fn lasting(duration: &str) -> Window {
    Window::duration(duration.parse().unwrap()).unwrap()
}

pub fn every(duration: &str) -> Every {
    Every::Duration(duration.parse().unwrap())
}

pub fn second(count: i64) -> Time {
    Time::Nanos(i128::from(count) * 1_000_000_000)
}

/// Whether two results have one type and the same bits.
pub fn same_bits(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Float32(a), Value::Float32(b)) => a.to_bits() == b.to_bits(),
        _ => a == b,
    }
}

#[track_caller]
pub fn assert_bits(got: &[Value], wanted: &[Value], context: impl Debug) {
    assert_eq!(got.len(), wanted.len(), "{context:?}");
    for (row, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!(same_bits(got, wanted), "row {row}: {got:?} is not {wanted:?}: {context:?}");
    }
}

/// Asserts an error whose message has each of `words`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
