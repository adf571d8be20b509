//! The run itself: read, compute, write, and save at the right moments.
//!
//! A state is saved only between rows, and only once all output before it is on disk. So the read
//! position, the windows and the length of the output in a state file always belong together.

mod labels;
mod reader;
mod relay;
mod stages;

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use twostack::live::Every;

use self::reader::Reader;
use self::relay::{MOST_THREADS, Workspace};
use self::stages::Stages;
use crate::batch::Item;
use crate::cells::OutputFormat;
use crate::convert::scan::POLL;
use crate::engine::collect::Collector;
use crate::engine::feed::{self, Feed};
use crate::error::{Error, Fault, Result, tell};
use crate::input::{Input, Step};
use crate::job::Job;
use crate::record::Stamp;
use crate::state::{State, StateFile};
use crate::terminal::Terminal;
use crate::{engine, output, paths, plot};

/// The least time between saves. A large state is saved less often, to keep its cost under 5%.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// How long a quiet log is given to write a row of a moment that has passed. Times in whole
/// seconds alone can lag by one.
const GRACE: Duration = Duration::from_millis(1500);
/// How long a stopping run goes on with rows already taken from a pipe, which nobody can reread.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Runs a job to its end, and gives the exit status.
pub fn run(job: &Job) -> Result<u8> {
    check(job)?;
    job.cautions().for_each(tell);
    let terminal = Terminal::new(&job.args)?;
    let outcome = match job.args.at {
        Some(_) => labels::run(job, &terminal),
        None => run_rows(job, &terminal),
    };
    terminal.close();
    outcome
}

fn run_rows(job: &Job, terminal: &Terminal) -> Result<u8> {
    let (state_file, state) = StateFile::open(job)?;
    let progress = state.as_ref().map(|state| state.input.clone()).unwrap_or_default();
    // When the windows refuse a row, the note on a repeated hour must not depend on how far other
    // threads have read.
    let threads = if job.args.tz.is_some() { 1 } else { job.threads.min(MOST_THREADS) };
    let settled = OnceCell::new();
    let mut run = Run {
        job,
        settled: &settled,
        terminal,
        input: Input::new(job.input_options(), progress),
        stages: None,
        state,
        state_file,
        next_save: Instant::now(),
        rereadable: job.args.files.iter().all(|path| !paths::is_standard(path) && path.is_file()),
        changed: false,
        format: None,
        latest: (None, Instant::now()),
        workspaces: (0..threads).map(|_| Workspace::default()).collect(),
    };
    let outcome = run.read_all();
    run.end(outcome).or_else(|error| run.draw_if_cut_short(error))
}

/// Refuses what can be seen to fail before anything is read or written.
fn check(job: &Job) -> Result<()> {
    if job.args.at.is_none() && job.optional.is_empty() {
        engine::check(job)?;
    }
    paths::check(&job.args)?;
    job.args.plot.as_deref().map_or(Ok(()), plot::check)?;
    check_times(job)
}

fn check_times(job: &Job) -> Result<()> {
    let growing = usize::from(
        job.args.follow && !job.args.files.last().is_some_and(|it| paths::is_standard(it)),
    );
    let whole = &job.args.files[..job.args.files.len().saturating_sub(growing)];
    match whole.iter().find(|path| job.by_arrival && paths::is_stored(path)) {
        Some(path) => Err(Error::usage(format_args!(
            "a duration needs the time of each row of {}; name its column with --time",
            paths::input_name(path)
        ))),
        None => Ok(()),
    }
}

struct Run<'a> {
    job: &'a Job,
    /// The job once the columns are known.
    settled: &'a OnceCell<Job>,
    terminal: &'a Terminal,
    input: Input,
    stages: Option<Stages<'a>>,
    /// The saved state, until the stages take it.
    state: Option<State>,
    state_file: Option<StateFile>,
    next_save: Instant,
    /// Whether every input is a named file, which a restart can read again.
    rereadable: bool,
    /// Whether anything has happened since the last save.
    changed: bool,
    /// The format that the output follows, once a row has come.
    format: Option<OutputFormat>,
    /// The latest time in the data, and when it was first seen to be.
    latest: (Option<Stamp>, Instant),
    workspaces: Vec<Workspace>,
}

impl Run<'_> {
    /// Reads to the end of the input, or to a signal, which it gives.
    fn read_all(&mut self) -> Result<Option<u8>> {
        let (mut item, mut wait, mut steps) = (Item::default(), Duration::ZERO, 0_u32);
        let (mut stopping, mut after_batches) = (None::<Instant>, None);
        loop {
            if let (Some(signal), None) = (self.terminal.signal.get(), &after_batches) {
                let since = stopping.get_or_insert_with(Instant::now);
                if !self.input.is_pipe() || wait > Duration::ZERO || since.elapsed() > LAST_CALL {
                    return Ok(Some(signal));
                }
            }
            let step = after_batches.take().unwrap_or_else(|| {
                let converter = self.stages.as_mut().map(|stages| &mut stages.converter);
                reader::step(&mut self.input, converter, &mut item, std::mem::take(&mut wait))
            });
            let is_row = matches!(step, Ok(Step::Row));
            let outcome = match step {
                Ok(Step::End) => return Ok(None),
                Ok(Step::Row) => self.take_row(&item),
                Ok(Step::Opened { resumed }) => {
                    item.file = self.input.name.clone();
                    self.open(Some(resumed))
                }
                Ok(Step::Leftover) => {
                    item.file = self.input.name.clone();
                    self.open(None)
                }
                Ok(Step::Quiet) => {
                    wait = POLL;
                    self.idle()
                }
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                self.terminal.skip(error).inspect_err(|_| self.input.rewind())?;
                self.changed = true;
            }
            // A state must have the read position of the very row that the windows refuse, so a
            // run that saves one computes each row before it reads the next.
            let in_batches = is_row && self.state_file.is_none() && stopping.is_none();
            if in_batches {
                after_batches = self.take_batches(&mut item)?;
            }
            steps = steps.wrapping_add(1);
            if in_batches || steps % 1024 == 0 {
                self.terminal.show_progress(|| self.input.bytes_read());
                self.save_if_due()?;
            }
        }
    }

    /// Prepares for the rows of a new input, if there is one, and opens the output the first time.
    fn open(&mut self, resumed: Option<bool>) -> Result<()> {
        if let Some(stages) = &mut self.stages {
            return resumed.map_or(Ok(()), |it| stages.converter.open(&mut self.input, it));
        }
        let Some(layout) = self.input.layout().cloned() else { return Ok(()) };
        let job = self.job.for_columns(&stages::column_names(&self.input))?;
        check_times(&job)?;
        let (job, input) = (self.settled.get_or_init(|| job), (&mut self.input, &layout));
        self.stages = Some(Stages::new(job, self.terminal, input, self.state.take(), resumed)?);
        // Saved at once, so that a restart knows which output is this run's.
        self.changed = true;
        self.save_if_due()
    }

    #[inline]
    fn take_row(&mut self, item: &Item) -> Result<()> {
        let Some(stages) = &mut self.stages else { return Ok(()) };
        self.changed = true;
        let format = stages.converter.cells.detected.output();
        if self.format != Some(format) {
            if self.format.replace(format).is_none() {
                stages.engine.default_tz(stages.converter.cells.detected.zone())?;
            }
            stages.gather(false)?;
            stages.sink.adopt(format);
        }
        stages.engine.push(item, &mut |rows| stages.sink.write(rows))
    }

    /// Takes the rows that are at hand, and gives the step after them if it has been taken.
    fn take_batches(&mut self, item: &mut Item) -> Result<Option<Result<Step>>> {
        let Some(Stages { job, converter, engine, sink }) = &mut self.stages else {
            return Ok(None);
        };
        let mut reader =
            Reader::new(&mut self.input, converter, item, job, self.terminal.signal.clone());
        let batch = &mut self.workspaces[0].batch;
        let is_plentiful = reader.fill(batch);
        let computed = engine.take(batch, &mut |rows| sink.write(rows));
        sink.write(batch).and(computed)?;
        if is_plentiful {
            relay::run(&mut reader, engine, sink, &mut self.workspaces)?;
        }
        Ok(reader.finish())
    }

    /// While no input comes: lets the intervals of `--every` pass, and hands on the output.
    fn idle(&mut self) -> Result<()> {
        let Some(stages) = &mut self.stages else { return Ok(()) };
        let Stages { job, converter, engine, sink } = stages;
        if engine.latest() != self.latest.0 {
            self.latest = (engine.latest(), Instant::now());
        }
        let now = match (job.every, self.latest) {
            (None | Some(Every::Rows(_)), _) => None,
            _ if job.by_arrival => Some(converter.cells.detected.now()),
            (_, (Some(Stamp::Nanos(latest)), seen)) if job.args.follow || job.args.tick => {
                seen.elapsed().checked_sub(GRACE).map(|quiet| latest + quiet.as_nanos() as i128)
            }
            _ => None,
        };
        if let Some(now) = now {
            let before = (engine.collector.rows, engine.held());
            engine.tick(now, &mut |rows| sink.write(rows))?;
            self.changed |= (engine.collector.rows, engine.held()) != before;
        }
        stages.gather(true)?;
        stages.sink.flush()?;
        self.save_if_due()
    }

    fn save_if_due(&mut self) -> Result<()> {
        let Some(stages) = &mut self.stages else { return Ok(()) };
        let started = Instant::now();
        if self.changed && stages.sink.is_streamed() && started >= self.next_save {
            // Even with no state, a rare match of `--where` must not wait for a full buffer.
            stages.gather(false)?;
            stages.sink.flush()?;
            self.save(self.rereadable)?;
            self.next_save = Instant::now() + SAVE_INTERVAL.max(20 * started.elapsed());
        }
        Ok(())
    }

    /// `replayable` says that whatever is written after this, a restart would write again.
    fn save(&mut self, replayable: bool) -> Result<()> {
        self.changed = false;
        let (Some(file), Some(stages)) = (&self.state_file, &mut self.stages) else {
            return Ok(());
        };
        file.save(State {
            job: stages.job.identity(),
            output: stages.sink.sync(replayable)?,
            input: self.input.progress().clone(),
            detected: stages.converter.cells.detected.clone(),
            engine: stages.engine.save(),
            rows: stages.engine.collector.rows,
            tested: stages.job.tested(),
        })
    }

    /// Writes and saves what can be, however the reading ended.
    fn end(&mut self, reading: Result<Option<u8>>) -> Result<u8> {
        let complete = matches!(reading, Ok(None));
        let signal = match reading {
            Err(error) if matches!(error.fault, Fault::Broken | Fault::ClosedPipe) => {
                // The results before the failure are sound, if they can still be written.
                let _ = self.stages.as_mut().map(|it| it.gather(false).and(it.sink.close()));
                return Err(error);
            }
            Err(error) => {
                if let Err(second) = self.wind_up(false) {
                    tell(second.message);
                }
                return Err(error);
            }
            Ok(signal) => signal,
        };
        if complete {
            self.open_for_nothing()?;
        }
        self.wind_up(complete)?;
        if let Some(stages) = &self.stages {
            stages.engine.collector.draw(self.job, stages.converter.cells.detected.zoned())?;
            if complete {
                stages.converter.check_all_seen()?;
            }
        }
        // A signal is the normal end of following, but cuts other runs short.
        Ok(signal.filter(|_| !self.job.args.follow).map_or(0, |signal| 128 + signal))
    }

    /// A closed pipe is no failure, so it must not leave an old plot, or none.
    fn draw_if_cut_short(&self, error: Error) -> Result<u8> {
        if let (Fault::ClosedPipe, Some(stages), Some(_)) =
            (error.fault, &self.stages, &self.job.args.plot)
        {
            stages.engine.collector.draw(self.job, stages.converter.cells.detected.zoned())?;
            tell("the output was closed early, so the plot has only the rows read until then");
        }
        Err(error)
    }

    /// Opens the output although no input had a header, so that it exists and is not stale.
    fn open_for_nothing(&mut self) -> Result<()> {
        self.open(None)?;
        if self.stages.is_some() {
            return Ok(());
        }
        let feed = Feed::new(self.job, &[]);
        let types = feed::result_types(self.job, &feed.types().collect::<Vec<_>>());
        // With no input to show the types of its columns, a formula may seem to misuse one.
        let types = types.unwrap_or_else(|_| vec![twostack::Type::Float; self.job.results.len()]);
        output::leave_empty(self.job, &types)?;
        Collector::new(self.job).draw(self.job, true)
    }

    fn wind_up(&mut self, complete: bool) -> Result<()> {
        let Some(stages) = &mut self.stages else { return Ok(()) };
        stages.converter.cells.detected.tell_doubts();
        let finished = match self.job.args.state.is_none() || self.job.args.finish && complete {
            true => stages.engine.finish(complete, &mut |rows| stages.sink.write(rows)),
            false => Ok(()),
        };
        finished.and(stages.gather(true)).and(stages.sink.close())?;
        let held = stages.engine.held();
        self.save(false)?;
        if complete && held > 0 {
            tell(format_args!(
                "rows held back for --lateness until the next run or --finish: {held}"
            ));
        }
        Ok(())
    }
}
