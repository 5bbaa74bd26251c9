//! URLs, taken apart as Go does: nothing is normalised but the scheme.

use std::collections::BTreeMap;

use plimsoll_core::go::url::{UrlPart, percent_decoded};
use plimsoll_core::object::format::Format;

use super::{Arguments, Row, not_a, ok};
use crate::cost::CostFormula::{ParseUrl, Unit};
use crate::value::{CelValue, EvalResult, MapBuilder};

pub const URLS: &[Row] = &[
    Row("isURL(string) bool", Unit, |a| ok(is_url(a.text(0)?))),
    Row("url(string) URL", ParseUrl, |a| {
        Ok(CelValue::Url(Url::parse(a.text(0)?).ok_or_else(|| not_a("a URL"))?.into()))
    }),
    Row("URL:getScheme() string", Unit, |a| ok(&*a.url(0)?.scheme)),
    Row("URL:getHost() string", Unit, |a| ok(&*a.url(0)?.host)),
    Row("URL:getHostname() string", Unit, |a| ok(a.url(0)?.host_and_port().0)),
    Row("URL:getPort() string", Unit, |a| ok(a.url(0)?.host_and_port().1)),
    Row("URL:getEscapedPath() string", Unit, |a| ok(&*a.url(0)?.escaped_path)),
    Row("URL:getQuery() map<string,list<string>>", Unit, query),
];

#[derive(PartialEq, Eq)]
pub struct Url {
    scheme: String,
    /// Everything after the scheme.
    rest: String,
    host: String,
    escaped_path: String,
    query: String,
}

fn is_url(text: &str) -> bool {
    Format::named("uri").is_some_and(|uri| (uri.accepts)(text))
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once(':').filter(|_| !text.starts_with('/')).unwrap_or(("", text));
        let (before, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (hierarchy, query) = before.split_once('?').unwrap_or((before, ""));
        let (authority, path) = match hierarchy.strip_prefix("//") {
            Some(after) if !scheme.is_empty() || !after.starts_with('/') => {
                after.split_at(after.find('/').unwrap_or(after.len()))
            }
            _ if scheme.is_empty() || hierarchy.starts_with('/') => ("", hierarchy),
            _ => ("", ""),
        };
        percent_decoded(fragment).filter(|_| is_url(text))?;
        let host = String::from_utf8_lossy(&percent_decoded(authority.rsplit('@').next()?)?).into_owned();
        let (scheme, escaped_path) = (scheme.to_ascii_lowercase(), escape_path(path)?);
        Some(Self { scheme, rest: rest.into(), host, escaped_path, query: query.into() })
    }

    pub fn bytes(&self) -> usize {
        self.scheme.len() + self.rest.len()
    }

    fn host_and_port(&self) -> (&str, &str) {
        let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
        let (name, port) = self.host.rsplit_once(':').filter(has_port).unwrap_or((&self.host, ""));
        (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
    }
}

/// A path that is validly escaped stays as it is; any other is escaped afresh.
fn escape_path(path: &str) -> Option<String> {
    if path.bytes().all(|byte| UrlPart::Path.allows(byte) || b"!'()*[]%".contains(&byte)) {
        return Some(path.into());
    }
    Some(UrlPart::Path.escape(&percent_decoded(path)?).collect())
}

/// Pairs that do not parse are left out.
fn query<'a>(a: &Arguments<'a, '_>) -> EvalResult<'a> {
    let read = |text: &str| Some(String::from_utf8_lossy(&percent_decoded(&text.replace('+', " "))?).into_owned());
    let (query, mut values) = (&a.url(0)?.query, BTreeMap::<_, Vec<_>>::new());
    a.tracker.reserve::<CelValue<'_>>(query.len())?;
    for pair in query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let Some((key, value)) = read(key).zip(read(value)) {
            values.entry(key).or_default().push(CelValue::from(value));
        }
    }
    let mut map = MapBuilder::default();
    for (key, values) in values {
        map.insert(key.into(), values.into_iter().collect())?;
    }
    Ok(map.finish())
}
