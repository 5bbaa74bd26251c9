//! Follows the Kustomizations from the cluster directory.
//!
//! Any of them may bring the source or the variables of any other. So the walk is repeated with what the last one
//! found, until that no longer changes. Kustomize runs only once for each.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::Object;
use plimsoll_core::parallel;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::inputs::{DataDecrypter, FluxName, KnownObjects, is_referable};
use super::kustomize::{self, BuiltDirectory};
use super::sources::{FluxCheckout, below};
use super::stage::MAX_NESTING;
use super::substitute::PostBuild;
use super::unknown::has_placeholder;
use super::{invalid, keys};

const GROUP: &str = "kustomize.toolkit.fluxcd.io";
const MAX_KUSTOMIZATIONS: usize = 5000;
const MAX_WALKS: usize = 16;

type BuildResult = Result<Arc<BuiltDirectory>>;

pub struct FluxReader {
    vfs: &'static dyn Vfs,
    pub checkout: FluxCheckout,
    pub decrypter: DataDecrypter,
    allows_exec: bool,
    /// The Kustomization of the cluster directory itself.
    first: Object,
    /// By the directory and the `spec`.
    builds: Mutex<HashMap<(PathBuf, String), BuildResult>>,
}

pub struct ReachedKustomization {
    pub declared: Object,
    /// The position of the one that brings it.
    pub parent: Option<usize>,
    /// `None` if it is not followed.
    pub directory: Option<PathBuf>,
    pub objects: Vec<Object>,
    pub found: Diagnostics,
}

impl FluxReader {
    pub fn new(cluster: &Path, vfs: &'static dyn Vfs, allows_exec: bool) -> Result<Self> {
        let mut checkout = FluxCheckout::new(cluster)?;
        let built = kustomize::build(vfs, &checkout.cluster, &Node::NULL, &checkout.top, allows_exec);
        let built = built.map_err(|error| {
            match error.code == Code::NotAnObject || (error.span.is_none() && !error.notes.is_empty()) {
                true => error
                    .note("-p takes one cluster's directory, such as clusters/prod: the --path of `flux bootstrap`"),
                false => error,
            }
        })?;
        let objects = built.documents.into_iter().filter_map(|document| Object::new(document.node).ok());
        let kustomizations = Vec::from_iter(objects.filter(|object| object.is(GROUP, "Kustomization")));
        checkout.find_root(&kustomizations);
        let is_bootstrap = |it: &Object| {
            let (spec, source) = (&it.node["spec"], FluxName::referred(&it.node["spec"]["sourceRef"], it));
            let top = checkout.top_of(&source, &spec["path"], &KnownObjects::new());
            top.is_some_and(|top| checkout.is_cluster(&below(&top, &spec["path"])))
        };
        // The Flux Operator keeps this one out of the repository.
        let first = kustomizations.into_iter().find(is_bootstrap).unwrap_or_else(|| {
            let metadata = json!({"name": "cluster-directory", "namespace": "flux-system"});
            let node = json!({"apiVersion": format!("{GROUP}/v1"), "kind": "Kustomization", "metadata": metadata});
            Object { node: node.into() }
        });
        Ok(Self { vfs, checkout, decrypter: DataDecrypter::default(), allows_exec, first, builds: Mutex::default() })
    }

    /// Each comes after the one that brings it.
    pub fn walk(&self) -> Result<(Vec<ReachedKustomization>, KnownObjects)> {
        let mut known = KnownObjects::new();
        for _ in 0..MAX_WALKS {
            let reached = self.walk_once(&known)?;
            let referable = reached.iter().flat_map(|it| &it.objects).filter(|object| is_referable(object));
            let now: KnownObjects = referable.map(|object| (FluxName::of(object), object.clone())).collect();
            if now == known {
                return Ok((reached, now));
            }
            known = now;
        }
        let message = format!("the sources and variables still change after {MAX_WALKS} readings of the repository");
        Err(Diagnostic::error(Code::Limit, message).help("look for a ConfigMap that is substituted into itself"))
    }

    fn walk_once(&self, known: &KnownObjects) -> Result<Vec<ReachedKustomization>> {
        let (mut reached, mut level) = (Vec::new(), vec![(self.first.clone(), None)]);
        // The cluster directory usually holds its own Kustomization, so meeting one again is no mistake.
        let mut seen = HashSet::from([FluxName::of(&self.first)]);
        for _ in 0..=MAX_NESTING {
            let start = reached.len();
            reached.extend(parallel::map(&level, |(declared, parent)| self.follow(declared, *parent, known)));
            level.clear();
            for (index, parent) in reached.iter().enumerate().skip(start) {
                let is_new = |it: &&Object| it.is(GROUP, "Kustomization") && seen.insert(FluxName::of(it));
                level.extend(parent.objects.iter().filter(is_new).map(|child| (child.clone(), Some(index))));
            }
            if level.is_empty() {
                return Ok(reached);
            }
            if seen.len() > MAX_KUSTOMIZATIONS {
                let message = format!("there are more than {MAX_KUSTOMIZATIONS} Kustomizations");
                return Err(Diagnostic::error(Code::Limit, message));
            }
        }
        let error = Diagnostic::error(Code::Limit, format!("Kustomizations are nested more than {MAX_NESTING} deep"));
        let place = level.first().and_then(|(declared, _)| declared.node["spec"]["path"].span());
        Err(error.at(place).help("look for one that brings itself under a new name"))
    }

    fn follow(&self, declared: &Object, parent: Option<usize>, known: &KnownObjects) -> ReachedKustomization {
        let (spec, mut found, mut objects) = (&declared.node["spec"], Diagnostics::new(), Vec::new());
        keys::check(spec, keys::KUSTOMIZATION, &mut found);
        keys::check(&spec["postBuild"], keys::POST_BUILD, &mut found);
        let directory = match parent {
            None => Some(self.checkout.cluster.clone()),
            Some(_) => found.accept(self.directory(declared, known)),
        };
        if let Some(directory) = &directory {
            let built = self.build(directory, spec).map_err(|error| error.or_at(spec["path"].span()));
            let (post_build, mut nodes) = (PostBuild::of(declared, known, &self.decrypter, &mut found), Vec::new());
            let built = found.accept(built).unwrap_or_default();
            found.extend(built.warnings.iter().cloned());
            for document in &built.documents {
                let node = post_build.apply(document, &mut found);
                nodes.extend(found.accept(node));
            }
            objects = Object::from_documents(nodes, &mut found);
            found.extend(objects.iter().filter_map(keys::check_object));
        }
        ReachedKustomization { declared: declared.clone(), parent, directory, objects, found }
    }

    /// The `Err` may be only a warning.
    fn directory(&self, declared: &Object, known: &KnownObjects) -> Result<PathBuf> {
        let spec = &declared.node["spec"];
        let (path, reference) = (&spec["path"], &spec["sourceRef"]);
        let source = FluxName::referred(reference, declared);
        if let Some(warning) = keys::other_cluster(spec) {
            return Err(warning);
        }
        if source.name.is_empty() {
            return Err(invalid("the Kustomization has no sourceRef").at(declared.node.key_span("spec")));
        }
        if has_placeholder(path) {
            let message = "this path is unknown, so the Kustomization is left out";
            return Err(Diagnostic::warning(Code::NotInRepository, message).at(path.span()));
        }
        let Some(top) = self.checkout.top_of(&source, path, known) else {
            let message = format!("{source} is another repository or branch, so the objects from it are left out");
            let warning = Diagnostic::warning(Code::NotRead, message).at(reference["name"].span());
            return Err(warning.help("if they have CRDs, pass those with --schemas"));
        };
        let directory = below(&top, path);
        let included = known.get(&source).and_then(|it| it.node["spec"].key_span("include"));
        match self.vfs.is_directory(&directory) {
            true => Ok(directory),
            false if included.is_some() => Err(keys::not_read("`include`", included).help("its objects are left out")),
            false => Err(invalid(format!("there is no directory {}", directory.display())).at(path.span())),
        }
    }

    fn build(&self, directory: &Path, spec: &Node) -> BuildResult {
        let builds = || self.builds.lock().unwrap_or_else(PoisonError::into_inner);
        let key = build_key(directory, spec);
        if let Some(built) = builds().get(&key) {
            return built.clone();
        }
        let built = kustomize::build(self.vfs, directory, spec, &self.checkout.top, self.allows_exec).map(Arc::new);
        builds().insert(key, built.clone());
        built
    }
}

fn build_key(directory: &Path, spec: &Node) -> (PathBuf, String) {
    let mut settings = spec.clone();
    settings.remove("postBuild");
    (directory.to_owned(), settings.to_string())
}

#[cfg(any(test, feature = "fuzz"))]
impl FluxReader {
    /// It has no files, so it follows no other Kustomization and never runs Kustomize.
    pub fn of_built(first: &Object, objects: &[&Object]) -> Self {
        use plimsoll_core::vfs::InMemory;
        static NO_FILES: std::sync::LazyLock<InMemory> = std::sync::LazyLock::new(InMemory::default);

        let mut checkout = FluxCheckout::default();
        checkout.root = "/dev/null".into();
        let documents = objects.iter().map(|object| kustomize::BuiltDocument {
            text: plimsoll_core::yaml::to_yaml(&object.node),
            node: object.node.clone(),
        });
        let built = BuiltDirectory { documents: documents.collect(), warnings: Vec::new() };
        let key = build_key(&checkout.cluster, &first.node["spec"]);
        let (builds, decrypter) = (Mutex::new(HashMap::from([(key, Ok(Arc::new(built)))])), DataDecrypter::default());
        Self { vfs: &*NO_FILES, checkout, decrypter, allows_exec: false, first: first.clone(), builds }
    }
}
