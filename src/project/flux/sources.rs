//! Which of Flux's sources are this repository, and where their paths start.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Diagnostic, Result};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::Node;
use plimsoll_source::Disk;

use super::inputs::{FluxName, KnownObjects, text};
use crate::project::helmfile::{git_origin, repository_address};

/// What `flux bootstrap` and the Flux Operator call the source of the cluster directory.
const BOOTSTRAP_SOURCE: &str = "flux-system";

#[derive(Default)]
pub struct FluxCheckout {
    /// As the user named it.
    pub cluster: PathBuf,
    /// The same, with no links in it.
    whole: PathBuf,
    /// Nothing outside it is read.
    pub top: PathBuf,
    /// Where a Kustomization's path starts. In an OCI artifact that is often below `top`.
    pub root: PathBuf,
    has_git: bool,
    origin: Option<String>,
    own_sources: HashSet<FluxName>,
}

impl FluxCheckout {
    /// It is complete after [`Self::find_root`].
    pub fn new(cluster: &Path) -> Result<Self> {
        let whole = Disk.canonicalize(cluster).map_err(|error| Diagnostic::io("read", cluster, &error))?;
        let git = whole.ancestors().find(|directory| Disk.exists(&directory.join(".git")));
        let (has_git, origin) = (git.is_some(), git.and_then(|top| git_origin(top, &Disk)));
        let top = git.or(whole.ancestors().last()).unwrap_or(&whole).to_owned();
        let is_linked = Disk.canonicalize(&join_lexically(cluster, "..")).ok().as_deref() != whole.parent();
        let cluster = if is_linked { whole.clone() } else { join_lexically(cluster, ".") };
        Ok(Self { root: cluster.clone(), cluster, whole, top, has_git, origin, own_sources: HashSet::new() })
    }

    /// The root is the directory, from the cluster's upwards, in which most paths of its Kustomizations exist.
    pub fn find_root(&mut self, kustomizations: &[Object]) {
        let has_path = |root: &Path, it: &Object| {
            let spec = &it.node["spec"];
            spec["sourceRef"]["kind"].as_str() != Some("ExternalArtifact") && has_directory(root, &spec["path"])
        };
        let height = self.whole.strip_prefix(&self.top).map_or(0, |below| below.iter().count());
        let above = |steps: usize| join_lexically(&self.cluster, "../".repeat(steps));
        let found_in = |steps: usize| kustomizations.iter().filter(|it| has_path(&above(steps), it)).count();
        // Of equals the nearest wins, but a cluster directory often has the same names in it as the root.
        let best = (1..=height).chain([0]).min_by_key(|steps| Reverse(found_in(*steps)));
        let steps = best.filter(|steps| found_in(*steps) > 0).unwrap_or(if self.has_git { height } else { 0 });
        self.root = above(steps);
        if !self.has_git {
            self.top = self.whole.ancestors().nth(steps).unwrap_or(&self.whole).to_owned();
        }
        let own = kustomizations.iter().filter(|it| has_path(&self.root, it));
        self.own_sources = own.map(|it| FluxName::referred(&it.node["spec"]["sourceRef"], it)).collect();
    }

    pub fn places(&self) -> Vec<PathBuf> {
        let tops = [Some(self.top.clone()), Disk.canonicalize(&self.root).ok()];
        tops.iter().flatten().filter_map(|top| Some(self.whole.strip_prefix(top).ok()?.to_owned())).collect()
    }

    pub fn contains(&self, path: &Path) -> bool {
        Disk.canonicalize(path).is_ok_and(|path| path.starts_with(&self.top))
    }

    pub fn is_cluster(&self, path: &Path) -> bool {
        Disk.canonicalize(path).is_ok_and(|path| path == self.whole)
    }

    /// Where the source's paths start, if it is this repository. `path` is what is wanted from it.
    pub fn top_of(&self, source: &FluxName, path: &Node, known: &KnownObjects) -> Option<PathBuf> {
        let address = |it: &Object| text(&it.node["spec"]["url"]).and_then(repository_address);
        let is_own = match (source.kind.as_str(), known.get(source)) {
            ("ExternalArtifact", _) => return self.copied_directory(source, known),
            ("HelmRepository", _) => false,
            _ if source.name == BOOTSTRAP_SOURCE || self.own_sources.contains(source) => true,
            (_, None) => has_directory(&self.root, path),
            (_, Some(object)) => {
                let own = self.own_sources.iter().filter_map(|name| known.get(name));
                let branch = |it: &Object| text(&it.node["spec"]["ref"]["branch"]).map(String::from);
                // Another branch may hold something else altogether, such as a tenant's files.
                let is_like_ours = matches!(branch(object).as_deref(), None | Some("main" | "master"))
                    || own.clone().any(|it| branch(it) == branch(object))
                    || has_directory(&self.root, path);
                is_like_ours && own.filter_map(address).chain(self.origin.clone()).any(|it| Some(it) == address(object))
            }
        };
        is_own.then(|| self.root.clone())
    }

    /// The directory that an ArtifactGenerator copies into the artifact, whole or in parts that keep their paths.
    fn copied_directory(&self, artifact: &FluxName, known: &KnownObjects) -> Option<PathBuf> {
        let is_generator = |name: &FluxName| name.kind == "ArtifactGenerator" && name.namespace == artifact.namespace;
        known.iter().filter(|(name, _)| is_generator(name)).find_map(|(_, generator)| {
            let spec = &generator.node["spec"];
            let directory = |copy: &Node| {
                let (alias, from) = text(&copy["from"])?.strip_prefix('@')?.split_once('/')?;
                let to = text(&copy["to"])?.strip_prefix("@artifact/").filter(|_| copy.fields().count() == 2)?;
                let start =
                    from.trim_end_matches("**").strip_suffix(to).filter(|it| it.is_empty() || it.ends_with('/'))?;
                let source = spec["sources"].items().iter().find(|it| it["alias"].as_str() == Some(alias))?;
                let source = Some(FluxName::referred(source, generator)).filter(|it| it.kind != "ExternalArtifact")?;
                Some(join_lexically(&self.top_of(&source, &Node::NULL, known)?, start))
            };
            let made =
                spec["artifacts"].items().iter().find(|it| it["name"].as_str() == Some(artifact.name.as_str()))?;
            let mut directories = made["copy"].items().iter().map(directory);
            let first = directories.next()?;
            directories.all(|other| other == first).then_some(first)?
        })
    }
}

/// Where a path of a source leads. No path is the top.
pub fn below(top: &Path, path: &Node) -> PathBuf {
    join_lexically(top, path.as_str().unwrap_or_default().trim_start_matches('/'))
}

/// The top of a source does not count, since every source has one.
fn has_directory(root: &Path, path: &Node) -> bool {
    let path = path.as_str().unwrap_or_default().trim_start_matches('/');
    Path::new(path).file_name().is_some() && Disk.is_directory(&root.join(path))
}
