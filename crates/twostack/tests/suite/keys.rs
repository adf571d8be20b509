//! One key's times never harm another's.

use twostack::live::{KeyedWindow, Row, Rows, Stream};
use twostack::{Column, Features, Result, Stat, TimeUnit, Times, Value};

use crate::support::*;

const START: i64 = 1_741_860_000;
const STRAYS: [i64; 2] = [946_684_800, 4_102_444_800];

fn sums() -> Stream {
    Features::new().times("t").by("key").formulas("s = sum(x, 1m)").unwrap().live().unwrap()
}

fn push(stream: &mut Stream, key: i64, time: i64) -> Result<Value> {
    let row = [Value::Instant(i128::from(time) * 1_000_000_000), key.into(), 1.into()];
    stream.push(&row).map(|results| results[0].clone())
}

#[test]
fn a_stray_time_changes_no_other_result_and_does_not_stop_the_freeing() {
    for (stray, stray_at) in STRAYS.into_iter().flat_map(|stray| [(stray, 0), (stray, 1000)]) {
        let mut stream = sums();
        for row in 0..60_000 {
            if row == stray_at {
                assert_eq!(push(&mut stream, -1, stray), Ok(Value::Int(1)));
            }
            if row == 2000 {
                stream = Stream::from_bytes(&stream.to_bytes()).unwrap();
            }
            assert_eq!(push(&mut stream, row / 2, START + row), Ok(Value::Int(1 + row % 2)));
        }
        assert!(stream.rows_held() < 32_000, "{}", stream.rows_held());
    }
}

#[test]
fn a_row_that_may_need_freed_rows_is_refused_and_a_new_key_never_is() {
    let mut stream = sums();
    (0..20_000).for_each(|row| _ = push(&mut stream, row, START + row).unwrap());
    assert!(stream.rows_held() < 300);
    let mut stream = Stream::from_bytes(&stream.to_bytes()).unwrap();
    assert_refused(push(&mut stream, 5, START + 30), &["sorted", "freed"]);
    assert_refused(
        stream.eval(&[
            Value::Instant(i128::from(START + 30) * 1_000_000_000),
            5.into(),
            Value::Missing,
        ]),
        &["freed"],
    );
    assert_eq!(push(&mut stream, 5, START + 70), Ok(Value::Int(1)));
    for key in 20_000..30_000 {
        assert_eq!(push(&mut stream, key, START), Ok(Value::Int(1)));
    }
}

#[test]
fn rows_sorted_by_key_and_then_time_are_all_taken() {
    let (mut rng, mut stream) = (fastrand::Rng::with_seed(1), sums());
    for key in 0..20_000 {
        let start = START + rng.i64(0..30_000_000);
        for row in 0..3 {
            assert_eq!(push(&mut stream, key, start + 10 * row), Ok(Value::Int(row + 1)));
        }
    }
}

#[test]
fn max_ahead_refuses_a_stray_but_follows_rows_that_agree() {
    let guarded = |stream: Stream| stream.max_ahead("1d".parse().unwrap()).unwrap();
    let mut stream = guarded(sums());
    (0..20).for_each(|row| _ = push(&mut stream, 1, START + row).unwrap());
    for row in 20..50 {
        assert_refused(push(&mut stream, 1, STRAYS[1]), &["2100", "max_ahead"]);
        assert_eq!(push(&mut stream, 1, START + row), Ok(Value::Int(row + 1)));
    }
    let mut after_a_gap = stream.clone();
    let taken = (0..12).map(|row| {
        stream = Stream::from_bytes(&stream.to_bytes()).unwrap();
        push(&mut stream, 1, START + 500_000 + row).is_ok()
    });
    assert_eq!(taken.collect::<Vec<_>>(), [[false; 9].as_slice(), &[true; 3]].concat());
    let times = Vec::from_iter(START + 500_000..START + 500_012);
    let table = twostack::Table::new().column("t", Column::instants(&times, TimeUnit::Seconds));
    assert_eq!(
        after_a_gap.extend(&table.column("key", &[1; 12]).column("x", &[1; 12])).unwrap()[0]
            .get(11),
        12.0.into()
    );

    let mut stream = guarded(sums());
    push(&mut stream, 1, STRAYS[1]).unwrap();
    let results = Vec::from_iter((0..11).map(|row| push(&mut stream, 1, START + row).ok()));
    assert_eq!(results[8..], [None, Some(Value::Int(1)), Some(Value::Int(2))]);
}

#[test]
fn a_keyed_window_counts_keys_at_the_latest_time_but_keeps_their_rows() {
    let mut keyed = KeyedWindow::new(Stat::sum(), lasting("1h")).unwrap();
    keyed.push(b"a", Row::new(5).at(second(START))).unwrap();
    keyed.push(b"b", Row::new(1).at(second(STRAYS[1]))).unwrap();
    assert_eq!(
        (Vec::from_iter(keyed.keys().map(<[u8]>::to_vec)), keyed.eval(b"a")),
        (vec![b"b".to_vec()], Ok(Value::Missing))
    );
    assert_eq!(keyed.eval_at(b"a", second(START + 5)), Ok(Value::Int(5)));
    assert_refused(keyed.eval_at(b"a", second(START - 1)), &["latest row"]);
    assert_eq!(keyed.push(b"a", Row::new(1).at(second(START + 10))), Ok(Value::Int(6)));
}

#[test]
fn extend_meets_max_keys_where_pushes_would() {
    for (seed, mut rng) in seeds(300) {
        let times = Vec::from_iter((0..30).scan(0, |now, _| Some((*now += rng.i64(0..4), *now).1)));
        let keys = Vec::from_iter((0..30).map(|_| rng.char('a'..='f').to_string()));
        let mut keyed = KeyedWindow::new(Stat::count(), lasting("5s")).unwrap().max_keys(4);
        let rows = Rows::new(&times).times(Times::instants(&times, TimeUnit::Seconds));
        let extended =
            keyed.clone().extend(&rows.by(Column::text(&keys))).err().and_then(|error| error.row());
        let refused = (0..30).find(|&row| {
            keyed.push(keys[row].as_bytes(), Row::new(1).at(second(times[row]))).is_err()
        });
        assert_eq!(extended, refused, "seed {seed}");
    }
}
