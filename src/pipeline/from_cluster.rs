//! `init --project --from-cluster`: the files of a project that describes the releases which a cluster has.

mod values;

use std::collections::BTreeMap;
use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use plimsoll_core::yaml::{Map, Node, to_yaml};
use plimsoll_deploy::Preview;
use plimsoll_deploy::release::{PackageOrigin, Record, ReleaseId, Revision, StoredManifests, helm};
use values::SortedValues;

use crate::project::file::FILE_NAME;

pub struct ProjectFromCluster {
    /// The project file comes last.
    pub files: Vec<NewFile>,
    pub releases: usize,
    /// Helm still manages one, so the first apply needs `--adopt`.
    pub needs_adopt: bool,
}

pub struct NewFile {
    /// From the project's directory.
    pub path: String,
    pub text: String,
    pub holds_secrets: bool,
}

/// What is kept of a release's current revision.
struct Installed {
    /// As `history` shows it: the name and the version.
    package: String,
    origin: PackageOrigin,
    /// `None` if the revision is from before values were recorded.
    values: Option<SortedValues>,
}

/// Reads the releases of one namespace or of all. `directory` is where the project will be.
pub fn read(
    cluster: &Preview,
    namespace: Option<&str>,
    name: &str,
    directory: &Path,
    warnings: &mut Diagnostics,
) -> Result<ProjectFromCluster> {
    let (helms, ours) = (helm::list(cluster, namespace)?, Record::list(cluster, namespace, warnings)?);
    let ours = Vec::from_iter(ours.into_iter().filter(|summary| !summary.is_deleting).map(|summary| summary.release));
    let from_helm = cluster.try_each(&helms, |it| readable(it.current_revision(cluster).and_then(Installed::of)))?;
    let from_us = cluster.try_each(&ours, |it| readable(current_revision(cluster, it).and_then(Installed::of)))?;
    let mut installed = BTreeMap::new();
    for (release, found) in helms.iter().map(|it| it.id()).zip(from_helm).chain(ours.iter().zip(from_us)) {
        installed.extend(warnings.accept(found).flatten().map(|found| (release, found)));
    }
    if installed.is_empty() {
        let place = namespace.map_or("the cluster".into(), |name| format!("the namespace {name}"));
        let error = Diagnostic::error(Code::UnknownRelease, format!("{place} has no release of Helm or plimsoll"));
        return Err(error.help("check the context and the namespace, or leave --from-cluster out"));
    }

    let mut namesakes = BTreeMap::<_, usize>::new();
    installed.keys().for_each(|release| *namesakes.entry(&release.name).or_default() += 1);
    let (mut files, mut entries) = (Vec::new(), String::new());
    for (release, installed) in &installed {
        let is_unique = namesakes.get(&release.name) == Some(&1);
        let key = if is_unique { release.name.to_string() } else { release.to_string() };
        let (mut entry, mut gaps) = (Map::new(), Vec::new());
        if !is_unique {
            entry.insert("name", release.name.clone());
        }
        entry.insert("namespace", release.namespace.clone());
        gaps.extend(installed.add_source(release, directory, &mut entry));
        installed.add_values(release, &key, &mut entry, &mut files, &mut gaps);
        let comments = gaps.iter().filter_map(|gap| gap.help.as_ref()).map(|help| format!("# TODO: {help}\n"));
        let text = String::from_iter(comments) + &to_yaml(&Node::map([(key, entry)]));
        entries.extend(text.lines().map(|line| format!("  {line}\n")));
        warnings.extend(gaps);
    }
    let head = to_yaml(&Node::map([("apiVersion", "plimsoll/v1"), ("kind", "Project"), ("name", name)]));
    files.push(NewFile { path: FILE_NAME.into(), text: format!("{head}releases:\n{entries}"), holds_secrets: false });
    Ok(ProjectFromCluster { files, releases: installed.len(), needs_adopt: !helms.is_empty() })
}

fn current_revision(cluster: &Preview, release: &ReleaseId) -> Result<Option<(Revision, StoredManifests)>> {
    let record = Record::load(cluster, release)?;
    record.current_revision().map(|it| Ok((it.clone(), record.manifests(cluster, it)?))).transpose()
}

/// One damaged record is a warning, and does not hide the other releases.
fn readable<T>(read: Result<T>) -> Result<Result<T>> {
    match read {
        Err(mut damage) if damage.code == Code::RecordDamaged => {
            (damage.severity, damage.help) =
                (Severity::Warning, Some("add that release to the project yourself".into()));
            Ok(Err(damage))
        }
        read => read.map(Ok),
    }
}

impl Installed {
    fn of(current: Option<(Revision, StoredManifests)>) -> Result<Option<Self>> {
        let Some((revision, StoredManifests { details, objects, .. })) = current else { return Ok(None) };
        let values = details.as_ref().map(|details| SortedValues::of(details, &objects)).transpose()?;
        Ok(Some(Self { package: revision.package, origin: details.map(|it| it.origin).unwrap_or_default(), values }))
    }

    /// Returns a warning if the entry will not load as it is.
    fn add_source(&self, release: &ReleaseId, directory: &Path, entry: &mut Map) -> Option<Diagnostic> {
        let version = self.origin.version.as_deref();
        let unknown = |message: String, help: &str| Some(Diagnostic::warning(Code::UnknownSource, message).help(help));
        let Some(source) = self.origin.source.as_deref().filter(|source| !matches!(*source, "-" | "<stdin>")) else {
            let name = version.and_then(|version| self.package.strip_suffix(version)?.strip_suffix('-'));
            entry.insert("package", name.unwrap_or(&self.package));
            version.into_iter().for_each(|version| entry.insert("version", version));
            let message = format!("the record of {release} does not say where {} came from", self.package);
            return unknown(message, "add its `repo`, or make its `package` an oci:// reference or a path");
        };
        let (parent, last) = source.rsplit_once('/').unwrap_or(("", source));
        let is_in_repository =
            source.starts_with("http") && version.is_some_and(|it| self.package == format!("{last}-{it}"));
        let is_local = !super::is_reference(source);
        entry.insert("package", if is_in_repository && !is_local { last } else { source });
        if is_in_repository && !is_local {
            entry.insert("repo", parent);
        }
        if !is_local && (is_in_repository || (source.starts_with("oci://") && !last.contains([':', '@']))) {
            version.into_iter().for_each(|version| entry.insert("version", version));
        }
        if is_local && !directory.join(source).exists() {
            let message = format!("{release} was applied from the path {source}, which the project's directory lacks");
            return unknown(message, "correct its `package`");
        }
        None
    }

    fn add_values(
        &self,
        release: &ReleaseId,
        key: &str,
        entry: &mut Map,
        files: &mut Vec<NewFile>,
        gaps: &mut Vec<Diagnostic>,
    ) {
        let Some(SortedValues { plain, secret, encrypted }) = &self.values else {
            let message = format!("an earlier version of plimsoll applied {release}, and did not record its values");
            return gaps.push(Diagnostic::warning(Code::NotRecorded, message).help("add its `values`"));
        };
        // No release has `_` in its name, so this is not the file of another.
        let path = |ending: &str| format!("values/{}{ending}.yaml", key.replace('/', "_"));
        let mut paths = Vec::new();
        for (values, path, holds_secrets) in [(plain, path(""), false), (secret, path("_secrets"), true)] {
            if values.fields().next().is_none() {
                continue;
            }
            if holds_secrets {
                let message = format!("{path} holds values that may be in the Secrets of {release}");
                let help = format!("encrypt {path} with sops before you commit it");
                gaps.push(Diagnostic::warning(Code::PlainSecret, message).help(help));
            }
            paths.push(Node::from(path.as_str()));
            files.push(NewFile { path, text: to_yaml(values), holds_secrets });
        }
        // The file is listed although it is missing, so that no apply runs without those values.
        if let Some(first) = encrypted.first() {
            let message = format!("{release} has values from an encrypted file, which are not written out");
            let help = format!("copy that file to {}", path(".sops"));
            gaps.push(
                Diagnostic::warning(Code::UnknownSource, message).note(format!("the first is {first}")).help(help),
            );
            paths.push(path(".sops").into());
        }
        if !paths.is_empty() {
            entry.insert("values", paths);
        }
    }
}
