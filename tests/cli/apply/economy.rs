//! How few requests a run makes, and that drift is seen all the same.

use plimsoll_test_support::{Sandbox, size, widgets};
use serde_json::json;

use super::{config_map, installed, widget, widget_crd};

#[test]
fn unchanged_objects_cost_no_request_of_their_own() {
    let manifests = |first: u32| {
        let widgets = (0..size("OBJECTS", 100))
            .map(|n| widget(&format!("w{n}"), &format!("size: {}", if n == 0 { first } else { 1 })));
        widget_crd("size: {type: integer}") + &widgets.collect::<String>()
    };
    let sandbox = installed(manifests(1));
    let requests = sandbox.requests(|| sandbox.plimsoll("apply app app.yaml").ok());
    assert!(requests.len() <= 20 && requests.iter().all(|it| it.verb == "get" || it.verb == "list"), "{requests:#?}");

    sandbox.write("app.yaml", manifests(2));
    let requests = sandbox.requests(|| sandbox.plimsoll("apply app app.yaml").ok());
    let patched: Vec<_> =
        requests.iter().filter(|it| it.resource == "widgets" && it.verb != "list").map(|it| &it.name).collect();
    assert_eq!(patched, ["w0", "w0"]);
}

#[test]
fn a_list_begun_during_the_render_settles_every_recorded_object() {
    let maps =
        |numbers: std::ops::Range<u32>| numbers.map(|n| config_map(&format!("c{n}"), "k: v")).collect::<String>();
    let sandbox = installed(maps(0..110));
    sandbox.patch("v1", "ConfigMap", "c7", json!({"data": {"k": null}}));
    sandbox.delete("v1", "ConfigMap", "c8");
    sandbox.write("app.yaml", maps(1..111));
    let mut changes = Vec::new();
    let requests = sandbox.requests(|| changes = sandbox.plimsoll("diff app app.yaml -o json").exits(1).changes());
    assert_eq!(changes, ["create ConfigMap c110", "create ConfigMap c8", "delete ConfigMap c0", "update ConfigMap c7"]);
    let reads = requests.iter().filter(|it| it.resource == "configmaps" && matches!(&*it.verb, "get" | "list"));
    // The list, a GET of the new object, and a list of metadata that looks for what the pruned object owns.
    assert_eq!(reads.count(), 3, "{requests:#?}");
}

#[test]
fn drift_is_seen_and_other_peoples_fields_are_not_drift() {
    let sandbox = installed((0..20).map(|n| config_map(&format!("c{n}"), "k: v")).collect::<String>());
    sandbox.patch("v1", "ConfigMap", "c0", json!({"data": {"theirs": "1"}}));
    sandbox.patch("v1", "ConfigMap", "c1", json!({"data": {"k": null}}));
    sandbox.patch("v1", "ConfigMap", "c2", json!({"metadata": {"annotations": null}}));
    sandbox.delete("v1", "ConfigMap", "c3");
    let changes = sandbox.plimsoll("apply app app.yaml -o json").ok().changes();
    assert_eq!(changes, ["create ConfigMap c3", "update ConfigMap c1", "update ConfigMap c2"]);
    assert_eq!(sandbox.get("v1", "ConfigMap", "c0")["data"], json!({"k": "v", "theirs": "1"}));
}

#[test]
fn a_few_secrets_are_not_listed_and_only_needed_groups_are_discovered() {
    let secret = |n| format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s{n}}}}}\n");
    let sandbox = installed((0..8).map(secret).collect::<String>());
    let requests = sandbox.requests(|| sandbox.plimsoll("apply app app.yaml").ok());
    assert!(
        !requests.iter().any(|request| request.verb == "list" || request.uri.starts_with("/apis")),
        "{requests:#?}"
    );
}

#[test]
fn every_group_is_discovered_only_for_a_package_that_asks() {
    let sandbox = Sandbox::new();
    sandbox.write("app/package.yaml", "{apiVersion: plimsoll/v1, name: app, version: 1.0.0}");
    let discovers = |value: &str, shown: &str| {
        sandbox.write("app/templates/a.yaml.j2", config_map("a", &format!("k: 'is {value}'")));
        let requests = sandbox.requests(|| sandbox.plimsoll("diff app app").exits(1).stdout_has(shown));
        requests.iter().any(|request| request.uri == "/apis")
    };
    assert!(!discovers("{{ release.name }}", "is app"));
    assert!(discovers(r#"{{ "served" if "apps/v1/Deployment" in capabilities.api_versions }}"#, "is served"));
}

#[test]
fn a_move_to_another_version_is_recorded_and_then_costs_nothing() {
    let size = json!({"size": {"type": "integer"}});
    let crd = widgets::crd(&[("v2", size.clone()), ("v1", size)]);
    let sandbox = installed(format!("{crd}\n{}", widget("w", "size: 1")));
    sandbox.write("app.yaml", format!("{crd}\n{}", widget("w", "size: 1").replace("/v1", "/v2")));
    sandbox.plimsoll("apply app app.yaml").ok().stdout_has("revision 2");
    let requests = sandbox.requests(|| sandbox.plimsoll("apply app app.yaml").ok());
    assert!(requests.iter().all(|it| it.verb == "get"), "{requests:#?}");
}
