//! Explains a change that the server takes only from a new object.

use plimsoll_check::changed_fields;
use plimsoll_core::diagnostic::{Diagnostic, Path, PathStep};
use plimsoll_core::object::{Object, Quantity};
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::Refusal;
use super::cascade::StatefulSet;
use crate::cluster::Preview;

/// The most fields named for one refusal.
const MOST_FIELDS: usize = 5;

/// An update that the server has refused.
pub struct RefusedUpdate<'a> {
    pub live: &'a Object,
    pub payload: &'a Object,
    /// What the update would have made of `live`.
    pub after: &'a Object,
}

impl RefusedUpdate<'_> {
    /// Why not even `--recreate` may delete the object.
    pub fn reason_not_to_recreate(&self) -> Option<&'static str> {
        match self.live.is_kept() || self.payload.is_kept() {
            true => Some("it is marked keep"),
            false => self.live.reason_to_survive().filter(|_| !self.live.is("", "PersistentVolumeClaim")),
        }
    }

    /// An error for each field that changed. `refusals` are the fields that the server named, with its reasons.
    pub fn errors(&self, cluster: &Preview, refusals: Vec<(Path, String)>) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (field, reason) in refusals {
            for field in self.narrowed(field, &reason) {
                let error = Refusal::Immutable(&self.live.id()).error(format!("{field} cannot be changed: {reason}"));
                errors.push(self.payload.blame(field.clone(), self.advise(cluster, &field, error)));
            }
        }
        errors
    }

    /// For some kinds the server blames the whole `spec`, and names only the fields that may change.
    fn narrowed(&self, field: Path, reason: &str) -> Vec<Path> {
        let mut changed = Vec::new();
        if field == Path::parse("spec") {
            changed_fields(&self.live.node["spec"], &self.after.node["spec"], field.clone(), &mut changed);
        }
        let exceptions = ["other than", "except"].iter().find_map(|it| reason.split_once(it)).map_or("", |it| it.1);
        let words = exceptions.split(|c: char| !c.is_alphanumeric());
        let mutable = Vec::from_iter(words.filter(|word| !["spec", "containers", "initContainers"].contains(word)));
        let is_mutable = |step: &PathStep| matches!(step, PathStep::Key(key) if mutable.contains(&key.as_str()));
        changed.retain(|path| !path.steps().iter().any(is_mutable));
        changed.truncate(MOST_FIELDS);
        if changed.is_empty() { vec![field] } else { changed }
    }

    fn advise(&self, cluster: &Preview, field: &Path, error: Diagnostic) -> Diagnostic {
        let recreate = Refusal::Immutable(&self.live.id()).flag();
        if let Some(reason) = self.reason_not_to_recreate() {
            return error.help(format!("it cannot be recreated, because {reason}; restore the old value"));
        }
        if self.live.is("", "PersistentVolumeClaim") {
            let error = error.note(format!("{recreate} would delete the claim, and give up the data in its volume"));
            return error
                .help("restore the old value, or give the claim a new name and copy the data; the old one stays");
        }
        let Some(set) = StatefulSet::of(self.live) else {
            return error.help(format!("pass {recreate} to delete it and create it anew"));
        };
        let outcome = match set.hands_pods_to(self.payload) {
            true => "its volume claims stay, and its Pods keep running",
            false => "its volume claims stay, and its Pods are replaced",
        };
        match self.expansion(cluster, set, field) {
            Some(command) => error
                .note("a template sizes only new claims; one that exists can grow if its StorageClass has allowVolumeExpansion")
                .help(format!("first grow the claims with `{command}`, then pass {recreate}; {outcome}")),
            None if field.starts_with(&Path::parse("spec.volumeClaimTemplates")) => {
                error.note("a template applies only to new claims").help(format!("pass {recreate}; {outcome}"))
            }
            None => error.help(format!("pass {recreate} to delete it and create it anew; {outcome}")),
        }
    }

    /// The command that grows the existing claims, if `field` is the size of a template and has grown.
    fn expansion(&self, cluster: &Preview, set: StatefulSet<'_>, field: &Path) -> Option<String> {
        let Some(&PathStep::Index(template)) = field.steps().get(2) else { return None };
        let size = Path::parse("spec.volumeClaimTemplates")
            .join(template)
            .concat(&Path::parse("spec.resources.requests.storage"));
        let [old, new] = [self.live, self.after].map(|it| quantity(it.node.at(&size)?));
        let new = new.filter(|new| *field == size && old.is_some_and(|old| old < *new))?;
        let names = match set.claims(cluster) {
            Ok(Some(claims)) => {
                let claims = claims.iter().filter(|claim| claim.template == template);
                Vec::from_iter(claims.map(|claim| claim.id.name.as_str())).join(" ")
            }
            _ => "CLAIM...".into(),
        };
        let patch = json!({"spec": {"resources": {"requests": {"storage": new.to_string()}}}});
        let namespace = self.live.namespace()?;
        (!names.is_empty()).then(|| format!("kubectl patch pvc {names} -n {namespace} -p '{patch}'"))
    }
}

fn quantity(node: &Node) -> Option<Quantity> {
    (!node.is_container()).then(|| text(node).parse().ok())?
}

fn text(node: &Node) -> String {
    node.as_str().map_or_else(|| node.to_string(), str::to_owned)
}
