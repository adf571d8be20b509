//! Bad input gets an error that names its cause.

use twostack::live::{Every, HoppingWindow, KeyedWindow, LiveWindow, Row, Rows};
use twostack::{
    Closed, Column, Duration, ErrorKind, Request, Rolling, Stat, Ties, TimeUnit, Times, Window,
};

use crate::support::*;

const VALUES: [f64; 3] = [1.0, 2.0, 3.0];

#[test]
fn bad_windows() {
    assert_refused(Window::rows(0), &["window is 0"]);
    assert_refused(Window::duration("-5s".parse().unwrap()), &["-5s", "positive"]);
    assert_refused(Window::span(f64::NAN), &["NaN", "positive"]);
    assert_refused("3 fortnights".parse::<Duration>(), &["unknown unit", "fortnights"]);
    assert_refused("1M".parse::<Duration>(), &["ambiguous"]);
    assert_refused(lasting("1d").tz("Mars/Olympus"), &["time zone", "Mars/Olympus"]);
    assert_refused(Window::bounds(&[0, 0], &[1, 3]), &["row 1", "outside"]);
    assert_refused(Window::bounds(&[0, 2], &[1, 1]), &["row 1", "backwards"]);
    let sum = |window| Rolling::new(window).compute(Stat::sum(), &VALUES);
    assert_refused(sum(Window::bounds(&[0], &[1]).unwrap()), &["bounds", "1", "3"]);
    assert_refused(sum(lasting("1s")), &["needs times"]);
    assert_refused(sum(lasting("1s").offset_rows(2)), &["offset is 2 rows", "1s"]);
    assert_refused(sum(lasting("1mo").center(true)), &["center", "1mo"]);
}

#[test]
fn min_periods_must_fit_the_window_whatever_the_order_of_options() {
    let sum = |window| Rolling::new(window).compute(Stat::sum(), &VALUES);
    let both = rows(2).min_periods(3).closed(Closed::Both);
    assert_eq!(sum(both.clone()).unwrap().into_floats()[2], 6.0);
    for window in [rows(2).min_periods(3), both.closed(Closed::Right)] {
        let words = ["min_periods is 3", "2 rows"];
        assert_refused(sum(window.clone()), &words);
        assert_refused(LiveWindow::new(Stat::sum(), window), &words);
    }
}

#[test]
fn bad_intervals() {
    let hopping = |window, every| HoppingWindow::new(Stat::sum(), window, every);
    assert_refused(hopping(rows(3), Every::Rows(0)), &["every is 0 rows", "above zero"]);
    for text in ["0s", "-5s"] {
        assert_refused(hopping(lasting("1h"), every(text)), &["every", text, "above zero"]);
    }
    assert_refused(hopping(lasting("1y"), every("1mo1d")), &["every is 1mo1d", "whole months"]);
    assert_refused(hopping(lasting("1h"), Every::Rows(2)), &["every is 2 rows", "1h"]);
    assert_refused(hopping(rows(3), every("1s")), &["every is 1s", "3 rows"]);
}

#[test]
fn bad_statistics() {
    assert_refused("meen".parse::<Stat>(), &["meen", "mean"]);
    for q in [-0.1, 1.5, f64::NAN] {
        assert_refused(Stat::quantile(q), &[&format!("q is {q}"), "between 0 and 1"]);
    }
    assert_refused(Stat::approx_distinct().precision(40), &["precision is 40"]);
    assert_refused(Stat::approx_quantile(0.5).unwrap().accuracy(0.0), &["accuracy is 0"]);
    assert_refused(Stat::sum().ddof(1), &["sum", "ddof"]);
}

#[test]
fn bad_columns() {
    let rolling = Rolling::new(rows(2));
    let unequal = Request::new(Stat::cov(), &VALUES).other(&[1.0]);
    assert_refused(rolling.compute_all(&[unequal]), &["3", "1", "lengths"]);
    assert_refused(rolling.compute(Stat::cov(), &VALUES), &["two columns"]);
    assert_refused(rolling.compute(Stat::sum(), Column::text(&["a"])), &["numbers", "text"]);
    let sum = |rolling: Rolling<'_>| rolling.compute(Stat::sum(), &VALUES);
    assert_refused(sum(rolling.clone().by(&[1])), &["by", "lengths"]);
    assert_refused(sum(rolling.clone().step(0)), &["step is 0"]);
    assert_refused(sum(rolling.clone().series_len(2)), &["series_len"]);
    assert_refused(sum(rolling.series_len(0)), &["series_len"]);
}

#[test]
fn bad_times() {
    let sum = |ticks: &[i64], keys: &[i32]| {
        let rolling = Rolling::new(lasting("5s")).times(Times::instants(ticks, TimeUnit::Seconds));
        rolling.by(keys).compute(Stat::sum(), &VALUES)
    };
    assert_refused(sum(&[5, 0, 4], &[1, 2, 1]), &["sorted", "row 2", "row 0"]);
    assert_eq!(sum(&[5, 0, 4], &[1, 2, 2]).unwrap().into_floats(), [1.0, 2.0, 5.0]);
    assert_refused(sum(&[0, i64::MIN, 4], &[0; 3]), &["missing time", "row 1"]);
    assert_refused(sum(&[0, 1], &[0; 3]), &["times", "lengths"]);
}

#[test]
fn an_integer_sum_overflows_only_when_its_result_does() {
    for nulls in [true, false] {
        let sum = |values: &[i64]| Rolling::new(rows(3)).nulls(nulls).compute(Stat::sum(), values);
        let fits = sum(&[i64::MAX, i64::MAX, i64::MIN]).unwrap().get(2);
        assert!(Expected::Integer((i64::MAX - 1).into()).admits(&fits, nulls));
        assert_refused(sum(&[0, 0, i64::MAX, 1]), &["overflow", "row 3"]);
        assert_eq!(sum(&[i64::MIN, 0, -1]).unwrap_err().kind(), ErrorKind::Overflow);
    }
}

#[test]
fn live_windows_refuse_options_that_need_the_future() {
    let windows = [
        (rows(3).center(true), "center"),
        (rows(3).offset_rows(1), "offset"),
        (lasting("1mo").offset_duration("1ns".parse().unwrap()), "offset"),
        (lasting("3s").ties(Ties::Include), "ties"),
    ];
    for (window, option) in windows {
        assert_refused(LiveWindow::new(Stat::sum(), window.clone()), &[option, "future"]);
        assert_refused(KeyedWindow::new(Stat::sum(), window.clone()), &[option, "future"]);
        assert_refused(
            HoppingWindow::new(Stat::sum(), window, Every::Rows(1)),
            &[option, "future"],
        );
    }
}

#[test]
fn a_refused_row_leaves_a_live_window_as_it_was() {
    let mut live = LiveWindow::new(Stat::sum(), lasting("10s")).unwrap();
    live.push(Row::new(i64::MAX).at(second(5))).unwrap();
    let before = live.to_bytes();
    assert_refused(live.push(Row::new(1).at(second(6))), &["overflow"]);
    assert_refused(live.push(Row::new(0).at(second(4))), &["sorted"]);
    assert_refused(live.push(Row::new("a").at(second(7))), &["text"]);
    assert_refused(live.push(Row::new(0)), &["missing time"]);
    let ticks: Vec<i64> = (20..300).chain([0]).collect();
    let times = Times::instants(&ticks, TimeUnit::Seconds);
    assert_refused(live.extend(&Rows::new(&ticks).times(times)), &["sorted", "row 280"]);
    assert_eq!(live.to_bytes(), before);
    let mut values = [0; 280];
    values[200..202].fill(i64::MAX);
    let times = Times::instants(&ticks[..280], TimeUnit::Seconds);
    assert_refused(live.extend(&Rows::new(&values).times(times)), &["overflow", "row 201"]);
    assert_eq!(live.to_bytes(), before);
    assert_eq!(live.push(Row::new(-1).at(second(5))), Ok((i64::MAX - 1).into()));
}

#[test]
fn more_rows_than_memory_holds() {
    let rolling = Rolling::new(rows(2));
    for len in [usize::MAX, usize::MAX / 32] {
        let words = [&len.to_string(), "memory"];
        assert_refused(rolling.aggregate_with(&Concat, len, |_| Some("")), &words);
        let texts = Column::text_with(len, |_| None);
        assert_refused(rolling.compute(Stat::count(), texts.clone()), &words);
        let mut live = LiveWindow::new(Stat::count(), rows(2)).unwrap();
        assert_refused(live.extend(&Rows::new(texts)), &words);
    }
}
