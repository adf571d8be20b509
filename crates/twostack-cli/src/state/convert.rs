//! Between the stored types and the working ones. Each conversion names every field, so that one
//! added to a working type does not compile until it is stored too.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::{v1, v2};
use crate::cells::{self, repeats};
use crate::detect;
use crate::detect::times::Count;
use crate::follow::{bookmarks, identity};
use crate::output::destination::Written;
use crate::parse::number::Mark;
use crate::parse::time::Order;
use crate::record;

/// Converts both ways between two structs with the same fields. Those in brackets are converted with
/// `into`, and each of the others with the function given.
macro_rules! same_fields {
    (@from $a:ty, $b:ty, [$($plain:ident),*] $(, $field:ident: $convert:ident)*) => {
        impl From<$a> for $b {
            fn from(from: $a) -> Self {
                Self { $($plain: from.$plain.into(),)* $($field: $convert(from.$field),)* }
            }
        }
    };
    ($a:ty, $b:ty, $($fields:tt)*) => {
        same_fields!(@from $a, $b, $($fields)*);
        same_fields!(@from $b, $a, $($fields)*);
    };
}

/// Converts both ways between two enums with the same variants.
macro_rules! same_variants {
    (@from $a:ty, $b:ty, [$($variant:ident $(($value:ident))? $({ $($field:ident),* })?),*]) => {
        impl From<$a> for $b {
            fn from(from: $a) -> Self {
                type Source = $a;
                match from { $(Source::$variant $(($value))? $({ $($field),* })? => Self::$variant $(($value))? $({ $($field),* })?,)* }
            }
        }
    };
    ($a:ty, $b:ty, $variants:tt) => {
        same_variants!(@from $a, $b, $variants);
        same_variants!(@from $b, $a, $variants);
    };
}

fn option<A, B: From<A>>(from: Option<A>) -> Option<B> {
    from.map(B::from)
}

fn list<A, B: From<A>, C: FromIterator<B> + IntoIterator<Item = B>>(
    from: impl IntoIterator<Item = A>,
) -> C {
    from.into_iter().map(B::from).collect()
}

fn values<K, A, B: From<A>, C>(from: impl IntoIterator<Item = (K, A)>) -> C
where
    C: FromIterator<(K, B)> + IntoIterator<Item = (K, B)>,
{
    from.into_iter().map(|(key, value)| (key, value.into())).collect()
}

fn result<A, B: From<A>>(from: Result<A, String>) -> Result<B, String> {
    from.map(B::from)
}

same_variants!(v1::Format, record::Format, [Csv, Tsv, Jsonl, Parquet, Numbers]);
same_variants!(v1::Kind, record::Kind, [Plain, Text, Number, Float32, Json, Null, Absent]);
same_variants!(v1::Verbatim, record::Verbatim, [No, Delimited { delimiter, len }, Object { len }]);
same_variants!(v1::Mark, Mark, [Point, Comma]);
same_variants!(v1::Order, Order, [DayFirst, MonthFirst]);
same_variants!(v1::Count, Count, [Epoch(unit), Elapsed, Digits]);

same_fields!(v1::Layout, record::Layout, [format, delimiter, names, shown]);
same_fields!(v1::Cell, record::Cell, [start, end, kind]);
same_fields!(v1::Written, Written, [path, len, tail, replayable]);
same_fields!(v1::Settled<v1::Mark>, detect::Settled<Mark>, [], here: option, before: option);
same_fields!(v1::Settled<v1::Order>, detect::Settled<Order>, [], here: option, before: option);
same_fields!(v1::Settled<v1::Count>, detect::Settled<Count>, [], here: option, before: option);
same_fields!(v1::Change, repeats::Change, [at, shift, wall]);
same_fields!(v1::KeyTimes, repeats::KeyTimes, [latest, ties, beat, open, by_beat]);
same_fields!(
    v1::Repeat, repeats::Repeat, [change, last_key, newest, lag, mingled, open, guessed, told],
    keys: values
);
same_fields!(v2::FileId, identity::FileId, [inode, born]);
same_fields!(v2::FileStatus, identity::FileStatus, [id, len, modified]);
same_fields!(v2::Digest, identity::Digest, [from, hash]);
same_fields!(
    v2::Position, identity::Position, [head_len, head, offset, tail, line, charset], digest: option
);
same_fields!(v2::Bookmark, bookmarks::Bookmark, [path, position, truncated], file: option);
same_fields!(v2::Log, bookmarks::Log, [current, since, cut, cut_in], passed: list);
same_fields!(v2::Unfinished, bookmarks::Unfinished, [bookmark, after], row: result);
same_fields!(v2::Upgrade, bookmarks::Upgrade, [saved, newest]);
same_fields!(
    v2::Progress, bookmarks::Progress, [latest],
    layout: option, bookmarks: list, logs: values, unfinished: option, upgrade: option
);

impl From<record::Record> for v1::Record {
    fn from(from: record::Record) -> Self {
        let (cells, verbatim) = (list(from.cells), from.verbatim.into());
        Self { text: from.text, cells, verbatim, line: from.line }
    }
}

impl From<v1::Record> for record::Record {
    fn from(from: v1::Record) -> Self {
        let mut record = Self::default();
        (record.text, record.cells) = (from.text, list(from.cells));
        (record.verbatim, record.line) = (from.verbatim.into(), from.line);
        record
    }
}

impl From<Option<&'static Encoding>> for v1::Charset {
    fn from(encoding: Option<&'static Encoding>) -> Self {
        encoding
            .map_or(Self::Unknown, |it| if it == UTF_8 { Self::Utf8 } else { Self::Windows1252 })
    }
}

impl From<v1::Charset> for Option<&'static Encoding> {
    fn from(charset: v1::Charset) -> Self {
        match charset {
            v1::Charset::Unknown => None,
            v1::Charset::Utf8 => Some(UTF_8),
            v1::Charset::Windows1252 => Some(WINDOWS_1252),
        }
    }
}

impl From<cells::DetectedFormat> for v2::DetectedFormat {
    fn from(cells::DetectedFormat { mark, times, zone, unseen }: cells::DetectedFormat) -> Self {
        let cells::DetectedTimes { order, count, zoned, last, last_yearless, repeats } = times;
        let (mark, order, count, repeats) =
            (mark.into(), order.into(), count.into(), values(repeats.0));
        let as_in_version_1 =
            v1::DetectedFormat { mark, order, count, zoned, last, repeats, zone, unseen };
        Self { as_in_version_1, last_yearless }
    }
}

impl From<v2::DetectedFormat> for cells::DetectedFormat {
    fn from(v2::DetectedFormat { as_in_version_1, last_yearless }: v2::DetectedFormat) -> Self {
        let v1::DetectedFormat { mark, order, count, zoned, last, repeats, zone, unseen } =
            as_in_version_1;
        let (order, count, repeats) =
            (order.into(), count.into(), repeats::Repeats(values(repeats)));
        let times = cells::DetectedTimes { order, count, zoned, last, last_yearless, repeats };
        Self { mark: mark.into(), times, zone, unseen }
    }
}
