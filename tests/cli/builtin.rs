//! The built-in packages, with no cluster and no CRD at hand.

use plimsoll_test_support::{Output, Sandbox, Scratch, repository, shared};
use serde_json::{Value, json};

fn render(package: &str, values: &str) -> Output {
    Scratch::new()
        .write("values.yaml", values)
        .plimsoll(&format!("render demo builtin:{package} -f values.yaml -o json"))
        .run()
}

#[track_caller]
fn objects(package: &str, values: &str) -> Vec<Value> {
    render(package, values).exits(0).json()["items"].as_array().unwrap().clone()
}

#[track_caller]
fn named<'a>(objects: &'a [Value], name: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["metadata"]["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {objects:#?}"))
}

#[test]
fn the_commented_values_of_each_package_render() {
    for (package, count) in [("machine-health-check", 1), ("node-health-check", 1), ("descheduler", 2), ("jobset", 2)] {
        let defaults = std::fs::read_to_string(repository("templates").join(package).join("values.yaml")).unwrap();
        let example = defaults.replace("\n#  ", "\n  ").replace(": {}\n", ":\n").replace(": []\n", ":\n");
        assert_eq!(objects(package, &example).len(), count, "{package}");
    }
}

#[test]
fn every_pin_is_a_credited_upstream_file() {
    let Some(sources) = shared("upstream/SOURCES.tsv") else { return };
    let sources = std::fs::read_to_string(sources).unwrap();
    for package in ["awx", "machine-health-check", "node-health-check", "descheduler", "jobset"] {
        let text = std::fs::read_to_string(repository("templates").join(package).join("package.yaml")).unwrap();
        let is_pinned = |row: &&str| {
            let row: Vec<_> = row.split('\t').collect();
            text.contains(&format!(
                "{}/{}/{}\n    sha256: {}",
                row[1].trim_start_matches("https://github.com"),
                row[2],
                row[3],
                row[4]
            ))
        };
        assert_eq!(sources.lines().filter(is_pinned).count(), text.matches("- url:").count(), "{text}");
    }
}

#[test]
fn awx_keeps_passwords_as_typed_and_warns_of_a_missing_one() {
    let values = |password| format!("AWX: {{enabled: true, postgres: {{enabled: true, host: db, {password}}}}}");
    for (typed, expected) in [("'p@ss #1'", "p@ss #1"), ("0123", "0123"), ("1.10", "1.10"), ("no", "no")] {
        let objects = objects("awx", &values(format!("password: {typed}")));
        let data = &named(&objects, "awx-postgres-configuration")["stringData"];
        assert_eq!(json!([data["password"], data["port"], data["type"]]), json!([expected, "5432", "unmanaged"]));
        assert_eq!(
            named(&objects, "awx")["spec"],
            json!({"postgres_configuration_secret": "awx-postgres-configuration"})
        );
    }
    render("awx", &values(String::new())).exits(0).stderr_has("has no password").never_says("\"password\"");
    assert_eq!(objects("awx", "{}").len(), 4);
    assert_eq!(objects("awx", "{operator: {enabled: false}, AWX: {enabled: true}}")[0]["spec"], json!({}));
}

#[test]
fn awx_makes_and_names_each_custom_secret() {
    let objects = objects(
        "awx",
        "operator: {enabled: false}
AWX: {enabled: true, name: x, spec: {admin_password_secret: from-spec}}
customSecrets:
  enabled: true
  admin: {enabled: true, secretName: ignored, password: a}
  secretKey: {enabled: true, secretName: chosen, key: 1e3}
  ingressTls: {enabled: true, key: k, certificate: c}
  routeTls: {enabled: false, key: k, certificate: c}
  ldapCacert: {enabled: true, crt: l}
  bundleCacert: {enabled: true, crt: b}
  ldap: {enabled: true, password: p}
  eePullCredentials: {enabled: true, url: u, username: me, password: p, sslVerify: false}
  cpPullCredentials: {enabled: true, dockerconfig: {registry: r.example.com, username: me, password: p}}",
    );
    let secrets = objects.iter().filter(|object| object["kind"] == "Secret");
    let mut data: Value =
        secrets.map(|it| (it["metadata"]["name"].as_str().unwrap(), it["stringData"].clone())).collect();
    let docker = &mut data["x-cp-pull-credentials"][".dockerconfigjson"];
    *docker = serde_json::from_str(docker.as_str().unwrap()).unwrap();
    let login = json!({"username": "me", "password": "p", "auth": "bWU6cA=="});
    let expected = json!({
        "from-spec": {"password": "a"},
        "chosen": {"secret_key": "1e3"},
        "x-ingress-tls": {"tls.key": "k", "tls.crt": "c"},
        "x-custom-certs": {"ldap-ca.crt": "l", "bundle-ca.crt": "b"},
        "x-ldap-password": {"ldap-password": "p"},
        "x-ee-pull-credentials": {"url": "u", "username": "me", "password": "p", "ssl_verify": "false"},
        "x-cp-pull-credentials": {".dockerconfigjson": {"auths": {"r.example.com": login}}},
    });
    assert_eq!(data, expected);
    let spec = json!({
        "admin_password_secret": "from-spec",
        "secret_key_secret": "chosen",
        "ingress_tls_secret": "x-ingress-tls",
        "ldap_cacert_secret": "x-custom-certs",
        "bundle_cacert_secret": "x-custom-certs",
        "ldap_password_secret": "x-ldap-password",
        "ee_pull_credentials_secret": "x-ee-pull-credentials",
        "image_pull_secrets": ["x-cp-pull-credentials"],
    });
    assert_eq!(named(&objects, "x")["spec"], spec);
    render("awx", "customSecrets: {enabled: true, admin: {enabled: true}}").exits(2).stderr_has("password");
}

#[test]
fn a_machine_health_check_needs_units_and_keeps_an_empty_selector() {
    let values = |timeout| {
        format!(
            "checks:\n  a:\n    selector: {{}}\n    unhealthyConditions: [{{type: Ready, status: False, timeout: {timeout}}}]"
        )
    };
    let spec = json!({"selector": {}, "unhealthyConditions": [{"type": "Ready", "status": "False", "timeout": "3h"}]});
    assert_eq!(objects("machine-health-check", &values("3h"))[0]["spec"], spec);
    render("machine-health-check", &values("3h")).stderr_has("warning");
    for timeout in ["3", "'3'", "1h30"] {
        let output = render("machine-health-check", &values(timeout)).exits(2).stderr_has("values.yaml:4");
        assert_eq!(output.stderr.matches("add a unit").count(), 1, "{output}");
    }
    render("machine-health-check", "checks: {a: {metadata: {nodeStartupTimeout: 10m}}}")
        .exits(2)
        .stderr_has("up one level");
}

#[test]
fn a_node_health_check_obeys_the_operators_webhook() {
    let valid = "selector: {matchLabels: {a: b}}, remediationTemplate: {name: t}";
    let values = |spec: String| format!("checks: {{a: {{{spec}}}}}");
    for (given, expected) in
        [("", json!(["51%", null])), ("maxUnhealthy: 0", json!([null, 0])), ("minHealthy: 0", json!([0, null]))]
    {
        let spec = &objects("node-health-check", &values(format!("{valid}, {given}")))[0]["spec"];
        assert_eq!(json!([spec["minHealthy"], spec["maxUnhealthy"]]), expected);
    }
    for key in ["minHealthy", "maxUnhealthy"] {
        let with = |limit| render("node-health-check", &values(format!("{valid}, {key}: {limit}"))).exits(0);
        with("'1'").stderr_has("remove the quotes");
        ["1", "'1%'"].into_iter().for_each(|limit| _ = with(limit).never_says("package-rule"));
    }
    let escalating = "escalatingRemediations: [{remediationTemplate: {name: t}, order: 1, timeout: 1m}]";
    for (spec, message) in [
        (format!("{valid}, minHealthy: 1, maxUnhealthy: 1"), "exactly one of minHealthy"),
        (format!("{valid}, {escalating}"), "exactly one of remediationTemplate"),
        ("selector: {matchLabels: {a: b}}, minHealthy: 1".into(), "exactly one of remediationTemplate"),
        (format!("selector: {{}}, {escalating}"), "may not be empty"),
    ] {
        render("node-health-check", &values(spec)).exits(2).stderr_has(message).stderr_has("values.yaml:1");
    }
}

const STRATEGIES: &str = "
strategies:
  - name: duplicates
  - name: RemovePodsViolatingNodeAffinity
  - name: LowNodeUtilization
    params:
      - {name: cputhreshold, value: '10'}
      - {name: memoryThreshold, value: 20}
      - {name: cputargetthreshold, value: '50'}
      - {name: nodes, value: '0'}
  - name: removepodshavingtoomanyrestarts
    params: [{name: podRestartThreshold, value: '100'}, {name: includingInitContainers, value: 'false'}]
";

#[test]
fn the_descheduler_policy_has_no_empty_map_in_either_format() {
    let policy = |version| {
        objects("descheduler", &format!("policyVersion: {version}{STRATEGIES}"))[0]["data"]["policy.yaml"].clone()
    };
    insta::assert_snapshot!(policy("v1alpha1").as_str().unwrap(), @"
    apiVersion: descheduler/v1alpha1
    kind: DeschedulerPolicy
    strategies:
      RemoveDuplicates:
        enabled: true
      RemovePodsViolatingNodeAffinity:
        enabled: true
        params:
          nodeAffinityType:
          - requiredDuringSchedulingIgnoredDuringExecution
      LowNodeUtilization:
        enabled: true
        params:
          nodeResourceUtilizationThresholds:
            thresholds:
              cpu: 10
              memory: 20
            targetThresholds:
              cpu: 50
            numberOfNodes: 0
      RemovePodsHavingTooManyRestarts:
        enabled: true
        params:
          podsHavingTooManyRestarts:
            podRestartThreshold: 100
            includingInitContainers: false
    ");
    insta::assert_snapshot!(policy("v1alpha2").as_str().unwrap(), @"
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    profiles:
    - name: default
      pluginConfig:
      - name: RemoveDuplicates
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType:
          - requiredDuringSchedulingIgnoredDuringExecution
      - name: LowNodeUtilization
        args:
          thresholds:
            cpu: 10
            memory: 20
          targetThresholds:
            cpu: 50
          numberOfNodes: 0
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 100
          includingInitContainers: false
      plugins:
        deschedule:
          enabled:
          - RemovePodsViolatingNodeAffinity
          - RemovePodsHavingTooManyRestarts
        balance:
          enabled:
          - RemoveDuplicates
          - LowNodeUtilization
    ");
}

#[test]
fn a_mistake_in_a_strategy_is_an_error_at_its_line() {
    for (right, wrong, line) in
        [("duplicates", "duplicate", 3), ("nodes", "node", 10), ("'50'", "'half'", 9), ("'false'", "'maybe'", 12)]
    {
        render("descheduler", &STRATEGIES.replace(right, wrong)).exits(2).stderr_has(&format!("values.yaml:{line}"));
    }
}

#[test]
fn a_job_set_may_name_only_its_own_jobs() {
    let values = |target| {
        format!(
            "jobSets: {{a: {{replicatedJobs: [{{name: w, template: {{}}}}], coordinator: {{replicatedJob: {target}}}}}}}"
        )
    };
    assert_eq!(objects("jobset", &values("w")).len(), 1);
    render("jobset", &values("x")).exits(2).stderr_has("must be one of the replicatedJobs");
}

#[test]
fn a_package_that_renders_nothing_names_the_value_to_set() {
    for (package, values, value) in [
        ("awx", "operator: {enabled: false}", "AWX.enabled"),
        ("machine-health-check", "{}", "checks.NAME"),
        ("node-health-check", "{}", "checks.NAME"),
        ("descheduler", "{}", "strategies"),
        ("jobset", "{}", "jobSets.NAME"),
    ] {
        render(package, values).exits(0).stderr_has("nothing is rendered").stderr_has(value);
    }
    render("jobset", "operator: {logLevel: Normal}").exits(0).never_says("nothing is rendered");
}

#[test]
fn a_pod_lifetime_is_laid_out_for_each_format() {
    let values = |version: &str, params: &str| {
        format!("policyVersion: {version}\nstrategies: [{{name: PodLifeTime, params: [{params}]}}]")
    };
    let params = "{name: maxPodLifeTimeSeconds, value: 60}, {name: excludeNamespaces, value: 'a, b'}";
    let policy = |version| {
        let text = objects("descheduler", &values(version, params))[0]["data"]["policy.yaml"].clone();
        json!(plimsoll_core::yaml::parse(text.as_str().unwrap()))
    };
    let (limit, namespaces) = (json!({"maxPodLifeTimeSeconds": 60}), json!({"exclude": ["a", "b"]}));
    let old = json!({"podLifeTime": limit, "namespaces": namespaces});
    assert_eq!(policy("v1alpha1")["strategies"]["PodLifeTime"]["params"], old);
    let new = json!({"maxPodLifeTimeSeconds": 60, "namespaces": namespaces});
    assert_eq!(policy("v1alpha2")["profiles"][0]["pluginConfig"][0]["args"], new);
    render("descheduler", &values("v1alpha2", "")).exits(2).stderr_has("needs one of the parameters");
    render("descheduler", &values("v1alpha1", "{name: exitCodes, value: 1}")).exits(2).stderr_has("in v1alpha1");
}

#[test]
fn awx_takes_the_charts_overrides_volumes_and_extra_objects() {
    let objects = objects(
        "awx",
        r#"AWX: {enabled: true}
rbac: {create: false}
customVolumes: {postgres: {enabled: true, size: 1Gi}}
operator-controller: {spec: {replicas: 2}}
operator-controller-containers: {awx-manager: {imagePullPolicy: Always}}
extraDeploy:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-a"}, data: {a: "{{`{{ .b }}`}}"}}
- "{apiVersion: v1, kind: ConfigMap, metadata: {name: text}}""#,
    );
    let spec = &objects.iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!(
        json!([spec["replicas"], container["imagePullPolicy"], container["name"]]),
        json!([2, "Always", "awx-manager"])
    );
    assert_eq!(named(&objects, "demo-a")["data"], json!({"a": "{{ .b }}"}));
    assert_eq!(named(&objects, "text")["kind"], "ConfigMap");
    let class = &named(&objects, "awx-postgres-volume")["spec"]["storageClassName"];
    assert_eq!(&named(&objects, "awx")["spec"]["postgres_storage_class"], class);
    assert!(objects.iter().all(|object| object["kind"] != "Role"));
    render("awx", "extraDeploy: ['{{ .Values.x }}']").exits(2).stderr_has("values.yaml:1");
}

#[test]
fn awx_keeps_the_selector_that_its_deployment_was_made_with() {
    let sandbox = Sandbox::new();
    let labels = json!({"control-plane": "controller-manager", "helm.sh/chart": "awx-operator"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "awx-manager", "image": "a"}]}});
    let name = "awx-operator-controller-manager";
    let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec});
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: awx-operator, version: 1.0.0}");
    sandbox.write("chart/templates/operator.yaml", deployment.to_string()).tool("helm", "install r chart").ok();
    let uid = || sandbox.get("apps/v1", "Deployment", name)["metadata"]["uid"].clone();
    let original = uid();
    sandbox.plimsoll("apply r builtin:awx --adopt").ok();
    sandbox.plimsoll("apply r builtin:awx --set operator.version=2.19.0").ok();
    sandbox.plimsoll("diff r builtin:awx --set operator.version=2.19.0").ok();
    assert_eq!(uid(), original);
}
