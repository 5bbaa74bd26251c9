//! `--post-renderer`.

use plimsoll_test_support::{Run, Sandbox};

use super::{chart, write_chart};

const LOOKUP: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 12 | b64enc }}{{ end }} }
{{- if .Capabilities.APIVersions.Has "v1/ConfigMap" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: optional}}
{{- end }}
"#;
const HOOK: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}";

fn through(run: Run, script: &str) -> Run {
    run.args(["--post-renderer", "sh", "--post-renderer-args", "-c", "--post-renderer-args", script])
}

#[test]
fn a_program_that_changes_nothing_changes_nothing() {
    let sandbox = Sandbox::new();
    write_chart(&sandbox);
    sandbox.write("chart/templates/lookup.yaml", LOOKUP).write("chart/templates/hook.yaml", HOOK);
    sandbox.plimsoll("apply web chart").ok();
    assert_eq!(sandbox.writes(|| sandbox.plimsoll("apply web chart --post-renderer cat").ok()), [""; 0]);

    through(sandbox.plimsoll("apply web chart"), "echo run >> runs; sed 's/replicas: 2/replicas: 4/'").ok();
    assert_eq!(sandbox.get("apps/v1", "Deployment", "web-web")["spec"]["replicas"], 4);
    assert_eq!(sandbox.read("runs"), "run\n");
}

#[test]
fn the_program_gets_what_helm_3_gives_it() {
    let scratch = chart();
    scratch.write("chart/templates/hook.yaml", HOOK);
    through(scratch.tool("helm3", "template shop chart"), "tee helm.yaml").ok();
    through(scratch.plimsoll("render shop chart"), "tee ours.yaml").ok().stdout_has("name: hook");
    assert_eq!(scratch.read("ours.yaml"), scratch.read("helm.yaml"));
}

#[test]
fn a_mistake_is_the_values_unless_the_program_made_it() {
    let scratch = chart();
    scratch.write("prod.yaml", "replicas: 3\nport: eighty\n");
    let run = through(scratch.plimsoll("render chart -f prod.yaml"), "sed 's/replicas: 3/replicas: many/'").exits(2);
    run.stderr_has("prod.yaml:2:7").stderr_has("sh (line 8 of its output)").never_says("prod.yaml:1");
}

#[test]
fn a_program_that_fails_writes_nothing_and_shows_no_secret() {
    let sandbox = Sandbox::new();
    sandbox.write("all.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: opensesame1}\n");
    sandbox.plimsoll("apply app all.yaml").ok();
    for (script, expected) in [
        ("cat >&2; exit 3", "failed with status 3"),
        ("cat; kill -9 $$", "ended by a signal"),
        ("true", "printed no object"),
        ("echo '# nothing'", "printed no object"),
        ("echo Building...; echo ---; cat", "not a manifest"),
        ("sed 's/key:/[key:/'", "not a manifest"),
        (r"printf 'a: \377\n'", "did not print text"),
    ] {
        let apply = || through(sandbox.plimsoll("apply app all.yaml"), script).exits(2);
        assert_eq!(sandbox.writes(|| apply().stderr_has(expected).never_says("sesame")), [""; 0]);
    }
    sandbox.plimsoll("render all.yaml --post-renderer no-such-program").exits(2).stderr_has("is not on PATH");
    sandbox.plimsoll("render all.yaml --post-renderer ./all.yaml").exits(2).stderr_has("chmod +x");
}
