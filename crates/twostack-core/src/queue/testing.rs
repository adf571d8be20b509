//! What the unit tests of the windows share.

use alloc::collections::VecDeque;

use crate::Aggregate;

/// Concatenation, which shows any entry that is lost, repeated or out of place.
#[derive(Clone, Debug)]
pub struct Concat;

impl Aggregate for Concat {
    type Input = str;
    type State = String;
    type Output = String;

    fn empty(&self) -> String {
        String::new()
    }

    fn unit(&self, input: &str) -> String {
        input.to_owned()
    }

    fn combine(&self, older: &String, newer: &String) -> String {
        older.clone() + newer
    }

    fn finalize(&self, state: &String) -> String {
        state.clone()
    }
}

/// One call on a first-in, first-out window.
enum Call {
    Push(String),
    Pop,
}

/// Random calls, in stretches that grow the window, hold it steady or drain it.
fn random_calls(seed: u64) -> Vec<Call> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut calls = Vec::new();
    while calls.len() < 1_000 {
        let push_percent = [0, 30, 50, 70, 100][rng.usize(..5)];
        for _ in 0..rng.usize(1..80) {
            let is_push = rng.u8(..100) < push_percent;
            calls.push(if is_push { Call::Push(format!("{},", calls.len())) } else { Call::Pop });
        }
    }
    calls
}

/// Makes random calls on a new window and on a naive one. `check` compares the two after each.
pub fn follow_a_naive_window<W>(
    new: fn(Concat) -> W,
    push: fn(&mut W, &str),
    pop: fn(&mut W) -> bool,
    check: fn(&W, &[String]),
) {
    for seed in 0..20 {
        let (mut window, mut naive) = (new(Concat), VecDeque::new());
        for call in random_calls(seed) {
            match call {
                Call::Push(word) => {
                    push(&mut window, &word);
                    naive.push_back(word);
                }
                Call::Pop => assert_eq!(pop(&mut window), naive.pop_front().is_some()),
            }
            check(&window, naive.make_contiguous());
        }
    }
}

/// Asserts that each of `totals` runs from the entry at its own position to the end of `entries`.
pub fn assert_suffix_totals<'a>(totals: impl Iterator<Item = &'a String>, entries: &[String]) {
    let whole = entries.concat();
    let mut start = 0;
    for (position, total) in totals.enumerate() {
        assert_eq!(total, &whole[start..]);
        start += entries[position].len();
    }
}
