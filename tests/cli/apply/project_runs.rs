//! `diff`, `apply`, `status` and `delete` of a project: what they print, and which releases they touch.

use plimsoll_test_support::Sandbox;
use serde_json::{Value, json};

use super::prompt::answering;
use super::{config_map, deployment, widget, widget_crd};

/// Writes a project whose releases are plain manifests, each in `NAME.yaml`.
pub(super) fn project(sandbox: &Sandbox, releases: &[(&str, &str)]) {
    project_with(sandbox, "", releases);
}

fn project_with(sandbox: &Sandbox, keys: &str, releases: &[(&str, &str)]) {
    let mut file = format!("apiVersion: plimsoll/v1\nkind: Project\nname: $NS\n{keys}\nreleases:\n");
    for (name, manifests) in releases {
        file += &format!("  {name}: {{package: ./{name}.yaml}}\n");
        sandbox.write(&format!("{name}.yaml"), manifests);
    }
    sandbox.write("plimsoll.yaml", file);
}

/// One key of each entry of a JSON list, as text.
fn column(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|entry| entry[key].to_string().replace('"', "")).collect()
}

#[test]
fn a_mistake_in_the_last_release_stops_the_run_at_its_line_before_any_write() {
    let sandbox = Sandbox::new();
    project(&sandbox, &[("first", &config_map("a", "")), ("operator", &widget_crd("size: {type: integer}"))]);
    sandbox.write("last/Chart.yaml", "{apiVersion: v2, name: last, version: 1.0.0}");
    sandbox.write(
        "last/templates/w.yaml",
        "apiVersion: $GROUP/v1\nkind: Widget\nmetadata: {name: w}\nspec: {{ toJson .Values.spec }}",
    );
    let last = "  last:\n    package: ./last\n    values:\n      - spec:\n          sise: 1\n";
    sandbox.write("plimsoll.yaml", sandbox.read("plimsoll.yaml") + last);
    let writes = sandbox.writes(|| {
        let error = sandbox.plimsoll("apply -o json").exits(2).json()["diagnostics"][0].clone();
        let found = ["code", "release", "file", "line"].map(|key| error[key].clone());
        assert_eq!(json!(found), json!(["unknown-field", "last", "plimsoll.yaml", 12]));
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn there_is_one_question_and_json_names_each_release() {
    let sandbox = Sandbox::new();
    project(&sandbox, &[("user", &widget("w", "size: 1")), ("operator", &widget_crd("size: {type: integer}"))]);
    assert_eq!(column(&sandbox.plimsoll("diff -o json").exits(1).json()["changes"], "release"), ["operator", "user"]);
    let shown = answering(&sandbox, "apply", || "y").exits(0).stdout_has("2 releases changed (2 created)");
    assert_eq!(shown.stdout.matches("[y/N]").count(), 1);

    sandbox.write("user.yaml", widget("w", "size: 2"));
    let releases = sandbox.plimsoll("apply -o json").ok().json()["releases"].clone();
    assert_eq!([column(&releases, "state"), column(&releases, "revision")], [["done", "done"], ["null", "2"]]);
    assert_eq!(column(&sandbox.plimsoll("status -p . -o json").ok().json(), "revision"), ["2", "1"]);
}

#[test]
fn only_the_releases_that_this_environment_applied_are_pruned_and_only_when_asked() {
    let sandbox = Sandbox::with_controllers();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| config_map(name, ""));
    let environments = "environments: {blue: {}, green: {}}";
    sandbox.write("alone.yaml", config_map("alone", "")).plimsoll("apply alone alone.yaml").ok();
    // `b` joins the project without a new revision, and stays in it through a run of its own.
    sandbox.write("b.yaml", &b).plimsoll("apply b b.yaml").ok();
    project_with(&sandbox, environments, &[("a", &a), ("b", &b), ("c", &c)]);
    sandbox.plimsoll("apply -e blue").ok().stdout_has("2 releases changed, 1 unchanged");
    sandbox.write("b.yaml", config_map("b", "k: v")).plimsoll("apply b b.yaml").ok().stdout_has("revision 2");
    project_with(&sandbox, environments, &[("d", &d)]);
    sandbox.plimsoll("apply -e green --prune-releases").ok();

    project_with(&sandbox, environments, &[("a", &a), ("c", &c)]);
    let names =
        || Vec::from_iter(sandbox.names("v1", "ConfigMap").into_iter().filter(|name| !name.starts_with("kube-")));
    for flags in ["", "--prune-releases -l name=a"] {
        assert_eq!(sandbox.plimsoll(&format!("apply -e blue -o json {flags}")).ok().codes(), ["unlisted-release"]);
    }
    assert_eq!(sandbox.plimsoll("diff -e blue --prune-releases -o json").exits(1).changes(), ["delete ConfigMap b"]);
    assert_eq!(names(), ["a", "alone", "b", "c", "d"]);
    sandbox.plimsoll("apply -e blue --prune-releases").ok().stdout_has("1 release deleted, 2 unchanged");
    assert_eq!(names(), ["a", "alone", "c", "d"]);

    sandbox.plimsoll("delete").exits(2);
    sandbox.plimsoll("delete -e blue -l name=c").ok();
    sandbox.plimsoll("delete -e blue").ok().stdout_has("1 release deleted");
    sandbox.plimsoll("delete -e blue").ok().stdout_has("no changes");
    assert_eq!(sandbox.plimsoll("list -q").ok().stdout, "alone\nd\n");
}

#[test]
fn an_object_keeps_its_uid_when_its_release_is_renamed() {
    let sandbox = Sandbox::with_controllers();
    project(&sandbox, &[("old", &config_map("a", ""))]);
    sandbox.plimsoll("apply").ok();
    let uid = sandbox.get("v1", "ConfigMap", "a")["metadata"]["uid"].clone();
    project(&sandbox, &[("new", &config_map("a", ""))]);
    sandbox.plimsoll("diff --prune-releases --save plan").exits(1);
    sandbox.plimsoll("apply --plan plan").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "a")["metadata"]["uid"], uid);
    assert_eq!(sandbox.plimsoll("list -q").ok().stdout, "new\n");
}

#[test]
fn a_release_keeps_its_own_atomic_and_timeout() {
    let sandbox = Sandbox::with_controllers();
    project(&sandbox, &[("plain", &deployment("plain", "", "")), ("atomic", &deployment("atomic", "", ""))]);
    let keys = "./atomic.yaml, atomic: true, timeout: 2s";
    sandbox.write("plimsoll.yaml", sandbox.read("plimsoll.yaml").replace("./atomic.yaml", keys));
    let releases = sandbox.plimsoll("apply -o json").exits(2).json()["releases"].clone();
    assert_eq!(column(&releases, "state"), ["done", "failed"]);
    assert!(releases[1]["undo"].is_object());
}

#[test]
fn the_environment_chooses_the_context() {
    let sandbox = Sandbox::new();
    project_with(
        &sandbox,
        "environments: {open: {context: admin}, shut: {context: tenant}}",
        &[("a", &config_map("a", ""))],
    );
    for command in ["diff", "apply", "status", "delete"] {
        sandbox.plimsoll(&format!("{command} -e shut")).exits(2).stderr_has("error[forbidden]");
        sandbox.plimsoll(&format!("{command} -e shut --context admin")).exits(2).stderr_has("has the context tenant");
    }
    sandbox.plimsoll("apply -e open").ok();

    sandbox.write("plimsoll.yaml", sandbox.read("plimsoll.yaml").replace("tenant", "nowhere"));
    sandbox.plimsoll("diff -e shut").exits(2).stderr_has("the environment shut names it").never_says("--context");
}
