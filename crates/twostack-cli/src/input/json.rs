//! A JSON object as a record, with dotted paths into nested objects.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Error, Result, quoted};
use crate::names;
use crate::record::{Kind, Layout, Record, Verbatim};

const MAX_DEPTH: usize = 128;

/// The fields of an object, in order and not yet parsed.
struct Object<'a>(Vec<(Key<'a>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> std::result::Result<Self, D::Error> {
        json.deserialize_map(Object(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> std::result::Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

impl<'a> Object<'a> {
    fn parse(line: &'a [u8]) -> Result<Self> {
        if is_too_deep(line) {
            return Err(Error::row(format_args!(
                "the JSON is nested more than {MAX_DEPTH} deep, which is the limit; flatten it"
            )));
        }
        serde_json::from_slice(line).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column ", " at byte ");
            Error::row(format_args!(
                "{} is not a JSON object ({cause}); each line, or each element of one array, must \
                 be a whole object (`jq -c '.data[]'` takes them out of a field)",
                quoted(line)
            ))
        })
    }

    /// The value at a dotted path. A key that itself holds the dots comes first.
    fn find(&self, path: &str) -> Option<&'a RawValue> {
        let direct = self.0.iter().rfind(|(key, _)| key.0 == path).map(|(_, value)| *value);
        direct.or_else(|| {
            self.0.iter().rev().find_map(|(key, value)| {
                let rest = path.strip_prefix(&*key.0)?.strip_prefix('.')?;
                serde_json::from_str::<Object>(value.get()).ok()?.find(rest)
            })
        })
    }

    fn list_paths(&self, prefix: &str, depth: usize, paths: &mut Vec<String>) {
        for (key, value) in &self.0 {
            let path = format!("{prefix}{}", key.0);
            if let (1.., Ok(inner)) = (depth, serde_json::from_str::<Object>(value.get())) {
                inner.list_paths(&format!("{path}."), depth - 1, paths);
            }
            paths.push(path);
        }
    }
}

fn is_too_deep(line: &[u8]) -> bool {
    if line.len() <= MAX_DEPTH || memchr::memchr2_iter(b'{', b'[', line).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = line.iter();
    while let (Some(byte), ..=MAX_DEPTH) = (bytes.next(), depth) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_DEPTH
}

/// The words that Python's `json` module writes for floats that JSON lacks, and our strings for them.
const NON_FINITE: [(&str, &str); 3] = [("NaN", "NaN"), ("Infinity", "inf"), ("-Infinity", "-inf")];

/// The same object in valid JSON, if it has any [`NON_FINITE`] words outside its strings.
fn quote_non_finite(mut line: &[u8]) -> Option<Vec<u8>> {
    let (mut valid, mut in_string, mut changed) = (Vec::new(), false, false);
    while let Some(&byte) = line.first() {
        let found = NON_FINITE.iter().find(|it| !in_string && line.starts_with(it.0.as_bytes()));
        let len = found.map_or(if byte == b'\\' { 2.min(line.len()) } else { 1 }, |it| it.0.len());
        match found {
            Some((_, string)) => valid.extend(format!("\"{string}\"").bytes()),
            None => valid.extend_from_slice(&line[..len]),
        }
        in_string ^= byte == b'"';
        changed |= found.is_some();
        line = &line[len..];
    }
    changed.then_some(valid)
}

/// The dotted paths in `objects`, to `depth` below the top, in order of appearance.
pub fn paths<'a>(objects: impl Iterator<Item = &'a [u8]>, depth: usize) -> Vec<String> {
    let mut paths = Vec::new();
    for line in objects {
        let line = String::from_utf8_lossy(line);
        let mut valid = None;
        let object = Object::parse(line.as_bytes())
            .ok()
            .or_else(|| Object::parse(valid.insert(quote_non_finite(line.as_bytes())?)).ok());
        if let Some(object) = object {
            object.list_paths("", depth, &mut paths);
        }
    }
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    paths
}

/// Appends a JSON value to `record` as a cell.
pub fn push_value(record: &mut Record, json: &[u8]) -> Result<()> {
    match json {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => record.push(text, Kind::Text),
        [b'"', ..] => match serde_json::from_slice::<String>(json) {
            Ok(text) => record.push(text.as_bytes(), Kind::Text),
            Err(cause) => {
                return Err(Error::row(format_args!("{} is not text: {cause}", quoted(json))));
            }
        },
        b"null" => record.push(b"", Kind::Null),
        [b'-' | b'0'..=b'9', ..] => record.push(json, Kind::Number),
        _ => record.push(json, Kind::Json),
    }
    Ok(())
}

/// Reads the columns of a layout out of each line.
#[derive(Clone)]
pub struct Fields {
    /// The path of each column, as this file spells it.
    paths: Vec<String>,
    /// For output as a table, the column of each top-level key. Empty for output as JSON.
    table: HashMap<String, usize>,
    /// Keys that the output adds, which a line must not have already.
    added: Vec<String>,
}

impl Fields {
    /// `found` is the paths seen in the file so far.
    pub fn new(layout: &Layout, found: &[String], added: Vec<String>) -> Self {
        let spelled = |name: &String| match names::matches(name, found)[..] {
            [only] => found[only].clone(),
            _ => name.clone(),
        };
        let paths: Vec<String> = layout.names.iter().map(spelled).collect();
        let table = paths.iter().take(layout.shown).cloned().zip(0..).collect();
        Self { paths, table, added }
    }

    pub fn read(&self, line: &[u8], record: &mut Record) -> Result<()> {
        match Object::parse(line) {
            Ok(object) => self.fill(&object, line, record),
            Err(error) => {
                let valid = quote_non_finite(line).ok_or(error)?;
                self.fill(&Object::parse(&valid)?, &valid, record)?;
                for column in 0..record.cells.len() {
                    let (text, kind) = record.get(column);
                    if kind == Kind::Text && NON_FINITE.iter().any(|it| it.1.as_bytes() == text) {
                        record.cells[column].kind = Kind::Plain;
                    }
                }
                Ok(())
            }
        }
    }

    fn fill(&self, object: &Object, line: &[u8], record: &mut Record) -> Result<()> {
        record.clear();
        let open = line.trim_ascii().strip_suffix(b"}").unwrap_or_default().trim_ascii_end();
        record.text.extend_from_slice(open);
        record.verbatim = Verbatim::Object { len: open.len() };
        for _ in 0..self.table.len() {
            record.push(b"", Kind::Absent);
        }
        for (Key(key), value) in &object.0 {
            if self.added.iter().any(|name| name == key) {
                return Err(names::taken(key));
            }
            if let Some(&column) = self.table.get(&**key) {
                push_value(record, value.get().as_bytes())?;
                record.move_last_to(column);
            } else if !self.table.is_empty() {
                return Err(Error::input(format_args!(
                    "the field {} is not in the first lines, which set the columns of the output; \
                     write JSON Lines (--to jsonl), or give the first line every field",
                    quoted(&**key)
                )));
            }
        }
        for path in self.paths.iter().skip(self.table.len()) {
            match object.find(path) {
                Some(value) => push_value(record, value.get().as_bytes())?,
                None => record.push(b"", Kind::Absent),
            }
        }
        Ok(())
    }
}
