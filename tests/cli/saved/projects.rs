//! Project files, helmfiles, locks and patches, as people save and type them.

use plimsoll_test_support::Scratch;

use super::powershell;

/// `keys` of the release `web` start on line 9.
fn project_file(keys: &str) -> String {
    format!(
        "apiVersion: plimsoll/v1\nkind: Project\nname: p\nvars: {{a: b}}\ndefaults: {{values: [v.j2]}}\n\
         releases:\n  web:\n    package: ./web\n    {keys}\n"
    )
}

fn project(keys: &str) -> Scratch {
    let scratch = Scratch::new();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {a: '{{ .Values.a }}', \
        api: '{{ .Capabilities.APIVersions.Has \"b/v1\" }}'}}, spec: {containers: [{name: web, image: web}]}}";
    scratch.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}").write("web/templates/a.yaml", pod);
    scratch
        .write("web/values.yaml", "a: a")
        .write("v.j2", "a: {{ vars.a }}")
        .write("plimsoll.yaml", project_file(keys));
    scratch
}

fn json_patch(path: &str) -> String {
    format!("target: {{kind: Pod}}\npatch: |\n  - op: add\n    path: {path}\n    value: true\n")
}

#[test]
fn a_project_and_its_patch_read_the_same_however_they_were_saved() {
    let keys = "patches: [p.yaml]\n    apiVersions: [a/v1, b/v1]";
    let (scratch, text, patch) = (project(keys), project_file(keys), json_patch("/spec/hostPID"));
    let render = || scratch.plimsoll("render --strict").ok().stdout;
    scratch.write("p.yaml", &patch);
    let clean = render();
    assert!(clean.contains("hostPID: true") && clean.contains("a: b") && !clean.contains("false"), "{clean}");
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        powershell,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("---\n{text}---\n# end").into(),
        |text| text.replace("[a/v1, b/v1]", "['a/v1,b/v1']").into(),
    ];
    for save in forms {
        scratch.write("plimsoll.yaml", save(&text)).write("p.yaml", save(&patch));
        assert_eq!(render(), clean);
    }
}

#[test]
fn a_habit_from_elsewhere_is_named_at_its_line() {
    for (keys, fix) in [
        ("version: >=1.0.0", "in quotes"),
        ("version: * # any", "in quotes"),
        ("wait:true\n    atomic: true", "a space after the colon"),
        ("namespace: ${NS}", "pass -n"),
        ("set: {a: c}", "`set: [KEY=VALUE]`"),
        ("set: [{name: a, value: c}]", "`set: [KEY=VALUE]`"),
        ("values: ['a: c']", "remove the `|` or the quotes"),
        ("values: [~/v.yaml]", "are not expanded"),
        ("values: [.\\v.yaml]", "with `/`"),
        ("values: [web/templates]", "is a directory"),
        ("patches: [web/templates]", "is a directory"),
        ("valueFiles: [v.j2]", "write `values`"),
        ("enabled: false", "`only: []`"),
        ("values: [{a: 'x{{ vars.a }}'}]", "a values file whose name ends in .j2"),
    ] {
        project(keys).plimsoll("render --strict").exits(2).stderr_has("--> plimsoll.yaml:9:").stderr_has(fix);
    }
    for meant in ["set: [a=c]", "only: []", "description: '{{ vars.of_another_tool }}'"] {
        project(meant).plimsoll("project").ok().never_says("warning");
    }
}

#[test]
fn a_lock_that_kept_both_sides_of_a_merge_is_refused() {
    let [ours, theirs] = ["a", "b"].map(|digit| format!("  digest: sha256:{}\n", digit.repeat(64)));
    let lock = "apiVersion: plimsoll/v1\nkind: Lock\npackages:\n- release: db\n  package: oci://example.test/db\n";
    let scratch = project("");
    scratch.write("plimsoll.lock", format!("{lock}{ours}")).plimsoll("render").ok();
    let refused = scratch.write("plimsoll.lock", format!("{lock}{ours}{theirs}")).plimsoll("render").exits(2);
    refused.stderr_has("error[lock-file]").stderr_has("--> plimsoll.lock:7:");
}

#[test]
fn a_patch_in_another_notation_is_named_at_its_line() {
    let scratch = project("patches: [p.yaml]");
    let bare = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {hostPID: true}\n";
    let right = json_patch("/spec/containers/0/tty");
    for (patch, line, fix) in [
        (bare.repeat(2), 5, "put a line `---` between them"),
        (right.repeat(2), 6, "put a line `---` between them"),
        ("--- a/a.yaml\n+++ b/a.yaml\n@@ -1 +1 @@\n-a: 1\n+a: 2\n".into(), 3, "this is a diff"),
        (json_patch("spec/containers/0/tty"), 4, "write it as /spec/containers/0/tty"),
        (json_patch("spec.containers[0].tty"), 4, "write it as /spec/containers/0/tty"),
        (json_patch("/spec/containers[0]/tty"), 4, "as in /containers/0"),
        (json_patch("/spec/containers/web/tty"), 4, "as in /containers/0"),
    ] {
        let refused = scratch.write("p.yaml", patch).plimsoll("render").exits(2);
        refused.stderr_has(&format!("--> p.yaml:{line}:")).stderr_has(fix);
    }
    scratch
        .write("p.yaml", format!("{bare}---\n{right}"))
        .plimsoll("render")
        .ok()
        .stdout_has("tty: true")
        .stdout_has("hostPID");
}

#[test]
fn an_empty_helmfile_is_not_taken_for_one_without_releases() {
    let scratch = Scratch::new();
    scratch.write("helmfile.yaml", "\n").plimsoll("render -p .").exits(2).stderr_has("write `releases: []`");
    scratch.write("helmfile.yaml", "releases: []").plimsoll("render -p .").ok();
}

#[test]
fn a_timeout_in_a_helmfile_is_asked_for_in_seconds() {
    let (scratch, helmfile) =
        (project(""), |timeout| format!("releases:\n- {{name: a, chart: web, timeout: {timeout}}}"));
    let render = |timeout| scratch.write("helmfile.yaml", helmfile(timeout)).plimsoll("render -p helmfile.yaml");
    render("10m").exits(2).stderr_has("--> helmfile.yaml:2:").stderr_has("in seconds");
    render("600").ok();
}
