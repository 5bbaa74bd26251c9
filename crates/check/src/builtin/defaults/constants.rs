//! The defaults that depend on nothing else.

use std::collections::HashMap;
use std::sync::LazyLock;

use plimsoll_core::yaml::{Map, Node, scalar};

use crate::schema::Schema;

/// A line for each Go type. `{}` is a structure that is always there, and so gets its own defaults.
const TABLE: &str = "\
CSIDriverSpec attachRequired=true podInfoOnMount=false storageCapacity=false requiresRepublish=false
ClientIPConfig timeoutSeconds=10800
ConfigMapVolumeSource defaultMode=420
Container resources={} terminationMessagePath=/dev/termination-log terminationMessagePolicy=File
CronJobSpec concurrencyPolicy=Allow suspend=false successfulJobsHistoryLimit=3 failedJobsHistoryLimit=1
DaemonSetSpec updateStrategy={} revisionHistoryLimit=10
DaemonSetUpdateStrategy type=RollingUpdate
DeploymentSpec replicas=1 strategy={} revisionHistoryLimit=10 progressDeadlineSeconds=600
DeploymentStrategy type=RollingUpdate
DeviceSubRequest allocationMode=ExactCount
DownwardAPIVolumeSource defaultMode=420
EndpointPort protocol=TCP
ExactDeviceRequest allocationMode=ExactCount
FlowSchemaSpec matchingPrecedence=1000
HTTPGetAction path=/ scheme=HTTP
HorizontalPodAutoscalerSpec minReplicas=1
IngressClassParametersReference scope=Cluster
MatchResources matchPolicy=Equivalent namespaceSelector={} objectSelector={}
MutatingWebhook failurePolicy=Fail matchPolicy=Equivalent timeoutSeconds=10 reinvocationPolicy=Never
MutatingWebhook namespaceSelector={} objectSelector={}
NamedRuleWithOperations scope=*
NetworkPolicy spec={}
NetworkPolicyPort protocol=TCP
NetworkPolicySpec podSelector={}
ObjectFieldSelector apiVersion=v1
PersistentVolumeClaimSpec volumeMode=Filesystem
PersistentVolumeSpec persistentVolumeReclaimPolicy=Retain volumeMode=Filesystem
PodFailurePolicyOnPodConditionsPattern status=True
PodSpec dnsPolicy=ClusterFirst restartPolicy=Always schedulerName=default-scheduler securityContext={}
PodSpec terminationGracePeriodSeconds=30
PodTemplateSpec metadata={} spec={}
PriorityClass preemptionPolicy=PreemptLowerPriority
Probe timeoutSeconds=1 periodSeconds=10 successThreshold=1 failureThreshold=3
ProjectedVolumeSource defaultMode=420
QueuingConfiguration queues=64 handSize=8 queueLengthLimit=50
ReplicaSetSpec replicas=1
RoleRef apiGroup=rbac.authorization.k8s.io
RollingUpdateDaemonSet maxUnavailable=1 maxSurge=0
RollingUpdateDeployment maxUnavailable=25% maxSurge=25%
RollingUpdateStatefulSetStrategy partition=0
RuleWithOperations scope=*
Secret type=Opaque
SecretVolumeSource defaultMode=420
Service spec={}
ServiceAccountTokenProjection expirationSeconds=3600
ServiceReference port=443
ServiceSpec type=ClusterIP sessionAffinity=None
SessionAffinityConfig clientIP={}
StatefulSetPersistentVolumeClaimRetentionPolicy whenDeleted=Retain whenScaled=Retain
StatefulSetSpec replicas=1 podManagementPolicy=OrderedReady updateStrategy={} revisionHistoryLimit=10
StatefulSetSpec persistentVolumeClaimRetentionPolicy={}
StorageClass reclaimPolicy=Delete volumeBindingMode=Immediate
ValidatingAdmissionPolicySpec failurePolicy=Fail
ValidatingWebhook failurePolicy=Fail matchPolicy=Equivalent timeoutSeconds=10 namespaceSelector={} objectSelector={}";

static DEFAULTS: LazyLock<HashMap<&str, Vec<(&str, Node)>>> = LazyLock::new(|| {
    let value = |text: &str| match text {
        "{}" => Node::from(Map::new()),
        // A condition's status is a string.
        "True" => text.into(),
        _ => scalar::typed(text).map_or_else(|| text.into(), Node::from),
    };
    let mut defaults = HashMap::<_, Vec<_>>::new();
    for (type_name, fields) in TABLE.lines().filter_map(|line| line.split_once(' ')) {
        let fields = fields.split(' ').filter_map(|field| field.split_once('='));
        defaults.entry(type_name).or_default().extend(fields.map(|(key, text)| (key, value(text))));
    }
    defaults
});

/// Adds the absent fields that have a default, in the table above or in the published schema.
pub fn fill(schema: &Schema, map: &mut Map) {
    let ours = DEFAULTS.get(schema.type_name).into_iter().flatten().map(|(key, default)| (*key, default));
    let published = schema.properties.iter().filter_map(|(key, field)| Some((key.as_str(), field.default.as_ref()?)));
    for (key, default) in ours.chain(published) {
        if !map.contains_key(key) {
            map.insert(key, default.clone());
        }
    }
}
