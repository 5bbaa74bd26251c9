//! From a command line to the project that it means: one release that it names, or those of a project file.
//!
//! Each function returns `None` after it has added an error to the session.

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_source::{Disk, SourceOptions};

use super::args::{DeployArgs, ProjectFlags};
use super::hooks;
use super::session::Session;
use crate::log;
use crate::pipeline::{self, ReleaseSpec};
use crate::project::file::{FILE_NAME, ProjectFile, advice_on_name};
use crate::project::helmfile::{self, HelmfileRequest};
use crate::project::{self, Project, ProjectRelease, RunOptions, flux};

/// What a command line says about its releases.
pub struct ProjectRequest<'a> {
    pub flags: &'a ProjectFlags,
    /// The flags that describe a release.
    pub spec: ReleaseSpec,
    pub run: RunOptions,
    /// Whether a release was named.
    pub is_single: bool,
    /// Without `-e`, take every environment.
    pub all_environments: bool,
}

/// For `diff` and `apply`.
pub fn for_deploy(args: &DeployArgs, session: &mut Session<'_>) -> Option<Project> {
    let (atomic, history_max) = (args.revision.atomic, args.revision.history.history_max.map(|limit| limit as usize));
    let run = RunOptions { strict: args.rendering.checks.strict, atomic, history_max, ..args.run.options() };
    let (spec, is_single) = (args.spec(&session.connection), args.release.is_some());
    read_one(ProjectRequest { flags: &args.project, spec, run, is_single, all_environments: false }, session)
}

/// For the commands that need no package.
pub fn without_packages(release: Option<&str>, flags: &ProjectFlags, session: &mut Session<'_>) -> Option<Project> {
    let flags = &ProjectFlags { ignores_lock: !flags.locked, ..flags.clone() };
    read_one(plain_request(release, flags, session), session)
}

/// A request with no flags that describe a release.
pub fn plain_request<'a>(release: Option<&str>, flags: &'a ProjectFlags, session: &Session<'_>) -> ProjectRequest<'a> {
    let source = SourceOptions {
        built_in: crate::builtin::PACKAGES,
        password: std::env::var("PLIMSOLL_PASSWORD").ok().map(Into::into),
        timeout: Some(session.connection.timeout),
        ..Default::default()
    };
    let (name, namespace) = (release.unwrap_or_default().into(), session.connection.namespace.clone());
    let spec = ReleaseSpec { name, namespace, source, ..Default::default() };
    ProjectRequest { flags, spec, run: RunOptions::default(), is_single: release.is_some(), all_environments: false }
}

pub fn read_one(request: ProjectRequest<'_>, session: &mut Session<'_>) -> Option<Project> {
    read_all(request, session)?.pop()
}

/// A project for each environment that the request covers. If that is one, the session takes its context.
pub fn read_all(mut request: ProjectRequest<'_>, session: &mut Session<'_>) -> Option<Vec<Project>> {
    let connection = &session.connection;
    request.run.timeout = connection.is_timeout_given.then_some(connection.timeout);
    let mut found = Diagnostics::new();
    let is_strict = request.run.strict;
    let projects = resolve(request, session, &mut found);
    if is_strict {
        found.fail_on_warnings(&session.report.allowed);
    }
    let projects = found.accept(projects).filter(|_| !found.has_errors());
    session.report.diagnostics.extend(found);
    if let Some([only]) = projects.as_deref() {
        let context = context(only, session.connection.context.as_deref());
        session.connection.context = session.report.diagnostics.accept(context)?;
        session.connection.context_environment = only.environment.clone().filter(|_| only.context.is_some());
    }
    projects
}

/// Does the same work for each environment, and reports each mistake once.
pub fn in_each_environment<R>(
    projects: &[Project],
    session: &mut Session<'_>,
    mut work: impl FnMut(&Project, &mut Session<'_>) -> R,
) -> Vec<R> {
    if let [only] = projects {
        return vec![work(only, session)];
    }
    let earlier = std::mem::take(&mut session.report.diagnostics);
    let given = session.connection.context.clone();
    let run = |project: &Project| {
        // `schemas: [cluster]` reads each environment's own cluster.
        session.connection.context = project.context.clone().or(given.clone());
        (work(project, session), std::mem::take(&mut session.report.diagnostics))
    };
    let (results, reports) = projects.iter().map(run).unzip();
    session.report.diagnostics = earlier;
    session.report.diagnostics.extend(pipeline::project::join_reports(projects, reports));
    results
}

fn resolve(request: ProjectRequest<'_>, session: &mut Session<'_>, found: &mut Diagnostics) -> Result<Vec<Project>> {
    let ProjectRequest { flags, spec, run, is_single, all_environments } = request;
    if is_single && (flags.is_given() || all_environments) {
        let error = Diagnostic::error(Code::Usage, "-p, -e and -l are for a project, and this command names a release");
        return Err(error.help("leave the arguments out; `-l name=NAME` chooses one release of a project"));
    }
    if is_single && flags.locked {
        let error = Diagnostic::error(Code::Usage, "--locked is for a project, and this command names a release");
        return Err(error.help("pin one package with @sha256:… or a commit, or put the release in a project"));
    }
    if flags.has_state_values() && !flags.project_path.as_deref().is_some_and(|it| helmfile::is_helmfile(it, &Disk)) {
        let error = Diagnostic::error(Code::Usage, "--state-values-set and --state-values-file are for a helmfile");
        return Err(error.help("name one with -p, or give a release its values with --set and -f"));
    }
    if is_single {
        return Ok(vec![Project::of_one(spec, run)]);
    }
    let (mut projects, mut reports): (Vec<_>, Vec<_>) =
        read_path(flags, all_environments, session, found)?.into_iter().unzip();
    for project in &projects {
        log::hide(&project.secrets);
        session.report.secrets.extend(&project.secrets);
        project.hook_output.iter().for_each(|output| hooks::show(output, session));
        session.cleanup.extend(project.hooks.iter().filter(|hook| hook.event == "cleanup").cloned());
    }
    // A selector would seem to match nothing.
    if projects.iter().all(|it| it.releases.is_empty())
        && (found.has_errors() || reports.iter().any(|it| it.has_errors()))
    {
        found.extend(pipeline::project::join_reports(&projects, reports));
        return Ok(projects);
    }
    project::select(&mut projects, &flags.selectors, found);
    found.extend(spec.namespace.as_deref().and_then(|namespace| warn_of_unused_namespace(namespace, &projects)));
    let given = ProjectRelease { spec, run, ..Default::default() };
    for (project, report) in projects.iter_mut().zip(&mut reports).filter(|(_, report)| !report.has_errors()) {
        project::add_flags(project, given.clone())?;
        project.check_order(report);
    }
    found.extend(pipeline::project::join_reports(&projects, reports));
    if !flags.ignores_lock {
        project::lock::add_pins(&mut projects, flags.locked, &Disk, found)?;
    }
    Ok(projects)
}

/// Someone who means `-n` as a filter would otherwise get every release.
fn warn_of_unused_namespace(namespace: &str, projects: &[Project]) -> Option<Diagnostic> {
    let mut releases = projects.iter().flat_map(Project::selected);
    let other = releases.find(|release| release.spec.namespace.as_deref() != Some(namespace))?;
    let message = format!("--namespace is only for the releases that name none, and {} has its own", other.key);
    let help = format!("to work on the releases of one namespace, pass `-l namespace={namespace}`");
    Some(Diagnostic::warning(Code::UnusedFlag, message).at(other.span.as_ref()).help(help))
}

/// The project of each environment, with what reading it has found. The path decides which reader that takes.
fn read_path(
    flags: &ProjectFlags,
    all_environments: bool,
    session: &Session<'_>,
    found: &mut Diagnostics,
) -> Result<Vec<(Project, Diagnostics)>> {
    let path = path(flags)?;
    if helmfile::is_helmfile(path, &Disk) {
        return Ok(helmfile::read(&HelmfileRequest {
            path,
            vfs: &Disk,
            environment: flags.environment.as_deref(),
            all_environments,
            namespace: session.connection.namespace.as_deref(),
            context: session.connection.context.as_deref().filter(|context| !context.is_empty()),
            has_kubeconfig: session.connection.kubeconfig.is_some(),
            selectors: &flags.selectors,
            state_files: &flags.state_values_file,
            state_set: &flags.state_values_set,
            state_set_string: &flags.state_values_set_string,
            allows_exec: flags.allow_exec,
            command: session.command,
            shared_host: None,
        }));
    }
    if flux::is_cluster_directory(path) {
        if flags.environment.is_some() {
            let error = Diagnostic::error(Code::Usage, "a Flux repository has no environments");
            return Err(error.help("leave -e out, and name the cluster's directory with -p"));
        }
        return Ok(vec![flux::read(path, &Disk, flags.allow_exec)?]);
    }
    if flux::is_manifest(path) {
        let error = Diagnostic::error(Code::Usage, format!("{} is only one file of a Flux repository", path.display()));
        return Err(error.help("name the cluster's directory, which is the --path of `flux bootstrap`"));
    }
    let Some(file) = ProjectFile::read(path, &Disk, found) else { return Ok(Vec::new()) };
    let environments: Vec<_> = match flags.environment.as_deref() {
        None if all_environments && file.environments().next().is_some() => file.environments().map(Some).collect(),
        wanted => vec![file.choose(wanted)?],
    };
    let resolve = |environment| {
        let mut report = Diagnostics::new();
        (file.resolve(environment, session.connection.namespace.as_deref(), &Disk, &mut report), report)
    };
    Ok(environments.into_iter().map(resolve).collect())
}

/// For a helmfile that was named as if it were a manifest.
pub fn point_at_helmfiles(found: &mut Diagnostics) {
    for error in found.iter_mut().filter(|it| it.code == Code::NotAnObject && it.release.is_none()) {
        let file = error.span.as_ref().map(|span| span.source().name());
        if let Some(file) = file.filter(|file| helmfile::is_helmfile(Path::new(file), &Disk)) {
            *error = error.clone().help(format!("this looks like a helmfile, so name it with `-p {file}`"));
        }
    }
}

/// For the commands that work on the releases in a cluster.
pub fn refuse_flux(flags: &ProjectFlags) -> Result<()> {
    let is_flux = |path: &&Path| !helmfile::is_helmfile(path, &Disk) && flux::is_cluster_directory(path);
    let Some(path) = flags.project_path.as_deref().filter(is_flux) else { return Ok(()) };
    let message = format!("{} is a Flux cluster directory, and Flux's controllers own its objects", path.display());
    Err(Diagnostic::error(Code::Usage, message).help("use `check`, `render`, or `diff --against` another checkout"))
}

fn path(flags: &ProjectFlags) -> Result<&Path> {
    match flags.project_path.as_deref() {
        Some(path) => Ok(path),
        None if Disk.may_exist(Path::new(FILE_NAME)) => Ok(Path::new(FILE_NAME)),
        None => {
            let message = format!("the command names no package or release, and there is no ./{FILE_NAME}");
            let help = match helmfile::is_helmfile(Path::new("."), &Disk) {
                true => "to read the helmfile in this directory, add `-p .`",
                false => "name one, or a project with -p PATH; `plimsoll init --project` starts a project",
            };
            let help = advice_on_name(Path::new("."), &Disk).unwrap_or_else(|| help.into());
            Err(Diagnostic::error(Code::Usage, message).help(help))
        }
    }
}

/// One environment is one cluster, so its values must not reach another.
fn context(project: &Project, given: Option<&str>) -> Result<Option<String>> {
    match (project.context.as_deref(), given.filter(|given| !given.is_empty())) {
        (Some(own), Some(given)) if own != given => {
            let environment = project.environment.as_deref().unwrap_or_default();
            let message = format!("the environment {environment} has the context {own}, but --context is {given}");
            Err(Diagnostic::error(Code::Usage, message).help("leave --context out, or choose another environment"))
        }
        (own, given) => Ok(own.or(given).map(String::from)),
    }
}
