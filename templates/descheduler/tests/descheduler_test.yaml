suite: the descheduler
release: {name: evict}
tests:
  - it: renders nothing by default
    asserts:
      - hasDocuments: {count: 0}

  - it: gives the operator's resource the only name that it watches
    template: descheduler.yaml
    set: {spec.deschedulingIntervalSeconds: 600}
    asserts:
      - containsDocument: {apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, name: cluster}
      - equal: {path: spec.deschedulingIntervalSeconds, value: 600}

  - it: writes strategies as a policy
    template: policy.yaml
    set:
      strategies: &strategies
        - name: duplicates
        - name: lownodeutilization
          params:
            - {name: cputhreshold, value: "10"}
            - {name: cputargetthreshold, value: "50"}
    asserts:
      - containsDocument: {kind: ConfigMap, name: evict-policy}
      - matchSnapshot: {path: 'data["policy.yaml"]'}

  - it: writes the same strategies as an old policy
    template: policy.yaml
    set: {policyVersion: v1alpha1, strategies: *strategies}
    asserts:
      - matchSnapshot: {path: 'data["policy.yaml"]'}

  - it: refuses a setting that the old policy lacks
    set: {policyVersion: v1alpha1, evictor.nodeFit: true}
    asserts:
      - failedTemplate: {errorMessage: policyVersion v1alpha1 has no setting nodeFit}
