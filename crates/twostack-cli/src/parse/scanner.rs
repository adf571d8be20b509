//! The pieces of a written time, taken one after another.

use jiff::civil::Date;

use super::time::Order;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// The text not yet read.
pub struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    pub fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first()?;
        any_of.iter().find(|&byte| byte == first)?;
        self.0 = rest;
        Some(*first)
    }

    #[inline]
    pub fn take_while(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        self.0 = rest;
        taken
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.0.split_at_checked(word.len());
        let found = found.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    pub fn spaces(&mut self) -> bool {
        !self.take_while(|&byte| byte == b' ').is_empty() || self.eat_word("\u{202f}")
    }

    #[inline]
    pub fn number(&mut self, fewest: usize, most: usize) -> Option<u64> {
        let (mut value, mut count) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(count).filter(|_| count < most) {
            (value, count) = (value * 10 + u64::from(digit - b'0'), count + 1);
        }
        self.0 = &self.0[count..];
        (count >= fewest).then_some(value)
    }

    /// Takes one of `names`, or its first three letters or more, and gives its place from 1.
    fn name(&mut self, names: &str) -> Option<u64> {
        let mut ahead = Scanner(self.0);
        let word = ahead.take_while(u8::is_ascii_alphabetic);
        let fits = |name: &str| {
            name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        (word.len() >= 3).then_some(())?;
        let index = names.split(' ').position(fits)?;
        self.0 = ahead.0;
        Some(index as u64 + 1)
    }

    fn year(&mut self, may_be_short: bool) -> Option<u64> {
        let before = self.0.len();
        let year = self.number(2, 4)?;
        match before - self.0.len() {
            4 => Some(year),
            2 if may_be_short => Some(year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }

    pub fn date(&mut self, order: Order, stated: bool) -> Option<Date> {
        let date = |year: u64, month: u64, day: u64| {
            Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
        };
        if !self.0.first()?.is_ascii_digit() {
            if self.name(WEEKDAYS).is_some() {
                self.take_while(|byte| b", ".contains(byte));
            }
            if let Some(month) = self.name(MONTHS) {
                self.take_while(|byte| b". ".contains(byte));
                let day = self.number(1, 2)?;
                self.eat(b", ")?;
                self.spaces();
                return date(self.year(stated)?, month, day);
            }
        }
        let before = self.0.len();
        let first = self.number(1, 8)?;
        let digits = before - self.0.len();
        if digits == 8 {
            return date(first / 10_000, first / 100 % 100, first % 100);
        }
        let separator = self.eat(b"-/. ")?;
        let (second, named) = match self.number(1, 2) {
            Some(number) => (number, false),
            None => (self.name(MONTHS)?, true),
        };
        self.eat(&[separator]).filter(|_| named || separator != b' ')?;
        let day_first = named || order == Order::DayFirst || separator == b'.' && !stated;
        match digits {
            4 => date(first, second, self.number(1, 2)?),
            1 | 2 if day_first => date(self.year(stated)?, second, first),
            1 | 2 => date(self.year(stated)?, first, second),
            _ => None,
        }
    }

    /// A year and a month in either order, or a year and a quarter.
    pub fn month_of_year(&mut self) -> Option<Date> {
        let (year, month) = if self.0.get(..4)?.iter().all(u8::is_ascii_digit) {
            let year = self.year(false)?;
            let parted = self.eat(b"-/ ").is_some();
            let month = match self.name(MONTHS) {
                Some(month) => month,
                None if self.eat(b"Qq").is_some() => (3 * self.number(1, 1)?).checked_sub(2)?,
                None if self.eat(b"Mm").is_some() || parted => self.number(1, 2)?,
                None => return None,
            };
            (year, month)
        } else {
            let month = self.name(MONTHS).or_else(|| self.number(1, 2))?;
            (!self.take_while(|byte| b"-/., ".contains(byte)).is_empty()).then_some(())?;
            (self.year(false)?, month)
        };
        Date::new(year.try_into().ok()?, month.try_into().ok()?, 1).ok()
    }

    /// The name of a month and a day in it.
    pub fn day_in(&mut self, year: i16) -> Option<Date> {
        let month = self.name(MONTHS)?;
        self.spaces();
        Date::new(year, month.try_into().ok()?, self.number(1, 2)?.try_into().ok()?).ok()
    }

    /// The nanoseconds after a decimal mark, or 0 if there is no mark.
    #[inline]
    pub fn fraction(&mut self) -> Option<u64> {
        if self.eat(b".,").is_none() {
            return Some(0);
        }
        let digits = self.take_while(u8::is_ascii_digit);
        let kept = digits.len().min(9);
        Some(Scanner(digits).number(1, kept)? * 10_u64.pow(9 - kept as u32))
    }

    pub fn time_of_day(&mut self) -> Option<i128> {
        let mut hour = self.number(1, 2)?;
        // Dots may stand for the colons, if both are there: `10.30` may be a decimal.
        let separator = if let [b'.', _, _, b'.', ..] = self.0 { b"." } else { b":" };
        let colons = self.eat(separator).is_some();
        let minute = self.number(2, 2)?;
        let (mut second, mut fraction) = (0, 0);
        let more = self.0.first().is_some_and(u8::is_ascii_digit);
        if if colons { self.eat(separator).is_some() } else { more } {
            second = self.number(2, 2)?;
            fraction = self.fraction()?;
        }
        if !self.0.is_empty() {
            self.spaces();
            let afternoon = self.eat_word("pm");
            if afternoon || self.eat_word("am") {
                (1..=12).contains(&hour).then_some(())?;
                hour = hour % 12 + if afternoon { 12 } else { 0 };
                self.spaces();
            }
        }
        if second == 60 {
            // A leap second stays between its neighbours.
            (second, fraction) = (59, 999_999_999);
        }
        let midnight = (hour, minute, second, fraction) == (24, 0, 0, 0);
        let nanos = (hour * 3600 + minute * 60 + second) * 1_000_000_000 + fraction;
        (midnight || hour < 24 && minute < 60 && second < 60).then_some(nanos.into())
    }

    fn bracketed_zone(&mut self) {
        if self.0.starts_with(b"[") && self.0.ends_with(b"]") {
            self.0 = &[];
        }
    }

    /// Seconds east of UTC.
    pub fn offset(&mut self) -> Option<i128> {
        let utc = self.eat_word("z") || self.eat_word("utc") || self.eat_word("gmt");
        let Some(sign) = self.eat(b"+-") else {
            self.bracketed_zone();
            return utc.then_some(0);
        };
        let hours = self.number(2, 2).filter(|&hours| hours < 24)?;
        let more = self.eat(b":").is_some() || self.0.first().is_some_and(u8::is_ascii_digit);
        let minutes = if more { self.number(2, 2).filter(|&minutes| minutes < 60)? } else { 0 };
        // The name of the zone adds nothing to its offset.
        if self.spaces() {
            self.take_while(u8::is_ascii_uppercase);
        } else {
            self.bracketed_zone();
        }
        let seconds = i128::from(hours * 3600 + minutes * 60);
        Some(if sign == b'-' { -seconds } else { seconds })
    }
}
