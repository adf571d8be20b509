//! Files as people save them give the results of clean ones.

use crate::support::{Folder, gzip, last_column, on_file, pipe};

const JOB: &str = "-t time -w 90s --by site -a sum:level";
const CLEAN: &str = "time,site,level
2025-03-13 10:00:00,café,1200.5
2025-03-13 10:01:00,café,
2025-03-13 10:01:00,mill,-3
2025-03-13 10:02:00,mill,0.25
";
const SUMS: [&str; 4] = ["1200.5", "1200.5", "-3", "-2.75"];

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn these_forms_give_the_very_same_output() {
    let expected = on_file(JOB, CLEAN).ok();
    assert_eq!(last_column(&expected, b','), SUMS);
    let marked = format!("\u{feff}{CLEAN}");
    let quoted: String =
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect();
    let forms: [Vec<u8>; 16] = [
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
        CLEAN.chars().map(|c| c as u8).collect(),
        gzip(CLEAN),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\n\n,,\n  \n").into(),
        CLEAN.replace(',', ", ").into(),
        format!("Sound level, by site\nlevel\nExported;2025\n\n{CLEAN}").into(),
        format!("sep=,\n{CLEAN}").into(),
        CLEAN.replace("-3\n", "-3\n\u{feff}time,site,level\n").into(),
        CLEAN.replace("-3\n", "-3,,\n").into(),
        quoted.into(),
    ];
    for form in forms {
        assert_eq!(on_file(JOB, &form).ok(), expected, "{}", form.escape_ascii());
        assert_eq!(pipe(JOB, &form).ok(), expected, "{}", form.escape_ascii());
    }
}

#[test]
fn these_spellings_give_the_same_results() {
    for (from, to) in [
        ("time,site,level", " Time ,SITE,Level "),
        ("1200.5", "\"1,200.5\""),
        ("1200.5", "1\u{a0}200.5"),
        ("-3", "\u{2212}3"),
        ("café,\n", "café,NA\n"),
        ("café,\n", "café,null\n"),
        ("mill", "\"the \"\"old\"\",\r\nmill\""),
        ("2025-03-13 ", "13.03.2025 "),
        ("2025-03-13 ", "13/03/2025 "),
    ] {
        assert_eq!(last_column(&on_file(JOB, CLEAN.replace(from, to)).ok(), b','), SUMS, "{to}");
    }
}

#[test]
fn these_times_give_the_same_results() {
    let forms: [fn(i64) -> String; 8] = [
        |minute| format!("2025-03-13T1{minute}:0{minute}:00+0{minute}:00"),
        |minute| format!("3/13/2025 10:0{minute} AM"),
        |minute| format!("[13/Mar/2025:10:0{minute}:00 -0700]"),
        |minute| format!("20250313100{minute}00"),
        |minute| format!("{}.5", 1_741_860_000 + 60 * minute),
        |minute| format!("{}000", 1_741_860_000 + 60 * minute),
        |minute| format!("{}000000", 1_741_860_000 + 60 * minute),
        |minute| format!("{}000000000", 1_741_860_000 + 60 * minute),
    ];
    for form in forms {
        let respell = |table: String, minute| {
            table.replace(&format!("2025-03-13 10:0{minute}:00"), &form(minute))
        };
        let table = (0..3).fold(CLEAN.to_owned(), respell);
        assert_eq!(last_column(&on_file(JOB, &table).ok(), b','), SUMS, "{table}");
    }
}

#[test]
fn the_output_keeps_the_separator_and_the_decimal_mark() {
    let out = on_file("-w 2 -a mean:x", "Titel\nk;x\na;1.200\nb;1\nc;2,5\n").ok();
    assert_eq!(out, "k;x;x_mean\na;1.200;\nb;1;600,5\nc;2,5;1,75\n");
    assert_eq!(
        on_file("-w 2 -a mean:x", "x;y\n1;0,5\n2;1\n").ok(),
        "x;y;x_mean\n1;0,5;\n2;1;1,5\n"
    );
    assert_eq!(on_file("-w 1 -a sum", "x\n1,5\n").ok(), "x;sum\n1,5;1,5\n");
    assert_eq!(on_file("-w 1 -a sum:x", "k,x\na,\"1,5\"\n").ok(), "k,x,x_sum\na,\"1,5\",\"1,5\"\n");
}

#[test]
fn doubt_is_settled_by_a_row_far_below_or_by_a_flag() {
    let numbers = format!("k\tx\n{}", "a\t1,234\n".repeat(20_000));
    let dates = format!("t,x\n03/04/2025,1\n{}", "04/04/2025,1\n".repeat(10_000));
    for run in [on_file, pipe] {
        let first =
            |flags: &str, table: String| last_column(&run(flags, table).ok(), b'\t').remove(0);
        run("-w 1 -a sum:x", numbers.clone()).fails(1, &["line 2", "1234 or 1.234", "--decimal"]);
        assert_eq!(first("-w 1 -a sum:x --decimal point", numbers.clone()), "1234");
        assert_eq!(first("-w 1 -a sum:x", format!("{numbers}a\t1.5\n")), "1234");
        assert_eq!(first("-w 1 -a sum:x", format!("{numbers}a\t1,5\n")), "1,234");

        let second =
            |flags: &str, table: String| last_column(&run(flags, table).ok(), b',').remove(1);
        run("-t t -w 2d -a sum:x", dates.clone())
            .fails(1, &["\"03/04/2025\"", "--time-format dmy"]);
        assert_eq!(second("-t t -w 2d -a sum:x --time-format mdy", dates.clone()), "1");
        assert_eq!(second("-t t -w 2d -a sum:x", format!("{dates}13/04/2025,1\n")), "2");
    }
}

#[test]
fn other_doubts_are_told() {
    on_file("-w 1 -a sum:x", "k;x\na;1.234\n").fails(1, &["--decimal"]);
    on_file("-w 1 -a sum:x", "k;x\na;1,5\nb;2.5\n").fails(1, &["line 3", "decimal point"]);
    on_file("-w 1 -a count --by k", "k,x\nCafé,1\ncafe\u{301} ,1\n").fails(0, &["are two keys"]);
    on_file("-w 1 -a sum:x", "k\tx\na\t529\nb\t1.400\n").fails(1, &["--decimal"]);
    let days = "t,x\n45729,1\n45729.75,2\n";
    on_file("-t t -w 12h -a sum:x", days).fails(1, &["--time-format excel"]);
    assert!(on_file("-t t -w 12h -a sum:x --time-format excel", days).ok().ends_with(",2,2\n"));
    on_file("-t t -w 1s -a sum:x", "t,x\n0,1\n").fails(0, &["read as seconds", "--time-format"]);
    on_file("-t t -w 1s -a sum:x", "t,x\n1741860000,1\n1741860001000,1\n")
        .fails(1, &["another unit"]);
    on_file("-t t -w 1s -a count", "t,x\n2025-03-13,1\n2025-03-14T00:00Z,1\n").fails(1, &["--tz"]);
}

#[test]
fn a_stated_encoding_and_pattern_are_used() {
    let flags = "-t t -w 1m -a count --encoding windows-1251 --time-format %Hh%M";
    assert_eq!(on_file(flags, b"t,k\n10h05,\xe4\xe0\n").ok(), "t,k,count\n10h05,да,1\n");
}

#[test]
fn files_in_turn_are_matched_by_column_name() {
    let folder = Folder::new();
    folder.write("a", "k,x\na,1\n").write("b", gzip("X;k\n2;b\n")).write("c", "c,4\n");
    assert_eq!(folder.run("a b c -w 2 -a sum:x").ok(), "k,x,x_sum\na,1,\nb,2,3\nc,4,6\n");
    folder.write("d", "x,z\n1,1\n").run("a d -w 2 -a sum:x").fails(1, &["d: it lacks", "\"k\""]);
}

#[test]
fn a_count_that_could_be_a_compact_date_is_told() {
    for (first, second, pattern) in [
        ("2025031310", "2025031312", "%Y%m%d%H"),
        ("202503131000", "202503131200", "%Y%m%d%H%M"),
        ("2503131000", "2503131200", "%y%m%d%H%M"),
        ("250313100000", "250313120000", "%y%m%d%H%M%S"),
        ("20250313100000123", "20250313120000123", "%Y%m%d%H%M%S%3f"),
        ("20250313100000.5", "20250313120000.5", "%Y%m%d%H%M%S%.f"),
    ] {
        let (job, table) = ("-t t -w 1h -a sum:x", format!("t,x\n{first},1\n{second},2\n"));
        on_file(job, &table).fails(0, &[&format!("--time-format '{pattern}'")]);
        let stated = on_file(&format!("{job} --time-format {pattern}"), &table);
        assert_eq!(stated.err, "");
        assert_eq!(last_column(&stated.ok(), b','), ["1", "2"]);
    }
    for time in ["1741860000", "1703131000", "1741860000000", "2025139910"] {
        assert_eq!(on_file("-t t -w 1h -a sum:x", format!("t,x\n{time},1\n")).err, "");
    }
}

#[test]
fn words_for_missing_are_values_in_keys_and_stated_text() {
    let table = "c,x\nDE,1\nNA,1\nNone,1\n";
    let results = |flags: &str, table| {
        last_column(&on_file(&format!("-w all --to csv {flags}"), table).ok(), b',').join(" ")
    };
    assert_eq!(results("-a distinct:c", table), "1 1 1");
    assert_eq!(results("-a distinct:c --type c=text", table), "1 2 3");
    assert_eq!(results("-a sum:x --by c", table), "1 1 1");
    assert_eq!(
        results("-a distinct:c", "{\"c\":\"NA\"}\n{\"c\":\"None\"}\n{\"c\":null}\n"),
        "1 2 2"
    );
}

#[test]
fn a_zone_in_a_pattern_counts() {
    let table = "t,x\n2025-03-13 10:00 Europe/Berlin,1\n2025-03-13 10:00 Europe/London,1\n";
    let out = on_file("-t t -w 30m -a count --time-format %F~%H:%M~%Q", table).ok();
    assert_eq!(last_column(&out, b','), ["1", "1"]);
}

#[test]
fn a_first_line_of_true_or_false_is_a_value() {
    assert_eq!(pipe("-w 1 -a any", "TRUE\nfalse\n").ok(), "TRUE\ttrue\nfalse\tfalse\n");
}

#[test]
fn nan_follows_its_policy_in_every_type() {
    let table = "k,x\na,1\na, NaN\n";
    for flags in ["-a count:x", "-a distinct:x", "-a sum:x --type x=int"] {
        assert_eq!(last_column(&on_file(&format!("-w all {flags}"), table).ok(), b','), ["1", "1"]);
    }
    on_file("-w all -a sum:x --type x=int --nan-policy propagate", table)
        .fails(1, &["line 3", "not a whole number"]);
}

#[test]
fn both_zeros_are_one_key() {
    let out = on_file("-w all -a count --by k --type k=float", "k,x\n0,1\n-0.0,1\n").ok();
    assert_eq!(last_column(&out, b','), ["1", "2"]);
}

#[test]
fn a_header_below_what_looks_like_rows_is_told() {
    on_file("-w 1 -a count --by error", "level,text\nINFO,a\nERROR,b\nINFO,c\n")
        .fails(0, &["line 3 is taken for the header"]);
    assert_eq!(on_file("-w 1 -a sum:x", "A title,\nk,x\na,1\n").err, "");
}
