//! The name and version by which a package or a chart is published, and by which others depend on it.

use plimsoll_core::diagnostic::{Code, Diagnostics, Result, Text};
use plimsoll_core::yaml::{Fields, Node};

use super::chart::Metadata;
use super::{Files, native};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PackageFormat {
    Native,
    Chart,
}

impl PackageFormat {
    /// `None` for plain manifests.
    pub fn of(files: &Files) -> Option<Self> {
        [Self::Native, Self::Chart].into_iter().find(|format| files.get(format.manifest()).is_some())
    }

    /// The file that holds the name and the version.
    pub fn manifest(self) -> &'static str {
        match self {
            Self::Native => "package.yaml",
            Self::Chart => "Chart.yaml",
        }
    }
}

pub struct PackageIdentity {
    pub name: Text,
    pub version: Text,
    /// All of `package.yaml` or `Chart.yaml`.
    pub document: Node,
}

impl PackageIdentity {
    /// Reads no other file, and leaves the manifest's other keys unchecked.
    pub fn read(files: &Files) -> Result<Self> {
        if PackageFormat::of(files) != Some(PackageFormat::Native) {
            let Metadata { name, version, document, .. } = Metadata::read(files)?;
            return Ok(Self { name, version, document });
        }
        let ignored = &mut Diagnostics::new();
        let document = native::manifest(files, ignored)?;
        let fields = Fields::of(&document, Code::PackageYaml, "package.yaml", &[], ignored)?;
        let (name, version) = (fields.text("name")?, fields.text("version")?);
        Ok(Self { name, version, document })
    }
}
