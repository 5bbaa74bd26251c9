//! `check`.

mod fix;
mod packages;
mod project;

use plimsoll_core::diagnostic::{Area, Code, Diagnostic, count};
use plimsoll_source::Disk;

use crate::cli::args::{CheckArgs, CheckFormat};
use crate::cli::session::{Exit, Session};
use crate::pipeline::check::{self, CheckOptions};
use crate::pipeline::fix::FileReaders;

/// These mean that the check could not be made, not that it found a mistake.
const FAILURES: [Code; 5] = [Code::Io, Code::Usage, Code::NoCrds, Code::Limit, Code::Sops];
/// These are mistakes in a package that could be fetched.
const MISTAKES: [Code; 4] = [Code::PackageYaml, Code::KubeVersion, Code::InvalidChart, Code::MissingDependency];

pub fn run(args: &CheckArgs, session: &mut Session<'_>) -> Exit {
    if args.output == CheckFormat::Json {
        session.answer_in_json();
    }
    let checked = if args.fix { fix::run(args, session) } else { check(args, session, None) };
    conclude(checked.as_deref(), args, session)
}

/// Says what was checked, if anything was. `readers` learns which release reads which file.
fn check(args: &CheckArgs, session: &mut Session<'_>, mut readers: Option<&mut FileReaders>) -> Option<String> {
    if args.paths.is_empty() {
        return project::check(args, session, readers);
    }
    let cluster = session.cluster_for_schemas(&args.schemas);
    let cluster = session.report.diagnostics.accept(cluster)?;
    let (packages, manifests) = packages::split(args, session);
    let mut checked: usize =
        packages.iter().map(|package| packages::check(package, args, session, readers.as_deref_mut())).sum();
    readers.into_iter().for_each(|readers| readers.add_manifests(&manifests));
    let options = CheckOptions {
        paths: &manifests,
        schemas: &args.schemas,
        cluster: cluster.as_ref(),
        against: args.against.as_deref(),
        kube_version: args.kube_version,
        namespace: session.connection.namespace.as_deref(),
    };
    if !manifests.is_empty() {
        checked += check::run(&options, &Disk, &mut session.report.secrets, &mut session.report.diagnostics);
    }
    crate::cli::project::point_at_helmfiles(&mut session.report.diagnostics);
    Some(count(checked, "object"))
}

/// `checked` says what was checked, if anything was.
fn conclude(checked: Option<&str>, args: &CheckArgs, session: &mut Session<'_>) -> Exit {
    if args.strict {
        session.fail_on_warnings();
    }
    session.report_only_the_budget_if_used_up();
    if args.output == CheckFormat::Github {
        session.ui.print(&session.report.github());
    }
    session.flush();
    let is_failure = |found: &Diagnostic| {
        let is_of_a_source = matches!(found.code.area(), Area::Cluster | Area::Packages) && found.is_error();
        let is_of_a_flag = matches!(found.code, Code::UnknownEnvironment | Code::UnknownLabel) && found.is_error();
        (is_of_a_source && !MISTAKES.contains(&found.code)) || is_of_a_flag || FAILURES.contains(&found.code)
    };
    if session.report.diagnostics.iter().any(is_failure) {
        return Exit::Failed;
    }
    if let Some(checked) = checked.filter(|_| !session.is_json()) {
        let tally = session.report.tally().unwrap_or_else(|| "no problems".into());
        session.ui.say(&format!("Checked {checked}: {tally}."));
    }
    if session.has_failed() { Exit::Found } else { Exit::Done }
}
