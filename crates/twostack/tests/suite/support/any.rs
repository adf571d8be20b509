//! The three kinds of window that have snapshots, behind one interface.

use twostack::live::{HoppingWindow, KeyedWindow, LiveWindow, Row};
use twostack::{Result, Stat, Time, Value};

#[derive(Debug)]
pub enum AnyWindow {
    Live(Box<LiveWindow>),
    Keyed(Box<KeyedWindow>),
    Hopping(Box<HoppingWindow>),
}

impl AnyWindow {
    /// Restores a snapshot of the kind that `name` starts with.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(match name.split('-').next() {
            Some("keyed") => Self::Keyed(KeyedWindow::from_bytes(bytes)?.into()),
            Some("hopping") => Self::Hopping(HoppingWindow::from_bytes(bytes)?.into()),
            _ => Self::Live(LiveWindow::from_bytes(bytes)?.into()),
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Live(live) => live.to_bytes(),
            Self::Keyed(keyed) => keyed.to_bytes(),
            Self::Hopping(hopping) => hopping.to_bytes(),
        }
    }

    pub fn stat(&self) -> &Stat {
        match self {
            Self::Live(live) => live.stat(),
            Self::Keyed(keyed) => keyed.stat(),
            Self::Hopping(hopping) => hopping.stat(),
        }
    }

    pub fn push(&mut self, key: u8, row: Row) -> Result<Vec<Value>> {
        Ok(match self {
            Self::Live(live) => vec![live.push(row)?],
            Self::Keyed(keyed) => vec![keyed.push(&[key], row)?],
            Self::Hopping(hopping) => hopping.push(row)?.into_iter().map(|hop| hop.1).collect(),
        })
    }

    /// Moves to `time`, and evaluates.
    pub fn advance(&mut self, time: Time) -> Result<()> {
        match self {
            Self::Live(live) => live.advance(time).map(|()| _ = live.eval()),
            Self::Keyed(keyed) => keyed.advance(time).map(|()| _ = keyed.eval(&[0])),
            Self::Hopping(hopping) => hopping.advance(time).map(drop),
        }
    }
}
