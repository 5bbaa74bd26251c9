//! The server's verdict on a CRD, beyond the types of its fields.

mod conversion;
mod defaults;
mod keywords;
mod structure;
mod versions;

use std::collections::HashSet;
use std::fmt::Display;

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Path, PathStep, Rewrite, Text};
use plimsoll_core::object::{KubeVersion, Naming, Object};
use plimsoll_core::yaml::Node;

use super::parse::is_true;
use super::{Crd, CrdVersion};

const APPROVAL: &str = "api-approved.kubernetes.io";

/// Every fault of an `apiextensions.k8s.io/v1` CRD. `parsed` is the same CRD, if the caller has it at hand.
pub fn lint(object: &Object, parsed: Option<&Crd>, version: KubeVersion) -> Vec<Diagnostic> {
    let mut lint = Lint { root: &object.node, version, found: Vec::new(), pattern_bytes: 0, patterns: HashSet::new() };
    let spec = &object.node["spec"];
    lint.names(object);
    lint.choice(&Path::parse("spec.scope"), &["Cluster", "Namespaced"], Presence::Required);
    if is_true(&spec["preserveUnknownFields"]) {
        let help = "remove it, and set `x-kubernetes-preserve-unknown-fields: true` where the schema should stay open";
        lint.refuse(Path::parse("spec.preserveUnknownFields"), "cannot be true", help);
    }
    lint.conversion();
    match parsed {
        Some(crd) => lint.versions(&crd.versions),
        None => lint
            .versions(&spec["versions"].items().iter().map(|node| CrdVersion::parse(node, spec)).collect::<Vec<_>>()),
    }
    lint.found
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Required,
    Optional,
}

struct Lint<'a> {
    root: &'a Node,
    version: KubeVersion,
    found: Vec<Diagnostic>,
    /// What checking defaults has compiled so far.
    pattern_bytes: usize,
    /// Those found valid. A CRD may repeat one hundreds of times.
    patterns: HashSet<Text>,
}

impl<'a> Lint<'a> {
    fn report(&mut self, path: Path, diagnostic: Diagnostic) {
        let located = if diagnostic.span.is_some() { diagnostic } else { diagnostic.at(self.root.locate(&path)) };
        self.found.push(located.field(path));
    }

    fn refuse(&mut self, path: Path, complaint: impl Display, help: &str) {
        let refusal = Diagnostic::error(Code::InvalidCrd, format!("{} {complaint}", brief(&path)));
        self.report(path, refusal.maybe_help((!help.is_empty()).then(|| help.into())));
    }

    /// A field that is there and is not null.
    fn get(&self, path: &Path) -> Option<&'a Node> {
        self.root.at(path).filter(|node| !node.is_null())
    }

    /// The text of a field. One of another type has been reported already.
    fn text(&mut self, path: &Path, presence: Presence) -> Option<&'a str> {
        let node = self.get(path).filter(|node| node.as_str() != Some(""));
        if node.is_none() && presence == Presence::Required {
            self.report(path.clone(), Diagnostic::error(Code::Required, format!("{} is required", brief(path))));
        }
        node?.as_str()
    }

    fn name(&mut self, path: &Path, naming: Naming, presence: Presence) -> Option<&'a str> {
        let text = self.text(path, presence)?;
        if let Some(refusal) = naming.refuse(path, text) {
            self.report(path.clone(), refusal);
        }
        Some(text)
    }

    fn choice(&mut self, path: &Path, allowed: &[&str], presence: Presence) {
        if let Some(text) = self.text(path, presence).filter(|text| !allowed.contains(text)) {
            let abbreviated = || allowed.iter().copied().find(|allowed| allowed.starts_with(text));
            let whole = |meant| Advice::new(format!("did you mean `{meant}`?"), [Rewrite::name(text, meant).guess()]);
            let advice = Advice::spelling(text, allowed.iter().copied()).or_else(|| abbreviated().map(whole));
            let message = format!("{} must be one of {}", brief(path), allowed.join(", "));
            self.report(path.clone(), Diagnostic::error(Code::Enum, message).advise(advice));
        }
    }

    /// The path of each item of a list.
    fn each(&self, list: &Path) -> Vec<Path> {
        (0..self.get(list).map_or(0, |node| node.items().len())).map(|index| list.join(index)).collect()
    }

    fn names(&mut self, object: &Object) {
        let (group_path, names) = (Path::parse("spec.group"), Path::parse("spec.names"));
        let group = self.name(&group_path, Naming::Subdomain, Presence::Required);
        if let Some(group) = group.filter(|group| !group.contains('.')) {
            self.refuse(
                group_path,
                "must have a dot in it",
                &format!("use a domain of yours, as in {group}.example.com"),
            );
        }
        let plural = self.name(&names.join("plural"), Naming::LetterLabel, Presence::Required);
        self.name(&names.join("singular"), Naming::LetterLabel, Presence::Optional);
        let kind = self.name(&names.join("kind"), Naming::Kind, Presence::Required);
        if self.name(&names.join("listKind"), Naming::Kind, Presence::Optional).is_some_and(|list| Some(list) == kind) {
            self.refuse(names.join("listKind"), "must differ from the kind", "remove it: the default adds `List`");
        }
        for path in [self.each(&names.join("shortNames")), self.each(&names.join("categories"))].concat() {
            self.name(&path, Naming::LetterLabel, Presence::Required);
        }
        if let Some(name) = plural.zip(group).map(|(plural, group)| format!("{plural}.{group}"))
            && name != object.name()
        {
            self.refuse(
                Path::parse("metadata.name"),
                "must be the plural, a dot and the group",
                &format!("write `{name}`"),
            );
        }

        let is_under = |domain| format!(".{}", group.unwrap_or_default()).ends_with(domain);
        let is_link = |text: &str| text.contains("://") && url::Url::parse(text).is_ok_and(|url| url.has_host());
        let approved = object.annotation(APPROVAL).is_some_and(|text| text.starts_with("unapproved") || is_link(text));
        if (is_under(".k8s.io") || is_under(".kubernetes.io")) && !approved {
            self.refuse(
                Path::parse("metadata.annotations").join(APPROVAL),
                "must be a URL or start with `unapproved`, since the group belongs to Kubernetes",
                "use a domain of yours as the group",
            );
        }
    }
}

/// A short name for a place in a CRD, such as `in the schema of spec.ports[].name, maxLength`.
fn brief(path: &Path) -> String {
    // The last step is set aside, so that `items` there stays a keyword.
    let (parent, last) = (path.parent().unwrap_or_default(), path.steps().last());
    match (described_field(path), described_field(&parent)) {
        (_, Some((field, []))) => format!("in the schema of {field}, {}", last.into_iter().cloned().collect::<Path>()),
        (Some((field, [])), _) => format!("the schema of {field}"),
        (Some((field, below)), _) => format!("in the schema of {field}, {}", below.iter().cloned().collect::<Path>()),
        (None, _) => path.to_string(),
    }
}

/// For a place inside a schema: the field that is described there, and the steps from that field's keywords on.
fn described_field(path: &Path) -> Option<(String, &[PathStep])> {
    let root = path.steps().iter().position(|step| *step == "openAPIV3Schema".into())?;
    let (mut field, mut steps) = (String::new(), &path.steps()[root + 1..]);
    loop {
        steps = match steps {
            [PathStep::Key(keyword), PathStep::Key(name), rest @ ..] if keyword == "properties" => {
                field.extend([".", name]);
                rest
            }
            [PathStep::Key(keyword), rest @ ..] if keyword == "items" => {
                field.push_str("[]");
                rest
            }
            [PathStep::Key(keyword), rest @ ..] if keyword == "additionalProperties" => {
                field.push_str(".*");
                rest
            }
            _ => return Some((field.strip_prefix('.').unwrap_or("the root").into(), steps)),
        };
    }
}
