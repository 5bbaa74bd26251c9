//! Random schemas, objects and changes, with the real server as the judge of what is lost.

use std::thread;

use plimsoll_test_support::size;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

fn properties(rng: &mut StdRng, depth: u32) -> Value {
    NAMES.into_iter().flat_map(|name| rng.random_bool(0.6).then(|| (name, schema(rng, depth)))).collect()
}

fn schema(rng: &mut StdRng, depth: u32) -> Value {
    let mut schema = match rng.random_range(0..if depth == 0 { 6 } else { 11 }) {
        0 => json!({"type": "string"}),
        1 => json!({"type": "string", "default": format!("default {}", rng.random_range(0..2))}),
        2 => json!({"type": "integer"}),
        3 => json!({"type": "number"}),
        4 => json!({"x-kubernetes-int-or-string": true}),
        5 => json!({PRESERVE: true}),
        6 => json!({"type": "array", "items": schema(rng, depth - 1)}),
        7 => json!({"type": "object", "additionalProperties": schema(rng, depth - 1)}),
        8 => json!({"type": "object", "properties": properties(rng, depth - 1), PRESERVE: true}),
        _ => json!({"type": "object", "properties": properties(rng, depth - 1)}),
    };
    if rng.random_bool(0.2) {
        schema["nullable"] = true.into();
    }
    schema
}

fn value(rng: &mut StdRng, schema: &Value) -> Value {
    let any = [json!("text"), json!(7), json!(1.5), json!({"a": 1, "b": {"c": "deep"}}), json!(["item"])];
    match schema["type"].as_str() {
        _ if schema["nullable"] == true && rng.random_bool(0.3) => Value::Null,
        Some("string") => any[0].clone(),
        Some("integer") => any[1].clone(),
        Some("number") => any[1..3].choose(rng).unwrap().clone(),
        Some("array") => (0..rng.random_range(0..3)).map(|_| value(rng, &schema["items"])).collect(),
        Some(_) => {
            let unknown = json!({PRESERVE: true});
            let other = schema.get("additionalProperties").or(schema.get(PRESERVE).map(|_| &unknown));
            let known = NAMES.into_iter().filter_map(|name| Some((name, schema["properties"].get(name).or(other)?)));
            known.flat_map(|(name, field)| rng.random_bool(0.6).then(|| (name, value(rng, field)))).collect()
        }
        None if schema[PRESERVE] == true => any.choose(rng).unwrap().clone(),
        None => any[..2].choose(rng).unwrap().clone(),
    }
}

/// Changes one of `fields`, at any depth.
fn mutate(rng: &mut StdRng, fields: &mut Value) {
    let name = *NAMES.choose(rng).unwrap();
    let fields = fields.as_object_mut().unwrap();
    let Some(field) = fields.get_mut(name).and_then(Value::as_object_mut) else {
        return drop(fields.insert(name.into(), schema(rng, 1)));
    };
    let inner = ["items", "additionalProperties"].into_iter().find(|key| field.contains_key(*key));
    match (rng.random_range(0..7), inner) {
        (0..4, _) if field.contains_key("properties") => mutate(rng, &mut field["properties"]),
        (0..3, Some(key)) => field[key] = schema(rng, 1),
        (0 | 4, _) if field.contains_key("type") => field.retain(|key, _| key != "nullable" && key != PRESERVE),
        (5, _) => drop(fields.remove(name)),
        _ => drop(fields.insert(name.into(), schema(rng, 1))),
    }
}

fn still_holds(now: &Value, before: &Value) -> bool {
    match (now, before) {
        (Value::Object(now), Value::Object(before)) => {
            before.iter().all(|(key, old)| now.get(key).is_some_and(|new| still_holds(new, old)))
        }
        (Value::Array(now), Value::Array(before)) => {
            now.len() == before.len() && now.iter().zip(before).all(|(new, old)| still_holds(new, old))
        }
        _ => now == before,
    }
}

/// Returns whether the apply went ahead without consent.
fn run_case(seed: u64) -> bool {
    let (sandbox, rng) = (Sandbox::new(), &mut StdRng::seed_from_u64(seed));
    let old = properties(rng, 2);
    sandbox.create(crd(&[("v1", old.clone())]));
    let spec = json!({"type": "object", "properties": old});
    let names = ["one", "two"];
    let stored = names.map(|name| store(&sandbox, &widget("v1", name, value(rng, &spec)))["spec"].clone());

    let mut new = old.clone();
    (0..rng.random_range(1..3)).for_each(|_| mutate(rng, &mut new));
    let (version, incoming) = match rng.random_range(0..4) {
        0 => ("v2", crd(&[("v2", new.clone())])),
        1 => ("v2", crd(&[("v1", old.clone()), ("v2", new.clone())])),
        _ => ("v1", crd(&[("v1", new.clone())])),
    };
    let case = format!("seed {seed}: {old} → {version} {new} with {stored:?}");
    let outcome = sandbox.write("app.yaml", manifests(&[incoming])).plimsoll("apply app app.yaml -o json").run();
    let went_ahead = outcome.codes().is_empty();
    if !went_ahead {
        assert!(outcome.codes().iter().all(|code| code == "data-loss"), "{case}\n{outcome}");
        sandbox.plimsoll(&format!("apply app app.yaml {CONSENT}")).run();
    }

    // An apply rewrites the object, and fails on a value of the wrong type.
    let is_intact = |(name, before): (&&str, &Value)| {
        let url =
            sandbox.expand(&format!("/apis/$GROUP/{version}/namespaces/$NS/widgets/{name}?fieldManager=labeller"));
        let label = json!({"apiVersion": format!("{}/{version}", sandbox.group), "kind": "Widget", "metadata": {"labels": {"a": "b"}}});
        let (status, rewritten) = sandbox.plane.send("PATCH", &url, "application/apply-patch+yaml", label);
        status == 200 && still_holds(&rewritten["spec"], before)
    };
    let intact = names.iter().zip(&stored).all(is_intact);
    // Inside a list that it takes whole, the server looks at no type.
    let may_be_unseen = outcome.stdout.contains("wrong type");
    assert!(intact == went_ahead || (intact && may_be_unseen), "{case}\n{outcome}");
    sandbox.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", CRD);
    went_ahead
}

#[test]
fn an_apply_goes_ahead_without_consent_only_if_every_stored_value_survives() {
    let cases = size("SCHEMA_CASES", 12) as u64;
    let outcomes: Vec<bool> = thread::scope(|scope| {
        let workers = Vec::from_iter(
            (0..6).map(|first| scope.spawn(move || Vec::from_iter((first..cases).step_by(6).map(run_case)))),
        );
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let went_ahead = outcomes.iter().filter(|outcome| **outcome).count();
    println!("{cases} cases: {went_ahead} went ahead, the others were refused");
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}
