//! Flux repositories. `sources::oci` has the charts from a registry.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_test_support::http::Server;
use plimsoll_test_support::{Run, Scratch, program};
use serde_json::{Value, json};

const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\n  \
    annotations: {values: {{ toJson .Values | quote }}}\nspec:\n  type: {{ .Values.type }}\n  \
    ports: [{port: {{ required \"a port\" .Values.port | int }}}]\n";
const LOCAL_CHART: &str = "chart: {spec: {chart: ./web, sourceRef: {kind: GitRepository, name: flux-system}}}";

pub fn plimsoll(scratch: &Scratch, line: &str) -> Run {
    scratch.plimsoll(line).with_program(&program("kustomize"))
}

/// `spec` starts on line 5.
pub fn helm_release(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}, namespace: shop}}\n\
         spec:\n  {}\n---\n",
        spec.replace('\n', "\n  ")
    )
}

pub fn web(name: &str, spec: &str) -> String {
    helm_release(name, &format!("{spec}\n{LOCAL_CHART}"))
}

/// `spec` starts on line 7.
fn kustomization(name: &str, path: &str, spec: &str) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: {name}, namespace: shop}}\n\
         spec:\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n  path: ./{path}\n  {}\n---\n",
        spec.replace('\n', "\n  ")
    )
}

fn data(kind: &str, name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: shop}}\n{data}\n")
}

/// The Kustomization `apps` has this `spec`, and the chart `web` has a Service.
pub fn repository(spec: &str, files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".git/HEAD", "").write("clusters/prod/apps.yaml", kustomization("apps", "apps", spec));
    scratch.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    scratch.write("web/templates/all.yaml", SERVICE).write("web/values.yaml", "{type: ClusterIP, port: 80}");
    for (path, text) in files {
        scratch.write(path, text);
    }
    scratch
}

fn object(rendered: &Value, kind: &str, name: &str) -> Value {
    let mut items = rendered["items"].as_array().unwrap().iter();
    items.find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap().clone()
}

#[test]
fn a_helm_release_gets_its_values_and_its_post_renderers() {
    let release = web(
        "a",
        "targetNamespace: sales\nvalues: {port: '${PORT}', host: 'a.${DOMAIN}', size: inline, key: inline}\n\
         valuesFrom:\n- {kind: ConfigMap, name: base}\n- {kind: ConfigMap, name: absent, optional: true}\n\
         - {kind: Secret, name: keys, valuesKey: key, targetPath: key}\n\
         postRenderers:\n- kustomize:\n    images: [{name: nginx, newTag: '2'}]\n    patches:\n\
         \x20   - {target: {kind: Service}, patch: '[{op: add, path: /spec/clusterIP, value: None}]'}\n\
         \x20   - {target: {kind: Absent}, patch: '[{op: remove, path: /spec}]'}\n\
         commonMetadata: {labels: {team: a}}",
    );
    let settings = "postBuild: {substitute: {PORT: '81'}, substituteFrom: [{kind: ConfigMap, name: late}]}\n\
        components: [../extra]";
    let scratch = repository(
        settings,
        &[
            ("apps/a.yaml", &release),
            ("apps/base.yaml", &data("ConfigMap", "base", "data: {values.yaml: '{size: base, tier: base}'}")),
            (
                "extra/kustomization.yaml",
                "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [s.yaml]}",
            ),
            ("extra/s.yaml", &data("Secret", "keys", "stringData: {key: opensesame}")),
            ("clusters/prod/own.yaml", &kustomization("own", "clusters/prod", "")),
            ("clusters/prod/z.yaml", &kustomization("z", "z", "")),
            ("z/late.yaml", &data("ConfigMap", "late", "data: {DOMAIN: example.com, PORT: '1'}")),
            ("web/templates/pod.yaml", &data("Pod", "p", "spec: {containers: [{name: a, image: 'nginx:1'}]}")),
        ],
    );
    let rendered = plimsoll(&scratch, "render -p clusters/prod -o json").ok().never_says("warning").json();
    let service = object(&rendered, "Service", "sales-a");
    let values: Value = serde_json::from_str(service["metadata"]["annotations"]["values"].as_str().unwrap()).unwrap();
    let expected = json!({
        "type": "ClusterIP", "port": 81, "host": "a.example.com", "size": "inline", "tier": "base", "key": "opensesame"
    });
    assert_eq!(values, expected);
    assert_eq!(service["metadata"]["namespace"], "sales");
    assert_eq!(service["metadata"]["labels"]["team"], "a");
    assert_eq!(service["spec"]["clusterIP"], "None");
    assert_eq!(object(&rendered, "Pod", "p")["spec"]["containers"][0]["image"], "nginx:2");
    let printed = plimsoll(&scratch, "project -p clusters/prod -o json").ok().never_says("opensesame").json();
    assert_eq!(Vec::from_iter(printed["releases"].as_object().unwrap().keys()), ["sales-a"]);
}

#[test]
fn a_wrong_value_is_blamed_where_it_was_written() {
    let overlay = "resources: [../base]\nconfigMapGenerator:\n\
        - {name: d, namespace: shop, files: [values.yaml], options: {disableNameSuffixHash: true}}\n\
        patches:\n- path: c.yaml\n- target: {name: e}\n  patch: |\n    \
        - {op: add, path: /spec/values/type, value: Operation}\n";
    let spec = "postBuild: {substitute: {TYPE: Variable}}\npatches:\n- target: {name: f}\n  patch: |\n    \
        apiVersion: helm.toolkit.fluxcd.io/v2\n    kind: HelmRelease\n    metadata: {name: _}\n    \
        spec: {values: {type: Flux}}";
    let from = |name: &str| web(name, &format!("valuesFrom: [{{kind: ConfigMap, name: {name}}}]"));
    let patched = ["c", "e", "f"].map(|name| web(name, "values: {type: NodePort}")).concat();
    let scratch = repository(
        spec,
        &[
            ("base/kustomization.yaml", "resources: [a.yaml, b.yaml, rest.yaml, g.yaml]"),
            ("base/a.yaml", &web("a", "values:\n  type: Plain")),
            ("base/b.yaml", &web("b", "values:\n  type: ${TYPE}")),
            (
                "base/rest.yaml",
                &(patched + &from("d") + &from("g") + &helm_release("h", "chartRef: {kind: OCIRepository, name: x}")),
            ),
            ("base/g.yaml", &data("ConfigMap", "g", "data:\n  values.yaml: |\n    port: 80\n    type: Block")),
            ("apps/kustomization.yaml", overlay),
            ("apps/c.yaml", &helm_release("c", "values: {type: Patch}")),
            ("apps/values.yaml", "port: 80\ntype: File\n"),
        ],
    );
    let places = "base/a.yaml:6:11 base/b.yaml:6:11 apps/c.yaml:5:18 apps/values.yaml:2:7 apps/kustomization.yaml:8:49 \
        clusters/prod/apps.yaml:14:29 base/g.yaml:7:11";
    let output = plimsoll(&scratch, "check -p clusters/prod -o github").exits(1).stdout_has("file=base/a.yaml,line=6");
    let output = places.split_whitespace().fold(output, |output, place| output.stderr_has(&format!("--> {place}")));
    output.stderr_has("no Kustomization brings the OCIRepository shop/x");
}

#[test]
fn no_error_rests_on_an_unknown_value() {
    let spec = "postBuild: {substituteFrom: [{kind: Secret, name: sealed}]}";
    let releases = [
        web("a", "values: {type: '${TYPE}', port: '${PORT}'}"),
        web("b", "values: {port: null}\nvaluesFrom: [{kind: Secret, name: absent}]"),
        web("c", "valuesFrom: [{kind: Secret, name: absent, targetPath: type}]"),
        data("Service", "plain", "spec:\n  ports:\n  - port: ${PORT}"),
    ];
    let sealed = data("Secret", "sealed", "stringData: {TYPE: NodePort, PORT: '8443'}");
    let scratch = repository(spec, &[("apps/all.yaml", &releases.concat()), ("clusters/prod/s.yaml", &sealed)]);
    scratch.tool("age-keygen", "-o key.txt").ok();
    let recipient = scratch.tool("age-keygen", "-y key.txt").ok().stdout;
    let sops = scratch.tool("sops", "--encrypt --in-place --encrypted-regex stringData --age");
    sops.args([recipient.trim(), "clusters/prod/s.yaml"]).ok();

    let output = plimsoll(&scratch, "check -p clusters/prod").ok().stderr_has("shop/sealed cannot be decrypted");
    assert_eq!(output.stderr.matches("shop/absent is not in the repository").count(), 1);
    output.stderr_has("b cannot be rendered without its unknown values");
    let opened = plimsoll(&scratch, "render -p clusters/prod -l name=a").with_program(&program("sops"));
    opened.env("SOPS_AGE_KEY_FILE", scratch.path("key.txt")).ok().stdout_has("port: 8443");

    scratch.write("apps/wrong.yaml", web("d", "values: {type: Wrong, port: '${PORT}'}"));
    plimsoll(&scratch, "check -p clusters/prod").exits(1).stderr_has("--> apps/wrong.yaml:5:18").stderr_has("1 error");
}

#[test]
fn a_crd_from_another_kustomization_needs_depends_on() {
    let crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
        metadata: {name: caches.example.com}\nspec:\n  group: example.com\n  scope: Namespaced\n  \
        names: {kind: Cache, plural: caches}\n  \
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]\n";
    let scratch = repository(
        "",
        &[
            ("clusters/prod/operator.yaml", &kustomization("operator", "operator", "")),
            ("operator/release.yaml", &web("operator", "")),
            ("web/crds/cache.yaml", crd),
            ("apps/cache.yaml", "{apiVersion: example.com/v1, kind: Cache, metadata: {name: a, namespace: shop}}"),
        ],
    );
    let output = plimsoll(&scratch, "check -p clusters/prod").ok().stderr_has("--> apps/cache.yaml:1:");
    let advice = output.stderr.split('`').find(|part| part.starts_with("{name: operator")).unwrap();
    scratch.write("clusters/prod/apps.yaml", kustomization("apps", "apps", &format!("dependsOn: [{advice}]")));
    plimsoll(&scratch, "check -p clusters/prod").ok().stderr_has("no problems");
    scratch.write("clusters/prod/operator.yaml", kustomization("operator", "operator", "dependsOn: [{name: apps}]"));
    plimsoll(&scratch, "check -p clusters/prod").exits(1).stderr_has("[release-cycle]");
}

#[test]
fn a_generated_artifact_is_read_in_place() {
    let generator = "apiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\n\
        metadata: {name: split, namespace: shop}\nspec:\n  \
        sources: [{alias: all, kind: GitRepository, name: flux-system}]\n  \
        artifacts: [{name: apps, copy: [{from: '@all/apps/prod/**', to: '@artifact/prod/'}, \
        {from: '@all/apps/base/', to: '@artifact/base/'}]}]\n";
    let apps =
        kustomization("apps", "prod", "").replace("GitRepository, name: flux-system", "ExternalArtifact, name: apps");
    let files = [
        ("clusters/prod/split.yaml", generator),
        ("clusters/prod/apps.yaml", &apps),
        ("apps/prod/a.yaml", &web("a", "")),
    ];
    plimsoll(&repository("", &files), "render -p clusters/prod -l name=a").ok().stdout_has("kind: Service");
}

#[test]
fn a_diff_hides_what_came_from_a_secret() {
    let secret = data("Secret", "keys", "stringData: {KEY: opensesame}");
    let scratch = repository("postBuild: {substituteFrom: [{kind: Secret, name: keys}]}", &[("apps/s.yaml", &secret)]);
    scratch.write("before.yaml", plimsoll(&scratch, "render -p clusters/prod").ok().stdout);
    scratch.write("apps/a.yaml", web("a", "values: {url: 'db://me:${KEY}@db'}"));
    let output = plimsoll(&scratch, "diff -p clusters/prod --against before.yaml").exits(1);
    output.stdout_has("Service shop/a").never_says("opensesame");
}

#[test]
fn a_diff_takes_another_checkout_or_an_earlier_render() {
    let scratch = repository("", &[("apps/a.yaml", &web("a", "")), ("apps/gone.yaml", &web("gone", ""))]);
    for directory in ["clusters", "apps", "web"] {
        scratch.copy(scratch.path(directory), &format!("base/{directory}"));
    }
    scratch.write("before.yaml", plimsoll(&scratch, "render -p clusters/prod").ok().stdout);
    plimsoll(&scratch, "diff -p clusters/prod --against base").ok();
    scratch.write("apps/a.yaml", web("a", "values: {type: NodePort}")).write("apps/gone.yaml", "");
    for against in ["base", "base/clusters/prod", "before.yaml"] {
        let output = plimsoll(&scratch, &format!("diff -p clusters/prod -o markdown --against {against}")).exits(1);
        output.stdout_has("+   type: NodePort").stdout_has("Service shop/gone");
    }
}

#[test]
fn many_warnings_do_not_push_an_error_out_of_the_comment() {
    let name = "n".repeat(200);
    let unknown =
        (0..50).map(|it| format!("{{apiVersion: a.example.com/v1, kind: K{it}, metadata: {{name: {name}}}}}\n---\n"));
    let scratch = repository("", &[("apps/many.yaml", &String::from_iter(unknown)), ("before.yaml", "")]);
    scratch.write("apps/a.yaml", web("a", "values: {type: Wrong}"));
    let output = plimsoll(&scratch, "diff -p clusters/prod --against before.yaml -o markdown").exits(2);
    output.stdout_has("error[enum]").stdout_has("more lines not shown");
}

#[test]
fn nothing_runs_or_is_fetched_without_the_flag() {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&asked);
    let server = Server::start(move |_| _ = counter.fetch_add(1, Ordering::SeqCst));
    let url = format!("http://{}/a.yaml", server.address);
    let function = "apiVersion: example.com/v1\nkind: Run\nmetadata:\n  name: a\n  annotations:\n    \
        config.kubernetes.io/function: 'exec: {path: ./run}'\n";
    let plugin = format!("{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: a}}, path: '{url}'}}");
    let scratch = repository("", &[("apps/function.yaml", function), ("apps/plugin.yaml", &plugin)]);
    scratch.write("apps/run", format!("#!/bin/sh\ntouch '{}'\n", scratch.path("ran").display()));
    scratch.run("chmod".as_ref(), "+x apps/run").ok();
    let check = |overlay: &str, flag: &str| {
        plimsoll(scratch.write("apps/kustomization.yaml", overlay), &format!("check -p clusters/prod {flag}")).run()
    };
    let remote = [
        format!("resources: ['{url}']"),
        format!("Components: ['{url}.git//a']"),
        format!("patches: [{{path: '{url}'}}]"),
        format!("configMapGenerator: [{{name: a, files: ['a={url}']}}]"),
        format!("openapi: {{path: '{url}'}}"),
        format!("transformers: [\"{plugin}\"]"),
        "transformers: [plugin.yaml]".into(),
    ];
    for overlay in &remote {
        check(overlay, "").stderr_has("[needs-exec]").stderr_has("--allow-exec");
    }
    for overlay in ["generators: [function.yaml]", "helmCharts: [{name: a}]"] {
        check(overlay, "").stderr_has("error[program-failed]");
    }
    assert!(asked.load(Ordering::SeqCst) == 0 && !scratch.path("ran").exists());
    check(&remote[2], "--allow-exec").never_says("needs-exec");
    assert!(asked.load(Ordering::SeqCst) > 0);
}

#[test]
fn a_remote_resource_does_not_hide_the_rest() {
    let overlay = "resources: ['http://127.0.0.1:1/crd.yaml', a.yaml, only]\n";
    let scratch = repository("", &[("apps/kustomization.yaml", overlay), ("apps/a.yaml", &web("a", ""))]);
    scratch.write("apps/only/kustomization.yaml", "resources: ['http://127.0.0.1:1/more.yaml']");
    plimsoll(&scratch, "render -p clusters/prod").ok().stderr_has("warning[needs-exec]").stdout_has("kind: Service");
    scratch.write("apps/patch.yaml", data("ConfigMap", "remote", ""));
    scratch.write("apps/kustomization.yaml", format!("{overlay}patches: [path: patch.yaml]"));
    plimsoll(&scratch, "render -p clusters/prod").exits(2).stderr_has("error[needs-exec]");
}

#[test]
fn another_branch_is_read_in_place_only_if_its_path_is_here() {
    let source = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: team, namespace: shop}, \
        spec: {url: 'https://example.com/fleet', ref: {branch: team}}}";
    let tenant = kustomization("team", "team", "").replace("flux-system", "team");
    let scratch = repository("", &[("apps/source.yaml", source), ("apps/team.yaml", &tenant)]);
    scratch.write(".git/config", "[remote \"origin\"]\nurl = git@example.com:fleet.git\n");
    plimsoll(&scratch, "check -p clusters/prod").ok().stderr_has("shop/team is another repository or branch");
    plimsoll(scratch.write("team/a.yaml", web("a", "")), "render -p clusters/prod").ok().stdout_has("kind: Service");
}

#[test]
fn what_sourceignore_hides_is_not_read() {
    let rules = "# all but\n/*\n!/apps/\n!/clusters\n*.hidden.yaml\ndocs/\napps/**/deep.yaml\n!keep.hidden.yaml\n";
    let scratch = repository("", &[(".sourceignore", rules), ("apps/b/.sourceignore", "/own.yaml")]);
    let files = "a.hidden keep.hidden docs/a b/docs/a b/c/deep deep b/own b/c/own docs".split(' ');
    for (index, file) in files.enumerate() {
        scratch.write(&format!("apps/{file}.yaml"), data("ConfigMap", &format!("n{index}"), ""));
    }
    let rendered = plimsoll(&scratch, "render -p clusters/prod -l name=apps.ks -o json").ok().json();
    let names = rendered["items"].as_array().unwrap().iter().map(|it| it["metadata"]["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(names)), ["n1", "n7", "n8"]);
}

#[test]
fn a_secret_that_one_line_names_in_many_namespaces_is_named_once() {
    let patch = "patches:\n- target: {kind: Kustomization}\n  patch: |\n    \
        - {op: add, path: /spec/postBuild, value: {substituteFrom: [{kind: Secret, name: absent}]}}";
    let children =
        ["a", "b"].map(|it| kustomization(it, "empty", "").replace("namespace: shop", &format!("namespace: {it}")));
    let scratch = repository(patch, &[("apps/all.yaml", &children.concat()), ("empty/a.yaml", "")]);
    let output = plimsoll(&scratch, "check -p clusters/prod").ok();
    assert_eq!(output.stderr.matches("is not in the repository").count(), 1);
}

#[test]
fn what_cannot_be_read_is_named_at_its_line() {
    let scratch = repository("", &[("apps/bad.yaml", "a: [\n")]);
    scratch.write("../outside.yaml", data("ConfigMap", "a", ""));
    for (overlay, message) in [
        ("resources: [.]", "the overlay apps includes itself"),
        ("resources: [absent.yaml]", "--> apps/kustomization.yaml:1:13"),
        ("resources: [../../outside.yaml]", "is outside the repository"),
        ("resources: [bad.yaml]", "--> apps/bad.yaml"),
    ] {
        plimsoll(scratch.write("apps/kustomization.yaml", overlay), "check -p clusters/prod")
            .exits(1)
            .stderr_has(message);
    }
    scratch.write("apps/kustomization.yaml", "resources: [a.yaml]").write("apps/a.yaml", web("a", "valuesFrm: []"));
    plimsoll(&scratch, "check -p clusters/prod").ok().stderr_has("did you mean `valuesFrom`?");
}

#[test]
fn what_kustomize_refuses_is_named_at_its_line() {
    let twice = data("ConfigMap", "a", "data:\n  a: b\n  a: c");
    for (overlay, file, message, place) in [
        ("resources: [a.yaml]", twice.as_str(), "[duplicate-key]", "apps/a.yaml:6:"),
        ("resources: [a.yaml]", "replicas: 2", "with a kind and a name", "apps/a.yaml:1:"),
        ("resources: [a.yaml]\nnamespce: a", "", "did you mean `namespace`?", "apps/kustomization.yaml:2:"),
        ("resources:\n- a.yaml\n- a.yaml", &web("a", ""), "HelmRelease a twice", "apps/kustomization.yaml:3:"),
    ] {
        let scratch = repository("", &[("apps/kustomization.yaml", overlay), ("apps/a.yaml", file)]);
        plimsoll(&scratch, "check -p clusters/prod").exits(1).stderr_has(message).stderr_has(&format!("--> {place}"));
    }
    let scratch = repository("", &[("apps/kustomization.yaml", ""), ("renovate.yaml", "a: b")]);
    for path in [".", "clusters/prod/apps.yaml"] {
        plimsoll(&scratch, &format!("check -p {path}")).run().stderr_has("the --path of `flux bootstrap`");
    }
}

#[test]
fn a_key_of_the_wrong_form_is_not_taken_for_unset() {
    let spec =
        "valuesFrom: {kind: Secret, name: a}\ndependsOn: [b]\ninterval: 5minutes\ninstall: {createNamspace: true}";
    let scratch = repository("interval: 1h30m\ncomponents: ../extra", &[("apps/a.yaml", &web("a", spec))]);
    let output = plimsoll(&scratch, "check -p clusters/prod").exits(1).stderr_has("did you mean `createNamespace`?");
    let keys = ["valuesFrom", "dependsOn", "interval", "components"];
    keys.iter().fold(output, |output, key| output.stderr_has(&format!("{key} must be"))).stderr_has("4 errors");
}

#[test]
fn a_release_that_flux_would_refuse_is_not_passed_over() {
    let right = web("a", "releaseName: b\ninstall: {createNamespace: true, crds: Skip}\nvalues: {port: 81}");
    plimsoll(&repository("", &[("apps/a.yaml", &right)]), "check -p clusters/prod --strict").ok();
    for (written, typed, line, message) in [
        (".io/v2", ".io", 1, "write helm.toolkit.fluxcd.io/v2"),
        ("HelmRelease", "Helmrelease", 2, "write HelmRelease"),
        ("releaseName: b", "releaseName: 1", 5, "releaseName must be text"),
        ("true", "'true'", 6, "createNamespace must be true or false"),
        ("Skip", "skip", 6, "crds must be Skip"),
        ("\n---", "\nvaluesFrom: []\n---", 9, "indent it under `spec`"),
    ] {
        let scratch = repository("", &[("apps/a.yaml", &right.replace(written, typed))]);
        let output = plimsoll(&scratch, "check -p clusters/prod").exits(1);
        output.stderr_has(message).stderr_has(&format!("--> apps/a.yaml:{line}:"));
    }
}

#[test]
fn the_commands_that_work_on_a_cluster_refuse() {
    let scratch = repository("", &[]);
    for command in ["apply", "delete", "status", "diff --save plan"] {
        scratch.plimsoll(&format!("{command} -p clusters/prod")).exits(2).stderr_has("Flux's controllers own");
    }
}
