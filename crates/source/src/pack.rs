//! Makes the archive of a package or a chart. Its bytes depend on nothing but the names and contents of the files.

mod credentials;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::go::semver::Version;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{Value, to_yaml};
use plimsoll_render::package::{
    Files, Native, Package, PackageBudget, PackageFormat, PackageIdentity, archive, dependency,
};

use super::find::{Found, find};
use super::ignore::Ignore;
use super::{Disk, SourceOptions, directory};

/// No template needs these, so only an archive has them.
const LICENCES: [&str; 4] = ["LICENSE", "LICENSE.md", "LICENSE.txt", "NOTICE"];

/// What the archive says in place of `package.yaml` or `Chart.yaml`.
#[derive(Default)]
pub struct VersionOverrides<'a> {
    pub version: Option<&'a str>,
    pub app_version: Option<&'a str>,
}

pub struct PackedArchive {
    /// `NAME-VERSION.tgz`.
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// `None` comes with at least one error. An archive that is returned has been loaded again.
pub fn pack(
    reference: &str,
    options: &SourceOptions,
    overrides: &VersionOverrides<'_>,
    diagnostics: &mut Diagnostics,
) -> Option<PackedArchive> {
    let mut budget = PackageBudget::default();
    // A range would give other bytes tomorrow.
    let options = &SourceOptions { only_vendored: true, ..options.clone() };
    let files = select(reference, options, &mut budget, diagnostics);
    let mut files = diagnostics.accept(files)?;
    // Before the overrides, so that a mistake is shown at the author's own line.
    let package = Package::from_files(files.clone(), &mut budget, diagnostics)?;
    diagnostics.extend(package.native().into_iter().flat_map(missing_pins));
    diagnostics.extend(plimsoll_render::syntax_errors(&package));
    let packed = set_versions(&mut files, overrides).and_then(|()| compress(&files));
    diagnostics.accept(packed).filter(|_| !diagnostics.has_errors())
}

/// The files that go into the archive.
fn select(
    reference: &str,
    options: &SourceOptions,
    budget: &mut PackageBudget,
    warnings: &mut Diagnostics,
) -> Result<Files> {
    let (mut files, format) = match find(&Disk, reference, options, budget, warnings)? {
        Found::Files(files) => PackageFormat::of(&files).map(|format| (files, format)),
        Found::Manifest(_) => None,
    }
    .ok_or_else(|| {
        Diagnostic::error(Code::PackageNotFound, format!("{reference} has no package.yaml or Chart.yaml"))
            .help("name the directory of a package or a chart; `plimsoll init DIR` starts one")
    })?;
    if format == PackageFormat::Native && Disk.is_directory(reference.as_ref()) {
        let beside = |names: &[&str]| directory::top_files(&Disk, reference.as_ref(), reference, names);
        let is_own = |name: &&str| !std::path::Path::new(reference).join(name).is_symlink();
        let licences = beside(&Vec::from_iter(LICENCES.into_iter().filter(is_own)))?;
        licences.iter().for_each(|(path, bytes)| files.insert(path, bytes.clone()));
        let ignore = Ignore::parse(beside(&[".helmignore"])?.source(".helmignore")?.as_ref())?;
        files.retain(|path| path == format.manifest() || dependency::holds(path) || !ignore.excludes(path));
    }
    // Otherwise `package . -d .` would put each archive into the next.
    if let Ok(PackageIdentity { name, .. }) = PackageIdentity::read(&files) {
        files.retain(|path| path.split('/').any(|part| part == "charts") || !is_archive_of(&name, path));
    }
    credentials::leave_out(&mut files, warnings);
    Ok(files)
}

fn is_archive_of(name: &str, path: &str) -> bool {
    let file = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".prov");
    let version = || file.strip_prefix(name)?.strip_prefix('-')?.strip_suffix(".tgz")?.parse::<Version>().ok();
    version().is_some()
}

/// An archive without its CRDs would load, and fail only in someone else's cluster.
fn missing_pins(package: &Native) -> impl Iterator<Item = Diagnostic> {
    package.pins.iter().filter(|pin| package.files.under(pin.directory).next().is_none()).map(|pin| {
        let message = format!("this file is not in {}", package.files.name(pin.directory));
        Diagnostic::error(Code::MissingDependency, message)
            .at(pin.span.as_ref())
            .help(format!("run `plimsoll vendor {}`", package.files.root()))
    })
}

fn set_versions(files: &mut Files, overrides: &VersionOverrides<'_>) -> Result<()> {
    let VersionOverrides { version, app_version } = *overrides;
    let Some(format) = PackageFormat::of(files).filter(|_| version.or(app_version).is_some()) else { return Ok(()) };
    if let Some(version) = version.filter(|version| version.parse::<Version>().is_err()) {
        return Err(Diagnostic::error(Code::Usage, format!("--version {version:?} is not a version"))
            .help("write a semantic version, such as 1.2.3 or 1.2.3-rc.1+build"));
    }
    let mut document = PackageIdentity::read(files)?.document;
    if format == PackageFormat::Native {
        if app_version.is_some() {
            return Err(Diagnostic::error(Code::Usage, "--app-version applies only to a chart")
                .help("a package keeps its application's version in values.yaml"));
        }
        // Every scalar of package.yaml is text, and `1.10` must not be written back as `1.1`.
        document.walk_mut(&mut |node| {
            if let Some(typed) = node.as_typed().map(Into::into) {
                node.value = Value::String(typed);
            }
        });
    }
    for (key, text) in [("version", version), ("appVersion", app_version)] {
        let (Some(text), Some(map)) = (text, document.as_map_mut()) else { continue };
        map.retain(|other, _| other == key || !other.eq_ignore_ascii_case(key));
        map.insert(key, text);
    }
    files.insert(format.manifest(), to_yaml(&document).into_bytes());
    Ok(())
}

fn compress(files: &Files) -> Result<PackedArchive> {
    let identity = PackageIdentity::read(files)?;
    check_publishable(&identity)?;
    let file_name = format!("{}-{}.tgz", identity.name, identity.version);
    let bytes =
        archive::pack(files, &identity.name).map_err(|error| Diagnostic::io("pack", file_name.as_ref(), &error))?;
    // Some names cannot be read back: a long one, or one with a backslash.
    let unpacked = archive::unpack(&bytes, &file_name, &mut PackageBudget::default())?;
    let is_lost = |path: &&str| unpacked.get(path).is_none() && !path.split('/').any(|part| part.starts_with("._"));
    if let Some(lost) = files.paths().find(is_lost) {
        let message = format!("an archive cannot hold the name {}", files.name(lost));
        return Err(Diagnostic::error(Code::UnsafePath, message).help("rename the file, or list it in .helmignore"));
    }
    Ok(PackedArchive { file_name, bytes })
}

/// `package.yaml` takes any text, but these go into a file's name and a tag. A chart has been checked already.
pub(crate) fn check_publishable(identity: &PackageIdentity) -> Result<()> {
    let PackageIdentity { name, version, document } = identity;
    let (key, help) = if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', ':']) {
        ("name", "write a name of letters, digits and `-`")
    } else if version.parse::<Version>().is_err() {
        ("version", "write a semantic version such as 1.2.3, or give one with --version")
    } else {
        return Ok(());
    };
    let message = format!("a package cannot be published under this {key}");
    Err(Diagnostic::error(Code::PackageYaml, message).at(document[key].span()).help(help))
}
