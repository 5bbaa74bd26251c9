//! The risks that a run takes only with the user's consent.

use std::fmt;
use std::str::FromStr;

use plimsoll_core::diagnostic::{Code, Diagnostic, did_you_mean};
use plimsoll_core::object::{Object, ObjectId};
use serde::{Deserialize, Serialize};

use super::{Change, ReleasePlan};
use crate::release::ReleaseId;

/// The flags of consent that were passed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Consent {
    pub adopt: bool,
    pub force_conflicts: bool,
    pub recreate: Vec<Selector>,
    /// The names of CRDs.
    pub allow_data_loss: Vec<String>,
}

/// Why a run is refused, where a flag would let it go ahead.
#[derive(Clone, Copy, Debug)]
pub enum Refusal<'a> {
    /// The object exists, and is not the release's.
    ForeignObject,
    /// Helm has a release of the same name.
    ManagedByHelm,
    /// Another manager has given a field another value.
    FieldConflict,
    /// Only a new object can be what the manifest says.
    Immutable(&'a ObjectId),
    /// An object that is no hook of the release has the name of one.
    HookNameTaken(&'a ObjectId),
    /// Changing or deleting the CRD of this name would lose something that is stored under it.
    DataLoss { crd: &'a str },
}

impl Refusal<'_> {
    pub fn is_lifted_by(self, consent: &Consent) -> bool {
        match self {
            Self::ForeignObject | Self::ManagedByHelm => consent.adopt,
            Self::FieldConflict => consent.force_conflicts,
            Self::Immutable(id) | Self::HookNameTaken(id) => consent.may_recreate(id),
            Self::DataLoss { crd } => consent.allow_data_loss.iter().any(|name| name == crd),
        }
    }

    /// What to add to the command line to lift it.
    pub fn flag(self) -> String {
        match self {
            Self::ForeignObject | Self::ManagedByHelm => "--adopt".into(),
            Self::FieldConflict => "--force-conflicts".into(),
            Self::Immutable(id) | Self::HookNameTaken(id) => format!("--recreate {}", Selector::from(id)),
            Self::DataLoss { crd } => format!("--allow-data-loss {crd}"),
        }
    }

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        let code = match self {
            Self::ForeignObject | Self::ManagedByHelm => Code::NeedsAdopt,
            Self::FieldConflict => Code::Conflict,
            Self::Immutable(_) => Code::Immutable,
            Self::HookNameTaken(_) => Code::HookNameTaken,
            Self::DataLoss { .. } => Code::DataLoss,
        };
        Diagnostic::error(code, message)
    }
}

impl Consent {
    pub fn may_recreate(&self, id: &ObjectId) -> bool {
        self.recreate.iter().any(|selector| selector.matches(id))
    }
}

/// Reports each consent that names nothing in the run, or something that it cannot apply to.
///
/// All releases are given the same consent. What concerns none of them is filed under the first.
pub(super) fn check_names(plans: &[ReleasePlan]) -> Vec<(ReleaseId, Diagnostic)> {
    let Some(first) = plans.first() else { return Vec::new() };
    let (consent, whose) = (&first.options.consent, if plans.len() == 1 { "the release" } else { "these releases" });
    let unused = |message| (first.release.clone(), Diagnostic::warning(Code::UnusedConsent, message));
    let changes = || plans.iter().flat_map(|plan| plan.changes().map(move |change| (&plan.release, change)));
    let crds = || changes().filter(|(_, change)| change.crd.is_some()).map(|(_, change)| change.id.name.as_str());
    let mut found = Vec::new();
    for name in consent.allow_data_loss.iter().filter(|name| crds().all(|crd| crd != *name)) {
        let (release, warning) = unused(format!("--allow-data-loss {name} names no CRD of {whose}"));
        found.push((release, warning.maybe_help(did_you_mean(name, crds()))));
    }
    // A hook is given its namespace only if it is due.
    let hook_id = |plan: &ReleasePlan, hook: &Object| ObjectId {
        namespace: Some(hook.namespace().unwrap_or(&plan.release.namespace).into()),
        ..hook.id()
    };
    for selector in &consent.recreate {
        let has_the_hook = |plan: &ReleasePlan| plan.hooks.iter().any(|hook| selector.matches(&hook_id(plan, hook)));
        match changes().find(|(_, change)| selector.matches(&change.id)) {
            Some((release, Change { crd: Some(_), id, .. })) => {
                let message = "--recreate cannot replace a CRD, since that would delete all of its objects";
                found.push((release.clone(), Diagnostic::error(Code::CrdIdentity, message).object(id)));
            }
            Some(_) => {}
            None if plans.iter().any(has_the_hook) => {}
            None => found.push(unused(format!("--recreate {selector} names no object of {whose}"))),
        }
    }
    found
}

/// `KIND[.GROUP]/[NAMESPACE/]NAME`. What is left out matches anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector {
    kind: String,
    group: Option<String>,
    namespace: Option<String>,
    name: String,
}

impl Selector {
    pub fn matches(&self, id: &ObjectId) -> bool {
        self.kind.eq_ignore_ascii_case(&id.kind)
            && self.group.as_ref().is_none_or(|group| group.eq_ignore_ascii_case(id.group()))
            && self.namespace.as_deref().is_none_or(|namespace| id.namespace.as_deref() == Some(namespace))
            && self.name == id.name
    }
}

impl From<&ObjectId> for Selector {
    fn from(id: &ObjectId) -> Self {
        Self {
            kind: id.kind.to_string(),
            group: Some(id.group().to_owned()).filter(|group| !group.is_empty()),
            namespace: id.namespace.as_deref().map(String::from),
            name: id.name.to_string(),
        }
    }
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected KIND[.GROUP]/[NAMESPACE/]NAME, such as Job/migrate";
        let parts: Vec<_> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            _ if parts.contains(&"") => return Err(EXPECTED),
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace.into()), name),
            _ => return Err(EXPECTED),
        };
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group.into())));
        Ok(Self { kind: kind.into(), group, namespace, name: name.into() })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.group.iter().try_for_each(|group| write!(f, ".{group}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, "/{namespace}"))?;
        write!(f, "/{}", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_names_as_much_as_it_likes() {
        let id = ObjectId::new("batch/v1", "Job", Some("prod"), "migrate");
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&id);
        assert!(["job/migrate", "Job.batch/migrate", &Selector::from(&id).to_string()].into_iter().all(matches));
        assert!(!["Job/other", "Job.apps/migrate", "Job/dev/migrate"].into_iter().any(matches));
        assert!(["Job", "Job/", "a/b/c/d"].iter().all(|text| text.parse::<Selector>().is_err()));
    }
}
