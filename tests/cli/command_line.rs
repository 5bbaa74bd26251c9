//! What every command shares: arguments, streams, colour and exit status.

use std::io::Read;
use std::process::Stdio;

use plimsoll_test_support::{Scratch, repository};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";

#[test]
fn helms_flags_work_or_say_what_to_use() {
    let scratch = Scratch::new();
    scratch.write("a.yaml", CONFIG_MAP);
    scratch
        .plimsoll("template r a.yaml --include-crds --skip-tests --namespace=prod")
        .ok()
        .stdout_has("namespace: prod");
    scratch.plimsoll("upgrade --install r a.yaml --atomic --reuse-values").exits(2).stderr_has("no cluster");
    scratch.plimsoll("upgrade r a.yaml --force").exits(2).stderr_has("--recreate KIND/NAME");
    scratch.plimsoll("repo add a b").exits(2).stderr_has("--repo URL");
}

#[test]
fn a_server_older_than_any_known_is_not_assumed_in_silence() {
    let scratch = Scratch::new();
    scratch.write("a.yaml", CONFIG_MAP).plimsoll("check a.yaml --kube-version 1.20").ok().stderr_has("old-server");
    scratch.plimsoll("render a.yaml --kube-version 1.25 --strict").ok();
}

#[test]
fn every_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Scratch::new().plimsoll(&format!("completions {shell}")).ok().stdout_has("allow-data-loss");
    }
}

#[test]
fn json_is_printed_when_a_command_fails_too() {
    let scratch = Scratch::new();
    for line in
        ["check missing.yaml", "diff r missing.yaml", "apply r missing.yaml", "apply r missing.yaml --timeout 3"]
    {
        let output = scratch.plimsoll(&format!("{line} -o json")).exits(2);
        assert_eq!((output.codes().len(), output.json()["changes"].clone()), (1, serde_json::json!([])), "{line}");
    }
}

#[test]
fn a_failed_render_prints_nothing() {
    let scratch = Scratch::new();
    scratch.copy(repository("examples/upgrade"), ".");
    assert_eq!(scratch.plimsoll("render v2 -f mistake.yaml").exits(2).stderr_has("mistake.yaml:3:13").stdout, "");
    scratch.plimsoll("render v2 -f mistake.yaml --no-check").ok().stdout_has("eviction: lru");
}

#[test]
fn crds_can_be_replaced_left_out_or_only_checked_against() {
    let scratch = Scratch::new();
    scratch.copy(repository("examples/upgrade"), ".");
    scratch.plimsoll("render v1 -f values.yaml --crds v2/crds").ok().stdout_has("- LFU");
    scratch.plimsoll("render v2 -f values.yaml --skip-crds").ok().never_says("CustomResourceDefinition");
    scratch.plimsoll("render v2 -f mistake.yaml --skip-crds").exits(2);
    scratch.write("cache.yaml", "{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}, spec: {size: 1Gi}}");
    let checked = scratch.plimsoll("render cache.yaml --schemas v2/crds -n prod --strict").ok();
    checked.stdout_has("namespace: prod").never_says("CustomResourceDefinition");
    scratch.plimsoll("render cache.yaml -n prod").ok().never_says("namespace: prod");
    scratch.plimsoll("render cache.yaml --strict").exits(2);
    scratch.plimsoll("render cache.yaml --crds cache.yaml").exits(2).stderr_has("no-crds");
}

#[test]
fn colour_is_for_terminals_and_on_request() {
    let scratch = Scratch::new();
    scratch.write("a.yaml", CONFIG_MAP).write("b.yaml", format!("{CONFIG_MAP}data: {{a: \"\\e[2J\\nb\"}}\n"));
    let diff = |flags: &str| scratch.plimsoll(&format!("diff r b.yaml --against a.yaml {flags}"));
    diff("").exits(1).never_says("\u{1b}");
    diff("").env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1").exits(1).never_says("\u{1b}");
    diff("--color always").exits(1).stdout_has("\u{1b}[32m+").never_says("\u{1b}[2J");
}

#[test]
fn a_closed_pipe_is_not_a_failure_but_a_full_disk_is() {
    let scratch = Scratch::new();
    scratch.write("a.yaml", format!("{CONFIG_MAP}data:\n  a: {}\n", "x".repeat(500_000)));
    let mut child =
        scratch.plimsoll("render a.yaml").into_command().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 3]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &[][..]));
    if let Ok(full) = std::fs::File::options().write(true).open("/dev/full") {
        let output = scratch.plimsoll("render a.yaml").into_command().stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
    }
}
