//! A container's probes and lifecycle hooks.

use plimsoll_core::diagnostic::Code;

use super::PodFields;
use crate::builtin::validation::spelling::{Spelling, is_made_of, spelling};
use crate::builtin::validation::{Field, GATE_OFF};

const HEADER_NAME: Spelling = spelling("a header's name: letters, digits and `-`", |text| is_made_of(text, "-"));

pub fn check<'a>(pod: &PodFields<'a>, container: Field<'a>, is_init: bool) {
    let keys = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle"];
    let [liveness, readiness, startup, lifecycle] = keys.map(|key| container.at(key));
    if is_init {
        let policy = container.at("restartPolicy");
        for field in [liveness, readiness, startup, lifecycle] {
            field.needs(policy, policy.is("Always"), "to be Always in an init container");
        }
    }

    for probe in [liveness, readiness, startup].into_iter().filter(|probe| probe.is_set()) {
        action(probe.exactly_one_of(&["exec", "httpGet", "tcpSocket", "grpc"]));
        probe.at("grpc").requires(&["port"]).at("port").port();
        for key in ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"] {
            probe.at(key).at_least(0);
        }
        probe.at("terminationGracePeriodSeconds").at_least(1);
    }
    liveness.at("successThreshold").within(1..=1);
    startup.at("successThreshold").within(1..=1);
    readiness.at("terminationGracePeriodSeconds").forbidden("in a readiness probe");

    lifecycle.at("stopSignal").gated_until(GATE_OFF);
    for hook in [lifecycle.at("postStart"), lifecycle.at("preStop")].into_iter().filter(|hook| hook.is_set()) {
        let sleep = hook.at("sleep").gated_until(30);
        let whole = if sleep.is_set() { hook.gated_until(30) } else { hook };
        action(whole.exactly_one_of(&["exec", "httpGet", "tcpSocket", "sleep"]));
        sleep.if_set(|_| {
            if !sleep.since(30) {
                hook.at("sleep").relaxed_since(29).refuse(
                    Code::UnknownField,
                    "needs Kubernetes 1.30",
                    "run `sleep` with `exec`",
                );
            }
            let seconds = sleep.at("seconds").at_least(0);
            seconds.not_above(pod.spec.at("terminationGracePeriodSeconds"), "the Pod's grace period");
            if !sleep.since(33) {
                seconds.relaxed_since(32).required().at_least(1);
            }
        });
    }
}

fn action(handler: Field) {
    handler.at("exec").requires(&["command"]);
    handler.at("tcpSocket").requires(&["port"]).at("port").port_or_name();
    let get = handler.at("httpGet").requires(&["port"]);
    get.at("port").port_or_name();
    get.at("httpHeaders").column("name").for_each(|name| _ = name.required().spelt(HEADER_NAME));
}
