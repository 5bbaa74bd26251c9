//! All of Helm's releases in a cluster.

use std::collections::BTreeMap;

use plimsoll_core::diagnostic::Result;

use super::{HelmRelease, OWNED, label, number, unreadable};
use crate::cluster::{Preview, Resource};
use crate::release::{ReleaseId, Revision, RevisionStatus, StoredManifests};

/// The installed releases of one namespace or of all, in order.
pub fn list(cluster: &Preview, namespace: Option<&str>) -> Result<Vec<HelmRelease>> {
    let (secrets, selector) = (Resource::secrets(), format!("owner={OWNED}"));
    let listed = cluster.api(&secrets, namespace).labels(&selector).metadata_only().list();
    let mut secrets = listed.map_err(|error| error.during("list Helm's releases"))?;
    secrets.retain(|secret| secret.name().starts_with("sh.helm.release.v1."));
    secrets.sort_by_key(number);
    let mut releases = BTreeMap::<_, Vec<_>>::new();
    for secret in secrets {
        let release = ReleaseId::new(secret.namespace().unwrap_or_default(), label(&secret, "name"));
        release.into_iter().for_each(|release| releases.entry(release).or_default().push(secret.clone()));
    }
    releases.retain(|_, revisions| revisions.last().is_some_and(|latest| label(latest, "status") != "uninstalled"));
    Ok(releases.into_iter().map(|(release, revisions)| HelmRelease { release, revisions }).collect())
}

impl HelmRelease {
    pub fn id(&self) -> &ReleaseId {
        &self.release
    }

    /// Its last deployed revision, or failing that its latest, in our form. `None` if that has just been removed.
    pub fn current_revision(&self, cluster: &Preview) -> Result<Option<(Revision, StoredManifests)>> {
        let Some(secret) = self.current() else { return Ok(None) };
        let Some(record) = self.read(cluster, secret)? else { return Ok(None) };
        record.to_revision(number(secret), RevisionStatus::Deployed).map(Some).ok_or_else(|| unreadable(secret))
    }
}
