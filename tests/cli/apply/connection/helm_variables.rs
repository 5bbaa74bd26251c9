//! `HELM_NAMESPACE` and its like.

use plimsoll_test_support::Sandbox;
use serde_json::json;

use super::{sandbox, with};

#[test]
fn helms_commands_follow_the_namespace_and_ours_say_that_they_do_not() {
    let ((sandbox, _), other) = (sandbox(), Sandbox::new());
    let run = |line: &str| sandbox.plimsoll(line).env("HELM_NAMESPACE", &other.namespace);
    let using = format!("using HELM_NAMESPACE={}", other.namespace);
    run("--timeout 1m upgrade --install app app.yaml --strict").ok().stderr_has(&using);
    assert_eq!([&sandbox, &other].map(|it| it.find("v1", "ConfigMap", "a").is_some()), [false, true]);
    for line in ["list", "status app", "history app", "template app app.yaml"] {
        run(line).ok().stderr_has(&using);
    }
    run("diff app app.yaml -o json").exits(1).stderr_has("ignores HELM_NAMESPACE").stderr_has("--namespace");
    run(&format!("diff app app.yaml --namespace {}", other.namespace)).ok().never_says("HELM_");
    run("render app app.yaml --strict").ok().stderr_has("ignores HELM_NAMESPACE");
    run("apply install app.yaml").ok().stderr_has("ignores HELM_NAMESPACE");
    run("status install -n $NS").ok().never_says("HELM_");
    run("uninstall app").ok().stderr_has(&using);
    assert_eq!([&sandbox, &other].map(|it| it.find("v1", "ConfigMap", "a").is_some()), [true, false]);
    sandbox.plimsoll("list").env("HELM_NAMESPACE", "No").exits(2).stderr_has("HELM_NAMESPACE=No is not a namespace");
}

#[test]
fn each_variable_does_what_it_does_in_helm_and_what_its_flag_does() {
    let (sandbox, kubeconfig) = sandbox();
    let authority = sandbox.plane.dir.join("certs/apiserver.crt").display().to_string();
    let (server, own) = (sandbox.plane.server.as_str(), || json!({"token": "$NS"}));
    let untrusting = || json!({"certificate-authority": null});
    let misnamed = || json!({"tls-server-name": "other.test"});
    let elsewhere = json!({"server": "https://127.0.0.1:0", "tls-server-name": "other.test"});
    // Each turns a kubeconfig that works into one that does not, or the other way round.
    for (name, flag, value, user, cluster, works) in [
        ("HELM_KUBECONTEXT", "--context", "tenant", own(), json!({}), false),
        ("HELM_KUBEASUSER", "--as", "nobody", own(), json!({}), false),
        ("HELM_KUBEASGROUPS", "--as-group", "system:masters", json!({"token": "$NS", "as": "x"}), json!({}), true),
        ("HELM_KUBETOKEN", "--kube-token", "admin", json!({"token": "wrong"}), json!({}), true),
        ("HELM_KUBEAPISERVER", "--kube-apiserver", server, own(), elsewhere, true),
        ("HELM_KUBECAFILE", "--kube-ca-file", &authority, own(), untrusting(), true),
        ("HELM_KUBETLS_SERVER_NAME", "--kube-tls-server-name", "kubernetes", own(), misnamed(), true),
        ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "--kube-insecure-skip-tls-verify", "true", own(), misnamed(), true),
    ] {
        sandbox.write("config", with(&kubeconfig, user, cluster).to_string());
        let ours = |line: &str| sandbox.plimsoll(line).env("KUBECONFIG", "config").env(name, value).run();
        sandbox.tool("helm", "list --kubeconfig config").env(name, value).exits(if works { 0 } else { 1 });
        ours("list").exits(if works { 0 } else { 2 }).stderr_has(&format!("using {name}")).never_says("=admin");
        ours("diff app app.yaml")
            .exits(if works { 2 } else { 1 })
            .stderr_has(&format!("ignores {name}"))
            .stderr_has(flag);
        ours(&format!("diff app app.yaml {flag}={value}")).exits(if works { 1 } else { 2 }).never_says("HELM_");
    }
}

#[test]
fn the_variables_need_no_kubeconfig() {
    let (sandbox, _) = sandbox();
    let run = sandbox.plimsoll("install app app.yaml -n $NS").env("KUBECONFIG", "missing");
    let run = run.env("HELM_KUBEAPISERVER", &sandbox.plane.server).env("HELM_KUBETOKEN", &sandbox.namespace);
    run.env("HELM_KUBECAFILE", sandbox.plane.dir.join("certs/apiserver.crt")).ok();
    sandbox.get("v1", "ConfigMap", "a");
}

#[test]
fn a_variable_with_no_counterpart_is_named_unless_it_has_helms_default() {
    let (sandbox, _) = sandbox();
    sandbox.plimsoll("list").env("HELM_DRIVER", "configmap").ok().stderr_has("HELM_DRIVER is ignored");
    let defaults = [("HELM_QPS", "0.00"), ("HELM_KUBECONTEXT", ""), ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "false")];
    defaults.iter().fold(sandbox.plimsoll("list"), |run, (name, value)| run.env(name, value)).ok().never_says("HELM_");
}
