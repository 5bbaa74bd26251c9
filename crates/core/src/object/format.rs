//! The string formats that the server enforces, each as leniently as it does.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use regex::Regex;

use super::{KubeVersion, Naming};
use crate::go::duration;
use crate::go::url::escapes_are_whole;

/// Whether `$text` matches a constant pattern, which is compiled on first use.
macro_rules! matches_pattern {
    ($text:expr, $pattern:expr) => {{
        static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
        PATTERN.as_ref().is_some_and(|pattern| pattern.is_match($text))
    }};
}

pub struct Format {
    name: &'static str,
    /// What the format means, to follow "must be".
    pub expected: &'static str,
    pub accepts: fn(&str) -> bool,
}

const fn format(name: &'static str, expected: &'static str, accepts: fn(&str) -> bool) -> Format {
    Format { name, expected, accepts }
}

static FORMATS: [Format; 26] = [
    format("bsonobjectid", "24 hexadecimal digits", |text| text.len() == 24 && is_hex(text)),
    format("byte", "base64, padded and on one line", is_base64),
    format("cidr", "a network such as 192.0.2.0/24", is_cidr),
    format("creditcard", "a card number", is_card_number),
    format("date", "a date such as 2025-03-04", is_date),
    format("datetime", "a time such as 2025-03-04T05:06:07Z", is_date_time),
    format("duration", "a duration such as 300s", |text| duration::parse_loose(text).is_some()),
    format("email", "an email address", is_email),
    format("hexcolor", "a colour such as #a1b2c3", |text| {
        let digits = text.strip_prefix('#').unwrap_or(text);
        matches!(digits.len(), 3 | 6) && is_hex(digits)
    }),
    format("hostname", "a host name such as db.example.com", is_hostname),
    format("ipv4", "an IPv4 address", |text| text.contains('.') && lax_address_bits(text).is_some()),
    format("ipv6", "an IPv6 address", |text| text.parse::<Ipv6Addr>().is_ok()),
    format("isbn", "an ISBN", |text| is_isbn10(text) || is_isbn13(text)),
    format("isbn10", "an ISBN of 10 digits", is_isbn10),
    format("isbn13", "an ISBN of 13 digits", is_isbn13),
    format("k8slongname", "a lower-case DNS name", |text| Naming::Subdomain.accepts(text)),
    format("k8sshortname", "a lower-case DNS label", |text| Naming::Label.accepts(text)),
    format("mac", "a MAC address such as 00:1a:2b:3c:4d:5e", is_mac),
    format("password", "a string", |_| true),
    format("rgbcolor", "a colour such as rgb(0,128,255)", is_rgb),
    format("ssn", "a number such as 000-12-3456", |text| matches_pattern!(text, "^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$")),
    format("uri", "a URI with a scheme, or an absolute path", is_request_uri),
    format("uuid", "a UUID", |text| uuid_digits(text).is_some()),
    format("uuid3", "a version 3 UUID", |text| uuid_digits(text).is_some_and(|digits| digits[12] == 3)),
    format("uuid4", "a version 4 UUID", |text| is_variant_uuid(text, 4)),
    format("uuid5", "a version 5 UUID", |text| is_variant_uuid(text, 5)),
];

impl Format {
    /// The format of this name; dashes in it do not count.
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name.bytes().eq(name.bytes().filter(|byte| *byte != b'-')))
    }

    /// Kubernetes 1.34 knows the `k8s-` formats, but waits a release so that it can be rolled back.
    pub fn is_enforced(&self, version: KubeVersion) -> bool {
        !self.name.starts_with("k8s") || version >= KubeVersion::minor(35)
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Digits only: no sign, and any number of leading zeros.
fn decimal(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn is_base64(text: &str) -> bool {
    let data = text.strip_suffix("==").or(text.strip_suffix('=')).unwrap_or(text);
    let in_alphabet = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !text.is_empty() && text.len().is_multiple_of(4) && data.bytes().all(in_alphabet)
}

/// The width of an IP address that may have leading zeros.
fn lax_address_bits(text: &str) -> Option<u32> {
    let is_v4 = |text: &str| {
        text.split('.').count() == 4 && text.split('.').all(|part| decimal(part).is_some_and(|byte| byte < 256))
    };
    let Some((groups, last)) = text.rsplit_once(':') else { return is_v4(text).then_some(32) };
    let trimmed = |group| match str::trim_start_matches(group, '0') {
        "" if !group.is_empty() => "0",
        digits => digits,
    };
    let groups: Vec<_> =
        groups.split(':').map(trimmed).chain([if is_v4(last) { "0:0" } else { trimmed(last) }]).collect();
    groups.join(":").parse::<Ipv6Addr>().ok().map(|_| 128)
}

fn is_cidr(text: &str) -> bool {
    let parts = text.split_once('/').and_then(|(address, prefix)| lax_address_bits(address).zip(decimal(prefix)));
    parts.is_some_and(|(bits, prefix)| prefix <= bits)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let mut groups = text.split(separator);
        matches!(groups.clone().count() * width, 12 | 16 | 40)
            && groups.all(|group| group.len() == width && is_hex(group))
    })
}

/// Only the last label of a dotted name is checked for digits, and a name with no dot takes one dash at most.
fn is_hostname(text: &str) -> bool {
    let shaped =
        matches_pattern!(text, r"^([0-9\pS\pL]-?[0-9\pS\pL]*|([0-9\pS\pL]([-0-9\pS\pL]*[0-9\pS\pL])?\.)+\pL\pL+)$");
    shaped && text.len() <= 255 && text.split('.').all(|label| label.len() <= 63)
}

fn is_date(text: &str) -> bool {
    let number = |range| text.get(range).and_then(decimal);
    let date = || jiff::civil::Date::new(number(0..4)? as i16, number(5..7)? as i8, number(8..10)? as i8).ok();
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _]) && date().is_some()
}

pub fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['T', 't']);
    parts.next().is_some_and(is_date)
        && parts.next().is_some_and(|time| {
            matches_pattern!(time, "^([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$")
        })
}

/// One address of RFC 5322, bare or with a display name.
fn is_email(text: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let atom = r#"[^\x00-\x20\x7f()<>\[\]:;@\\,."]+"#;
        let (dotted, quoted) = (format!(r"{atom}(\.{atom})*"), r#""([^"\\\r\n]|\\.)+""#);
        let address = format!(r"({dotted}|{quoted})@[ \t]*({dotted}|\[[0-9a-fA-F:.]+\])");
        let name = format!(r"({atom}|{quoted}|[. \t]|\([^()]*\))*");
        Regex::new(&format!(r"^[ \t]*({address}|{name}<{address}>)([ \t]|\([^()]*\))*$")).ok()
    });
    PATTERN.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

/// What may stand in an HTTP request line.
fn is_request_uri(text: &str) -> bool {
    let scheme = text.split_once(':').filter(|(scheme, _)| matches_pattern!(scheme, "^[a-zA-Z][-+.a-zA-Z0-9]*$"));
    let rest = scheme.map_or(text, |(_, rest)| rest).split('?').next().unwrap_or_default();
    let authority = rest.strip_prefix("//").filter(|_| scheme.is_some()).and_then(|rest| rest.split('/').next());
    if text.bytes().any(|byte| byte.is_ascii_control()) {
        false
    } else if rest.starts_with('/') {
        escapes_are_whole(rest) && authority.is_none_or(is_authority)
    } else {
        scheme.is_some() || text == "*"
    }
}

fn is_authority(text: &str) -> bool {
    let (user, host) = text.rsplit_once('@').unwrap_or(("", text));
    let port = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.rsplit_once(']').and_then(|(address, port)| {
            address.split("%25").next()?.parse::<Ipv6Addr>().ok()?;
            port.strip_prefix(':').or(port.is_empty().then_some(""))
        }),
        None => Some(host.rsplit_once(':').map_or("", |(_, port)| port)),
    };
    matches_pattern!(user, r"^[-a-zA-Z0-9._:~!$&'()*+,;=%@]*$")
        && matches_pattern!(host, r#"^([-a-zA-Z0-9._:~!$&'()*+,;=\[\]<>"]|[^\x00-\x7f]|%25|%[89a-fA-F])*$"#)
        && port.is_some_and(|port| port.bytes().all(|byte| byte.is_ascii_digit()))
}

fn uuid_digits(text: &str) -> Option<[u32; 32]> {
    let shaped = matches_pattern!(text, "^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$");
    shaped.then(|| text.chars().filter_map(|c| c.to_digit(16)).collect::<Vec<_>>())?.try_into().ok()
}

fn is_variant_uuid(text: &str, version: u32) -> bool {
    uuid_digits(text).is_some_and(|digits| digits[12] == version && (0x8..=0xb).contains(&digits[16]))
}

fn is_rgb(text: &str) -> bool {
    let is_byte = |part: &str| part.parse::<u8>().is_ok_and(|byte| byte.to_string() == part);
    let inside = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
    inside.split(',').count() == 3 && inside.split(',').map(str::trim_ascii).all(is_byte)
}

/// The weighted sum of an ISBN's digits, where a final `X` is ten.
fn isbn_sum(text: &str, weights: &[u32]) -> Option<u32> {
    let digits: Vec<_> = text.chars().filter(|c| *c != '-' && !c.is_ascii_whitespace()).collect();
    let value = |(at, digit): (usize, &char)| {
        digit.to_digit(10).or((*digit == 'X' && at == 9 && digits.len() == 10).then_some(10))
    };
    let terms = digits.iter().enumerate().map(value).zip(weights).map(|(value, weight)| Some(value? * weight));
    terms.sum::<Option<u32>>().filter(|_| digits.len() == weights.len())
}

fn is_isbn10(text: &str) -> bool {
    isbn_sum(text, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]).is_some_and(|sum| sum.is_multiple_of(11))
}

fn is_isbn13(text: &str) -> bool {
    isbn_sum(text, &[1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1]).is_some_and(|sum| sum.is_multiple_of(10))
}

/// A known issuer's prefix and length, and Luhn's checksum.
fn is_card_number(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let prefixes: &[&str] = match digits.len() {
        13 => &["4"],
        14 => &["300", "301", "302", "303", "304", "305", "36", "38"],
        15 => &["34", "37", "1800", "2131"],
        16 => &["35", "4", "51", "52", "53", "54", "55", "6011", "65"],
        _ => &[],
    };
    let values = digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, by)| usize::from(digit - b'0') * by);
    prefixes.iter().any(|prefix| digits.starts_with(prefix))
        && values.map(|value| value / 10 + value % 10).sum::<usize>().is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn formats_are_as_lenient_as_the_server() {
        for (name, accepted, refused) in [
            ("date-time", "2025-03-04t05:06:07.1+99:99", "2025-02-30T00:00:00Z"),
            ("duration", "about 5 Minutes", "10"),
            ("email", "Al <a@b>", "a..b@example.com"),
            ("hostname", "a-b", "my-host"),
            ("ipv4", "::ffff:010.0.0.1", "10.0.0.256"),
            ("cidr", "2001:00db8::/032", "10.0.0.0/33"),
            ("uri", "http://u:p@[::1]:80/a b?%", "http://a:port"),
            ("isbn", "0-8044-2957-X", "9780321751042"),
        ] {
            let accepts = Format::named(name).unwrap().accepts;
            assert!(accepts(accepted) && !accepts(refused), "{name}");
        }
    }

    proptest! {
        #[test]
        fn no_text_makes_a_format_panic(text in "[-0-9a-fTXé:./%@\\[\\] ]{0,40}") {
            let accepted = FORMATS.iter().filter(|format| (format.accepts)(&text)).count();
            prop_assert!((1..FORMATS.len()).contains(&accepted));
        }
    }
}
