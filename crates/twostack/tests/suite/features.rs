//! One set of features gives the same bits over history, at labels and live.

use std::ops::Range;

use fastrand::Rng;
use twostack::live::Stream;
use twostack::{Column, Features, NanPolicy, Output, Stat, Table, TimeUnit, Value};

use crate::support::{assert_bits, assert_refused, pick, seeds};

/// Events with ties, gaps, nulls, NaN and keys of very different sizes.
#[derive(Clone)]
struct Events {
    t: Vec<i64>,
    key: Vec<i64>,
    x: Vec<f64>,
    y: Vec<f64>,
    n: Vec<i64>,
    shop: Vec<String>,
    /// The validity of `y`, `n` and `shop`.
    valid: Vec<u8>,
}

impl Events {
    fn random(rng: &mut Rng, len: usize) -> Self {
        let (mut now, keys) = (1_741_860_000, pick(rng, &[1, 3, 40]));
        let mut later = |rng: &mut Rng| {
            now += pick(rng, &[0, 0, 1, 1, 1, 2, 5, 90]);
            now
        };
        let float = |rng: &mut Rng| match rng.u8(..40) {
            0 => f64::NAN,
            1 => 0.0,
            2 => 1e15,
            _ => rng.f64() * 20.0 - 5.0,
        };
        Self {
            t: (0..len).map(|_| later(rng)).collect(),
            key: (0..len).map(|_| rng.i64(0..keys).min(rng.i64(0..keys))).collect(),
            x: (0..len).map(|_| float(rng)).collect(),
            y: (0..len).map(|_| float(rng)).collect(),
            n: (0..len).map(|_| rng.i64(-3..9)).collect(),
            shop: (0..len)
                .map(|_| format!("shop {}", rng.u16(..600) % pick(rng, &[3, 600])))
                .collect(),
            valid: (0..len).map(|_| rng.u8(..) | rng.u8(..) | rng.u8(..)).collect(),
        }
    }

    fn column(&self, name: &str, rows: Range<usize>) -> Column<'_> {
        let (start, own) = (rows.start, rows.clone());
        let column = match name {
            "t" => return Column::instants(&self.t[rows], TimeUnit::Seconds),
            "key" => return self.key[rows].into(),
            "x" => return self.x[rows].into(),
            "y" => Column::from(&self.y[own]),
            "n" => Column::from(&self.n[own]),
            _ => Column::text(&self.shop[own]),
        };
        column.with_validity(&self.valid, start + name.len() * usize::from(name != "y")).unwrap()
    }

    fn table(&self, rows: Range<usize>, nulls: bool) -> Table<'_> {
        let add = |table, name| Table::column(table, name, self.column(name, rows.clone()));
        ["t", "key", "x", "y", "n", "shop"].into_iter().fold(Table::new().nulls(nulls), add)
    }

    fn row(&self, features: &Features, row: usize) -> Vec<Value> {
        features.columns().iter().map(|name| self.column(name, row..row + 1).get(0)).collect()
    }
}

/// Writes random formulas. `has_row` says whether statistics of the current row may be used.
struct Writer<'a> {
    rng: &'a mut Rng,
    is_late: bool,
}

impl Writer<'_> {
    fn window(&mut self) -> String {
        let rows = ["1", "3", "20", "1100", "all"];
        let durations = ["2s", "10s", "5m", "1d", "1mo"];
        let is_timed = self.is_late || self.rng.bool();
        let length = pick(self.rng, if is_timed { &durations } else { &rows });
        let option = match self.rng.u8(..12) {
            0 => ", closed='left'",
            1 => ", closed=both",
            2 if is_timed => ", offset=-3s",
            2 => ", offset=-2",
            3 if is_timed => ", prevailing=true",
            4 if is_timed => ", warm_up=true",
            5 => ", nan_policy='propagate'",
            _ => "",
        };
        format!("{length}, min_periods={}{option}", self.rng.u8(..2))
    }

    fn statistic(&mut self, depth: u8, has_row: bool) -> String {
        let window = self.window();
        let inner = |this: &mut Self| this.number(if this.is_late { 0 } else { depth }, true);
        match self.rng.u8(..14) {
            0 => format!(
                "{}(shop, {window})",
                pick(self.rng, &["distinct", "approx_distinct", "count"])
            ),
            1 => format!("count({window})"),
            2 => format!("((t - {}(t, {window})) / 1s)", pick(self.rng, &["first", "last", "min"])),
            3 => {
                format!("({}(shop, {window}) == shop)", pick(self.rng, &["first", "last", "mode"]))
            }
            4 if !self.is_late => format!("lag({}, {})", inner(self), self.rng.u8(1..4)),
            5 if !self.is_late => format!("(mean(t - lag(t), {window}) / 1ms)"),
            _ => loop {
                let names = Vec::from_iter(Stat::catalogue().map(|(name, _)| name));
                let name = pick(self.rng, &names);
                let inputs = *name.parse::<Stat>().unwrap().inputs().start();
                let inputs = Vec::from_iter((0..inputs).map(|_| inner(self))).join(", ");
                let decays = [", span=5", ", halflife=4s", ", com=9, adjust=false"];
                let option = match name {
                    _ if name.ends_with("quantile") => ", q=0.3",
                    _ if name.starts_with("ewm_") => pick(self.rng, &decays),
                    "ols" => pick(self.rng, &[", result=0", ", result='residual', ridge=1"]),
                    "argmax" => pick(self.rng, &["", ", relative=true"]),
                    _ => "",
                };
                let formula = format!("{name}({inputs}, {window}{option})");
                // The catalogue has statistics that a formula, or a label, cannot have.
                let features = Features::new().times("t").define("f", &formula);
                let label =
                    |features: Features| features.live()?.eval_all(&no_events().table(0..0, true));
                if features.clone().is_ok_and(|it| it.live().is_ok())
                    && (has_row || features.and_then(label).is_ok())
                {
                    break formula;
                }
            },
        }
    }

    fn number(&mut self, depth: u8, has_row: bool) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return pick(self.rng, &["x", "x", "y", "n", "n", "(x > 3)", "(n * 2)"]).into();
        };
        let [a, b] = [(); 2].map(|()| self.number(depth, has_row));
        match self.rng.u8(..12) {
            0 | 1 => format!(
                "({a} {} {b})",
                pick(self.rng, &["+", "-", "/", "%", "<", ">=", "and", "or"])
            ),
            2 => format!(
                "{}({a})",
                pick(self.rng, &["abs", "sign", "sqrt", "log", "is_missing", "round"])
            ),
            3 => format!("{}({a}, {b})", pick(self.rng, &["least", "greatest", "coalesce"])),
            4 => format!("where({a}, {b}, 0.5)"),
            _ => self.statistic(depth, has_row),
        }
    }
}

fn no_events() -> Events {
    let mut events = Events::random(&mut Rng::with_seed(0), 8);
    events.t.fill(0);
    events
}

fn random_features(rng: &mut Rng, has_row: bool, is_late: bool) -> (Features, String) {
    let policy = pick(rng, &[NanPolicy::Omit, NanPolicy::Omit, NanPolicy::Propagate]);
    let features = Features::new().times("t").nan_policy(policy);
    let features = if rng.u8(..4) > 0 { features.by("key") } else { features };
    let mut writer = Writer { rng, is_late };
    let mut line = |index| {
        let depth = writer.rng.u8(1..3);
        format!("f{index} = {}\n", writer.number(depth, has_row))
    };
    let text = (0..5).map(&mut line).collect::<String>();
    (features.formulas(&text).unwrap(), text)
}

fn by_row(outputs: &[Output]) -> Vec<Value> {
    (0..outputs[0].len())
        .flat_map(|row| outputs.iter().map(move |output| output.get(row)))
        .collect()
}

/// A push does not know the type of a column that has had only missing values.
fn as_floats(values: &[Value]) -> Vec<Value> {
    values.iter().map(|value| value.to_f64().map_or(value.clone(), Value::Float)).collect()
}

#[test]
fn compute_extend_push_and_snapshots_give_the_same_bits() {
    for (seed, mut rng) in seeds(250) {
        let len = if seed % 25 == 0 { 6000 } else { 200 };
        let (events, (features, text)) =
            (Events::random(&mut rng, len + 8), random_features(&mut rng, true, false));
        let nulls = seed % 3 > 0;
        let wanted = features.compute(&events.table(0..len, nulls)).unwrap();
        let whole = features.live().unwrap().extend(&events.table(0..len, nulls)).unwrap();
        let kinds = |outputs: &[Output]| Vec::from_iter(outputs.iter().map(Output::kind));
        assert_eq!(kinds(&whole), kinds(&wanted), "seed {seed}\n{text}");
        assert_bits(&by_row(&whole), &by_row(&wanted), (seed, &text));

        let wanted = as_floats(&by_row(&features.compute(&events.table(0..len, true)).unwrap()));
        let (mut live, mut done) = (features.live().unwrap(), 0);
        while done < len {
            let longest = pick(&mut rng, &[3, 30, len / 3]);
            let rows = done..len.min(done + rng.usize(..=longest));
            let got = match rng.u8(..5) {
                0 => {
                    live.take_in(&events.table(rows.clone(), true)).unwrap();
                    wanted[5 * rows.start..5 * rows.end].to_vec()
                }
                1 | 2 => by_row(&live.extend(&events.table(rows.clone(), true)).unwrap()),
                _ => rows
                    .clone()
                    .flat_map(|row| live.push(&events.row(&features, row)).unwrap().to_vec())
                    .collect(),
            };
            assert_bits(
                &as_floats(&got),
                &wanted[5 * rows.start..5 * rows.end],
                (seed, &rows, &text),
            );
            if rng.u8(..3) == 0 {
                live = Stream::from_bytes(&live.to_bytes()).unwrap();
            }
            done = rows.end;
        }
    }
}

#[test]
fn long_tables_of_one_series_leave_the_stream_as_short_ones_do() {
    for (seed, mut rng) in seeds(60) {
        let events = Events::random(&mut rng, 3008);
        let text = Writer { rng: &mut rng, is_late: false }.statistic(0, true);
        let features = Features::new().times("t").define("f", &text).unwrap();
        let (mut long, mut short) = (features.live().unwrap(), features.live().unwrap());
        for rows in [0..1000, 1000..1010, 1010..2900, 2900..3000] {
            let got = by_row(&long.extend(&events.table(rows.clone(), seed % 2 == 0)).unwrap());
            let pieces = rows.clone().step_by(100).map(|start| start..rows.end.min(start + 100));
            let extend = |rows| by_row(&short.extend(&events.table(rows, seed % 2 == 0)).unwrap());
            assert_bits(&got, &Vec::from_iter(pieces.flat_map(extend)), (seed, &text));
            assert!(long.to_bytes() == short.to_bytes(), "seed {seed}: {text}");
        }
    }
}

#[test]
fn labels_get_what_eval_gave_at_that_moment() {
    for (seed, mut rng) in seeds(200) {
        let len = if seed % 50 == 0 { 2500 } else { 120 };
        let (events, (features, text)) =
            (Events::random(&mut rng, len + 8), random_features(&mut rng, false, false));
        let mut labels = Events::random(&mut rng, 48);
        labels.t = (0..48)
            .map(|_| events.t[rng.usize(..len)] + pick(&mut rng, &[0, 0, 1, -1, 400]))
            .collect();
        labels.t[..40].sort_unstable();
        let wanted =
            features.compute_at(&events.table(0..len, true), &labels.table(0..40, true)).unwrap();
        let (wanted, mut live, mut done) =
            (as_floats(&by_row(&wanted)), features.live().unwrap(), 0);
        for label in 0..40 {
            let until = events.t[..len].partition_point(|&time| time <= labels.t[label]);
            live.extend(&events.table(done..until, true)).unwrap();
            let (before, own) = (live.to_bytes(), &wanted[5 * label..][..5]);
            let got = match rng.bool() {
                true => live.eval(&labels.row(&features, label)).unwrap().to_vec(),
                false => by_row(&live.eval_all(&labels.table(label..label + 1, true)).unwrap()),
            };
            assert_bits(&as_floats(&got), own, (seed, label, &text));
            assert_eq!(live.to_bytes(), before);

            if label % 8 == 0 {
                let mut changed = events.clone();
                changed.x[until..].fill(1e300);
                changed.n[until..].fill(77);
                changed.shop[until..].fill("?".into());
                let again = features.compute_at(
                    &changed.table(0..len, true),
                    &labels.table(label..label + 1, true),
                );
                assert_bits(
                    &as_floats(&by_row(&again.unwrap())),
                    own,
                    ("later events", seed, label, &text),
                );
            }
            done = until;
        }
    }
}

#[test]
fn a_late_row_gets_its_own_window_of_the_rows_so_far() {
    for (seed, mut rng) in seeds(80) {
        let (mut events, (features, text)) =
            (Events::random(&mut rng, 98), random_features(&mut rng, true, true));
        if ["arg", "warm_up", "1mo"].iter().any(|word| text.contains(word)) {
            continue;
        }
        events.t.iter_mut().for_each(|time| *time -= rng.i64(0..=20));
        // Whole numbers add up alike in any order.
        events.x.iter_mut().chain(&mut events.y).for_each(|value| *value = value.round().min(99.0));
        let mut live = features.live().unwrap().lateness("20s".parse().unwrap()).unwrap();
        for row in 0..90 {
            let got = match rng.bool() {
                true => live.push(&events.row(&features, row)).unwrap().to_vec(),
                false => by_row(&live.extend(&events.table(row..row + 1, true)).unwrap()),
            };
            let sorted = features.compute(&events.table(0..row + 1, true).sort(true)).unwrap();
            for (got, wanted) in got.iter().zip(sorted.iter().map(|output| output.get(row))) {
                let is_close = |(a, b): (f64, f64)| {
                    a == b || (a - b).abs() <= 1e-9 * b.abs().max(1.0) || a.is_nan() && b.is_nan()
                };
                assert!(
                    *got == wanted || got.to_f64().zip(wanted.to_f64()).is_some_and(is_close),
                    "seed {seed}, row {row}: {got:?}, {wanted:?}\n{text}"
                );
            }
            if rng.u8(..20) == 0 {
                live = Stream::from_bytes(&live.to_bytes()).unwrap();
            }
        }
    }
}

fn live(text: &str) -> Stream {
    Features::new().times("t").by("key").formulas(text).unwrap().live().unwrap()
}

#[test]
fn lateness_is_only_for_durations_over_plain_values() {
    for text in ["f = sum(x, 3)", "f = sum(x, all)", "f = lag(x)", "f = max(sum(x, 1s), 1s)"] {
        assert_refused(live(text).lateness("1s".parse().unwrap()), &["lateness", "^"]);
    }
}

#[test]
fn a_call_that_fails_leaves_every_feature_as_it_was() {
    let mut events = Events::random(&mut Rng::with_seed(1), 30_008);
    events.valid.fill(u8::MAX);
    events.key.iter_mut().for_each(|key| *key %= 2);
    let text = "a = median(x, 30)\nb = sum(n, 1h)\nc = mean(x, all)\nd = distinct(shop, 1h)";
    let (mut stream, mut unharmed) = (live(text), live(text));
    stream.extend(&events.table(0..100, true)).unwrap();
    unharmed.extend(&events.table(0..100, true)).unwrap();
    let before = stream.to_bytes();

    let mut bad = events.clone();
    bad.n[29_000..29_020].fill(i64::MAX);
    let error = stream.extend(&bad.table(100..30_000, true)).unwrap_err();
    assert!((28_900..28_920).contains(&error.row().unwrap()), "{error}");
    assert_refused(Err::<(), _>(error), &["overflow", "feature \"b\""]);
    bad.t[200] = 0;
    assert_eq!(stream.extend(&bad.table(100..300, true)).unwrap_err().row(), Some(100));
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let stop = || calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 4;
    assert_refused(
        stream.extend(&events.table(100..30_000, true).interrupt(&stop)),
        &["interrupted"],
    );

    assert_eq!(stream.to_bytes(), before);
    let [got, wanted] =
        [stream, unharmed].map(|mut it| by_row(&it.extend(&events.table(100..200, true)).unwrap()));
    assert_bits(&got, &wanted, "after the failures");
}

#[test]
fn statistics_of_all_rows_that_merge_hold_no_rows() {
    let mut events = Events::random(&mut Rng::with_seed(2), 20_008);
    events.key.fill(0);
    let mut stream = live(
        "a = std(x, all)\nb = approx_distinct(n, all)\nc = approx_p50(x, all)\nd = first(shop, all)",
    );
    stream.take_in(&events.table(0..20_000, true)).unwrap();
    assert_eq!(stream.rows_held(), 1);
    assert!(stream.to_bytes().len() < 8000);
}

#[test]
fn a_stream_resumes_under_other_arithmetic_but_not_other_statistics() {
    let events = Events::random(&mut Rng::with_seed(3), 108);
    let statistics = "_s = sum(x, 5m)\n_m = mean(y, all)\n";
    let mut old = live(&format!("{statistics}f = _s + _m"));
    old.extend(&events.table(0..50, true)).unwrap();
    let new = live(&format!("g = n > 2\n{statistics}f = _m - _s"));
    let wanted = by_row(&new.features().compute(&events.table(0..100, true)).unwrap());
    let got = new.resume(&old.to_bytes()).unwrap().extend(&events.table(50..100, true)).unwrap();
    assert_bits(&by_row(&got), &wanted[100..], "resumed");
    assert_refused(live("f = sum(x, 6m)").resume(&old.to_bytes()), &["other statistics"]);
}
