//! Every field of a kubeconfig, with Helm's client-go as the judge.

use std::path::Path;
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_test_support::control_plane::say_skipped;
use serde_json::{Value, json};

use super::front::{Answer, Front, header};
use super::{sandbox, sign_client_certificate, with};

#[test]
fn empty_absent_and_conflicting_fields_are_read_as_helm_reads_them() {
    let (sandbox, kubeconfig) = sandbox();
    sign_client_certificate(&sandbox);
    sandbox.write("token", " $NS\n").write("empty", "\n").copy(sandbox.plane.dir.join("certs/apiserver.crt"), "ca.crt");
    let data = |file: &str| BASE64_STANDARD.encode(sandbox.read(file));
    let missing_plugin = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "./missing"});
    let plugin_with = |key: &str, value: Value| {
        let mut exec = missing_plugin.clone();
        exec[key] = value;
        json!({"token": "$NS", "exec": exec})
    };
    // An empty refusal means that it works.
    let users = [
        (json!({"tokenFile": "token"}), ""),
        (json!({"token": "wrong", "tokenFile": "token"}), ""),
        (json!({"token": "$NS", "tokenFile": "missing"}), ""),
        (json!({"token": "$NS", "tokenFile": "", "username": "", "as": "", "as-groups": [], "exec": null}), ""),
        (json!({"token": "$NS", "client-certificate": "", "client-key": "missing", "unknown": 1}), ""),
        (json!({"token": "$NS", "exec": missing_plugin}), ""),
        (json!({"token": "", "client-certificate-data": data("user.crt"), "client-key": "user.key"}), ""),
        (json!({"client-certificate": "user.crt", "client-key": "user.key", "exec": missing_plugin}), ""),
        (json!({"token": "$NS", "as": "x", "as-uid": "1", "as-groups": ["system:masters"]}), ""),
        (json!({}), "system:anonymous"),
        (json!({"token": "$NS", "as": "nobody"}), "\"nobody\""),
        (json!({"token": "hunter2\n"}), "line break"),
        (json!({"token": 1234}), "`token` must be text"),
        (json!({"tokenFile": "empty"}), "is empty"),
        (json!({"tokenFile": "missing"}), "cannot read"),
        (json!({"token": "$NS", "password": "hunter2"}), "cannot both be set"),
        (json!({"token": "$NS", "as-groups": ["a"]}), "needs a user"),
        (json!({"token": "$NS", "client-certificate": "user.crt"}), "has no key"),
        (
            json!({"client-certificate": "user.crt", "client-key": "user.key", "client-key-data": data("user.key")}),
            "both",
        ),
        (json!({"exec": missing_plugin, "auth-provider": {"name": "oidc"}}), "cannot both be set"),
        (json!({"token": "$NS", "auth-provider": {"name": "other"}}), "no auth-provider `other`"),
        (plugin_with("command", "".into()), "lacks `command`"),
        (plugin_with("env", json!([{"value": "hunter2"}])), "lacks `name`"),
        (plugin_with("apiVersion", "client.authentication.k8s.io/v1".into()), "interactiveMode"),
        (plugin_with("apiVersion", "client.authentication.k8s.io/v1alpha1".into()), "cannot use"),
    ];
    let clusters = [
        (json!({"certificate-authority": "ca.crt", "certificate-authority-data": "", "proxy-url": ""}), ""),
        (json!({"certificate-authority": "", "certificate-authority-data": data("ca.crt"), "tls-server-name": ""}), ""),
        (json!({"certificate-authority": null, "insecure-skip-tls-verify": true}), ""),
        (json!({"server": format!("{}/", sandbox.plane.server), "insecure-skip-tls-verify": false}), ""),
        (json!({"certificate-authority": ""}), "invalid peer certificate"),
        (json!({"certificate-authority": "token"}), "no PEM certificate"),
        (json!({"certificate-authority-data": data("ca.crt")}), "cannot both be set"),
        (json!({"insecure-skip-tls-verify": true}), "cannot both be set"),
        (json!({"proxy-url": "127.0.0.1:1"}), "must start with"),
        (json!({"server": ""}), "lacks `server`"),
    ];
    let whole = |pointer: &str, value: Value| {
        let mut changed = kubeconfig.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        changed
    };
    let others = [
        (whole("/contexts/0/context/namespace", "".into()), ""),
        (whole("/contexts/1/context", Value::Null), ""),
        (whole("/contexts/0/context/user", "missing".into()), "system:anonymous"),
        (whole("/contexts/0/context/cluster", "locl".into()), "no cluster `locl`"),
        (whole("/users/1/name", "admin".into()), "two users named `admin`"),
        (whole("/current-context", "".into()), "no current context"),
        (whole("/kind", "Pod".into()), "not a kubeconfig"),
    ];
    let users = users.map(|(user, refusal)| (with(&kubeconfig, user, json!({})), refusal));
    let clusters = clusters.map(|(cluster, refusal)| (with(&kubeconfig, json!({"token": "$NS"}), cluster), refusal));
    for (config, refusal) in users.into_iter().chain(clusters).chain(others) {
        sandbox.write("config", config.to_string());
        let helm = sandbox.tool("helm", "list --kubeconfig config").run();
        assert_eq!(helm.status == Some(0), refusal.is_empty(), "{config}\n{helm}");
        let ours = sandbox.plimsoll("list --kubeconfig config").run().never_says("hunter2");
        assert!(ours.status == Some(if refusal.is_empty() { 0 } else { 2 }), "{config}\n{ours}");
        ours.stderr_has(refusal);
    }
}

#[test]
fn a_mistake_is_reported_at_its_line_without_quoting_it() {
    let (sandbox, _) = sandbox();
    let head = "current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]\n\
                clusters: [{name: a, cluster: {server: 'https://127.0.0.1:0'}}]\n";
    for user in [r#"{token: "hunter2\n"}"#, "{token: hunter2, username: me}", "{token: *hunter2}"] {
        sandbox.write("config", format!("{head}users: [{{name: a, user: {user}}}]\n"));
        sandbox.plimsoll("list --kubeconfig config").exits(2).stderr_has("config:4:").never_says("hunter2");
    }
}

#[test]
fn the_first_file_to_give_a_name_wins_and_its_paths_count_from_it() {
    let (sandbox, kubeconfig) = sandbox();
    let first = json!({"users": [{"name": "admin", "user": {"tokenFile": "token"}}], "clusters": null});
    sandbox.write("a/config", first.to_string()).write("a/token", "$NS").write("empty", "");
    sandbox.write("config", with(&kubeconfig, json!({"token": "wrong"}), json!({})).to_string());
    sandbox.plimsoll("list --kubeconfig '' --context ''").env("KUBECONFIG", ":empty:a/config:config:a/config").ok();
}

#[test]
fn a_token_file_is_read_again_when_it_has_rotated() {
    let (sandbox, kubeconfig) = sandbox();
    let (file, renewed) = (sandbox.path("token"), format!("{}\n", sandbox.namespace));
    let front = Front::start(&sandbox, None, move |request| {
        let is_old = header(request, "authorization") == Some("Bearer old");
        is_old.then(|| fs::write(&file, &renewed).unwrap()).map(|()| Answer::new(401, ""))
    });
    let config = with(&kubeconfig, json!({"tokenFile": "token"}), json!({"server": front.url}));
    sandbox.write("token", "old\n").write("config", config.to_string()).plimsoll("list --kubeconfig config").ok();
    assert_eq!(header(&front.take_requests()[0], "authorization"), Some("Bearer old"));
}

#[test]
fn the_servers_path_and_the_users_details_are_sent() {
    let (sandbox, kubeconfig) = sandbox();
    let front = Front::start(&sandbox, None, |_| Some(Answer::new(200, json!({"items": []}))));
    let user = json!({
        "username": "me", "password": "pw", "as": "a", "as-groups": ["g"], "as-user-extra": {"x.io/team": ["t"]},
    });
    sandbox
        .write("config", with(&kubeconfig, user, json!({"server": format!("{}/k8s/c1/?a=b", front.url)})).to_string());
    sandbox.plimsoll("list --kubeconfig config --as b").ok();
    let request = &front.take_requests()[0];
    assert!(request.path.starts_with("/k8s/c1/api/v1/"), "{}", request.path);
    let names = ["authorization", "impersonate-user", "impersonate-group", "impersonate-extra-x.io%2fteam"];
    assert_eq!(names.map(|name| header(request, name)), ["Basic bWU6cHc=", "b", "g", "t"].map(Some));
}

#[test]
fn in_a_pod_the_service_account_is_used_and_a_choice_of_namespace_is_told() {
    let (sandbox, mut kubeconfig) = sandbox();
    let can_mount = || -> io::Result<bool> {
        let mut probe = std::process::Command::new("unshare");
        Ok(probe.args(["-rm", "mount", "-t", "tmpfs", "none", "/var/run"]).output()?.status.success())
    };
    if !can_mount().unwrap_or_default() {
        return say_skipped("`unshare -rm` is not allowed here");
    }
    let account = "secrets/kubernetes.io/serviceaccount";
    sandbox.write(&format!("{account}/token"), "$NS\n").write(&format!("{account}/namespace"), "$NS\n");
    sandbox.copy(sandbox.plane.dir.join("certs/apiserver.crt"), &format!("{account}/ca.crt"));
    let in_pod = |line: &str| {
        let script = "-rm sh -c 'mount -t tmpfs none /var/run && cp -r secrets /var/run/ && exec \"$@\"' sh";
        let run = sandbox.run(Path::new("unshare"), script).arg(env!("CARGO_BIN_EXE_plimsoll")).args(line.split(' '));
        let port = sandbox.plane.server.rsplit(':').next().unwrap();
        run.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", port)
    };
    in_pod("apply app app.yaml").ok().never_says("warning");
    sandbox.get("v1", "ConfigMap", "a");

    kubeconfig["contexts"][0]["context"]["namespace"] = Value::Null;
    sandbox.write("config", kubeconfig.to_string());
    in_pod("status app --kubeconfig config").ok().stderr_has("using this Pod's namespace");
    in_pod("diff app app.yaml --kubeconfig config").exits(1).stderr_has("using the namespace default");
    in_pod(&sandbox.expand("diff app app.yaml --kubeconfig config --namespace $NS")).ok().never_says("warning");

    kubeconfig["contexts"][0]["context"]["cluster"] = "misspelt".into();
    sandbox.write("config", kubeconfig.to_string());
    in_pod("list --kubeconfig config").exits(2).stderr_has("no cluster `misspelt`");
}
