//! A generated password lasts as long as the data that it opens.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_test_support::{Sandbox, eventually};
use serde_json::json;

use super::{CLAIM, OTHER, claim, installed, kept};

/// The package `p`, whose values can turn off the Secret `db` or its password.
fn package(annotations: &str) -> Sandbox {
    let sandbox = Sandbox::with_controllers();
    sandbox.write("p/package.yaml", "{apiVersion: plimsoll/v1, name: p, version: 1.0.0}");
    sandbox.write("p/values.yaml", "{secret: true, password: true, user: a}");
    let template = "{% if values.secret %}
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations: {ANNOTATIONS}
stringData:
  user: {{ values.user }}
{% if values.password %}
  password: {{ generated_secret() }}
{% endif %}
{% endif %}
";
    sandbox.write("p/templates/all.yaml.j2", template.replace("ANNOTATIONS", annotations) + OTHER);
    sandbox
}

/// Applies the package, and returns the password.
fn apply(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.plimsoll(&format!("apply app p {flags}")).ok();
    let stored = sandbox.get("v1", "Secret", "db")["data"]["password"].clone();
    String::from_utf8(BASE64_STANDARD.decode(stored.as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn a_password_comes_back_from_the_record_unless_it_was_removed_by_hand() {
    let sandbox = package("");
    let first = apply(&sandbox, "");
    sandbox.plimsoll("apply app p --set secret=false").ok();
    assert!(sandbox.find("v1", "Secret", "db").is_none());
    assert_eq!(apply(&sandbox, ""), first);
    sandbox.plimsoll("apply app p --set password=false").ok();
    assert_eq!(apply(&sandbox, ""), first);
    sandbox.delete("v1", "Secret", "db");
    assert_eq!(apply(&sandbox, ""), first);

    sandbox.patch("v1", "Secret", "db", json!({"data": {"password": null}}));
    assert_ne!(apply(&sandbox, ""), first);
}

#[test]
fn a_password_stays_beside_a_claim_even_after_a_delete() {
    let sandbox = package("");
    sandbox.create(claim("data"));
    let first = apply(&sandbox, "");
    for line in ["apply app p --set secret=false", "delete app"] {
        sandbox.plimsoll(line).ok().stderr_has("may need its generated values");
        assert_eq!(apply(&sandbox, "--strict --reset-values"), first);
    }
}

#[test]
fn a_hook_gets_one_real_password() {
    let sandbox = package("helm.sh/hook: 'pre-install,pre-upgrade'");
    let first = apply(&sandbox, "");
    assert!(first.len() == 32 && first.chars().all(|c| c.is_ascii_alphanumeric()), "{first}");
    assert_eq!(sandbox.writes(|| apply(&sandbox, "")), [""; 0]);
    assert_eq!(apply(&sandbox, "--set user=b"), first);
    sandbox.delete("v1", "Secret", "db");
    assert_eq!(apply(&sandbox, "--set user=c"), first);

    sandbox.patch("v1", "Secret", "db", json!({"stringData": {"password": "\u{fdd2}generated_secret:32"}}));
    sandbox.plimsoll("diff app p --set user=c").ok().stderr_has("anyone can guess");
}

#[test]
fn a_delete_warns_of_a_password_that_only_the_record_has() {
    let sandbox = package("");
    let first = apply(&sandbox, "");
    sandbox.plimsoll("apply app p --set password=false").ok();
    sandbox.plimsoll("delete app --dry-run").run().never_says("last copy");
    sandbox.create(claim("data"));
    sandbox.plimsoll("delete app --dry-run").run().stderr_has("the last copy of its generated password");

    apply(&sandbox, "");
    sandbox.plimsoll("delete app").ok().never_says("last copy");
    assert_eq!(apply(&sandbox, ""), first);
}

#[test]
fn any_secret_stays_that_a_workload_uses_with_a_claim() {
    let secret = |name: &str| format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}\n");
    let workload = |kind: &str, name: &str, spec: &str, pod: &str| {
        format!(
            "---\n{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}
              selector: {{matchLabels: {{app: {name}}}}}, template: {{metadata: {{labels: {{app: {name}}}}},
              spec: {{{pod} containers: [{{name: c, image: c, envFrom: [{{secretRef: {{name: {name}}}}}]}}]}}}}}}}}\n"
        )
    };
    let templates = format!("serviceName: db, volumeClaimTemplates: [{}],", claim("data"));
    let workloads = workload("StatefulSet", "db", &templates, "")
        + &workload("Deployment", "files", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: files}}],")
        + &workload("Deployment", "web", "", "");
    let secrets = ["db", "web", "unused"].map(secret).concat();
    let sandbox = installed([workloads.as_str(), &secrets, &secret("files")].concat());
    sandbox.create(claim("files"));
    eventually("the set has its claim", || sandbox.find("v1", CLAIM, "data-db-0").is_some());

    sandbox.write("app.yaml", workloads + &secrets);
    assert_eq!(kept(&sandbox.plimsoll("apply app app.yaml -o json").ok()), ["Secret files"]);
    sandbox.plimsoll("delete app").ok().stderr_has("may need its password");
    assert_eq!(sandbox.names("v1", "Secret"), ["db", "files"]);
    sandbox.plimsoll("apply app app.yaml").ok();
}
