//! Refuses a render that would empty an output directory, so that a controller would prune everything.

use std::collections::BTreeSet;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Dialect;
use plimsoll_source::Disk;

use super::{flux, is_kustomize_config};

/// `ours` are the files that an earlier render wrote in `directory`.
pub fn refuse_emptying(directory: &Path, ours: &BTreeSet<String>, objects: &[Object]) -> Result<()> {
    if !objects.iter().all(Object::is_supporting_object) {
        return Ok(());
    }
    let is_content =
        |object: &Object| !object.is_supporting_object() && !flux::is_stage(object) && !is_kustomize_config(object);
    let Some(lost) = ours.iter().filter_map(|name| read(&directory.join(name))).find(is_content) else {
        return Ok(());
    };
    let message = "the package renders only CRDs, namespaces or hooks, and a controller would prune everything else";
    Err(Diagnostic::error(Code::EmptyRender, message)
        .note(format!("{} holds {}", directory.display(), lost.id()))
        .help("check the values; if the rest should go, remove the directory and render again"))
}

/// `None` for a file that is gone or is no longer a manifest.
fn read(path: &Path) -> Option<Object> {
    Object::new(yaml::read_first(&Disk.source(path).ok()?, Dialect::Manifest).ok()?).ok()
}
