//! `plimsoll check`, and the same checks inside `render`.

use plimsoll_test_support::{Scratch, repository, shared};
use serde_json::Value;

const WIDGET: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n";

fn with_widget_crd() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(repository("crates/check/src/tests/widgets.yaml"), "crds/widgets.yaml");
    scratch
}

fn with_code(report: &Value, code: &str) -> Value {
    let found = report["diagnostics"].as_array().unwrap().iter().find(|found| found["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {report:#}")).clone()
}

#[test]
fn a_crd_among_the_input_is_the_schema_of_its_objects() {
    let scratch = with_widget_crd();
    scratch.write("w.yaml", format!("{WIDGET}spec:\n  size: Small\n  ports:\n    - {{port: 80, nmae: web}}\n"));
    let found = with_code(&scratch.plimsoll("check . -o json").exits(1).json(), "unknown-field");
    assert_eq!((&found["line"], &found["column"]), (&7.into(), &18.into()));
    assert_eq!(found["field"], "spec.ports[0].nmae");
    assert_eq!(found["help"], "did you mean `name`?");

    assert_eq!(scratch.plimsoll("check w.yaml -o json").ok().codes(), ["no-schema"]);
    scratch.plimsoll("check w.yaml --strict").exits(1);
}

#[test]
fn earlier_manifests_bring_transition_rules_into_play() {
    let scratch = with_widget_crd();
    scratch.write("old.yaml", format!("{WIDGET}spec: {{size: Small, owner: a}}\n"));
    scratch.write("new.yaml", format!("{WIDGET}spec: {{size: Small, owner: b}}\n"));
    scratch.plimsoll("check new.yaml --schemas crds").ok();
    scratch.plimsoll("check new.yaml --schemas crds --against old.yaml").exits(1).stderr_has("is immutable");
}

#[test]
fn package_rules_see_defaults_and_blame_the_value() {
    let scratch = with_widget_crd();
    let rule = "{group: example.com, kind: Widget, rule: self.spec.least < self.spec.most - 1, message: leave room, fieldPath: .spec.most}";
    scratch.write("package.yaml", format!("apiVersion: plimsoll/v1\nname: p\nversion: 1.0.0\nrules: [{rule}]\n"));
    scratch.write("values.yaml", "spec: {size: Small, most: 4}\n");
    scratch.write("templates/w.yaml.j2", format!("{WIDGET}spec: {{{{ values.spec }}}}\n"));
    scratch.write("prod.yaml", "spec:\n  most: 2\n");
    scratch.plimsoll("render .").ok();
    scratch.plimsoll("render . -f prod.yaml").exits(2).stderr_has("error[package-rule]").stderr_has("prod.yaml:2:9");
    scratch.plimsoll("render . -f prod.yaml --no-check").ok();
}

#[test]
fn a_secrets_line_is_not_shown() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: 'pw!'}\nstringdata: {b: hush}\n";
    let output = Scratch::new().plimsoll("check -").stdin(secret).exits(1);
    output.stderr_has("data.a must be base64").stderr_has("`stringData`?").never_says("pw!").never_says("hush");
}

#[test]
fn the_jobset_rule_is_refused_only_by_older_servers() {
    let Some(directory) = shared("upstream/jobset/bfdd9ea4a") else { return };
    let scratch = Scratch::new();
    scratch.copy(directory.join("jobset.x-k8s.io_jobsets.yaml"), "crd.yaml");
    let line =
        scratch.read("crd.yaml").lines().position(|line| line.contains("has(t.metadata.namespace)")).unwrap() + 1;

    let report = scratch.plimsoll("check crd.yaml --kube-version 1.31 -o json").exits(1).json();
    let found = with_code(&report, "needs-newer-server");
    assert_eq!(found["line"], line);
    assert!(found["help"].as_str().unwrap().contains("__namespace__"));
    scratch.plimsoll("check crd.yaml --kube-version 1.34").ok().never_says("needs-newer-server");
    scratch.plimsoll("check crd.yaml").ok().stderr_has("needs Kubernetes 1.32");
}

#[test]
fn a_pasted_machine_health_check_is_explained() {
    let Some(directory) = shared("upstream/machine-health-check") else { return };
    let scratch = Scratch::new();
    scratch.copy(directory, "crds").write(
        "mhc.yaml",
        "apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: mhc1, nodeStartupTimeout: 10m}
spec:
  selector: {}
  maxUnhealthy: 2
  unhealthyConditions: [{type: Ready, status: 'False', timeout: '3'}]
",
    );
    let check = |crd| scratch.plimsoll(&format!("check mhc.yaml --schemas crds/{crd}")).exits(1);
    check("d9d06ffb4")
        .stderr_has("`nodeStartupTimeout` belongs under spec")
        .stderr_has("warning[apply-refuses]")
        .stderr_has("warning[missing-unit]");
    check("af2f3fc4d").stderr_has("error[pattern]").stderr_has("add a unit: write 3s, 3m or 3h");
}
