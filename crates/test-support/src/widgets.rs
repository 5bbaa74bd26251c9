//! The custom kind that tests use: `Widget`, in the sandbox's group.

use serde_json::{Value, json};

const PROPERTIES: &str = "the properties";

/// The Widget CRD. Each version comes with the properties of its `spec`; the last is the storage version.
pub fn crd(versions: &[(&str, Value)]) -> Value {
    let version = |(index, (name, properties)): (usize, &(&str, Value))| {
        let spec = json!({"type": "object", "properties": properties});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"name": name, "served": true, "storage": index + 1 == versions.len(), "schema": schema})
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.$GROUP"},
        "spec": {
            "group": "$GROUP",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": versions.iter().enumerate().map(version).collect::<Vec<_>>(),
        },
    })
}

/// A document with the CRD of `v1` alone. `properties` are those of its `spec`, in YAML.
pub fn widget_crd(properties: &str) -> String {
    document(&crd(&[("v1", PROPERTIES.into())]), properties)
}

/// Like [`widget_crd`], with a status for an operator to fill in.
pub fn widget_crd_with_status(properties: &str) -> String {
    let mut crd = crd(&[("v1", PROPERTIES.into())]);
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["schema"]["openAPIV3Schema"]["properties"]["status"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    document(&crd, properties)
}

/// A document with a Widget. `name` may go on with more of its metadata.
pub fn widget(name: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: $GROUP/v1, kind: Widget, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n")
}

fn document(crd: &Value, properties: &str) -> String {
    format!("---\n{crd}\n").replace(&format!("{PROPERTIES:?}"), &format!("{{{properties}}}"))
}
