//! Copies what one Kustomize build reads into a temporary directory.
//!
//! Flux edits the top kustomization file, which we must not do in the user's checkout. And Kustomize has no switch
//! against remote files, so each path is checked on the way.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Source};
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::{self, Dialect, Node, to_yaml};
use tempfile::TempDir;

use super::causes::FailureCauses;
use super::invalid;
use super::origin::{WrittenDocuments, embedded};
use super::source_ignore::SourceIgnore;

pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
pub const WOULD_DOWNLOAD: &str = "Kustomize would download this";
pub const MAX_NESTING: usize = 32;
/// What Flux leaves out of every source, as far as it can hold YAML.
const NEVER_IN_A_SOURCE: &str = ".git .github .circleci .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml \
    cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";

pub fn kustomization_in(vfs: &dyn Vfs, directory: &Path) -> Option<PathBuf> {
    KUSTOMIZATION_FILES.iter().map(|name| join_lexically(directory, name)).find(|path| vfs.is_file(path))
}

/// What Flux takes from a directory that has no kustomization file: each YAML file and each overlay below it.
pub fn scan(vfs: &dyn Vfs, directory: &Path, ignore: &SourceIgnore) -> Result<Vec<PathBuf>> {
    let mut entries = vfs.read_dir(directory).map_err(|error| Diagnostic::io("read", directory, &error))?;
    entries.retain(|entry| !NEVER_IN_A_SOURCE.split_whitespace().any(|name| entry.name == name));
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    let mut found = Vec::new();
    for entry in entries {
        let path = directory.join(&entry.name);
        if entry.is_directory {
            let below = ignore.enter(&entry.name)?;
            match kustomization_in(vfs, &path).filter(|file| !below.hides(file.file_name().unwrap_or_default())) {
                Some(_) => found.push(path),
                None if entry.is_link => {}
                None => found.extend(scan(vfs, &path, &below)?),
            }
        } else if path.extension().is_some_and(|it| it == "yaml" || it == "yml") && !ignore.hides(&entry.name) {
            found.push(path);
        }
    }
    Ok(found)
}

pub fn read_kustomization(vfs: &dyn Vfs, path: &Path) -> Result<Node> {
    let documents = yaml::read_file(&vfs.source(path)?, Dialect::Manifest, &mut Diagnostics::new())?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

pub struct StagedFiles<'a> {
    vfs: &'a dyn Vfs,
    /// Nothing outside it is read.
    top: &'a Path,
    allows_remote: bool,
    pub copy: TempDir,
    pub written: WrittenDocuments,
    pub causes: FailureCauses,
    /// The remote resources that are left out.
    pub skipped: Vec<Node>,
    open: Vec<PathBuf>,
    done: HashSet<PathBuf>,
}

impl<'a> StagedFiles<'a> {
    pub fn new(vfs: &'a dyn Vfs, top: &'a Path, allows_remote: bool) -> Result<Self> {
        let copy = TempDir::new().map_err(|error| Diagnostic::io("write to", &std::env::temp_dir(), &error))?;
        let (written, causes, open, done) = Default::default();
        Ok(Self { vfs, top, allows_remote, copy, written, causes, skipped: Vec::new(), open, done })
    }

    /// Where the copy of `path` goes. It keeps its whole path, so that every `..` leads to the same place.
    pub fn place(&self, path: &Path) -> Result<PathBuf> {
        let failed = |error| Diagnostic::io("read", path, &error);
        let whole = join_lexically(Path::new(""), std::path::absolute(path).map_err(failed)?);
        let is_inside = self.vfs.canonicalize(path).map_err(failed)?.starts_with(self.top);
        if !is_inside || whole.components().any(|part| part == Component::ParentDir) {
            return Err(invalid(format!("{} is outside the repository", path.display())));
        }
        let names = whole.components().filter(|part| matches!(part, Component::Normal(_)));
        Ok(self.copy.path().join(PathBuf::from_iter(names)))
    }

    /// Copies a kustomization as it is given here, and all that it names.
    pub fn add_overlay(&mut self, directory: &Path, kustomization: &Node) -> Result<()> {
        let (place, mut kustomization) = (self.place(directory)?, kustomization.clone());
        for key in ["resources", "bases"].into_iter().filter(|_| !self.allows_remote) {
            let Some(entries) = kustomization.get_mut(key).and_then(Node::as_list_mut) else { continue };
            self.skipped.extend(entries.extract_if(.., |entry| entry.as_str().is_some_and(is_remote)));
        }
        write(&place.join(KUSTOMIZATION_FILES[0]), to_yaml(&kustomization).as_bytes())?;
        self.causes.add_kustomization(&kustomization);
        self.open.push(place.clone());
        for (key, value) in kustomization.fields() {
            // Kustomize reads its keys in any case. Its way of folding takes ſ for s.
            let key = key.to_uppercase().to_lowercase();
            if key == "openapi" {
                self.add_settings(directory, value)?;
            }
            for entry in value.items() {
                self.add_entry(directory, &key, entry).map_err(|error| error.or_at(entry.span()))?;
            }
        }
        self.open.pop();
        self.done.insert(place);
        Ok(())
    }

    fn add_entry(&mut self, directory: &Path, key: &str, entry: &Node) -> Result<()> {
        let name = entry.as_str().unwrap_or_default();
        match key {
            "resources" | "bases" | "components" => match self.locate(directory, name)? {
                Some(path) if self.vfs.is_directory(&path) => self.add_directory(&path)?,
                _ => {
                    for document in self.add_documents(directory, entry)? {
                        self.causes.add_resource(directory.display().to_string(), entry, &document);
                        self.written.add_resource(document);
                    }
                }
            },
            "crds" | "configurations" => _ = self.add_file(directory, name)?,
            "patchesstrategicmerge" => {
                let documents = self.add_documents(directory, entry)?;
                self.written.add_patches(documents);
            }
            "patches" | "patchesjson6902" | "replacements" => self.add_settings(directory, entry)?,
            "configmapgenerator" | "secretgenerator" => {
                self.add_settings(directory, entry)?;
                self.add_generated(directory, key == "secretgenerator", entry);
            }
            "generators" | "transformers" | "validators" if self.vfs.is_directory(&directory.join(name)) => {
                // Its output says what else is read, and that cannot be known beforehand.
                self.needs_flag("this overlay configures Kustomize, and could make it download files")?;
                self.add_directory(&join_lexically(directory, name))?;
            }
            "generators" | "transformers" | "validators" => {
                for settings in self.add_documents(directory, entry)? {
                    self.add_settings(directory, &settings)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_directory(&mut self, directory: &Path) -> Result<()> {
        let place = self.place(directory)?;
        if self.open.contains(&place) {
            return Err(invalid(format!("the overlay {} includes itself", directory.display())));
        }
        if self.open.len() > MAX_NESTING {
            return Err(Diagnostic::error(Code::Limit, format!("overlays are nested more than {MAX_NESTING} deep")));
        }
        if self.done.contains(&place) {
            return Ok(());
        }
        let missing = || invalid(format!("{} has no kustomization.yaml", directory.display()));
        let file = kustomization_in(self.vfs, directory).ok_or_else(missing)?;
        self.place(&file)?;
        self.add_overlay(directory, &read_kustomization(self.vfs, &file)?)
    }

    /// The files that a patch, a generator or one of Kustomize's built-in plugins names.
    fn add_settings(&mut self, directory: &Path, settings: &Node) -> Result<()> {
        for (key, value) in settings.fields() {
            let key = key.to_uppercase().to_lowercase();
            for entry in value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter(|it| !it.is_null()) {
                let name = entry.as_str().unwrap_or_default();
                match key.as_str() {
                    "patch" => self.written.add_patches(embedded(entry)),
                    "path" | "paths" if !name.is_empty() => {
                        let documents = self.add_documents(directory, entry)?;
                        self.written.add_patches(documents);
                    }
                    "files" => _ = self.add_file(directory, name.split_once('=').map_or(name, |(_, path)| path))?,
                    "env" | "envs" => _ = self.add_file(directory, name)?,
                    "replacements" | "items" => self.add_settings(directory, entry)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Notes where the parts of a generated object were written.
    fn add_generated(&mut self, directory: &Path, is_secret: bool, generator: &Node) {
        let mut object = Node::map([("kind", if is_secret { "Secret" } else { "ConfigMap" })]);
        object.span.clone_from(&generator.span);
        *object.slot("metadata").slot("name") = generator["name"].clone();
        for name in generator["files"].items().iter().filter_map(Node::as_str).filter(|_| !is_secret) {
            let (key, path) = name.split_once('=').unwrap_or((name.rsplit('/').next().unwrap_or(name), name));
            if let Ok(file) = self.vfs.source(&join_lexically(directory, path)) {
                let span = Some(file.span(0..file.text().len()));
                *object.slot("data").slot(key) = Node { span, ..file.text().into() };
            }
        }
        self.written.add_resource(object);
    }

    /// The documents that `entry` names, or holds as text.
    fn add_documents(&mut self, directory: &Path, entry: &Node) -> Result<Vec<Node>> {
        let name = entry.as_str().unwrap_or_default();
        let inline = yaml::read(&Source::file("", name), Dialect::Manifest, &mut Diagnostics::new());
        if let Some(documents) = inline.ok().filter(|it| it.iter().any(Node::is_container) && !is_url(name)) {
            let placed = embedded(entry);
            return Ok(if placed == documents { placed } else { documents });
        }
        let Some(file) = self.add_file(directory, name)? else { return Ok(Vec::new()) };
        let mut found = Diagnostics::new();
        let documents = yaml::read_file(&file, Dialect::Manifest, &mut found);
        self.causes.add_duplicate_key(found);
        Ok(documents.map_err(|error| self.causes.add(error)).unwrap_or_default())
    }

    /// `None` if it is remote, or not text.
    fn add_file(&mut self, directory: &Path, name: &str) -> Result<Option<Arc<Source>>> {
        let Some(path) = self.locate(directory, name)? else { return Ok(None) };
        let (place, bytes) = (self.place(&path)?, self.vfs.read(&path)?);
        write(&place, &bytes)?;
        Ok(Source::decode(path.display().to_string(), bytes).ok())
    }

    /// `None` if it is remote.
    fn locate(&self, directory: &Path, name: &str) -> Result<Option<PathBuf>> {
        let path = join_lexically(directory, name);
        if is_remote(name) {
            return self.needs_flag(WOULD_DOWNLOAD).map(|()| None);
        }
        if Path::new(name).is_absolute() {
            return Err(invalid(format!("{name} is outside the repository")));
        }
        match self.vfs.may_exist(&path) {
            true => Ok(Some(path)),
            false => Err(invalid(format!("there is no file or directory {}", path.display()))),
        }
    }

    fn needs_flag(&self, message: &str) -> Result<()> {
        if self.allows_remote { Ok(()) } else { Err(needs_exec(Severity::Error, message)) }
    }
}

pub fn needs_exec(severity: Severity, message: &str) -> Diagnostic {
    Diagnostic::new(severity, Code::NeedsExec, message).help("if you trust this repository, pass --allow-exec")
}

fn is_remote(name: &str) -> bool {
    is_url(name) || ["git@", "git::", "github.com"].iter().any(|start| name.starts_with(start))
}

fn is_url(name: &str) -> bool {
    name.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(char::is_whitespace))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let created = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    created.and_then(|()| std::fs::write(path, bytes)).map_err(|error| Diagnostic::io("write", path, &error))
}
