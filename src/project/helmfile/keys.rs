//! Helmfile's keys: those that we read, and those that we name because we do not.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, Span};
use plimsoll_core::yaml::Node;

use super::{form, merge};

/// The keys of one kind of map. Each list is words with spaces between them.
pub struct HelmfileKeys {
    noun: &'static str,
    read: &'static [&'static str],
    /// They tune Helm or Helmfile themselves, and change nothing that is applied.
    harmless: &'static [&'static str],
    /// They change how a release is applied.
    skipped: &'static [&'static str],
    /// They change the objects.
    refused: &'static str,
}

/// What a release shares with `helmDefaults`.
const SHARED_READ: &str = "kubeContext devel wait waitForJobs timeout atomic rollbackOnFailure historyMax \
    createNamespace reuseValues postRenderer postRendererArgs insecureSkipTLSVerify plainHttp skipDeps skipRefresh \
    disableValidation";
const SHARED_HARMLESS: &str = "waitRetries disableOpenAPIValidation suppressOutputLineRegex \
    disableAutoDetectedKubeVersionForDiff deleteWait deleteTimeout syncReleaseLabels trackMode helmStuckGrace \
    serverSide keyring tls tlsCACert tlsCert tlsKey tillerless tillerNamespace";
const SHARED_SKIPPED: &str =
    "verify enableDNS skipSchemaValidation recreatePods force cleanupOnFail forceConflicts cascade takeOwnership";

pub const FILE: HelmfileKeys = HelmfileKeys {
    noun: "a helmfile",
    read: &["releases environments values bases helmfiles helmDefaults templates defaultInherit repositories \
        commonLabels kubeContext namespace chart apiVersions kubeVersion hooks missingFileHandler lockFilePath"],
    harmless: &["helmBinary kustomizeBinary missingFileHandlerConfig llm filepath renderedvalues"],
    skipped: &[],
    refused: "charts context",
};

pub const DEFAULTS: HelmfileKeys = HelmfileKeys {
    noun: "helmDefaults",
    read: &[SHARED_READ, "skipCRDs args syncArgs templateArgs"],
    harmless: &[SHARED_HARMLESS, "diffArgs"],
    skipped: &[SHARED_SKIPPED],
    refused: "",
};

pub const RELEASE: HelmfileKeys = HelmfileKeys {
    noun: "a release",
    read: &[
        SHARED_READ,
        "name namespace chart version labels needs installed condition inherit hooks values secrets set setString \
         valuesTemplate setTemplate installedTemplate waitTemplate conditionTemplate valuesPathPrefix \
         missingFileHandler apiVersions kubeVersion jsonPatches strategicMergePatches transformers dependencies forceNamespace \
         disableValidationOnInstall",
    ],
    harmless: &[
        SHARED_HARMLESS,
        "description missingFileHandlerConfig unitTests suppressDiff forceGoGetter \
         trackTimeout trackLogs trackFailedLogs trackKinds skipKinds trackResources trackFailOnError kubedogQPS \
         kubedogBurst",
    ],
    skipped: &[SHARED_SKIPPED, "verifyTemplate updateStrategy adopt"],
    refused: "env directory chartPath",
};

pub const ENVIRONMENT: HelmfileKeys = HelmfileKeys {
    noun: "an environment",
    read: &["values secrets kubeContext missingFileHandler mergeStrategy"],
    harmless: &["missingFileHandlerConfig"],
    skipped: &[],
    refused: "",
};

pub const REPOSITORY: HelmfileKeys = HelmfileKeys {
    noun: "a repository",
    read: &["name url oci username password passCredentials caFile certFile keyFile skipTLSVerify plainHttp"],
    harmless: &["keyring"],
    skipped: &["verify registryConfig managed"],
    refused: "",
};

pub const NESTED: HelmfileKeys = HelmfileKeys {
    refused: "inherits",
    ..HelmfileKeys::only("an item of helmfiles", &["path values selectors selectorsInherited"])
};
pub const HOOK: HelmfileKeys = HelmfileKeys::only("a hook", &["name events command args showlogs kubectlApply"]);
pub const DEPENDENCY: HelmfileKeys = HelmfileKeys::only("an item of dependencies", &["chart version alias"]);
pub const INHERIT: HelmfileKeys = HelmfileKeys::only("an item of inherit", &["template except"]);
pub const SET: HelmfileKeys = HelmfileKeys::only("an item of set", &["name value values file"]);

impl HelmfileKeys {
    const fn only(noun: &'static str, read: &'static [&'static str]) -> Self {
        Self { noun, read, harmless: &[], skipped: &[], refused: "" }
    }

    /// Refuses the keys that Helmfile does not have, and names those that are set but that we do not read.
    pub fn check(&self, node: &Node, found: &mut Diagnostics) -> Result<()> {
        form::map(self.noun, node)?;
        let words = |lists: &'static [&'static str]| lists.iter().copied().flat_map(str::split_whitespace);
        for (key, value) in node.fields() {
            let (key, span) = (key.as_str(), node.key_span(key));
            let severity = match key {
                _ if words(self.read).any(|it| it == key) => continue,
                _ if words(self.harmless).any(|it| it == key) => Severity::Note,
                _ if words(self.skipped).any(|it| it == key) => Severity::Warning,
                _ if self.refused.split_whitespace().any(|it| it == key) => Severity::Error,
                _ => {
                    let known = words(self.read).chain(words(self.harmless)).chain(words(self.skipped));
                    let error = Diagnostic::error(Code::ProjectFile, format!("`{key}` is not a key of {}", self.noun));
                    found.push(error.at(span).suggest(key, known));
                    continue;
                }
            };
            if !merge::is_unset(value) {
                found.push(not_read(severity, &format!("`{key}`"), span).help(advice(key, severity)));
            }
        }
        Ok(())
    }
}

/// The keys that we read in the map that these keys lead to, with no indexes among them.
pub fn keys_below(path: &[&str]) -> impl Iterator<Item = &'static str> + use<> {
    let read = match path {
        [] => FILE.read,
        ["helmDefaults"] => DEFAULTS.read,
        ["releases"] | ["templates", _] => RELEASE.read,
        ["environments", _] => ENVIRONMENT.read,
        ["repositories"] => REPOSITORY.read,
        ["helmfiles"] => NESTED.read,
        ["hooks"] | ["releases", "hooks"] => HOOK.read,
        ["releases", "inherit"] => INHERIT.read,
        ["releases", "set" | "setString"] => SET.read,
        _ => &[],
    };
    read.iter().copied().flat_map(str::split_whitespace)
}

fn advice(key: &str, severity: Severity) -> &'static str {
    match (key, severity) {
        ("force" | "updateStrategy", _) => "pass --recreate for the object that needs it",
        ("adopt" | "takeOwnership", _) => "pass --adopt",
        ("forceConflicts", _) => "pass --force-conflicts",
        (_, Severity::Note) => "it changes nothing that is applied",
        (_, Severity::Warning) => "the run goes on without it",
        (_, Severity::Error) => "the objects would differ from Helmfile's, so say it in another way",
    }
}

pub fn not_read(severity: Severity, feature: &str, span: Option<&Span>) -> Diagnostic {
    Diagnostic::new(severity, Code::NotRead, format!("plimsoll does not read {feature} in a helmfile")).at(span)
}

/// A base or a template is read for each of its users, but a mistake in it is one mistake. A key that we go on without
/// is named once, however often it is written.
pub fn without_repeats(found: Diagnostics) -> Diagnostics {
    let mut seen = HashSet::new();
    let is_new = |it: &Diagnostic| {
        let span = it.span.as_ref().filter(|_| it.is_error() || it.code != Code::NotRead);
        seen.insert((it.message.clone(), span.map(|span| span.written().to_string())))
    };
    found.into_iter().filter(is_new).collect()
}
