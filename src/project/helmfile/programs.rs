//! The programs that a helmfile names. None is run, or kept to be run, unless [`HelmfileTools::permit`] agrees.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, SourceKind};
use plimsoll_core::object::Secrets;
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_gotemplate::GoValue;

use super::state::HelmfileState;
use super::template::{HelmfileData, record};
use super::{HelmfileInstallation, HelmfileReader, form, keys};
use crate::project::{ProjectHook, hook};

const EVENTS: [&str; 7] = ["prepare", "preapply", "presync", "preuninstall", "postuninstall", "postsync", "cleanup"];
const ALLOW: &str = "if you trust this repository, pass --allow-exec";
/// How the error about a post-renderer that may not run starts.
pub const POST_RENDERER: &str = "`postRenderer`";

/// What templates may reach outside themselves.
#[derive(Clone)]
pub struct HelmfileTools {
    pub vfs: &'static dyn Vfs,
    allows_exec: bool,
    secrets: Arc<Mutex<Secrets>>,
    installation: Arc<Mutex<HelmfileInstallation>>,
}

impl HelmfileTools {
    pub fn new(vfs: &'static dyn Vfs, allows_exec: bool) -> Self {
        Self { vfs, allows_exec, secrets: Arc::default(), installation: Arc::default() }
    }

    /// `what` is the feature that would run a program.
    pub fn permit(&self, what: &str) -> Result<()> {
        match self.allows_exec {
            true => Ok(()),
            false => Err(Diagnostic::error(Code::NeedsExec, format!("{what} needs to run a program")).help(ALLOW)),
        }
    }

    pub fn secrets(&self) -> Secrets {
        self.lock_secrets().clone()
    }

    pub fn lock_secrets(&self) -> MutexGuard<'_, Secrets> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What has been read so far from outside the files.
    pub fn installation(&self) -> MutexGuard<'_, HelmfileInstallation> {
        self.installation.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the `vals` program makes of a text, if it holds a reference. The result is secret.
    pub fn fetch(&self, text: &str, directory: &Path) -> Result<Option<Node>> {
        if !has_reference(text) {
            return Ok(None);
        }
        self.permit("a vals reference")?;
        let input = Node::map([("value", text)]).to_string();
        let output = hook::output_of(hook::command("vals", directory).args(["eval", "-f", "-"]), &input)?;
        let printed = yaml::read_first(&Source::new(SourceKind::Decrypted, "vals", output), Dialect::Values).ok();
        let fetched = printed.and_then(|mut printed| printed.remove("value"));
        let fetched = fetched.ok_or_else(|| Diagnostic::error(Code::ProgramFailed, "vals printed no value"))?;
        fetched.walk(&mut |_, node| node.as_str().into_iter().for_each(|text| self.lock_secrets().add(text)));
        Ok(Some(fetched))
    }

    /// Replaces each reference in a tree.
    pub fn fetch_all(&self, tree: &mut Node, directory: &Path, found: &mut Diagnostics) {
        tree.walk_mut(&mut |node| {
            let fetched = node.as_str().map_or(Ok(None), |text| self.fetch(text, directory));
            if let Some(fetched) = found.accept(fetched.map_err(|error| error.at(node.span()))).flatten() {
                node.value = fetched.value;
            }
        });
    }
}

/// Whether it holds `ref+SCHEME://`.
pub fn has_reference(text: &str) -> bool {
    let after_scheme = |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).starts_with("://");
    text.split("ref+").skip(1).any(after_scheme)
}

impl HelmfileReader<'_> {
    /// The hooks of a release, or of the whole file, one for each event. Without `--allow-exec` they become warnings.
    pub fn hooks(
        &self,
        state: &HelmfileState,
        release: Option<&Node>,
        found: &mut Diagnostics,
    ) -> Result<Vec<ProjectHook>> {
        let (owner, data, mut hooks) =
            (release.unwrap_or(&state.root), HelmfileData::new(self, &state.environment), Vec::new());
        for entry in form::list("hooks", &owner["hooks"])? {
            keys::HOOK.check(entry, found)?;
            let span = entry["command"].span().or(entry.span());
            if self.tools.permit("a hook").is_err() {
                let warning = Diagnostic::warning(Code::NeedsExec, "a hook is skipped, since it would run a program");
                found.push(warning.at(span).help(ALLOW));
                continue;
            }
            for event in form::texts(entry, "events")? {
                if !EVENTS.contains(&event.as_str()) {
                    let warning = Diagnostic::warning(Code::ProjectFile, format!("there is no event `{event}`"));
                    found.push(warning.at(entry["events"].span()).guess(&event, EVENTS));
                    continue;
                }
                let scope = || {
                    let event = record([("Name", event.as_str().into()), ("Error", GoValue::Nil)]);
                    let more =
                        vec![("Event", event), ("HelmfileCommand", helmfile_command(self.request.command).into())];
                    data.for_release(release.unwrap_or(&Node::NULL), state, more)
                };
                let mut words = Vec::new();
                for mut word in command_line(entry)? {
                    self.render_text(&mut word, &state.directory, &scope)?;
                    words.push(form::scalar_text("an argument", &word)?);
                }
                let name = release.map(|it| form::text(it, "name")).transpose()?.flatten();
                let namespace = release.map(|it| form::text(it, "namespace")).transpose()?.flatten();
                let mut words = words.into_iter();
                hooks.push(ProjectHook {
                    event,
                    release: name.map(|name| (namespace, name)),
                    program: words.next().unwrap_or_default(),
                    args: words.collect(),
                    directory: state.directory.clone(),
                    shows_output: form::switch(entry, "showlogs")?.unwrap_or(false),
                    span: span.cloned(),
                });
            }
        }
        Ok(hooks)
    }
}

/// The program and its arguments.
fn command_line(hook: &Node) -> Result<Vec<Node>> {
    let apply = &hook["kubectlApply"];
    let kubectl = |flag: &str, path: &Node| vec!["kubectl".into(), "apply".into(), flag.into(), path.clone()];
    match (apply.get("filename"), apply.get("kustomize")) {
        (Some(path), None) => Ok(kubectl("-f", path)),
        (None, Some(path)) => Ok(kubectl("-k", path)),
        _ if !apply.is_null() => Err(form::invalid("kubectlApply takes either `filename` or `kustomize`", apply)),
        _ if hook["command"].is_null() => Err(form::invalid("the hook has no command", hook)),
        _ => Ok([&hook["command"]].into_iter().chain(form::list("args", &hook["args"])?).cloned().collect()),
    }
}

fn helmfile_command(ours: &str) -> &str {
    match ours {
        "render" => "template",
        "check" => "lint",
        "delete" => "destroy",
        "project" => "build",
        same => same,
    }
}
