//! The assertions. Most of their names are one of a few tests, or its opposite.

use std::cmp::Ordering;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Span, Text, did_you_mean};
use plimsoll_core::go::pattern::{self, Pattern};
use plimsoll_core::yaml::Node;

use super::invalid;
use super::keys::SuiteKeys;
use crate::unittest::path::DocumentPath;

const COMMON_KEYS: [&str; 4] = ["not", "template", "documentIndex", "documentSelector"];

/// Go's names for the types of YAML's values.
const TYPES: [&str; 6] = ["string", "int", "float64", "bool", "[]interface {}", "map[string]interface {}"];

/// Each assertion, the name of its opposite, and its keys.
const ASSERTIONS: [(&str, Option<&str>, &[&str]); 21] = [
    ("equal", Some("notEqual"), &["path", "value", "decodeBase64"]),
    ("equalRaw", Some("notEqualRaw"), &["value"]),
    ("greaterOrEqual", Some("notGreaterOrEqual"), &["path", "value"]),
    ("lessOrEqual", Some("notLessOrEqual"), &["path", "value"]),
    ("matchRegex", Some("notMatchRegex"), &["path", "pattern", "decodeBase64"]),
    ("matchRegexRaw", Some("notMatchRegexRaw"), &["pattern"]),
    ("contains", Some("notContains"), &["path", "content", "count", "any"]),
    ("isSubset", Some("isNotSubset"), &["path", "content"]),
    ("exists", Some("notExists"), &["path"]),
    ("isNotNull", Some("isNull"), &["path"]),
    ("isNullOrEmpty", Some("isNotNullOrEmpty"), &["path"]),
    ("isEmpty", Some("isNotEmpty"), &["path"]),
    ("isType", Some("isNotType"), &["path", "type"]),
    ("lengthEqual", Some("notLengthEqual"), &["path", "paths", "count"]),
    ("failedTemplate", Some("notFailedTemplate"), &["errorMessage", "errorPattern"]),
    ("isKind", None, &["of"]),
    ("isAPIVersion", None, &["of"]),
    ("hasDocuments", None, &["count", "filterAware"]),
    ("containsDocument", None, &["kind", "apiVersion", "name", "namespace", "any"]),
    ("matchSnapshot", None, &["path", "matchRegex", "notMatchRegex"]),
    ("matchSnapshotRaw", None, &[]),
];

pub struct Assertion {
    /// As it was written, such as `notEqual`.
    pub name: Text,
    pub span: Option<Span>,
    pub is_negated: bool,
    pub template: Option<Text>,
    pub document_index: Option<usize>,
    pub selector: Option<DocumentSelector>,
    pub expectation: Expectation,
}

pub enum Expectation {
    /// Of every value that the path finds, in every document.
    Value(DocumentPath, ValueTest),
    /// Of the text of a file that is not YAML, such as `NOTES.txt`.
    Text(ValueTest),
    Exists(DocumentPath),
    /// These lists are as long as each other, and as the count if there is one.
    SameLength(Vec<DocumentPath>, Option<usize>),
    DocumentCount {
        count: usize,
        only_selected: bool,
    },
    /// Every document, or any one, has these fields.
    Document {
        fields: Vec<(&'static str, Text)>,
        any: bool,
    },
    Failure {
        message: Option<Text>,
        pattern: Option<Text>,
    },
}

pub enum ValueTest {
    Equal {
        value: Node,
        is_base64: bool,
    },
    Matches {
        pattern: SuitePattern,
        is_base64: bool,
    },
    /// The value is the limit, or lies on this side of it.
    Bound {
        limit: Node,
        side: Ordering,
    },
    Contains {
        item: Node,
        count: Option<usize>,
        by_subset: bool,
    },
    Subset(Node),
    Empty,
    /// By its name in Go.
    Type(Text),
    Length(usize),
    Snapshot {
        matching: Option<SuitePattern>,
        not_matching: Option<SuitePattern>,
    },
}

pub struct SuitePattern {
    pub text: Text,
    pub compiled: Arc<Pattern>,
}

pub struct DocumentSelector {
    pub path: DocumentPath,
    /// Null accepts any value.
    pub value: Node,
    pub matches_many: bool,
    pub skips_empty_templates: bool,
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    ASSERTIONS.iter().flat_map(|(name, opposite, _)| [Some(*name), *opposite]).flatten()
}

/// helm-unittest takes the keys of an assertion in any letter case.
fn in_known_case(keys: &Node, known: &[&str]) -> Node {
    let mut renamed = keys.clone();
    if let Some(map) = renamed.as_map_mut() {
        for mut entry in std::mem::take(map) {
            let name = known.iter().find(|name| name.eq_ignore_ascii_case(&entry.key) && keys.get(name).is_none());
            entry.key = name.map_or(entry.key, |name| (*name).into());
            map.insert_entry(entry);
        }
    }
    renamed
}

impl Assertion {
    pub(super) fn read(node: &Node, found: &mut Diagnostics) -> Result<Self> {
        let mut others = node.fields().map(|(key, _)| key).filter(|key| !COMMON_KEYS.contains(&key.as_str()));
        let name = others.clone().find(|key| names().any(|name| name == key.as_str())).or_else(|| others.next());
        let Some(name) = name else {
            return Err(invalid("this names no assertion").at(node.span()).help("write one such as `equal:`"));
        };
        let entry =
            ASSERTIONS.iter().find(|(plain, opposite, _)| [Some(*plain), *opposite].contains(&Some(name.as_str())));
        let Some(&(plain, _, known)) = entry else {
            let all = || format!("the assertions are {}", Vec::from_iter(names()).join(", "));
            let error = invalid(format!("`{name}` is not an assertion")).at(node.key_span(name));
            return Err(error.help(did_you_mean(name, names()).unwrap_or_else(all)));
        };
        let keys = SuiteKeys::of(node, "this assertion", &[&[name.as_str()][..], &COMMON_KEYS].concat(), found)?;
        let own = in_known_case(&node[name.as_str()], known);
        let expectation =
            match Expectation::read(plain, &SuiteKeys::of(&own, &format!("`{name}`"), known, found)?, found)? {
                // It passes only if nothing fails, whatever the message.
                _ if name == "notFailedTemplate" => Expectation::Failure { message: None, pattern: None },
                expectation => expectation,
            };
        Ok(Self {
            name: name.clone(),
            span: node.key_span(name).cloned(),
            is_negated: (plain != name.as_str()) != keys.flag("not")?,
            template: keys.text("template")?,
            document_index: keys.document_index()?,
            selector: DocumentSelector::read(&keys, found)?,
            expectation,
        })
    }
}

impl Expectation {
    fn read(name: &str, keys: &SuiteKeys<'_>, found: &mut Diagnostics) -> Result<Self> {
        let at_path = |test| -> Result<Self> {
            Ok(Self::Value(path(keys, "path", &keys.text("path")?.unwrap_or_default())?, test))
        };
        let equal = |value: Node| keys.flag("decodeBase64").map(|is_base64| ValueTest::Equal { value, is_base64 });
        let matches = || -> Result<ValueTest> {
            let pattern = SuitePattern::new(keys.required_text("pattern")?, keys)?;
            Ok(ValueTest::Matches { pattern, is_base64: keys.flag("decodeBase64")? })
        };
        let field = |name: &str| -> Result<Self> {
            Ok(Self::Value(path(keys, "of", name)?, equal(keys.required_text("of")?.into())?))
        };
        let bound = |side| at_path(ValueTest::Bound { limit: keys.required("value")?, side });
        let count = || keys.number("count")?.ok_or_else(|| keys.missing("count"));
        match name {
            "equal" => at_path(equal(keys.node["value"].clone())?),
            "equalRaw" => Ok(Self::Text(equal(keys.text("value")?.unwrap_or_default().into())?)),
            "greaterOrEqual" => bound(Ordering::Greater),
            "lessOrEqual" => bound(Ordering::Less),
            "matchRegex" => at_path(matches()?),
            "matchRegexRaw" => Ok(Self::Text(matches()?)),
            "contains" => at_path(ValueTest::Contains {
                item: keys.required("content")?,
                count: keys.number("count")?,
                by_subset: keys.flag("any")?,
            }),
            "isSubset" if keys.node["content"].as_map().is_none() => Err(keys.invalid("content", "must be a map")),
            "isSubset" => at_path(ValueTest::Subset(keys.required("content")?)),
            "exists" | "isNotNull" => Ok(Self::Exists(path(keys, "path", &keys.required_text("path")?)?)),
            "isNullOrEmpty" | "isEmpty" => at_path(ValueTest::Empty),
            "isType" => {
                let name = keys.required_text("type")?;
                if !TYPES.contains(&name.as_str()) {
                    let warning = Diagnostic::warning(Code::InvalidSuite, format!("no value is of type {name}"));
                    found
                        .push(warning.at(keys.node["type"].span()).help(format!("the types are {}", TYPES.join(", "))));
                }
                at_path(ValueTest::Type(name))
            }
            "lengthEqual" => match (keys.texts("paths")?, keys.text("path")?) {
                (paths, Some(_)) if paths.is_empty() => at_path(ValueTest::Length(count()?)),
                (paths, None) if paths.is_empty() => Err(keys.missing("path")),
                (_, Some(_)) => Err(keys.invalid("paths", "cannot be given with `path`")),
                (paths, None) => {
                    let paths = paths.iter().map(|text| path(keys, "paths", text)).collect::<Result<_>>()?;
                    Ok(Self::SameLength(paths, keys.number("count")?))
                }
            },
            "failedTemplate" => match (keys.text("errorMessage")?, keys.text("errorPattern")?) {
                (Some(_), Some(_)) => Err(keys.invalid("errorPattern", "cannot be given with `errorMessage`")),
                (message, pattern) => Ok(Self::Failure { message, pattern }),
            },
            "isKind" => field("kind"),
            "isAPIVersion" => field("apiVersion"),
            "hasDocuments" => Ok(Self::DocumentCount { count: count()?, only_selected: keys.flag("filterAware")? }),
            "containsDocument" => {
                let mut fields = Vec::new();
                for key in ["apiVersion", "kind", "namespace", "name"] {
                    fields.extend(keys.text(key)?.map(|text| (key, text)));
                }
                let any = keys.flag("any")?;
                if fields.is_empty() { Err(keys.missing("kind")) } else { Ok(Self::Document { fields, any }) }
            }
            "matchSnapshot" => at_path(ValueTest::Snapshot {
                matching: SuitePattern::trimmed(&keys.map("matchRegex", &["pattern"], found)?)?,
                not_matching: SuitePattern::trimmed(&keys.map("notMatchRegex", &["pattern"], found)?)?,
            }),
            "matchSnapshotRaw" => Ok(Self::Text(ValueTest::Snapshot { matching: None, not_matching: None })),
            _ => Err(invalid(format!("`{name}` is not an assertion")).at(keys.node.span())),
        }
    }
}

fn path(keys: &SuiteKeys<'_>, key: &str, text: &str) -> Result<DocumentPath> {
    DocumentPath::parse(text).map_err(|problem| {
        keys.invalid(key, &format!("is not valid: {problem}")).help(r#"write a path such as a.b[0]["c.d"]"#)
    })
}

impl SuitePattern {
    /// One of a snapshot. It is often written as a block, whose last line end is not meant.
    fn trimmed(keys: &SuiteKeys<'_>) -> Result<Option<Self>> {
        keys.text("pattern")?.map(|text| Self::new(text.trim().into(), keys)).transpose()
    }

    fn new(text: Text, keys: &SuiteKeys<'_>) -> Result<Self> {
        let compiled = pattern::compile(&text).map_err(|error| {
            keys.invalid("pattern", &format!("is not a regular expression: {error}"))
                .maybe_help(error.help().map(String::from))
        })?;
        Ok(Self { text, compiled })
    }
}

impl DocumentSelector {
    pub(super) fn read(parent: &SuiteKeys<'_>, found: &mut Diagnostics) -> Result<Option<Self>> {
        let keys = parent.map("documentSelector", &["path", "value", "matchMany", "skipEmptyTemplates"], found)?;
        if keys.node.fields().next().is_none() {
            return Ok(None);
        }
        Ok(Some(Self {
            path: path(&keys, "path", &keys.required_text("path")?)?,
            value: keys.node["value"].clone(),
            matches_many: keys.flag("matchMany")?,
            skips_empty_templates: keys.flag("skipEmptyTemplates")?,
        }))
    }
}
