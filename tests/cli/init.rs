//! `init`.

use std::fs;

use plimsoll_test_support::{Scratch, repository, shared};
use serde_json::Value;

#[test]
fn the_starter_renders_without_a_warning() {
    let scratch = Scratch::new();
    scratch.plimsoll("init 'My App'").ok();
    let rendered = scratch.plimsoll("render web 'My App' --strict --set env.DEBUG=true --set replicas=null").ok();
    rendered.stdout_has("app.kubernetes.io/name: my-app").stdout_has("value: \"true\"").never_says("replicas");
    scratch.plimsoll("render 'My App' --strict").ok().never_says("env");
}

#[test]
fn a_missing_value_is_reported_at_the_map_that_lacks_it() {
    let scratch = Scratch::new();
    scratch.plimsoll("init p --from-crd").arg(repository("examples/upgrade/v2/crds/caches.yaml")).ok();
    scratch.write("mine.yaml", "# A comment.\nspec:\n  replicas: 2\n");
    scratch.write("p/values.yaml", "metadata: {name: null, labels: null, annotations: null}\n");
    scratch.plimsoll("render p -f mine.yaml").exits(2).stderr_has("spec.size is required").stderr_has("mine.yaml:2:1");
}

#[test]
fn nothing_is_overwritten() {
    let scratch = Scratch::new();
    scratch.write("web/values.yaml", "mine").plimsoll("init web").exits(2).stderr_has("is not empty");
    assert_eq!(scratch.read("web/values.yaml"), "mine");
}

#[test]
fn a_copy_renders_as_its_original_does() {
    let scratch = Scratch::new();
    scratch.plimsoll("init mine --from builtin:awx").ok();
    let [copy, original] =
        ["mine", "builtin:awx"].map(|package| scratch.plimsoll(&format!("render {package}")).ok().stdout);
    assert!(copy.contains("kind: Deployment"));
    assert_eq!(copy, original);
}

/// Takes from `example` what `marked` holds as null, which is what a user is asked to fill in.
fn filled(marked: &Value, example: &Value) -> Value {
    match (marked, example) {
        (Value::Object(marked), _) => {
            marked.iter().map(|(key, value)| (key.clone(), filled(value, &example[key]))).collect()
        }
        (Value::Array(marked), Value::Array(items)) => items.iter().map(|item| filled(&marked[0], item)).collect(),
        _ => example.clone(),
    }
}

#[test]
fn every_conformance_crd_gives_a_package_that_renders() {
    let Some(corpus) = shared("conformance") else { return };
    let cases = fs::read_to_string(corpus.join("objects.jsonl")).unwrap();
    let cases: Vec<Value> = cases
        .lines()
        .filter(|line| line.contains("\"accepted\":true"))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let mut failures = Vec::new();
    for crd in fs::read_dir(corpus.join("crds")).unwrap().map(Result::unwrap) {
        let scratch = Scratch::new();
        scratch.plimsoll("init p --from-crd").arg(crd.path()).ok();
        let text = scratch.read("p/values.yaml");
        let untouched = scratch.plimsoll("render p").run();
        if untouched.status == Some(0) {
            continue;
        }
        assert!(text.contains("# REQUIRED"), "{:?} fails with nothing to fill in:\n{untouched}", crd.file_name());
        // Read as a manifest, the file keeps its nulls.
        let marked =
            scratch.plimsoll("render - --no-check -o json").stdin(text + "apiVersion: v1\nkind: Values\n").ok().json();
        let mut marked = marked["items"][0].clone();
        marked.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
        let examples = cases.iter().filter(|case| case["crd"].as_str() == crd.file_name().to_str());
        let mut fillings: Vec<_> = examples.map(|case| filled(&marked, &case["object"]).to_string()).collect();
        fillings.sort_by_key(|filling| filling.matches("null").count());
        let renders = fillings.iter().take(20).any(|filling| {
            scratch.write("filled.json", filling).plimsoll("render p -f filled.json").run().status == Some(0)
        });
        if !renders {
            failures.push(format!(
                "{:?}\n{}",
                crd.file_name(),
                scratch.plimsoll("render p -f filled.json").run().stderr
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_kind_is_chosen_and_its_crd_may_be_left_to_others() {
    let scratch = Scratch::new();
    let widget = plimsoll_test_support::widgets::widget_crd("size: {type: integer}").replace("$GROUP", "example.com");
    let gadget = widget.replace("widget", "gadget").replace("Widget", "Gadget");
    scratch.write("crds.yaml", format!("{widget}\n---\n{gadget}"));
    scratch.plimsoll("init p --from-crd crds.yaml --kind Gadgit").exits(2).stderr_has("did you mean `Gadget`?");
    scratch.plimsoll("init p --from-crd crds.yaml --kind gadgets --skip-crds").ok();
    scratch.plimsoll("render p --strict").ok().stdout_has("kind: Gadget").never_says("CustomResourceDefinition");
    scratch.plimsoll("render p --set spec.size=big").exits(2);
}
