//! The arguments of `check` that are packages, not manifests.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_render::Capabilities;
use plimsoll_source::Disk;

use crate::cli::args::CheckArgs;
use crate::cli::session::Session;
use crate::pipeline::fix::FileReaders;
use crate::pipeline::{self, ReleaseSpec};

/// The packages among the arguments, and the rest.
pub fn split(args: &CheckArgs, session: &mut Session<'_>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let source = args.source.options(&session.connection);
    let is_remote = |path: &Path| plimsoll_source::RemotePackage::of(&Disk, &path.to_string_lossy(), &source).is_some();
    let (packages, manifests): (Vec<_>, Vec<_>) =
        args.paths.iter().cloned().partition(|path| pipeline::is_package(&Disk, path) || is_remote(path));
    if packages.is_empty() && !manifests.is_empty() && !args.values.inputs().is_empty() {
        let warning = Diagnostic::warning(Code::UnusedValue, "these are plain manifests, so the values have no effect");
        session.report.diagnostics.push(warning.help("a package has a package.yaml or a Chart.yaml"));
    }
    (packages, manifests)
}

/// Returns how many objects were checked. An error in one package does not keep the next from being checked.
pub fn check(package: &Path, args: &CheckArgs, session: &mut Session<'_>, readers: Option<&mut FileReaders>) -> usize {
    let version = args.kube_version.map(|version| version.to_string().into());
    let spec = ReleaseSpec {
        name: ReleaseSpec::DEFAULT_NAME.into(),
        namespace: session.connection.namespace.clone(),
        package: package.to_string_lossy().into(),
        source: args.source.options(&session.connection),
        values: args.values.inputs(),
        schemas: args.schemas.clone(),
        offline_capabilities: Capabilities { version, ..Default::default() },
        only_checks: true,
        ..Default::default()
    };
    let earlier = std::mem::take(&mut session.report.diagnostics);
    let checked = session.load(spec.clone()).map_or(0, |release| {
        let report = &mut session.report;
        pipeline::lint(&release, args.against.as_deref(), &Disk, &mut report.secrets, &mut report.diagnostics)
    });
    let found = std::mem::replace(&mut session.report.diagnostics, earlier);
    readers.into_iter().for_each(|readers| readers.add(&spec.package, &spec, found.iter()));
    session.report.diagnostics.extend(found);
    checked
}
