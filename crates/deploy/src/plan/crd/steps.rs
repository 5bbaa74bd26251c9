//! The steps that take a CRD, and the objects stored under it, from one revision to the next.

use std::fmt;

use plimsoll_check::schema::Outline;
use plimsoll_core::diagnostic::{Text, count};
use plimsoll_core::object::Object;
use serde::{Deserialize, Serialize};

use super::{CrdWrite, reachable_version};

/// When in an apply a step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrdPhase {
    /// Before everything else.
    Crds,
    /// Once the workloads run, and before custom resources are applied.
    Converted,
    /// After everything else.
    Prune,
}

/// Each is safe to repeat, and a run that stops after any of them is planned again from where it stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CrdStep {
    /// Saves the CRD and its objects to a local file.
    Save,
    WriteInterim(CrdWrite),
    AwaitWebhook,
    /// Writes every object again, which stores it in `version`.
    Rewrite {
        version: Text,
    },
    /// An apply fails on an object whose `managedFields` name a version that is gone.
    RepairManagedFields {
        dropped: Vec<Text>,
    },
    TrimStoredVersions {
        version: Text,
    },
    Write(CrdWrite),
    /// Until the last write was served, a client could still use a version that is now gone.
    RepairLateWrites,
    Delete {
        objects: usize,
    },
}

impl fmt::Display for CrdStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Save => f.write_str("save the CRD and its objects to a local file"),
            Self::WriteInterim(write) => {
                let interim = Outline(&write.manifest);
                let versions: Vec<_> = interim.versions().map(|(name, _)| name).collect();
                write!(f, "apply an interim CRD that holds {} and stores {}", versions.join(", "), interim.storage())
            }
            Self::AwaitWebhook => f.write_str("wait for the conversion webhook"),
            Self::Rewrite { version } => write!(f, "rewrite every object, to store it in {version}"),
            Self::RepairManagedFields { dropped } => write!(f, "repair managedFields that name {}", dropped.join(", ")),
            Self::TrimStoredVersions { version } => write!(f, "trim status.storedVersions to {version}"),
            Self::Write(_) => f.write_str("apply the CRD and wait until it is served"),
            Self::RepairLateWrites => f.write_str("repair managedFields that clients wrote meanwhile"),
            Self::Delete { objects } => write!(f, "delete the CRD and its {}", count(*objects, "object")),
        }
    }
}

/// A move of every object to the new storage version.
pub(super) struct Migration {
    pub interim: CrdWrite,
}

impl Migration {
    /// Objects must move if a version in which they may be stored goes, or the webhook that converts it.
    pub fn needed(live: &Object, write: &CrdWrite) -> Option<Self> {
        let (old, new) = (Outline(live), Outline(&write.manifest));
        let loses_webhook = old.converts_by_webhook() && !write.keeps_a_webhook();
        // A webhook that was there before the new storage version cannot convert to it.
        let needs_old_webhook = loses_webhook && old.version(new.storage()).is_some();
        let stranded =
            |version: &&str| new.version(version).is_none() || (needs_old_webhook && *version != new.storage());
        new.version(new.storage()).and(old.stored().into_iter().find(stranded))?;

        let mut interim = Object::clone(&write.manifest);
        let spec = interim.node.slot("spec");
        for (_, version) in old.versions().filter(|(name, _)| new.version(name).is_none()) {
            let mut version = version.clone();
            *version.slot("storage") = false.into();
            spec.slot("versions").as_list_mut()?.push(version);
        }
        if needs_old_webhook {
            *spec.slot("conversion") = old.spec()["conversion"].clone();
        }
        Some(Self { interim: CrdWrite::new(interim, write.expects.clone()) })
    }
}

/// The versions that `new` no longer has.
pub(super) fn dropped(old: Outline, new: Outline) -> Vec<Text> {
    old.versions().map(|(name, _)| name).filter(|name| new.version(name).is_none()).map(Text::from).collect()
}

pub(super) fn order(live: &Object, write: CrdWrite, migration: Option<Migration>, save: bool) -> Vec<CrdStep> {
    let (old, new) = (Outline(live), Outline(&write.result));
    let dropped = dropped(old, new);
    let repair = (!dropped.is_empty()).then_some(CrdStep::RepairManagedFields { dropped });
    let late_repair = repair.as_ref().map(|_| CrdStep::RepairLateWrites);
    let awaits_webhook = new.converts_by_webhook().then_some(CrdStep::AwaitWebhook);
    let mut save = save.then_some(CrdStep::Save);
    let mut steps = Vec::new();
    match migration {
        Some(Migration { interim }) => {
            // When an earlier run got this far, the objects cannot be read until the webhook runs.
            if interim.changes_spec() {
                steps.extend(save.take());
                steps.push(CrdStep::WriteInterim(interim));
            }
            let version = Text::from(new.storage());
            steps.extend(awaits_webhook);
            steps.extend(save);
            steps.push(CrdStep::Rewrite { version: version.clone() });
            steps.extend(repair);
            steps.extend([CrdStep::TrimStoredVersions { version }, CrdStep::Write(write)]);
        }
        None => {
            steps.extend(save);
            // Otherwise no surviving version can be named yet, and the repair that follows the write does it.
            steps.extend(repair.filter(|_| old.serves(reachable_version(new))));
            steps.push(CrdStep::Write(write));
            steps.extend(awaits_webhook.filter(|_| late_repair.is_some()));
        }
    }
    steps.extend(late_repair);
    steps
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use plimsoll_core::yaml::parse;

    use super::*;

    /// `versions` such as `v1 *v2`, where the star marks the storage version.
    fn crd(versions: &str, stored: &str, strategy: &str) -> Object {
        let version =
            |name: &str| format!("{{name: {}, served: true, storage: {}}}", name.trim_matches('*'), name.contains('*'));
        let versions: Vec<_> = versions.split(' ').map(version).collect();
        let spec = format!("{{versions: [{}], conversion: {{strategy: {strategy}}}}}", versions.join(", "));
        Object { node: parse(&format!("{{spec: {spec}, status: {{storedVersions: [{stored}]}}}}")) }
    }

    fn verbs(live: Object, desired: Object) -> String {
        let mut write = CrdWrite::new(desired, Some(Arc::new(live.clone())));
        let migration = Migration::needed(&live, &write);
        migration.iter().for_each(|migration| write.follow(&migration.interim));
        let steps = order(&live, write, migration, true);
        steps.iter().map(|step| step.to_string().split(' ').next().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn objects_move_before_their_version_or_their_webhook_goes() {
        assert_eq!(verbs(crd("*v1", "v1", "None"), crd("v1 *v2", "", "None")), "save apply");
        assert_eq!(
            verbs(crd("*v1", "v1", "None"), crd("*v2", "", "None")),
            "save apply rewrite repair trim apply repair"
        );
        assert_eq!(verbs(crd("v1 *v2", "v2", "None"), crd("*v2", "", "None")), "save repair apply repair");
        assert_eq!(verbs(crd("v1 *v2", "v1, v2", "Webhook"), crd("v1 *v2", "", "None")), "save rewrite trim apply");
    }

    #[test]
    fn a_resumed_migration_saves_the_objects_once_the_webhook_runs() {
        assert_eq!(
            verbs(crd("*v1", "v1", "None"), crd("*v2", "", "Webhook")),
            "save apply wait rewrite repair trim apply repair"
        );
        assert_eq!(
            verbs(crd("*v2 v1", "v1, v2", "Webhook"), crd("*v2", "", "Webhook")),
            "wait save rewrite repair trim apply repair"
        );
    }
}
