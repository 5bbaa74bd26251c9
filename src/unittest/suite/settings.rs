//! What a render depends on. A suite and each of its tests may set it.

use plimsoll_core::diagnostic::{Diagnostics, Result, Span, Text};
use plimsoll_core::yaml::Node;
use plimsoll_source::PostRenderer;

use super::keys::SuiteKeys;
use super::set;

pub const KEYS: [&str; 7] = ["values", "set", "release", "capabilities", "chart", "kubernetesProvider", "postRenderer"];

#[derive(Default)]
pub struct TestSettings {
    /// From the suite's directory.
    pub values_files: Vec<Text>,
    pub set: Node,
    pub release: Option<Text>,
    pub namespace: Option<Text>,
    pub revision: Option<usize>,
    pub is_upgrade: bool,
    pub major_version: Option<Text>,
    pub minor_version: Option<Text>,
    pub api_versions: Vec<Text>,
    /// `apiVersions: null` in a test takes away those of its suite.
    pub drops_api_versions: bool,
    pub version: Option<Text>,
    pub app_version: Option<Text>,
    pub cluster: ClusterObjects,
    pub post_renderer: Option<(PostRenderer, Option<Span>)>,
}

/// `kubernetesProvider`: what `lookup` finds.
#[derive(Default)]
pub struct ClusterObjects {
    /// By `apiVersion/Kind`.
    pub is_namespaced: Vec<(Text, bool)>,
    pub objects: Vec<Node>,
}

impl TestSettings {
    pub(super) fn read(keys: &SuiteKeys<'_>, found: &mut Diagnostics) -> Result<Self> {
        let release = keys.map("release", &["name", "namespace", "revision", "upgrade"], found)?;
        let capabilities = keys.map("capabilities", &["majorVersion", "minorVersion", "apiVersions"], found)?;
        let chart = keys.map("chart", &["version", "appVersion"], found)?;
        let renderer = keys.map("postRenderer", &["cmd", "args"], found)?;
        let args = renderer.texts("args")?.iter().map(Text::to_string).collect();
        let program = renderer.text("cmd")?.map(|program| PostRenderer { program: program.into(), args });
        Ok(Self {
            values_files: keys.texts("values")?,
            set: set::read(&keys.node["set"])?,
            release: release.text("name")?,
            namespace: release.text("namespace")?,
            revision: release.number("revision")?,
            is_upgrade: release.flag("upgrade")?,
            major_version: capabilities.text("majorVersion")?,
            minor_version: capabilities.text("minorVersion")?,
            api_versions: capabilities.texts("apiVersions")?,
            drops_api_versions: capabilities.node.get("apiVersions").is_some_and(Node::is_null),
            version: chart.text("version")?,
            app_version: chart.text("appVersion")?,
            cluster: ClusterObjects::read(&keys.map("kubernetesProvider", &["scheme", "objects"], found)?, found)?,
            post_renderer: program.map(|program| (program, renderer.node["cmd"].span().cloned())),
        })
    }
}

impl ClusterObjects {
    fn read(keys: &SuiteKeys<'_>, found: &mut Diagnostics) -> Result<Self> {
        let mut is_namespaced = Vec::new();
        for (kind, node) in keys.node["scheme"].fields() {
            // An object says its own kind, so `gvr` adds nothing.
            let entry = SuiteKeys::of(node, "a kind of `scheme`", &["gvr", "namespaced"], found)?;
            is_namespaced.push((kind.clone(), entry.flag("namespaced")?));
        }
        Ok(Self { is_namespaced, objects: keys.list("objects")?.to_vec() })
    }
}
