apiVersion: plimsoll/v1
name: node-health-check
version: 0.1.0
description: NodeHealthChecks for the Medik8s Node Health Check operator

# OLM installs this CRD (v0.12.0), so it is only checked against. `plimsoll vendor` brings it into schemas/.
schemas:
  - url: https://raw.githubusercontent.com/medik8s/node-healthcheck-operator/a49ec14c47c5c1f0e5b81c68bf2880ff17ec4a5f/config/crd/bases/remediation.medik8s.io_nodehealthchecks.yaml
    sha256: cbdfc3d79d620661ab47da5fc4bb43db1c6b7c6d6a8d0f1625b1dee0eb6f9e6d

# What the operator's webhook demands and its CRD does not say.
rules:
  - group: remediation.medik8s.io
    kind: NodeHealthCheck
    rule: has(self.spec.minHealthy) != has(self.spec.maxUnhealthy)
    fieldPath: .spec.maxUnhealthy
    message: set exactly one of minHealthy and maxUnhealthy
  - group: remediation.medik8s.io
    kind: NodeHealthCheck
    rule: >-
      has(self.spec.remediationTemplate) !=
      (has(self.spec.escalatingRemediations) && size(self.spec.escalatingRemediations) > 0)
    fieldPath: .spec.escalatingRemediations
    message: set exactly one of remediationTemplate and escalatingRemediations
  - group: remediation.medik8s.io
    kind: NodeHealthCheck
    rule: >-
      has(self.spec.selector) && (
        has(self.spec.selector.matchLabels) && size(self.spec.selector.matchLabels) > 0 ||
        has(self.spec.selector.matchExpressions) && size(self.spec.selector.matchExpressions) > 0)
    fieldPath: .spec.selector
    message: the selector may not be empty; choose nodes with matchLabels or matchExpressions
  # The CRD takes "1", on which the controller fails just when a node needs remediation.
  - group: remediation.medik8s.io
    kind: NodeHealthCheck
    rule: "!has(self.spec.minHealthy) || type(self.spec.minHealthy) == int || self.spec.minHealthy.endsWith('%')"
    fieldPath: .spec.minHealthy
    severity: warning
    message: the operator reads a minHealthy in quotes only as a percentage; remove the quotes, or add %
  - group: remediation.medik8s.io
    kind: NodeHealthCheck
    rule: "!has(self.spec.maxUnhealthy) || type(self.spec.maxUnhealthy) == int || self.spec.maxUnhealthy.endsWith('%')"
    fieldPath: .spec.maxUnhealthy
    severity: warning
    message: the operator reads a maxUnhealthy in quotes only as a percentage; remove the quotes, or add %

readiness:
  - group: remediation.medik8s.io
    kind: NodeHealthCheck
    ready: self.status.phase in ['Enabled', 'Paused', 'Remediating']
