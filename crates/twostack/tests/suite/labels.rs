//! Windows at other times, and the options that change which rows a window over times holds.

use fastrand::Rng;
use twostack::live::LiveWindow;
use twostack::*;

use crate::support::{Length, Table, *};

const NAT: i64 = i64::MIN;

fn seconds(ticks: &[i64]) -> Times<'_> {
    Times::instants(ticks, TimeUnit::Seconds)
}

fn sums(rolling: &Rolling<'_>, values: &[i64]) -> Vec<Option<i64>> {
    let sums = rolling.clone().nulls(true).compute(Stat::sum(), values).unwrap();
    sums.iter().map(|sum| sum.to_f64().map(|sum| sum as i64)).collect()
}

/// Any window but explicit bounds.
fn shape(rng: &mut Rng, len: usize) -> Shape {
    let shape = Shape::random(rng, len, false);
    if let Length::Bounds(..) = shape.length { self::shape(rng, len) } else { shape }
}

/// The statistics that need no current row.
fn cases(table: &Table) -> Vec<Case> {
    let mut cases = table.cases();
    cases.retain(|case| !case.uses_current());
    cases
}

fn near(rng: &mut Rng, ticks: &[i64], count: usize) -> Vec<i64> {
    (0..count).map(|_| pick(rng, ticks) + pick(rng, &[0, 0, 0, -1, 1, -50, 50])).collect()
}

#[test]
fn a_label_has_the_window_of_a_row_at_its_time() {
    for (seed, mut rng) in seeds(120) {
        let (len, count) = (rng.usize(1..50), rng.usize(0..20));
        let (shape, table) =
            (shape(&mut rng, len), Table::random(&mut rng, Flavour::cycle(seed), len));
        let labels = shape.at(near(&mut rng, &shape.ticks, count));
        let kinds = rng.u8(1..4);
        let keys = Vec::from_iter((0..len).map(|_| rng.u8(..kinds)));
        let own_keys = Vec::from_iter((0..count).map(|_| rng.i64(0..=kinds.into())));
        let at = Labels::new(labels.times(0..count)).by(&own_keys);
        let rolling = shape.rolling(0..len).times(shape.times(0..len)).by(&keys).at(at);
        let is_closed = matches!(shape.closed, Closed::Right | Closed::Both);
        for case in cases(&table) {
            let results = table.compute(&rolling, &case, 0..len);
            assert_eq!(results.len(), count);
            for ((got, &tick), &key) in results.iter().zip(&labels.ticks).zip(&own_keys) {
                let group = Vec::from_iter((0..len).filter(|&row| i64::from(keys[row]) == key));
                let earlier =
                    group.iter().filter(|&&row| shape.ticks[row] < tick + i64::from(is_closed));
                let place = earlier.count() as i64 - i64::from(is_closed);
                let members = shape.within(&group, if shape.is_timed() { tick } else { place });
                let wanted = shape.question(&table, &members, 0).answer(&case);
                let window = shape.window();
                assert!(
                    wanted.admits(got, true),
                    "seed {seed}, {case:?}, {window}: {got:?} is not {wanted:?}"
                );
            }
        }
    }
}

#[test]
fn a_label_has_the_bits_of_a_live_window_at_its_time() {
    let lengths =
        [Length::Fixed(40, 0), Length::Fixed(8000, 0), Length::Rows(1100, 0), Length::Expanding(0)];
    for ((seed, mut rng), length) in seeds(8).zip(lengths.iter().cycle()) {
        let len = 4000;
        let ticks = Shape::around(&mut rng, length.clone(), len, true).ticks;
        let shape = Shape::new(length.clone(), Axis::SECONDS, ticks);
        let table = Table::random(&mut rng, Flavour::Prices, len);
        let mut ticks = near(&mut rng, &shape.ticks[100..], if seed < 4 { 5 } else { 300 });
        ticks.sort_unstable();
        let rolling =
            shape.rolling(0..len).times(shape.times(0..len)).at(Labels::new(seconds(&ticks)));
        for case in ["mean", "kurt", "corr paired", "median", "distinct"].map(Case::new) {
            let (mut live, mut row) =
                (LiveWindow::new(case.stat.clone(), shape.window()).unwrap(), 0);
            let at = |&tick: &i64| {
                while row < len && shape.ticks[row] <= tick {
                    live.push(shape.row(&table, &case, row)).unwrap();
                    row += 1;
                }
                if shape.is_timed() {
                    live.advance(second(tick)).unwrap();
                }
                live.eval().unwrap()
            };
            let wanted = Vec::from_iter(ticks.iter().map(at));
            assert_bits(&table.compute(&rolling, &case, 0..len), &wanted, (seed, &case));
        }
    }
}

#[test]
fn labels_serve_several_series_and_own_aggregates() {
    let labels = Labels::new(Times::instants(&[2500_i64, -1, 1000], TimeUnit::Milliseconds));
    let rolling = Rolling::new(lasting("2s")).times(seconds(&[0, 1, 2])).series_len(3).at(labels);
    let wanted = [Some(6), None, Some(3), Some(60), None, Some(30)];
    assert_eq!(sums(&rolling, &[1, 2, 4, 10, 20, 40]), wanted);
    let own = rolling.aggregate(&aggregates::Sum, &[1.0, 2.0, 4.0, 10.0, 20.0, 40.0]).unwrap();
    assert_eq!(own, wanted.map(|sum| sum.map(|sum| sum as f64)));
}

#[test]
fn labels_without_events_have_empty_windows() {
    let labels =
        Labels::new(seconds(&[5, 1])).by(Column::text(&["a", "a key of over fifteen bytes"]));
    let none: &[f64] = &[];
    for window in [rows(2), lasting("1s"), Window::expanding()] {
        let rolling = Rolling::new(window).times(seconds(&[])).by(none).at(labels.clone());
        assert_eq!(rolling.compute(Stat::count(), none).unwrap().into_floats(), [0.0, 0.0]);
    }
}

#[test]
fn labels_that_do_not_suit_the_events_are_refused() {
    let plain = Rolling::new(lasting("2s")).times(seconds(&[0, 1]));
    let (keyed, labels) = (plain.clone().by(&[1, 2]), Labels::new(seconds(&[1])));
    let at =
        |rolling: &Rolling<'_>, labels, stat| rolling.clone().at(labels).compute(stat, &[1, 2]);
    assert_refused(at(&keyed, labels.clone(), Stat::sum()), &["1 key", "labels have 0"]);
    assert_refused(
        at(&keyed, labels.clone().by(Column::text(&["1"])), Stat::sum()),
        &["integers", "text"],
    );
    assert_refused(at(&keyed, labels.clone().by(&[1, 2]), Stat::sum()), &["1 times", "2 keys"]);
    assert_refused(
        at(&plain, Labels::new(Times::numbers(&[1])), Stat::sum()),
        &["labels'", "numbers"],
    );
    assert_refused(at(&plain, Labels::new(seconds(&[0, NAT])), Stat::sum()), &["labels", "row 1"]);
    assert_refused(at(&plain, labels.clone(), Stat::zscore()), &["zscore", "current row"]);
    assert_refused(at(&Rolling::new(rows(1)), labels, Stat::sum()), &["at needs times"]);
}

#[test]
fn sort_gives_the_results_of_the_sorted_rows() {
    for (seed, mut rng) in seeds(60) {
        let len = rng.usize(1..60);
        let shape = shape(&mut rng, len);
        let mut ticks = shape.ticks.clone();
        rng.shuffle(&mut ticks);
        let mut order = Vec::from_iter(0..len);
        order.sort_by_key(|&row| ticks[row]);
        let values = Vec::from_iter((0..len).map(|_| rng.f64()));
        let keys = Vec::from_iter((0..len).map(|_| rng.u8(..1 + seed as u8 % 3)));
        let sorted_values = Vec::from_iter(order.iter().map(|&row| values[row]));
        let sorted_keys = Vec::from_iter(order.iter().map(|&row| keys[row]));
        let shuffled = shape.at(ticks);
        let rolling = shuffled.rolling(0..len).times(shuffled.times(0..len)).by(&keys).sort(true);
        let in_order = shape.rolling(0..len).times(shape.times(0..len)).by(&sorted_keys);
        for stat in [Stat::sum(), Stat::std(), Stat::first(), Stat::rank(), Stat::distinct()] {
            let got = rolling.compute(stat.clone(), &values).unwrap();
            let wanted =
                Vec::from_iter(in_order.compute(stat.clone(), &sorted_values).unwrap().iter());
            assert_bits(
                &Vec::from_iter(order.iter().map(|&row| got.get(row))),
                &wanted,
                (seed, stat),
            );
        }
    }
}

#[test]
fn with_sort_a_row_with_no_time_is_in_no_window() {
    for window in [rows(2).min_periods(1), lasting("5s")] {
        let rolling = Rolling::new(window).times(seconds(&[3, NAT, 1])).sort(true);
        assert_eq!(sums(&rolling, &[1, i64::MAX, 4]), [Some(5), None, Some(4)]);
        let counts = rolling.compute(Stat::count(), &[1, 2, 4]).unwrap().into_floats();
        assert!(counts[0] == 2.0 && counts[1].is_nan());
        assert_eq!(rolling.compute(Stat::argmax(), &[1, 9, 4]).unwrap().get(0), Value::Float(2.0));
        let own = rolling.aggregate(&aggregates::Sum, &[1.0, 2.0, 4.0]).unwrap();
        assert_eq!(own, [Some(5.0), None, Some(4.0)]);
    }
}

#[test]
fn unsorted_times_name_sort_and_say_when_the_newest_is_first() {
    let rolling = |ticks| Rolling::new(lasting("5s")).times(seconds(ticks));
    assert_refused(
        rolling(&[3, 2, 2]).compute(Stat::sum(), &[1; 3]),
        &["newest first", "sort=True"],
    );
    let error = rolling(&[1, 3, 2]).compute(Stat::sum(), &[1; 3]).unwrap_err();
    assert!(error.row() == Some(2) && !error.to_string().contains("newest"));
    assert_eq!(rolling(&[1, 3, 2]).is_sorted(), Ok(false));
    assert_eq!(rolling(&[1, 3, 2]).by(&[0, 1, 0]).is_sorted(), Ok(true));
    assert_eq!(rolling(&[1, NAT, 2]).is_sorted(), Ok(true));
}

#[test]
fn all_rows_so_far_treat_rows_at_one_time_alike() {
    let over =
        |window: Window| sums(&Rolling::new(window).times(Times::numbers(&[0, 0, 1])), &[1, 2, 4]);
    assert_eq!(over(Window::expanding()), [Some(1), Some(3), Some(7)]);
    assert_eq!(over(Window::expanding().ties(Ties::Include)), [Some(3), Some(3), Some(7)]);
    assert_eq!(over(Window::expanding().closed(Closed::Left)), [None, None, Some(3)]);
}

#[test]
fn a_window_warms_up_from_the_first_row_of_any_key() {
    let rolling = Rolling::new(lasting("30s").warm_up(true))
        .times(seconds(&[0, 29, 30, 31]))
        .by(&[0, 0, 0, 1]);
    assert_eq!(sums(&rolling, &[1, 2, 4, 8]), [None, None, Some(6), Some(8)]);
    let counts = rolling.compute(Stat::count(), &[1, 2, 4, 8]).unwrap();
    assert!(counts.kind() == Type::Float && counts.into_floats()[1].is_nan());
    let labels = Labels::new(seconds(&[30, 29])).by(&[0, 0]);
    assert_eq!(sums(&rolling.at(labels), &[1, 2, 4, 8]), [Some(6), None]);
    let sorted = Rolling::new(lasting("30s").warm_up(true)).times(seconds(&[30, 0])).sort(true);
    assert_eq!(sums(&sorted, &[1, 2]), [Some(1), None]);
}

#[test]
fn a_prevailing_window_holds_the_last_row_before_it() {
    let over = |window: Window| {
        Rolling::new(window.prevailing(true))
            .times(seconds(&[0, 1, 10, 11, 12]))
            .by(&[0, 0, 0, 1, 0])
    };
    let values = [1, 2, 4, 8, 16];
    assert_eq!(sums(&over(lasting("5s")), &values), [1, 3, 6, 8, 22].map(Some));
    assert_eq!(
        sums(&over(lasting("5s").closed(Closed::Left)), &values),
        [None, Some(1), Some(2), None, Some(6)]
    );
    let labels = Labels::new(seconds(&[99, -1])).by(&[1, 0]);
    assert_eq!(sums(&over(lasting("5s")).at(labels), &values), [Some(8), None]);
    assert_refused(rows(2).prevailing(true).check(), &["prevailing", "duration"]);
}

#[test]
fn calendar_units_reach_both_ends_of_the_calendar() {
    let (first, last) = (-4_371_587, 2_932_896);
    let days = [first, first + 1, last - 31, last - 30, last - 1, last];
    for zone in ["UTC", "America/New_York", "Pacific/Auckland"] {
        let rolling = |length| {
            Rolling::new(lasting(length).tz(zone).unwrap())
                .times(Times::instants(&days, TimeUnit::Days))
        };
        assert_eq!(sums(&rolling("2d"), &[1; 6]), [1, 2, 1, 2, 1, 2].map(Some), "{zone}");
        assert_eq!(sums(&rolling("2mo"), &[1; 6]), [1, 2, 1, 2, 3, 4].map(Some), "{zone}");
    }
}

#[test]
fn ranges_give_the_rows_of_each_window() {
    let rolling = Rolling::new(rows(2)).by(&[0, 1, 0, 0]);
    let mut windows = vec![Vec::new(); 4];
    let note = |found: RowRanges| {
        for (&result, &[start, _, end]) in found.results.iter().zip(&found.ranges) {
            windows[result] = found.rows[start..end].to_vec();
        }
    };
    assert_eq!(rolling.for_each_ranges(4, note), Ok(Some(4)));
    assert_eq!(windows, [&[0][..], &[1], &[0, 2], &[2, 3]]);
}

#[test]
fn a_window_comes_back_from_its_settings_and_stays_within_its_reach() {
    for (seed, mut rng) in seeds(200) {
        let shape = shape(&mut rng, 30);
        let (window, all) = (shape.window(), Vec::from_iter(0..30));
        let set = |window: Window, (name, text): &(&str, String)| window.set(name, text);
        assert_eq!(
            window.settings().iter().try_fold(Window::expanding(), set).as_ref(),
            Ok(&window)
        );
        let reach = window.reach().unwrap();
        let within = |length, from: usize, to: usize| match (length, shape.axis) {
            (twostack::Length::Rows(rows), _) => (to - from) as u64 <= rows,
            (twostack::Length::Span(span), _) => {
                (shape.ticks[to] - shape.ticks[from]) as f64 <= span
            }
            (twostack::Length::Duration(time), Axis::Instants(_, tick)) => {
                Some(i128::from(shape.ticks[to] - shape.ticks[from]) * tick) <= time.fixed_nanos()
            }
            _ => true,
        };
        for row in 0..30 {
            for member in shape.members(&all, row) {
                let is_reached = match member > row {
                    true => reach.ahead.is_some_and(|ahead| within(ahead, row, member)),
                    false => within(reach.back, member, row),
                };
                assert!(is_reached, "seed {seed}, {window}: {reach:?}");
            }
        }
    }
}

#[test]
fn a_lag_stays_within_its_group_in_either_form_of_results() {
    let features =
        Features::new().times("t").by("k").formulas("a = lag(x)\nb = lag(x, 2)").unwrap();
    let (x, ticks) = ([1.0, 2.0, 4.0, 8.0, 16.0, 32.0], [3, 0, 1, NAT, 2, 5]);
    for nulls in [false, true] {
        let table = twostack::Table::new().column("x", &x).column("k", &[0, 1, 0, 0, 0, 1]);
        let table = table.column("t", Column::instants(&ticks, TimeUnit::Seconds));
        let lags = features.compute(&table.sort(true).nulls(nulls)).unwrap();
        let shown = Vec::from_iter(lags.into_iter().map(|lag| format!("{:?}", lag.into_floats())));
        assert_eq!(shown, ["[16.0, NaN, NaN, NaN, 4.0, 2.0]", "[4.0, NaN, NaN, NaN, NaN, NaN]"]);
    }
}
