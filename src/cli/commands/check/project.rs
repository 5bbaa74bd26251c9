//! `check` with no path, which checks a project.

use std::collections::BTreeSet;

use plimsoll_core::diagnostic::{Diagnostic, count};
use plimsoll_source::Disk;

use crate::cli::args::{CheckArgs, Connection, ProjectFlags};
use crate::cli::project::{self, ProjectRequest};
use crate::cli::report::RunReport;
use crate::cli::session::Session;
use crate::pipeline::fix::FileReaders;
use crate::pipeline::offline::{self, EarlierRender, OfflineOptions};
use crate::project::Project;

/// Says what was checked, unless the project could not be read.
pub fn check(args: &CheckArgs, session: &mut Session<'_>, mut readers: Option<&mut FileReaders>) -> Option<String> {
    let mut request = project::plain_request(None, &args.project, session);
    request.all_environments = args.all_environments;
    request.spec.only_checks = true;
    request.spec.source = args.source.options(&session.connection);
    request.spec.values = args.values.inputs();
    request.spec.schemas.clone_from(&args.schemas);
    request.spec.offline_capabilities.version = args.kube_version.map(|version| version.to_string().into());
    let projects = project::read_all(request, session)?;
    let objects = project::in_each_environment(&projects, session, |project, session| {
        let objects = check_environment(project, args, session);
        readers.iter_mut().for_each(|readers| add_releases(project, &session.report.diagnostics, readers));
        objects
    });
    let releases = BTreeSet::from_iter(projects.iter().flat_map(Project::selected).map(|release| &release.key));
    let checked = format!("{} of {}", count(objects.iter().sum(), "object"), count(releases.len(), "release"));
    Some(if projects.len() > 1 { format!("{checked} in {} environments", projects.len()) } else { checked })
}

/// Adds the releases of the environments that were not checked. Their packages are not fetched, and no hook runs.
pub fn add_other_environments(args: &CheckArgs, session: &Session<'_>, readers: &mut FileReaders) {
    let is_flux = project::refuse_flux(&args.project).is_err();
    if !args.paths.is_empty() || args.all_environments || is_flux {
        return;
    }
    let flags = ProjectFlags {
        environment: None,
        selectors: Vec::new(),
        allow_exec: false,
        ignores_lock: true,
        ..args.project.clone()
    };
    let mut aside = Session::new(session.ui, Connection { context: None, ..session.connection.clone() });
    let request = ProjectRequest { all_environments: true, ..project::plain_request(None, &flags, &aside) };
    project::read_all(request, &mut aside).iter().flatten().for_each(|project| add_releases(project, &[], readers));
}

fn add_releases(project: &Project, found: &[Diagnostic], readers: &mut FileReaders) {
    let environment = project.environment.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    for release in &project.releases {
        let own = found.iter().filter(|found| found.release.as_deref() == Some(release.key.as_str()));
        readers.add(&format!("the release {}{environment}", release.key), &release.spec, own);
    }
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
