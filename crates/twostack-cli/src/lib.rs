//! The `twostack` command: rolling statistics on files and live logs.
//!
//! A row goes one way: `input` makes a record of it, `convert` reads its time, key and values,
//! `engine` hands those to the library's stream, and `output` writes the record with its results.
//! While rows are plentiful they go as a `batch`. `pipeline` drives them, and saves the `state`.

mod args;
mod arrow;
mod batch;
mod cells;
mod convert;
mod detect;
mod engine;
mod error;
mod follow;
mod input;
mod job;
mod names;
mod output;
mod parse;
mod paths;
mod pipeline;
mod plot;
mod record;
mod state;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::CommandFactory;

use crate::args::Args;
use crate::error::{Error, Fault, Result};

/// Runs the command with `args`, the first of which is the program's name, and returns the exit
/// status.
///
/// It is meant to be the last thing a process does: it reads standard input on a thread that may
/// outlive the call, and leaves its handlers of SIGINT and SIGTERM in place.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    match Args::read(args) {
        Ok(args) => execute(args).unwrap_or_else(|error| {
            if error.fault != Fault::ClosedPipe {
                error::tell(&error.message);
            }
            error.status()
        }),
        Err(help_or_error) => {
            let _ = help_or_error.print();
            if help_or_error.use_stderr() { 2 } else { 0 }
        }
    }
}

fn execute(args: Args) -> Result<u8> {
    let mut text = Vec::new();
    if let Some(shell) = args.completions {
        clap_complete::generate(shell, &mut Args::command(), "twostack", &mut text);
    } else if args.list_aggregates {
        for (name, summary) in twostack::Stat::catalogue() {
            text.extend(format!("{name:<17}{summary}\n").bytes());
        }
        text.extend(args::AGGREGATE_NOTES.bytes());
    } else {
        return pipeline::run(&job::Job::new(args)?);
    }
    io::stdout().write_all(&text).map_err(|error| Error::writing("standard output", &error))?;
    Ok(0)
}
