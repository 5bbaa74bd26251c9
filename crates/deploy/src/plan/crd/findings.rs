//! What a scan found, gathered by field so that its size does not grow with the number of objects.

use std::collections::BTreeMap;

use plimsoll_check::schema::{Outline, RATCHETING_SINCE};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Severity, Span, Text, count};
use plimsoll_core::object::{KubeVersion, Object, ObjectId};

use super::data_loss::Loss;
use crate::plan::Refusal;

/// How many objects are named for each field.
const NAMED_OBJECTS: usize = 10;
/// How many fields are reported for each kind of loss. The keys of a map can make any number of them.
const NAMED_FIELDS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DataLoss {
    Lost(Loss),
    Invalid,
}

impl DataLoss {
    /// A server that does not ratchet refuses every update of an invalid object.
    pub fn needs_consent(self, server: KubeVersion) -> bool {
        self != Self::Invalid || server < RATCHETING_SINCE
    }
}

#[derive(Default)]
pub struct Findings {
    by_field: BTreeMap<(DataLoss, String), Finding>,
    /// Each pass sees the same objects again.
    pass: usize,
}

struct Finding {
    version: Text,
    field: Path,
    reason: String,
    pass: usize,
    objects: usize,
    named: Vec<String>,
    last: Option<ObjectId>,
}

impl Findings {
    pub fn add(
        &mut self,
        loss: DataLoss,
        version: &str,
        field: &Path,
        object: &Object,
        reason: impl FnOnce() -> String,
    ) {
        let general: Path = field
            .steps()
            .iter()
            .map(|step| if let PathStep::Index(_) = step { "*".into() } else { step.clone() })
            .collect();
        let mut key =
            (loss, if field.is_root() { "the object".into() } else { general.to_string().replace(".*", "[*]") });
        if !self.by_field.contains_key(&key)
            && self.by_field.keys().filter(|(other, _)| *other == loss).count() >= NAMED_FIELDS
        {
            key.1 = "yet another field".into();
        }
        let pass = self.pass;
        let finding = self.by_field.entry(key).or_insert_with(|| Finding {
            version: version.into(),
            field: field.clone(),
            reason: reason(),
            pass,
            objects: 0,
            named: Vec::new(),
            last: None,
        });
        let id = object.id();
        if finding.pass == pass && finding.last.as_ref() != Some(&id) {
            finding.objects += 1;
            if finding.named.len() < NAMED_OBJECTS {
                finding.named.push(if field.is_root() { id.to_string() } else { format!("{id}: {field}") });
            }
            finding.last = Some(id);
        }
    }

    pub fn needs_consent(&self, server: KubeVersion) -> bool {
        self.by_field.keys().any(|(loss, _)| loss.needs_consent(server))
    }

    pub fn end_pass(&mut self) {
        self.pass += 1;
    }

    pub fn report(self, crd: &Object, server: KubeVersion) -> impl Iterator<Item = (DataLoss, Diagnostic)> {
        self.by_field.into_iter().map(move |((loss, field), finding)| {
            let (objects, version) = (count(finding.objects, "stored object"), &finding.version);
            let refusal = Refusal::DataLoss { crd: crd.name() };
            let mut diagnostic = match loss {
                DataLoss::Lost(Loss::Pruned) => refusal
                    .error(format!("{field} would be erased from {objects}"))
                    .label(format!("{version} does not keep it"))
                    .help("remove the value from the objects first"),
                DataLoss::Lost(Loss::Mistyped) => refusal
                    .error(format!("{field} would have the wrong type in {objects}"))
                    .label(format!("its type in {version}"))
                    .help("remove the value from the objects first"),
                DataLoss::Invalid => invalid(&objects, &finding.reason, server),
            };
            let unnamed = finding.objects - finding.named.len();
            diagnostic
                .notes
                .splice(..0, finding.named.into_iter().chain((unnamed > 0).then(|| format!("and {unnamed} more"))));
            (loss, diagnostic.at(declaration(crd, version, &finding.field)).field(finding.field))
        })
    }
}

fn invalid(objects: &str, reason: &str, server: KubeVersion) -> Diagnostic {
    let (severity, consequence) = match server >= RATCHETING_SINCE {
        true => (Severity::Warning, "they can still be updated as long as that value stays as it is".into()),
        false => (
            Severity::Error,
            format!("Kubernetes {server} would refuse every update of them, even to remove a finalizer"),
        ),
    };
    Diagnostic::new(severity, Code::BecomesInvalid, format!("{objects} would become invalid: {reason}"))
        .note(consequence)
        .help("correct the objects first")
}

/// Where the CRD declares `field`, or else the nearest thing above it.
fn declaration<'a>(crd: &'a Object, version: &str, field: &Path) -> Option<&'a Span> {
    let mut span = Outline(crd).version(version)?["name"].span();
    let mut schema = Outline(crd).schema(version)?;
    for step in field.steps() {
        let (parent, key) = match step {
            PathStep::Key(key) if schema["properties"].get(key).is_some() => (&schema["properties"], key.as_str()),
            PathStep::Key(_) => (schema, "additionalProperties"),
            PathStep::Index(_) => (schema, "items"),
        };
        (span, schema) = (parent.key_span(key).or(span), &parent[key]);
    }
    span
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    #[test]
    fn the_report_stays_small_however_many_objects_and_keys_offend() {
        let mut findings = Findings::default();
        for n in 0..1000 {
            let object = Object { node: parse(&format!("{{kind: Widget, metadata: {{name: w{n}}}}}")) };
            for field in ["a[0].b".into(), "a[1].b".into(), format!("free.k{n}")] {
                findings.add(DataLoss::Lost(Loss::Pruned), "v1", &Path::parse(&field), &object, String::new);
            }
        }
        let crd = Object { node: parse("spec: {}") };
        let report: Vec<_> = findings.report(&crd, KubeVersion::NEWEST).map(|(_, diagnostic)| diagnostic).collect();
        assert_eq!(report.len(), NAMED_FIELDS + 1);
        assert_eq!(report[0].message, "a[*].b would be erased from 1000 stored objects");
        assert_eq!((&*report[0].notes[0], &*report[0].notes[NAMED_OBJECTS]), ("Widget w0: a[0].b", "and 990 more"));
    }
}
