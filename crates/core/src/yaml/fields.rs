//! Reads one map of a file in plimsoll's own formats, such as `package.yaml`, and refuses the keys that it does not
//! know.

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text};
use crate::yaml::{Node, Value};

pub struct Fields<'a> {
    node: &'a Node,
    /// The code of every error about this map.
    code: Code,
    /// What to call the map: "a rule".
    noun: &'static str,
}

impl<'a> Fields<'a> {
    pub fn of(
        node: &'a Node,
        code: Code,
        noun: &'static str,
        known: &[&str],
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        let keys = format!("its keys are {}", known.join(", "));
        let Some(map) = node.as_map() else {
            return Err(Diagnostic::error(code, format!("{noun} must be a map")).at(node.span()).help(keys));
        };
        diagnostics.extend(map.keys().filter(|key| !known.contains(key)).map(|key| {
            Diagnostic::error(code, format!("`{key}` is not a key of {noun}"))
                .at(node.key_span(key))
                .help(keys.clone())
                .suggest(key, known.iter().copied())
        }));
        Ok(Self { node, code, noun })
    }

    pub fn invalid(&self, key: &str, requirement: &str) -> Diagnostic {
        Diagnostic::error(self.code, format!("{key} {requirement}")).at(self.node.locate(&Path::from_iter([key])))
    }

    pub fn text(&self, key: &str) -> Result<Text> {
        let missing = || Diagnostic::error(self.code, format!("{} has no {key}", self.noun)).at(self.node.span());
        self.optional_text(key)?.ok_or_else(missing)
    }

    /// An unquoted `1.10` is text here.
    pub fn optional_text(&self, key: &str) -> Result<Option<Text>> {
        let node = &self.node[key];
        match (&node.value, node.as_typed()) {
            (Value::Null, _) => Ok(None),
            (Value::String(text), _) => Ok(Some(text.clone())),
            (_, Some(typed)) => Ok(Some(typed.into())),
            _ => Err(self.invalid(key, "must be text")),
        }
    }

    /// The items that `parse` accepts; the others are reported.
    pub fn list<T>(
        &self,
        key: &str,
        diagnostics: &mut Diagnostics,
        parse: impl Fn(&Node, &mut Diagnostics) -> Result<T>,
    ) -> Vec<T> {
        let node = &self.node[key];
        if !node.is_null() && node.as_list().is_none() {
            diagnostics.push(self.invalid(key, "must be a list"));
        }
        let accepted = node.items().iter().filter_map(|item| {
            let parsed = parse(item, diagnostics);
            diagnostics.accept(parsed)
        });
        accepted.collect()
    }
}
