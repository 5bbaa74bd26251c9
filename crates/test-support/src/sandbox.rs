//! One test's share of a control plane: a namespace, an API group and a user of its own.

use std::fs;
use std::ops::{Deref, Range};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::audit::{self, Request};
use super::{ControlPlane, Run, Scratch, eventually};

/// How many users `scripts/control-plane` makes.
const USERS: u32 = 2000;

/// `$NS` and `$GROUP` stand for the namespace and the group in every file, command line and object given to it.
pub struct Sandbox {
    pub plane: Arc<ControlPlane>,
    /// Also the name of the user that plimsoll runs as, and a good prefix for cluster-wide objects.
    pub namespace: String,
    /// For the test's CRDs, so that tests do not disturb each other.
    pub group: String,
    scratch: Scratch,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::on(ControlPlane::shared())
    }

    /// For a test that deletes something, or needs Pods made for its workloads.
    pub fn with_controllers() -> Self {
        Self::on(ControlPlane::shared_with_controllers())
    }

    pub fn on(plane: Arc<ControlPlane>) -> Self {
        Self::among(plane, 0..USERS)
    }

    /// Takes a namespace with one of these numbers.
    pub fn among(plane: Arc<ControlPlane>, numbers: Range<u32>) -> Self {
        let first = rand::random_range(numbers.clone());
        let claim = |name: &String| {
            let (status, reply) =
                plane.send("POST", "/api/v1/namespaces", "application/json", json!({"metadata": {"name": name}}));
            assert!(matches!(status, 201 | 409), "cannot create a namespace: {reply}");
            status == 201
        };
        let namespace = (first..numbers.end).chain(numbers.start..first).map(|n| format!("t{n}")).find(claim);
        let namespace = namespace.expect("this control plane is used up; start a new one");
        // No controller makes it, and Pods are refused without it.
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        plane.send("POST", &accounts, "application/json", json!({"metadata": {"name": "default"}}));
        Self { group: format!("{namespace}.example.com"), namespace, plane, scratch: Scratch::new() }
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.namespace).replace("$GROUP", &self.group)
    }

    pub fn write(&self, path: &str, text: impl AsRef<str>) -> &Self {
        self.scratch.write(path, self.expand(text.as_ref()));
        self
    }

    /// Runs in the namespace, with every right. The context `tenant` is the user `$NS-tenant`, who starts with none.
    pub fn plimsoll(&self, line: &str) -> Run {
        self.scratch.plimsoll(&self.expand(line)).env("KUBECONFIG", self.kubeconfig())
    }

    /// `kubectl`, `helm` or `helm3` in the namespace, as `admin`, so that it stays out of [`Self::requests`].
    pub fn tool(&self, name: &str, line: &str) -> Run {
        let kubeconfig = self.kubeconfig_for(&self.plane.server, "admin");
        self.scratch.tool(name, &self.expand(line)).env("KUBECONFIG", kubeconfig)
    }

    pub fn kubectl(&self, line: &str) -> Run {
        self.tool("kubectl", line)
    }

    /// The kubeconfig that [`Self::plimsoll`] uses.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_for(&self.plane.server, &self.namespace)
    }

    pub fn kubeconfig_for(&self, server: &str, user: &str) -> PathBuf {
        let path = self.home().join(format!("kubeconfig-{user}-{}", server.rsplit(':').next().unwrap()));
        let context = |name: &str| json!({"name": name, "context": {"cluster": "local", "user": name, "namespace": self.namespace}});
        let cluster = json!({"server": server, "certificate-authority": self.plane.dir.join("certs/apiserver.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "admin",
            "clusters": [{"name": "local", "cluster": cluster}],
            "contexts": [context("admin"), context("tenant")],
            "users": [
                {"name": "admin", "user": {"token": user}},
                {"name": "tenant", "user": {"token": format!("{}-tenant", self.namespace)}},
            ],
        });
        if !path.exists() {
            // A command on another thread must never see half a file.
            let file = tempfile::NamedTempFile::new_in(self.home()).unwrap();
            fs::write(&file, config.to_string()).unwrap();
            file.persist(&path).unwrap();
        }
        path
    }

    /// The URL path of an object, or with an empty name of its collection. `name` may be `NAMESPACE/NAME`.
    pub fn url(&self, api_version: &str, kind: &str, name: &str) -> Option<String> {
        let (api_version, name) = (self.expand(api_version), self.expand(name));
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let discovery = self.plane.get(&root)?;
        let is_kind = |it: &&Value| it["kind"] == kind && !it["name"].as_str().unwrap().contains('/');
        let resource = discovery["resources"].as_array()?.iter().find(is_kind)?;
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, &name));
        let scope = if resource["namespaced"] == true { format!("/namespaces/{namespace}") } else { String::new() };
        Some(format!("{root}{scope}/{}/{name}", resource["name"].as_str()?).trim_end_matches('/').to_owned())
    }

    #[track_caller]
    pub fn find(&self, api_version: &str, kind: &str, name: &str) -> Option<Value> {
        self.plane.get(&self.url(api_version, kind, name)?)
    }

    #[track_caller]
    pub fn get(&self, api_version: &str, kind: &str, name: &str) -> Value {
        let Some(object) = self.find(api_version, kind, name) else { panic!("there is no {kind} {name}") };
        object
    }

    /// The sorted names of a kind's objects in the namespace.
    #[track_caller]
    pub fn names(&self, api_version: &str, kind: &str) -> Vec<String> {
        let list = self.get(api_version, kind, "");
        list["items"].as_array().unwrap().iter().map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    /// Creates an object as the field manager `someone`, once its kind is served.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        let (api_version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        let collection = object["metadata"]["namespace"].as_str().map(|it| format!("{it}/")).unwrap_or_default();
        eventually(&format!("{kind} is served"), || self.url(api_version, kind, "").is_some());
        self.change("POST", self.url(api_version, kind, &collection), "application/json", &object)
    }

    /// Sends a merge patch as the field manager `someone`.
    #[track_caller]
    pub fn patch(&self, api_version: &str, kind: &str, name: &str, patch: Value) -> Value {
        self.change("PATCH", self.url(api_version, kind, name), "application/merge-patch+json", &patch)
    }

    /// Plays the controller: merges `status` into the object's status subresource.
    #[track_caller]
    pub fn set_status(&self, api_version: &str, kind: &str, name: &str, status: Value) -> Value {
        let url = self.url(api_version, kind, name).map(|url| url + "/status");
        self.change("PATCH", url, "application/merge-patch+json", &json!({"status": status}))
    }

    #[track_caller]
    pub fn delete(&self, api_version: &str, kind: &str, name: &str) {
        let options = json!({"propagationPolicy": "Background"});
        self.change("DELETE", self.url(api_version, kind, name), "application/json", &options);
    }

    #[track_caller]
    fn change(&self, method: &str, url: Option<String>, content_type: &str, body: &Value) -> Value {
        let url = url.expect("the kind is not served") + "?fieldManager=someone";
        let (status, reply) = self.plane.send(method, &url, content_type, self.expand(&body.to_string()));
        assert!(status < 300, "{method} {url}: {}", reply["message"]);
        reply
    }

    /// The requests that plimsoll made during `action`, from the server's audit log.
    pub fn requests<T>(&self, action: impl FnOnce() -> T) -> Vec<Request> {
        audit::record(&self.plane, &self.namespace, action)
    }

    /// Those of [`Self::requests`] that could change something, as in `patch configmaps a`.
    pub fn writes<T>(&self, action: impl FnOnce() -> T) -> Vec<String> {
        self.requests(action).iter().filter(|request| request.is_write()).map(Request::to_string).collect()
    }
}

/// A sandbox is also a scratch directory.
impl Deref for Sandbox {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}
