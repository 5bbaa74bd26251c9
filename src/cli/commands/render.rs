//! `render`.

use std::path::{Component, Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, count};
use plimsoll_core::parallel;
use plimsoll_core::yaml::{Node, append_yaml};
use plimsoll_render::show_only;

use crate::cli::args::{DataFormat, RenderArgs};
use crate::cli::project::{self, ProjectRequest};
use crate::cli::session::{Exit, Session};
use crate::gitops::flux::{self, FluxOptions};
use crate::gitops::{self, Controller, PendingWrite, ProjectManifests};
use crate::pipeline::ReleaseSpec;
use crate::pipeline::offline::{self, OfflineOptions};
use crate::project::{Project, RunOptions};

/// About how much output is held at once.
const BATCH_BYTES: usize = 2 << 20;
const NOT_FETCHED: [Code; 5] = [Code::Download, Code::Git, Code::Login, Code::PackageNotFound, Code::UnreachableSource];

pub fn run(args: &RenderArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (release, package) = match (args.release.as_deref(), args.package.as_deref()) {
        (Some(package), None) => (ReleaseSpec::DEFAULT_NAME, package),
        (release, package) => (release.unwrap_or_default(), package.unwrap_or_default()),
    };
    let request = ProjectRequest {
        flags: &args.project,
        spec: args.rendering.spec(release, package, args.no_hooks, &session.connection),
        run: RunOptions { strict: args.rendering.checks.strict, ..Default::default() },
        is_single: args.release.is_some(),
        all_environments: args.all_environments,
    };
    let Some(projects) = project::read_all(request, session) else { return Ok(Exit::Failed) };
    if !args.show_only.is_empty() && projects.iter().any(|project| project.selected().count() != 1) {
        let error = Diagnostic::error(Code::Usage, "--show-only is about one release");
        return Err(error.help("choose it with `-l name=NAME`"));
    }
    let rendered = project::in_each_environment(&projects, session, |project, session| render(project, args, session));
    let may_go_on = !session.has_failed() || args.output_dir.is_none();
    let Some(rendered) = rendered.into_iter().collect::<Option<Vec<_>>>().filter(|_| may_go_on) else {
        project::point_at_helmfiles(&mut session.report.diagnostics);
        return Ok(Exit::Failed);
    };
    session.flush();
    match &args.output_dir {
        Some(directory) => write_directories(directory, &projects, &rendered, args, session)?,
        None => rendered.iter().for_each(|manifests| print(manifests, args.output, session)),
    }
    let left_out = rendered.iter().flat_map(ProjectManifests::selected).filter(|release| release.has_failed).count();
    if left_out > 0 {
        session.ui.say(&format!("The output is incomplete: it lacks {}.", count(left_out, "release")));
    }
    // The process is about to end, and freeing large trees node by node is slow.
    std::mem::forget(rendered);
    Ok(session.unless_failed(Exit::Done))
}

/// Whether the others are printed although some charts could not be fetched. Nothing incomplete goes to a directory or
/// a controller, where what is missing would be pruned.
fn prints_the_rest(project: &Project, manifests: &ProjectManifests, args: &RenderArgs, found: &Diagnostics) -> bool {
    (project.helmfile.is_some() || project.flux.is_some())
        && args.output_dir.is_none()
        && args.controller.is_none()
        && found.iter().filter(|it| it.is_error()).all(|it| NOT_FETCHED.contains(&it.code))
        && manifests.selected().any(|release| !release.has_failed)
}

fn render(project: &Project, args: &RenderArgs, session: &mut Session<'_>) -> Option<ProjectManifests> {
    let loaded = session.load_releases(project);
    let options = OfflineOptions {
        is_upgrade: args.is_upgrade,
        controller: args.controller,
        is_last: !args.all_environments,
        ..Default::default()
    };
    let report = &mut session.report;
    let mut manifests = offline::render(project, &loaded, options, &mut report.secrets, &mut report.diagnostics);
    for release in manifests.selected().filter(|_| args.output_dir.is_some()) {
        let mut found = Diagnostics::new();
        gitops::warn_of_plain_secrets(&release.objects, &release.encrypted, args.controller, &mut found);
        if !project.is_single() {
            found.set_release(&release.key);
        }
        report.diagnostics.extend(found);
    }
    // Without those CRDs a chart may leave objects out, and a controller would then prune them.
    for found in report.diagnostics.iter_mut().filter(|found| found.code == Code::NotLent && args.output_dir.is_some())
    {
        found.severity = Severity::Error;
    }
    if args.output_dir.is_some() || args.controller.is_some() {
        gitops::warn_of_regenerated_values(&mut report.diagnostics);
    }
    session.fail_on_warnings_of(project);
    if session.has_failed() && !prints_the_rest(project, &manifests, args, &session.report.diagnostics) {
        return None;
    }
    let is_empty = manifests.releases.iter().all(|release| release.is_selected && release.objects.is_empty());
    if is_empty && (args.controller.is_some() || args.output_dir.is_some()) {
        let what = if project.is_single() { "package" } else { "project" };
        let message = format!("the {what} renders nothing, and a controller would prune everything");
        let help = "check the values; to remove a release, delete it in the controller";
        session.report.diagnostics.push(Diagnostic::error(Code::EmptyRender, message).help(help));
        return None;
    }
    // A directory must not depend on which releases were last rendered into it. A stream must hold all that they need.
    manifests.releases.retain(|release| release.is_selected || args.output_dir.is_some());
    manifests.drop_repeated_crds(args.controller);
    if !args.show_only.is_empty() {
        let source = loaded[project.releases.iter().position(|release| release.is_selected)?].as_ref()?;
        let shown = manifests.releases.iter_mut().find(|release| release.is_selected)?;
        session.report.diagnostics.accept(show_only(
            &source.package,
            &shown.templates,
            &args.show_only,
            &mut shown.objects,
        ))?;
    }
    if !args.all_environments {
        std::mem::forget(loaded);
    }
    Some(manifests)
}

fn print(manifests: &ProjectManifests, format: DataFormat, session: &Session<'_>) {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List<'a> {
        api_version: &'a str,
        kind: &'a str,
        items: Vec<&'a Node>,
    }
    let objects = manifests.in_order();
    match format {
        DataFormat::Yaml => {
            let mut bytes = 0;
            let batches = objects.chunk_by(|(_, object), _| {
                bytes = if bytes < BATCH_BYTES { bytes } else { 0 } + object.written_bytes();
                bytes < BATCH_BYTES
            });
            for batch in batches {
                let documents = parallel::map_by_size(
                    batch,
                    |(_, object)| object.written_bytes(),
                    |(release, object)| match manifests.is_single {
                        true => append_yaml("---\n".into(), &object.node),
                        false => append_yaml(format!("---\n# Release: {}\n", release.key), &object.node),
                    },
                );
                session.ui.print_all(&documents);
            }
        }
        DataFormat::Json => session.ui.print_json(&List {
            api_version: "v1",
            kind: "List",
            items: objects.iter().map(|(_, object)| &object.node).collect(),
        }),
    }
}

/// With `--all-environments`, each gets a directory below `top`. None is changed unless all can be.
fn write_directories(
    top: &Path,
    projects: &[Project],
    rendered: &[ProjectManifests],
    args: &RenderArgs,
    session: &Session<'_>,
) -> Result<()> {
    let mut layouts: Vec<(PathBuf, _)> = Vec::new();
    for (project, manifests) in projects.iter().zip(rendered) {
        let below = project.environment.as_deref().filter(|_| args.all_environments);
        let directory = below.map_or_else(|| Ok(top.to_owned()), |environment| directory_below(top, environment))?;
        let flux = (args.controller == Some(Controller::Flux)).then(|| flux_options(top, below, args));
        let layout = manifests.layout(&directory, flux.as_ref())?;
        layouts.push((directory, layout));
    }
    let writes = layouts.iter().map(|(directory, layout)| PendingWrite::prepare(directory, layout));
    for (write, (directory, _)) in writes.collect::<Result<Vec<_>>>()?.into_iter().zip(&layouts) {
        let written = write.carry_out()?;
        let (changed, directory) = (count(written.changed, "file"), directory.display());
        let (removed, unchanged) = (written.removed, written.unchanged);
        session.ui.say(&format!("{directory}: {changed} written, {removed} removed, {unchanged} unchanged"));
    }
    Ok(())
}

/// A helmfile may call an environment anything, such as `../prod`.
fn directory_below(top: &Path, environment: &str) -> Result<PathBuf> {
    if !environment.is_empty() && Path::new(environment).components().all(|it| matches!(it, Component::Normal(_))) {
        return Ok(top.join(environment));
    }
    let message = format!("the environment `{environment}` cannot name a directory below {}", top.display());
    Err(Diagnostic::error(Code::ProjectFile, message).help("rename it, or render it alone with -e"))
}

fn flux_options(top: &Path, environment: Option<&str>, args: &RenderArgs) -> FluxOptions {
    let path = args.flux_path.clone().unwrap_or_else(|| flux::path_in_source(top));
    let secret = args.flux_decryption_secret.clone();
    let decrypts = secret.is_some() || args.flux_decryption_provider.is_some();
    FluxOptions {
        source: args.flux_source.clone(),
        path: format!("{path}/{}", environment.unwrap_or_default()),
        decryption: decrypts.then_some(flux::Decryption { secret }),
        legacy_names: args.flux_legacy_names,
    }
}
