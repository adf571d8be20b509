//! JSON Lines, Parquet, and going from one format to another.

use std::fs::File;
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, DictionaryArray, DurationMillisecondArray,
    Float32Array, Float64Array, ListArray, RecordBatch, StringArray, TimestampNanosecondArray,
    UInt64Array,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use crate::support::{Folder, on_file, pipe};

const JSON: &str = r#"{"ts": 1741860000, "req": {"path": "/a", "ms": 1.50}, "tags": ["x"]}
{"ts": 1741860001, "req": {"path": "/\u0061", "ms": "2"}}
{"ts": 1741860002, "req": null}
"#;

fn read_parquet(folder: &Folder, name: &str) -> RecordBatch {
    let reader = ParquetRecordBatchReader::try_new(File::open(folder.path(name)).unwrap(), 100);
    reader.unwrap().next().unwrap().unwrap()
}

#[test]
fn json_lines_pass_through_with_results_added() {
    let expected = r#"{"ts": 1741860000, "req": {"path": "/a", "ms": 1.50}, "tags": ["x"],"s":1.5}
{"ts": 1741860001, "req": {"path": "/\u0061", "ms": "2"},"s":3.5}
{"ts": 1741860002, "req": null,"s":null}
"#;
    assert_eq!(pipe("-t ts -w 1m --by req.path -a s=sum:Req.MS", JSON).ok(), expected);
    assert_eq!(pipe("-w 2 -a count", "{ }\n").ok(), "{\"count\":1}\n");
}

#[test]
fn json_lines_become_a_table_while_their_fields_are_known() {
    let out = on_file("-w 1 -a sum:ts --to tsv", JSON).ok();
    assert!(
        out.starts_with("ts\treq\ttags\tts_sum\n")
            && out.ends_with("\n1741860002\t\t\t1741860002\n")
    );
    let late = format!("{}{{\"new\": 1}}\n", JSON.repeat(2000));
    on_file("-w 1 -a sum:ts --to csv", late).fails(1, &["line 6001", "\"new\"", "--to jsonl"]);
}

#[test]
fn a_table_becomes_json_with_its_text_unchanged() {
    let out =
        on_file("-w 1 -a max:x --to jsonl", "zip;n;x;note\n007;12;1.200,5;\"a\"\"\n\"\n;;inf;\n")
            .ok();
    let expected = r#"{"zip":"007","n":12,"x":1200.5,"note":"a\"\n","x_max":1200.5}
{"zip":null,"n":null,"x":"inf","note":null,"x_max":"inf"}
"#;
    assert_eq!(out, expected);
}

#[test]
fn parquet_columns_keep_their_types_and_values() {
    let times =
        TimestampNanosecondArray::from(vec![1_741_860_000_123_456_789, 1_741_860_001 << 30]);
    let lists = [Some(vec![Some(f64::INFINITY), None, Some(0.1)]), None];
    let money = Decimal128Array::from(vec![Some(10_i128.pow(30) + 1), None]);
    let columns: [(&str, ArrayRef); 11] = [
        ("t", Arc::new(times.with_timezone("Europe/Paris"))),
        ("x", Arc::new(Float32Array::from(vec![0.1, 2.0]))),
        ("odd", Arc::new(Float64Array::from(vec![-0.0, f64::NEG_INFINITY]))),
        ("text", Arc::new(StringArray::from(vec![Some(""), None]))),
        ("kind", Arc::new(DictionaryArray::<Int32Type>::from_iter(["a\"", "NA"]))),
        ("big", Arc::new(UInt64Array::from(vec![u64::MAX, 0]))),
        ("money", Arc::new(money.with_precision_and_scale(38, 2).unwrap())),
        ("day", Arc::new(Date32Array::from(vec![20_000, -1]))),
        ("took", Arc::new(DurationMillisecondArray::from(vec![1500, -1]))),
        ("raw", Arc::new(BinaryArray::from(vec![&b"\xff\0"[..], b""]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists))),
    ];
    let input = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), input.schema(), None).unwrap();
    writer.write(&input).unwrap();
    let bytes = writer.into_inner().unwrap();

    let folder = Folder::new();
    folder.pipe("-t t -w 1s -a max:x -a count -o out.parquet", &bytes).ok();
    let output = read_parquet(&folder, "out.parquet");
    assert_eq!(output.columns()[..11], *input.columns());
    assert_eq!(output["x_max"].as_ref(), &Float64Array::from(vec![f64::from(0.1_f32), 2.0]));
    assert_eq!(output["count"].data_type().to_string(), "Int64");
    pipe("-w 1 -a count --to csv", &bytes[..bytes.len() / 2]).fails(1, &["as Parquet"]);
}

#[test]
fn text_becomes_parquet_with_the_types_that_are_known() {
    let folder = Folder::new();
    folder.pipe("-t t -w 2 -a sum:x -o a.parquet", "t;zip;x\n13.03.2025 10:00;007;1,5\n").ok();
    let back = folder.run("a.parquet -w 1 -a n=count --to jsonl").ok();
    assert_eq!(
        back,
        "{\"t\":\"2025-03-13T10:00:00\",\"zip\":\"007\",\"x\":1.5,\"x_sum\":null,\"n\":1}\n"
    );

    let drifting = format!("{}{{\"n\":1.5}}\n", "{\"n\":1}\n".repeat(9000));
    folder.pipe("-w 1 -a count -o b.parquet", &drifting).fails(1, &["line 9001", "--type"]);
    folder.pipe("-w 1 -a count -o b.parquet --type n=float", &drifting).ok();
    assert_eq!(read_parquet(&folder, "b.parquet")["n"].data_type().to_string(), "Float64");
}

#[test]
fn excel_output_holds_no_formula() {
    let out = on_file("-w 1 -a min:x --excel", "=k,x\n=1+1,-2\n @a,-inf\n-1+2,+3\na;=1,0\n").ok();
    let expected = "\u{feff}'=k,x,x_min\n'=1+1,-2,-2\n' @a,'-inf,'-inf\n'-1+2,+3,3\n\"a;=1\",0,0\n";
    assert_eq!(out, expected);
}

#[test]
fn a_stray_quote_in_tsv_is_text() {
    let out = on_file("-w 1 -a sum:x", "k\tx\n\"Hi\" he said\t1\n").ok();
    assert_eq!(out, "k\tx\tx_sum\n\"\"\"Hi\"\" he said\"\t1\t1\n");
}

#[test]
fn a_wide_table_is_reordered_and_written_to_parquet() {
    let columns = Vec::from_iter(0..3000);
    let table = |order: &[i32], prefix: &str| {
        let line =
            |prefix| Vec::from_iter(order.iter().map(|it| format!("{prefix}{it}"))).join(",");
        format!("{}\n{}\n", line(prefix), line(""))
    };
    let (folder, reversed) = (Folder::new(), Vec::from_iter(columns.iter().rev().copied()));
    folder.write("a", table(&columns, "c")).write("b", table(&reversed, "C"));
    folder.run("a b -w 2 -a sum:c7 -o out.parquet").ok();
    let back = folder.run("out.parquet -w 1 -a count --select c0,c2999,c7_sum --to csv").ok();
    assert_eq!(back, "c0,c2999,c7_sum\n0,2999,\n0,2999,14\n");
}
