//! `upgrade-report`.

mod print;

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::Disk;
use serde_json::Value;

use crate::cli::args::{ProjectFlags, TextFormat, UpgradeReportArgs};
use crate::cli::project::{self, ProjectRequest};
use crate::cli::session::{Exit, Session};
use crate::pipeline::ReleaseSpec;
use crate::pipeline::upgrade::{self, locked};
use crate::project::lock::{self, LockFile};
use crate::project::{Project, ProjectRelease, RunOptions};

pub fn run(args: &UpgradeReportArgs, session: &mut Session<'_>) -> Result<Exit> {
    if args.output == TextFormat::Json {
        session.answer_in_json();
    }
    let name = args.release.as_deref().unwrap_or(ReleaseSpec::DEFAULT_NAME);
    let package = args.new.as_deref().or(args.old.as_deref()).unwrap_or_default();
    let request = ProjectRequest {
        flags: &ProjectFlags { ignores_lock: true, ..args.project.clone() },
        spec: args.rendering.spec(name, package, false, &session.connection),
        run: RunOptions::default(),
        is_single: args.old.is_some(),
        all_environments: false,
    };
    let Some(project) = project::read_one(request, session) else { return Ok(Exit::Failed) };
    let lock = if project.is_single() { LockFile::default() } else { read_lock(&project)? };

    let (mut reports, mut needs_attention) = (Vec::<Value>::new(), false);
    for release in project.selected() {
        let Some((old, new)) = versions(args, release, &lock)? else {
            session
                .ui
                .say(&format!("{}: the lock has no package for it, so there is nothing to compare.", release.key));
            continue;
        };
        let mut found = Diagnostics::new();
        let report = upgrade::report(old, new, &Disk, &mut found);
        release.attribute(&project, &mut found);
        session.report.diagnostics.extend(found);
        let Some(report) = report else { continue };
        session.report.secrets.extend(&report.secrets);
        needs_attention |= report.needs_attention() || (args.rendering.checks.strict && !report.crds.is_empty());
        let key = Some(release.key.as_str()).filter(|_| !project.is_single());
        match session.is_json() {
            true => reports.push(print::json(&report, &release.key)),
            false => session.ui.print(&print::text(&report, key, session.ui.stdout)),
        }
    }
    session.set_json("releases", reports);
    Ok(session.unless_failed(if needs_attention { Exit::Found } else { Exit::Done }))
}

fn read_lock(project: &Project) -> Result<LockFile> {
    let lock = lock::path(project).map(|path| LockFile::read(&path, &Disk)).transpose()?;
    lock.flatten().ok_or_else(|| {
        Diagnostic::error(Code::Usage, format!("the project has no {} to say which versions it is on", lock::FILE_NAME))
            .help("run `plimsoll lock` before you change a version, or name two packages: `upgrade-report OLD NEW`")
    })
}

/// The release before and after the upgrade.
fn versions(
    args: &UpgradeReportArgs,
    release: &ProjectRelease,
    lock: &LockFile,
) -> Result<Option<(ReleaseSpec, ReleaseSpec)>> {
    let mut new = release.spec.clone();
    let Some(package) = &args.old else { return Ok(locked::pinned(release, lock, &Disk).map(|old| (old, new))) };
    if args.new.is_none() && args.from_version.is_none() {
        return Err(Diagnostic::error(Code::Usage, "`upgrade-report` needs two versions of a package").help(
            "name both, as in `upgrade-report OLD NEW`, or give the old one of a remote chart with --from-version",
        ));
    }
    let mut old = ReleaseSpec { package: package.clone(), ..new.clone() };
    old.source.version.clone_from(&args.from_version);
    // One of the two may be a copy on the disk.
    for spec in [&mut old, &mut new].into_iter().filter(|_| args.new.is_some()) {
        if spec.source.version.is_none() && Disk.exists(Path::new(&spec.package)) {
            spec.source.repo = None;
        }
    }
    Ok(Some((old, new)))
}
