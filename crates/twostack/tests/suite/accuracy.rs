//! The promised accuracy at a window of 10,000, with a lone spike on data that sits far from zero.

use fastrand::Rng;
use twostack::Value;
use twostack::live::{Every, HoppingWindow, LiveWindow, Queue};

use crate::support::*;

const WIDTH: usize = 10_000;
const LEN: usize = 2 * WIDTH + 2000;
const CASES: [&str; 6] = ["sum", "var", "skew", "kurt", "cov paired", "corr paired"];

/// Noise of size 1 on `offset`, and one value that is `height` above it.
fn spiked(rng: &mut Rng, offset: f64, height: f64, at: usize) -> Data {
    let grain = (1_u64 << 40) as f64;
    let value =
        |row| offset + (rng.f64() * grain).round() / grain + if row == at { height } else { 0.0 };
    Data::new((0..LEN).map(value).map(Value::Float).collect())
}

/// The result of each row, in each kind of window. Some kinds report only some rows.
fn results(table: &Table, case: &Case) -> [(&'static str, Vec<Option<Value>>); 8] {
    let ticks = Vec::from_iter(0..LEN as i64);
    let by_rows = Shape::new(Length::Rows(WIDTH as u64, 0), Axis::SECONDS, ticks.clone());
    let timed = Shape::new(Length::Fixed(4 * WIDTH as i64, 0), Axis::SECONDS, ticks);
    let (stat, row) = (|| case.stat.clone(), |row| timed.row(table, case, row));
    let array = |shape: &Shape| {
        table.compute(&shape.rolling(0..LEN), case, 0..LEN).into_iter().map(Some).collect()
    };
    let live =
        |mut live: LiveWindow| (0..LEN).map(|at| Some(live.push(row(at)).unwrap())).collect();
    let hopping = |every| {
        let mut hopping = HoppingWindow::new(stat(), by_rows.window(), Every::Rows(every)).unwrap();
        (0..LEN).map(|at| hopping.push(row(at)).unwrap().pop().map(|(_, result)| result)).collect()
    };
    let mut daba = Queue::daba(stat(), timed.nan_policy()).unwrap();
    let slide = |at| {
        daba.push(row(at)).unwrap();
        assert!(at < WIDTH || daba.pop());
        Some(daba.eval().unwrap())
    };
    let late = LiveWindow::new(stat(), timed.window()).unwrap().lateness("1m".parse().unwrap());
    let late = late.unwrap();
    // Each run of eight rows comes backwards, so only its last result is of a whole window.
    let mut backwards = late.clone();
    let reverse = |at| Some(backwards.push(row(at ^ 7)).unwrap()).filter(|_| at % 8 == 7);
    [
        ("rows", array(&by_rows)),
        ("duration", array(&timed)),
        ("live", live(LiveWindow::new(stat(), by_rows.window()).unwrap())),
        ("late, in order", live(late)),
        ("late, out of order", (0..LEN).map(reverse).collect()),
        ("small panes", hopping(10)),
        ("one pane", hopping(WIDTH as u64)),
        ("DABA", (0..LEN).map(slide).collect()),
    ]
}

#[test]
fn a_lone_spike_costs_no_accuracy_wherever_it_falls() {
    // At a flip, at the edges of a chunk and of a run, and far from all of them.
    let places =
        [-1025, -1, 0, 1, 999, 1000, 1024, 1777].map(|place| WIDTH.strict_add_signed(place));
    for ((_, mut rng), at) in seeds(8).zip(places) {
        let (offset, height) =
            pick(&mut rng, &[(0.0, 1e9 + 0.1), (1e9, 1e6), (-1e12, 3e13), (1e6, 1e3)]);
        let table =
            Table { x: spiked(&mut rng, offset, height, at), y: spiked(&mut rng, 1e9, -1e7, at) };
        let ends = [at, at + 1023, 3 * WIDTH / 2 - 1, 2 * WIDTH - 1, at + WIDTH - 1, at + WIDTH];
        for case in CASES.map(Case::new) {
            let results = results(&table, &case);
            for current in ends.map(|end| end.max(WIDTH - 1)) {
                let members = &Vec::from_iter(current + 1 - WIDTH..=current);
                let question = Question {
                    table: &table,
                    members,
                    current,
                    least: 1,
                    propagate: false,
                    origin: 0,
                };
                let wanted = question.answer(&case);
                for (kind, got) in
                    results.iter().filter_map(|(kind, all)| Some((kind, all[current].as_ref()?)))
                {
                    wanted.check(got, (kind, &case, at, current));
                }
            }
        }
    }
}

#[test]
fn a_constant_window_has_no_variance() {
    let constant = Data::new(vec![Value::Float(1e9 + 0.1); LEN]);
    let table = Table { x: constant.clone(), y: constant };
    for (kind, results) in results(&table, &Case::new("var")) {
        assert!(
            results[WIDTH..].iter().flatten().all(|var| same_bits(var, &Value::Float(0.0))),
            "{kind}"
        );
    }
}
