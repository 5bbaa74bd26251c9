//! `lock`.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Result, count};
use plimsoll_source::{Disk, PackagePin, write_file};

use crate::cli::args::{LockArgs, ProjectFlags};
use crate::cli::project::{self, ProjectRequest};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::pipeline::ReleaseSpec;
use crate::project::RunOptions;
use crate::project::lock::{self, LockFile, LockScope, Refresh};

pub fn run(args: &LockArgs, session: &mut Session<'_>) -> Result<Exit> {
    let flags = &ProjectFlags { ignores_lock: !args.project.locked, ..args.project.clone() };
    let spec = ReleaseSpec { source: args.source.options(&session.connection), ..Default::default() };
    let request = ProjectRequest { flags, spec, run: RunOptions::default(), is_single: false, all_environments: true };
    let Some(projects) = project::read_all(request, session) else { return Ok(Exit::Failed) };
    let Some(path) = projects.first().and_then(lock::path) else { return Ok(Exit::Failed) };
    let old = LockFile::read(&path, &Disk)?;
    let scope = if flags.environment.is_some() { LockScope::OneEnvironment } else { LockScope::AllEnvironments };

    if flags.locked {
        // A package without a pin has already been refused.
        let Some(old) = old else {
            session.ui.say(&format!("There is no {}, and no package needs a pin.", path.display()));
            return Ok(Exit::Done);
        };
        if scope == LockScope::AllEnvironments {
            old.unused(&lock::uses(&projects, &Disk)).map_or(Ok(()), Err)?;
        }
        session.ui.say(&format!("{} is up to date.", path.display()));
        return Ok(Exit::Done);
    }
    let refresh = match args.update.as_deref() {
        None => Refresh::None,
        Some([]) => Refresh::Selected,
        Some(releases) => Refresh::Releases(releases),
    };
    let earlier = old.clone().unwrap_or_default();
    let new = earlier.updated(&projects, refresh, scope, &Disk, &mut session.report.diagnostics);
    session.flush();
    if session.has_failed() {
        session.ui.say("Nothing was written.");
        return Ok(Exit::Failed);
    }
    if old.as_ref() == Some(&new) {
        session.ui.say(&format!("{} is up to date.", path.display()));
        return Ok(Exit::Done);
    }
    write_file(&path, new.to_yaml().as_bytes())?;
    changes(&earlier, &new).iter().for_each(|line| session.ui.say(&Printable(line).to_string()));
    session.ui.say(&format!("wrote {}, which pins {}", path.display(), count(new.pins.len(), "package")));
    Ok(Exit::Done)
}

/// `cert-manager: oci://… 1.19.0 (sha256:…) → 1.19.1 (sha256:…)`.
fn changes(old: &LockFile, new: &LockFile) -> Vec<String> {
    let shown = |pin: &PackagePin| match pin {
        PackagePin::Commit(commit) => format!("commit {commit:.12}"),
        PackagePin::Download { digest, version: None } => format!("sha256:{:.12}", digest.hex()),
        PackagePin::Download { digest, version: Some(version) } => format!("{version} (sha256:{:.12})", digest.hex()),
    };
    let mut lines = Vec::new();
    for key in BTreeSet::from_iter(old.pins.keys().chain(new.pins.keys())) {
        let change = match (old.pins.get(key), new.pins.get(key)) {
            (Some(old), Some(new)) if old != new => format!("{} → {}", shown(old), shown(new)),
            (None, Some(new)) => shown(new),
            (Some(old), None) => format!("{} is no longer used", shown(old)),
            _ => continue,
        };
        lines.push(format!("{}: {} {change}", key.0, key.1.package));
    }
    lines
}
