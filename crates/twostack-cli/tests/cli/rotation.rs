//! Logs that are renamed, copied and truncated, between runs and under `--follow`.

use std::fs;
use std::io::Write;
use std::ops::Range;

use crate::live::{Running, until};
use crate::support::{Folder, gzip};

const JOB: &str = "app.log -w 3 -a sum:x --state state -o out.csv";

fn rows(numbers: Range<u32>) -> String {
    numbers.map(|i| format!("{i},1\n")).collect()
}

fn log(numbers: Range<u32>) -> String {
    format!("i,x\n{}", rows(numbers))
}

fn rename(folder: &Folder, from: &str, to: &str) {
    fs::rename(folder.path(from), folder.path(to)).unwrap();
}

fn written(folder: &Folder) -> Vec<u32> {
    let out = folder.read("out.csv");
    out.lines().skip(1).filter_map(|line| line.split_once(',')?.0.parse().ok()).collect()
}

/// Starts following, and waits for the row `last`.
fn follow(folder: &Folder, last: u32) -> Running {
    let run = Running::start(folder, &format!("{JOB} --follow"));
    until("the first rows", || written(folder).contains(&last));
    run
}

#[track_caller]
fn await_rows(folder: &Folder, numbers: impl IntoIterator<Item = u32>) {
    let expected: Vec<u32> = numbers.into_iter().collect();
    until("the last row", || written(folder).last() == expected.last());
    assert_eq!(written(folder), expected);
}

#[test]
fn a_stop_inside_a_renamed_log_loses_nothing() {
    let folder = Folder::new();
    folder.write("app.log", log(0..10)).run(JOB).ok();
    folder.append("app.log", &format!("10,oops\n{}", rows(11..20)));
    rename(&folder, "app.log", "app.log.1");
    folder.write("app.log", log(20..30)).run(JOB).fails(1, &["app.log.1, line 12"]);
    folder.run(&format!("{JOB} --on-error skip")).ok();
    await_rows(&folder, (0..10).chain(11..30));
}

#[test]
fn two_renames_while_the_run_is_behind_lose_nothing() {
    let folder = Folder::new();
    let run = follow(folder.write("app.log", log(0..10)), 9);
    run.signal("STOP");
    rename(&folder, "app.log", "app.log.2");
    folder.write("app.log.1", log(10..20)).write("app.log", log(20..30));
    run.signal("CONT");
    await_rows(&folder, 0..30);
}

#[test]
fn a_restart_stays_with_the_old_log_until_the_new_one_has_rows() {
    let folder = Folder::new();
    folder.write("app.log", log(0..10)).run(JOB).ok();
    rename(&folder, "app.log", "app.log.1");
    folder.write("app.log", "").append("app.log.1", &rows(10..11));
    let _run = follow(&folder, 10);
    folder.append("app.log.1", &rows(11..20));
    folder.append("app.log", &log(20..30));
    await_rows(&folder, 0..30);
}

#[test]
fn a_truncation_is_seen_behind_a_long_header() {
    let (folder, title) = (Folder::new(), "i".repeat(5000));
    let run = follow(folder.write("app.log", format!("{title}{}", log(100..110))), 109);
    run.signal("STOP");
    folder.write("app.log", format!("{title}{}", log(110..130)));
    run.signal("CONT");
    await_rows(&folder, 100..130);
}

#[test]
fn a_line_cut_by_truncation_is_no_row() {
    for after in ["i,x\n3,1\n", "3,1\n", "00\n3,1\n"] {
        let folder = Folder::new();
        let _run = follow(folder.write("app.log", "i,x\n1,1000\n2,10"), 1);
        folder.write("app.log", after);
        await_rows(&folder, [1, 3]);
    }
    let folder = Folder::new();
    folder.write("app.log", "i,x\n1,1000\n2,10").run(JOB).ok();
    folder.write("app.log", log(3..4)).run(JOB).fails(0, &["line 3", "\"2,10\"", "left out"]);
    await_rows(&folder, [1, 3]);
}

#[test]
fn a_log_truncated_under_a_writer_that_does_not_append_goes_on() {
    let folder = Folder::new();
    let mut writer = fs::File::create(folder.path("app.log")).unwrap();
    writer.write_all(log(0..20_000).as_bytes()).unwrap();
    let mut run = follow(&folder, 19_999);
    writer.set_len(0).unwrap();
    writer.write_all(rows(20_000..20_010).as_bytes()).unwrap();
    await_rows(&folder, 0..20_010);
    assert_eq!(run.stop("TERM"), Some(0));
    writer.write_all(rows(20_010..20_020).as_bytes()).unwrap();
    folder.run(JOB).ok();
    await_rows(&folder, 0..20_020);
}

#[test]
fn the_rest_of_a_log_is_found_in_its_copy() {
    for (name, pack) in [("app.log.1", false), ("app.log-20250313.gz", true)] {
        let folder = Folder::new();
        folder.write("app.log", log(0..10)).run(JOB).ok();
        folder.write(name, if pack { gzip(log(0..20)) } else { log(0..20).into() });
        assert_eq!(folder.write("app.log", log(20..30)).run(JOB).err, "");
        await_rows(&folder, 0..30);
    }
}

#[test]
fn a_log_that_is_gone_is_told_of_and_its_neighbours_are_left_alone() {
    let folder = Folder::new();
    folder.write("app.log", log(0..10)).run(JOB).ok();
    fs::remove_file(folder.path("app.log")).unwrap();
    folder.write("app-2.log", log(50..60)).write("app.log.bak", log(60..70));
    folder.write("app.log", log(20..30)).run(JOB).fails(0, &["after line 11 could not be read"]);
    await_rows(&folder, (0..10).chain(20..30));
}

#[test]
fn generations_with_a_date_before_the_ending_are_read_in_order() {
    let folder = Folder::new();
    folder.write("app.log", log(0..10)).run(JOB).ok();
    rename(&folder, "app.log", "app-2025-03-13.log");
    folder.write("app-2025-03-14.log", log(10..20)).write("app-2025-03-15.log", log(20..30));
    folder.write("app-2.log", log(50..60)).write("app.log", log(30..40)).run(JOB).ok();
    await_rows(&folder, 0..40);
}

#[test]
fn each_of_several_logs_is_finished_and_naming_its_rotations_repeats_nothing() {
    let folder = Folder::new();
    folder.write("app.log", log(0..5)).write("web.log", log(5..10));
    folder.run(&format!("web.log {JOB}")).ok();
    for (name, more) in [("web.log", 10), ("app.log", 20)] {
        folder.append(name, &rows(more..more + 5));
        rename(&folder, name, &format!("{name}.1"));
        folder.write(name, log(more + 5..more + 10));
    }
    folder.run(&format!("web.log.1 web.log {JOB} app.log.1")).ok();
    await_rows(&folder, (5..10).chain(0..5).chain(10..30));
}

#[test]
fn a_link_that_is_pointed_at_each_new_file_is_a_log() {
    let folder = Folder::new();
    let point = |name: &str| {
        let _ = fs::remove_file(folder.path("app.log"));
        std::os::unix::fs::symlink(name, folder.path("app.log")).unwrap();
    };
    folder.write("monday", log(0..10));
    point("monday");
    folder.run(JOB).ok();
    folder.write("tuesday", log(20..30)).append("monday", &rows(10..20));
    point("tuesday");
    folder.run(JOB).ok();
    await_rows(&folder, 0..30);
}

#[test]
fn logs_of_every_kind_are_followed_through_a_truncation_in_mid_line() {
    let access = "::1 - - [04/Jun/2024:08:00:01 +0000] \"GET / HTTP/1.1\" 200 # \"-\" \"A\"\n";
    for (flags, line) in [
        ("", access),
        ("", "{\"bytes\": #, \"k\": \"a\"}\n"),
        (r"--regex sent~(?<bytes>\d+)~", "has sent # bytes\n"),
        ("--delimiter whitespace --names k,bytes", "  a  #\n"),
    ] {
        let [one, two, four] = ["1", "2", "4"].map(|bytes| line.replace('#', bytes));
        let (folder, (start, end)) = (Folder::new(), two.split_at(8.min(two.len() - 2)));
        folder.write("log", format!("{one}{start}"));
        let job = format!("log {flags} --follow -w all -a s=sum:bytes --to jsonl");
        let _run = Running::start(&folder, &job);
        until("the first row", || folder.read("stdout").ends_with("\"s\":1}\n"));
        folder.write("log", end).append("log", &four);
        until("the last row", || folder.read("stdout").ends_with("\"s\":5}\n"));
    }
}
