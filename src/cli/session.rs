//! One run of a command: what it has to report, in which form, and its exit status.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_deploy::cluster::{Cluster, Preview};
use plimsoll_source::Disk;
use serde_json::{Map, Value};

use super::args::{Connection, helm_variables};
use super::report::RunReport;
use super::ui::Ui;
use crate::pipeline::{self, LoadedRelease, ReleaseSpec, names_the_cluster};
use crate::project::{Project, ProjectHook};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// `diff` found changes, or `check` found errors.
    Found = 1,
    Failed = 2,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub struct Session<'a> {
    pub ui: &'a Ui,
    pub connection: Connection,
    pub report: RunReport,
    /// What a project's hooks are told of the command.
    pub command: &'static str,
    /// The hooks to run when the command ends, however it ends.
    pub cleanup: Vec<ProjectHook>,
    /// With `-o json`, the object for standard output. It gains the diagnostics, and is printed whatever happens.
    json: Option<Map<String, Value>>,
}

impl<'a> Session<'a> {
    pub fn new(ui: &'a Ui, connection: Connection) -> Self {
        Self { ui, connection, report: RunReport::default(), command: "", cleanup: Vec::new(), json: None }
    }

    pub fn answer_in_json(&mut self) {
        self.json =
            Some(["diagnostics", "changes"].into_iter().map(|key| (key.into(), Value::Array(Vec::new()))).collect());
    }

    pub fn is_json(&self) -> bool {
        self.json.is_some()
    }

    pub fn set_json(&mut self, key: &str, value: impl Into<Value>) {
        if let Some(json) = &mut self.json {
            json.insert(key.into(), value.into());
        }
    }

    /// `None` after an error.
    pub fn load(&mut self, spec: ReleaseSpec) -> Option<LoadedRelease> {
        let mut release = LoadedRelease::load(spec, &Disk, &mut self.report.diagnostics)?;
        self.report.secrets.extend(&release.values.secrets);
        self.attach_cluster([&mut release]);
        Some(release).filter(|_| !self.has_failed())
    }

    /// One for each release, or `None` after an error. A release that is not selected may be missing.
    pub fn load_project(&mut self, project: &Project) -> Option<Vec<Option<LoadedRelease>>> {
        Some(self.load_releases(project)).filter(|_| !self.has_failed())
    }

    /// For a command that goes on with the releases that could be loaded.
    pub fn load_releases(&mut self, project: &Project) -> Vec<Option<LoadedRelease>> {
        let mut releases =
            pipeline::project::load(project, &Disk, &mut self.report.secrets, &mut self.report.diagnostics);
        self.attach_cluster(releases.iter_mut().flatten());
        releases
    }

    /// Lets the releases with `--schemas cluster` read it, through one connection.
    fn attach_cluster<'r>(&mut self, releases: impl IntoIterator<Item = &'r mut LoadedRelease>) {
        let mut releases = Vec::from_iter(releases);
        releases.retain(|release| release.spec.schemas.iter().any(|entry| names_the_cluster(&Disk, entry)));
        let Some(first) = releases.first() else { return };
        let attached = self.cluster_for_schemas(&first.spec.schemas).and_then(|cluster| {
            let Some(cluster) = cluster else { return Ok(()) };
            releases.into_iter().try_for_each(|release| release.read_schemas_from(cluster.clone()))
        });
        self.report.diagnostics.accept(attached);
    }

    /// The cluster, if these entries of `--schemas` name it.
    pub fn cluster_for_schemas(&self, entries: &[PathBuf]) -> Result<Option<Preview>> {
        if !entries.iter().any(|entry| names_the_cluster(&Disk, entry)) {
            return Ok(None);
        }
        let cluster = Cluster::connect(&self.connection.options())?;
        cluster.version()?;
        Ok(Some(Preview::clone(&cluster)))
    }

    /// The cluster, and the namespace to work in.
    pub fn connect(&self) -> Result<(Cluster, String)> {
        let cluster = Cluster::connect(&self.connection.options())?;
        self.warn_at_once(&cluster.take_warnings());
        let namespace = self.connection.namespace.clone().unwrap_or_else(|| self.default_namespace(&cluster).into());
        Ok((cluster, namespace))
    }

    /// Like Helm's variables, the namespace of the Pod that we run in counts only for Helm's commands.
    fn default_namespace<'c>(&self, cluster: &'c Cluster) -> &'c str {
        let Some(of_pod) = cluster.pod_namespace() else { return cluster.default_namespace() };
        let (chosen, message) = match cluster.default_namespace() {
            _ if helm_variables::is_helm_command() => {
                (of_pod, format!("using this Pod's namespace {of_pod}, as Helm does"))
            }
            own => (own, format!("using the namespace {own}, where kubectl would use this Pod's, {of_pod}")),
        };
        self.warn_at_once(&[Diagnostic::warning(Code::Kubeconfig, message).help("pass --namespace")]);
        chosen
    }

    /// For what concerns the connection, not the package: it goes to standard error before anything is done, whatever
    /// the format, and `--strict` does not count it.
    pub fn warn_at_once(&self, warnings: &[Diagnostic]) {
        for warning in warnings.iter().filter(|warning| !warning.is_allowed_by(&self.report.allowed)) {
            self.ui.say(&(self.report.text(std::slice::from_ref(warning), self.ui.stderr) + "\n"));
        }
    }

    /// For `--strict`.
    pub fn fail_on_warnings(&mut self) {
        self.report.diagnostics.fail_on_warnings(&self.report.allowed);
    }

    /// For the releases that are `strict`. If all are, so is what concerns the whole project.
    pub fn fail_on_warnings_of(&mut self, project: &Project) {
        if project.selected().next().is_some() && project.selected().all(|release| release.run.strict) {
            return self.fail_on_warnings();
        }
        let strict: HashSet<&str> = project.selected().filter(|it| it.run.strict).map(|it| it.key.as_str()).collect();
        let is_strict = |found: &mut Diagnostic| found.release.as_deref().is_some_and(|key| strict.contains(key));
        let mut found: Diagnostics = self.report.diagnostics.extract_if(.., is_strict).collect();
        found.fail_on_warnings(&self.report.allowed);
        self.report.diagnostics.extend(found);
    }

    pub fn has_failed(&self) -> bool {
        self.report.diagnostics.has_errors() || budget::check().is_err()
    }

    /// Once the run's budget is used up, all else that it has found depends on which thread got how far.
    pub fn report_only_the_budget_if_used_up(&mut self) {
        if let Err(error) = budget::check() {
            self.report.diagnostics = Diagnostics::from_iter([error]);
        }
    }

    /// `exit`, unless there was an error.
    pub fn unless_failed(&self, exit: Exit) -> Exit {
        if self.has_failed() { Exit::Failed } else { exit }
    }

    /// Prints the diagnostics so far, for a command that has more to say after them.
    pub fn flush(&mut self) {
        self.report_only_the_budget_if_used_up();
        self.show(&self.report.diagnostics.clone());
    }

    /// Prints those that have not been printed yet.
    pub fn show(&mut self, diagnostics: &[Diagnostic]) {
        let unseen = self.report.take_unseen(diagnostics);
        if !unseen.is_empty() && !self.is_json() {
            self.ui.say(&(self.report.text(&unseen, self.ui.stderr) + "\n"));
        }
    }

    /// A part of the result: a key of the JSON object, or else text.
    pub fn answer(&mut self, key: &str, value: impl Into<Value>, text: &str) {
        if self.is_json() { self.set_json(key, value) } else { self.ui.print(text) }
    }

    pub fn finish(mut self, result: Result<Exit>) -> Exit {
        let exit = self.report.diagnostics.accept(result).filter(|_| budget::check().is_ok()).unwrap_or(Exit::Failed);
        self.flush();
        self.set_json("diagnostics", self.report.json());
        if let Some(json) = &self.json {
            self.ui.print_json(json);
            // A log that keeps only standard error should still say why the run failed.
            if let Some(tally) = self.report.tally().filter(|_| exit == Exit::Failed) {
                self.ui.say(&format!("failed: {tally}"));
            }
        }
        let Some(error) = self.ui.take_failure() else { return exit };
        self.ui.say(&self.report.text(&[Diagnostic::io("write", "standard output".as_ref(), &error)], self.ui.stderr));
        Exit::Failed
    }
}
