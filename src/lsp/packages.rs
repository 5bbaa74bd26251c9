//! Keeps packages loaded between edits, and downloads them without making anyone wait.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use plimsoll_check::schema::abridged::{KeptSchemas, abridge};
use plimsoll_check::{Catalog, CheckContext};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Severity};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::FileContents;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::{parallel, yaml};
use plimsoll_render::package::files::is_manifest;
use plimsoll_render::package::{Chart, Package};
use plimsoll_source::{Disk, RemotePackage, SourceOptions, remote_dependencies};

use super::cache::Cached;
use super::discovery::is_package_part;
use super::document::real_path;
use super::files::{OpenFiles, RecordingVfs};
use super::workspace::Workspace;
use crate::pipeline::ReleaseSpec;

const LISTS_OF_DEPENDENCIES: [&str; 5] =
    ["package.yaml", "Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"];

pub struct KeptPackage {
    pub package: Option<Package>,
    /// As it was before the mistake that is being typed, if there is one.
    pub last_good: Option<Package>,
    pub found: Diagnostics,
    crd_files: CrdFiles,
    /// Whether saved text has asked for it, so that its dependencies may be downloaded.
    is_named_on_disk: bool,
}

/// By name.
type CrdFiles = HashMap<String, Arc<CrdFile>>;

/// A file in a chart's `crds/`. Reading and linting these is most of a render's work, and an edit rarely touches them.
struct CrdFile {
    original: FileContents,
    /// `None` if it has a mistake, which each check must find again.
    abridged: Option<FileContents>,
    _schemas: Vec<KeptSchemas>,
}

#[derive(Clone, Copy)]
pub struct LoadOptions {
    pub may_download: bool,
    pub abridges_crds: bool,
}

impl Workspace {
    /// `None` if it is not downloaded yet.
    pub fn package(
        &self,
        spec: &ReleaseSpec,
        options: LoadOptions,
        user: &RecordingVfs,
    ) -> Option<Arc<Cached<KeptPackage>>> {
        let (reference, mut source) = (spec.package.clone(), spec.source.clone());
        let key = format!("{reference} {} {}", source_key(&source), options.abridges_crds);
        let is_remote = RemotePackage::of(user, &reference, &source).is_some();
        let may_use_network =
            is_remote || source.builds_dependencies || !downloads(&Disk, &reference, &source).is_empty();
        if is_remote {
            // The project's would remember a failure, and hold a large index in memory.
            source.indexes = Default::default();
        }
        let load = move |vfs: &RecordingVfs, earlier: Option<&KeptPackage>| {
            let (mut found, mut crd_files) = (Diagnostics::new(), CrdFiles::new());
            let top = real_path(reference.as_ref());
            if Disk.is_file(&top.join("Chart.yaml")) {
                vfs.read_as_saved(move |path| path.strip_prefix(&top).is_ok_and(may_be_users_values));
            }
            // An address that is still being typed is not asked, nor one that only unsaved text leads to.
            let is_named_on_disk = options.may_download || earlier.is_some_and(|it| it.is_named_on_disk);
            let has_downloads =
                !is_remote && (source.builds_dependencies || !downloads(vfs, &reference, &source).is_empty());
            let offline = SourceOptions { only_vendored: true, ..source.clone() };
            let try_load =
                |vfs: &RecordingVfs| drop(plimsoll_source::load(vfs, &reference, &offline, &mut Diagnostics::new()));
            let only_vendored = has_downloads && (!is_named_on_disk || has_unsaved_dependencies(vfs.files, try_load));
            let source = SourceOptions { only_vendored, ..offline };
            let mut package = plimsoll_source::load(vfs, &reference, &source, &mut found);
            package.take_if(|_| only_vendored && found.iter().any(|it| it.code == Code::MissingDependency));
            only_vendored.then(|| put_off_dependencies(&mut found, vfs));
            if let (Some(Package::Chart(chart)), true) = (&mut package, options.abridges_crds) {
                crd_files = earlier.map(|it| it.crd_files.clone()).unwrap_or_default();
                Arc::get_mut(chart).into_iter().for_each(|chart| abridge_crds(chart, vfs, &mut crd_files));
            }
            if package.is_none() {
                crd_files = earlier.map(|it| it.crd_files.clone()).unwrap_or_default();
                may_use_network.then(|| vfs.expire_on_save());
            }
            let last_good = package.clone().or_else(|| earlier?.last_good.clone());
            KeptPackage { package, last_good, found, crd_files, is_named_on_disk }
        };
        match may_use_network {
            true => self.packages.get_soon(&key, options.may_download || !is_remote, user, load),
            false => Some(self.packages.get(&key, "", user, load)),
        }
    }
}

/// The dependencies that loading a Jinja package would download.
fn downloads(vfs: &dyn Vfs, reference: &str, source: &SourceOptions) -> Vec<RemotePackage> {
    let wanted = remote_dependencies(vfs, reference, source).unwrap_or_default();
    let missing = wanted.iter().filter(|dependency| dependency.vendored.is_none());
    missing.filter_map(|dependency| RemotePackage::of(vfs, &dependency.reference, &dependency.options)).collect()
}

/// For a package that was loaded with `only_vendored`: what it lacks is downloaded after the next save.
pub fn put_off_dependencies(found: &mut Diagnostics, vfs: &RecordingVfs) {
    if found.extract_if(.., |it| it.code == Code::MissingDependency).count() > 0 {
        found.push(not_downloaded(false));
        vfs.expire_on_save();
    }
}

/// Whether `load` comes across a list of dependencies that is not the saved one. It must download no dependency.
pub fn has_unsaved_dependencies(files: &'static OpenFiles, load: impl FnOnce(&RecordingVfs)) -> bool {
    let dependencies = |vfs: &dyn Vfs, path: &Path| {
        let file = vfs.source(path).and_then(|it| yaml::read_first(&it, yaml::Dialect::Values));
        file.ok().and_then(|mut it| it.remove("dependencies"))
    };
    let mut unsaved = files.all();
    unsaved.retain(|it| LISTS_OF_DEPENDENCIES.contains(&it.file_name()));
    unsaved.retain(|it| dependencies(&RecordingVfs::new(files), &it.path) != dependencies(&Disk, &it.path));
    let vfs = RecordingVfs::new(files);
    (!unsaved.is_empty()).then(|| load(&vfs));
    let inputs = vfs.take();
    unsaved.iter().any(|it| inputs.has_read(&it.path))
}

/// Such a file is also among a chart's `.Files`, and each keystroke in it would load the chart again.
fn may_be_users_values(path: &Path) -> bool {
    let is_near_the_top = path.iter().count() == 1 || path.starts_with("ci") || path.starts_with("examples");
    is_near_the_top && is_manifest(&path.to_string_lossy()) && !is_package_part(path)
}

/// All that decides what a reference leads to.
pub fn source_key(source: &SourceOptions) -> String {
    let SourceOptions { version, repo, pins, plain_http, builds_dependencies, .. } = source;
    format!("{version:?} {repo:?} {pins:?} {plain_http} {builds_dependencies}")
}

pub fn not_downloaded(may_download: bool) -> Diagnostic {
    let message = match may_download {
        true => "a package is being downloaded, and the checks start when it is here",
        false => "a package is downloaded once the file that names it is saved, and the checks start then",
    };
    Diagnostic::new(Severity::Note, Code::UnreachableSource, message)
}

/// A file that is open stays whole, since its own warnings are wanted.
fn abridge_crds(chart: &mut Chart, vfs: &RecordingVfs, known: &mut CrdFiles) {
    let files = &chart.files;
    let is_closed = |path: &&str| vfs.files.get(&real_path(files.name(path).as_ref())).is_none();
    let paths =
        Vec::from_iter(files.under("crds").filter(|path| is_manifest(path)).filter(is_closed).map(String::from));
    let read = parallel::map(&paths, |path| {
        let original = files.get(path)?;
        let unchanged = known.get(&files.name(path)).filter(|file| file.original == *original).cloned();
        Some(unchanged.unwrap_or_else(|| {
            let mut found = Diagnostics::new();
            let sources = Vec::from_iter(found.accept(files.source(path)).flatten());
            let mut objects = Object::read(&sources, &mut found);
            let mut catalog = Catalog::default();
            catalog.add_all(&objects);
            plimsoll_check::objects(&objects, &catalog, &CheckContext::default(), &mut found);
            let schemas = Vec::from_iter(objects.iter_mut().filter_map(abridge));
            let text = Vec::from_iter(objects.iter().map(|object| yaml::to_yaml(&object.node))).join("---\n");
            let abridged = (!found.has_errors() && schemas.len() == objects.len()).then(|| text.as_bytes().into());
            Arc::new(CrdFile { original: original.clone(), abridged, _schemas: schemas })
        }))
    });
    for (path, file) in paths.into_iter().zip(read) {
        let Some(file) = file else { continue };
        file.abridged.iter().for_each(|bytes| chart.files.insert(path.clone(), bytes.clone()));
        known.insert(chart.files.name(&path), file);
    }
    chart.subcharts.iter_mut().for_each(|subchart| abridge_crds(subchart, vfs, known));
}
