//! `test`, with a stand-in for the kubelet that serves the logs.

use std::io::BufReader;

use plimsoll_test_support::http::{Request, Server, Tls, respond};
use plimsoll_test_support::{Output, Sandbox};
use serde_json::json;

use super::config_maps;

/// Registers a node of the sandbox's name, on loopback, on which every container has printed `log`.
fn kubelet(sandbox: &Sandbox, log: &'static str) -> Server {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let tls = Tls::new(&identity.cert, &identity.signing_key);
    let server = Server::start(move |stream| {
        let mut stream = BufReader::new(tls.accept(stream));
        while Request::read(&mut stream).is_some() {
            respond(stream.get_mut(), 200, log).ok();
        }
    });
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.address.port()}},
    });
    sandbox.create(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "$NS"}, "status": status}));
    server
}

fn pod(name: &str, annotations: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n  annotations: {{helm.sh/hook: test, {annotations} }}\n\
         spec:\n  nodeName: $NS\n  restartPolicy: Never\n  containers: [{{name: main, image: probe}}]\n"
    )
}

/// Ends each Pod with its phase, once the command waits for it.
fn test(sandbox: &Sandbox, flags: &str, phases: &[(&str, &str)]) -> Output {
    let mut run = sandbox.plimsoll(&format!("test r {flags}")).spawn();
    for (name, phase) in phases {
        run.wait_for(&sandbox.expand(&format!("waiting for Pod $NS/{name}")));
        sandbox.set_status("v1", "Pod", name, json!({"phase": phase}));
    }
    run.wait()
}

#[test]
fn tests_run_in_order_and_a_failure_shows_its_log() {
    let sandbox = Sandbox::new();
    let _kubelet = kubelet(&sandbox, "connecting with open-sesame-1\nrefused\n");
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: open-sesame-1} }\n";
    let tests = [
        pod("second", "helm.sh/hook-delete-policy: hook-failed"),
        pod("first", "helm.sh/hook-weight: '-1', helm.sh/hook-delete-policy: hook-succeeded"),
        config_maps(["third, annotations: {helm.sh/hook: test}"], 1),
    ];
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("c/templates/a.yaml", secret);
    sandbox.plimsoll("apply r c").ok();
    sandbox.plimsoll("test r").ok().stdout_has("no tests");
    sandbox.write("c/templates/tests/all.yaml", tests.concat()).plimsoll("apply r c").ok();
    assert_eq!(sandbox.names("v1", "Pod"), [""; 0]);

    let failed = test(&sandbox, "", &[("first", "Succeeded"), ("second", "Failed")]).exits(1);
    let lines = ["passed Pod $NS/first", "failed Pod $NS/second", "connecting with ***", "skipped ConfigMap", "1 of 3"];
    lines.iter().fold(failed.never_says("sesame"), |output, line| output.stdout_has(&sandbox.expand(line)));
    assert_eq!(sandbox.names("v1", "Pod"), [""; 0]);

    let passed = test(&sandbox, "--filter !name=second --logs", &[("first", "Succeeded")]).exits(0);
    passed.stdout_has("refused").stdout_has("2 of 2 tests passed");
    assert_eq!(sandbox.plimsoll("test r --filter name=third -o json").ok().json()["tests"][0]["outcome"], "passed");
    sandbox.plimsoll("test r --filter name=thrid").exits(2).stderr_has("did you mean `third`?");
    sandbox.delete("v1", "Node", "$NS");
}
