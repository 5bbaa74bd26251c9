//! The question that is asked on a terminal, and what may happen while it waits.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;

use plimsoll_test_support::{Output, Sandbox};
use serde_json::json;

use super::{config_map, deployment, installed, widget, widget_crd};

const ON_A_TERMINAL: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/// Runs plimsoll up to its question, and answers with what `think` returns. All that it prints is in `stdout`.
pub(super) fn answering(sandbox: &Sandbox, line: &str, think: impl FnOnce() -> &'static str) -> Output {
    let run = sandbox.run(Path::new("python3"), "-c").args([ON_A_TERMINAL, env!("CARGO_BIN_EXE_plimsoll")]);
    let run = run.args(line.split(' ')).env("KUBECONFIG", sandbox.kubeconfig()).env("NO_COLOR", "1");
    let mut child = run.into_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut shown = Vec::new();
    while !shown.ends_with(b"[y/N]") {
        assert_ne!(screen.read_until(b']', &mut shown).unwrap(), 0, "no question: {}", String::from_utf8_lossy(&shown));
    }
    writeln!(keyboard, "{}", think()).unwrap();
    screen.read_to_end(&mut shown).unwrap();
    let (status, stdout) = (child.wait().unwrap().code(), String::from_utf8_lossy(&shown).into());
    Output { status, stdout, stderr: String::new(), line: line.into() }
}

#[test]
fn only_a_yes_writes() {
    let sandbox = installed(config_map("main", "k: old"));
    sandbox.write("app.yaml", config_map("main", "k: new"));
    let decline = || answering(&sandbox, "apply app app.yaml", || "").exits(2).stdout_has("+   k: new");
    assert_eq!(sandbox.writes(decline), [""; 0]);
    answering(&sandbox, "apply app app.yaml", || "y").exits(0);
    assert_eq!(sandbox.get("v1", "ConfigMap", "main")["data"]["k"], "new");
}

#[test]
fn atomic_undoes_nothing_if_the_approved_plan_is_refused_at_its_first_write() {
    let sandbox = installed(config_map("main", "k: old"));
    sandbox.write("app.yaml", config_map("main", "k: new"));
    let delete = || {
        sandbox.delete("v1", "ConfigMap", "main");
        "y"
    };
    answering(&sandbox, "apply app app.yaml --atomic", delete).exits(2).stdout_has("error[plan-outdated]");
    assert_eq!(sandbox.find("v1", "ConfigMap", "main"), None);
}

#[test]
fn a_value_stored_while_the_question_waits_is_not_erased() {
    let sandbox = installed(widget_crd("a: {type: string}, b: {type: string}"));
    sandbox.write("app.yaml", widget_crd("b: {type: string}"));
    let store = || {
        let spec = json!({"a": "precious"});
        sandbox
            .create(json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": "late"}, "spec": spec}));
        "y"
    };
    answering(&sandbox, "apply app app.yaml", store).exits(2).stdout_has("error[data-loss]");
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "late")["spec"]["a"], "precious");

    sandbox.delete("$GROUP/v1", "Widget", "late");
    answering(&sandbox, "apply app app.yaml", || "y").exits(0).stdout_has("1 updated");
}

#[test]
fn an_object_marked_keep_while_the_question_waits_is_not_called_deleted() {
    let sandbox = installed(config_map("goes", "") + &config_map("stays", ""));
    let mark = || {
        sandbox.patch("v1", "ConfigMap", "stays", json!({"metadata": {"annotations": {"plimsoll/keep": "true"}}}));
        "y"
    };
    let output = answering(&sandbox, "delete app", mark).exits(0).stdout_has("stays after all").stdout_has("1 deleted");
    output.never_says(&sandbox.expand("deleted ConfigMap $NS/stays"));
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["stays"]);
}

#[test]
fn a_crd_marked_keep_while_the_question_waits_is_not_deleted() {
    let sandbox = installed(widget_crd("a: {type: string}") + &config_map("main", ""));
    let crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP");
    let mark = || {
        sandbox.patch(crd.0, crd.1, crd.2, json!({"metadata": {"annotations": {"plimsoll/keep": "true"}}}));
        "y"
    };
    let line = sandbox.expand("delete app --allow-data-loss widgets.$GROUP");
    answering(&sandbox, &line, mark).exits(0).stdout_has("stays after all");
    assert!(sandbox.get(crd.0, crd.1, crd.2)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_write_that_would_differ_from_the_approved_diff_stops_the_run() {
    let sandbox = installed(config_map("main", "k: old, other: ours"));
    sandbox.write("app.yaml", config_map("main", "k: new, other: ours"));
    let data = || sandbox.get("v1", "ConfigMap", "main")["data"].clone();
    let edit = || {
        sandbox.patch("v1", "ConfigMap", "main", json!({"data": {"other": "theirs"}}));
        "y"
    };
    let stopped = answering(&sandbox, "apply app app.yaml --force-conflicts", edit).exits(2);
    stopped.stdout_has("error[plan-outdated]").stdout_has("-   other: theirs").stdout_has("+   other: ours");
    assert_eq!(data(), json!({"k": "old", "other": "theirs"}));

    answering(&sandbox, "apply app app.yaml --force-conflicts", || "y").exits(0).stdout_has("-   other: theirs");
    assert_eq!(data(), json!({"k": "new", "other": "ours"}));
}

#[test]
fn the_difference_from_the_approved_diff_is_masked() {
    let secret =
        |value| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{k: {value}}}}}");
    let sandbox = installed(secret("first-password"));
    let edit = |value: &str| drop(sandbox.patch("v1", "Secret", "db", json!({"stringData": {"k": value}})));
    edit("second-password");
    sandbox.write("app.yaml", secret("last-password"));
    let output = answering(&sandbox, "apply app app.yaml --force-conflicts", || {
        edit("third-password");
        "y"
    });
    let output = output.exits(2).stdout_has("a value that was set since would be replaced");
    output.never_says("-password").never_says("dGhpcmQtcGFzc3dvcmQ");
}

#[test]
fn undoing_a_removal_or_a_delete_was_not_approved() {
    let sandbox = installed(config_map("main", "k: old, other: ours"));
    sandbox.write("app.yaml", config_map("main", "k: new, other: ours"));
    let remove = || {
        sandbox.patch("v1", "ConfigMap", "main", json!({"data": {"other": null}}));
        "y"
    };
    answering(&sandbox, "apply app app.yaml", remove).exits(2).stdout_has("would be put back");
    let delete = || {
        sandbox.delete("v1", "ConfigMap", "main");
        "y"
    };
    answering(&sandbox, "apply app app.yaml", delete).exits(2).stdout_has("would be created again");
    assert!(sandbox.find("v1", "ConfigMap", "main").is_none());
}

#[test]
fn defaults_status_and_the_fields_of_others_are_no_difference() {
    let manifests =
        |properties, spec, container| widget_crd(properties) + &widget("w", spec) + &deployment("web", "", container);
    let sandbox = installed(manifests("a: {type: string}", "a: old", "env: [{name: OURS, value: old}]"));
    let properties = "a: {type: string}, b: {type: integer, default: 1}, c: {type: integer, default: 1}";
    sandbox.write("app.yaml", manifests(properties, "a: new, b: 2", "env: [{name: OURS, value: new}]"));
    let edit = || {
        let labels = json!({"metadata": {"labels": {"theirs": "x"}}});
        sandbox.patch("$GROUP/v1", "Widget", "w", labels.clone());
        sandbox.patch("apps/v1", "Deployment", "web", labels);
        sandbox.kubectl("set env deployment/web THEIRS=x").ok();
        sandbox.set_status("apps/v1", "Deployment", "web", json!({"replicas": 1}));
        "y"
    };
    let output = answering(&sandbox, "apply app app.yaml", edit).exits(0);
    output.stdout_has("(predicted)").stdout_has("3 updated").never_says("differs from the plan");
}
