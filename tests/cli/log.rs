//! The debug log of `-v`.

use std::io::BufReader;
use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_test_support::http::{Request, Server, respond};
use plimsoll_test_support::{Fault, Output, Proxy, Sandbox, Scratch};
use regex::Regex;

const CONFIG_MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}\n";

#[track_caller]
fn assert_logs(output: &Output, pattern: &str) {
    let line = Regex::new(&format!(r"(?m)^ *\d+\.\d+s DEBUG {pattern}")).unwrap();
    assert!(line.is_match(&output.stderr), "no line matches {pattern}:\n{}", output.stderr);
}

#[test]
fn each_request_is_logged_with_its_status_and_time() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", CONFIG_MAP);
    let mut log = String::new();
    let requests = sandbox.requests(|| {
        let output = sandbox.plimsoll("apply app app.yaml -v -o json").ok();
        assert_eq!(output.changes(), ["create ConfigMap settings"]);
        assert_logs(&output, r"PATCH /api/v1/namespaces/\S+/configmaps/settings\?\S+: 201 Created in [\d.]+[µm]?s$");
        log = output.stderr;
    });
    let logged = Regex::new(r"DEBUG [A-Z]+ /\S*: \d{3} ").unwrap().find_iter(&log).count();
    assert!(!requests.is_empty() && logged >= requests.len(), "the server saw {} requests:\n{log}", requests.len());
}

#[test]
fn the_flag_its_aliases_and_the_variable_turn_the_log_on() {
    let scratch = Scratch::new();
    scratch.write("app.yaml", CONFIG_MAP);
    let quiet = scratch.plimsoll("render app.yaml").env("PLIMSOLL_LOG", "off").ok();
    assert_eq!(quiet.stderr, "");
    let by_flag = ["-v render app.yaml", "render app.yaml --verbose", "template app.yaml --debug"];
    let by_variable = scratch.plimsoll("render app.yaml").env("PLIMSOLL_LOG", "debug");
    for run in by_flag.map(|line| scratch.plimsoll(line)).into_iter().chain([by_variable]) {
        let output = run.ok();
        assert_logs(&output, "rendered revision 1 in ");
        assert_eq!(output.stdout, quiet.stdout);
    }
}

#[test]
fn a_retry_is_logged_with_its_reason() {
    let sandbox = Sandbox::new();
    let has_failed = AtomicBool::new(false);
    let proxy =
        Proxy::start(&sandbox, move |_| (!has_failed.swap(true, Ordering::SeqCst)).then_some(Fault::Status(503)));
    let output = proxy.plimsoll("list -v").ok();
    assert_logs(
        &output,
        r"GET \S+: 503 Service Unavailable in .*\n.* retrying, since the server answered 503\n.*: 200 OK",
    );
}

#[test]
fn a_download_and_its_retry_are_logged_without_login_or_query() {
    let has_failed = AtomicBool::new(false);
    let server = Server::start(move |mut stream| {
        Request::read(&mut BufReader::new(&stream));
        respond(&mut stream, if has_failed.swap(true, Ordering::SeqCst) { 200 } else { 503 }, CONFIG_MAP).unwrap();
    });
    let line = format!("render http://me:sesame@{}/app.yaml?token=barley -v", server.address);
    let output = Scratch::new().plimsoll(&line).ok().never_says("sesame").never_says("barley");
    for event in ["503 Service Unavailable in ", "retrying in 250ms, since", "200 OK in ", r"read \d+ bytes in "] {
        assert_logs(&output, &format!("download http://{}/app.yaml: {event}", server.address));
    }
}
