//! Makes a built-in object what the server validates: read into Go's types, and then given its defaults.

mod constants;
mod zeros;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::object::Quantity;
use plimsoll_core::yaml::{Map, Node, Value};

use crate::schema::Schema;

/// A value of the wrong type stays as it is, and so does an unknown field. A default has no position.
pub fn apply(schema: &Schema, node: &mut Node) {
    if node.is_null() {
        node.value = zeros::of(schema);
    }
    if schema.format.as_deref() == Some("quantity") {
        quantity(node).into_iter().for_each(|amount| node.value = Value::String(amount.to_string().into()));
    } else if let Some((item, items)) = schema.items.as_ref().zip(node.as_list_mut()) {
        items.iter_mut().for_each(|each| apply(item, each));
    } else if let Some(map) = node.as_map_mut().filter(|_| !schema.preserve_unknown_fields) {
        map.retain(|key, child| !zeros::is_unset(schema, key, child));
        constants::fill(schema, map);
        before_fields(schema.type_name, node);
        for (key, child) in node.as_map_mut().into_iter().flat_map(Map::iter_mut) {
            schema.field(key).into_iter().for_each(|field| apply(field, child));
        }
        if schema.values().is_some_and(|amount| amount.format.as_deref() == Some("quantity")) {
            node.as_map_mut().into_iter().flat_map(Map::iter_mut).for_each(|(_, amount)| round_up(amount));
        }
    }
}

/// The server rounds each amount in a list of resources before it compares them.
fn round_up(node: &mut Node) {
    quantity(node)
        .into_iter()
        .for_each(|amount| node.value = Value::String(amount.in_whole_millis().to_string().into()));
}

/// Moves a Secret's `stringData` into its `data`. The rules run before this, so that they name the key as written.
pub fn encode_string_data(secret: &mut Node) {
    for (key, text) in secret.remove("stringData").unwrap_or_default().fields() {
        *secret.slot("data").slot(key) = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
    }
}

pub fn quantity(node: &Node) -> Option<Quantity> {
    match &node.value {
        Value::String(text) => text.trim().parse().ok(),
        Value::Int(_) | Value::Float(_) => node.to_string().parse().ok(),
        _ => None,
    }
}

/// The defaults that depend on other fields. Those further down have not been read yet, so they may be zeros.
fn before_fields(type_name: &str, node: &mut Node) {
    let ty = node["type"].as_str();
    match type_name {
        "Container" | "EphemeralContainer" => set_pull_policy(node, "imagePullPolicy", "image"),
        "ImageVolumeSource" => set_pull_policy(node, "pullPolicy", "reference"),
        "Volume" if node.fields().all(|(key, _)| key == "name") => set(node, "emptyDir", Map::new()),
        "Pod" => pod(node),
        "PodSpec" => {
            let account = ["serviceAccountName", "serviceAccount"].into_iter().find_map(|key| node.get(key)).cloned();
            for key in ["serviceAccountName", "serviceAccount"] {
                account.iter().for_each(|account| *node.slot(key) = account.clone());
            }
        }
        "ServiceSpec" => service(node),
        "ServicePort" if zeros::is_zero(&node["targetPort"]) && node["port"].as_i64().is_some() => {
            *node.slot("targetPort") = node["port"].clone();
        }
        "Namespace" if node["metadata"]["name"].as_str().is_some() => {
            let name = node["metadata"]["name"].clone();
            *node.slot("metadata").slot("labels").slot("kubernetes.io/metadata.name") = name;
        }
        "LimitRangeItem" if ty == Some("Container") => {
            for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
                inherit(node, from, to);
            }
        }
        "ReplicationControllerSpec" if node["template"]["metadata"]["labels"].as_map().is_some() => {
            let labels = node["template"]["metadata"]["labels"].clone();
            set(node, "selector", labels);
        }
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" if ty == Some("RollingUpdate") => {
            set(node, "rollingUpdate", Map::new());
        }
        "StatefulSetUpdateStrategy" if ty.is_none() => {
            set(node, "type", "RollingUpdate");
            set(node, "rollingUpdate", Map::new());
        }
        "Job" if node["spec"].as_map().is_some() => job(node.slot("spec")),
        "NetworkPolicySpec" => {
            let types = if node["egress"].is_null() { &["Ingress"][..] } else { &["Ingress", "Egress"] };
            set(node, "policyTypes", Vec::from_iter(types.iter().copied().map(Node::from)));
        }
        "RoleBinding" | "ClusterRoleBinding" => {
            let subjects = node.get_mut("subjects").and_then(Node::as_list_mut).into_iter().flatten();
            for subject in subjects.filter(|subject| matches!(subject["kind"].as_str(), Some("User" | "Group"))) {
                set(subject, "apiGroup", "rbac.authorization.k8s.io");
            }
        }
        "ExactDeviceRequest" | "DeviceSubRequest" if node["allocationMode"].as_str() == Some("ExactCount") => {
            set(node, "count", 1_i64);
        }
        _ => {}
    }
}

fn set(node: &mut Node, key: &str, default: impl Into<Node>) {
    let is_unset = node[key].is_null() || (node[key].as_str() == Some("") && !zeros::is_pointer_string(key));
    if node.as_map().is_some() && is_unset {
        *node.slot(key) = default.into();
    }
}

/// Copies the entries of one map that another lacks.
fn inherit(node: &mut Node, from: &str, to: &str) {
    if node[to].is_null() || node[to].as_map().is_some() {
        for (key, value) in node[from].clone().fields() {
            if node[to].get(key).is_none() {
                *node.slot(to).slot(key) = value.clone();
            }
        }
    }
}

fn set_pull_policy(node: &mut Node, key: &str, image: &str) {
    let image = node[image].as_str().unwrap_or_default();
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    let is_latest = tag.map_or(!has_digest && !name.is_empty(), |tag| tag == "latest");
    set(node, key, if is_latest { "Always" } else { "IfNotPresent" });
}

/// What a Pod gets and a template does not.
fn pod(pod: &mut Node) {
    let Some(spec) = pod.get_mut("spec") else { return };
    set(spec, "enableServiceLinks", true);
    let is_on_host = spec["hostNetwork"].as_bool() == Some(true);
    for list in ["containers", "initContainers"] {
        for container in spec.get_mut(list).and_then(Node::as_list_mut).into_iter().flatten() {
            container.get_mut("resources").into_iter().for_each(|resources| inherit(resources, "limits", "requests"));
            for port in container.get_mut("ports").and_then(Node::as_list_mut).into_iter().flatten() {
                if is_on_host && zeros::is_zero(&port["hostPort"]) && port["containerPort"].as_i64().is_some() {
                    *port.slot("hostPort") = port["containerPort"].clone();
                }
            }
        }
    }
}

fn service(spec: &mut Node) {
    if spec["sessionAffinity"].as_str() == Some("None") {
        spec.remove("sessionAffinityConfig");
    } else if spec["sessionAffinity"].as_str() == Some("ClientIP") {
        set(spec, "sessionAffinityConfig", Map::new());
    }
    let ty = spec["type"].as_str().unwrap_or_default().to_owned();
    if matches!(ty.as_str(), "NodePort" | "LoadBalancer") || (ty == "ClusterIP" && !spec["externalIPs"].is_null()) {
        set(spec, "externalTrafficPolicy", "Cluster");
    }
    if ty != "ExternalName" {
        set(spec, "internalTrafficPolicy", "Cluster");
    }
    if ty == "LoadBalancer" {
        set(spec, "allocateLoadBalancerNodePorts", true);
    }
}

/// What a Job gets and a CronJob's template does not.
fn job(spec: &mut Node) {
    if spec["parallelism"].is_null() {
        set(spec, "completions", 1_i64);
    }
    set(spec, "parallelism", 1_i64);
    let retries = if spec["backoffLimitPerIndex"].is_null() { 6 } else { i64::from(i32::MAX) };
    set(spec, "backoffLimit", retries);
    set(spec, "completionMode", "NonIndexed");
    set(spec, "suspend", false);
    set(spec, "manualSelector", false);
}
