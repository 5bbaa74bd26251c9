//! `.Capabilities`: what a chart is told about the cluster, and about the version of Helm that we imitate.

use plimsoll_core::diagnostic::Result;
use plimsoll_gotemplate::{Call, Function, GoList, GoStruct, GoType, GoValue, Host, Param};

use crate::Capabilities;

const HELM_VERSION: &str = "v4.2.0";
/// What that Helm assumes when it has no cluster.
const ASSUMED_VERSION: &str = "v1.36.0";

/// What that Helm claims when it has no cluster, whatever the version.
const ASSUMED_APIS: [(&str, &[&str]); 22] = [
    ("admissionregistration.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("internal.apiserver.k8s.io", &["v1alpha1"]),
    ("apps", &["v1", "v1beta1", "v1beta2"]),
    ("authentication.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("authorization.k8s.io", &["v1", "v1beta1"]),
    ("autoscaling", &["v1", "v2"]),
    ("batch", &["v1", "v1beta1"]),
    ("certificates.k8s.io", &["v1", "v1beta1", "v1alpha1"]),
    ("coordination.k8s.io", &["v1alpha2", "v1beta1", "v1"]),
    ("discovery.k8s.io", &["v1", "v1beta1"]),
    ("events.k8s.io", &["v1", "v1beta1"]),
    ("extensions", &["v1beta1"]),
    ("flowcontrol.apiserver.k8s.io", &["v1", "v1beta1", "v1beta2", "v1beta3"]),
    ("networking.k8s.io", &["v1", "v1beta1"]),
    ("node.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("policy", &["v1", "v1beta1"]),
    ("rbac.authorization.k8s.io", &["v1", "v1beta1", "v1alpha1"]),
    ("resource.k8s.io", &["v1", "v1beta2", "v1beta1", "v1alpha3"]),
    ("scheduling.k8s.io", &["v1alpha2", "v1beta1", "v1"]),
    ("storage.k8s.io", &["v1beta1", "v1", "v1alpha1"]),
    ("storagemigration.k8s.io", &["v1beta1"]),
    ("apiextensions.k8s.io", &["v1beta1", "v1"]),
];

static CAPABILITIES: GoType = GoType {
    methods: &[Function::new("Copy", &[], |call| Ok(call.receiver.clone()))],
    ..GoType::named("*common.Capabilities")
};

static KUBE_VERSION: GoType = GoType {
    methods: &[
        Function::new("GitVersion", &[], |call| Ok(call.receiver.get("Version").unwrap_or_default())),
        Function::new("String", &[], |call| Ok(version_string(call.receiver).into())),
    ],
    display: Some(version_string),
    ..GoType::named("common.KubeVersion")
};

static API_VERSIONS: GoType =
    GoType { methods: &[Function::new("Has", &[Param::Str], has)], ..GoType::named("common.VersionSet") };

static BUILD_INFO: GoType = GoType::named("version.BuildInfo");

fn version_string(version: &GoValue) -> String {
    version.state::<String>().cloned().unwrap_or_default()
}

fn has(call: &Call) -> Result<GoValue> {
    let (wanted, list) = (call.text(0), call.receiver.to_list()?);
    let all = list.as_ref().map_or(&[][..], GoList::peek);
    call.spend(all.len() / 32)?;
    call.host().note_api_question(Some(wanted));
    Ok(all.iter().filter_map(GoValue::as_str).any(|served| &**served == wanted).into())
}

/// Tells the host if the templates have read the APIs of this [`object`] other than with `Has`.
pub fn note_reads(capabilities: &GoValue, host: &dyn Host) {
    if matches!(capabilities.get("APIVersions"), Some(GoValue::List(apis)) if apis.was_read()) {
        host.note_api_question(None);
    }
}

fn full_version(capabilities: &Capabilities) -> &str {
    capabilities.version.as_deref().unwrap_or(ASSUMED_VERSION).trim().trim_start_matches('v')
}

/// The numbers alone: a provider's suffix would make the version a prerelease.
pub fn plain_version(capabilities: &Capabilities) -> &str {
    full_version(capabilities).split(['-', '+']).next().unwrap_or_default()
}

pub fn object(capabilities: &Capabilities) -> GoValue {
    let plain = plain_version(capabilities);
    let number = |index| plain.split('.').nth(index).unwrap_or_default().into();
    let version = [
        ("Version", "", format!("v{}", full_version(capabilities)).into()),
        ("Major", "", number(0)),
        ("Minor", "", number(1)),
    ];

    let assumed = ASSUMED_APIS
        .iter()
        .flat_map(|(group, versions)| versions.iter().map(move |version| format!("{group}/{version}")));
    let assumed = ["v1".to_owned()].into_iter().chain(assumed).filter(|_| !capabilities.discovered).map(GoValue::from);
    let apis = assumed.chain(capabilities.api_versions.iter().cloned().map(GoValue::from));

    let helm = [
        ("Version", "version,omitempty", HELM_VERSION.into()),
        ("GitCommit", "git_commit,omitempty", "".into()),
        ("GitTreeState", "git_tree_state,omitempty", "".into()),
        ("GoVersion", "go_version,omitempty", "".into()),
        ("KubeClientVersion", "kube_client_version,omitempty", ASSUMED_VERSION.trim_end_matches(".0").into()),
    ];
    let fields = [
        ("KubeVersion", "", GoStruct::new(&KUBE_VERSION, version).with_state(format!("v{plain}")).into()),
        ("APIVersions", "", GoList::typed(&API_VERSIONS, apis).into()),
        ("HelmVersion", "", GoStruct::new(&BUILD_INFO, helm).into()),
    ];
    GoStruct::new(&CAPABILITIES, fields).into()
}
