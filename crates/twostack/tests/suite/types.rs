//! Statistics of instants, durations, decimals and text in the array call.

use twostack::*;

use crate::support::*;

fn over<'a>(width: u64, stat: Stat, column: impl Into<Column<'a>>) -> Result<Vec<Value>> {
    let rolling = Rolling::new(rows(width).min_periods(1)).nulls(true);
    Ok(rolling.compute(stat, column)?.iter().collect())
}

/// The exact result of the statistic of that `name`, for windows of `width` rows.
fn naive(name: &str, width: usize, values: &[Option<i128>]) -> Vec<Option<i128>> {
    let result = |end: usize| {
        let window =
            Vec::from_iter(values[end.saturating_sub(width)..end].iter().flatten().copied());
        let (first, sum) = (*window.first()?, window.iter().sum::<i128>());
        match name {
            "first" => Some(first),
            "last" => window.last().copied(),
            "min" => window.into_iter().min(),
            "max" => window.into_iter().max(),
            "sum" => Some(sum),
            _ => Some(sum.div_euclid(window.len() as i128)),
        }
    };
    (1..=values.len()).map(result).collect()
}

#[test]
fn times_durations_and_decimals_are_exact() {
    for (seed, mut rng) in seeds(40) {
        let (width, bits) = (rng.usize(1..6), pick(&mut rng, &[3, 33, 59]));
        let mut draw = |bits: u32| {
            let offset = pick(&mut rng, &[0, 1 << bits, -(1 << bits)]);
            Vec::from_iter((0..40).map(|_| {
                (rng.u8(..4) > 0)
                    .then(|| offset + (rng.i128(-9..9) << pick(&mut rng, &[0, bits - 3])))
            }))
        };
        let (short, long) = (draw(bits), draw(2 * bits));
        let ticks =
            Vec::from_iter(short.iter().map(|tick| tick.map_or(i64::MIN, |tick| tick as i64)));
        let digits = Vec::from_iter(long.iter().map(|digits| digits.unwrap_or(7)));
        let byte = |eight: &[Option<i128>]| {
            eight.iter().rev().fold(0, |byte, it| byte << 1 | u8::from(it.is_some()))
        };
        let validity = Vec::from_iter(long.chunks(8).map(byte));
        let check = |names: &[&str], column: Column<'_>, values, typed: fn(i128) -> Value| {
            for name in names {
                let wanted = naive(name, width, values)
                    .into_iter()
                    .map(|it| it.map_or(Value::Missing, typed));
                let got = over(width as u64, name.parse().unwrap(), column.clone());
                assert_eq!(got, Ok(wanted.collect()), "seed {seed}, {name} of {column:?}");
            }
        };
        let (names, unit) =
            (["first", "last", "min", "max", "sum", "mean"], TimeUnit::Microseconds);
        check(&names[..4], Column::instants(&ticks, unit), &short, |tick| {
            Value::Instant(tick * 1000)
        });
        check(&names, Column::durations(&ticks, unit), &short, |tick| Value::Duration(tick * 1000));
        let decimals = Column::decimals(&digits, 3).with_validity(&validity, 0).unwrap();
        check(&names[..5], decimals, &long, |digits| Value::Decimal(digits, 3));
    }
}

#[test]
fn other_statistics_of_decimals_are_floats_but_tell_them_apart_exactly() {
    let cents = Column::decimals(&[10, 20], 2);
    assert_eq!(over(2, Stat::median(), cents.clone()).unwrap()[0], Value::Float(0.1));
    let without_nulls = Rolling::new(rows(2)).compute(Stat::sum(), cents).unwrap();
    assert_eq!(without_nulls.get(1), Value::Float(0.3));
    let close = [10_i128.pow(30), 10_i128.pow(30) + 1];
    assert_eq!(over(2, Stat::distinct(), Column::decimals(&close, 0)).unwrap()[1], Value::Int(2));
    let by_decimals = Rolling::new(Window::expanding()).by(Column::decimals(&close, 0));
    assert_eq!(by_decimals.compute(Stat::sum(), &[1, 2]).unwrap().into_floats(), [1.0, 2.0]);
}

#[test]
fn sums_that_do_not_fit_their_type_are_refused_but_their_means_are_not() {
    let long = Column::durations(&[i64::MAX, i64::MAX - 1], TimeUnit::Nanoseconds);
    assert_refused(over(2, Stat::sum(), long.clone()), &["overflow", "row 1", "coarser"]);
    assert_eq!(over(2, Stat::mean(), long).unwrap()[1], Value::Duration(i128::from(i64::MAX) - 1));
    let large = [10_i128.pow(38) - 1; 2];
    assert_refused(over(2, Stat::sum(), Column::decimals(&large, 0)), &["row 1", "38 digits"]);
}

#[test]
fn first_and_last_take_text_and_their_results_are_columns() {
    let texts = Column::text(&["inn", "", "x", "shop"]).with_validity(&[0b1011], 0).unwrap();
    let firsts = Rolling::new(rows(2)).compute(Stat::first(), texts.clone()).unwrap();
    assert_eq!(Vec::from_iter(firsts.iter()), [None, Some("inn"), None, None].map(Value::from));
    assert_eq!(over(2, Stat::last(), texts).unwrap(), ["inn", "", "", "shop"].map(Value::from));
    assert_eq!(over(4, Stat::last(), &firsts).unwrap()[3], "inn".into());
}

#[test]
fn a_type_that_a_statistic_does_not_take_is_named() {
    let times = Column::instants(&[1], TimeUnit::Days);
    assert_refused(over(1, Stat::mean(), times), &["mean", "dates or times", "min, max"]);
    assert_refused(over(1, Stat::std(), Column::durations(&[1], TimeUnit::Days)), &["durations"]);
    assert_refused(over(1, Stat::max(), Column::text(&["a"])), &["text", "first, last"]);
}

#[test]
fn results_too_large_for_memory_are_an_error() {
    let endless = Column::text_with(1 << 58, |_| None);
    let error = Rolling::new(rows(1)).compute(Stat::count(), endless).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Memory);
}
