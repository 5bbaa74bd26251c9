//! Families of valid manifests. `<a|b|>` stands for one of `a`, `b` and nothing, and `$NAME` for the object's name.

const METADATA: &str = "metadata: {name: $NAME, <|labels: {<|a: <p|q>,> <|b: p>},> <|annotations: {<|c: <p|q>>}>}";

const CONTAINER: &str = "
    image: '<app|app:latest|app:1|host:5000/app|app:2>', <||imagePullPolicy: <Always|Never>,> <|args: [<|a|a, b>],>
    <|env: [<|{name: A, <value: <p|q>|valueFrom: {fieldRef: {fieldPath: metadata.name}}>},> <|{name: B},>
        <||{name: A, value: '<r|$(A)r>'}>],>
    <|ports: [<|{containerPort: 80, <|name: http,> <|protocol: <TCP|UDP>>},> <|{containerPort: 81}>],>
    <|resources: {<|limits: {<|cpu: <1|500m>>},> <|requests: {memory: 1Gi}>},>
    <|readinessProbe: {<httpGet: {port: 80, <|path: /a>}|tcpSocket: {port: 80}|exec: {command: [a]}>, <|periodSeconds: 3>},>
    <|securityContext: {<|runAsUser: 1,> <|capabilities: {drop: [<|ALL>]}>},>";

const POD: &str = "
    containers: [<||{name: side, image: side},> {name: main, $CONTAINER}], <||initContainers: [<|{name: init, restartPolicy: Always, $CONTAINER}>],>
    <|volumes: [<|{name: v, <emptyDir: {<|medium: Memory>}|configMap: {name: c, <|defaultMode: 256>}|secret: {secretName: s}>}>],>
    <||serviceAccountName: <a|b>,|serviceAccount: c,> <|nodeSelector: {<|a: p,> <|b: q>},> <||hostNetwork: false,>
    <|tolerations: [<|{operator: Exists}>],> <|imagePullSecrets: [<|{name: a},> <|{name: a},> <|{name: b}>],>
    <||dnsPolicy: Default,> <||securityContext: {<|fsGroup: 1>},> <||terminationGracePeriodSeconds: 5,>
    <||affinity: {<|podAffinity: {}>},> <||hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, <|{ip: 10.0.0.1, hostnames: [b]}>],>";

const TEMPLATE: &str = "template: {metadata: {labels: {app: a, <|b: <p|q>>}, <|annotations: {<|c: p>}>}, spec: {$POD}}";
const WORKLOAD: &str = "selector: {matchLabels: {app: a}}, <|minReadySeconds: 1,> $TEMPLATE";
const SELECTOR: &str = "{<|matchLabels: {<|a: p,> <|b: q>},> <|matchExpressions: [<|{key: a, operator: Exists}>]>}";
const TARGET: &str =
    "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, maxReplicas: 9, <|minReplicas: 2,>";
const RULES: &str = "<|rules: [<|{apiGroups: [''], resources: [pods], verbs: [get, <|list>]}>]>";
const PORTS: &str =
    "ports: [{name: a, port: <80|81>, <|targetPort: <8080|http>>}, <|{name: b, port: 53, <|protocol: UDP>}>]";

const FIELDS: &str = "
    <|text: <p|q>,> <|set: [<|a|a, b|b>],> <|atomic: [<|a|b>],> <|free: {<|a: p,> <|b: q>},>
    <|defaulted: {<|text: p,> <|set: [<|a>]>},>";
const CUSTOM: &str = "
    $FIELDS <|map: {<|set: []|$FIELDS>},> <|keyed: [<|{key: a, $FIELDS},> <|{key: b, <|set: []>}>],>";

/// Each kind, with the version in which to compare it and the rest of its manifest.
const KINDS: [(&str, &str, &str); 35] = [
    ("v1", "ConfigMap", "<|data: {<|a: <p|q>,> <|b: ''>},> <|binaryData: {<|c: eA==>},> <|||immutable: true>"),
    ("v1", "Secret", "<|data: {<|a: eA==>},> <|stringData: {<|a: p,> <|b: q>},> <||type: <Opaque|example.com/a>>"),
    ("v1", "ServiceAccount", "<|automountServiceAccountToken: false,> <|imagePullSecrets: [<|{name: a}>],> <|secrets: [<|{name: a}>]>"),
    (
        "v1",
        "Service",
        "spec: {$PORTS, <|selector: {<a: p|b: q>},> <|publishNotReadyAddresses: true,>
            <|sessionAffinity: ClientIP, <|sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}},>>
            <<|clusterIP: None,|clusterIP: '',|type: NodePort, <|externalTrafficPolicy: Local,>
                |type: LoadBalancer, <|externalTrafficPolicy: Local,> <|loadBalancerSourceRanges: [10.0.0.0/8],>>
                <|ipFamilyPolicy: <PreferDualStack|SingleStack>,> <|internalTrafficPolicy: Local,>
            |<|clusterIP: None,> <|ipFamilyPolicy: PreferDualStack>|type: ExternalName, externalName: a.example.com>}",
    ),
    ("v1", "Endpoints", "<|subsets: [<|{addresses: [{ip: 10.1.0.1}], ports: [{port: 80, <|protocol: UDP>}]}>]>"),
    ("v1", "LimitRange", "spec: {limits: [{type: Container, <|max: {cpu: <2|3>},> <|min: {cpu: 1m},> <|default: {cpu: 1}>}]}"),
    ("v1", "ResourceQuota", "spec: {<|hard: {<|pods: <'5'|'6'>,> <|limits.cpu: '9'>},> <||scopes: [Terminating]>}"),
    ("v1", "Namespace", ""),
    (
        "v1",
        "PersistentVolume",
        "spec: {capacity: {storage: <1Gi|2Gi>}, accessModes: [ReadWriteOnce], hostPath: {path: /a}, storageClassName: $NS,
            <|persistentVolumeReclaimPolicy: <Retain|Recycle>,> <|mountOptions: []>}",
    ),
    ("v1", "PodTemplate", "$TEMPLATE"),
    ("v1", "ReplicationController", "spec: {selector: {app: a}, <|replicas: <0|2>,> $TEMPLATE}"),
    (
        "apps/v1",
        "Deployment",
        "spec: {$WORKLOAD, <|replicas: <0|3>,> <|paused: true,> <|revisionHistoryLimit: 2,>
            <|strategy: {<type: Recreate|<|type: RollingUpdate,> <|rollingUpdate: {<|maxSurge: 2,> <|maxUnavailable: 1>}>>}>}",
    ),
    (
        "apps/v1",
        "StatefulSet",
        "spec: {$WORKLOAD, serviceName: s, <|replicas: 2,> <|||podManagementPolicy: Parallel,> <|ordinals: {<|start: 1>},>
            <|persistentVolumeClaimRetentionPolicy: {<|whenScaled: Retain>},>
            <|updateStrategy: {<|type: OnDelete|type: RollingUpdate, <|rollingUpdate: {<|partition: 1>}>>}>}",
    ),
    (
        "apps/v1",
        "DaemonSet",
        "spec: {$WORKLOAD, <|updateStrategy: {<type: OnDelete|<|type: RollingUpdate,> <|rollingUpdate: {<|maxUnavailable: 2>}>>}>}",
    ),
    ("apps/v1", "ReplicaSet", "spec: {$WORKLOAD, <|replicas: 2>}"),
    (
        "batch/v1",
        "Job",
        "spec: {<|parallelism: 2,> <||completions: 3,> <|suspend: true,> <|backoffLimit: 1,> <|activeDeadlineSeconds: 900,>
            template: {spec: {restartPolicy: Never, containers: [{name: main, image: <a|a|a|b>}]}}}",
    ),
    (
        "batch/v1",
        "CronJob",
        "spec: {schedule: '<@daily|@weekly>', <|suspend: true,> <|concurrencyPolicy: Forbid,> <|timeZone: UTC,>
            jobTemplate: {spec: {<|parallelism: 2,> template: {spec: {restartPolicy: Never, $POD}}}}}",
    ),
    (
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "<apiVersion: autoscaling/v1, spec: {$TARGET <|targetCPUUtilizationPercentage: <50|70>>}
        |apiVersion: autoscaling/v2, spec: {$TARGET
            <|metrics: [<|{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 60}}},>
                <|{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}>],>
            <|behavior: {<|scaleDown: {<|stabilizationWindowSeconds: 9,> <|policies: [{type: Pods, value: 1, periodSeconds: 9}]>},>
                <|scaleUp: {selectPolicy: Min}>}>}>",
    ),
    ("policy/v1", "PodDisruptionBudget", "spec: {<|minAvailable: <1|50%>,|maxUnavailable: 1,> <|selector: $SELECTOR>}"),
    (
        "networking.k8s.io/v1",
        "NetworkPolicy",
        "spec: {podSelector: $SELECTOR, <|ingress: [<|{}|{ports: [{port: 80}]}>],> <|egress: [<|{}>],> <||policyTypes: [<|Egress>]>}",
    ),
    (
        "networking.k8s.io/v1",
        "Ingress",
        "spec: {defaultBackend: {<service: {name: s, port: {<number: 80|name: http>}}|resource: {kind: A, name: a}>},
            <|ingressClassName: a,> <|tls: [<|{hosts: [a.example.com]}>],> <|rules: [<|{host: a.example.com}>]>}",
    ),
    (
        "networking.k8s.io/v1",
        "IngressClass",
        "spec: {controller: example.com/<a|a|b>, <|parameters: {kind: A, name: a, <|scope: Namespace, namespace: a>}>}",
    ),
    ("discovery.k8s.io/v1", "EndpointSlice", "addressType: IPv4, endpoints: [<|{addresses: [10.1.0.1]}>], <|ports: [<|{port: 80}>]>"),
    ("rbac.authorization.k8s.io/v1", "Role", "$RULES"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole", "$RULES"),
    (
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: <view|view|edit>}, <|subjects: [<|{kind: User, name: a}>]>",
    ),
    ("node.k8s.io/v1", "RuntimeClass", "handler: a, <|overhead: {podFixed: {cpu: 1}},> <|scheduling: {<|nodeSelector: {a: p}>}>"),
    ("storage.k8s.io/v1", "CSIDriver", "spec: {<|storageCapacity: true,> <|fsGroupPolicy: File,> <||attachRequired: false>}"),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicy",
        "spec: {validations: [{expression: 'true'}], <|failurePolicy: Ignore,> <|variables: [<|{name: a, expression: '1'}>],>
            matchConstraints: {<|matchPolicy: Exact,> <|objectSelector: $SELECTOR,>
                resourceRules: [{apiGroups: [$GROUP], apiVersions: [v1], operations: [CREATE], resources: [none]}]}}",
    ),
    ("coordination.k8s.io/v1", "Lease", "<|spec: {<|holderIdentity: a,> <|leaseDurationSeconds: 5>}>"),
    ("scheduling.k8s.io/v1", "PriorityClass", "value: <1|1|2>, <|description: a,> <||preemptionPolicy: Never>"),
    (
        "storage.k8s.io/v1",
        "StorageClass",
        "provisioner: example.com/a, <|allowVolumeExpansion: true,> <|mountOptions: [<|a>],> <||reclaimPolicy: Retain>",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "<|webhooks: [<|{name: a.$GROUP, sideEffects: None, admissionReviewVersions: [v1], <|failurePolicy: Ignore,>
            clientConfig: {<url: 'https://127.0.0.1:1'|service: {name: s, namespace: $NS, <|port: 8443>}>},
            <|objectSelector: $SELECTOR,> <|matchConditions: [<|{name: a, expression: 'true'}>]>}>]>",
    ),
    ("$GROUP/v2", "Widget", "<apiVersion: $GROUP/v1, spec: {$CUSTOM}|apiVersion: $GROUP/v2, spec: {<|added: p,> $CUSTOM}>"),
    ("$GROUP/v1", "Gadget", "<apiVersion: $GROUP/v1, spec: {<|retired: p,> $CUSTOM}|apiVersion: $GROUP/v2, spec: {$CUSTOM}>"),
];

pub struct Family {
    /// The version that shows all that is stored.
    pub api_version: &'static str,
    pub kind: &'static str,
    text: String,
}

/// The kinds in which the server does most on its own come several times.
pub fn families() -> Vec<Family> {
    let family = |(api_version, kind, body): (&'static str, &'static str, &str)| {
        let version = if body.contains("<apiVersion") { String::new() } else { format!("apiVersion: {api_version},") };
        let parts = [
            ("$WORKLOAD", WORKLOAD),
            ("$TEMPLATE", TEMPLATE),
            ("$POD", POD),
            ("$CONTAINER", CONTAINER),
            ("$SELECTOR", SELECTOR),
            ("$TARGET", TARGET),
            ("$RULES", RULES),
            ("$PORTS", PORTS),
            ("$CUSTOM", CUSTOM),
            ("$FIELDS", FIELDS),
        ];
        let text = format!("{{{version} kind: {kind}, {METADATA}, {body}}}").replace('\n', " ");
        Family { api_version, kind, text: parts.iter().fold(text, |text, (name, part)| text.replace(name, part)) }
    };
    let repeated = KINDS.iter().filter(|(_, kind, _)| ["Service", "HorizontalPodAutoscaler", "Widget"].contains(kind));
    KINDS.iter().chain(repeated.clone()).chain(repeated).copied().map(family).collect()
}

impl Family {
    /// `choose` is given where a choice is in the text, and how many alternatives it has.
    pub fn manifest(&self, name: &str, mut choose: impl FnMut(usize, usize) -> usize) -> String {
        let mut open = vec![vec![String::new()]];
        for (at, character) in self.text.char_indices() {
            match character {
                '<' => open.push(vec![String::new()]),
                '|' => open.last_mut().unwrap().push(String::new()),
                '>' => {
                    let alternatives = open.pop().unwrap();
                    let chosen = &alternatives[choose(at, alternatives.len())];
                    open.last_mut().unwrap().last_mut().unwrap().push_str(chosen);
                }
                _ => open.last_mut().unwrap().last_mut().unwrap().push(character),
            }
        }
        let words = Vec::from_iter(open[0][0].split_whitespace());
        format!("---\n{}\n", words.join(" ").replace("$NAME", name))
    }
}
