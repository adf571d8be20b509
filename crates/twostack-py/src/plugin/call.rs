//! What a Polars expression asks for, read from its keyword arguments.
//!
//! They are the pickle of a dict with one text in it: a line for each setting, of the form
//! `scope name value`. The inputs are the values, the second column if any, the times if the window
//! needs them, and then the keys.

use std::cell::RefCell;

use arrow_array::ArrayRef;
use twostack::{ErrorKind, Rolling, Stat, Window};

use crate::arrow::{Source, to_array};
use crate::error::Fault;
use crate::options::{self, Definition, Settings};

struct Call {
    definition: Definition,
    stat: Stat,
    paired: bool,
    step: usize,
    threads: Option<usize>,
}

fn malformed() -> Fault {
    let message = "the expression was not made by this version of twostack; build the query again";
    Fault(ErrorKind::Value, message.to_owned())
}

/// The last text in a pickle that holds only a dict of texts.
fn last_text(mut pickle: &[u8]) -> Option<&str> {
    let mut text = None;
    loop {
        let (opcode, rest) = pickle.split_first()?;
        pickle = match opcode {
            b'.' => return text,
            // An empty dict, setting an item, and remembering an object.
            b'}' | b's' | 0x94 => rest,
            // The protocol, and the length of a frame.
            0x80 => rest.get(1..)?,
            0x95 => rest.get(8..)?,
            // Text, after a length of one byte or of four.
            0x8c | b'X' => {
                let (len, rest) = rest.split_at_checked(if *opcode == b'X' { 4 } else { 1 })?;
                let len = len.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
                let (bytes, rest) = rest.split_at_checked(len)?;
                text = Some(str::from_utf8(bytes).ok()?);
                rest
            }
            _ => return None,
        };
    }
}

impl Call {
    fn parse(kwargs: &[u8]) -> Result<Self, Fault> {
        let (mut window, mut stat) = (Settings::new(), Settings::new());
        let (mut name, mut paired, mut step, mut threads) = ("", false, 1, None);
        let size = |name, text| {
            options::count(name, text, 1).map(|count| count.try_into().unwrap_or(usize::MAX))
        };
        for line in last_text(kwargs).ok_or_else(malformed)?.lines() {
            let (scope, setting) = line.split_once(' ').ok_or_else(malformed)?;
            match (scope, setting.split_once(' ').ok_or_else(malformed)?) {
                ("window", (option, text)) => window.push((option.into(), text.into())),
                ("stat", (option, text)) => stat.push((option.into(), text.into())),
                ("call", ("stat", text)) => name = text,
                ("call", ("paired", _)) => paired = true,
                ("call", ("step", text)) => step = size("step", text)?,
                ("call", ("threads", text)) => threads = Some(size("threads", text)?),
                _ => return Err(malformed()),
            }
        }
        let definition = Definition::of(Window::expanding(), &window)?;
        Ok(Self { definition, stat: options::stat(name, &stat)?, paired, step, threads })
    }

    fn run(&self, inputs: &[Source]) -> Result<ArrayRef, Fault> {
        let mut inputs = inputs.iter();
        let mut next = |wanted: bool| wanted.then(|| inputs.next().ok_or_else(malformed));
        let values = next(true).ok_or_else(malformed)??;
        let other = next(self.paired).transpose()?;
        let times = next(self.definition.window.needs_times()).transpose()?;

        let rolling = self.definition.rolling(times, inputs)?.nulls(true).step(self.step);
        let rolling = self.threads.into_iter().fold(rolling, Rolling::threads);
        let mut outputs = rolling.compute_all(&[values.request(&self.stat, other)?])?;
        to_array(outputs.pop().ok_or_else(malformed)?)
    }
}

thread_local! {
    /// Under `.over()` the same arguments come once for each group.
    static LAST_CALL: RefCell<Option<(Vec<u8>, Call)>> = const { RefCell::new(None) };
}

pub fn run(kwargs: &[u8], inputs: &[Source]) -> Result<ArrayRef, Fault> {
    LAST_CALL.with_borrow_mut(|last| match last {
        Some((known, call)) if known == kwargs => call.run(inputs),
        _ => last.insert((kwargs.to_vec(), Call::parse(kwargs)?)).1.run(inputs),
    })
}
