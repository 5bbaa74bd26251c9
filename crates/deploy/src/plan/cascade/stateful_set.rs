//! What a StatefulSet does with its claims and Pods.

use std::ops::Range;

use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_core::object::{Object, ObjectId};

use crate::cluster::{self, Preview};

#[derive(Clone, Copy)]
pub struct StatefulSet<'a>(&'a Object);

/// The claim that one template makes for one Pod.
pub struct TemplateClaim {
    pub id: ObjectId,
    /// A position in `volumeClaimTemplates`.
    pub template: usize,
    pub ordinal: i64,
}

impl<'a> StatefulSet<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        object.is("apps", "StatefulSet").then_some(Self(object))
    }

    /// `when` is `whenDeleted` or `whenScaled`.
    pub fn deletes_claims(self, when: &str) -> bool {
        self.templates().next().is_some()
            && self.0.node["spec"]["persistentVolumeClaimRetentionPolicy"][when].as_str() == Some("Delete")
    }

    /// Whether `next` would adopt the Pods that this one leaves behind.
    pub fn hands_pods_to(self, next: &Object) -> bool {
        let [old, new] = [self.0, next].map(|it| &it.node["spec"]["selector"]);
        old["matchExpressions"].items() == new["matchExpressions"].items()
            && old["matchLabels"].fields().count() == new["matchLabels"].fields().count()
            && old["matchLabels"].fields().all(|(key, value)| new["matchLabels"][key.as_str()] == *value)
    }

    /// Whether the Pods of `next` differ in what the controller neither updates nor rolls out.
    pub fn pods_are_unfit_for(self, next: &Object) -> bool {
        self.0.node["spec"]["serviceName"].as_str().unwrap_or_default()
            != next.node["spec"]["serviceName"].as_str().unwrap_or_default()
            || !self.templates().eq(StatefulSet(next).templates())
    }

    pub fn ordinals(self) -> Range<i64> {
        let spec = &self.0.node["spec"];
        let start = spec["ordinals"]["start"].as_i64().unwrap_or(0);
        start..start.saturating_add(spec["replicas"].as_i64().unwrap_or(1))
    }

    /// The claims that its templates have made; `None` if we may not list them.
    pub fn claims(self, cluster: &Preview) -> cluster::Result<Option<Vec<TemplateClaim>>> {
        // The controller gives each claim the labels of the selector, but one that it found in place may lack them.
        let listed = match cluster.api(&super::claims(), self.0.namespace()).metadata_only().list() {
            Err(error) if error.is_forbidden() => return Ok(None),
            listed => listed?,
        };
        let made = |claim: &Object| {
            let (stem, ordinal) = claim.name().rsplit_once('-')?;
            let name = stem.strip_suffix(self.0.name())?.strip_suffix('-')?;
            let template = self.templates().position(|it| it == name)?;
            Some(TemplateClaim { id: claim.id(), template, ordinal: ordinal.parse().ok()? })
        };
        Ok(Some(listed.iter().filter_map(made).collect()))
    }

    /// Refuses a delete that would take claims along which we cannot see, and so cannot detach.
    pub fn hidden_claims(self) -> Option<Diagnostic> {
        let message = "deleting it would delete its volume claims, and listing them is forbidden";
        let help = "get the rights to get, list and patch persistentvolumeclaims, so that plimsoll can keep them";
        self.deletes_claims("whenDeleted")
            .then(|| Diagnostic::error(Code::Forbidden, message).object(self.0).help(help))
    }

    fn templates(self) -> impl Iterator<Item = &'a str> {
        let templates = self.0.node["spec"]["volumeClaimTemplates"].items().iter();
        templates.map(|template| template["metadata"]["name"].as_str().unwrap_or_default())
    }
}
