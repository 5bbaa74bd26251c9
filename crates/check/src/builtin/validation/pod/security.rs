//! The security contexts of a Pod and of its containers.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::{PodFields, windows};
use crate::builtin::validation::Field;
use crate::builtin::validation::rules::unique;
use crate::builtin::validation::spelling::{RELATIVE_PATH, Spelling, TRIMMED, spelling};

const SYSCTL: Spelling = spelling("a kernel parameter such as net.core.somaxconn", |text| {
    text.len() <= 253 && text.split(['.', '/']).all(|word| Naming::Subdomain.accepts(&word.replace('_', "-")))
});

const IPC_SYSCTLS: [&str; 11] = [
    "kernel.sem",
    "kernel.shm",
    "kernel.shmall",
    "kernel.shmmax",
    "kernel.shmmni",
    "kernel.shm_rmid_forced",
    "kernel.msg",
    "kernel.msgmax",
    "kernel.msgmnb",
    "kernel.msgmni",
    "fs.mqueue",
];

pub fn of_pod(pod: &PodFields) {
    let (spec, context) = (pod.spec, pod.spec.at("securityContext"));
    shared_by_both(context);
    id(context.at("fsGroup"));
    context.at("supplementalGroups").each(id);
    context.at("supplementalGroupsPolicy").gated_until(33);
    let relabelling = context.at("seLinuxChangePolicy").gated_until(33).one_of(&["Recursive", "MountOption"]);
    if !relabelling.since(37) {
        relabelling.relaxed_since(32).one_of(&["Recursive"]);
    }

    unique(context.at("sysctls").column("name").map(|name| name.required().spelt(SYSCTL)));
    for name in context.at("sysctls").column("name") {
        let dotted = name.text().replace('/', ".");
        if dotted.starts_with("net.") {
            name.checked_since(29).excludes(spec.at("hostNetwork"));
        } else if IPC_SYSCTLS.contains(&dotted.as_str()) || dotted.starts_with("fs.mqueue.") {
            name.checked_since(29).excludes(spec.at("hostIPC"));
        }
    }

    if spec.at("shareProcessNamespace").is_true() {
        spec.at("shareProcessNamespace").excludes(spec.at("hostPID"));
    }
    let host_users = spec.at("hostUsers");
    if host_users.is_false() {
        spec.at("hostNetwork").gated_until(33).relaxed_since(35).needs(host_users, false, "to be true");
        let devices = pod.containers().map(|container| container.at("volumeDevices").checked_since(34));
        for field in [spec.at("hostPID"), spec.at("hostIPC")].into_iter().chain(devices) {
            field.gated_until(33).needs(host_users, false, "to be true");
        }
    }
}

pub fn of_container<'a>(pod: &PodFields<'a>, context: Field<'a>) {
    shared_by_both(context);
    let (proc_mount, host_users) = (context.at("procMount").gated_until(33), pod.spec.at("hostUsers"));
    if proc_mount.is("Unmasked") {
        proc_mount.needs(host_users, host_users.is_false(), "to be false when it is Unmasked");
    }
    let escalation = context.at("allowPrivilegeEscalation");
    if escalation.is_false() {
        let privileged = Some(context.at("privileged")).filter(|privileged| privileged.is_true());
        for field in context.at("capabilities.add").items().filter(|name| name.is("CAP_SYS_ADMIN")).chain(privileged) {
            let error = field.error(Code::ConflictingFields, "contradicts `allowPrivilegeEscalation: false`");
            field.report_with(escalation, error.help("allow privilege escalation, or remove this"));
        }
    }
}

fn shared_by_both(context: Field) {
    id(context.at("runAsUser"));
    id(context.at("runAsGroup"));
    context.at("windowsOptions").if_set(windows::options);
    context.at("seccompProfile").if_set(|seccomp| local_profile(seccomp).spelt(RELATIVE_PATH));
    context.at("appArmorProfile").if_set(|app_armor| {
        local_profile(app_armor).if_set(|name| name.required().spelt(TRIMMED).max_length(4095));
    });
}

fn local_profile(profile: Field) -> Field {
    profile.at("localhostProfile").set_exactly_with(profile.at("type").required(), "Localhost")
}

fn id(id: Field) {
    id.within(0..=i32::MAX.into());
}
