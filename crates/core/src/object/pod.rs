//! What a workload's Pods cannot start without.

use std::collections::BTreeSet;

use super::{Object, ObjectId};
use crate::yaml::Node;

impl Object {
    /// The objects that must exist before a Pod of this one can start. A CronJob has no Pod yet, and so needs none.
    pub fn pod_dependencies(&self) -> BTreeSet<ObjectId> {
        let pod = match (self.group(), self.kind()) {
            ("", "Pod") => &self.node["spec"],
            ("apps", _) | ("batch", "Job") | ("", "ReplicationController") => &self.node["spec"]["template"]["spec"],
            _ => return BTreeSet::new(),
        };
        let containers = || pod["initContainers"].items().iter().chain(pod["containers"].items());
        // The cluster makes the default account.
        let account = name(&pod["serviceAccountName"]).or(name(&pod["serviceAccount"])).filter(|it| *it != "default");
        let mut needed = vec![("ServiceAccount", account)];
        for container in containers() {
            for source in container["env"].items().iter().map(|variable| &variable["valueFrom"]) {
                needed.push(("Secret", required(&source["secretKeyRef"], "name")));
                needed.push(("ConfigMap", required(&source["configMapKeyRef"], "name")));
            }
            for source in container["envFrom"].items() {
                needed.push(("Secret", required(&source["secretRef"], "name")));
                needed.push(("ConfigMap", required(&source["configMapRef"], "name")));
            }
        }
        let mounts = containers().flat_map(|container| container["volumeMounts"].items());
        let mounted: BTreeSet<_> = mounts.filter_map(|mount| mount["name"].as_str()).collect();
        for volume in pod["volumes"].items() {
            needed.push(("PersistentVolumeClaim", name(&volume["persistentVolumeClaim"]["claimName"])));
            // The kubelet ignores a volume that no container mounts.
            if volume["name"].as_str().is_some_and(|name| mounted.contains(name)) {
                for source in volume["projected"]["sources"].items().iter().chain([volume]) {
                    needed.push(("Secret", required(&source["secret"], "secretName")));
                    needed.push(("Secret", required(&source["secret"], "name")));
                    needed.push(("ConfigMap", required(&source["configMap"], "name")));
                }
            }
        }
        let local = |(kind, name): (_, Option<_>)| Some(ObjectId::new("v1", kind, self.namespace(), name?));
        let class = |api_version, kind, key| Some(ObjectId::new(api_version, kind, None, name(&pod[key])?));
        let classes = [
            class("scheduling.k8s.io/v1", "PriorityClass", "priorityClassName"),
            class("node.k8s.io/v1", "RuntimeClass", "runtimeClassName"),
        ];
        needed.into_iter().map(local).chain(classes).flatten().collect()
    }
}

fn name(node: &Node) -> Option<&str> {
    node.as_str().filter(|name| !name.is_empty())
}

fn required<'a>(reference: &'a Node, key: &str) -> Option<&'a str> {
    name(&reference[key]).filter(|_| reference["optional"].as_bool() != Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse;

    #[test]
    fn only_what_keeps_a_pod_from_starting_is_a_dependency() {
        let pod = parse(
            "{apiVersion: v1, kind: Pod, spec: {serviceAccountName: default, priorityClassName: high,
              initContainers: [{envFrom: [{configMapRef: {name: a}}, {secretRef: {name: no, optional: true}}]}],
              containers: [{env: [{valueFrom: {secretKeyRef: {name: b}}}], volumeMounts: [{name: v}, {name: p}]}],
              volumes: [{name: v, secret: {secretName: c}}, {name: p, projected: {sources: [{secret: {name: d}}]}},
                {name: unmounted, secret: {secretName: no}}, {name: data, persistentVolumeClaim: {claimName: e}}]}}",
        );
        let names = Vec::from_iter(Object { node: pod }.pod_dependencies().into_iter().map(|id| id.name.to_string()));
        assert_eq!(names, ["a", "e", "b", "c", "d", "high"]);
    }
}
