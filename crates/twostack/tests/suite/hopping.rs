//! Hopping and tumbling windows, and queues, against the naive reference.

use fastrand::Rng;
use twostack::live::{Every, HoppingWindow, Queue, Row};
use twostack::{Closed, Duration, NanPolicy, Stat, Time, Value};

use crate::support::*;

/// A window that must be reported: its end, its rows, and the last row pushed before it.
struct Report(Time, Vec<usize>, usize);

fn by_rows(shape: &Shape, every: u64) -> Vec<Report> {
    let all = Vec::from_iter(0..shape.ticks.len());
    let end = |row: usize| shape.first_row + row as u64 + 1;
    let report = |&row: &usize| Report(Time::Int(end(row) as i64), shape.members(&all, row), row);
    all.iter().filter(|&&row| end(row) % every == 0).map(report).collect()
}

/// The windows up to the tick `until` that hold rows, or that are the first to be empty.
fn by_time(shape: &Shape, every: i64, until: i64) -> Vec<Report> {
    let (all, mut reports, mut was_full) = (Vec::from_iter(0..shape.ticks.len()), vec![], false);
    let closed = matches!(shape.closed, Closed::Right | Closed::Both);
    for end in (shape.ticks[0].div_euclid(every)..=until.div_euclid(every)).map(|hop| hop * every) {
        let members = shape.within(&all, end);
        let pushed = shape.ticks.partition_point(|&tick| tick < end + i64::from(closed));
        if std::mem::replace(&mut was_full, !members.is_empty()) || was_full {
            reports.push(Report(shape.time(end), members, pushed - 1));
        }
    }
    reports
}

#[test]
fn each_hop_is_the_naive_window() {
    for (seed, mut rng) in seeds(400) {
        let shape = Shape::random(&mut rng, 50, true);
        let Axis::Instants(_, nanos) = shape.axis else { continue };
        let hop = match shape.length {
            Length::Calendar([0, ..], ..) => pick(&mut rng, &[1800, 3600 * 5, 86_400]),
            Length::Calendar(..) => 86_400 * 3 + 1800,
            _ => rng.i64(1..9),
        };
        let until = shape.ticks[49] + 20 * hop;
        let (every, wanted) = match shape.is_timed() {
            true => (
                Every::Duration(Duration::from_nanos(i128::from(hop) * nanos)),
                by_time(&shape, hop, until),
            ),
            false => (Every::Rows(hop as u64), by_rows(&shape, hop as u64)),
        };
        let table = Table::random(&mut rng, Flavour::cycle(seed), 50);
        for case in table.cases() {
            let mut hopping = HoppingWindow::new(case.stat.clone(), shape.window(), every).unwrap();
            let (mut got, restart) = (vec![], rng.usize(..50));
            for row in 0..50 {
                if shape.is_timed() && rng.u8(..5) == 0 {
                    got.extend(hopping.advance(shape.time(shape.ticks[row] - 1)).unwrap());
                }
                if row == restart {
                    let restored = HoppingWindow::from_bytes(&hopping.to_bytes());
                    hopping = restored.unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
                }
                got.extend(hopping.push(shape.row(&table, &case, row)).unwrap());
            }
            if shape.is_timed() {
                got.extend(hopping.advance(shape.time(until)).unwrap());
            }
            let ends: Vec<_> = got.iter().map(|(end, _)| *end).collect();
            assert_eq!(
                ends,
                Vec::from_iter(wanted.iter().map(|report| report.0)),
                "seed {seed}: {hopping:?}"
            );
            for ((end, got), Report(_, members, current)) in got.iter().zip(&wanted) {
                let wanted = shape.question(&table, members, *current).answer(&case);
                wanted.check(got, (seed, &case, end, &hopping));
            }
        }
    }
}

#[test]
fn memory_follows_the_panes() {
    let table = Table::random(&mut Rng::with_seed(0), Flavour::Prices, 3000);
    let windows = [
        (rows(1000), Every::Rows(100), 11),
        (lasting("1000s"), every("300s"), 9),
        (rows(500), Every::Rows(500), 2),
    ];
    for case in table.cases().into_iter().filter(Case::merges) {
        for (window, every, most) in windows.clone() {
            let mut hopping = HoppingWindow::new(case.stat.clone(), window, every).unwrap();
            for row in 0..3000 {
                hopping.push(table.row(&case, row).at(second(row as i64))).unwrap();
                assert!(hopping.panes_held() <= most, "{case:?}: {hopping:?}");
            }
        }
    }
}

#[test]
fn an_overflow_is_an_error_once_and_then_missing() {
    let mut sums = HoppingWindow::new(Stat::sum(), lasting("10s"), every("10s")).unwrap();
    let mut push = |value: i64, now| sums.push(Row::new(value).at(second(now)));
    for now in [1, 2] {
        assert_eq!(push(i64::MAX, now), Ok(vec![]));
    }
    assert_refused(push(5, 11), &["overflow"]);
    assert_eq!(push(5, 11), Ok(vec![(second(10), Value::Missing)]));
    assert_eq!(push(0, 21), Ok(vec![(second(20), Value::Int(5))]));
}

#[test]
fn a_row_that_comes_after_a_refused_one_counts() {
    let mut sums = HoppingWindow::new(Stat::sum(), lasting("20s"), every("10s")).unwrap();
    let mut push = |value: i64, now| sums.push(Row::new(value).at(second(now)));
    for now in [1, 2] {
        push(i64::MAX, now).unwrap();
    }
    assert_refused(push(0, 11), &["overflow"]);
    push(-i64::MAX, 3).unwrap();
    assert_eq!(push(0, 11), Ok(vec![(second(10), Value::Int(i64::MAX))]));
}

#[test]
fn queues_follow_any_mix_of_pushes_and_pops() {
    for (seed, mut rng) in seeds(60) {
        let (table, propagate, daba) =
            (Table::random(&mut rng, Flavour::cycle(seed), 80), rng.bool(), rng.bool());
        let policy = if propagate { NanPolicy::Propagate } else { NanPolicy::Omit };
        for case in table.cases() {
            let queue =
                if daba { Queue::daba } else { Queue::two_stack }(case.stat.clone(), policy);
            if daba && !case.merges() {
                assert_refused(queue, &["does not merge"]);
                continue;
            }
            let (mut queue, mut held) = (queue.unwrap(), 0..0);
            while held.end < 80 {
                if held.end == 0 || rng.usize(..10) < [8, 3][held.end / 20 % 2] {
                    queue.push(table.row(&case, held.end)).unwrap();
                    held.end += 1;
                } else {
                    assert_eq!(queue.pop(), held.next().is_some());
                }
                let (members, current) = (&Vec::from_iter(held.clone()), held.end - 1);
                let question =
                    Question { table: &table, members, current, least: 0, propagate, origin: 0 };
                question.answer(&case).check(&queue.eval().unwrap(), (seed, &case, &held));
                assert_eq!(queue.len(), held.len());
            }
        }
    }
}

#[test]
fn the_row_that_completes_a_window_does_not_change_its_type() {
    let odd = (1_i64 << 53) + 1;
    for stat in [Stat::sum(), Stat::max()] {
        let mut hopping = HoppingWindow::new(stat, lasting("10s"), every("10s")).unwrap();
        let mut push = |value: Value, now| hopping.push(Row::new(value).at(second(now)));
        assert_eq!(push(odd.into(), 1), Ok(vec![]));
        assert_eq!(push(0.5.into(), 11), Ok(vec![(second(10), Value::Int(odd))]));
        assert_eq!(push(1.into(), 21), Ok(vec![(second(20), Value::Float(0.5))]));
    }
}

#[test]
fn one_retry_passes_every_overflow_of_its_call_and_no_other() {
    let mut sums = HoppingWindow::new(Stat::sum(), lasting("50s"), every("10s")).unwrap();
    for now in [1, 2] {
        sums.push(Row::new(i64::MAX).at(second(now))).unwrap();
    }
    let missing = |ends: &[i64]| Ok(ends.iter().map(|&it| (second(it), Value::Missing)).collect());
    let before = sums.to_bytes();
    assert_refused(sums.advance(second(20)), &["overflow", "00:00:10"]);
    assert_eq!(sums.to_bytes(), before);
    assert_eq!(sums.advance(second(20)), missing(&[10, 20]));

    assert_refused(sums.advance(second(50)), &["overflow", "00:00:30"]);
    assert_eq!(sums.advance(second(30)), missing(&[30]));
    let row = || Row::new(0).at(second(51));
    assert_refused(sums.push(row()), &["overflow", "00:00:40"]);
    assert_eq!(sums.push(row()), missing(&[40, 50]));
}

#[test]
fn a_day_is_a_fixed_interval_in_any_zone_whose_clock_never_changes() {
    let daily = |zone| HoppingWindow::new(Stat::sum(), lasting("1d").tz(zone)?, every("1d"));
    for zone in ["UTC", "Etc/UTC", "Z", "+00:00", "+02:00"] {
        let mut sums = daily(zone).unwrap();
        sums.push(Row::new(1).at(second(5))).unwrap();
        assert_eq!(sums.advance(second(86_400)), Ok(vec![(second(86_400), Value::Int(1))]));
    }
}

#[test]
fn calendar_intervals_end_at_local_midnight_across_a_snapshot() {
    let at = |text: &str| Time::Nanos(text.parse::<jiff::Timestamp>().unwrap().as_nanosecond());
    let week = Every::Calendar("1w".parse().unwrap());
    for (length, every, zone, end) in [
        ("1d", every("1d"), "Europe/Paris", "2025-03-31T00:00+02:00"),
        ("1mo", every("1mo"), "Europe/Paris", "2025-04-01T00:00+02:00"),
        ("1w", week, "+05:30", "2025-03-31T00:00+05:30"),
    ] {
        let mut sums =
            HoppingWindow::new(Stat::sum(), lasting(length).tz(zone).unwrap(), every).unwrap();
        sums.push(Row::new(1).at(at("2025-03-30T00:30+01:00"))).unwrap();
        let mut sums = HoppingWindow::from_bytes(&sums.to_bytes()).unwrap();
        sums.push(Row::new(2).at(at("2025-03-30T12:00+02:00"))).unwrap();
        assert_eq!(sums.advance(at(end)), Ok(vec![(at(end), Value::Int(3))]), "{length}");
    }
}
