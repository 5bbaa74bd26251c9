//! Lints `spec.versions`: names, storage, subresources, columns and selectable fields.

use std::collections::HashSet;

use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::{KubeVersion, Naming};

use super::{Lint, Presence};
use crate::schema::{CrdVersion, Schema, SchemaType};

const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const COLUMN_FORMATS: [&str; 8] = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];
const MOST_SELECTABLE: usize = 8;
const SELECTABLE_SINCE: KubeVersion = KubeVersion::minor(30);

impl Lint<'_> {
    pub(super) fn versions(&mut self, versions: &[CrdVersion]) {
        let list = Path::parse("spec.versions");
        let stored = versions.iter().filter(|version| version.storage).count();
        if stored != 1 {
            self.refuse(list.clone(), format_args!("must have one version with `storage: true`, not {stored}"), "");
        }
        let mut names = HashSet::new();
        for (version, path) in versions.iter().zip(self.each(&list)) {
            if self
                .name(&path.join("name"), Naming::LetterLabel, Presence::Required)
                .is_some_and(|name| !names.insert(name))
            {
                self.refuse(path.join("name"), "repeats an earlier version's name", "");
            }
            self.deprecation(version, path.join("deprecationWarning"));
            self.scale(&path.join("subresources").join("scale"));
            for column in self.each(&path.join("additionalPrinterColumns")) {
                self.text(&column.join("name"), Presence::Required);
                self.choice(&column.join("type"), &COLUMN_TYPES, Presence::Required);
                self.choice(&column.join("format"), &COLUMN_FORMATS, Presence::Optional);
                self.json_path(column.join("jsonPath"), &["."], Presence::Required);
            }
            self.selectable_fields(&version.schema, path.join("selectableFields"));
            self.root_schema(version, path.join("schema").join("openAPIV3Schema"));
        }
    }

    fn deprecation(&mut self, version: &CrdVersion, path: Path) {
        let Some(text) = self.get(&path).and_then(|node| node.as_str()) else { return };
        let unprintable = |c: char| c.is_control() || (c.is_whitespace() && c != ' ');
        if version.deprecation.is_none() {
            self.refuse(path, "is only for a deprecated version", "add `deprecated: true`");
        } else if !(1..=256).contains(&text.len()) || text.contains(unprintable) {
            self.refuse(path, "must be one line of 1 to 256 bytes", "");
        }
    }

    fn scale(&mut self, scale: &Path) {
        if self.get(scale).is_some() {
            self.json_path(scale.join("specReplicasPath"), &[".spec."], Presence::Required);
            self.json_path(scale.join("statusReplicasPath"), &[".status."], Presence::Required);
            self.json_path(scale.join("labelSelectorPath"), &[".spec.", ".status."], Presence::Optional);
        }
    }

    fn json_path(&mut self, path: Path, prefixes: &[&str], presence: Presence) {
        if self.text(&path, presence).is_some_and(|text| !prefixes.iter().any(|prefix| text.starts_with(prefix))) {
            self.refuse(path, format_args!("must start with `{}`", prefixes.join("` or `")), "");
        }
    }

    fn selectable_fields(&mut self, schema: &Schema, list: Path) {
        let mut seen = HashSet::new();
        for path in self.each(&list).iter().map(|item| item.join("jsonPath")) {
            let Some(text) = self.text(&path, Presence::Required) else { continue };
            let field = text.strip_prefix('.').filter(|_| !text.contains(['[', ']']));
            let complaint = match field.and_then(|field| schema.at(&field.split('.').collect())).map(|found| found.ty) {
                _ if text.starts_with(".metadata.") => "must not be in metadata",
                None => "must name a field of the schema, as `.spec.colour` would",
                Some(Some(SchemaType::String | SchemaType::Boolean | SchemaType::Integer)) if seen.insert(text) => {
                    continue;
                }
                Some(Some(SchemaType::String | SchemaType::Boolean | SchemaType::Integer)) => {
                    "repeats an earlier field"
                }
                Some(_) => "must name a string, a boolean or an integer",
            };
            self.refuse(path, complaint, "");
        }
        if seen.len() > MOST_SELECTABLE {
            self.refuse(list, format_args!("must have at most {MOST_SELECTABLE} fields"), "");
        } else if !seen.is_empty() && self.version >= SELECTABLE_SINCE {
            let message = format!("{list} needs Kubernetes {SELECTABLE_SINCE} or later");
            self.report(list, Diagnostic::warning(Code::NeedsNewerServer, message));
        }
    }
}
