//! Timestamps, and the parts of timestamps and durations.

use std::fmt;
use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use plimsoll_core::go::duration::SECOND;

use super::{Arguments, Row, ok};
use crate::Failure;
use crate::cost::CostFormula::Unit;
use crate::value::{CelValue, EvalResult};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The years 1 to 9999.
const UNIX_SECONDS: RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;

macro_rules! table {
    ($($name:literal => $part:expr),*; $($row:expr),* $(,)?) => {&[
        $(Row(concat!("timestamp:", $name, "() int"), Unit, |a| part(a, $part)),
          Row(concat!("timestamp:", $name, "(string) int"), Unit, |a| part(a, $part)),)*
        $($row),*
    ]};
}

pub const STANDARD: &[Row] = table![
    "getFullYear" => |time| time.year(),
    "getMonth" => |time| i16::from(time.month()) - 1,
    "getDate" => |time| time.day().into(),
    "getDayOfMonth" => |time| i16::from(time.day()) - 1,
    "getDayOfYear" => |time| time.day_of_year() - 1,
    "getDayOfWeek" => |time| time.weekday().to_sunday_zero_offset().into(),
    "getHours" => |time| time.hour().into(),
    "getMinutes" => |time| time.minute().into(),
    "getSeconds" => |time| time.second().into(),
    "getMilliseconds" => |time| time.millisecond();
    Row("duration:getHours() int", Unit, |a| ok(a.duration(0)? / (3600 * SECOND))),
    Row("duration:getMinutes() int", Unit, |a| ok(a.duration(0)? / (60 * SECOND))),
    Row("duration:getSeconds() int", Unit, |a| ok(a.duration(0)? / SECOND)),
    Row("duration:getMilliseconds() int", Unit, |a| ok(a.duration(0)? / 1_000_000)),
    Row("+(timestamp, duration) timestamp", Unit, |a| a.timestamp(0)?.plus((*a.duration(1)?).into())),
    Row("+(duration, timestamp) timestamp", Unit, |a| a.timestamp(1)?.plus((*a.duration(0)?).into())),
    Row("-(timestamp, duration) timestamp", Unit, |a| a.timestamp(0)?.plus(-i128::from(*a.duration(1)?))),
    Row("-(timestamp, timestamp) duration", Unit, |a| {
        let difference = a.timestamp(0)?.unix_nanoseconds() - a.timestamp(1)?.unix_nanoseconds();
        difference.try_into().map(CelValue::Duration).map_err(|_| Failure::new("the duration is out of range"))
    }),
];

/// An instant, with the offset from UTC in which it was written.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    since_epoch: SignedDuration,
    offset_minutes: i32,
}

impl Timestamp {
    pub const EPOCH: Self = Self { since_epoch: SignedDuration::ZERO, offset_minutes: 0 };

    /// RFC 3339 as Go reads it: capital `T` and `Z`, no leap second, and a comma is as good as a point.
    pub fn parse(text: &str) -> Option<Self> {
        let (date, rest) = text.split_once('T')?;
        let (time, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        let (time, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));
        let [year, month, day] = numbers(date, '-', [4, 2, 2])?;
        let [hour, minute, second] = numbers(time, ':', [2, 2, 2]).or_else(|| numbers(time, ':', [1, 2, 2]))?;
        let is_fraction = !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
        let nanoseconds = format!("{fraction:0<9.9}").parse().ok().filter(|_| is_fraction)?;
        let offset_minutes = match zone.split_at(1) {
            ("Z", "") => 0,
            (sign @ ("+" | "-"), offset) => {
                let [hours, minutes] = numbers(offset, ':', [2, 2]).filter(|[h, m]| *h <= 24 && *m <= 60)?;
                i32::from(hours * 60 + minutes) * if sign == "-" { -1 } else { 1 }
            }
            _ => return None,
        };
        let local =
            DateTime::new(year, month as i8, day as i8, hour as i8, minute as i8, second as i8, nanoseconds).ok()?;
        let since_epoch = local.duration_since(EPOCH) - SignedDuration::from_mins(offset_minutes.into());
        Some(Self { since_epoch, offset_minutes })
    }

    pub fn unix_nanoseconds(self) -> i128 {
        self.since_epoch.as_nanos()
    }

    pub fn plus<'a>(self, nanoseconds: i128) -> EvalResult<'a> {
        let (total, second) = (self.unix_nanoseconds() + nanoseconds, i128::from(SECOND));
        if !UNIX_SECONDS.contains(&total.div_euclid(second)) {
            return Err(out_of_range());
        }
        let since_epoch = SignedDuration::new((total / second) as i64, (total % second) as i32);
        Ok(CelValue::Timestamp(Self { since_epoch, ..self }))
    }

    fn local(self, offset_seconds: i64) -> Option<DateTime> {
        EPOCH.checked_add(self.since_epoch.checked_add(SignedDuration::from_secs(offset_seconds))?).ok()
    }

    /// The offset in seconds of a zone's name, or of `+05:30`, at this instant.
    fn offset_in(self, zone: &str) -> Option<i64> {
        if let Some((hours, minutes)) = zone.split_once(':') {
            let (hours, minutes) = (i64::from(hours.parse::<i16>().ok()?), i64::from(minutes.parse::<i16>().ok()?));
            return Some(60 * (60 * hours + if zone.starts_with('-') { -minutes } else { minutes }));
        }
        let zone = if matches!(zone, "" | "UTC" | "Local") { TimeZone::UTC } else { TimeZone::get(zone).ok()? };
        Some(zone.to_offset(jiff::Timestamp::from_duration(self.since_epoch).ok()?).seconds().into())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let local = self.local(i64::from(self.offset_minutes) * 60).unwrap_or(DateTime::MAX);
        let (hours, minutes) = (self.offset_minutes.abs() / 60, self.offset_minutes.abs() % 60);
        match self.offset_minutes {
            0 => write!(f, "{local}Z"),
            1.. => write!(f, "{local}+{hours:02}:{minutes:02}"),
            _ => write!(f, "{local}-{hours:02}:{minutes:02}"),
        }
    }
}

fn out_of_range() -> Failure {
    Failure::new("the timestamp is out of range")
}

/// Numbers of exactly these widths, with a separator between them.
fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[i16; N]> {
    let fits = |(index, part): (usize, &str)| {
        part.parse().ok().filter(|_| widths.get(index) == Some(&part.len()) && !part.starts_with(['+', '-']))
    };
    text.split(separator).enumerate().map(fits).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn part<'a>(a: &Arguments<'a, '_>, pick: fn(DateTime) -> i16) -> EvalResult<'a> {
    let time = a.timestamp(0)?;
    let offset =
        a.text(1).map_or(Some(0), |zone| time.offset_in(zone)).ok_or_else(|| Failure::new("unknown time zone"))?;
    ok(i64::from(pick(time.local(offset).ok_or_else(out_of_range)?)))
}
