//! Credential plugins.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use plimsoll_test_support::Sandbox;
use serde_json::{Value, json};

use super::{sandbox, sign_client_certificate, with};

const VERSION: &str = "client.authentication.k8s.io/v1beta1";
const LIST: &str = "list --kubeconfig kube/config";

/// Installs a plugin that gives the statuses in turn, and then keeps giving the last. It logs what it is told.
fn install(sandbox: &Sandbox, kubeconfig: &Value, mut exec: Value, statuses: &[Value]) {
    let script = "#!/bin/sh\nprintf '%s\\n' \"$KUBERNETES_EXEC_INFO\" >>runs\necho \"$1 $GREETING\" >&2\n\
                  head -n $(wc -l <runs) answers | tail -n 1\n";
    let answer = |status| format!("{}\n", json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}));
    sandbox
        .write("kube/login", script)
        .write("runs", "")
        .write("answers", String::from_iter(statuses.iter().map(answer)));
    fs::set_permissions(sandbox.path("kube/login"), fs::Permissions::from_mode(0o755)).unwrap();
    exec["apiVersion"] = VERSION.into();
    exec.as_object_mut().unwrap().entry("command").or_insert("./login".into());
    sandbox.write("kube/config", with(kubeconfig, json!({"exec": exec}), json!({})).to_string());
}

fn runs(sandbox: &Sandbox) -> Vec<Value> {
    sandbox
        .read("runs")
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn it_runs_once_while_its_token_is_valid_and_again_once_that_has_expired_or_is_refused() {
    let (sandbox, kubeconfig) = sandbox();
    let lasting = |token: &str, seconds| json!({"token": token, "expirationTimestamp": (Timestamp::now() + SignedDuration::from_secs(seconds)).to_string()});
    for (statuses, expected) in [
        (vec![lasting("$NS", 58)], 1),
        (vec![json!({"token": "$NS"})], 1),
        (vec![lasting("$NS", -1), lasting("$NS", 3600)], 2),
        (vec![lasting("revoked", 3600), lasting("$NS", 3600)], 2),
    ] {
        install(&sandbox, &kubeconfig, json!({}), &statuses);
        sandbox.plimsoll("diff app app.yaml --kubeconfig kube/config").exits(1);
        assert_eq!(runs(&sandbox).len(), expected, "{statuses:?}");
    }
    install(&sandbox, &kubeconfig, json!({}), &["a", "b", "c"].map(|token| json!({"token": token})));
    sandbox.plimsoll(LIST).exits(2).stderr_has("error[unauthorized]");
    assert_eq!(runs(&sandbox).len(), 2);
}

#[test]
fn a_new_certificate_is_used_on_new_connections() {
    let (sandbox, kubeconfig) = sandbox();
    sign_client_certificate(&sandbox);
    let stranger = rcgen::generate_simple_self_signed(["user".into()]).unwrap();
    let status = |certificate: String, key: String| json!({"clientCertificateData": certificate, "clientKeyData": key});
    let refused = status(stranger.cert.pem(), stranger.signing_key.serialize_pem());
    install(&sandbox, &kubeconfig, json!({}), &[refused, status(sandbox.read("user.crt"), sandbox.read("user.key"))]);
    sandbox.plimsoll(LIST).ok();
    assert_eq!(runs(&sandbox).len(), 2);
}

#[test]
fn it_is_told_what_helm_tells_it() {
    let (sandbox, mut kubeconfig) = sandbox();
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}});
    kubeconfig["clusters"][0]["cluster"]["extensions"] = json!([extension]);
    let exec = json!({"provideClusterInfo": true, "args": ["hello"], "env": [{"name": "GREETING", "value": "there"}]});
    install(&sandbox, &kubeconfig, exec, &[json!({"token": "$NS"})]);
    sandbox.plimsoll(LIST).ok().stderr_has("hello there");
    sandbox.tool("helm", LIST).ok();
    let runs = runs(&sandbox);
    assert_eq!(runs[0], runs[1]);
}

#[test]
fn it_is_interactive_only_on_a_terminal() {
    let (sandbox, kubeconfig) = sandbox();
    let terminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    for (mode, on_a_terminal, without) in [
        (Value::Null, true, Some(false)),
        ("Never".into(), false, Some(false)),
        ("IfAvailable".into(), true, Some(false)),
        ("Always".into(), true, None),
    ] {
        install(&sandbox, &kubeconfig, json!({"interactiveMode": mode}), &[json!({"token": "$NS"})]);
        let python = sandbox.run(Path::new("python3"), "-c").args([terminal, env!("CARGO_BIN_EXE_plimsoll")]);
        python.args(LIST.split(' ')).ok();
        match without {
            Some(_) => sandbox.plimsoll(LIST).ok(),
            None => sandbox.plimsoll(LIST).exits(2).stderr_has("needs a terminal"),
        };
        let told = Vec::from_iter(runs(&sandbox).iter().map(|run| run["spec"]["interactive"].as_bool().unwrap()));
        assert_eq!(told, Vec::from_iter([on_a_terminal].into_iter().chain(without)), "{mode}");
    }
}

#[test]
fn a_failure_names_the_plugin_and_never_quotes_its_output() {
    let (sandbox, kubeconfig) = sandbox();
    let shell = |script: &str| json!({"command": "sh", "args": ["-c", script]});
    let absent = json!({"command": "plimsoll-test-absent", "installHint": "Ask the platform team."});
    for (exec, status, expected) in [
        (absent.clone(), json!({}), "`plimsoll-test-absent` is not installed"),
        (absent, json!({}), "Ask the platform team."),
        (shell("echo hunter2; exit 3"), json!({}), "`sh` failed with exit status: 3"),
        (shell("echo '{\"status\": hunter2'"), json!({}), "did not print an ExecCredential"),
        (shell("sed s/v1beta1/v1/ answers"), json!({"token": "hunter2"}), "did not print an ExecCredential"),
        (shell("yes hunter2"), json!({}), "`sh` failed"),
        (json!({}), json!({"token": ""}), "neither a token nor a certificate"),
        (json!({}), json!({"token": "hunter2\n"}), "control character"),
        (json!({}), json!({"clientKeyData": "hunter2"}), "only one of"),
    ] {
        install(&sandbox, &kubeconfig, exec, &[status]);
        sandbox.plimsoll(LIST).exits(2).stderr_has(expected).never_says("hunter2");
    }
}
