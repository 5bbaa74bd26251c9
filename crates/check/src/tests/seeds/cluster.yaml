apiVersion: v1
kind: Namespace
metadata: {name: seed, labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/warn-version: v1.25}}
spec: {finalizers: [kubernetes]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}, imagePullSecrets: [{name: registry}], secrets: [{name: token}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: all}
spec: {hard: {requests.cpu: 10, limits.memory: 10Gi, services: 5, count/jobs.batch: 3, requests.example.com/gpu: 1}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: scoped}
spec:
  hard: {pods: 10, cpu: 4}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}, {scopeName: NotBestEffort, operator: Exists}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec:
  limits:
    - type: Container
      min: {cpu: 10m}
      max: {cpu: 2, memory: 2Gi}
      default: {cpu: 500m, memory: 512Mi}
      defaultRequest: {cpu: 100m}
      maxLimitRequestRatio: {cpu: 10}
    - {type: Pod, max: {cpu: 4}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: 'web:read'}
rules: [{apiGroups: [''], resources: [configmaps], resourceNames: [settings], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: seed}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {example.com/aggregate: 'true'}}]}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}, {apiGroups: [apps], resources: ['*'], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: 'web:read'}
subjects: [{kind: ServiceAccount, name: web}, {kind: User, name: a@example.com, apiGroup: rbac.authorization.k8s.io}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: seed}
roleRef: {kind: ClusterRole, name: seed}
subjects: [{kind: ServiceAccount, name: web, namespace: seed}, {kind: Group, name: seed}]
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: seed}, value: 1000000, preemptionPolicy: Never}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: seed}
handler: runsc
overhead: {podFixed: {memory: 64Mi}}
scheduling: {nodeSelector: {sandbox: 'true'}, tolerations: [{key: sandbox, operator: Exists}]}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}, spec: {leaseDurationSeconds: 15, leaseTransitions: 1}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: seed}
webhooks:
  - name: check.example.com
    admissionReviewVersions: [v1, v1beta1]
    sideEffects: None
    failurePolicy: Ignore
    matchPolicy: Exact
    timeoutSeconds: 5
    clientConfig: {caBundle: aGk=, service: {name: hook, namespace: seed, path: /check/v1, port: 8443}}
    namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
    matchConditions: [{name: not-system, expression: "!request.userInfo.username.startsWith('system:')"}]
    rules: [{operations: [CREATE, UPDATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets, widgets/status], scope: Namespaced}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: seed}
webhooks:
  - name: fill.example.com
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig: {url: 'https://127.0.0.1:8443/fill'}
    objectSelector: {matchLabels: {fill: 'true'}}
    rules: [{operations: ['*'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*']}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: seed}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]}
  variables: [{name: replicas, expression: object.spec.replicas}]
  validations: [{expression: variables.replicas < 5, message: too many, reason: Invalid}]
  auditAnnotations: [{key: replicas, valueExpression: string(object.spec.replicas)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: seed}
spec:
  policyName: seed
  validationActions: [Deny, Audit]
  paramRef: {name: limits, namespace: seed, parameterNotFoundAction: Deny}
  matchResources: {namespaceSelector: {matchLabels: {team: shop}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.seed.example.com}
spec:
  group: seed.example.com
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: metrics, namespace: seed, port: 443}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: seed}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: seed}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {name: web, namespace: seed}}, {kind: Group, group: {name: seed}}]
      resourceRules: [{verbs: [get, list], apiGroups: [''], resources: ['*'], namespaces: [seed]}]
      nonResourceRules: [{verbs: ['*'], nonResourceURLs: [/healthz/*]}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: seed}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 10, lendablePercent: 50, limitResponse: {type: Queue, queuing: {queues: 16, handSize: 4}}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: seed}
spec: {selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu}
spec:
  spec:
    devices:
      requests: [{name: gpu, exactly: {deviceClassName: seed, count: 2}}]
      constraints: [{requests: [gpu], matchAttribute: example.com/bus}]
      config: [{requests: [gpu], opaque: {driver: gpu.example.com, parameters: {mode: shared}}}]
---
{apiVersion: v1, kind: Node, metadata: {name: seed}, spec: {podCIDR: 192.0.2.0/24, taints: [{key: a, value: b, effect: NoSchedule}]}}
