//! Tests of the test support, where a fault would let other tests pass for no reason.

use plimsoll_test_support::{Fault, Proxy, Sandbox};
use serde_json::json;

#[test]
fn the_audit_log_shows_only_the_sandboxs_own_writes() {
    let sandbox = Sandbox::new();
    let as_plimsoll = |line| sandbox.kubectl(line).env("KUBECONFIG", sandbox.kubeconfig()).ok();
    let writes = sandbox.writes(|| {
        as_plimsoll("create configmap real");
        as_plimsoll("create configmap dry --dry-run=server");
        sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}}));
    });
    assert_eq!(writes, ["create configmaps real"]);
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["other", "real"]);
}

#[test]
fn only_a_lost_reply_reaches_the_server() {
    let sandbox = Sandbox::new();
    for (name, fault) in [("reset", Fault::Reset), ("failed", Fault::Status(500)), ("lost", Fault::LostReply)] {
        let proxy = Proxy::start(&sandbox, move |request| request.is_write().then_some(fault));
        let url = proxy.url() + &sandbox.url("v1", "ConfigMap", "").unwrap();
        let client = &sandbox.plane.client;
        let create = client.post(&url).header("Content-Type", "application/json");
        let reply = create.body(json!({"metadata": {"name": name}}).to_string()).send();
        assert_eq!(reply.ok().map(|reply| Fault::Status(reply.status().as_u16())), (name == "failed").then_some(fault));
        assert!(client.get(&url).send().unwrap().text().unwrap().contains("ConfigMapList"));
    }
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["lost"]);
}
