suite: MachineHealthChecks
templates: [checks.yaml]
tests:
  - it: renders nothing by default
    asserts:
      - hasDocuments: {count: 0}

  - it: keeps an empty selector, which means every machine
    set:
      checks.all: &spec
        selector: {}
        unhealthyConditions: [{type: Ready, status: "False", timeout: 5m}]
    asserts:
      - containsDocument: {apiVersion: machine.openshift.io/v1beta1, kind: MachineHealthCheck, name: all}
      - equal: {path: spec, value: *spec}

  - it: keeps a count a number and a percentage text
    set:
      checks.count: *spec
      checks.count.maxUnhealthy: 2
      checks.share: *spec
      checks.share.maxUnhealthy: 40%
    asserts:
      - equal: {path: spec.maxUnhealthy, value: 2}
        documentSelector: {path: metadata.name, value: count}
      - equal: {path: spec.maxUnhealthy, value: 40%}
        documentSelector: {path: metadata.name, value: share}
