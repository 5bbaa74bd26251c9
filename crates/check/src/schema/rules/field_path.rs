//! A rule's `fieldPath`: `.spec.labels['example.com/team']`.

use plimsoll_core::diagnostic::{Path, did_you_mean};

use crate::schema::Schema;

pub struct BadPath {
    pub problem: String,
    pub help: Option<String>,
}

/// The path below a value of `schema` that `text` names.
pub fn resolve(text: &str, mut schema: &Schema) -> Result<Path, BadPath> {
    let (mut path, mut rest) = (Path::root(), text);
    while !rest.is_empty() {
        let (name, after) = step(rest).ok_or_else(|| BadPath {
            problem: "is not a path of fields".into(),
            help: Some("write each step as `.name` or `['name']`; it cannot go into a list".into()),
        })?;
        schema = schema.field(&name).ok_or_else(|| BadPath {
            problem: format!("names `{name}`, which the schema does not have there"),
            help: did_you_mean(&name, schema.properties.keys().map(|known| known.as_str())),
        })?;
        path.push(name.as_str());
        rest = after;
    }
    Ok(path)
}

/// The first name, and what follows it.
fn step(text: &str) -> Option<(String, &str)> {
    if let Some(after) = text.strip_prefix('.') {
        let (name, rest) = after.split_at(after.find(['.', '[', ']']).unwrap_or(after.len()));
        return (!name.is_empty()).then(|| (name.into(), rest));
    }
    let (mut name, mut chars) = (String::new(), text.strip_prefix("['")?.chars());
    loop {
        name.push(match chars.next()? {
            '\'' => return Some((name, chars.as_str().strip_prefix(']')?)),
            '\\' => "\x07\x08\x0c\n\r\t\x0b'\\".chars().nth("abfnrtv'\\".find(chars.next()?)?)?,
            c => c,
        });
    }
}
