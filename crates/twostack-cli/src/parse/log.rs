//! Cutting into cells the lines that have no delimiter: aligned columns, access logs, and any other
//! log by a pattern.

use std::str::FromStr;

use memchr::memchr;
use regex_lite::{CaptureLocations, Regex};

use super::time::{self, Order};
use crate::record::{Kind, Record};

/// The columns of an access log. The common format stops at `bytes`, and the combined at `agent`.
pub const ACCESS_COLUMNS: [&str; 12] = [
    "host", "ident", "user", "time", "method", "path", "protocol", "status", "bytes", "referer",
    "agent", "extra",
];

/// Cuts a line at each run of spaces and tabs that is not inside quotes.
pub fn split_at_spaces(line: &[u8], record: &mut Record) {
    record.clear();
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        record.push(take_quoted(&mut rest).unwrap_or_else(|| take_word(&mut rest)), Kind::Plain);
    }
}

/// Reads a line of Apache's or nginx's access log. None if it is not one.
pub fn split_access(line: &[u8], record: &mut Record) -> Option<()> {
    record.clear();
    let mut push = |cell: &[u8]| record.push(if cell == b"-" { b"" } else { cell }, Kind::Plain);
    let mut rest = line.trim_ascii();
    for _ in 0..3 {
        push(take_word(&mut rest));
    }
    let (time, after) = rest.strip_prefix(b"[")?.split_at(memchr(b']', rest)? - 1);
    push(time);
    rest = after[1..].trim_ascii_start();
    // A client that does not speak HTTP leaves anything at all here, which then counts as the path.
    let request = take_quoted(&mut rest)?;
    let (mut target, mut protocol) = (request, &b""[..]);
    if let Some(space) = request.iter().rposition(|&byte| byte == b' ')
        && request[space + 1..].starts_with(b"HTTP/")
    {
        (target, protocol) = (&request[..space], &request[space + 1..]);
    }
    let method = if target.contains(&b' ') { take_word(&mut target) } else { b"" };
    [method, target, protocol].into_iter().for_each(&mut push);
    for _ in 0..2 {
        let number = take_word(&mut rest);
        (number == b"-" || !number.is_empty() && number.iter().all(u8::is_ascii_digit))
            .then_some(())?;
        push(number);
    }
    for _ in 0..2 {
        push(if rest.starts_with(b"\"") { take_quoted(&mut rest)? } else { b"" });
    }
    let mut after = rest;
    push(take_quoted(&mut after).filter(|_| after.is_empty()).unwrap_or(rest));
    Some(())
}

pub fn is_access(line: &[u8]) -> bool {
    let mut record = Record::default();
    split_access(line, &mut record).is_some()
        && time::parse(record.get(3).0, Order::DayFirst, false).is_some()
}

fn take_word<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let (word, after) =
        rest.split_at(rest.iter().take_while(|it| !it.is_ascii_whitespace()).count());
    *rest = after.trim_ascii_start();
    word
}

/// Takes a word in quotes. A backslash hides a quote inside it, and stays in the text.
fn take_quoted<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let inner = rest.strip_prefix(b"\"")?;
    let mut end = 0;
    loop {
        end += memchr::memchr2(b'"', b'\\', inner.get(end..)?)?;
        if inner[end] == b'"' {
            break;
        }
        end += 2;
    }
    let after = &inner[end + 1..];
    after.first().is_none_or(u8::is_ascii_whitespace).then(|| {
        *rest = after.trim_ascii_start();
        &inner[..end]
    })
}

/// The value of `--regex`, whose named groups are the columns.
#[derive(Clone, Debug)]
pub struct LinePattern {
    regex: Regex,
    /// The number of each group that has a name.
    groups: Vec<usize>,
    found: CaptureLocations,
}

impl FromStr for LinePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let regex = Regex::new(text).map_err(|error| error.to_string())?;
        let named = regex.capture_names().enumerate().filter(|(_, name)| name.is_some());
        let groups: Vec<usize> = named.map(|(group, _)| group).collect();
        if groups.is_empty() {
            return Err(r"each column needs a named group, as in 'took (?<ms>\d+)'".into());
        }
        Ok(Self { found: regex.capture_locations(), regex, groups })
    }
}

impl LinePattern {
    pub fn names(&self) -> Vec<String> {
        self.regex.capture_names().flatten().map(str::to_owned).collect()
    }

    /// Reads the first match in a line. A group that takes no part in it gives an empty cell.
    pub fn split(&mut self, line: &[u8], record: &mut Record) -> Option<()> {
        self.regex.captures_read(&mut self.found, str::from_utf8(line).ok()?)?;
        record.clear();
        for &group in &self.groups {
            let (start, end) = self.found.get(group).unwrap_or_default();
            record.push(&line[start..end], Kind::Plain);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_access_lines_give_all_the_cells_or_none() {
        let line =
            br#"::1 - ann [04/Jun/2024:08:00:01 +0000] "GET /\"a HTTP/1.1" 200 5 "-" "A b" 0.2"#;
        let (mut rng, mut record, mut read) = (fastrand::Rng::with_seed(5), Record::default(), 0);
        for _ in 0..5000 {
            let mut text = line[..rng.usize(60..=line.len())].to_vec();
            let at = rng.usize(..text.len());
            text[at] = rng.choice(*b" \"\\[]-0").unwrap();
            if split_access(&text, &mut record).is_some() {
                assert_eq!(record.cells.len(), ACCESS_COLUMNS.len());
                read += 1;
            }
        }
        assert!((500..4500).contains(&read), "{read}");
    }
}
