//! Version 1 of the snapshot format, which is only read, and its migration to version 2.
//!
//! These types are the format, and never change. `Kind`, `Length` and `Summary` are as in version 2,
//! which only has more variants at their ends.

use serde::Deserialize;

use super::v2::{self, Kind, Length, Summary};

#[derive(Deserialize)]
pub(super) struct Snapshot {
    /// None for a user's aggregate.
    pub stat: Option<Stat>,
    pub window: Window,
    /// In nanoseconds.
    pub lateness: Option<i128>,
    pub body: Body,
}

#[derive(Deserialize)]
pub(super) struct Stat {
    pub name: String,
    pub options: Vec<(String, String)>,
    /// The type of the values so far.
    pub kind: Option<Kind>,
    /// Whether rows have a second column.
    pub paired: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Window {
    pub length: Length,
    pub min_periods: Option<u64>,
    pub closed: String,
    pub offset: Option<Length>,
    pub first_row: u64,
    pub nan_policy: String,
    pub zone: Option<String>,
}

#[derive(Deserialize)]
pub(super) enum Body {
    Live(Series),
    Keyed(Keyed),
    Hopping(Hopping),
}

#[derive(Deserialize)]
pub(super) struct Series {
    /// The number of the first item.
    pub start: u64,
    pub items: Vec<Item>,
    /// One for each item, or none for a row window.
    pub times: Vec<i128>,
    pub clock: Option<i128>,
}

#[derive(Deserialize)]
pub(super) struct Keyed {
    /// In the order of their keys.
    pub series: Vec<(Vec<u8>, Series)>,
    pub max_keys: u64,
    pub clock: Option<i128>,
    pub lag: f64,
    pub forgotten: Vec<(u16, i128)>,
    pub counts: Vec<(Vec<u8>, u64)>,
}

#[derive(Deserialize)]
pub(super) struct Hopping {
    pub every: Length,
    /// Panes or rows. Its clock is the earliest time that the next row may have.
    pub series: Series,
    pub current: Option<Item>,
    pub rows: u64,
    pub next_end: Option<i128>,
    pub was_full: bool,
}

/// A row or a pane.
#[derive(Deserialize)]
pub(super) enum Item {
    Missing,
    Nan,
    /// A float, less an integer rounding error.
    Number(f64, i16),
    Pair(f64, i16, f64, i16),
    Text(Vec<u8>),
    /// A user's state, and how many values it stands for.
    State(u64, Vec<u8>),
    Pane {
        rows: u64,
        has_nan: bool,
        summary: Summary,
    },
}

impl From<Snapshot> for v2::Snapshot {
    fn from(Snapshot { stat, window, lateness, body }: Snapshot) -> Self {
        let paired = stat.as_ref().and_then(|stat| stat.paired);
        let columns = paired.map(|paired| 1 + u32::from(paired));
        let rows = Rows {
            columns: columns.unwrap_or(1) as usize,
            has_position: stat
                .as_ref()
                .is_some_and(|stat| matches!(&*stat.name, "argmin" | "argmax")),
            first_row: window.first_row as i64,
            is_late: lateness.is_some(),
        };
        let kinds = vec![stat.as_ref().and_then(|stat| stat.kind); rows.columns];
        let is_own = stat.is_none();
        let keys = |series: Vec<(Vec<u8>, Series)>, latest| {
            let key = |(key, series): (_, Series)| v2::Key {
                key,
                clock: series.clock,
                lag: 0.0,
                is_live: true,
                series: rows.series(series),
            };
            let series: Vec<_> = series.into_iter().map(key).collect();
            let lag = lateness.map_or(0.0, |nanos| (nanos as f64).next_up());
            v2::Keys {
                kinds: kinds.clone(),
                rows: columns.map_or(0, |_| 1),
                series,
                max_keys: u64::MAX,
                latest,
                lag,
                ..Default::default()
            }
        };
        let body = match body {
            Body::Live(series) => {
                let (latest, is_blank) =
                    (series.clock, series.items.is_empty() && series.clock.is_none());
                v2::Body::Live(keys(
                    Vec::from_iter((!is_blank).then_some((Vec::new(), series))),
                    latest,
                ))
            }
            Body::Keyed(Keyed { series, max_keys, clock, lag, forgotten, counts }) => {
                v2::Body::Keyed(v2::Keys {
                    max_keys,
                    lag,
                    freed_buckets: forgotten,
                    counts,
                    ..keys(series, clock)
                })
            }
            Body::Hopping(Hopping { every, series, current, rows: count, next_end, was_full }) => {
                let floor = series.clock;
                let (held, panes) = match current {
                    None if !is_own => (rows.series(series), Vec::new()),
                    _ => {
                        let (start, items) =
                            (count.saturating_sub(1), Vec::from_iter(current.filter(|_| !is_own)));
                        let last = Series {
                            start,
                            times: vec![floor.unwrap_or(0); items.len()],
                            items,
                            clock: None,
                        };
                        let panes = series
                            .times
                            .into_iter()
                            .zip(series.items.into_iter().map(v2::Item::from));
                        (rows.series(last), panes.collect())
                    }
                };
                v2::Body::Hopping(v2::Hopping {
                    every: v2::Every::Fixed(every),
                    kind: kinds[0],
                    held,
                    panes,
                    rows: count,
                    floor,
                    next_end,
                    was_full,
                    first_time: None,
                })
            }
        };
        let Window { length, min_periods, closed, offset, first_row, nan_policy, zone } = window;
        let mut options = vec![
            ("closed".into(), closed),
            ("nan_policy".into(), nan_policy),
            ("first_row".into(), first_row.to_string()),
        ];
        options.extend(min_periods.map(|least| ("min_periods".into(), least.to_string())));
        options.extend(zone.map(|zone| ("tz".into(), zone)));

        let (stat, window) = (
            stat.map(|stat| v2::Stat { name: stat.name, options: stat.options }),
            v2::Window { length, offset, options },
        );
        Self { definition: v2::Definition::Statistic { stat, window, columns }, lateness, body }
    }
}

/// What version 1 leaves to a snapshot's definition to say of its rows.
struct Rows {
    columns: usize,
    has_position: bool,
    first_row: i64,
    is_late: bool,
}

impl Rows {
    /// Version 1 has an item for each row, in order of arrival. Version 2 has one for each cell,
    /// in order of time.
    fn series(&self, Series { start, items, times, .. }: Series) -> v2::Series {
        let (mut rows, mut times) = (Vec::from_iter(items.into_iter().enumerate()), times);
        let newest = rows.len().saturating_sub(1);
        if self.is_late && times.len() == rows.len() {
            rows.sort_by_key(|&(index, _)| times[index]);
            times.sort_unstable();
        }
        let current = rows.iter().rev().position(|&(index, _)| index == newest).unwrap_or(0) as u64;
        let mut series = v2::Series { start, current, times, ..Default::default() };
        for (index, item) in rows {
            let mut position = (start as i64).wrapping_add(index as i64);
            let (first, second) = match item {
                Item::Pair(x, error, count, _) if self.has_position => {
                    position = (count as i64).wrapping_sub(1).wrapping_sub(self.first_row);
                    (v2::Item::Number(x, error.into()), v2::Item::Missing)
                }
                Item::Pair(x, x_error, y, y_error) => {
                    (v2::Item::Number(x, x_error.into()), v2::Item::Number(y, y_error.into()))
                }
                Item::Missing => (v2::Item::Missing, v2::Item::Missing),
                Item::Nan => (v2::Item::Nan, v2::Item::Nan),
                one => (one.into(), v2::Item::Number(0.0, 0)),
            };
            series.positions.extend(self.has_position.then_some(position));
            series.items.extend([first, second].into_iter().take(self.columns));
        }
        series
    }
}

impl From<Item> for v2::Item {
    fn from(item: Item) -> Self {
        match item {
            Item::Missing => Self::Missing,
            Item::Nan | Item::Pair(..) => Self::Nan,
            Item::Number(value, error) => Self::Number(value, error.into()),
            Item::Text(text) => Self::Text(text),
            Item::State(count, state) => Self::State(count, state),
            Item::Pane { rows, has_nan, summary } => {
                Self::Pane(Box::new(v2::Pane { rows, has_nan, summary, text: None }))
            }
        }
    }
}
