//! Values of built-in kinds that an apply would leave, although a new object would not get them.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::derived::POD_SPECS;
use super::fields::FieldSet;

/// What `autoscaling/v2` has as a field, `v1` has in these places.
const HPA_V1_PLACES: [(&str, &[&str]); 2] = [
    (
        "spec.metrics",
        &["spec.targetCPUUtilizationPercentage", "metadata.annotations[autoscaling.alpha.kubernetes.io/metrics]"],
    ),
    (
        "spec.behavior",
        &[
            "metadata.annotations[autoscaling.alpha.kubernetes.io/behavior]",
            "metadata.annotations[autoscaling.alpha.kubernetes.io/scale-up-tolerance]",
            "metadata.annotations[autoscaling.alpha.kubernetes.io/scale-down-tolerance]",
        ],
    ),
];

/// Takes them out of `merged`, the result of applying `payload` to `live`, for the server to fill in afresh.
pub fn stale_values(live: &Object, payload: &Object, merged: &mut Object) {
    let mut reset = Reset { live, payload, merged, ours: FieldSet::ours(live), others: FieldSet::others(live) };
    reset.pull_policies();
    match (live.group(), live.kind()) {
        ("", "Service") => reset.ip_family_policy(),
        ("", "ReplicationController") => reset.inherited_labels(),
        ("apps", "DaemonSet" | "StatefulSet") => reset.rolling_update(),
        ("autoscaling", "HorizontalPodAutoscaler") => reset.fields_of_the_other_version(),
        ("batch", "Job") => {
            reset.inherited_labels();
            reset.completions();
        }
        _ => {}
    }
}

/// The refusal of a Service that would stop or start being headless. The server is not asked: it keeps `None` and
/// reports success, and may break the connection when `None` comes with a second IP family.
pub fn changes_headlessness(live: &Object, payload: &Object) -> Option<Diagnostic> {
    let (path, spec) = (Path::parse("spec.clusterIP"), &payload.node["spec"]);
    if !live.is("", "Service") || spec["type"].as_str() == Some("ExternalName") {
        return None;
    }
    let owns = |set: FieldSet| set.names(&path) || set.names(&Path::parse("spec.clusterIPs"));
    let message = match (live.node["spec"]["clusterIP"].as_str()?, cluster_ip(payload)) {
        ("None", None) if owns(FieldSet::ours(live)) && !owns(FieldSet::others(live)) => {
            "a Service made with `None` may not change to one with an address"
        }
        ("None" | "", _) => return None,
        (_, Some("None")) => "a Service with an address may not change to one with `None`",
        _ => return None,
    };
    Some(payload.blame(path, Diagnostic::error(Code::Immutable, message)))
}

/// Such a manifest must not reach the server before [`changes_headlessness`] has seen the live object.
pub fn is_headless_service(manifest: &Object) -> bool {
    manifest.is("", "Service") && cluster_ip(manifest) == Some("None")
}

fn cluster_ip(service: &Object) -> Option<&str> {
    let spec = &service.node["spec"];
    spec["clusterIP"].as_str().or_else(|| spec["clusterIPs"].items().first()?.as_str())
}

struct Reset<'a> {
    live: &'a Object,
    payload: &'a Object,
    merged: &'a mut Object,
    ours: FieldSet,
    others: FieldSet,
}

impl Reset<'_> {
    /// Whether neither the manifest nor another manager sets the field.
    fn is_unclaimed(&self, path: &Path) -> bool {
        self.payload.node.at(path).is_none() && !self.others.names(path)
    }

    fn remove(&mut self, path: &Path) {
        if self.is_unclaimed(path) {
            self.merged.node.remove_at(path);
        }
    }

    /// The default follows the image's tag.
    fn pull_policies(&mut self) {
        let lists = |pod| ["containers", "initContainers"].map(|list| Path::parse(pod).join(list));
        for list in POD_SPECS.into_iter().flat_map(lists) {
            for written in self.payload.node.at(&list).map(Node::items).unwrap_or_default() {
                let container_in = |object: &Object| {
                    let mut containers = object.node.at(&list)?.items().iter();
                    Some(list.join(containers.position(|it| it["name"] == written["name"])?))
                };
                let Some((in_live, in_merged)) = container_in(self.live).zip(container_in(self.merged)) else {
                    continue;
                };
                let stored = self.live.node.at(&in_live).unwrap_or(&Node::NULL);
                let is_stale = written["imagePullPolicy"].is_null()
                    && !written["image"].is_null()
                    && stored["imagePullPolicy"].as_str() == Some(default_pull_policy(stored))
                    && default_pull_policy(stored) != default_pull_policy(written)
                    && !self.others.touches(&self.live.node, &in_live.join("imagePullPolicy"));
                if is_stale {
                    self.merged.node.remove_at(&in_merged.join("imagePullPolicy"));
                }
            }
        }
    }

    /// A DaemonSet gets its default only for a rolling update, and a StatefulSet only if it names no type.
    fn rolling_update(&mut self) {
        let strategy = self.payload.node["spec"]["updateStrategy"]["type"].as_str();
        if strategy.is_some_and(|it| it != "RollingUpdate" || self.live.kind() == "StatefulSet") {
            self.remove(&Path::parse("spec.updateStrategy.rollingUpdate"));
        }
    }

    /// It defaults to 1 only while `parallelism` is unset too.
    fn completions(&mut self) {
        if !self.payload.node["spec"]["parallelism"].is_null() {
            self.remove(&Path::parse("spec.completions"));
        }
    }

    /// An object with no labels gets those of its template.
    fn inherited_labels(&mut self) {
        let of_template = |object: &Object| object.node["spec"]["template"]["metadata"]["labels"].clone();
        let (inherited, has_own) =
            (of_template(self.live), self.payload.metadata()["labels"].fields().next().is_some());
        if has_own || inherited != of_template(self.merged) {
            let is_inherited = |(key, value): &(&Text, &Node)| self.live.metadata()["labels"][key.as_str()] == **value;
            for (key, _) in Vec::from_iter(inherited.fields().filter(is_inherited)) {
                self.remove(&Path::parse("metadata.labels").join(key));
            }
        }
    }

    /// The server reads an unset policy as "the same as before", so the default has to be spelt out.
    fn ip_family_policy(&mut self) {
        let path = Path::parse("spec.ipFamilyPolicy");
        let (stored, spec) = (&self.live.node["spec"], &self.merged.node["spec"]);
        let Some(policy) = stored["ipFamilyPolicy"].as_str() else { return };
        let default = default_ip_family_policy(spec);
        let changes_backend = default != default_ip_family_policy(stored);
        let is_stale = policy != default
            && (self.ours.names(&path) || policy == default_ip_family_policy(stored))
            && self.is_unclaimed(&path)
            && spec["type"].as_str() != Some("ExternalName")
            && ["ipFamilies", "clusterIPs"].iter().all(|key| self.payload.node["spec"][key].items().len() < 2);
        if is_stale {
            *self.merged.node.slot("spec").slot("ipFamilyPolicy") = default.into();
        }
        if changes_backend {
            self.remove(&Path::parse("spec.ipFamilies"));
        }
    }

    /// What we own under the names of one version is not found under those of the other.
    fn fields_of_the_other_version(&mut self) {
        for (field, places) in HPA_V1_PLACES {
            let (v2, v1) = (vec![Path::parse(field)], Vec::from_iter(places.iter().copied().map(Path::parse)));
            let (earlier, now) = if self.payload.version() == "v1" { (v2, v1) } else { (v1, v2) };
            if earlier.iter().any(|it| self.ours.names(it)) && !earlier.iter().any(|it| self.others.names(it)) {
                now.iter().for_each(|path| self.remove(path));
            }
        }
    }
}

fn default_pull_policy(container: &Node) -> &'static str {
    let image = container["image"].as_str().unwrap_or_default();
    let name = image.split('@').next().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    match name.split_once(':') {
        Some((_, "latest")) => "Always",
        None if !image.contains('@') => "Always",
        _ => "IfNotPresent",
    }
}

fn default_ip_family_policy(spec: &Node) -> &'static str {
    let has_no_backend = spec["clusterIP"].as_str() == Some("None") && spec["selector"].fields().next().is_none();
    if has_no_backend { "RequireDualStack" } else { "SingleStack" }
}
