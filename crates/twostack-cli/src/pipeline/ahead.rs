//! Reading and converting on a second thread, while rows are plentiful and all goes well.
//!
//! The thread lasts for a stretch of rows. It stops at the first step that is anything but a good
//! row: quiet input, the end of a file, an error, a note, a change of manner. The run takes that
//! step in its usual way after all the rows before it, so the thread changes nothing that is
//! written or told.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{mem, panic, thread};

use super::flow::Flow;
use super::read;
use crate::convert::{Converter, Item};
use crate::error::{self, Result, tell};
use crate::input::{Input, Step};
use crate::job::Job;
use crate::record::{Cell, Record};
use crate::terminal::Signal;

/// How many good rows must come without a break before a stretch starts.
pub const RUN_UP: u32 = 4096;
/// The longest stretch. Between two, the run hands on its output and shows its progress.
const STRETCH: Duration = Duration::from_millis(100);
const BATCHES: usize = 4;
const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 512 << 10;

/// Rows on their way from one thread to the other, and back for their memory to be used again.
#[derive(Default)]
struct Batch {
    items: Vec<Item>,
    /// The bytes that the items have room for.
    room: usize,
}

pub struct Ahead {
    /// The batches, between stretches.
    spare: Vec<Batch>,
}

impl Ahead {
    /// None if the job is to run on one thread.
    pub fn new(job: &Job) -> Option<Self> {
        // When the windows refuse a row, a state must have the read position of that very row, and
        // the note on a repeated hour must be of the rows up to it.
        let may_overshoot = job.args.state.is_none() && job.args.tz.is_none();
        (may_overshoot && job.threads > 1).then(|| Self { spare: Vec::new() })
    }

    /// Puts a stretch of rows through `flow`, and then does as [`read`] does. The outer error is
    /// that of `flow`, and the inner result is that of the step after the stretch.
    pub fn read(
        &mut self,
        input: &mut Input,
        converter: &mut Converter,
        item: &mut Item,
        flow: &mut Flow,
    ) -> Result<Result<Step>> {
        let (send_full, full) = mpsc::channel();
        let (send_empty, empty) = mpsc::channel();
        self.spare.resize_with(BATCHES, Batch::default);
        self.spare.drain(..).for_each(|batch| drop(send_empty.send(batch)));
        let signal = flow.terminal.signal.clone();
        let mut reader = Reader { input, converter, item, signal };
        let stretch = thread::scope(|scope| {
            let reader = &mut reader;
            let work = move || (error::hold_notes(|| reader.fill_all(&empty, send_full)), empty);
            let thread = thread::Builder::new().spawn_scoped(scope, work).ok()?;
            let taken = take_all(full, send_empty, flow);
            let (last, empty) = thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
            self.spare.extend(empty.try_iter());
            Some(taken.map(|()| last))
        });
        // Where no thread can be had, this one goes on alone.
        let (step, notes) = stretch.transpose()?.unwrap_or_default();
        notes.into_iter().for_each(tell);
        Ok(step.unwrap_or_else(|| read(input, Some(converter), item, Duration::ZERO)))
    }
}

/// Takes batches until the reader is done. On failure it drops the channels, which stops the reader.
fn take_all(full: Receiver<Batch>, empty: Sender<Batch>, flow: &mut Flow) -> Result<()> {
    for batch in full {
        for item in &batch.items {
            flow.take(item).or_else(|error| flow.terminal.skip(error))?;
        }
        let _ = empty.send(batch);
    }
    Ok(())
}

struct Reader<'run, 'converter> {
    input: &'run mut Input,
    converter: &'run mut Converter<'converter>,
    /// The run's own item, which gets the row that ends the stretch.
    item: &'run mut Item,
    signal: Signal,
}

impl Reader<'_, '_> {
    /// Gives the step that ended the stretch, if one did.
    fn fill_all(&mut self, empty: &Receiver<Batch>, full: Sender<Batch>) -> Option<Result<Step>> {
        let started = Instant::now();
        while started.elapsed() < STRETCH && self.signal.get().is_none() {
            let mut batch = empty.recv().ok()?;
            let last = self.fill(&mut batch);
            if full.send(batch).is_err() || last.is_some() {
                return last;
            }
        }
        None
    }

    fn fill(&mut self, Batch { items, room }: &mut Batch) -> Option<Result<Step>> {
        // Otherwise each place in a batch would in time keep the memory of a long row.
        if mem::take(room) > 3 * BATCH_BYTES {
            items.clear();
        }
        let manner = self.converter.cells.detected.output();
        let (mut len, mut bytes, mut last) = (0, 0, None);
        while len < BATCH_ROWS && bytes < BATCH_BYTES {
            if len == items.len() {
                items.push(Item::default());
            }
            let item = &mut items[len];
            item.share_file(self.item);
            let step = read(self.input, Some(self.converter), item, Duration::ZERO);
            if !matches!(step, Ok(Step::Row))
                || self.converter.cells.detected.output() != manner
                || error::holds_notes()
            {
                mem::swap(item, self.item);
                last = Some(step);
                break;
            }
            let Record { text, cells, .. } = &item.record;
            bytes += text.len() + size_of_val(&cells[..]);
            *room += text.capacity() + cells.capacity() * size_of::<Cell>();
            len += 1;
        }
        items.truncate(len);
        last
    }
}
