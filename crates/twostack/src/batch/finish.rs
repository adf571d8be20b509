//! Turns raw results into an [`Output`]: in the input's order, with their type and their nulls.

use std::mem::take;
use std::ops::Range;

use super::plan::{Job, Plan, Raws};
use super::threads::Workers;
use super::writer::{Raw, take_marks};
use crate::column::{Output, Values};
use crate::number::Number;
use crate::stat::Yields;
use crate::value::Type;
use crate::{Result, Value};

/// The type of a result column. Without nulls, only floats can show that a result is missing.
pub(crate) fn column_type(yields: Yields, result: Type, nulls: bool) -> Type {
    if nulls || yields == Yields::Count { result } else { result.without_nulls() }
}

impl Plan<'_> {
    pub(super) fn finish(
        &self,
        job: &Job,
        raws: &mut [Raws],
        step: usize,
        workers: &Workers<'_>,
    ) -> Result<Output> {
        let Raws { mut floats, narrow, marked } = take(&mut raws[job.raw]);
        let (layout, first_row) = (self.layout, self.window.first_row as usize);
        if job.result == Type::Float32 {
            let (values, validity) = self.arrange(job, narrow, marked, raws, step, workers)?;
            return Ok(Output { values: Values::Float32(values), validity });
        }
        if job.yields == Yields::Position && (layout.is_grouped() || layout.rows < layout.len) {
            for position in floats.iter_mut().filter(|position| !position.is_nan()) {
                *position = (layout.index_at(*position as usize - first_row) % layout.rows
                    + first_row) as f64;
            }
        }
        let (floats, validity) = self.arrange(job, floats, marked, raws, step, workers)?;
        let kind = column_type(job.yields, job.result, self.nulls);

        if let Some(raw) = job.raw_error {
            let rounding_error = layout.restore_all(step, &raws[raw].floats, workers)?;
            let (mut output, kept) =
                (Output::blank(kind, floats.len())?, layout.rows.div_ceil(step));
            for (index, (&value, rounding_error)) in floats.iter().zip(rounding_error).enumerate() {
                let row = first_row + index % kept * step;
                output.set(
                    index,
                    &Value::result(Number { value, rounding_error }, job.result, row as i64)?,
                    self.nulls,
                )?;
            }
            return Ok(output);
        }
        let values = self.cpu.plain(
            #[inline(always)]
            || match kind {
                Type::Int => Values::Int(floats.into_iter().map(|value| value as i64).collect()),
                Type::UInt => Values::UInt(floats.into_iter().map(|value| value as u64).collect()),
                Type::Bool => Values::Bool(floats.into_iter().map(|value| value == 1.0).collect()),
                _ => Values::Float(floats),
            },
        );
        Ok(Output { values, validity })
    }

    /// Applies the NaN policy, restores the input's order, and makes the validity bitmap.
    fn arrange<T: Raw>(
        &self,
        job: &Job,
        mut results: Vec<T>,
        mut marked: Vec<Range<usize>>,
        raws: &[Raws],
        step: usize,
        workers: &Workers<'_>,
    ) -> Result<(Vec<T>, Option<Vec<u8>>)> {
        let mut scattered = !marked.is_empty();
        if let Some(poison) = job.poison {
            // An integer or a boolean cannot be NaN, and is null instead.
            let as_null = self.nulls && !matches!(job.result, Type::Float | Type::Float32);
            let rows = poison.rows.map_or(&[][..], |input| self.inputs[input].numbers().values);
            for (place, (result, &window)) in
                results.iter_mut().zip(&raws[poison.windows].floats).enumerate()
            {
                if (window == 1.0 || rows.get(place) == Some(&1.0)) && !result.is_mark() {
                    *result = if as_null { T::MARK } else { T::NAN };
                }
            }
            scattered |= as_null;
        }
        let reordered = self.layout.is_grouped() || step > 1;
        if reordered {
            results = self.layout.restore_all(step, &results, workers)?;
        }
        if scattered && (reordered || job.poison.is_some()) {
            marked = Vec::from_iter(Some(0..results.len()));
        }
        let validity = take_marks(self.cpu, &mut results, &marked);
        Ok((results, validity))
    }
}
