//! Helm's hook annotations: objects that are created around an operation instead of being applied.

use serde::{Deserialize, Serialize};

use super::Object;

const EVENTS: &str = "helm.sh/hook";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

impl HookEvent {
    const NAMES: [(&str, Self); 10] = [
        ("pre-install", Self::PreInstall),
        ("post-install", Self::PostInstall),
        ("pre-upgrade", Self::PreUpgrade),
        ("post-upgrade", Self::PostUpgrade),
        ("pre-rollback", Self::PreRollback),
        ("post-rollback", Self::PostRollback),
        ("pre-delete", Self::PreDelete),
        ("post-delete", Self::PostDelete),
        ("test", Self::Test),
        ("test-success", Self::Test),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, event)| *event == self).map_or("", |(name, _)| name)
    }

    pub fn is_pre(self) -> bool {
        matches!(self, Self::PreInstall | Self::PreUpgrade | Self::PreRollback | Self::PreDelete)
    }
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// Empty if the annotation names an event that Helm does not know: such a hook never runs.
    pub events: Vec<HookEvent>,
    /// Lowest first. As in Helm, what is not a number counts as 0.
    pub weight: i64,
    pub delete_policies: Vec<DeletePolicy>,
}

impl Hook {
    pub fn runs_on(&self, event: HookEvent) -> bool {
        self.events.contains(&event)
    }

    pub fn deletes(&self, policy: DeletePolicy) -> bool {
        self.delete_policies.contains(&policy)
    }
}

impl Object {
    pub fn hook(&self) -> Option<Hook> {
        let event = |word: String| HookEvent::NAMES.iter().find(|(name, _)| *name == word).map(|(_, event)| *event);
        let policy = |word: String| match word.as_str() {
            "before-hook-creation" => Some(DeletePolicy::BeforeCreation),
            "hook-succeeded" => Some(DeletePolicy::Succeeded),
            "hook-failed" => Some(DeletePolicy::Failed),
            _ => None,
        };
        let events = words(self.annotation(EVENTS)?).map(event).collect::<Option<_>>().unwrap_or_default();
        let policies = self.annotation("helm.sh/hook-delete-policy").unwrap_or("before-hook-creation");
        let weight = &self.metadata()["annotations"]["helm.sh/hook-weight"];
        let weight = weight.as_i64().or_else(|| weight.as_str()?.parse().ok()).unwrap_or_default();
        Some(Hook { events, weight, delete_policies: words(policies).filter_map(policy).collect() })
    }
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|word| word.trim().to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    fn hook(annotations: &str) -> Option<Hook> {
        let text = format!("{{apiVersion: batch/v1, kind: Job, metadata: {{annotations: {{{annotations}}}}}}}");
        Object::new(yaml::parse(&text)).unwrap().hook()
    }

    #[test]
    fn annotations_are_read_as_helm_reads_them() {
        assert_eq!(hook(""), None);
        let expected = Hook {
            events: vec![HookEvent::PreInstall, HookEvent::PostUpgrade],
            weight: -5,
            delete_policies: vec![DeletePolicy::BeforeCreation],
        };
        assert_eq!(hook("helm.sh/hook: 'pre-install, Post-Upgrade', helm.sh/hook-weight: '-5'"), Some(expected));
        let once = hook("helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded").unwrap();
        assert_eq!(once.delete_policies, [DeletePolicy::Succeeded]);
        assert_eq!(hook("helm.sh/hook: 'pre-install,crd-install'").unwrap().events, []);
    }
}
