//! Where bytes come from: a file, a gzip stream, a pipe, or a file that grows and is rotated.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use same_file::Handle;

pub const CHUNK: usize = 64 << 10;
const GZIP: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    More,
    /// Nothing yet, but more may come.
    Quiet,
    End,
}

pub enum Feed {
    File(File),
    Gzip(Box<MultiGzDecoder<File>>),
    Followed(Followed),
    /// A thread does the blocking reads, so that the run can tick, save and stop meanwhile.
    Pipe(Receiver<io::Result<Vec<u8>>>),
    /// Always quiet.
    Nothing,
}

impl Feed {
    pub fn open(path: &Path, follow: bool) -> io::Result<Self> {
        if fs::metadata(path)?.is_dir() {
            return Err(io::Error::other("it is a folder; name the files in it"));
        }
        if !path.is_file() {
            // Opening a named pipe waits for its writer.
            let path = path.to_owned();
            return Self::pipe(move || File::open(path));
        }
        let mut file = File::open(path)?;
        let gzip = start_of(&mut file, GZIP.len())? == GZIP;
        file.rewind()?;
        Ok(match (gzip, follow) {
            (true, true) => return Err(io::Error::other("--follow cannot follow gzip; drop it")),
            (true, false) => Self::Gzip(Box::new(MultiGzDecoder::new(file))),
            (false, false) => Self::File(file),
            (false, true) => {
                let (file, path) = (Handle::from_file(file)?, path.to_owned());
                Self::Followed(Followed { file, path, head: Vec::new(), position: 0 })
            }
        })
    }

    pub fn pipe<R: Read + 'static>(
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(4);
        let pump = move || {
            let copy = || {
                let mut pipe = open()?;
                let start = start_of(&mut pipe, GZIP.len())?;
                let gzip = start == GZIP;
                let mut pipe: Box<dyn Read> = Box::new(Cursor::new(start).chain(pipe));
                if gzip {
                    pipe = Box::new(MultiGzDecoder::new(pipe));
                }
                let mut chunk = Vec::new();
                while read_once(&mut pipe, &mut chunk)? == Fill::More
                    && sender.send(Ok(std::mem::take(&mut chunk))).is_ok()
                {}
                Ok(())
            };
            if let Err(error) = copy() {
                let _ = sender.send(Err(error));
            }
        };
        thread::Builder::new().spawn(pump)?;
        Ok(Self::Pipe(receiver))
    }

    /// Appends some bytes to `out`.
    pub fn read(&mut self, out: &mut Vec<u8>, wait: Duration) -> io::Result<Fill> {
        match self {
            Self::File(file) => read_once(file, out),
            Self::Gzip(stream) => read_once(stream, out),
            Self::Followed(followed) => followed.read(out, wait),
            Self::Pipe(chunks) => match chunks.recv_timeout(wait) {
                Ok(chunk) => chunk.map(|chunk| out.extend(chunk)).map(|()| Fill::More),
                Err(RecvTimeoutError::Timeout) => Ok(Fill::Quiet),
                Err(RecvTimeoutError::Disconnected) => Ok(Fill::End),
            },
            Self::Nothing => Ok(Fill::Quiet),
        }
    }

    /// False if this feed cannot seek.
    pub fn seek(&mut self, position: u64) -> io::Result<bool> {
        match self {
            Self::File(file) => drop(file.seek(SeekFrom::Start(position))?),
            Self::Followed(followed) => followed.position = position,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The regular file behind this feed, if there is one.
    pub fn file(&self) -> Option<&File> {
        match self {
            Self::File(file) => Some(file),
            Self::Gzip(stream) => Some(stream.get_ref()),
            Self::Followed(followed) => Some(followed.file.as_file()),
            Self::Pipe(_) | Self::Nothing => None,
        }
    }
}

/// A file that ends only when it is cut short or another takes its name.
pub struct Followed {
    file: Handle,
    path: PathBuf,
    /// The first bytes, which tell a file that has grown from one emptied and written again.
    head: Vec<u8>,
    position: u64,
}

impl Followed {
    fn read(&mut self, out: &mut Vec<u8>, wait: Duration) -> io::Result<Fill> {
        // A writer keeps to the old file until it has opened the new one. So look for a new one
        // with something in it first, and only then read the old one to its end.
        let replaced = fs::metadata(&self.path).is_ok_and(|new| new.len() > 0)
            && Handle::from_path(&self.path).is_ok_and(|new| new != self.file);
        let file = self.file.as_file_mut();
        file.rewind()?;
        let head = start_of(file, 256)?;
        if file.metadata()?.len() < self.position || !head.starts_with(&self.head) {
            return Ok(Fill::End);
        }
        self.head = head;
        let before = out.len();
        file.seek(SeekFrom::Start(self.position))?;
        let fill = read_once(file, out)?;
        self.position += (out.len() - before) as u64;
        if fill == Fill::More || replaced {
            return Ok(fill);
        }
        thread::sleep(wait);
        Ok(Fill::Quiet)
    }
}

fn start_of(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(count as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn read_once(reader: &mut impl Read, out: &mut Vec<u8>) -> io::Result<Fill> {
    let before = out.len();
    out.resize(before + CHUNK, 0);
    let count = loop {
        match reader.read(&mut out[before..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => break result,
        }
    };
    out.truncate(before + count.as_ref().unwrap_or(&0));
    Ok(if count? == 0 { Fill::End } else { Fill::More })
}
