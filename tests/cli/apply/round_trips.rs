//! Which requests of a run are in flight together, and so how many round trips it takes.

use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::time::Duration;

use plimsoll_test_support::proxy::Request;
use plimsoll_test_support::{Output, Proxy, Sandbox, eventually};
use serde_json::json;

use super::{config_map, deployment, installed};

/// Only a run that waits for an answer before it has sent the rest of a round gets this far.
const DEADLOCK: Duration = Duration::from_secs(30);

const FIRST_READS: &[&str] = &["GET /version", "GET /api", "GET /apis", "GET secrets/plimsoll.release.app"];
const LOCK: &[&str] = &["POST leases", "GET secrets/plimsoll.release.app"];
const CHUNK: &[&str] = &["POST secrets", "GET secrets"];
const HEAD: &[&str] = &["PUT secrets/plimsoll.release.app"];
const UNLOCK: &[&str] = &["DELETE leases/plimsoll.release.app"];

fn describe(request: &Request) -> String {
    let path = request.path.split('?').next().unwrap();
    let short = path.split_once("/namespaces/").and_then(|(_, rest)| rest.split_once('/')).map_or(path, |it| it.1);
    format!("{} {short}", if request.path.contains("dryRun=") { "DRY-RUN" } else { request.method.as_str() })
}

#[derive(Default)]
struct Rounds {
    finished: Vec<Vec<String>>,
    current: Vec<String>,
}

/// The proxy answers no request of a round until as many have come as `expected` has for it.
fn assert_rounds(sandbox: &Sandbox, line: &str, expected: &[&[&str]]) {
    let sizes = Vec::from_iter(expected.iter().map(|round| round.len()));
    let state = Arc::new((Mutex::new(Rounds::default()), Condvar::new()));
    let shared = Arc::clone(&state);
    let proxy = Proxy::start(sandbox, move |request| {
        // Whether the lock is renewed depends on the machine's speed. A renewal begins with its only GET.
        if request.path.contains("/leases/") && request.method != "DELETE" {
            return None;
        }
        let (mut rounds, has_ended) = (shared.0.lock().unwrap(), &shared.1);
        let number = rounds.finished.len();
        rounds.current.push(describe(request));
        if rounds.current.len() < sizes.get(number).copied().unwrap_or_default() {
            rounds = has_ended.wait_timeout_while(rounds, DEADLOCK, |it| it.finished.len() == number).unwrap().0;
        }
        if rounds.finished.len() == number {
            let mut round = std::mem::take(&mut rounds.current);
            round.sort();
            rounds.finished.push(round);
            has_ended.notify_all();
        }
        None
    });
    proxy.plimsoll(line).ok();
    let sorted = |round: &&[&str]| {
        let mut round = Vec::from_iter(round.iter().map(ToString::to_string));
        round.sort();
        round
    };
    assert_eq!(state.0.lock().unwrap().finished, Vec::from_iter(expected.iter().map(sorted)));
}

#[test]
fn a_chart_takes_nine_rounds_to_install_two_to_confirm_and_eight_to_change() {
    let sandbox = Sandbox::new();
    sandbox.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    sandbox.write("app/templates/all.yaml", config_map("a", "k: '{{ .Values.k }}'") + &deployment("web", "", ""));
    let (a, web) = ("GET configmaps/a", "GET deployments/web");

    // The list of Secrets looks for a release of Helm's.
    let reads: &[&str] = &[a, web, "DRY-RUN configmaps/a", "DRY-RUN deployments/web", "GET secrets"];
    let (first, second): (&[&str], &[&str]) = (&["PATCH configmaps/a"], &["PATCH deployments/web"]);
    let install = [FIRST_READS, reads, LOCK, CHUNK, &["POST secrets"], first, second, HEAD, UNLOCK];
    assert_rounds(&sandbox, "apply app app --set k=1", &install);
    assert_rounds(&sandbox, "apply app app --set k=1", &[FIRST_READS, &[a, web]]);
    let change = [FIRST_READS, &[a, web, "DRY-RUN configmaps/a"], LOCK, CHUNK, HEAD, first, HEAD, UNLOCK];
    assert_rounds(&sandbox, "apply app app --set k=2", &change);
}

#[test]
fn plain_manifests_discover_their_groups_beside_the_record() {
    let sandbox = installed(deployment("web", "", ""));
    let first = ["GET /version", "GET /apis/apps/v1", "GET secrets/plimsoll.release.app"];
    assert_rounds(&sandbox, "apply app app.yaml", &[&first, &["GET deployments/web"]]);
}

#[test]
fn all_connections_are_opened_while_the_first_handshake_is_under_way() {
    let (sandbox, silent) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    silent.set_nonblocking(true).unwrap();
    let kubeconfig = sandbox.kubeconfig_for(&format!("https://{}", silent.local_addr().unwrap()), &sandbox.namespace);
    sandbox.write("app.yaml", config_map("a", "k: v"));
    let _run = sandbox.plimsoll("diff app app.yaml").env("KUBECONFIG", kubeconfig).spawn();
    let mut connections = Vec::new();
    eventually("there is a connection for each request that may be in flight", || {
        connections.extend(std::iter::from_fn(|| silent.accept().ok()));
        connections.len() == 16
    });
}

/// Holds back the request `held` of a command, and calls `meanwhile` once the log has shown a text so many times.
fn run_with_a_pause(
    sandbox: &Sandbox,
    line: &str,
    held: &str,
    logged: (&str, usize),
    meanwhile: impl FnOnce(),
) -> Output {
    let gate = Arc::new(RwLock::new(()));
    let (shared, closed, held) = (Arc::clone(&gate), gate.write(), held.to_owned());
    let proxy = Proxy::start(sandbox, move |request| {
        drop((describe(request) == held).then(|| shared.read()));
        None
    });
    let mut run = proxy.plimsoll(line).arg("-v").spawn();
    eventually("the run gets that far", || run.has_ended() || run.stderr().matches(logged.0).count() >= logged.1);
    meanwhile();
    drop(closed);
    run.wait()
}

#[test]
fn an_early_dry_run_is_not_used_for_an_object_that_has_changed_since() {
    let sandbox = installed(config_map("a", "k: old"));
    sandbox.write("app.yaml", config_map("a", "k: old, new: ours"));
    let theirs = || drop(sandbox.patch("v1", "ConfigMap", "a", json!({"data": {"new": "theirs"}})));
    run_with_a_pause(&sandbox, "apply app app.yaml", "GET configmaps/a", ("dryRun=All", 1), theirs)
        .exits(2)
        .stderr_has("data.new belongs to");
    assert_eq!(sandbox.plimsoll("history app -o json").ok().json().as_array().unwrap().len(), 1);
}

#[test]
fn a_run_that_comes_between_the_check_of_the_record_and_the_lock_leads_to_a_new_plan() {
    for other in ["apply app other.yaml", "delete app"] {
        let both = |a: &str, b: &str| config_map("a", &format!("k: {a}")) + &config_map("b", &format!("k: {b}"));
        let sandbox = installed(both("old", "same"));
        sandbox.write("app.yaml", both("ours", "same")).write("other.yaml", both("old", "theirs"));
        let overtake = || drop(sandbox.plimsoll(other).ok());
        run_with_a_pause(
            &sandbox,
            "apply app app.yaml",
            "POST leases",
            ("secrets/plimsoll.release.app: 200", 2),
            overtake,
        )
        .exits(0);
        assert_eq!(["a", "b"].map(|name| sandbox.get("v1", "ConfigMap", name)["data"]["k"].clone()), ["ours", "same"]);
    }
}

#[test]
fn a_project_that_plans_again_reports_no_failure() {
    let sandbox = installed(config_map("a", "k: old"));
    let releases = "{app: {package: app.yaml}, db: {package: db.yaml}}";
    sandbox
        .write("plimsoll.yaml", format!("{{apiVersion: plimsoll/v1, kind: Project, name: p, releases: {releases}}}"));
    sandbox.write("db.yaml", config_map("b", "k: v")).plimsoll("apply -n $NS").ok();
    sandbox.write("app.yaml", config_map("a", "k: ours")).write("other.yaml", config_map("a", "k: theirs"));
    let overtake = || drop(sandbox.plimsoll("apply app other.yaml").ok());
    let run = run_with_a_pause(&sandbox, "apply -n $NS", "POST leases", ("plimsoll.release.app: 200", 2), overtake);
    run.exits(0).stderr_has("app: done").never_says("app: failed");
}

#[test]
fn a_run_that_a_delete_overtakes_leaves_none_of_its_manifests_behind() {
    let sandbox = installed(config_map("a", "k: first"));
    sandbox.write("app.yaml", config_map("a", "k: second")).plimsoll("apply app app.yaml").ok();
    let delete = || drop(sandbox.plimsoll("delete app").ok());
    let rollback = run_with_a_pause(&sandbox, "rollback app", "POST leases", ("plimsoll.release.app: 200", 2), delete);
    rollback.exits(2).stderr_has("unknown-release");
    assert_eq!(sandbox.names("v1", "Secret"), [""; 0]);
}

#[test]
fn an_early_dry_run_is_not_used_for_a_namespace_that_has_been_created_since() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", config_map("a", "k: v"));
    let other = || drop(sandbox.kubectl("create namespace $NS-new").ok());
    let held = sandbox.expand("GET /api/v1/namespaces/$NS-new");
    run_with_a_pause(&sandbox, "apply app app.yaml -n $NS-new --create-namespace", &held, ("dryRun=All", 1), other)
        .exits(0);
}
