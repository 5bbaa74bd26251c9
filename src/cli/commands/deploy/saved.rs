//! `diff --save` and `apply --plan`.

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_deploy::Cluster;
use plimsoll_deploy::plan::Operation;
use plimsoll_deploy::plan::saved::{PlanKey, PlanOrigin, SavedPlan};

use super::Connected;
use super::run::Run;
use crate::cli::args::ApplyArgs;
use crate::cli::session::{Exit, Session};
use crate::cli::ui::Printable;
use crate::pipeline::deploy::DeployResult;

pub fn save(path: &Path, connected: &Connected, result: DeployResult, session: &mut Session<'_>) -> Result<()> {
    let key = PlanKey::from_environment()?;
    // The plan stores the user's values for the history, also those that reach no object.
    let selected = connected.project.releases.iter().zip(&connected.loaded).filter(|(listed, _)| listed.is_selected);
    let has_secret_values = selected.filter_map(|(_, loaded)| loaded.as_ref()).any(|it| !it.values.secrets.is_empty());
    let saved = SavedPlan::new(&connected.cluster, result.plan, result.origin, result.lookups)?;
    saved.write(path, key.as_ref(), has_secret_values)?;

    let (path, how) = (path.to_string_lossy(), if key.is_some() { ", encrypted" } else { "" });
    session.set_json("saved", &*path);
    session.flush();
    session.ui.say(&format!("Saved the plan{how}. To apply it, run: plimsoll apply --plan {}", Printable(&path)));
    Ok(())
}

pub fn apply(path: &Path, args: &ApplyArgs, session: &mut Session<'_>) -> Result<Exit> {
    let mut saved = SavedPlan::read(path, PlanKey::from_environment()?.as_ref())?;
    check_target(&saved.origin, session.connection.namespace.as_deref(), args.deploy.project.environment.as_deref())?;
    let cluster = connect(&saved.origin, session)?;
    let run =
        Run { is_saved: true, shows_notes: !args.hide_notes, ..Run::new(&cluster, &args.write, &args.deploy.run) };
    for release in &mut saved.plan.releases {
        if release.operation != Operation::Delete {
            release.options = args.deploy.revision.add_to(release.options.clone());
        }
        release.options.wait |= args.deploy.run.wait;
    }
    let mut result = run.deploy_saved(saved, session);
    Ok(run.report(&mut result, session))
}

/// Neither `-n` nor `-e` can move a plan, so one that contradicts it is a mistake.
fn check_target(origin: &PlanOrigin, namespace: Option<&str>, environment: Option<&str>) -> Result<()> {
    let (message, flag) = match (&origin.releases[..], namespace, environment) {
        ([only], Some(given), _) if origin.project.is_none() && only.release.namespace != given => {
            (format!("the plan is for the release {}, but the namespace is {given}", only.release), "--namespace")
        }
        (_, _, Some(given)) if origin.environment.as_deref() != Some(given) => {
            (format!("the plan was not made for the environment {given}"), "--environment")
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::error(Code::Usage, message).help(format!("leave {flag} out, or make a new plan")))
}

/// The environment's context is only a default here. Another machine may name it otherwise, and the plan knows its
/// cluster by the cluster's own identity.
fn connect(origin: &PlanOrigin, session: &mut Session<'_>) -> Result<Cluster> {
    let mut options = session.connection.options();
    let own_context = origin.context.clone().filter(|_| options.context.is_none());
    let cluster = match own_context {
        Some(context) => {
            options.context = Some(context);
            Cluster::connect(&options)
                .or_else(|error| Cluster::connect(&session.connection.options()).or(Err(error)))?
        }
        None => Cluster::connect(&options)?,
    };
    session.warn_at_once(&cluster.take_warnings());
    Ok(cluster)
}
