//! A plan is data: it is written down, read back and applied, through the deploy crate itself.

use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostics, Source};
use plimsoll_core::object::Object;
use plimsoll_deploy::cluster::ConnectOptions;
use plimsoll_deploy::plan::{CurrentRelease, DesiredPackage, DesiredState, Manifests, PlanOptions};
use plimsoll_deploy::release::ReleaseId;
use plimsoll_deploy::{Cluster, Desired, Locks, OnDrift, Plan, Report};
use plimsoll_test_support::control_plane::crypto;
use plimsoll_test_support::{Sandbox, shared};
use serde_json::{Value, json};

use super::{config_map, installed};
use crate::incidents::AWX_VALUES;

fn connect(sandbox: &Sandbox) -> Cluster {
    crypto().install_default().ok();
    let options = ConnectOptions {
        kubeconfig: Some(sandbox.kubeconfig()),
        context: None,
        server: None,
        token: None,
        ca_file: None,
        tls_server_name: None,
        insecure_skip_tls_verify: false,
        user: None,
        groups: Vec::new(),
        timeout: Duration::from_secs(120),
        concurrency: ConnectOptions::DEFAULT_CONCURRENCY,
    };
    Cluster::connect(&options).unwrap()
}

/// Plans each release with its manifests. Nothing but the bytes outlives the call, not even the connection.
fn saved_plan(sandbox: &Sandbox, releases: &[(&str, &str)]) -> Vec<u8> {
    let (cluster, mut diagnostics) = (connect(sandbox), Diagnostics::new());
    let mut desired = Vec::new();
    for (name, text) in releases {
        let (release, options) = (ReleaseId::new(&sandbox.namespace, name).unwrap(), PlanOptions::default());
        let objects = Object::read(&[Source::file("manifests.yaml", *text)], &mut diagnostics);
        let package = DesiredPackage {
            manifests: Manifests { objects, package: "saved".into(), ..Manifests::default() },
            warnings: Diagnostics::new(),
            read_ahead: Default::default(),
            build_as: Box::new(|_, _| None),
        };
        let current = CurrentRelease::read(&cluster, &release, &options.consent).unwrap();
        desired.push(Desired { release, options, current, state: DesiredState::Package(package), needs: Vec::new() });
    }
    let (plan, found) = plimsoll_deploy::plan(desired, &[], &cluster, None);
    diagnostics.extend(found.into_values().flatten());
    assert!(!diagnostics.has_errors(), "{diagnostics:#?}");
    plan.to_json().unwrap()
}

fn apply_saved(sandbox: &Sandbox, saved: &[u8]) -> Report {
    let plan = Plan::from_json(saved).unwrap();
    plimsoll_deploy::apply(&plan, &connect(sandbox), OnDrift::Stop, &mut Locks::default(), &|_, _| {})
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
    let awx = || sandbox.get("$GROUP/v1beta1", "AWX", "awx-dev");
    let uid = awx()["metadata"]["uid"].clone();

    let mut saved = Vec::new();
    assert_eq!(sandbox.writes(|| saved = saved_plan(&sandbox, &[("awx", &new)])), [""; 0]);
    // The old CRD has no such field, so the server can check the AWX only during the apply.
    let plan = Plan::from_json(&saved).unwrap();
    assert!(plan.releases[0].changes().any(|change| change.id.kind == "AWX" && change.predicted));
    drop(plan);

    let report = apply_saved(&sandbox, &saved);
    assert!(!report.has_failed(), "{report:#?}");
    assert_eq!(report.releases[0].report.as_ref().unwrap().revision, Some(2));
    assert_eq!((&awx()["spec"]["termination_grace_period_seconds"], &awx()["metadata"]["uid"]), (&json!(60), &uid));
    sandbox.plimsoll("diff awx new").ok().stdout_has("No changes.");
    sandbox.plimsoll("history awx").ok().stdout_has("saved");
}

#[test]
fn one_plan_holds_several_releases_and_is_good_for_one_apply() {
    let sandbox = installed(config_map("a", "k: old"));
    let saved = saved_plan(&sandbox, &[("app", &config_map("a", "k: new")), ("other", &config_map("b", "k: new"))]);
    let revisions =
        Vec::from_iter(apply_saved(&sandbox, &saved).releases.iter().map(|it| it.report.as_ref()?.revision));
    assert_eq!(revisions, [Some(2), Some(1)]);
    for name in ["a", "b"] {
        assert_eq!(sandbox.get("v1", "ConfigMap", name)["data"]["k"], "new");
    }

    let again = apply_saved(&sandbox, &saved);
    assert!(again.is_overtaken && again.releases.is_empty(), "{again:#?}");
    assert_eq!(again.diagnostics[0].code, Code::PlanOutdated);
}

#[test]
fn a_plan_in_another_format_or_for_another_server_is_refused() {
    let sandbox = Sandbox::new();
    let saved = saved_plan(&sandbox, &[("app", &config_map("a", "k: v"))]);
    let edited = |pointer: &str, value: Value| {
        let mut plan: Value = serde_json::from_slice(&saved).unwrap();
        *plan.pointer_mut(pointer).unwrap() = value;
        plan.to_string().into_bytes()
    };
    let refusal = |json: &[u8]| Plan::from_json(json).err().unwrap().message.clone();
    assert_eq!(refusal(br#"{"format": 2}"#), "the plan is in format 2, and this plimsoll reads format 1");
    assert!(refusal(&saved[..saved.len() / 2]).contains("damaged"));
    assert!(refusal(&edited("/releases/0/objects", json!([]))).contains("a manifest is missing"));

    let report = apply_saved(&sandbox, &edited("/server", json!("https://127.0.0.1:1")));
    assert!(report.diagnostics[0].message.contains("was made for https://127.0.0.1:1"), "{report:#?}");
    assert!(sandbox.find("v1", "ConfigMap", "a").is_none());
}
