//! The server's admission, as far as manifests describe it: Pod Security, and ValidatingAdmissionPolicies.
//!
//! The [`Catalog`] keeps an [`Admission`], which learns from every object that it is given.

mod controls;
mod expression;
mod matching;
mod pod_security;
mod policy;
mod request;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

pub use expression::lint;
use plimsoll_core::diagnostic::{Diagnostic, Severity, Text};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml::Node;
use policy::AdmissionPolicy;
use request::AdmissionRequest;

use crate::Catalog;

const GROUP: &str = "admissionregistration.k8s.io";
const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";

/// A later object replaces an earlier one of the same name.
#[derive(Clone, Debug, Default)]
pub struct Admission {
    namespaces: BTreeMap<Text, Arc<Object>>,
    policies: BTreeMap<Text, Arc<AdmissionPolicy>>,
    bindings: BTreeMap<Text, Arc<Object>>,
    /// The policies' parameters, and LimitRanges.
    others: BTreeMap<ObjectId, Arc<Object>>,
}

impl Admission {
    pub fn is_policy(object: &Object) -> bool {
        object.is(GROUP, POLICY)
    }

    /// Whether the object can change what is admitted, by itself or as the parameters of one of `policies`.
    pub fn reads(object: &Object, policies: &[Object]) -> bool {
        let is_parameter = |policy: &Object| policy::takes(&policy.node["spec"], object);
        object.is("", "Namespace")
            || object.is("", "LimitRange")
            || object.is(GROUP, POLICY)
            || object.is(GROUP, BINDING)
            || policies.iter().any(is_parameter)
    }

    /// Parameters are kept only if their policy is among `objects`, or was learnt before.
    pub(super) fn learn(&mut self, objects: &[&Object]) {
        for &object in objects {
            if object.is("", "Namespace") {
                self.namespaces.insert(object.name().into(), Arc::new(object.clone()));
            } else if object.is(GROUP, POLICY) {
                self.policies.insert(object.name().into(), Arc::new(AdmissionPolicy::new(object)));
            } else if object.is(GROUP, BINDING) {
                self.bindings.insert(object.name().into(), Arc::new(object.clone()));
            }
        }
        for &object in objects {
            if object.is("", "LimitRange") || self.policies.values().any(|it| policy::takes(&it.spec, object)) {
                self.others.insert(object.id(), Arc::new(object.clone()));
            }
        }
    }

    /// Whether an object of this identity has been learnt.
    pub fn has(&self, object: &Object) -> bool {
        match object.kind() {
            "Namespace" => self.namespaces.contains_key(object.name()),
            POLICY => self.policies.contains_key(object.name()),
            BINDING => self.bindings.contains_key(object.name()),
            _ => self.others.contains_key(&object.id()),
        }
    }

    /// Where each binding's parameters are. With no name they are selected by labels, and with no namespace they are in
    /// that of the object.
    pub fn parameters(&self) -> BTreeSet<ObjectId> {
        let of_binding = |binding: &Arc<Object>| {
            let spec = &binding.node["spec"];
            let (kind, reference) =
                (&self.policies.get(text(&spec["policyName"]))?.spec["paramKind"], &spec["paramRef"]);
            let (api_version, kind) = kind["apiVersion"].as_str().zip(kind["kind"].as_str())?;
            let namespace = reference["namespace"].as_str().filter(|namespace| !namespace.is_empty());
            reference.as_map().map(|_| ObjectId::new(api_version, kind, namespace, text(&reference["name"])))
        };
        self.bindings.values().filter_map(of_binding).collect()
    }
}

/// What admission says of creating `object`, or of updating `old`. An object without a namespace goes to `namespace`.
///
/// If the object is not `is_valid`, an expression that cannot be evaluated is not reported, since that is the likely cause.
pub fn check(
    object: &Object,
    old: Option<&Object>,
    is_valid: bool,
    catalog: &Catalog,
    namespace: &str,
) -> Vec<Diagnostic> {
    let admission = catalog.admission();
    let mut found = pod_security::check(object, old, catalog, namespace);
    let is_exempt = object.group() == GROUP && object.kind().contains("AdmissionPolicy");
    if !admission.bindings.is_empty() && !is_exempt {
        let request = AdmissionRequest::new(object, old, catalog, namespace);
        for binding in admission.bindings.values() {
            let Some(policy) = admission.policies.get(text(&binding.node["spec"]["policyName"])) else { continue };
            found.extend(policy.check(binding, &request, is_valid));
        }
        found.sort_by_key(|it| !it.is_error());
        let mut seen = HashSet::new();
        found.retain(|it| seen.insert((it.message.clone(), it.field.clone())));
    }
    if found.iter().any(Diagnostic::is_error) && catalog.is_mutated(object.api_version(), &catalog.plural(object)) {
        for error in found.iter_mut().filter(|it| it.is_error()) {
            error.severity = Severity::Warning;
            error.notes.push("a mutating webhook among these objects may change it first".into());
        }
    }
    found
}

/// Only what a Namespace's Pod Security labels say of an object that is created in it.
pub fn check_pod_security(object: &Object, catalog: &Catalog, namespace: &str) -> Vec<Diagnostic> {
    pod_security::check(object, None, catalog, namespace)
        .into_iter()
        .map(|it| crate::attach_object(object, it))
        .collect()
}

fn text(node: &Node) -> &str {
    node.as_str().unwrap_or_default()
}
