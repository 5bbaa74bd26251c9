//! The schemas of the kinds that Kubernetes itself serves, built on first use from an embedded table.

mod decode;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use decode::{decode, decode_base64};
use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;

use super::{Additional, ListType, Schema, SchemaType, Scope};

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::read(include_str!("builtin/kinds.txt")));

/// One version of a built-in kind.
#[derive(Debug)]
pub struct BuiltIn {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub scope: Scope,
    /// The minor versions of Kubernetes that can serve it.
    pub served: RangeInclusive<u32>,
    type_name: &'static str,
}

impl BuiltIn {
    /// Every version of every kind, sorted by API version.
    pub fn all() -> &'static [Self] {
        &TABLE.kinds
    }

    pub fn find(api_version: &str, kind: &str) -> Option<&'static Self> {
        Self::all().iter().find(|known| known.kind == kind && known.api_version == api_version)
    }

    /// The fields that a server of this version knows.
    pub fn schema(&self, version: KubeVersion) -> Arc<Schema> {
        TABLE.schema(self.type_name, version.minor)
    }
}

/// Builds the schema of a Pod, which is the largest and which nearly every release needs.
pub fn warm_up() {
    TABLE.schema("core.v1.PodTemplateSpec", KubeVersion::NEWEST_READ.minor);
}

/// The schema of every object's `metadata`.
pub fn object_meta() -> &'static Schema {
    static SCHEMA: LazyLock<Arc<Schema>> =
        LazyLock::new(|| TABLE.schema("meta.v1.ObjectMeta", KubeVersion::NEWEST.minor));
    &SCHEMA
}

#[derive(Default)]
struct Table {
    kinds: Vec<BuiltIn>,
    /// Each type's attributes, and then a line for each of its fields.
    types: HashMap<&'static str, &'static str>,
    built: Mutex<HashMap<(&'static str, u32), Arc<Schema>>>,
}

impl Table {
    fn read(text: &'static str) -> Self {
        const HEADING: &str = "\ntype ";
        let mut start = 0;
        let ends = memchr::memmem::find_iter(text.as_bytes(), HEADING).chain([text.len()]);
        let mut blocks = ends.map(|end| &text[std::mem::replace(&mut start, end + HEADING.len())..end]);
        let kinds = blocks.next().unwrap_or_default().lines().filter_map(|line| {
            let mut words = line.strip_prefix("kind ")?.split(' ');
            Some(BuiltIn {
                api_version: words.next()?,
                kind: words.next()?,
                scope: if words.next()? == "cluster" { Scope::Cluster } else { Scope::Namespaced },
                type_name: words.next()?,
                served: lifetime(line),
            })
        });
        let types = blocks.map(|block| block.split_at(block.find([' ', '\n']).unwrap_or(block.len())));
        Self { kinds: kinds.collect(), types: types.collect(), ..Self::default() }
    }

    fn schema(&self, name: &'static str, minor: u32) -> Arc<Schema> {
        let built = || self.built.lock().unwrap_or_else(PoisonError::into_inner);
        let known = built().get(&(name, minor)).cloned();
        known.unwrap_or_else(|| {
            let schema = Arc::new(self.build(name, minor));
            built().insert((name, minor), Arc::clone(&schema));
            schema
        })
    }

    fn build(&self, name: &'static str, minor: u32) -> Schema {
        let typed = |ty| Schema { ty: Some(ty), ..Schema::default() };
        let formatted = |ty| Schema { ty, format: Some(name.into()), ..Schema::default() };
        if let Some(item) = name.strip_prefix("[]") {
            return Schema { items: Some(self.schema(item, minor)), ..typed(SchemaType::Array) };
        }
        if let Some(value) = name.strip_prefix("{}") {
            return Schema { additional: Additional::Schema(self.schema(value, minor)), ..typed(SchemaType::Object) };
        }
        let Some(block) = self.types.get(name) else {
            return match name {
                "int32" => formatted(Some(SchemaType::Integer)),
                "bytes" | "time" => formatted(Some(SchemaType::String)),
                "quantity" => formatted(None),
                "int-or-string" => Schema { int_or_string: true, ..Schema::default() },
                _ => {
                    Schema { ty: SchemaType::parse(name), preserve_unknown_fields: name == "any", ..Schema::default() }
                }
            };
        };
        let mut lines = block.lines();
        let mut schema = Schema { atomic_map: lines.next() == Some(" atomic"), ..typed(SchemaType::Object) };
        schema.type_name = name.rsplit('.').next().unwrap_or(name);
        for line in lines.filter(|line| lifetime(line).contains(&minor)) {
            let mut words = line.split_ascii_whitespace();
            let Some((key, type_name)) = words.next().zip(words.next()) else { continue };
            if words.clone().any(|word| word == "required") {
                schema.required.push(key.into());
            }
            schema.properties.insert(key.into(), self.field(type_name, words, minor));
        }
        schema
    }

    /// A field shares its type's schema unless it has attributes that change it.
    fn field(
        &self,
        type_name: &'static str,
        attributes: impl Iterator<Item = &'static str>,
        minor: u32,
    ) -> Arc<Schema> {
        let mut own = None;
        for attribute in attributes {
            let (name, value) = attribute.split_once('=').unwrap_or((attribute, ""));
            if matches!(name, "required" | "since" | "until") {
                continue;
            }
            let schema = own.get_or_insert_with(|| self.build(type_name, minor));
            let allowed = || value.split(',').map(Node::from).collect();
            match (name, type_name.strip_prefix("[]")) {
                ("set", _) => schema.list_type = ListType::Set,
                ("keys", _) => schema.list_type = ListType::Map(value.split(',').map(Text::from).collect()),
                ("atomic", _) => schema.atomic_map = true,
                ("default", _) => schema.default = yaml::from_json(value.as_bytes()).ok(),
                ("enum", None) => schema.allowed = allowed(),
                ("enum", Some(item)) => {
                    schema.items = Some(Arc::new(Schema { allowed: allowed(), ..self.build(item, minor) }));
                }
                _ => {}
            }
        }
        own.map_or_else(|| self.schema(type_name, minor), Arc::new)
    }
}

fn lifetime(line: &str) -> RangeInclusive<u32> {
    if !line.ends_with(|c: char| c.is_ascii_digit()) {
        return 0..=u32::MAX;
    }
    let minor = |prefix| line.rsplit(' ').take(2).find_map(|word| word.strip_prefix(prefix)?.parse().ok());
    minor("since=").unwrap_or(0)..=minor("until=").unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use plimsoll_core::diagnostic::Path;

    use super::*;

    #[test]
    fn every_kind_builds_with_its_metadata() {
        assert!(BuiltIn::all().len() > 100);
        for kind in BuiltIn::all() {
            let schema = kind.schema(KubeVersion::minor(KubeVersion::NEWEST_READ.minor.min(*kind.served.end())));
            assert!(schema.at(&Path::parse("metadata.labels.any")).is_some(), "{kind:?}");
        }
    }

    #[test]
    fn lists_have_their_keys_and_fields_their_versions() {
        let pod = |minor| BuiltIn::find("v1", "Pod").unwrap().schema(KubeVersion::minor(minor));
        let (old, new) = (pod(31), pod(34));
        let ports = new.at(&Path::parse("spec.containers[0].ports")).unwrap();
        let port = yaml::parse("containerPort: 80");
        let key: Vec<_> = ports.key_of(&port).map(|(name, value)| format!("{name}={}", value.unwrap())).collect();
        assert_eq!(key, ["containerPort=80", "protocol=\"TCP\""]);
        let added = Path::parse("spec.resources");
        assert!(old.at(&added).is_none() && new.at(&added).is_some());
    }
}
