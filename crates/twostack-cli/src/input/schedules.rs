//! Seeded random schedules of a writer, a rotator and a reader that is stopped and killed.
//!
//! Every row must come out exactly once and in order. Only a truncation may lose one, and then a
//! note must say so.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::{Input, Options, Step};
use crate::detect::layout::Clues;
use crate::error::hold_notes;
use crate::follow::bookmarks::Progress;
use crate::record::Record;

/// A program that logs, with the tool that rotates its log.
struct Writer {
    folder: tempfile::TempDir,
    file: File,
    appends: bool,
    header: String,
    repeats_header: bool,
    compresses: bool,
    /// Whether the log has been renamed, and the program has yet to open the new one.
    is_on_old_file: bool,
    needs_header: bool,
    /// The end of a row of which only the start has been written.
    rest: String,
    rows: u32,
    /// The first row of the file that the program writes to.
    first_in_file: u32,
    rotations: u32,
    /// The rows that a truncation may have destroyed.
    at_risk: HashSet<u32>,
}

impl Writer {
    fn new(rng: &mut Rng) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // These were there before the first run, or belong to another program.
        for name in ["app.log.1", "app-2.log", "app.log.bak"] {
            fs::write(folder.path().join(name), "i,x\nstray,1\n").unwrap();
        }
        let old = File::options().write(true).open(folder.path().join("app.log.1")).unwrap();
        old.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
        let appends = rng.bool();
        let file = File::options()
            .create(true)
            .write(true)
            .append(appends)
            .open(folder.path().join("app.log"));
        Self {
            file: file.unwrap(),
            folder,
            appends,
            header: format!("{},x\n", "i".repeat([1, 300, 5000][rng.usize(..3)])),
            repeats_header: rng.bool(),
            compresses: rng.bool(),
            is_on_old_file: false,
            needs_header: true,
            rest: String::new(),
            rows: 0,
            first_in_file: 0,
            rotations: 1,
            at_risk: HashSet::new(),
        }
    }

    fn path(&self, ending: impl std::fmt::Display) -> PathBuf {
        self.folder.path().join(format!("app.log{ending}"))
    }

    /// Writes whole rows, and then the first `part` bytes of one more.
    fn write(&mut self, rows: u32, part: usize) {
        let mut text = std::mem::take(&mut self.rest);
        if std::mem::take(&mut self.needs_header) && text.is_empty() {
            text += &self.header;
        }
        for _ in 0..rows + u32::from(part > 0) {
            text += &format!("{0:06},{0:06}\n", self.rows);
            self.rows += 1;
        }
        if part > 0 {
            self.rest = text.split_off(text.len() - "000000,000000\n".len() + part);
        }
        self.file.write_all(text.as_bytes()).unwrap();
    }

    fn reopen(&mut self) {
        if std::mem::take(&mut self.is_on_old_file) {
            self.file.write_all(std::mem::take(&mut self.rest).as_bytes()).unwrap();
            let mut options = File::options();
            self.file =
                options.create(true).write(true).append(self.appends).open(self.path("")).unwrap();
            self.start_file();
        }
    }

    fn start_file(&mut self) {
        (self.needs_header, self.first_in_file) = (self.repeats_header, self.rows);
    }

    /// Frees the name `app.log.1`, as logrotate does.
    fn shift(&mut self) {
        self.reopen();
        for (count, ending) in
            (1..=self.rotations).rev().flat_map(|count| [(count, ""), (count, ".gz")])
        {
            let old = self.path(format!(".{count}{ending}"));
            if old.exists() {
                fs::rename(old, self.path(format!(".{}{ending}", count + 1))).unwrap();
            }
        }
        self.rotations += 1;
        if let (true, Ok(plain)) = (self.compresses, fs::metadata(self.path(".2"))) {
            let packed = File::create(self.path(".2.gz")).unwrap();
            let mut encoder = flate2::write::GzEncoder::new(packed, flate2::Compression::none());
            encoder.write_all(&fs::read(self.path(".2")).unwrap()).unwrap();
            encoder.finish().unwrap().set_modified(plain.modified().unwrap()).unwrap();
            fs::remove_file(self.path(".2")).unwrap();
        }
    }

    fn rename(&mut self) {
        self.shift();
        fs::rename(self.path(""), self.path(".1")).unwrap();
        File::create(self.path("")).unwrap();
        self.is_on_old_file = true;
    }

    fn copy_and_truncate(&mut self) {
        self.shift();
        fs::copy(self.path(""), self.path(".1")).unwrap();
        self.at_risk.extend((!self.rest.is_empty()).then(|| self.rows - 1));
        self.file.set_len(0).unwrap();
        self.start_file();
    }

    fn truncate(&mut self) {
        // After half a line, the next one may be taken for its end.
        self.at_risk.extend(self.first_in_file..self.rows + u32::from(!self.rest.is_empty()));
        // Once it is compressed too, nothing shows that the file was not whole without its line end.
        self.compresses &= self.rest.is_empty();
        self.rest.clear();
        self.file.set_len(0).unwrap();
        self.start_file();
    }
}

/// The runs of the command, with the state and the length of the output that were last saved.
struct Runs {
    options: Options,
    input: Option<Input>,
    output: Vec<u32>,
    saved: (Progress, usize),
}

impl Runs {
    /// Takes up to `steps`, and stops early once the input has stayed quiet or has ended.
    fn read(&mut self, steps: usize) {
        let (mut record, mut quiet) = (Record::default(), 0);
        for _ in 0..steps {
            let restart = || Input::new(self.options.clone(), self.saved.0.clone());
            match self.input.get_or_insert_with(restart).next(&mut record, Duration::ZERO).unwrap()
            {
                Step::Row => {
                    let cells: Vec<_> = record.texts().map(String::from_utf8_lossy).collect();
                    assert!(cells[0] == cells[1] && cells[0].len() == 6, "{cells:?} is no row");
                    self.output.push(cells[0].parse().unwrap());
                    quiet = 0;
                }
                Step::Quiet if quiet == 4 => return,
                Step::Quiet => quiet += 1,
                Step::End => return self.stop(),
                Step::Opened { .. } | Step::Leftover => {}
            }
        }
    }

    fn save(&mut self) {
        if let Some(input) = &mut self.input {
            self.saved = (input.progress().clone(), self.output.len());
        }
    }

    fn stop(&mut self) {
        self.save();
        self.input = None;
    }

    fn kill(&mut self) {
        self.output.truncate(self.saved.1);
        self.input = None;
    }
}

/// Plays a schedule, and gives the rows that a truncation has lost.
fn play(seed: u64, trace: &mut Vec<&'static str>) -> usize {
    let mut rng = Rng::with_seed(seed);
    let mut writer = Writer::new(&mut rng);
    let clues = Clues {
        wanted: vec!["x".into()],
        time: rng.bool().then(|| "x".into()),
        ..Clues::default()
    };
    let (files, follow) = (vec![writer.path("")], rng.bool());
    let options = Options { files, follow, resumable: true, clues, ..Options::default() };
    let mut runs = Runs { options, input: None, output: Vec::new(), saved: Default::default() };
    writer.write(2, 0);
    runs.read(usize::MAX);
    runs.save();
    for _ in 0..40 {
        // A file that is emptied before any run has saved a row of it leaves no trace at all.
        let is_known = runs.output[..runs.saved.1].last() >= Some(&writer.first_in_file);
        let (action, ()) = match rng.u8(..18) {
            0..3 => ("append", writer.write([1, 3, 100][rng.usize(..3)], 0)),
            3 => ("append half a row", writer.write(rng.u32(..2), rng.usize(1..14))),
            4 | 5 => ("rename", writer.rename()),
            6 | 7 => ("reopen", writer.reopen()),
            8 => ("copy and truncate", writer.copy_and_truncate()),
            9 if is_known && !writer.is_on_old_file => ("truncate", writer.truncate()),
            9..12 => ("read a little", runs.read(rng.usize(1..6))),
            12..15 => ("catch up", runs.read(usize::MAX)),
            15 => ("save", runs.save()),
            16 => ("stop", runs.stop()),
            _ => ("kill", runs.kill()),
        };
        trace.push(action);
    }
    writer.reopen();
    writer.write(1, 0);
    runs.read(usize::MAX);
    runs.read(usize::MAX);

    let out: HashSet<u32> = runs.output.iter().copied().collect();
    let (due, lost): (Vec<u32>, Vec<u32>) =
        (0..writer.rows).partition(|row| out.contains(row) || !writer.at_risk.contains(row));
    let agree = runs.output.iter().zip(&due).take_while(|(a, b)| a == b).count();
    assert_eq!(runs.output.get(agree), due.get(agree), "after {agree} rows");
    lost.len()
}

/// Shows the schedule of a seed that fails.
struct Trace(u64, Vec<&'static str>);

impl Drop for Trace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}: {}", self.0, self.1.join(", "));
        }
    }
}

#[test]
fn every_row_comes_out_once_or_its_loss_is_told() {
    let mut with_losses = 0;
    for seed in 0..120 {
        let mut trace = Trace(seed, Vec::new());
        let (lost, notes) = hold_notes(|| play(seed, &mut trace.1));
        let tells = |note: &String| note.contains("could not be read") || note.contains("left out");
        assert!(lost == 0 || notes.iter().any(tells), "{lost} rows were lost: {notes:?}");
        with_losses += usize::from(lost > 0);
    }
    assert!((5..100).contains(&with_losses), "{with_losses}");
}
