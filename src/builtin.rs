//! The packages in `templates/`, which `build.rs` compiles into the program.

use plimsoll_source::BuiltInPackages;

pub const PACKAGES: BuiltInPackages = BuiltInPackages(include!(concat!(env!("OUT_DIR"), "/builtin.rs")));

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml;
    use plimsoll_render::package::Native;

    use super::*;

    /// A kind, a status, and what its rule makes of it.
    const STATUSES: [(&str, &str, &str); 16] = [
        ("AWX", "conditions: [{type: Running, status: 'True'}, {type: Successful, status: 'False'}]", "waiting"),
        ("AWX", "conditions: [{type: Failure, status: 'False'}, {type: Successful, status: 'True'}]", "ready"),
        ("KubeDescheduler", "generations: []", "waiting"),
        ("KubeDescheduler", "generations: [{name: d}], conditions: [{type: ADegraded, status: 'False'}]", "ready"),
        ("KubeDescheduler", "conditions: [{type: TargetConfigControllerDegraded, status: 'True'}]", "failed"),
        ("JobSet", "conditions: [{type: Suspended, status: 'False'}]", "waiting"),
        ("JobSet", "conditions: [{type: Suspended, status: 'True'}]", "ready"),
        ("JobSet", "conditions: [{type: Completed, status: 'True'}]", "ready"),
        ("JobSet", "conditions: [{type: Failed, status: 'True'}]", "failed"),
        ("JobSetOperator", "conditions: [{type: Available, status: 'False'}]", "waiting"),
        ("JobSetOperator", "conditions: [{type: Available, status: 'True'}]", "ready"),
        ("MachineHealthCheck", "remediationsAllowed: 0", "waiting"),
        ("MachineHealthCheck", "expectedMachines: 0", "ready"),
        ("NodeHealthCheck", "phase: Disabled", "waiting"),
        ("NodeHealthCheck", "phase: Enabled", "ready"),
        ("NodeHealthCheck", "phase: Remediating", "ready"),
    ];

    #[test]
    fn each_readiness_rule_tells_its_statuses_apart() {
        let packages =
            PACKAGES.names().map(|name| Native::load(PACKAGES.read(name).unwrap(), &mut Default::default()).unwrap());
        for rule in packages.flat_map(|package| package.readiness) {
            let readiness = |object: &str| {
                let object = yaml::parse(object);
                let has_failed = rule.failed.iter().any(|failed| failed.program.holds(&object).unwrap_or(false));
                let is_ready = rule.ready.program.holds(&object).unwrap_or(false);
                if has_failed {
                    "failed"
                } else if is_ready {
                    "ready"
                } else {
                    "waiting"
                }
            };
            assert_eq!(readiness("spec: {}"), "waiting", "{}", rule.kind);
            let own: Vec<_> = STATUSES.iter().filter(|(kind, ..)| *kind == rule.kind).collect();
            assert!(!own.is_empty(), "{} has no case", rule.kind);
            for (kind, status, expected) in own {
                assert_eq!(readiness(&format!("status: {{{status}}}")), *expected, "{kind} {status}");
            }
        }
    }
}
