//! The record: its size, its history, its format, and the commands that read it.

use std::fs;
use std::sync::{Arc, RwLock, mpsc};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_test_support::{Proxy, Sandbox, eventually, repository};
use serde_json::{Value, json};

use super::{OPERATOR, config_maps, history, stored_values, uid};

const HEAD: &str = "plimsoll.release.r";

/// Text that gzip cannot shrink by much.
fn noise(bytes: usize) -> String {
    let mut random = vec![0; bytes / 4 * 3];
    rand::fill(&mut random[..]);
    BASE64_STANDARD.encode(random)
}

#[test]
fn a_release_of_10_mib_installs_upgrades_and_rolls_back() {
    let sandbox = Sandbox::new();
    let mut parts = Vec::from_iter((10..30).map(|n| (format!("part-{n}"), noise(512 << 10))));
    let mut versions = Vec::new();
    for _ in 0..2 {
        sandbox.write("all.yaml", String::from_iter(parts.iter().map(|(name, value)| config_maps([name], value))));
        sandbox.plimsoll("apply r all.yaml").ok();
        versions.push(Vec::from_iter(parts.iter().map(|(name, value)| format!("{name}={value}"))));
        parts.iter_mut().step_by(8).for_each(|(_, value)| *value = noise(512 << 10));
    }
    assert!(stored_values(&sandbox) == versions[1]);
    sandbox.plimsoll("rollback r").ok();
    assert!(stored_values(&sandbox) == versions[0]);

    sandbox.plimsoll("delete r").ok();
    assert_eq!(sandbox.names("v1", "Secret"), [""; 0]);
}

/// It takes thousands of ordinary objects to outgrow the head. Roles may have long random names, and get there sooner.
#[test]
fn an_inventory_too_large_for_one_secret_is_cut_into_chunks() {
    let sandbox = Sandbox::new();
    let role =
        |name| format!("---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: {name}}}}}\n");
    let names = Vec::from_iter((0..130).map(|_| format!("n{}", noise(6000).replace(['/', '+'], "-"))));
    sandbox.write("all.yaml", String::from_iter(names.iter().map(role))).plimsoll("apply r all.yaml").ok();
    assert_eq!(sandbox.get("v1", "Secret", HEAD)["data"].get("inventory"), None);

    sandbox.write("all.yaml", String::from_iter(names[1..].iter().map(role)));
    assert_eq!(sandbox.plimsoll("apply r all.yaml -o json").ok().changes(), [format!("delete Role {}", names[0])]);
    let head = BASE64_STANDARD.decode(sandbox.get("v1", "Secret", HEAD)["data"]["release"].as_str().unwrap()).unwrap();
    let head = String::from_utf8(head).unwrap();
    for chunk in sandbox.names("v1", "Secret").iter().filter_map(|name| name.strip_prefix("plimsoll.chunk.r.")) {
        assert!(head.contains(chunk), "the chunk {chunk} is not in use");
    }
}

#[test]
fn ten_revisions_are_kept_and_an_apply_that_changes_nothing_adds_none() {
    let sandbox = Sandbox::new();
    for version in 1..=12 {
        sandbox.write("all.yaml", config_maps(["a"], version)).plimsoll("apply r all.yaml").ok();
    }
    let requests = sandbox.requests(|| sandbox.plimsoll("apply r all.yaml").ok());
    let of_secrets: Vec<_> = requests.iter().filter(|it| it.resource == "secrets").map(ToString::to_string).collect();
    assert_eq!(of_secrets, [format!("get secrets {HEAD}")]);

    let kept: Vec<_> = (3..12).map(|n| format!("{n} superseded")).chain(["12 deployed".into()]).collect();
    assert_eq!(history(&sandbox), kept);
    assert_eq!(sandbox.names("v1", "Secret").len(), 11);
    sandbox.plimsoll("rollback r 2").exits(2).stderr_has("no revision 2").stderr_has("3, 4, 5");
    sandbox.plimsoll("rollback r 3").ok();
    assert_eq!(stored_values(&sandbox), ["a=3"]);
    sandbox.plimsoll("history r").ok().stdout_has("rollback to 3");
}

/// A table with `includeObject=None` has only names and types.
fn is_narrow(list: &str) -> bool {
    ["labelSelector=", "fieldSelector=", "includeObject=None"].iter().any(|it| list.contains(it))
}

#[test]
fn no_command_lists_the_data_of_secrets_without_a_selector() {
    let sandbox = Sandbox::new();
    let secret = |n| format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s{n}}}, stringData: {{a: b}}}}\n");
    sandbox.write("all.yaml", String::from_iter((0..30).map(secret)));
    let commands = ["apply r all.yaml --adopt --wait", "diff r all.yaml", "list", "status r", "history r"];
    let requests = sandbox.requests(|| commands.map(|line| sandbox.plimsoll(line).ok()));
    let lists: Vec<_> = requests.iter().filter(|it| it.resource == "secrets" && it.verb == "list").collect();
    assert!(!lists.is_empty() && lists.iter().all(|list| is_narrow(&list.uri)), "{lists:#?}");

    // To see what the deleted objects own, a delete lists the metadata of Secrets, and never their data.
    let (sender, accepted) = mpsc::channel();
    let proxy = Proxy::start(&sandbox, move |request| {
        let is_list = request.method == "GET" && request.path.split('?').next().unwrap().ends_with("/secrets");
        if is_list && !is_narrow(&request.path) {
            sender.send(request.headers.iter().find(|(name, _)| name == "accept").unwrap().1.clone()).unwrap();
        }
        None
    });
    proxy.plimsoll("delete r").ok();
    let accepted = Vec::from_iter(accepted.try_iter());
    assert!(!accepted.is_empty() && accepted.iter().all(|it| it.contains("PartialObjectMetadata")), "{accepted:?}");
}

#[test]
fn list_and_status_report_what_is_there() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    sandbox
        .write("all.yaml", config_maps(["fine", "gone", "replaced"], 1) + OPERATOR)
        .plimsoll("apply web all.yaml")
        .ok();
    other.write("all.yaml", config_maps(["a"], 1)).plimsoll("apply $NS all.yaml").ok();
    assert_eq!(sandbox.plimsoll("list -q").ok().stdout, "web\n");
    sandbox.plimsoll("list -A").ok().stdout_has("web").stdout_has(&other.namespace);

    sandbox.delete("v1", "ConfigMap", "gone");
    sandbox.delete("v1", "ConfigMap", "replaced");
    sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "replaced"}}));
    let status = sandbox.plimsoll("status web -o json").ok().json();
    assert_eq!((&status["revision"], &status["status"]), (&json!(1), &json!("deployed")));
    let describe = |it: &Value| format!("{} {}", it["object"]["name"], it["health"]).replace('"', "");
    let healths = Vec::from_iter(status["inventory"].as_array().unwrap().iter().map(describe));
    assert_eq!(healths, ["fine ready", "gone missing", "replaced foreign", "operator waiting"]);

    sandbox.plimsoll("status wbe").exits(2).stderr_has("unknown-release").stderr_has("did you mean `web`?");
}

/// The fixture is what the first version wrote for two revisions. It is never to be regenerated.
#[test]
fn a_record_in_format_1_still_opens() {
    let sandbox = Sandbox::new();
    let fixture = fs::read(repository("tests/cli/releases/format-1.json")).unwrap();
    // The namespace is part of the packed data, so it is the one of the fixture.
    sandbox.kubectl("delete secret,configmap --all -n format-1").ok();
    sandbox.kubectl("apply -f -").stdin(fixture).ok();

    let history = sandbox.plimsoll("history r -n format-1 -o json").ok().json();
    assert_eq!((&history[0]["status"], &history[1]["status"]), (&json!("superseded"), &json!("deployed")));
    let status = sandbox.plimsoll("status r -n format-1 -o json").ok().json();
    assert_eq!(status["inventory"][0]["object"]["name"], "settings");
    sandbox.plimsoll("rollback r 1 -n format-1").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "format-1/settings")["data"], json!({"value": "first"}));
}

#[test]
fn a_record_from_the_future_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a"], 1)).plimsoll("apply r all.yaml").ok();
    sandbox.patch("v1", "Secret", HEAD, json!({"stringData": {"release": r#"{"format": 2}"#}}));
    let refused = || sandbox.plimsoll("apply r all.yaml").exits(2).stderr_has("record-too-new");
    assert_eq!(sandbox.writes(refused), [""; 0]);
    sandbox.plimsoll("list").ok().stderr_has("record-too-new");
}

#[test]
fn the_advice_for_a_damaged_record_loses_no_object() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a", "b"], 1)).plimsoll("apply r all.yaml").ok();
    let original = uid(&sandbox.get("v1", "ConfigMap", "a"));
    sandbox.patch("v1", "Secret", HEAD, json!({"stringData": {"inventory": "not gzip"}}));
    let refusal = sandbox.plimsoll("apply r all.yaml -o json").exits(2);
    assert_eq!(refusal.codes(), ["record-damaged"]);

    let help = refusal.json()["diagnostics"][0]["help"].as_str().unwrap().to_owned();
    sandbox.kubectl(help.split('`').nth(1).unwrap().strip_prefix("kubectl ").unwrap()).ok();
    sandbox.plimsoll("apply r all.yaml").ok();
    sandbox.write("all.yaml", config_maps(["a"], 1)).plimsoll("apply r all.yaml").ok();
    assert_eq!(stored_values(&sandbox), ["a=1"]);
    assert_eq!(uid(&sandbox.get("v1", "ConfigMap", "a")), original);
}

#[test]
fn a_revision_that_another_run_drops_during_a_read_is_not_called_damaged() {
    let sandbox = Sandbox::new();
    let apply =
        |value| sandbox.write("all.yaml", config_maps(["a"], value)).plimsoll("apply r all.yaml --history-max 1");
    apply("first").ok();
    for (line, value) in [("get manifest r", "second"), ("status r", "third"), ("delete r", "fourth")] {
        let (gate, (reached, has_reached)) = (Arc::new(RwLock::new(())), mpsc::channel());
        let (shared, closed) = (Arc::clone(&gate), gate.write());
        let proxy = Proxy::start(&sandbox, move |request| {
            drop(request.path.contains("/plimsoll.chunk.").then(|| (reached.send(()), shared.read())));
            None
        });
        let mut run = proxy.plimsoll(line).spawn();
        eventually("it asks for the revision", || run.has_ended() || has_reached.try_recv().is_ok());
        apply(value).ok();
        drop(closed);
        run.wait().exits(2).stderr_has("run the command again").never_says("damaged");
        sandbox.plimsoll(line).ok();
    }
}

#[test]
fn a_release_whose_record_is_damaged_is_not_called_absent() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", config_maps(["a"], 1)).plimsoll("apply r all.yaml").ok();
    sandbox.patch("v1", "Secret", HEAD, json!({"stringData": {"release": "not JSON"}}));
    sandbox.plimsoll("list").exits(0).stderr_has("record-damaged").never_says("No releases");
}

#[test]
fn a_generated_secret_is_made_once_kept_and_never_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("p/package.yaml", "{apiVersion: plimsoll/v1, name: p, version: 1.0.0}");
    sandbox.write("p/values.yaml", "user: first\n");
    let template = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n\
                    stringData:\n  user: {{ values.user }}\n  password: {{ generated_secret() }}\n";
    sandbox.write("p/templates/secret.yaml.j2", template);
    let stored = |key: &str| {
        let secret = sandbox.get("v1", "Secret", "db");
        String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
    };

    let install = sandbox.plimsoll("apply r p").ok();
    let password = stored("password");
    assert!(password.len() >= 16 && password.chars().all(|c| c.is_ascii_alphanumeric()), "{password}");
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply r p").ok()), [""; 0]);
    let diff = sandbox.plimsoll("diff r p --set user=second").exits(1);
    let upgrade = sandbox.plimsoll("apply r p --set user=second -o json").ok();
    assert_eq!([stored("user"), stored("password")], ["second", &password]);
    for output in [install, diff, upgrade] {
        output.never_says(&password).never_says(&BASE64_STANDARD.encode(&password));
    }

    sandbox.patch("v1", "Secret", "db", json!({"stringData": {"password": "rotated"}}));
    sandbox.plimsoll("rollback r").ok();
    assert_eq!([stored("user"), stored("password")], ["first", "rotated"]);
}
