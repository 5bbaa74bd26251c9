//! `diff`, `apply`, `rollback` and `delete`.

mod outcome;
mod run;
mod saved;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::ObjectId;
use plimsoll_deploy::Cluster;
use plimsoll_deploy::plan::{Consent, PlanOptions, Selector};
use plimsoll_source::Disk;
use run::{Run, changes_of, take_diagnostics};

use crate::cli::args::{
    ApplyArgs, DeleteArgs, DeployArgs, DiffArgs, DiffFormat, ProjectFlags, RollbackArgs, RunFlags, TextFormat,
    WriteFlags,
};
use crate::cli::diff::{self, DiffTarget, DiffView, ReleaseChanges};
use crate::cli::project;
use crate::cli::report::RunReport;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Palette;
use crate::pipeline::deploy::{self, DeployCommand, DeployRequest, Unlisted};
use crate::pipeline::{LoadedRelease, offline};
use crate::project::Project;

/// A project whose packages are loaded, and the cluster that it is for.
struct Connected {
    project: Project,
    loaded: Vec<Option<LoadedRelease>>,
    cluster: Cluster,
    /// For the releases that name none.
    namespace: String,
}

pub fn diff(args: &DiffArgs, session: &mut Session<'_>) -> Result<Exit> {
    if args.output == DiffFormat::Json {
        session.answer_in_json();
    }
    let shown = match &args.against {
        Some(_) => diff_offline(args, session),
        None => diff_cluster(args, session),
    };
    if let Some(exit) = session.report.diagnostics.accept(shown).flatten() {
        return Ok(exit);
    }
    let (name, namespace) = (args.deploy.release.as_deref(), session.connection.namespace.clone());
    let release = ReleaseChanges { name: name.unwrap_or("project"), namespace: namespace.as_deref(), changes: None };
    let context = session.connection.context.clone().filter(|context| !context.is_empty());
    let target = DiffTarget { environment: args.deploy.project.environment.as_deref(), context: context.as_deref() };
    Ok(show_diff(args, &[release], target, session))
}

/// `None` if it stopped before there was anything to show.
fn diff_cluster(args: &DiffArgs, session: &mut Session<'_>) -> Result<Option<Exit>> {
    let Some(connected) = connect(&args.deploy, session)? else { return Ok(None) };
    let mut result = deploy::diff(&connected.request(&args.deploy, session)?);
    take_diagnostics(&mut result, session);
    let target =
        DiffTarget { environment: connected.project.environment.as_deref(), context: connected.cluster.context() };
    let exit = show_diff(args, &changes_of(&result, session), target, session);
    if let Some(path) = args.save.as_deref().filter(|_| exit != Exit::Failed) {
        let saved = saved::save(path, &connected, result, session);
        session.report.diagnostics.accept(saved);
    }
    Ok(Some(session.unless_failed(exit)))
}

fn diff_offline(args: &DiffArgs, session: &mut Session<'_>) -> Result<Option<Exit>> {
    let (Some(project), Some(against)) = (project::for_deploy(&args.deploy, session), &args.against) else {
        return Ok(None);
    };
    // A release that cannot be loaded has no diff, but the others do.
    let loaded = session.load_releases(&project);
    if session.has_failed() && loaded.iter().all(Option::is_none) {
        return Ok(None);
    }
    let RunReport { secrets, diagnostics, .. } = &mut session.report;
    let earlier = offline::EarlierRender::read(&project, against, &Disk, secrets, diagnostics);
    let compared = offline::diff(&project, &loaded, &earlier, args.controller, secrets, diagnostics);
    session.fail_on_warnings_of(&project);
    let Some(compared) = compared else { return Ok(None) };
    let releases = compared.iter().map(|it| ReleaseChanges {
        name: &it.key,
        namespace: it.namespace.as_deref(),
        changes: it.changes.as_ref(),
    });
    let context = session.connection.context.clone().filter(|context| !context.is_empty());
    let target = DiffTarget { environment: project.environment.as_deref(), context: context.as_deref() };
    Ok(Some(show_diff(args, &Vec::from_iter(releases), target, session)))
}

/// Whether this is the refusal of an immutable field, in an object that `--recreate` names.
fn is_allowed_by_recreate(recreate: &[Selector], found: &Diagnostic) -> bool {
    found.object.as_ref().filter(|_| found.code == Code::Immutable).is_some_and(|object| {
        let id = ObjectId::new(&object.api_version, &object.kind, object.namespace.as_deref(), &object.name);
        recreate.iter().any(|selector| selector.matches(&id))
    })
}

fn show_diff(
    args: &DiffArgs,
    releases: &[ReleaseChanges<'_>],
    target: DiffTarget<'_>,
    session: &mut Session<'_>,
) -> Exit {
    if args.against.is_some() {
        let recreate = args.deploy.consent.consent().recreate;
        session.report.diagnostics.retain(|found| !is_allowed_by_recreate(&recreate, found));
    }
    if args.deploy.rendering.checks.strict {
        session.fail_on_warnings();
    }
    let mut planned = releases.iter().filter_map(|release| release.changes).peekable();
    if args.output == DiffFormat::Markdown {
        let report = &session.report;
        let view = DiffView { kinds: &args.kinds, ..DiffView::new(&args.deploy.run, &report.secrets) };
        // A long report is cut at its end, so here the errors come first.
        let (errors, rest): (Vec<_>, Vec<_>) = report.diagnostics.iter().cloned().partition(|it| it.is_error());
        let problems = [errors, rest].map(|part| report.text(&part, Palette::Plain)).join("\n\n").trim().to_owned();
        session.ui.print(&diff::markdown(releases, target, view, &problems));
    } else if planned.peek().is_some() || !session.has_failed() {
        diff::show(releases, &args.deploy.run, &args.kinds, session);
    }
    session.unless_failed(if planned.any(|changes| changes.changes_anything()) { Exit::Found } else { Exit::Done })
}

pub fn apply(args: &ApplyArgs, session: &mut Session<'_>) -> Result<Exit> {
    choose_format(&args.write, session);
    if let Some(path) = &args.plan {
        return saved::apply(path, args, session);
    }
    let Some(connected) = connect(&args.deploy, session)? else { return Ok(Exit::Failed) };
    let run = Run { shows_notes: !args.hide_notes, ..Run::new(&connected.cluster, &args.write, &args.deploy.run) };
    let mut result = run.deploy(connected.request(&args.deploy, session)?, session);
    Ok(run.report(&mut result, session))
}

pub fn rollback(args: &RollbackArgs, session: &mut Session<'_>) -> Result<Exit> {
    choose_format(&args.write, session);
    let Some(project) = project::without_packages(Some(&args.release), &ProjectFlags::default(), session) else {
        return Ok(Exit::Failed);
    };
    let (cluster, namespace) = session.connect()?;
    let options = PlanOptions { no_check: args.no_check, ..run_options(&args.run, args.consent.consent()) };
    let options = args.history.add_to(options);
    let request = DeployRequest::new(&cluster, &project, &namespace, DeployCommand::Rollback(args.revision), options)?;
    let run = Run::new(&cluster, &args.write, &args.run);
    let mut result = run.deploy(request, session);
    Ok(run.report(&mut result, session))
}

pub fn delete(args: &DeleteArgs, session: &mut Session<'_>) -> Result<Exit> {
    choose_format(&args.write, session);
    project::refuse_flux(&args.project)?;
    let Some(project) = project::without_packages(args.release.as_deref(), &args.project, session) else {
        return Ok(Exit::Failed);
    };
    let (cluster, namespace) = session.connect()?;
    let consent = Consent { allow_data_loss: args.allow_data_loss.clone(), ..Consent::default() };
    let options = PlanOptions { skip_crds: args.skip_crds, ..run_options(&args.run, consent) };
    let request = DeployRequest {
        unlisted: unlisted(args.prune_releases, &args.project),
        ..DeployRequest::new(&cluster, &project, &namespace, DeployCommand::Delete, options)?
    };
    let run = Run::new(&cluster, &args.write, &args.run);
    let mut result = run.deploy(request, session);
    result.diagnostics.retain(|error| !(args.ignore_not_found && error.code == Code::UnknownRelease));
    Ok(run.report(&mut result, session))
}

fn choose_format(flags: &WriteFlags, session: &mut Session<'_>) {
    if flags.output == TextFormat::Json {
        session.answer_in_json();
    }
}

fn load(flags: &DeployArgs, session: &mut Session<'_>) -> Option<(Project, Vec<Option<LoadedRelease>>)> {
    let project = project::for_deploy(flags, session)?;
    let loaded = session.load_project(&project);
    session.fail_on_warnings_of(&project);
    Some(project).zip(loaded).filter(|_| !session.has_failed())
}

/// `None` if the files have errors.
fn connect(flags: &DeployArgs, session: &mut Session<'_>) -> Result<Option<Connected>> {
    project::refuse_flux(&flags.project)?;
    let Some((project, mut loaded)) = load(flags, session) else { return Ok(None) };
    let ((cluster, namespace), options) = (session.connect()?, apply_options(flags));
    for (listed, release) in project.releases.iter().zip(&mut loaded) {
        if let Some(release) = release.as_mut().filter(|_| listed.is_selected) {
            let options = PlanOptions {
                reuse_values: options.reuse_values || listed.run.reuse_values,
                reset_values: options.reset_values || listed.run.reset_values,
                ..options.clone()
            };
            release.reuse_values(&cluster, listed.spec.namespace.as_deref().unwrap_or(&namespace), &options)?;
        }
    }
    Ok(Some(Connected { project, loaded, cluster, namespace }))
}

impl Connected {
    fn request(&self, flags: &DeployArgs, session: &Session<'_>) -> Result<DeployRequest<'_>> {
        let (command, options) = (DeployCommand::Apply(&self.loaded), apply_options(flags));
        Ok(DeployRequest {
            unlisted: unlisted(flags.prune_releases, &flags.project),
            allowed: session.report.allowed.clone(),
            ..DeployRequest::new(&self.cluster, &self.project, &self.namespace, command, options)?
        })
    }
}

fn unlisted(prune_releases: bool, flags: &ProjectFlags) -> Unlisted {
    match prune_releases {
        false => Unlisted::Keep,
        true if flags.selectors.is_empty() => Unlisted::Prune,
        true => Unlisted::NotSelected,
    }
}

fn apply_options(flags: &DeployArgs) -> PlanOptions {
    let common = run_options(&flags.run, flags.consent.consent());
    flags.revision.add_to(PlanOptions { reset_values: flags.rendering.helm.reset_values, ..common })
}

fn run_options(flags: &RunFlags, consent: Consent) -> PlanOptions {
    PlanOptions { consent, no_prune: flags.no_prune, no_hooks: flags.no_hooks, wait: flags.wait, ..Default::default() }
}
