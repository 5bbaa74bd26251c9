//! An object as a policy sees it: with its defaults, and with what the server and its own admission plugins add.
//!
//! What the server generates, such as a UID or an address, gets a fixed value. A policy can test that it is there.

use plimsoll_core::object::Object;
use plimsoll_core::yaml::{self, Map, Node};

use super::text;
use crate::Catalog;
use crate::schema::Schema;

const UID: &str = "00000000-0000-0000-0000-000000000000";
const TIME: &str = "2000-01-01T00:00:00Z";

/// Fields that Go holds as structures and not as pointers, so that they are there even when empty.
const ALWAYS_PRESENT: [(&str, &[&str]); 7] = [
    ("Container", &["resources"]),
    ("EphemeralContainer", &["resources"]),
    ("JobTemplateSpec", &["metadata"]),
    ("PersistentVolumeClaim", &["metadata", "spec", "status"]),
    ("PersistentVolumeClaimSpec", &["resources"]),
    ("PersistentVolumeClaimTemplate", &["metadata"]),
    ("PodTemplateSpec", &["metadata"]),
];

const TOKEN_VOLUME: &str = r#"{"name": "kube-api-access-00000", "projected": {"defaultMode": 420, "sources": [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}}]}}"#;
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub fn object(manifest: &Object, namespace: Option<&str>, catalog: &Catalog) -> Node {
    let Object { mut node } = catalog.defaulted(manifest);
    let metadata = node.slot("metadata");
    match namespace {
        Some(namespace) => *metadata.slot("namespace") = namespace.into(),
        None => drop(metadata.remove("namespace")),
    }
    fill(metadata, "name", format!("{}00000", text(&manifest.metadata()["generateName"])));
    fill(metadata, "uid", UID);
    fill(metadata, "creationTimestamp", TIME);
    let built_in = catalog.built_in(manifest.api_version(), manifest.kind()).map(|kind| catalog.built_in_schema(kind));
    if !matches!(manifest.group(), "" | "autoscaling" | "coordination.k8s.io" | "rbac.authorization.k8s.io") {
        fill(metadata, "generation", 1_i64);
    }
    let Some(schema) = built_in else { return node };
    for key in ["spec", "status"].into_iter().filter(|key| schema.properties.contains_key(*key)) {
        fill(&mut node, key, Map::new());
    }
    add_empty_structures(&schema, &mut node);
    match (manifest.group(), manifest.kind()) {
        ("", "Pod") => pod(&mut node, namespace, catalog),
        ("", "Service") => {
            service(node.slot("spec"));
            fill(node.slot("status"), "loadBalancer", Map::new());
        }
        ("networking.k8s.io", "Ingress") => fill(node.slot("status"), "loadBalancer", Map::new()),
        ("", "PersistentVolume" | "PersistentVolumeClaim") => fill(node.slot("status"), "phase", "Pending"),
        ("apps", "DaemonSet") => {
            fill(node.slot("metadata").slot("annotations"), "deprecated.daemonset.template.generation", "1");
        }
        ("", "Namespace") => {
            fill(node.slot("spec"), "finalizers", vec![Node::from("kubernetes")]);
            fill(node.slot("status"), "phase", "Active");
        }
        ("batch", "Job") => job(&mut node, manifest.name()),
        _ => {}
    }
    node
}

/// The server records the writer before it asks a policy.
pub fn add_write(object: &mut Node, is_update: bool) {
    let mut entry = Node::map([("manager", "unknown"), ("operation", "Apply"), ("fieldsType", "FieldsV1")]);
    fill(&mut entry, "apiVersion", object["apiVersion"].clone());
    fill(&mut entry, "time", TIME);
    fill(&mut entry, "fieldsV1", Map::new());
    fill(object.slot("metadata"), "managedFields", vec![entry]);
    if is_update {
        fill(object.slot("metadata"), "resourceVersion", "1");
    }
}

fn add_empty_structures(schema: &Schema, node: &mut Node) {
    if let Some(item) = &schema.items {
        items(node).for_each(|each| add_empty_structures(item, each));
        return;
    }
    let present = ALWAYS_PRESENT.iter().filter(|(name, _)| *name == schema.type_name).flat_map(|(_, keys)| *keys);
    present.for_each(|key| fill(node, key, Map::new()));
    if schema.type_name == "HostPathVolumeSource" {
        fill(node, "type", "");
    }
    for (key, child) in node.as_map_mut().into_iter().flat_map(Map::iter_mut) {
        schema.properties.get(key).into_iter().for_each(|field| add_empty_structures(field, child));
    }
}

/// The work of the plugins ServiceAccount, Priority, DefaultTolerationSeconds and LimitRanger.
fn pod(pod: &mut Node, namespace: Option<&str>, catalog: &Catalog) {
    fill(pod.slot("metadata"), "generation", 1_i64);
    fill(pod.slot("status"), "phase", "Pending");
    let spec = pod.slot("spec");
    fill(spec, "serviceAccountName", "default");
    fill(spec, "serviceAccount", "default");
    fill(spec, "priority", 0_i64);
    fill(spec, "preemptionPolicy", "PreemptLowerPriority");
    for taint in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let tolerates =
            |it: &Node| ["", taint].contains(&text(&it["key"])) && matches!(text(&it["effect"]), "" | "NoExecute");
        if !spec["tolerations"].items().iter().any(tolerates) {
            let mut toleration = Node::map([("key", taint), ("operator", "Exists"), ("effect", "NoExecute")]);
            fill(&mut toleration, "tolerationSeconds", 300_i64);
            push(spec, "tolerations", toleration);
        }
    }
    let is_here =
        |range: &Object| range.is("", "LimitRange") && range.namespace().is_none_or(|own| Some(own) == namespace);
    let ranges =
        Vec::from_iter(catalog.admission().others.values().filter(|it| is_here(it)).map(|it| catalog.defaulted(it)));
    let limits = ranges.iter().flat_map(|range| range.node["spec"]["limits"].items());
    let limits = Vec::from_iter(limits.filter(|limit| text(&limit["type"]) == "Container"));

    let volume = yaml::from_json(TOKEN_VOLUME.as_bytes()).unwrap_or_default();
    let mount =
        Node::map([("name", volume["name"].clone()), ("readOnly", true.into()), ("mountPath", TOKEN_PATH.into())]);
    let (mounts_token, mut is_mounted) = (spec["automountServiceAccountToken"].as_bool() != Some(false), false);
    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).into_iter().flat_map(items) {
            for (from, to) in [("default", "limits"), ("defaultRequest", "requests")] {
                for (resource, amount) in limits.iter().flat_map(|limit| limit[from].fields()) {
                    fill(container.slot("resources").slot(to), resource, amount.clone());
                }
            }
            if mounts_token && container["volumeMounts"].items().iter().all(|it| text(&it["mountPath"]) != TOKEN_PATH) {
                push(container, "volumeMounts", mount.clone());
                is_mounted = true;
            }
        }
    }
    if is_mounted {
        push(spec, "volumes", volume);
    }
}

fn service(spec: &mut Node) {
    let ty = text(&spec["type"]).to_owned();
    if ty == "ExternalName" {
        return;
    }
    fill(spec, "clusterIP", "192.0.2.1");
    let address = spec["clusterIP"].clone();
    fill(spec, "clusterIPs", vec![address]);
    fill(spec, "ipFamilies", vec![Node::from("IPv4")]);
    fill(spec, "ipFamilyPolicy", "SingleStack");
    if ty == "NodePort" || spec["allocateLoadBalancerNodePorts"].as_bool() == Some(true) {
        spec.get_mut("ports").into_iter().flat_map(items).for_each(|port| fill(port, "nodePort", 30_000_i64));
    }
}

/// A Job with no labels has those of its Pods.
fn job(job: &mut Node, name: &str) {
    let spec = job.slot("spec");
    fill(spec, "podReplacementPolicy", "TerminatingOrFailed");
    if spec["manualSelector"].as_bool() != Some(true) {
        fill(spec.slot("selector").slot("matchLabels"), "batch.kubernetes.io/controller-uid", UID);
        let labels = spec.slot("template").slot("metadata").slot("labels");
        for prefix in ["", "batch.kubernetes.io/"] {
            fill(labels, &format!("{prefix}controller-uid"), UID);
            fill(labels, &format!("{prefix}job-name"), name);
        }
    }
    let labels = spec["template"]["metadata"]["labels"].clone();
    fill(job.slot("metadata"), "labels", labels);
}

fn fill(parent: &mut Node, key: &str, value: impl Into<Node>) {
    if parent[key].is_null() {
        *parent.slot(key) = value.into();
    }
}

fn push(parent: &mut Node, key: &str, item: Node) {
    fill(parent, key, Vec::<Node>::new());
    parent.slot(key).as_list_mut().into_iter().for_each(|list| list.push(item.clone()));
}

fn items(list: &mut Node) -> impl Iterator<Item = &mut Node> {
    list.as_list_mut().into_iter().flatten()
}
