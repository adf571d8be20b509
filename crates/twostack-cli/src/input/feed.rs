//! Where bytes come from: a file, a compressed file, a pipe, or a file that grows.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use flate2::read::MultiGzDecoder;

pub const CHUNK: usize = 64 << 10;
/// How many of its first and its last bytes read a watched file must still have.
const WITNESS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    More,
    /// Nothing yet, but more may come.
    Quiet,
    End,
}

/// What a file is watched for while it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Nothing,
    Truncation,
    /// And for truncation. This is following.
    Growth,
}

pub enum Feed {
    File(FileReader),
    Packed(Arc<File>, Box<dyn Read + Send>),
    Watched(Watched),
    /// A thread does the blocking reads, so that the run can tick, save and stop meanwhile.
    Pipe(Receiver<io::Result<Vec<u8>>>),
    /// Always quiet.
    Nothing,
}

/// A reader with its own position, so that several can share one open file.
pub struct FileReader {
    file: Arc<File>,
    position: u64,
}

impl FileReader {
    pub fn new(file: &Arc<File>, position: u64) -> Self {
        Self { file: file.clone(), position }
    }
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        (&*self.file).seek(SeekFrom::Start(self.position))?;
        let count = (&*self.file).read(out)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Feed {
    /// Reads a regular file from its start. One that is compressed is never watched.
    pub fn file(file: &Arc<File>, watch: Watch) -> io::Result<Self> {
        let (stream, is_packed) = unpack(FileReader::new(file, 0))?;
        let reader = FileReader::new(file, 0);
        Ok(match (is_packed, watch) {
            (true, _) => Self::Packed(file.clone(), stream),
            (false, Watch::Nothing) => Self::File(reader),
            (false, _) => Self::Watched(Watched {
                reader,
                head: Vec::new(),
                tail: Vec::new(),
                watch,
                is_truncated: false,
            }),
        })
    }

    pub fn pipe<R: Read + Send + 'static>(
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(4);
        let pump = move || {
            let copy = || {
                let (mut pipe, mut chunk) = (unpack(open()?)?.0, Vec::new());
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
            Self::Packed(_, stream) => read_once(stream, out),
            Self::Watched(watched) => watched.read(out, wait),
            Self::Pipe(chunks) => match chunks.recv_timeout(wait) {
                Ok(chunk) => chunk.map(|chunk| out.extend(chunk)).map(|()| Fill::More),
                Err(RecvTimeoutError::Timeout) => Ok(Fill::Quiet),
                Err(RecvTimeoutError::Disconnected) => Ok(Fill::End),
            },
            Self::Nothing => Ok(Fill::Quiet),
        }
    }

    /// False if this feed cannot seek.
    pub fn seek(&mut self, position: u64) -> bool {
        match self {
            Self::File(reader) => reader.position = position,
            Self::Watched(watched) => {
                watched.reader.position = position;
                watched.tail.clear();
            }
            _ => return false,
        }
        true
    }

    /// The regular file behind this feed, if there is one.
    pub fn regular_file(&self) -> Option<&Arc<File>> {
        match self {
            Self::File(reader) | Self::Watched(Watched { reader, .. }) => Some(&reader.file),
            Self::Packed(file, _) => Some(file),
            Self::Pipe(_) | Self::Nothing => None,
        }
    }

    pub fn watch(&self) -> Watch {
        if let Self::Watched(watched) = self { watched.watch } else { Watch::Nothing }
    }

    pub fn is_followed(&self) -> bool {
        self.watch() == Watch::Growth
    }

    /// Makes a followed file end once what it holds now has been read.
    pub fn stop_following(&mut self) {
        if let Self::Watched(watched) = self {
            watched.watch = Watch::Truncation;
        }
    }

    /// Whether a watched file has ended because it no longer holds what was read of it.
    pub fn is_truncated(&self) -> bool {
        matches!(self, Self::Watched(Watched { is_truncated: true, .. }))
    }
}

/// A file that another process may be writing to.
pub struct Watched {
    reader: FileReader,
    /// The first and the last bytes read, which tell a file that has grown from one that was
    /// emptied and written again.
    head: Vec<u8>,
    tail: Vec<u8>,
    watch: Watch,
    is_truncated: bool,
}

impl Watched {
    fn read(&mut self, out: &mut Vec<u8>, wait: Duration) -> io::Result<Fill> {
        let (before, start) = (out.len(), self.reader.position);
        let fill = read_once(&mut self.reader, out)?;
        // Checked after the read, so that it also covers a truncation in the middle of it.
        let file = &self.reader.file;
        let head = start_of(&mut FileReader::new(file, 0), WITNESS)?;
        let tail = &mut FileReader::new(file, start - self.tail.len() as u64);
        if !head.starts_with(&self.head) || start_of(tail, self.tail.len())? != self.tail {
            out.truncate(before);
            self.is_truncated = true;
            return Ok(Fill::End);
        }
        self.head = head;
        self.tail.extend_from_slice(&out[before.max(out.len().saturating_sub(WITNESS))..]);
        self.tail.drain(..self.tail.len().saturating_sub(WITNESS));
        if fill == Fill::More || self.watch != Watch::Growth {
            return Ok(fill);
        }
        thread::sleep(wait);
        Ok(Fill::Quiet)
    }
}

/// A stream without its gzip or zstd compression, and whether it had any.
fn unpack(mut stream: impl Read + Send + 'static) -> io::Result<(Box<dyn Read + Send>, bool)> {
    // A live pipe may have no more than a line of one digit, so wait for more only if it can matter.
    let mut start = start_of(&mut stream, 2)?;
    if matches!(start[..], [0x28, 0xb5] | [0x50..=0x5f, 0x2a]) {
        start.extend(start_of(&mut stream, 2)?);
    }
    let whole = Cursor::new(start.clone()).chain(stream);
    Ok(match start[..] {
        [0x1f, 0x8b] => (Box::new(MultiGzDecoder::new(whole)), true),
        // The second is a frame to skip, which parallel compressors start with.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            (Box::new(zstd::Decoder::new(whole)?), true)
        }
        _ => (Box::new(whole), false),
    })
}

fn start_of(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(count);
    reader.take(count as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn read_once(reader: &mut impl Read, out: &mut Vec<u8>) -> io::Result<Fill> {
    static ZEROS: [u8; CHUNK] = [0; CHUNK];
    let before = out.len();
    out.extend_from_slice(&ZEROS);
    let count = loop {
        match reader.read(&mut out[before..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => break result,
        }
    };
    out.truncate(before + count.as_ref().unwrap_or(&0));
    Ok(if count? == 0 { Fill::End } else { Fill::More })
}
