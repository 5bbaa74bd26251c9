//! Asks a live server and our checks about the same seeded cases, and expects the same verdicts.
//!
//! `DIFFERENTIAL_CASES` and `DIFFERENTIAL_SEED` set the size and the seed. `DIFFERENTIAL_CRDS` names
//! directories of further CRDs, separated as in `PATH`.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use plimsoll_core::diagnostic::{Diagnostic, Path, Source};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_core::yaml::Node;
use plimsoll_test_support::{ControlPlane, size};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::json;

use super::mutate::Mutator;
use super::{WIDGETS, read_objects};
use crate::schema::{Crd, Scope};
use crate::{Catalog, CheckContext, Writer, custom};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const DRY_RUN: &str = "?dryRun=All&fieldValidation=Strict&fieldManager=test";

struct Comparison {
    plane: Arc<ControlPlane>,
    catalog: Catalog,
    mutator: Mutator,
    accepted: usize,
    refused: usize,
    differences: Vec<String>,
}

impl Comparison {
    fn new() -> Self {
        let plane = ControlPlane::shared();
        let catalog = Catalog::new(Some(KubeVersion::minor(plane.minor_version())));
        let mutator = Mutator::new(size("DIFFERENTIAL_SEED", 1) as u64);
        Self { plane, catalog, mutator, accepted: 0, refused: 0, differences: Vec::new() }
    }

    /// The reply, or the `Status` of a refusal.
    fn send(&self, method: &str, path: &str, body: &Node) -> Result<Node, Node> {
        let content_type = if method == "PATCH" { "application/apply-patch+yaml" } else { "application/json" };
        let (code, reply) = self.plane.send(method, path, content_type, body);
        if code < 300 { Ok(reply.into()) } else { Err(reply.into()) }
    }

    fn compare(&mut self, object: &Object, old: Option<&Object>, writer: Writer, answer: &Result<Node, Node>) {
        let context = CheckContext { writer, ..CheckContext::default() };
        let ours = crate::check_object(object, old, &self.catalog, &context);
        let (new, old) = (&object.node, old.map(|old| &old.node));
        match (answer, ours.iter().find(|found| found.is_error())) {
            (Ok(_), Some(error)) => {
                self.differences.push(format!("only we refuse: {error}\n  {writer:?} {new}\n  old {old:?}"))
            }
            (Err(status), None) => {
                let message: String = status["message"].to_string().chars().take(400).collect();
                self.differences.push(format!("only the server refuses: {message}\n  {writer:?} {new}\n  old {old:?}"));
            }
            (Err(status), Some(_)) => {
                assert!(crate::explain(object, status, &self.catalog).iter().any(Diagnostic::is_error))
            }
            (Ok(_), None) => {}
        }
    }

    fn count(&mut self, answer: &Result<Node, Node>) {
        *(if answer.is_ok() { &mut self.accepted } else { &mut self.refused }) += 1;
    }

    /// Installs a CRD in a group of its own, with a second version that takes anything. An object written through
    /// that one is stored unchecked, as if under an older CRD.
    fn install(&mut self, mut crd: Object, group: &str) -> Option<Crd> {
        let mut version =
            crd.node["spec"]["versions"].items().iter().find(|version| version["storage"] == true.into())?.clone();
        *version.slot("storage") = false.into();
        *version.slot("served") = true.into();
        let open = json!({"name": "open", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
        let name = format!("{}.{group}", crd.node["spec"]["names"]["plural"].as_str()?);
        crd.drop_server_fields();
        *crd.node.slot("metadata") = Node::map([("name", name)]);
        let spec = crd.node.slot("spec");
        spec.remove("conversion");
        *spec.slot("group") = group.into();
        *spec.slot("versions") = vec![version, open.into()].into();

        let answer = self.send("POST", &format!("{CRDS}?fieldValidation=Strict"), &crd.node);
        self.compare(&crd, None, Writer::Any, &answer);
        let crd = answer.ok().and(Crd::parse(&crd).ok())?;
        let is_served = || self.plane.get(&collection(&crd, "open")).is_some();
        assert!(
            (0..600).any(|_| is_served() || {
                thread::sleep(Duration::from_millis(50));
                false
            }),
            "{} is not served",
            crd.name
        );
        self.catalog.add(crd.clone());
        Some(crd)
    }

    fn try_objects(&mut self, crd: &Crd, cases: usize) {
        let (version, mut valid, mut stored) = (&crd.versions[0], Vec::<Node>::new(), Vec::new());
        for case in 0..cases {
            // Changing objects that were accepted reaches deeper than starting afresh.
            let start = valid.choose(&mut self.mutator.rng).filter(|_| case % 5 != 0).cloned();
            let mut node =
                start.clone().unwrap_or_else(|| self.mutator.value(&version.schema, (case % 3) as f64 * 2.0));
            *node.slot("apiVersion") = format!("{}/{}", crd.group, version.name).into();
            *node.slot("kind") = crd.kind.clone().into();
            *node.slot("metadata").slot("name") =
                if case % 2 == 0 { "cluster".into() } else { format!("case-{case}").into() };
            let old: Option<&Object> =
                stored.iter().rev().take(3).choose(&mut self.mutator.rng).filter(|_| case % 5 >= 3);
            let mut object = old.cloned().unwrap_or(Object { node });
            for _ in 0..self.mutator.rng.random_range(1..3) * usize::from(start.is_some() || old.is_some()) {
                self.mutator.change_object(&version.schema, &mut object.node);
            }
            match old {
                Some(old) => self.update(crd, &object, old),
                None if self.create(crd, &object) => valid.push(object.node.clone()),
                None => {}
            }
            if case % 10 == 1 {
                stored.extend(self.store_unchecked(crd, object));
            }
        }
    }

    fn create(&mut self, crd: &Crd, object: &Object) -> bool {
        let (version, url) = (&crd.versions[0], collection(crd, object.version()));
        let created = self.send("POST", &format!("{url}{DRY_RUN}"), &object.node);
        self.count(&created);
        self.compare(object, None, Writer::Any, &created);
        let Ok(mut theirs) = created else { return false };

        let (mut ours, _) = custom::as_stored(object, None, crd, version, None);
        crd.read_back(version, &mut ours);
        for stored in [&mut ours, &mut theirs] {
            *stored.slot("metadata") = stored["metadata"]["labels"].clone();
        }
        if ours != theirs {
            self.differences.push(format!("stored differently:\n  ours {ours}\n  theirs {theirs}"));
        }

        let mut sent = object.clone();
        self.catalog.drop_nulls(&mut sent);
        let applied = self.send("PATCH", &format!("{url}/{}{DRY_RUN}", object.name()), &sent.node);
        self.compare(object, None, Writer::ServerSideApply, &applied);
        true
    }

    fn store_unchecked(&mut self, crd: &Crd, mut object: Object) -> Option<Object> {
        let own = format!("{}/{}", collection(crd, object.version()), object.name());
        *object.node.slot("apiVersion") = format!("{}/open", crd.group).into();
        self.send("POST", &collection(crd, "open"), &object.node).ok()?;
        let mut live = self.send("GET", &own, &Node::default()).ok()?;
        live.slot("metadata").remove("managedFields");
        Some(Object { node: live })
    }

    fn update(&mut self, crd: &Crd, new: &Object, old: &Object) {
        let updated =
            self.send("PUT", &format!("{}/{}{DRY_RUN}", collection(crd, new.version()), new.name()), &new.node);
        self.count(&updated);
        self.compare(new, Some(old), Writer::Any, &updated);
    }

    fn finish(self) {
        println!("{} accepted, {} refused, {} differences", self.accepted, self.refused, self.differences.len());
        assert!(self.differences.is_empty(), "\n{}", self.differences.join("\n"));
        assert!(self.accepted.min(self.refused) * 10 > self.accepted + self.refused, "the cases are too one-sided");
    }
}

fn collection(crd: &Crd, version: &str) -> String {
    let namespace = if crd.scope == Scope::Namespaced { "/namespaces/default" } else { "" };
    format!("/apis/{}/{version}{namespace}/{}", crd.group, crd.plural)
}

fn definitions() -> Vec<Object> {
    let directories = env::var_os("DIFFERENTIAL_CRDS").map(|list| env::split_paths(&list).collect::<Vec<_>>());
    let entries = directories.into_iter().flatten().flat_map(|directory| fs::read_dir(directory).unwrap());
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let sources = files
        .iter()
        .map(|file| Source::file("crds.yaml", std::fs::read_to_string(file).unwrap()))
        .chain([Source::file("widgets.yaml", WIDGETS)]);
    sources.flat_map(|source| read_objects(&source)).filter(Object::is_crd).collect()
}

#[test]
fn objects_get_a_live_servers_verdict() {
    let (mut comparison, definitions) = (Comparison::new(), definitions());
    let each = size("DIFFERENTIAL_CASES", 400).div_ceil(definitions.len());
    println!("{} CRDs", definitions.len());
    for (index, definition) in definitions.into_iter().enumerate() {
        let Some(crd) = comparison.install(definition, &format!("d{index}.p{}.example.com", std::process::id())) else {
            continue;
        };
        comparison.try_objects(&crd, each);
        comparison.send("DELETE", &format!("{CRDS}/{}", crd.name), &Node::map::<&str, Node>([])).unwrap();
    }
    comparison.finish();
}

#[test]
fn definitions_get_a_live_servers_verdict() {
    let mut comparison = Comparison::new();
    let whole =
        read_objects(&Source::file("widgets.yaml", WIDGETS.replace("example.com", "lint.example.com"))).remove(0);
    let spec = Path::parse("spec.versions[0].schema.openAPIV3Schema.properties.spec");
    for _ in 0..size("DIFFERENTIAL_CASES", 400) / 2 {
        // With few fields left, a change is as likely to hit any part of the CRD.
        let mut crd = whole.clone();
        let level = crd.node.at_mut(&spec).unwrap();
        level.remove("x-kubernetes-validations");
        level.slot("properties").as_map_mut().unwrap().retain(|_, _| comparison.mutator.rng.random_bool(0.12));
        for _ in 0..comparison.mutator.rng.random_range(1..3) {
            comparison.mutator.change_crd(&mut crd.node);
        }
        let answer = comparison.send("POST", &format!("{CRDS}{DRY_RUN}"), &crd.node);
        comparison.count(&answer);
        comparison.compare(&crd, None, Writer::Any, &answer);
    }
    comparison.finish();
}
