//! The rules that the API server has in code for its built-in kinds, with a file for each API group.
//!
//! A rule reads the object with its defaults, through a [`Field`], in the vocabulary of [`rules`]. The choices of a
//! field come from the published schema where that lists them. A rule must never refuse what a server of the target
//! version takes; `tests/built_in.rs` compares the two.

mod admission;
mod apps;
mod autoscaling;
mod batch;
mod core;
mod devices;
mod field;
mod flow_control;
mod networking;
mod pod;
mod rbac;
mod rules;
mod scheduling;
mod selector;
mod spelling;
mod storage;

use std::cell::RefCell;
use std::collections::HashSet;

pub use field::CLUSTER_DECIDES;
use field::{Field, Validation};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_core::yaml::Node;

pub use self::core::volume_sources::SHARED as SHARED_VOLUME_SOURCES;
use super::{as_warning, defaults};
use crate::catalog::{Catalog, SchemaCoverage};
use crate::schema::{Fault, Problem, QuoteValues, Schema};

/// In place of the version that turns a feature gate on by default, where we know of none.
const GATE_OFF: u32 = u32::MAX;

type Rules = fn(Field);

fn rules_for(object: &Object) -> Option<Rules> {
    // The fields of alpha and beta versions differ too much.
    if object.version().contains(['a', 'b']) {
        return None;
    }
    let rules: Rules = match (object.group().trim_end_matches(".k8s.io"), object.kind()) {
        ("", "ConfigMap") => core::data::config_map,
        ("", "Endpoints") => core::service::endpoints,
        ("", "LimitRange") => core::quota::limit_range,
        ("", "Namespace") => core::namespace,
        ("", "Node") => core::node,
        ("", "PersistentVolume") => core::storage::volume,
        ("", "PersistentVolumeClaim") => core::storage::claim,
        ("", "Pod") => pod::pod,
        ("", "PodTemplate") => |object| pod::template(object.at("template")),
        ("", "ReplicationController") => core::replication_controller,
        ("", "ResourceQuota") => core::quota::resource_quota,
        ("", "Secret") => core::data::secret,
        ("", "Service") => core::service::service,
        ("", "ServiceAccount") => |_| {},
        ("admissionregistration", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            admission::webhooks
        }
        ("admissionregistration", "ValidatingAdmissionPolicy") => admission::policy,
        ("admissionregistration", "ValidatingAdmissionPolicyBinding") => admission::policy_binding,
        ("apiregistration", "APIService") => admission::api_service,
        ("apps", "DaemonSet") => apps::daemon_set,
        ("apps", "Deployment") => apps::deployment,
        ("apps", "ReplicaSet") => apps::replica_set,
        ("apps", "StatefulSet") => apps::stateful_set,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaling::autoscaler,
        ("batch", "CronJob") => batch::cron_job,
        ("batch", "Job") => batch::job,
        ("coordination", "Lease") => scheduling::lease,
        ("discovery", "EndpointSlice") => networking::endpoint_slice,
        ("flowcontrol.apiserver", "FlowSchema") => flow_control::flow_schema,
        ("flowcontrol.apiserver", "PriorityLevelConfiguration") => flow_control::priority_level,
        ("networking", "Ingress") => networking::ingress,
        ("networking", "IngressClass") => networking::ingress_class,
        ("networking", "NetworkPolicy") => networking::network_policy,
        ("node", "RuntimeClass") => scheduling::runtime_class,
        ("policy", "PodDisruptionBudget") => scheduling::disruption_budget,
        ("rbac.authorization", "ClusterRole" | "Role") => rbac::role,
        ("rbac.authorization", "ClusterRoleBinding" | "RoleBinding") => rbac::binding,
        ("resource", "DeviceClass") => devices::device_class,
        ("resource", "ResourceClaim") => devices::claim,
        ("resource", "ResourceClaimTemplate") => devices::claim_template,
        ("scheduling", "PriorityClass") => scheduling::priority_class,
        ("storage", "CSIDriver") => storage::csi_driver,
        ("storage", "CSIStorageCapacity") => storage::storage_capacity,
        ("storage", "StorageClass") => storage::storage_class,
        ("storage", "VolumeAttributesClass") => storage::volume_attributes_class,
        _ => return None,
    };
    Some(rules)
}

/// Whether [`check`] knows which fields of this kind are required, and which choices they have.
pub fn has_rules(object: &Object) -> bool {
    rules_for(object).is_some()
}

/// Checks an object as a new one. Nothing is said about the `unreadable` fields, or about their absence.
pub fn check(object: &Object, schema: &Schema, catalog: &Catalog, unreadable: &[Path]) -> Vec<Diagnostic> {
    let Some(rules) = rules_for(object) else { return Vec::new() };
    let mut defaulted = object.node.clone();
    defaults::apply(schema, &mut defaulted);
    let validation = Validation {
        root: &defaulted,
        minor: catalog.version().minor,
        is_version_assumed: catalog.schema_coverage() == SchemaCoverage::Assumed,
        values: if object.is_secret() { QuoteValues::Secret } else { QuoteValues::Public },
        unreadable,
        steps: RefCell::default(),
        doubted: RefCell::default(),
        found: RefCell::default(),
    };
    let root = Field::root(&validation);
    rules(root);
    if !LAX_FINALIZERS.contains(&object.group()) {
        root.at("metadata.finalizers").each(|name| name.spelt(core::FINALIZER));
    }
    if has_wrong_choice(schema, &defaulted) {
        choices(&validation, schema);
    }

    let mut found = validation.found.take();
    found.retain(|finding| {
        let is_about_absence = finding.code == Code::Required;
        let explains =
            |field: &Path, bad: &Path| field.starts_with(bad) || (is_about_absence && bad.starts_with(field));
        !finding.field.as_ref().is_some_and(|field| unreadable.iter().any(|bad| explains(field, bad)))
    });
    // A default may be a copy of a field that is wrong, as a Service's `targetPort` is.
    let is_copy = |finding: &Diagnostic| {
        finding.field.as_ref().is_some_and(|field| object.node.at(field).is_none() && defaulted.at(field).is_some())
    };
    let place = |finding: &Diagnostic| (finding.code, finding.span.as_ref().map(|span| span.range()));
    let originals = HashSet::<_>::from_iter(found.iter().filter(|finding| !is_copy(finding)).map(place));
    found.retain(|finding| !is_copy(finding) || !originals.contains(&place(finding)));
    // One finding a field is enough, and an error says more than a warning.
    found.sort_by_key(|finding| !finding.is_error());
    let mut seen = HashSet::new();
    found.retain(|finding| seen.insert(finding.field.clone()));
    found
}

/// The groups whose objects may have a finalizer without a domain.
const LAX_FINALIZERS: [&str; 5] =
    ["admissionregistration.k8s.io", "apiregistration.k8s.io", "coordination.k8s.io", "node.k8s.io", "policy"];

/// Most objects have none, and this is quicker than a walk that keeps track of paths.
fn has_wrong_choice(schema: &Schema, node: &Node) -> bool {
    if !schema.allowed.is_empty() {
        return !schema.allowed.contains(node);
    }
    let in_items = |item: &Schema| node.items().iter().any(|each| has_wrong_choice(item, each));
    let in_field = |key: &str, child| schema.properties.get(key).is_some_and(|field| has_wrong_choice(field, child));
    schema.items.as_deref().is_some_and(in_items) || node.fields().any(|(key, child)| in_field(key, child))
}

/// Checks each field that has choices in the published schema.
fn choices(validation: &Validation, schema: &Schema) {
    let root = Field::root(validation);
    schema.walk(validation.root, &mut |path, level, node: &Node| {
        if level.allowed.is_empty() || level.allowed.contains(node) {
            return;
        }
        let error = Fault { path: path.clone(), schema: level, problem: Problem::Enum };
        let error = error.describe(validation.root, validation.values);
        let doubt = validation.doubted.borrow().iter().find(|(part, _)| path.starts_with(part)).map(|(_, why)| *why);
        // A newer server may know more values, but not the same ones in another case.
        let text = node.as_str().unwrap_or_default();
        let is_miscased = level.allowed.iter().filter_map(Node::as_str).any(|it| it.eq_ignore_ascii_case(text));
        let may_be_new = validation.minor > KubeVersion::NEWEST.minor && !is_miscased;
        root.report(match doubt.or(may_be_new.then_some("a newer server may know this value")) {
            Some(reason) => as_warning(error).note(reason),
            None => error,
        });
    });
}
