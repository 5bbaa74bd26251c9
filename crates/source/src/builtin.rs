//! The packages that are compiled into the program.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use plimsoll_render::package::Files;

/// Each file's path, which starts with the name of its package, and its content.
#[derive(Clone, Copy, Debug, Default)]
pub struct BuiltInPackages(pub &'static [(&'static str, &'static [u8])]);

impl BuiltInPackages {
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.0.iter().filter_map(|(path, _)| path.strip_suffix("/package.yaml"))
    }

    pub fn read(self, name: &str) -> Result<Files> {
        if !self.names().any(|known| known == name) {
            return Err(Diagnostic::error(
                Code::PackageNotFound,
                format!("there is no built-in package named `{name}`"),
            )
            .note(format!("the built-in packages are {}", self.names().collect::<Vec<_>>().join(", ")))
            .maybe_help(did_you_mean(name, self.names())));
        }
        let (mut files, prefix) = (Files::new(format!("builtin:{name}")), format!("{name}/"));
        for (path, bytes) in self.0 {
            if let Some(path) = path.strip_prefix(&prefix) {
                files.insert(path, *bytes);
            }
        }
        Ok(files)
    }
}
