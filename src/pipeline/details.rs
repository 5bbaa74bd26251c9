//! What a revision records of a build besides its objects.

use plimsoll_core::diagnostic::{Code, Diagnostics};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_deploy::release::{PackageOrigin, RevisionDetails, StoredNotes, StoredValues};
use plimsoll_render::package::{Chart, Digest, Files, Package};

use super::LoadedRelease;

impl LoadedRelease {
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
