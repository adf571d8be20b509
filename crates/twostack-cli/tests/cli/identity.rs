//! Under `--state`, a file is known again, and never taken for another.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, TimestampMillisecondArray};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::support::{Folder, gzip, last_column};

const TIMED: &str = "-t t -w all -a sum:x --state s --to csv";

/// Three rows of 10 to the power of `day`. As in the files of pandas, the last bytes of the file are
/// a description of the columns, and the same every day.
fn day_of_parquet(day: i64) -> Vec<u8> {
    let times = (0..3).map(|minute| (20_000 + day) * 86_400_000 + minute * 60_000);
    let columns: [(&str, ArrayRef); 2] = [
        ("t", Arc::new(TimestampMillisecondArray::from_iter_values(times))),
        ("x", Arc::new(Float64Array::from(vec![10_f64.powi(day as i32); 3]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let description = vec![KeyValue::new("about".into(), "the columns ".repeat(100))];
    let properties = WriterProperties::builder().set_key_value_metadata(Some(description));
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// How many rows a run writes, and its last sum.
fn outcome(folder: &Folder, line: &str) -> (usize, String) {
    let mut sums = last_column(&folder.run(line).ok(), b',');
    (sums.len(), sums.pop().unwrap_or_default())
}

#[test]
fn parquet_files_with_one_footer_are_told_apart() {
    let [first, second] = [0, 1].map(day_of_parquet);
    assert_eq!(first.last_chunk::<1024>(), second.last_chunk::<1024>());
    let folder = Folder::new();
    folder.write("a", &first).write("b", &second).write("copy", &second);
    assert_eq!(outcome(&folder, &format!("a b {TIMED}")), (6, "33".into()));
    assert_eq!(outcome(&folder, &format!("a b copy {TIMED}")).0, 0);
    folder.write("a", day_of_parquet(2));
    assert_eq!(outcome(&folder, &format!("a b {TIMED}")), (3, "333".into()));
}

#[test]
fn text_files_that_differ_only_in_the_middle_are_told_apart() {
    let table =
        |middle: u32| format!("t,x\n{0}1741860000,{middle}\n{0}", "1741860000,0\n".repeat(200));
    let folder = Folder::new();
    folder.write("a", table(1)).write("b", table(2)).write("b.gz", gzip(table(2)));
    assert_eq!(outcome(&folder, &format!("a b b.gz {TIMED}")), (802, "3".into()));
    assert_eq!(outcome(&folder, &format!("a b.gz {TIMED}")).0, 0);
    folder.write("a", table(3)).run(&format!("a {TIMED}")).fails(1, &["changed or cut"]);
}

#[test]
fn a_large_file_is_carried_on_and_known_in_a_copy() {
    let rows = |range: std::ops::Range<u32>| -> String {
        range.map(|second| format!("{},1\n", 1_741_860_000 + second)).collect()
    };
    let folder = Folder::new();
    folder.write("a", format!("t,x\n{}", rows(0..12_000)));
    for new in [12_000, 0, 0] {
        assert_eq!(outcome(&folder, &format!("a {TIMED}")).0, new);
    }
    folder.append("a", &rows(12_000..12_005));
    assert_eq!(outcome(&folder, &format!("a {TIMED}")), (5, "12005".into()));
    folder.write("b", gzip(folder.read("a") + &rows(12_005..12_007)));
    assert_eq!(outcome(&folder, &format!("b {TIMED}")), (2, "12007".into()));
}

#[test]
fn a_file_is_still_known_once_its_units_are_skipped() {
    let folder = Folder::new();
    folder.write("a", "t,x\ns,kg\n1741860000,1\n").run(&format!("a {TIMED} --on-error skip")).ok();
    folder.append("a", "1741860001,2\n");
    assert_eq!(outcome(&folder, &format!("a {TIMED} --skip-after-header 1")), (1, "3".into()));
}

#[test]
fn many_small_files_are_each_read_once() {
    let folder = Folder::new();
    let write = |index: u32| {
        folder.write(&index.to_string(), format!("t,x\n{},1\n", 1_741_860_000 + index));
        format!("{index} ")
    };
    let old: String = (0..300).map(write).collect();
    assert_eq!(outcome(&folder, &format!("{old} {TIMED}")), (300, "300".into()));
    let new: String = (300..310).map(write).collect();
    assert_eq!(outcome(&folder, &format!("{old} {new} {TIMED}")), (10, "310".into()));
}

/// The fixtures of this test and the next were saved by the first release, and are never made again.
#[test]
fn a_state_of_format_1_neither_repeats_nor_skips_a_parquet_file() {
    // The second run named both days, and took the second for the first.
    for fixture in ["parquet-one-day-1.state", "parquet-two-days-1.state"] {
        let folder = Folder::new();
        for (name, bytes) in
            [("s", fixture), ("0.parquet", "day-0.parquet"), ("1.parquet", "day-1.parquet")]
        {
            let path = format!("{}/tests/fixtures/{bytes}", env!("CARGO_MANIFEST_DIR"));
            fs::copy(path, folder.path(name)).unwrap();
        }
        assert_eq!(outcome(&folder, &format!("1.parquet 0.parquet {TIMED}")), (3, "33".into()));
        assert_eq!(outcome(&folder, &format!("0.parquet 1.parquet {TIMED}")).0, 0);
    }
}

#[test]
fn a_state_of_format_1_keeps_what_it_had_learned_of_a_file() {
    let start = b"t;k;x\n26/10/2025 02:40;caf\xe9;1,5\n26/10/2025 02:10;caf\xe9;1\n26/10/2025 02:20;caf\xe9;1.0";
    let job = "in.csv -t t -w 35m --by k -a sum:x --tz Europe/Berlin --state s";
    let fixture = include_bytes!("../fixtures/unfinished-1.state");
    let folder = Folder::new();
    folder
        .write("s", fixture)
        .write("in.csv", [start, &b"00\n01/11/2025 00:00;caf\xe9;2\n"[..]].concat());
    let ran = folder.run(job);
    assert_eq!(ran.err, "");
    assert_eq!(last_column(&ran.ok(), b';'), ["1001", "2"]);
    // The row that had no end is in the state, and is bad as it stands.
    folder
        .write("s", fixture)
        .write("in.csv", "")
        .run(&format!("{job} --finish"))
        .fails(1, &["line 4", "decimal point"]);
}
