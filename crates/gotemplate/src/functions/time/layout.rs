//! Go's time layouts, which spell out one moment: Monday, 2 January 2006, 15:04:05, zone -0700.

use std::fmt::Write;

use jiff::ZonedDateTime;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The fields of a layout. Where one starts another, the longer comes first.
#[rustfmt::skip]
const FIELDS: [&str; 33] = [
    "January", "Jan", "Monday", "Mon", "MST", "2006", "002", "01", "02", "03", "04", "05", "06", "15", "1", "2",
    "__2", "_2", "3", "4", "5", "PM", "pm",
    "-07:00:00", "-070000", "-07:00", "-0700", "-07", "Z07:00:00", "Z070000", "Z07:00", "Z0700", "Z07",
];

#[derive(Clone, Copy)]
pub enum LayoutToken<'a> {
    Text(char),
    Field(&'a str),
    /// A point or a comma, and then zeros for a fixed number of digits or nines for as many as are needed.
    Fraction(&'a str),
}

pub fn tokens(mut layout: &str) -> impl Iterator<Item = LayoutToken<'_>> + Clone {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let (token, length) = match (field(layout), fraction(layout)) {
            (Some(field), _) => (LayoutToken::Field(field), field.len()),
            (_, Some(fraction)) => (LayoutToken::Fraction(fraction), fraction.len()),
            _ => (LayoutToken::Text(first), first.len_utf8()),
        };
        layout = &layout[length..];
        Some(token)
    })
}

fn field(layout: &str) -> Option<&'static str> {
    let field = FIELDS.into_iter().find(|field| layout.starts_with(field))?;
    let is_text = match field {
        "Jan" | "Mon" => layout[field.len()..].starts_with(|c: char| c.is_ascii_lowercase()),
        _ => layout.starts_with("_2006"),
    };
    (!is_text).then_some(field)
}

fn fraction(layout: &str) -> Option<&str> {
    let digits = layout.strip_prefix(['.', ','])?;
    let after = digits.trim_start_matches(digits.chars().next().filter(|digit| matches!(digit, '0' | '9'))?);
    (!after.starts_with(|c: char| c.is_ascii_digit())).then(|| &layout[..layout.len() - after.len()])
}

pub fn format(time: &ZonedDateTime, layout: &str) -> String {
    let mut out = String::new();
    for token in tokens(layout) {
        match token {
            LayoutToken::Text(c) => out.push(c),
            LayoutToken::Field(field) => _ = write_field(&mut out, time, field),
            LayoutToken::Fraction(fraction) => {
                let text = format!("{}{:09}", &fraction[..1], time.subsec_nanosecond());
                let text = &text[..fraction.len().min(text.len())];
                out.push_str(if fraction.ends_with('9') {
                    text.trim_end_matches('0').trim_end_matches(['.', ','])
                } else {
                    text
                });
            }
        }
    }
    out
}

fn write_field(out: &mut String, time: &ZonedDateTime, field: &str) -> std::fmt::Result {
    let month = MONTHS[time.month() as usize - 1];
    let weekday = WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize];
    let (width, offset) = (field.len(), time.offset().seconds());
    match field {
        "January" => out.write_str(month),
        "Jan" => out.write_str(&month[..3]),
        "Monday" => out.write_str(weekday),
        "Mon" => out.write_str(&weekday[..3]),
        "2006" => write!(out, "{}{:04}", if time.year() < 0 { "-" } else { "" }, time.year().abs()),
        "06" => write!(out, "{:02}", time.year().max(0) % 100),
        "1" | "01" => write!(out, "{:0width$}", time.month()),
        "2" | "02" => write!(out, "{:0width$}", time.day()),
        "_2" => write!(out, "{:2}", time.day()),
        "002" => write!(out, "{:03}", time.day_of_year()),
        "__2" => write!(out, "{:3}", time.day_of_year()),
        "15" => write!(out, "{:02}", time.hour()),
        "3" | "03" => write!(out, "{:0width$}", (time.hour() + 11) % 12 + 1),
        "4" | "04" => write!(out, "{:0width$}", time.minute()),
        "5" | "05" => write!(out, "{:0width$}", time.second()),
        "PM" => out.write_str(if time.hour() < 12 { "AM" } else { "PM" }),
        "pm" => out.write_str(if time.hour() < 12 { "am" } else { "pm" }),

        "MST" => out.write_str(time.time_zone().to_offset_info(time.timestamp()).abbreviation()),
        _ if offset == 0 && field.starts_with('Z') => out.write_char('Z'),
        _ => {
            let (separator, parts) = offset_shape(field);
            let places =
                [offset.abs() / 3600, offset.abs() / 60 % 60, offset.abs() % 60].map(|place| format!("{place:02}"));
            write!(out, "{}{}", if offset < 0 { '-' } else { '+' }, places[..parts].join(separator))
        }
    }
}

/// What separates the hours, minutes and seconds of a zone's offset, and how many of those there are.
pub fn offset_shape(field: &str) -> (&'static str, usize) {
    (if field.contains(':') { ":" } else { "" }, field.bytes().filter(u8::is_ascii_digit).count() / 2)
}
