//! The encoding of text that neither `--encoding` nor a byte-order mark names.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// UTF-16, if the first character of an input is ASCII in it.
pub fn of_start(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [1..0x80, 0, ..] => Some(UTF_16LE),
        [0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// The encoding of a line that is not all ASCII.
///
/// A statistical detector has too little to go by in one line, and takes `µV;µA;µF` for Chinese.
pub fn of_line(line: &[u8]) -> &'static Encoding {
    if str::from_utf8(line).is_ok() { UTF_8 } else { WINDOWS_1252 }
}
