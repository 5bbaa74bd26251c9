//! The three readers of projects.

use std::collections::HashSet;
use std::path::Path;

use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::{InMemory, Vfs};
use plimsoll_core::yaml::{self, Dialect, Node};

use super::files::{ReplaceableFiles, split};
use super::{Reached, assert_valid_spans};
use crate::project::file::ProjectFile;
use crate::project::helmfile::HelmfileRequest;
use crate::project::{self, Project};

/// What `plimsoll project` prints is a project file that means the same.
pub fn project_file(text: &str) -> Reached {
    let vfs = InMemory::from_iter(split(text, "infra", "plimsoll.yaml"));
    let (project, found) = last_environment("infra/plimsoll.yaml", &vfs)?;
    assert_reads_back(&printed(&project, found)?)
}

/// What `plimsoll project` prints of a helmfile is a project file that means the same.
pub fn helmfile(text: &str) -> Reached {
    let request = HelmfileRequest {
        path: Path::new("infra/helmfile.yaml.gotmpl"),
        vfs: ReplaceableFiles::holding(InMemory::from_iter(split(text, "infra", "helmfile.yaml.gotmpl"))),
        environment: None,
        all_environments: true,
        namespace: None,
        context: None,
        has_kubeconfig: false,
        selectors: &[],
        state_files: &[],
        state_set: &[],
        state_set_string: &[],
        allows_exec: false,
        command: "project",
        shared_host: None,
    };
    let projects = project::helmfile::read(&request).into_iter();
    projects.filter_map(|(project, found)| assert_reads_back(&printed(&project, found)?)).max()
}

/// The first document is a Kustomization, and the others are what Kustomize made of it. Their order does not matter.
pub fn flux(text: &str) -> Reached {
    let source = Source::file("cluster.yaml", text);
    let nodes = yaml::read(&source, Dialect::Manifest, &mut Diagnostics::new()).ok()?;
    let objects = Vec::from_iter(nodes.into_iter().filter_map(|node| Object::new(node).ok()));
    let (kustomization, built) = objects.split_first()?;
    let read = |built: Vec<&Object>| {
        let (mut project, found) = project::flux::read_built(kustomization, &built).ok()?;
        project.releases.iter_mut().for_each(|release| release.is_selected = true);
        printed(&project, found)
    };
    let forwards = read(built.iter().collect())?;
    // Kustomize refuses two objects of one name, and a variable could make such a pair.
    let mut seen = HashSet::new();
    let is_distinct = |it: &Object| !it.metadata().to_string().contains('$') && seen.insert(it.name().to_owned());
    if built.iter().all(is_distinct) {
        assert_eq!(read(built.iter().rev().collect()), Some(forwards));
    }
    Some(())
}

/// `None` if the file has a mistake that keeps it from being resolved.
fn last_environment(path: &str, vfs: &dyn Vfs) -> Option<(Project, Diagnostics)> {
    let mut found = Diagnostics::new();
    let file = ProjectFile::read(Path::new(path), vfs, &mut found);
    assert_valid_spans(&found);
    assert_eq!(file.is_none(), found.has_errors());
    let file = file?;
    Some((file.resolve(file.environments().last(), None, vfs, &mut found), found))
}

/// `None` if the project has a mistake.
fn printed(project: &Project, mut found: Diagnostics) -> Option<Node> {
    if !found.has_errors() {
        project.check_order(&mut found);
    }
    found.extend(project.releases.iter().flat_map(|release| release.problems.iter().cloned()));
    assert_valid_spans(&found);
    (!found.has_errors()).then(|| project.to_node())
}

fn assert_reads_back(project: &Node) -> Reached {
    let text = yaml::to_yaml(project);
    let again = last_environment("printed.yaml", &InMemory::from_iter([("printed.yaml", text.as_str())]));
    assert_eq!(again.and_then(|(again, found)| printed(&again, found)).as_ref(), Some(project), "{text}");
    project["releases"].fields().next().map(drop)
}
