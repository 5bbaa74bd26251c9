//! `status` of a project: a line for each release, and the objects that are not ready.

use plimsoll_core::diagnostic::{Code, Diagnostics, Result};
use plimsoll_core::object::Secrets;
use plimsoll_deploy::apply::Event;
use plimsoll_deploy::release::ReleaseId;
use serde_json::{Value, json};

use crate::cli::args::{StatusArgs, TextFormat};
use crate::cli::progress::ProgressDisplay;
use crate::cli::project;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::table;
use crate::pipeline::deploy::{Unlisted, release_ids, unlisted_releases};
use crate::pipeline::releases::{self, Health, ObjectStatus, ReleaseStatus};

const NOT_INSTALLED: &str = "not-installed";

struct Row<'a> {
    key: &'a str,
    release: &'a ReleaseId,
    /// `None` if it is not installed.
    status: Option<ReleaseStatus>,
}

pub fn run(args: &StatusArgs, session: &mut Session<'_>) -> Result<Exit> {
    project::refuse_flux(&args.project)?;
    let Some(project) = project::without_packages(None, &args.project, session) else { return Ok(Exit::Failed) };
    let (cluster, namespace) = session.connect()?;
    let (ids, progress) = (release_ids(&project, &namespace)?, ProgressDisplay::new(session.ui, true));
    let selected = Vec::from_iter(project.releases.iter().zip(&ids).filter(|(listed, _)| listed.is_selected));
    let read = cluster.try_each(&selected, |&(listed, release)| -> Result<_> {
        let (ReleaseId { namespace, name }, mut found) = (release, Diagnostics::new());
        // The status is masked already.
        let on_wait = |what: &str| progress.show(release, Event::Waiting(what), &Secrets::default());
        let status = match args.wait {
            true => releases::await_status(&cluster, namespace, name, &on_wait, &mut found),
            false => releases::status(&cluster, namespace, name),
        };
        let status = match status {
            Err(error) if error.code == Code::UnknownRelease => {
                found.extend(args.wait.then_some(error));
                None
            }
            status => Some(status?),
        };
        found.set_release(&listed.key);
        Ok((Row { key: &listed.key, release, status }, found))
    });
    progress.clear();
    let (rows, found): (Vec<_>, Vec<_>) = read?.into_iter().unzip();
    session.report.diagnostics.extend(found.into_iter().flatten());
    let unlisted = unlisted_releases(&cluster, &project, &ids, &namespace)?.own;
    session.report.diagnostics.extend(unlisted.iter().map(|release| Unlisted::Keep.warning(&project, release)));
    match args.output {
        TextFormat::Json => session.ui.print_json(&Vec::from_iter(rows.iter().map(Row::json))),
        TextFormat::Text => session.ui.print(&text(&rows)),
    }
    Ok(session.unless_failed(Exit::Done))
}

fn text(rows: &[Row<'_>]) -> String {
    let heading = ["RELEASE", "NAMESPACE", "REVISION", "STATUS", "PACKAGE", "READY", "UPDATED"];
    let releases = table(heading, rows.iter().map(Row::cells));
    let cells = |(key, object): (&str, &ObjectStatus)| {
        [key.into(), object.object.to_string(), object.health.to_string(), object.reason.clone()]
    };
    let unready =
        Vec::from_iter(rows.iter().flat_map(|row| row.unready().map(move |object| (row.key, object))).map(cells));
    match unready.is_empty() {
        true => releases,
        false => releases + "\n" + &table(["RELEASE", "OBJECT", "HEALTH", "REASON"], unready.into_iter()),
    }
}

impl Row<'_> {
    fn unready(&self) -> impl Iterator<Item = &ObjectStatus> {
        self.status.iter().flat_map(|status| &status.inventory).filter(|object| object.health != Health::Ready)
    }

    fn cells(&self) -> [String; 7] {
        let (key, namespace) = (self.key.to_owned(), self.release.namespace.to_string());
        let Some(ReleaseStatus { overview, inventory, .. }) = &self.status else {
            return [key, namespace, String::new(), NOT_INSTALLED.into(), String::new(), String::new(), String::new()];
        };
        let (revision, state) = (overview.revision.to_string(), overview.status.to_string());
        let ready = format!("{}/{}", inventory.len() - self.unready().count(), inventory.len());
        [key, namespace, revision, state, overview.package.clone(), ready, overview.updated.clone()]
    }

    /// What `status RELEASE -o json` prints, with the project's name for the release.
    fn json(&self) -> Value {
        let ReleaseId { namespace, name } = self.release;
        let absent = || json!({"name": name, "namespace": namespace, "status": NOT_INSTALLED});
        let mut entry = self.status.as_ref().map_or_else(absent, |status| json!(status));
        entry["release"] = self.key.into();
        entry
    }
}
