//! One input as several files: a line `#> PATH` starts the next one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use plimsoll_core::vfs::{DirEntry, FileKind, InMemory, Vfs};

/// The files, below `directory`. `first` names the one before any such line.
pub fn split(text: &str, directory: &str, first: &str) -> Vec<(PathBuf, String)> {
    let mut parts = text.split("\n#> ");
    let first = (first, parts.next().unwrap_or_default());
    let all = parts.filter_map(|part| part.split_once('\n')).chain([first]);
    all.map(|(name, text)| (format!("{directory}/{name}").into(), format!("{text}\n"))).collect()
}

/// For a reader that keeps its files for ever. To leak them for each input would fill the memory.
#[derive(Default)]
pub struct ReplaceableFiles(RwLock<InMemory>);

impl ReplaceableFiles {
    /// There is only one set, so only one thread may use it.
    pub fn holding(files: InMemory) -> &'static Self {
        static FILES: LazyLock<ReplaceableFiles> = LazyLock::new(ReplaceableFiles::default);
        *FILES.0.write().unwrap_or_else(PoisonError::into_inner) = files;
        &FILES
    }

    fn now(&self) -> RwLockReadGuard<'_, InMemory> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Vfs for ReplaceableFiles {
    fn read_up_to(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        self.now().read_up_to(path, limit)
    }

    fn kind(&self, path: &Path) -> io::Result<FileKind> {
        self.now().kind(path)
    }

    fn read_dir(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        self.now().read_dir(path)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.now().canonicalize(path)
    }
}
