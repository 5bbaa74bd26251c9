//! Checks the releases that use a file, as `plimsoll check` does, but with no program and no cluster.

use std::sync::Mutex;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::object::Object;
use plimsoll_core::parallel;
use plimsoll_render::package::Package;

use super::crds::KnownSchemas;
use super::discovery::FileUse;
use super::files::RecordingVfs;
use super::packages::{LoadOptions, not_downloaded};
use super::unknown;
use super::workspace::Workspace;
use crate::pipeline::{self, ReleaseSpec, offline};
use crate::project::{Project, ProjectRelease};

#[derive(Clone, Default)]
pub struct EnvironmentVerdict {
    /// Their secrets are masked.
    pub diagnostics: Diagnostics,
    /// What the names of the packages' files start with.
    pub package_tops: Vec<String>,
}

impl Workspace {
    /// The verdicts of all environments as one. `None` if it became stale on the way.
    pub fn check(
        &self,
        used: &FileUse,
        user: &RecordingVfs,
        is_stale: &dyn Fn() -> bool,
    ) -> Option<EnvironmentVerdict> {
        let (mut projects, mut reports, mut package_tops) = (Vec::new(), Vec::new(), Vec::new());
        for (project, found) in used.environments.iter().filter(|(it, found)| is_concerned(it, found)) {
            if is_stale() {
                return None;
            }
            let selected = Vec::from_iter(project.selected().map(|release| &release.key));
            let key = format!("{} {:?} {selected:?}", used.key, project.environment);
            let variant = format!("{} {}", used.variant, used.may_download);
            let verdict = self.verdicts.get(&key, &variant, user, |vfs, _| match found.has_errors() {
                true => EnvironmentVerdict::default(),
                false => self.check_environment(used, project, vfs),
            });
            let found = found.iter().map(|it| project.secrets.hide_in(it));
            reports.push(found.chain(verdict.value.diagnostics.iter().cloned()).collect());
            package_tops.extend_from_slice(&verdict.value.package_tops);
            projects.push(Project { environment: project.environment.clone(), ..Project::default() });
        }
        Some(EnvironmentVerdict { diagnostics: pipeline::project::join_reports(&projects, reports), package_tops })
    }

    fn check_environment(&self, used: &FileUse, project: &Project, vfs: &RecordingVfs) -> EnvironmentVerdict {
        let lenders =
            Vec::from_iter(project.releases.iter().filter(|it| !it.is_selected && !it.spec.is_kustomization()));
        let lend = |release: &&ProjectRelease| self.lent_by(&used.key, project, release, used.may_download, vfs);
        let (mut lent, mut is_all_known) = (KnownSchemas::default(), true);
        for schemas in parallel::map(&lenders, lend) {
            is_all_known &= schemas.inspect(|it| lent.add(&it.value)).is_some();
        }
        let options = LoadOptions { may_download: used.may_download, abridges_crds: true };
        let mut verdict = self.render(project, &lent.objects, options, vfs);
        let patches_a_crd = |it: &Diagnostic| it.code == Code::PatchFailed && it.to_string().contains("CustomResource");
        if verdict.diagnostics.iter().any(patches_a_crd) {
            verdict = self.render(project, &lent.objects, LoadOptions { abridges_crds: false, ..options }, vfs);
        }
        let mut entries = project.selected().flat_map(|release| &release.spec.schemas);
        if !is_all_known || entries.any(|entry| pipeline::names_the_cluster(vfs, entry)) {
            verdict.diagnostics.retain(|it| it.code != Code::NoSchema);
        }
        verdict
    }

    fn render(
        &self,
        original: &Project,
        lent: &[Object],
        options: LoadOptions,
        vfs: &RecordingVfs,
    ) -> EnvironmentVerdict {
        let (mut project, mut secrets) = (original.clone(), original.secrets.clone());
        let lent_apis = Vec::from_iter(lent.iter().filter(|it| it.is_crd()).flat_map(pipeline::apis_defined_by));
        let mut schemas = Vec::new();
        for release in &mut project.releases {
            let read = release.is_selected.then(|| self.schemas_of(&release.spec, options.may_download, vfs));
            match &read {
                Some(Some(read)) => release.problems.extend(read.value.found.iter().cloned()),
                Some(None) => release.problems.push(not_downloaded(options.may_download)),
                None => {}
            }
            schemas.push(read.flatten());
            release.spec.schemas.clear();
            release.spec.offline_capabilities.api_versions.extend(lent_apis.iter().cloned());
            unknown::do_without_programs(release);
        }
        // A chart that two releases share is loaded once, for either of them.
        let is_wanted = |spec: &ReleaseSpec| project.selected().any(|it| it.spec.package == spec.package);
        let (in_use, mut found) = (Mutex::new(Vec::new()), Diagnostics::new());
        let load_package = |spec: &ReleaseSpec, found: &mut Diagnostics| {
            // The kept chart lacks the subcharts that a helmfile adds, so its values would seem unused.
            if !spec.dependencies.is_empty() {
                return None;
            }
            let Some(kept) = is_wanted(spec).then(|| self.package(spec, options, vfs))? else {
                found.push(not_downloaded(options.may_download));
                return None;
            };
            found.extend(kept.value.found.iter().cloned());
            let is_library = |it: &Package| matches!(it, Package::Chart(chart) if chart.metadata.is_library());
            let package = kept.value.package.clone().filter(|it| !(project.is_single() && is_library(it)));
            in_use.lock().ok()?.push(kept);
            package
        };
        let mut loaded = pipeline::project::load_with(&project, vfs, &load_package, &mut secrets, &mut found);
        for ((release, loaded), schemas) in project.releases.iter().zip(&mut loaded).zip(&schemas) {
            loaded.take_if(|_| schemas.is_none() && !release.spec.is_kustomization());
            if let Some((loaded, schemas)) = loaded.as_mut().zip(schemas.as_ref()) {
                loaded.add_schemas(schemas.value.objects.iter().chain(lent).cloned());
            }
        }
        offline::render(&project, &loaded, Default::default(), &mut secrets, &mut found);
        found.retain(|it| it.code != Code::NotLent);
        unknown::excuse(&mut found, &loaded);
        let tops = loaded.iter().flatten().map(|it| it.package.top()).filter(|top| !top.is_empty());
        let diagnostics = found.iter().map(|it| secrets.hide_in(it)).collect();
        EnvironmentVerdict { diagnostics, package_tops: tops.collect() }
    }
}

fn is_concerned(project: &Project, found: &Diagnostics) -> bool {
    project.selected().next().is_some() || (project.releases.is_empty() && !found.is_empty())
}
