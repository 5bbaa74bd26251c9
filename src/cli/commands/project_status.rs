//! `status` of a project: a line for each release, and the objects that are not ready.

use plimsoll_core::diagnostic::{Code, Result};
use plimsoll_deploy::release::ReleaseId;
use serde_json::{Value, json};

use crate::cli::args::{ProjectFlags, TextFormat};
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

pub fn run(flags: &ProjectFlags, output: TextFormat, session: &mut Session<'_>) -> Result<Exit> {
    let Some(project) = project::named(None, flags, session) else { return Ok(Exit::Failed) };
    let (cluster, namespace) = session.connect()?;
    let ids = release_ids(&project, &namespace)?;
    let selected = Vec::from_iter(project.releases.iter().zip(&ids).filter(|(listed, _)| listed.is_selected));
    let rows = cluster.try_each(&selected, |&(listed, release)| {
        match releases::status(&cluster, &release.namespace, &release.name) {
            Err(error) if error.code == Code::UnknownRelease => Ok(Row { key: &listed.key, release, status: None }),
            status => status.map(|status| Row { key: &listed.key, release, status: Some(status) }),
        }
    })?;
    let unlisted = unlisted_releases(&cluster, &project, &ids)?;
    session.report.diagnostics.extend(unlisted.iter().map(|release| Unlisted::Keep.warning(&project, release)));
    match output {
        TextFormat::Json => session.ui.print_json(&Vec::from_iter(rows.iter().map(Row::json))),
        TextFormat::Text => session.ui.print(&text(&rows)),
    }
    Ok(Exit::Done)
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
