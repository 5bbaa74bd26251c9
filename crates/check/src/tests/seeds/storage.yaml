{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, immutable: true, data: {web.conf: a, B_1: b}, binaryData: {logo: aGk=}}
---
{apiVersion: v1, kind: Secret, metadata: {name: opaque}, data: {token: aGk=}, stringData: {user.name: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: tls}, type: kubernetes.io/tls, immutable: true, data: {tls.crt: aGk=, tls.key: aGk=}}
---
{apiVersion: v1, kind: Secret, metadata: {name: registry}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{}'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/basic-auth, stringData: {username: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: ssh}, type: kubernetes.io/ssh-auth, data: {ssh-privatekey: aGk=}}
---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  volumeMode: Block
  storageClassName: fast
  volumeAttributesClassName: gold
  selector: {matchLabels: {disk: ssd}}
  resources: {requests: {storage: 10Gi}}
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: clone}
spec:
  accessModes: [ReadWriteOncePod]
  resources: {requests: {storage: 1Gi}}
  dataSourceRef: {kind: PersistentVolumeClaim, name: data}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: seed-csi}
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 10Gi}
  storageClassName: seed
  volumeAttributesClassName: gold
  persistentVolumeReclaimPolicy: Delete
  csi: {driver: csi.example.com, volumeHandle: a, nodePublishSecretRef: {name: a, namespace: b}, nodeStageSecretRef: {name: a, namespace: b}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: seed-local}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  storageClassName: seed
  local: {path: /mnt/disk}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: seed}
provisioner: csi.example.com
parameters: {type: ssd}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: seed}, driverName: csi.example.com, parameters: {iops: '100'}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: seed.example.com}
spec:
  attachRequired: false
  fsGroupPolicy: File
  volumeLifecycleModes: [Persistent, Ephemeral]
  tokenRequests: [{audience: vault, expirationSeconds: 600}]
---
{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: a}, storageClassName: fast, capacity: 1Ti, nodeTopology: {matchLabels: {a: b}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: seed-host}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Recycle, hostPath: {path: /data}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: seed-iscsi}
spec:
  accessModes: [ReadOnlyMany]
  capacity: {storage: 1Gi}
  iscsi: {targetPortal: 192.0.2.1, iqn: 'iqn.2001-04.com.example:a', lun: 1, chapAuthDiscovery: true, secretRef: {name: a}}
