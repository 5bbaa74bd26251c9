//! Compares our verdicts with those that a real server gave, as recorded in `../shared/conformance`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Path, Source};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_test_support::shared;

use super::read_objects;
use crate::{Catalog, CheckContext, custom};

/// Their `kind` or `apiVersion` differs from the URL that they were sent to. Offline there is no URL, and they are
/// objects of a kind that we do not know.
const OBJECTS_ACCEPTED: &[&str] = &["synthetic-metadata-070", "synthetic-metadata-073"];

const OBJECTS_WITH_OTHER_FIELD: &[&str] = &[
    // The server writes the key `a.b` as if it were two fields.
    "synthetic-cel-reporting-019",
    // The server names a whole map or list, or leaves out an index. We name the entry.
    "backendtlspolicy-026",
    "certificate-010",
    "grpcroute-073",
    "httproute-208",
    "jobset-086",
    "kubedescheduler-033",
    "machinehealthcheck-014",
    "nodehealthcheck-073",
    "nodepool-090",
    "servicemonitor-019",
    "synthetic-keywords-119",
    "synthetic-keywords-201",
    "synthetic-metadata-025",
    "synthetic-metadata-026",
    "synthetic-metadata-028",
    "synthetic-metadata-029",
    "synthetic-metadata-030",
    "synthetic-metadata-031",
    "synthetic-metadata-032",
    "synthetic-metadata-033",
    "synthetic-metadata-042",
    "synthetic-metadata-050",
    "synthetic-metadata-055",
    "synthetic-metadata-056",
    "synthetic-metadata-058",
];

/// We name a field below the one that the server names.
const DEFINITIONS_WITH_OTHER_FIELD: &[&str] =
    &["cel/untyped", "default/unknown-field", "envelope/version-twice", "root/one-of-with-status"];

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

/// Where we differ from the server, by the id of the case.
#[derive(Debug, Default)]
struct Differences {
    cases: usize,
    wrongly_accepted: BTreeMap<String, String>,
    wrongly_refused: BTreeMap<String, String>,
    /// Both refuse the object, but we name none of the fields that the server names.
    other_field: BTreeMap<String, String>,
}

impl Differences {
    fn record(&mut self, case: &Node, object: &Node, errors: &[Diagnostic]) {
        let id = case["id"].as_str().unwrap();
        let accepted = case["accepted"].as_bool().unwrap();
        self.cases += 1;
        match errors.first() {
            // A create and an apply disagree on this one.
            _ if case.get("apply").is_some() => {}
            None if !accepted => _ = self.wrongly_accepted.insert(id.into(), case["causes"].to_string()),
            Some(error) if accepted => _ = self.wrongly_refused.insert(id.into(), error.to_string()),
            _ => {}
        }
        let fields = case["causes"].items().iter().filter_map(|cause| cause["field"].as_str());
        let fields: Vec<_> = fields.filter(|field| !["", "<nil>"].contains(field)).collect();
        let is_named = |field: &&str| {
            let path = Some(crate::explain::field::resolve(object, field));
            errors.iter().any(|error| error.field == path)
        };
        if !fields.is_empty() && !errors.is_empty() && !fields.iter().any(is_named) {
            let ours: Vec<_> = errors.iter().flat_map(|error| &error.field).map(Path::to_string).collect();
            self.other_field.insert(id.into(), format!("{fields:?}, not {ours:?}"));
        }
    }

    /// A new difference fails the test, and so does a listed one that has gone.
    fn assert_exactly(&self, wrongly_accepted: &[&str], other_field: &[&str]) {
        assert!(self.cases > 0 && self.wrongly_refused.is_empty(), "{self:#?}");
        for (found, known) in [(&self.wrongly_accepted, wrongly_accepted), (&self.other_field, other_field)] {
            let found = BTreeSet::from_iter(found.keys().map(String::as_str));
            assert_eq!(found, known.iter().copied().collect(), "{self:#?}");
        }
    }
}

#[test]
fn objects_get_the_servers_verdict_and_defaults() {
    let Some(corpus) = shared("conformance") else { return };
    let mut catalogs = HashMap::new();
    let (mut differences, mut stored_differently) = (Differences::default(), Vec::new());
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
        differences.record(&case, &case["object"], &errors(&case["object"], catalog));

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
    differences.assert_exactly(OBJECTS_ACCEPTED, OBJECTS_WITH_OTHER_FIELD);
}

#[test]
fn definitions_get_the_servers_verdict() {
    let Some(corpus) = shared("conformance") else { return };
    let mut differences = Differences::default();
    for case in cases(corpus.join("definitions.jsonl")) {
        differences.record(&case, &case["crd"], &errors(&case["crd"], &Catalog::new(None)));
    }
    differences.assert_exactly(&[], DEFINITIONS_WITH_OTHER_FIELD);
}
