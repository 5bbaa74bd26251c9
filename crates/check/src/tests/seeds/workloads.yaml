apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}, finalizers: [example.com/cleanup]}
spec:
  replicas: 2
  minReadySeconds: 5
  progressDeadlineSeconds: 60
  revisionHistoryLimit: 3
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [front]}]}
  template:
    metadata: {labels: {app: web, tier: front}, annotations: {example.com/sum: a}}
    spec:
      containers:
        - name: web
          image: example.com/web:1
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [tier]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: single}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: single}}
  template: {metadata: {labels: {app: single}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  revisionHistoryLimit: 3
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      hostPID: true
      hostIPC: true
      dnsPolicy: ClusterFirstWithHostNet
      containers: [{name: agent, image: example.com/agent:1, ports: [{containerPort: 9100, hostPort: 9100}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  serviceName: db
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      volumes: [{name: run, emptyDir: {}}]
      containers:
        - {name: db, image: example.com/db:1, volumeMounts: [{name: data, mountPath: /data}, {name: run, mountPath: /run}]}
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app: db}}
      spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  selector: {matchExpressions: [{key: app, operator: Exists}]}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: web}
spec:
  replicas: 1
  selector: {app: web}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 5
  parallelism: 2
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  activeDeadlineSeconds: 600
  managedBy: example.com/queue
  podReplacementPolicy: Failed
  successPolicy: {rules: [{succeededIndexes: '0,2-3', succeededCount: 2}]}
  podFailurePolicy:
    rules:
      - {action: FailIndex, onExitCodes: {containerName: work, operator: In, values: [1, 42]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}
  template: {spec: {restartPolicy: Never, containers: [{name: work, image: example.com/work:1}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: manual}
spec:
  manualSelector: true
  backoffLimit: 2
  selector: {matchLabels: {job: manual}}
  template: {metadata: {labels: {job: manual}}, spec: {restartPolicy: OnFailure, containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: '*/15 2-4 1,15 jan-jun MON'
  timeZone: Europe/London
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  jobTemplate:
    metadata: {labels: {app: backup}}
    spec:
      ttlSecondsAfterFinished: 60
      template: {metadata: {labels: {app: backup}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
    - {type: ContainerResource, containerResource: {name: memory, container: web, target: {type: AverageValue, averageValue: 1Gi}}}
    - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 10}}}
    - {type: External, external: {metric: {name: queue, selector: {matchLabels: {a: b}}}, target: {type: Value, value: 30}}}
    - type: Object
      object:
        describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: web}
        metric: {name: hits}
        target: {type: Value, value: 2k}
  behavior:
    scaleUp: {selectPolicy: Max, policies: [{type: Percent, value: 100, periodSeconds: 15}]}
    scaleDown: {stabilizationWindowSeconds: 300, policies: [{type: Pods, value: 1, periodSeconds: 60}]}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: simple}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5, targetCPUUtilizationPercentage: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 50%, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: web}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db}
spec: {maxUnavailable: 1, selector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  template: {metadata: {labels: {app: once}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
