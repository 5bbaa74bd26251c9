//! The objects that Flux's own refer to by name: sources, ConfigMaps and Secrets.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity, Source, SourceKind};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_source::sops;

/// An object's kind, namespace and name.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FluxName {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl FluxName {
    pub fn of(object: &Object) -> Self {
        let namespace = object.namespace().unwrap_or("default").into();
        Self { kind: object.kind().into(), namespace, name: object.name().into() }
    }

    /// What `reference` names. Its kind and its namespace are by default those of the object that has it.
    pub fn referred(reference: &Node, owner: &Object) -> Self {
        let own = Self::of(owner);
        let part = |key: &str, default: String| text(&reference[key]).map_or(default, String::from);
        Self {
            kind: part("kind", own.kind),
            namespace: part("namespace", own.namespace),
            name: part("name", "".into()),
        }
    }
}

impl std::fmt::Display for FluxName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the {} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// Flux takes an empty text for none.
pub fn text(node: &Node) -> Option<&str> {
    node.as_str().filter(|text| !text.is_empty())
}

pub type KnownObjects = BTreeMap<FluxName, Object>;

pub fn is_referable(object: &Object) -> bool {
    object.is("", "ConfigMap")
        || object.is_secret()
        || matches!(object.group(), "source.toolkit.fluxcd.io" | "source.extensions.fluxcd.io")
}

/// Says that values are unknown. `reason` goes on from the object's name.
pub fn unknown_values(name: &FluxName, reason: &str, reference: &Node) -> Diagnostic {
    Diagnostic::new(Severity::Note, Code::NotInRepository, format!("{name} {reason}, so its values are unknown"))
        .at(reference["name"].span())
        .note("placeholders stand for them, and no error that rests on one is reported")
}

/// Reads the data of ConfigMaps and Secrets. It runs sops once for each file.
#[derive(Default)]
pub struct DataDecrypter {
    opened: Mutex<HashMap<String, Option<Arc<Source>>>>,
    secrets: Mutex<Secrets>,
}

impl DataDecrypter {
    pub fn secrets(&self) -> Secrets {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn hide(&self, text: &str) {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).add(text);
    }

    /// Each key's text, or `None` if it stays encrypted.
    pub fn data(&self, object: &Object) -> BTreeMap<String, Option<Node>> {
        let decrypted = self.decrypt_object(object);
        let (node, mut data) = (decrypted.as_ref().unwrap_or(&object.node), BTreeMap::new());
        for field in ["data", "stringData"] {
            for (key, value) in node[field].fields() {
                let mut text = value.as_str().map_or_else(|| value.to_string(), String::from);
                let mut span = object.node[field][key.as_str()].span.clone();
                if object.is_secret() {
                    if let Some(bytes) = BASE64_STANDARD.decode(text.replace('\n', "")).ok().filter(|_| field == "data")
                    {
                        text = String::from_utf8_lossy(&bytes).into_owned();
                    }
                    // A generator may have made it from a file that sops encrypted.
                    if let Some(plain) = text.contains("sops").then(|| self.open(&text)).flatten() {
                        text = plain.text().into();
                    }
                    self.hide(&text);
                    span = span.map(|it| {
                        Source::new(SourceKind::Decrypted, it.source().name(), it.source().text()).span(it.range())
                    });
                }
                data.insert(key.to_string(), (!is_ciphertext(&text)).then(|| Node { span, ..text.into() }));
            }
        }
        data
    }

    /// The file is decrypted as it was written, since the checksum of sops covers what an overlay changes.
    fn decrypt_object(&self, object: &Object) -> Option<Node> {
        let file = object.node.get("sops")?.span()?.source();
        let read = |file: &Arc<Source>| yaml::read(file, Dialect::Manifest, &mut Diagnostics::new()).ok();
        let is_own = |it: &Node| ["data", "stringData"].iter().all(|field| it[*field] == object.node[*field]);
        let position = read(file)?.iter().position(is_own)?;
        read(&self.open(file.text())?)?.into_iter().nth(position)
    }

    fn open(&self, text: &str) -> Option<Arc<Source>> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let decrypt = || is_ciphertext(text).then(|| sops::decrypt(&Source::file("", text), "yaml").ok()).flatten();
        opened.entry(text.into()).or_insert_with(decrypt).clone()
    }
}

pub fn is_ciphertext(text: &str) -> bool {
    text.contains("ENC[AES256_GCM,")
}
