//! The flags that describe a release, each of which is also a key in a project.
//!
//! One row of [`KEYS`] makes a setting readable from `plimsoll.yaml`, printable by `project`, and settable from the
//! command line of a project.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Text, count};
use plimsoll_source::{PostRenderer, SourceOptions};

use super::{Project, ProjectRelease};
use crate::pipeline::PatchInput;

/// A setting of one release, by the form that its value takes.
pub(super) enum Setting<'a> {
    Switch(&'a mut bool),
    Text(&'a mut Option<String>),
    Description(&'a mut Option<String>),
    KubeVersion(&'a mut Option<Text>),
    Duration(&'a mut Option<Duration>),
    Count(&'a mut Option<usize>),
    File(&'a mut Option<PathBuf>),
    Files(&'a mut Vec<PathBuf>),
    /// `KEY=VALUE`, as `--set` takes it.
    Assignments(&'a mut Vec<String>),
    /// `KEY=FILE`.
    FileAssignments(&'a mut Vec<String>),
    Apis(&'a mut BTreeSet<Text>),
    /// Files, references to packages, or `cluster`.
    Schemas(&'a mut Vec<PathBuf>),
    Patches(&'a mut Vec<PatchInput>),
    Program(&'a mut Option<PostRenderer>),
    Arguments(&'a mut Option<PostRenderer>),
}

/// Which of a project's releases a flag can be meant for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    All,
    /// It is about one package, or is a credential that must not go to every registry.
    One,
}

pub(super) struct ReleaseKey {
    pub name: &'static str,
    flag: &'static str,
    reach: Reach,
    pub setting: fn(&mut ProjectRelease) -> Setting<'_>,
}

macro_rules! keys {
    ($($name:literal $flag:literal $reach:ident $form:ident($($field:ident).+),)*) => {
        pub(super) const KEYS: &[ReleaseKey] = &[$(ReleaseKey {
            name: $name,
            flag: $flag,
            reach: Reach::$reach,
            setting: |release| Setting::$form(&mut release.$($field).+),
        },)*];
    };
}

keys! {
    "version" "--version" One Text(spec.source.version),
    "devel" "--devel" One Switch(takes_prereleases),
    "repo" "--repo" One Text(spec.source.repo),
    "username" "--username" One Text(spec.source.username),
    "passCredentials" "--pass-credentials" One Switch(spec.source.pass_credentials),
    "caFile" "--ca-file" All File(spec.source.ca_file),
    "certFile" "--cert-file" All File(spec.source.cert_file),
    "keyFile" "--key-file" All File(spec.source.key_file),
    "insecureSkipTlsVerify" "--insecure-skip-tls-verify" All Switch(spec.source.insecure_skip_tls_verify),
    "plainHttp" "--plain-http" All Switch(spec.source.plain_http),
    "buildDependencies" "" All Switch(spec.source.builds_dependencies),
    "set" "--set" One Assignments(spec.values.set),
    "setString" "--set-string" One Assignments(spec.values.set_string),
    "setJson" "--set-json" One Assignments(spec.values.set_json),
    "setFile" "--set-file" One FileAssignments(spec.values.set_file),
    "setLiteral" "--set-literal" One Assignments(spec.values.set_literal),
    "reuseValues" "--reuse-values" All Switch(run.reuse_values),
    "resetValues" "--reset-values" All Switch(run.reset_values),
    "crds" "--crds" One Files(spec.crds),
    "patches" "--patch" One Patches(spec.patches),
    "postRenderer" "--post-renderer" One Program(spec.post_renderer),
    "postRendererArgs" "--post-renderer-args" One Arguments(spec.post_renderer),
    "rules" "--rules" All Files(spec.rules),
    "schemas" "--schemas" All Schemas(spec.schemas),
    "skipCrds" "--skip-crds" All Switch(spec.skip_crds),
    "kubeVersion" "--kube-version" All KubeVersion(spec.offline_capabilities.version),
    "apiVersions" "--api-versions" All Apis(spec.offline_capabilities.api_versions),
    "createNamespace" "--create-namespace" All Switch(spec.create_namespace),
    "noHooks" "--no-hooks" All Switch(spec.no_hooks),
    "noCheck" "--no-check" All Switch(spec.no_check),
    "strict" "--strict" All Switch(run.strict),
    "wait" "--wait" All Switch(run.wait),
    "atomic" "--atomic" All Switch(run.atomic),
    "timeout" "--timeout" All Duration(run.timeout),
    "noPrune" "--no-prune" All Switch(run.no_prune),
    "historyMax" "--history-max" All Count(run.history_max),
    "description" "--description" All Description(run.description),
}

/// The flag that a key of a release stands for, and whether it is a switch.
pub fn flag_of(name: &str) -> Option<(&'static str, bool)> {
    let key = KEYS.iter().find(|key| key.name == name)?;
    Some((key.flag, matches!((key.setting)(&mut ProjectRelease::default()), Setting::Switch(_))))
}

impl Setting<'_> {
    /// Lays the same setting of another release over this one: lists are added to, and the rest replaces.
    fn add(self, other: Setting<'_>) {
        fn replace<T: Clone>(own: &mut Option<T>, other: &Option<T>) {
            *own = other.clone().or(own.take());
        }
        match (self, other) {
            (Self::Switch(own), Setting::Switch(other)) => *own |= *other,
            (Self::Text(own), Setting::Text(other)) | (Self::Description(own), Setting::Description(other)) => {
                replace(own, other)
            }
            (Self::KubeVersion(own), Setting::KubeVersion(other)) => replace(own, other),
            (Self::Duration(own), Setting::Duration(other)) => replace(own, other),
            (Self::Count(own), Setting::Count(other)) => replace(own, other),
            (Self::File(own), Setting::File(other)) => replace(own, other),
            (Self::Program(own), Setting::Program(other)) => replace(own, other),
            (Self::Files(own), Setting::Files(other)) | (Self::Schemas(own), Setting::Schemas(other)) => {
                own.extend_from_slice(other)
            }
            (Self::Patches(own), Setting::Patches(other)) => own.extend_from_slice(other),
            (Self::Assignments(own), Setting::Assignments(other))
            | (Self::FileAssignments(own), Setting::FileAssignments(other)) => own.extend_from_slice(other),
            (Self::Apis(own), Setting::Apis(other)) => own.extend(other.iter().cloned()),
            _ => {}
        }
    }
}

/// Lays the command line over a project. `flags` is a release that has nothing but what the command line says.
pub fn add_flags(project: &mut Project, mut flags: ProjectRelease) -> Result<()> {
    let mut for_one = KEYS.iter().filter(|key| key.reach == Reach::One);
    let given = for_one.find(|key| (key.setting)(&mut flags).into_node().is_some()).map(|key| (key.flag, key.name));
    let given = given.or((!flags.spec.values.files.is_empty()).then_some(("--values", "values")));
    let selected = project.selected().count();
    if let Some((flag, key)) = given.filter(|_| selected > 1) {
        let message = format!("{flag} is about one release, and this run has {}", count(selected, "release"));
        let help = format!("choose it with `-l name=NAME`, or write `{key}` in the project");
        return Err(Diagnostic::error(Code::Usage, message).help(help));
    }
    for release in &mut project.releases {
        let is_selected = release.is_selected;
        for key in KEYS.iter().filter(|key| is_selected || key.reach == Reach::All) {
            (key.setting)(release).add((key.setting)(&mut flags));
        }
        release.omits_namespace &= !flags.spec.create_namespace;
        let (spec, given) = (&mut release.spec, &flags.spec);
        if is_selected {
            spec.values.files.clone_from(&given.values.files);
        }
        if release.takes_prereleases {
            spec.source.version.get_or_insert_with(|| SourceOptions::ANY_VERSION.into());
        }
        spec.only_checks = given.only_checks;
        spec.source.built_in = given.source.built_in;
        spec.source.timeout = release.run.timeout.or(given.source.timeout);
        let password = spec.source.password.take().or_else(|| given.source.password.clone());
        spec.source.password = password.filter(|_| spec.source.username.is_some());
    }
    Ok(())
}
