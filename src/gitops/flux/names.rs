//! What the Kustomizations of an output directory are called.
//!
//! Flux takes a renamed Kustomization for a deleted one, and deletes all that it had applied. So a directory keeps the
//! kind of name that it started with.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;
use sha2::{Digest, Sha256};

use super::{STAGE, is_stage};

/// Flux puts the name in a label on each object.
const LONGEST: usize = 63;
const FILE_PREFIX: &str = "kustomization_kustomize.toolkit.fluxcd.io_";

pub enum StageNames {
    /// `NAMESPACE.RELEASE.STAGE`. Neither a namespace nor a stage has a dot, so no two releases share a name.
    Namespaced { namespace: String, release: String },
    /// `RELEASE-STAGE`, as in format 1. `existing` are those that the directory has already.
    Legacy { release: String, existing: BTreeSet<String> },
}

impl StageNames {
    /// The names for `directory`: legacy ones if it has those, or if they are asked for.
    pub fn of(directory: &Path, namespace: &str, release: &str, legacy: bool) -> Result<Self> {
        let mut existing = BTreeSet::new();
        let mut is_legacy = legacy;
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let file = entry.file_name();
            if !file.to_string_lossy().starts_with(FILE_PREFIX) || !entry.path().is_file() {
                continue;
            }
            let mut problems = Diagnostics::new();
            let objects = Object::read(&[Disk.source(&entry.path())?], &mut problems);
            if let Some(error) = problems.into_iter().find(|problem| problem.is_error()) {
                return Err(error.note("this file says what Flux calls a stage, and a renamed stage is pruned"));
            }
            for object in objects.iter().filter(|object| is_stage(object)) {
                is_legacy |= object.name().ends_with(&format!("-{}", object.annotation(STAGE).unwrap_or_default()));
                existing.insert(object.name().to_owned());
            }
        }
        Ok(match is_legacy {
            true => Self::Legacy { release: release.into(), existing },
            false => Self::Namespaced { namespace: namespace.into(), release: release.into() },
        })
    }

    pub(super) fn name(&self, stage: &str) -> String {
        let (owner, ending) = match self {
            Self::Namespaced { namespace, release } => (format!("{namespace}.{release}"), format!(".{stage}")),
            Self::Legacy { release, .. } => (release.clone(), format!("-{stage}")),
        };
        let whole = format!("{owner}{ending}");
        if whole.len() <= LONGEST || matches!(self, Self::Legacy { existing, .. } if existing.contains(&whole)) {
            return whole;
        }
        let ending = format!("-{}{ending}", data_encoding::HEXLOWER.encode(&Sha256::digest(&owner)[..5]));
        let start = &owner[..owner.floor_char_boundary(LONGEST.saturating_sub(ending.len()))];
        format!("{}{ending}", start.trim_end_matches(['.', '-']))
    }
}
