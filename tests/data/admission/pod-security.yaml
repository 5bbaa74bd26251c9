# Changes to a Pod that Pod Security admits, by the part that each is merged into. For each control, some pass and
# some fail.
apiVersion: test/v1
kind: Changes
pod:
  - {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/main: unconfined}}}
  - {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/init: runtime/default}}}
  - {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/main: localhost/a}}}
  - {metadata: {annotations: {container.seccomp.security.alpha.kubernetes.io/main: unconfined}}}
  - {metadata: {annotations: {container.seccomp.security.alpha.kubernetes.io/other: unconfined}}}
  - {metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}}, spec: {securityContext: {seccompProfile: null}}}
  - {metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: docker/default}}}
spec:
  - {hostNetwork: true}
  - {hostPID: true}
  - {hostIPC: true}
  - {hostNetwork: false, hostPID: false, hostIPC: false}
  - {volumes: [{name: a, hostPath: {path: /a}}]}
  - {volumes: [{name: a, nfs: {server: a, path: /a}}]}
  - {volumes: [{name: a, gitRepo: {repository: a}}]}
  - {volumes: [{name: a}, {name: b, emptyDir: {}, hostPath: null}, {name: c, secret: {secretName: a}}]}
  - {volumes: [{name: a, configMap: {name: a}}, {name: b, csi: {driver: a}}, {name: c, downwardAPI: {}}]}
  - {volumes: [{name: a, projected: {sources: []}}, {name: b, persistentVolumeClaim: {claimName: a}}]}
  - volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}}]
  - {securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "1"}, {name: net.ipv4.tcp_syncookies, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.ip_local_port_range, value: "1"}, {name: net.ipv4.ping_group_range, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.ip_local_reserved_ports, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "1"}, {name: net.ipv4.tcp_fin_timeout, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_intvl, value: "1"}, {name: net.ipv4.tcp_keepalive_probes, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}, {name: net.ipv4.tcp_wmem, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: "1"}]}}
  - {securityContext: {sysctls: [{name: net/ipv4/tcp_syncookies, value: "1"}]}}
  - {securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}}
  - {securityContext: {runAsNonRoot: null}}
  - {securityContext: {seccompProfile: null}}
  - securityContext: null
    initContainers: null
    containers:
      - name: main
        image: a
        securityContext:
          {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  - {os: {name: windows}, securityContext: {seccompProfile: null}, initContainers: null, containers: [{name: a, image: a}]}
  - {os: {name: windows}, securityContext: null, initContainers: null, containers: [{name: a, image: a}]}
  - {os: {name: linux}, initContainers: null, containers: [{name: a, image: a}]}
  - {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}
  - {securityContext: {windowsOptions: {hostProcess: false}}}
  - {hostUsers: false, securityContext: {runAsNonRoot: false, runAsUser: 0}}
  - {hostUsers: false, containers: [{name: a, image: a, securityContext: {procMount: Unmasked}}]}
container:
  - {ports: [{containerPort: 80, hostPort: 80}]}
  - {ports: [{containerPort: 80, hostPort: 0}]}
  - {livenessProbe: {httpGet: {port: 80, host: example.com}}}
  - {readinessProbe: {tcpSocket: {port: 80, host: example.com}}}
  - {startupProbe: {httpGet: {port: 80, host: example.com}}}
  - {startupProbe: {httpGet: {port: 80, host: ""}}}
  - {lifecycle: {postStart: {httpGet: {port: 80, host: example.com}}}}
  - {lifecycle: {preStop: {tcpSocket: {port: 80, host: example.com}}}}
  - {securityContext: null}
containerContext:
  - {privileged: true, allowPrivilegeEscalation: null}
  - {privileged: false}
  - {allowPrivilegeEscalation: true}
  - {allowPrivilegeEscalation: null}
  - {procMount: Default}
  - {capabilities: {drop: [NET_RAW]}}
  - {capabilities: {drop: [all]}}
  - {capabilities: {add: [NET_BIND_SERVICE]}}
  - {capabilities: {add: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, SETFCAP, SETGID, SETPCAP, SETUID, SYS_CHROOT]}}
  - {capabilities: {add: [NET_RAW]}}
  - {capabilities: {add: [CAP_CHOWN]}}
anyContext:
  - {runAsNonRoot: false}
  - {runAsUser: 0}
  - {runAsUser: 1000, runAsGroup: 0}
  - {seccompProfile: {type: Unconfined}}
  - {seccompProfile: {type: Localhost, localhostProfile: a}}
  - {appArmorProfile: {type: Unconfined}}
  - {appArmorProfile: {type: RuntimeDefault}}
  - {seLinuxOptions: {type: container_t, level: s0}}
  - {seLinuxOptions: {type: container_engine_t}}
  - {seLinuxOptions: {type: spc_t}}
  - {seLinuxOptions: {user: a}}
  - {seLinuxOptions: {role: a}}
