# Each is tried against every policy in policies.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: large, labels: {team: a}}
spec:
  replicas: 3
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "a:1", resources: {limits: {cpu: 0.5}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: plain, labels: {team: b}}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: no-token}, spec: {automountServiceAccountToken: false, containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: plain}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {stage: prod}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}
---
{apiVersion: $GROUP/v1, kind: Cache, metadata: {name: large}, spec: {size: 9}}
---
{apiVersion: $GROUP/v2, kind: Cache, metadata: {name: large}, spec: {size: 9}}
---
{apiVersion: $GROUP/v2, kind: Cache, metadata: {name: plain}, spec: {}}
