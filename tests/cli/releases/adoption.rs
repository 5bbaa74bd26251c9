//! Taking over from real Helm 3, Helm 4 and kubectl.

use plimsoll_test_support::proxy::Request;
use plimsoll_test_support::{Fault, Proxy, Sandbox};
use serde_json::json;

use super::{config_maps, stored_values, uid, widget, widget_crd_with_status};

const TEMPLATES: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {kept: "{{ .Values.old }}" {{- if .Values.old }}, dropped: x {{- end }} }
---
apiVersion: v1
kind: Secret
metadata: {name: credentials}
stringData: {kept: x {{- if .Values.old }}, dropped: x {{- end }} }
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: http, port: 80} {{- if .Values.old }}, {name: dropped, port: 81} {{- end }}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS-{{ if .Values.old }}old{{ else }}new{{ end }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web
        # With both handlers at once it would be invalid.
        readinessProbe: {{ if .Values.old }}{httpGet: {port: 80}}{{ else }}{tcpSocket: {port: 80}}{{ end }}
{{- if .Values.old }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: obsolete}}
{{- end }}
"#;

const ADOPTED: [(&str, &str, &str); 6] = [
    ("v1", "ConfigMap", "settings"),
    ("v1", "Secret", "credentials"),
    ("v1", "Service", "web"),
    ("apps/v1", "Deployment", "web"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP"),
    ("$GROUP/v1", "Widget", "w"),
];

fn chart(sandbox: &Sandbox, templates: &str) {
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/values.yaml", "old: false\n").write("chart/templates/all.yaml", templates);
}

fn adopt_from(helm: &str) {
    let sandbox = Sandbox::new();
    chart(&sandbox, &(TEMPLATES.to_owned() + &widget("w", "size: 1")));
    sandbox.write("chart/crds/widget.yaml", widget_crd_with_status("size: {type: integer}"));
    sandbox.tool(helm, "install r chart --set old=true").ok();
    sandbox.patch("v1", "ConfigMap", "settings", json!({"data": {"theirs": "x"}}));
    let uids = || ADOPTED.map(|(api_version, kind, name)| uid(&sandbox.get(api_version, kind, name)));
    let original = uids();
    chart(&sandbox, &(TEMPLATES.to_owned() + &widget("w", "colour: red")));
    sandbox.write("chart/crds/widget.yaml", widget_crd_with_status("size: {type: integer}, colour: {type: string}"));

    let writes = sandbox.writes(|| {
        sandbox.plimsoll("apply r chart").exits(2).stderr_has("--adopt");
        sandbox.plimsoll("diff r chart").exits(2).stderr_has("--adopt");
        sandbox.plimsoll("status r").exits(2).stderr_has("--adopt");
        let diff = sandbox.plimsoll("diff r chart --adopt").exits(1).stdout_has("obsolete");
        let removed = diff.stdout.lines().filter(|line| line.starts_with('-')).collect::<Vec<_>>().join("\n");
        assert_eq!(removed.matches("dropped").count(), 3, "{diff}");
        assert!(removed.contains("httpGet") && removed.contains("size"), "{diff}");
        assert!(!removed.contains("theirs") && !removed.contains("revisionHistoryLimit"), "{diff}");
    });
    assert_eq!(writes, [""; 0]);

    let adoption = sandbox.plimsoll("apply r chart --adopt").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "settings")["data"], json!({"kept": "false", "theirs": "x"}));
    assert_eq!(sandbox.get("v1", "Secret", "credentials")["data"], json!({"kept": "eA=="}));
    assert_eq!(sandbox.get("v1", "Service", "web")["spec"]["ports"].as_array().unwrap().len(), 1);
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], json!({"colour": "red"}));
    assert_eq!(sandbox.find("v1", "ConfigMap", "obsolete"), None);
    assert_eq!(sandbox.find("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS-old"), None);
    sandbox.plimsoll("diff r chart").ok();

    sandbox.tool(helm, "uninstall r").exits(1).stderr_has("not found");
    assert_eq!(uids(), original);

    let undo =
        adoption.stderr.lines().find_map(|line| line.split_once("run: plimsoll ")).expect("no way back is shown");
    sandbox.plimsoll(undo.1).ok();
    sandbox.tool(helm, "get values r --revision 1").ok().stdout_has("old: true");
    sandbox.tool(helm, "upgrade r chart --set old=true").ok();
    assert_eq!(uids(), original);
}

#[test]
fn a_helm_3_release_is_adopted_with_every_uid_kept() {
    adopt_from("helm3");
}

#[test]
fn a_helm_4_release_is_adopted_with_every_uid_kept() {
    adopt_from("helm");
}

/// Helm 3 owns defaults too, so adopting drops them. The same happens in any apply that empties a map or a list.
#[test]
fn a_map_or_list_that_loses_its_last_part_stays_empty() {
    let sandbox = Sandbox::new();
    let properties = "defaulted: {type: object, properties: {size: {type: integer, default: 3}}},
        tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
        parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object,
            required: [name], properties: {name: {type: string}, a/b: {type: object, additionalProperties: {type: string}}}}}";
    sandbox.write("chart/crds/widget.yaml", widget_crd_with_status(properties));
    chart(&sandbox, &widget("w", "defaulted: {}, tags: [a], parts: [{name: a}, {name: b, a/b: {key: value} }]"));
    sandbox.tool("helm3", "install r chart").ok();
    sandbox.plimsoll("apply r chart --adopt").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"]["defaulted"], json!({"size": 3}));

    chart(&sandbox, &widget("w", "defaulted: {}, tags: [], parts: [{name: b, a/b: {} }]"));
    sandbox.plimsoll("apply r chart").ok();
    let emptied = json!({"defaulted": {"size": 3}, "tags": [], "parts": [{"name": "b", "a/b": {}}]});
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], emptied);
    sandbox.plimsoll("diff r chart").ok();
}

#[test]
fn an_adoption_that_failed_half_way_is_finished_by_a_rerun() {
    let sandbox = Sandbox::new();
    chart(&sandbox, &config_maps(["a", "b", "obsolete"], 1));
    sandbox.tool("helm", "install r chart").ok();
    chart(&sandbox, &config_maps(["a", "b"], 2));
    for step in ["/configmaps/b", "/configmaps/obsolete", "/secrets/sh.helm"] {
        let refuse =
            move |request: &Request| (request.is_write() && request.path.contains(step)).then_some(Fault::Status(403));
        Proxy::start(&sandbox, refuse).plimsoll("apply r chart --adopt").exits(2);
    }
    sandbox.plimsoll("apply r chart --adopt").ok();
    assert_eq!(stored_values(&sandbox), ["a=2", "b=2"]);
    sandbox.tool("helm", "upgrade --install r chart").exits(1);
    sandbox.plimsoll("diff r chart").ok();

    // Helm can use the name again afterwards.
    sandbox.plimsoll("delete r").ok();
    sandbox.tool("helm", "install r chart").ok();
}

#[test]
fn a_key_that_kubectl_applied_goes_when_the_manifest_leaves_it_out() {
    for how in ["apply", "apply --server-side", "create"] {
        let sandbox = Sandbox::new();
        let manifest = |data| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {data}}}");
        sandbox.write("old.yaml", manifest("{a: one, b: two}")).write("new.yaml", manifest("{a: changed}"));
        sandbox.kubectl(&format!("{how} -f old.yaml")).ok();
        let original = uid(&sandbox.get("v1", "ConfigMap", "c"));

        sandbox.plimsoll("apply r new.yaml --force-conflicts").exits(2).stderr_has("kubectl").stderr_has("--adopt");
        sandbox.plimsoll("apply r new.yaml --adopt").ok();
        let adopted = sandbox.get("v1", "ConfigMap", "c");
        assert_eq!((&adopted["data"], uid(&adopted)), (&json!({"a": "changed"}), original), "{how}");
        assert_eq!(adopted["metadata"]["annotations"], json!({"plimsoll/release": sandbox.expand("$NS/r")}), "{how}");
    }
}

#[test]
fn adopting_is_no_consent_to_overwrite_an_edit_by_hand() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a"], 1)).kubectl("apply -f all.yaml").ok();
    sandbox.kubectl(r#"patch configmap a -p '{"data": {"value": "hotfix"}}'"#).ok();
    let refused = || sandbox.plimsoll("apply r all.yaml --adopt").exits(2).stderr_has("kubectl-patch");
    assert_eq!(sandbox.writes(refused), [""; 0]);
    sandbox.plimsoll("apply r all.yaml --adopt --force-conflicts").ok();
    assert_eq!(stored_values(&sandbox), ["a=1"]);
}

#[test]
fn a_helm_release_of_another_name_is_left_to_helm_with_a_warning() {
    let sandbox = Sandbox::new();
    chart(&sandbox, &config_maps(["a", "b"], 1));
    sandbox.tool("helm", "install other chart").ok();
    sandbox.write("all.yaml", config_maps(["a"], 2));
    sandbox.plimsoll("apply r all.yaml").exits(2).stderr_has("helm uninstall other");
    sandbox.plimsoll("apply r all.yaml --adopt").ok().stderr_has("helm uninstall other");
    assert_eq!(stored_values(&sandbox), ["a=2", "b=1"]);
    sandbox.tool("helm", "status other").ok();
}

#[test]
fn a_key_that_is_emptied_while_adopting_stays_as_an_empty_key() {
    let sandbox = Sandbox::new();
    let settings =
        |value| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: s}}, data: {{a: '{value}'}}}}");
    sandbox.write("app.yaml", format!("---\n{}", settings("x"))).kubectl("apply -f app.yaml").ok();
    sandbox.write("app.yaml", settings("")).plimsoll("apply app app.yaml --adopt").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "s")["data"], json!({"a": ""}));
    sandbox.plimsoll("diff app app.yaml").ok();
}
