//! Which objects outlive their release: those that hold data, and those that ask to.

use strsim::osa_distance;

use super::{Object, Path};
use crate::diagnostic::{Code, Diagnostic, Rewrite};
use crate::yaml::Node;

/// An annotation that asks for an object to be kept, and the value that it must have.
type KeepAnnotation = (&'static str, &'static str);

const PLIMSOLL_KEEP: KeepAnnotation = ("plimsoll/keep", "true");
const HELM_KEEP: KeepAnnotation = ("helm.sh/resource-policy", "keep");

/// A longer key is not taken for a misspelling.
const LONGEST_KEY: usize = 48;

impl Object {
    /// Whether the object has our annotation or Helm's that forbids deleting it. A misspelt one counts too, since a
    /// delete cannot be undone.
    pub fn is_kept(&self) -> bool {
        self.has(PLIMSOLL_KEEP) || self.has(HELM_KEEP) || self.misspelt_annotation().is_some()
    }

    /// Whether a hook's object must not be replaced. Only our annotation protects it, since Helm ignores its own on
    /// hooks.
    pub fn is_kept_hook(&self) -> bool {
        self.reason_to_hold_data().is_some()
            || self.has(PLIMSOLL_KEEP)
            || self.misspelt_annotation().is_some_and(|(_, mark)| mark == PLIMSOLL_KEEP)
    }

    /// Why the object stays when its release no longer has it, if deleting it could lose data.
    pub fn reason_to_survive(&self) -> Option<&'static str> {
        self.reason_to_hold_data().or_else(|| self.is_kept().then_some("it is marked keep"))
    }

    /// A warning, if the object is kept only because of a misspelt annotation.
    pub fn misspelt_keep(&self) -> Option<Diagnostic> {
        let (field, (key, value)) =
            self.misspelt_annotation().filter(|_| !self.has(PLIMSOLL_KEEP) && !self.has(HELM_KEEP))?;
        let warning = Diagnostic::warning(Code::MisspeltKeep, format!("{field} is not quite a keep annotation"))
            .note("plimsoll keeps the object all the same")
            .help(format!("write the annotation as `{key}: \"{value}\"`, or remove it"))
            .correct([
                Rewrite::Key { from: field.clone(), to: Path::from_iter(["metadata", "annotations", key]) }.guess()
            ]);
        Some(self.blame(field, warning))
    }

    fn reason_to_hold_data(&self) -> Option<&'static str> {
        match (self.group(), self.kind()) {
            ("", "Namespace") => Some("namespaces are never deleted"),
            ("", "PersistentVolumeClaim") => Some("volume claims are never deleted"),
            ("", "PersistentVolume") => (!self.is_free_volume()).then_some("it belongs to a volume claim"),
            _ => None,
        }
    }

    /// Only a live volume can be known to have no claim, since a manifest has no status.
    fn is_free_volume(&self) -> bool {
        match self.node["status"]["phase"].as_str() {
            Some("Released" | "Failed") => true,
            Some("Available" | "Pending") => self.node["spec"]["claimRef"].is_null(),
            _ => false,
        }
    }

    fn has(&self, (key, value): KeepAnnotation) -> bool {
        self.annotation(key) == Some(value)
    }

    /// Where a misspelt keep annotation is written, and which annotation was meant.
    fn misspelt_annotation(&self) -> Option<(Path, KeepAnnotation)> {
        ["annotations", "labels"].into_iter().find_map(|section| {
            self.metadata()[section].fields().find_map(|(key, value)| {
                let mark = closest_annotation(key, value)?;
                let is_exact = section == "annotations" && (key.as_str(), value.as_str()) == (mark.0, Some(mark.1));
                (!is_exact).then(|| (Path::from_iter(["metadata", section, key.as_str()]), mark))
            })
        })
    }
}

fn closest_annotation(key: &str, value: &Node) -> Option<KeepAnnotation> {
    if key.len() > LONGEST_KEY {
        return None;
    }
    let key = key.to_lowercase();
    let (domain, name) =
        key.rsplit_once('/').or_else(|| key.rsplit_once('.')).or_else(|| key.split_once(['-', '_']))?;
    let is_near = |typed: &str, word: &str, max_typos| {
        typed.len().abs_diff(word.len()) <= max_typos && osa_distance(typed, word) <= max_typos
    };
    let is_flag = is_near(name, "keep", 1);
    if !is_flag && !is_near(name, "resource-policy", 3) {
        return None;
    }
    let mark = match domain.split('.').next()? {
        tool if is_near(tool, "plimsoll", 2) => PLIMSOLL_KEEP,
        tool if is_near(tool, "helm", 1) || tool == "helmsh" => HELM_KEEP,
        _ => return None,
    };
    let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned).trim().to_lowercase();
    let means_yes = match is_flag {
        true => !["false", "no", "n", "off", "0", "null"].contains(&value.as_str()),
        false => is_near(&value, "keep", 1) || ["true", "yes", "retain"].contains(&value.as_str()),
    };
    means_yes.then_some(mark)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    fn marked(metadata: &str) -> Object {
        Object::new(yaml::parse(&format!("{{apiVersion: v1, kind: Secret, metadata: {{{metadata}}}}}"))).unwrap()
    }

    #[test]
    fn a_near_miss_keeps_and_warns() {
        let near = [
            "plimsoll/keep: 'True'",
            "plimsoll/keep: 'yes'",
            "plimsoll/keep: keep",
            "plimsoll/kep: 'true'",
            "plimsol/keep: 'true'",
            "plimsoll.io/keep: 'true'",
            "plimsoll.keep: 'true'",
            "plimsoll/resource-policy: keep",
            "helm.sh/resource-policy: ' Keep'",
            "helm.sh/resourcePolicy: keep",
            "helm.io/resource_policy: keep",
        ];
        let near = near.map(|it| format!("annotations: {{{it}}}")).into_iter();
        for metadata in near.chain(["labels: {plimsoll/keep: 'true'}".into()]) {
            let object = marked(&metadata);
            assert!(object.is_kept() && object.misspelt_keep().is_some(), "{metadata}");
        }
    }

    #[test]
    fn a_refusal_or_another_tools_annotation_is_no_near_miss() {
        let others = [
            "plimsoll/keep: 'false'",
            "plimsoll/wave: '1'",
            "helm.sh/resource-policy: delete",
            "helm.sh/resource-policy: ''",
            "helm.sh/hook: test",
            "example.com/keep: 'true'",
        ];
        for annotation in others {
            assert!(!marked(&format!("annotations: {{{annotation}}}")).is_kept(), "{annotation}");
        }
        assert!(marked("annotations: {plimsoll/keep: 'true'}").misspelt_keep().is_none());
    }
}
