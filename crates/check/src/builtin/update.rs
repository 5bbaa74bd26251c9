//! The fields of built-in kinds that cannot be changed, for a comparison of two manifests. With a cluster, the server
//! says so itself.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::as_warning;
use super::defaults::quantity;
use super::validation::SHARED_VOLUME_SOURCES;

/// The most fields named for one object.
const MOST_FIELDS: usize = 5;

/// What the server adds to a stored object, and so is no change when a prediction lacks it.
const DEFAULTS: [(&str, Option<&str>); 7] = [
    ("status", None),
    ("apiVersion", None),
    ("kind", None),
    ("creationTimestamp", None),
    ("volumeMode", Some("Filesystem")),
    ("podManagementPolicy", Some("OrderedReady")),
    ("revisionHistoryLimit", Some("10")),
];

/// Both objects have their defaults.
pub fn check(new: &Object, old: &Object) -> Vec<Diagnostic> {
    if new.hook().is_some() || old.hook().is_some() || is_recreated_by_controller(new) {
        return Vec::new();
    }
    let mut changed = Vec::new();
    for field in immutable_fields(new, old).into_iter().map(|field| Path::parse(&field)) {
        let [before, after] = [old, new].map(|object| object.node.at(&field).unwrap_or(&Node::NULL));
        match new.group().is_empty() && matches!(new.kind(), "ConfigMap" | "Secret") {
            // Data is compared as text, and not as quantities.
            true => changed.extend((before != after).then_some(field)),
            false => changed_fields(before, after, field, &mut changed),
        }
    }
    changed.retain(|field| !may_change(old, field));
    let mut found = Vec::from_iter(changed.into_iter().take(MOST_FIELDS).map(|field| refusal(new, old, field)));
    found.extend(shrunk_claim(new, old).or_else(|| exposed_headless_service(new, old)));
    if new.is("batch", "Job") && !old.node["spec"]["ttlSecondsAfterFinished"].is_null() {
        let doubt = |error| as_warning(error).note("it works only if the finished Job has been deleted by then");
        return found.into_iter().map(doubt).collect();
    }
    found
}

fn is_recreated_by_controller(object: &Object) -> bool {
    let flux = "kustomize.toolkit.fluxcd.io/force";
    let forced = object.annotation(flux).or(object.metadata()["labels"][flux].as_str());
    forced.is_some_and(|value| value.eq_ignore_ascii_case("enabled"))
        || object.annotation("argocd.argoproj.io/sync-options").is_some_and(|options| options.contains("Force=true"))
        || object.annotation("argocd.argoproj.io/hook").is_some()
}

fn immutable_fields(new: &Object, old: &Object) -> Vec<String> {
    let (before, after) = (&old.node["spec"], &new.node["spec"]);
    // The cluster fills these in if a manifest leaves them out, so only two manifests that both have one can differ.
    let in_both = |keys: &'static str| keys.split(' ').filter(|key| !before[*key].is_null() && !after[*key].is_null());
    let is_frozen = old.node["immutable"].as_bool() == Some(true);
    let (mut in_spec, mut at_top) = (Vec::new(), "");
    match (new.group().trim_end_matches(".k8s.io"), new.kind()) {
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => in_spec.push("selector"),
        ("apps", "StatefulSet") => {
            in_spec.extend(["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"]);
        }
        ("batch", "Job") => {
            in_spec.extend([
                "completionMode",
                "podFailurePolicy",
                "successPolicy",
                "backoffLimitPerIndex",
                "managedBy",
            ]);
            in_spec.extend(in_both("selector"));
            let is_fixed = before["completionMode"].as_str() != Some("Indexed") && !after["completions"].is_null();
            in_spec.extend(is_fixed.then_some("completions"));
            in_spec.push("template");
        }
        ("", "Pod") if before["schedulingGates"].is_null() => {
            in_spec.extend(["containers", "initContainers", "volumes", "securityContext", "affinity", "nodeSelector"]);
            in_spec.extend(["restartPolicy", "hostNetwork", "dnsPolicy", "dnsConfig", "hostAliases", "hostname"]);
            in_spec.extend(in_both("serviceAccountName priorityClassName nodeName"));
        }
        ("", "Service") if [before, after].iter().all(|spec| spec["type"].as_str() != Some("ExternalName")) => {
            in_spec.extend(in_both("clusterIP loadBalancerClass healthCheckNodePort"));
            in_spec.extend(
                (before["clusterIP"].is_null() && after["clusterIP"].as_str() == Some("None")).then_some("clusterIP"),
            );
        }
        ("", "PersistentVolumeClaim") => {
            in_spec.extend(["accessModes", "selector", "volumeMode", "resources.limits"]);
            in_spec.extend(in_both("storageClassName volumeName dataSource dataSourceRef"));
        }
        ("", "PersistentVolume") => {
            in_spec.extend(SHARED_VOLUME_SOURCES.into_iter().chain(["local", "volumeMode"]));
            in_spec.extend(in_both("nodeAffinity"));
        }
        ("", "ConfigMap") if is_frozen => at_top = "immutable data binaryData",
        ("", "Secret") => at_top = if is_frozen { "type immutable data" } else { "type" },
        ("discovery", "EndpointSlice") => at_top = "addressType",
        ("networking", "IngressClass") => in_spec.push("controller"),
        ("node", "RuntimeClass") => at_top = "handler",
        ("rbac.authorization", "RoleBinding" | "ClusterRoleBinding") => at_top = "roleRef",
        ("resource", "ResourceClaim" | "ResourceClaimTemplate") if new.version() == old.version() => at_top = "spec",
        ("scheduling", "PriorityClass") => at_top = "value preemptionPolicy",
        ("storage", "CSIDriver") => {
            in_spec.push("attachRequired");
            in_spec.extend(in_both("volumeLifecycleModes"));
        }
        ("storage", "CSIStorageCapacity") => at_top = "storageClassName nodeTopology",
        ("storage", "StorageClass") => at_top = "provisioner parameters reclaimPolicy volumeBindingMode",
        ("storage", "VolumeAttributesClass") => at_top = "driverName parameters",
        _ => {}
    }
    let in_spec = in_spec.into_iter().map(|key| format!("spec.{key}"));
    in_spec.chain(at_top.split_whitespace().map(str::to_owned)).collect()
}

/// The exceptions inside the immutable fields.
fn may_change(old: &Object, field: &Path) -> bool {
    let key = |index: usize| match field.steps().get(index) {
        Some(PathStep::Key(key)) => key.as_str(),
        _ => "",
    };
    // The server drops these unless their feature gates are on.
    let is_gated = |index| matches!(key(index), "stopSignal" | "fileKeyRef" | "restartPolicyRules");
    match old.kind() {
        _ if (0..field.steps().len()).any(is_gated) => true,
        "Pod" => key(1).ends_with("ontainers") && matches!(key(3), "image" | "imagePullPolicy"),
        // A queue decides where a suspended Job runs, and on newer servers with which resources.
        "Job" if key(1) == "template" && old.node["spec"]["suspend"].as_bool() == Some(true) => match key(3) {
            "nodeSelector" | "tolerations" | "schedulingGates" => true,
            "affinity" => matches!(key(4), "" | "nodeAffinity"),
            "containers" | "initContainers" => key(5) == "resources",
            _ => key(2) == "metadata",
        },
        "PersistentVolume" => key(2) == "controllerExpandSecretRef",
        "StatefulSet" => key(1) == "volumeClaimTemplates" && matches!(key(3), "apiVersion" | "kind" | "status"),
        _ => false,
    }
}

fn refusal(new: &Object, old: &Object, field: Path) -> Diagnostic {
    let earlier = old.node.at(&field).filter(|_| !old.is_secret()).and_then(|_| old.node.locate(&field));
    let help = match new.kind() {
        "PersistentVolumeClaim" => "restore the old value, or give the claim a new name and copy the data".to_owned(),
        kind => format!("restore the old value, or have the object created anew: `--recreate {kind}/{}`", new.name()),
    };
    let error = Diagnostic::error(Code::Immutable, format!("{field} cannot be changed once the object exists"));
    error.related(earlier, "it was this").help(help).field(field)
}

/// The server keeps `clusterIP: None` when a manifest leaves it out, and these types need an address.
fn exposed_headless_service(new: &Object, old: &Object) -> Option<Diagnostic> {
    let (before, after) = (&old.node["spec"], &new.node["spec"]);
    let ty = after["type"].as_str().filter(|ty| matches!(*ty, "NodePort" | "LoadBalancer"))?;
    (new.is("", "Service") && before["clusterIP"].as_str() == Some("None") && after["clusterIP"].is_null()).then(|| {
        let mut error = refusal(new, old, Path::parse("spec.clusterIP")).field(Path::parse("spec.type"));
        error.message = format!("spec.type cannot become {ty}, since the Service was created headless");
        error
    })
}

fn shrunk_claim(new: &Object, old: &Object) -> Option<Diagnostic> {
    let field = Path::parse("spec.resources.requests.storage");
    let [before, after] = [old, new].map(|object| quantity(object.node.at(&field)?));
    let (before, after) = before.zip(after).filter(|_| new.is("", "PersistentVolumeClaim"))?;
    (after < before).then(|| {
        let error = Diagnostic::error(Code::Immutable, format!("{field} cannot shrink from {before} to {after}"));
        error.help("restore the old size, or give the claim a new name and copy the data").field(field)
    })
}

/// Adds the paths at which two values differ. Quantities are compared by amount, and what is empty counts as absent.
pub fn changed_fields(old: &Node, new: &Node, path: Path, found: &mut Vec<Path>) {
    let is_empty = |node: &Node| {
        node.is_null() || (node.is_container() && node.items().is_empty() && node.fields().next().is_none())
    };
    if old == new || (is_empty(old) && is_empty(new)) || quantity(old).is_some_and(|old| Some(old) == quantity(new)) {
        return;
    }
    if old.as_map().is_some() && new.as_map().is_some() {
        let is_default = |key: &str, value: &Node| {
            let is_value =
                |default: &str| value.as_str().map_or_else(|| value.to_string() == default, |it| it == default);
            DEFAULTS.iter().any(|(name, default)| *name == key && default.is_none_or(is_value))
        };
        let dropped = old.fields().filter(|(key, value)| new.get(key).is_none() && !is_default(key, value));
        for (key, _) in new.fields().chain(dropped) {
            changed_fields(&old[key.as_str()], &new[key.as_str()], path.join(key.as_str()), found);
        }
    } else if !old.items().is_empty() && old.items().len() == new.items().len() {
        for (index, (old, new)) in old.items().iter().zip(new.items()).enumerate() {
            changed_fields(old, new, path.join(index), found);
        }
    } else {
        found.push(path);
    }
}
