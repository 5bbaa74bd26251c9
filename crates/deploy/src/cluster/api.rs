//! The verbs: get, list, apply, patch, create, replace and delete.

mod list;

use std::marker::PhantomData;

use http::Method;
pub use list::Page;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use plimsoll_core::object::{Object, ObjectId};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use serde_json::json;

use super::transport::{JSON, MAX_PAGE_BYTES, Request, SideEffect};
use super::{Preview, Resource, Result, Watch};

pub const FIELD_MANAGER: &str = "plimsoll";

const PAGE_SIZE: usize = 500;
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Debug)]
pub enum Patch {
    /// A list of RFC 6902 operations.
    Json(Node),
    /// RFC 7386.
    Merge(Node),
}

/// What must still be true of an object for a delete to go ahead.
#[derive(Clone, Copy, Debug, Default)]
pub struct Preconditions<'a> {
    pub uid: Option<&'a str>,
    pub resource_version: Option<&'a str>,
}

/// Requests for one kind, with their options: `cluster.api(&resource, Some("ns")).dry_run().apply(&object)`.
///
/// A write whose reply is lost is sent again, so a conflict may be with the caller's own first attempt.
#[derive(Clone, Copy)]
pub struct Api<'a, Access = ReadWrite> {
    cluster: &'a Preview,
    resource: &'a Resource,
    namespace: Option<&'a str>,
    subresource: Option<&'a str>,
    labels: Option<&'a str>,
    fields: Option<&'a str>,
    page_size: usize,
    page_bytes: usize,
    version: Option<&'a str>,
    as_table: bool,
    metadata_only: bool,
    dry_run: bool,
    force: bool,
    quiet: bool,
    orphaning: bool,
    access: PhantomData<Access>,
}

/// An [`Api`] without the verbs that write. [`Api::dry_run`] gives it those, and cannot be undone.
#[derive(Clone, Copy)]
pub struct ReadOnly;

#[derive(Clone, Copy)]
pub struct ReadWrite;

impl<'a, Access: Copy> Api<'a, Access> {
    pub(super) fn new(cluster: &'a Preview, resource: &'a Resource, namespace: Option<&'a str>) -> Self {
        Self {
            cluster,
            resource,
            namespace,
            subresource: None,
            labels: None,
            fields: None,
            page_size: PAGE_SIZE,
            page_bytes: MAX_PAGE_BYTES,
            version: None,
            as_table: false,
            metadata_only: false,
            dry_run: false,
            force: false,
            quiet: false,
            orphaning: false,
            access: PhantomData,
        }
    }

    pub fn subresource(self, name: &'a str) -> Self {
        Self { subresource: Some(name), ..self }
    }

    /// A label selector, for lists and watches.
    pub fn labels(self, selector: &'a str) -> Self {
        Self { labels: Some(selector), ..self }
    }

    /// A field selector, for lists and watches.
    pub fn fields(self, selector: &'a str) -> Self {
        Self { fields: Some(selector), ..self }
    }

    pub fn page_size(self, page_size: usize) -> Self {
        Self { page_size, ..self }
    }

    /// A longer page of a list fails with [`super::Error::TooLarge`], and the rest of it is not downloaded.
    pub fn most_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: bytes.min(MAX_PAGE_BYTES), ..self }
    }

    /// A list shows the objects exactly as they were at this `resourceVersion`.
    pub fn at_version(self, version: &'a str) -> Self {
        Self { version: Some(version), ..self }
    }

    /// A list has only the columns that `kubectl get` prints. [`Self::cells`] reads its items.
    pub fn as_table(self) -> Self {
        Self { as_table: true, ..self }
    }

    /// Objects come back with nothing but their type and `metadata`.
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub fn dry_run(self) -> Api<'a> {
        let Self { subresource, labels, fields, page_size, metadata_only, force, quiet, orphaning, .. } = self;
        let api = Api::new(self.cluster, self.resource, self.namespace);
        Api { dry_run: true, subresource, labels, fields, page_size, metadata_only, force, quiet, orphaning, ..api }
    }

    /// An apply takes the fields that other managers own.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// A delete leaves the object's dependents in place.
    pub fn orphaning(self) -> Self {
        Self { orphaning: true, ..self }
    }

    /// The server's warnings are dropped.
    pub fn quiet(self) -> Self {
        Self { quiet: true, ..self }
    }

    /// `None` only if the server says that there is no such object; forbidden is an error.
    pub fn get(&self, name: &str) -> Result<Option<Object>> {
        let request = Request { accept: self.accept(METADATA), ..Request::get(self.url(Some(name), &[])) };
        match self.cluster.fetch_json(&request) {
            Err(error) if error.is_not_found() => Ok(None),
            answer => Ok(Some(self.resource.typed(answer?))),
        }
    }

    /// Returns once the server has accepted the watch. With no version, it starts with an event for each object.
    pub fn watch(&self, resource_version: Option<&str>) -> Result<Watch> {
        let url = self.list_url(&[("watch", Some("true")), ("resourceVersion", resource_version)]);
        Watch::open(self.cluster, &Request { accept: self.accept(METADATA), ..Request::get(url) })
    }

    fn accept(&self, metadata: &'static str) -> &'static str {
        if self.metadata_only { metadata } else { JSON }
    }

    fn list_url(&self, options: &[(&str, Option<&str>)]) -> String {
        self.url(None, &[&[("labelSelector", self.labels), ("fieldSelector", self.fields)], options].concat())
    }

    fn write_url(&self, name: Option<&str>, options: &[(&str, Option<&str>)]) -> String {
        let common = [("dryRun", self.dry_run.then_some("All")), ("fieldManager", Some(FIELD_MANAGER))];
        self.url(name, &[&common, options].concat())
    }

    fn url(&self, name: Option<&str>, options: &[(&str, Option<&str>)]) -> String {
        let mut url = group_version_path(&self.resource.api_version);
        if let Some(namespace) = self.namespace.filter(|_| self.resource.namespaced) {
            url = format!("{url}/namespaces/{}", escape(namespace));
        }
        for segment in [Some(&*self.resource.plural), name, self.subresource].into_iter().flatten() {
            url = format!("{url}/{}", escape(segment));
        }
        let given = options.iter().filter_map(|(key, value)| Some((key, (*value)?)));
        for (index, (key, value)) in given.enumerate() {
            url = format!("{url}{}{key}={}", if index == 0 { '?' } else { '&' }, escape(value));
        }
        url
    }
}

impl Api<'_> {
    /// A server-side apply, with strict field validation. A `resourceVersion` or `uid` in `object` is a precondition.
    pub fn apply(&self, object: &Object) -> Result<Object> {
        let options = [("fieldValidation", Some("Strict")), ("force", self.force.then_some("true"))];
        let url = self.write_url(Some(object.name()), &options);
        self.write(self.request(Method::PATCH, url, object.name(), "application/apply-patch+yaml", &object.node))
    }

    pub fn patch(&self, name: &str, patch: &Patch) -> Result<Object> {
        let (content_type, body) = match patch {
            Patch::Json(operations) => ("application/json-patch+json", operations),
            Patch::Merge(fields) => ("application/merge-patch+json", fields),
        };
        self.write(self.request(Method::PATCH, self.write_url(Some(name), &[]), name, content_type, body))
    }

    pub fn create(&self, object: &Object) -> Result<Object> {
        let url = self.write_url(None, &[("fieldValidation", Some("Strict"))]);
        let mut request = self.request(Method::POST, url, object.name(), JSON, &object.node);
        if object.name().is_empty() && !self.dry_run {
            request.effect = SideEffect::NotIdempotent;
        }
        self.write(request)
    }

    /// A PUT, guarded by the object's `resourceVersion`.
    pub fn replace(&self, object: &Object) -> Result<Object> {
        let url = self.write_url(Some(object.name()), &[]);
        self.write(self.request(Method::PUT, url, object.name(), JSON, &object.node))
    }

    /// Deletes, leaving dependents to the garbage collector. Returns the object if finalizers keep it for now.
    /// An object that is already gone counts as deleted.
    pub fn delete(&self, name: &str, preconditions: Preconditions<'_>) -> Result<Option<Object>> {
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": if self.orphaning { "Orphan" } else { "Background" },
            "preconditions": {"uid": preconditions.uid, "resourceVersion": preconditions.resource_version},
            "dryRun": self.dry_run.then_some(["All"]),
        });
        // The server reads `dryRun` from the body. In the URL it shows in the audit log.
        let url = self.url(Some(name), &[("dryRun", self.dry_run.then_some("All"))]);
        match self.write(self.request(Method::DELETE, url, name, JSON, &options.into())) {
            Err(error) if error.is_not_found() => Ok(None),
            answer => Ok(Some(answer?).filter(|object| !object.metadata()["deletionTimestamp"].is_null())),
        }
    }

    fn write(&self, request: Request) -> Result<Object> {
        Ok(self.resource.typed(self.cluster.fetch_json(&request)?))
    }

    fn request(&self, method: Method, url: String, name: &str, content_type: &'static str, body: &Node) -> Request {
        let namespace = self.namespace.filter(|_| self.resource.namespaced);
        let id = ObjectId::new(&self.resource.api_version, &self.resource.kind, namespace, name);
        Request {
            method,
            url,
            accept: self.accept(METADATA),
            body: Some((content_type, json_that_is_yaml(body))),
            effect: if self.dry_run { SideEffect::None } else { SideEffect::Idempotent },
            subject: (!self.quiet).then(|| (&id).into()),
        }
    }
}

/// `/api/v1` or `/apis/GROUP/VERSION`.
pub(super) fn group_version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Percent-encodes, so that no name can reach another path.
pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');
    utf8_percent_encode(text, ESCAPED)
}

/// The server reads an apply's body as YAML, which refuses or folds some characters that JSON leaves unescaped.
fn json_that_is_yaml(body: &Node) -> String {
    let json = yaml::to_json(body);
    let is_special =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_special) {
        return json;
    }
    json.chars().map(|c| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_reach_another_path() {
        assert_eq!(escape("../x?y=é").to_string(), "..%2Fx%3Fy%3D%C3%A9");
        assert_eq!(group_version_path("a.io/v1/secrets"), "/apis/a.io/v1%2Fsecrets");
    }

    #[test]
    fn characters_that_yaml_would_change_are_escaped() {
        assert_eq!(json_that_is_yaml(&"é\u{85}\u{7f}".into()), r#""é\u0085\u007f""#);
    }
}
