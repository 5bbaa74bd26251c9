//! `project`.

use plimsoll_core::yaml::to_yaml;

use crate::cli::args::{DataFormat, ProjectArgs};
use crate::cli::project;
use crate::cli::session::{Exit, Session};

pub fn print(args: &ProjectArgs, session: &mut Session<'_>) -> Exit {
    let Some(project) = project::named(None, &args.project, session) else { return Exit::Failed };
    session.flush();
    match args.output {
        DataFormat::Yaml => session.ui.print(&to_yaml(&project.to_node())),
        DataFormat::Json => session.ui.print_json(&project.to_node()),
    }
    Exit::Done
}
