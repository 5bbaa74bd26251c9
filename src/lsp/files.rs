//! The disk with the open documents in place of their files, and the record of what a result has read of it.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use lsp_types::Uri;
use plimsoll_core::vfs::{DirEntry, FileKind, Vfs};
use plimsoll_source::Disk;

use super::document::{OpenDocument, path_of, real_path};

#[derive(Default)]
pub struct OpenFiles {
    documents: Mutex<BTreeMap<PathBuf, Arc<OpenDocument>>>,
    changed: Condvar,
    /// Counts all that the editor has said about documents.
    generation: AtomicU64,
    /// Counts the files that were saved or opened. What is too costly to watch is looked at again after either.
    saves: AtomicU64,
}

impl OpenFiles {
    pub fn put(&self, document: OpenDocument) {
        let earlier = self.documents().insert(document.path.clone(), Arc::new(document));
        if earlier.is_none() { self.note_save() } else { self.note_change() }
    }

    pub fn close(&self, uri: &Uri) {
        self.documents().retain(|_, document| document.uri != *uri);
        self.note_change();
    }

    pub fn note_save(&self) {
        self.saves.fetch_add(1, Ordering::SeqCst);
        self.note_change();
    }

    pub fn by_uri(&self, uri: &str) -> Option<Arc<OpenDocument>> {
        self.get(&real_path(&path_of(uri)))
    }

    /// `path` has no links in it.
    pub fn get(&self, path: &Path) -> Option<Arc<OpenDocument>> {
        self.documents().get(path).cloned()
    }

    pub fn all(&self) -> Vec<Arc<OpenDocument>> {
        self.documents().values().cloned().collect()
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::SeqCst)
    }

    pub fn wait_for_change(&self, since: u64, longest: Duration) {
        drop(self.changed.wait_timeout_while(self.documents(), longest, |_| self.generation() == since));
    }

    fn note_change(&self) {
        let _held = self.documents();
        self.generation.fetch_add(1, Ordering::SeqCst);
        self.changed.notify_all();
    }

    fn documents(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Arc<OpenDocument>>> {
        self.documents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The documents in a directory that were never saved.
    fn new_in(&self, directory: &Path) -> Vec<PathBuf> {
        let open = Vec::from_iter(self.documents().keys().filter(|it| it.parent() == Some(directory)).cloned());
        open.into_iter().filter(|path| !Disk.exists(path)).collect()
    }

    fn stamp(&self, path: &Path, real: &Path, is_as_saved: bool) -> FileStamp {
        if let Some(document) = self.get(real).filter(|_| !is_as_saved) {
            return FileStamp::Open(document.revision);
        }
        let Ok(it) = path.metadata() else { return FileStamp::Missing };
        let new_files = if it.is_dir() { self.new_in(real) } else { Vec::new() };
        FileStamp::OnDisk { identity: (it.ino(), it.len()), changed: (it.ctime(), it.ctime_nsec()), new_files }
    }
}

#[derive(Clone, PartialEq)]
enum FileStamp {
    Missing,
    Open(u64),
    OnDisk { identity: (u64, u64), changed: (i64, i64), new_files: Vec<PathBuf> },
}

#[derive(Clone)]
struct SeenFile {
    real: PathBuf,
    stamp: FileStamp,
    is_as_saved: bool,
    was_read: bool,
}

/// All that a result depends on.
#[derive(Clone, Default)]
pub struct Inputs {
    files: BTreeMap<PathBuf, SeenFile>,
    /// Those of the results that it was made from.
    parts: Vec<Arc<Inputs>>,
    /// Each is set when a download ends that the result had to do without.
    awaited: Vec<Arc<AtomicBool>>,
    saves: Option<u64>,
}

impl Inputs {
    pub fn are_current(&self, files: &OpenFiles) -> bool {
        self.saves.is_none_or(|saves| saves == files.saves.load(Ordering::SeqCst))
            && !self.awaited.iter().any(|has_ended| has_ended.load(Ordering::SeqCst))
            && self.files.iter().all(|(path, seen)| seen.stamp == files.stamp(path, &seen.real, seen.is_as_saved))
            && self.parts.iter().all(|part| part.are_current(files))
    }

    /// `real` has no links in it.
    pub fn has_read(&self, real: &Path) -> bool {
        self.files.values().any(|seen| seen.was_read && seen.real == real)
    }

    pub fn has_unsaved_text(&self, files: &OpenFiles) -> bool {
        let is_saved = |it: &OpenDocument| {
            Disk.is_file(&it.path) && Disk.source(&it.path).is_ok_and(|saved| saved.text() == it.text)
        };
        files.all().iter().any(|document| self.has_read(&document.path) && !is_saved(document))
    }
}

/// Reads the files as the editor shows them, and notes each that it looks at.
pub struct RecordingVfs {
    pub files: &'static OpenFiles,
    inputs: Mutex<Inputs>,
    as_saved: OnceLock<Box<PathFilter>>,
}

type PathFilter = dyn Fn(&Path) -> bool + Send + Sync;

impl RecordingVfs {
    pub fn new(files: &'static OpenFiles) -> Self {
        Self { files, inputs: Mutex::default(), as_saved: OnceLock::new() }
    }

    /// Reads these files from the disk even if they are open, so that typing in them changes no input.
    pub fn read_as_saved(&self, filter: impl Fn(&Path) -> bool + Send + Sync + 'static) {
        self.as_saved.get_or_init(|| Box::new(filter));
    }

    pub fn take(&self) -> Inputs {
        std::mem::take(&mut *self.inputs())
    }

    /// Goes on from what another has recorded.
    pub fn adopt(&self, inputs: Inputs) {
        *self.inputs() = inputs;
    }

    pub fn has_unsaved_text(&self) -> bool {
        self.inputs().has_unsaved_text(self.files)
    }

    pub fn depend_on(&self, part: &Arc<Inputs>) {
        let mut inputs = self.inputs();
        if !inputs.parts.iter().any(|known| Arc::ptr_eq(known, part)) {
            inputs.parts.push(Arc::clone(part));
        }
    }

    pub fn expire_when(&self, has_ended: Arc<AtomicBool>) {
        self.inputs().awaited.push(has_ended);
    }

    pub fn expire_on_save(&self) {
        self.inputs().saves.get_or_insert(self.files.saves.load(Ordering::SeqCst));
    }

    /// The stamp is taken before the file is read, so that a change in between is noticed.
    fn see(&self, path: &Path, is_read: bool) -> PathBuf {
        let mut inputs = self.inputs();
        let seen = inputs.files.entry(path.to_owned()).or_insert_with(|| {
            let real = real_path(path);
            let is_as_saved = self.is_as_saved(&real);
            SeenFile { stamp: self.files.stamp(path, &real, is_as_saved), real, is_as_saved, was_read: false }
        });
        seen.was_read |= is_read;
        seen.real.clone()
    }

    fn is_as_saved(&self, real: &Path) -> bool {
        self.as_saved.get().is_some_and(|filter| filter(real))
    }

    fn document(&self, real: &Path) -> Option<Arc<OpenDocument>> {
        self.files.get(real).filter(|_| !self.is_as_saved(real))
    }

    fn inputs(&self) -> MutexGuard<'_, Inputs> {
        self.inputs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Vfs for RecordingVfs {
    fn read_up_to(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let real = self.see(path, true);
        match self.document(&real) {
            Some(document) => Ok(document.text.bytes().take(limit).collect()),
            // Standard input carries the protocol, and a pipe may never end.
            None if path.as_os_str() == "-" || Disk.kind(path)? == FileKind::Special => {
                Err(io::Error::other("the editor reads only regular files"))
            }
            None => Disk.read_up_to(path, limit),
        }
    }

    fn kind(&self, path: &Path) -> io::Result<FileKind> {
        let document = self.document(&self.see(path, false));
        document.map_or_else(|| Disk.kind(path), |it| Ok(FileKind::File { bytes: it.text.len() as u64 }))
    }

    fn read_dir(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        let mut new = self.files.new_in(&self.see(path, false));
        new.retain(|path| !self.is_as_saved(path));
        let entry = |it: &PathBuf| Some(DirEntry { name: it.file_name()?.into(), is_link: false, is_directory: false });
        Ok(Disk.read_dir(path)?.into_iter().chain(new.iter().filter_map(entry)).collect())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.kind(path).map(|_| self.see(path, false))
    }
}
