//! Compares our verdicts with those that a real server gave, as recorded in `../shared/conformance`.

use std::collections::HashMap;
use std::path::PathBuf;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Path, Source};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_test_support::shared;

use super::read_objects;
use crate::{Catalog, CheckContext, custom};

fn cases(file: PathBuf) -> Vec<Node> {
    std::fs::read_to_string(file).unwrap().lines().map(|line| yaml::from_json(line.as_bytes()).unwrap()).collect()
}

fn errors(node: &Node, catalog: &Catalog) -> Vec<Diagnostic> {
    let mut found = Diagnostics::new();
    if let Some(object) = found.accept(Object::new(node.clone())) {
        crate::objects(&[object], catalog, &CheckContext::default(), &mut found);
    }
    found.into_iter().filter(Diagnostic::is_error).collect()
}

#[derive(Debug, Default)]
struct Tally {
    cases: usize,
    wrongly_accepted: Vec<String>,
    wrongly_refused: Vec<String>,
    /// Refusals for which the server names a field, and those among them where we name none of its fields.
    with_field: usize,
    other_field: Vec<String>,
}

impl Tally {
    fn record(&mut self, case: &Node, object: &Node, errors: &[Diagnostic]) {
        let id = case["id"].as_str().unwrap();
        let accepted = case["accepted"].as_bool().unwrap();
        self.cases += 1;
        match errors.first() {
            // A create and an apply disagree on this one.
            _ if case.get("apply").is_some() => {}
            None if !accepted => self.wrongly_accepted.push(format!("{id}: {}", case["causes"])),
            Some(error) if accepted => self.wrongly_refused.push(format!("{id}: {error}")),
            _ => {}
        }
        let fields = case["causes"].items().iter().filter_map(|cause| cause["field"].as_str());
        let fields: Vec<_> = fields.filter(|field| !["", "<nil>"].contains(field)).collect();
        if !fields.is_empty() && !errors.is_empty() {
            self.with_field += 1;
            let is_named = |field: &&str| {
                let path = Some(crate::explain::field::resolve(object, field));
                errors.iter().any(|error| error.field == path)
            };
            if !fields.iter().any(is_named) {
                let ours: Vec<_> = errors.iter().flat_map(|error| &error.field).map(Path::to_string).collect();
                self.other_field.push(format!("{id}: {fields:?}, not {ours:?}"));
            }
        }
    }

    fn assert_agreement(&self, verdicts: f64, fields: f64) {
        println!("{self:#?}");
        assert!(self.wrongly_refused.is_empty());
        assert!(self.wrongly_accepted.len() as f64 <= self.cases as f64 * (1.0 - verdicts));
        assert!(self.other_field.len() as f64 <= self.with_field as f64 * (1.0 - fields));
    }
}

#[test]
fn objects_get_the_servers_verdict_and_defaults() {
    let Some(corpus) = shared("conformance") else { return };
    let mut catalogs = HashMap::new();
    let (mut tally, mut stored_differently) = (Tally::default(), Vec::new());
    for case in cases(corpus.join("objects.jsonl")) {
        let catalog = catalogs.entry(case["crd"].as_str().unwrap().to_owned()).or_insert_with_key(|file| {
            let crds = read_objects(&Source::file(
                "crds.yaml",
                std::fs::read_to_string(corpus.join("crds").join(file)).unwrap(),
            ));
            let mut catalog = Catalog::new(None);
            catalog.add_all(&crds);
            for crd in &crds {
                let errors = errors(&crd.node, &catalog);
                assert!(errors.is_empty(), "{file}: {errors:?}");
            }
            catalog
        });
        tally.record(&case, &case["object"], &errors(&case["object"], catalog));

        let Some(expected) = case.get("stored") else { continue };
        let object = Object::new(case["object"].clone()).unwrap();
        let (crd, version) = catalog.custom(object.api_version(), object.kind()).unwrap();
        let (mut stored, _) = custom::as_stored(&object, None, crd, version, Some("default"));
        crd.read_back(version, &mut stored);
        let mut metadata = Object { node: Node::map([("metadata", stored["metadata"].clone())]) };
        metadata.drop_server_fields();
        if object.name().is_empty() {
            metadata.node.slot("metadata").remove("name");
        }
        *stored.slot("metadata") = metadata.metadata().clone();
        if stored != *expected {
            stored_differently.push(format!("{}: {stored}, not {expected}", case["id"]));
        }
    }
    assert!(stored_differently.is_empty(), "{stored_differently:#?}");
    tally.assert_agreement(0.995, 0.95);
}

#[test]
fn definitions_get_the_servers_verdict() {
    let Some(corpus) = shared("conformance") else { return };
    let mut tally = Tally::default();
    for case in cases(corpus.join("definitions.jsonl")) {
        tally.record(&case, &case["crd"], &errors(&case["crd"], &Catalog::new(None)));
    }
    tally.assert_agreement(0.97, 0.95);
}
