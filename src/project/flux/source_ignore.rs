//! The files that a `.sourceignore` hides from Flux. Its patterns are those of `.gitignore`.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::glob::Glob;
use plimsoll_source::Disk;

const FILE_NAME: &str = ".sourceignore";
/// Each is tried on every file.
const MAX_RULES: usize = 1000;

/// The rules for one directory, from its own file and those above it. The default has none, at any depth.
#[derive(Clone, Default)]
pub struct SourceIgnore {
    directory: PathBuf,
    rules: Vec<IgnoreRule>,
}

#[derive(Clone)]
struct IgnoreRule {
    /// The directory of its file.
    base: PathBuf,
    /// One for each name of a path, or `None` for any number of names.
    names: Vec<Option<Glob>>,
    restores: bool,
    is_for_directories: bool,
}

impl SourceIgnore {
    /// No file above `top` counts.
    pub fn of(directory: &Path, top: &Path) -> Result<Self> {
        let whole = Disk.canonicalize(directory).map_err(|error| Diagnostic::io("read", directory, &error))?;
        let Ok(below) = whole.strip_prefix(top) else { return Ok(Self::default()) };
        below.iter().try_fold(Self::default().enter(top)?, |ignore, name| ignore.enter(name))
    }

    /// The rules for a directory in this one.
    pub fn enter(&self, name: impl AsRef<Path>) -> Result<Self> {
        let (directory, mut rules) = (self.directory.join(name), self.rules.clone());
        let file = directory.join(FILE_NAME);
        if file.is_absolute() && Disk.is_file(&file) {
            rules.extend(Disk.source(&file)?.text().lines().filter_map(|line| IgnoreRule::parse(line, &directory)));
        }
        if rules.len() > MAX_RULES {
            return Err(Diagnostic::error(
                Code::Limit,
                format!("{} brings more than {MAX_RULES} patterns", file.display()),
            ));
        }
        Ok(Self { directory, rules })
    }

    /// Whether it hides the file `name`. Unlike git, Flux lets a later rule restore a file below a hidden directory.
    pub fn hides(&self, name: impl AsRef<Path>) -> bool {
        let path = self.directory.join(name);
        self.rules.iter().rfind(|rule| rule.matches(&path)).is_some_and(|rule| !rule.restores)
    }
}

impl IgnoreRule {
    fn parse(line: &str, base: &Path) -> Option<Self> {
        let line = Some(line.trim_end()).filter(|line| !line.is_empty() && !line.starts_with('#'))?;
        let (restores, line) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let (is_for_directories, line) = line.strip_suffix('/').map_or((false, line), |rest| (true, rest));
        let any_depth = (!line.contains('/')).then_some("**");
        let names = any_depth.into_iter().chain(line.split('/').filter(|name| !name.is_empty()));
        let names = names.map(|name| if name == "**" { Some(None) } else { Glob::shell(name).map(Some) });
        Some(Self { base: base.into(), names: names.collect::<Option<_>>()?, restores, is_for_directories })
    }

    /// Whether it names the file, or a directory above it.
    fn matches(&self, file: &Path) -> bool {
        let Ok(below) = file.strip_prefix(&self.base) else { return false };
        let names = Vec::from_iter(below.iter().map(|name| name.to_string_lossy()));
        // How many of the names the pattern may have taken so far.
        let mut taken = vec![0];
        for pattern in &self.names {
            taken = match pattern {
                None => taken.first().into_iter().flat_map(|least| *least..=names.len()).collect(),
                Some(glob) => {
                    let fits = |at: &usize| names.get(*at).is_some_and(|name| glob.matches(name));
                    taken.into_iter().filter(fits).map(|at| at + 1).collect()
                }
            };
        }
        taken.iter().any(|count| *count < names.len() || !self.is_for_directories)
    }
}
