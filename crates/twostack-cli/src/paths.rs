//! Names of files, and the check that a run does not write over what it reads.

use std::fs;
use std::path::{self, Path, PathBuf};

use same_file::Handle;

use crate::args::Args;
use crate::error::{Error, Result};

/// Whether a path is `-`, for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn input_name(path: &Path) -> String {
    if is_standard(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// One spelling for a path, whether or not the file exists yet.
pub fn resolved(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.clone())
}

/// The regular file behind a handle. Terminals, pipes and devices may be shared freely.
fn regular(handle: std::io::Result<Handle>) -> Option<Handle> {
    handle.ok().filter(|handle| handle.as_file().metadata().is_ok_and(|file| file.is_file()))
}

/// Whether an input is all there from the start, so that its rows have no time of arrival.
pub fn is_stored(path: &Path) -> bool {
    if is_standard(path) { regular(Handle::stdin()).is_some() } else { path.is_file() }
}

struct Place {
    role: String,
    path: Option<PathBuf>,
    file: Option<Handle>,
}

impl Place {
    fn named(role: &str, path: &Path) -> Self {
        let is_special = path.exists() && !path.is_file();
        Self {
            role: format!("{role} {}", path.display()),
            path: (!is_special).then(|| resolved(path)),
            file: path.is_file().then(|| Handle::from_path(path)).and_then(regular),
        }
    }

    fn standard(role: &str, handle: std::io::Result<Handle>) -> Self {
        Self { role: role.into(), path: None, file: regular(handle) }
    }

    fn must_differ_from(&self, written: &[Self]) -> Result<()> {
        let same = |other: &&Self| {
            self.path.is_some() && self.path == other.path
                || self.file.is_some() && self.file == other.file
        };
        written.iter().find(same).map_or(Ok(()), |other| {
            Err(Error::usage(format_args!(
                "{} is the same file as {}; write to another file",
                other.role, self.role
            )))
        })
    }
}

/// Refuses missing inputs, and any file that would be written while it has another use.
pub fn check(args: &Args) -> Result<()> {
    if args.at.as_deref().is_some_and(is_standard) && args.files.iter().any(|it| is_standard(it)) {
        return Err(Error::usage("--at and the input cannot both be standard input; name a file"));
    }
    let mut written = vec![match &args.output {
        Some(path) => Place::named("--output", path),
        None => Place::standard("standard output", Handle::stdout()),
    }];
    let state = args.state.iter().flat_map(|path| {
        ["", ".tmp", ".lock"].map(|suffix| Place::named("--state", &with_suffix(path, suffix)))
    });
    for place in args.plot.iter().map(|path| Place::named("--plot", path)).chain(state) {
        place.must_differ_from(&written)?;
        written.push(place);
    }
    for path in args.files.iter().chain(&args.at).chain(&args.features) {
        if is_standard(path) {
            Place::standard("standard input", Handle::stdin()).must_differ_from(&written)?;
            continue;
        }
        fs::metadata(path).map_err(|error| {
            Error::usage(format_args!("cannot read {}: {error}", path.display()))
        })?;
        Place::named("the input", path).must_differ_from(&written)?;
    }
    Ok(())
}
