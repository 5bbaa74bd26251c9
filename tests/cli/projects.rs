//! Projects, where a snapshot cannot show enough.

use plimsoll_test_support::{Sandbox, Scratch};

const HEADING: &str = "apiVersion: plimsoll/v1\nkind: Project\nname: platform\nreleases:\n";
const CHART: &str = "{apiVersion: v2, name: app, version: 1.2.3}";

fn job(name: &str, hook: &str) -> String {
    format!(
        "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, annotations: {{{hook}}}}}, spec: {{template: \
         {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}\n"
    )
}

#[test]
fn for_argocd_hooks_stay_with_their_release() {
    let scratch = Scratch::new();
    for name in ["first", "second"] {
        let jobs = [("pre", "helm.sh/hook: pre-install"), ("main", ""), ("post", "helm.sh/hook: post-install")];
        let jobs = jobs.map(|(job_name, hook)| job(&format!("{name}-{job_name}"), hook));
        scratch.write(&format!("{name}/Chart.yaml"), CHART).write(&format!("{name}/templates/a.yaml"), jobs.concat());
    }
    scratch
        .write("plimsoll.yaml", format!("{HEADING}  b: {{package: ./second, needs: [a]}}\n  a: {{package: ./first}}"));
    let list = scratch.plimsoll("render --for argocd -o json").ok().json();
    let place = |name: &str| {
        let job = list["items"].as_array().unwrap().iter().find(|it| it["metadata"]["name"] == name).unwrap();
        ["hook", "sync-wave"].map(|key| job["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")].as_str())
    };
    assert_eq!(place("first-pre"), [None, None]);
    assert_eq!(place("first-main"), [None, Some("0")]);
    assert_eq!(place("first-post"), [Some("Sync"), Some("1")]);
    assert_eq!(place("second-pre"), [Some("Sync"), Some("99")]);
    assert_eq!(place("second-main"), [None, Some("100")]);
    assert_eq!(place("second-post"), [None, None]);
}

/// Each of the two releases uses the other's kind.
#[test]
fn for_flux_a_crd_that_is_needed_early_waits_for_nothing() {
    let scratch = Scratch::new();
    for (own, other) in [("a", "b"), ("b", "a")] {
        let manifests = format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: things.{own}.example.com}}\n\
             spec: {{group: {own}.example.com, scope: Cluster, names: {{kind: Thing, plural: things}}, versions: \
             [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}\n---\n\
             {{apiVersion: {other}.example.com/v1, kind: Thing, metadata: {{name: {own}}}}}"
        );
        scratch.write(&format!("{own}.yaml"), manifests);
    }
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: a.yaml}}\n  b: {{package: b.yaml, needs: [a]}}"));
    scratch.plimsoll("render --for flux --output-dir out").ok();
    let waits = |release: &str, stage: &str| {
        let name = format!("kustomization_kustomize.toolkit.fluxcd.io_flux-system_default.{release}.{stage}.yaml");
        let text = scratch.read(&format!("out/{release}/{name}"));
        Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("  - name: default.")).map(String::from))
    };
    assert_eq!(waits("b", "crds"), [""; 0]);
    assert_eq!(waits("a", "crds"), ["b.crds"]);
    assert_eq!(waits("a", "configuration"), ["a.crds"]);
    assert_eq!(waits("b", "configuration"), ["b.crds", "a.configuration"]);

    let stream = scratch.plimsoll("render -o json").ok().json();
    let names = stream["items"].as_array().unwrap().iter().map(|it| it["metadata"]["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names), ["things.b.example.com", "things.a.example.com", "a", "b"]);
}

/// The second CRD is rendered only because of the first, and the name that is asked about is computed.
#[test]
fn a_chart_sees_a_kind_that_depends_on_another() {
    let scratch = Scratch::new();
    let template = r#"{{ if or (not .Values.after) (.Capabilities.APIVersions.Has (print .Values.after ".example.com/v1")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.{{ .Release.Name }}.example.com}
spec: {group: {{ .Release.Name }}.example.com, scope: Cluster, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}
{{ end }}"#;
    scratch.write("app/Chart.yaml", CHART).write("app/templates/a.yaml", template);
    let releases = [("c", "b"), ("b", "a"), ("a", "''"), ("d", "d")];
    let releases =
        releases.map(|(name, after)| format!("  {name}: {{package: ./app, values: [{{after: {after}}}]}}\n"));
    scratch.write("plimsoll.yaml", format!("{HEADING}{}", releases.concat()));
    scratch.plimsoll("render").ok().stdout_has("things.c.example.com").never_says("things.d.example.com");
}

/// A chart that brings the CRD `things.GROUP.example.com` if `condition` holds.
fn conditional_crd(scratch: &Scratch, chart: &str, group: &str, condition: &str) {
    let crd = format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: things.{group}.example.com}}, \
         spec: {{group: {group}.example.com, scope: Cluster, names: {{kind: Thing, plural: things}}, versions: \
         [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}}}"
    );
    scratch.write(&format!("{chart}/Chart.yaml"), CHART);
    scratch.write(&format!("{chart}/templates/a.yaml"), format!("{{{{ if {condition} }}}}\n{crd}\n{{{{ end }}}}"));
}

#[test]
fn a_chart_is_rendered_again_only_if_an_answer_changes() {
    let scratch = Scratch::new();
    conditional_crd(&scratch, "b", "b", r#"not (.Capabilities.APIVersions.Has "none/v1")"#);
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: ./a}}\n  b: {{package: ./b}}"));
    for (condition, renders) in [
        (r#"not (.Capabilities.APIVersions.Has (print "other.example.com" "/v1"))"#, 2),
        (r#"not (.Capabilities.APIVersions.Has "b.example.com/v1/Other")"#, 2),
        (r#".Capabilities.APIVersions.Has (print "b.example.com" "/v1/Thing")"#, 3),
        (r#"has "b.example.com/v1" .Capabilities.APIVersions"#, 3),
        (r#"contains "b.example.com" (toJson .Capabilities)"#, 3),
    ] {
        conditional_crd(&scratch, "a", "a", condition);
        let run = scratch.plimsoll("render --debug").ok();
        assert!(run.stdout.contains("things.a.example.com"), "{condition}");
        assert_eq!(run.stderr.matches("rendered revision").count(), renders, "{condition}");
    }
}

#[test]
fn of_two_charts_that_each_supply_a_missing_crd_the_first_does() {
    let scratch = Scratch::new();
    conditional_crd(&scratch, "app", "shared", r#"not (.Capabilities.APIVersions.Has "shared.example.com/v1")"#);
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: ./app}}\n  b: {{package: ./app}}"));
    scratch.plimsoll("render").ok().stdout_has("# Release: a").never_says("# Release: b");
}

#[test]
fn the_namespace_of_one_release_admits_the_pods_of_another() {
    let scratch = Scratch::new();
    let namespace = "{name: shop, labels: {pod-security.kubernetes.io/enforce: baseline}}";
    scratch.write("namespace.yaml", format!("{{apiVersion: v1, kind: Namespace, metadata: {namespace}}}"));
    let spec = "{hostNetwork: true, containers: [{name: a, image: a}]}";
    scratch.write("pod.yaml", format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {spec}}}"));
    let pods = "  shop: {package: pod.yaml, namespace: shop}\n  agent: {package: pod.yaml, namespace: system}";
    scratch.write("plimsoll.yaml", format!("{HEADING}  base: {{package: namespace.yaml}}\n{pods}"));
    scratch.plimsoll("check").exits(1).stderr_has("in the release shop").never_says("in the release agent");
}

#[test]
fn an_inline_number_reaches_a_chart_as_one_from_a_file_does() {
    let scratch = Scratch::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {a: {{ kindOf .Values.size }} }}";
    scratch.write("app/Chart.yaml", CHART).write("app/templates/a.yaml", template);
    scratch.write("v.yaml", "size: 1").write("v.j2", "size: {{ 1 }}");
    let releases = [("a", "v.yaml"), ("b", "v.j2"), ("c", "{size: 1}")];
    let releases = releases.map(|(name, values)| format!("  {name}: {{package: ./app, values: [{values}]}}\n"));
    scratch.write("plimsoll.yaml", format!("{HEADING}{}", releases.concat()));
    assert_eq!(scratch.plimsoll("render").ok().stdout.matches("a: float64").count(), 3);
}

/// Releases are rendered on threads with smaller stacks than a single release gets.
#[test]
fn endless_recursion_is_an_error_on_any_thread() {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", CHART);
    scratch.write("app/templates/a.yaml", r#"{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}"#);
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: ./app}}\n  b: {{package: ./app}}"));
    scratch.plimsoll("render").exits(2).stderr_has("in the release a").stderr_has("in the release b");
}

#[test]
fn the_printed_project_has_no_login() {
    let scratch = Scratch::new();
    let releases = "  a: {package: x, repo: 'https://bob:sesame@example.com/charts', set: ['db=pg://u:sesame@db']}\n  \
        b: {package: 'git+https://sesame@example.com/r', values: [{db: 'redis://:sesame@cache'}]}\n  \
        c: {package: 'git+ssh://git@example.com/r'}";
    scratch.write("plimsoll.yaml", format!("{HEADING}{releases}"));
    for command in ["project", "project -o json"] {
        scratch.plimsoll(command).ok().never_says("sesame").stdout_has("@example.com/charts").stdout_has("ssh://git@");
    }
}

#[test]
fn a_comment_names_its_environment() {
    let scratch = Scratch::new();
    let environments = "environments: {staging: {}, prod: {context: east}}";
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: a.yaml}}\n{environments}"));
    scratch.write("a.yaml", job("a", "")).plimsoll("render --all-environments --output-dir out").ok();
    let diff = || scratch.plimsoll("diff -e prod --against out/prod -o markdown");
    let heading = "for environment <code>prod</code> on context <code>east</code>";
    diff().ok().stdout_has(heading);
    scratch.write("a.yaml", "[");
    diff().exits(2).stdout_has(heading);
}

#[test]
fn devel_yields_to_a_version() {
    let scratch = Scratch::new();
    let releases = "  a: {package: 'oci://example.com/a'}\n  b: {package: 'oci://example.com/b', version: 1.0.0}";
    scratch.write("plimsoll.yaml", format!("{HEADING}{releases}\ndefaults: {{devel: true}}"));
    let project = scratch.plimsoll("project -o json").ok().json();
    assert_eq!(["a", "b"].map(|key| project["releases"][key]["version"].clone()), [">0.0.0-0", "1.0.0"]);
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: a.yaml, devel: true}}"));
    scratch.write("a.yaml", job("a", "")).plimsoll("render --strict").ok();
}

#[test]
fn a_release_can_describe_its_revisions_and_reset_its_values() {
    let sandbox = Sandbox::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '{{ .Values.size }}'}}";
    sandbox.write("app/Chart.yaml", CHART).write("app/values.yaml", "size: 1").write("app/templates/a.yaml", template);
    let apply = |keys: &str| {
        let heading = HEADING.replace("platform", "$NS");
        sandbox.write("plimsoll.yaml", format!("{heading}  a: {{package: ./app, {keys}}}")).plimsoll("apply").ok()
    };
    apply("set: [size=2], description: the first");
    sandbox.plimsoll("history a").ok().stdout_has("the first");
    apply("resetValues: true, reuseValues: true").never_says("warning");
    assert_eq!(sandbox.get("v1", "ConfigMap", "a")["data"]["a"], "1");
}

#[test]
fn a_mistake_that_a_selected_release_has_too_is_no_warning_about_the_others() {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", CHART).write("bad.yaml", "rules: 1");
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: ./app}}\n  b: {{package: ./app}}"));
    for flag in ["--rules missing.yaml", "--rules bad.yaml", "--schemas missing.yaml"] {
        let failed = scratch.plimsoll(&format!("render -l name=a {flag}")).exits(2);
        failed.stderr_has(flag.split_once(' ').unwrap().1).never_says("not-lent");
    }
    scratch.write("plimsoll.yaml", format!("{HEADING}  a: {{package: ./app}}\n  b: {{package: ./gone}}"));
    scratch.plimsoll("render -l name=a --rules missing.yaml").exits(2).stderr_has("not-lent");
}

#[test]
fn a_project_file_that_ends_in_yml_is_pointed_out() {
    let scratch = Scratch::new();
    for directory in [".", "infra"] {
        scratch.write(&format!("{directory}/app/Chart.yaml"), CHART);
        scratch.write(&format!("{directory}/plimsoll.yml"), format!("{HEADING}  a: {{package: ./app}}"));
    }
    for (flags, file) in [("", "plimsoll.yml"), ("-p .", "plimsoll.yml"), ("-p infra", "infra/plimsoll.yml")] {
        let advice = format!("rename {file} to plimsoll.yaml, or pass `-p {file}`");
        scratch.plimsoll(&format!("project {flags}")).exits(2).stderr_has(&advice);
        scratch.plimsoll(&format!("project -p {file}")).ok().stdout_has("platform");
    }
}
