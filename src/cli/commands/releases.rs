//! `list`, `status` and `history`.

use plimsoll_core::diagnostic::Result;

use crate::cli::args::{InspectArgs, ListArgs, StatusArgs, TextFormat};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::table;
use crate::pipeline::releases;
use crate::pipeline::releases::{HistoryRow, ListRow, ObjectStatus};

pub fn list(args: &ListArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let scope = Some(namespace.as_str()).filter(|_| !args.all_namespaces);
    let releases = releases::list(&cluster, scope, &mut session.report.diagnostics)?;
    let row = |ListRow { name, namespace, revision, status, package, updated, objects }| {
        [name.into(), namespace.into(), revision.to_string(), status.to_string(), package, objects.to_string(), updated]
    };
    match args.output {
        TextFormat::Json => session.ui.print_json(&releases),
        _ if args.short => releases.iter().for_each(|release| session.ui.print(&format!("{}\n", release.name))),
        _ if releases.is_empty() => session.ui.say(&format!(
            "No releases in {}.",
            scope.map_or("any namespace".into(), |name| format!("the namespace {name}"))
        )),
        _ => {
            let heading = ["NAME", "NAMESPACE", "REVISION", "STATUS", "PACKAGE", "OBJECTS", "UPDATED"];
            session.ui.print(&table(heading, releases.into_iter().map(row)));
        }
    }
    Ok(Exit::Done)
}

pub fn status(args: &StatusArgs, session: &mut Session<'_>) -> Result<Exit> {
    let Some(release) = &args.release else { return super::project_status::run(&args.project, args.output, session) };
    let (cluster, namespace) = session.connect()?;
    let status = releases::status(&cluster, &namespace, release)?;
    if args.output == TextFormat::Json {
        session.ui.print_json(&status);
        return Ok(Exit::Done);
    }
    let ListRow { name, namespace, revision, status: state, package, updated, .. } = status.overview;
    let facts = [
        ("Revision:", Some(format!("{revision} ({})", status.summary))),
        ("Status:", Some(state.to_string())),
        ("Package:", Some(package)),
        ("Updated:", Some(updated)),
        ("Locked by:", status.locked_by),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some([label.into(), value?]));
    let row = |ObjectStatus { object, health, reason }| [object.to_string(), health.to_string(), reason];
    let objects = table(["OBJECT", "HEALTH", "REASON"], status.inventory.into_iter().map(row));
    session.ui.print(&format!("{}\n{objects}", table(["Release:", &format!("{namespace}/{name}")], facts)));
    Ok(Exit::Done)
}

pub fn history(args: &InspectArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let events = releases::history(&cluster, &namespace, &args.release)?;
    let row = |HistoryRow { revision, status, package, updated, by, summary }| {
        [revision.to_string(), status.to_string(), package, updated, by, summary]
    };
    match args.output {
        TextFormat::Json => session.ui.print_json(&events),
        TextFormat::Text => {
            let heading = ["REVISION", "STATUS", "PACKAGE", "UPDATED", "BY", "DESCRIPTION"];
            session.ui.print(&table(heading, events.into_iter().map(row)));
        }
    }
    Ok(Exit::Done)
}
