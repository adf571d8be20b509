//! Data in the forms that people have it. The values are invented; the forms are those of public
//! exports, loggers and servers.

use crate::support::{Folder, Ran, last_column, on_file, pipe};

const DATE_AND_TIME: &str = "Date;Time;kw\n14/3/2021;22:00:00;1.0\n14/3/2021;23:00:00;2.0\n14/3/2021;23:30:00;4.0\n15/3/2021;00:15:00;8.0\n";
const ACCESS: &str = r#"192.0.2.1 - - [04/Jun/2024:08:00:01 +0000] "GET /p?q=\"a b\" HTTP/1.1" 200 100 "-" "Agent/1.0 (X; Y, Z)"
2001:db8::1 - ann [04/Jun/2024:08:00:20 +0000] "\x16\x03" 400 - "-" "-" 0.25
192.0.2.1 - - [04/Jun/2024:10:00:50 +0200] "POST / HTTP/2.0" 201 400
"#;
const SSHD: &str = "Dec 31 23:59:58 gate sshd[7]: Failed password for root from 192.0.2.9 port 1
Jan  1 00:00:01 gate sshd[7]: Connection closed
Jan  1 00:00:02 gate sshd[7]: Failed password for root from 192.0.2.9 port 2
";
const TOOK: &str = r"--regex (?<t>\S+)~took~(?<ms>\d+)?";

/// The last column of a run, with `_` for missing.
#[track_caller]
fn column(ran: Ran) -> String {
    let cells = last_column(&ran.ok(), b'\t');
    cells.iter().map(|cell| if cell.is_empty() { "_" } else { cell }).collect::<Vec<_>>().join(" ")
}

/// Checks the results of a text, as a file and from a pipe.
#[track_caller]
fn reads(text: impl AsRef<[u8]>, flags: &str, expected: &str) {
    let (text, flags) = (text.as_ref(), format!("{flags} --to tsv"));
    for ran in [on_file(&flags, text), pipe(&flags, text)] {
        assert_eq!(column(ran), expected, "{flags} on {}", text.escape_ascii());
    }
}

#[test]
fn a_time_may_be_in_several_columns() {
    reads(DATE_AND_TIME, "-t Date,Time -w 1h -a sum:kw", "1 2 6 12");
    reads(DATE_AND_TIME, "-t date,time --time-format %d/%m/%Y~%T -w 1h -a sum:kw", "1 2 6 12");
    for (names, first, second) in [
        ("year,month,day,hour", "2018,2,28,23", "2018,3,1,0"),
        ("y,m,d,h,min,s", "2018,02,28,23,5,7.5", "2018,03,01,0,5,7.5"),
        ("y,m,d,clock", "2018,Feb,28,23:30", "2018,Mar,1,00:30"),
        ("y,m,d,h", "2018.0,2.0,28.0,23.0", "2018.0,2.0,28.0,24.0"),
        ("date,hour", "02/28/2018,23", "03/01/2018,0"),
        ("date,clock", "20180228,233000", "20180301,003000"),
        ("date,clock", "2018-02-28 00:00:00,23.30.00", "2018-03-01 00:00:00,00.30.00"),
        ("date,clock,half", "2018-02-28,11:30,PM", "2018-03-01,12:30,AM"),
        ("month,day,clock", "Mar,31,23:30:00", "Apr,1,00:30:00"),
    ] {
        let table = format!("{names},x\n{first},1\n{second},2\n");
        let out = on_file(&format!("-t {names} -w 1h -w 3601s -a sum:x"), table).ok();
        assert!(out.ends_with(",2,2,3\n"), "{out}");
    }
    reads("y,m,x\n2019,12,1\n2020,1,2\n2020,3,4\n", "-t y,m -w 2mo -a sum:x", "1 3 4");
    let json = "{\"d\":\"2021-03-14\",\"t\":\"22:00\"}\n{\"d\":\"2021-03-14\",\"t\":\"23:00\"}\n";
    reads(json, "-t d,t -w 1h -a count", "1 1");
    reads("\"a,b\",a,b\n2021-03-14,0,0\n2021-03-15,0,0\n", "-t a,b -w 1d -a count", "1 1");
}

#[test]
fn a_bad_time_in_several_columns_names_them() {
    let job = "-t d,m,y -w 1d -a count";
    on_file(job, "d,m,y\n13,3,2025\n")
        .fails(1, &["columns \"d\", \"m\", \"y\"", "from the year down"]);
    reads("d,m,y\n13,3,2025\n", &format!("{job} --time-format %d~%m~%Y"), "1");
    on_file("-t d,t -w 1d -a count", "d,t\n2025-03-13,\n").fails(1, &["line 2", "missing"]);
    on_file("-t Date,Tim -w 1h -a count", DATE_AND_TIME).fails(2, &["did you mean \"Time\""]);
    on_file("-t Time -w 1h -a count", DATE_AND_TIME).fails(1, &["--time Date,Time"]);
    on_file("-t Date,kw --span 1 -a count", DATE_AND_TIME).fails(2, &["--span"]);
}

#[test]
fn a_window_finer_than_the_times_names_the_time_of_day() {
    on_file("-t Date -w 1h -a sum:kw", DATE_AND_TIME).fails(0, &["--time \"Date,Time\""]);
    on_file("-t d -w 6h -a count", "d,hour\n2025-03-13,4\n").fails(0, &["d,hour"]);
    for flags in ["-t Date -w 2d", "-t Date -w 2", "-t Date,Time -w 1h"] {
        assert_eq!(on_file(&format!("{flags} -a sum:kw"), DATE_AND_TIME).err, "");
    }
}

#[test]
fn a_month_or_a_year_is_its_first_day() {
    for [a, b, c] in [
        ["2019-11", "2020-01", "2020-04"],
        ["2019M11", "2020M01", "2020M04"],
        ["Nov 2019", "January 2020", "Apr-2020"],
        ["11/2019", "1/2020", "4/2020"],
    ] {
        reads(format!("t,x\n{a},1\n{b},2\n{c},4\n"), "-t t -w 3mo -a sum:x", "1 3 4");
    }
    reads("t,x\n2019-Q4,1\n2020Q1,2\n2020 Q3,4\n", "-t t -w 6mo -a sum:x", "1 3 4");
    for (pattern, table) in
        [("%Y", "t,x\n1990,1\n1991,2\n1992,4\n"), ("%Y%m", "t,x\n199001,1\n199112,2\n199201,4\n")]
    {
        reads(table, &format!("-t t --time-format {pattern} -w 2y -a sum:x"), "1 3 6");
        on_file("-t t -w 2y -a sum:x", table).fails(0, &[&format!("--time-format {pattern} ")]);
    }
    on_file("-t t -w 1d -a count", "t,x\n2025-03-01,1\n2025-04,1\n").fails(1, &["line 3"]);
}

#[test]
fn a_time_with_no_year_follows_the_one_before_it() {
    let table = "t,x\nDec 31 23:59:58,1\nJan  1 00:00:01,2\nDec 31 23:59:59,4\n";
    reads(table, "-t t -w 5s --lateness 5s -a sum:x", "1 5 7");
    on_file("-t t -w 1 -a count", table).fails(0, &["no year", "--year"]);
    let job = "-t t -w 1h --time-format %j~%H:%M -a count";
    reads("t,x\n072 10:00,1\n073 10:30,1\n073 10:40,1\n", job, "1 1 2");
    let february = "t,x\nFeb 28 23:00:00,1\nMar  1 00:00:00,1\n";
    reads(february, "-t t -w 2h --year 2023 -a count", "1 2");
    reads(february, "-t t -w 2h --year 2024 -a count", "1 1");
    on_file("-t t -w 1 --year 2023 -a count", "t,x\nFeb 28 23:00:00,1\nFeb 29 00:00:00,1\n")
        .fails(1, &["line 3", "leap year", "--year"]);

    let (folder, job) = (Folder::new(), "-t t -w 5s --year 2020 -a sum:x --state s --to tsv");
    folder.pipe(job, "t,x\nDec 31 23:59:58,1\n").ok();
    assert_eq!(column(folder.pipe(job, "t,x\nJan  1 00:00:01,2\n")), "3");
}

#[test]
fn a_pattern_drops_no_field() {
    let job = |pattern: &str| format!("-t t -w 1h -a count --time-format {pattern}");
    on_file(&job("%a~%H:%M"), "t,x\nMon 10:00,1\nTue 10:30,1\n").fails(1, &["weekday"]);
    reads("t,x\n2024 10:00,1\n2025 10:30,1\n", &job("%Y~%H:%M"), "1 1");
    reads("t,x\n2025-072 10:00,1\n2025-073 10:30,1\n", &job("%Y-%j~%H:%M"), "1 1");
    reads("t,x\nThu 13 Mar 10:00,1\nFri 14 Mar 10:30,1\n", &job("%a~%d~%b~%H:%M"), "1 1");
    let offsets = "t,x\n13.03.25 10:00+0100,1\n13.03.25 11:10+02:00,1\n13.03.25 09:20Z,1\n13.03.25 07:30-02,1\n";
    reads(offsets, &job("%d.%m.%y~%H:%M%z"), "1 2 3 4");
}

#[test]
fn a_zone_may_be_an_offset_and_the_calendar_runs_to_its_end() {
    reads(
        "t,x\n2025-01-01 10:00,1\n2025-01-01T08:30Z,1\n",
        "-t t -w 1h --tz +02:00 -a count",
        "1 2",
    );
    let last = "t,x\n9999-12-29 12:00,1\n9999-12-30 12:00,2\n9999-12-31 11:59:59,4\n";
    for flags in ["", "--tz America/New_York", "--tz +02:00"] {
        reads(last, &format!("-t t -w 1d -a sum:x {flags}"), "1 2 6");
    }
    reads("t,x\n31129999 +0000,1\n", "-t t -w 1d -a count --time-format %d%m%Y~%z", "1");
}

#[test]
fn whole_numbers_may_be_unsigned() {
    let table = "x\n1\n18446744073709551614\n";
    reads(table, "-w 2 -a sum:x --type x=int", "_ 18446744073709551615");
    reads(table, "-w 1 -a count --by x --type x=int", "1 1");
    on_file("-w 1 -a max:x --type x=int", "x\n18446744073709551616\n").fails(1, &["64 bits"]);
}

#[test]
fn codes_for_missing_are_named_with_a_flag() {
    let days = "DAY;TEMP\n20220101;4.0\n20220102;-999.0\n20220103;6.0\n";
    reads(days, "-t DAY -w 3d --missing -999 -a mean:TEMP", "4 4 5");
    reads(days, "-w all --missing -999 -a count:TEMP", "1 1 2");
    reads(days, "-w all --missing -999 -a sum:TEMP --type TEMP=int", "4 4 10");
    on_file("-w 3 -a mean:TEMP", days).fails(0, &["--missing -999"]);
    let marks = "d;x\n1;2,5\n2;.\n3; *** \n4;-99.9\n5;-99,90\n6;4\n";
    reads(
        marks,
        "-w all --missing . --missing *** --missing -99.9 -a sum:x",
        "2,5 2,5 2,5 2,5 2,5 6,5",
    );
    on_file("-w 1 -a sum:x", marks).fails(1, &["line 3", "--missing"]);
    reads(
        "{\"x\":-1}\n{\"x\":\"?\"}\n{\"x\":2}\n",
        "-w all --missing -1 --missing ? -a sum:x",
        "_ _ 2",
    );
    reads("k,x\n?,1\na,1\n", "-w all --missing ? -a distinct:k --type k=text", "0 1");

    let folder = Folder::new();
    folder.pipe("-w 1 -a max:TEMP -o in.parquet", days).ok();
    assert_eq!(
        column(folder.run("in.parquet -w all --missing -999 -a sum:TEMP --to tsv")),
        "4 4 10"
    );
}

#[test]
fn amounts_count_as_written() {
    reads(
        "Date, Close\n03/13/2023, $10.50\n03/14/2023, $11.50\n",
        "-t Date -w 2 -a mean:Close",
        "_ 11",
    );
    reads("d,x\n1,1.50%\n2,-0.50 %\n", "-w 2 -a mean:x", "_ 0.5");
    reads("d,x\n1,\"$1,234\"\n2,-$1.50\n3,$-2\n4,($3)\n", "-w 1 -a sum:x", "1234 -1.5 -2 -3");
    reads("d;x\n1;1.234 €\n2;10,5\u{a0}€\n", "-w 1 -a sum:x", "1234 10,5");
    assert_eq!(pipe("-w 2 -a sum", "5%\n6%\n").ok(), "5%\t\n6%\t11\n");
    on_file("-w 2 -a sum:x", "d,x\n1,$1\n2,R$ 1\n").fails(0, &["in $ and in R$"]);
    for bad in ["$", "$$1", "1$2", "$1%", "-$-1", "(3)", "$nan", "$1.2M"] {
        on_file("-w 1 -a sum:x", format!("d,x\n1,{bad}\n")).fails(1, &["is not a number"]);
    }
}

#[test]
fn a_file_with_no_header_is_given_names() {
    let job = "-w 2 -a mean:spots";
    for table in ["1901,01,10.0\n1901,02,20.0\n", "# Monthly\n1901;01; 10.0\n1901;02; 20.0\n"] {
        reads(table, &format!("--names year,month,spots {job}"), "_ 15");
        on_file(job, table).fails(2, &["no header", "--names"]);
    }
    reads(
        "a b\n1 10\n2 20\n",
        &format!("--names n,spots --delimiter whitespace --skip-after-header 1 {job}"),
        "_ 15",
    );
    reads("sep=,\n1,10\n2,20\n", &format!("--names n,spots {job}"), "_ 15");
    reads("10\n20\n", &format!("--names spots {job}"), "_ 15");
    on_file(&format!("--names n,spots {job}"), "1,2,3\n")
        .fails(1, &["line 1", "3 cells", "--names"]);
    on_file(&format!("--names n,spots {job}"), "a,b\n1,2\n").fails(1, &["--skip-after-header 1"]);
    on_file(job, "country,2019,2020\na,1,2\n").fails(2, &["no column \"spots\""]);
}

#[test]
fn aligned_columns_may_have_their_header_in_a_comment() {
    for table in [
        "# The mean is monthly\n# year month  mean\n 1999    9   301.00\n 1999   10   303.00\n",
        "#year\tmonth mean\n#yr mo ppm\n1999 9 301\n# moved\n\n1999 10 303",
        "Station 7\nyear \"the month\" mean\n1999 \"Sep, late\" 301\n1999 Oct 303\n",
    ] {
        reads(table, "--delimiter whitespace -w 2 -a mean:mean", "_ 302");
        on_file("-w 2 -a mean:mean", table).fails(2, &["--delimiter whitespace"]);
    }
    let out = on_file("--delimiter whitespace -w 1 -a count", "# A note\n# a  b\n1  2\n").ok();
    assert_eq!(out, "a,b,count\n1,2,1\n");
    on_file("--delimiter whitespace -w 1 -a sum:b", "a b\n1 2\n3\n")
        .fails(1, &["line 3", "1 cell"]);
    reads("# a,b\n1,2\n", "-w 1 -a sum:a", "1");
}

#[test]
fn rows_of_units_are_skipped_by_the_flag_that_their_error_names() {
    let table = "\"TOA5\",\"mast\"\n\"TIMESTAMP\",\"Air\"\n\"TS\",\"degC\"\n\"\",\"Avg\"\n\"2023-08-01 10:00:00\",10\n\"2023-08-01 10:15:00\",12\n";
    let job = "-t TIMESTAMP -w 30m -a mean:Air";
    reads(table, &format!("{job} --skip-after-header 2"), "10 11");
    on_file(job, table).fails(1, &["line 3", "--skip-after-header 2"]);
    on_file(&format!("{job} --skip-after-header 1"), table)
        .fails(1, &["line 4", "--skip-after-header 2"]);
    reads(table, &format!("{job} --skip-after-header {}", u64::MAX), "");
}

#[test]
fn a_json_array_is_read_as_its_objects() {
    let pretty = "\u{feff}[\r\n  {\r\n    \"x\": 10,\r\n    \"k\": \"]},\\\"\"\r\n  },\r\n  {\"x\": 12, \"k\": [{}]}\r\n]\r\n";
    let out = on_file("-w 2 -a m=mean:x", pretty).ok();
    assert_eq!(
        out,
        "{\"x\": 10, \"k\": \"]},\\\"\",\"m\":null}\n{\"x\": 12, \"k\": [{}],\"m\":11}\n"
    );
    let long = format!("[{}{{\"x\":1}}]", "{\"x\":1},".repeat(20_000));
    assert!(pipe("-w all -a sum:x --to csv", long).ok().ends_with("\n1,20001\n"));
    assert_eq!(on_file("-w 1 -a sum:x --to csv", " [ ]\n").ok(), "");

    let job = "-w all -a sum:x --to tsv";
    let bad = "[{\"x\":1},\n7,\n{\"x\":oops},\n{\"x\":2}]";
    on_file(job, bad).fails(1, &["line 2", "not a JSON object"]);
    assert_eq!(column(on_file(&format!("{job} --on-error skip"), bad)), "1 3");
    for cut in ["[{\"x\":1}", "[{\"x\":1},", "[{\"x\":1},{\"x\""] {
        assert_eq!(on_file(job, cut).fails(1, &["not closed"]), "x\tx_sum\n1\t1\n");
    }
    on_file(job, format!("[{{\"x\":1}},{{\"k\":\"{}\"}}]", "a".repeat(17 << 20)))
        .fails(1, &["16 MiB"]);
    on_file(&format!("{job} --follow"), bad).fails(2, &["one object a line"]);

    let (folder, job) = (Folder::new(), format!("in.json {job} --state s"));
    assert_eq!(column(folder.write("in.json", "[\n{\"x\":1}\n]\n").run(&job)), "1");
    assert_eq!(column(folder.write("in.json", "[\n{\"x\":1},\n{\"x\":2}\n]\n").run(&job)), "3");
}

#[test]
fn json_may_have_the_nan_and_infinity_of_python() {
    let lines = "{\"x\": NaN}\n{\"x\": 1}\n{\"x\": -Infinity}\n";
    reads(lines, "-w all -a sum:x", "_ 1 -inf");
    reads(lines, "-w all -a count:x", "0 1 2");
    reads(lines, "-w 1 -a sum:x --nan-policy propagate", "NaN 1 -inf");
    let out = pipe("-w 1 -a n=count", "[{\"k\": \"NaN \\\" NaN\", \"x\": [Infinity]}]").ok();
    assert_eq!(out, "{\"k\": \"NaN \\\" NaN\", \"x\": [\"inf\"],\"n\":1}\n");
}

#[test]
fn zstd_is_unpacked() {
    let frame = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let two = [frame("k,x\na,1\n"), frame("b,2\n")].concat();
    reads(&two, "-w 2 -a sum:x", "_ 3");
    on_file("-w 2 -a sum:x", &two[..two.len() - 2]).fails(1, &["in.csv", "cannot read"]);
    on_file("-w 2 -a sum:x --follow", &two).fails(1, &["cannot follow"]);
}

#[test]
fn an_access_log_is_detected() {
    reads(ACCESS, "-t time -w 40s -a sum:bytes", "100 100 400");
    let expected = r#"host,ident,user,time,method,path,protocol,status,bytes,referer,agent,extra,count
192.0.2.1,,,04/Jun/2024:08:00:01 +0000,GET,"/p?q=\""a b\""",HTTP/1.1,200,100,,"Agent/1.0 (X; Y, Z)",,1
2001:db8::1,,ann,04/Jun/2024:08:00:20 +0000,,\x16\x03,,400,,,,0.25,1
192.0.2.1,,,04/Jun/2024:10:00:50 +0200,POST,/,HTTP/2.0,201,400,,,,1
"#;
    assert_eq!(on_file("-w 1 -a count", ACCESS).ok(), expected);
    on_file("-w 1 -a sum:byte", ACCESS).fails(2, &["did you mean \"bytes\""]);
    on_file("-w 1 -a count", format!("{ACCESS}restart\n"))
        .fails(1, &["line 4", "access log", "--regex"]);
}

#[test]
fn any_log_is_read_by_a_pattern() {
    let log = "2024-06-04T08:00:01Z took 5 ms\n\n2024-06-04T08:00:02Z took long\n2024-06-04T08:00:03Z took 7 ms\n";
    reads(log, &format!("{TOOK} -t t -w 1m -a sum:ms"), "5 5 12");
    let job = r"--regex ^(?P<t>.{15}).*Failed.*from~(?<ip>\S+) -t t -w 1m --by ip -a count";
    on_file(job, SSHD).fails(1, &["line 2", "does not match --regex", "--on-error skip"]);
    reads(SSHD, &format!("{job} --on-error skip"), "1 2");
    on_file(r"--regex \d+ -w 1 -a count", log).fails(2, &["named group"]);
    on_file("--regex (?<a> -w 1 -a count", log).fails(2, &["--regex"]);
    on_file(&format!("{TOOK} -w 1 -a sum:mss"), log).fails(2, &["did you mean \"ms\""]);
}

#[test]
fn half_a_line_of_a_log_waits_for_its_end() {
    for (flags, line, rest) in [
        (TOOK, "now took 1", "0 ms\n"),
        ("--delimiter whitespace --names t,ms", "now 1", "0\n"),
        ("", "::1 - - [04/Jun/2024:08:00:01 +0000] \"GET / HTTP/1.1\" 200 1", "0\n"),
    ] {
        let value = if flags.is_empty() { "bytes" } else { "ms" };
        let (folder, job) =
            (Folder::new(), format!("log {flags} -w all -a sum:{value} --state s --to tsv"));
        assert_eq!(column(folder.write("log", format!("{line}{rest}{line}")).run(&job)), "10");
        folder.append("log", rest);
        assert_eq!(column(folder.run(&job)), "20");
    }
}

#[test]
fn a_file_in_no_known_format_is_called_that() {
    for text in [
        SSHD,
        "[Sun Dec 04 04:47:44 2005] [notice] workers up, 3 idle\n[Sun Dec 04 04:47:45 2005] [error] down, 0 idle\n",
        "<?xml version=\"1.0\"?>\n<rows/>\n",
        "[[1,2],[3,4]]\n",
        "\x7fELF\x02\x01\n",
    ] {
        let ran = on_file("-w 1 -a sum:ms", text);
        assert!(!ran.err.contains("columns are"), "{}", ran.err);
        ran.fails(2, &["no known format", "--regex"]);
    }
    on_file("-w 1 -a sum:x", "// exported\n[\n{\"x\": 1},\n{\"x\": 2}\n]\n".replace('{', " { "))
        .fails(2, &["JSON from line 2"]);
    on_file("-w 1 -a count", SSHD).fails(0, &["no known format"]);
    on_file("-w 1 -a sum:prise", "Closing price in USD\n1\n").fails(2, &["no column"]);
}
