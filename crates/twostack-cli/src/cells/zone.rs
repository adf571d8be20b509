//! The zone that the times themselves name, which is that of calendar units unless `--tz` is given.

use crate::error::{Error, Result, quoted};

/// The zone of times that name none.
const UTC: &str = "UTC";

/// The zone of `2025-03-13T10:00+01:00[Europe/Berlin]`.
#[inline]
fn of_text(text: &[u8]) -> Option<&[u8]> {
    let inner = text.trim_ascii().strip_suffix(b"]")?;
    let tags = inner.split(|&byte| byte == b'[').skip(1 + usize::from(inner.starts_with(b"[")));
    let mut tags = tags.map(|tag| tag.strip_suffix(b"]").unwrap_or(tag));
    let zone = tags.next().filter(|tag| !tag.contains(&b'='))?;
    Some(zone.strip_prefix(b"!").unwrap_or(zone))
}

/// Takes the zone of the first time as `known`, and refuses a time that names another.
#[inline]
pub fn learn(known: &mut Option<String>, text: &[u8], of_column: Option<&str>) -> Result<()> {
    match (&*known, of_column.map(str::as_bytes).or_else(|| of_text(text))) {
        (None, named) => *known = Some(named.map_or(UTC.into(), String::from_utf8_lossy).into()),
        (Some(known), Some(named)) if !named.eq_ignore_ascii_case(known.as_bytes()) => {
            return Err(Error::input(format_args!(
                "the time is in the zone {}, but those before it are in {}; name the zone of days \
                 and months with --tz",
                quoted(named),
                quoted(known),
            )));
        }
        _ => {}
    }
    Ok(())
}

/// Whether the calendar in `zone` can differ from that of times with no zone.
pub fn matters(zone: &str) -> bool {
    ![UTC, "Etc/UTC", "Z", "+00:00"].iter().any(|utc| zone.eq_ignore_ascii_case(utc))
}
