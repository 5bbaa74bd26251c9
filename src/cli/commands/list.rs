//! `list`.

use plimsoll_core::diagnostic::{Diagnostics, Result};

use crate::cli::args::{ListArgs, TextFormat};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::table;
use crate::pipeline::releases;
use crate::pipeline::releases::ListRow;

pub fn run(args: &ListArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let scope = Some(namespace.as_str()).filter(|_| !args.all_namespaces);
    let mut unreadable = Diagnostics::new();
    let releases = releases::list(&cluster, scope, &mut unreadable)?;
    let has_unreadable = !unreadable.is_empty();
    session.report.diagnostics.extend(unreadable);
    let row = |ListRow { name, namespace, revision, status, package, updated, objects, .. }| {
        [name.into(), namespace.into(), revision.to_string(), status.to_string(), package, objects.to_string(), updated]
    };
    match args.output {
        TextFormat::Json => session.ui.print_json(&releases),
        _ if args.short => releases.iter().for_each(|release| session.ui.print(&format!("{}\n", release.name))),
        _ if releases.is_empty() && has_unreadable => {}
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
