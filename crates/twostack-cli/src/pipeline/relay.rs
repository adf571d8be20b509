//! Batches on several threads, while rows are plentiful and all goes well.
//!
//! Each thread takes one batch all the way: it reads it, computes it, makes text of it and writes
//! it. The reader, the engine and the sink go round the threads like batons, so each sees the
//! batches in order, while the threads are at different stages.
//!
//! The relay stops at the first step that is anything but a good row: quiet input, the end of a
//! file, an error, a note, a change of format. The run takes that step in its usual way after all
//! the rows before it, so the threads change nothing that is written or told.

use std::sync::mpsc::{self, Receiver, Sender};
use std::{panic, thread};

use super::reader::Reader;
use crate::batch::Batch;
use crate::engine::Engine;
use crate::error::{Error, Fault, Result};
use crate::output::{Sink, Style};

/// Reading, computing and writing take one thread each at most, and a fourth can make text.
pub const MOST_THREADS: usize = 4;

/// The memory of one thread, which is kept from one relay to the next.
#[derive(Default)]
pub struct Workspace {
    pub batch: Batch,
    text: Vec<u8>,
}

/// One thread's place in the ring that a baton goes round.
struct Hand<T> {
    from_last: Receiver<T>,
    to_next: Sender<T>,
}

/// A ring of hands, the first of which is given the baton.
fn ring<T>(len: usize, baton: T) -> impl Iterator<Item = Hand<T>> {
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..len).map(|_| mpsc::channel()).unzip();
    let _ = senders[0].send(baton);
    senders.rotate_left(1);
    receivers.into_iter().zip(senders).map(|(from_last, to_next)| Hand { from_last, to_next })
}

struct Runner<'run, 'input, 'job> {
    reader: Hand<&'run mut Reader<'input, 'job>>,
    engine: Hand<&'run mut Engine<'job>>,
    sink: Hand<&'run mut Sink>,
    style: Option<&'run Style>,
}

/// Takes batches from the reader to the sink until the reader stops, on a thread for each workspace.
pub fn run<'job>(
    reader: &mut Reader<'_, 'job>,
    engine: &mut Engine<'job>,
    sink: &mut Sink,
    workspaces: &mut [Workspace],
) -> Result<()> {
    let (len, style) = (workspaces.len(), sink.style().cloned());
    let hands = ring(len, reader).zip(ring(len, engine)).zip(ring(len, sink));
    let runners = hands.map(|((reader, engine), sink)| Runner {
        reader,
        engine,
        sink,
        style: style.as_ref(),
    });
    let mut runners = runners.zip(workspaces);
    thread::scope(|scope| {
        let own = runners.next();
        // Where a thread cannot be had, its hands are dropped, and the relay ends at its turn.
        let start = |(runner, space)| {
            thread::Builder::new().spawn_scoped(scope, move || Runner::run(runner, space)).ok()
        };
        let others: Vec<_> = runners.filter_map(start).collect();
        let outcome = own.map_or(Ok(()), |(runner, space)| runner.run(space));
        let join = |thread: thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        };
        // A thread that only lost a baton gives way to the one whose failure caused that.
        let errors = others.into_iter().map(join).chain([outcome]).filter_map(Result::err);
        errors.min_by_key(|error| error.message.is_empty()).map_or(Ok(()), Err)
    })
}

impl Runner<'_, '_, '_> {
    /// A runner that stops drops its hands, which stops the next one in its turn.
    fn run(self, Workspace { batch, text }: &mut Workspace) -> Result<()> {
        let lost = |_| Error::new(Fault::Broken, "");
        while let Ok(reader) = self.reader.from_last.recv() {
            let has_more = reader.fill(batch);
            if has_more {
                let _ = self.reader.to_next.send(reader);
            }
            let engine = self.engine.from_last.recv().map_err(lost)?;
            let mut sink: Option<&mut Sink> = None;
            let computed = engine.take(batch, &mut |rows| match &mut sink {
                Some(sink) => sink.write(rows),
                None => sink.insert(self.sink.from_last.recv().map_err(lost)?).write(rows),
            });
            if computed.is_ok() {
                let _ = self.engine.to_next.send(engine);
            }
            self.style.inspect(|style| style.write(batch, text));
            let sink = sink.map_or_else(|| self.sink.from_last.recv().map_err(lost), Ok)?;
            let written =
                if self.style.is_some() { sink.write_text(text) } else { sink.write(batch) };
            written.and(computed)?;
            let _ = self.sink.to_next.send(sink);
            if !has_more {
                break;
            }
        }
        Ok(())
    }
}
