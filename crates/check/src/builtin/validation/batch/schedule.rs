//! A CronJob's schedule and time zone.

use jiff::tz::TimeZone;
use plimsoll_core::diagnostic::{Advice, Code};
use plimsoll_core::go::duration;

use crate::builtin::validation::Field;

const SHORTHANDS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

/// The name of each column, its bounds, and the words for its values from the lowest up.
const COLUMNS: [(&str, u32, u32, &str); 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
];

pub fn check<'a>(schedule: Field<'a>, zone: Field<'a>) {
    zone.if_set(time_zone);
    let Some(mut text) = schedule.node.as_str() else { return };
    if text.contains("TZ") {
        let whole = if zone.is_set() { schedule } else { schedule.checked_since(29) };
        whole.refuse(Code::Format, "must not name a time zone", "move the zone to `timeZone`");
        text = text.split_once(' ').map_or(text, |(_, rest)| rest.trim());
    }
    if let Some(fault) = fault(text) {
        schedule.refuse(Code::Format, fault, "write minute, hour, day, month and weekday, as in \"30 2 * * 1-5\"");
    }
}

fn fault(text: &str) -> Option<String> {
    if text.starts_with('@') {
        let is_period = text.strip_prefix("@every ").is_some_and(|period| duration::parse(period).is_ok());
        let choices = || format!("must be one of {} and `@every 1h`, if it starts with `@`", SHORTHANDS.join(", "));
        return (!is_period && !SHORTHANDS.contains(&text)).then(choices);
    }
    let parts = Vec::from_iter(text.split_whitespace());
    if parts.len() != COLUMNS.len() {
        return Some(format!("must have 5 parts, not {}", parts.len()));
    }
    parts.into_iter().zip(COLUMNS).find_map(|(part, (name, least, most, words))| {
        let is_valid = part.split(',').all(|range| range.is_empty() || is_range(range, least, most, words));
        (!is_valid).then(|| format!("has an invalid {name}, which goes from {least} to {most}"))
    })
}

/// `*`, `5` or `1-5`, perhaps with a step such as `/2`.
fn is_range(text: &str, least: u32, most: u32, words: &str) -> bool {
    let (range, step) = text.split_once('/').unwrap_or((text, "1"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let value = |text: &str| {
        let word = words.split_whitespace().position(|word| word.eq_ignore_ascii_case(text));
        word.map(|index| least + index as u32).or_else(|| text.parse().ok())
    };
    let is_ordered = |(first, last)| least <= first && first <= last && last <= most;
    let is_valid = matches!(first, "*" | "?") || value(first).zip(value(last)).is_some_and(is_ordered);
    is_valid && step.parse::<u64>().is_ok_and(|step| step > 0)
}

fn time_zone(zone: Field) {
    let exists = |name: &str| TimeZone::get(name).is_ok_and(|found| found.iana_name() == Some(name));
    // Some systems have no zones, or leave out the old names that the server knows.
    if exists(zone.text()) || !exists("Europe/London") {
        return;
    }
    let known = Vec::from_iter(jiff::tz::db().available().map(|name| name.to_string()));
    let meant = Advice::spelling(zone.text(), known.iter().map(String::as_str)).filter(|_| zone.quoted().is_some());
    let zone = if exists("US/Eastern") { zone } else { zone.doubted("this system lacks some older names of zones") };
    zone.report(
        zone.invalid(Code::Format, "is not a time zone").help("use a name such as Europe/London").advise(meant),
    );
}
