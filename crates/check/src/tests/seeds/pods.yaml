# Valid objects for built_in.rs to make mistakes in. Together they should use every field that the server has a rule for.
apiVersion: v1
kind: Pod
metadata: {name: containers, labels: {app: web}, annotations: {controller.kubernetes.io/pod-deletion-cost: '5'}}
spec:
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 20
  activeDeadlineSeconds: 600
  initContainers:
    - {name: setup, image: example.com/setup:1, command: [setup], ports: [{containerPort: 80, hostPort: 8080}]}
    - {name: proxy, image: example.com/proxy:1, restartPolicy: Always, startupProbe: {grpc: {port: 9000}}}
  containers:
    - name: web
      image: example.com/web
      imagePullPolicy: Always
      terminationMessagePolicy: FallbackToLogsOnError
      ports:
        - {name: http, containerPort: 80, hostPort: 8080, protocol: TCP}
        - {name: dns, containerPort: 53, hostPort: 8053, hostIP: 192.0.2.1, protocol: UDP}
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: memory, restartPolicy: RestartContainer}]
      livenessProbe:
        httpGet: {path: /live, port: http, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: a}]}
        initialDelaySeconds: 5
        successThreshold: 1
        terminationGracePeriodSeconds: 5
      readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 5, successThreshold: 2, timeoutSeconds: 2}
      startupProbe: {exec: {command: [ready]}, failureThreshold: 30}
      lifecycle: {postStart: {exec: {command: [start]}}, preStop: {httpGet: {port: 80}}}
    - {name: logs, image: example.com/logs:1}
---
apiVersion: v1
kind: Pod
metadata: {name: sleep}
spec:
  terminationGracePeriodSeconds: 20
  containers: [{name: web, image: example.com/web:1, lifecycle: {preStop: {sleep: {seconds: 5}}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: environment}
spec:
  hostname: web
  subdomain: shop
  imagePullSecrets: [{name: registry}]
  hostAliases: [{ip: 192.0.2.1, hostnames: [db.example.com, db]}]
  dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.53, '2001:db8::53'], searches: [example.com, shop.example.com.], options: [{name: ndots, value: '2'}]}
  readinessGates: [{conditionType: example.com/ready}]
  containers:
    - name: web
      image: example.com/web:1
      envFrom: [{prefix: APP_, configMapRef: {name: settings}}, {secretRef: {name: tokens, optional: true}}]
      env:
        - {name: MODE, value: fast}
        - {name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {containerName: web, resource: requests.memory, divisor: 1Mi}}}
        - {name: LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: log.level}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: tokens, key: token}}}
---
apiVersion: v1
kind: Pod
metadata: {name: resources}
spec:
  resources: {requests: {cpu: '1', memory: 1Gi}, limits: {cpu: '2', memory: 2Gi}}
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 100m, memory: 128Mi, ephemeral-storage: 1Gi, example.com/gpu: 1}
        limits: {cpu: 1, memory: 256Mi, example.com/gpu: 1}
    - {name: logs, image: example.com/logs:1, resources: {limits: {cpu: 0.5}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: devices}
template:
  metadata: {labels: {app: web}}
  spec:
    serviceAccountName: web
    priorityClassName: high
    runtimeClassName: sandbox
    preemptionPolicy: Never
    nodeName: node-1.example.com
    overhead: {cpu: 10m}
    resourceClaims: [{name: gpu, resourceClaimName: gpu}, {name: nic, resourceClaimTemplateName: nic}]
    containers:
      - name: web
        image: example.com/web:1
        resources:
          claims: [{name: gpu}, {name: nic, request: fast}]
          requests: {hugepages-2Mi: 4Mi}
          limits: {memory: 1Gi, hugepages-2Mi: 4Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: scheduling, labels: {app: web, revision: a}}
spec:
  containers: [{name: web, image: example.com/web:1}]
  nodeSelector: {kubernetes.io/os: linux}
  schedulingGates: [{name: example.com/quota}]
  tolerations:
    - {key: dedicated, operator: Equal, value: web, effect: NoSchedule}
    - {key: example.com/down, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
    - {operator: Exists}
  topologySpreadConstraints:
    - maxSkew: 1
      minDomains: 2
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
      nodeAffinityPolicy: Honor
      nodeTaintsPolicy: Ignore
      labelSelector: {matchLabels: {app: web}}
      matchLabelKeys: [revision]
    - {maxSkew: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: disk, operator: In, values: [ssd]}, {key: cores, operator: Gt, values: ['4']}]
          - matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 10, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}, {key: a, operator: In, values: [b]}]}}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          namespaces: [shop]
          namespaceSelector: {matchLabels: {team: shop}}
          labelSelector: {matchExpressions: [{key: app, operator: In, values: [cache]}]}
          matchLabelKeys: [revision]
          mismatchLabelKeys: [tenant]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: security
  annotations:
    container.apparmor.security.beta.kubernetes.io/web: localhost/web
    seccomp.security.alpha.kubernetes.io/pod: runtime/default
spec:
  os: {name: linux}
  hostUsers: false
  shareProcessNamespace: true
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [3000]
    supplementalGroupsPolicy: Strict
    seLinuxChangePolicy: Recursive
    seccompProfile: {type: RuntimeDefault}
    appArmorProfile: {type: RuntimeDefault}
    sysctls: [{name: net.core.somaxconn, value: '1024'}, {name: kernel.shm_rmid_forced, value: '1'}]
  containers:
    - name: web
      image: example.com/web:1
      securityContext:
        runAsUser: 1001
        privileged: false
        allowPrivilegeEscalation: false
        procMount: Unmasked
        capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
        seccompProfile: {type: Localhost, localhostProfile: profiles/web.json}
        appArmorProfile: {type: Localhost, localhostProfile: web}
---
apiVersion: v1
kind: Pod
metadata: {name: windows}
spec:
  os: {name: windows}
  hostNetwork: true
  securityContext: {windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM'}}
  containers:
    - name: agent
      image: example.com/agent:1
      ports: [{containerPort: 9100}]
      securityContext: {windowsOptions: {hostProcess: true, gmsaCredentialSpecName: agent, gmsaCredentialSpec: '{}'}}
---
apiVersion: v1
kind: Pod
metadata: {name: volumes}
spec:
  containers:
    - name: web
      image: example.com/web:1
      securityContext: {privileged: true}
      volumeDevices: [{name: disk, devicePath: /dev/disk}]
      volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: Bidirectional}
        - {name: settings, mountPath: /etc/web.conf, subPath: web.conf, readOnly: true, recursiveReadOnly: IfPossible}
        - {name: scratch, mountPath: /tmp, subPathExpr: $(POD)}
  volumes:
    - {name: host, hostPath: {path: /var/lib, type: Directory}}
    - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: disk, persistentVolumeClaim: {claimName: disk}}
    - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: a, path: web.conf, mode: 256}]}}
    - {name: tokens, secret: {secretName: tokens, items: [{key: a, path: a/b}]}}
    - {name: share, nfs: {server: nfs.example.com, path: /share}}
    - {name: vault, csi: {driver: vault.example.com, nodePublishSecretRef: {name: vault}}}
    - name: about
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
          - {path: cpu, resourceFieldRef: {containerName: web, resource: limits.cpu}}
    - name: all
      projected:
        defaultMode: 288
        sources:
          - serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}
          - configMap: {name: settings, items: [{key: a, path: a}]}
          - secret: {name: tokens, items: [{key: b, path: b}]}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: "metadata.annotations['example.com/A']"}}]}
    - name: cache
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {app: web}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: older-volumes}
spec:
  containers: [{name: web, image: example.com/web:1}]
  volumes:
    - {name: a, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: b, azureDisk: {diskName: b, diskURI: /subscriptions/b, kind: Managed, cachingMode: None}}
    - {name: c, azureFile: {secretName: c, shareName: c}}
    - {name: d, cephfs: {monitors: ['192.0.2.1:6789']}}
    - {name: e, cinder: {volumeID: e, secretRef: {name: e}}}
    - {name: f, fc: {targetWWNs: [500a], lun: 1}}
    - {name: g, flexVolume: {driver: example.com/g, options: {a: b}}}
    - {name: h, flocker: {datasetName: h}}
    - {name: i, gcePersistentDisk: {pdName: i}}
    - {name: j, gitRepo: {repository: example.com/j, directory: j}}
    - {name: k, glusterfs: {endpoints: k, path: k}}
    - name: l
      iscsi:
        targetPortal: 192.0.2.1:3260
        iqn: iqn.2001-04.com.example:l
        initiatorName: eui.0123456789abcdef
        lun: 0
        chapAuthSession: true
        secretRef: {name: l}
    - {name: m, photonPersistentDisk: {pdID: m}}
    - {name: o, portworxVolume: {volumeID: o}}
    - {name: p, quobyte: {registry: 'example.com:7861', volume: p}}
    - {name: q, rbd: {monitors: ['192.0.2.1:6789'], image: q}}
    - {name: r, scaleIO: {gateway: r, system: r, volumeName: r, secretRef: {name: r}}}
    - {name: s, storageos: {volumeName: s, volumeNamespace: s}}
    - {name: t, vsphereVolume: {volumePath: t}}
