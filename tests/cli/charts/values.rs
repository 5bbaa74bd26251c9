//! A chart sees the values that real Helm gives it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_test_support::{Scratch, shared, size};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use super::{chart, like_helm, printing};

/// Helm loses or mangles input here. We must warn, refuse, or keep what the user wrote.
const LOSSY: [&str; 14] = [
    "doc-last-line-4096",
    "doc-dedent-after-indented-start",
    "doc-end-marker",
    "set-index-unclosed",
    "set-empty-key",
    "set-index-no-value",
    "set-trailing-backslash",
    "yaml-merge-key-after",
    "yaml-big-ints",
    "json-big-int",
    "yaml-number-keys",
    "yaml-boolean-keys",
    "setfile-binary",
    "set-index-over-default-list",
];

/// Helm refuses these although they are valid.
const VALID: [&str; 5] =
    ["enc-utf16le", "doc-directive", "doc-content-on-separator", "doc-json-surrogate-pair", "doc-json-escaped-slash"];

/// `toString` shows what JSON hides: whether a number is a float.
const TEMPLATE: &str = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {v: 'seen={{ print (toJson .Values) .Values | b64enc }}='}}";

/// What is wrong with our answer to one recorded case, if anything.
fn fault(case: &Value) -> Option<String> {
    let (scratch, id) = (Scratch::new(), case["id"].as_str().unwrap());
    chart(
        &scratch,
        "chart",
        "",
        &[("values.yaml", case["defaults"].as_str().unwrap()), ("templates/a.yaml", TEMPLATE)],
    );
    for (name, text) in case["files"].as_object().into_iter().flatten() {
        scratch.write(name, text.as_str().unwrap());
    }
    for (name, text) in case["files_base64"].as_object().into_iter().flatten() {
        scratch.write(name, BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap());
    }
    let arguments = || case["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());
    let ours = scratch.plimsoll("render r chart").args(arguments()).run();
    let theirs = scratch.tool("helm", "template r chart").args(arguments()).run();
    let [seen, expected] = [&ours, &theirs].map(|output| {
        let encoded = output.stdout.split("seen=").nth(1)?.split(['\'', '"', '\n']).next()?.strip_suffix('=')?;
        Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap()).into_owned())
    });
    let is_right = match id {
        _ if VALID.contains(&id) => seen.is_some(),
        _ if LOSSY.contains(&id) => seen != expected || !ours.stderr.is_empty(),
        _ => seen == expected,
    };
    (!is_right || !matches!(ours.status, Some(0 | 2)))
        .then(|| format!("{id}: {seen:?}, but Helm gives {expected:?}\n{}", ours.stderr))
}

#[test]
fn the_recorded_cases_agree_with_real_helm() {
    let Some(path) = shared("helm-values/cases.jsonl") else { return };
    let cases: Vec<Value> =
        std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let faults: Vec<_> = cases.iter().filter_map(fault).collect();
    assert!(cases.len() > 100 && faults.is_empty(), "{}", faults.join("\n"));
}

/// Few keys, so that the layers collide. `subcharts` are the keys that hold a subchart's values.
fn tree(random: &mut StdRng, depth: usize, subcharts: &[&str]) -> Value {
    let mut map = Map::new();
    for key in ["a", "b"] {
        let value = match random.random_range(0..6) {
            0 => continue,
            1 => Value::Null,
            2.. if depth > 0 && random.random_bool(0.8) => tree(random, depth - 1, &[]),
            _ => json!(random.random_range(0..100)),
        };
        map.insert(key.into(), value);
    }
    if let Some((_, deeper)) = subcharts.split_first() {
        for key in subcharts.iter().chain(&["global"]).filter(|key| !key.is_empty()) {
            if random.random_bool(0.7) {
                map.insert(key.to_string(), tree(random, depth, if *key == "global" { &[] } else { deeper }));
            }
        }
        map.insert(
            "enabled".into(),
            [json!(true), json!(true), json!(false), json!("text")].choose(random).unwrap().clone(),
        );
    }
    map.into()
}

#[test]
fn random_layers_over_subcharts_agree_with_real_helm() {
    for seed in 0..size("ROUNDS", 20) {
        let (scratch, mut random) = (Scratch::new(), StdRng::seed_from_u64(seed as u64));
        let levels = ["mid", "low", ""];
        for (level, directory) in ["top", "top/charts/mid", "top/charts/mid/charts/low"].into_iter().enumerate() {
            let child = levels[level];
            let imports = ["", ", import-values: [{child: a, parent: b}]"].choose(&mut random).unwrap();
            let dependencies =
                format!("dependencies: [{{name: {child}, version: 1.0.0, condition: {child}.enabled{imports}}}]");
            let metadata = if child.is_empty() || random.random_bool(0.2) { "" } else { &dependencies };
            let defaults = tree(&mut random, 2, &levels[level..]).to_string();
            chart(
                &scratch,
                directory,
                metadata,
                &[("values.yaml", &defaults), ("templates/a.yaml", &printing(&[".Values"]))],
            );
        }
        let name = format!("seed-{seed}.yaml");
        scratch.write(&name, tree(&mut random, 2, &levels).to_string());
        like_helm(&scratch, &format!("top -f {name}")).unwrap();
    }
}
