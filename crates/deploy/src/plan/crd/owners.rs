//! Who else has a say in a CRD: other releases, and controllers.

use std::collections::BTreeSet;

use plimsoll_check::schema::{Aspect, Comparison, compare};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, count};
use plimsoll_core::object::Object;

use super::CrdContext;
use crate::plan::Manager;
use crate::release::helm;

/// The annotation that lists the releases that use a CRD, as `NAMESPACE/NAME,NAMESPACE/NAME`.
pub const RELEASES: &str = "plimsoll/releases";

/// How many changes a diagnostic spells out.
const LISTED: usize = 5;

/// Each controller, with the prefixes of its labels and annotations, and its field managers.
const CONTROLLERS: [(&str, &[&str], &[&str]); 4] = [
    (
        "OLM",
        &[
            "olm.managed",
            "olm.owner",
            "olm.operatorframework.io/",
            "operators.coreos.com/",
            "operatorframework.io/installed-alongside",
        ],
        &["catalog", "olm"],
    ),
    (
        "Argo CD",
        &["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"],
        &["argocd-controller", "argocd-application-controller"],
    ),
    (
        "Flux",
        &["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"],
        &["kustomize-controller", "helm-controller"],
    ),
    ("OpenShift", &[], &["cluster-version-operator"]),
];

pub fn releases(crd: &Object) -> impl Iterator<Item = &str> {
    crd.annotation(RELEASES).unwrap_or_default().split(',').map(str::trim).filter(|release| !release.is_empty())
}

/// The value of [`RELEASES`].
pub(super) fn listed<'a>(releases: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(releases)).join(",")
}

/// The releases other than `release` that use the CRD, Helm's included.
pub(super) fn other_releases(crd: &Object, release: &str) -> Vec<String> {
    let all = releases(crd).map(String::from).chain(helm::owner(crd).map(|release| release.to_string()));
    Vec::from_iter(all.filter(|other| other != release).collect::<BTreeSet<_>>())
}

/// The controller that would put the CRD back if we changed it. Marks that the manifest itself carries do not count.
pub(super) fn controller(live: &Object, desired: &Object) -> Option<String> {
    let marked = |prefixes: &[&str]| {
        ["labels", "annotations"].into_iter().any(|section| {
            let mut keys = live.metadata()[section].fields().map(|(key, _)| key);
            keys.any(|key| {
                prefixes.iter().any(|prefix| key.starts_with(prefix)) && desired.metadata()[section].get(key).is_none()
            })
        })
    };
    let writers: Vec<_> = Manager::of(live, &Path::parse("spec.versions")).iter().map(Manager::name).collect();
    let known = CONTROLLERS
        .iter()
        .find(|(_, marks, managers)| marked(marks) || managers.iter().any(|name| writers.contains(name)));
    known.map(|(name, ..)| (*name).into()).or_else(|| {
        let owner = live.metadata()["ownerReferences"]
            .items()
            .iter()
            .find(|owner| owner["controller"].as_bool() == Some(true))?;
        Some(format!("{} {}", owner["kind"].as_str()?, owner["name"].as_str()?))
    })
}

/// Says that a managed CRD is left as it is, if that makes a difference.
pub(super) fn left_alone(live: &Object, desired: &Object, controller: &str) -> Option<Diagnostic> {
    let changes = compare(live, desired).changes;
    let changes: Vec<_> =
        changes.iter().filter(|change| change.aspect != Aspect::Other).map(ToString::to_string).collect();
    changes.first()?;
    let warning = Diagnostic::warning(Code::CrdManaged, format!("{controller} manages it, so it is left as it is"))
        .help(format!("upgrade it through {controller}; --skip-crds leaves CRDs out without this warning"));
    Some(super::blame(desired, with_changes(warning, "not applied", &changes)))
}

/// The loss, if the change takes away what another release applied.
pub(super) fn downgrade(live: &Object, comparison: &Comparison, context: &CrdContext) -> Option<Diagnostic> {
    let mut others = other_releases(live, &context.release);
    others.retain(|other| context.peers.releases.is_none_or(|peers| !peers.contains(other)));
    let removals: Vec<_> = comparison.changes.iter().filter(|change| change.narrows()).collect();
    let first = removals.first().filter(|_| !others.is_empty())?;
    let message = format!("this would remove fields or versions that release {} applied", others.join(", "));
    let error = Diagnostic::error(Code::CrdDowngrade, message)
        .at(first.span.as_ref())
        .help("keep the live CRD with --skip-crds");
    Some(with_changes(error, "would go", &removals.iter().map(ToString::to_string).collect::<Vec<_>>()))
}

fn with_changes(mut diagnostic: Diagnostic, lead: &str, changes: &[String]) -> Diagnostic {
    diagnostic.notes.extend(changes.iter().take(LISTED).map(|change| format!("{lead}: {change}")));
    let rest = changes.len().saturating_sub(LISTED);
    diagnostic.notes.extend((rest > 0).then(|| format!("and {}", count(rest, "other change"))));
    diagnostic
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    fn crd(metadata: &str) -> Object {
        Object { node: parse(&format!("{{metadata: {metadata}, spec: {{versions: []}}}}")) }
    }

    #[test]
    fn controllers_are_known_by_their_marks() {
        let cases = [
            ("{labels: {olm.managed: 'true'}}", Some("OLM")),
            ("{annotations: {argocd.argoproj.io/tracking-id: x}}", Some("Argo CD")),
            ("{managedFields: [{manager: helm-controller, fieldsV1: {f:spec: {f:versions: {}}}}]}", Some("Flux")),
            ("{ownerReferences: [{controller: true, kind: Provider, name: aws}]}", Some("Provider aws")),
            ("{annotations: {argocd.argoproj.io/sync-options: ServerSideApply=true}}", None),
        ];
        for (metadata, expected) in cases {
            assert_eq!(controller(&crd(metadata), &crd("{}")).as_deref(), expected, "{metadata}");
        }
        let labelled = crd("{labels: {operators.coreos.com/x: ''}}");
        assert_eq!(controller(&labelled, &labelled), None);
    }

    #[test]
    fn a_helm_release_of_the_same_name_is_not_another_release() {
        let live = crd(
            "{annotations: {plimsoll/releases: 'a/x,b/y', meta.helm.sh/release-namespace: c, meta.helm.sh/release-name: z}}",
        );
        assert_eq!(other_releases(&live, "a/x"), ["b/y", "c/z"]);
        assert_eq!(other_releases(&live, "c/z"), ["a/x", "b/y"]);
    }
}
