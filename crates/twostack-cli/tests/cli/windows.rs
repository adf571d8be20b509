//! What is computed.

use twostack::{Column, Rolling, TimeUnit, Times, Window};

use crate::support::{FLIGHTS, Folder, last_column, on_file, pipe};

const LOG: &str = "t,k,x
2025-03-13T10:00:01Z,b,1
2025-03-13T10:00:10Z,a,2
2025-03-13T10:00:12Z,b,4
2025-03-13T10:01:05Z,a,8
";

#[test]
fn bare_numbers_get_their_results_beside_them() {
    assert_eq!(pipe("-w 2 -a sum", "1e20\n1\n0\n0\n").ok(), "1e20\t\n1\t1e+20\n0\t1\n0\t0\n");
    assert_eq!(pipe("-w all -a count -a max", "NA\n3\n").ok(), "NA\t0\t\n3\t1\t3\n");
}

#[test]
fn several_windows_and_aggregates_are_named_after_both() {
    let out = on_file("-t t -w 10s -w 1m --by k -a sum:x -a n=count", LOG).ok();
    let mut lines = out.lines();
    assert_eq!(lines.next(), Some("t,k,x,x_sum_10s,x_sum_1m,n_10s,n_1m"));
    assert_eq!(lines.nth(2), Some("2025-03-13T10:00:12Z,b,4,4,5,1,2"));
}

#[test]
fn a_regression_has_a_column_for_each_result() {
    let out = pipe("-w 3 -a fit=ols:y,a,b", "y,a,b\n1,0,0\n3,1,0\n4,0,1\n").ok();
    let mut lines = out.lines();
    assert_eq!(lines.next(), Some("y,a,b,fit_a,fit_b,fit_intercept,fit_r2,fit_residual"));
    let last = lines.last().unwrap().split(',').map(|cell| cell.parse::<f64>().unwrap());
    let wanted = [4.0, 0.0, 1.0, 2.0, 3.0, 1.0, 1.0, 0.0];
    assert!(last.zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-12), "{out}");
}

#[test]
fn a_regression_at_intervals_has_all_its_regressors() {
    let out = pipe("-w 3 --every 3 -a fit=ols:y,a,b", "y,a,b\n1,0,0\n3,1,0\n4,0,1\n").ok();
    let last = out.lines().nth(1).unwrap().split(',').map(|cell| cell.parse::<f64>().unwrap());
    let (got, wanted) = (Vec::from_iter(last.skip(1)), [2.0, 3.0, 1.0, 1.0, 0.0]);
    assert_eq!(got.len(), wanted.len(), "{out}");
    assert!(got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-12), "{out}");
}

#[test]
fn statistics_read_times_and_text() {
    let last = |flags| {
        on_file(flags, LOG).ok().lines().nth(3).unwrap().rsplit(',').next().map(str::to_owned)
    };
    assert_eq!(last("-t t -w 2 -a rate:x").unwrap(), "1");
    assert_eq!(last("-t t -w 2 -a ewm_sum(halflife=2s):x").unwrap(), "5");
    assert_eq!(last("-w 3 --type k=text -a mode:k").unwrap(), "b");
}

#[test]
fn options_reach_the_library() {
    let table = "t,x,y\n1,1,2\n2,3,6\n4,5,10\n5,NaN,0\n";
    for (flags, expected) in [
        ("-w 2 -a sum:x --min-periods 1", "1 4 8 5"),
        ("-w 2 -a sum:x --nan-policy propagate", " 4 8 NaN"),
        ("-w 2 -a sum:x --closed left", "  4 8"),
        ("-w 1 -a sum:x --offset -1", " 1 3 5"),
        ("-w 1 -a sum:x --step 2", "1 5"),
        ("-w 2 -a std(ddof=0):x", " 1 1 "),
        ("-w 2 -a slope:y,x", " 2 2 "),
        ("-w 3 -a p50:y", "  6 6"),
        ("-t t --span 2 -a sum:y", "2 8 10 10"),
    ] {
        assert_eq!(last_column(&on_file(flags, table).ok(), b',').join(" "), expected, "{flags}");
    }
}

#[test]
fn types_can_be_stated() {
    let table = "k,x\n07,9007199254740993\n7,1\n";
    let last = |flags| last_column(&on_file(flags, table).ok(), b',').pop().unwrap();
    assert_eq!(last("-w 2 -a sum:x --type x=int"), "9007199254740994");
    assert_eq!(last("-w 2 -a distinct:k"), "2");
    assert_eq!(last("-w 2 -a distinct:k --type k=int"), "1");
    assert_eq!(last("-w 2 -a count --by k --type k=int"), "2");
}

#[test]
fn results_have_the_bits_of_the_array_call() {
    let job = "-t sched -w 1h --by origin --lateness 8h";
    let out =
        on_file(&format!("{job} -a mean:dep_delay -a std:dep_delay -a distinct:tailnum"), FLIGHTS)
            .ok();
    let rows: Vec<Vec<&str>> = out.lines().skip(1).map(|line| line.split(',').collect()).collect();
    let cells = |column: usize| rows.iter().map(move |row| row[column]);
    let floats =
        |column| cells(column).map(|cell| cell.parse().unwrap_or(f64::NAN)).collect::<Vec<_>>();
    let seconds: Vec<i64> =
        cells(0).map(|cell| cell.parse::<jiff::Timestamp>().unwrap().as_second()).collect();
    let (origins, delays) = (cells(1).collect::<Vec<_>>(), floats(5));
    let tails = Column::text_with(rows.len(), |row| {
        Some(rows[row][3].as_bytes()).filter(|it| !it.is_empty())
    });
    let rolling = Rolling::new(Window::duration("1h".parse().unwrap()).unwrap())
        .times(Times::instants(&seconds, TimeUnit::Seconds))
        .by(Column::text(&origins));
    let bits = |values: Vec<f64>| {
        values.iter().map(|x| (!x.is_nan()).then_some(x.to_bits())).collect::<Vec<_>>()
    };
    for (column, stat, values) in
        [(7, "mean", (&delays).into()), (8, "std", (&delays).into()), (9, "distinct", tails)]
    {
        let expected = rolling.compute(stat.parse().unwrap(), values).unwrap().into_floats();
        assert_eq!(bits(floats(column)), bits(expected), "{stat}");
    }
}

#[test]
fn where_keeps_the_rows_for_which_it_is_true() {
    let kept = |condition: &str| {
        last_column(&on_file(&format!("-w 2 -a sum:x --where {condition}"), LOG).ok(), b',')
            .join(" ")
    };
    assert_eq!(kept("x_sum>3"), "6 12");
    assert_eq!(kept("x_sum!=6"), "3 12");
    assert_eq!(kept("x_sum>10~or~k=='b'"), " 6 12");
    assert_eq!(kept("x~<~x_sum~and~`x`~<=~4"), "3 6");
}

#[test]
fn where_compares_two_columns_of_text() {
    let flags = "-w 1 -a count --where a!=b --type a=text --type b=text";
    assert_eq!(on_file(flags, "a,b\nu,u\n07,7\n").ok(), "a,b,count\n07,7,1\n");
}

#[test]
fn a_loose_match_never_hides_the_column_that_is_named_exactly() {
    for table in ["x,X\n07,1\n7,2\n", "{\"x\":\"07\",\"X\":1}\n"] {
        on_file("-w 2 -a distinct:x --type X=int", table).fails(2, &["too alike"]);
    }
    let out = on_file("-w 2 -a distinct:x --type X=int --type x=text", "x,X\n07,1\n7,2\n").ok();
    assert_eq!(last_column(&out, b','), ["1", "2"]);
    for table in ["n,x\n1,1\n", "{\"n\":1,\"x\":1}\n"] {
        on_file("-w 1 -a N=sum:x --where n>0", table).fails(2, &["the column or a result"]);
        on_file("-w 1 -a Total=sum:X --where total>0 --type x=int", table).ok();
    }
}

#[test]
fn the_last_type_of_a_column_counts() {
    let out = on_file("-w 1 -a count --type x=int --type x=text --to jsonl", "x\n07\n").ok();
    assert_eq!(out, "{\"x\":\"07\",\"count\":1}\n");
    assert_eq!(pipe("-w 1 -a sum --type value=int --type value=float", "0.5\n").ok(), "0.5\t0.5\n");
}

#[test]
fn lateness_gives_the_output_of_the_sorted_input() {
    let mut lines: Vec<&str> = FLIGHTS.lines().collect();
    lines[1..].sort_by_key(|line| line.split(',').next());
    let sorted = lines.join("\n");
    for flags in ["", "--every 20m"] {
        let job =
            format!("-t sched -w 1h --by origin -a mean:dep_delay -a distinct:tailnum {flags}");
        let late = on_file(&format!("{job} --lateness 8h"), FLIGHTS).ok();
        assert!(late.lines().count() > 100);
        assert_eq!(late, on_file(&job, &sorted).ok());
    }
}

#[test]
fn a_row_too_late_names_the_limit_that_takes_it() {
    let table = format!("{LOG}2025-03-13T10:00:58Z,a,16\n");
    let job = "-t t -w 1m -a sum:x";
    on_file(job, &table).fails(1, &["line 6", "sorted", "--lateness 7s"]);
    let out =
        on_file(&format!("{job} --lateness 6s"), &table).fails(1, &["line 6", "--lateness 7s"]);
    assert_eq!(last_column(&out, b','), ["1", "3", "7", "14"]);
    assert_eq!(last_column(&on_file(&format!("{job} --lateness 7s"), &table).ok(), b',')[3], "23");
}

#[test]
fn every_writes_each_key_until_its_window_has_emptied() {
    let expected = "t,k,x_sum,count
2025-03-13T10:00:10Z,a,2,1
2025-03-13T10:00:10Z,b,1,1
2025-03-13T10:00:20Z,a,2,1
2025-03-13T10:00:20Z,b,5,2
2025-03-13T10:00:30Z,a,,0
2025-03-13T10:00:30Z,b,4,1
2025-03-13T10:00:40Z,b,,0
2025-03-13T10:01:10Z,a,8,1
2025-03-13T10:01:20Z,a,8,1
2025-03-13T10:01:30Z,a,,0
";
    assert_eq!(on_file("-t t -w 20s --every 10s --by k -a sum:x -a count", LOG).ok(), expected);
    let tumbling = on_file("-t t -w 10s --every 10s --closed left --by k -a sum:x", LOG).ok();
    assert!(tumbling.contains("sum\n2025-03-13T10:00:10Z,b,1\n2025-03-13T10:00:20Z,a,2\n"));
    assert_eq!(
        on_file("-w 3 --min-periods 1 --every 2 -a sum:x", LOG).ok(),
        "rows,x_sum\n2,3\n4,14\n"
    );
}

#[test]
fn the_order_of_rows_settles_the_repeated_hour() {
    let table =
        "t,x\n2025-10-26 02:10,1\n2025-10-26 02:50,2\n2025-10-26 02:05,4\n2025-10-26 03:00,8\n";
    let out = on_file("-t t -w 30m -a sum:x --tz Europe/Paris", table).ok();
    assert_eq!(last_column(&out, b','), ["1", "2", "6", "8"]);
}

#[test]
fn plots_escape_text_and_survive_any_range() {
    let folder = Folder::new();
    folder.write("in.csv", "k,x\n<b>&\u{1},1.7e308\n<b>&\u{1},-1.7e308\nflat,5\nnone,\n");
    for name in ["p.svg", "p.png"] {
        folder.run(&format!("in.csv -w 1 --by k -a max:x -a count --plot {name}")).ok();
    }
    let svg = folder.read("p.svg");
    assert!(svg.contains(">&lt;b&gt;&amp;\u{fffd}</text>") && svg.contains(">x_max</text>"));
    assert!(!svg.contains("NaN") && !svg.contains("inf"));
    assert!(folder.read("p.png").starts_with("\u{fffd}PNG"));
}

#[test]
fn it_describes_itself() {
    assert!(pipe("--help", "").ok().contains("seq 10 | twostack"));
    assert!(pipe("--list-aggregates", "").ok().contains("max_drawdown"));
    assert!(pipe("--completions bash", "").ok().contains("--lateness"));
}

#[test]
fn positions_count_the_rows_of_all_keys() {
    let table = "k,x\na,1\nb,2\na,3\nb,1\n";
    let positions = |flags: &str, table| last_column(&pipe(flags, table).ok(), b',');
    let job = "-w 2 -a argmax:x --by k";
    assert_eq!(positions(job, table), ["", "", "2", "1"]);
    assert_eq!(positions("-w 2 -a argmin:x --by k --first-row 10", table)[2..], ["10", "13"]);
    assert_eq!(positions(&format!("{job} --every 2"), table), ["2", "1"]);
    let flawed = "k,x\na,1\na,?!\nb,2\na,3\nb,1\n";
    assert_eq!(positions(&format!("{job} --on-error skip"), flawed)[2..], ["2", "1"]);

    let every = "-t t -w 10s --every 10s -a argmax:x";
    assert_eq!(positions(&format!("{every} --by k"), LOG), ["1", "0", "", "2", "", "3", ""]);
    assert_eq!(positions(every, LOG), ["1", "2", "", "3", ""]);

    for flags in ["", "--every 2"] {
        let (folder, job) = (Folder::new(), format!("{job} {flags} --state s"));
        folder.pipe(&job, "k,x\na,1\nb,2\n").ok();
        assert_eq!(last_column(&folder.pipe(&job, "k,x\na,3\nb,1\n").ok(), b','), ["2", "1"]);
    }
}

/// The sums over `rows`, which are `TIME[,KEY]` on the day that Berlin's clocks went back, and
/// whether a doubt was told.
fn autumn(flags: &str, rows: &str) -> (String, bool) {
    let line = |row: &str| {
        let (time, key) = row.split_once(',').unwrap_or((row, "a"));
        format!("2025-10-26 {time},{key},1\n")
    };
    let table = format!("t,k,x\n{}", rows.split(' ').map(line).collect::<String>());
    let ran = pipe(&format!("-t t -a sum:x --by k --tz Europe/Berlin {flags}"), table);
    let told = ran.err.contains("does not settle");
    (last_column(&ran.ok(), b',').join(" "), told)
}

#[test]
fn each_key_passes_through_the_repeated_hour() {
    let jittered = "02:10:00,a 02:10:00,b 02:10:05,a 02:10:03,b 02:10:06,a";
    assert_eq!(autumn("-w 1m", jittered).0, "1 1 2 2 3");
    assert_eq!(autumn("-w 1m --lateness 5s", jittered).0, "1 1 2 2 3");
    for (flags, rows, sums) in [
        ("-w 30m", "02:10,a 02:50,a 02:10,a 02:10,b 02:50,b 02:10,b", "1 1 2 1 1 2"),
        ("-w 1h", "01:50,a 02:40,a 02:20,a 03:10,a 01:50,b 02:40,b 02:20,b", "1 2 2 2 1 2 2"),
        ("-w 30m", "02:10,c 02:50,a 02:51,b 02:05,a 02:20,c 02:21,b", "1 1 1 2 1 1"),
        ("-w 1m --lateness 5s", "02:59:57 02:00:01 02:59:59 02:00:02", "1 2 3 4"),
    ] {
        assert_eq!(autumn(flags, rows), (sums.into(), false), "{rows}");
    }
}

#[test]
fn hourly_rows_settle_the_repeated_hour() {
    let table =
        "t,x\n2025-10-26 01:00,1\n2025-10-26 02:00,2\n2025-10-26 02:00,4\n2025-10-26 03:00,8\n";
    let job = "-t t -w 2h -a sum:x --tz Europe/Berlin";
    assert_eq!(last_column(&on_file(job, table).ok(), b','), ["1", "3", "6", "12"]);
    let (folder, job) = (Folder::new(), format!("{job} --state s"));
    let sum = |row| last_column(&folder.pipe(&job, format!("t,x\n{row}\n")).ok(), b',').concat();
    assert_eq!(table.lines().skip(1).map(sum).collect::<Vec<_>>(), ["1", "3", "6", "12"]);

    for (flags, rows, sums) in [
        ("-w 2h", "01:00 02:00 02:00 03:00", "1 2 2 2"),
        ("-w 2h --lateness 2h", "01:00 02:00 02:00 03:00", "1 2 2 2"),
        ("-w 1h", "01:00 01:00 02:00 02:00 02:00 02:00 03:00", "1 2 1 2 1 2 1"),
        ("-w 1h", "01:30,a 01:30,b 02:30,a 02:30,b 02:30,a 02:30,b", "1 1 1 1 1 1"),
        ("-w 1h", "01:59 02:00 02:00 02:40 02:10", "1 2 3 4 2"),
    ] {
        assert_eq!(autumn(flags, rows), (sums.into(), false), "{rows}");
    }
}

#[test]
fn a_doubt_about_the_repeated_hour_is_told() {
    for (flags, rows) in [
        ("", "02:30"),
        ("", "02:00 02:00 03:00"),
        ("", "01:00 02:00 03:00"),
        ("", "01:00 02:00 02:00 02:00 03:00"),
        ("", "02:10:05 02:10:03"),
        ("--lateness 2h", "02:50 02:10"),
    ] {
        assert!(autumn(&format!("-w 1h {flags}"), rows).1, "{rows}");
    }
    assert!(!autumn("-w 1h", "01:30 03:00").1);
}

#[test]
fn days_are_counted_in_the_zone_of_the_times() {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, RecordBatch, TimestampMillisecondArray};

    let job = "-t t -w 1d -a count --to csv";
    let counts = |ran: crate::support::Ran| last_column(&ran.ok(), b',').join(" ");
    let (first, second) = ("2025-03-29T12:15+01:00", "2025-03-30T12:30+02:00");
    let millis = [first, second].map(|it| it.parse::<jiff::Timestamp>().unwrap().as_millisecond());
    for (zone, expected) in [("Europe/Berlin", "1 1"), ("UTC", "1 2"), ("+01:00", "1 2")] {
        let times = TimestampMillisecondArray::from(millis.to_vec()).with_timezone(zone);
        let times: ArrayRef = Arc::new(times);
        let batch = RecordBatch::try_from_iter([("t", times)]).unwrap();
        let mut writer =
            parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        assert_eq!(counts(on_file(job, writer.into_inner().unwrap())), expected, "{zone}");
    }

    let row = |time: &str| format!("{time}[Europe/Berlin],a\n");
    let table = format!("t,k\n{}{}", row(first), row(second));
    for flags in ["", "--by k", "--lateness 2d"] {
        assert_eq!(counts(pipe(&format!("{job} {flags}"), &table)), "1 1");
    }
    assert_eq!(counts(pipe(job, table.replace(first, "2025-03-29T11:15Z"))), "1 1");
    assert_eq!(counts(pipe(&format!("{job} --tz UTC"), &table)), "1 2");
    let every = format!("{job} --every 30m");
    assert_eq!(
        pipe(&every, &table).ok(),
        pipe(&format!("{every} --tz Europe/Berlin"), &table).ok()
    );

    let (folder, held) = (Folder::new(), format!("{job} --lateness 2d --state s"));
    folder.pipe(&held, &table).ok();
    assert_eq!(counts(folder.pipe(&format!("{held} --finish"), "")), "1 1");

    pipe(job, table.replacen("Berlin", "Paris", 1)).fails(1, &["line 3", "Europe/Paris", "--tz"]);
    pipe(job, table.replace("Berlin", "Nowhere")).fails(1, &["Europe/Nowhere", "--tz"]);
}
