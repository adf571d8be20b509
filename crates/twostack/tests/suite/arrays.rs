//! The array call against the naive reference.

use fastrand::Rng;
use twostack::{Column, Rolling, Stat, Value, Window};

use crate::support::*;

/// No keys, or one or two of text or numbers, with nulls among them.
fn random_keys(rng: &mut Rng, len: usize) -> Vec<Data> {
    let count = pick(rng, &[0, 0, 0, 1, 1, 2]);
    let mut key = || {
        let kinds: [[Value; 2]; 4] = [
            ["".into(), "a".into()],
            [(1_i64 << 60).into(), ((1_i64 << 60) + 1).into()],
            [0.5.into(), (-2.0).into()],
            [true.into(), false.into()],
        ];
        let [a, b] = pick(rng, &kinds);
        let choices = [a.clone(), a.clone(), a.clone(), b, Value::Missing];
        Data::new([a].into_iter().chain((1..len).map(|_| pick(rng, &choices))).collect())
    };
    (0..count).map(|_| key()).collect()
}

/// The rows of each row's window.
fn windows(shape: &Shape, keys: &[Data], len: usize, step: usize) -> Vec<(usize, Vec<usize>)> {
    let window = |row: usize| {
        let same = |&other: &usize| keys.iter().all(|key| key.cells[other] == key.cells[row]);
        (row, shape.members(&(0..len).filter(same).collect::<Vec<_>>(), row))
    };
    (0..len).step_by(step).map(window).collect()
}

fn grouped<'a>(shape: &'a Shape, keys: &'a [Data], len: usize) -> Rolling<'a> {
    keys.iter().fold(shape.rolling(0..len), |rolling, key| rolling.by(key.column(0..len)))
}

fn check(rng: &mut Rng, seed: u64, shape: &Shape, flavour: Flavour, step: usize) {
    let len = shape.ticks.len();
    let (table, keys, nulls) =
        (Table::random(rng, flavour, len), random_keys(rng, len), rng.bool());
    let (rolling, cases) = (grouped(shape, &keys, len).step(step).nulls(nulls), table.cases());
    let requests: Vec<_> = cases.iter().map(|case| table.request(case, 0..len)).collect();
    let outputs = match rng.bool() {
        true => rolling.compute_all(&requests).unwrap(),
        false => requests.chunks(1).flat_map(|one| rolling.compute_all(one).unwrap()).collect(),
    };
    let windows = windows(shape, &keys, len, step);
    for (case, output) in cases.iter().zip(outputs) {
        assert_eq!(output.len(), windows.len());
        for ((row, members), got) in windows.iter().zip(output.iter()) {
            let wanted = shape.question(&table, members, *row).answer(case);
            assert!(
                // Text has no NaN to stand for a missing result.
                wanted.admits(&got, nulls || flavour == Flavour::Text),
                "seed {seed}, {case:?} of {flavour:?} over {}, row {row}: {got:?} is not {wanted:?}",
                shape.window()
            );
        }
    }
}

#[test]
fn every_statistic_over_every_kind_of_window() {
    for (seed, mut rng) in seeds(1200) {
        let (len, step) = (rng.usize(1..70), pick(&mut rng, &[1, 1, 1, 2, 7]));
        let shape = Shape::random(&mut rng, len, false);
        check(&mut rng, seed, &shape, Flavour::cycle(seed), step);
    }
}

#[test]
fn every_statistic_over_wide_windows() {
    for (seed, mut rng) in seeds(18) {
        let offset = pick(&mut rng, &[0, 0, -300, 7, 1500]);
        let length = match seed % 9 {
            0 => Length::Fixed(9000, offset),
            1 => Length::Expanding(offset),
            kind => {
                let widths = [10_u64.pow(18), 100, 1023, 1024, 1025, 1281, 2050];
                Length::Rows(widths[kind as usize - 2], offset)
            }
        };
        let len = rng.usize(3000..4500);
        let shape = Shape::around(&mut rng, length, len, false);
        check(&mut rng, seed, &shape, Flavour::WIDE[seed as usize % 4], 199);
    }
}

#[test]
fn a_users_aggregate_sees_each_windows_rows_in_order() {
    for (seed, mut rng) in seeds(1500) {
        let (len, step) = (rng.usize(1..90), pick(&mut rng, &[1, 1, 3]));
        let (shape, keys) = (Shape::random(&mut rng, len, false), random_keys(&mut rng, len));
        let present: Vec<_> = (0..len).map(|_| rng.u8(..8) != 0).collect();
        let label = |row: usize| present[row].then(|| Concat::label(row));
        let got = grouped(&shape, &keys, len).step(step).aggregate_with(&Concat, len, label);
        let wanted = windows(&shape, &keys, len, step).into_iter().map(|(_, members)| {
            Concat::of(members.into_iter().filter(|&row| present[row]), shape.least())
        });
        assert_eq!(got.unwrap(), wanted.collect::<Vec<_>>(), "seed {seed}: {}", shape.window());
    }
}

#[test]
fn a_users_aggregate_takes_three_combines_a_row() {
    let (mut rng, len) = (Rng::with_seed(1), 4000);
    Concat::take_combines();
    let lengths = [1, 2, 10, 1024, 1500].map(|count| Length::Rows(count, 0));
    for length in lengths.into_iter().chain([Length::Fixed(400, 0), Length::Expanding(0)]) {
        let shape = Shape::around(&mut rng, length, len, false);
        shape.rolling(0..len).aggregate(&Concat, &vec![""; len]).unwrap();
        let combines = Concat::take_combines();
        assert!((len..=3 * len).contains(&combines), "{}: {combines}", shape.window());
    }
}

#[test]
fn several_series_give_what_each_gives_alone() {
    for (seed, mut rng) in seeds(150) {
        let (len, count, step) = (rng.usize(1..40), rng.usize(1..11), rng.usize(1..4));
        let (mut shape, keys) = (Shape::random(&mut rng, len, false), random_keys(&mut rng, len));
        shape.first_row %= 7;
        let table = Table::random(&mut rng, Flavour::cycle(seed), len * count);
        let rolling = grouped(&shape, &keys, len).step(step);
        // Bounds that jump are added in an order that depends on the other series.
        let is_anchored = !matches!(shape.length, Length::Bounds(..));
        let is_exact =
            |case: &Case| !case.merges() || ["count", "argmin", "last"].contains(&case.stat.name());
        for case in table.cases().into_iter().filter(|case| is_anchored || is_exact(case)) {
            let each = |series| table.compute(&rolling, &case, series * len..(series + 1) * len);
            let together = table.compute(&rolling.clone().series_len(len), &case, 0..len * count);
            let alone: Vec<_> = (0..count).flat_map(each).collect();
            assert_bits(&together, &alone, (seed, &case));
        }
    }
}

#[test]
fn result_types_follow_the_input_type() {
    let columns: [Column<'_>; 5] =
        [(&[1.0]).into(), (&[1_f32]).into(), (&[1_i8]).into(), (&[1_u16]).into(), (&[true]).into()];
    let types = [
        ("count", "Int Int Int Int Int", "Int Int Int Int Int"),
        ("sum", "Float Float32 Int UInt Int", "Float Float32 Float Float Float"),
        ("max", "Float Float32 Int UInt Bool", "Float Float32 Float Float Float"),
        ("median", "Float Float32 Float Float Float", "Float Float32 Float Float Float"),
        ("argmin", "Int Int Int Int Int", "Float Float Float Float Float"),
        ("any", "Bool Bool Bool Bool Bool", "Float Float Float Float Float"),
    ];
    for (name, with_nulls, without) in types {
        for (nulls, wanted) in [(true, with_nulls), (false, without)] {
            let kinds = columns.clone().map(|column| {
                let output =
                    Rolling::new(rows(1)).nulls(nulls).compute(name.parse().unwrap(), column);
                format!("{:?}", output.unwrap().get(0)).split('(').next().unwrap().to_owned()
            });
            assert_eq!(kinds.join(" "), wanted, "{name}");
        }
    }
}

#[test]
fn empty_input_gives_empty_output() {
    for (_, mut rng) in seeds(40) {
        let (shape, table) =
            (Shape::random(&mut rng, 0, false), Table::random(&mut rng, Flavour::Int, 1));
        for case in table.cases() {
            assert_eq!(table.compute(&shape.rolling(0..0), &case, 0..0), []);
            assert_eq!(table.compute(&shape.rolling(0..0).by(&[0; 0]), &case, 0..0), []);
        }
    }
}

#[test]
fn a_quantile_is_read_as_its_shortest_decimal() {
    let values: Vec<i32> = (0..=100).collect();
    for percent in 0..=100 {
        for side in ["lower", "higher"] {
            let stat =
                Stat::quantile(f64::from(percent) / 100.0).unwrap().set("interpolation", side);
            let output = Rolling::new(Window::expanding()).compute(stat.unwrap(), &values).unwrap();
            assert_eq!(output.get(100), Value::Float(percent.into()));
        }
    }
}
