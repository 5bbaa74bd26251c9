//! What a registry stores of an archive: a config, the layers, and the manifest that lists them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_core::diagnostic::Text;
use plimsoll_render::package::chart::{Dependency, Metadata};
use plimsoll_render::package::{Digest, Native};
use serde_json::{Value, json};

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const CHART_PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
const PACKAGE_CONFIG: &str = "application/vnd.plimsoll.package.config.v1+json";
const PACKAGE_LAYER: &str = "application/vnd.plimsoll.package.content.v1.tar+gzip";
/// The layers that hold an archive. Early versions of Helm wrote the last.
pub const ARCHIVE_LAYERS: [&str; 3] = [CHART_LAYER, PACKAGE_LAYER, "application/tar+gzip"];

pub struct Blob {
    media_type: &'static str,
    pub digest: Digest,
    pub bytes: Vec<u8>,
}

impl Blob {
    fn new(media_type: &'static str, bytes: Vec<u8>) -> Self {
        Self { media_type, digest: Digest::of(&bytes), bytes }
    }

    fn descriptor(&self) -> Value {
        json!({"mediaType": self.media_type, "digest": self.digest.to_string(), "size": self.bytes.len()})
    }
}

pub struct Artifact {
    config: Blob,
    layers: Vec<Blob>,
    annotations: BTreeMap<String, String>,
}

impl Artifact {
    /// As Helm pushes it. A chart's own annotations win, but for its name and its version.
    pub fn of_chart(chart: &Metadata, archive: Vec<u8>, provenance: Option<Vec<u8>>, created: Timestamp) -> Self {
        let authors = chart.maintainers.iter().map(|it| match it.email.as_str() {
            "" => it.name.to_string(),
            email => format!("{} ({email})", it.name),
        });
        let mut annotations = standard_annotations(&[
            ("created", &created.to_string()),
            ("description", &chart.description),
            ("url", &chart.home),
            ("source", chart.sources.first().map_or("", Text::as_str)),
            ("authors", &Vec::from_iter(authors).join(", ")),
        ]);
        annotations.extend(chart.annotations.iter().flatten().map(|(key, text)| (key.to_string(), text.to_string())));
        annotations.extend(standard_annotations(&[("title", &chart.name), ("version", &chart.version)]));
        let mut layers = vec![Blob::new(CHART_LAYER, archive)];
        layers.extend(provenance.map(|bytes| Blob::new(CHART_PROVENANCE, bytes)));
        Self { config: Blob::new(CHART_CONFIG, chart_config(chart).to_string().into()), layers, annotations }
    }

    /// It has no date, so one archive always gets one digest.
    pub fn of_package(package: &Native, archive: Vec<u8>) -> Self {
        let (name, version) = (&package.name, &package.version);
        let description = package.description.as_deref().unwrap_or_default();
        let config = json!({"apiVersion": "plimsoll/v1", "name": name, "version": version, "description": description});
        Self {
            config: Blob::new(PACKAGE_CONFIG, without_empty(config).to_string().into()),
            layers: vec![Blob::new(PACKAGE_LAYER, archive)],
            annotations: standard_annotations(&[("title", name), ("version", version), ("description", description)]),
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.layers.iter().chain([&self.config])
    }

    pub fn manifest(&self) -> Vec<u8> {
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.config.descriptor(),
            "layers": Vec::from_iter(self.layers.iter().map(Blob::descriptor)),
            "annotations": self.annotations,
        });
        manifest.to_string().into()
    }
}

fn standard_annotations(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    let given = pairs.iter().filter(|(_, text)| !text.trim().is_empty());
    given.map(|(key, text)| (format!("org.opencontainers.image.{key}"), text.to_string())).collect()
}

/// `Chart.yaml` with only the keys that Helm knows, each of the type that Helm reads it as.
fn chart_config(chart: &Metadata) -> Value {
    let maintainers =
        chart.maintainers.iter().map(|it| without_empty(json!({"name": it.name, "email": it.email, "url": it.url})));
    let dependency = |it: &Dependency| {
        let mut written = without_empty(json!({
            "name": it.name, "version": it.version, "condition": it.condition, "tags": it.tags,
            "enabled": it.written["enabled"].as_bool(), "import-values": it.written["import-values"], "alias": it.alias,
        }));
        written["repository"] = json!(it.repository);
        written
    };
    without_empty(json!({
        "name": chart.name, "home": chart.home, "sources": chart.sources, "version": chart.version,
        "description": chart.description, "keywords": chart.keywords, "maintainers": Vec::from_iter(maintainers),
        "icon": chart.icon, "apiVersion": chart.api_version, "condition": chart.condition, "tags": chart.tags,
        "appVersion": chart.app_version, "deprecated": chart.deprecated, "annotations": chart.annotations,
        "kubeVersion": chart.kube_version, "dependencies": Vec::from_iter(chart.dependencies().iter().map(dependency)),
        "type": chart.kind,
    }))
}

fn without_empty(mut object: Value) -> Value {
    let empty = [json!(null), json!(false), json!(""), json!([]), json!({})];
    object.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !empty.contains(value)));
    object
}
