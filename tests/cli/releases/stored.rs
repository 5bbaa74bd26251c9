//! What a revision stores besides its manifests: `get`, `--reuse-values`, `--description` and `--history-max`.

use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_test_support::{Proxy, Sandbox, program};
use serde_json::json;

use super::{OPERATOR, config_maps, history, stored_values};

fn chart(sandbox: &Sandbox, version: &str, defaults: &str, templates: &str) {
    sandbox.write("c/Chart.yaml", format!("{{apiVersion: v2, name: c, version: {version}}}"));
    sandbox.write("c/values.yaml", defaults).write("c/templates/all.yaml", templates);
}

#[test]
fn reused_values_lie_between_the_new_defaults_and_those_of_the_run() {
    let sandbox = Sandbox::new();
    let template = config_maps(["a"], "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.gone }}")
        + &config_maps(["numbers"], "{{ .Values.typed }} {{ .Values.read }}");
    chart(&sandbox, "1.0.0", "{a: old, b: old, c: old, gone: old}", &template);
    sandbox.write("mine.yaml", "read: 1000000\n");
    sandbox.plimsoll("apply r c -f mine.yaml --set a=first,b=first,gone=null,typed=1000000").ok();
    let numbers = stored_values(&sandbox).pop().unwrap();

    chart(&sandbox, "2.0.0", "{a: new, b: new, c: new, gone: new}", &template);
    sandbox.plimsoll("apply r c --reuse-values --set b=second").ok();
    assert_eq!(stored_values(&sandbox), ["a=first second new ", &numbers]);
    let get = |flags: &str| sandbox.plimsoll(&format!("get values r -o json {flags}")).ok().json();
    assert_eq!(get(""), json!({"a": "first", "b": "second", "gone": null, "typed": 1000000, "read": 1000000}));
    assert_eq!((&get("--revision 1")["b"], &get("--all")["c"]), (&json!("first"), &json!("new")));
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply r c --reuse-values").ok()), [""; 0]);

    assert_eq!(sandbox.plimsoll("diff r c -o json").exits(1).codes(), ["values-dropped"]);
    assert_eq!(sandbox.plimsoll("diff r c -o json --reset-values").exits(1).codes(), [""; 0]);
    sandbox.plimsoll("rollback r").ok();
    assert_eq!(get("")["b"], "first");
    let list = sandbox.plimsoll("list -o json").ok().json();
    assert_eq!((&list[0]["version"], &list[0]["source"]), (&json!("1.0.0"), &json!("c")));
}

#[test]
fn values_that_change_no_object_are_recorded_without_running_hooks() {
    let sandbox = Sandbox::new();
    let template = config_maps(["a"], "{{ if .Values.enabled }}{{ .Values.later }}{{ end }}")
        + &config_maps(["revision"], "{{ .Release.Revision }}")
        + &config_maps(["hook, annotations: {helm.sh/hook: pre-upgrade}"], "ran");
    chart(&sandbox, "1.0.0", "{enabled: false, later: none}", &template);
    sandbox.plimsoll("apply r c").ok();
    sandbox.plimsoll("diff r c --set later=kept").ok();
    sandbox.plimsoll("apply r c --set later=kept").ok();
    assert_eq!(stored_values(&sandbox), ["a=", "revision=1"]);
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply r c --set later=kept").ok()), [""; 0]);

    sandbox.plimsoll("apply r c --reuse-values --set enabled=true").ok();
    assert_eq!(stored_values(&sandbox), ["a=kept", "hook=ran", "revision=3"]);
}

#[test]
fn reused_values_do_not_overwrite_those_of_a_run_in_between() {
    let sandbox = Sandbox::new();
    chart(&sandbox, "1.0.0", "{a: 0, b: 0}", &config_maps(["a"], "{{ .Values.a }}{{ .Values.b }}"));
    sandbox.plimsoll("apply r c --set a=1").ok();
    let other = std::sync::Mutex::new(Some(sandbox.plimsoll("apply r c --set a=2")));
    let has_run = AtomicBool::new(false);
    let proxy = Proxy::start(&sandbox, move |request| {
        if request.path.contains("/leases") && !has_run.swap(true, Ordering::SeqCst) {
            other.lock().unwrap().take().unwrap().ok();
        }
        None
    });
    proxy.plimsoll("apply r c --reuse-values --set b=3").exits(2).stderr_has("plan-outdated");
    sandbox.plimsoll("apply r c --reuse-values --set b=3").ok();
    assert_eq!(stored_values(&sandbox), ["a=23"]);
}

#[test]
fn secrets_stay_masked_in_all_that_is_stored() {
    let sandbox = Sandbox::new();
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s},
        stringData: {pin: '{{ .Values.pin }}', url: 'db?auth={{ .Values.token }}'} }\n";
    let template = config_maps(["a"], "{{ .Values.password | upper }} {{ .Values.colour }}") + secret;
    chart(&sandbox, "1.0.0", "{password: '', unused: '', pin: '', token: '', colour: '', name: a}", &template);
    sandbox.write(
        "c/templates/NOTES.txt",
        "Log in with {{ .Values.password | upper | trunc 9 }} for {{ .Values.colour }}",
    );
    sandbox.write("secret.yaml", "password: opensesame\nunused: openbarley\n").tool("age-keygen", "-o key.txt").ok();
    let recipient = sandbox.tool("age-keygen", "-y key.txt").ok().stdout;
    sandbox.tool("sops", "--encrypt --in-place --age").args([recipient.trim(), "secret.yaml"]).ok();
    let install = sandbox.plimsoll("apply r c -f secret.yaml --set colour=blue,pin=x7,token=wheat");
    install.with_program(&program("sops")).env("SOPS_AGE_KEY_FILE", sandbox.path("key.txt")).ok();

    // From here on there is neither the file nor the key.
    let hides = |line: &str| {
        let output = sandbox.plimsoll(line).arg("-v").run();
        ["sesam", "SESAM", "barley", "wheat", "x7"].into_iter().fold(output, |output, it| output.never_says(it))
    };
    hides("diff r c --reuse-values --set colour=red").exits(1).stdout_has("(after)");
    hides("apply r c --reuse-values --set colour=red").exits(0).stdout_has("for red");
    assert_eq!(stored_values(&sandbox), ["a=OPENSESAME red"]);
    for line in ["get values r", "get values r --all", "get manifest r", "get notes r", "get notes r --revision 1"] {
        hides(line).exits(0).stdout_has("***");
    }
    hides("get values r").stdout_has("colour: red").stderr_has("--show-secrets");
    for line in ["history r -o json", "status r -o json", "rollback r --dry-run", "diff r c"] {
        hides(line);
    }
    sandbox.plimsoll("get values r --show-secrets").ok().stdout_has("opensesame").stdout_has("x7");
    sandbox.plimsoll("get notes r --show-secrets").ok().stdout_has("OPENSESAM");

    sandbox.write("c/templates/all.yaml", config_maps(["'{{ .Values.unused }}_'"], 1));
    hides("apply r c --reuse-values").exits(2).stderr_has("invalid-name");
}

#[test]
fn a_saved_plan_with_a_secret_only_in_its_values_or_tests_needs_the_key() {
    let sandbox = Sandbox::new();
    chart(&sandbox, "1.0.0", "{url: ''}", &config_maps(["a"], 1));
    sandbox.plimsoll("diff r c --save plan").exits(1);
    sandbox.plimsoll("diff r c --set url=db://me:hunter2@db --save plan").exits(2).stderr_has("PLIMSOLL_PLAN_KEY");
    let test =
        "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {helm.sh/hook: test} }, stringData: {a: b} }";
    sandbox
        .write("c/templates/test.yaml", test)
        .plimsoll("diff r c --save plan")
        .exits(2)
        .stderr_has("PLIMSOLL_PLAN_KEY");
}

#[test]
fn history_max_lasts_until_it_is_given_again() {
    let sandbox = Sandbox::new();
    let apply = |version: usize, flags: &str| {
        sandbox.write("all.yaml", config_maps(["a"], version)).plimsoll(&format!("apply r all.yaml {flags}")).ok();
    };
    apply(1, "--history-max 0");
    (2..=11).for_each(|version| apply(version, ""));
    assert_eq!(history(&sandbox).len(), 11);
    apply(12, "--history-max 2 --description 'the\ntwelfth'");
    sandbox.plimsoll("history r --max 1").ok().stdout_has("the twelfth").never_says("superseded");
    apply(13, "");
    assert_eq!(history(&sandbox), ["12 superseded", "13 deployed"]);
    sandbox.plimsoll("rollback r --history-max 1").ok();
    assert_eq!((history(&sandbox), stored_values(&sandbox)), (vec!["14 deployed".into()], vec!["a=12".into()]));
    assert_eq!(sandbox.names("v1", "Secret").len(), 2, "a head and a chunk");
}

#[test]
fn status_waits_until_the_release_is_ready() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a"], 1) + OPERATOR).plimsoll("apply r all.yaml").ok();
    sandbox.plimsoll("status r").ok();
    sandbox.plimsoll("status r --wait --timeout 1s").exits(2).stderr_has("error[timeout]");

    let mut waiting = sandbox.plimsoll("status r --wait").spawn();
    waiting.wait_for("waiting for Deployment");
    let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    sandbox.set_status("apps/v1", "Deployment", "operator", status);
    waiting.wait().exits(0).stdout_has("ready");

    sandbox.delete("v1", "ConfigMap", "a");
    sandbox.plimsoll("status r --wait").exits(2).stderr_has("does not exist");
}

#[test]
fn values_that_reach_a_secret_in_another_form_or_in_a_test_stay_secret() {
    let sandbox = Sandbox::new();
    let secrets = "---
apiVersion: v1
kind: Secret
metadata: {name: '{{ .Release.Name }}'}
stringData:
  url: {{ printf \"db://u:%s@db/x\" (urlquery .Values.a) | quote }}
  json: {{ dict \"p\" .Values.b | toJson | quote }}
  auth: {{ printf \"u:%s\" .Values.c | b64enc | quote }}
  hash: {{ sha256sum .Values.d | quote }}
---
{apiVersion: v1, kind: Secret, metadata: {name: t, annotations: {helm.sh/hook: test} }, stringData: {pw: {{ .Values.e }} } }
";
    chart(&sandbox, "1.0.0", "{d: none}", &(config_maps(["'{{ .Release.Name }}'"], "{{ .Values.shown }}") + secrets));
    sandbox.write(
        "v.yaml",
        "{a: p@ss/hunter, b: x&hunter, c: hunter-c, d: hunter, e: hunter-e, shown: Blue-1, idle: Red-2}",
    );
    sandbox.plimsoll("apply r c -f v.yaml").ok();
    for line in ["get values r", "get values r --all"] {
        sandbox.plimsoll(line).ok().never_says("hunter").stdout_has("Blue-1").stdout_has("Red-2");
    }
    // Helm's revisions cannot be traced, so whatever might be a password counts as one.
    sandbox.tool("helm", "install h c -f v.yaml --set d=hunter-d").ok();
    sandbox.plimsoll("init --project --from-cluster -n $NS").ok();
    assert_eq!(sandbox.read("values/r.yaml"), "shown: Blue-1\nidle: Red-2\n");
    assert_eq!(sandbox.read("values/h.yaml"), "shown: Blue-1\n");
    sandbox.plimsoll("apply h c --adopt --reuse-values").ok();
    sandbox.plimsoll("get values h --revision 1").ok().never_says("hunter").stdout_has("Blue-1");
}
