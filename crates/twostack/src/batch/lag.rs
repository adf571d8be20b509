//! The value of an earlier row of the same group.

use std::borrow::Cow;

use super::grouped::Grouped;
use crate::simd::large_vec;
use crate::{Column, Error, Output, Result, Values, memory};

impl Grouped<'_> {
    /// For each output, `column` at the `n`th row before it in its group. For a label, the first of
    /// those is the last row before its time.
    pub(crate) fn lag(&self, column: &Column<'_>, n: u64) -> Result<Output> {
        self.check(std::slice::from_ref(column))?;
        if let (Some(floats), None, false) = (column.as_floats(), &self.labels, self.nulls) {
            return Ok(Output { values: Values::Float(self.shifted(floats, n)?), validity: None });
        }
        let (layout, indexes) = (&self.layout, self.layout.indexes()?);
        let outputs = self.outputs();
        let mut rows = memory::filled(None, outputs.len)?;
        let labels =
            self.labels.as_ref().map(|(_, labels)| Ok::<_, Error>((labels, self.timeline()?)));
        let labels = labels.transpose()?;
        for part in outputs.parts(0..outputs.len) {
            let (group, first) = (layout.group(part.index), part.series * outputs.rows);
            let mut row = group.start;
            for place in part.places.start as usize - first..part.places.end as usize - first {
                row = labels.map_or(place, |(labels, events)| {
                    events.seek(&group, row, labels.ordinal(place))
                });
                let earlier = (row as u64).checked_sub(n).map(|place| place as usize);
                rows[first + place] = earlier
                    .filter(|earlier| {
                        group.contains(earlier) && place < outputs.rows - outputs.untimed
                    })
                    .map(|earlier| indexes.at(part.series * layout.rows + earlier));
            }
        }
        if outputs.is_permuted() || self.step > 1 {
            rows = outputs.restore(self.step, |place| rows[place])?;
        }
        Output::gather(column, rows.into_iter(), self.nulls)
    }

    /// The same for plain floats and no labels, where each group is only moved along.
    fn shifted(&self, floats: &[f64], n: u64) -> Result<Vec<f64>> {
        let layout = &self.layout;
        let floats = match layout.is_permuted() {
            true => Cow::from(layout.arrange(layout.len, |row| floats[row])?),
            false => floats.into(),
        };
        let mut shifted = large_vec(layout.len)?;
        for part in layout.parts(0..layout.len) {
            let kept = (layout.group(part.index).len() as u64).saturating_sub(n) as usize;
            shifted.resize(part.group.end as usize - kept, f64::NAN);
            let earlier = &floats[part.group.start as usize..][..kept];
            shifted
                .extend(earlier.iter().map(|&value| if value.is_nan() { f64::NAN } else { value }));
        }
        if layout.is_permuted() || self.step > 1 {
            return layout.restore_all(self.step, &shifted, &mut Vec::new(), &self.workers);
        }
        Ok(shifted)
    }
}
