//! The budget of a whole run. The tests lower it, so as not to spend a real one.

use plimsoll_test_support::{Sandbox, Scratch};

const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";
const PACKAGE: &str = "{apiVersion: plimsoll/v1, name: app, version: 1.0.0}";
const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
/// About 500,000 steps and 2 MiB.
const LOWERED: &str = "0.001";

fn project(releases: usize) -> String {
    let releases: String = (0..releases).map(|n| format!("  r{n}: {{package: ./app, namespace: n{n}}}\n")).collect();
    format!("apiVersion: plimsoll/v1\nkind: Project\nname: many\nreleases:\n{releases}")
}

/// The run is refused with one error, and the error's advice works.
#[track_caller]
fn adds_up(scratch: &Scratch, line: &str, reason: &str) {
    let refused = scratch.plimsoll(line).env("PLIMSOLL_BUDGET", LOWERED).exits(2);
    let refused = refused.stderr_has("the run as a whole is too large").stderr_has(reason);
    assert_eq!((refused.stderr.matches("error[").count(), refused.stdout.as_str()), (1, ""), "{refused}");
    scratch.plimsoll(line).env("PLIMSOLL_BUDGET", "10").ok();
}

#[test]
fn releases_that_each_fit_add_up() {
    let numbers = format!("spec: [{}]", "1,".repeat(8000));
    let widget = format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: a}}\n{numbers}");
    for (manifest, template, text, reason) in [
        (
            ("Chart.yaml", CHART),
            "a.yaml",
            format!("{CONFIG_MAP}{{{{ $_ := repeat 3000 (repeat 1000 \"x\") }}}}"),
            "steps",
        ),
        (("package.yaml", PACKAGE), "a.yaml.j2", format!("{CONFIG_MAP}{{% set s = 'x' * 6000000 %}}"), "steps"),
        (("Chart.yaml", CHART), "a.yaml", widget, "MiB"),
    ] {
        let scratch = Scratch::new();
        scratch.write(&format!("app/{}", manifest.0), manifest.1).write(&format!("app/templates/{template}"), text);
        scratch.write("plimsoll.yaml", project(2)).plimsoll("render").env("PLIMSOLL_BUDGET", LOWERED).ok();
        adds_up(scratch.write("plimsoll.yaml", project(12)), "render", reason);
    }
}

#[test]
fn the_rules_of_objects_that_each_fit_add_up() {
    let list = "{type: array, maxItems: 200, items: {type: integer}, \
        x-kubernetes-validations: [{rule: 'self.all(a, self.all(b, a <= b))'}]}";
    let crd = format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: things.example.com}}, \
         spec: {{group: example.com, scope: Cluster, names: {{kind: Thing, plural: things}}, versions: [{{name: v1, \
         served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {list}}}}}}}}}]}}}}\n"
    );
    let spec = "1,".repeat(100);
    let thing =
        |n| format!("---\n{{apiVersion: example.com/v1, kind: Thing, metadata: {{name: t{n}}}, spec: [{spec}]}}\n");
    let things = |count: usize| (0..count).map(thing).fold(crd.clone(), |all, thing| all + &thing);
    let scratch = Scratch::new();
    scratch.write("all.yaml", things(1)).plimsoll("check all.yaml").env("PLIMSOLL_BUDGET", LOWERED).ok();
    adds_up(scratch.write("all.yaml", things(30)), "check all.yaml", "steps");
}

#[test]
fn an_apply_that_is_too_large_writes_nothing() {
    let sandbox = Sandbox::new();
    let template = format!("{CONFIG_MAP}{{{{ $_ := repeat 30000 (repeat 1000 \"x\") }}}}");
    sandbox.write("app/Chart.yaml", CHART).write("app/templates/a.yaml", template);
    let refused = sandbox.plimsoll("apply r app").env("PLIMSOLL_BUDGET", LOWERED).exits(2);
    refused.stderr_has("the run as a whole is too large").stderr_has("Nothing was written");
    sandbox.plimsoll("diff r app").exits(1).stdout_has("create ConfigMap");
}

#[test]
fn the_factor_is_a_positive_number() {
    let scratch = Scratch::new();
    for factor in ["much", "0", "-1", "NaN"] {
        let run = scratch.plimsoll("render builtin:awx").env("PLIMSOLL_BUDGET", factor).exits(2);
        run.stderr_has("PLIMSOLL_BUDGET must be a number above 0");
    }
}
