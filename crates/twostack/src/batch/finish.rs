//! Turns raw results into an [`Output`]: in the input's order, with their type and their nulls.

use std::mem::take;
use std::ops::Range;

use super::plan::{Job, Plan, Raws, Spare};
use super::threads::Workers;
use super::writer::{Raw, take_marks};
use crate::number::Number;
use crate::stat::Yields;
use crate::value::NOT_A_TIME;
use crate::{Output, Result, Type, Value, Values, memory};

/// The type of a result column. Without nulls, only floats can show that a number is missing.
pub(crate) fn column_type(yields: Yields, result: Type, nulls: bool) -> Type {
    if nulls || yields == Yields::Count { result } else { result.without_nulls() }
}

impl Plan<'_, '_> {
    pub(super) fn finish(
        &self,
        job: &Job,
        raws: &mut [Raws],
        (step, spare): (usize, &mut Spare),
        workers: &Workers<'_>,
    ) -> Result<Output> {
        let Raws { mut floats, narrow, marked } = take(&mut raws[job.raw]);
        let (layout, outputs) = (self.ranges.layout, self.ranges.outputs);
        let first_row = self.window.first_row as usize;
        if job.result == Type::Float32 {
            let (values, validity) =
                self.arrange(job, (narrow, marked), raws, (step, &mut spare.narrow), workers)?;
            return Ok(Output { values: Values::Float32(values), validity });
        }
        if job.yields == Yields::Position && (layout.is_permuted() || layout.rows < layout.len) {
            let indexes = layout.indexes()?;
            for position in floats.iter_mut().filter(|position| !position.is_nan()) {
                *position =
                    (indexes.at(*position as usize - first_row) % layout.rows + first_row) as f64;
            }
        }
        let (floats, validity) =
            self.arrange(job, (floats, marked), raws, (step, &mut spare.floats), workers)?;
        // Even a count is missing in a window that is warming up, and for a row with no time.
        let has_gaps = self.window.warms_up() || outputs.untimed > 0;
        let yields = if has_gaps { Yields::Same } else { job.yields };
        let kind = column_type(yields, job.result, self.nulls);

        if let Some(raw) = job.raw_error {
            let errors =
                outputs.restore_all(step, &raws[raw].floats, &mut spare.floats, workers)?;
            let (mut output, kept) =
                (Output::blank(kind, floats.len())?, outputs.rows.div_ceil(step));
            for (index, (&value, rounding_error)) in floats.iter().zip(errors).enumerate() {
                let row = index % kept * step;
                let value = Value::result(
                    Number { value, rounding_error },
                    job.result,
                    (first_row + row) as i64,
                );
                output.set(index, &value.map_err(|fault| fault.about_row(row))?, self.nulls)?;
            }
            return Ok(output);
        }
        let tick = |value: f64| if value.is_nan() { NOT_A_TIME } else { value as i64 };
        // Collecting reuses the floats' memory for values of their size.
        let values = self.ranges.cpu.plain(
            #[inline(always)]
            || {
                Ok(match kind {
                    Type::Int => {
                        Values::Int(floats.into_iter().map(|value| value as i64).collect())
                    }
                    Type::UInt => {
                        Values::UInt(floats.into_iter().map(|value| value as u64).collect())
                    }
                    Type::Bool => {
                        Values::Bool(memory::collect(floats.iter().map(|&value| value == 1.0))?)
                    }
                    Type::Instant(unit) => {
                        Values::Instant(floats.into_iter().map(tick).collect(), unit)
                    }
                    Type::Duration(unit) => {
                        Values::Duration(floats.into_iter().map(tick).collect(), unit)
                    }
                    _ => Values::Float(floats),
                })
            },
        )?;
        Ok(Output { values, validity })
    }

    /// Applies the NaN policy and the blanks, restores the input's order, and makes the validity
    /// bitmap.
    fn arrange<T: Raw>(
        &self,
        job: &Job,
        (mut results, mut marked): (Vec<T>, Vec<Range<usize>>),
        raws: &[Raws],
        (step, spare): (usize, &mut Vec<Vec<T>>),
        workers: &Workers<'_>,
    ) -> Result<(Vec<T>, Option<Vec<u8>>)> {
        let (outputs, blanks) = (self.ranges.outputs, &self.ranges.blanks);
        let mut has_new_marks = self.nulls && !blanks.is_empty();
        if let Some(poison) = job.poison {
            // An integer or a boolean cannot be NaN, and is null instead.
            let as_null = self.nulls && !matches!(job.result, Type::Float | Type::Float32);
            let rows =
                poison.rows.map_or(&[][..], |input| self.inputs.list[input].numbers().values);
            for (place, (result, &window)) in
                results.iter_mut().zip(&raws[poison.windows].floats).enumerate()
            {
                if (window == 1.0 || rows.get(place) == Some(&1.0)) && !result.is_mark() {
                    *result = if as_null { T::MARK } else { T::NAN };
                }
            }
            has_new_marks |= as_null;
        }
        for blank in blanks {
            for series in results.chunks_mut(outputs.rows) {
                series[blank.clone()].fill(if self.nulls { T::MARK } else { T::NAN });
            }
        }
        let reordered = outputs.is_permuted() || step > 1;
        if reordered {
            let restored = outputs.restore_all(step, &results, spare, workers)?;
            spare.push(std::mem::replace(&mut results, restored));
        }
        if has_new_marks || (reordered && !marked.is_empty()) {
            marked = Vec::from_iter(Some(0..results.len()));
        }
        let validity = take_marks(self.ranges.cpu, &mut results, &marked)?;
        Ok((results, validity))
    }
}
