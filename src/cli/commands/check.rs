//! `check`.

mod packages;
mod project;

use plimsoll_core::diagnostic::{Area, Code, Diagnostic, count};
use plimsoll_source::Disk;

use crate::cli::args::{CheckArgs, CheckFormat};
use crate::cli::session::{Exit, Session};
use crate::pipeline::check::{self, CheckOptions};

/// These mean that the check could not be made, not that it found a mistake.
const FAILURES: [Code; 5] = [Code::Io, Code::Usage, Code::NoCrds, Code::Limit, Code::Sops];
/// These are mistakes in a package that could be fetched.
const MISTAKES: [Code; 4] = [Code::PackageYaml, Code::KubeVersion, Code::InvalidChart, Code::MissingDependency];

pub fn run(args: &CheckArgs, session: &mut Session<'_>) -> Exit {
    if args.output == CheckFormat::Json {
        session.answer_in_json();
    }
    if args.paths.is_empty() {
        let checked = project::check(args, session);
        return conclude(checked.as_deref(), args, session);
    }
    let cluster = session.cluster_for_schemas(&args.schemas);
    let Some(cluster) = session.report.diagnostics.accept(cluster) else { return Exit::Failed };
    let (packages, manifests) = packages::split(args, session);
    let mut checked: usize = packages.iter().map(|package| packages::check(package, args, session)).sum();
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
    conclude(Some(&count(checked, "object")), args, session)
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
