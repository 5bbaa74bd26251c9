//! Works out a new lock from a project and the old one.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, did_you_mean};
use plimsoll_core::parallel;
use plimsoll_core::vfs::Vfs;
use plimsoll_source::{PackagePin, RepositoryIndexes, SourceOptions};

use super::{LockFile, remote_packages};
use crate::project::{Project, listed};

const DOWNLOADS: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

/// Which of the pins that still fit the project are made again.
#[derive(Clone, Copy)]
pub enum Refresh<'a> {
    None,
    Selected,
    Releases(&'a [String]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum LockScope {
    /// Pins that no release uses are dropped.
    AllEnvironments,
    /// They stay, since another environment may use them.
    OneEnvironment,
}

impl LockFile {
    /// Asks servers only for what is missing or to be refreshed. It is complete only if no error was added.
    pub fn updated(
        &self,
        projects: &[Project],
        refresh: Refresh<'_>,
        scope: LockScope,
        vfs: &dyn Vfs,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut lock = if scope == LockScope::OneEnvironment { self.clone() } else { Self::default() };
        diagnostics.extend(unknown_releases(projects, refresh));
        if diagnostics.has_errors() {
            return lock;
        }
        // Releases that name one package get one answer, even if a tag moves meanwhile.
        let mut open = BTreeMap::new();
        for project in projects {
            for release in &project.releases {
                let is_refreshed = match refresh {
                    Refresh::None => false,
                    Refresh::Selected => release.is_selected,
                    Refresh::Releases(keys) => keys.contains(&release.key),
                };
                for wanted in remote_packages(release, vfs, diagnostics) {
                    match self.pins.get(&wanted.key).filter(|_| !is_refreshed) {
                        Some(pin) => drop(lock.pins.insert(wanted.key, pin.clone())),
                        None if wanted.is_vendored => drop(lock.pins.remove(&wanted.key)),
                        None if release.is_selected || is_refreshed => {
                            let remote = wanted.key.1.clone();
                            open.entry(remote).or_insert((wanted, project, release, Vec::new())).3.push(&release.key);
                        }
                        None => {}
                    }
                }
            }
        }
        let (open, indexes) = (Vec::from_iter(open.into_values()), RepositoryIndexes::default());
        let resolved = parallel::each(&open, DOWNLOADS, |(wanted, project, release, _)| {
            let options = SourceOptions { indexes: indexes.clone(), ..wanted.options.clone() };
            let mut found = Diagnostics::new();
            let pin = PackagePin::resolve(vfs, &wanted.reference, &options, &mut found);
            let pin = found.accept(pin).flatten();
            release.attribute(project, &mut found);
            ControlFlow::Continue((pin, found))
        });
        for ((wanted, _, _, keys), (pin, found)) in open.iter().zip(resolved) {
            diagnostics.extend(found);
            let Some(pin) = pin else { continue };
            lock.pins.extend(keys.iter().map(|key| ((key.to_string(), wanted.key.1.clone()), pin.clone())));
        }
        lock
    }
}

fn unknown_releases(projects: &[Project], refresh: Refresh<'_>) -> Vec<Diagnostic> {
    let Refresh::Releases(keys) = refresh else { return Vec::new() };
    let known = BTreeSet::from_iter(projects.iter().flat_map(|project| &project.releases).map(|it| it.key.as_str()));
    let error = |key: &String| {
        let help = did_you_mean(key, known.clone()).unwrap_or_else(|| format!("it has {}", listed(known.clone())));
        Diagnostic::error(Code::UnknownRelease, format!("the project has no release {key}")).help(help)
    };
    keys.iter().filter(|key| !known.contains(key.as_str())).map(error).collect()
}
