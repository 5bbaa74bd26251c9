//! Which keywords a CRD's schema may use, and what each takes.

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Path, Severity};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::{Node, Value};

use super::{Lint, brief};
use crate::schema::fault::key_span;
use crate::schema::parse::integer;

#[derive(Clone, Copy)]
enum KeywordType {
    Anything,
    Boolean,
    Integer,
    Number,
    Text,
    Texts,
    List,
    Map,
    Maps,
    MapOrBoolean,
}

impl KeywordType {
    fn of_schema(keyword: &str) -> Option<Self> {
        Some(match keyword {
            "type" | "description" | "format" | "pattern" | "title" | "id" | "$ref" | "$schema" => Self::Text,
            "x-kubernetes-list-type" | "x-kubernetes-map-type" => Self::Text,
            "properties" | "not" | "externalDocs" | "definitions" | "dependencies" | "patternProperties" => Self::Map,
            "default" | "example" | "items" => Self::Anything,
            "required" | "x-kubernetes-list-map-keys" => Self::Texts,
            "enum" => Self::List,
            "allOf" | "anyOf" | "oneOf" | "x-kubernetes-validations" => Self::Maps,
            "additionalProperties" | "additionalItems" => Self::MapOrBoolean,
            "minimum" | "maximum" | "multipleOf" => Self::Number,
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => Self::Integer,
            "nullable" | "exclusiveMinimum" | "exclusiveMaximum" | "uniqueItems" => Self::Boolean,
            "x-kubernetes-preserve-unknown-fields" | "x-kubernetes-embedded-resource" => Self::Boolean,
            "x-kubernetes-int-or-string" => Self::Boolean,
            _ => return None,
        })
    }

    /// What was expected, if `node` is something else.
    fn mismatch(self, node: &Node) -> Option<&'static str> {
        let all = |fits: fn(&Node) -> bool| {
            node.as_list().is_some_and(|items| items.iter().all(|item| item.is_null() || fits(item)))
        };
        let (fits, expected) = match self {
            Self::Anything => (true, ""),
            Self::Boolean => (node.as_bool().is_some(), "true or false"),
            Self::Integer => (integer(node).is_some(), "an integer"),
            Self::Number => (node.as_f64().is_some(), "a number"),
            Self::Text => (node.as_str().is_some(), "a string"),
            Self::Texts => (all(|item| item.as_str().is_some()), "a list of strings"),
            Self::List => (node.as_list().is_some(), "a list"),
            Self::Map => (node.as_map().is_some(), "a map"),
            Self::Maps => (all(|item| item.as_map().is_some()), "a list of maps"),
            Self::MapOrBoolean => (matches!(node.value, Value::Map(_) | Value::Bool(_)), "a schema, true or false"),
        };
        (!fits && !node.is_null()).then_some(expected)
    }
}

/// The keywords that a typo is compared with.
const SUGGESTED: &str = "type description title format pattern properties items additionalProperties required enum \
    default example nullable allOf anyOf oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf \
    minLength maxLength minItems maxItems minProperties maxProperties x-kubernetes-validations x-kubernetes-list-type \
    x-kubernetes-list-map-keys x-kubernetes-map-type x-kubernetes-int-or-string x-kubernetes-embedded-resource \
    x-kubernetes-preserve-unknown-fields";

const RULE_KEYS: [(&str, KeywordType); 6] = [
    ("rule", KeywordType::Text),
    ("message", KeywordType::Text),
    ("messageExpression", KeywordType::Text),
    ("reason", KeywordType::Text),
    ("fieldPath", KeywordType::Text),
    ("optionalOldSelf", KeywordType::Boolean),
];

/// Whether a keyword is more than Go's zero value, which the server cannot tell from an absent one.
pub(super) fn is_set(keyword: &str, node: &Node) -> bool {
    let zero_counts = || {
        matches!(keyword, "default" | "example" | "items" | "not" | "$ref" | "dependencies" | "externalDocs")
            || matches!(keyword, "additionalProperties" | "additionalItems")
            || matches!(keyword, "x-kubernetes-list-type" | "x-kubernetes-map-type")
    };
    match &node.value {
        Value::Null => false,
        Value::Bool(value) => *value || zero_counts(),
        Value::String(text) => !text.is_empty() || zero_counts(),
        Value::List(items) => !items.is_empty() || zero_counts(),
        Value::Map(map) => !map.is_empty() || zero_counts(),
        Value::Int(_) | Value::Float(_) => true,
    }
}

/// Whether a keyword is set, and is more than an example or a link.
pub(super) fn has_effect(keyword: &str, node: &Node) -> bool {
    is_keyword(keyword) && !matches!(keyword, "example" | "externalDocs") && is_set(keyword, node)
}

pub(super) fn is_keyword(keyword: &str) -> bool {
    KeywordType::of_schema(keyword).is_some()
}

impl Lint<'_> {
    /// Checks one level of a schema. `unknown` is what an unknown keyword amounts to there.
    pub(super) fn keywords(&mut self, node: &Node, path: &Path, unknown: Severity) {
        for (keyword, value) in node.fields() {
            let Some(keyword_type) = KeywordType::of_schema(keyword) else {
                let help = match keyword.as_str() {
                    "const" => Some("use `enum` with one value".into()),
                    _ if value.get("type").is_some() => Some("if it is a field, move it under `properties`".into()),
                    _ => Advice::spelling(keyword, SUGGESTED.split(' ')),
                };
                self.unknown_keyword(path.join(keyword), unknown, help);
                continue;
            };
            if let Some(expected) = keyword_type.mismatch(value) {
                self.mistyped(path.join(keyword), keyword, expected);
            } else if let Some(help) = unsupported(keyword).filter(|_| is_set(keyword, value)) {
                self.refuse(path.join(keyword), "is not supported by Kubernetes", help);
            }
        }
        for (index, rule) in node["x-kubernetes-validations"].items().iter().enumerate() {
            for (key, value) in rule.fields() {
                let path = || path.join("x-kubernetes-validations").join(index).join(key);
                match RULE_KEYS.iter().find(|(name, _)| name == key) {
                    None => {
                        self.unknown_keyword(path(), unknown, Advice::spelling(key, RULE_KEYS.map(|(name, _)| name)))
                    }
                    Some((_, keyword_type)) => keyword_type
                        .mismatch(value)
                        .into_iter()
                        .for_each(|expected| self.mistyped(path(), key, expected)),
                }
            }
        }
    }

    fn unknown_keyword(&mut self, path: Path, severity: Severity, help: Option<Advice>) {
        let severity = if self.version.minor > KubeVersion::NEWEST.minor { Severity::Warning } else { severity };
        let effect = if severity == Severity::Warning { ", and is ignored" } else { "" };
        let message = format!("{} is not a known keyword{effect}", brief(&path));
        let diagnostic = Diagnostic::new(severity, Code::UnknownField, message).at(key_span(self.root, &path));
        self.report(path, diagnostic.help("remove it").advise(help));
    }

    fn mistyped(&mut self, path: Path, keyword: &str, expected: &str) {
        let help = match keyword {
            "type" => Some(
                "give one type; `nullable: true` allows null, and `x-kubernetes-int-or-string: true` both of those",
            ),
            "required" => {
                Some("list the field's name under its parent's `required`, in quotes if it is a word like `y` or `on`")
            }
            "exclusiveMinimum" | "exclusiveMaximum" => {
                Some("put the number in `minimum` or `maximum`, and `true` here")
            }
            _ => None,
        };
        let diagnostic = Diagnostic::error(Code::Type, format!("{} must be {expected}", brief(&path)));
        self.report(path, diagnostic.maybe_help(help.map(String::from)));
    }
}

/// For a keyword of JSON Schema that Kubernetes refuses, what to do instead.
fn unsupported(keyword: &str) -> Option<&'static str> {
    Some(match keyword {
        "$ref" | "definitions" => "write the schema out where it is used",
        "patternProperties" => "use `additionalProperties`, and a CEL rule for the keys",
        "dependencies" => "use a CEL rule",
        "uniqueItems" => "use `x-kubernetes-list-type: set`",
        "id" | "$schema" | "additionalItems" => "remove it",
        _ => return None,
    })
}
