//! Keys, which are text as written.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::error::{quoted, tell};
use crate::record::Kind;

/// How many rows are looked at for keys that may be misspellings of each other.
const WATCHED_ROWS: usize = 10_000;
const WATCHED_LEN: usize = 100;

/// Adds a cell to a key, so that keys sort as their cells do.
#[inline]
pub fn push(key: &mut Vec<u8>, text: &[u8], kind: Kind) {
    // UTF-8 has no byte above 0xf4, which leaves room below for two ends: of null, and of text.
    key.extend(text.iter().map(|byte| byte.wrapping_add(2)));
    key.push(u8::from(!text.is_empty() || kind == Kind::Text));
}

/// The cells of a key, for a person to read.
pub fn label(key: &[u8]) -> String {
    let cells = key[..key.len().saturating_sub(1)].split(|&byte| byte < 2);
    let cells: Vec<Vec<u8>> =
        cells.map(|cell| cell.iter().map(|byte| byte - 2).collect()).collect();
    String::from_utf8_lossy(&cells.join(&b", "[..])).into_owned()
}

/// Tells once of two keys that differ only in case, outer spaces, a full stop or Unicode form.
#[derive(Default)]
pub struct Lookalikes {
    rows: usize,
    spellings: HashMap<String, String>,
}

impl Lookalikes {
    #[inline]
    pub fn watch(&mut self, key: &[u8]) {
        if self.rows < WATCHED_ROWS && (1..WATCHED_LEN).contains(&key.len()) {
            self.rows += 1;
            let spelling = label(key);
            let folded = spelling.trim().trim_end_matches('.').nfkc().collect::<String>();
            let first = self.spellings.entry(folded.to_lowercase()).or_insert(spelling.clone());
            if *first != spelling {
                let (first, second) = (quoted(first), quoted(spelling));
                tell(format_args!(
                    "{first} and {second} are two keys, since keys count as written"
                ));
                self.rows = WATCHED_ROWS;
            }
        }
    }
}
