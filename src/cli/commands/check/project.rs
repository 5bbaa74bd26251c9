//! `check` with no path, which checks a project.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::count;
use plimsoll_source::Disk;

use crate::cli::args::CheckArgs;
use crate::cli::project;
use crate::cli::report::RunReport;
use crate::cli::session::Session;
use crate::pipeline::offline::{self, EarlierRender, OfflineOptions};
use crate::project::Project;

/// Says what was checked, unless the project could not be read.
pub fn check(args: &CheckArgs, session: &mut Session<'_>) -> Option<String> {
    let mut request = project::plain_request(None, &args.project, session);
    request.all_environments = args.all_environments;
    request.spec.only_checks = true;
    request.spec.source = args.source.options(&session.connection);
    request.spec.values = args.values.inputs();
    request.spec.schemas.clone_from(&args.schemas);
    request.spec.offline_capabilities.version = args.kube_version.map(|version| version.to_string().into());
    let projects = project::each(request, session)?;
    let objects = project::in_each(&projects, session, |project, session| check_environment(project, args, session));
    let releases = BTreeSet::from_iter(projects.iter().flat_map(Project::selected).map(|release| &release.key));
    let checked = format!("{} of {}", count(objects.iter().sum(), "object"), count(releases.len(), "release"));
    Some(if projects.len() > 1 { format!("{checked} in {} environments", projects.len()) } else { checked })
}

/// Returns how many objects were checked.
fn check_environment(project: &Project, args: &CheckArgs, session: &mut Session<'_>) -> usize {
    let loaded = session.load_releases(project);
    let RunReport { secrets, diagnostics, .. } = &mut session.report;
    let earlier = args.against.as_deref().map(|path| EarlierRender::read(project, path, &Disk, secrets, diagnostics));
    let options = OfflineOptions { earlier: earlier.as_ref(), compares_crds: true, ..Default::default() };
    let manifests = offline::render(project, &loaded, options, secrets, diagnostics);
    session.fail_on_warnings_of(project);
    manifests.selected().map(|release| release.objects.len()).sum()
}
