//! Applying A and then B leaves what B alone would, apart from what others own and what the server allocates.

mod manifests;

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use plimsoll_test_support::widgets::crd;
use plimsoll_test_support::{Sandbox, Webhook, size};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use self::manifests::{Family, families};
use super::{installed, widget, widget_crd};

/// `v2` of a Widget adds a field with a default, and that of a Gadget lacks one that is stored.
fn crds() -> String {
    let text = json!({"type": "string"});
    let set = json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"});
    let leaves = json!({
        "text": text, "set": set, "atomic": {"type": "array", "items": text},
        "free": {"type": "object", "additionalProperties": text},
        "defaulted": {"type": "object", "properties": {"text": {"type": "string", "default": "d"}, "set": set}},
    });
    let with = |fields: &Value, name: &str, field: Value| {
        let mut fields = fields.clone();
        fields[name] = field;
        fields
    };
    let item = json!({"type": "object", "required": ["key"], "properties": with(&leaves, "key", text.clone())});
    let keyed =
        json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"]});
    let fields = with(&with(&leaves, "keyed", keyed), "map", json!({"type": "object", "properties": leaves}));
    let added = with(&fields, "added", json!({"type": "string", "default": "d"}));
    let widgets = crd(&[("v1", fields.clone()), ("v2", added)]);
    let gadgets = crd(&[("v2", fields.clone()), ("v1", with(&fields, "retired", text))]);
    format!("---\n{widgets}\n---\n{}\n", gadgets.to_string().replace("Widget", "Gadget").replace("widget", "gadget"))
}

struct Pair<'a> {
    family: &'a Family,
    name: String,
    a: String,
    b: String,
}

/// B makes half of A's choices afresh, so that some pairs differ a little and some a lot.
fn pair(family: &Family, seed: usize) -> Pair<'_> {
    let (mut rng, name, mut choices) = (StdRng::seed_from_u64(seed as u64), format!("$NS-{seed}"), HashMap::new());
    let a = family.manifest(&name, |at, count| *choices.entry(at).or_insert(rng.random_range(0..count)));
    let b = family.manifest(&name, |at, count| if rng.random() { choices[&at] } else { rng.random_range(0..count) });
    Pair { family, name, a, b }
}

/// The object without what the server allocates or derives from its identity, and without what others own.
fn comparable(sandbox: &Sandbox, pair: &Pair) -> Value {
    let mut object = sandbox.get(pair.family.api_version, pair.family.kind, &pair.name);
    let uid = object["metadata"]["uid"].as_str().unwrap().to_owned();
    let remove = |map: &mut Value, keys: &[&str]| {
        map.as_object_mut().into_iter().for_each(|map| map.retain(|key, _| !keys.contains(&key.as_str())));
    };
    remove(&mut object, &["status"]);
    remove(&mut object["metadata"], &["managedFields", "resourceVersion", "generation", "creationTimestamp"]);
    remove(&mut object["metadata"]["annotations"], &["theirs", "deprecated.daemonset.template.generation"]);
    if pair.family.kind == "Service" {
        let spec = &mut object["spec"];
        if spec["clusterIP"] != "None" {
            remove(spec, &["clusterIP", "clusterIPs", "healthCheckNodePort"]);
        }
        spec["ports"].as_array_mut().unwrap().iter_mut().for_each(|port| remove(port, &["nodePort"]));
    }
    serde_json::from_str(&object.to_string().replace(&uid, "UID").replace(&sandbox.namespace, "NS")).unwrap()
}

fn differences(path: &str, upgraded: &Value, fresh: &Value) -> Vec<String> {
    match (upgraded, fresh) {
        (Value::Object(left), Value::Object(right)) => BTreeSet::from_iter(left.keys().chain(right.keys()))
            .into_iter()
            .flat_map(|key| differences(&format!("{path}.{key}"), &upgraded[key], &fresh[key]))
            .collect(),
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            (0..left.len()).flat_map(|at| differences(&format!("{path}[{at}]"), &left[at], &right[at])).collect()
        }
        _ => Vec::from_iter((upgraded != fresh).then(|| format!("{path} is {upgraded}, and alone would be {fresh}"))),
    }
}

/// `install` applies `a.yaml`. Where B is refused for an immutable field, the error's advice is followed.
fn converges(first_seed: usize, install: impl Fn(&Sandbox), flags: &str) {
    let (families, first_seed) = (families(), first_seed + size("CONVERGE_SEED", 0));
    let seeds = first_seed..first_seed + size("CONVERGE_PAIRS", families.len());
    let pairs = Vec::from_iter(seeds.map(|seed| pair(&families[seed % families.len()], seed)));
    let (upgraded, fresh) = (Sandbox::new(), Sandbox::new());
    for sandbox in [&upgraded, &fresh] {
        sandbox.write("crds.yaml", crds()).plimsoll("apply crds crds.yaml").ok();
        sandbox.write("a.yaml", String::from_iter(pairs.iter().map(|pair| &*pair.a)));
        sandbox.write("b.yaml", String::from_iter(pairs.iter().map(|pair| &*pair.b)));
    }
    fresh.plimsoll("apply app b.yaml").ok();
    install(&upgraded);
    let shared = Vec::from_iter(pairs.iter().step_by(5));
    for Pair { family, name, .. } in &shared {
        let api_version = family.api_version.replace("$GROUP/v2", "$GROUP/v1");
        upgraded.patch(&api_version, family.kind, name, json!({"metadata": {"annotations": {"theirs": "x"}}}));
    }

    let report = upgraded.plimsoll(&format!("diff app b.yaml -o json {flags}")).run().json();
    let mut recreated = BTreeSet::new();
    for error in report["diagnostics"].as_array().unwrap().iter().filter(|it| it["severity"] == "error") {
        assert_eq!(error["code"], "immutable", "{error:#}");
        let advice = error["help"].as_str().and_then(|help| help.split("--recreate ").nth(1)?.split(' ').next());
        recreated.insert(advice.unwrap_or_else(|| panic!("{error:#}")));
    }
    let consent = String::from_iter(recreated.iter().map(|object| format!(" --recreate {object}")));
    upgraded.plimsoll(&format!("apply app b.yaml {flags}{consent}")).ok();
    upgraded.plimsoll("diff app b.yaml").ok();

    let failure = |pair: &Pair| {
        let found = differences("", &comparable(&upgraded, pair), &comparable(&fresh, pair)).join("\n");
        (!found.is_empty()).then(|| format!("{} {}:\n{found}\n{}{}", pair.family.kind, pair.name, pair.a, pair.b))
    };
    let failures = Vec::from_iter(pairs.iter().filter_map(failure));
    assert!(failures.is_empty(), "{} of {} pairs differ:\n{}", failures.len(), pairs.len(), failures.join("\n"));
    for Pair { family, name, .. } in shared {
        let stays = upgraded.get(family.api_version, family.kind, name)["metadata"]["annotations"]["theirs"] == "x";
        assert_ne!(stays, recreated.iter().any(|it| it.ends_with(&upgraded.expand(name))), "{} {name}", family.kind);
    }
    writeln!(std::io::stderr(), "{} pairs converge, {} of them by --recreate", pairs.len(), recreated.len()).ok();
}

#[test]
fn an_upgrade_leaves_what_an_install_would() {
    converges(0, |sandbox| _ = sandbox.plimsoll("apply app a.yaml").ok(), "");
}

#[test]
fn an_adoption_leaves_what_an_install_would() {
    converges(1_000_000, |sandbox| _ = sandbox.kubectl("create --validate=false -f a.yaml").ok(), "--adopt");
}

#[test]
fn an_autoscaler_that_moves_to_v1_loses_what_only_v2_said() {
    let autoscaler = |version: &str, spec: &str| {
        format!(
            "{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: h}},
              spec: {{maxReplicas: 3, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: d}}, {spec}}}}}"
        )
    };
    let metric = |name: &str| json!({"type": "Resource", "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": 50}}});
    let sandbox = installed(autoscaler("v2", &format!("metrics: [{}], behavior: {{scaleUp: {{}}}}", metric("memory"))));
    sandbox.write("app.yaml", autoscaler("v1", "targetCPUUtilizationPercentage: 50"));
    sandbox.plimsoll("apply app app.yaml").ok();
    let spec = &sandbox.get("autoscaling/v2", "HorizontalPodAutoscaler", "h")["spec"];
    assert_eq!((&spec["metrics"], &spec["behavior"]), (&json!([metric("cpu")]), &Value::Null));

    sandbox.set_status("autoscaling/v2", "HorizontalPodAutoscaler", "h", json!({"desiredReplicas": 2}));
    sandbox.write("app.yaml", autoscaler("v1", "")).plimsoll("apply app app.yaml").ok();
    assert_eq!(
        sandbox.get("autoscaling/v1", "HorizontalPodAutoscaler", "h")["spec"]["targetCPUUtilizationPercentage"],
        80
    );
}

#[test]
fn a_list_that_was_empty_goes_with_the_map_that_held_only_it() {
    let tags = "tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}";
    let crd = widget_crd(&format!("size: {{type: integer}}, {tags}, a: {{type: object, properties: {{{tags}}}}}"));
    let sandbox = installed(crd.clone() + &widget("w", "size: 1, tags: [], a: {tags: []}"));
    sandbox.write("app.yaml", crd + &widget("w", "size: 1")).plimsoll("apply app app.yaml --strict").ok();
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "w")["spec"], json!({"size": 1}));
}

#[test]
fn a_service_stops_or_starts_being_headless_only_as_a_new_object() {
    let service = |spec: &str| {
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: s}}, spec: {{ports: [{{port: 80}}], {spec}}}}}")
    };
    let sandbox = installed(service("clusterIP: None"));
    for spec in ["type: NodePort", ""] {
        let refusal = sandbox.write("app.yaml", service(spec)).plimsoll("apply app app.yaml").exits(2);
        refusal.stderr_has("spec.clusterIP cannot be changed").stderr_has("--recreate Service/");
    }
    sandbox.plimsoll("apply app app.yaml --recreate Service/$NS/s").ok();
    assert_ne!(sandbox.get("v1", "Service", "s")["spec"]["clusterIP"], "None");
    sandbox.write("app.yaml", service("clusterIP: None, ipFamilyPolicy: PreferDualStack"));
    sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("spec.clusterIP cannot be changed");
}

#[test]
fn a_version_that_adds_a_default_is_applied_while_an_operator_writes_the_old_one() {
    let old = json!({"size": {"type": "integer"}, "theirs": {"type": "string"}});
    let mut new = old.clone();
    new["added"] = json!({"type": "string", "default": "d"});
    let sandbox = installed(format!("{}\n{}", crd(&[("v1", old.clone())]), widget("w", "size: 1")));
    let crd = crd(&[("v1", old), ("v2", new)]);
    // The bump comes with its CRD, and the upgrade after it meets the operator's entry again.
    for size in [2, 3] {
        sandbox.patch("$GROUP/v1", "Widget", "w", json!({"spec": {"theirs": size.to_string()}}));
        let bumped = widget("w", &format!("size: {size}")).replace("/v1", "/v2");
        sandbox.write("app.yaml", format!("{crd}\n{bumped}")).plimsoll("apply app app.yaml").ok();
        let spec = json!({"size": size, "theirs": size.to_string(), "added": "d"});
        assert_eq!(sandbox.get("$GROUP/v2", "Widget", "w")["spec"], spec);
        sandbox.plimsoll("diff app app.yaml").ok();
    }
    sandbox.write("app.yaml", format!("{crd}\n{}", widget("w", "theirs: mine").replace("/v1", "/v2")));
    sandbox.plimsoll("apply app app.yaml").exits(2).stderr_has("spec.theirs belongs to someone");
}

#[test]
fn a_field_that_a_webhook_renames_goes_when_the_new_version_drops_it() {
    let webhook = Webhook::new();
    webhook.serve(|request| {
        let wanted = &request["desiredAPIVersion"];
        let (from, to) = if wanted.as_str().unwrap().ends_with("v2") { ("old", "new") } else { ("new", "old") };
        let mut objects = request["objects"].clone();
        for object in objects.as_array_mut().unwrap() {
            object["apiVersion"] = wanted.clone();
            if let Some(value) = object["spec"].as_object_mut().and_then(|spec| spec.remove(from)) {
                object["spec"][to] = value;
            }
        }
        json!({"result": {"status": "Success"}, "convertedObjects": objects})
    });
    let text = json!({"type": "string"});
    let set = json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"});
    let fields = |renamed: &str| json!({renamed: text, "same": text, "set": set});
    let mut crd = crd(&[("v1", fields("old")), ("v2", fields("new"))]);
    let client = json!({"url": webhook.url(), "caBundle": webhook.ca_bundle});
    crd["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});

    let sandbox =
        installed(format!("{crd}\n{}", widget("a", "old: x, same: x") + &widget("b", "old: x, same: x, set: []")));
    let bumped = (widget("a", "same: x") + &widget("b", "same: x")).replace("/v1", "/v2");
    sandbox.write("app.yaml", format!("{crd}\n{bumped}")).plimsoll("apply app app.yaml").ok();
    for name in ["a", "b"] {
        assert_eq!(sandbox.get("$GROUP/v2", "Widget", name)["spec"], json!({"same": "x"}), "{name}");
    }
    sandbox.kubectl("delete crd widgets.$GROUP").ok();
}

#[test]
fn an_empty_map_is_no_change_to_an_immutable_config_map() {
    let config_map = |label: &str| {
        let metadata = format!("{{name: c, labels: {{a: {label}}}}}");
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, immutable: true, binaryData: {{}}}}")
    };
    let sandbox = installed(config_map("old"));
    sandbox.write("app.yaml", config_map("new")).plimsoll("apply app app.yaml").ok();
    assert_eq!(sandbox.get("v1", "ConfigMap", "c")["metadata"]["labels"]["a"], "new");
}
