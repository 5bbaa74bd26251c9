//! Brings the dependencies of a Jinja package into its files, in memory, each under `dependencies/KEY/`.
//!
//! Only a package on the user's disk can cause a download or name a path outside its repository. One that was itself
//! downloaded has to hold what it needs, so its digest covers all that it renders.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::go::semver::Version;
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_render::package::dependency::{self, DIRECTORY, DeclaredDependency, DependencySource};
use plimsoll_render::package::{Digest, Files, PackageBudget, PackageFormat, archive};

use super::directory::{self, Links};
use super::find::{self, Found, PackagePlace};
use super::{Disk, SourceOptions, http};

const MAX_DEPTH: usize = 16;

/// Where a package's files were read from.
#[derive(Clone, Copy)]
pub enum PackageHome<'a> {
    Disk(&'a Path),
    Git { directory: &'a Path, top: &'a Path },
    Archive,
}

/// A dependency in git, a registry or a repository, of a package on the disk.
pub struct RemoteDependency {
    pub reference: String,
    pub options: SourceOptions,
    pub declared: DeclaredDependency,
    /// The archive that is used in its place, by its path in the package.
    pub vendored: Option<String>,
    /// The directory of the package that depends on it.
    pub(crate) parent: PathBuf,
    /// The archives that the package has of it, in any version.
    pub(crate) archives: Vec<String>,
}

impl RemoteDependency {
    pub(crate) fn fetch(&self, budget: &mut PackageBudget, warnings: &mut Diagnostics) -> Result<Files> {
        files_of(find::find(&Disk, &self.reference, &self.options, budget, warnings)?)
    }
}

/// Those of the package that `reference` names, if it is on the disk, and of its `file://` dependencies. It fetches
/// nothing.
pub fn remote_dependencies(vfs: &dyn Vfs, reference: &str, options: &SourceOptions) -> Result<Vec<RemoteDependency>> {
    let path = Path::new(reference);
    let is_local = matches!(find::place(vfs, reference, options), PackagePlace::Local);
    if !is_local || !vfs.source(&path.join("package.yaml")).is_ok_and(|file| file.text().contains("dependencies")) {
        return Ok(Vec::new());
    }
    let (budget, warnings) = (&mut PackageBudget::default(), &mut Diagnostics::new());
    let mut files = directory::read(vfs, path, reference, Links::Confined, budget)?;
    let mut resolver =
        DependencyResolver { listed: Some(Vec::new()), ..DependencyResolver::new(vfs, options, budget, warnings) };
    resolver.resolve(&mut files, PackageHome::Disk(path))?;
    Ok(resolver.listed.unwrap_or_default())
}

pub struct DependencyResolver<'a> {
    vfs: &'a dyn Vfs,
    options: &'a SourceOptions,
    budget: &'a mut PackageBudget,
    warnings: &'a mut Diagnostics,
    /// The packages from the top to the one at hand: each one's real path, and how the user knows it.
    open: Vec<(Option<PathBuf>, String)>,
    /// If there is a list, remote dependencies are only added to it.
    listed: Option<Vec<RemoteDependency>>,
}

impl<'a> DependencyResolver<'a> {
    pub fn new(
        vfs: &'a dyn Vfs,
        options: &'a SourceOptions,
        budget: &'a mut PackageBudget,
        warnings: &'a mut Diagnostics,
    ) -> Self {
        Self { vfs, options, budget, warnings, open: Vec::new(), listed: None }
    }

    pub fn resolve(&mut self, files: &mut Files, home: PackageHome<'_>) -> Result<()> {
        if PackageFormat::of(files) != Some(PackageFormat::Native) {
            return Ok(());
        }
        let mut mistakes = Diagnostics::new();
        let declared = DeclaredDependency::all(files, &mut mistakes);
        match mistakes.into_iter().next() {
            Some(first) => return Err(first),
            None if declared.is_empty() => return Ok(()),
            None => self.enter(files, home)?,
        }
        let mut found = Vec::new();
        for dependency in &declared {
            let located = |error: Diagnostic| match error.span {
                Some(_) => error,
                None => error.at(dependency.span("repository")),
            };
            let own = self.budget.charge_dependency().and_then(|()| self.find(dependency, files, home));
            found.extend(own.map_err(located)?.map(|own| (dependency.directory(), own)));
        }
        self.open.pop();
        files.retain(|path| !dependency::holds(path));
        found.into_iter().for_each(|(directory, own)| files.mount(&directory, own));
        Ok(())
    }

    fn enter(&mut self, files: &Files, home: PackageHome<'_>) -> Result<()> {
        let real = match home {
            PackageHome::Disk(directory) => self.vfs.canonicalize(directory).ok(),
            PackageHome::Git { directory, .. } => Some(directory.to_owned()),
            PackageHome::Archive => None,
        };
        let start = self.open.iter().position(|(other, _)| other.is_some() && *other == real);
        self.open.push((real, files.root().into()));
        let chain = |start: usize| Vec::from_iter(self.open[start..].iter().map(|(_, name)| name.as_str())).join(" → ");
        if let Some(start) = start {
            return Err(Diagnostic::error(
                Code::DependencyCycle,
                format!("a package depends on itself: {}", chain(start)),
            )
            .help("move what they share into a package of its own"));
        }
        if self.open.len() > MAX_DEPTH {
            let message = format!("dependencies are nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(Code::Limit, message).note(chain(0)));
        }
        Ok(())
    }

    /// Its files, with its own dependencies. A directory in the package comes first, since it may hold changes.
    fn find(&mut self, declared: &DeclaredDependency, parent: &Files, home: PackageHome<'_>) -> Result<Option<Files>> {
        let inside = parent.subtree(&declared.directory());
        let mut files = match &declared.source {
            _ if inside.paths().next().is_some() => inside,
            DependencySource::BuiltIn(name) => self.options.built_in.read(name)?,
            DependencySource::Path(path) => return self.read(path, declared, parent, home).map(Some),
            _ => {
                let (archives, vendored) = archives(parent, declared);
                let remote = self.remote(declared, home, archives, vendored.clone())?;
                match (remote, &mut self.listed, vendored.as_ref().and_then(|path| Some((path, parent.get(path)?)))) {
                    (Some(remote), Some(listed), _) => {
                        listed.push(remote);
                        return Ok(None);
                    }
                    (_, _, Some((path, bytes))) => archive::unpack(bytes, &parent.name(path), self.budget)?,
                    (Some(remote), ..) if !self.options.only_vendored => {
                        return remote.fetch(self.budget, self.warnings).map(Some);
                    }
                    _ => return Err(missing(declared, parent, home)),
                }
            }
        };
        self.resolve(&mut files, PackageHome::Archive).map(|()| Some(files))
    }

    /// A `file://` dependency is read in place, so that a change to it shows at once.
    fn read(
        &mut self,
        path: &str,
        declared: &DeclaredDependency,
        parent: &Files,
        home: PackageHome<'_>,
    ) -> Result<Files> {
        let (vfs, directory, top) = match home {
            PackageHome::Disk(directory) => (self.vfs, directory, self.options.repository_top.as_deref()),
            PackageHome::Git { directory, top } => (&Disk as &dyn Vfs, directory, Some(top)),
            PackageHome::Archive => return Err(missing(declared, parent, home)),
        };
        let place = join_lexically(directory, path);
        let name = match home {
            PackageHome::Disk(_) => place.to_string_lossy().into_owned(),
            _ => parent.name(path),
        };
        let real = vfs.canonicalize(&place).map_err(|error| Diagnostic::io("read", name.as_ref(), &error))?;
        if top.is_some_and(|top| !real.starts_with(top)) {
            return Err(outside_repository(&name));
        }
        let mut files = files_of(find::read(vfs, &place, &name, Links::Confined, self.budget)?)?;
        let home = match home {
            _ if !vfs.is_directory(&place) => PackageHome::Archive,
            PackageHome::Git { top, .. } => PackageHome::Git { directory: &real, top },
            _ => PackageHome::Disk(&place),
        };
        self.resolve(&mut files, home).map(|()| files)
    }

    /// `None` unless it may be fetched.
    fn remote(
        &self,
        declared: &DeclaredDependency,
        home: PackageHome<'_>,
        archives: Vec<String>,
        vendored: Option<String>,
    ) -> Result<Option<RemoteDependency>> {
        let PackageHome::Disk(parent) = home else { return Ok(None) };
        let (name, version) = (declared.name.as_str(), declared.version.as_deref().map(String::from));
        let is_confined = self.options.repository_top.is_some() && vendored.is_none();
        let (reference, repo, version) = match &declared.source {
            DependencySource::Git(url) if is_confined && !is_on_a_server(url) => return Err(outside_repository(url)),
            DependencySource::Git(url) => (url.to_string(), None, None),
            DependencySource::Repository(url) if url.starts_with("oci://") => {
                (format!("{}/{name}", url.trim_end_matches('/')), None, version)
            }
            DependencySource::Repository(url) => (name.into(), Some(url.to_string()), version),
            _ => return Ok(None),
        };
        let options = SourceOptions { repo, version, ..self.options.clone() };
        let (declared, parent) = (declared.clone(), parent.to_owned());
        Ok(Some(RemoteDependency { reference, options, declared, vendored, parent, archives }))
    }
}

/// Whether `git+URL` names a server, and so no repository on this machine.
pub fn is_on_a_server(git_reference: &str) -> bool {
    ["git+https://", "git+ssh://", "git+git@"].iter().any(|start| git_reference.starts_with(start))
}

/// Where `vendor` puts it. A ref in git says nothing of the version, so that name is made from the address.
pub fn archive_path(declared: &DeclaredDependency, version: &str) -> String {
    match &declared.source {
        DependencySource::Git(url) => {
            format!("{DIRECTORY}/{}-git-{:.12}.tgz", declared.name, Digest::of(url.as_str()).hex())
        }
        _ => format!("{DIRECTORY}/{}-{version}.tgz", declared.name),
    }
}

/// All archives of that name, and the newest one that is as declared.
fn archives(parent: &Files, declared: &DeclaredDependency) -> (Vec<String>, Option<String>) {
    let start = format!("{DIRECTORY}/{}-", declared.name);
    let named =
        parent.under(DIRECTORY).filter_map(|path| Some((path, path.strip_prefix(&start)?.strip_suffix(".tgz")?)));
    let is_of_git = |rest: &str| rest.strip_prefix("git-").is_some_and(|hash| hash.len() == 12 && !hash.contains('.'));
    let all = Vec::from_iter(named.filter(|(_, rest)| is_of_git(rest) || rest.parse::<Version>().is_ok()));
    let is_from_git = matches!(declared.source, DependencySource::Git(_));
    let fitting = all.iter().filter(|(path, rest)| match is_from_git {
        true => *path == archive_path(declared, ""),
        false => !is_of_git(rest) && declared.accepts(rest),
    });
    let newest = fitting.max_by_key(|(_, version)| version.parse::<Version>().ok()).map(|(path, _)| path.to_string());
    (all.into_iter().map(|(path, _)| path.into()).collect(), newest)
}

fn files_of(found: Found) -> Result<Files> {
    match found {
        Found::Files(files) => Ok(files),
        Found::Manifest(source) => {
            Err(Diagnostic::error(Code::MissingDependency, format!("{} is not a package or a chart", source.name())))
        }
    }
}

fn outside_repository(name: &str) -> Diagnostic {
    Diagnostic::error(Code::UnsafePath, format!("{} is outside the repository", http::without_login(name)))
        .help("copy it into the repository, or publish it")
}

fn missing(declared: &DeclaredDependency, parent: &Files, home: PackageHome<'_>) -> Diagnostic {
    let help = match (home, &declared.source) {
        (_, DependencySource::Inside) => format!("put it in {}, or give it a repository", declared.directory()),
        (PackageHome::Disk(_), _) => format!("run `plimsoll vendor {}`", parent.root()),
        (PackageHome::Git { .. }, _) => "its author has to run `plimsoll vendor`, and commit what that writes".into(),
        (PackageHome::Archive, _) => "`plimsoll package` makes an archive that holds its dependencies".into(),
    };
    let message = format!("the dependency {} is not in {}", declared.name, parent.name(DIRECTORY));
    let error = Diagnostic::error(Code::MissingDependency, message).at(declared.span("name")).help(help);
    match archives(parent, declared) {
        (others, None) if !others.is_empty() => {
            error.note(format!("what is there does not match the declaration: {}", others.join(", ")))
        }
        _ => error,
    }
}
