//! What `apply` writes, in which order, and when it writes nothing.

use plimsoll_test_support::{Fault, Proxy, Sandbox};
use serde_json::json;

use super::{config_map, deny_config_maps, deployment, installed, widget, widget_crd};

fn hundred_objects() -> String {
    (0..99).map(|n| config_map(&format!("c{n}"), "k: v")).collect()
}

fn service(port: u32) -> String {
    format!("---\napiVersion: v1\nkind: Service\nmetadata: {{name: s}}\nspec:\n  ports:\n  - port: {port}\n")
}

fn of_objects(writes: Vec<String>) -> Vec<String> {
    writes.into_iter().filter(|write| !write.contains("leases") && !write.contains("secrets")).collect()
}

#[test]
fn one_invalid_object_among_a_hundred_stops_every_write() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", service(99999) + &hundred_objects());
    for line in ["apply app app.yaml", "apply app app.yaml -n $NS-new --create-namespace"] {
        assert_eq!(sandbox.writes(|| sandbox.plimsoll(line).exits(2).stderr_has("app.yaml:7:")), [""; 0], "{line}");
    }

    sandbox.write("app.yaml", service(80) + &hundred_objects()).plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.names("v1", "ConfigMap").len(), 99);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").ok()), [""; 0]);
}

#[test]
fn an_invalid_object_stops_its_new_crd_too() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", widget_crd("replicas: {type: integer}") + &widget("a", "replcas: 3"));
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("`replicas`")), [""; 0]);
}

#[test]
fn objects_are_written_in_stages_and_waves() {
    let sandbox = Sandbox::new();
    let wave = |name: &str, wave| config_map(&format!("{name}, annotations: {{plimsoll/wave: '{wave}'}}"), "");
    let manifests = [
        wave("late", 1),
        widget("w", ""),
        deployment("d", "", ""),
        config_map("c", ""),
        wave("early", -1),
        widget_crd(""),
    ];
    sandbox.write("app.yaml", manifests.concat());
    let crd = sandbox.expand("patch customresourcedefinitions widgets.$GROUP");
    let expected = [
        &crd,
        "patch configmaps early",
        "patch configmaps c",
        "patch deployments d",
        "patch widgets w",
        "patch configmaps late",
    ];
    assert_eq!(of_objects(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml").ok())), expected);
}

#[test]
fn an_object_gets_our_annotation_and_no_label() {
    let sandbox = installed(config_map(r#"a, annotations: {note: "two\nlines\u0085\u007f"}"#, "k: v"));
    let metadata = &sandbox.get("v1", "ConfigMap", "a")["metadata"];
    assert_eq!(
        metadata["annotations"],
        json!({"note": "two\nlines\u{85}\u{7f}", "plimsoll/release": sandbox.expand("$NS/app")})
    );
    assert_eq!(metadata["labels"], json!(null));
    assert_eq!(metadata["managedFields"][0]["manager"], "plimsoll");
    assert_eq!(metadata["managedFields"][0]["operation"], "Apply");
}

#[test]
fn a_key_dropped_from_string_data_goes() {
    let secret =
        |data: &str| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{{data}}}}}");
    let sandbox = installed(secret("a: x, b: z"));
    sandbox.write("app.yaml", secret("a: x")).plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.get("v1", "Secret", "s")["data"], json!({"a": "eA=="}));
}

#[test]
fn a_failure_stops_later_stages_and_a_rerun_converges() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.yaml",
        config_map("a", "") + &deployment("d", "", "") + &config_map("z, annotations: {plimsoll/wave: '1'}", ""),
    );
    let proxy = Proxy::start(&sandbox, |request| {
        let is_write = request.method == "PATCH" && !request.path.contains("dryRun");
        (is_write && request.path.contains("deployments")).then_some(Fault::Status(403))
    });
    proxy.plimsoll("apply app app.yaml").exits(2).stderr_has("injected fault").stderr_has("/z");
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a"]);
    sandbox.plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["a", "z"]);
}

#[test]
fn a_denial_is_final_and_comes_before_any_write() {
    let sandbox = Sandbox::new();
    let _webhook = deny_config_maps(&sandbox, "CREATE");
    sandbox.write("app.yaml", config_map("a", "") + &service(80));
    let requests = sandbox.requests(|| sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("frozen"));
    assert_eq!(requests.iter().filter(|request| request.verb == "patch" && request.name == "a").count(), 1);
    assert!(!requests.iter().any(|request| request.is_write()));
}

#[test]
fn an_object_that_appears_after_the_plan_is_not_taken() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", config_map("a", "k: ours"));
    let (plane, url) = (sandbox.plane.clone(), sandbox.url("v1", "ConfigMap", "").unwrap());
    let proxy = Proxy::start(&sandbox, move |request| {
        if request.method == "POST" && request.path.contains("leases") {
            plane.send("POST", &url, "application/json", json!({"metadata": {"name": "a"}, "data": {"theirs": "1"}}));
        }
        None
    });
    proxy.plimsoll("apply app app.yaml").exits(2).stderr_has("--adopt");
    assert_eq!(sandbox.get("v1", "ConfigMap", "a")["data"], json!({"theirs": "1"}));
}

#[test]
fn a_field_whose_type_the_crd_changes_is_rewritten() {
    let sandbox = installed(widget_crd("size: {type: integer}") + &widget("a", "size: 1"));
    sandbox.write("app.yaml", widget_crd("size: {type: string}") + &widget("a", "size: large"));
    sandbox.plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"], json!({"size": "large"}));

    sandbox
        .write("app.yaml", widget_crd("size: {type: string}") + &widget("a", ""))
        .plimsoll("apply app app.yaml")
        .ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"], json!({}));
}

#[test]
fn skip_crds_leaves_the_crd_alone() {
    let sandbox = installed(widget_crd("size: {type: integer}"));
    sandbox.write("app.yaml", widget_crd("size: {type: integer}, new: {type: string}") + &widget("a", "size: 1"));
    assert_eq!(
        of_objects(sandbox.writes(|| sandbox.plimsoll("apply app app.yaml --skip-crds").ok())),
        ["patch widgets a"]
    );
}

#[test]
fn a_rollback_restores_objects_and_leaves_the_crd_newer() {
    let sandbox = installed(widget_crd("size: {type: integer}") + &widget("a", "size: 1") + &config_map("old", ""));
    let crd = widget_crd("size: {type: integer}, grace: {type: integer}");
    sandbox.write("app.yaml", crd + &widget("a", "size: 2, grace: 5") + &config_map("new", ""));
    sandbox.plimsoll("apply app app.yaml").ok();

    sandbox.plimsoll("rollback app").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"], json!({"size": 1}));
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["old"]);
    let crd = sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP");
    assert!(crd["spec"].to_string().contains("grace"));
}
