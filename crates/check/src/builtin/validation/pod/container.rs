//! A container or an init container.

use std::collections::HashSet;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::{PodFields, env, handlers, resources, security};
use crate::builtin::validation::Field;
use crate::builtin::validation::rules::unique;
use crate::builtin::validation::spelling::{NO_PARENT_STEP, PORT_NAME, RELATIVE_PATH};

pub fn check<'a>(pod: &PodFields<'a>, container: Field<'a>, is_init: bool) {
    container.at("name").required().named(Naming::Label);
    container.at("image").required();
    let ports = container.at("ports").each(|port| {
        port.at("containerPort").required().port();
        port.at("hostPort").port();
    });
    unique(ports.column("name").map(|name| name.spelt(PORT_NAME)));

    restarts(pod, container, is_init);
    mounts(pod, container);
    env::check(container);
    handlers::check(pod, container, is_init);
    resources::of_container(pod, container.at("resources"));
    container.at("securityContext").if_set(|context| security::of_container(pod, context));
}

fn restarts(pod: &PodFields, container: Field, is_init: bool) {
    container.at("restartPolicy").if_set(|policy| match is_init {
        _ if policy.since(34) => policy.gated_until(35).one_of(&["Always", "Never", "OnFailure"]),
        true => policy.gated_until(29).one_of(&["Always"]),
        false => policy.gated_until(29).forbidden("outside an init container"),
    });
    container.at("restartPolicyRules").gated_until(35).max_items(20).each(|rule| {
        let codes = rule.requires(&["action", "exitCodes"]).at("exitCodes").requires(&["operator"]);
        codes.at("operator").one_of(&["In", "NotIn"]);
        codes.at("values").max_items(255);
    });

    let policies = container.at("resizePolicy").gated_until(33).each(|policy| {
        policy.at("resourceName").required().one_of(&["cpu", "memory"]);
        let restart = policy.at("restartPolicy").required().one_of(&["NotRequired", "RestartContainer"]);
        if pod.spec.at("restartPolicy").is("Never") {
            restart.one_of(&["NotRequired"]);
        }
    });
    unique(policies.column("resourceName"));
}

fn mounts<'a>(pod: &PodFields<'a>, container: Field<'a>) {
    let (mounts, devices) = (container.at("volumeMounts"), container.at("volumeDevices"));
    if pod.spec.at("volumes").is_readable() && pod.claim_templates.is_none_or(Field::is_readable) {
        for name in mounts.column("name").chain(devices.column("name")) {
            name.refers_to(&pod.volumes, "volume", "add a volume of that name to the Pod, or remove this entry");
        }
    }
    unique(mounts.column("mountPath").chain(devices.column("devicePath")));

    mounts.each(|mount| {
        mount.requires(&["name", "mountPath"]);
        mount.at("subPathExpr").spelt(RELATIVE_PATH).excludes(mount.at("subPath").spelt(RELATIVE_PATH));
        let propagation = mount.at("mountPropagation");
        if propagation.is("Bidirectional") {
            let privileged = container.at("securityContext.privileged");
            propagation.needs(privileged, privileged.is_true(), "to be true when it is Bidirectional");
        }
        let recursive = mount.at("recursiveReadOnly").gated_until(31).one_of(&["Disabled", "Enabled", "IfPossible"]);
        if recursive.is_any(&["Enabled", "IfPossible"]) {
            recursive.needs(mount.at("readOnly"), mount.at("readOnly").is_true(), "to be true");
            recursive.needs(propagation, !propagation.is_set() || propagation.is("None"), "to be None");
        }
    });

    devices.if_set(|_| {
        let mounted = HashSet::<&str>::from_iter(mounts.column("name").map(Field::text));
        unique(devices.column("name"));
        devices.each(|device| {
            device.requires(&["name", "devicePath"]).at("devicePath").spelt(NO_PARENT_STEP);
            let name = device.at("name");
            // Only a claim template has metadata.
            let claims = ["persistentVolumeClaim", "ephemeral", "metadata"];
            if pod.volumes.get(name.text()).is_some_and(|volume| !claims.iter().any(|key| volume.at(key).is_set())) {
                name.refuse(Code::ConflictingFields, "must name a volume with a claim", "mount it in `volumeMounts`");
            } else if mounted.contains(name.text()) {
                name.refuse(Code::ConflictingFields, "is also in `volumeMounts`", "use the volume in one way only");
            }
        });
    });
}
