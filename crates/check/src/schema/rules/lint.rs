//! Finds the rules for which a server would refuse a CRD, and those that an older server would refuse.

use plimsoll_cel::{Checked, ErrorKind, OldSelf, RequiredFeature, ShapeRef};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, Severity, did_you_mean};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::Node;

use super::shape::bound;
use super::{Part, ValidationRule, budget, field_path};
use crate::schema::{Additional, ListType, Schema, SchemaType};

/// A CRD that this version would refuse gets a warning.
const OLDEST_IN_USE: KubeVersion = KubeVersion::minor(29);
/// The versions after [`OLDEST_IN_USE`] that changed the estimate of cost, newest first.
const NEW_ESTIMATES: [u32; 4] = [34, 33, 32, 30];
/// The keys of a rule that came later than `rule` and `message`.
const LATER_KEYS: [(&str, u32); 4] =
    [("messageExpression", 27), ("reason", 28), ("fieldPath", 28), ("optionalOldSelf", 30)];
const REASONS: [&str; 4] = ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];

/// The faults in the rules of one version's schema. Their fields are relative to `openAPIV3Schema`.
pub fn lint(root: &Schema, server: KubeVersion) -> Vec<Diagnostic> {
    let mut linter =
        Linter { server, path: Path::root(), expressions: Vec::new(), newest: None, diagnostics: Vec::new() };
    linter.visit(
        root,
        "the root",
        Place { shape: root, under_rules: false, cardinality: Cardinality::AtMost(1), uncorrelated: None },
    );
    let Linter { expressions, newest, mut diagnostics, .. } = linter;
    diagnostics.extend(budget::cost_errors(&expressions, server));
    if !diagnostics.iter().any(Diagnostic::is_error) {
        let needed = newest.as_ref().map_or(OLDEST_IN_USE, |(version, _)| *version);
        diagnostics.extend(cost_exceeded_before(&expressions, needed, server).or(newest.map(|(_, warning)| warning)));
    }
    diagnostics
}

/// The warning for rules that fit the budget only since a version after `needed`.
fn cost_exceeded_before(
    expressions: &[Expression<'_>],
    needed: KubeVersion,
    server: KubeVersion,
) -> Option<Diagnostic> {
    NEW_ESTIMATES.into_iter().filter(|minor| (needed.minor + 1..=server.minor).contains(minor)).find_map(|minor| {
        let mut error = budget::cost_errors(expressions, KubeVersion::minor(minor - 1)).into_iter().next()?;
        let message = format!("the CRD needs Kubernetes 1.{minor} or later: before that, {}", error.message);
        let warning = Diagnostic::warning(Code::NeedsNewerServer, message).at(error.span.as_ref());
        Some(warning.maybe_help(error.help.take()).field(error.field.take()?))
    })
}

/// An expression that compiles.
pub struct Expression<'s> {
    rule: &'s ValidationRule,
    rule_path: Path,
    pub part: Part,
    pub checked: Checked<'s>,
    /// How many values of one object it can apply to.
    pub cardinality: u64,
    /// The field of the outermost list or map around it that has no limit.
    pub unbounded_parent: Option<String>,
}

impl Expression<'_> {
    pub fn node(&self) -> &Node {
        &self.rule.node[self.part.key()]
    }

    pub fn locate_error(&self, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.at(self.node().span()).field(self.rule_path.join(self.part.key()))
    }
}

#[derive(Clone, Copy)]
enum Cardinality<'s> {
    AtMost(u64),
    /// Holds the name of the list or map that has no limit.
    Unbounded(&'s str),
}

/// What the schemas around a rule mean for it.
#[derive(Clone, Copy)]
struct Place<'s> {
    /// Below a resource that has rules, this can differ from the schema; see `Schema::visible_property`.
    shape: &'s Schema,
    under_rules: bool,
    cardinality: Cardinality<'s>,
    /// The name of an enclosing list whose items cannot be matched with the stored ones, so that `oldSelf` is not
    /// available.
    uncorrelated: Option<&'s str>,
}

struct Linter<'s> {
    server: KubeVersion,
    path: Path,
    expressions: Vec<Expression<'s>>,
    /// The newest version that a rule needs, if it is after [`OLDEST_IN_USE`], and the warning about it.
    newest: Option<(KubeVersion, Diagnostic)>,
    diagnostics: Vec<Diagnostic>,
}

impl<'s> Linter<'s> {
    fn visit(&mut self, schema: &'s Schema, name: &'s str, mut place: Place<'s>) {
        for (index, rule) in schema.rules.iter().enumerate() {
            self.rule(rule, &self.path.join("x-kubernetes-validations").join(index), place);
            place.under_rules = true;
        }
        let most = match schema.ty {
            Some(SchemaType::Array) => bound(schema.max_items),
            Some(SchemaType::Object) if !matches!(schema.additional, Additional::Unset) => bound(schema.max_properties),
            _ => Some(1),
        };
        if let Cardinality::AtMost(cardinality) = place.cardinality {
            place.cardinality =
                most.map_or(Cardinality::Unbounded(name), |most| Cardinality::AtMost(cardinality.saturating_mul(most)));
        }
        self.path.push("properties");
        for (key, property) in &schema.properties {
            let seen = place.under_rules.then(|| place.shape.visible_property(key)).flatten();
            self.child(key, property, key, Place { shape: seen.unwrap_or(property), ..place });
        }
        self.path.pop();
        if let Some(values) = schema.values() {
            self.child("additionalProperties", values, name, Place { shape: values, ..place });
        }
        if let Some(items) = schema.items.as_deref() {
            let uncorrelated = place.uncorrelated.or((!matches!(schema.list_type, ListType::Map(_))).then_some(name));
            self.child("items", items, name, Place { shape: items, uncorrelated, ..place });
        }
    }

    fn child(&mut self, step: &str, schema: &'s Schema, name: &'s str, place: Place<'s>) {
        self.path.push(step);
        self.visit(schema, name, place);
        self.path.pop();
    }

    fn rule(&mut self, rule: &'s ValidationRule, path: &Path, place: Place<'s>) {
        let refuse = |(key, problem, help): RuleError| {
            let error = Diagnostic::error(Code::InvalidRule, format!("a rule's `{key}` {problem}")).maybe_help(help);
            error.at(rule.node.locate(&Path::root().join(key))).field(path.join(key))
        };
        self.diagnostics.extend(rule_errors(rule, place.shape).into_iter().map(refuse));
        for (key, minor) in LATER_KEYS.into_iter().filter(|(key, _)| !rule.node[key].is_null()) {
            // 1.29 drops the key, and then fails only on a rule that relies on it.
            if key != "optionalOldSelf" || rule.node[key].as_bool() == Some(true) || self.server.minor < 29 {
                self.need(&RequiredFeature::new(minor, format!("`{key}`"), 0..0), &rule.node[key], path.join(key));
            }
        }
        let Some(old_self) = self.expression(rule, Part::Condition, path, place) else { return };
        self.expression(rule, Part::Message, path, place);
        if let Some(list) = place.uncorrelated.filter(|_| old_self != OldSelf::Undeclared) {
            let problem = format!("cannot use `oldSelf` inside `{list}`, whose items cannot be matched with old ones");
            let help = format!("give `{list}` the list type `map`, or move the rule to it");
            self.diagnostics.push(refuse(("rule", problem, Some(help))));
        }
        if old_self == OldSelf::Undeclared && !rule.node["optionalOldSelf"].is_null() && self.server.minor >= 30 {
            let problem = "may be set only if the rule uses `oldSelf`".into();
            self.diagnostics.push(refuse(("optionalOldSelf", problem, Some("remove it".into()))));
        }
    }

    /// Compiles one part of a rule, and returns how it uses `oldSelf`.
    fn expression(&mut self, rule: &'s ValidationRule, part: Part, path: &Path, place: Place<'s>) -> Option<OldSelf> {
        let node = &rule.node[part.key()];
        let checked = match rule.compile(part, place.shape as ShapeRef<'s>, self.server)? {
            Ok(checked) => checked,
            Err(error) => {
                let mut diagnostic = error.diagnostic(node).field(path.join(part.key()));
                diagnostic.message = format!("the {} does not compile: {error}", part.key());
                if error.kind == ErrorKind::UnknownFunction && self.server.minor > KubeVersion::NEWEST.minor {
                    diagnostic.severity = Severity::Warning;
                    diagnostic.message = format!("the {} is not checked: {error}", part.key());
                    diagnostic.help = Some(format!("Kubernetes {} may have it", self.server));
                }
                self.diagnostics.push(diagnostic);
                return None;
            }
        };
        checked.required_features.iter().for_each(|need| self.need(need, node, path.join(part.key())));
        let (cardinality, unbounded_parent) = match place.cardinality {
            Cardinality::AtMost(cardinality) => (cardinality, None),
            Cardinality::Unbounded(name) => (place.shape.max_occurrences(), Some(format!("`{name}`"))),
        };
        let old_self = checked.program.old_self();
        self.expressions.push(Expression {
            rule,
            rule_path: path.clone(),
            part,
            checked,
            cardinality,
            unbounded_parent,
        });
        Some(old_self)
    }

    fn need(&mut self, need: &RequiredFeature, node: &Node, field: Path) {
        let RequiredFeature { server: needed, feature, .. } = need;
        let locate =
            |diagnostic: Diagnostic| diagnostic.at(need.span(node).as_ref()).field(field).maybe_help(need.fix.clone());
        if *needed > self.server {
            let message =
                format!("a rule uses {feature}, which needs Kubernetes {needed}; the target is {}", self.server);
            self.diagnostics.push(locate(Diagnostic::error(Code::NeedsNewerServer, message)));
        } else if *needed > self.newest.as_ref().map_or(OLDEST_IN_USE, |(newest, _)| *newest) {
            let message = format!("the CRD needs Kubernetes {needed} or later: a rule uses {feature}");
            self.newest = Some((*needed, locate(Diagnostic::warning(Code::NeedsNewerServer, message))));
        }
    }
}

/// A key of a rule, what is wrong with it, and the fix.
type RuleError = (&'static str, String, Option<String>);

/// What is wrong with a rule apart from its expressions.
fn rule_errors(rule: &ValidationRule, schema: &Schema) -> Vec<RuleError> {
    let spans_lines = |key| rule.text(key).trim().contains(['\n', '\r']);
    let is_blank = |key: &&str| rule.text(key).trim().is_empty() && (*key == "rule" || !rule.text(key).is_empty());
    let blank = ["rule", "message", "messageExpression"].into_iter().filter(is_blank);
    let mut rule_errors: Vec<RuleError> = blank.map(|key| (key, "must not be empty".into(), None)).collect();
    if spans_lines("message") {
        rule_errors.push(("message", "must be one line".into(), Some("start a long message with `>-`".into())));
    } else if spans_lines("rule") && rule.text("message").is_empty() {
        rule_errors.push(("message", "is required when the rule has several lines".into(), None));
    }
    if let Some(reason) = rule.node["reason"].as_str().filter(|reason| !REASONS.contains(reason)) {
        let help = did_you_mean(reason, REASONS).or_else(|| {
            REASONS
                .iter()
                .find(|known| known.strip_prefix("FieldValue") == Some(reason))
                .map(|known| format!("write `{known}`"))
        });
        rule_errors.push(("reason", format!("must be one of {}", REASONS.join(", ")), help));
    }
    if let Err(bad) = field_path::resolve(rule.text("fieldPath"), schema) {
        rule_errors.push(("fieldPath", bad.problem, bad.help));
    }
    rule_errors
}
