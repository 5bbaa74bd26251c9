//! A generated password lasts as long as the data that it opens.

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_test_support::Sandbox;
use serde_json::json;

use super::{OTHER, claim};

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
        assert_eq!(apply(&sandbox, "--strict"), first);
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
