//! Loads all releases of a project, and words what concerns several of them.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Span};
use plimsoll_core::object::Secrets;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::{budget, parallel};
use plimsoll_render::package::Package;
use plimsoll_source as source;

use super::{LoadedRelease, ReleaseSpec, added_dependencies};
use crate::project::{Project, ProjectRelease};

/// Loading waits for registries and for sops more than for a core.
const LOADERS: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

/// One for each of the project's releases, in order, with `None` where there was an error. Each package is read once.
///
/// The errors of a release that is not selected become one warning, unless a selected release has them too.
pub fn load(
    project: &Project,
    vfs: &dyn Vfs,
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Vec<Option<LoadedRelease>> {
    parallel::in_background(plimsoll_check::schema::builtin::warm_up);
    if let (true, [only]) = (project.is_single(), &project.releases[..]) {
        let loaded = LoadedRelease::load(only.spec.clone(), vfs, diagnostics);
        return vec![loaded.inspect(|it| secrets.extend(&it.values.secrets)).filter(|_| !diagnostics.has_errors())];
    }
    let load_package = |spec: &ReleaseSpec, found: &mut Diagnostics| match spec.dependencies.is_empty() {
        true => source::load(vfs, &spec.package, &spec.source, found),
        false => added_dependencies::load(spec, found),
    };
    load_with(project, vfs, &load_package, secrets, diagnostics)
}

/// [`load`], for a caller that gets the packages in its own way.
pub fn load_with(
    project: &Project,
    vfs: &dyn Vfs,
    load_package: &(dyn Fn(&ReleaseSpec, &mut Diagnostics) -> Option<Package> + Sync),
    secrets: &mut Secrets,
    diagnostics: &mut Diagnostics,
) -> Vec<Option<LoadedRelease>> {
    budget::allow_for_releases(project.releases.len());
    let with_package =
        project.releases.iter().filter(|it| !it.spec.is_kustomization() && it.spec.dependencies.is_empty());
    let by_package: HashMap<_, _> = with_package.map(|it| (package_key(&it.spec), &it.spec)).collect();
    let (on_disk, remote): (Vec<_>, Vec<_>) =
        by_package.into_iter().partition(|(_, spec)| vfs.exists(spec.package.as_ref()));
    let load = |(key, spec): &(_, &ReleaseSpec)| {
        let mut found = Diagnostics::new();
        (Clone::clone(key), (load_package(spec, &mut found), found))
    };
    let fetched = parallel::each(&remote, LOADERS, |package| ControlFlow::Continue(load(package)));
    let packages = HashMap::<_, _>::from_iter(fetched.into_iter().chain(parallel::map(&on_disk, load)));
    let loaded = parallel::each(&project.releases, LOADERS, |release| {
        let (package, mut found) = match release.spec.is_kustomization() {
            true => (Some(Package::Plain(Vec::new())), Diagnostics::new()),
            // No other release has its chart with those in it.
            false if !release.spec.dependencies.is_empty() => {
                let mut found = Diagnostics::new();
                (load_package(&release.spec, &mut found), found)
            }
            false => packages[&package_key(&release.spec)].clone(),
        };
        if release.spec.package.is_empty() && release.problems.has_errors() {
            // Its problems say why it has no package.
            found.clear();
        }
        let mut loaded = load_one(release, package, vfs, &mut found);
        loaded.iter_mut().for_each(|loaded| loaded.values.secrets.extend(&project.secrets));
        ControlFlow::Continue((loaded, found))
    });
    let selected = project.releases.iter().zip(&loaded).filter(|(release, _)| release.is_selected);
    let reported = HashSet::<_>::from_iter(selected.flat_map(|(_, (_, found))| errors_with_places(found)));
    let report = |(release, (loaded, mut found)): (&ProjectRelease, (Option<LoadedRelease>, Diagnostics))| {
        let loaded = loaded.inspect(|it| secrets.extend(&it.values.secrets)).filter(|_| !found.has_errors());
        let has_own_error = errors_with_places(&found).any(|error| !reported.contains(&error));
        release.attribute(project, &mut found);
        match release.is_selected {
            true => diagnostics.extend(found),
            false if has_own_error => diagnostics.extend(not_lent(release, &found)),
            false => {}
        }
        loaded
    };
    project.releases.iter().zip(loaded).map(report).collect()
}

fn errors_with_places(found: &Diagnostics) -> impl Iterator<Item = (String, Option<String>)> {
    found.iter().filter(|it| it.is_error()).map(|it| (it.to_string(), it.span.as_ref().map(Span::to_string)))
}

fn package_key(spec: &ReleaseSpec) -> (&str, [Option<&str>; 3], Vec<&source::PackagePin>) {
    let source::SourceOptions { repo, version, username, pins, .. } = &spec.source;
    (&spec.package, [repo, version, username].map(Option::as_deref), pins.iter().map(|(_, pin)| pin).collect())
}

fn load_one(
    release: &ProjectRelease,
    package: Option<Package>,
    vfs: &dyn Vfs,
    found: &mut Diagnostics,
) -> Option<LoadedRelease> {
    found.extend(release.problems.iter().cloned());
    let before = found.len();
    for (path, span) in &release.written.files {
        let is_for_a_shell = path.to_string_lossy().contains(['~', '$', '*', '\\']);
        let help = is_for_a_shell
            .then_some("write the path from the project file, with `/`; `~`, `$` and `*` are not expanded");
        found.accept(
            vfs.kind(path)
                .map_err(|error| Diagnostic::io("read", path, &error).at(span).maybe_help(help.map(String::from))),
        );
    }
    let package = package.filter(|_| found.len() == before && !release.problems.has_errors())?;
    let mut spec = release.spec.clone();
    spec.values.layers.splice(..0, release.spec.flux.iter().flat_map(|flux| flux.values_in(&package, found)));
    Some(LoadedRelease::with_package(spec, package, vfs, found))
}

/// The warning that stands for the errors, if any, of a release that is not selected.
pub fn not_lent(release: &ProjectRelease, found: &[Diagnostic]) -> Option<Diagnostic> {
    let first = found.iter().find(|diagnostic| diagnostic.is_error())?;
    let message = format!("{} cannot be rendered, so the selected releases are checked without its CRDs", release.key);
    let warning = Diagnostic::warning(Code::NotLent, message).at(release.span.as_ref()).note(first.to_string());
    Some(warning.help(format!("`-l name={}` shows its errors", release.key)))
}

/// Joins the reports of several environments. A mistake that they share is reported once, and one that only some have
/// names those.
pub fn join_reports(environments: &[Project], reports: Vec<Diagnostics>) -> Diagnostics {
    let (mut joined, mut seen) = (Vec::<(Diagnostic, Vec<usize>)>::new(), HashMap::<_, Vec<usize>>::new());
    for (environment, report) in reports.into_iter().enumerate() {
        // One mistake may spoil several objects, whose names differ between environments. So the nth of its
        // diagnostics is matched with the nth in another environment.
        let mut counts = HashMap::<_, usize>::new();
        for diagnostic in report {
            let place = diagnostic.span.as_ref().map(Span::written).map(|span| span.to_string());
            let key = (diagnostic.code, place, diagnostic.message.clone(), diagnostic.release.clone());
            let count = counts.entry(key.clone()).or_default();
            let nth = if diagnostic.object.is_some() { std::mem::replace(count, *count + 1) } else { 0 };
            let same = seen.entry(key).or_default();
            match same.get(nth) {
                Some(&index) => joined[index].1.push(environment),
                None => {
                    same.push(joined.len());
                    joined.push((diagnostic, vec![environment]));
                }
            }
        }
    }
    let finish = |(diagnostic, mut found_in): (Diagnostic, Vec<usize>)| {
        found_in.dedup();
        let names: Vec<_> =
            found_in.iter().filter_map(|index| environments.get(*index)?.environment.as_deref()).collect();
        match names.len() {
            _ if found_in.len() == environments.len() => diagnostic,
            1 => diagnostic.note(format!("in the environment {}", names[0])),
            _ => diagnostic.note(format!("in the environments {}", names.join(", "))),
        }
    };
    joined.into_iter().map(finish).collect()
}
