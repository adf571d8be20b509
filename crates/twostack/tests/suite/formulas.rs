//! What formulas mean, and how they are refused.

use twostack::{Column, Features, NanPolicy, Result, Table, TextUse, TimeUnit, Value};

use crate::support::{assert_refused, pick, seeds};

/// A formula's value on a row that has the float `x`, the integer `n`, the text `s`, the time `t`,
/// a null `none` and a NaN `nan`.
fn value_under(policy: NanPolicy, formula: &str) -> Result<Value> {
    let table = Table::new()
        .column("x", &[2.5])
        .column("n", &[7])
        .column("s", Column::text(&["inn"]))
        .column("t", Column::instants(&[90_000], TimeUnit::Seconds))
        .column("none", Column::from(&[0.0]).with_validity(&[0], 0)?)
        .column("nan", &[f64::NAN])
        .column("odd name", &[1])
        .nulls(true);
    Ok(Features::new().times("t").nan_policy(policy).define("f", formula)?.compute(&table)?[0]
        .get(0))
}

fn value(formula: &str) -> Result<Value> {
    value_under(NanPolicy::Omit, formula)
}

#[test]
fn operators_and_functions_mean_what_they_do_in_python() {
    use Value::{Bool, Duration, Float, Int, Missing};
    let cases = [
        ("1 + 2 * 3 - 4", Int(3)),
        ("-2 ** 2", Float(-4.0)),
        ("2 ** -1", Float(0.5)),
        ("2 ** 3 ** 2", Float(512.0)),
        ("n / 2", Float(3.5)),
        ("10 - 4 - 3", Int(3)),
        ("-n % 3", Int(2)),
        ("n % -3", Int(-2)),
        ("-x % 2", Float(1.5)),
        ("n % 0", Missing),
        ("1 / 0", Float(f64::INFINITY)),
        ("0 / 0", Missing),
        ("9007199254740993 - 9007199254740992", Int(1)),
        ("9007199254740993 > 9007199254740992.0", Bool(true)),
        ("1 < x < 3", Bool(true)),
        ("3 > x > n", Bool(false)),
        ("not n > 8 and x == 2.5", Bool(true)),
        ("true or false and false", Bool(true)),
        ("true + true", Int(2)),
        ("true or none", Bool(true)),
        ("false and none", Bool(false)),
        ("true and none", Missing),
        ("not none", Missing),
        ("none ** 0", Missing),
        ("none == none", Missing),
        ("is_missing(nan) and is_missing(none) and not is_missing(s)", Bool(true)),
        ("least(none, n, x)", Float(2.5)),
        ("greatest(s, 'bar')", "inn".into()),
        ("coalesce(none, nan, n)", Float(7.0)),
        ("where(none, 1, 2)", Missing),
        ("where(n > 9, 'big', 'it''s')", "it's".into()),
        ("s == \"inn\" # a comment", Bool(true)),
        ("round(x) + round(3.5)", Float(6.0)),
        ("round(2.675, 2)", Float(2.67)),
        ("round(0.125, 2)", Float(0.12)),
        ("round(1250.0, -2)", Float(1200.0)),
        ("round(51.0, -2)", Float(100.0)),
        ("round(1350, -2)", Int(1400)),
        ("sign(-x) * abs(-n) + sqrt(4) + log10(1e3) + exp(log(1))", Float(-1.0)),
        ("`odd name` + 1e+1", Float(11.0)),
        ("(t - (t - 1h30m)) / 1m", Float(90.0)),
        ("t % 1d", Duration(3_600_000_000_000)),
        ("1s * x > 2s", Bool(true)),
        ("count(1h) + p50(x, 1) + var(x, all, ddof=0)", Float(3.5)),
    ];
    for (formula, wanted) in cases {
        assert_eq!(value(formula), Ok(wanted), "{formula}");
    }
}

#[test]
fn a_nan_that_propagates_is_a_value() {
    let value = |formula| value_under(NanPolicy::Propagate, formula).unwrap();
    for formula in ["0 / 0", "nan + 1", "least(nan, 1)", "coalesce(nan, 1)", "sum(sqrt(-1), 1)"] {
        assert!(value(formula).to_f64().is_some_and(f64::is_nan), "{formula}");
    }
    assert_eq!([value("nan != nan"), value("nan + none")], [Value::Bool(true), Value::Missing]);
}

#[test]
fn an_error_shows_its_place_and_the_way_out() {
    let cases = [
        ("x + summ(x, 3)", "summ", "did you mean \"sum\""),
        ("1 + nome", "nome", "did you mean \"none\""),
        ("x + s", "+ s", "floats and text"),
        ("2 * mean(s, 3)", "mean", "needs numbers"),
        ("t + 1", "+ 1", "duration"),
        ("sum(x)", "sum", "needs a window"),
        ("max(x, n)", "n)", "greatest"),
        ("sum(x, 0)", "0)", "at least 1"),
        ("corr(x, 3)", "corr", "two columns"),
        ("std(x, 3, dof=0)", "dof", "ddof"),
        ("sum(x, 3, closed='up')", "closed", "left"),
        ("sum(x, 1M)", "1M", "ambiguous"),
        ("lag(x, -1)", "-1", "offset"),
        ("x = 1", "= 1", "=="),
        ("x ^ 2", "^ 2", "**"),
        ("(x + 1", "", "closing bracket"),
        ("x + 'inn", "'inn", "never closed"),
        ("1 + f", "f", "itself"),
        ("n * 9223372036854775807", "* 9", "overflow"),
        ("t + 1mo", "1mo", "days"),
    ];
    for (formula, place, advice) in cases {
        let message = value(formula).unwrap_err().to_string();
        let [heading, text, mark] = message.lines().collect::<Vec<_>>()[..] else {
            panic!("{message}")
        };
        assert!(heading.contains("feature \"f\"") && heading.contains(advice), "{message}");
        let marked = &text[mark.len() - 1..];
        assert!(marked.starts_with(place) && marked.is_empty() == place.is_empty(), "{message}");
    }
    assert_refused("a = b + 1\n\nb = x".parse::<Features>(), &["line 1", "defined later"]);
    assert_refused("a = x\r\na = y".parse::<Features>(), &["line 2", "earlier feature"]);
    assert_refused("sum(x, 3)".parse::<Features>(), &["NAME = FORMULA"]);
    assert_refused("a = sum(x, 1h)".parse::<Features>().unwrap().live(), &["times", "^"]);
    assert_refused(
        "a = sum(x, 3, center=true)".parse::<Features>().unwrap().live(),
        &["future", "^"],
    );
}

#[test]
fn labels_need_their_columns_and_have_no_current_row() {
    let times = || Table::new().column("t", Column::instants(&[0], TimeUnit::Seconds));
    let events = times().column("card", &[1]).column("x", &[1.0]);
    let at = |text, labels| {
        Features::new().times("t").by("card").formulas(text)?.compute_at(&events, labels)
    };
    let (keyless, labels) = (times(), times().column("card", &[1]));
    assert_refused(at("f = sum(x, 1h)", &keyless), &["labels", "\"card\""]);
    assert_refused(at("f = x / sum(x, 1h)", &labels), &["labels", "\"x\"", "^"]);
    assert_refused(at("f = zscore(x, 1h)", &labels), &["current row", "lag("]);
    assert_eq!(at("f = lag(zscore(x, 1h))", &labels).map(|outputs| outputs[0].len()), Ok(1));
}

#[test]
fn large_sets_work_and_those_past_a_limit_are_refused() {
    let lines =
        |count: usize| String::from_iter((0..count).map(|i| format!("f{i} = sum(x + {i}, 2)\n")));
    let features: Features = lines(10_000).parse().unwrap();
    assert_eq!(
        features.compute(&Table::new().column("x", &[1.0, 2.0])).unwrap()[9999].get(1),
        20_001.0.into()
    );
    let mut live = features.live().unwrap();
    live.push(&[1.0.into()]).unwrap();
    assert_eq!(live.push(&[2.0.into()]).unwrap()[9999], 20_001.0.into());
    assert_eq!(value(&vec!["n"; 20_000].join("+")), Ok(Value::Int(140_000)));
    assert_eq!(value(&format!("{}n{}", "abs(".repeat(50), ")".repeat(50))), Ok(Value::Int(7)));

    assert_refused(
        String::from_iter((0..=100_000).map(|i| format!("f{i} = 1\n"))).parse::<Features>(),
        &["100000 features"],
    );
    assert_refused(value(&"1+".repeat(60_000)), &["100000 bytes"]);
    for opening in ["(", "-", "not ", "abs(", "2**"] {
        assert_refused(value(&opening.repeat(5000)), &["nests"]);
    }
}

#[test]
fn any_text_gives_a_value_or_an_error_with_its_place() {
    let words = [
        "x",
        "n",
        "s",
        "t",
        "none",
        "nan",
        "1",
        "0",
        "2.5",
        "1e308",
        "9223372036854775807",
        "1h",
        "9000y",
        "300000d",
        "all",
        "'a'",
        "'",
        "`",
        "(",
        "(",
        ")",
        ")",
        ",",
        ",",
        "+",
        "-",
        "*",
        "/",
        "%",
        "**",
        "<",
        "==",
        "=",
        " and ",
        " or ",
        "not ",
        "sum(",
        "mean(",
        "first(",
        "corr(",
        "p99(",
        "lag(",
        "round(",
        "where(",
        "least(",
        "abs(",
        ",1)",
        ",1h)",
        ",all)",
        ",closed=",
        ",offset=",
        "left",
        "#",
        "\n",
        " ",
        ".",
        "é",
        "\u{1f600}",
        "\0",
    ];
    let mut accepted = 0;
    for (_, mut rng) in seeds(60_000) {
        let formula = String::from_iter((0..rng.usize(1..7)).map(|_| pick(&mut rng, &words)));
        match value(&formula) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(
                error.to_string().ends_with('^') || error.kind() == twostack::ErrorKind::Overflow,
                "{formula:?}: {error}"
            ),
        }
        _ = formula.parse::<Features>();
    }
    assert!(accepted > 2000, "{accepted}");
}

#[test]
fn the_use_of_a_column_shows_whether_it_is_text() {
    let features: Features =
        "a = lag(kind) == 'sale'\nb = distinct(shop, 3) + count(x, 3) + x".parse().unwrap();
    let uses = ["kind", "shop", "x"].map(|column| features.text_use(column));
    assert_eq!(uses, [Some(TextUse::Compared), Some(TextUse::Counted), None]);
}
