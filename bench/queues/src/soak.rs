//! A live window after 100,000,000 pushes: its memory, and whether its sums have drifted.

use std::collections::VecDeque;
use std::time::Instant;

use twostack::live::{LiveWindow, Row};
use twostack::{Stat, Value, Window};

const PUSHES: u64 = 100_000_000;
const WIDTH: usize = 10_000;

/// The resident memory, where Linux tells it.
fn resident() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("?").trim().to_owned()
}

pub fn print() -> twostack::Result<()> {
    let mut window = LiveWindow::new(Stat::sum(), Window::rows(WIDTH as u64)?.min_periods(1))?;
    let (mut rng, mut held, mut exact, mut wrong) =
        (fastrand::Rng::with_seed(2), VecDeque::new(), 0_i128, 0);
    println!(
        "A live sum of {WIDTH} rows, on values of every size up to 2^70, against exact integers.\n"
    );
    println!(
        "| Pushes | Sums not correctly rounded | Rows held | Resident memory | ns a push, check included |"
    );
    println!("| ---: | ---: | ---: | ---: | ---: |");
    let start = Instant::now();
    for pushed in 1..=PUSHES {
        let value = i128::from(rng.i32(..)) << rng.u32(..40);
        held.push_back(value);
        exact += value - if held.len() > WIDTH { held.pop_front().unwrap_or(0) } else { 0 };
        wrong += u64::from(window.push(Row::new(value as f64))? != Value::Float(exact as f64));
        if [PUSHES / 100, PUSHES].contains(&pushed) {
            let nanos = start.elapsed().as_nanos() / u128::from(pushed);
            println!("| {pushed} | {wrong} | {} | {} | {nanos} |", window.rows_held(), resident());
        }
    }
    assert_eq!(wrong, 0, "the sum drifted");
    Ok(())
}
