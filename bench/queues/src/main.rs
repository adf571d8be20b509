//! Times twostack's queues beside other crates, and prints Markdown tables.
//!
//! Run `cargo run --release` in this directory, on a quiet machine.

mod contenders;
mod soak;

use std::collections::VecDeque;
use std::hint::black_box;
use std::time::Instant;

use contenders::{Contender, Max, built_in_max, swag};
use moving_min_max::MovingMax;
use twostack::{DabaLite, OutOfOrder, TwoStack};

const WIDTHS: [usize; 2] = [1_024, 65_536];
const ROUNDS: usize = 1 << 21;
const REPEATS: usize = 9;
const LATENCY_WIDTH: usize = 1_000_000;
const LATENCY_REPEATS: usize = 3;

/// `width` values to fill a window, then one for each round.
struct Case {
    width: usize,
    values: Vec<f64>,
    /// The right answers of all rounds, folded by [`digest`].
    expected: u64,
}

/// Folds in one answer, in a way that depends on its bits and its round.
fn digest(so_far: u64, answer: f64) -> u64 {
    so_far.rotate_left(1).wrapping_add(answer.to_bits())
}

impl Case {
    /// Uniform random values. The answers come from a monotonic deque, which no contender uses.
    fn new(width: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let values: Vec<f64> = (0..width + ROUNDS).map(|_| rng.f64()).collect();
        let mut candidates = VecDeque::new();
        let mut expected = 0;
        for (row, &value) in values.iter().enumerate() {
            while candidates.pop_back_if(|earlier| values[*earlier] <= value).is_some() {}
            candidates.push_back(row);
            candidates.pop_front_if(|oldest| *oldest + width <= row);
            if row >= width {
                expected = digest(expected, values[candidates[0]]);
            }
        }
        Self { width, values, expected }
    }
}

/// The mean nanoseconds of a push, a pop and an eval on a full window, and whether every answer
/// was right.
#[inline(never)]
fn time_rounds(mut window: impl Contender, case: &Case) -> (f64, bool) {
    let (fill, rounds) = case.values.split_at(case.width);
    for (row, &value) in fill.iter().enumerate() {
        window.push(row, value);
    }
    let mut answers = 0;
    let start = Instant::now();
    for (round, &value) in black_box(rounds).iter().enumerate() {
        window.push(case.width + round, value);
        window.pop(round);
        answers = digest(answers, window.eval());
    }
    let answers = black_box(answers);
    (start.elapsed().as_secs_f64() * 1e9 / ROUNDS as f64, answers == case.expected)
}

/// The nanoseconds of every single call, from the first push into the empty window.
fn time_calls<W: Contender>(mut window: W, case: &Case) -> Vec<u64> {
    let mut nanos = Vec::with_capacity(case.width + 3 * ROUNDS);
    let mut timed = |call: &mut dyn FnMut(&mut W)| {
        let start = Instant::now();
        call(black_box(&mut window));
        nanos.push(start.elapsed().as_nanos() as u64);
    };
    let mut answers = 0;
    for (row, &value) in case.values.iter().enumerate() {
        timed(&mut |window| window.push(row, value));
        if row >= case.width {
            timed(&mut |window| window.pop(row - case.width));
            timed(&mut |window| answers = black_box(digest(answers, window.eval())));
        }
    }
    assert_eq!(answers, case.expected, "wrong answers");
    nanos
}

type Timer<R> = fn(&Case) -> R;

/// Says whether twostack's own answers were all right.
fn print_throughput() -> bool {
    let contenders: [(&str, Timer<(f64, bool)>); 6] = [
        ("`TwoStack`", |case| time_rounds(TwoStack::new(Max), case)),
        ("`DabaLite`", |case| time_rounds(DabaLite::new(Max), case)),
        ("`OutOfOrder`, in order", |case| time_rounds(OutOfOrder::new(Max), case)),
        ("`TwoStack`, built-in `Max`", |case| time_rounds(TwoStack::new(built_in_max()), case)),
        ("sliding-window-aggregation 0.1.0", |case| time_rounds(swag(), case)),
        ("moving_min_max 1.3.0", |case| time_rounds(MovingMax::new(), case)),
    ];
    let cases = WIDTHS.map(Case::new);
    let mut best = contenders.map(|_| (WIDTHS.map(|_| f64::INFINITY), true));
    for _ in 0..REPEATS {
        for ((_, time), (best, all_right)) in contenders.iter().zip(&mut best) {
            for (case, best) in cases.iter().zip(best) {
                let (nanos, right) = time(case);
                *best = best.min(nanos);
                *all_right &= right;
            }
        }
    }

    println!("One push + pop + eval of a float64 max, in ns; best of {REPEATS} runs.\n");
    println!("| Structure | Window {} | Window {} | Answers |", WIDTHS[0], WIDTHS[1]);
    println!("| --- | ---: | ---: | --- |");
    for ((name, _), ([narrow, wide], all_right)) in contenders.iter().zip(best) {
        let answers = if all_right { "right" } else { "**wrong**" };
        println!("| {name} | {narrow:.2} | {wide:.2} | {answers} |");
    }
    best[..4].iter().all(|(_, all_right)| *all_right)
}

fn print_latency() {
    let contenders: [(&str, Timer<Vec<u64>>); 2] = [
        ("`TwoStack`", |case| time_calls(TwoStack::new(Max), case)),
        ("`DabaLite`", |case| time_calls(DabaLite::new(Max), case)),
    ];
    let case = Case::new(LATENCY_WIDTH);

    println!("Single calls at a window of {LATENCY_WIDTH}, in ns, the clock's own cost included.");
    println!("Each call counts at its best of {LATENCY_REPEATS} identical runs, which removes");
    println!("interruptions. The last column keeps them: it is the worst call of any run.\n");
    println!("| Structure | Median | p99.99 | Worst | Worst, unfiltered |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for (name, time) in contenders {
        let runs = [(); LATENCY_REPEATS].map(|()| time(&case));
        let unfiltered = runs.iter().flatten().copied().fold(0, u64::max);
        let mut best: Vec<u64> = (0..runs[0].len())
            .map(|call| runs.iter().map(|run| run[call]).fold(u64::MAX, u64::min))
            .collect();
        best.sort_unstable();
        let [median, tail, worst] =
            [0.5, 0.9999, 1.0].map(|share| best[((best.len() - 1) as f64 * share) as usize]);
        println!("| {name} | {median} | {tail} | {worst} | {unfiltered} |");
    }
}

fn main() -> twostack::Result<()> {
    soak::print()?;
    println!();
    assert!(print_throughput(), "wrong answers from twostack");
    println!();
    print_latency();
    Ok(())
}
