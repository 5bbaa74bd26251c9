//! The keys of Flux's objects, so that one that we do not read is named.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Span};
use plimsoll_core::yaml::Node;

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

pub fn check(node: &Node, known: &str, found: &mut Diagnostics) {
    for (key, _) in node.fields().filter(|(key, _)| !known.split_whitespace().any(|it| it == key.as_str())) {
        let unread = not_read(&format!("`{key}`"), node.key_span(key)).help("the run goes on without it");
        found.push(unread.suggest(key, known.split_whitespace()));
    }
}

pub fn not_read(feature: &str, span: Option<&Span>) -> Diagnostic {
    Diagnostic::warning(Code::NotRead, format!("plimsoll does not read {feature} in a Flux repository")).at(span)
}

/// A warning if the object is for another cluster.
pub fn other_cluster(spec: &Node) -> Option<Diagnostic> {
    let help = "these objects are for another cluster, and are left out";
    spec.get("kubeConfig").map(|_| not_read("`kubeConfig`", spec.key_span("kubeConfig")).help(help))
}
