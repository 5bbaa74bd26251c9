//! The format of one of Helm's revisions, and its translation into ours.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::object::{HookEvent, Object, Order, Secrets};
use plimsoll_core::yaml::{self, Dialect, Map, Node, Value};
use plimsoll_render::values::over_defaults;
use serde::Deserialize;

use crate::release::history::shortened;
use crate::release::{
    PackageOrigin, RenderedAs, Revision, RevisionAction, RevisionDetails, RevisionStatus, StoredManifests, StoredNotes,
    StoredValues, chunks,
};

/// From here on, a template prints a float as `1e+06`.
const SMALLEST_WITH_EXPONENT: u64 = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct HelmRecord {
    manifest: String,
    hooks: Node,
    /// The user's values.
    config: Node,
    chart: HelmChart,
    info: Node,
}

/// Without its templates and files, which are most of a record.
#[derive(Default, Deserialize)]
#[serde(default)]
struct HelmChart {
    metadata: Node,
    values: Node,
}

/// Helm stores base64 of JSON, gzipped by all but its earliest versions.
pub(super) fn json_in(secret: &Object) -> Option<Vec<u8>> {
    let stored = BASE64_STANDARD.decode(chunks::data(secret, "release")?).ok()?;
    Some(chunks::unpack(&stored).unwrap_or(stored))
}

impl HelmRecord {
    /// No error is kept, as it might quote a secret.
    pub fn read(secret: &Object) -> Option<Self> {
        serde_json::from_slice(&json_in(secret)?).ok()
    }

    /// Without the hooks.
    pub fn objects(&self) -> Option<Vec<Object>> {
        objects_in(&self.manifest)
    }

    /// The record does not say whether a number was an integer from `--set` or a float from a file. A large one prints
    /// differently, so it is a float only if Helm printed it as one. A small one is a float, as in a chart's defaults.
    pub fn values(&self) -> Node {
        let mut values = if self.config.is_null() { Map::new().into() } else { self.config.clone() };
        values.walk_mut(&mut |node| {
            if let Value::Int(number) = node.value
                && (number.unsigned_abs() < SMALLEST_WITH_EXPONENT || self.prints_as_float(number))
            {
                node.value = Value::Float(number as f64);
            }
        });
        values
    }

    fn prints_as_float(&self, number: i64) -> bool {
        let text = format!("{:e}", number as f64);
        let Some((digits, exponent)) = text.split_once('e') else { return false };
        let printed = format!("{digits}e+{exponent:0>2}");
        let encoded = BASE64_STANDARD.encode(&printed);
        let hooks = self.hooks.items().iter().filter_map(|hook| hook["manifest"].as_str());
        hooks.chain([self.manifest.as_str()]).any(|text| text.contains(&printed) || text.contains(&encoded))
    }

    /// What we would have stored, had we applied it.
    pub fn to_revision(&self, number: u32, outcome: RevisionStatus) -> Option<(Revision, StoredManifests)> {
        let text = |node: &Node| node.as_str().unwrap_or_default().to_owned();
        let hooks = self.hooks.items().iter().filter_map(|hook| objects_in(hook["manifest"].as_str()?)).flatten();
        let (tests, hooks): (Vec<_>, Vec<_>) =
            hooks.partition(|object| object.hook().is_some_and(|hook| hook.runs_on(HookEvent::Test)));
        let mut objects = self.objects()?;
        let order = Order::new(&objects);
        // Helm applies each copy of an object in turn, so the last one counts.
        let mut seen = HashSet::new();
        objects.reverse();
        objects.retain(|object| !object.is_crd() && seen.insert(object.id()));
        objects.reverse();
        objects.extend(hooks);
        let mut secrets = Secrets::default();
        secrets.add_from(&objects);
        secrets.add_from(&tests);

        let (values, version) = (self.values(), text(&self.chart.metadata["version"]));
        let package = format!("{}-{version}", text(&self.chart.metadata["name"]));
        let notes = self.info["notes"].as_str().map(str::trim).filter(|notes| !notes.is_empty());
        let details = RevisionDetails {
            origin: PackageOrigin { version: Some(version), ..PackageOrigin::default() },
            values: StoredValues::new(&values),
            merged_values: StoredValues::new(&over_defaults(&self.chart.values, &values)),
            notes: notes.map(|notes| StoredNotes::new(notes, &secrets)),
            tests,
            unread: None,
            in_secrets: None,
        };
        let time = text(&self.info["last_deployed"]).parse::<jiff::Timestamp>().unwrap_or_default();
        // The description of a failure is the error, which may quote a secret.
        let description = self.info["description"].as_str().filter(|_| outcome == RevisionStatus::Deployed);
        let revision = Revision {
            number,
            time: format!("{time:.0}"),
            by: "helm".into(),
            outcome,
            rendered_as: Some(RenderedAs { revision: number, is_upgrade: number > 1 }),
            description: description.map(shortened),
            from_helm: true,
            ..Revision::new(RevisionAction::Apply, &package, Some(&details))
        };
        Some((revision, StoredManifests { objects, order, secrets, details: Some(details), ..Default::default() }))
    }
}

pub(super) fn objects_in(manifest: &str) -> Option<Vec<Object>> {
    let mut ignored = Diagnostics::new();
    let documents = yaml::read(&Source::file("Helm's record", manifest), Dialect::Manifest, &mut ignored).ok()?;
    Some(Object::from_documents(documents, &mut ignored))
}
