//! Reads what identifies a release, and how it is applied.

use std::time::Duration;

use plimsoll_core::diagnostic::{Result, Severity};
use plimsoll_core::vfs::join_lexically;
use plimsoll_core::yaml::Node;
use plimsoll_source::PostRenderer;

use super::state::HelmfileState;
use super::{HelmfileReader, form, keys, merge};
use crate::project::file::form::kube_version;
use crate::project::{ProjectRelease, RunOptions};

impl HelmfileReader<'_> {
    /// Enough of a release to select it.
    pub fn identify(&self, declared: &Node) -> Result<ProjectRelease> {
        let mut release = ProjectRelease::default();
        release.spec.name =
            form::text(declared, "name")?.ok_or_else(|| form::invalid("the release has no name", declared))?;
        release.spec.namespace = form::text(declared, "namespace")?.or(self.request.namespace.map(String::from));
        release.key = release.spec.name.clone();
        release.span = declared["name"].span.clone();
        release.written.namespace = declared["namespace"].span.clone();
        release.written.package = declared["chart"].span.clone();
        for (key, value) in declared["labels"].fields().filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"))
        {
            release.labels.insert(key.to_string(), form::scalar_text("a label", value)?);
        }
        let chart = form::text(declared, "chart")?.unwrap_or_default();
        release
            .labels
            .extend(chart.rsplit('/').next().filter(|it| !it.is_empty()).map(|it| ("chart".into(), it.into())));
        Ok(release)
    }

    /// Each setting is the release's own, or else that of `helmDefaults`.
    pub fn read_settings(&self, declared: &Node, state: &HelmfileState, release: &mut ProjectRelease) -> Result<()> {
        let owner = |key: &str| if declared[key].is_null() { &state.root["helmDefaults"] } else { declared };
        let switch = |key: &str| form::switch(owner(key), key);
        let is_on = |key: &str| switch(key).map(|it| it.unwrap_or(false));
        let count = |key: &str| form::optional(key, &owner(key)[key], form::count);
        let seconds = |key: &str| count(key).map_err(|error| error.note("a helmfile gives it in seconds"));
        release.run = RunOptions {
            wait: is_on("wait")? || is_on("waitForJobs")?,
            atomic: is_on("atomic")? || is_on("rollbackOnFailure")?,
            reuse_values: is_on("reuseValues")?,
            timeout: seconds("timeout")?
                .filter(|it| *it > 0)
                .map(|it| Duration::from_secs(it.min(u32::MAX as usize) as u64)),
            history_max: count("historyMax")?,
            ..RunOptions::default()
        };
        // `helmfile template` prints no Namespace.
        release.omits_namespace = true;
        let spec = &mut release.spec;
        spec.create_namespace = switch("createNamespace")?.unwrap_or(true);
        spec.skip_crds = is_on("skipCRDs")?;
        spec.source.insecure_skip_tls_verify = is_on("insecureSkipTLSVerify")?;
        spec.source.plain_http = is_on("plainHttp")?;

        let own_or_file = |key: &str| if merge::is_unset(&declared[key]) { &state.root } else { declared };
        let version = Some(&own_or_file("kubeVersion")["kubeVersion"]).filter(|it| !merge::is_unset(it));
        spec.offline_capabilities.version = version.map(|it| kube_version("kubeVersion", it)).transpose()?;
        let apis = form::texts(own_or_file("apiVersions"), "apiVersions")?;
        spec.offline_capabilities.api_versions = apis.into_iter().filter(|it| !it.is_empty()).map(Into::into).collect();

        // It is only for the objects that name no namespace, and those get the release's.
        if form::text(declared, "forceNamespace")?.is_some_and(|forced| spec.namespace != Some(forced)) {
            let (what, span) =
                ("a `forceNamespace` that is not the release's namespace", declared["forceNamespace"].span());
            return Err(keys::not_read(Severity::Error, what, span).help("set the namespace with `jsonPatches`"));
        }
        if let Some(mut program) = form::text(owner("postRenderer"), "postRenderer")? {
            let span = owner("postRenderer")["postRenderer"].span();
            self.tools.permit(super::POST_RENDERER).map_err(|error| error.at(span))?;
            if program.contains('/') {
                // A path must keep a slash, or it would be looked for on PATH.
                program =
                    std::path::Path::new(".").join(join_lexically(&state.directory, &program)).display().to_string();
            }
            let args = form::texts(owner("postRendererArgs"), "postRendererArgs")?;
            spec.post_renderer = Some(PostRenderer { program, args });
        }
        Ok(())
    }
}
