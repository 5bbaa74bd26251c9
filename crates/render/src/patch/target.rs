//! Which objects a patch applies to.

use std::sync::Arc;

use plimsoll_check::Catalog;
use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Result, Text};
use plimsoll_core::go::pattern::{self, Pattern};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::{Fields, Node};

use super::scalar_text;
use super::selector::LabelRequirements;

/// The keys of a `target` that are regular expressions, the most telling first.
const PATTERNS: [&str; 5] = ["kind", "name", "group", "version", "namespace"];
const SELECTORS: [(&str, &str); 2] = [("labelSelector", "labels"), ("annotationSelector", "annotations")];
const MAX_LISTED: usize = 8;

pub enum PatchTarget {
    /// The one object that a bare merge patch names.
    Named(ObjectId),
    /// A `target`: every object that meets all of these.
    Matching(Vec<Criterion>),
}

pub struct Criterion {
    key: &'static str,
    text: Text,
    test: Test,
}

enum Test {
    Pattern(Arc<Pattern>),
    /// On this map of the metadata.
    Selector(&'static str, LabelRequirements),
}

/// What a target may ask of an object, and the object itself does not say.
pub struct PatchCandidate {
    /// Before any patch.
    first_name: Text,
    /// Where it will be created. `None` for a cluster-wide kind.
    pub namespace: Option<Text>,
}

impl PatchCandidate {
    pub fn of(object: &Object, catalog: &Catalog, namespace: &str) -> Self {
        Self { first_name: object.name().into(), namespace: catalog.identity(object, Some(namespace)).namespace }
    }
}

/// An object, with its position among all of them.
type Present<'a> = (usize, &'a Object, &'a PatchCandidate);

impl PatchTarget {
    pub fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Result<Self> {
        let known = Vec::from_iter(PATTERNS.into_iter().chain(SELECTORS.map(|(key, _)| key)));
        let fields = Fields::of(node, Code::InvalidPatch, "a target", &known, diagnostics)?;
        let mut criteria = Vec::new();
        for key in known {
            let Some(text) = fields.optional_text(key)?.filter(|text| !text.is_empty()) else { continue };
            let test = match SELECTORS.iter().find(|(own, _)| *own == key) {
                Some((_, map)) => {
                    LabelRequirements::parse(&text).map(|it| Test::Selector(map, it)).ok_or_else(|| {
                        fields
                            .invalid(key, "is not a selector")
                            .help("write it as for `kubectl -l`: app=web,tier in (a,b)")
                    })?
                }
                None => {
                    let compiled = pattern::validate(&text).and_then(|()| pattern::compile(&format!("^(?:{text})$")));
                    Test::Pattern(compiled.map_err(|error| {
                        let help = error.help().unwrap_or("`.*` stands for any text");
                        fields.invalid(key, &format!("is not a regular expression: {error}")).help(help)
                    })?)
                }
            };
            criteria.push(Criterion { key, text, test });
        }
        Ok(Self::Matching(criteria))
    }

    pub fn named_by(patch: &Node) -> Result<Self> {
        let metadata = &patch["metadata"];
        let needed = |node: &Node, field: &str| {
            scalar_text(node).filter(|text| !text.is_empty()).ok_or_else(|| {
                Diagnostic::error(Code::InvalidPatch, format!("the patch has neither {field} nor a target"))
                    .at(patch.span())
                    .help("name the object by apiVersion, kind and metadata.name, or write `target:` and `patch:`")
            })
        };
        Ok(Self::Named(ObjectId {
            api_version: needed(&patch["apiVersion"], "apiVersion")?,
            kind: needed(&patch["kind"], "kind")?,
            name: needed(&metadata["name"], "metadata.name")?,
            namespace: scalar_text(&metadata["namespace"]).filter(|namespace| !namespace.is_empty()),
        }))
    }

    /// The one name that it matches, if it is that simple.
    pub fn exact_name(&self) -> Option<&str> {
        match self {
            Self::Named(id) => Some(id.name.as_str()),
            Self::Matching(criteria) => {
                let name = criteria.iter().find(|criterion| criterion.key == "name")?.text.as_str();
                (pattern::quote(name) == name).then_some(name)
            }
        }
    }

    /// The positions of the objects that it matches. It is an error if there are none.
    pub fn select(&self, objects: &[Present<'_>], namespace: &str) -> Result<Vec<usize>> {
        let mut left = objects.to_vec();
        match self {
            Self::Matching(criteria) => {
                for criterion in criteria {
                    narrow(&mut left, criterion.key, &criterion.text, |it| criterion.holds(it))?;
                }
            }
            Self::Named(id) => {
                narrow(&mut left, "kind", &id.kind, |(_, object, _)| id.kind == object.kind())?;
                narrow(&mut left, "name", &id.name, |(_, it, known)| {
                    id.name == it.name() || id.name == known.first_name
                })?;
                narrow(&mut left, "apiVersion", &id.api_version, |(_, it, _)| id.api_version == it.api_version())?;
                if id.namespace.is_some() || left.len() > 1 {
                    let wanted = id.namespace.as_deref().unwrap_or(namespace);
                    let is_there = |known: &PatchCandidate| known.namespace.as_deref().is_none_or(|own| own == wanted);
                    narrow(&mut left, "namespace", wanted, |(.., known)| is_there(known))?;
                }
            }
        }
        if left.is_empty() {
            return Err(Diagnostic::error(
                Code::UnmatchedPatch,
                "the patch matches nothing: the release has no object",
            ));
        }
        Ok(left.into_iter().map(|(at, ..)| at).collect())
    }
}

impl Criterion {
    fn holds(&self, present: &Present<'_>) -> bool {
        let (_, object, known) = present;
        match &self.test {
            Test::Selector(map, selector) => selector.matches(&object.metadata()[*map]),
            Test::Pattern(pattern) => {
                pattern.is_match(value_of(self.key, present))
                    || (self.key == "name" && pattern.is_match(&known.first_name))
            }
        }
    }
}

fn value_of<'a>(key: &str, &(_, object, known): &Present<'a>) -> &'a str {
    match key {
        "kind" => object.kind(),
        "group" => object.group(),
        "version" => object.version(),
        "apiVersion" => object.api_version(),
        "namespace" => known.namespace.as_deref().unwrap_or_default(),
        _ => object.name(),
    }
}

/// Keeps the objects for which `holds`. If that leaves none, the error says what they have instead.
fn narrow(objects: &mut Vec<Present<'_>>, key: &str, wanted: &str, holds: impl Fn(&Present<'_>) -> bool) -> Result<()> {
    if objects.iter().any(&holds) {
        objects.retain(holds);
        return Ok(());
    }
    let mut values = Vec::from_iter(objects.iter().map(|it| value_of(key, it)));
    values.sort_unstable();
    values.dedup();
    let more = if values.len() > MAX_LISTED { ", …" } else { "" };
    let listed = Vec::from_iter(values.iter().take(MAX_LISTED).map(|value| format!("`{value}`"))).join(", ");
    let help = match key.ends_with("Selector") {
        _ if values.is_empty() => None,
        true => Some(format!("it selects none of {listed}{more}").into()),
        false => {
            Advice::spelling(wanted, values.iter().copied()).or(Some(format!("the {key} may be {listed}{more}").into()))
        }
    };
    let message = format!("the patch matches no object, because of its {key} `{wanted}`");
    Err(Diagnostic::error(Code::UnmatchedPatch, message).advise(help))
}
