//! Reads a date by one of Go's layouts.

use jiff::tz::{Offset, TimeZone};
use jiff::{ZonedDateTime, civil};

use super::layout;
use super::layout::{LayoutToken, MONTHS, WEEKDAYS};

/// `local` gives the zone of a date that names none.
pub fn parse(layout: &str, text: &str, local: &dyn Fn() -> TimeZone) -> Option<ZonedDateTime> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut tokens = layout::tokens(layout).peekable();
    while let Some(token) = tokens.next() {
        match token {
            LayoutToken::Text(' ') => {
                while tokens.next_if(|next| matches!(next, LayoutToken::Text(' '))).is_some() {}
                reader.rest =
                    if reader.rest.is_empty() { "" } else { reader.rest.strip_prefix(' ')?.trim_start_matches(' ') };
            }
            LayoutToken::Text(c) => reader.rest = reader.rest.strip_prefix(c)?,
            LayoutToken::Fraction(fraction) if fraction.ends_with('9') => _ = reader.fraction(usize::MAX),
            LayoutToken::Fraction(fraction) => {
                (reader.fraction(fraction.len() - 1) == fraction.len() - 1).then_some(())?
            }
            LayoutToken::Field(field) => {
                reader.field(field)?;
                // Seconds may have a fraction that the layout does not mention.
                if matches!(field, "5" | "05") && !matches!(tokens.peek(), Some(LayoutToken::Fraction(_))) {
                    reader.fraction(usize::MAX);
                }
            }
        }
    }
    reader.finish(local)
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    hour: i32,
    minute: i32,
    second: i32,
    nanosecond: i32,
    is_afternoon: Option<bool>,
    /// `Some(None)` is a literal `Z`.
    offset: Option<Option<i32>>,
    abbreviation: Option<&'a str>,
}

impl<'a> Reader<'a> {
    fn field(&mut self, field: &str) -> Option<()> {
        let least = field.len();
        match field {
            "January" | "Jan" => self.month = Some(self.name(&MONTHS, least)? as i32 + 1),
            "Monday" | "Mon" => _ = self.name(&WEEKDAYS, least)?,
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|year| year + if year >= 69 { 1900 } else { 2000 })?,
            "1" | "01" => self.month = Some(self.number(least, 2)?),
            "2" | "02" => self.day = Some(self.number(least, 2)?),
            "_2" => self.day = Some(self.padded(2)?),
            "002" => self.day_of_year = Some(self.number(3, 3)?),
            "__2" => self.day_of_year = Some(self.padded(3)?),
            "15" => self.hour = self.number(1, 2)?,
            "3" | "03" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "4" | "04" => self.minute = self.number(least, 2)?,
            "5" | "05" => self.second = self.number(least, 2)?,
            "PM" | "pm" => {
                let half = self.take(2)?;
                (half == field || half == if field == "PM" { "AM" } else { "am" }).then_some(())?;
                self.is_afternoon = Some(half == field);
            }
            "MST" => {
                let capitals = self.rest.bytes().take_while(u8::is_ascii_uppercase).count();
                let length = if self.rest.starts_with("UTC") { 3 } else { capitals };
                self.abbreviation = Some(
                    self.take(length).filter(|name| length == 3 || matches!(length, 4 | 5) && name.ends_with('T'))?,
                );
            }
            _ if field.starts_with('Z') && self.rest.starts_with('Z') => self.offset = self.take(1).map(|_| None),
            _ => self.offset = Some(Some(self.offset(field)?)),
        }
        Some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        self.take(length).filter(|_| length >= least)?.parse().ok()
    }

    fn padded(&mut self, width: usize) -> Option<i32> {
        self.take(self.rest.bytes().take(width - 1).take_while(|byte| *byte == b' ').count())?;
        self.number(1, width)
    }

    /// The index of a name, in any case; a field of three letters takes its first three.
    fn name(&mut self, names: &[&str], field_length: usize) -> Option<usize> {
        let spelt = |name: &str| if field_length == 3 { 3 } else { name.len() };
        let index = names.iter().position(|name| {
            self.rest.get(..spelt(name)).is_some_and(|text| text.eq_ignore_ascii_case(&name[..spelt(name)]))
        })?;
        self.take(spelt(names[index])).map(|_| index)
    }

    /// Reads a fraction of a second if there is one, and gives the number of its digits.
    fn fraction(&mut self, most: usize) -> usize {
        let digits = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let length = digits.bytes().take(most).take_while(u8::is_ascii_digit).count();
        if length > 0 {
            self.nanosecond = format!("{:0<9}", &digits[..length.min(9)]).parse().unwrap_or(0);
            self.rest = &digits[length..];
        }
        length
    }

    fn offset(&mut self, field: &str) -> Option<i32> {
        let sign = self.take(1).filter(|sign| matches!(*sign, "+" | "-"))?;
        let (separator, parts) = layout::offset_shape(field);
        let mut seconds = 3600 * self.number(2, 2).filter(|hours| *hours <= 24)?;
        for unit in [60, 1].into_iter().take(parts - 1) {
            self.rest = self.rest.strip_prefix(separator)?;
            seconds += unit * self.number(2, 2).filter(|count| *count <= 60)?;
        }
        Some(if sign == "-" { -seconds } else { seconds })
    }

    fn finish(self, local: &dyn Fn() -> TimeZone) -> Option<ZonedDateTime> {
        let small = |number: i32| i8::try_from(number).ok();
        let mut date = civil::Date::new(
            self.year.try_into().ok()?,
            small(self.month.unwrap_or(1))?,
            small(self.day.unwrap_or(1))?,
        )
        .ok()?;
        if let Some(day_of_year) = self.day_of_year {
            date = date.with().day_of_year(day_of_year.try_into().ok()?).build().ok()?;
            let agrees = |given: Option<i32>, actual: i8| given.is_none_or(|given| given == i32::from(actual));
            (agrees(self.month, date.month()) && agrees(self.day, date.day())).then_some(())?;
        }
        let hour = match self.is_afternoon {
            Some(true) if self.hour < 12 => self.hour + 12,
            Some(false) if self.hour == 12 => 0,
            _ => self.hour,
        };
        let time = date.to_datetime(
            civil::Time::new(small(hour)?, small(self.minute)?, small(self.second)?, self.nanosecond).ok()?,
        );
        let (offset, name) = match (self.offset, self.abbreviation) {
            _ if !self.rest.is_empty() => return None,
            (Some(None), _) | (_, Some("UTC")) => return time.to_zoned_datetime(TimeZone::UTC).ok(),
            (None, None) => return time.to_zoned_datetime(local()).ok(),
            (Some(Some(seconds)), name) => (Some(Offset::from_seconds(seconds).ok()?), name),
            (None, name) => (offset_named(name?, &local(), date.year()), name),
        };
        // An abbreviation that the local zone does not use says nothing of the offset, so Go takes 0.
        let named = time.to_zoned_datetime(named_zone(name, offset.unwrap_or(Offset::UTC).seconds())?).ok()?;
        let in_local = named.with_time_zone(local());
        let is_local = offset.is_some() && (self.offset.is_none() || in_local.offset() == named.offset());
        Some(if is_local { in_local } else { named })
    }
}

/// The offset that a zone calls `name`, in winter or in summer.
fn offset_named(name: &str, zone: &TimeZone, year: i16) -> Option<Offset> {
    let mut winter_and_summer = [1, 7]
        .into_iter()
        .filter_map(|month| civil::Date::new(year, month, 1).ok()?.to_zoned_datetime(zone.clone()).ok());
    winter_and_summer.find(|time| layout::format(time, "MST") == name).map(|time| time.offset())
}

/// A zone with no name goes by its offset.
fn named_zone(name: Option<&str>, offset: i32) -> Option<TimeZone> {
    let [hours, minutes, seconds] = [offset.abs() / 3600, offset.abs() / 60 % 60, offset.abs() % 60];
    // POSIX counts westwards.
    let (sign, posix_sign) = if offset < 0 { ('-', '+') } else { ('+', '-') };
    let name = name.map_or_else(|| format!("{sign}{hours:02}{minutes:02}"), str::to_owned);
    TimeZone::posix(&format!("<{name}>{posix_sign}{hours}:{minutes:02}:{seconds:02}")).ok()
}
