//! Checks an object that no CRD describes: a built-in kind, or just the metadata of an unknown one.

pub mod defaults;
mod update;
mod validation;
mod verdict;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Severity};
use plimsoll_core::object::{KubeVersion, Naming, Object};
use plimsoll_core::yaml::Node;
pub use update::changed_fields;

use super::catalog::{Catalog, SchemaCoverage};
use super::{CheckContext, MOST_UNKNOWN, apply};
use crate::schema;
use crate::schema::builtin::{BuiltIn, decode, object_meta};
use crate::schema::{Fault, Problem, QuoteValues, Schema, Scope, metadata};

pub fn check(object: &Object, old: Option<&Object>, catalog: &Catalog, context: &CheckContext) -> Vec<Diagnostic> {
    let Some(kind) = catalog.built_in(object.api_version(), object.kind()) else { return of_unknown_kind(object) };
    let schema = catalog.built_in_schema(kind);
    let checker = BuiltInCheck { object, kind, schema: &schema, catalog };
    let mut faults = decode(&schema, &object.node, &Path::root());
    let mut unknown = 0..MOST_UNKNOWN;
    faults.retain(|fault| !matches!(fault.problem, Problem::Unknown) || unknown.next().is_some());
    // The rules know better than the schema which fields the server insists on.
    if validation::has_rules(object) {
        faults.retain(|fault| !matches!(fault.problem, Problem::Required | Problem::Enum));
    }
    let mut meant = Vec::new();
    let (missing, wrong): (Vec<_>, Vec<_>) =
        faults.iter().partition(|fault| matches!(fault.problem, Problem::Required));
    let mut found: Vec<_> = wrong.into_iter().map(|fault| checker.fault(fault, &mut meant)).collect();

    let at = Path::parse("metadata");
    let mut in_metadata = metadata::check(&object.node, &at, naming(object));
    in_metadata.retain(|found| kind.scope == Scope::Namespaced || found.field != Some(at.join("namespace")));
    found.extend(in_metadata);
    for template in
        ["template.metadata", "spec.template.metadata", "spec.jobTemplate.spec.template.metadata"].map(Path::parse)
    {
        found.extend(schema.at(&template).map(|_| metadata::check_labels(&object.node, &template)).unwrap_or_default());
    }
    // Kinds such as TokenReview are never stored, and need no name.
    let nameless = missing_name(object, &meant).filter(|_| !object.kind().ends_with("Review"));
    // The server makes up a name for a LimitRange.
    found.extend(nameless.map(|error| if object.is("", "LimitRange") { as_warning(error) } else { error }));

    let mut unreadable = meant.clone();
    unreadable.extend(found.iter().filter_map(|found| found.field.clone()));
    let refusals = verdict::check(object, old, &schema, &unreadable, catalog, context.writer);
    let mut repeated = apply::repeated_items(&schema, &object.node, context.writer);
    repeated.retain(|repeat| {
        let mut refused =
            refusals.iter().filter(|it| it.code == Code::DuplicateItem).filter_map(|it| it.field.as_ref());
        !refused.any(|field| repeat.field.as_ref().is_some_and(|item| field.starts_with(item)))
    });
    found.extend(refusals.into_iter().chain(repeated));

    if object.is_crd() {
        let spec = &object.node["spec"];
        let parsed = spec["group"]
            .as_str()
            .zip(spec["names"]["kind"].as_str())
            .and_then(|(group, kind)| catalog.crd(group, kind));
        let parsed = parsed.filter(|crd| crd.span.is_some() && crd.span.as_ref() == object.metadata()["name"].span());
        let mut lints = schema::lint(object, parsed, catalog.version());
        // What older servers would refuse matters only while the target is not known.
        let is_target_known = catalog.schema_coverage() != SchemaCoverage::Assumed;
        lints.retain(|lint| !is_target_known || lint.is_error() || lint.code != Code::NeedsNewerServer);
        found.extend(lints);
    } else {
        // The published schemas mark some fields as required that the server does without.
        let unexplained =
            missing.into_iter().filter(|fault| !meant.contains(&fault.path) && !fault.path.starts_with(&at));
        found.extend(unexplained.map(|fault| as_warning(checker.describe(fault))));
    }
    found
}

/// The error for an object with neither `name` nor `generateName`, unless a misspelt field was `meant` as one.
pub fn missing_name(object: &Object, meant: &[Path]) -> Option<Diagnostic> {
    let unset = |key| object.metadata()[key].is_null() || object.metadata()[key].as_str() == Some("");
    let name = (unset("name") && unset("generateName")).then(|| Path::parse("metadata.name"))?;
    let explained = meant.iter().any(|meant| name.starts_with(meant));
    (!explained).then(|| Diagnostic::error(Code::Required, "metadata.name is required").field(name))
}

pub fn as_warning(mut diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.severity = Severity::Warning;
    diagnostic
}

/// A document of an unknown kind may not be meant for a server at all, so it need not have a name.
fn of_unknown_kind(object: &Object) -> Vec<Diagnostic> {
    let at = Path::parse("metadata");
    let resource = Schema::parse_root(&Node::default());
    let describe = |fault: &Fault| match fault.problem {
        Problem::Required => None,
        Problem::Unknown => Some(resource.explain_unknown(&object.node, &fault.path).diagnostic),
        _ => Some(fault.describe(&object.node, QuoteValues::Public)),
    };
    let mut found: Vec<_> =
        decode(object_meta(), object.metadata(), &at).iter().take(MOST_UNKNOWN).filter_map(describe).collect();
    found.extend(metadata::check(&object.node, &at, Naming::PathSegment));
    found
}

/// The rule for a kind's names, where it is known to be stricter than the one that all share.
fn naming(object: &Object) -> Naming {
    match (object.group(), object.kind()) {
        ("", "Namespace" | "Service") => Naming::Label,
        (
            "",
            "ConfigMap"
            | "Secret"
            | "ServiceAccount"
            | "Pod"
            | "PersistentVolumeClaim"
            | "LimitRange"
            | "ResourceQuota"
            | "Endpoints"
            | "Node"
            | "PersistentVolume"
            | "PodTemplate"
            | "ReplicationController",
        )
        | ("apps" | "batch" | "autoscaling" | "apiextensions.k8s.io" | "admissionregistration.k8s.io", _)
        | ("coordination.k8s.io" | "discovery.k8s.io" | "flowcontrol.apiserver.k8s.io" | "node.k8s.io", _)
        | ("resource.k8s.io", "DeviceClass" | "ResourceClaim" | "ResourceClaimTemplate")
        | ("networking.k8s.io", "Ingress" | "IngressClass" | "NetworkPolicy")
        | ("scheduling.k8s.io", "PriorityClass")
        | ("storage.k8s.io", "StorageClass" | "CSIDriver" | "CSIStorageCapacity" | "VolumeAttributesClass") => {
            Naming::Subdomain
        }
        _ => Naming::PathSegment,
    }
}

struct BuiltInCheck<'a> {
    object: &'a Object,
    kind: &'a BuiltIn,
    schema: &'a Schema,
    catalog: &'a Catalog,
}

impl BuiltInCheck<'_> {
    fn describe(&self, fault: &Fault) -> Diagnostic {
        let is_secret = self.object.is_secret() && !fault.path.starts_with(&Path::parse("metadata"));
        fault.describe(&self.object.node, if is_secret { QuoteValues::Secret } else { QuoteValues::Public })
    }

    fn fault(&self, fault: &Fault, meant: &mut Vec<Path>) -> Diagnostic {
        match fault.problem {
            Problem::Unknown => self.unknown_field(&fault.path, meant),
            Problem::Enum => {
                // A newer server may know more values, but not the same ones in another case.
                let text = self.object.node.at(&fault.path).and_then(Node::as_str).unwrap_or_default();
                let mut allowed = fault.schema.allowed.iter().filter_map(Node::as_str);
                let diagnostic = self.describe(fault);
                if allowed.any(|allowed| allowed.eq_ignore_ascii_case(text)) {
                    diagnostic
                } else {
                    as_warning(diagnostic)
                }
            }
            _ => self.describe(fault),
        }
    }

    fn unknown_field(&self, path: &Path, meant: &mut Vec<Path>) -> Diagnostic {
        let mut later = (self.catalog.version().minor + 1..=KubeVersion::NEWEST_READ.minor).map(KubeVersion::minor);
        let unknown = self.schema.explain_unknown(&self.object.node, path);
        if let Some(since) = later.find(|version| self.kind.schema(*version).at(path).is_some()) {
            let target = self.catalog.version();
            return unknown.diagnostic.help(format!("Kubernetes {target} does not have it; it came in {since}"));
        }
        let is_certain = match self.catalog.schema_coverage() {
            SchemaCoverage::Complete => true,
            SchemaCoverage::Assumed => unknown.meant.is_some() || self.object.is_crd() || path.steps().len() == 1,
            SchemaCoverage::Outdated => false,
        };
        meant.extend(unknown.meant);
        if is_certain {
            return unknown.diagnostic;
        }
        as_warning(unknown.diagnostic).note(format!("a server newer than {} may know it", KubeVersion::NEWEST_READ))
    }
}
