//! What the user asked of a plan, and which risks they consented to.

use std::fmt;
use std::str::FromStr;

use plimsoll_core::object::ObjectId;

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub consent: Consent,
    pub create_namespace: bool,
    pub skip_crds: bool,
    pub no_prune: bool,
    pub no_hooks: bool,
    pub no_check: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Consent {
    pub adopt: bool,
    pub force_conflicts: bool,
    pub recreate: Vec<Selector>,
    /// The names of CRDs.
    pub allow_data_loss: Vec<String>,
}

impl Consent {
    pub fn may_recreate(&self, id: &ObjectId) -> bool {
        self.recreate.iter().any(|selector| selector.matches(id))
    }
}

/// `KIND[.GROUP]/[NAMESPACE/]NAME`. What is left out matches anything.
#[derive(Clone, Debug, PartialEq, Eq)]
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
