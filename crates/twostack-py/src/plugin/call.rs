//! What a Polars expression asks for, read from its keyword arguments.
//!
//! They are the pickle of a dict. The inputs are the values, any other columns, the times if
//! any, and then the keys.

use std::cell::RefCell;

use arrow_array::ArrayRef;
use serde::Deserialize;
use twostack::{ErrorKind, Rolling, Stat, Window};

use crate::arrow::{Source, request};
use crate::error::Fault;
use crate::options::{self, Definition, Settings};
use crate::results::{model, to_array};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    window: Settings,
    stat: String,
    options: Settings,
    others: usize,
    timed: bool,
    sort: bool,
    step: usize,
    threads: Option<usize>,
}

struct Call {
    definition: Definition,
    stat: Stat,
    arguments: Arguments,
}

fn malformed() -> Fault {
    let message = "the expression was not made by this version of twostack; build the query again";
    Fault(ErrorKind::Value, message.to_owned())
}

impl Call {
    fn parse(kwargs: &[u8]) -> Result<Self, Fault> {
        let arguments: Arguments =
            serde_pickle::from_slice(kwargs, Default::default()).map_err(|_| malformed())?;
        Ok(Self {
            definition: Definition::of(Window::expanding(), &arguments.window)?,
            stat: options::stat(&arguments.stat, &arguments.options)?,
            arguments,
        })
    }

    fn run(&self, inputs: &[Source]) -> Result<ArrayRef, Fault> {
        let Arguments { others, timed, sort, step, threads, .. } = self.arguments;
        let mut inputs = inputs.iter();
        let mut next = |wanted: bool| wanted.then(|| inputs.next().ok_or_else(malformed));
        let values = next(true).ok_or_else(malformed)??;
        let other: Vec<_> = (0..others).filter_map(|_| next(true)).collect::<Result<_, _>>()?;
        let times = next(timed).transpose()?;

        let rolling = self.definition.rolling(times, inputs)?.nulls(true).sort(sort).step(step);
        let rolling = threads.into_iter().fold(rolling, Rolling::threads);
        let mut outputs =
            rolling.compute_all(&[request(&self.stat, [values].into_iter().chain(other))?])?;
        to_array(outputs.pop().ok_or_else(malformed)?, model(&self.stat, values))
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
