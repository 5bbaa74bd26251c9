//! Fields that the server works out from others follow the manifest.

use serde_json::json;

use super::{deployment, installed};

#[test]
fn a_service_account_changes_and_goes_under_either_of_its_names() {
    let with = |account: &str| deployment("web", "", "").replace("{containers:", &format!("{{{account} containers:"));
    let sandbox = installed(with("serviceAccountName: first,"));
    for (account, stored) in [
        ("", json!(null)),
        ("serviceAccount: second,", json!("second")),
        ("serviceAccount: third,", json!("third")),
        ("serviceAccountName: '',", json!(null)),
    ] {
        let output = sandbox.write("app.yaml", with(account)).plimsoll("apply app app.yaml --strict").ok();
        let pod = &sandbox.get("apps/v1", "Deployment", "web")["spec"]["template"]["spec"];
        assert_eq!(pod["serviceAccountName"], stored, "{account}: {}", output.stderr);
        sandbox.plimsoll("diff app app.yaml").ok();
    }
}

#[test]
fn a_network_policy_enforces_the_rules_that_it_has_unless_someone_chose_its_types() {
    let policy = |rules: &str| {
        format!(
            "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: p}}, spec: {{podSelector: {{}}, {rules}}}}}"
        )
    };
    let sandbox = installed(policy(""));
    let types_after = |rules: &str| {
        sandbox.write("app.yaml", policy(rules)).plimsoll("apply app app.yaml").ok();
        sandbox.get("networking.k8s.io/v1", "NetworkPolicy", "p")["spec"]["policyTypes"].clone()
    };
    assert_eq!(types_after("egress: [{}]"), json!(["Ingress", "Egress"]));
    assert_eq!(types_after(""), json!(["Ingress"]));
    sandbox.patch("networking.k8s.io/v1", "NetworkPolicy", "p", json!({"spec": {"policyTypes": ["Egress"]}}));
    assert_eq!(types_after("egress: [{}]"), json!(["Egress"]));
}
