//! The keys of Flux's objects, so that one that we do not read is named.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Span};
use plimsoll_core::go::duration;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::invalid;
use super::unknown::has_placeholder;

// Each list has the keys that are read, and then those that only say when and how the controller applies.
pub const KUSTOMIZATION: &str = "path sourceRef dependsOn targetNamespace namePrefix nameSuffix patches images \
    components ignoreMissingComponents buildMetadata postBuild commonMetadata decryption kubeConfig \
    interval retryInterval timeout prune deletionPolicy wait healthChecks healthCheckExprs force suspend \
    serviceAccountName ignore";
pub const POST_BUILD: &str = "substitute substituteFrom substituteStrategy";
pub const HELM_RELEASE: &str = "chart chartRef releaseName targetNamespace dependsOn values valuesFrom postRenderers \
    commonMetadata install kubeConfig \
    interval timeout suspend storageNamespace maxHistory serviceAccountName persistentClient driftDetection upgrade \
    test rollback uninstall waitStrategy healthCheckExprs";
pub const CHART: &str = "chart version sourceRef valuesFiles ignoreMissingValuesFiles \
    interval reconcileStrategy verify suspend";
pub const VALUES_FROM: &str = "kind name valuesKey targetPath optional literal";
pub const POST_RENDERER: &str = "patches images";
pub const OCI_REFERENCE: &str = "tag semver digest";
pub const INSTALL: &str = "createNamespace crds skipCRDs disableHooks \
    timeout remediation strategy replace serverSideApply disableWait disableWaitForJobs disableTakeOwnership \
    disableOpenAPIValidation disableSchemaValidation";

const LISTS_OF_MAPS: &str = "dependsOn patches images valuesFrom substituteFrom postRenderers healthChecks";
const LISTS_OF_TEXTS: &str = "components valuesFiles";
const MAPS: &str = "sourceRef chartRef postBuild substitute commonMetadata install upgrade";
const TEXTS: &str = "path targetNamespace namePrefix nameSuffix releaseName valuesKey targetPath tag semver digest";
const SWITCHES: &str = "createNamespace skipCRDs disableHooks optional literal ignoreMissingComponents \
    ignoreMissingValuesFiles";
const DURATIONS: &str = "interval retryInterval timeout";

pub fn check(node: &Node, known: &str, found: &mut Diagnostics) {
    for (key, _) in node.fields().filter(|(key, _)| !is_among(known, key)) {
        let unread = not_read(&format!("`{key}`"), node.key_span(key)).help("the run goes on without it");
        found.push(unread.suggest(key, known.split_whitespace()));
    }
    let given =
        node.fields().filter(|(key, value)| is_among(known, key) && !value.is_null() && !has_placeholder(value));
    for (key, value) in given {
        if let Some((wrong, expected)) = wrong_form(key, value) {
            found.push(invalid(format!("{key} must be {expected}")).at(wrong.span()));
        }
    }
}

/// Refuses a Kustomization or a HelmRelease that would be passed over, or be read without a part of its `spec`.
pub fn check_object(object: &Object) -> Option<Diagnostic> {
    let (node, api_version) = (&object.node, object.api_version());
    let (kind, version, spec_keys) = match api_version.split('/').next()? {
        "kustomize.toolkit.fluxcd.io" => ("Kustomization", "v1", KUSTOMIZATION),
        "helm.toolkit.fluxcd.io" => ("HelmRelease", "v2", HELM_RELEASE),
        _ => return None,
    };
    if !api_version.contains('/') {
        let error = invalid("the apiVersion has no version").at(node["apiVersion"].span());
        return Some(error.help(format!("write {api_version}/{version}")));
    }
    if object.kind() != kind {
        let error = invalid(format!("{api_version} has no kind `{}`", object.kind())).at(node["kind"].span());
        return Some(error.help(format!("write {kind}")));
    }
    let (key, _) = node.fields().find(|(key, _)| is_among(spec_keys, key))?;
    Some(invalid(format!("`{key}` is outside the spec")).at(node.key_span(key)).help("indent it under `spec`"))
}

/// Flux's CRDs refuse these forms, and we would take them for an unset key.
fn wrong_form<'a>(key: &str, value: &'a Node) -> Option<(&'a Node, &'static str)> {
    let list_of = |is_right: fn(&Node) -> bool| match value.as_list() {
        Some(items) => items.iter().find(|item| !is_right(item)),
        None => Some(value),
    };
    let unless = |is_right: bool| (!is_right).then_some(value);
    if is_among(LISTS_OF_MAPS, key) {
        list_of(|item| item.as_map().is_some()).zip(Some("a list of maps"))
    } else if is_among(LISTS_OF_TEXTS, key) {
        list_of(|item| item.as_str().is_some()).zip(Some("a list of paths"))
    } else if is_among(MAPS, key) {
        unless(value.as_map().is_some()).zip(Some("a map"))
    } else if is_among(TEXTS, key) {
        unless(value.as_str().is_some()).zip(Some("text"))
    } else if is_among(SWITCHES, key) {
        unless(value.as_bool().is_some()).zip(Some("true or false, without quotes"))
    } else if key == "crds" {
        unless(matches!(value.as_str(), Some("" | "Skip" | "Create" | "CreateReplace")))
            .zip(Some("Skip, Create or CreateReplace"))
    } else if is_among(DURATIONS, key) {
        unless(value.as_str().is_some_and(|text| duration::parse(text).is_ok())).zip(Some("a duration, such as 10m"))
    } else {
        None
    }
}

fn is_among(keys: &str, key: &str) -> bool {
    keys.split_whitespace().any(|it| it == key)
}

pub fn not_read(feature: &str, span: Option<&Span>) -> Diagnostic {
    Diagnostic::warning(Code::NotRead, format!("plimsoll does not read {feature} in a Flux repository")).at(span)
}

/// A warning if the object is for another cluster.
pub fn other_cluster(spec: &Node) -> Option<Diagnostic> {
    let help = "these objects are for another cluster, and are left out";
    spec.get("kubeConfig").map(|_| not_read("`kubeConfig`", spec.key_span("kubeConfig")).help(help))
}
