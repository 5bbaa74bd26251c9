//! `render`.

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, count};
use plimsoll_core::object::Object;
use plimsoll_core::parallel;
use plimsoll_core::yaml::{Node, to_yaml};
use plimsoll_render::show_only;

use crate::cli::args::{DataFormat, RenderArgs};
use crate::cli::session::{Exit, Session};
use crate::gitops::{self, Controller, Layout, flux};
use crate::pipeline::offline;
use crate::pipeline::offline::{OfflineManifests, OfflineOptions};

const DEFAULT_RELEASE: &str = "release-name";
/// How many objects are held as text at once.
const BATCH: usize = 4096;

pub fn run(args: &RenderArgs, session: &mut Session<'_>) -> Result<Exit> {
    let (release, package) = match (args.release.as_deref(), args.package.as_deref()) {
        (Some(release), Some(package)) => (release, package),
        (Some(package), None) => (DEFAULT_RELEASE, package),
        (None, _) => {
            let error = Diagnostic::error(Code::Usage, "`render` needs a PACKAGE");
            return Err(error.help("name a directory, a chart or builtin:NAME, as in `plimsoll render .`"));
        }
    };
    let spec = args.rendering.spec(release, package, args.no_hooks, &session.connection);
    let Some(loaded) = session.load(spec) else { return Ok(Exit::Failed) };
    let options = OfflineOptions { is_upgrade: args.is_upgrade, controller: args.controller, earlier: &[] };
    let report = &mut session.report;
    let Some(mut manifests) = offline::render(&loaded, options, &mut report.secrets, &mut report.diagnostics) else {
        return Ok(Exit::Failed);
    };
    if args.output_dir.is_some() {
        gitops::warn_of_plain_secrets(
            &manifests.objects,
            &manifests.encrypted,
            args.controller,
            &mut report.diagnostics,
        );
    }
    if args.output_dir.is_some() || args.controller.is_some() {
        gitops::warn_of_regenerated_values(&mut report.diagnostics);
    }
    if args.rendering.checks.strict {
        session.fail_on_warnings();
    }
    if session.has_failed() {
        return Ok(Exit::Failed);
    }
    if manifests.objects.is_empty() && (args.controller.is_some() || args.output_dir.is_some()) {
        let error = Diagnostic::error(
            Code::EmptyRender,
            "the package renders nothing, and a controller would prune everything",
        );
        return Err(error.help("check the values; to remove a release, delete it in the controller"));
    }
    if !args.show_only.is_empty() {
        show_only(&loaded.package, &args.show_only, &mut manifests.objects)?;
    }
    session.flush();
    match &args.output_dir {
        Some(directory) => write_directory(directory, &manifests, release, args, session)?,
        None => print(&manifests.objects, args.output, session),
    }
    // The process is about to end, and freeing large trees node by node is slow.
    std::mem::forget((loaded, manifests));
    Ok(Exit::Done)
}

fn print(objects: &[Object], format: DataFormat, session: &Session<'_>) {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List<'a> {
        api_version: &'a str,
        kind: &'a str,
        items: Vec<&'a Node>,
    }
    match format {
        DataFormat::Yaml => {
            for batch in objects.chunks(BATCH) {
                session.ui.print(&parallel::map(batch, |object| format!("---\n{}", to_yaml(&object.node))).concat());
            }
        }
        DataFormat::Json => session.ui.print_json(&List {
            api_version: "v1",
            kind: "List",
            items: objects.iter().map(|object| &object.node).collect(),
        }),
    }
}

fn write_directory(
    directory: &Path,
    manifests: &OfflineManifests,
    release: &str,
    args: &RenderArgs,
    session: &Session<'_>,
) -> Result<()> {
    gitops::refuse_emptying(directory, &manifests.objects)?;
    let layout = if args.controller == Some(Controller::Flux) {
        let path = args.flux_path.clone().unwrap_or_else(|| flux::path_in_source(directory));
        let namespace = session.connection.namespace.as_deref().unwrap_or("default");
        let names = flux::StageNames::of(directory, namespace, release, args.flux_legacy_names)?;
        let secret = args.flux_decryption_secret.clone();
        let decryption =
            (secret.is_some() || args.flux_decryption_provider.is_some()).then_some(flux::Decryption { secret });
        let settings = flux::KustomizationSettings { names, source: args.flux_source.clone(), path, decryption };
        flux::refuse_renaming(directory, Some(&settings))?;
        flux::layout(&manifests.objects, &manifests.order, &settings)?
    } else {
        flux::refuse_renaming(directory, None)?;
        Layout::flat(&manifests.objects)?
    };
    let written = gitops::write(directory, &layout)?;
    let (changed, directory) = (count(written.changed, "file"), directory.display());
    session
        .ui
        .say(&format!("{directory}: {changed} written, {} removed, {} unchanged", written.removed, written.unchanged));
    Ok(())
}
