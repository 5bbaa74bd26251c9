//! Turns a project file into the [`Project`] of one environment.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::release::ReleaseId;
use plimsoll_render::values::ValuesLayer;

use super::draft::{Mention, ReleaseDraft};
use super::form::{self, text};
use super::templates::ValuesTemplates;
use super::{ProjectFile, plain_name};
use crate::pipeline::{self, ReleaseSpec};
use crate::project::{Need, Project, ProjectRelease};

/// A suggestion takes a pass over all releases, so only the first mistakes get one.
const MOST_SUGGESTIONS: usize = 100;

impl ProjectFile {
    /// `environment` comes from [`Self::choose`], and `namespace` is for the releases that name none. The project is
    /// complete only if no error was added.
    pub fn resolve(
        &self,
        environment: Option<&str>,
        namespace: Option<&str>,
        vfs: &dyn Vfs,
        diagnostics: &mut Diagnostics,
    ) -> Project {
        let settings = for_environment(&self.root, environment);
        let mut templates = ValuesTemplates::new(&self.root["vars"], &settings["vars"], environment, vfs);
        let (mut releases, mut needs, mut left_out) = (Vec::new(), Vec::new(), HashSet::new());
        for (key, entry) in self.root["releases"].fields() {
            let mut draft = self.layer(key, entry, environment);
            draft.release.spec.namespace = draft.release.spec.namespace.take().or(namespace.map(String::from));
            let lists = |only: &Vec<Mention>| only.iter().any(|(name, _)| Some(name.as_str()) == environment);
            if !draft.only.as_ref().is_none_or(lists) {
                left_out.extend(other_names(&draft.release.spec).chain([key.to_string()]));
                continue;
            }
            needs.push(std::mem::take(&mut draft.needs));
            let mut release = self.finish(draft, vfs, diagnostics);
            templates.render(&mut release, diagnostics);
            releases.push(release);
        }
        self.link(&mut releases, needs, &left_out, diagnostics);
        if !diagnostics.has_errors() {
            templates.warn_of_unused(self, diagnostics);
        }
        Project {
            name: Some(self.name.clone()),
            file: Some(self.path.clone()),
            environment: environment.map(String::from),
            is_filtered: false,
            context: text("context", &settings["context"]).ok(),
            releases,
            ..Project::default()
        }
    }

    fn layer(&self, key: &str, entry: &Node, environment: Option<&str>) -> ReleaseDraft<'_> {
        let (mut draft, defaults) = (ReleaseDraft::new(self.directory()), &self.root["defaults"]);
        // Reading has reported every mistake of form.
        let reported = &mut Diagnostics::new();
        draft.add(defaults, reported);
        draft.add(for_environment(defaults, environment), reported);
        let common_labels = std::mem::take(&mut draft.release.labels);
        // What all releases need does not need itself.
        draft.needs.retain(|(name, _)| name != key);

        draft.release.key = key.into();
        draft.release.span = self.root["releases"].key_span(key).cloned();
        if let Some((namespace, _)) = key.split_once('/') {
            draft.release.spec.namespace = Some(namespace.into());
        }
        draft.add(entry, reported);
        draft.add(for_environment(entry, environment), reported);
        let of_key = key.split_once('/').map_or(key, |(_, name)| name);
        draft.release.spec.name = draft.name.as_ref().map_or(of_key, |(name, _)| name).into();
        for (label, value) in common_labels {
            draft.release.labels.entry(label).or_insert(value);
        }
        draft
    }

    fn finish(&self, draft: ReleaseDraft<'_>, vfs: &dyn Vfs, diagnostics: &mut Diagnostics) -> ProjectRelease {
        let ReleaseDraft { mut release, name, optional_values, .. } = draft;
        let ProjectRelease { key, spec, span, written, .. } = &mut release;
        if name.is_some() {
            key.splitn(2, '/')
                .for_each(|part| _ = diagnostics.accept(plain_name(part, "a release's key", span.as_ref())));
        }
        let name_span = name.map_or_else(|| span.clone(), |(_, span)| span);
        let id = ReleaseId::new(spec.namespace.as_deref().unwrap_or("default"), &spec.name);
        diagnostics.accept(id.map_err(|error| error.at(name_span.as_ref())));
        if spec.post_renderer.as_ref().is_some_and(|renderer| renderer.program.is_empty()) {
            let message = format!("the release {key} has postRendererArgs, but no postRenderer");
            diagnostics.push(Diagnostic::error(Code::ProjectFile, message).at(span.as_ref()));
        }
        let located = self.locate_package(spec, vfs);
        diagnostics.accept(located.map_err(|error| error.at(written.package.as_ref().or(span.as_ref()))));
        for (path, span) in optional_values.into_iter().filter(|(path, _)| vfs.may_exist(Path::new(path))) {
            written.files.extend(span.map(|span| (path.clone().into(), span)));
            spec.values.layers.push(ValuesLayer::File(path));
        }
        release
    }

    /// Makes a package that is a path start from the working directory.
    fn locate_package(&self, spec: &mut ReleaseSpec, vfs: &dyn Vfs) -> Result<()> {
        let package = spec.package.as_str();
        if matches!(package, "" | "-") {
            let error = Diagnostic::error(Code::ProjectFile, format!("the release {} has no package", spec.name));
            return Err(error.help("set `package` to a path, builtin:NAME, oci://…, git+URL, or a chart in `repo`"));
        }
        let is_reference = pipeline::is_reference(package);
        let is_path = package.starts_with(['.', '/']);
        if is_reference || is_path {
            // A `repo` in the defaults is for the charts that are given by name.
            spec.source.repo = None;
        }
        if is_reference || spec.source.repo.is_some() {
            return Ok(());
        }
        // What is no path may still be a chart in a repository that `helm repo add` saved.
        let path = form::join(self.directory(), package);
        if is_path || vfs.may_exist(&path) || vfs.may_exist(Path::new(package)) {
            let keeps_its_dot = package.starts_with("./") && !path.starts_with("..") && !path.starts_with(".");
            spec.package = if keeps_its_dot { Path::new(".").join(path) } else { path }.display().to_string();
        }
        Ok(())
    }

    /// A need may name a release by its key, its `namespace/name`, or a name that only it has.
    fn link(
        &self,
        releases: &mut [ProjectRelease],
        needs: Vec<Vec<Mention>>,
        left_out: &HashSet<String>,
        diagnostics: &mut Diagnostics,
    ) {
        let mut named = HashMap::<String, Vec<usize>>::new();
        for (index, ProjectRelease { spec, .. }) in releases.iter().enumerate() {
            other_names(spec).for_each(|name| named.entry(name).or_default().push(index));
        }
        named.extend(releases.iter().enumerate().map(|(index, release)| (release.key.clone(), vec![index])));
        let (all, mut mistakes) = (&self.root["releases"], 0);
        for (release, needs) in releases.iter_mut().zip(needs) {
            let mut seen = HashSet::new();
            for (name, span) in needs {
                let refuse = |message| Diagnostic::error(Code::UnknownRelease, message).at(span.as_ref());
                match named.get(&name).map(Vec::as_slice) {
                    Some(&[index]) if seen.insert(index) => release.needs.push(Need { release: index, span }),
                    Some([_]) => {}
                    Some(_) => diagnostics
                        .push(refuse(format!("several releases are named `{name}`")).help("write the key of one")),
                    // This environment does not have it, so there is nothing to wait for.
                    None if left_out.contains(&name) => {}
                    None => {
                        mistakes += 1;
                        let keys = all.fields().map(|(key, _)| key.as_str());
                        let help = (mistakes <= MOST_SUGGESTIONS).then(|| Advice::spelling(&name, keys)).flatten();
                        diagnostics.push(refuse(format!("the project has no release `{name}`")).advise(help));
                    }
                }
            }
        }
    }
}

/// What `needs` may call a release besides its key.
fn other_names(spec: &ReleaseSpec) -> impl Iterator<Item = String> {
    spec.namespace.iter().map(|namespace| format!("{namespace}/{}", spec.name)).chain([spec.name.clone()])
}

/// The entry for `environment` under a map's `environments`, or null.
fn for_environment<'a>(map: &'a Node, environment: Option<&str>) -> &'a Node {
    &map["environments"][environment.unwrap_or_default()]
}
