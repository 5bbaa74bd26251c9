//! Answers a chart's `lookup` from a test's `kubernetesProvider`.

use plimsoll_core::yaml::Node;
use plimsoll_gotemplate::Lookup;

use super::suite::ClusterObjects;

/// `clusters` are those of the test and of its suite.
pub fn lookup(clusters: [&ClusterObjects; 2], query: &Lookup) -> Option<Node> {
    let kind = format!("{}/{}", query.api_version, query.kind);
    let declared = clusters.iter().rev().flat_map(|it| &it.is_namespaced).find(|(name, _)| *name == kind);
    let objects = || clusters.iter().flat_map(|cluster| &cluster.objects);
    let is_wanted = |object: &&Node| {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let is_namespaced = declared.map_or(!namespace.is_empty(), |(_, is_namespaced)| *is_namespaced);
        let asked = if is_namespaced { query.namespace.as_str() } else { "" };
        object["apiVersion"].as_str() == Some(query.api_version.as_str())
            && object["kind"].as_str() == Some(query.kind.as_str())
            && (namespace == asked || asked.is_empty() && query.name.is_empty())
    };
    let mut found = objects().filter(is_wanted);
    if !query.name.is_empty() {
        found.find(|object| object["metadata"]["name"].as_str() == Some(query.name.as_str())).cloned()
    } else {
        objects().next().map(|_| {
            Node::map([
                ("apiVersion", Node::from(query.api_version.clone())),
                ("kind", format!("{}List", query.kind).into()),
                ("metadata", Node::map([("continue", ""), ("resourceVersion", "")])),
                ("items", Vec::from_iter(found.cloned()).into()),
            ])
        })
    }
}
