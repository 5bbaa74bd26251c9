//! Reads the keys of one map in a suite, and reports those that do not belong there.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text, did_you_mean};
use plimsoll_core::yaml::{Node, Value, scalar};

use super::{assertion, invalid};

/// Keys of an assertion or a test that published suites indent too far, where helm-unittest ignores them.
const OFTEN_MISPLACED: [&str; 4] = ["template", "documentIndex", "documentSelector", "asserts"];
/// Keys that may be left out, but then change what is tested. One of each group will do.
const DECISIVE: [&[&str]; 5] =
    [&["path", "paths"], &["value"], &["errorMessage", "errorPattern"], &["reason"], &["cmd"]];

pub struct SuiteKeys<'a> {
    pub node: &'a Node,
    /// What to call the map: "a test".
    noun: String,
}

impl<'a> SuiteKeys<'a> {
    /// A null is a map without keys.
    pub fn of(node: &'a Node, noun: &str, known: &[&str], found: &mut Diagnostics) -> Result<Self> {
        let list =
            || if known.is_empty() { "it has no keys".into() } else { format!("its keys are {}", known.join(", ")) };
        if !node.is_null() && node.as_map().is_none() {
            return Err(invalid(format!("{noun} must be a map")).at(node.span()).help(list()));
        }
        let (is_outermost, is_beside_assertion) = (known.contains(&"set"), known.contains(&"not"));
        let lacks = |group: &&[&str]| known.contains(&group[0]) && group.iter().all(|key| node.get(key).is_none());
        let is_complete = !DECISIVE.iter().any(lacks);
        for (key, value) in node.fields().filter(|(key, _)| !known.contains(&key.as_str())) {
            let (key, meant) = (key.as_str(), did_you_mean(key, known.iter().copied()));
            // Beside an assertion's name, a map may be an unknown assertion, and a `path` may be that assertion's.
            let may_matter = is_beside_assertion
                && (value.is_null() || value.as_map().is_some() || DECISIVE.iter().any(|group| group.contains(&key)));
            let hides_a_check =
                key == "not" || assertion::names().any(|name| name == key) || (key == "asserts" && !value.is_null());
            let no_effect = || Diagnostic::warning(Code::InvalidSuite, format!("`{key}` has no effect inside {noun}"));
            let mistake = match key {
                _ if is_outermost && holds_anchors(node, key) => continue,
                _ if OFTEN_MISPLACED.contains(&key) && !is_outermost && !hides_a_check => {
                    no_effect().help("indent it less, or remove it")
                }
                "count" | "any" if is_beside_assertion => {
                    no_effect().help("indent it more if the assertion takes it, or else remove it")
                }
                _ if is_complete && meant.is_none() && !may_matter && !hides_a_check => no_effect().help(list()),
                _ => invalid(format!("`{key}` is not a key of {noun}")).help(meant.unwrap_or_else(list)),
            };
            found.push(mistake.at(node.key_span(key)));
        }
        Ok(Self { node, noun: noun.to_owned() })
    }

    pub fn invalid(&self, key: &str, requirement: &str) -> Diagnostic {
        invalid(format!("`{key}` {requirement}")).at(self.node.locate(&Path::from_iter([key])))
    }

    pub fn missing(&self, key: &str) -> Diagnostic {
        invalid(format!("{} needs `{key}`", self.noun)).at(self.node.span())
    }

    /// The value may be null.
    pub fn required(&self, key: &str) -> Result<Node> {
        self.node.get(key).cloned().ok_or_else(|| self.missing(key))
    }

    /// An empty text counts as none.
    pub fn text(&self, key: &str) -> Result<Option<Text>> {
        let text = as_text(&self.node[key]).ok_or_else(|| self.invalid(key, "must be text"))?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    pub fn required_text(&self, key: &str) -> Result<Text> {
        self.text(key)?.ok_or_else(|| self.missing(key))
    }

    pub fn texts(&self, key: &str) -> Result<Vec<Text>> {
        let items = self.list(key)?.iter().filter(|item| !item.is_null());
        items.map(|item| as_text(item).ok_or_else(|| self.invalid(key, "must be a list of texts"))).collect()
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        let node = &self.node[key];
        match node.as_str().map_or(node.value.clone(), scalar::resolve) {
            Value::Null => Ok(false),
            Value::Bool(value) => Ok(value),
            _ => Err(self.invalid(key, "must be true or false")),
        }
    }

    pub fn number(&self, key: &str) -> Result<Option<usize>> {
        let node = &self.node[key];
        let number = node.as_i64().and_then(|number| usize::try_from(number).ok());
        if number.is_some() || node.is_null() {
            Ok(number)
        } else {
            Err(self.invalid(key, "must be a whole number, 0 or more"))
        }
    }

    /// -1 stands for every document.
    pub fn document_index(&self) -> Result<Option<usize>> {
        if self.node["documentIndex"].as_i64() == Some(-1) { Ok(None) } else { self.number("documentIndex") }
    }

    pub fn list(&self, key: &str) -> Result<&'a [Node]> {
        let node = &self.node[key];
        if node.is_null() { Ok(&[]) } else { node.as_list().ok_or_else(|| self.invalid(key, "must be a list")) }
    }

    pub fn map(&self, key: &str, known: &[&str], found: &mut Diagnostics) -> Result<Self> {
        Self::of(&self.node[key], &format!("`{key}`"), known, found)
    }
}

/// An unquoted `1.10` is text here.
fn as_text(node: &Node) -> Option<Text> {
    match &node.value {
        Value::Null => Some(Text::default()),
        Value::String(text) => Some(text.clone()),
        Value::List(_) | Value::Map(_) => None,
        _ => Some(node.as_typed().map_or_else(|| node.to_string().into(), Text::from)),
    }
}

/// A key of any name may hold what other parts of the suite refer to.
fn holds_anchors(map: &Node, key: &str) -> bool {
    let (Some(name), Some(value)) = (map.key_span(key), map[key].span()) else { return false };
    let text = name.source().text().get(name.range().start..value.range().end).unwrap_or_default();
    text.split_whitespace().any(|word| word.strip_prefix('&').is_some_and(|it| it.starts_with(char::is_alphanumeric)))
}
