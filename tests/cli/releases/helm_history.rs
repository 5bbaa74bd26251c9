//! Helm's history and values come along with `--adopt`, and go back with `hand-back`.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_test_support::proxy::Request;
use plimsoll_test_support::{Fault, Proxy, Sandbox, repository};
use serde_json::json;

use super::{config_maps, history, stored_values, uid, widget_crd_with_status};

fn chart(sandbox: &Sandbox) {
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    sandbox
        .write("c/values.yaml", "{colour: none, extra: false}")
        .write("c/templates/NOTES.txt", "It is {{ .Values.colour }}.");
    let extra = format!("{{{{ if .Values.extra }}}}\n{}{{{{ end }}}}\n", config_maps(["extra"], 1));
    sandbox.write("c/templates/all.yaml", config_maps(["a"], "{{ .Values.colour }}-{{ .Release.Revision }}") + &extra);
}

fn there_and_back(helm: &str) {
    let sandbox = Sandbox::with_controllers();
    chart(&sandbox);
    sandbox.write("c/templates/crd.yaml", widget_crd_with_status("size: {type: integer}"));
    sandbox.tool(helm, "install r c --set colour=red").ok();
    sandbox.tool(helm, "upgrade r c --set colour=blue").ok();
    let original = uid(&sandbox.get("v1", "ConfigMap", "a"));

    sandbox.plimsoll("diff r c --adopt").exits(1).stderr_has("Helm's revision 2").stderr_has("--reuse-values");
    let adoption = sandbox.plimsoll("apply r c --adopt --reuse-values").ok();
    assert_eq!(stored_values(&sandbox), ["a=blue-3"]);
    assert_eq!(history(&sandbox), ["1 superseded", "2 superseded", "3 deployed"]);
    assert_eq!(sandbox.plimsoll("get values r --revision 1").ok().stdout, "colour: red\n");
    assert_eq!(sandbox.plimsoll("get notes r --revision 2").ok().stdout, "It is blue.\n");
    sandbox.plimsoll("rollback r 1").ok();
    assert_eq!(stored_values(&sandbox), ["a=red-1"]);
    sandbox.plimsoll("apply r c --set colour=green,extra=true").ok();

    let advice = adoption.stderr.lines().find_map(|line| line.split_once("run: plimsoll ")).expect("no way back");
    sandbox.plimsoll(advice.1).ok().stdout_has("revision 5");
    sandbox.plimsoll("status r").exits(2).stderr_has("Helm has one");
    assert_eq!(sandbox.tool(helm, "get values r -o json").ok().json(), json!({"colour": "green", "extra": true}));
    assert_eq!(sandbox.tool(helm, "history r").ok().stdout.matches("deployed").count(), 1);
    sandbox.tool(helm, "upgrade r c --reuse-values --set extra=false").ok();
    assert_eq!(stored_values(&sandbox), ["a=green-6"]);
    sandbox.tool(helm, "rollback r 2").ok();
    assert_eq!(stored_values(&sandbox), ["a=blue-2"]);

    sandbox.plimsoll("apply r c --adopt --reuse-values").ok();
    assert_eq!(stored_values(&sandbox), ["a=blue-8"]);
    assert_eq!(uid(&sandbox.get("v1", "ConfigMap", "a")), original);
}

#[test]
fn a_helm_3_release_comes_with_its_history_and_goes_back() {
    there_and_back("helm3");
}

#[test]
fn a_helm_4_release_comes_with_its_history_and_goes_back() {
    there_and_back("helm");
}

#[test]
fn a_hand_back_that_fails_at_any_write_is_finished_by_a_rerun() {
    let sandbox = Sandbox::with_controllers();
    chart(&sandbox);
    sandbox.write("c/crds/widget.yaml", widget_crd_with_status("size: {type: integer}"));
    sandbox.plimsoll("apply r c --set colour=red").ok();
    // Each attempt gets one write further than the last.
    for target in 0.. {
        let seen = AtomicUsize::new(0);
        let proxy = Proxy::start(&sandbox, move |request: &Request| {
            let is_counted = request.is_write() && !request.path.contains("/leases");
            (is_counted && seen.fetch_add(1, Ordering::SeqCst) == target).then_some(Fault::Status(403))
        });
        if proxy.plimsoll("hand-back r --concurrency 1").run().stdout.contains("/r") {
            assert!(target > 5, "it made only {target} writes");
            break;
        }
        assert!(target < 30, "it never finishes");
    }
    sandbox.tool("helm", "upgrade r c --set colour=blue").ok();
    assert_eq!(stored_values(&sandbox), ["a=blue-2"]);
    sandbox.tool("helm", "uninstall r").ok();
    assert_eq!([stored_values(&sandbox), sandbox.names("v1", "Secret")].concat(), [""; 0]);
    sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$GROUP");
}

#[test]
fn the_guide_names_every_flag_of_helm_upgrade() {
    let guide = fs::read_to_string(repository("docs/guides/coming-from-helm.md")).unwrap();
    let scratch = plimsoll_test_support::Scratch::new();
    let flag = regex::Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+) ").unwrap();
    for helm in ["helm", "helm3"] {
        let help = scratch.tool(helm, "upgrade --help").ok().stdout;
        let flags = Vec::from_iter(flag.captures_iter(&help).map(|found| found[1].to_owned()));
        let missing = Vec::from_iter(flags.iter().filter(|flag| !guide.contains(&format!("`{flag}`"))));
        assert!(flags.len() > 50 && missing.is_empty(), "{helm}: {missing:?}");
    }
}

#[test]
fn large_numbers_print_as_they_did_under_helm() {
    let sandbox = Sandbox::new();
    chart(&sandbox);
    sandbox.write("c/templates/all.yaml", config_maps(["a"], "{{ .Values.typed }} {{ .Values.read }}"));
    sandbox.write("mine.yaml", "read: 12500000").tool("helm", "install r c -f mine.yaml --set typed=10000000").ok();
    sandbox.plimsoll("apply r c --adopt --reuse-values").ok();
    assert_eq!(stored_values(&sandbox), ["a=10000000 1.25e+07"]);
}

#[test]
fn helm_can_roll_back_to_a_revision_that_plimsoll_applied() {
    let sandbox = Sandbox::new();
    chart(&sandbox);
    sandbox.tool("helm", "install r c --set colour=red").ok();
    sandbox.plimsoll("apply r c --adopt --set colour=green").ok();
    sandbox.plimsoll("apply r c --set colour=blue").ok();
    sandbox.plimsoll("hand-back r").ok();
    sandbox.tool("helm", "rollback r").ok();
    assert_eq!(stored_values(&sandbox), ["a=green-2"]);
}
