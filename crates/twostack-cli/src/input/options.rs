//! What a run tells its input.

use std::path::PathBuf;

use encoding_rs::Encoding;

use crate::detect::layout::Clues;
use crate::error::quoted;
use crate::names;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub files: Vec<PathBuf>,
    /// Whether the last file is read as it grows and is rotated.
    pub follow: bool,
    /// Whether a later run will continue from this one.
    pub resumable: bool,
    /// Whether no more input will ever come, so that a row without its line end is whole.
    pub finish: bool,
    pub encoding: Option<&'static Encoding>,
    pub clues: Clues,
    /// Whether the fields of JSON become the columns of a table.
    pub json_as_table: bool,
    /// The columns that the output adds to each row.
    pub added: Vec<String>,
    /// The wanted names that may be misspelt results, and the names of the results.
    pub in_conditions: Vec<String>,
    pub results: Vec<String>,
    /// Fields of JSON that are read if they are there.
    pub optional: Vec<String>,
}

impl Options {
    /// Says that `columns` lacks a wanted one.
    pub fn unknown_column(&self, wanted: &str, columns: &[String]) -> String {
        if wanted.contains(',')
            && wanted.split(',').all(|part| !names::matches(part, columns).is_empty())
        {
            return format!(
                "there is no column {}; give each column a flag of its own or, if that is the \
                 one name in the header, put it in quotes there",
                quoted(wanted)
            );
        }
        let may_be_result = self.in_conditions.iter().any(|name| name == wanted);
        let results = if may_be_result { &self.results[..] } else { &[] };
        names::unknown(wanted, &[results, columns].concat())
    }
}
