//! `init --project --from-cluster`.

use plimsoll_test_support::Sandbox;

use super::{config_map, encrypted};

#[test]
fn the_project_of_a_cluster_plans_no_change_once_it_has_its_sources() {
    let sandbox = Sandbox::new();
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }} }, data: {password: {{ b64enc .Values.db.password }}, hash: {{ sha256sum .Values.login | b64enc }} } }";
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: my-chart, version: 1.2.3}");
    sandbox.write("chart/values.yaml", "{size: 1, login: none, db: {password: none}}");
    sandbox.write(
        "chart/templates/all.yaml",
        config_map("{{ .Release.Name }} ", r#"size: "{{ .Values.size }}""#) + secret,
    );
    sandbox.tool("helm", "install theirs ./chart --set size=3,db.password=correct-horse").ok();
    sandbox.plimsoll("apply ours ./chart --set size=4,db.password=pin,login=Hashed-1").ok();

    let init = || sandbox.plimsoll("init --project --from-cluster -n $NS");
    let writes = sandbox
        .writes(|| init().ok().stderr_has("warning[unknown-source]").stderr_has("diff --adopt").never_says("horse"));
    assert_eq!(writes, [""; 0]);
    assert_eq!(sandbox.read("values/theirs.yaml"), "db: {}\nsize: 3\n");
    assert_eq!(sandbox.read("values/theirs_secrets.yaml"), "db:\n  password: correct-horse\n");
    assert_eq!(sandbox.read("values/ours_secrets.yaml"), "db:\n  password: pin\nlogin: Hashed-1\n");
    init().exits(2).stderr_has("plimsoll.yaml exists");

    let project = sandbox.read("plimsoll.yaml");
    sandbox.write("plimsoll.yaml", project.replace("package: my-chart\n    version: 1.2.3", "package: ./chart"));
    // The name is the directory's, which other tests have too.
    sandbox.write("plimsoll.yaml", sandbox.read("plimsoll.yaml").replace("name: work", "name: $NS"));
    sandbox.plimsoll("diff -l name=ours").ok();
    sandbox.plimsoll("apply --adopt").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "theirs")["data"]["size"], "3");
    assert_eq!(sandbox.get("v1", "Secret", "theirs")["data"]["password"], "Y29ycmVjdC1ob3JzZQ==");
}

#[test]
fn values_from_an_encrypted_file_are_asked_for_and_never_written() {
    let sandbox = Sandbox::new();
    sandbox.write("app/package.yaml", "{apiVersion: plimsoll/v1, name: app, version: 1.0.0}");
    sandbox.write("app/values.yaml", "password: none\n");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  login: user:{{ values.password }}\n";
    sandbox.write("app/templates/a.yaml.j2", template).tool("age-keygen", "-o key.txt").ok();
    encrypted::encrypt(&sandbox, "opensesame");
    encrypted::plimsoll(&sandbox, "apply app app -f secret.yaml").ok();
    encrypted::plimsoll(&sandbox, "diff app app -f secret.yaml --save plan").exits(2).stderr_has("error[plan-key]");

    let init = sandbox.plimsoll("init --project --from-cluster -n $NS").ok().never_says("sesame");
    init.stderr_has("copy that file to values/app.sops.yaml");
    assert!(!sandbox.path("values").exists() && !sandbox.read("plimsoll.yaml").contains("sesame"));
    sandbox.plimsoll("diff").exits(2).stderr_has("values/app.sops.yaml");
    sandbox.copy(sandbox.path("secret.yaml"), "values/app.sops.yaml");
    encrypted::plimsoll(&sandbox, "diff").ok();
}
