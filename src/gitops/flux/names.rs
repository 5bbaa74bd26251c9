//! What the Kustomizations of an output directory are called.
//!
//! Flux takes a renamed Kustomization for a deleted one, and deletes all that it had applied. So a directory keeps the
//! kind of name that it started with.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_render::package::Digest;
use plimsoll_source::Disk;

use super::{KustomizationSettings, STAGE, is_stage};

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
        let stages = stages_in(directory)?;
        let is_legacy = legacy || stages.iter().any(|(_, it)| it.name().ends_with(&format!("-{}", stage_of(it))));
        let existing = stages.iter().map(|(_, it)| it.name().to_owned()).collect();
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
        let ending = format!("-{}{ending}", Digest::of(&owner).short(10));
        let start = &owner[..owner.floor_char_boundary(LONGEST.saturating_sub(ending.len()))];
        format!("{}{ending}", start.trim_end_matches(['.', '-']))
    }
}

/// Refuses a render that would call the directory's Kustomizations otherwise, or without `settings` would have none.
/// One whose stage has merely become empty may go. `ours` are the files that an earlier render wrote.
pub fn refuse_renaming(
    directory: &Path,
    ours: &BTreeSet<String>,
    settings: Option<&KustomizationSettings>,
) -> Result<()> {
    if !ours.iter().any(|file| file.starts_with(FILE_PREFIX)) {
        return Ok(());
    }
    for (_, stage) in stages_in(directory)?.iter().filter(|(file, _)| ours.contains(file)) {
        let old = format!("{}/{}", stage.namespace().unwrap_or_default(), stage.name());
        let change = match settings.map(|it| format!("{}/{}", it.source.namespace, it.names.name(stage_of(stage)))) {
            Some(new) if new == old => continue,
            Some(new) => format!("rename the Flux Kustomization {old} to {new}"),
            None => format!("remove the Flux Kustomization {old}"),
        };
        let message = format!("this render would {change}, so nothing was changed in {}", directory.display());
        return Err(Diagnostic::error(Code::OutputDirectory, message)
            .note("Flux would delete everything that this Kustomization has applied, unless it is suspended")
            .help(
                "pass --for flux, with the release name, --namespace and --flux-source of the earlier render; \
                 if the change is meant, remove the directory and render again",
            ));
    }
    Ok(())
}

/// The Kustomizations that we generated, each with the name of its file.
fn stages_in(directory: &Path) -> Result<Vec<(String, Object)>> {
    let mut stages = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        if !file.starts_with(FILE_PREFIX) || !entry.path().is_file() {
            continue;
        }
        let mut problems = Diagnostics::new();
        let objects = Object::read(&[Disk.source(&entry.path())?], &mut problems);
        if let Some(error) = problems.into_iter().find(|problem| problem.is_error()) {
            return Err(error.note("this file says what Flux calls a stage, and a renamed stage is pruned"));
        }
        stages.extend(objects.into_iter().filter(is_stage).map(|stage| (file.clone(), stage)));
    }
    stages.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(stages)
}

fn stage_of(kustomization: &Object) -> &str {
    kustomization.annotation(STAGE).unwrap_or_default()
}
