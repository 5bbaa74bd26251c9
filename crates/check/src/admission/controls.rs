//! The controls of the Pod Security Standards, at the levels `baseline` and `restricted`.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Path, PathStep};
use plimsoll_core::yaml::Node;

use super::text;

const BASELINE_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP \
    SETGID SETPCAP SETUID SYS_CHROOT";
const RESTRICTED_VOLUMES: &str =
    "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";
const CONFINED: &str = "RuntimeDefault Localhost";

/// These lists grow. Each part comes with the minor version that added it.
const SELINUX_TYPES: [(u32, &str); 2] =
    [(0, "container_t container_init_t container_kvm_t"), (31, "container_engine_t")];
const SAFE_SYSCTLS: [(u32, &str); 7] = [
    (0, "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start"),
    (0, "net.ipv4.ping_group_range net.ipv4.tcp_syncookies"),
    (27, "net.ipv4.ip_local_reserved_ports"),
    (29, "net.ipv4.tcp_keepalive_time net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes"),
    (29, "net.ipv4.tcp_fin_timeout"),
    (32, "net.ipv4.tcp_rmem net.ipv4.tcp_wmem"),
    (37, "net.ipv4.tcp_slow_start_after_idle net.ipv4.tcp_notsent_lowat"),
];
const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];

#[derive(Clone, Copy, PartialEq)]
pub enum SecurityLevel {
    Baseline,
    Restricted,
}

#[derive(Clone, Copy)]
pub struct SecurityStandard {
    pub level: SecurityLevel,
    /// The minor version of the standard, which a namespace may pin.
    pub minor: u32,
    /// That of the server.
    pub server: u32,
}

pub struct ControlViolation {
    pub field: Path,
    /// It goes on from the field's name.
    pub requirement: String,
    pub help: Option<String>,
}

/// `pod` has a Pod's `metadata` and `spec`. A field that two controls forbid is reported once, by the stricter.
pub fn violations(pod: &Node, standard: SecurityStandard) -> Vec<ControlViolation> {
    let root = Place { path: Path::root(), node: pod };
    let spec = root.at("spec");
    let lists = ["initContainers", "containers", "ephemeralContainers"];
    let containers = lists.into_iter().flat_map(|list| spec.at(list).items()).collect();
    let mut pod =
        Controls { annotations: root.at("metadata.annotations"), spec, containers, standard, found: Vec::new() };
    if standard.level == SecurityLevel::Restricted {
        pod.restricted();
    }
    pod.host_access();
    pod.privileges();
    pod.profiles();
    let mut seen = HashSet::new();
    pod.found.retain(|violation| seen.insert(violation.field.clone()));
    pod.found
}

/// A field, which is null if it is missing.
#[derive(Clone)]
struct Place<'a> {
    path: Path,
    node: &'a Node,
}

impl<'a> Place<'a> {
    fn step(&self, step: PathStep) -> Self {
        Self { node: self.node.step(&step).unwrap_or(&Node::NULL), path: self.path.join(step) }
    }

    fn at(&self, keys: &str) -> Self {
        keys.split('.').fold(self.clone(), |place, key| place.step(key.into()))
    }

    fn items(&self) -> Vec<Self> {
        (0..self.node.items().len()).map(|index| self.step(index.into())).collect()
    }

    fn entries(&self) -> Vec<(&'a str, Self)> {
        self.node.fields().map(|(key, _)| (key.as_str(), self.step(key.into()))).collect()
    }
}

struct Controls<'a> {
    annotations: Place<'a>,
    spec: Place<'a>,
    containers: Vec<Place<'a>>,
    standard: SecurityStandard,
    found: Vec<ControlViolation>,
}

impl<'a> Controls<'a> {
    fn host_access(&mut self) {
        self.not_true(["hostNetwork", "hostPID", "hostIPC"].map(|key| self.spec.at(key)));
        let volumes = self.spec.at("volumes").items().into_iter().map(|volume| volume.at("hostPath"));
        self.forbid(volumes, "is not allowed", |source| !source.is_null());
        let ports = self.in_containers("ports").into_iter().flat_map(|ports| ports.items());
        self.forbid(ports.map(|port| port.at("hostPort")), "must not be set", |it| {
            it.as_i64().is_some_and(|it| it != 0)
        });
        let checks_handlers = self.standard.minor >= 34;
        for handler in HANDLERS.into_iter().filter(|_| checks_handlers) {
            for action in ["httpGet", "tcpSocket"] {
                self.unset(self.in_containers(&format!("{handler}.{action}.host")));
            }
        }
    }

    fn privileges(&mut self) {
        self.not_true(self.in_containers("securityContext.privileged"));
        self.not_true(self.in_contexts("windowsOptions.hostProcess"));
        self.one_of(self.added_capabilities(), BASELINE_CAPABILITIES);
        let sysctls = self.spec.at("securityContext.sysctls").items().into_iter().map(|sysctl| sysctl.at("name"));
        self.one_of(sysctls, &self.known(&SAFE_SYSCTLS));
        // An older server drops the field, unless a feature gate is on.
        let is_relaxed = self.has_own_users() && self.standard.level == SecurityLevel::Baseline;
        if self.standard.server >= 33 && !is_relaxed {
            self.one_of(self.in_containers("securityContext.procMount"), "Default");
        }
    }

    fn profiles(&mut self) {
        self.one_of(self.in_contexts("seLinuxOptions.type"), &self.known(&SELINUX_TYPES));
        self.unset([self.in_contexts("seLinuxOptions.user"), self.in_contexts("seLinuxOptions.role")].concat());
        self.one_of(self.in_contexts("appArmorProfile.type"), CONFINED);
        if self.standard.minor >= 19 {
            self.one_of(self.in_contexts("seccompProfile.type"), CONFINED);
        }
        for (key, place) in self.annotations.entries() {
            let container = key.strip_prefix("container.seccomp.security.alpha.kubernetes.io/");
            let is_seccomp = key == "seccomp.security.alpha.kubernetes.io/pod"
                || self.containers.iter().any(|it| container.is_some() && it.node["name"].as_str() == container);
            let also_allowed = match key.starts_with("container.apparmor.security.beta.kubernetes.io/") {
                true => "",
                false if is_seccomp && self.standard.minor < 19 => "docker/default",
                false => continue,
            };
            self.forbid([place], "must be runtime/default or localhost/PROFILE", |profile| {
                !["runtime/default", also_allowed].contains(&text(profile)) && !text(profile).starts_with("localhost/")
            });
        }
    }

    fn restricted(&mut self) {
        let minor = self.standard.minor;
        for volume in self.spec.at("volumes").items() {
            let sources =
                volume.entries().into_iter().filter(|(key, _)| *key != "name" && !is_among(RESTRICTED_VOLUMES, key));
            let requirement = format!("is not allowed; a volume may be {}", listed(RESTRICTED_VOLUMES));
            self.forbid(sources.map(|(_, source)| source), &requirement, |source| !source.is_null());
        }
        if !self.has_own_users() {
            self.forbid(self.in_contexts("runAsNonRoot"), "must be true", |it| it.as_bool() == Some(false));
            self.inherited("runAsNonRoot", "true");
            self.forbid(self.in_contexts("runAsUser"), "must not be 0", |user| minor >= 23 && user.as_i64() == Some(0));
        }
        if minor >= 25 && text(&self.spec.node["os"]["name"]) == "windows" {
            return;
        }
        if minor >= 8 {
            let escalation = self.in_containers("securityContext.allowPrivilegeEscalation");
            self.forbid(escalation, "must be false", |it| it.as_bool() != Some(false));
        }
        if minor >= 19 {
            self.inherited("seccompProfile", "{type: RuntimeDefault}");
        }
        if minor >= 22 {
            let drops_all = |dropped: &Node| dropped.items().iter().any(|it| text(it) == "ALL");
            self.forbid(self.in_containers("securityContext.capabilities.drop"), "must include ALL", |it| {
                !drops_all(it)
            });
            self.one_of(self.added_capabilities(), "NET_BIND_SERVICE");
        }
    }

    /// From 1.35, root in a user namespace counts as unprivileged.
    fn has_own_users(&self) -> bool {
        self.standard.minor >= 35 && self.spec.node["hostUsers"].as_bool() == Some(false)
    }

    fn known(&self, parts: &[(u32, &str)]) -> String {
        Vec::from_iter(parts.iter().filter(|(since, _)| *since <= self.standard.minor).map(|(_, part)| *part)).join(" ")
    }

    fn in_containers(&self, field: &str) -> Vec<Place<'a>> {
        self.containers.iter().map(|container| container.at(field)).collect()
    }

    /// In the security context of the Pod, and in that of each container.
    fn in_contexts(&self, field: &str) -> Vec<Place<'a>> {
        std::iter::once(&self.spec).chain(&self.containers).map(|it| it.at("securityContext").at(field)).collect()
    }

    fn added_capabilities(&self) -> Vec<Place<'a>> {
        self.in_containers("securityContext.capabilities.add").iter().flat_map(Place::items).collect()
    }

    /// A field that the Pod must set, unless each container does.
    fn inherited(&mut self, field: &str, value: &str) {
        let places = self.in_contexts(field);
        let Some((pod, containers)) = places.split_first() else { return };
        if pod.node.is_null() && containers.iter().any(|container| container.node.is_null()) {
            let help =
                Some(format!("add `{field}: {value}` to the Pod's securityContext, or to that of every container"));
            self.found.push(ControlViolation { field: pod.path.clone(), requirement: "must be set".into(), help });
        }
    }

    fn not_true(&mut self, places: impl IntoIterator<Item = Place<'a>>) {
        self.forbid(places, "must not be true", |flag| flag.as_bool() == Some(true));
    }

    fn unset(&mut self, places: impl IntoIterator<Item = Place<'a>>) {
        self.forbid(places, "must not be set", |value| !text(value).is_empty());
    }

    /// A field that is not set is fine.
    fn one_of(&mut self, places: impl IntoIterator<Item = Place<'a>>, allowed: &str) {
        let is_other = |value: &Node| !text(value).is_empty() && !is_among(allowed, text(value));
        self.forbid(places, &format!("may only be {}", listed(allowed)), is_other);
    }

    fn forbid(
        &mut self,
        places: impl IntoIterator<Item = Place<'a>>,
        requirement: &str,
        is_bad: impl Fn(&Node) -> bool,
    ) {
        let violation =
            |place: Place<'_>| ControlViolation { field: place.path, requirement: requirement.into(), help: None };
        self.found.extend(places.into_iter().filter(|place| is_bad(place.node)).map(violation));
    }
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// `a, b or c`.
fn listed(words: &str) -> String {
    words.rsplit_once(' ').map_or_else(|| words.into(), |(most, last)| format!("{} or {last}", most.replace(' ', ", ")))
}
