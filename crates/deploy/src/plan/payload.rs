//! What is sent to the server for a manifest.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::Path;
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Map, MapEntry, Node, Value};

use super::derived;
use super::fields::FieldSet;
use crate::release::{self, ReleaseId};

/// Asks a controller to keep a `caBundle` filled in.
const CA_INJECTORS: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];

/// The manifest, marked as the release's, and without the fields that it only leaves blank for someone else.
/// If `live` is adopted, it must already be taken over: the tool that we replace is not someone else.
pub fn payload(manifest: &Object, live: Option<&Object>, release: &ReleaseId) -> Object {
    let mut payload = manifest.clone();
    payload.drop_server_fields();
    payload.set_annotation(release::ANNOTATION, &release.to_string());
    if payload.is_secret() {
        encode_string_data(&mut payload.node);
    }
    drop_empty_data_if_immutable(&mut payload);
    for path in left_to_controllers(&payload, live) {
        payload.node.remove_at(&path);
    }
    derived::add(&mut payload, live);
    payload
}

/// The server turns `stringData` into `data` but records us as the owner of the former, so a dropped key would stay.
fn encode_string_data(secret: &mut Node) {
    let is_text = |value: &Node| value.as_str().is_some() || value.is_null();
    let is_unset_or_map = |node: &Node| node.is_null() || node.as_map().is_some();
    let convertible = is_unset_or_map(&secret["data"])
        && is_unset_or_map(&secret["stringData"])
        && secret["stringData"].fields().all(|(_, value)| is_text(value));
    let Some(Node { value: Value::Map(texts), .. }) = convertible.then(|| secret.remove("stringData")).flatten() else {
        return;
    };
    for entry in texts.entries() {
        let encoded = BASE64_STANDARD.encode(entry.node.as_str().unwrap_or_default());
        let node = Node::new(Value::String(encoded.into()), entry.node.span.clone());
        secret.slot("data").slot(&entry.key);
        secret.slot("data").as_map_mut().map(|data| data.insert_entry(MapEntry { node, ..entry.clone() }));
    }
}

/// The server stores no empty map, and would take one for a change to the data at every later apply.
fn drop_empty_data_if_immutable(object: &mut Object) {
    let is_immutable = object.group().is_empty() && object.node["immutable"].as_bool() == Some(true);
    for key in ["data", "binaryData"] {
        if is_immutable && object.node[key].as_map().is_some_and(Map::is_empty) {
            object.node.remove(key);
        }
    }
}

/// Owning a blank that a controller fills in would blank it again on each apply, or conflict with the controller.
fn left_to_controllers(manifest: &Object, live: Option<&Object>) -> Vec<Path> {
    let node = &manifest.node;
    let each = |list: &str, field: &str| -> Vec<Path> {
        let items = node.at(&Path::parse(list)).map(Node::items).unwrap_or_default();
        (0..items.len()).map(|index| Path::parse(&format!("{list}[{index}].{field}"))).collect()
    };
    let these = |fields: &[&str]| fields.iter().copied().map(Path::parse).collect::<Vec<_>>();
    let candidates = match (manifest.group(), manifest.kind()) {
        ("rbac.authorization.k8s.io", "ClusterRole") if !node["aggregationRule"].is_null() => return these(&["rules"]),
        ("admissionregistration.k8s.io", _) => each("webhooks", "clientConfig.caBundle"),
        ("apiregistration.k8s.io", "APIService") => these(&["spec.caBundle"]),
        ("", "ServiceAccount") => these(&["secrets", "imagePullSecrets"]),
        ("", "PersistentVolumeClaim") => these(&["spec.volumeName"]),
        ("", "Service") => {
            [these(&["spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort"]), each("spec.ports", "nodePort")]
                .concat()
        }
        ("", "Secret" | "ConfigMap") => return live.map(|live| filled_keys(manifest, live)).unwrap_or_default(),
        _ => return Vec::new(),
    };
    let injected = CA_INJECTORS.iter().any(|key| manifest.annotation(key).is_some_and(|value| value != "false"));
    let is_bundle = |path: &Path| path.steps().last() == Some(&"caBundle".into());
    candidates.into_iter().filter(|path| (injected && is_bundle(path)) || node.at(path).is_some_and(is_blank)).collect()
}

/// Keys that the manifest leaves empty and that someone else has filled, as an operator does with its certificate.
/// Until then they are sent, since a TLS Secret must have them.
fn filled_keys(manifest: &Object, live: &Object) -> Vec<Path> {
    let mut blanks = manifest.node["data"].fields().filter(|(_, value)| is_blank(value)).peekable();
    let others = if blanks.peek().is_some() { FieldSet::others(live) } else { FieldSet::default() };
    let paths = blanks.map(|(key, _)| Path::parse("data").join(key));
    paths.filter(|path| others.touches(&live.node, path) && !live.node.at(path).is_some_and(is_blank)).collect()
}

fn is_blank(node: &Node) -> bool {
    // `Cg==` is a newline in base64: the placeholder of older scaffolding.
    node.is_null()
        || matches!(node.as_str(), Some("" | "Cg=="))
        || node.as_i64() == Some(0)
        || node.as_list().is_some_and(<[Node]>::is_empty)
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn sent(manifest: &str, live: Option<&str>) -> Node {
        let object = |text| Object { node: parse(text) };
        payload(&object(manifest), live.map(object).as_ref(), &ReleaseId::new("ns", "app").unwrap()).node
    }

    #[test]
    fn string_data_becomes_data_and_wins() {
        let secret = sent("{apiVersion: v1, kind: Secret, data: {a: eA==, b: eA==}, stringData: {b: hi}}", None);
        assert_eq!((&secret["data"], secret.get("stringData")), (&parse("{a: eA==, b: aGk=}"), None));
    }

    #[test]
    fn blanks_for_controllers_are_not_sent() {
        let webhooks = sent(
            "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
              webhooks: [{clientConfig: {caBundle: Cg==}}, {clientConfig: {caBundle: eA==}}]}",
            None,
        );
        assert_eq!(webhooks["webhooks"], parse("[{clientConfig: {}}, {clientConfig: {caBundle: eA==}}]"));
        let service = sent("{apiVersion: v1, kind: Service, spec: {clusterIP: '', ports: [{nodePort: 0}]}}", None);
        assert_eq!(service["spec"], parse("{ports: [{}]}"));
    }

    #[test]
    fn an_empty_key_is_yielded_once_someone_has_filled_it() {
        let manifest = "{apiVersion: v1, kind: Secret, data: {crt: '', other: ''}}";
        let live = "{data: {crt: eA==, other: ''},
            metadata: {managedFields: [{manager: operator, fieldsV1: {'f:data': {'f:crt': {}}}}]}}";
        assert_eq!(sent(manifest, None)["data"], parse("{crt: '', other: ''}"));
        assert_eq!(sent(manifest, Some(live))["data"], parse("{other: ''}"));
    }
}
