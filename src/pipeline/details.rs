//! What a revision records of a build besides its objects, and `--reuse-values`, which reads the values back.

use plimsoll_core::diagnostic::{Code, Diagnostics, Result, Source, SourceKind};
use plimsoll_core::object::{MASK, Object, Secrets};
use plimsoll_core::yaml::{self, Dialect, MapEntry, Node, Value, scalar};
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::plan::{CurrentRelease, EarlierValues, PlanOptions};
use plimsoll_deploy::release::{PackageOrigin, ReleaseId, RevisionDetails, StoredNotes, StoredValues};
use plimsoll_render::package::{Chart, Digest, Files, Package};
use plimsoll_render::values;

use super::LoadedRelease;
use crate::log;

impl LoadedRelease {
    /// With `--reuse-values`, lays the values of this run over those that the release has. Otherwise it does nothing.
    pub fn reuse_values(&mut self, cluster: &Preview, namespace: &str, options: &PlanOptions) -> Result<()> {
        if !options.reuse_values || options.reset_values {
            return Ok(());
        }
        let release = ReleaseId::new(namespace, &self.spec.name)?;
        let current = CurrentRelease::read(cluster, &release, options)?;
        let number = current.values_revision();
        self.reused_revision = Some(number);
        let Some(EarlierValues { values, is_of_chart }) = current.earlier_values(cluster)? else { return Ok(()) };

        let mut earlier = with_positions(&values, number)?;
        if is_of_chart && self.package.native().is_some() {
            restore_integers(&mut earlier);
        }
        values::merge(&mut earlier, std::mem::take(&mut self.values.node));
        self.values.node = earlier;
        self.values.secrets.extend(&values.secrets());
        log::hide(&self.values.secrets);
        Ok(())
    }

    /// `found` is what the render has reported.
    pub(super) fn details(
        &self,
        notes: Option<&str>,
        tests: Vec<Object>,
        secrets: &Secrets,
        found: &Diagnostics,
    ) -> RevisionDetails {
        let origin = PackageOrigin {
            version: self.package.version().map(String::from),
            source: Some(self.source()),
            digest: Some(digest(&self.package).to_string()),
        };
        let unread = found.iter().filter(|it| it.code == Code::UnusedValue).filter_map(|it| it.field.clone());
        RevisionDetails {
            origin,
            values: StoredValues::new(&self.values.node),
            // Values that cannot be merged have failed the build.
            merged_values: StoredValues::new(&self.package.values(&self.values.node).unwrap_or_default()),
            notes: notes.map(|notes| StoredNotes::new(notes, secrets)),
            tests,
            unread: matches!(self.package, Package::Chart(_)).then(|| unread.collect()),
            // It takes renders, so it waits for a plan that writes something.
            in_secrets: None,
        }
    }

    /// As diagnostics name it, which is without credentials.
    fn source(&self) -> String {
        match &self.package {
            Package::Native(native) => native.files.root().into(),
            Package::Chart(chart) => chart.files.root().into(),
            Package::Plain(files) if self.spec.package.contains("://") => {
                files.first().map(|file| file.name().into()).unwrap_or_default()
            }
            Package::Plain(_) => self.spec.package.clone(),
        }
    }
}

/// A chart's numbers are floats, whatever was typed.
pub fn restore_integers(values: &mut Node) {
    values.walk_mut(&mut |node| {
        if let Value::Float(number) = node.value {
            node.value = scalar::whole(number).map_or(Value::Float(number), Value::Int);
        }
    });
}

/// The stored values, positioned in their text as `get values` prints it, so that a mistake in one can be shown.
/// Those from an encrypted file are as secret again as if that file had just been read.
fn with_positions(stored: &StoredValues, revision: u32) -> Result<Node> {
    let mut values = stored.node()?;
    let mut shown = values.clone();
    restore_integers(&mut shown);
    for path in &stored.encrypted {
        shown.at_mut(path).into_iter().for_each(|node| *node = MASK.into());
    }
    let (name, text) = (format!("<values of revision {revision}>"), yaml::to_yaml(&shown));
    let documents = yaml::read(&Source::file(&name, &text), Dialect::Values, &mut Diagnostics::new());
    copy_positions(documents.unwrap_or_default().first().unwrap_or(&Node::NULL), &mut values);

    let hidden = Source::new(SourceKind::Decrypted, name, text);
    for path in &stored.encrypted {
        let Some(node) = values.at_mut(path) else { continue };
        node.span = Some(hidden.span(node.span().map(|span| span.range()).unwrap_or_default()));
    }
    Ok(values)
}

fn copy_positions(from: &Node, to: &mut Node) {
    to.span.clone_from(&from.span);
    match &mut to.value {
        Value::Map(map) => {
            let positioned = std::mem::take(map).into_iter().map(|MapEntry { key, mut node, .. }| {
                copy_positions(&from[key.as_str()], &mut node);
                MapEntry { key_span: from.key_span(&key).cloned(), key, node }
            });
            *map = positioned.collect();
        }
        Value::List(items) => from.items().iter().zip(items).for_each(|(from, to)| copy_positions(from, to)),
        _ => {}
    }
}

/// Of what the package holds, so that it is the same for a directory and for any archive of it.
fn digest(package: &Package) -> Digest {
    let listing = match package {
        Package::Native(native) => list_files(&native.files),
        Package::Chart(chart) => list_chart(chart),
        Package::Plain(files) => files.iter().map(|file| line("", file.text())).collect(),
    };
    Digest::of(listing)
}

fn list_chart(chart: &Chart) -> String {
    let parsed = [("Chart.yaml", &chart.metadata.document), ("values.yaml", &chart.defaults)];
    let parsed = parsed.into_iter().map(|(path, node)| line(path, node.to_string()));
    let schema = chart.schema.iter().map(|schema| line("values.schema.json", schema.text()));
    let templates = chart.templates.iter().map(|(path, source)| line(path, source.text()));
    let subcharts = chart.subcharts.iter().map(|subchart| line("charts", list_chart(subchart)));
    parsed.chain(schema).chain(templates).chain(subcharts).chain([list_files(&chart.files)]).collect()
}

fn list_files(files: &Files) -> String {
    files.iter().map(|(path, bytes)| line(path, bytes)).collect()
}

fn line(path: &str, content: impl AsRef<[u8]>) -> String {
    format!("{} {path}\n", Digest::of(content))
}
