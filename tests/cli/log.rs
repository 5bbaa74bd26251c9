//! The debug log of `-v`.

use std::io::BufReader;
use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_test_support::http::{Request, Server, respond};
use plimsoll_test_support::widgets::{widget, widget_crd};
use plimsoll_test_support::{Fault, Output, Proxy, Run, Sandbox, Scratch, program};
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

#[test]
fn the_log_says_why_an_object_was_predicted_written_or_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", widget_crd("size: {type: integer}") + &widget("blue", "size: 1"));
    let install = sandbox.plimsoll("apply app app.yaml -v").ok();
    assert_logs(&install, r"Widget \S+/blue: predicted, since .*definition of its kind");
    assert_logs(&install, r"Widget \S+/blue: written \(create\), since ");
    let rerun = sandbox.plimsoll("apply app app.yaml -v").ok().never_says("written");
    assert_logs(&rerun, r"Widget \S+/blue: skipped, since ");
}

fn with_sops(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.plimsoll(line).with_program(&program("sops")).env("SOPS_AGE_KEY_FILE", sandbox.path("key.txt"))
}

/// The names are made from the secret by a function, so they appear in no values file.
#[test]
fn no_secret_reaches_the_log() {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    sandbox.write(
        "app/templates/all.yaml",
        r#"{{ $name := .Values.password | lower | replace "_" "-" }}
{{ $_ := lookup "v1" "ConfigMap" .Release.Namespace $name }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ .Values.password }}
"#,
    );
    sandbox.tool("age-keygen", "-o key.txt").ok();
    let recipient = sandbox.tool("age-keygen", "-y key.txt").ok().stdout;
    let assert_masked = |output: Output| {
        assert_logs(&output, r"[A-Z]+ /api/v1/namespaces/\S+/configmaps/\*\*\*");
        output.never_says("sesame").never_says("barley");
    };
    // The second apply prunes an object whose name only the record knows to be secret.
    for password in ["Open_sesame", "Open_barley"] {
        sandbox.write("secret.yaml", format!("password: {password}\n"));
        sandbox.tool("sops", "--encrypt --in-place --age").args([recipient.trim(), "secret.yaml"]).ok();
        let output = with_sops(&sandbox, "apply app app -f secret.yaml -v").ok();
        assert_logs(&output, "lookup of v1 ConfigMap: not found in ");
        assert_masked(output);
    }
    assert_masked(sandbox.plimsoll("rollback app -v").ok());
    sandbox.plimsoll("status app -v").ok().never_says("sesame");
    assert_masked(sandbox.plimsoll("delete app -v").ok());
}
