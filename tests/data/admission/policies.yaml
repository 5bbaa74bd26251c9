# Policies that use each feature. The test adds a binding where there is none.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.$GROUP}
spec:
  group: $GROUP
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer, default: 5}}}}}
    - {name: v2, served: true, storage: false, schema: *schema}
---
# The parameters are no ConfigMaps: a server stops watching those for good once a policy that took them is deleted.
{apiVersion: $GROUP/v1, kind: Cache, metadata: {name: loose, labels: {limits: replicas}}, spec: {size: 9}}
---
{apiVersion: $GROUP/v1, kind: Cache, metadata: {name: tight, labels: {limits: replicas}}, spec: {size: 2}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-defaults}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ['*'], operations: [CREATE], resources: [deployments]}]
  validations:
    - expression: "object.spec.replicas == 1 && object.spec.strategy.type == 'RollingUpdate'"
    - expression: "object.spec.template.spec.containers.all(c, c.imagePullPolicy == 'Always' && !has(c.resources.limits))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-missing-key}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]
  validations:
    - expression: "object.metadata.labels.team != ''"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-ignored-failure}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]
  failurePolicy: Ignore
  validations:
    - expression: "object.metadata.labels.team != 'a'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-variables}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ['*'], operations: [CREATE], resources: [deployments]}, {apiGroups: [''], apiVersions: ['*'], operations: [CREATE], resources: [pods]}]
  variables:
    - {name: unused, expression: object.nothing}
    - {name: pod, expression: "object.kind == 'Pod' ? object.spec : object.spec.template.spec"}
    - {name: limits, expression: "variables.pod.containers.map(c, c.resources.?limits.?cpu.orValue('0'))"}
  validations:
    - expression: "variables.limits.all(cpu, cpu != '500m' && quantity(cpu).isLessThan(quantity('2')))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-conditions}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]
  matchConditions:
    - {name: fails, expression: "object.spec.replicas > 1"}
    - {name: kind, expression: "request.resource.resource in ['deployments', 'services']"}
  validations:
    - expression: "object.spec.replicas > 5"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-named-parameters}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ['*'], operations: [CREATE], resources: [deployments]}]
  paramKind: {apiVersion: $GROUP/v1, kind: Cache}
  validations:
    - expression: "object.spec.replicas <= params.spec.size - 7"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-named-parameters}
spec:
  policyName: $NS-named-parameters
  validationActions: [Deny]
  paramRef: {name: loose, parameterNotFoundAction: Deny}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-selected-parameters}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ['*'], operations: [CREATE], resources: [deployments]}]
  paramKind: {apiVersion: $GROUP/v1, kind: Cache}
  validations:
    - expression: "object.spec.replicas <= params.spec.size"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-selected-parameters}
spec:
  policyName: $NS-selected-parameters
  validationActions: [Deny]
  paramRef: {selector: {matchLabels: {limits: replicas}}, parameterNotFoundAction: Deny}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-no-parameters}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ['*'], operations: [CREATE], resources: [deployments]}]
  paramKind: {apiVersion: $GROUP/v1, kind: Cache}
  validations:
    - expression: "false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-no-parameters}
spec:
  policyName: $NS-no-parameters
  validationActions: [Deny]
  paramRef: {name: absent, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-selectors}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]
    namespaceSelector: {matchLabels: {stage: prod}}
  validations:
    - expression: "false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-selectors}
spec:
  policyName: $NS-selectors
  validationActions: [Deny]
  matchResources:
    objectSelector: {matchExpressions: [{key: team, operator: NotIn, values: [a]}]}
    excludeResourceRules: [{apiGroups: [''], apiVersions: ['*'], operations: [CREATE], resources: [pods]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-other-namespace}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]
    namespaceSelector: {matchExpressions: [{key: stage, operator: DoesNotExist}]}
  validations:
    - expression: "false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-scope}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*/*'], scope: Namespaced}, {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*/status']}]
  validations:
    - expression: "namespaceObject.metadata.labels.stage == 'prod' && object.metadata.namespace == request.namespace"
    - expression: "request.kind.group != ''"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-equivalent}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [$GROUP], apiVersions: [v1], operations: ['*'], resources: [caches]}]
  validations:
    - expression: "object.apiVersion.endsWith('/v1') && object.spec.size == 5"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-exact}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [$GROUP], apiVersions: [v1], operations: ['*'], resources: [caches]}]
    matchPolicy: Exact
  validations:
    - expression: "false"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-plugins}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: ['*'], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: "object.spec.serviceAccountName == 'default' && object.spec.tolerations.size() == 2"
    - expression: "object.spec.volumes.exists(v, has(v.projected))"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-generated}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['', batch], apiVersions: ['*'], operations: [CREATE], resources: [services, jobs]}]
  validations:
    - expression: "has(object.metadata.uid) && has(object.status)"
    - expression: "request.options.kind == 'CreateOptions' && request.options.apiVersion == 'meta.k8s.io/v1'"
    - expression: "object.kind == 'Job' ? 'job-name' in object.spec.template.metadata.labels : object.spec.clusterIP != 'None'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-audit}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ['*'], operations: [CREATE], resources: [deployments]}]
  auditAnnotations: [{key: team, valueExpression: string(object.metadata.labels.team)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-audit}
spec:
  policyName: $NS-audit
  validationActions: [Audit, Deny]
