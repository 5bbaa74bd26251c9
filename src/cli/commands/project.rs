//! `project`, and what `vendor` and `init` do for a project.

use std::collections::HashSet;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, count};
use plimsoll_core::yaml::to_yaml;
use plimsoll_source::{self as source, Disk, Vendored};

use crate::cli::args::{DataFormat, InitArgs, ProjectArgs, VendorArgs};
use crate::cli::project::{self, ProjectRequest};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::project::HIDDEN;
use crate::project::starter::{self, Starter};

pub fn print(args: &ProjectArgs, session: &mut Session<'_>) -> Exit {
    let Some(project) = project::named(None, &args.project, session) else { return Exit::Failed };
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

/// Vendors each package that is a directory, once. Without `-e`, it takes those of every environment.
pub fn vendor(args: &VendorArgs, session: &mut Session<'_>) -> Vec<Vendored> {
    let mut request = ProjectRequest { all_environments: true, ..project::plain_request(None, &args.project, session) };
    request.spec.source = args.source.options(&session.connection);
    let (mut seen, mut vendored) = (HashSet::new(), Vec::new());
    for project in project::each(request, session).unwrap_or_default() {
        for release in project.selected().filter(|release| release.spec.source.repo.is_none()) {
            let (directory, mut found) = (Path::new(&release.spec.package), Diagnostics::new());
            if starter::is_package_directory(&Disk, directory) && seen.insert(directory.to_owned()) {
                let options =
                    source::SourceOptions { updates_dependencies: args.update, ..release.spec.source.clone() };
                vendored.extend(source::vendor(directory, &options, &mut found));
                release.attribute(&project, &mut found);
                session.report.diagnostics.extend(found);
            }
        }
    }
    vendored
}

pub fn init(args: &InitArgs, session: &mut Session<'_>) -> Result<Exit> {
    let directory = args.directory.as_deref().unwrap_or(Path::new("."));
    if args.from_cluster {
        return super::from_cluster::run(directory, session);
    }
    for path in Starter::of_directory(directory, &Disk).write(directory)? {
        session.ui.say(&format!("created {}", Printable(&path.to_string_lossy())));
    }
    let flag = args.directory.as_ref().map(|path| format!(" -p {}", path.display())).unwrap_or_default();
    session.ui.say(&format!("\nNext, edit the project, and run: plimsoll check{flag}"));
    Ok(Exit::Done)
}
