//! URLs as Go's `net/url` reads and writes them. It normalises far less than a browser's parser does.

use plimsoll_core::go::url::{UrlPart, percent_decoded};

use super::Param::{Map, Str};
use super::{Call, Function, GoValue, Result, budget};

pub static FUNCTIONS: &[Function] = &[
    Function::new("urlParse", &[Str], |call| {
        parse(call.text(0))
            .ok_or_else(|| call.error("got an invalid URL").help("check its scheme and port, and write `%` as `%25`"))
    }),
    Function::new("urlJoin", &[Map], join),
];

/// Stops once the text is over the limit; the caller then refuses it.
pub fn escape(bytes: &[u8], part: UrlPart) -> String {
    let mut escaped = String::with_capacity(bytes.len());
    for piece in part.escape(bytes) {
        if escaped.len() > budget::MAX_TEXT {
            break;
        }
        escaped.push_str(piece);
    }
    escaped
}

fn parse(url: &str) -> Option<GoValue> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    if url.starts_with(':') || url.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = url.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", url));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", authority, path)
        }
        _ if rest.starts_with('/') => ("", "", rest),
        _ if !scheme.is_empty() => (rest, "", ""),
        _ if rest.split('/').next()?.contains(':') => return None,
        _ => ("", "", rest),
    };
    let scheme = scheme.to_ascii_lowercase();
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let host = parse_host(host, &scheme)?;
    let name = without_port(&host);
    Some(GoValue::map([
        ("hostname", name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name).into()),
        ("scheme", scheme.into()),
        ("userinfo", user_info(user)?.into()),
        ("host", host.as_str().into()),
        ("path", percent_decoded(path)?.into()),
        ("opaque", opaque.into()),
        ("query", query.into()),
        ("fragment", percent_decoded(fragment)?.into()),
    ]))
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(host, |(name, _)| name)
}

fn parse_host(host: &str, scheme: &str) -> Option<String> {
    let name = without_port(host);
    let address = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let is_valid = match address {
        Some(address) => address.split("%25").next()?.parse::<std::net::Ipv6Addr>().is_ok(),
        None => {
            // Other schemes list several hosts, each with its port.
            let has_stray_colon = name.contains(':') && (name == host || matches!(scheme, "http" | "https"));
            let escapes_ascii =
                name.split('%').skip(1).any(|escape| escape.starts_with(|c| c < '8') && !escape.starts_with("25"));
            !name.contains('[') && !has_stray_colon && !escapes_ascii
        }
    };
    let is_valid = is_valid && host.bytes().all(|byte| !byte.is_ascii() || byte == b'%' || UrlPart::Host.allows(byte));
    Some(String::from_utf8_lossy(&percent_decoded(host).filter(|_| is_valid)?).into_owned())
}

/// `user:password`, escaped afresh.
fn user_info(text: &str) -> Option<String> {
    if !text.bytes().all(|byte| UrlPart::User.allows(byte) || b":!'()*%@".contains(&byte)) {
        return None;
    }
    Some(
        text.splitn(2, ':')
            .map(|part| Some(escape(&percent_decoded(part)?, UrlPart::User)))
            .collect::<Option<Vec<_>>>()?
            .join(":"),
    )
}

fn join(call: &Call) -> Result<GoValue> {
    let parts = call.map(0);
    let part = |key: &str| match parts.get(key) {
        Some(value) => call
            .read(&value)
            .cloned()
            .ok_or_else(|| call.error(format!("needs a string as `{key}`, and got {}", value.described()))),
        None => Ok("".into()),
    };
    let (scheme, opaque, host, query, fragment) =
        (part("scheme")?, part("opaque")?, part("host")?, part("query")?, part("fragment")?);
    call.bounded(call.value(0))?;
    let user = user_info(&part("userinfo")?)
        .ok_or_else(|| call.error("got an invalid `userinfo`").help("escape it with `urlquery`"))?;
    let path = part("path").map(|path| if &*path == "*" { "*".into() } else { escape(path.bytes(), UrlPart::Path) })?;

    let mut url = if scheme.is_empty() { String::new() } else { format!("{}:", &*scheme) };
    if opaque.is_empty() {
        if !host.is_empty() || !user.is_empty() || !scheme.is_empty() && !path.is_empty() {
            url.extend(["//", &user, if user.is_empty() { "" } else { "@" }, &escape(host.bytes(), UrlPart::Host)]);
        }
        if !host.is_empty() && !path.is_empty() && !path.starts_with('/') {
            url.push('/');
        } else if url.is_empty() && path.split('/').next().is_some_and(|first| first.contains(':')) {
            url.push_str("./");
        }
        url.push_str(&path);
    }
    url.push_str(&opaque);
    for (mark, text) in [("?", &*query), ("#", &escape(fragment.bytes(), UrlPart::Fragment))] {
        url.extend([if text.is_empty() { "" } else { mark }, text]);
    }
    Ok(url.into())
}
