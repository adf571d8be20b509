//! An open input of any format.

use std::fs::File;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::parquet::ParquetReader;
use super::step::Step;
use super::text::TextReader;
use crate::error::Result;
use crate::follow::identity::Position;
use crate::record::{Record, Verbatim};

#[expect(clippy::large_enum_variant, reason = "there is only one for each open input")]
pub enum Reader {
    Text(TextReader),
    Parquet(ParquetReader),
}

pub struct Table {
    pub reader: Reader,
    /// Where this input has each column of the layout, unless all are in place.
    pub order: Option<Vec<usize>>,
    pub delimiter: Option<u8>,
    /// The way out to add to an error in one of these lines.
    pub advice: Option<(RangeInclusive<u64>, String)>,
    /// For Parquet, the file that can seek and, once it is known, its position before any row.
    pub whole: Option<(Arc<File>, Position)>,
}

impl Table {
    pub fn new(reader: Reader, order: Option<Vec<usize>>) -> Self {
        Self { reader, order, delimiter: None, advice: None, whole: None }
    }

    #[inline]
    pub fn next(&mut self, record: &mut Record, wait: Duration) -> Result<Step> {
        let step = match &mut self.reader {
            Reader::Text(reader) => reader.next(record, wait)?,
            Reader::Parquet(reader) => reader.next(record)?,
        };
        if let (Step::Row, Some(order)) = (step, &self.order) {
            record.cells = order.iter().filter_map(|&at| record.cells.get(at).copied()).collect();
            record.verbatim = Verbatim::No;
        }
        Ok(step)
    }

    pub fn text(&self) -> Option<&TextReader> {
        if let Reader::Text(reader) = &self.reader { Some(reader) } else { None }
    }

    pub fn position(&self) -> Position {
        match &self.reader {
            Reader::Text(reader) => reader.position(),
            Reader::Parquet(reader) => {
                let start = self.whole.as_ref().map(|(_, start)| start.clone()).unwrap_or_default();
                Position { offset: reader.row, line: reader.row, ..start }
            }
        }
    }
}
