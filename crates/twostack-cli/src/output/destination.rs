//! Standard output or a file, which a run with a state carries on from where it was saved.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::paths;
use crate::record::Format;

/// How many of the last bytes of the output its fingerprint covers.
const TAIL: u64 = 256;

/// An output file as it was when the state was saved.
#[derive(Clone, Debug)]
pub struct Written {
    pub path: String,
    pub len: u64,
    pub tail: u32,
    /// Whether anything past `len` came from rows that a restart will read again.
    pub replayable: bool,
}

pub struct Destination {
    /// None for standard output.
    file: Option<File>,
    name: String,
    /// The path that a state file knows it by, if it is a regular file and there is a state.
    tracked: Option<String>,
    is_empty: bool,
}

impl Destination {
    pub fn open(job: &Job, format: Format, written: Option<&Written>) -> Result<Self> {
        let Some(path) = &job.args.output else {
            if format == Format::Parquet && io::stdout().is_terminal() {
                return Err(Error::usage(
                    "Parquet is not for a terminal; use --output FILE or --to csv",
                ));
            }
            return Ok(Self {
                file: None,
                name: "standard output".into(),
                tracked: None,
                is_empty: true,
            });
        };
        let name = path.display().to_string();
        let is_special = path.exists() && !path.is_file();
        let tracked = (job.args.state.is_some() && !is_special)
            .then(|| paths::resolved(path).to_string_lossy().into_owned());
        let written =
            written.filter(|it| Some(&it.path) == tracked.as_ref() && paths::size(path) > 0);
        let file = match written {
            Some(Written { len: 1.., .. }) if format == Format::Parquet => {
                return Err(Error::usage(format_args!(
                    "{name} holds the last run's results, and Parquet cannot be added to; give each \
                     run its own --output"
                )));
            }
            Some(written) if format != Format::Parquet => carry_on(path, written),
            _ => File::options()
                .read(tracked.is_some())
                .write(true)
                .create(true)
                .truncate(true)
                .open(path)
                .map(Some),
        };
        let file = file.map_err(|error| Error::writing(&name, &error))?.ok_or_else(|| {
            Error::usage(format_args!(
                "{name} is not as the last run left it, so it cannot be carried on; move it away, \
                 or use another --output"
            ))
        })?;
        let is_empty = is_special || paths::size(path) == 0;
        Ok(Self { file: Some(file), name, tracked, is_empty })
    }

    /// Whether nothing was there when it was opened, so that it needs a header.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Writes and empties `bytes`.
    pub fn send(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        let sent = match &mut self.file {
            Some(file) => file.write_all(bytes),
            None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        };
        bytes.clear();
        sent.map_err(|error| Error::writing(&self.name, &error))
    }

    pub fn sync(&mut self, replayable: bool) -> Result<Option<Written>> {
        let (Some(file), Some(path)) = (&mut self.file, self.tracked.clone()) else {
            return Ok(None);
        };
        let mut describe = |path| {
            file.sync_data()?;
            let len = file.seek(SeekFrom::End(0))?;
            Ok(Some(Written { path, len, tail: crc32fast::hash(&tail(file, len)?), replayable }))
        };
        describe(path).map_err(|error| Error::writing(&self.name, &error))
    }
}

/// The last bytes before `end`, where it leaves the position of the file.
fn tail(file: &mut File, end: u64) -> io::Result<Vec<u8>> {
    let start = file.seek(SeekFrom::Start(end.saturating_sub(TAIL)))?;
    let mut bytes = Vec::new();
    file.take(end - start).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opens an output for more rows. None if it is not the one that `written` describes.
fn carry_on(path: &Path, written: &Written) -> io::Result<Option<File>> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let len = fs::metadata(path)?.len();
    if len < written.len || crc32fast::hash(&tail(&mut file, written.len)?) != written.tail {
        return Ok(None);
    }
    if written.replayable {
        file.set_len(written.len)?;
    } else if !tail(&mut file, len)?.ends_with(b"\n") {
        file.write_all(b"\n")?;
    }
    Ok(Some(file))
}
