//! Writes a resolved project as a project file that means the same.

use std::collections::HashMap;
use std::path::Path;

use plimsoll_core::go::duration;
use plimsoll_core::yaml::{Map, Node};
use plimsoll_render::values::ValuesLayer;

use super::file::{API_VERSION, KIND};
use super::keys::{KEYS, Setting};
use super::{Project, ProjectRelease};
use crate::pipeline::PatchInput;

/// What stands for a text that holds a secret.
pub const HIDDEN: &str = "(hidden: holds a secret)";

impl Project {
    /// The selected releases. It holds no secret, since an encrypted file is named by its path.
    pub fn to_node(&self) -> Node {
        let mut root = Map::from_iter([("apiVersion", API_VERSION), ("kind", KIND)]);
        root.insert("name", self.name.clone().unwrap_or_default());
        if let Some(environment) = &self.environment {
            let context = Node::map(self.context.as_deref().map(|context| ("context", context)));
            root.insert("environments", Node::map([(environment_name(environment), context)]));
        }
        let keys = self.printed_keys();
        let selected = self.releases.iter().zip(&keys).filter(|(release, _)| release.is_selected);
        // A project file cannot say what Flux's Kustomizations do.
        let selected = selected.filter(|(release, _)| !release.spec.is_kustomization());
        root.insert("releases", Node::map(selected.map(|(release, key)| (key.as_str(), self.entry(release, &keys)))));
        super::logins::hidden(root.into())
    }

    /// Each release's name, or `namespace/name` where names clash.
    pub(super) fn printed_keys(&self) -> Vec<String> {
        let mut uses = HashMap::<&str, usize>::new();
        self.releases.iter().for_each(|release| *uses.entry(&release.spec.name).or_default() += 1);
        let key = |release: &ProjectRelease| match (&release.spec.namespace, &release.spec.name) {
            (Some(namespace), name) if uses[name.as_str()] > 1 => format!("{namespace}/{name}"),
            (_, name) => name.clone(),
        };
        self.releases.iter().map(key).collect()
    }

    fn entry(&self, release: &ProjectRelease, keys: &[String]) -> Map {
        let (spec, mut settings) = (&release.spec, release.clone());
        let values = spec.values.layers.iter().map(|layer| match layer {
            ValuesLayer::File(path) => path.as_str().into(),
            ValuesLayer::Inline(values) => values.clone(),
        });
        let needs = release.needs.iter().filter(|need| self.releases[need.release].is_selected);
        let labels = release.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));

        let mut entry = Map::from_iter([("name", spec.name.as_str())]);
        let mut add = |key: &str, node: Option<Node>| node.into_iter().for_each(|node| entry.insert(key, node));
        add("namespace", spec.namespace.as_deref().map(Node::from));
        add("package", Some(spec.package.as_str().into()));
        KEYS.iter().for_each(|key| add(key.name, (key.setting)(&mut settings).into_node()));
        add("values", Some(values.collect::<Vec<Node>>().into()));
        add("needs", list(needs.map(|need| keys[need.release].as_str())));
        add("labels", (!release.labels.is_empty()).then(|| Node::map(labels)));
        let inline =
            entry.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace" | "package" | "needs"));
        inline.for_each(|(_, node)| node.walk_mut(&mut |node| self.hide_secret(node)));
        entry
    }

    /// A helmfile's templates can copy a secret into any text.
    fn hide_secret(&self, node: &mut Node) {
        if node.is_container() {
            return;
        }
        let text = node.as_str().map_or_else(|| node.to_string(), String::from);
        let assigned = text.split_once('=').map(|(_, value)| value);
        if node.is_decrypted() || self.secrets.is_in(&text) || assigned.is_some_and(|value| self.secrets.is_in(value)) {
            *node = HIDDEN.into();
        }
    }
}

impl Setting<'_> {
    /// `None` if it is not set.
    pub(super) fn into_node(self) -> Option<Node> {
        match self {
            Self::Switch(is_on) => is_on.then(|| true.into()),
            Self::Text(text) | Self::Description(text) => text.as_deref().map(Node::from),
            Self::KubeVersion(text) => text.as_deref().map(Node::from),
            Self::Duration(time) => time.map(|time| duration::format(time.as_nanos() as i64).into()),
            Self::Count(number) => number.map(|number| (number as i64).into()),
            Self::File(file) => file.as_deref().map(path),
            Self::Files(files) | Self::Schemas(files) => list(files.iter().map(|file| path(file))),
            Self::Assignments(texts) | Self::FileAssignments(texts) => list(texts.iter().map(String::as_str)),
            Self::Patches(patches) => list(patches.iter().map(patch)),
            Self::Program(renderer) => renderer.as_ref().map(|renderer| renderer.program.as_str().into()),
            Self::Arguments(renderer) => list(renderer.iter().flat_map(|renderer| &renderer.args).map(String::as_str)),
            Self::Apis(apis) => list(apis.iter().cloned()),
        }
    }
}

fn patch(input: &PatchInput) -> Node {
    let mut entry = match input {
        PatchInput::File(file) => return path(file),
        PatchInput::Inline(entry) => entry.clone(),
    };
    // An entry's `path` starts from the file that it was written in.
    let written_in = entry.span().and_then(|span| Path::new(span.source().name()).parent());
    if let Some(file) = written_in.zip(entry["path"].as_str()).map(|(directory, file)| directory.join(file)) {
        *entry.slot("path") = path(&file);
    }
    entry
}

fn path(path: &Path) -> Node {
    path.display().to_string().into()
}

/// `None` if it is empty.
fn list(items: impl Iterator<Item = impl Into<Node>>) -> Option<Node> {
    let items: Vec<Node> = items.map(Into::into).collect();
    (!items.is_empty()).then(|| items.into())
}

/// A helmfile may call an environment anything, and a project only what a label can hold.
fn environment_name(given: &str) -> String {
    const LONGEST: usize = 63;
    let allowed = |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' };
    let name = String::from_iter(given.chars().map(allowed).take(LONGEST));
    match name.trim_matches(['-', '_', '.']) {
        "" => "default".into(),
        name => name.into(),
    }
}
