//! `--patch`, `--post-renderer`, `--rules` and `--schemas`.

mod kustomize;
mod post_renderer;
mod rules;
mod schemas;

use plimsoll_test_support::widgets::{widget, widget_crd};
use plimsoll_test_support::{Sandbox, Scratch};
use serde_json::json;

const DEPLOYMENT: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: \"web:1\"
          imagePullPolicy: {{ .Values.pull }}
          ports: [{containerPort: {{ .Values.port }}}]
";

fn write_chart(scratch: &Scratch) {
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    scratch.write("chart/values.yaml", "replicas: 2\npull: Always\nport: 80\n");
    scratch.write("chart/templates/web.yaml", DEPLOYMENT);
}

fn chart() -> Scratch {
    let scratch = Scratch::new();
    write_chart(&scratch);
    scratch
}

#[test]
fn a_value_keeps_its_line_when_a_patch_moves_its_container() {
    let scratch = chart();
    scratch.write("prod.yaml", "# prod\nport: eighty\n");
    scratch.write(
        "patch.yaml",
        "target: {kind: Deployment}\npatch: {spec: {template: {spec: {containers: [{name: proxy, image: p}]}}}}",
    );
    let run = scratch.plimsoll("render chart -f prod.yaml --patch patch.yaml").exits(2);
    run.stderr_has("containers[1].ports[0].containerPort").stderr_has("--> prod.yaml:2:7");
}

#[test]
fn a_mistake_that_a_patch_brings_is_at_its_line() {
    let scratch = chart();
    scratch.write("prod.yaml", "replicas: 3\n");
    let bare = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: shop-web}\nspec:\n";
    for (patch, place) in [
        (format!("{bare}  replicas: three\n"), "5:13"),
        (format!("{bare}  replicas: {{count: 3}}\n"), "5:3"),
        (format!("{bare}  replcas: 3\n"), "5:3"),
        (format!("{bare}  paused: true\n  selector: null\n"), "6:13"),
        ("target: {name: .*-web}\npatch: |\n  spec:\n    # why\n\n    replicas: three\n".into(), "6:15"),
        ("target: {}\npatch: |-\n  - op: add\n    path: /spec/replicas\n    value: three\n".into(), "5:12"),
        ("target: {}\npatch:\n  - {op: add, path: /spec/paused, value: true}\n  - {op: remove, path: /spec/selector}".into(), "4:24"),
    ] {
        scratch.write("patch.yaml", patch);
        let run = scratch.plimsoll("render shop chart -f prod.yaml --patch patch.yaml --strict").exits(2);
        run.stderr_has(&format!("--> patch.yaml:{place}")).never_says("prod.yaml");
    }
}

#[test]
fn a_file_may_list_entries_that_name_other_files() {
    let scratch = chart();
    scratch.write("patches/scale.yaml", "- {op: replace, path: /spec/replicas, value: 7}");
    scratch.write(
        "patches/all.yaml",
        "patches:
          - {target: {kind: Deployment, namespace: prod}, path: scale.yaml}
          - {target: {kind: Ingress}, patch: {$patch: delete}, options: {optional: true}}
          - {target: {name: shop-web}, patch: {metadata: {name: other}}, options: {allowNameChange: true}}
          - {apiVersion: apps/v1, kind: Deployment, metadata: {name: shop-web, namespace: prod}, spec: {paused: true}}",
    );
    let run = scratch.plimsoll("render shop chart -n prod --patch patches/all.yaml -s templates/web.yaml").ok();
    run.stdout_has("replicas: 7").stdout_has("name: other").stdout_has("paused: true");
}

#[test]
fn a_test_hook_is_patched_and_stays_a_test() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox);
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: probe, annotations: {helm.sh/hook: test}}}";
    sandbox.write("chart/templates/test.yaml", hook);
    sandbox.write("patch.yaml", "{target: {name: probe}, patch: {data: {patched: here}}}");
    sandbox.plimsoll("render chart --patch patch.yaml").ok().never_says("probe");
    sandbox.plimsoll("apply web chart --patch patch.yaml").ok();
    assert!(sandbox.find("v1", "ConfigMap", "probe").is_none());
    sandbox.plimsoll("test web").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "probe")["data"]["patched"], "here");
}

#[test]
fn a_bad_patch_writes_nothing() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox);
    for (patch, expected) in [
        ("", "holds no patch"),
        ("replicas: 3", "this is not a patch"),
        ("a: [", "yaml-syntax"),
        ("{kind: Deployment, spec: {}}", "neither apiVersion nor a target"),
        ("{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", "is a kustomization"),
        ("{target: {name: '*'}, patch: {a: b}}", "not a regular expression"),
        ("{target: {labelSelector: 'app: web'}, patch: {a: b}}", "not a selector"),
        ("{target: {kinds: Deployment}, patch: {a: b}}", "did you mean `kind`"),
        ("{target: {kind: deployment}, patch: {a: b}}", "did you mean `Deployment`"),
        ("{target: {}, path: gone.yaml}", "cannot read gone.yaml"),
    ] {
        sandbox.write("patch.yaml", patch);
        let apply = || sandbox.plimsoll("apply web chart --patch patch.yaml").exits(2).stderr_has(expected);
        assert_eq!(sandbox.writes(apply), [""; 0]);
    }
}

#[test]
fn a_custom_resources_lists_merge_by_the_keys_of_its_crd_wherever_that_is() {
    let sandbox = Sandbox::new();
    let item = "{type: object, required: [id], properties: {id: {type: string}, size: {type: integer}}}";
    let keyed =
        format!("{{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {item}}}");
    sandbox.write("crd.yaml", widget_crd(&format!("keyed: {keyed}, plain: {{type: array, items: {item}}}")));
    sandbox.write("widget.yaml", widget("a", "keyed: [{id: a}, {id: b}], plain: [{id: a}, {id: b}]"));
    sandbox.write("patch.yaml", widget("a", "keyed: [{id: b, size: 1}], plain: [{id: b, size: 1}]"));
    let expected = json!({"keyed": [{"id": "b", "size": 1}, {"id": "a"}], "plain": [{"id": "b", "size": 1}]});
    let rendered = |schemas: &str| {
        let run = sandbox.plimsoll(&format!("render widget.yaml --patch patch.yaml -o json --schemas {schemas}"));
        run.ok().json()["items"][0]["spec"].clone()
    };
    assert_eq!(rendered("crd.yaml"), expected);

    sandbox.plimsoll("apply crd crd.yaml").ok();
    assert_eq!(rendered("cluster"), expected);
    sandbox.plimsoll("apply app widget.yaml --patch patch.yaml").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"], expected);
    sandbox.plimsoll("diff app widget.yaml --patch patch.yaml").ok();
}
