//! The files beside a log that may be its older generations.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::identity::{FileId, FileStatus};

/// How long the listing of a folder that shows no change is used for, unless a log in it is followed.
const LISTING_LIFE: Duration = Duration::from_secs(1);
/// A folder can change again within this time and keep its time of modification.
const CLOCK_TICK: Duration = Duration::from_millis(20);
const SEPARATORS: [char; 3] = ['.', '-', '_'];

#[derive(Clone, Debug, PartialEq)]
pub struct Sibling {
    pub path: PathBuf,
    pub status: FileStatus,
}

impl Sibling {
    /// Opens a regular file.
    pub fn open(path: &Path) -> io::Result<(Self, File)> {
        // Opening a named pipe would wait for its writer.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is no longer a regular file"));
        }
        let file = File::open(path)?;
        Ok((Self { path: path.into(), status: FileStatus::of(&file)? }, file))
    }

    pub fn at(path: &Path) -> Option<Self> {
        Self::open(path).ok().map(|(sibling, _)| sibling)
    }

    /// Sorts generations from the oldest. Where the clock cannot tell, a count such as the 2 of
    /// `app.log.2` rises with age, and a date falls.
    pub fn age_order(&self) -> impl Ord + use<> {
        let name = name_of(&self.path);
        let digits = name.rsplit(|c: char| !c.is_ascii_digit()).find(|run| !run.is_empty());
        let is_count = |run: &&str| run.len() < 4 && !name.contains("-20") && !name.contains(".20");
        let count = digits.filter(is_count).and_then(|run| run.parse::<u32>().ok());
        (self.status.modified, Reverse(count), name)
    }

    /// Whether its name is that of `log` with a count or a date after it, as in `app.log.1`.
    pub fn extends_name_of(&self, log: &Path) -> bool {
        name_of(&self.path).starts_with(&name_of(log))
    }

    /// Its name with a `#` for each run of digits, which the generations of one log have in common.
    pub fn name_pattern(&self) -> String {
        let mut pattern: Vec<char> = unpacked(&name_of(&self.path))
            .chars()
            .map(|c| if c.is_ascii_digit() { '#' } else { c })
            .collect();
        pattern.dedup();
        pattern.into_iter().collect()
    }
}

/// The sorted names in folders. They are kept for a moment, so that a run over many files in one
/// folder does not list it for each.
#[derive(Default)]
pub struct Folders(HashMap<PathBuf, Listing>);

#[derive(Default)]
struct Listing {
    names: Vec<OsString>,
    /// The folder's time of modification and the time of the listing, if it may be used again.
    valid: Option<(SystemTime, Instant)>,
}

impl Folders {
    /// The files that are named as rotations of `log`: `app.log.1`, `app.log-20250313.gz` or
    /// `app-2025-03-13.log`.
    pub fn rotations(&mut self, log: &Path, fresh: bool) -> Vec<Sibling> {
        let name = name_of(log);
        let (stem, ending) =
            name.split_at(name.rfind('.').filter(|&dot| dot > 0).unwrap_or(name.len()));
        let names = self.names(log, fresh);
        let mut found = Vec::new();
        let has_ending = ending.contains(|c: char| c.is_ascii_alphabetic());
        for (start, end) in
            [Some((&*name, "")), has_ending.then_some((stem, ending))].into_iter().flatten()
        {
            for separator in SEPARATORS {
                // The colon is the character after the digits.
                let place = |c: char| {
                    names.partition_point(|name| **name < *format!("{start}{separator}{c}"))
                };
                found.extend(names[place('0')..place(':')].iter().filter(|name| {
                    let name = name.to_string_lossy();
                    let tag =
                        unpacked(&name).strip_prefix(start).and_then(|it| it.strip_suffix(end));
                    let is_tag = |c: char| {
                        c.is_ascii_digit() || SEPARATORS.contains(&c) || "T:Z".contains(c)
                    };
                    // While both forms are there, the compressed one may be half written.
                    let is_packing = unpacked(&name) != name
                        && names.binary_search(&unpacked(&name).into()).is_ok();
                    tag.is_some_and(|tag| tag.chars().all(is_tag)) && !is_packing
                }));
            }
        }
        found.into_iter().filter_map(|name| Sibling::at(&log.with_file_name(name))).collect()
    }

    /// The file with `id`, if it is beside `log` under a name that starts as the log's does.
    pub fn renamed(&mut self, log: &Path, id: FileId, fresh: bool) -> Option<Sibling> {
        let stem = log.file_stem()?;
        let names = self.names(log, fresh);
        let akin = names[names.partition_point(|name| **name < *stem)..]
            .iter()
            .take_while(|name| name.as_encoded_bytes().starts_with(stem.as_encoded_bytes()));
        akin.filter_map(|name| Sibling::at(&log.with_file_name(name))).find(|it| it.status.id == id)
    }

    fn names(&mut self, beside: &Path, fresh: bool) -> &[OsString] {
        let folder = beside.parent().unwrap_or(beside);
        let modified = fs::metadata(folder).and_then(|folder| folder.modified()).ok();
        let listing = self.0.entry(folder.into()).or_default();
        let holds = |(then, listed): (_, Instant)| {
            Some(then) == modified && listed.elapsed() < LISTING_LIFE
        };
        if fresh || !listing.valid.is_some_and(holds) {
            let at_rest = modified.filter(|time| !time.elapsed().is_ok_and(|age| age < CLOCK_TICK));
            let files = fs::read_dir(folder).into_iter().flatten().flatten();
            listing.names = files.map(|file| file.file_name()).collect();
            listing.names.sort_unstable();
            listing.valid = at_rest.map(|time| (time, Instant::now()));
        }
        &listing.names
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn unpacked(name: &str) -> &str {
    [".gz", ".zst"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}
