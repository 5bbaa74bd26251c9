//! The offline checks, and how their findings stand beside the server's answer.

use std::collections::BTreeSet;
use std::sync::Arc;

use plimsoll_check as check;
use plimsoll_check::schema::{Crd, Schema};
use plimsoll_check::{Catalog, Rule, Writer};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text};
use plimsoll_core::object::{KubeVersion, Object, is_built_in_group};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize, Serializer};

use super::PackedNode;
use super::crd::{CrdAction, CrdPlan};
use crate::cluster;

/// What the server says for itself, when there is one to ask.
const LEFT_TO_THE_SERVER: [Code; 3] = [Code::NoSchema, Code::UnknownKind, Code::DeprecatedApi];

/// Only its inputs are serialised. The schemas are parsed from them again.
#[derive(Default, Deserialize)]
#[serde(from = "CheckInputs")]
pub struct Checks {
    inputs: CheckInputs,
    catalog: Catalog,
    /// The CRDs that this run changes, as they were.
    earlier: Catalog,
}

#[derive(Default, Serialize, Deserialize)]
struct CheckInputs {
    server: KubeVersion,
    enabled: bool,
    rules: Vec<Rule>,
    /// The groups and kinds of the release's manifests. No other CRD is needed to diff them again.
    kinds: BTreeSet<(Text, Text)>,
    /// CRDs and mutating webhooks, in the order in which they were learnt.
    definitions: Vec<PackedNode>,
    earlier: Vec<PackedNode>,
}

/// A CRD in the forms that [`Checks`] keeps, which the checks of any number of releases can share.
pub struct ParsedCrd {
    packed: PackedNode,
    /// `None` if it cannot be read, which the lint reports.
    parsed: Option<Crd>,
}

impl ParsedCrd {
    pub fn new(crd: &Object) -> Self {
        Self { packed: PackedNode::new(&crd.node), parsed: Crd::parse(crd).ok() }
    }
}

impl Serialize for Checks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inputs.serialize(serializer)
    }
}

impl From<CheckInputs> for Checks {
    fn from(inputs: CheckInputs) -> Self {
        let unpack = |packed: &[PackedNode]| Vec::from_iter(packed.iter().map(|it| Object { node: it.unpack() }));
        let (mut catalog, mut earlier) = (Catalog::new(Some(inputs.server)), Catalog::default());
        catalog.add_all(&unpack(&inputs.definitions));
        earlier.add_all(&unpack(&inputs.earlier));
        Self { inputs, catalog, earlier }
    }
}

impl CheckInputs {
    fn needs(&self, object: &Object) -> bool {
        let (spec, text) = (&object.node["spec"], |node: &Node| Text::from(node.as_str().unwrap_or_default()));
        (object.is_crd() && self.kinds.contains(&(text(&spec["group"]), text(&spec["names"]["kind"]))))
            || object.is("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
    }
}

impl Checks {
    pub fn new(server: KubeVersion, enabled: bool, rules: Vec<Rule>, manifests: &[Object]) -> Self {
        let rules = if enabled { rules } else { Vec::new() };
        let mut kinds = BTreeSet::new();
        kinds.extend(manifests.iter().map(|manifest| (manifest.group().into(), manifest.kind().into())));
        CheckInputs { server, enabled, rules, kinds, ..CheckInputs::default() }.into()
    }

    pub fn server(&self) -> KubeVersion {
        self.inputs.server
    }

    pub fn is_enabled(&self) -> bool {
        self.inputs.enabled
    }

    /// Takes in the CRDs and mutating webhooks among `objects`. A later CRD replaces an earlier one.
    pub fn learn<'a>(&mut self, objects: impl Iterator<Item = &'a Object> + Clone) {
        let needed = objects.clone().filter(|object| self.inputs.needs(object));
        let needed = Vec::from_iter(needed.map(|object| PackedNode::new(&object.node)));
        self.inputs.definitions.extend(needed);
        self.catalog.add_all(objects);
    }

    /// Replaces an earlier CRD of the same kind.
    pub fn learn_crd(&mut self, crd: &ParsedCrd) {
        self.inputs.definitions.push(crd.packed.clone());
        crd.parsed.iter().for_each(|parsed| self.catalog.add(parsed.clone()));
    }

    /// The groups and kinds of the release's manifests.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inputs.kinds.iter().map(|(group, kind)| (group.as_str(), kind.as_str()))
    }

    pub fn schema(&self, object: &Object) -> Option<Arc<Schema>> {
        self.catalog.schema(object.api_version(), object.kind())
    }

    pub fn crd(&self, object: &Object) -> Option<&Crd> {
        self.catalog.crd(object.group(), object.kind())
    }

    /// Takes in a live CRD that this run is to change.
    pub fn learn_earlier(&mut self, crd: &ParsedCrd) {
        self.inputs.earlier.push(crd.packed.clone());
        crd.parsed.iter().for_each(|parsed| self.earlier.add(parsed.clone()));
    }

    /// The schema that the object's kind had, if this run changes it.
    pub fn earlier_schema(&self, object: &Object) -> Option<Arc<Schema>> {
        Some(Arc::clone(&self.earlier.crd(object.group(), object.kind())?.version(object.version())?.schema))
    }

    /// `None` for a kind that has no schema.
    pub fn is_namespaced(&self, object: &Object) -> Option<bool> {
        self.schema(object).and(self.catalog.namespaced(object.api_version(), object.kind()))
    }

    /// Charts print nulls for what they leave unset. An apply would refuse them, or own the field and reset it.
    pub fn drop_nulls(&self, object: &mut Object) {
        match self.schema(object).filter(|_| is_built_in_group(object.group())) {
            Some(schema) => drop_null_properties(&schema, &mut object.node),
            None => self.catalog.drop_nulls(object),
        }
    }

    /// Two manifests of one object would overwrite each other, so `--no-check` does not skip this.
    pub fn duplicates(&self, objects: &[Object]) -> Vec<Diagnostic> {
        check::duplicates(objects, &self.catalog, None)
    }

    /// What the schema says of a new object.
    pub fn as_new(&self, manifest: &Object) -> Vec<Diagnostic> {
        let mut found = Diagnostics::new();
        if self.is_enabled() {
            check::objects(std::slice::from_ref(manifest), &self.catalog, &context(), &mut found);
        }
        found.into_iter().filter(|finding| !LEFT_TO_THE_SERVER.contains(&finding.code)).collect()
    }

    /// What the schema says of `result`, which applying `manifest` makes of `live`. A manifest may leave a required
    /// field to someone else, so only its warnings count; the rest of the object is not ours to warn of.
    pub fn as_update(&self, manifest: &Object, result: &Object, live: &Object) -> Vec<Diagnostic> {
        if !self.is_enabled() {
            return Vec::new();
        }
        let mut result = result.clone();
        result.drop_server_fields();
        let errors = check::update(&result, live, &self.catalog, &context()).into_iter().filter(Diagnostic::is_error);
        errors.chain(self.warnings(manifest)).collect()
    }

    pub fn warnings(&self, manifest: &Object) -> impl Iterator<Item = Diagnostic> {
        self.as_new(manifest).into_iter().filter(|finding| !finding.is_error())
    }

    /// What the labels of the run's Namespace say of a new object in it.
    pub fn pod_security(&self, manifest: &Object) -> Vec<Diagnostic> {
        let namespace = manifest.namespace().filter(|_| self.is_enabled());
        namespace.map(|namespace| check::check_pod_security(manifest, &self.catalog, namespace)).unwrap_or_default()
    }

    /// The package's rules speak for a webhook or a controller, so the server's consent does not overrule them.
    pub fn rules(&self, stored: &Object) -> Vec<Diagnostic> {
        check::rules(stored, &self.inputs.rules, &self.catalog)
    }

    /// The server's refusal at the lines that caused it. It stops at its first complaint, so ours come too.
    pub fn explain(&self, payload: &Object, error: cluster::Error, mut findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let explained = match error.status() {
            Some(status) if !status.body.is_null() && !error.is_webhook_down() => {
                check::explain(payload, &status.body, &self.catalog)
            }
            Some(_) if error.is_webhook_down() => {
                let down = Diagnostic::error(Code::WebhookDown, error.to_string());
                vec![payload.blame(Path::parse("kind"), down.help("see why the webhook's Pods do not answer"))]
            }
            _ => vec![payload.blame(Path::parse("kind"), error.into())],
        };
        let errors: Vec<_> =
            findings.iter().filter(|it| it.is_error()).map(|it| (it.field.clone(), it.span.clone())).collect();
        // For a built-in kind, the server often names a whole map or list, or `[]` for the object, where we name the entry.
        let is_same_field = |ours: &Path, theirs: &Path| {
            let is_around = ours.starts_with(theirs) || *theirs == Path::from_iter([""]);
            ours == theirs || (is_built_in_group(payload.group()) && is_around)
        };
        let is_new = |it: &Diagnostic| {
            let Some(theirs) = &it.field else { return true };
            !errors.iter().any(|(field, span)| {
                field.as_ref().is_some_and(|ours| is_same_field(ours, theirs)) || (span.is_some() && *span == it.span)
            })
        };
        findings.extend(explained.into_iter().filter(is_new));
        findings
    }

    /// Our own words for an object that cannot be sent at all, such as one of a removed API, if we have any.
    pub fn explain_unaddressable(&self, manifest: &Object, error: Diagnostic) -> Vec<Diagnostic> {
        let is_cause =
            |it: &Diagnostic| it.is_error() && (it.code == Code::RemovedApi) == (error.code == Code::UnknownKind);
        Some(self.as_new(manifest).into_iter().filter(is_cause).collect::<Vec<_>>())
            .filter(|ours| !ours.is_empty())
            .unwrap_or_else(|| vec![error])
    }

    /// Joins the lint of a CRD that is to be written to what its plan `found`. If the server took the CRD, the lint's
    /// errors are wrong; if not, they say better than the server why.
    pub fn with_crd_lint(&self, desired: &Object, plan: &CrdPlan, found: Diagnostics) -> Vec<Diagnostic> {
        let is_written = matches!(plan.action, CrdAction::Create | CrdAction::Update);
        let mut lint = if is_written { self.as_new(desired) } else { Vec::new() };
        let is_refusal = |it: &Diagnostic| it.code == Code::ServerRefused;
        if !found.iter().any(is_refusal) {
            lint.retain(|finding| !finding.is_error());
        }
        let lint_explains = lint.iter().any(Diagnostic::is_error);
        lint.extend(found.into_iter().filter(|it| !(lint_explains && is_refusal(it))));
        lint
    }
}

/// A null among the values of a map, such as `data`, is not "unset": the server stores it as an empty text.
fn drop_null_properties(schema: &Schema, node: &mut Node) {
    if let Some(items) = &schema.items {
        node.as_list_mut().into_iter().flatten().for_each(|item| drop_null_properties(items, item));
    } else if let Some(map) = node.as_map_mut() {
        map.retain(|key, child| {
            schema.field(key).into_iter().for_each(|inner| drop_null_properties(inner, child));
            !child.is_null() || !schema.properties.contains_key(key)
        });
    }
}

fn context() -> check::CheckContext<'static> {
    check::CheckContext { writer: Writer::ServerSideApply, ..Default::default() }
}
