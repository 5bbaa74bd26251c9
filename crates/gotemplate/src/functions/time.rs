//! Dates and durations.

mod layout;
mod read;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil};
use plimsoll_core::go::duration;
use plimsoll_core::go::duration::SECOND;

pub use self::read::parse;
use super::Param::{Any, Int, Integer, Str, Struct as Of};
use super::{Call, Function, GoStruct, GoType, GoValue, Result, numbers, types};

pub const RFC_3339: &str = "2006-01-02T15:04:05.999999999Z07:00";
const HTML_DATE: &str = "2006-01-02";
const FORMATTING_STEPS: usize = 16;

const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

pub static FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |call| Ok(value(now(call).to_zoned_datetime(call.engine.host.local_time_zone())))),
    Function::new("date", &[Str, Any], |call| format_in(call, call.text(0), call.value(1), "Local")),
    Function::new("dateInZone", &[Str, Any, Str], |call| format_in(call, call.text(0), call.value(1), call.text(2))),
    Function::new("date_in_zone", &[Str, Any, Str], |call| format_in(call, call.text(0), call.value(1), call.text(2))),
    Function::new("htmlDate", &[Any], |call| format_in(call, HTML_DATE, call.value(0), "Local")),
    Function::new("htmlDateInZone", &[Any, Str], |call| format_in(call, HTML_DATE, call.value(0), call.text(1))),
    Function::new("dateModify", &[Str, Of(&TIME)], |call| modify(call).or_else(|_| Ok(call.value(1).clone()))),
    Function::new("date_modify", &[Str, Of(&TIME)], |call| modify(call).or_else(|_| Ok(call.value(1).clone()))),
    Function::new("mustDateModify", &[Str, Of(&TIME)], modify),
    Function::new("must_date_modify", &[Str, Of(&TIME)], modify),
    Function::new("toDate", &[Str, Str], |call| Ok(value(to_date(call)?.unwrap_or_else(zero)))),
    Function::new("mustToDate", &[Str, Str], |call| {
        let mismatch = || {
            call.error("got a date that does not fit the layout")
                .help("a layout spells the moment 2006-01-02T15:04:05Z07:00")
        };
        to_date(call)?.map(value).ok_or_else(mismatch)
    }),
    Function::new("unixEpoch", &[Of(&TIME)], |call| Ok(unix(&argument(call, 0), SECOND).to_string().into())),
    Function::new("ago", &[Any], |call| {
        Ok(duration::format(round(between(to_timestamp(call, call.value(0))?, now(call)), SECOND)).into())
    }),
    Function::new("duration", &[Any], |call| {
        let seconds = match call.value(0) {
            GoValue::Int(seconds, ty) if *ty == &types::INT64 => *seconds,
            _ => numbers::saturating_parse(call.text(0)),
        };
        Ok(duration::format(seconds.wrapping_mul(SECOND)).into())
    }),
    Function::new("durationRound", &[Any], largest_unit),
];

pub static TIME: GoType = GoType {
    methods: TIME_METHODS,
    display: Some(|time| layout::format(&zoned(time), "2006-01-02 15:04:05.999999999 -0700 MST")),
    marshal: Some(|time| layout::format(&zoned(time), RFC_3339)),
    ..GoType::named("time.Time")
};

static TIME_METHODS: &[Function] = &[
    STRING,
    Function::new("Format", &[Str], |call| format(call, &this(call), call.text(0))),
    Function::new("Year", &[], |call| Ok(GoValue::int(this(call).year().into()))),
    Function::new("Month", &[], |call| Ok(GoValue::Int(this(call).month().into(), &MONTH))),
    Function::new("Day", &[], |call| Ok(GoValue::int(this(call).day().into()))),
    Function::new("Hour", &[], |call| Ok(GoValue::int(this(call).hour().into()))),
    Function::new("Minute", &[], |call| Ok(GoValue::int(this(call).minute().into()))),
    Function::new("Second", &[], |call| Ok(GoValue::int(this(call).second().into()))),
    Function::new("Nanosecond", &[], |call| Ok(GoValue::int(this(call).subsec_nanosecond().into()))),
    Function::new("YearDay", &[], |call| Ok(GoValue::int(this(call).day_of_year().into()))),
    Function::new("Weekday", &[], |call| {
        Ok(GoValue::Int(this(call).weekday().to_sunday_zero_offset().into(), &WEEKDAY))
    }),
    Function::new("Unix", &[], |call| Ok(GoValue::int64(unix(&this(call), SECOND)))),
    Function::new("UnixMilli", &[], |call| Ok(GoValue::int64(unix(&this(call), 1_000_000)))),
    Function::new("UnixMicro", &[], |call| Ok(GoValue::int64(unix(&this(call), 1_000)))),
    Function::new("UnixNano", &[], |call| Ok(GoValue::int64(unix(&this(call), 1)))),
    Function::new("UTC", &[], |call| Ok(value(this(call).with_time_zone(TimeZone::UTC)))),
    Function::new("Local", &[], |call| Ok(value(this(call).with_time_zone(call.engine.host.local_time_zone())))),
    Function::new("IsZero", &[], |call| Ok((this(call) == zero()).into())),
    Function::new("Before", &[Of(&TIME)], |call| Ok((this(call) < argument(call, 0)).into())),
    Function::new("After", &[Of(&TIME)], |call| Ok((this(call) > argument(call, 0)).into())),
    Function::new("Equal", &[Of(&TIME)], |call| Ok((this(call) == argument(call, 0)).into())),
    Function::new("Compare", &[Of(&TIME)], |call| Ok(GoValue::int(this(call).cmp(&argument(call, 0)) as i64))),
    Function::new("Sub", &[Of(&TIME)], |call| {
        Ok(GoValue::Int(between(argument(call, 0).timestamp(), this(call).timestamp()), &DURATION))
    }),
    Function::new("Add", &[Integer(&DURATION)], |call| add(call, &this(call), call.int(0))),
    Function::new("AddDate", &[Int, Int, Int], |call| {
        add_date(&this(call), [0, 1, 2].map(|index| call.int(index))).ok_or_else(|| out_of_range(call))
    }),
    Function::new("Truncate", &[Integer(&DURATION)], |call| add(call, &this(call), -past_multiple(call))),
    Function::new("Round", &[Integer(&DURATION)], |call| {
        let past = past_multiple(call);
        add(call, &this(call), if past == 0 || past < call.int(0) - past { -past } else { call.int(0) - past })
    }),
];

static DURATION: GoType = GoType {
    integer_kind: "int64",
    display: Some(|value| duration::format(number(value))),
    methods: &[
        STRING,
        Function::new("Hours", &[], |call| Ok(fractional(call, HOUR))),
        Function::new("Minutes", &[], |call| Ok(fractional(call, MINUTE))),
        Function::new("Seconds", &[], |call| Ok(fractional(call, SECOND))),
        Function::new("Milliseconds", &[], |call| Ok(GoValue::int64(number(call.receiver) / 1_000_000))),
        Function::new("Microseconds", &[], |call| Ok(GoValue::int64(number(call.receiver) / 1_000))),
        Function::new("Nanoseconds", &[], |call| Ok(GoValue::int64(number(call.receiver)))),
        Function::new("Abs", &[], |call| Ok(GoValue::Int(number(call.receiver).saturating_abs(), &DURATION))),
        Function::new("Round", &[Integer(&DURATION)], |call| {
            Ok(GoValue::Int(round(number(call.receiver), call.int(0)), &DURATION))
        }),
        Function::new("Truncate", &[Integer(&DURATION)], |call| {
            Ok(GoValue::Int(number(call.receiver) - number(call.receiver) % call.int(0).max(1), &DURATION))
        }),
    ],
    ..GoType::named("time.Duration")
};

static MONTH: GoType = GoType {
    integer_kind: "int",
    display: Some(|month| name(&layout::MONTHS, number(month) - 1)),
    methods: &[STRING],
    ..GoType::named("time.Month")
};

static WEEKDAY: GoType = GoType {
    integer_kind: "int",
    display: Some(|day| name(&layout::WEEKDAYS, number(day))),
    methods: &[STRING],
    ..GoType::named("time.Weekday")
};

const STRING: Function = Function::new("String", &[], |call| Ok(call.stringify(call.receiver)?.into()));

fn name(names: &[&str], index: i64) -> String {
    usize::try_from(index).ok().and_then(|index| names.get(index)).copied().unwrap_or_default().to_owned()
}

pub fn value(time: ZonedDateTime) -> GoValue {
    GoStruct::new(&TIME, []).with_state(time).into()
}

/// Go's zero time, which `toDate` gives for text that it cannot read.
fn zero() -> ZonedDateTime {
    civil::date(1, 1, 1).to_zoned_datetime(TimeZone::UTC).unwrap_or_default()
}

fn zoned(time: &GoValue) -> ZonedDateTime {
    time.state().cloned().unwrap_or_else(zero)
}

fn this(call: &Call) -> ZonedDateTime {
    zoned(call.receiver)
}

fn argument(call: &Call, index: usize) -> ZonedDateTime {
    call.depend_on(call.value(index).volatile());
    zoned(call.value(index))
}

fn number(value: &GoValue) -> i64 {
    if let GoValue::Int(number, _) = value { *number } else { 0 }
}

pub fn now(call: &Call) -> Timestamp {
    call.mark_volatile();
    call.engine.host.now()
}

/// A time, or seconds since 1970. Sprig takes anything else, even a float, for the present.
fn to_timestamp(call: &Call, value: &GoValue) -> Result<Timestamp> {
    call.depend_on(value.volatile());
    match value {
        GoValue::Int(seconds, ty) if [&types::INT, &types::INT64].contains(ty) => {
            Timestamp::from_second(*seconds).map_err(|_| out_of_range(call))
        }
        _ => Ok(value.state().map_or_else(|| now(call), ZonedDateTime::timestamp)),
    }
}

fn out_of_range(call: &Call) -> plimsoll_core::diagnostic::Diagnostic {
    call.error("reached a date outside the years -9999 to 9999").help("a number is read as seconds since 1970")
}

fn format(call: &Call, time: &ZonedDateTime, layout: &str) -> Result<GoValue> {
    call.spend(FORMATTING_STEPS + 2 * layout.len())?;
    Ok(layout::format(time, layout).into())
}

fn to_date(call: &Call) -> Result<Option<ZonedDateTime>> {
    call.spend(FORMATTING_STEPS + 2 * call.text(0).len())?;
    Ok(parse(call.text(0), call.text(1), &|| call.engine.host.local_time_zone()))
}

fn format_in(call: &Call, layout: &str, time: &GoValue, zone: &str) -> Result<GoValue> {
    let named = || call.engine.host.time_zone(zone).unwrap_or(TimeZone::UTC);
    format(
        call,
        &to_timestamp(call, time)?.to_zoned_datetime(if zone == "Local" {
            call.engine.host.local_time_zone()
        } else {
            named()
        }),
        layout,
    )
}

fn modify(call: &Call) -> Result<GoValue> {
    let change = duration::parse(call.text(0))
        .map_err(|_| call.error("got an invalid duration").help("write one such as `-1.5h`; there is no `d`"))?;
    add(call, &argument(call, 1), change)
}

fn add(call: &Call, time: &ZonedDateTime, nanoseconds: i64) -> Result<GoValue> {
    time.checked_add(SignedDuration::from_nanos(nanoseconds)).map(value).map_err(|_| out_of_range(call))
}

/// As in Go, a day past the end of its month runs into the next.
fn add_date(time: &ZonedDateTime, [years, months, days]: [i64; 3]) -> Option<GoValue> {
    let months = jiff::Span::new().try_months(years.checked_mul(12)?.checked_add(months)?).ok()?;
    let days = jiff::Span::new().try_days(days.checked_add(i64::from(time.day()) - 1)?).ok()?;
    let moved = time.datetime().first_of_month().checked_add(months).ok()?.checked_add(days).ok()?;
    moved.to_zoned_datetime(time.time_zone().clone()).ok().map(value)
}

fn unix(time: &ZonedDateTime, unit: i64) -> i64 {
    time.timestamp().as_nanosecond().div_euclid(unit.into()) as i64
}

fn between(start: Timestamp, end: Timestamp) -> i64 {
    saturate(end.as_nanosecond() - start.as_nanosecond())
}

fn saturate(nanoseconds: i128) -> i64 {
    nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// How far the receiver is past a multiple of the argument, counting from the zero time.
fn past_multiple(call: &Call) -> i64 {
    (this(call).timestamp().as_nanosecond() - zero().timestamp().as_nanosecond()).rem_euclid(call.int(0).max(1).into())
        as i64
}

/// Rounds half away from zero.
fn round(nanoseconds: i64, unit: i64) -> i64 {
    let (nanoseconds, unit) = (i128::from(nanoseconds), i128::from(unit.max(1)));
    saturate((nanoseconds.abs() + unit / 2) / unit * unit * nanoseconds.signum())
}

fn fractional(call: &Call, unit: i64) -> GoValue {
    let nanoseconds = number(call.receiver);
    ((nanoseconds / unit) as f64 + (nanoseconds % unit) as f64 / unit as f64).into()
}

/// `2h10m` is `2h`.
fn largest_unit(call: &Call) -> Result<GoValue> {
    const UNITS: [(i64, &str); 6] =
        [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let length = match call.value(0) {
        GoValue::Int(nanoseconds, ty) if *ty == &types::INT64 => *nanoseconds,
        time if time.ty() == &TIME => between(argument(call, 0).timestamp(), now(call)),
        _ => duration::parse(call.text(0)).unwrap_or(0),
    };
    let unit = UNITS.iter().find(|(unit, _)| length.saturating_abs() > *unit);
    Ok(unit.map_or_else(|| "0s".into(), |(unit, name)| format!("{}{name}", length.saturating_abs() / unit).into()))
}
