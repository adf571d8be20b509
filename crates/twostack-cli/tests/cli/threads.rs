//! A second thread changes nothing. The inputs are long enough for it to start.

use std::io::Read;

use crate::support::{Folder, Ran, gzip, on_file, pipe};

const ROWS: usize = 20_000;
const JOB: &str = "-t t -w 30s -a mean:x";

/// A table with some of its rows replaced.
fn table(odd_rows: &[(usize, &str)]) -> String {
    let row = |index: usize| match odd_rows.iter().find(|odd| odd.0 == index) {
        Some((_, text)) => format!("{}\n", text.replace('T', &(1_741_860_000 + index).to_string())),
        None => format!("{},k{},{}\n", 1_741_860_000 + index, index % 3, index * 7 % 100),
    };
    format!("t,k,x\n{}", (0..ROWS).map(row).collect::<String>())
}

#[track_caller]
fn alike(flags: &str, run: impl Fn(&str) -> Ran) -> Ran {
    let [one, two] = [1, 2].map(|count| run(&format!("{flags} --threads {count}")));
    assert_eq!((one.status, &one.err), (two.status, &two.err), "{flags}");
    assert!(one.out == two.out, "{flags}");
    two
}

#[test]
fn every_kind_of_job_writes_the_same() {
    let long = format!("T,{},1", "long".repeat(200_000));
    let input = table(&[(6000, &long), (9000, "T,\"a\nb\",NA"), (15_000, "T,k1,\"0,5\"")]);
    for flags in [
        "--by k -a distinct:k -a argmax:x",
        "--step 7 --where x_mean>50 --to jsonl",
        "--by k --every 10s --lateness 5s",
    ] {
        let out = alike(&format!("{JOB} {flags}"), |flags| on_file(flags, &input)).ok();
        assert!(out.lines().count() > 1000);
    }
    alike(JOB, |flags| pipe(flags, gzip(&input))).ok();
    let json = on_file("-w 1 -a max:x --to jsonl", &input).ok();
    alike(JOB, |flags| pipe(flags, &json)).ok();
    let folder = Folder::new();
    folder.write("a", &input).write("b", table(&[(12_000, "T,k,?")]));
    alike("a b -w 5 -a sum:x", |flags| folder.run(flags)).fails(1, &["b, line 12002"]);
    folder.run("a -w 1 -a max:x -o c.parquet").ok();
    alike(&format!("c.parquet {JOB} --to csv"), |flags| folder.run(flags)).ok();
}

#[test]
fn the_first_bad_row_stops_the_run_and_nothing_is_told_of_later_ones() {
    let (unsorted, garbled, lookalike) = ("1741860000,k0,1", "T,k0,?", "T,K1,1");
    for (first, second) in [(unsorted, garbled), (garbled, unsorted), (unsorted, lookalike)] {
        let input = table(&[(8000, first), (8001, second)]);
        let job = format!("{JOB} --by k");
        let ran = alike(&job, |flags| on_file(flags, &input));
        assert_eq!(ran.err.lines().count(), 1);
        assert_eq!(ran.fails(1, &["line 8002"]).lines().count(), 8001);
        alike(&format!("{job} --on-error skip"), |flags| on_file(flags, &input)).ok();
    }
}

#[test]
fn a_state_stops_at_the_row_that_the_windows_refused() {
    let (folder, job) = (Folder::new(), format!("in.csv {JOB} --state s -o out.csv --threads 2"));
    folder.write("in.csv", table(&[(8000, "1741860000,k0,1")])).run(&job).fails(1, &["line 8002"]);
    folder.write("in.csv", table(&[])).run(&job).ok();
    assert!(folder.read("out.csv") == on_file(JOB, table(&[])).ok());
}

#[test]
fn a_closed_output_ends_both_threads() {
    let folder = Folder::new();
    folder.write("in", format!("x\n{}", "1\n".repeat(500_000)));
    let mut child = folder.command("in --follow -w 2 -a sum --threads 2").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 200_000]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn the_count_of_threads_is_checked() {
    let run = |variable: &str, flags: &str| {
        let folder = Folder::new();
        let mut command = folder.command(&format!("-w 2 -a sum {flags}"));
        let output = command.env("TWOSTACK_THREADS", variable).output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&output.stderr).contains("from 1 up"))
    };
    for bad in ["0", "-1", "all"] {
        assert_eq!(run(bad, ""), (Some(2), true));
        assert_eq!(run("", &format!("--threads {bad}")), (Some(2), true));
        assert_eq!(run(bad, "--threads 1"), (Some(0), false));
    }
    assert_eq!([run("", ""), run("3", "")], [(Some(0), false); 2]);
}
