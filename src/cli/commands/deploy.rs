//! `diff`, `apply`, `rollback` and `delete`.

mod run;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_deploy::plan::{ChangeSet, Consent, PlanOptions};
use plimsoll_source::Disk;
use run::Run;

use crate::cli::args::{
    ApplyArgs, Connection, DeleteArgs, DeployArgs, DiffArgs, DiffFormat, DryRunMode, RollbackArgs, RunFlags,
    TextFormat, WriteFlags,
};
use crate::cli::diff::{DiffView, ReleaseChanges};
use crate::cli::report::RunReport;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::{Palette, Printable};
use crate::cli::{diff, project};
use crate::pipeline::deploy::{self, DeployCommand, Target};
use crate::pipeline::{LoadedRelease, offline};

pub fn diff(args: &DiffArgs, session: &mut Session<'_>) -> Result<Exit> {
    if args.output == DiffFormat::Json {
        session.answer_in_json();
    }
    let plan = changes(args, session);
    let plan = session.report.diagnostics.accept(plan).flatten();
    if args.deploy.rendering.checks.strict {
        session.fail_on_warnings();
    }
    let Connection { context, namespace, .. } = session.connection.clone();
    let name = args.deploy.release.as_deref().unwrap_or_default();
    let releases = [ReleaseChanges { name, namespace: namespace.as_deref(), changes: plan.as_ref() }];
    if args.output == DiffFormat::Markdown {
        let report = &session.report;
        let view = DiffView { kinds: &args.kinds, ..DiffView::new(&args.deploy.run, &report.secrets) };
        let problems = report.text(&report.diagnostics, Palette::Plain);
        session.ui.print(&diff::markdown(&releases, context.as_deref(), view, &problems));
    } else if plan.is_some() {
        diff::show(&releases, &args.deploy.run, &args.kinds, session);
    }
    Ok(session.unless_failed(if plan.is_some_and(|plan| plan.changes_anything()) { Exit::Found } else { Exit::Done }))
}

fn changes(args: &DiffArgs, session: &mut Session<'_>) -> Result<Option<ChangeSet>> {
    let flags = &args.deploy;
    let Some(release) = load(flags, session) else { return Ok(None) };
    if let Some(against) = &args.against {
        let RunReport { secrets, diagnostics, .. } = &mut session.report;
        return Ok(offline::diff(&release, &Disk, against, args.controller, secrets, diagnostics));
    }
    let (cluster, namespace) = session.connect()?;
    // A comment's heading names them, also where they are the kubeconfig's defaults.
    session.connection.context = cluster.context().map(String::from);
    session.connection.namespace = Some(namespace.clone());
    let target = Target { cluster: &cluster, release: &release.spec.name, namespace: &namespace };
    let mut result = deploy::diff(target, &release, &options(flags, session));
    session.report.secrets.extend(&result.secrets);
    diff::hide_old_values(&result.changes, &session.report.secrets, &mut result.diagnostics);
    session.report.diagnostics.extend(result.diagnostics);
    Ok(Some(result.changes).filter(|plan| !plan.steps.is_empty() || !session.has_failed()))
}

pub fn apply(args: &ApplyArgs, session: &mut Session<'_>) -> Result<Exit> {
    let flags = &args.deploy;
    choose_format(&args.write, session);
    let Some(release) = load(flags, session) else { return Ok(Exit::Failed) };
    let (cluster, namespace) = session.connect()?;
    let target = Target { cluster: &cluster, release: &release.spec.name, namespace: &namespace };
    let run = Run { target, write: &args.write, flags: &flags.run };
    let mut result = run.deploy(DeployCommand::Apply(&release), options(flags, session), session);
    let notes = result.notes.take();
    let exit = run.report(result, session);
    if let Some(notes) = notes.filter(|_| exit == Exit::Done && args.write.dry_run == DryRunMode::None) {
        let notes = if flags.run.show_secrets { notes } else { session.report.secrets.redact(&notes) };
        session.answer("notes", notes.as_str(), &format!("\nNOTES:\n{}\n", Printable(notes.trim_end())));
    }
    Ok(exit)
}

pub fn rollback(args: &RollbackArgs, session: &mut Session<'_>) -> Result<Exit> {
    choose_format(&args.write, session);
    let (cluster, namespace) = session.connect()?;
    let target = Target { cluster: &cluster, release: &args.release, namespace: &namespace };
    let mut options = run_options(&args.run, args.consent.consent());
    options.plan.no_check = args.no_check;
    let run = Run { target, write: &args.write, flags: &args.run };
    let result = run.deploy(DeployCommand::Rollback(args.revision), options, session);
    Ok(run.report(result, session))
}

pub fn delete(args: &DeleteArgs, session: &mut Session<'_>) -> Result<Exit> {
    choose_format(&args.write, session);
    let (cluster, namespace) = session.connect()?;
    let target = Target { cluster: &cluster, release: &args.release, namespace: &namespace };
    let mut options =
        run_options(&args.run, Consent { allow_data_loss: args.allow_data_loss.clone(), ..Consent::default() });
    options.plan.skip_crds = args.skip_crds;
    let run = Run { target, write: &args.write, flags: &args.run };
    let mut result = run.deploy(DeployCommand::Delete, options, session);
    result.diagnostics.retain(|error| !(args.ignore_not_found && error.code == Code::UnknownRelease));
    Ok(run.report(result, session))
}

fn choose_format(flags: &WriteFlags, session: &mut Session<'_>) {
    if flags.output == TextFormat::Json {
        session.answer_in_json();
    }
}

fn load(flags: &DeployArgs, session: &mut Session<'_>) -> Option<LoadedRelease> {
    let project = project::for_deploy(flags, session)?;
    if !project.is_single() {
        session.report.diagnostics.push(Diagnostic::error(Code::Usage, "name a RELEASE and a PACKAGE"));
        return None;
    }
    let release = session.load_project(&project).and_then(|mut releases| releases.pop()?);
    if flags.rendering.checks.strict {
        session.fail_on_warnings();
    }
    release.filter(|_| !session.has_failed())
}

fn options(flags: &DeployArgs, session: &Session<'_>) -> deploy::DeployOptions {
    let common = run_options(&flags.run, flags.consent.consent());
    let (create_namespace, skip_crds, no_check) =
        (flags.rendering.create_namespace, flags.rendering.checks.skip_crds, flags.rendering.checks.no_check);
    deploy::DeployOptions {
        plan: PlanOptions { create_namespace, skip_crds, no_check, ..common.plan },
        strict: flags.rendering.checks.strict,
        allowed: session.report.allowed.clone(),
    }
}

fn run_options(flags: &RunFlags, consent: Consent) -> deploy::DeployOptions {
    let plan = PlanOptions {
        consent,
        no_prune: flags.no_prune,
        no_hooks: flags.no_hooks,
        wait: flags.wait,
        ..Default::default()
    };
    deploy::DeployOptions { plan, strict: false, allowed: Vec::new() }
}
