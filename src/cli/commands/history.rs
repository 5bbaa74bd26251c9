//! `history`.

use plimsoll_core::diagnostic::Result;

use crate::cli::args::{HistoryArgs, TextFormat};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::table;
use crate::pipeline::releases;
use crate::pipeline::releases::HistoryRow;

pub fn run(args: &HistoryArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (cluster, namespace) = session.connect()?;
    let mut events = releases::history(&cluster, &namespace, &args.release)?;
    events.drain(..args.max.map_or(0, |max| events.len().saturating_sub(max)));
    let row = |HistoryRow { revision, status, package, updated, by, summary, .. }| {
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
