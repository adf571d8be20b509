//! Open pipes, followed files, signals and kills. Each test waits for a result, never for a time.

use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{Folder, last_column, on_file};

/// A process that is ended when its test ends.
pub struct Running(Child);

impl Running {
    pub fn start(folder: &Folder, line: &str) -> Self {
        let out = fs::File::create(folder.path("stdout")).unwrap();
        Self(folder.command(line).stdout(out).stderr(Stdio::inherit()).spawn().unwrap())
    }

    fn send(&mut self, text: &str) {
        self.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn stop(&mut self, signal: &str) -> Option<i32> {
        self.signal(signal);
        until("the exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "{what:?} never came");
        sleep(Duration::from_millis(2));
    }
}

#[track_caller]
fn await_output(folder: &Folder, ending: &str) {
    until(ending, || folder.read("stdout").ends_with(ending));
}

#[test]
fn an_open_pipe_gets_each_result_as_its_row_arrives() {
    let folder = Folder::new();
    let mut run = Running::start(&folder, "-w 1h -a sum:x");
    run.send("A title\n");
    run.send("k,x\na,1\na,");
    await_output(&folder, "k,x,x_sum\na,1,1\n");
    run.send("2\n");
    await_output(&folder, "a,2,3\n");
}

#[test]
fn a_flood_on_an_open_pipe_is_answered_to_its_last_row() {
    let folder = Folder::new();
    let mut run = Running::start(&folder, "-w all -a sum --threads 2");
    for (rows, total) in [(50_000, 50_000), (1, 50_001), (30_000, 80_001)] {
        run.send(&"1\n".repeat(rows));
        await_output(&folder, &format!("1\t{total}\n"));
    }
    assert_eq!(run.stop("INT"), Some(130));
}

#[test]
fn a_signal_in_a_flood_leaves_whole_rows_in_order() {
    let folder = Folder::new();
    folder.write("in", "1\n".repeat(2_000_000));
    let mut child = folder.command("in -w all -a sum --threads 2").spawn().unwrap();
    let (mut stdout, mut out) = (child.stdout.take().unwrap(), String::new());
    let mut run = Running(child);
    // The rest does not fit in the pipe, so the run cannot end before the signal comes.
    stdout.by_ref().take(200_000).read_to_string(&mut out).unwrap();
    run.signal("TERM");
    stdout.read_to_string(&mut out).unwrap();
    assert_eq!(run.0.wait().unwrap().code(), Some(143));
    let rows = out.lines().count();
    assert!(rows < 2_000_000);
    assert!(out == (1..=rows).map(|sum| format!("1\t{sum}\n")).collect::<String>());
}

#[test]
fn follow_reads_through_growth_renaming_and_truncation() {
    let folder = Folder::new();
    let mut run = Running::start(folder.write("log", ""), "log --follow -w all -a sum:x");
    folder.append("log", "k,x\na,1\na,1");
    await_output(&folder, "a,1,1\n");
    folder.append("log", "0\n");
    await_output(&folder, "a,10,11\n");
    fs::rename(folder.path("log"), folder.path("log.1")).unwrap();
    folder.write("log", "").append("log.1", "b,100\n");
    folder.append("log", "k,x\nc,1000\n");
    await_output(&folder, "b,100,111\nc,1000,1111\n");
    folder.write("log", "longer than before,10000\n");
    await_output(&folder, "before,10000,11111\n");
    assert_eq!(run.stop("TERM"), Some(0));
    assert_eq!(folder.read("stdout").lines().count(), 6);
}

#[test]
fn every_keeps_ticking_while_the_input_is_quiet() {
    let folder = Folder::new();
    folder.write("log", "{\"t\":\"2025-03-13T10:00:00.05Z\"}\n");
    let _run =
        Running::start(&folder, "log -f -t t -w 200ms --every 100ms --lateness 50ms -a count");
    await_output(&folder, "{\"t\":\"2025-03-13T10:00:00.3Z\",\"count\":0}\n");
    assert_eq!(folder.read("stdout").lines().count(), 3);

    let folder = Folder::new();
    let mut run = Running::start(&folder, "-w 100ms --every 50ms -a count");
    run.send("7\n");
    await_output(&folder, "Z\t0\n");
}

#[test]
fn tick_notices_silence_on_a_pipe_that_has_times() {
    let folder = Folder::new();
    let mut run = Running::start(&folder, "-t t -w 100ms --every 100ms --tick -a count");
    run.send("t\n2025-03-13T10:00:00.05Z\n");
    await_output(&folder, "2025-03-13T10:00:00.2Z,0\n");
}

#[test]
fn a_centred_result_comes_as_soon_as_its_window_is_complete() {
    let folder = Folder::new();
    let mut run = Running::start(&folder, "-w 3 --center -a sum");
    run.send("1\n2\n4\n");
    await_output(&folder, "1\t\n2\t7\n");
    run.send("8\n");
    await_output(&folder, "4\t14\n");
}

#[test]
fn signals_save_the_state_and_a_second_process_is_refused() {
    let folder = Folder::new();
    let job = "-w all -a sum --state s";
    for (signal, status, line) in [("INT", 130, "5\t5\n"), ("TERM", 143, "5\t10\n")] {
        let mut run = Running::start(&folder, job);
        run.send("5\n");
        await_output(&folder, line);
        folder.pipe(job, "1000\n").fails(2, &["in use by another process"]);
        assert_eq!(run.stop(signal), Some(status));
    }
    assert_eq!(folder.pipe(job, "1\n").ok(), "1\t11\n");
}

#[test]
fn kills_at_random_moments_leave_the_output_of_one_run() {
    let mut rng = fastrand::Rng::with_seed(9);
    let mut row = |index: u32| {
        format!("{},k{},{}\n", 1_741_860_000 + index + rng.u32(..5), rng.u8(..4), rng.f32())
    };
    let rows: String = (0..4000).map(&mut row).collect();
    let job = "-t t -w 1m --by k -a mean:x -a count --lateness 5s";
    let expected = on_file(job, format!("t,k,x\n{rows}")).ok();

    let folder = Folder::new();
    folder.write("log", "t,k,x\n");
    let job = format!("log {job} --state s -o out.csv");
    let mut pieces =
        rows.as_bytes().chunks(rows.len() / 48).map(|piece| str::from_utf8(piece).unwrap());
    for round in 0..16 {
        let run = Running::start(&folder, &format!("{job} --follow"));
        for piece in pieces.by_ref().take(3) {
            let saved = fs::read(folder.path("s")).ok();
            folder.append("log", piece);
            if round % 8 == 3 {
                until("a save", || fs::read(folder.path("s")).ok() != saved);
            }
            sleep(Duration::from_micros(rng.u64(..30_000)));
        }
        drop(run);
    }
    folder.append("log", &pieces.collect::<String>());
    folder.run(&format!("{job} --finish")).ok();
    assert_eq!(last_column(&expected, b',').len(), 4000);
    assert!(folder.read("out.csv") == expected);
}
