//! Saves a CRD and its objects to a local file before a change that may lose data.

use std::collections::HashSet;
use std::fmt;
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use plimsoll_check::schema::Outline;
use plimsoll_core::diagnostic::{Diagnostic, Result, Text, count};
use plimsoll_core::object::Object;
use plimsoll_core::yaml;

use crate::cluster::{Preview, Resource};
use crate::plan::Precondition;
use crate::plan::crd::{reachable, versions_to_read};

const DIRECTORY_VARIABLE: &str = "PLIMSOLL_BACKUP_DIR";

pub struct Saved {
    path: PathBuf,
    objects: usize,
}

impl fmt::Display for Saved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "saved the CRD and {} to {}", count(self.objects, "object"), self.path.display())
    }
}

/// One file for each version in which objects may be stored, since each version hides what it has no field for.
pub fn save(cluster: &Preview, crd: &Object) -> Result<Vec<Saved>> {
    let save = |version| {
        write_file(crd, version, |visit| {
            let listed = cluster.api(&Resource::defined_by(crd, version), None).scan(visit);
            listed.map(drop).map_err(|error| error.during("list the objects to save them"))
        })
    };
    versions_to_read(Outline(crd)).into_iter().map(save).collect()
}

/// The CRDs and objects that a run has saved, by UID and generation.
#[derive(Default)]
pub struct Backups(HashSet<(Text, Option<i64>)>);

/// Saves a CRD that is to be deleted, unless `backups` already hold it and all of its objects.
pub fn save_if_changed(cluster: &Preview, name: &str, backups: &mut Backups) -> Result<Vec<Saved>> {
    let Some(crd) = cluster.api(&Resource::crds(), None).get(name)? else { return Ok(Vec::new()) };
    let mut add = |it: &Object| backups.0.insert((Precondition::of(it).uid, it.metadata()["generation"].as_i64()));
    let mut has_changed = add(&crd);
    let listed = cluster.api(&reachable(&crd), None).metadata_only().scan(|object| {
        has_changed |= add(&object);
        ControlFlow::Continue(())
    });
    listed.map_err(|error| error.during("list the objects to save them"))?;
    if has_changed { save(cluster, &crd) } else { Ok(Vec::new()) }
}

/// For objects that the server no longer shows as they are here.
pub fn save_these(crd: &Object, version: &str, mut objects: impl Iterator<Item = Object>) -> Result<Saved> {
    write_file(crd, version, |visit| {
        _ = objects.try_for_each(visit);
        Ok(())
    })
}

fn write_file(
    crd: &Object,
    version: &str,
    list: impl FnOnce(&mut dyn FnMut(Object) -> ControlFlow<()>) -> Result<()>,
) -> Result<Saved> {
    let directory = &PathBuf::from(std::env::var_os(DIRECTORY_VARIABLE).unwrap_or_default());
    let failed = |error: std::io::Error| {
        Diagnostic::io("save the objects in", &directory.join("."), &error)
            .help(format!("set {DIRECTORY_VARIABLE} to a directory that you can write to"))
    };
    // Only its owner can read the file, and it is removed unless it is complete. Its name does not end in
    // .yaml, so that a directory of manifests never takes it for one of them.
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let prefix = format!("{}.{version}.{time}.", &crd.name()[..crd.name().floor_char_boundary(128)]);
    std::fs::create_dir_all(directory).map_err(failed)?;
    let file = tempfile::Builder::new()
        .prefix(&prefix)
        .rand_bytes(4)
        .suffix(".yaml.bak")
        .tempfile_in(directory.join("."))
        .map_err(failed)?;

    let mut out = BufWriter::new(file.as_file());
    let mut definition = crd.clone();
    definition.drop_server_fields();
    let (mut written, mut objects) = (out.write_all(yaml::to_yaml(&definition.node).as_bytes()), 0);
    list(&mut |mut object| {
        let status = object.node.remove("status");
        object.drop_server_fields();
        if let Some(status) = status {
            *object.node.slot("status") = status;
        }
        objects += 1;
        if written.is_ok() {
            written = write!(out, "---\n{}", yaml::to_yaml(&object.node));
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written.and_then(|()| out.flush()).and_then(|()| file.as_file().sync_all()).map_err(failed)?;
    drop(out);
    let (_, path) = file.keep().map_err(|error| failed(error.error))?;
    Ok(Saved { path: directory.join(path.file_name().unwrap_or_default()), objects })
}
