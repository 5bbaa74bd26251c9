//! What a server may ask of a client: to list again, to come back later, and to do without an API that is down.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_test_support::control_plane::Options;
use plimsoll_test_support::widgets::widget_crd;
use plimsoll_test_support::{ControlPlane, Run, Sandbox, eventually};
use serde_json::json;

use super::front::{Answer, Front, remove_header};
use super::sandbox;

fn through(sandbox: &Sandbox, front: &Front, line: &str) -> Run {
    sandbox.plimsoll(line).env("KUBECONFIG", sandbox.kubeconfig_for(&front.url, &sandbox.namespace))
}

fn write_chart(sandbox: &Sandbox, data: &str) {
    let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: result\ndata:\n  all: \"{data}\"\n");
    sandbox
        .write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
        .write("chart/templates/a.yaml", template);
}

/// Shortens pages to two objects, and says that the first `times` continue tokens have expired.
fn forgetful(sandbox: &Sandbox, times: usize, meanwhile: impl Fn() + Send + Sync + 'static) -> Front {
    let count = AtomicUsize::new(0);
    Front::start(sandbox, None, move |request| {
        request.path = request.path.replace("limit=500", "limit=2").replace("limit=100", "limit=2");
        let has_expired = request.path.contains("continue=") && count.fetch_add(1, Ordering::SeqCst) < times;
        let status = json!({"kind": "Status", "code": 410, "reason": "Expired", "message": "the token is too old"});
        has_expired.then(&meanwhile).map(|()| Answer::new(410, status))
    })
}

#[test]
fn a_list_starts_again_when_its_continue_token_has_expired() {
    let (sandbox, _) = sandbox();
    let names = ["a", "b", "c", "d", "e"];
    // A run with few objects lists nothing.
    let filler = (0..12).map(|n| format!("---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: s{n}}}}}\n"));
    let maps = names.map(|name| crate::apply::config_map(name, "k: old"));
    sandbox.write("app.yaml", String::from_iter(filler.chain(maps)));
    let listing = r#"{{ range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}"#;
    let values = r#"{{ with .data.k }}{{ . }} {{ end }}{{ end }}"#;
    write_chart(&sandbox, &format!("{listing}{values}"));
    sandbox.plimsoll("apply app app.yaml").ok();

    for times in [1, usize::MAX] {
        let front = forgetful(&sandbox, times, || {});
        through(&sandbox, &front, "diff app app.yaml").ok();
        let paths = Vec::from_iter(front.take_requests().into_iter().map(|request| request.path));
        assert!(paths.iter().any(|path| path.contains("continue=")), "{paths:?}");
        assert!(!paths.iter().any(|path| path.contains("/configmaps/")), "{paths:?}");
    }
    let (plane, first) = (sandbox.plane.clone(), sandbox.url("v1", "ConfigMap", "a").unwrap());
    let change = move || _ = plane.send("PATCH", &first, "application/merge-patch+json", json!({"data": {"k": "new"}}));
    through(&sandbox, &forgetful(&sandbox, 1, change), "apply lookup ./chart").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "result")["data"]["all"], "new old old old old ");
}

#[test]
fn retry_after_is_honoured_up_to_the_timeout() {
    let (sandbox, _) = sandbox();
    let unavailable = |delays: &'static [&str]| {
        let count = AtomicUsize::new(0);
        Front::start(&sandbox, None, move |_| {
            let headers = format!("Retry-After: {}\r\n", delays.get(count.fetch_add(1, Ordering::SeqCst))?);
            Some(Answer { headers, ..Answer::new(503, "starting") })
        })
    };
    // Together they outlast the 3 s for which a server error is otherwise retried.
    let front = unavailable(&["4", "Wed, 21 Oct 2015 07:28:00 GMT", "0"]);
    through(&sandbox, &front, "list").ok();
    assert_eq!(front.take_requests().len(), 4);

    for delays in [&["3600"], &["Fri, 01 Jan 2100 00:00:00 GMT"]] {
        let front = unavailable(delays);
        through(&sandbox, &front, "list --timeout 1m").exits(2).stderr_has("503");
        assert_eq!(front.take_requests().len(), 1);
    }
}

#[test]
fn a_chart_sees_the_api_versions_that_helm_shows_it() {
    let sandbox = Sandbox::on(ControlPlane::start(Options::default()));
    write_chart(&sandbox, "APIS {{ range .Capabilities.APIVersions }}{{ . }} {{ end }}END");
    sandbox.create(json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.$GROUP"},
        "spec": {
            "group": "$GROUP", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "service": {"namespace": "$NS", "name": "missing"}, "insecureSkipTLSVerify": true,
        },
    }));
    let down = sandbox.expand("$GROUP/v1");
    eventually("the API is listed as down", || {
        let index = sandbox.plane.client.get(format!("{}/apis", sandbox.plane.server)).bearer_auth("admin");
        let index = index.header("Accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList");
        index.send().unwrap().text().unwrap().contains("Stale")
    });
    let names = |text: &str| {
        let (_, rest) = text.split_once("APIS ").unwrap();
        Vec::from_iter(rest.split_once("END").unwrap().0.split_whitespace().map(String::from))
    };
    for is_old_server in [false, true] {
        let front = Front::start(&sandbox, None, move |request| {
            if is_old_server && ["/api", "/apis"].contains(&request.path.split('?').next().unwrap()) {
                remove_header(request, "accept");
            }
            None
        });
        let helm = sandbox
            .tool("helm", "install other ./chart --dry-run=server --take-ownership --disable-openapi-validation");
        let helms = names(&helm.env("KUBECONFIG", sandbox.kubeconfig_for(&front.url, "admin")).ok().stdout);
        through(&sandbox, &front, "apply app ./chart").ok();
        let result = sandbox.get("v1", "ConfigMap", "result");
        let ours = names(result["data"]["all"].as_str().unwrap());
        assert_eq!(BTreeSet::from_iter(&ours), BTreeSet::from_iter(&helms));
        assert_eq!(ours.len(), helms.len());
        assert!(ours.contains(&"apps/v1/Scale".into()));
        assert_eq!(ours.contains(&down), is_old_server);
    }
}

#[test]
fn a_first_install_sees_the_apis_of_the_charts_own_crds_as_in_helm() {
    let seen_by = |install: fn(&Sandbox) -> Run| {
        let sandbox = Sandbox::new();
        write_chart(
            &sandbox,
            r#"{{ range .Capabilities.APIVersions | sortAlpha }}{{ if hasPrefix "$GROUP/" . }}{{ . }} {{ end }}{{ end }}"#,
        );
        sandbox.write("chart/crds/widgets.yaml", widget_crd("a: {type: string}"));
        install(&sandbox).ok();
        sandbox.get("v1", "ConfigMap", "result")["data"]["all"].as_str().unwrap().replace(&sandbox.group, "")
    };
    assert_eq!(seen_by(|sandbox| sandbox.plimsoll("apply app ./chart")), "/v1 /v1/Widget ");
    assert_eq!(seen_by(|sandbox| sandbox.plimsoll("apply app ./chart --skip-crds")), "");
}
