//! All that the server keeps between messages.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use plimsoll_gotemplate::CachedHost;
use plimsoll_render::describe::KeyOutline;
use tempfile::TempDir;

use super::ServerOptions;
use super::cache::ResultCache;
use super::check::EnvironmentVerdict;
use super::crds::KnownSchemas;
use super::files::{OpenFiles, RecordingVfs};
use super::packages::KeptPackage;
use super::projects::{ProjectRoot, ReadProject};

pub struct Workspace {
    pub options: ServerOptions,
    pub files: &'static OpenFiles,
    folders: Mutex<BTreeSet<PathBuf>>,
    /// The readers of helmfiles and of Flux repositories keep their `Vfs`, so they take turns with this one.
    pub project_vfs: Mutex<&'static RecordingVfs>,
    /// An edit of a values file reads its helmfile again, and each `derivePassword` would take a tenth of a second.
    pub helmfile_host: CachedHost<'static>,
    pub roots: ResultCache<Vec<ProjectRoot>>,
    pub projects: ResultCache<ReadProject>,
    pub packages: ResultCache<KeptPackage>,
    pub schemas: ResultCache<KnownSchemas>,
    pub verdicts: ResultCache<EnvironmentVerdict>,
    pub outlines: ResultCache<KeyOutline>,
    /// Holds the files of archives and of remote packages that the user has gone to.
    pub copies: OnceLock<Option<TempDir>>,
}

impl Workspace {
    pub fn new(options: ServerOptions) -> Self {
        let files: &'static OpenFiles = Box::leak(Box::default());
        let project_vfs = Mutex::new(&*Box::leak(Box::new(RecordingVfs::new(files))));
        let factor = options.budget_factor;
        Self {
            options,
            files,
            project_vfs,
            folders: Mutex::default(),
            helmfile_host: CachedHost::offline(),
            roots: ResultCache::new(factor),
            projects: ResultCache::new(factor),
            packages: ResultCache::new(factor),
            schemas: ResultCache::new(factor),
            verdicts: ResultCache::new(factor),
            outlines: ResultCache::new(factor),
            copies: OnceLock::new(),
        }
    }

    pub fn folders(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Other threads hold the workspace until the process ends, so it is never dropped.
    pub fn remove_copies(&self) {
        self.copies.get().into_iter().flatten().for_each(|directory| drop(std::fs::remove_dir_all(directory)));
    }

    pub fn forget_unused(&self) {
        self.roots.forget_unused();
        self.projects.forget_unused();
        self.packages.forget_unused();
        self.schemas.forget_unused();
        self.verdicts.forget_unused();
        self.outlines.forget_unused();
    }
}
