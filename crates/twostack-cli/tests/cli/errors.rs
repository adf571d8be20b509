//! Bad flags, bad rows and limits.

use crate::support::{Folder, gzip, last_column, on_file, pipe};

const TABLE: &str = "t,price\n2025-03-13,1\n2025-03-14,2\n";

#[test]
fn bad_usage_names_the_cause_and_writes_nothing() {
    for (flags, word) in [
        ("-w 0 -a sum:price", "from 1 up"),
        ("-w -3 -a sum:price", "from 1 up"),
        ("-w 2 --min-periods 3 -a sum:price", "--min-periods 3"),
        ("-w 2 -a summ:price", "summ"),
        ("-w 2 -a sum:prise", "did you mean \"price\""),
        ("-w 2 -a sum", "say which"),
        ("-w 2 -a corr:price", "two columns"),
        ("-w 2 -a price=sum:price", "already has"),
        ("-w 2 -a sum:price -a sum:price", "two results"),
        ("-w 2 -a sum:price --where price_sun>1", "did you mean \"price_sum\""),
        ("-w 2 -a sum:price --where price_sum", "comparisons"),
        ("-w 2 -a sum:price --where price!=nan", "NaN"),
        ("-w 2 -a sum:t,price", "a flag of its own"),
        ("-w 2 -a sum:price --type price=text", "needs numbers"),
        ("-w 4 -a sum:price --center --every 2", "centred"),
        ("-w 30s -a sum:price", "--time"),
        ("-t t -w 2d --every 1mo1d --tz Europe/Paris -a count", "whole months"),
        ("-w 2 -a sum:price -o in.csv", "same file"),
        ("-w 2 -a sum:price --state ./in.csv", "same file"),
        ("-w 2 -a sum:price --plot a.gif", ".svg or .png"),
        ("-w 2 -a sum:price gone.csv", "gone.csv"),
    ] {
        assert_eq!(on_file(flags, TABLE).fails(2, &[word]), "", "{flags}");
    }
    on_file("-w 2 -a sum:req.mss", "{\"req\":{\"ms\":1}}\n").fails(2, &["did you mean \"req.ms\""]);
}

#[test]
fn two_columns_of_one_name_are_refused_where_one_would_be_lost() {
    for to in ["jsonl", "parquet"] {
        on_file(&format!("-w 1 -a sum:x --to {to}"), "a,a,x\n1,2,3\n").fails(2, &["\"a\""]);
        let job = format!("-w 1 --every 1 --by rows -a sum:x --to {to}");
        on_file(&job, "rows,x\na,3\n").fails(2, &["two columns"]);
    }
    assert_eq!(on_file("-w 1 -a sum:x", "a,a,x\n1,2,3\n").ok(), "a,a,x,x_sum\n1,2,3,3\n");
}

#[test]
fn two_columns_are_not_read_as_one_with_a_decimal_comma() {
    on_file("-w 1 -a sum:a,b", "a,b\n1,5\n").fails(2, &["a flag of its own"]);
    for table in ["\"a,b\"\n1.5\n", "a,b\n1.5\n"] {
        assert_eq!(last_column(&on_file("-w 1 -a sum:a,b", table).ok(), b','), ["1.5"]);
    }
}

#[test]
fn a_header_that_looks_like_a_row_is_told_of() {
    for table in ["1,2,3\n4,5,6\n", "2025-03-13 10:00;7\n2025-03-13 10:01;8\n"] {
        on_file("-w 1 -a count", table).fails(0, &["line 1", "looks like a row"]);
    }
    assert_eq!(on_file("-w 1 -a sum:2024", "country,2024\na,1\n").err, "");
}

#[test]
fn empty_input_is_no_error() {
    assert_eq!(on_file("-w 2 -a sum:price", "").ok(), "");
    assert_eq!(on_file("-w 2 -a sum:price", "price\n").ok(), "price,price_sum\n");
}

#[test]
fn a_bad_row_stops_the_run_after_the_earlier_results() {
    let ran = on_file("-w 1 -a sum:x", "k,x\r\n\"a\r\nb\",1\r\n\r\nc,1o\r\nd,3\r\n");
    let out = ran.fails(1, &["in.csv, line 5, column \"x\": \"1o\" is not a number"]);
    assert_eq!(last_column(&out, b','), ["1"]);
}

#[test]
fn skipping_loses_only_the_bad_rows() {
    let table = format!("k,x\na,1\n\"torn\nb,2\n\"c\",4\nshort\n{}d,8\n", "e,?\n".repeat(9));
    let ran = on_file("-w all -a sum:x --on-error skip", table);
    assert_eq!(ran.err.lines().count(), 6);
    let out = ran.fails(0, &["line 3", "quote", "line 6", "skipped 11 bad rows"]);
    assert_eq!(last_column(&out, b','), ["1", "3", "7", "15"]);
    let ran = pipe("-w all -a sum:x --on-error skip", "x\":5}\n{\"x\":1}\n{\"x\":\n{\"x\":2}\n");
    assert!(ran.fails(0, &["skipped 2"]).ends_with("{\"x\":2,\"x_sum\":3}\n"));
}

#[test]
fn a_skipped_row_is_in_no_window() {
    let table = "t,k,x\n0,a,1\n50,a,2\n100,b,0\n40,a,4\n101,a,8\n";
    let out =
        on_file("-t t --by k -w 9 -w 5s -w 1h --min-periods 1 -a sum:x --on-error skip", table)
            .ok();
    assert!(out.ends_with("100,b,0,0,0,0\n101,a,8,11,8,11\n"), "{out}");
}

#[test]
fn limits_are_refused() {
    let long = format!("k,x\na,1\n{},2\nb,4\n", "a".repeat(17 << 20));
    pipe("-w all -a sum:x", &long).fails(1, &["line 3", "16 MiB"]);
    assert!(on_file("-w all -a sum:x --on-error skip", &long).ok().ends_with("\nb,4,5\n"));
    let nested = |depth| format!("{{\"a\":{}{}}}\n", "[".repeat(depth), "]".repeat(depth));
    pipe("-w 1 -a count", nested(127)).ok();
    pipe("-w 1 -a count", nested(128)).fails(1, &["128 deep"]);
    for flags in ["", "--every 1"] {
        let job = format!("-w 1 -a count --by k --max-keys 2 --on-error skip {flags}");
        on_file(&job, "k\na\nb\na\nc\n").fails(1, &["line 5", "--max-keys"]);
    }
}

#[test]
fn unreadable_bytes_are_named() {
    let zipped = gzip(TABLE);
    on_file("-w 1 -a count", &zipped[..zipped.len() - 6]).fails(1, &["in.csv", "cannot read"]);
    on_file("-w 1 -a count", b"PK\x03\x04\x14\0").fails(1, &["save it as CSV"]);
    on_file("-w 1 -a count", b"k,x\n\xc3\xa9,1\n\xe9,2\n").fails(1, &["line 3", "--encoding"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    on_file("-w 1 -a count -o /dev/full", TABLE).fails(1, &["cannot write /dev/full"]);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    folder.write("in", "1\n".repeat(200_000));
    let mut child = folder.command("in -w 1 -a sum").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_closed_pipe_still_leaves_a_plot() {
    let folder = Folder::new();
    folder.write("in", "1\n".repeat(200_000));
    let mut child = folder.command("in -w 1 -a sum --plot p.svg").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("only the rows read"));
    assert!(folder.read("p.svg").contains("polyline"));
}

#[test]
fn output_appended_to_the_input_is_refused() {
    let folder = Folder::new();
    folder.write("in", TABLE);
    let input = std::fs::File::options().append(true).open(folder.path("in")).unwrap();
    let output = folder.command("in -w 1 -a count").stdout(input).output().unwrap();
    assert_eq!((output.status.code(), folder.read("in").as_str()), (Some(2), TABLE));
}
