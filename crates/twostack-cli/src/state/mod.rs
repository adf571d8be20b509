//! The state file: all that a later run needs to continue this one.
//!
//! It is `MAGIC`, the version as a little-endian u32, that version's `Stored` in postcard's encoding,
//! and the CRC-32 of all that. The stored types are apart from the working ones, so that these can
//! change. Any change to a stored type makes a new version.

mod convert;
mod v1;
mod v2;

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use crate::cells::DetectedFormat;
use crate::engine;
use crate::error::{Error, Result};
use crate::follow::bookmarks::Progress;
use crate::follow::identity::FileStatus;
use crate::job::Job;
use crate::output::destination::Written;
use crate::record::Format;
use crate::{names, paths};

const MAGIC: &[u8] = b"twostack state\n\0";
const VERSION: u32 = 2;

pub struct State {
    /// The flags of the job that made it.
    pub job: Vec<String>,
    pub input: Progress,
    pub detected: DetectedFormat,
    pub engine: engine::stored::Saved,
    /// How many rows there have been before `--step` and `--where`.
    pub rows: u64,
    pub output: Option<Written>,
    /// The values that rows were given for `--where` alone.
    pub tested: Vec<String>,
}

impl State {
    fn store(self) -> v2::Stored {
        let Self { job, input, detected, engine, rows, output, tested } = self;
        let (input, detected) = (input.into(), detected.into());
        v2::Stored { job, input, detected, engine, rows, output: output.map(Into::into), tested }
    }

    /// None if its parts do not fit together.
    fn load(stored: v2::Stored) -> Option<Self> {
        let v2::Stored { job, input, detected, engine, rows, output, tested } = stored;
        let (input, detected) =
            (Some(input).filter(v2::Progress::is_sound)?.into(), detected.into());
        Some(Self { job, input, detected, engine, rows, output: output.map(Into::into), tested })
    }

    /// Makes the state fit the fields of JSON that the job's `--where` and `--select` read.
    fn adapt(&mut self, job: &Job) {
        if let Some(layout) = self.input.layout.as_mut().filter(|it| it.format == Format::Jsonl) {
            for name in job.clues().wanted_in(&layout.names).into_iter().chain(job.optional.clone())
            {
                if names::matches(&name, &layout.names).is_empty() {
                    self.detected.unseen.push(layout.names.len());
                    layout.names.push(name);
                }
            }
        }
    }
}

pub struct StateFile {
    path: PathBuf,
    /// Saving replaces the state file, so the lock is on a file beside it. The system releases it
    /// however the process ends.
    _lock: File,
}

impl StateFile {
    /// Locks the job's state file, if it has one, and reads what is in it.
    pub fn open(job: &Job) -> Result<(Option<Self>, Option<State>)> {
        let Some(path) = &job.args.state else { return Ok((None, None)) };
        let refuse = |why: &dyn std::fmt::Display| {
            Error::usage(format_args!("--state {}: {why}", path.display()))
        };
        let path = paths::resolved(path);
        if path.exists() && !path.is_file() {
            return Err(refuse(&"it is not a regular file; name one"));
        }
        let mut options = File::options();
        let lock = options.write(true).create(true).open(paths::with_suffix(&path, ".lock"));
        let lock = lock.map_err(|error| refuse(&format_args!("cannot write there: {error}")))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                refuse(&"it is in use by another process; stop that, or use another file")
            }
            TryLockError::Error(error) => refuse(&format_args!("cannot lock it: {error}")),
        })?;
        let mut state = match File::open(&path).and_then(read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(refuse(&format_args!("cannot read it: {error}"))),
            // An empty file, as `mktemp` makes, is a place for a state.
            Ok((bytes, _)) if bytes.is_empty() => None,
            Ok((bytes, saved)) => Some(decode(&bytes, saved).map_err(|why| refuse(&why))?),
        };
        if let Some(other) = state.as_ref().filter(|state| state.job != job.identity()) {
            let flags = other.job.join(" ");
            return Err(refuse(&format_args!(
                "it belongs to another job ({flags}); give those flags, or use another file"
            )));
        }
        state.iter_mut().for_each(|state| state.adapt(job));
        Ok((Some(Self { path, _lock: lock }), state))
    }

    /// Replaces the file at once, so that a crash leaves the old state or the new.
    pub fn save(&self, state: State) -> Result<()> {
        let temporary = paths::with_suffix(&self.path, ".tmp");
        let replace = || {
            let start = [MAGIC, &VERSION.to_le_bytes()].concat();
            let mut bytes = postcard::to_extend(&state.store(), start).map_err(io::Error::other)?;
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            let mut file = File::create(&temporary)?;
            if let Ok(old) = fs::metadata(&self.path) {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(&bytes)?;
            file.sync_all()?;
            drop(file);
            fs::rename(&temporary, &self.path)
        };
        replace().map_err(|error| {
            let _ = fs::remove_file(&temporary);
            Error::writing(self.path.display(), &error)
        })?;
        // Not every system can sync a folder. Without that, a power cut may bring back the last
        // state, which is as sound as this one.
        let _ = self.path.parent().map(|folder| File::open(folder)?.sync_all());
        Ok(())
    }
}

/// All of a state file, but only the start of any other, which may be huge; and when it was saved.
fn read(mut file: File) -> io::Result<(Vec<u8>, i128)> {
    let mut bytes = Vec::new();
    (&mut file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
    if bytes == MAGIC {
        file.read_to_end(&mut bytes)?;
    }
    Ok((bytes, FileStatus::of(&file)?.modified))
}

fn decode(bytes: &[u8], saved: i128) -> std::result::Result<State, String> {
    let damaged = || "it is damaged; restore it from a copy, or delete it to start anew".to_owned();
    let rest = bytes.strip_prefix(MAGIC).ok_or("it is not a state file; name another")?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let (body, checksum) = rest.split_last_chunk().ok_or_else(damaged)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]).to_le_bytes() != *checksum {
        return Err(damaged());
    }
    let stored = match u32::from_le_bytes(*version) {
        1 => postcard::from_bytes(body).map(|old| v2::Stored::upgrade(old, saved)),
        VERSION => postcard::from_bytes(body),
        other => {
            return Err(format!(
                "it has format {other}, and this twostack reads up to {VERSION}; upgrade it"
            ));
        }
    };
    stored.ok().and_then(State::load).ok_or_else(damaged)
}
