//! Jinja packages that depend on packages and charts. The snapshots pin where mistakes are shown.

use plimsoll_test_support::{Sandbox, Scratch, repository};
use serde_json::json;

use super::publishing::registry;
use super::{Site, publish};
use crate::charts::{chart, printing};

/// `more` goes into `package.yaml`.
fn package(scratch: &Scratch, directory: &str, more: &str, files: &[(&str, &str)]) {
    let name = directory.rsplit('/').next().unwrap();
    let manifest = format!("apiVersion: plimsoll/v1\nname: {name}\nversion: 1.0.0\n{more}");
    scratch.write(&format!("{directory}/package.yaml"), manifest);
    files.iter().for_each(|(path, text)| _ = scratch.write(&format!("{directory}/{path}"), text));
}

fn config_map(data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ package.name }}}}\ndata:\n  {data}\n")
}

fn on(name: &str, more: &str) -> String {
    format!("dependencies: [{{name: {name}, repository: 'file://../{name}', {more}}}]\n")
}

#[test]
fn a_chart_renders_as_it_does_under_a_chart() {
    let scratch = Scratch::new();
    let template = printing(&[".Chart.Name", ".Values", "kindOf .Values.n", "kindOf .Values.m"]);
    let template = template.replace(r#".Template.Name | replace "/" "." | lower"#, ".Chart.Name");
    chart(
        &scratch,
        "db",
        "",
        &[("templates/a.yaml", &template), ("values.yaml", "{\"n\": 1, m: 1, gone: 1, deep: {a: 1}}")],
    );
    let entry = |alias| format!("{{name: db, version: 1.x, repository: 'file://../db', alias: {alias}}}");
    let dependencies = format!("dependencies: [{}, {}]", entry("one"), entry("two"));
    let values = [("values.yaml", "{one: {deep: {b: 2}, m: 2}, two: {m: 3}}")];
    package(&scratch, "ours", &dependencies, &values);
    chart(&scratch, "helms", &dependencies, &values);
    scratch.write("user.yaml", "one: {\"n\": 5, gone: null}").plimsoll("vendor helms").ok();
    let render = |top: &str| scratch.plimsoll(&format!("render r {top} -f user.yaml --set two.m=4")).ok();
    let rendered = render("ours").stdout_has(r#"{\"deep\":{\"a\":1,\"b\":2},\"global\":{},\"m\":2,\"n\":5}"#);
    assert_eq!(rendered.stdout, render("helms").stdout);
    for (key, other) in [("one", "two"), ("two", "one")] {
        let shown = scratch.plimsoll(&format!("render ours -n shop -s dependencies/{key}/templates/a.yaml")).ok();
        shown.stdout_has(&format!("name: {key}")).never_says(&format!("name: {other}"));
    }
}

#[test]
fn values_pass_through_packages_to_their_schemas_and_rules() {
    let scratch = Scratch::new();
    let schema = r#"{"properties": {"tag": {"type": "string"}, "mode": {"enum": ["a", "b"]}}}"#;
    let rule = "rules: [{group: '', kind: ConfigMap, rule: \"!has(self.data.tag) || self.data.tag != 'latest'\", message: pin it}]";
    let template = config_map("tag: {{ values.tag }}");
    package(&scratch, "leaf", rule, &[("values.yaml", "{tag: x, mode: a}"), ("values.schema.json", schema)]);
    scratch.write("leaf/templates/a.yaml.j2", template);
    let computed = [("values.yaml", "kind: a"), ("templates/_leaf.yaml.j2", "mode: {{ values.kind }}")];
    package(&scratch, "middle", &on("leaf", "values: templates/_leaf.yaml.j2"), &computed);
    let closed = r#"{"additionalProperties": false}"#;
    let template = config_map("seen: {{ values.middle.leaf.tag }}-{{ values.middle.leaf.extra | default('') }}");
    package(&scratch, "top", &on("middle", ""), &[("values.schema.json", closed), ("templates/a.yaml.j2", &template)]);

    let render = |values: &str| scratch.write("user.yaml", values).plimsoll("render top --strict -f user.yaml");
    render("middle: {leaf: {tag: '1', extra: e}}").ok().stdout_has("1-e");
    render("middle: {leaf: {tag: 1.10}}").ok().stdout_has("tag: \"1.10\"").stdout_has("1.10-");
    render("middle:\n  kind: c").exits(2).stderr_has("middle.leaf.mode").stderr_has("user.yaml:2:9");
    render("middle:\n  leaf:\n    tga: a").exits(2).stderr_has("middle.leaf.tga is set").stderr_has("`tag`");
    render("middle:\n  leaf:\n    tag: latest").exits(2).stderr_has("pin it");
    scratch.plimsoll("values top --schema").ok().stdout_has("\"b\"");
}

#[test]
fn a_remote_dependency_is_locked_vendored_and_packed() {
    let scratch = Scratch::new();
    let Some((host, running)) = registry(&scratch, json!({})) else { return };
    package(&scratch, "lib", "", &[("templates/a.yaml.j2", &config_map("v: lib={{ package.version }};"))]);
    let release = |version: &str| {
        publish(&scratch, &[version]);
        scratch.write("lib/values.yaml", format!("since: {version}"));
        scratch.plimsoll(&format!("package lib --version {version}")).ok();
        scratch.plimsoll(&format!("push lib-{version}.tgz oci://{host}/p --plain-http")).ok();
    };
    release("1.0.0");
    let site = Site::start(&scratch, "site");
    package(
        &scratch,
        "middle",
        &format!("dependencies: [{{name: app, version: ^1, repository: '{}'}}]", site.url),
        &[],
    );
    let dependencies = format!(
        "dependencies:\n- {{name: lib, version: ^1, repository: 'oci://{host}/p'}}\n\
         - {{name: middle, repository: 'file://../middle'}}\n\
         - {{name: jobset, repository: 'builtin:jobset', condition: jobs}}"
    );
    package(&scratch, "top", &dependencies, &[("values.yaml", "jobs: false")]);
    let project = "{apiVersion: plimsoll/v1, kind: Project, name: p, releases: {a: {package: ./top, plainHttp: true}}}";
    scratch.write("plimsoll.yaml", project);
    let renders = |line: &str, version: &str| {
        let rendered = scratch.plimsoll(line).env("PLIMSOLL_CACHE", "/dev/null/none").ok();
        rendered.stdout_has(&format!("lib={version};")).stdout_has(&format!("version={version};"));
    };
    renders("render", "1.0.0");
    scratch.plimsoll("render --locked").exits(2).stderr_has("/p/lib ^1");
    scratch.plimsoll("lock").ok().stderr_has("pins 2 packages");
    release("1.1.0");
    renders("render --locked", "1.0.0");
    renders("render top --plain-http", "1.1.0");
    let suite = "tests: [{it: t, template: dependencies/lib/templates/a.yaml, asserts: [isKind: {of: ConfigMap}]}]";
    scratch.write("top/tests/a_test.yaml", suite).plimsoll("unittest top").exits(2).stderr_has("--plain-http");
    scratch.plimsoll("unittest top --plain-http").ok();
    scratch.plimsoll("upgrade-report").ok().stdout_has(r#"lib.since: "1.0.0" → "1.1.0""#);

    scratch.plimsoll("package top").exits(2).stderr_has("run `plimsoll vendor top`");
    scratch.plimsoll("vendor").ok().stderr_has("middle/dependencies/app-1.0.0.tgz");
    renders("render top", "1.0.0");
    let declared = scratch.read("top/package.yaml");
    scratch.write("top/package.yaml", declared.replace("^1", "^1.1"));
    scratch.plimsoll("package top").exits(2).stderr_has("does not match the declaration: dependencies/lib-1.0.0.tgz");
    scratch.write("top/package.yaml", declared);
    renders("render --locked", "1.0.0");
    scratch.plimsoll("lock --update").ok().stderr_has("pins 0 packages");
    scratch.plimsoll("package top -u --plain-http").ok().stderr_has("removed top/dependencies/lib-1.0.0.tgz");
    scratch.plimsoll(&format!("push top-1.0.0.tgz oci://{host}/p --plain-http")).ok();
    drop(site);
    renders(&format!("render oci://{host}/p/top --plain-http"), "1.1.0");
    drop(running);
    renders("render top-1.0.0.tgz", "1.1.0");
    renders("render --locked", "1.1.0");
}

#[test]
fn a_package_in_git_or_under_argo_cd_stays_in_its_repository() {
    let scratch = Scratch::new();
    let git =
        |line: &str| scratch.tool("git", &format!("-C origin -c user.name=t -c user.email=t@example.com {line}")).ok();
    let commit = |tag: &str| {
        package(&scratch, "origin/lib", "", &[("templates/a.yaml.j2", &config_map(&format!("at: {tag}")))]);
        ["add -A", "commit -qm change", &format!("tag {tag}")].map(git)
    };
    scratch.tool("git", "init -q origin").ok();
    package(&scratch, "outside", "", &[]);
    package(&scratch, "origin/web", &on("lib", ""), &[]);
    let outside =
        format!("dependencies: [{{name: outside, repository: 'file://{}'}}]", scratch.path("outside").display());
    package(&scratch, "origin/escapes", &outside, &[]);
    package(&scratch, "origin/fetches", "dependencies: [{name: a, repository: 'oci://127.0.0.1:1/p'}]", &[]);
    commit("v1");
    commit("v2");
    let url = format!("git+file://{}", scratch.path("origin").display());
    scratch.plimsoll(&format!("render {url}#v1:escapes")).exits(2).stderr_has("outside the repository");
    scratch.plimsoll(&format!("render {url}#v1:fetches")).exits(2).stderr_has("its author has to");

    for tag in ["v1", "v2"] {
        package(&scratch, "top", &format!("dependencies: [{{name: web, repository: '{url}#{tag}:web'}}]"), &[]);
        scratch.plimsoll("render top").ok().stdout_has(&format!("at: {tag}"));
        scratch.plimsoll("vendor top").ok();
        assert_eq!(std::fs::read_dir(scratch.path("top/dependencies")).unwrap().count(), 1);
    }

    let plugin = |path: &str| {
        let run = scratch.plimsoll("argocd-plugin").env("ARGOCD_APP_NAME", "a").env("ARGOCD_APP_SOURCE_PATH", path);
        run.dir(scratch.path(&format!("origin/{path}")))
    };
    plugin("web").ok().stdout_has("at: v2");
    plugin("escapes").exits(2).stderr_has("outside the repository");
    package(&scratch, "origin/clones", &format!("dependencies: [{{name: lib, repository: '{url}#v1:lib'}}]"), &[]);
    plugin("clones").exits(2).stderr_has("outside the repository");
    std::fs::remove_dir_all(scratch.path("origin")).unwrap();
    scratch.plimsoll("render top").env("PLIMSOLL_CACHE", "/dev/null/none").ok().stdout_has("at: v2");
}

#[test]
fn deep_and_multiplying_dependencies_are_refused() {
    let scratch = Scratch::new();
    for level in 0..20 {
        let entry = |alias| format!("{{name: p{0}, repository: 'file://../p{0}', alias: {alias}}}", level + 1);
        package(&scratch, &format!("deep/p{level}"), &format!("dependencies: [{}]", entry("a")), &[]);
        package(&scratch, &format!("wide/p{level}"), &format!("dependencies: [{}, {}]", entry("a"), entry("b")), &[]);
    }
    ["deep/p20", "wide/p20"].iter().for_each(|last| package(&scratch, last, "", &[]));
    scratch.plimsoll("render deep/p0").exits(2).stderr_has("nested more than 16 deep");
    scratch.plimsoll("render deep/p4").ok();
    scratch.plimsoll("render wide/p8").exits(2).stderr_has("more than 200 dependencies");
}

#[test]
fn a_secret_stays_masked_through_a_computed_value() {
    let scratch = Scratch::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {url: {{ .Values.url | b64enc }} } }";
    chart(&scratch, "db", "", &[("templates/a.yaml", template)]);
    let computed = "url: db://{{ values.password | upper }}@host\nplain: {{ package.name }}";
    let files = [("values.yaml", "password:"), ("templates/_db.yaml.j2", computed)];
    package(&scratch, "top", &on("db", "values: templates/_db.yaml.j2"), &files);
    scratch.tool("age-keygen", "-o key").ok();
    let recipient = scratch.tool("age-keygen", "-y key").ok().stdout;
    scratch.write("secret.yaml", "password: hunter2hunter2");
    scratch.tool("sops", &format!("--encrypt --in-place --age {} secret.yaml", recipient.trim())).ok();
    let run = |line: &str| {
        let run = scratch.plimsoll(&format!("{line} -f secret.yaml")).env("SOPS_AGE_KEY_FILE", scratch.path("key"));
        run.with_program(&plimsoll_test_support::program("sops"))
    };
    run("values top").ok().never_says("HUNTER").never_says("hunter").stdout_has("plain: top");
    run("values top --show-secrets").ok().stdout_has("db://HUNTER2HUNTER2@host");
    let encoded = data_encoding::BASE64.encode(b"db://HUNTER2HUNTER2@host");
    run("render r top").ok().stdout_has(&encoded);
    scratch.write("empty/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}}");
    run("diff r top --against empty").exits(1).stdout_has("url").never_says(&encoded);
}

#[test]
fn a_wrapped_operator_is_applied_with_its_crds_hooks_notes_and_readiness() {
    let sandbox = Sandbox::new();
    let inputs = repository("tests/snapshots/inputs");
    sandbox.copy(inputs.join("widget-operator"), "widget-operator").copy(inputs.join("shop-widgets"), "shop-widgets");
    for path in ["widget-operator/crds/widgets.yaml", "shop-widgets/templates/widget.yaml.j2"] {
        sandbox.write(path, sandbox.read(path).replace("example.com", "$GROUP"));
    }
    let hook = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}},
        data: {served: "{{ .Capabilities.APIVersions.Has "$GROUP/v1" }}"}}"#;
    sandbox.write("widget-operator/templates/hook.yaml", hook);
    sandbox.write("widget-operator/templates/NOTES.txt", "It listens on {{ .Values.port }}.");
    sandbox.write("shop-widgets/package.yaml", {
        let readiness =
            "readiness: [{group: $GROUP, kind: Widget, ready: 'self.spec.size == 3', failed: 'self.spec.size == 4'}]";
        sandbox.read("shop-widgets/package.yaml") + readiness
    });
    package(&sandbox, "top", &on("shop-widgets", "alias: shop"), &[]);

    let applied = sandbox.plimsoll("apply web top --yes").ok().to_string();
    assert!(applied.contains("It listens on 9090."), "{applied}");
    assert_eq!(sandbox.get("v1", "ConfigMap", "hook")["data"]["served"], "true");
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "web")["spec"]["port"], 9090);
    assert_eq!(sandbox.names("apps/v1", "Deployment"), ["web-operator"]);
    sandbox.plimsoll("diff web top").ok();
    let failed = sandbox
        .plimsoll("apply web top --yes --wait --timeout 20s --set shop.size=4,shop.operator.enabled=false")
        .exits(2);
    failed.stderr_has("Widget").never_says("error[timeout]");
}
