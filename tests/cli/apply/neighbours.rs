//! What a run reads of the other objects in its namespace.

use std::sync::{Arc, Mutex};

use plimsoll_test_support::{Proxy, Sandbox};
use serde_json::{Value, json};

use super::{config_map, installed};

fn create(sandbox: &Sandbox, kind: &str, name: &str, mut object: Value) {
    (object["apiVersion"], object["kind"], object["metadata"]["name"]) = ("v1".into(), kind.into(), name.into());
    sandbox.create(object);
}

fn secrets(count: usize) -> String {
    let secret = |n| format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s{n}}}, stringData: {{k: v}}}}\n");
    (0..count).map(secret).collect()
}

#[test]
fn a_list_is_not_begun_for_a_few_objects_and_is_given_up_among_large_ones() {
    let maps = |count: usize| String::from_iter((0..count).map(|n| config_map(&format!("z{n}"), "k: v")));
    let reads = |sandbox: &Sandbox| {
        let requests = sandbox.requests(|| sandbox.plimsoll("diff app app.yaml").ok());
        ["list", "get"].map(|verb| requests.iter().filter(|it| it.resource == "configmaps" && it.verb == verb).count())
    };
    assert_eq!(reads(&installed(maps(4))), [0, 4]);

    let sandbox = installed(maps(20));
    assert_eq!(reads(&sandbox), [1, 0]);
    for n in 0..4 {
        create(&sandbox, "ConfigMap", &format!("large{n}"), json!({"data": {"k": "x".repeat(200_000)}}));
    }
    assert_eq!(reads(&sandbox), [1, 20]);
}

#[test]
fn status_gives_a_list_up_among_large_objects_too() {
    let sandbox = installed(String::from_iter((0..10).map(|n| config_map(&format!("z{n}"), "k: v"))));
    let gets = || {
        let requests = sandbox.requests(|| sandbox.plimsoll("status app --wait").ok());
        requests.iter().filter(|it| it.resource == "configmaps" && it.verb == "get").count()
    };
    assert_eq!(gets(), 0);
    for n in 0..5 {
        create(&sandbox, "ConfigMap", &format!("large{n}"), json!({"data": {"k": "x".repeat(1_000_000)}}));
    }
    assert_eq!(gets(), 10);
}

#[test]
fn many_secrets_take_two_lists_that_hold_nothing_of_another_secret() {
    let sandbox = installed(secrets(40));
    let theirs = |kind: &str| json!({"type": kind, "metadata": {"annotations": {"copy": "private"}}});
    create(&sandbox, "Secret", "same-type", theirs("Opaque"));
    create(&sandbox, "Secret", "odd-type", theirs(r"a,b=c\d"));
    let sent = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&sent);
    let proxy = Proxy::start(&sandbox, move |request| {
        noted.lock().unwrap().push(request.clone());
        None
    });
    proxy.plimsoll("apply app app.yaml -v").ok().never_says("same-type");

    let sent = sent.lock().unwrap();
    let lists = Vec::from_iter(sent.iter().filter(|request| request.path.contains("/secrets?")));
    let ([names, objects], true) = (&lists[..], sent.len() <= 5) else { panic!("{sent:#?}") };
    let accepts_only_a_table = |(name, value): &(String, String)| {
        name == "accept" && value.split(',').all(|format| format.contains("as=Table"))
    };
    assert!(names.path.contains("includeObject=None") && names.headers.iter().any(accepts_only_a_table), "{names:?}");
    // As if it had been created between the two lists.
    create(&sandbox, "Secret", "late", theirs("Opaque"));
    sandbox.kubectl("get --raw").arg(&objects.path).ok().stdout_has("s39").never_says("private");
}

#[test]
fn listed_secrets_show_drift_and_other_peoples_objects() {
    let sandbox = installed(secrets(20));
    sandbox.patch("v1", "Secret", "s0", json!({"data": {"k": null}}));
    sandbox.patch("v1", "Secret", "s1", json!({"metadata": {"annotations": null}}));
    sandbox.delete("v1", "Secret", "s2");
    let changes = sandbox.plimsoll("diff app app.yaml -o json").exits(1).changes();
    assert_eq!(changes, ["create Secret s2", "update Secret s0", "update Secret s1"]);

    create(&sandbox, "Secret", "s30", json!({}));
    sandbox.write("app.yaml", secrets(40));
    sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("s30").stderr_has("--adopt");
    sandbox.plimsoll("apply app app.yaml --adopt").ok();
    sandbox.plimsoll("diff app app.yaml").ok();
}
