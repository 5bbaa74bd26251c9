//! What a revision applied, kept so that a rollback can apply it again.

use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use plimsoll_check::{IgnoreRule, Readiness};
use plimsoll_core::diagnostic::{Diagnostics, Result};
use plimsoll_core::object::{Object, Order, Path, Secrets};
use plimsoll_core::yaml::Node;
use serde::{Deserialize, Serialize};

use super::RevisionDetails;
use super::chunks::pack;

#[derive(Clone, Copy)]
pub struct RevisionManifests<'a> {
    /// Hooks too.
    pub objects: &'a [&'a Object],
    pub order: &'a Order,
    pub readiness: &'a [Readiness],
    pub ignore: &'a [IgnoreRule],
    pub secrets: &'a Secrets,
    pub details: Option<&'a RevisionDetails>,
}

/// [`RevisionManifests`] read back.
#[derive(Default)]
pub struct StoredManifests {
    pub objects: Vec<Object>,
    pub order: Order,
    pub readiness: Vec<Readiness>,
    pub ignore: Vec<IgnoreRule>,
    pub secrets: Secrets,
    /// `None` in a revision of the first version, which is not the same as having no values.
    pub details: Option<RevisionDetails>,
}

/// The first line. It and [`Line`] are generic so as to borrow when written and own when read.
#[derive(Serialize, Deserialize)]
struct Header<O, D> {
    order: O,
    readiness: Vec<Node>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<IgnoreRule>,
    details: Option<D>,
}

#[derive(Serialize, Deserialize)]
struct Line<N> {
    object: N,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    masked: Vec<Path>,
}

impl RevisionManifests<'_> {
    /// Gzipped lines of JSON: a header, then an object a line.
    pub(super) fn pack(&self) -> Result<Vec<u8>> {
        pack(|out| {
            let readiness = self.readiness.iter().map(Readiness::to_node).collect();
            serde_json::to_writer(
                &mut *out,
                &Header { order: self.order, readiness, ignore: self.ignore.to_vec(), details: self.details },
            )?;
            for Object { node } in self.objects {
                out.write_all(b"\n")?;
                serde_json::to_writer(&mut *out, &Line { object: node, masked: self.secrets.paths_in(node) })?;
            }
            Ok(())
        })
    }
}

impl StoredManifests {
    pub(super) fn pack(&self) -> Result<Vec<u8>> {
        let Self { objects, order, readiness, ignore, secrets, details } = self;
        RevisionManifests {
            objects: &Vec::from_iter(objects),
            order,
            readiness,
            ignore,
            secrets,
            details: details.as_ref(),
        }
        .pack()
    }

    pub(super) fn unpack(packed: &[u8]) -> Option<Self> {
        let mut lines = BufReader::new(GzDecoder::new(packed)).lines();
        let Header::<Order, RevisionDetails> { order, readiness, ignore, details } =
            serde_json::from_str(&lines.next()?.ok()?).ok()?;
        let readiness = readiness.iter().map(|rule| Readiness::parse(rule, &mut Diagnostics::new()).ok());
        let readiness = readiness.collect::<Option<_>>()?;
        let secrets = details.as_ref().map(|details| details.values.secrets()).unwrap_or_default();
        let mut stored = Self { objects: Vec::new(), order, readiness, ignore, secrets, details };
        for line in lines {
            let Line::<Node> { object, masked } = serde_json::from_str(&line.ok()?).ok()?;
            stored.secrets.add_recorded(&object, &masked);
            stored.objects.push(Object::new(object).ok()?);
        }
        Some(stored)
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml;

    use super::*;

    #[test]
    fn objects_and_their_secrets_come_back() {
        let text = r#"{apiVersion: a.io/v1, kind: A, spec: {n: 9007199254740993, s: "a\nb", url: "db://u:hunter2@h"}}"#;
        let object = Object::new(yaml::parse(text)).unwrap();
        let mut secrets = Secrets::default();
        secrets.add("hunter2");
        let manifests = RevisionManifests {
            objects: &[&object],
            order: &Order::default(),
            readiness: &[],
            ignore: &[],
            secrets: &secrets,
            details: None,
        };
        let packed = manifests.pack().unwrap();

        let stored = StoredManifests::unpack(&packed).unwrap();
        assert_eq!(stored.secrets.paths_in(&object.node), [Path::parse("spec.url")]);
        assert_eq!(stored.objects, [object]);
        assert!(StoredManifests::unpack(&packed[..packed.len() - 1]).is_none());
    }
}
