//! Named columns, with the options of one call.

use std::fmt;

use hashbrown::HashMap;

use crate::column::{Column, Times};
use crate::error::{Result, refuse};
use crate::formula::Graph;

/// Named columns of one length, for [`Features`](crate::Features) to compute or a
/// [`Stream`](crate::live::Stream) to take. Columns that no feature reads are ignored.
#[derive(Clone, Default)]
pub struct Table<'a> {
    pub(crate) columns: Vec<(String, Column<'a>)>,
    /// What stands for the column of times, where that has no unit of its own.
    pub(crate) times: Option<Times<'a>>,
    pub(crate) nulls: bool,
    pub(crate) interrupt: Option<&'a (dyn Fn() -> bool + Sync)>,
    pub(crate) series_len: Option<usize>,
    pub(crate) sort: bool,
    pub(crate) first_row: u64,
    pub(crate) threads: Option<usize>,
    /// The position that `argmin` and `argmax` give for each row, where that is not its index.
    pub(crate) positions: Option<&'a [u64]>,
}

impl<'a> Table<'a> {
    /// A table with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column. Times are [instants](Column::instants), or numbers for span windows.
    pub fn column(mut self, name: &str, column: impl Into<Column<'a>>) -> Self {
        self.columns.push((name.to_owned(), column.into()));
        self
    }

    /// Sets the form of the results, as [`Rolling::nulls`](crate::Rolling::nulls) does.
    pub fn nulls(self, nulls: bool) -> Self {
        Self { nulls, ..self }
    }

    /// Calls `stop` now and then, on the calling thread, and gives up once it returns true.
    pub fn interrupt(self, stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { interrupt: Some(stop), ..self }
    }

    /// Takes each column as several series of `rows` rows, end to end. A column of just `rows` rows
    /// serves them all, as the times and keys must. A stream refuses this.
    pub fn series_len(self, rows: usize) -> Self {
        Self { series_len: Some(rows), ..self }
    }

    /// Takes each group's rows in stable order of time. A stream refuses this.
    pub fn sort(self, sort: bool) -> Self {
        Self { sort, ..self }
    }

    /// Adds to each window's [`first_row`](crate::Window::first_row). A stream refuses this.
    pub fn first_row(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// The most threads to use.
    pub fn threads(self, most: usize) -> Self {
        Self { threads: Some(most), ..self }
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.is_some_and(|stop| stop()) {
            refuse!(Interrupted, "the computation was interrupted");
        }
        Ok(())
    }

    /// The table's column for each of the graph's that is `wanted`, and how many rows there are.
    /// `subject` starts the error for one that is absent.
    pub(crate) fn bind(
        &self,
        graph: &Graph,
        wanted: impl Iterator<Item = usize>,
        subject: &str,
    ) -> Result<(Vec<Option<&Column<'a>>>, usize)> {
        let mut by_name = HashMap::with_capacity(self.columns.len());
        for (name, column) in &self.columns {
            let is_repeat = by_name.insert(name.as_str(), column).is_some();
            if is_repeat && graph.column_index(name).is_some() {
                refuse!(Value, "{subject} two columns called {name:?}; rename or drop one");
            }
        }
        let mut bound = vec![None; graph.columns.len()];
        for index in wanted {
            let names = self.columns.iter().map(|(name, _)| name.as_str());
            let found = by_name.get(graph.columns[index].as_str()).copied();
            bound[index] = Some(found.ok_or_else(|| graph.unknown_column(index, subject, names))?);
        }
        let longest = bound.iter().flatten().map(|column| column.len()).max();
        let len =
            longest.or(self.columns.iter().map(|(_, column)| column.len()).max()).unwrap_or(0);
        for (name, column) in graph.columns.iter().zip(&bound) {
            if let Some(rows) = column.map(Column::len).filter(|&rows| rows != len)
                && Some(rows) != self.series_len
            {
                refuse!(
                    Value,
                    "the column {name:?} has {rows} rows but another has {len}; their lengths must be equal"
                );
            }
        }
        Ok((bound, len))
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.columns.iter().map(|(name, column)| (name, column))).finish()
    }
}
