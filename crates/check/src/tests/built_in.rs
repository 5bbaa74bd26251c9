//! Makes one mistake at a time in valid objects of built-in kinds, and compares our verdict with a live server's.
//!
//! `DIFFERENTIAL_CASES` and `DIFFERENTIAL_SEED` set the size and the seed. The valid objects are those in `seeds/`, and
//! for half of the cases those in the directory `DIFFERENTIAL_OBJECTS`. The file `DIFFERENTIAL_CACHE` keeps the server's
//! verdicts from one run to the next.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use plimsoll_core::diagnostic::{Code, Diagnostic, Source};
use plimsoll_core::object::{KubeVersion, Object};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_test_support::{ControlPlane, repository, size};
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::json;

use super::mistakes::Mistakes;
use super::read_objects;
use crate::{Catalog, CheckContext};

const STRICT: &str = "fieldValidation=Strict&fieldManager=test";

/// Refusals that follow from the cluster's settings or from its other objects, and not from the object alone.
const ABOUT_THE_CLUSTER: [&str; 6] = [
    "is forbidden:",
    "failed to allocate",
    "configured on this cluster",
    "not configured for dual-stack",
    "port is not in the valid range",
    "already allocated",
];

struct Server {
    plane: Arc<ControlPlane>,
    catalog: Catalog,
    namespace: String,
    collections: HashMap<(String, String), Option<String>>,
    /// The message of each refusal, or an empty one.
    verdicts: HashMap<u64, String>,
    cache: Option<fs::File>,
}

impl Server {
    fn new(name: &str) -> Self {
        let (plane, namespace) = (ControlPlane::shared(), format!("{name}-{}", std::process::id()));
        let create =
            |path: &str, name: &str| plane.send("POST", path, "application/json", json!({"metadata": {"name": name}}));
        create("/api/v1/namespaces", &namespace);
        create(&format!("/api/v1/namespaces/{namespace}/serviceaccounts"), "default");
        let file = env::var_os("DIFFERENTIAL_CACHE");
        let cached = file.as_ref().and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        Self {
            catalog: Catalog::new(Some(KubeVersion::minor(plane.minor_version()))),
            plane,
            namespace,
            collections: HashMap::new(),
            verdicts: cached.lines().map(|line| serde_json::from_str::<(u64, String)>(line).unwrap()).collect(),
            cache: file.map(|file| fs::File::options().create(true).append(true).open(file).unwrap()),
        }
    }

    /// `None` if the server does not serve the kind.
    fn collection(&mut self, object: &Object) -> Option<String> {
        let discover = || {
            let group = format!("/{}/{}", if object.group().is_empty() { "api" } else { "apis" }, object.api_version());
            let list = Node::from(self.plane.get(&group)?);
            let resource = list["resources"].items().iter().find(|it| it["kind"].as_str() == Some(object.kind()))?;
            let scope = (resource["namespaced"] == true.into()).then(|| format!("/namespaces/{}", self.namespace));
            Some(format!("{group}{}/{}", scope.unwrap_or_default(), resource["name"].as_str()?))
        };
        let key = (object.api_version().to_owned(), object.kind().to_owned());
        let found = self.collections.get(&key).cloned().unwrap_or_else(discover);
        self.collections.insert(key, found.clone());
        found
    }

    /// The objects in a directory's files that this server could take, without the fields that are newer than it.
    fn seeds(&mut self, directory: PathBuf) -> Vec<Object> {
        let mut files = Vec::from_iter(fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
        files.sort();
        let read = |file: &PathBuf| read_objects(&Source::file("seed.yaml", fs::read_to_string(file).unwrap()));
        let mut seeds = Vec::from_iter(files.iter().flat_map(read));
        seeds.retain_mut(|seed| {
            let Some(schema) = self.catalog.schema(seed.api_version(), seed.kind()) else { return false };
            seed.drop_server_fields();
            seed.node.slot("metadata").remove("namespace");
            for fault in crate::schema::builtin::decode(&schema, &seed.node.clone(), &Default::default()) {
                if matches!(fault.problem, crate::schema::Problem::Unknown) {
                    seed.node.remove_at(&fault.path);
                }
            }
            !seed.is_crd() && self.collection(seed).is_some()
        });
        seeds
    }

    fn send(&self, method: &str, path: &str, object: &Object) -> Result<Node, String> {
        let content_type = if method == "PATCH" { "application/apply-patch+yaml" } else { "application/json" };
        let request = self.plane.client.request(method.parse().unwrap(), format!("{}{path}", self.plane.server));
        let request = request.bearer_auth("admin").header("Content-Type", content_type).body(object.node.to_string());
        // A few invalid objects make the server's handler panic, which closes the connection.
        let response = request.send().map_err(|error| format!("the server did not answer: {error}"))?;
        let is_accepted = response.status().is_success();
        let reply = yaml::from_json(&response.bytes().unwrap()).unwrap();
        let message = reply["message"].as_str().unwrap_or("no message").replace('\n', " ");
        if is_accepted { Ok(reply) } else { Err(message.chars().take(600).collect()) }
    }

    /// Why a dry-run of a create is refused, if it is.
    fn refusal(&mut self, object: &Object) -> Option<String> {
        let mut hasher = DefaultHasher::new();
        (self.catalog.version().minor, object.node.to_string()).hash(&mut hasher);
        let key = hasher.finish();
        if !self.verdicts.contains_key(&key) {
            let url = format!("{}?dryRun=All&{STRICT}", self.collection(object).unwrap());
            // The server looks at the name last of all.
            let refusal = self.send("POST", &url, object).err().filter(|message| !message.contains("already exists"));
            let verdict = refusal.unwrap_or_default();
            self.cache.iter_mut().for_each(|file| writeln!(file, "{}", json!([key, verdict])).unwrap());
            self.verdicts.insert(key, verdict);
        }
        Some(self.verdicts[&key].clone()).filter(|message| !message.is_empty())
    }

    fn findings(&self, object: &Object, old: Option<&Object>) -> Vec<Diagnostic> {
        crate::check_object(object, old, &self.catalog, &CheckContext::default())
    }
}

#[derive(Default)]
struct Tally {
    accepted: usize,
    caught: usize,
    about_the_cluster: usize,
    missed: Vec<String>,
    wrongly_refused: Vec<String>,
}

impl Tally {
    fn record(&mut self, case: &str, refusal: Option<&str>, ours: &[Diagnostic]) {
        match (refusal, ours.iter().find(|found| found.is_error())) {
            (None, None) => self.accepted += 1,
            (None, Some(error)) => self.wrongly_refused.push(format!("{case}\n    {}", error.message)),
            (Some(refusal), _) if ABOUT_THE_CLUSTER.iter().any(|part| refusal.contains(part)) => {
                self.about_the_cluster += 1;
            }
            (Some(_), Some(_)) => self.caught += 1,
            (Some(refusal), None) => {
                let outcome = if ours.is_empty() { "" } else { " (only a warning)" };
                self.missed.push(format!("{case}{outcome}\n    {refusal}"));
            }
        }
    }

    /// Prints the figures, and returns the share of refusals that we caught.
    fn finish(&self) -> f64 {
        self.missed.iter().for_each(|case| println!("missed: {case}"));
        self.wrongly_refused.iter().for_each(|case| println!("wrongly refused: {case}"));
        let (refused, wrong) = (self.caught + self.missed.len(), self.wrongly_refused.len());
        let share = self.caught as f64 / refused as f64;
        println!("The server refused {refused}, and we caught {} ({:.2}%).", self.caught, share * 100.0);
        println!("It accepted {}, and we refused {wrong}.", self.accepted + wrong);
        println!("It refused {} more because of the cluster's state.", self.about_the_cluster);
        assert_eq!(wrong, 0, "we refused objects that the server takes");
        share
    }
}

fn own_seeds() -> PathBuf {
    repository("crates/check/src/tests/seeds")
}

#[test]
fn mistakes_get_a_live_servers_verdict() {
    let (mut server, mut tally) = (Server::new("mistakes"), Tally::default());
    let mut valid = |directory| {
        let mut seeds = server.seeds(directory);
        seeds.retain(|seed| {
            let refusal = server.refusal(seed);
            let case = format!("{} {} as it is", seed.kind(), seed.name());
            refusal.iter().for_each(|refusal| println!("not a seed: {case}: {refusal}"));
            tally.record(&case, refusal.as_deref(), &server.findings(seed, None));
            refusal.is_none()
        });
        seeds
    };
    let (own, others) =
        (valid(own_seeds()), env::var_os("DIFFERENTIAL_OBJECTS").map(|directory| valid(directory.into())));
    // Only the seeds' differences count, so that the figures are about the mistakes.
    (tally.accepted, tally.caught, tally.about_the_cluster) = (0, 0, 0);

    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    others.iter().flatten().for_each(|seed| by_kind.entry(seed.kind()).or_default().push(seed));
    let mut mistakes = Mistakes::new(size("DIFFERENTIAL_SEED", 1) as u64, &own, &server.catalog);
    for case in 0..size("DIFFERENTIAL_CASES", 500) {
        let seed = match by_kind.values().choose(&mut mistakes.rng).filter(|_| case % 2 == 1) {
            Some(seeds) => *seeds.choose(&mut mistakes.rng).unwrap(),
            // A larger seed has more fields to get wrong.
            None => own.choose_weighted(&mut mistakes.rng, |seed| seed.node.size().0).unwrap(),
        };
        let mut object = seed.clone();
        let schema = server.catalog.schema(seed.api_version(), seed.kind()).unwrap();
        let mistake = mistakes.make(&schema, &mut object.node);
        let case = format!("{} {}: {mistake}", seed.kind(), seed.name());
        tally.record(&case, server.refusal(&object).as_deref(), &server.findings(&object, None));
    }
    // An older server refuses more of what a feature gate decides, and a small run is too coarse for 99%.
    let is_full = server.catalog.version() == KubeVersion::NEWEST && tally.caught > 2000;
    assert!(tally.finish() >= if is_full { 0.99 } else { 0.93 });
}

#[test]
fn the_server_gives_the_same_defaults() {
    let mut server = Server::new("defaults");
    let (mut compared, mut differences) = (0, Vec::new());
    for seed in server.seeds(own_seeds()) {
        let url = format!("{}?dryRun=All&{STRICT}", server.collection(&seed).unwrap());
        let Ok(theirs) = server.send("POST", &url, &seed) else { continue };
        server.catalog.defaulted(&seed).node.walk(&mut |path, ours| {
            // The server drops the fields of feature gates that are off.
            let is_kept = path.parent().is_some_and(|parent| theirs.at(&parent).is_some());
            // The oldest servers lack a few defaults.
            let is_kept = is_kept && (server.catalog.version().minor >= 29 || theirs.at(path).is_some());
            if is_kept && !ours.is_container() && seed.node.at(path).is_none() {
                compared += 1;
                if theirs.at(path) != Some(ours) {
                    differences.push(format!("{} {path}: {ours}, not {:?}", seed.name(), theirs.at(path)));
                }
            }
        });
    }
    assert!(compared > 200 && differences.is_empty(), "{compared} compared: {differences:#?}");
}

#[test]
fn updates_get_a_live_servers_verdict() {
    let (mut server, mut tally) = (Server::new("updates"), Tally::default());
    let mut seeds = server.seeds(own_seeds());
    // These are stored, so they must not change how the server treats other requests.
    let groups = ["apps", "batch", "rbac.authorization.k8s.io", "storage.k8s.io", "scheduling.k8s.io", "node.k8s.io"];
    let kinds = ["ConfigMap", "Secret", "Service", "PersistentVolume", "PersistentVolumeClaim", "Pod"];
    seeds.retain(|seed| groups.contains(&seed.group()) || kinds.contains(&seed.kind()));
    let mut mistakes = Mistakes::new(size("DIFFERENTIAL_SEED", 1) as u64, &seeds, &server.catalog);
    for seed in &seeds {
        let url = format!("{}/{}", server.collection(seed).unwrap(), seed.name());
        if server.send("PATCH", &format!("{url}?{STRICT}"), seed).is_err() {
            continue;
        }
        let schema = server.catalog.schema(seed.api_version(), seed.kind()).unwrap();
        for _ in 0..size("DIFFERENTIAL_CASES", 300).div_ceil(seeds.len()) {
            let mut object = seed.clone();
            let case = format!("{} {}: {}", seed.kind(), seed.name(), mistakes.make(&schema, &mut object.node));
            let ours = server.findings(&object, Some(seed));
            if object.name() == seed.name() && ours.iter().all(|found| found.code == Code::Immutable) {
                let answer = server.send("PATCH", &format!("{url}?dryRun=All&{STRICT}"), &object);
                tally.record(&case, answer.err().as_deref(), &ours);
            }
        }
        server.plane.send("DELETE", &url, "application/json", "{}");
    }
    assert!(tally.finish() > 0.5);
}
