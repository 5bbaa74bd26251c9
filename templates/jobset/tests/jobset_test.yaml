suite: JobSets and their operator
tests:
  - it: renders nothing by default
    asserts:
      - hasDocuments: {count: 0}

  - it: makes a JobSet of each entry
    template: jobsets.yaml
    set:
      jobSets.first: &spec
        replicatedJobs:
          - name: workers
            template:
              spec:
                template:
                  spec:
                    restartPolicy: Never
                    containers: [{name: train, image: "registry.example.com/train:1.0"}]
      jobSets.second: *spec
    asserts:
      - hasDocuments: {count: 2}
      - isKind: {of: JobSet}
      - isAPIVersion: {of: jobset.x-k8s.io/v1alpha2}
      - equal: {path: spec, value: *spec}
      - containsDocument: {kind: JobSet, name: second, any: true}

  - it: gives the operator the only name that it watches
    template: operator.yaml
    set: {operator.managementState: Managed}
    asserts:
      - containsDocument: {apiVersion: operator.openshift.io/v1, kind: JobSetOperator, name: cluster}
      - equal: {path: spec.managementState, value: Managed}
