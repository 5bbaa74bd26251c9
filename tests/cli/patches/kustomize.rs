//! Seeded random patches give the same objects here and in `kustomize build`.

use std::collections::BTreeMap;
use std::io::Write;
use std::{env, fs};

use plimsoll_test_support::{Scratch, size};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

/// Kustomize is slow on many objects at once.
const BATCH: usize = 50;

const OBJECTS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: prod, labels: {app: web, tier: '1'}, finalizers: [example.com/a]}
spec:
  replicas: 2
  template:
    spec:
      imagePullSecrets: [{name: a}, {name: b}]
      tolerations: [{key: a}, {key: b}]
      volumes: [{name: a, emptyDir: {}}, {name: b, secret: {secretName: b}}]
      containers:
        - name: a
          args: [one, two]
          env: [{name: A, value: '1'}, {name: B, value: b}, {name: C, valueFrom: {fieldRef: {fieldPath: c}}}]
          ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}, {containerPort: 80}]
        - {name: b, ports: [{containerPort: 1}, {containerPort: 2}], volumeMounts: [{name: a, mountPath: /a}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {a/b: c}}, spec: {ports: [{port: 1}, {port: 2}]}}
---
{apiVersion: example.com/v1, kind: Cache, metadata: {name: c}, spec: {containers: [{name: a}, {name: b}], a: {b: 1}}}
";

/// The objects of the charts in `PATCH_CHARTS`, or else those above.
fn objects(scratch: &Scratch) -> Vec<Value> {
    scratch.write("objects.yaml", OBJECTS);
    let charts = env::var_os("PATCH_CHARTS").map(|charts| fs::read_dir(charts).unwrap().map(|it| it.unwrap().path()));
    let mut packages = charts.map_or_else(|| vec![scratch.path("objects.yaml")], Vec::from_iter);
    packages.sort();
    let runs =
        packages.iter().map(|package| scratch.plimsoll("render -o json --no-check --skip-crds").arg(package).run());
    runs.filter(|run| run.status == Some(0)).flat_map(|run| run.json()["items"].as_array().unwrap().clone()).collect()
}

struct Generator {
    rng: StdRng,
    /// The object's kind has Pods, ports or webhooks, whose lists have keys.
    has_keys: bool,
}

impl Generator {
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        items.choose(&mut self.rng).unwrap()
    }

    fn word(&mut self) -> String {
        format!("w{}", self.rng.random_range(0..1000))
    }

    /// Another value of the same type.
    fn scalar(&mut self, old: &Value) -> Value {
        match old {
            Value::Bool(old) => json!(!old),
            Value::Number(_) => json!(self.rng.random_range(1000..60000)),
            _ => json!(self.word()),
        }
    }

    /// A merge patch that changes or removes `old`, which is under `key`.
    fn merge(&mut self, key: &str, old: &Value) -> Value {
        match (old, self.rng.random_range(0..16)) {
            (_, 0) => Value::Null,
            (Value::Object(_), 1) => json!({"$patch": "delete"}),
            (Value::Object(_), 2) => json!({"$patch": "replace", "only": self.word()}),
            (Value::Object(map), _) => self.merge_map(map, &[]).into(),
            (Value::Array(items), _) => self.merge_list(key, items),
            _ => self.scalar(old),
        }
    }

    fn merge_map(&mut self, old: &Map<String, Value>, fixed: &[&str]) -> Map<String, Value> {
        let mut patch = Map::new();
        for (key, value) in old {
            if fixed.contains(&key.as_str()) {
                patch.insert(key.clone(), value.clone());
            } else if self.rng.random_bool(if value.is_object() || value.is_array() { 0.7 } else { 0.2 }) {
                patch.insert(key.clone(), self.merge(key, value));
            }
        }
        if self.rng.random_bool(0.2) {
            let added = [json!(1), json!(null), json!({"a": {"b": "c", "d": null}}), json!([{"name": "a"}]), json!({})];
            patch.insert(self.word(), self.pick(&added).clone());
        }
        patch
    }

    fn merge_list(&mut self, key: &str, old: &[Value]) -> Value {
        let keys: &[&str] = match key {
            "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "webhooks" => &["name"],
            "volumeMounts" => &["mountPath"],
            "ports" if old.iter().any(|port| port.get("port").is_some()) => &["port", "protocol"],
            "ports" => &["containerPort", "protocol"],
            _ => &[],
        };
        let mut chosen = Vec::from_iter(old.iter().rev().filter(|_| self.rng.random_bool(0.6)).cloned());
        if keys.is_empty() || !self.has_keys || old.is_empty() {
            return chosen.into();
        }
        if self.rng.random_bool(0.1) {
            chosen.push(json!({"$patch": "replace"}));
            return chosen.into();
        }
        for item in &mut chosen {
            let mut patch = self.merge_map(item.as_object().unwrap(), keys);
            if self.rng.random_bool(0.2) {
                patch.insert("$patch".into(), json!("delete"));
            }
            *item = patch.into();
        }
        if self.rng.random_bool(0.5) {
            let new = json!({keys[0]: self.scalar(&old[0][keys[0]]), "new": true});
            chosen.insert(self.rng.random_range(0..=chosen.len()), new);
        }
        chosen.into()
    }

    /// With a target, Kustomize turns a null label into the text `null`, so only a bare patch removes one.
    fn merge_patch(&mut self, object: &Value, is_bare: bool) -> Value {
        let mut patch = Value::from(self.merge_map(object.as_object().unwrap(), &["apiVersion", "kind", "metadata"]));
        let metadata = &object["metadata"];
        patch["metadata"] = json!({"name": metadata["name"], "labels": {"added": self.word()}});
        if is_bare {
            patch["metadata"]["labels"]["app"] = Value::Null;
        }
        if metadata["namespace"].is_string() {
            patch["metadata"]["namespace"] = metadata["namespace"].clone();
        }
        if self.has_keys {
            patch["metadata"]["finalizers"] = json!(["example.com/b"]);
        }
        if self.rng.random_bool(0.03) {
            patch["$patch"] = json!("delete");
        }
        patch
    }

    fn json_patch(&mut self, object: &Value) -> Value {
        let mut places = Vec::new();
        pointers(object, "", &mut places);
        places.retain(|(path, _)| !["/apiVersion", "/kind", "/metadata"].iter().any(|it| path.starts_with(it)));
        let Some((path, old)) = places.choose(&mut self.rng).cloned() else {
            return json!([{"op": "add", "path": "/added", "value": 1}]);
        };
        // Kustomize follows references between objects, and crashes on a value of another type there.
        let (value, added) = match old {
            Value::Array(items) => (json!([]), items.last().cloned().unwrap_or_else(|| json!({}))),
            Value::Object(_) => (json!({"a": [self.word()]}), json!({"a": null})),
            _ => (self.scalar(old), self.scalar(old)),
        };
        let inside = match old {
            Value::Array(_) => format!("{path}/{}", self.pick(&["-", "0", "-1"])),
            Value::Object(_) => format!("{path}/a~1b~0c"),
            _ => path.clone(),
        };
        let operations = [
            json!({"op": "add", "path": inside, "value": added}),
            json!({"op": "replace", "path": path, "value": value}),
            json!({"op": "remove", "path": path}),
            json!({"op": "move", "from": path, "path": "/moved"}),
            json!({"op": "copy", "from": path, "path": "/copied"}),
        ];
        json!([{"op": "test", "path": "/kind", "value": object["kind"]}, self.pick(&operations)])
    }

    /// A patch that marks whatever a loose target matches.
    fn marker(&mut self, object: &Value) -> Value {
        let label = object["metadata"]["labels"].as_object().and_then(|labels| labels.iter().next());
        let (key, value) = label.map_or(("app", "web"), |(key, value)| (key, value.as_str().unwrap_or_default()));
        let targets = [
            json!({"kind": format!("{}|Service", object["kind"].as_str().unwrap())}),
            json!({"group": "apps|rbac.*", "version": "v1"}),
            json!({"name": ".*-[0-9]*[0-4]"}),
            json!({"namespace": self.pick(&["default", "prod"]), "kind": "Deployment|Service|ConfigMap"}),
            json!({"labelSelector": format!("{key}={value}")}),
            json!({"labelSelector": format!("{key} notin ({value}, other),!nothing")}),
            json!({"annotationSelector": "!a/b", "labelSelector": key}),
        ];
        let patch = json!({"kind": "Any", "metadata": {"name": "any", "annotations": {self.word(): "marked"}}});
        json!({"target": self.pick(&targets), "patch": patch.to_string()})
    }
}

fn pointers<'a>(value: &'a Value, path: &str, found: &mut Vec<(String, &'a Value)>) {
    let fields =
        value.as_object().into_iter().flatten().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, it)| (index.to_string(), it));
    for (token, child) in fields.chain(items) {
        found.push((format!("{path}/{token}"), child));
        pointers(child, &format!("{path}/{token}"), found);
    }
}

/// Kustomize drops empty annotations from every object, patched or not.
fn by_name(list: &Value) -> BTreeMap<String, Value> {
    let named = |mut object: Value| {
        let is_empty = |it: &Value| it.as_object().is_none_or(Map::is_empty);
        object["metadata"].as_object_mut().unwrap().retain(|key, value| key != "annotations" || !is_empty(value));
        (object["metadata"]["name"].as_str().unwrap().to_owned(), object)
    };
    list["items"].as_array().unwrap().iter().cloned().map(named).collect()
}

/// Each seed patches its own copy of an object. Returns those that differ.
fn compare(scratch: &Scratch, kinds: &[Vec<Value>], seeds: &[usize]) -> Vec<String> {
    let (mut copies, mut entries, mut markers) = (String::new(), Vec::new(), Vec::new());
    for &seed in seeds {
        let mut generator = Generator { rng: StdRng::seed_from_u64(seed as u64), has_keys: false };
        let kind = generator.pick(kinds);
        let mut object = generator.pick(kind).clone();
        let (kind, name) = (object["kind"].as_str().unwrap().to_owned(), format!("seed-{seed}"));
        generator.has_keys = has_keys(&object);
        object["metadata"]["name"] = json!(name);
        let target = json!({"kind": kind, "name": name});
        entries.push(match generator.rng.random_range(0..4) {
            0 => json!({"target": target, "patch": generator.json_patch(&object).to_string()}),
            1 => json!({"target": target, "patch": generator.merge_patch(&object, false).to_string()}),
            _ => json!({"patch": generator.merge_patch(&object, true).to_string()}),
        });
        markers.extend((seed % 8 == 0).then(|| generator.marker(&object)));
        copies += &format!("{object}\n");
    }
    // Kustomize keeps the quotes of JSON, so it gets the objects as a chart would print them.
    let copies = scratch.write("copies.json", copies).plimsoll("render copies.json --no-check").ok().stdout;
    // Markers come first, since a merge by Kustomize damages any list in which a JSON patch has left a keyless item.
    let all = [markers.clone(), entries.clone()].concat();
    scratch.write("base/objects.yaml", copies);
    scratch.write("base/kustomization.yaml", json!({"resources": ["objects.yaml"], "patches": all}).to_string());
    let built = scratch.tool("kustomize", "build base").run();
    // It follows references between objects, and stops at one that a patch has broken. That seed is left out.
    if built.stderr.contains("name reference") || built.stderr.contains("getNamespacesForRoleBinding") {
        if let [seed] = seeds {
            writeln!(std::io::stderr(), "seed {seed} is left out: {}", built.stderr.lines().next().unwrap()).ok();
            return Vec::new();
        }
        return seeds.chunks(seeds.len().div_ceil(2)).flat_map(|half| compare(scratch, kinds, half)).collect();
    }
    scratch.write("theirs.yaml", built.exits(0).stdout);
    markers.iter_mut().for_each(|marker| marker["options"] = json!({"optional": true}));
    scratch.write("patches.json", Value::from([markers, entries.clone()].concat()).to_string());

    let read = |line: &str| by_name(&scratch.plimsoll(&format!("render --no-check -o json {line}")).ok().json());
    let (ours, theirs) = (read("base/objects.yaml --patch patches.json"), read("theirs.yaml"));
    let difference = |(seed, entry): (&usize, &Value)| {
        let [ours, theirs] = [&ours, &theirs].map(|all| all.get(&format!("seed-{seed}")).unwrap_or(&Value::Null));
        let patch = entry["patch"].as_str().unwrap();
        (ours != theirs).then(|| format!("seed {seed}\npatch: {patch}\nours: {ours}\nkustomize: {theirs}"))
    };
    seeds.iter().zip(&entries).filter_map(difference).collect()
}

fn has_keys(object: &Value) -> bool {
    let kind = object["kind"].as_str().unwrap();
    ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Service"].contains(&kind) || kind.contains("Webhook")
}

#[test]
fn random_patches_agree_with_kustomize() {
    let scratch = Scratch::new();
    // Half of the patches are for the few kinds whose lists merge.
    let (keyed, others): (Vec<_>, Vec<_>) = objects(&scratch).into_iter().partition(has_keys);
    let (first, count) = (size("PATCH_SEED", 0), size("PATCH_CASES", 40));
    let (kinds, seeds) = ([keyed, others], Vec::from_iter(first..first + count));
    let different = Vec::from_iter(seeds.chunks(BATCH).flat_map(|seeds| compare(&scratch, &kinds, seeds)));
    assert!(different.is_empty(), "{} of {count} differ:\n{}", different.len(), different.join("\n\n"));
}
