//! Whether the server serves each object's `apiVersion` and `kind` at all.

use std::collections::HashMap;

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Path, Rewrite, Severity, count, did_you_mean, nearest};
use plimsoll_core::object::{KubeVersion, Object, is_built_in_group, split_api_version};

use super::catalog::{Catalog, SchemaCoverage};
use crate::schema::Crd;
use crate::schema::builtin::BuiltIn;

/// API versions from before our schemas, with the minor version that removed the last of their kinds, or the one
/// kind named.
const REMOVED: [(&str, Option<&str>, u32); 24] = [
    ("admissionregistration.k8s.io/v1beta1", Some("MutatingWebhookConfiguration"), 22),
    ("admissionregistration.k8s.io/v1beta1", Some("ValidatingWebhookConfiguration"), 22),
    ("apiextensions.k8s.io/v1beta1", None, 22),
    ("apiregistration.k8s.io/v1beta1", None, 22),
    ("apps/v1beta1", None, 16),
    ("apps/v1beta2", None, 16),
    ("authentication.k8s.io/v1beta1", Some("TokenReview"), 22),
    ("authorization.k8s.io/v1beta1", None, 22),
    ("autoscaling/v2beta1", None, 25),
    ("batch/v1beta1", None, 25),
    ("batch/v2alpha1", None, 21),
    ("certificates.k8s.io/v1beta1", Some("CertificateSigningRequest"), 22),
    ("coordination.k8s.io/v1beta1", Some("Lease"), 22),
    ("discovery.k8s.io/v1beta1", None, 25),
    ("events.k8s.io/v1beta1", None, 25),
    ("extensions/v1beta1", Some("Ingress"), 22),
    ("extensions/v1beta1", None, 16),
    ("networking.k8s.io/v1beta1", Some("Ingress"), 22),
    ("networking.k8s.io/v1beta1", Some("IngressClass"), 22),
    ("node.k8s.io/v1beta1", None, 25),
    ("policy/v1beta1", None, 25),
    ("rbac.authorization.k8s.io/v1beta1", None, 22),
    ("scheduling.k8s.io/v1beta1", Some("PriorityClass"), 22),
    ("storage.k8s.io/v1beta1", None, 22),
];

/// An error is reported for each object, and a warning once for each kind.
pub fn check(objects: &[Object], catalog: &Catalog) -> Vec<Diagnostic> {
    let mut positions = HashMap::new();
    let mut kinds: Vec<Vec<&Object>> = Vec::new();
    for object in objects {
        let position = *positions.entry((object.api_version(), object.kind())).or_insert(kinds.len());
        match kinds.get_mut(position) {
            Some(same) => same.push(object),
            None => kinds.push(vec![object]),
        }
    }
    let mut found = Vec::new();
    for same in kinds {
        let Some(verdict) = check_served(same[0], catalog) else { continue };
        if verdict.is_error() {
            found.extend(same.into_iter().map(|object| super::attach_object(object, verdict.clone())));
        } else {
            let others =
                (same.len() > 1).then(|| format!("the same goes for {}", count(same.len() - 1, "other object")));
            found.push(super::attach_object(same[0], others.into_iter().fold(verdict, Diagnostic::note)));
        }
    }
    found
}

impl Catalog {
    /// An error for each object whose version of a built-in kind the server has no more, or not yet.
    pub fn unserved(&self, objects: &[Object]) -> Vec<Diagnostic> {
        let mut found = check(objects, self);
        found.retain(|diagnostic| matches!(diagnostic.code, Code::RemovedApi | Code::UnservedVersion));
        found
    }
}

fn check_served(object: &Object, catalog: &Catalog) -> Option<Diagnostic> {
    let (api_version, kind) = (object.api_version(), object.kind());
    let of_version = |diagnostic: Diagnostic| diagnostic.field(Path::parse("apiVersion"));
    if let Some(crd) = catalog.crd(object.group(), kind) {
        return custom_version(crd, object.version()).map(of_version);
    }
    let target = catalog.version().minor;
    let removal =
        |minor, tense| format!("{api_version} {kind} {tense} removed in Kubernetes {}", KubeVersion::minor(minor));
    let removed =
        |minor| Diagnostic::error(Code::RemovedApi, removal(minor, "was")).advise(replacement(object, catalog));
    if let Some(known) = BuiltIn::find(api_version, kind) {
        let (first, last) = (*known.served.start(), *known.served.end());
        return Some(of_version(match last.checked_add(1) {
            _ if target < first && catalog.version_serving(known).is_none() => {
                let message = format!("{api_version} {kind} needs Kubernetes {} or later", KubeVersion::minor(first));
                Diagnostic::error(Code::UnservedVersion, message).advise(replacement(object, catalog))
            }
            Some(gone) if target >= gone => removed(gone),
            Some(gone) => Diagnostic::warning(Code::DeprecatedApi, removal(gone, "is")),
            None => return None,
        }));
    }
    let mut removals =
        REMOVED.iter().filter(|(version, only, _)| *version == api_version && only.is_none_or(|only| only == kind));
    Some(removals.next().map_or_else(|| unknown(object, catalog), |(.., minor)| of_version(removed(*minor))))
}

fn custom_version(crd: &Crd, name: &str) -> Option<Diagnostic> {
    if let Some(version) = crd.version(name).filter(|version| version.served) {
        return version.deprecation.as_ref().map(|warning| Diagnostic::warning(Code::DeprecatedApi, warning.as_str()));
    }
    let served: Vec<_> = crd.served_versions().map(|version| format!("{}/{}", crd.group, version.name)).collect();
    let help = (!served.is_empty()).then(|| format!("use {}", served.join(" or ")));
    Some(
        Diagnostic::error(Code::UnservedVersion, format!("the CRD {} does not serve {name}", crd.name))
            .maybe_help(help)
            .correct(crd.served_versions().map(|version| Rewrite::name(name, &version.name).guess())),
    )
}

fn served_in(catalog: &Catalog) -> impl Iterator<Item = &'static BuiltIn> + Clone {
    let minor = catalog.version().minor;
    BuiltIn::all().iter().filter(move |known| known.served.contains(&minor))
}

/// The most stable, and then the newest, version of a built-in kind.
fn best_version(kind: &str, catalog: &Catalog) -> Option<&'static str> {
    let versions = served_in(catalog).filter(|known| known.kind == kind).map(|known| known.api_version);
    versions.max_by_key(|version| (!version.contains("alpha"), !version.contains("beta"), *version))
}

fn replacement(object: &Object, catalog: &Catalog) -> Advice {
    let kind = object.kind();
    match best_version(kind, catalog) {
        Some(version) => Advice::new(
            format!("use {version}; its fields may differ"),
            [Rewrite::name(object.api_version(), version).guess()],
        ),
        None if kind == "PodSecurityPolicy" => "remove it, and label namespaces for Pod Security admission".into(),
        None => format!("Kubernetes {} has no version of this kind", catalog.version()).into(),
    }
}

fn unknown(object: &Object, catalog: &Catalog) -> Diagnostic {
    let (api_version, group, kind) = (object.api_version(), object.group(), object.kind());
    let siblings = catalog.crds().filter(|crd| crd.group == group).map(|crd| crd.kind.as_str());
    let built_in_siblings = served_in(catalog).filter(|known| split_api_version(known.api_version).0 == group);
    let near = nearest(kind, siblings.chain(built_in_siblings.map(|known| known.kind)));
    let meant = near.first().copied();
    let elsewhere = best_version(kind, catalog);

    // Among custom kinds, a near name is no proof of a typo: TCPRoute and TLSRoute both exist.
    let is_built_in = is_built_in_group(group);
    let is_typo = meant.is_some_and(|meant| is_built_in || meant.eq_ignore_ascii_case(kind));
    if is_typo || (is_built_in && elsewhere.is_some()) {
        let is_new_version = elsewhere.is_some_and(|known| split_api_version(known).0 == group && known < api_version);
        let is_uncertain = match catalog.schema_coverage() {
            SchemaCoverage::Complete => false,
            SchemaCoverage::Assumed => is_new_version,
            SchemaCoverage::Outdated => is_new_version || elsewhere.is_none(),
        };
        let severity = if is_uncertain { Severity::Warning } else { Severity::Error };
        let unknown = Diagnostic::new(severity, Code::UnknownKind, format!("{api_version} has no kind {kind}"));
        return match elsewhere.filter(|_| is_built_in) {
            Some(version) => {
                let is_only = served_in(catalog).filter(|known| known.kind == kind).count() == 1;
                let correction = Rewrite::name(api_version, version).sure_if(is_only && !is_uncertain);
                let unknown = unknown.help(format!("write `apiVersion: {version}`")).correct([correction]);
                unknown.field(Path::parse("apiVersion"))
            }
            None if is_uncertain => unknown.guess(kind, near).field(Path::parse("kind")),
            None => unknown.suggest(kind, near).field(Path::parse("kind")),
        };
    }
    let same_kind = catalog.crds().filter(|crd| crd.kind == kind).map(|crd| crd.group.as_str());
    let help = did_you_mean(group, same_kind);
    Diagnostic::warning(
        Code::NoSchema,
        format!("no schema is known for {api_version} {kind}, so only metadata was checked"),
    )
    .help(help.unwrap_or_else(|| "pass its CRD with --schemas".into()))
    .guess(kind, near)
    .field(Path::parse("kind"))
}
