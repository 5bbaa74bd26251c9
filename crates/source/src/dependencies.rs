//! Gives a chart on the disk its dependencies in memory, as `helm dependency build` would in its `charts/`.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::go::semver::satisfies;
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_render::package::chart::{Dependency, Metadata};
use plimsoll_render::package::{Files, PackageBudget};

use super::SourceOptions;
use super::directory::{self, Links};
use super::remote::RemoteChart;

/// How deep `file://` dependencies may be nested.
const MAX_DEPTH: usize = 16;

pub struct DependencyBuilder<'a> {
    pub vfs: &'a dyn Vfs,
    pub options: &'a SourceOptions,
    pub budget: &'a mut PackageBudget,
    pub warnings: &'a mut Diagnostics,
}

impl DependencyBuilder<'_> {
    /// `files` were read from `directory`. `open` holds the real paths of the charts that depend on it.
    pub fn build(&mut self, files: &mut Files, directory: &Path, open: &mut Vec<PathBuf>) -> Result<()> {
        // Loading the chart reports what is wrong with it.
        let Ok(metadata) = Metadata::read(files) else { return Ok(()) };
        let real = self.vfs.canonicalize(directory).map_err(|error| Diagnostic::io("read", directory, &error))?;
        if open.contains(&real) {
            let message = format!("the chart in {} depends on itself", directory.display());
            return Err(Diagnostic::error(Code::InvalidChart, message).help("remove one dependency of the cycle"));
        }
        if open.len() > MAX_DEPTH {
            let message = format!("file:// dependencies are nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(Code::Limit, message));
        }
        let lock = files.source(if metadata.api_version == "v1" { "requirements.lock" } else { "Chart.lock" })?;
        let pins = lock.map(|source| Dependency::read(&source)).transpose()?.flatten().unwrap_or_default();
        open.push(real);
        for dependency in metadata.dependencies() {
            let located = |error: Diagnostic| if error.span.is_some() { error } else { error.at(&dependency.span) };
            self.add(dependency, &pins, files, directory, open).map_err(located)?;
        }
        open.pop();
        Ok(())
    }

    fn add(
        &mut self,
        dependency: &Dependency,
        pins: &[Dependency],
        files: &mut Files,
        directory: &Path,
        open: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let Dependency { name, repository, version, .. } = dependency;
        let place = format!("charts/{name}");
        // A directory is the user's own, and may hold their changes.
        if files.under(&place).next().is_some() {
            return Ok(());
        }
        let archives = archives(files, &place);
        if let Some(path) = repository.strip_prefix("file://") {
            let path = join_lexically(directory, path);
            let mut chart = directory::read(self.vfs, &path, &path.to_string_lossy(), Links::Confined, self.budget)?;
            self.build(&mut chart, &path, open)?;
            archives.iter().for_each(|(stale, _)| files.remove(stale));
            files.mount(&place, chart);
            return Ok(());
        }
        let fits = |found: &str| version.is_empty() || found == version.as_str() || satisfies(found, version);
        let wanted =
            pins.iter().find(|pin| pin.name == *name && fits(&pin.version)).map_or(version, |pin| &pin.version);
        if repository.contains("://") && !self.options.only_vendored && !archives.iter().any(|(_, found)| fits(found)) {
            let version = Some(wanted.as_str()).filter(|version| !version.is_empty());
            let chart = RemoteChart { repository: Some(repository.as_str()), alias: None, name, version };
            let bytes = chart.pull(self.options, self.warnings)?;
            archives.iter().for_each(|(stale, _)| files.remove(stale));
            files.insert(format!("{place}.tgz"), bytes);
        }
        Ok(())
    }
}

/// The path and the version of each `PLACE-VERSION.tgz`.
fn archives(files: &Files, place: &str) -> Vec<(String, String)> {
    let archive = |path: &str| {
        let version = path.strip_prefix(place)?.strip_prefix('-')?.strip_suffix(".tgz")?;
        let (major, _) = version.trim_start_matches('v').split_once('.')?;
        major.parse::<u64>().is_ok().then(|| (path.to_owned(), version.to_owned()))
    };
    files.under("charts").filter_map(archive).collect()
}
