//! `project`.

use plimsoll_core::diagnostic::{Code, Diagnostic, count};
use plimsoll_core::yaml::to_yaml;

use crate::cli::args::{DataFormat, ProjectArgs};
use crate::cli::project;
use crate::cli::session::{Exit, Session};
use crate::project::HIDDEN;

pub fn run(args: &ProjectArgs, session: &mut Session<'_>) -> Exit {
    let Some(project) = project::without_packages(None, &args.project, session) else { return Exit::Failed };
    for release in project.selected() {
        let mut problems = release.problems.clone();
        release.attribute(&project, &mut problems);
        session.report.diagnostics.extend(problems);
    }
    if session.has_failed() {
        return Exit::Failed;
    }
    let (printed, mut hidden) = (project.to_node(), 0);
    printed.walk(&mut |_, node| hidden += usize::from(node.as_str() == Some(HIDDEN)));
    if hidden > 0 {
        let message = format!("the output hides {}, made from secrets", count(hidden, "value"));
        let help = "before you use it as a project, move those to a values file that sops encrypts";
        session.report.diagnostics.push(Diagnostic::warning(Code::LostValue, message).help(help));
    }
    session.flush();
    match args.output {
        DataFormat::Yaml => session.ui.print(&to_yaml(&printed)),
        DataFormat::Json => session.ui.print_json(&printed),
    }
    Exit::Done
}
