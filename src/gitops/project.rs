//! The rendered releases of a project, and the output directory that holds them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::object::{Object, ObjectId, Order, Secrets, Stage};

use super::Controller;
use super::empty_render::refuse_emptying;
use super::flux::{self, FluxOptions, KustomizationSettings, Prerequisites};
use super::index::{Index, IndexFormat};
use super::layout::{KUSTOMIZATION, Layout};

pub struct ProjectManifests {
    /// In apply order.
    pub releases: Vec<ReleaseManifests>,
    /// A single release on the command line has the output directory to itself.
    pub is_single: bool,
    /// Whether `-l` was given.
    pub is_filtered: bool,
    /// False if a selected release failed, so that objects may be missing.
    pub is_complete: bool,
}

#[derive(Default)]
pub struct ReleaseManifests {
    pub key: String,
    pub name: String,
    pub namespace: Option<String>,
    /// The others are here only for their place in the order.
    pub is_selected: bool,
    /// It could not be loaded or a template failed, so that objects may be missing.
    pub has_failed: bool,
    /// In apply order.
    pub objects: Vec<Object>,
    pub order: Order,
    /// Each template, by its path, with the objects that it gave.
    pub templates: Vec<(String, Vec<ObjectId>)>,
    /// The values that the user keeps encrypted, in the forms that the objects hold them.
    pub encrypted: Secrets,
    /// The positions of the releases that it waits for, which all come before it.
    pub after: Vec<usize>,
    /// Whether its CRDs and namespaces come before every release, because an earlier one uses them.
    pub goes_ahead: bool,
}

/// The name of a release's directory. A release's name has no `_`.
pub fn release_directory(key: &str) -> String {
    key.replace('/', "_")
}

impl ProjectManifests {
    pub fn selected(&self) -> impl Iterator<Item = &ReleaseManifests> + Clone {
        self.releases.iter().filter(|release| release.is_selected)
    }

    /// The selected releases' objects in one apply order, each with its release.
    pub fn in_order(&self) -> Vec<(&ReleaseManifests, &Object)> {
        let objects = self.selected().flat_map(|release| release.objects.iter().map(move |object| (release, object)));
        let mut objects = Vec::from_iter(objects);
        objects.sort_by_key(|(release, object)| !(release.goes_ahead && release.order.position(object).0.is_none()));
        objects
    }

    /// Leaves a CRD that several releases bring to the first, since Kustomize and Argo CD take an object only once.
    /// Each of Flux's Kustomizations stands alone, and keeps its own.
    pub fn drop_repeated_crds(&mut self, controller: Option<Controller>) {
        let mut earlier = BTreeSet::new();
        for release in self.releases.iter_mut().filter(|_| controller != Some(Controller::Flux)) {
            release.objects.retain(|object| !object.is_crd() || !earlier.contains(object.name()));
            earlier.extend(release.objects.iter().filter(|it| it.is_crd()).map(|crd| crd.name().to_owned()));
        }
    }

    /// What `directory` should hold. It is only read.
    pub fn layout(&self, directory: &Path, flux: Option<&FluxOptions>) -> Result<Layout> {
        let index = Index::read(directory)?;
        refuse_other_kind(directory, &index, self.is_single)?;
        let mut parts = Vec::new();
        for release in &self.releases {
            let name = if self.is_single { String::new() } else { release_directory(&release.key) };
            let settings = flux.map(|flux| flux.settings(directory, &name, release)).transpose()?;
            parts.push((name, settings));
        }
        let prerequisites = self.prerequisites(parts.iter().map(|(_, settings)| settings.as_ref()))?;

        let (mut whole, mut listed) = (Layout::default(), Vec::new());
        for ((release, (name, settings)), prerequisites) in self.releases.iter().zip(parts).zip(prerequisites) {
            if release.is_selected {
                let (path, ours) =
                    (if self.is_single { directory.into() } else { directory.join(&name) }, index.below(&name));
                let named = |error: Diagnostic| match self.is_single {
                    true => error,
                    false => error.note(format!("in the release {}", release.key)),
                };
                refuse_emptying(&path, &ours, &release.objects).map_err(named)?;
                flux::refuse_renaming(&path, &ours, settings.as_ref()).map_err(named)?;
                let own = match &settings {
                    Some(settings) => flux::layout(&release.objects, &release.order, settings, &prerequisites)?,
                    None => Layout::flat(&release.objects)?,
                };
                if self.is_single {
                    return Ok(own);
                }
                whole.add_directory(&name, own)?;
            }
            listed.push(name);
        }
        // A render of some releases leaves the files of all others, even of those that have left the project.
        if self.is_filtered {
            let is_rendered = |name: &str| whole.files.contains_key(&format!("{name}/{KUSTOMIZATION}"));
            let is_kept = |file: &&String| file.split_once('/').is_some_and(|(name, _)| !is_rendered(name));
            whole.kept = index.files.iter().filter(is_kept).cloned().collect();
        }
        let present = whole.files.keys().chain(&whole.kept).filter_map(|file| Some(file.split_once('/')?.0.to_owned()));
        let mut present: BTreeSet<String> = present.collect();
        listed.retain(|name| present.remove(name));
        listed.extend(present);
        whole.add_kustomization("", listed);
        whole.format = IndexFormat::Project;
        Ok(whole)
    }

    /// For each release, the Flux Kustomizations of other releases that must be ready first.
    fn prerequisites<'a>(
        &self,
        settings: impl Iterator<Item = Option<&'a KustomizationSettings>>,
    ) -> Result<Vec<Prerequisites>> {
        let mut stages = Vec::new();
        for (release, settings) in self.releases.iter().zip(settings) {
            let names = settings.map(|settings| flux::stage_names(&release.objects, &release.order, settings));
            stages.push(names.transpose()?.unwrap_or_default());
        }
        let mut ahead = BTreeMap::new();
        for (position, own) in stages.iter().enumerate().filter(|(position, _)| self.releases[*position].goes_ahead) {
            ahead.extend(own.iter().rfind(|(stage, _)| *stage <= Stage::Namespaces).map(|(_, name)| (position, name)));
        }
        let (mut all, mut ends) = (Vec::new(), Vec::<BTreeSet<String>>::new());
        for (position, (release, own)) in self.releases.iter().zip(&stages).enumerate() {
            let mut names: BTreeSet<String> = release.after.iter().flat_map(|other| ends[*other].clone()).collect();
            // A release with no stage that waits passes on what it would have waited for.
            let waits = own.last().is_some_and(|(stage, _)| !release.goes_ahead || *stage > Stage::Namespaces);
            let passed_on = names.iter().filter(|_| !waits);
            ends.push(passed_on.chain(own.last().map(|(_, name)| name)).cloned().collect());
            names.extend(ahead.iter().filter(|(other, _)| **other != position).map(|(_, name)| name.to_string()));
            all.push(Prerequisites { names, goes_ahead: release.goes_ahead });
        }
        Ok(all)
    }
}

/// One kind of render would remove every file of the other, and a controller would prune their objects.
fn refuse_other_kind(directory: &Path, index: &Index, is_single: bool) -> Result<()> {
    let (holds, renders) = match (index.format == IndexFormat::Project, is_single) {
        (true, true) => ("a project", "a single release"),
        (false, false) if !index.files.is_empty() => ("a single release", "a project"),
        _ => return Ok(()),
    };
    let message = format!("{} holds {holds}, and this is {renders}, so nothing was changed", directory.display());
    let help = "render into another directory; if the change is meant, remove this one first";
    Err(Diagnostic::error(Code::OutputDirectory, message).help(help))
}
