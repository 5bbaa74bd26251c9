//! Works out where a release's chart is, from `chart`, `repositories` and Helmfile's lock.

use std::path::Path;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity};
use plimsoll_core::go::semver::satisfies;
use plimsoll_core::vfs::{Vfs, join_lexically};
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_source::RemotePackage;

use super::state::HelmfileState;
use super::{HelmfileReader, files, form, keys};
use crate::pipeline::{AddedDependency, ReleaseSpec};

impl HelmfileReader<'_> {
    /// `states` are all the helmfiles, since a repository that one adds is there for the others too.
    pub fn locate_chart(
        &self,
        release: &Node,
        state: &HelmfileState,
        states: &[HelmfileState],
        spec: &mut ReleaseSpec,
        found: &mut Diagnostics,
    ) -> Result<()> {
        let chart = form::text(release, "chart")?.ok_or_else(|| form::invalid("the release has no chart", release))?;
        let (vfs, local) = (self.tools.vfs, join_lexically(&state.directory, &chart));
        spec.source.version = form::text(release, "version")?;
        let (alias, name) = chart.split_once('/').unwrap_or((".", chart.as_str()));
        let needs_chart = self.request.command != "project";
        if vfs.exists(&local) || alias.is_empty() || alias.starts_with('.') {
            spec.package = local.display().to_string();
            spec.source.builds_dependencies = true;
            return if needs_chart { refuse_unrendered(vfs, &local, &release["chart"]) } else { Ok(()) };
        }
        if let Some(address) = chart.strip_prefix("git::") {
            spec.package = git_reference(address);
            return Ok(());
        }
        if chart.contains("::") {
            let error = keys::not_read(Severity::Error, "this kind of address", release["chart"].span());
            return Err(error.help("name a path, a chart in a repository, oci://… or git::…"));
        }
        spec.package = chart.clone();
        let declared = [state].into_iter().chain(states).find_map(|owner| {
            let mut repositories = owner.root["repositories"].items().iter();
            Some((repositories.rfind(|it| it["name"].as_str() == Some(alias))?, owner))
        });
        if let Some((repository, owner)) = declared {
            self.use_repository(repository, &owner.directory, name, spec, found)?;
            if let Some(locked) = locked_version(vfs, state, name, spec.source.version.as_deref())? {
                spec.source.version = Some(locked);
            }
        } else if needs_chart && RemotePackage::of(vfs, &chart, &spec.source).is_none() && !chart.contains(':') {
            let repositories = states.iter().flat_map(|owner| owner.root["repositories"].items());
            let names = repositories.filter_map(|it| it["name"].as_str());
            let message = format!("there is no repository `{alias}`, and no directory {}", local.display());
            let error = Diagnostic::error(Code::PackageNotFound, message).at(release["chart"].span());
            return Err(error.help("declare it under `repositories`").guess(alias, names));
        }
        if form::switch(release, "devel")?.or(form::switch(&state.root["helmDefaults"], "devel")?) == Some(true) {
            spec.source.version.get_or_insert_with(|| plimsoll_source::SourceOptions::ANY_VERSION.into());
        }
        Ok(())
    }

    /// The charts under the release's `dependencies`.
    pub fn locate_dependencies(
        &self,
        release: &Node,
        state: &HelmfileState,
        states: &[HelmfileState],
        found: &mut Diagnostics,
    ) -> Result<Vec<AddedDependency>> {
        let locate = |entry: &Node| {
            let mut spec = ReleaseSpec::default();
            keys::DEPENDENCY.check(entry, found)?;
            self.locate_chart(entry, state, states, &mut spec, found)?;
            let (alias, span) = (form::text(entry, "alias")?.unwrap_or_default(), entry["chart"].span.clone());
            Ok(AddedDependency { package: spec.package, source: spec.source, alias, span })
        };
        form::list("dependencies", &release["dependencies"])?.iter().map(locate).collect()
    }

    fn use_repository(
        &self,
        repository: &Node,
        directory: &Path,
        chart: &str,
        spec: &mut ReleaseSpec,
        found: &mut Diagnostics,
    ) -> Result<()> {
        let mut repository = repository.clone();
        self.tools.fetch_all(&mut repository, directory, found);
        let url =
            form::text(&repository, "url")?.ok_or_else(|| form::invalid("the repository has no url", &repository))?;
        let switch = |key: &str| form::switch(&repository, key).map(|it| it.unwrap_or(false));
        let file = |key: &str| form::text(&repository, key).map(|it| it.map(|path| join_lexically(directory, path)));
        let source = &mut spec.source;
        if switch("oci")? || url.starts_with("oci://") {
            spec.package = format!("oci://{}/{chart}", url.trim_start_matches("oci://").trim_end_matches('/'));
        } else if url.starts_with("http://") || url.starts_with("https://") {
            (spec.package, source.repo) = (chart.into(), Some(url));
        } else {
            let error =
                keys::not_read(Severity::Error, "a repository that needs a Helm plugin", repository["url"].span());
            return Err(error.help("name an https:// or oci:// address, or the chart itself as git::…"));
        }
        // Helmfile also takes a login from NAME_USERNAME and NAME_PASSWORD.
        let prefix = form::text(&repository, "name")?.unwrap_or_default().to_uppercase().replace('-', "_");
        let variable = |suffix: &str| std::env::var(format!("{prefix}_{suffix}")).ok().filter(|it| !it.is_empty());
        source.username = form::text(&repository, "username")?.or_else(|| variable("USERNAME"));
        source.password = form::text(&repository, "password")?.or_else(|| variable("PASSWORD")).map(Into::into);
        (source.ca_file, source.cert_file, source.key_file) = (file("caFile")?, file("certFile")?, file("keyFile")?);
        source.pass_credentials = switch("passCredentials")?;
        source.insecure_skip_tls_verify |= switch("skipTLSVerify")?;
        source.plain_http |= switch("plainHttp")?;
        Ok(())
    }
}

/// Helmfile makes a chart of any directory. We take only its plain manifests, and must not drop the rest unsaid.
fn refuse_unrendered(vfs: &dyn Vfs, directory: &Path, written: &Node) -> Result<()> {
    let has = |pattern: &str| files::glob(vfs, directory, pattern).is_ok_and(|paths| !paths.is_empty());
    let (what, help) = if !vfs.is_directory(directory) || has("Chart.yaml") || has("package.yaml") {
        return Ok(());
    } else if has("kustomization.y*ml") || has("Kustomization") {
        ("a Kustomize directory as a chart", "save the output of `kustomize build`, and name that file")
    } else if ["*.gotmpl", "*/*.gotmpl", "*/*/*.gotmpl"].into_iter().any(has) {
        ("`.gotmpl` files among plain manifests", "make the directory a chart")
    } else {
        return Ok(());
    };
    Err(keys::not_read(Severity::Error, what, written.span()).help(help))
}

/// `URL@PATH?ref=REF` or `URL//PATH?ref=REF`, as we write it.
fn git_reference(address: &str) -> String {
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let revision = query.split('&').find_map(|pair| pair.strip_prefix("ref=")).unwrap_or_default();
    let host = address.find("://").map_or(0, |at| at + "://".len());
    let (start, rest) = address.split_at(address[host..].find('/').map_or(address.len(), |at| host + at));
    let (repository, path) = rest.split_once('@').or_else(|| rest.split_once("//")).unwrap_or((rest, ""));
    match (revision, path.trim_matches('/')) {
        ("", "") => format!("git+{start}{repository}"),
        (_, "") => format!("git+{start}{repository}#{revision}"),
        (_, path) => format!("git+{start}{repository}#{revision}:{path}"),
    }
}

/// The version in the file that `helmfile deps` wrote, if it is in range.
fn locked_version(vfs: &dyn Vfs, state: &HelmfileState, chart: &str, range: Option<&str>) -> Result<Option<String>> {
    let name = state.path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.trim_end_matches(".gotmpl").trim_end_matches(".yaml").trim_end_matches(".yml");
    let name = form::text(&state.root, "lockFilePath")?.unwrap_or_else(|| format!("{stem}.lock"));
    let path = join_lexically(&state.directory, name);
    if !vfs.is_file(&path) {
        return Ok(None);
    }
    let lock = yaml::read_first(&vfs.source(&path)?, Dialect::Values)?;
    let entries = lock["dependencies"].items().iter().filter(|entry| entry["name"].as_str() == Some(chart));
    let mut versions = entries.filter_map(|entry| form::text(entry, "version").ok()?);
    Ok(versions.find(|version| range.is_none_or(|range| satisfies(version, range))))
}
