//! `diff --save` and `apply --plan`.

use std::fs;

use plimsoll_test_support::widgets::widget_crd_with_status;
use plimsoll_test_support::{Output, Proxy, Sandbox, shared};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::project_runs::project;
use super::{config_map, deployment, installed, widget, widget_crd};
use crate::incidents::AWX_VALUES;

const KEY: &str = "PLIMSOLL_PLAN_KEY";

/// Applies `plan`, which must be refused without a single write.
#[track_caller]
fn refused(sandbox: &Sandbox, code: &str) -> Output {
    let mut output = None;
    assert_eq!(sandbox.writes(|| output = Some(sandbox.plimsoll("apply --plan plan").exits(2))), [""; 0]);
    output.unwrap().stderr_has(&format!("error[{code}]"))
}

#[test]
fn the_plan_of_the_awx_upgrade_is_read_back_and_applied() {
    let Some(upstream) = shared("upstream") else { return };
    let sandbox = Sandbox::new();
    sandbox.copy(upstream.join("awx"), "crds");
    sandbox.write("new.yaml", AWX_VALUES).write("old.yaml", AWX_VALUES.replace("termination_grace", "# "));
    // In the test's own API group, since other tests share the server.
    let render = |flags: &str| {
        let rendered = sandbox.plimsoll(&format!("render awx-$NS builtin:awx -n $NS {flags}")).ok();
        rendered.stdout.replace("awx.ansible.com", &sandbox.group)
    };
    let (old, new) = (render("-f old.yaml --crds crds/1.2.0"), render("-f new.yaml --crds crds/2.19.1"));
    sandbox.write("old/all.yaml", old).write("new/all.yaml", &new).plimsoll("apply awx old").ok();

    // The old CRD has no such field, so the server can check the AWX only during the apply.
    sandbox.plimsoll("diff awx new --save plan").env(KEY, "k").exits(1).stdout_has("(predicted)");
    sandbox.plimsoll("apply --plan plan").env(KEY, "k").ok().stdout_has("revision 2");
    assert_eq!(sandbox.get("$GROUP/v1beta1", "AWX", "awx-dev")["spec"]["termination_grace_period_seconds"], 60);
    sandbox.plimsoll("diff awx new").ok();
}

#[test]
fn the_plan_of_a_project_needs_no_other_file_and_is_good_for_one_apply() {
    let sandbox = Sandbox::new();
    project(&sandbox, &[("user", &widget("w", "size: 1")), ("operator", &widget_crd("size: {type: integer}"))]);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("diff --save plan").exits(1)), [""; 0]);
    for file in ["plimsoll.yaml", "user.yaml", "operator.yaml"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    let preview = || sandbox.plimsoll("apply --plan plan --dry-run").ok().stdout_has("size: 1");
    assert_eq!(sandbox.writes(preview), [""; 0]);

    // The same cluster, by another URL.
    Proxy::start(&sandbox, |_| None).plimsoll("apply --plan plan").ok().stdout_has("2 releases changed");
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"]["size"], 1);
    refused(&sandbox, "plan-outdated").stderr_has("the record of release");
}

#[test]
fn a_change_to_anything_that_the_plan_relies_on_is_refused_before_the_first_write() {
    let rest = config_map("same", "k: v");
    let sandbox = installed(config_map("updated", "k: old") + &config_map("pruned", "") + &rest);
    sandbox.write("app.yaml", config_map("updated", "k: new") + &config_map("created", "") + &rest);
    let edit = |name, data: Value| drop(sandbox.patch("v1", "ConfigMap", name, json!({"data": data})));
    let create =
        || drop(sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "created"}})));
    let cases: [(&dyn Fn(), &str); 5] = [
        (&|| edit("updated", json!({"theirs": "1"})), "updated: it has changed"),
        (&|| edit("pruned", json!({"precious": "1"})), "pruned: it has changed"),
        (&|| edit("same", json!({"k": "edited"})), "same: it has changed"),
        (&|| sandbox.delete("v1", "ConfigMap", "updated"), "updated: it has been deleted"),
        (&create, "created: it has been created"),
    ];
    for (change, reason) in cases {
        sandbox.plimsoll("diff app app.yaml --force-conflicts --save plan").exits(1);
        change();
        refused(&sandbox, "plan-outdated").stderr_has(reason);
    }
}

#[test]
fn a_status_and_the_fields_of_others_in_an_untouched_object_are_no_change() {
    let crd = widget_crd_with_status("size: {type: integer}");
    let sandbox =
        installed([crd.clone(), widget("w", "size: 1"), widget("gone", ""), deployment("web", "", "")].concat());
    sandbox.write("app.yaml", [crd, widget("w", "size: 2"), deployment("web", "", "")].concat());
    sandbox.plimsoll("diff app app.yaml --save plan").exits(1);
    for name in ["w", "gone"] {
        sandbox.set_status("$GROUP/v1", "Widget", name, json!({"phase": "Busy"}));
    }
    sandbox.patch("apps/v1", "Deployment", "web", json!({"spec": {"replicas": 7}}));
    sandbox.plimsoll("apply --plan plan").ok().stdout_has("1 updated, 1 deleted");
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"]["size"], 2);
}

#[test]
fn the_plan_relies_on_lookups_on_crds_and_on_what_they_store() {
    let sandbox = installed(widget_crd("a: {type: string}, b: {type: string}"));
    sandbox
        .create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "source"}, "data": {"k": "1"}}));
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    let looked_up = r#"b: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "source").data.k }}""#;
    sandbox.write("chart/templates/w.yaml", widget("w", looked_up));
    sandbox.plimsoll("diff user chart --save plan").exits(1);
    sandbox.patch("v1", "ConfigMap", "source", json!({"data": {"k": "2"}}));
    refused(&sandbox, "plan-outdated").stderr_has("with `lookup`");

    sandbox.plimsoll("diff user chart --save plan").exits(1);
    sandbox.write("app.yaml", widget_crd("a: {type: string}, b: {type: string, default: x}"));
    sandbox.plimsoll("apply app app.yaml").ok();
    refused(&sandbox, "plan-outdated").stderr_has("CustomResourceDefinition");

    sandbox.write("app.yaml", widget_crd("b: {type: string}")).plimsoll("diff app app.yaml --save plan").exits(1);
    sandbox
        .create(json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": "late"}, "spec": {"a": "x"}}));
    refused(&sandbox, "data-loss").stderr_has("stored after the plan was made");
}

#[test]
fn a_plan_with_a_secret_is_encrypted_or_not_saved() {
    let sandbox = Sandbox::new();
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 'x7#1'}}";
    sandbox.write("app.yaml", secret).plimsoll("diff app app.yaml --save plan").env(KEY, "").exits(2).stderr_has(KEY);
    assert!(!sandbox.path("plan").exists());

    sandbox.plimsoll("diff app app.yaml --save plan").env(KEY, "right").exits(1).never_says("x7#1");
    let saved = fs::read(sandbox.path("plan")).unwrap();
    assert!(saved.starts_with(b"age-encryption.org/v1\n") && !String::from_utf8_lossy(&saved).contains("Secret"));
    refused(&sandbox, "plan-key");
    sandbox.plimsoll("apply --plan plan").env(KEY, "wrong").exits(2).stderr_has("does not open with this key");
    fs::write(sandbox.path("cut"), &saved[..saved.len() - 9]).unwrap();
    sandbox.plimsoll("apply --plan cut").env(KEY, "right").exits(2).stderr_has("is damaged");
    sandbox.plimsoll("apply --plan plan").env(KEY, "right").ok().never_says("x7#1");
    assert_eq!(sandbox.get("v1", "Secret", "s")["data"]["pin"], "eDcjMQ==");

    // So are the user's values, also one that reaches no object.
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/templates/a.yaml", config_map("b", ""));
    sandbox.plimsoll("diff other chart --set url=db://u:hunter2@host --save plan").exits(2).stderr_has(KEY);

    // The value that a prune deletes is in the plan too.
    sandbox.write("app.yaml", config_map("a", "")).plimsoll("diff app app.yaml --save plan").exits(2).stderr_has(KEY);
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", config_map("a", "k: planned")).plimsoll("diff app app.yaml --save plan").exits(1);
    sandbox.plimsoll("diff app app.yaml --save app.yaml").exits(2).stderr_has("exists, and is not a saved plan");
    assert_eq!(sandbox.read("app.yaml"), config_map("a", "k: planned"));
    let saved = sandbox.read("plan");
    let with_checksum = |pointer: &str, value: Value| {
        let mut file: Value = serde_json::from_str(&saved).unwrap();
        *file["content"].pointer_mut(pointer).unwrap() = value;
        file["sha256"] = data_encoding::HEXLOWER.encode(&Sha256::digest(file["content"].to_string())).into();
        file.to_string()
    };
    for (text, reason) in [
        (String::new(), "plan is not a saved plan"),
        (sandbox.read("app.yaml"), "plan is not a saved plan"),
        (r#"{"format": 1}"#.into(), "plan is not a saved plan"),
        (saved[..saved.len() / 2].into(), "it is cut short"),
        (saved.replace("planned", "altered"), "does not match its checksum"),
        (saved.replacen(r#""format":1"#, r#""format":2"#, 1), "in format 2, from a newer plimsoll"),
        (with_checksum("/clusterUid", json!("other")), "made for another cluster"),
        (with_checksum("/plan/releases/0/objects", json!([])), "a manifest is missing"),
    ] {
        sandbox.write("plan", text).plimsoll("apply --plan plan").exits(2).stderr_has(reason);
    }
    sandbox.write("plan", &saved);
    let elsewhere = Sandbox::with_controllers();
    elsewhere.write("plan", &saved).plimsoll("apply --plan plan").exits(2).stderr_has("made for the cluster at");
    for flags in ["app app.yaml", "--set a=1", "--adopt", "-l name=app", "-n elsewhere", "-e prod"] {
        sandbox.plimsoll(&format!("apply --plan plan {flags}")).exits(2);
    }
    assert!(sandbox.find("v1", "ConfigMap", "a").is_none());
}
