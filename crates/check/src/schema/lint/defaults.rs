//! A default must be a value that its own schema accepts, before any default inside it is applied.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep};
use plimsoll_core::go::pattern;
use plimsoll_core::object::Naming;
use plimsoll_core::yaml::Node;

use super::structure::{Defaults, Place};
use super::{Lint, brief};
use crate::schema::fault::QuoteValues;
use crate::schema::{Schema, embedded, rules};

/// What the patterns of all fields with a default may compile to, since each is compiled to check that default.
const MAX_PATTERN_BYTES: usize = 1 << 30;

impl Lint<'_> {
    pub(super) fn default(&mut self, schema: &Schema, path: &Path, place: Place) {
        let Some(default) = &schema.default else { return };
        if !self.can_compile(schema, path) {
            return;
        }
        let faults = match place.defaults {
            Defaults::Forbidden => return self.refuse(path.join("default"), "is not allowed in metadata", "remove it"),
            Defaults::Unchecked => return,
            Defaults::Checked if place.in_object_field => {
                [metadata_faults(default, path), self.value_faults(schema, default)].concat()
            }
            Defaults::Checked => {
                let unknown = schema.prune(&mut default.clone());
                let mut faults: Vec<_> =
                    unknown.iter().map(|field| schema.explain_unknown(default, field).diagnostic).collect();
                schema.walk(default, &mut |field, level, _| {
                    if level.is_resource && !(place.is_root && field.is_root()) {
                        faults.extend(embedded::check(default, field));
                    }
                });
                [faults, self.value_faults(schema, default)].concat()
            }
        };
        for mut fault in faults.into_iter().filter(Diagnostic::is_error) {
            let (path, inside) = (path.join("default"), fault.field.take().unwrap_or_default());
            fault.message = format!("{} is invalid: {}", brief(&path), fault.message);
            self.report(path.concat(&inside), fault);
        }
    }

    fn can_compile(&mut self, schema: &Schema, path: &Path) -> bool {
        if self.pattern_bytes <= MAX_PATTERN_BYTES {
            self.pattern_bytes +=
                schema.pattern.as_deref().and_then(|source| pattern::compiled_bytes(source).ok()).unwrap_or(0);
            if self.pattern_bytes > MAX_PATTERN_BYTES {
                let error =
                    Diagnostic::error(Code::Limit, "the patterns of fields with defaults compile to more than 1 GiB");
                self.report(path.join("pattern"), error.help(r"lower the counts of Unicode classes such as \pL"));
            }
        }
        self.pattern_bytes <= MAX_PATTERN_BYTES
    }

    fn value_faults(&self, schema: &Schema, default: &Node) -> Vec<Diagnostic> {
        let faults = schema.validate_default(default, self.version);
        if !faults.is_empty() {
            return faults.iter().map(|fault| fault.describe(default, QuoteValues::Public)).collect();
        }
        // The default must pass as a new value, and as an update of itself.
        let mut verdicts =
            [None, Some(default)].into_iter().map(|old| rules::validate(schema, default, old, self.version, &[]));
        verdicts.find(|faults| !faults.is_empty()).unwrap_or_default()
    }
}

/// Checks a default for a part of an embedded resource's `apiVersion`, `kind` or `metadata`, by building
/// the resource around it.
fn metadata_faults(default: &Node, path: &Path) -> Vec<Diagnostic> {
    let (mut wrapped, mut steps) = (default.clone(), path.steps());
    loop {
        (wrapped, steps) = match steps {
            [above @ .., PathStep::Key(keyword), PathStep::Key(name)] if keyword == "properties" => {
                (Node::map([(name.clone(), wrapped)]), above)
            }
            [above @ .., PathStep::Key(keyword)] if keyword == "items" => (vec![wrapped].into(), above),
            _ => return Vec::new(),
        };
        let Some((key, value)) = wrapped.fields().next().filter(|_| steps != path.steps()) else { continue };
        if key == "metadata" || (steps.len() + 2 == path.steps().len() && key == "kind" && value.as_str().is_some()) {
            break;
        }
    }
    let faults = match wrapped["kind"].as_str() {
        Some(kind) => Naming::Kind.refuse("kind", kind).into_iter().collect(),
        None => embedded::check_metadata(&wrapped, &Path::root(), Naming::PathSegment),
    };
    faults.into_iter().map(|fault| fault.field(Path::root())).collect()
}
