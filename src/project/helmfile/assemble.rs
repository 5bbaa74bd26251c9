//! Makes one project of the releases in all helmfiles.

use std::collections::{BTreeSet, HashMap};

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Result, Rewrite};
use plimsoll_core::parallel;
use plimsoll_core::yaml::Node;

use super::state::HelmfileState;
use super::template::HelmfileData;
use super::values::ReleaseInputs;
use super::{HelmfileReader, declared, form, keys};
use crate::project::{DisabledRelease, Need, Project, ProjectRelease, listed};

const MAX_RELEASES: usize = 10_000;

/// A release whose files have not been read yet.
struct Candidate<'a> {
    state: &'a HelmfileState,
    declared: Node,
    release: ProjectRelease,
    context: Option<String>,
    /// Its `condition` holds, and the file that includes it selects it.
    is_enabled: bool,
    is_installed: bool,
}

impl HelmfileReader<'_> {
    pub fn assemble(&self, states: &[HelmfileState], project: &mut Project, found: &mut Diagnostics) {
        let mut candidates = self.candidates(states, found);
        // What is read after this decides only the releases' values.
        project.helmfile = Some(self.tools.installation().clone());
        let context = self.choose_context(&mut candidates);
        project.context = found.accept(context).flatten();
        let is_sound = !found.has_errors();
        self.add_hooks(states, &candidates, project, found);
        if !is_sound || found.has_errors() {
            return;
        }
        // They may write the files that are read next.
        for hook in project.hooks.iter().filter(|hook| hook.event == "prepare") {
            let Some(output) = found.accept(hook.run()) else { return };
            project.hook_output.extend(output);
        }
        let (active, rest): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| it.is_enabled && it.is_installed);
        project.disabled.extend(rest.into_iter().map(|it| DisabledRelease {
            name: it.release.spec.name,
            namespace: it.release.spec.namespace,
            is_uninstalled: it.is_enabled,
            span: it.declared["installed"].span.clone().or(it.release.span),
        }));
        project.releases = parallel::map(&active, |candidate| self.read_release(candidate, states));
        let keys = project.printed_keys();
        project.releases.iter_mut().zip(keys).for_each(|(release, key)| release.key = key);
        link(&active, project);
        keep_shared_files(&mut project.releases);
        for release in &mut project.releases {
            // What we go on without is named once for the project.
            let problems = std::mem::take(&mut release.problems).into_iter();
            let (general, own): (Vec<_>, Vec<_>) = problems.partition(|it| it.code == Code::NotRead && !it.is_error());
            found.extend(general.into_iter().filter(|_| release.is_selected));
            release.problems = keys::without_repeats(own.into_iter().collect());
        }
    }

    fn candidates<'s>(&self, states: &'s [HelmfileState], found: &mut Diagnostics) -> Vec<Candidate<'s>> {
        let mut candidates = Vec::new();
        for state in states {
            for repository in found.accept(form::list("repositories", &state.root["repositories"])).unwrap_or_default()
            {
                let checked = keys::REPOSITORY.check(repository, found);
                found.accept(checked);
            }
            let data = HelmfileData::new(self, &state.environment);
            for written in found.accept(form::list("releases", &state.root["releases"])).unwrap_or_default() {
                if candidates.len() == MAX_RELEASES {
                    let message = format!("the helmfile has more than {MAX_RELEASES} releases");
                    found.push(Diagnostic::error(Code::Limit, message).at(written.span()));
                    return Vec::new();
                }
                let candidate = self.complete(written, state, &data, found).and_then(|it| self.candidate(it, state));
                candidates.extend(found.accept(candidate));
            }
        }
        candidates
    }

    fn candidate<'s>(&self, mut declared: Node, state: &'s HelmfileState) -> Result<Candidate<'s>> {
        let mut release = self.identify(&declared)?;
        let [is_included, is_selected] = [&state.selectors[..], self.request.selectors].map(|selectors| {
            let keyed = |namespace| ProjectRelease { key: format!("{namespace}/{}", release.key), ..release.clone() };
            let keyed = release.spec.namespace.as_ref().filter(|_| !selectors.is_empty()).map(keyed);
            selectors.is_empty() || selectors.iter().any(|it| it.matches(keyed.as_ref().unwrap_or(&release)))
        });
        release.is_selected = is_selected;
        for key in ["name", "namespace", "chart"] {
            *declared.slot("labels").slot(key) = release.label(key).unwrap_or_default().into();
        }
        // `complete` has given it the context of helmDefaults, which is what Helmfile does too.
        let of_environment = Some(state.environment.context.clone()).filter(|context| !context.is_empty());
        Ok(Candidate {
            context: form::text(&declared, "kubeContext")?.or(of_environment),
            is_enabled: is_included && declared::meets_condition(&declared, &state.values)?,
            is_installed: form::switch(&declared, "installed")?.unwrap_or(true),
            state,
            declared,
            release,
        })
    }

    /// A project is for one cluster. The releases for any other are left alone.
    fn choose_context(&self, candidates: &mut [Candidate<'_>]) -> Result<Option<String>> {
        let enabled = candidates.iter().filter(|it| it.is_enabled && it.release.is_selected);
        let has_installed = enabled.clone().any(|it| it.is_installed);
        let wanted = enabled.filter(|it| it.is_installed || !has_installed);
        let contexts = BTreeSet::from_iter(wanted.map(|it| it.context.clone()));
        let named = Vec::from_iter(contexts.iter().flatten().map(String::as_str));
        let chosen = match self.request.context {
            _ if contexts.len() < 2 => contexts.first().cloned().flatten(),
            Some(given) if contexts.contains(&None) || named.contains(&given) => Some(given.to_owned()),
            _ => {
                let rest = if contexts.contains(&None) { " and the current one" } else { "" };
                let message = format!("the releases are for several contexts: {}{rest}", listed(named));
                let help = "take one cluster at a time: choose it with --context, or its releases with -l";
                return Err(Diagnostic::error(Code::Usage, message).help(help));
            }
        };
        let given = self.request.context.map(String::from);
        for candidate in candidates.iter_mut().filter(|_| !contexts.is_empty()) {
            candidate.is_enabled &= candidate.context == chosen || (candidate.context.is_none() && chosen == given);
        }
        Ok(chosen)
    }

    fn add_hooks(
        &self,
        states: &[HelmfileState],
        candidates: &[Candidate<'_>],
        project: &mut Project,
        found: &mut Diagnostics,
    ) {
        let wanted = candidates.iter().filter(|it| it.is_enabled && it.release.is_selected);
        // A release that is not installed has only its removal ahead.
        let is_removal = |event: &str| event.ends_with("uninstall");
        let has_removal = |hook: &Node| hook["events"].items().iter().filter_map(Node::as_str).any(is_removal);
        let wanted = wanted.filter(|it| it.is_installed || it.declared["hooks"].items().iter().any(has_removal));
        let of_files = states.iter().map(|state| (state, None, true));
        for (state, release, is_installed) in
            of_files.chain(wanted.map(|it| (it.state, Some(&it.declared), it.is_installed)))
        {
            let hooks = self.hooks(state, release, found);
            let hooks = found.accept(hooks).into_iter().flatten();
            project.hooks.extend(hooks.filter(|hook| is_installed || is_removal(&hook.event)));
        }
    }

    fn read_release(&self, candidate: &Candidate<'_>, states: &[HelmfileState]) -> ProjectRelease {
        let Candidate { state, declared, .. } = candidate;
        let (mut release, mut found) = (candidate.release.clone(), Diagnostics::new());
        let checked = keys::RELEASE.check(declared, &mut found);
        found.accept(checked);
        found.accept(self.read_settings(declared, state, &mut release));
        let before = found.len();
        let located = self.locate_chart(declared, state, states, &mut release.spec, &mut found);
        let located = located.and_then(|()| self.locate_dependencies(declared, state, states, &mut found));
        let located = located.map(|dependencies| release.spec.dependencies = dependencies);
        // Nothing is fetched from a place, or with a login, that is not known.
        if found.accept(located).is_none() || found.len() > before {
            (release.spec.package, release.spec.source, release.spec.dependencies) = Default::default();
        }
        if self.request.command == "project" && !release.spec.dependencies.is_empty() {
            let warning =
                Diagnostic::warning(Code::LostValue, "a project file has no `dependencies`, so the output lacks them");
            found.push(warning.at(declared.key_span("dependencies")).help("make each a release of its own"));
        }
        ReleaseInputs::new(self, state, declared).add_to(&mut release, &mut found);
        ProjectRelease { problems: found, ..release }
    }
}

/// Each release comes with all its values files, and keeps those that a release of another chart has too.
fn keep_shared_files(releases: &mut [ProjectRelease]) {
    let mut users = HashMap::<String, (usize, BTreeSet<String>)>::new();
    for release in &*releases {
        for file in release.shared_values.files.keys() {
            let (count, charts) = users.entry(file.clone()).or_default();
            *count += 1;
            charts.insert(release.spec.package.clone());
        }
    }
    for release in releases {
        release.shared_values.files.retain(|file, count| {
            *count = users[file].0;
            users[file].1.len() > 1
        });
    }
}

/// Resolves each `[[CONTEXT/]NAMESPACE/]NAME` under `needs`.
fn link(candidates: &[Candidate<'_>], project: &mut Project) {
    let mut by_name = HashMap::<&str, Vec<(usize, &str)>>::new();
    for (index, Candidate { release, .. }) in candidates.iter().enumerate() {
        let namespace = release.spec.namespace.as_deref().unwrap_or_default();
        by_name.entry(&release.spec.name).or_default().push((index, namespace));
    }
    let disabled = BTreeSet::from_iter(project.disabled.iter().map(|it| it.name.as_str()));
    for (candidate, release) in candidates.iter().zip(&mut project.releases) {
        for entry in release.problems.accept(form::list("needs", &candidate.declared["needs"])).unwrap_or_default() {
            let Some(text) = release.problems.accept(form::scalar_text("an item of needs", entry)) else { continue };
            let mut parts = text.trim().rsplit('/');
            let (name, namespace) = (parts.next().unwrap_or_default(), parts.next());
            let wanted = namespace.or(release.spec.namespace.as_deref()).unwrap_or_default();
            let named = by_name.get(name).map(Vec::as_slice).unwrap_or_default();
            let only = named.first().filter(|_| named.len() == 1 && namespace.is_none() && !disabled.contains(name));
            match named.iter().find(|(_, namespace)| *namespace == wanted).or(only) {
                Some((index, _)) => release.needs.push(Need { release: *index, span: entry.span.clone() }),
                None if disabled.contains(name) => {}
                None => {
                    let help = match named.first() {
                        Some((_, namespace)) => {
                            let meant = format!("{namespace}/{name}");
                            Some(Advice::new(
                                format!("did you mean `{meant}`?"),
                                [Rewrite::name(&text, &meant).guess()],
                            ))
                        }
                        None => Advice::spelling(name, candidates.iter().map(|it| it.release.spec.name.as_str())),
                    };
                    release.problems.push(form::invalid(format!("there is no release `{text}`"), entry).advise(help));
                }
            }
        }
    }
}
