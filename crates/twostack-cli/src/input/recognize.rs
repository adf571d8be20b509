//! Finding the bookmark of a file that has just been opened, and going to it.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::statistics::Statistics;
use xxhash_rust::xxh3::Xxh3Default;

use super::feed::{CHUNK, FileReader};
use super::step::cannot_read;
use super::table::{Reader, Table};
use crate::error::Result;
use crate::follow::bookmarks::{Bookmark, Progress, Upgrade};
use crate::follow::identity::{Digest, FileStatus, HEAD, Likeness, Position};
use crate::follow::siblings::Sibling;
use crate::names;

/// Which bookmarks a file may have, besides the one with its place on the disk.
pub struct Claims<'a> {
    /// The bookmark of the file whose name or place it may have taken.
    pub predecessor: Option<usize>,
    /// Whether its rows alone tell a file. Rows without times can repeat by chance, while rows with
    /// times are known even in a copy or a compressed log.
    pub by_content: bool,
    /// The column of times.
    pub time: Option<&'a str>,
}

pub enum Recognized {
    /// The table is now at this bookmark's position.
    Known(usize),
    /// It starts as the file of this bookmark did, but does not go on so. `is_own` says that it
    /// also has that file's name or place.
    Misfit {
        bookmark: usize,
        likeness: Likeness,
        is_own: bool,
    },
    New,
}

pub fn recognize(
    table: &mut Table,
    file: &Sibling,
    claims: &Claims,
    progress: &Progress,
) -> Result<Recognized> {
    let marks = &progress.bookmarks;
    let by_id = marks.with_id(file.status.id);
    let head = match (&mut table.reader, &mut table.whole) {
        (Reader::Text(reader), _) => {
            reader.source.fill_to(HEAD, Duration::ZERO).map_err(cannot_read)?;
            reader.source.pending().iter().copied().take(HEAD).collect()
        }
        (Reader::Parquet(reader), Some((whole, start))) => {
            let old = by_id.map(|index| &marks[index]).filter(|old| old.is_unchanged(&file.status));
            if let Some(old) = old.filter(|old| old.position.digest.is_some()) {
                (*start, *reader) = (old.position.clone(), reader.at(old.position.offset)?);
                return Ok(by_id.map_or(Recognized::New, Recognized::Known));
            }
            let hash = hash_whole(whole).map_err(cannot_read)?;
            let head = hash.to_le_bytes().to_vec();
            let digest = Some(Digest { from: 0, hash: hash as u64 });
            *start = Position {
                head_len: head.len(),
                head: crc32fast::hash(&head),
                digest,
                ..Position::default()
            };
            head
        }
        (Reader::Parquet(_), None) => return Ok(Recognized::New),
    };
    let own: Vec<usize> = by_id.into_iter().chain(claims.predecessor).collect();
    let mut candidates = if claims.by_content { marks.with_head(&head) } else { Vec::new() };
    candidates.retain(|index| !own.contains(index));
    candidates.sort_by_key(|&index| Reverse(marks[index].position.offset));

    let mut misfit = None;
    for &index in own.iter().chain(&candidates).filter(|&&index| marks[index].position.is_begun()) {
        let (mark, is_own) = (&marks[index], own.contains(&index));
        let starts_alike = mark.position.starts_like(&head);
        // The head moves when --skip-after-header changes, but a digest of all bytes does not.
        let is_provable =
            Some(index) == by_id && mark.position.digest.is_some_and(|it| it.from == 0);
        let likeness = match (&mut table.reader, &table.whole) {
            (Reader::Text(reader), _) if starts_alike || is_provable => {
                let vouched = starts_alike && mark.vouches_for(&file.status);
                reader.resume(&mark.position, vouched).map_err(cannot_read)?
            }
            (Reader::Parquet(reader), Some((_, start)))
                if starts_alike && start.digest == mark.position.digest =>
            {
                *reader = reader.at(mark.position.offset)?;
                Likeness::Same
            }
            _ => continue,
        };
        match likeness {
            Likeness::Same => return Ok(Recognized::Known(index)),
            Likeness::Different if !is_own => {}
            _ if starts_alike => {
                misfit.get_or_insert(Recognized::Misfit { bookmark: index, likeness, is_own });
            }
            _ => {}
        }
    }
    if let (Reader::Parquet(reader), Some((whole, _)), Some(upgrade)) =
        (&mut table.reader, &table.whole, progress.upgrade)
    {
        let footer = footer(whole, &file.status).map_err(cannot_read)?;
        let mut alike = marks.with_head(&footer).into_iter().filter(|&index| {
            let position = &marks[index].position;
            position.digest.is_none() && position.offset <= reader.rows
        });
        let was_read = |&index: &usize| {
            was_read_by_version_1(&marks[index], file, reader.rows, claims.time, upgrade)
        };
        if let Some(index) = alike.find(was_read) {
            *reader = reader.at(marks[index].position.offset)?;
            return Ok(Recognized::Known(index));
        }
    }
    let unbegun = own.into_iter().find(|&index| !marks[index].position.is_begun());
    Ok(misfit.or(unbegun.map(Recognized::Known)).unwrap_or(Recognized::New))
}

/// A Parquet file never grows, and no part of it is sure to differ from that of another.
fn hash_whole(file: &Arc<File>) -> io::Result<u128> {
    let (mut reader, mut hasher, mut chunk) =
        (FileReader::new(file, 0), Xxh3Default::new(), vec![0; CHUNK]);
    loop {
        match reader.read(&mut chunk)? {
            0 => return Ok(hasher.digest128()),
            count => hasher.update(&chunk[..count]),
        }
    }
}

fn footer(file: &Arc<File>, status: &FileStatus) -> io::Result<Vec<u8>> {
    let mut footer = Vec::new();
    FileReader::new(file, status.len.saturating_sub(HEAD as u64)).read_to_end(&mut footer)?;
    Ok(footer)
}

/// Whether `mark`, from a state file of version 1, is of `file`, which has `rows` and the same footer.
///
/// That version knew Parquet by the footer alone. It read the first of several files with one footer,
/// passed over the others, and kept the name of the last. So the times in a file, where it has them,
/// count for more than its name.
fn was_read_by_version_1(
    mark: &Bookmark,
    file: &Sibling,
    rows: u64,
    time: Option<&str>,
    upgrade: Upgrade,
) -> bool {
    let old_path = Path::new(&mark.path);
    let has_place =
        mark.is_of(file.status.id) || file.path.canonicalize().is_ok_and(|it| it == old_path);
    let has_moved = !old_path.exists() && old_path.file_name() == file.path.file_name();
    let times = |path: &Path| time_range(path, time?).zip(upgrade.newest);
    match times(&file.path) {
        Some(((first, _), newest)) if has_place || has_moved => first <= newest,
        Some(((first, last), newest)) => {
            let is_taken = times(old_path).is_some_and(|((first, _), newest)| first <= newest);
            !is_taken && (if mark.position.offset == rows { last } else { first }) <= newest
        }
        None => has_moved || has_place && file.status.modified <= upgrade.saved,
    }
}

/// The least and the greatest time in a column of timestamps, by the file's own statistics.
fn time_range(path: &Path, column: &str) -> Option<(i128, i128)> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).ok()?).ok()?;
    let columns = metadata.file_metadata().schema_descr().columns();
    let paths: Vec<String> = columns.iter().map(|column| column.path().string()).collect();
    let index = *names::matches(column, &paths).first()?;
    let LogicalType::Timestamp(timestamp) = columns[index].logical_type_ref()? else { return None };
    let unit = match timestamp.unit {
        TimeUnit::MILLIS => 1_000_000,
        TimeUnit::MICROS => 1_000,
        TimeUnit::NANOS => 1,
    };
    let mut bounds = Vec::new();
    for group in metadata.row_groups() {
        let Statistics::Int64(statistics) = group.column(index).statistics()? else { return None };
        bounds.extend(
            [statistics.min_opt()?, statistics.max_opt()?].map(|&it| i128::from(it) * unit),
        );
    }
    Some((*bounds.iter().min()?, *bounds.iter().max()?))
}
