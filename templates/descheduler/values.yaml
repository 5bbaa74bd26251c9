# The spec of the KubeDescheduler, which is always named `cluster`. Left out when unset.
# The operator looks for it in its own namespace: -n openshift-kube-descheduler-operator.
spec:
#  managementState: Managed
#  deschedulingIntervalSeconds: 3600
#  mode: Automatic
#  profiles: [AffinityAndTaints]

# Operators from before OpenShift 4.8 serve only operator.openshift.io/v1beta1.
apiVersion: operator.openshift.io/v1

# The format of policy.yaml: v1alpha2 for today's descheduler, or v1alpha1.
policyVersion: v1alpha2

# Renders the ConfigMap RELEASE-policy with the key policy.yaml. Left out when empty.
# Names match in any letter case. templates/_catalog.j2 lists every strategy and parameter.
strategies: []
#  - name: duplicates
#  - name: lownodeutilization
#    params:
#      - {name: cpuThreshold, value: "20"}          # a node below every threshold is underused
#      - {name: cpuTargetThreshold, value: "50"}    # pods leave a node that is above any target
#  - name: removepodshavingtoomanyrestarts
#    params:
#      - {name: podRestartThreshold, value: "100"}
#      - {name: includingInitContainers, value: "true"}
#  - name: podlifetime
#    params:
#      - {name: maxPodLifeTimeSeconds, value: "86400"}
#      - {name: excludeNamespaces, value: "kube-system,monitoring"}

# Settings of the whole policy.
policy: {}
#  maxNoOfPodsToEvictPerNode: 5
#  nodeSelector: node-role.kubernetes.io/worker

# Which Pods may be evicted: the arguments of the DefaultEvictor. In v1alpha1 they go at the top of the policy.
evictor: {}
#  evictLocalStoragePods: true
#  ignorePvcPods: true
