//! Helmfiles. Where it is cheap, Helmfile itself says what is right.

mod cluster;
mod keys;
mod oracle;
mod programs;

use plimsoll_test_support::{Scratch, program};
use serde_json::{Value, json};

const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";
const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n\
    data:\n  values: {{ toJson .Values | quote }}\n";
const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\nspec:\n  \
    type: {{ .Values.service.type }}\n  ports: [{port: 80}]\n";

/// The chart `app` prints its values, and `web` has a Service.
fn with_charts(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", CHART).write("app/templates/all.yaml", CONFIG_MAP);
    scratch.write("web/Chart.yaml", CHART).write("web/templates/all.yaml", SERVICE);
    scratch.write("web/values.yaml", "service: {type: ClusterIP}");
    for (path, text) in files {
        scratch.write(path, text);
    }
    scratch
}

fn releases(scratch: &Scratch, flags: &str) -> Value {
    scratch.plimsoll(&format!("project -o json {flags}")).ok().json()["releases"].clone()
}

#[test]
fn a_mistake_is_blamed_where_it_was_written() {
    let scratch = with_charts(&[
        (
            "helmfile.yaml.gotmpl",
            "environments:\n  prod: {values: [prod.yaml]}\n---\nreleases:\n\
             - {name: a, chart: ./web, values: [a.yaml.gotmpl]}\n\
             - {name: b, chart: ./web, values: [b.yaml.gotmpl]}\n\
             - {name: c, chart: ./web, values: [c.yaml.gotmpl]}\n\
             - {name: d, chart: ./web, values: [d.yaml.gotmpl]}\n\
             {{ if true }}\n- name: e\n  chart: ./web\n  values: [{service: {type: Inline}}]\n{{ end }}\n",
        ),
        ("prod.yaml", "kind: Scalar\nservice:\n  type: Whole\n"),
        ("a.yaml.gotmpl", "{{ if true }}\nservice:\n  type: Literal\n{{- end }}"),
        ("b.yaml.gotmpl", "service:\n  type: {{ .Values.kind }}\n"),
        ("c.yaml.gotmpl", "service: {{ toYaml .Values.service | nindent 2 }}\n"),
        ("d.yaml.gotmpl", "\nservice:\n  type: {{ .Values.knid }}\n"),
    ]);
    let output = scratch.plimsoll("check -p helmfile.yaml.gotmpl -e prod").exits(1);
    let places =
        ["a.yaml.gotmpl:3:9", "prod.yaml:1:7", "prod.yaml:3:9", "d.yaml.gotmpl:3:12", "helmfile.yaml.gotmpl:12:"];
    let output = places.iter().fold(output, |output, place| output.stderr_has(&format!("--> {place}")));
    output.stderr_has("did you mean `kind`?");
    scratch.plimsoll("check -p . -e prod -o github").exits(1).stdout_has("file=prod.yaml,line=1");
}

#[test]
fn a_chart_that_cannot_be_had_does_not_hide_the_others() {
    let helmfile = "repositories: [{name: down, url: 'http://127.0.0.1:1'}]\nreleases:\n\
        - {name: far, chart: down/far, version: 1.0.0}\n\
        - {name: odd, chart: ./app, directory: a}\n\
        - {name: near, chart: ./web, values: [{service: {type: Wrong}}]}\n\
        - {name: fine, chart: ./app}\n";
    let scratch = with_charts(&[("helmfile.yaml", helmfile)]);
    let output = scratch.plimsoll("check -p helmfile.yaml").run();
    output.stderr_has("helmfile.yaml:3:").stderr_has("does not read `directory`").stderr_has("helmfile.yaml:5:");
    let fine = scratch.plimsoll("render -p helmfile.yaml -l name=fine").ok().stdout_has("name: fine");
    scratch.write("before.yaml", fine.never_says("Namespace").stdout);
    let output = scratch.plimsoll("diff -p helmfile.yaml --against before.yaml -o markdown").exits(2);
    output.stdout_has("helmfile.yaml:3:").stdout_has("helmfile.yaml:5:");
}

#[test]
fn the_others_are_printed_and_compared_but_no_directory_is_written() {
    let helmfile = |chart: &str, kind: &str| {
        format!(
            "repositories: [{{name: down, url: 'http://127.0.0.1:1'}}]\nreleases:\n- {{name: far, chart: {chart}}}\n\
             - {{name: near, chart: ./web, values: [service: {{type: {kind}}}]}}\n"
        )
    };
    let scratch = with_charts(&[("helmfile.yaml", &helmfile("./app", "ClusterIP"))]);
    scratch.write("before.yaml", scratch.plimsoll("render -p .").ok().stdout);
    scratch.plimsoll("render -p . --output-dir out").ok();

    scratch.write("helmfile.yaml", helmfile("down/far", "NodePort"));
    scratch.plimsoll("render -p .").exits(2).stdout_has("type: NodePort").stderr_has("it lacks 1 release");
    for flags in ["--for argocd", "--output-dir out"] {
        assert_eq!(scratch.plimsoll(&format!("render -p . {flags}")).exits(2).stdout, "");
    }
    for flags in ["before.yaml", "out", "out -o markdown"] {
        let output = scratch.plimsoll(&format!("diff -p . --against {flags}")).exits(2);
        output.stdout_has("+   type: NodePort").never_says("ConfigMap");
    }
    scratch.write("helmfile.yaml", helmfile("./app", "ClusterIP"));
    scratch.plimsoll("diff -p . --against out").ok();

    scratch.write("helmfile.yaml", helmfile("down/far", "Wrong"));
    assert_eq!(scratch.plimsoll("render -p .").exits(2).stdout, "");
}

#[test]
fn a_shared_value_is_unused_only_if_no_chart_uses_it() {
    let helmfile = "values: [{domain: a, service: {type: NodePort, extra: 1}}]\n---\nreleases:\n\
        - {name: a, chart: ./web, values: [all.yaml]}\n- {name: b, chart: ./port, values: [all.yaml]}\n\
        - {name: c, chart: ./web, values: [{{ toJson .Values }}, own: 1]}\n";
    let scratch = with_charts(&[
        ("helmfile.yaml.gotmpl", helmfile),
        ("all.yaml", "service: {type: NodePort}\nport: 81\nnobodys: 1\n"),
        ("port/Chart.yaml", CHART),
        ("port/templates/all.yaml", &CONFIG_MAP.replace(".Values", ".Values.port")),
    ]);
    let output = scratch.plimsoll("check -p .").ok().stderr_has("nobodys is set").stderr_has("own is set");
    output.never_says("port is set").never_says("service is set").never_says("domain is set").never_says("extra is");
}

#[test]
fn typical_mistakes_get_their_own_advice() {
    let scratch = with_charts(&[("overlay/kustomization.yaml", "resources: []"), ("raw/a.yaml.gotmpl", "")]);
    let check = |helmfile: &str| scratch.write("helmfile.yaml.gotmpl", helmfile).plimsoll("check -p .").run();
    let early = "environments: {default: {values: [a: b]}}\nreleases:\n- chart: ./app\n  name: {{ .Values.a }}\n";
    check(early).stderr_has("a line of only `---`");
    check(&early.replace("releases", "---\nreleases")).stderr_has("no problems");
    let own = "releases:\n- name: a\n  chart: ./app\n  namespace: ";
    check(&format!("{own}No_Good")).stderr_has("--> helmfile.yaml.gotmpl:4:14");
    let advice = check(&format!("{own}{{{{ .Release.Name }}}}")).stderr;
    check(&format!("{own}{}", advice.split_once("for later: ").unwrap().1)).stderr_has("no problems");
    scratch.plimsoll("check helmfile.yaml.gotmpl").run().stderr_has("`-p helmfile.yaml.gotmpl`");
    for (chart, message) in
        [("stabel/a", "did you mean `stable`?"), ("overlay", "a Kustomize directory"), ("raw", "`.gotmpl` files")]
    {
        check(&format!("repositories: [{{name: stable, url: x}}]\nreleases: [{{name: a, chart: {chart}}}]"))
            .stderr_has(message);
    }
}

#[test]
fn a_value_that_a_template_leaves_empty_is_no_forgotten_key() {
    let scratch = with_charts(&[("helmfile.yaml", "releases: [{name: a, chart: ./app, values: [a.yaml.gotmpl]}]")]);
    scratch.write("app/values.yaml", "{printed: a, below: a, forgotten: b}");
    scratch.write("a.yaml.gotmpl", "printed: {{ env \"UNSET\" }}\nbelow:\n  {{- if false }}a{{ end }}\nforgotten:\n");
    scratch
        .plimsoll("check -p .")
        .ok()
        .stderr_has("`forgotten` has no value")
        .never_says("`printed`")
        .never_says("`below`");
}

#[test]
fn an_environment_is_never_guessed() {
    let helmfile = "environments: {dev: {values: [{n: a}]}, prod: {values: [{n: b}]}}\n---\n\
        releases: [{name: {{ .Values.n }}, chart: ./app}]";
    let scratch = with_charts(&[("helmfile.yaml.gotmpl", helmfile)]);
    scratch.plimsoll("check -p .").exits(2).stderr_has("several environments: dev, prod");
    scratch.plimsoll("check -p . -e prdo").exits(2).stderr_has("did you mean `prod`?");
    scratch.plimsoll("render -p .").env("HELMFILE_ENVIRONMENT", "prod").ok().stdout_has("name: b");
    scratch.plimsoll("check -p . --all-environments").ok().stderr_has("in 2 environments");
    scratch.write("helmfile.yaml.gotmpl", helmfile.replace("dev: {values: [{n: a}]}, ", ""));
    scratch.plimsoll("render -p .").exits(2).stderr_has("`-e prod`");
}

#[test]
fn an_environment_cannot_lead_out_of_the_output_directory() {
    let scratch =
        with_charts(&[("helmfile.yaml", "environments: {../up: {}}\n---\nreleases: [{name: a, chart: ./app}]")]);
    scratch.plimsoll("render -p . --all-environments --output-dir out").exits(2).stderr_has("cannot name a directory");
    scratch.plimsoll("render -p . -e ../up --output-dir out").ok().stderr_has("out: ").never_says("../up");
}

#[test]
fn an_environment_is_converted_under_a_name_that_a_project_allows() {
    let scratch =
        with_charts(&[("helmfile.yaml", "environments: {eu/prod: {}}\n---\nreleases: [{name: a, chart: ./app}]")]);
    let converted = scratch.plimsoll("project -p . -e eu/prod").ok().stdout;
    scratch.write("converted.yaml", converted).plimsoll("render -p converted.yaml -e eu-prod").ok();
}

#[test]
fn a_plain_file_is_rendered_only_if_it_is_from_before_version_1() {
    let old = "environments:\n  default:\n    values: [{app: {name: shop, on: yes}}]\n\
        releases:\n- name: {{ .Values.app.name }}\n  chart: ./app\n  values: [{{ toJson .Values.app }}]\n";
    let new = "releases:\n- name: shop\n  namespace: '{{ .Release.Name }}'\n  chart: ./app\n  \
        values: [{alert: '{{ $labels.pod }}', host: '{{ .Values.host }}'}]\n";
    let scratch = with_charts(&[("old.yaml", old), ("new.yaml", new)]);
    assert_eq!(releases(&scratch, "-p old.yaml")["shop"]["values"], json!([{"name": "shop", "on": true}]));
    let shop = &releases(&scratch, "-p new.yaml")["shop"];
    assert_eq!(shop["namespace"], "shop");
    assert_eq!(shop["values"], json!([{"alert": "{{ $labels.pod }}", "host": "{{ .Values.host }}"}]));
}

#[test]
fn an_old_file_reports_why_its_own_values_are_missing() {
    let old =
        "environments:\n  default:\n    values: [absent.yaml]\nreleases:\n- name: {{ .Values.name }}\n  chart: ./app";
    let scratch = with_charts(&[("helmfile.yaml", old)]);
    scratch.plimsoll("render -p .").exits(2).stderr_has("there is no file absent.yaml");
}

#[test]
fn cycles_and_depth_are_refused() {
    let scratch = with_charts(&[
        ("nested.yaml", "helmfiles: [more/b.yaml]"),
        ("more/b.yaml", "helmfiles: [../nested.yaml]"),
        ("based.yaml", "bases: [based.yaml]"),
        (
            "inherits.yaml",
            "templates: {a: {inherit: [template: b]}, b: {inherit: [template: a]}}\nreleases: [inherit: [template: a]]",
        ),
        ("needs.yaml", "releases: [{name: a, chart: ./app, needs: [b]}, {name: b, chart: ./app, needs: [a]}]"),
        ("names.yaml", "releases: [{name: 'a{{ .Release.Name }}', chart: ./app}]"),
        ("charts.yaml", "releases: [{name: a, chart: ./loop}]"),
        (
            "loop/Chart.yaml",
            "{apiVersion: v2, name: loop, version: 1.0.0, dependencies: [{name: loop, repository: 'file://.'}]}",
        ),
    ]);
    for level in 0..40 {
        scratch.write(&format!("deep{level}.yaml"), format!("helmfiles: [deep{}.yaml]", level + 1));
    }
    for (file, message) in [
        ("nested", "cycle: nested.yaml -> more/b.yaml -> nested.yaml"),
        ("based", "cycle: based.yaml -> based.yaml"),
        ("inherits", "cycle: a -> b -> a"),
        ("needs", "release-cycle"),
        ("names", "refer to each other in a cycle"),
        ("charts", "depends on itself"),
        ("deep0", "more than 32 deep"),
    ] {
        scratch.plimsoll(&format!("render -p {file}.yaml")).exits(2).stderr_has(message);
    }
}

#[test]
fn file_dependencies_are_read_in_place() {
    let depends = |name: &str, on: &str| {
        format!(
            "{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{{name: {on}, version: 1.x, repository: 'file://../{on}'}}]}}"
        )
    };
    let scratch = with_charts(&[("helmfile.yaml", "releases: [{name: shop, chart: top, version: 1.0.0}]")]);
    scratch.write("top/Chart.yaml", depends("top", "middle")).write("middle/Chart.yaml", depends("middle", "app"));
    let rendered = scratch.plimsoll("render -p . --strict").ok().stdout_has("kind: ConfigMap").stdout;
    assert!(!scratch.path("top/charts").exists());
    scratch.write("converted.yaml", scratch.plimsoll("project -p .").ok().stdout);
    assert_eq!(scratch.plimsoll("render -p converted.yaml").ok().stdout, rendered);
    scratch.write("app/templates/all.yaml", "\n{{ nope }}");
    scratch.plimsoll("render -p .").exits(2).stderr_has("--> app/templates/all.yaml:2:");
}

#[test]
fn charts_are_found_through_repositories_and_the_lock() {
    let helmfile = "repositories:\n- {name: a, url: 'https://charts.example.com'}\n\
        - {name: b, url: registry.example.com/charts, oci: true, username: me, password: hunter22}\nreleases:\n\
        - {name: one, chart: a/one, version: ~1.2}\n- {name: two, chart: b/two, version: 1.10}\n\
        - {name: three, chart: 'git::https://example.com/x/y.git@charts/z?ref=v1'}\n";
    let scratch =
        with_charts(&[("helmfile.yaml", helmfile), ("helmfile.lock", "dependencies: [{name: one, version: 1.2.7}]")]);
    let found = scratch.plimsoll("project -p . -o json").ok().never_says("hunter22").json();
    let place =
        |name: &str| ["package", "repo", "version"].map(|key| found["releases"][name][key].as_str().unwrap_or("-"));
    assert_eq!(place("one"), ["one", "https://charts.example.com", "1.2.7"]);
    assert_eq!(place("two"), ["oci://registry.example.com/charts/two", "-", "1.10"]);
    assert_eq!(place("three"), ["git+https://example.com/x/y.git#v1:charts/z", "-", "-"]);
}

#[test]
fn patches_are_applied() {
    let helmfile = "releases:\n- name: a\n  chart: ./app\n  strategicMergePatches: [patch.yaml.gotmpl]\n  jsonPatches:\n  \
        - {target: {kind: ConfigMap}, patch: [{op: add, path: /data/json, value: second}]}\n  \
        - {target: {kind: Secret}, patch: [{op: remove, path: /data}]}\n";
    let patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {merged: first}}";
    let scratch = with_charts(&[("helmfile.yaml", helmfile), ("patch.yaml.gotmpl", patch)]);
    scratch.plimsoll("render -p .").ok().stdout_has("merged: first").stdout_has("json: second");
}

#[test]
fn a_project_is_for_one_context() {
    let helmfile = "releases: [{name: a, chart: ./app, kubeContext: east}, {name: b, chart: ./app, kubeContext: west}]";
    let scratch = with_charts(&[("helmfile.yaml", helmfile)]);
    scratch.plimsoll("check -p .").exits(2).stderr_has("several contexts: east, west");
    for flags in ["--context west", "-l name=b"] {
        let project = scratch.plimsoll(&format!("project -p . -o json {flags}")).ok().never_says("east").json();
        assert_eq!(project["environments"]["default"]["context"], "west");
    }
}

#[test]
fn only_checkouts_of_one_helmfile_share_a_name() {
    let name = |origin: &str, directory: &str| {
        let scratch = Scratch::new();
        scratch.write(".git/config", format!("[remote \"origin\"]\n\turl = {origin}\n"));
        scratch.write(&format!("{directory}/helmfile.yaml"), "releases: []");
        scratch.plimsoll(&format!("project -o json -p {directory}")).ok().json()["name"].clone()
    };
    let first = name("git@example.com:team/one.git", "a");
    assert_eq!(first, name("https://user:token@example.com/team/one", "a"));
    assert_ne!(first, name("git@example.com:team/one.git", "b"));
    assert_ne!(first, name("git@example.com:team/two.git", "a"));
}

#[test]
fn secrets_reach_the_chart_and_nothing_else() {
    let helmfile = "environments: {default: {secrets: [env.yaml]}}\n---\nreleases:\n- name: a\n  chart: ./app\n  \
        secrets: [own.yaml]\n  values: [{url: 'db://{{ .Values.password }}@db', pin: {{ .Values.pin }} }]\n\
        - {name: b, chart: ./web, values: [{service: {type: {{ .Values.password }} }}]}\n";
    let scratch = with_charts(&[("helmfile.yaml.gotmpl", helmfile)]);
    scratch.tool("age-keygen", "-o key.txt").ok();
    let recipient = scratch.tool("age-keygen", "-y key.txt").ok().stdout;
    for (file, text) in [("env.yaml", "password: correct-horse\npin: 86753"), ("own.yaml", "token: battery-staple")] {
        scratch.write(file, text).tool("sops", "--encrypt --in-place --age").args([recipient.trim(), file]).ok();
    }
    let run = |line: &str| scratch.plimsoll(line).with_program(&program("sops")).env("SOPS_AGE_KEY_FILE", "key.txt");
    run("render -p . -l name=a").ok().stdout_has("db://correct-horse@db").stdout_has("battery-staple");
    run("check -p .").exits(1).stderr_has("env.yaml:1:").never_says("correct-horse");
    let output = run("project -p .").ok().stdout_has("own.yaml").stderr_has("hides 3 values");
    output.never_says("correct-horse").never_says("86753").never_says("battery-staple");
}
