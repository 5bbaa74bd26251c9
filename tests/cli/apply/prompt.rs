//! The question that is asked on a terminal, and what may happen while it waits.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;

use plimsoll_test_support::{Output, Sandbox};
use serde_json::json;

use super::{config_map, installed, widget_crd};

const ON_A_TERMINAL: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/// Runs plimsoll up to its question, and answers with what `think` returns. All that it prints is in `stdout`.
fn answering(sandbox: &Sandbox, line: &str, think: impl FnOnce() -> &'static str) -> Output {
    let run = sandbox.run(Path::new("python3"), "-c").args([ON_A_TERMINAL, env!("CARGO_BIN_EXE_plimsoll")]);
    let run = run.args(line.split(' ')).env("KUBECONFIG", sandbox.kubeconfig()).env("NO_COLOR", "1");
    let mut child = run.into_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut shown = Vec::new();
    while !shown.ends_with(b"[y/N]") {
        assert_ne!(screen.read_until(b']', &mut shown).unwrap(), 0, "no question: {}", String::from_utf8_lossy(&shown));
    }
    writeln!(keyboard, "{}", think()).unwrap();
    screen.read_to_end(&mut shown).unwrap();
    let (status, stdout) = (child.wait().unwrap().code(), String::from_utf8_lossy(&shown).into());
    Output { status, stdout, stderr: String::new(), line: line.into() }
}

#[test]
fn only_a_yes_writes() {
    let sandbox = installed(config_map("main", "k: old"));
    sandbox.write("app.yaml", config_map("main", "k: new"));
    let decline = || answering(&sandbox, "apply app app.yaml", || "").exits(2).stdout_has("+   k: new");
    assert_eq!(sandbox.writes(decline), [""; 0]);
    answering(&sandbox, "apply app app.yaml", || "y").exits(0);
    assert_eq!(sandbox.get("v1", "ConfigMap", "main")["data"]["k"], "new");
}

#[test]
fn a_value_stored_while_the_question_waits_is_not_erased() {
    let sandbox = installed(widget_crd("a: {type: string}, b: {type: string}"));
    sandbox.write("app.yaml", widget_crd("b: {type: string}"));
    let store = || {
        let spec = json!({"a": "precious"});
        sandbox
            .create(json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": "late"}, "spec": spec}));
        "y"
    };
    answering(&sandbox, "apply app app.yaml", store).exits(2).stdout_has("error[data-loss]");
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "late")["spec"]["a"], "precious");

    sandbox.delete("$GROUP/v1", "Widget", "late");
    answering(&sandbox, "apply app app.yaml", || "y").exits(0).stdout_has("1 updated");
}

#[test]
fn an_object_marked_keep_while_the_question_waits_is_not_called_deleted() {
    let sandbox = installed(config_map("goes", "") + &config_map("stays", ""));
    let mark = || {
        sandbox.patch("v1", "ConfigMap", "stays", json!({"metadata": {"annotations": {"plimsoll/keep": "true"}}}));
        "y"
    };
    let output = answering(&sandbox, "delete app", mark).exits(0).stdout_has("stays after all").stdout_has("1 deleted");
    output.never_says(&sandbox.expand("deleted ConfigMap $NS/stays"));
    assert_eq!(sandbox.names("v1", "ConfigMap"), ["stays"]);
}
