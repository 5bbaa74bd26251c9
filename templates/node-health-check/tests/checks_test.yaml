suite: NodeHealthChecks
templates: [checks.yaml]
set:
  checks.workers:
    selector: {matchLabels: {pool: workers}}
    remediationTemplate: {apiVersion: example.com/v1, kind: RebootTemplate, name: reboot}
tests:
  - it: asks for a healthy majority if no limit is set
    asserts:
      - containsDocument: {apiVersion: remediation.medik8s.io/v1alpha1, kind: NodeHealthCheck, name: workers}
      - equal: {path: spec.minHealthy, value: 51%}

  - it: adds no minHealthy beside a maxUnhealthy
    set: {checks.workers.maxUnhealthy: 1}
    asserts:
      - equal: {path: spec.maxUnhealthy, value: 1}
      - notExists: {path: spec.minHealthy}

  - it: takes a limit of 0 as a limit
    set: {checks.workers.minHealthy: 0}
    asserts:
      - equal: {path: spec.minHealthy, value: 0}
