//! Go cannot tell `""`, `0`, `false` or `[]` from an absent field, unless the field is a pointer. The published schemas
//! do not say which fields are, so the smaller part of each type is listed here, as `field` or `Type.field`.

use plimsoll_core::yaml::{Map, Node, Value};

use crate::schema::{Schema, SchemaType};

/// Without `reclaimPolicy`, which the server lets be empty.
const POINTER_STRINGS: &str = "appProtocol cachingMode completionMode endpointsNamespace failurePolicy \
    fsGroupChangePolicy fsGroupPolicy gmsaCredentialSpec gmsaCredentialSpecName holderIdentity hostnameOverride \
    ingressClassName initiatorName internalTrafficPolicy ipFamilyPolicy loadBalancerClass localhostProfile managedBy \
    matchPolicy mountPropagation nodeAffinityPolicy nodeTaintsPolicy parameterNotFoundAction pathType \
    podReplacementPolicy preemptionPolicy preferredHolder procMount reason recursiveReadOnly \
    reinvocationPolicy resourceClaimName resourceClaimTemplateName runAsUserName runtimeClassName scope \
    seLinuxChangePolicy secretNamespace selectPolicy sideEffects succeededIndexes supplementalGroupsPolicy timeZone \
    trafficDistribution unhealthyPodEvictionPolicy url volumeBindingMode volumeMode AzureDiskVolumeSource.kind \
    Container.restartPolicy Endpoint.hostname Endpoint.nodeName EndpointAddress.nodeName \
    IngressClassParametersReference.apiGroup IngressClassParametersReference.namespace LeaseSpec.strategy \
    NetworkPolicyPort.protocol PersistentVolumeClaimSpec.storageClassName PersistentVolumeSpec.volumeAttributesClassName \
    PodFailurePolicyOnExitCodesRequirement.containerName ServiceReference.path TypedLocalObjectReference.apiGroup";

const PLAIN_INTEGERS: &str = "count failureThreshold handSize healthCheckNodePort hostPort initialDelaySeconds \
    matchingPrecedence minReadySeconds nodePort number queueLengthLimit queues successThreshold Probe.periodSeconds \
    Probe.timeoutSeconds";

const PLAIN_BOOLEANS: &str = "clusterScope globalDefault hostIPC hostNetwork hostPID paused publishNotReadyAddresses \
    chapAuthDiscovery chapAuthSession readOnly sslEnabled stdin stdinOnce tty";

/// Whether the server takes this field of a structure to be absent.
pub fn is_unset(parent: &Schema, key: &str, node: &Node) -> bool {
    let is_empty = is_zero(node) || node.as_map().is_some_and(Map::is_empty);
    let Some(field) = is_empty.then(|| parent.properties.get(key)).flatten() else { return false };
    let is_among = |list: &str| {
        list.split(' ').any(|entry| entry == key || entry.split_once('.') == Some((parent.type_name, key)))
    };
    match (&node.value, field.ty) {
        (Value::Null, _) => true,
        // Two types have this name. In that of an EndpointSlice, every field is a pointer.
        (Value::String(_), _) if (parent.type_name, key) == ("EndpointPort", "protocol") => !parent.required.is_empty(),
        (Value::String(_), Some(SchemaType::String)) => !is_among(POINTER_STRINGS),
        (Value::Int(_), Some(SchemaType::Integer)) => is_among(PLAIN_INTEGERS),
        (Value::Bool(_), Some(SchemaType::Boolean)) => is_among(PLAIN_BOOLEANS),
        // Here alone, an empty list does not get the default.
        (Value::List(_), Some(SchemaType::Array)) => parent.type_name != "HPAScalingRules",
        (Value::Map(_), _) => field.values().is_some(),
        _ => false,
    }
}

/// Whether a field of this name is a pointer in every type, so that `""` is a value and gets no default.
pub fn is_pointer_string(key: &str) -> bool {
    POINTER_STRINGS.split(' ').any(|entry| entry == key)
}

pub fn is_zero(node: &Node) -> bool {
    match &node.value {
        Value::Null | Value::Bool(false) | Value::Int(0) => true,
        Value::String(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        _ => false,
    }
}

/// What a null becomes in a list, or as the value of a map's key.
pub fn of(schema: &Schema) -> Value {
    match schema.ty {
        Some(SchemaType::Object) => Value::Map(Map::new()),
        Some(SchemaType::String) => Value::String("".into()),
        Some(SchemaType::Integer) => Value::Int(0),
        None if schema.format.is_some() => Value::Int(0),
        _ => Value::Null,
    }
}
