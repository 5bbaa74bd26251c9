//! `vendor`.

use std::collections::HashSet;
use std::path::Path;

use plimsoll_core::diagnostic::Diagnostics;
use plimsoll_source::{self as source, Disk, SourceOptions, Vendored};

use crate::cli::args::VendorArgs;
use crate::cli::project::{self, ProjectRequest};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::project::starter;

pub fn run(args: &VendorArgs, session: &mut Session<'_>) -> Exit {
    let vendored = match &args.directory {
        Some(directory) => {
            let options =
                SourceOptions { updates_dependencies: args.update, ..args.source.options(&session.connection) };
            source::vendor(directory, &options, &mut session.report.diagnostics)
        }
        None => vendor_project(args, session),
    };
    vendored.iter().for_each(|file| session.ui.say(&Printable(&file.to_string()).to_string()));
    if vendored.is_empty() && !session.has_failed() {
        session.ui.say("Nothing to fetch.");
    }
    session.unless_failed(Exit::Done)
}

/// Vendors each package that is a directory, once. Without `-e`, it takes those of every environment.
fn vendor_project(args: &VendorArgs, session: &mut Session<'_>) -> Vec<Vendored> {
    let mut request = ProjectRequest { all_environments: true, ..project::plain_request(None, &args.project, session) };
    request.spec.source = args.source.options(&session.connection);
    let (mut seen, mut vendored) = (HashSet::new(), Vec::new());
    for project in project::read_all(request, session).unwrap_or_default() {
        for release in project.selected().filter(|release| release.spec.source.repo.is_none()) {
            let (directory, mut found) = (Path::new(&release.spec.package), Diagnostics::new());
            if starter::is_package_directory(&Disk, directory) && seen.insert(directory.to_owned()) {
                let options = SourceOptions { updates_dependencies: args.update, ..release.spec.source.clone() };
                vendored.extend(source::vendor(directory, &options, &mut found));
                release.attribute(&project, &mut found);
                session.report.diagnostics.extend(found);
            }
        }
    }
    vendored
}
