//! An apply does what its diff shows, also where server-side apply alone would not.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use plimsoll_test_support::widgets::crd;
use plimsoll_test_support::{Fault, Output, Proxy, Sandbox, size};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{deployment, installed, widget, widget_crd};

/// Merges `spec` into a Widget so that nobody owns it, as a mutating webhook or an earlier default would.
fn add_unowned(sandbox: &Sandbox, name: &str, spec: Value) {
    let owners = sandbox.get("$GROUP/v1", "Widget", name)["metadata"]["managedFields"].take();
    sandbox.patch("$GROUP/v1", "Widget", name, json!({"spec": spec}));
    sandbox.patch("$GROUP/v1", "Widget", name, json!({"metadata": {"managedFields": owners}}));
}

/// The objects of a kind, as manifests.
fn stored(sandbox: &Sandbox, api_version: &str, kind: &str) -> String {
    let mut list = sandbox.get(api_version, kind, "");
    let document = |object: &mut Value| {
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        format!("---\n{object}\n")
    };
    list["items"].as_array_mut().unwrap().iter_mut().map(document).collect()
}

/// The added and removed lines for each object that has any.
fn changed_lines(diff: &Output, kind: &str) -> BTreeMap<String, Vec<String>> {
    let lines = |change: &Value| {
        let lines = change["diff"].as_str()?.lines().filter(|line| line.starts_with(['+', '-'])).map(String::from);
        Some((change["object"]["name"].to_string(), lines.collect::<Vec<_>>())).filter(|(_, lines)| !lines.is_empty())
    };
    diff.json()["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["object"]["kind"] == kind)
        .filter_map(lines)
        .collect()
}

/// Applies `arguments`, and compares what that did to the objects of a kind with what `diff` said it would.
#[track_caller]
fn apply_as_shown(sandbox: &Sandbox, arguments: &str, api_version: &str, kind: &str) {
    sandbox.write("before.yaml", stored(sandbox, api_version, kind));
    let shown = changed_lines(&sandbox.plimsoll(&format!("diff {arguments} -o json")).exits(1), kind);
    sandbox.plimsoll(&format!("apply {arguments}")).ok();
    sandbox.write("after.yaml", stored(sandbox, api_version, kind));
    let done =
        changed_lines(&sandbox.plimsoll("diff app after.yaml --against before.yaml --no-check -o json").run(), kind);
    for name in shown.keys().chain(done.keys()) {
        assert_eq!(shown.get(name), done.get(name), "{name} as shown, and as done");
    }
    sandbox.plimsoll(&format!("diff {arguments}")).ok();
}

#[test]
fn a_map_that_the_manifest_empties_keeps_what_nobody_owns() {
    let crd = widget_crd(
        "a: {type: object, properties: {ours: {type: string}, unowned: {type: string},
            tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}",
    );
    // The name, the manifest before and after, and what must be left.
    let cases = [
        ("map", ["{ours: x}", "{}"], json!({"unowned": "precious"})),
        ("list", ["{tags: [x]}", "{tags: []}"], json!({"unowned": "precious", "tags": []})),
        ("both", ["{ours: x, tags: []}", "{}"], json!({"unowned": "precious"})),
    ];
    let version = |n: usize| {
        crd.clone() + &String::from_iter(cases.iter().map(|(name, maps, _)| widget(name, &format!("a: {}", maps[n]))))
    };
    let sandbox = installed(version(0));
    cases.iter().for_each(|(name, ..)| add_unowned(&sandbox, name, json!({"a": {"unowned": "precious"}})));
    sandbox.write("app.yaml", version(1));
    apply_as_shown(&sandbox, "app app.yaml", "$GROUP/v1", "Widget");
    for (name, _, expected) in cases {
        assert_eq!(sandbox.get("$GROUP/v1", "Widget", name)["spec"]["a"], expected, "{name}");
    }
}

#[test]
fn a_map_is_emptied_in_the_write_that_makes_up_for_it() {
    let crd = widget_crd(
        "m: {type: object, x-kubernetes-validations: [{rule: has(self.a.x) != has(self.b)}],
            properties: {a: {type: object, properties: {x: {type: string}}}, b: {type: string}}}",
    );
    let sandbox = installed(crd.clone() + &widget("w", "m: {a: {x: x}}"));
    sandbox.write("app.yaml", crd + &widget("w", "m: {a: {}, b: b}"));
    apply_as_shown(&sandbox, "app app.yaml", "$GROUP/v1", "Widget");
}

#[test]
fn a_built_in_kind_keeps_an_emptied_map_and_rolls_out_once() {
    let stateful_set = |strategy: &str, image: &str| {
        let spec =
            format!("serviceName: s\n  updateStrategy: {{type: RollingUpdate, rollingUpdate: {{ {strategy} }} }}");
        deployment("db", &spec, "").replace("Deployment", "StatefulSet").replace("example", image)
    };
    let sandbox = Sandbox::new();
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", stateful_set("", "one")).tool("helm3", "install app chart").ok();
    let upgrade = |strategy, image, partition: u32, generation: u32| {
        sandbox.write("app.yaml", stateful_set(strategy, image));
        apply_as_shown(&sandbox, "app app.yaml --adopt", "apps/v1", "StatefulSet");
        let live = sandbox.get("apps/v1", "StatefulSet", "db");
        assert_eq!(live["spec"]["updateStrategy"]["rollingUpdate"], json!({"partition": partition}));
        assert_eq!(live["metadata"]["generation"], generation);
    };
    upgrade("", "one", 0, 1);
    upgrade("partition: 2", "one", 2, 2);
    upgrade("", "two", 0, 3);
}

#[test]
fn a_repair_that_is_cut_short_leaves_no_field_behind() {
    let crd = widget_crd("a: {type: object, properties: {x: {type: string}}}, b: {type: string}, c: {type: string}");
    let sandbox = installed(&crd);
    let version = |spec| sandbox.write("app.yaml", crd.clone() + &widget("w", spec));
    for (nth, fault) in (0..3).flat_map(|nth| [(nth, Fault::Status(403)), (nth, Fault::LostReply)]) {
        version("a: {x: x}").plimsoll("apply app app.yaml").ok();
        version("a: {}, b: b");
        let writes = AtomicUsize::new(0);
        let proxy = Proxy::start(&sandbox, move |request| {
            let counts = request.is_write() && request.path.contains("/widgets/w");
            (counts && writes.fetch_add(1, Ordering::SeqCst) == nth).then_some(fault)
        });
        proxy.plimsoll("apply app app.yaml").exits(if fault == Fault::LostReply { 0 } else { 2 });
        version("a: {}, c: c").plimsoll("apply app app.yaml").ok();
        let spec = sandbox.get("$GROUP/v1", "Widget", "w")["spec"].take();
        assert_eq!(spec, json!({"a": {}, "c": "c"}), "{fault:?} at write {nth}");
    }
}

/// Every way in which the server merges, `depth` levels deep. Only `theirs` and `unowned` are never in a manifest.
fn properties(depth: u32) -> Value {
    let text = json!({"type": "string"});
    let mut fields = json!({
        "text": text, "theirs": text, "unowned": text,
        "set": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "atomic": {"type": "array", "items": text},
        "free": {"type": "object", "additionalProperties": text},
        "defaulted": {"type": "object", "properties": {"text": {"type": "string", "default": "d"}}},
    });
    if depth > 0 {
        fields["map"] = json!({"type": "object", "properties": properties(depth - 1)});
        let mut item = json!({"type": "object", "required": ["key"], "properties": properties(depth - 1)});
        item["properties"]["key"] = text;
        fields["keyed"] = json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"]});
    }
    fields
}

fn value(rng: &mut StdRng, schema: &Value) -> Value {
    let some = |rng: &mut StdRng| Vec::from_iter(["a", "b"].into_iter().filter(|_| rng.random_bool(0.4)));
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (Some("string"), _) => ["a", "b"][rng.random_range(0..2)].into(),
        (Some("array"), _) if schema["items"]["type"] == "string" => some(rng).into(),
        (Some("array"), _) => {
            let item = |key: &str| {
                let mut item = value(rng, &schema["items"]);
                item["key"] = key.into();
                item
            };
            ["a", "b"].map(item).into_iter().filter(|_| rng.random_bool(0.5)).collect()
        }
        (_, None) => some(rng).into_iter().map(|key| (key, "v")).collect(),
        (_, Some(fields)) => {
            let ours = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "theirs" | "unowned"));
            let odds = |name: &str| if matches!(name, "map" | "keyed") { 0.6 } else { 0.2 };
            ours.flat_map(|(name, field)| rng.random_bool(odds(name)).then(|| (name, value(rng, field)))).collect()
        }
    }
}

/// `spec`, with `field` added to some of its maps.
fn scatter(rng: &mut StdRng, mut spec: Value, field: &str) -> Value {
    if rng.random_bool(0.3) {
        spec[field] = "precious".into();
    }
    let nested = spec.as_object_mut().unwrap().iter_mut().flat_map(|(name, inner)| match name.as_str() {
        "map" => vec![inner],
        "keyed" => inner.as_array_mut().unwrap().iter_mut().collect(),
        _ => Vec::new(),
    });
    nested.for_each(|inner| *inner = scatter(rng, inner.take(), field));
    spec
}

fn holds(stored: &Value, written: &Value) -> bool {
    match (stored, written) {
        (Value::Object(stored), Value::Object(written)) => {
            written.iter().all(|(key, part)| stored.get(key).is_some_and(|whole| holds(whole, part)))
        }
        (Value::Array(stored), Value::Array(written)) => {
            written.iter().all(|part| stored.iter().any(|whole| holds(whole, part)))
        }
        _ => stored == written,
    }
}

/// Another manager's field goes only with its item, and one of nobody's only with its map.
fn is_spared(before: &Value, written: &Value, after: &Value) -> bool {
    let item = |list: &Value, key: &Value| list["keyed"].as_array()?.iter().find(|item| item["key"] == *key).cloned();
    let item_is_spared = |old: &Value| match (item(written, &old["key"]), item(after, &old["key"])) {
        (Some(written), Some(after)) => is_spared(old, &written, &after),
        (written, after) => written == after,
    };
    before["theirs"] == after["theirs"]
        && (written.is_null() || before["unowned"] == after["unowned"])
        && before.get("map").is_none_or(|map| is_spared(map, &written["map"], &after["map"]))
        && before["keyed"].as_array().into_iter().flatten().all(item_is_spared)
}

#[test]
fn random_changes_are_applied_as_they_are_shown() {
    let (sandbox, rng) = (Sandbox::new(), &mut StdRng::seed_from_u64(size("MERGE_SEED", 0) as u64));
    let names = Vec::from_iter((0..size("MERGE_CASES", 30)).map(|n| format!("w{n}")));
    let mut fields = properties(2);
    let mut write_version = |rng: &mut StdRng, changes_crd: bool| {
        if changes_crd {
            fields["added"] = json!({"type": "string"});
        }
        let specs = Vec::from_iter(names.iter().map(|_| value(rng, &json!({"properties": fields}))));
        let document = |(name, spec): (&String, &Value)| {
            let widget = json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec});
            format!("---\n{widget}\n")
        };
        sandbox.write("app/crd.yaml", crd(&[("v1", fields.clone())]).to_string());
        sandbox.write("app/widgets.yaml", String::from_iter(names.iter().zip(&specs).map(document)));
        specs
    };
    write_version(rng, false);
    sandbox.kubectl("create -f app/crd.yaml").ok();
    sandbox.kubectl("wait --for condition=Established -f app/crd.yaml").ok();
    sandbox.kubectl("apply --server-side --field-manager kubectl -f app/widgets.yaml").ok();

    // An adoption, an upgrade that the server can judge, and one that has to be predicted.
    for changes_crd in [false, false, true] {
        let disturb = |name: &String| {
            let spec = sandbox.get("$GROUP/v1", "Widget", name)["spec"].take();
            let spec = scatter(rng, spec, "unowned");
            add_unowned(&sandbox, name, spec.clone());
            sandbox.patch("$GROUP/v1", "Widget", name, json!({"spec": scatter(rng, spec, "theirs")}))["spec"].take()
        };
        let earlier = Vec::from_iter(names.iter().map(disturb));
        let specs = write_version(rng, changes_crd);
        apply_as_shown(&sandbox, "app ./app --adopt", "$GROUP/v1", "Widget");
        for ((name, before), written) in names.iter().zip(&earlier).zip(&specs) {
            let after = &sandbox.get("$GROUP/v1", "Widget", name)["spec"];
            assert!(
                holds(after, written) && is_spared(before, written, after),
                "{name}: {written} over {before} gave {after}"
            );
        }
    }
}
