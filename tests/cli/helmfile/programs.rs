//! Each way in which a helmfile can name a program.

use std::os::unix::fs::PermissionsExt;

use plimsoll_test_support::{Run, Scratch};

use super::with_charts;

/// Each leaves the file `ran`. `bin/vals` and `bin/kubectl` stand for the real ones.
fn with_programs(helmfile: &str) -> Scratch {
    let scratch = with_charts(&[("helmfile.yaml.gotmpl", helmfile), ("ref.yaml", "a: ref+echo://x")]);
    scratch.write("exec.yaml.gotmpl", r#"a: {{ exec "bin/mark" list | quote }}"#);
    scratch.write("runs.yaml.gotmpl", r#"releases: [] # {{ exec "bin/mark" list }}"#);
    scratch.write("_run.tpl", r#"{{ define "run" }}{{ exec "bin/mark" list }}{{ end }}"#);
    for (name, script) in
        [("mark", "cat"), ("kubectl", ""), ("vals", "echo 'value: fetched-secret'"), ("fail", "exit 3")]
    {
        let path = format!("bin/{name}");
        scratch.write(&path, format!("#!/bin/sh\necho \"$@\" $WORD >>'{}'\n{script}\n", scratch.path("ran").display()));
        std::fs::set_permissions(scratch.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    }
    scratch
}

fn plimsoll(scratch: &Scratch, line: &str) -> Run {
    scratch.plimsoll(line).with_program(&scratch.path("bin/vals"))
}

fn release(rest: &str) -> String {
    format!("releases:\n- name: a\n  chart: ./app\n  {rest}\n")
}

#[test]
fn a_value_that_needs_a_program_is_an_error_without_the_flag() {
    for helmfile in [
        release(r#"values: [a: "{{ exec "bin/mark" list }}"]"#),
        release(r#"values: [a: "{{ envExec (dict "WORD" "x") "bin/mark" list "input" }}"]"#),
        release(r#"values: [a: "{{ tpl "{{ exec `bin/mark` list }}" . }}"]"#),
        release(r#"valuesTemplate: [a: '{{`{{ exec "bin/mark" list }}`}}']"#),
        release("values: [exec.yaml.gotmpl]"),
        format!("environments: {{default: {{values: [exec.yaml.gotmpl]}}}}\n---\n{}", release("")),
        release("postRenderer: bin/mark"),
        release("") + "helmDefaults: {postRenderer: ./bin/mark}",
        release("") + "helmDefaults: {args: [--post-renderer ./bin/mark]}",
        release(r#"labels: {a: '{{`{{ exec "bin/mark" list }}`}}'}"#),
        release(r#"values: [a: "{{ include "run" . }}"]"#),
        release("") + "bases: [runs.yaml.gotmpl]",
        release("") + "helmfiles: [runs.yaml.gotmpl]",
        release("jsonPatches: [{target: {kind: A}, patch: [{op: add, path: /a, value: 'ref+echo://x'}]}]"),
        release("values: [a: 'ref+echo://x']"),
        release("values: [ref.yaml]"),
        release("set: [{name: a, value: 'ref+echo://x'}]"),
        release(r#"values: [a: {{ fetchSecretValue "ref+echo://x" }} ]"#),
        release(r#"values: [{{ expandSecretRefs (dict "a" "ref+echo://x") | toJson }}]"#),
    ] {
        let scratch = with_programs(&helmfile);
        plimsoll(&scratch, "render -p .").exits(2).stderr_has("error[needs-exec]").stderr_has("--allow-exec");
        assert!(!scratch.path("ran").exists(), "{helmfile}");
        plimsoll(&scratch, "render -p . --allow-exec").ok();
        assert!(scratch.path("ran").exists(), "{helmfile}");
    }
}

#[test]
fn a_hook_is_a_warning_without_the_flag() {
    let hook = r#"hooks: [{events: [prepare, cleanup], command: bin/mark, args: ["{{`{{ .Event.Name }}`}}"]}]"#;
    for (helmfile, ran) in [
        (release(hook), "prepare\ncleanup\n"),
        (release("") + hook, "prepare\ncleanup\n"),
        (release("hooks: [{events: [prepare], kubectlApply: {filename: a.yaml}}]"), "apply -f a.yaml\n"),
    ] {
        let scratch = with_programs(&helmfile);
        plimsoll(&scratch, "render -p .").ok().stderr_has("warning[needs-exec]").stderr_has("--allow-exec");
        assert!(!scratch.path("ran").exists(), "{helmfile}");
        plimsoll(&scratch, "render -p . --allow-exec --strict").ok();
        assert_eq!(scratch.read("ran"), ran);
    }
    let scratch = with_programs(&release("hooks: [{events: [prepare], command: bin/fail}]"));
    plimsoll(&scratch, "render -p . --allow-exec").exits(2).stderr_has("fail failed with status 3");
}

#[test]
fn the_programs_that_helmfile_itself_needs_are_never_run() {
    let scratch = with_programs(&(release("") + "helmBinary: bin/mark\nkustomizeBinary: bin/mark"));
    plimsoll(&scratch, "render -p . --allow-exec").ok().stderr_has("`helmBinary`").stderr_has("`kustomizeBinary`");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn no_other_command_runs_a_program() {
    let scratch = with_programs(&release("hooks: [{events: [prepare, cleanup], command: bin/mark}]"));
    for command in ["check", "project", "vendor", "lock", "diff --against app/templates"] {
        plimsoll(&scratch, &format!("{command} -p .")).run().stderr_has("warning[needs-exec]").stderr_has("bin/mark");
    }
    let login = "repositories: [{name: r, url: 'http://127.0.0.1:1', password: 'ref+echo://x'}]\n";
    scratch.write("helmfile.yaml.gotmpl", format!("{login}releases: [{{name: a, chart: r/a}}]"));
    plimsoll(&scratch, "check -p .").run().stderr_has("error[needs-exec]");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn the_first_pass_over_an_old_file_runs_nothing() {
    let scratch = with_programs("");
    scratch.write(
        "helmfile.yaml",
        "environments:\n  default:\n    values: [exec.yaml.gotmpl]\n{{ exec \"bin/mark\" list }}",
    );
    plimsoll(&scratch, "render -p helmfile.yaml").exits(2).stderr_has("needs-exec");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn what_vals_fetched_is_secret() {
    let scratch = with_programs(&release("values: [ref.yaml]"));
    plimsoll(&scratch, "render -p . --allow-exec").ok().stdout_has("fetched-secret");
    plimsoll(&scratch, "project -p . --allow-exec").ok().never_says("fetched-secret");
}
