//! What a revision keeps besides its manifests: where they came from, and the chart's notes and tests.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Result, SourceKind};
use plimsoll_core::masking::text_of;
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::{self, Node, Value};
use serde::{Deserialize, Serialize};

use super::chunks::digest;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionDetails {
    pub origin: PackageOrigin,
    /// The user's files and flags, with their nulls.
    pub values: StoredValues,
    /// Those over the package's defaults.
    pub merged_values: StoredValues,
    pub notes: Option<StoredNotes>,
    /// A chart's test hooks, which no apply creates.
    pub tests: Vec<Object>,
    /// The user's keys that the chart did not read; `None` if that is not known.
    pub unread: Option<Vec<Path>>,
    /// The user's values that reach a Secret in another form; `None` if they were not traced, as in Helm's revisions.
    pub in_secrets: Option<Vec<Path>>,
}

/// Plain manifests have no version, and Helm records neither a source nor a digest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackageOrigin {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The path or the address, without credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Of the package's contents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredValues {
    /// As text, in which `3.0` stays a float: a chart prints it differently from the integer.
    json: String,
    /// The values that came from an encrypted file.
    pub encrypted: Vec<Path>,
}

/// Only the build knows what templates made of a secret, so the masked text is stored too.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredNotes {
    pub text: String,
    pub masked: String,
}

impl RevisionDetails {
    /// Differs if the revision is worth recording although no object changes. Tests may hold random names, so the
    /// package's digest stands for them.
    pub fn fingerprint(&self, package: &str) -> String {
        let mut values = self.values.node().unwrap_or_default();
        values.sort_keys();
        let tests = self.origin.digest.as_deref().filter(|_| !self.tests.is_empty()).unwrap_or_default();
        let encrypted = self.values.encrypted.len();
        digest(format!("{package}\n{tests}\n{encrypted}\n{values}").as_bytes())
    }

    /// Values have no effect on plain manifests.
    pub fn takes_values(&self) -> bool {
        self.origin.version.is_some()
    }
}

impl StoredValues {
    pub fn new(values: &Node) -> Self {
        let mut encrypted = Vec::new();
        values.walk(&mut |path, node| {
            if !node.is_container() && node.span().is_some_and(|span| span.source().kind() == SourceKind::Decrypted) {
                encrypted.push(path.clone());
            }
        });
        Self { json: exact_json(values).to_string(), encrypted }
    }

    pub fn is_empty(&self) -> bool {
        self.json == "{}"
    }

    pub fn node(&self) -> Result<Node> {
        yaml::from_json(self.json.as_bytes()).map_err(|_| {
            Diagnostic::error(Code::RecordDamaged, "the stored values cannot be read").help("pass the values with -f")
        })
    }

    /// The texts and numbers that came from an encrypted file.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        if !self.encrypted.is_empty() {
            let values = self.node().unwrap_or_default();
            let found = self.encrypted.iter().filter_map(|path| values.at(path));
            found.filter(|it| !it.is_null() && it.as_bool().is_none()).for_each(|it| secrets.add(&text_of(it)));
        }
        secrets
    }
}

impl StoredNotes {
    pub fn new(text: &str, secrets: &Secrets) -> Self {
        Self { text: text.into(), masked: secrets.redact(text) }
    }
}

fn exact_json(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Float(number) => (*number).into(),
        Value::List(items) => items.iter().map(exact_json).collect(),
        Value::Map(map) => map.iter().map(|(key, node)| (key.to_string(), exact_json(node))).collect(),
        scalar => serde_json::to_value(scalar).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_float_comes_back_as_a_float() {
        let values = Node::map([("float", Node::from(1e6)), ("integer", 1_000_000.into()), ("gone", Node::NULL)]);
        let stored = StoredValues::new(&values).node().unwrap();
        assert_eq!(stored, values);
        assert_eq!((stored["float"].type_name(), stored["integer"].type_name()), ("number", "integer"));
    }
}
