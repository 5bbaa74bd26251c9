//! Runs the rules of a schema on an object.

use std::collections::HashMap;

use plimsoll_cel::{Bindings, CostUsage, Evaluation, Failure, OldSelf};
use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, Severity};
use plimsoll_core::object::KubeVersion;
use plimsoll_core::yaml::Node;

use super::{Part, ValidationRule, field_path};
use crate::schema::lists::OldItems;
use crate::schema::{RATCHETING_SINCE, Schema};

const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// The rules that `new` breaks; with `old`, as an update. Both must be pruned and defaulted.
///
/// A rule that cannot be evaluated is skipped if a field at or below it is in `broken`: that is its likely cause.
pub fn validate(
    schema: &Schema,
    new: &Node,
    old: Option<&Node>,
    server: KubeVersion,
    broken: &[Path],
) -> Vec<Diagnostic> {
    let mut validator = Validator {
        server,
        broken,
        path: Path::root(),
        usage: CostUsage::default(),
        unchanged: HashMap::new(),
        diagnostics: Vec::new(),
    };
    let ratchet = old.filter(|_| server >= RATCHETING_SINCE).map(|old| Pair { schema, new, old });
    validator.visit(schema, Visit { shape: schema, new, old, ratchet });
    validator.diagnostics
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    shape: &'a Schema,
    new: &'a Node,
    old: Option<&'a Node>,
    /// The nearest value, this one or an enclosing one, that is also in the stored object. If it is unchanged, a broken
    /// rule is tolerated; Kubernetes calls this ratcheting.
    ratchet: Option<Pair<'a>>,
}

#[derive(Clone, Copy)]
struct Pair<'a> {
    schema: &'a Schema,
    new: &'a Node,
    old: &'a Node,
}

struct Validator<'a> {
    server: KubeVersion,
    broken: &'a [Path],
    path: Path,
    usage: CostUsage,
    /// A cache, keyed by the new value, since every item of a long list may ask about the same one.
    unchanged: HashMap<*const Node, bool>,
    diagnostics: Vec<Diagnostic>,
}

/// The walk gives `None` once a limit is reached: no further rule is run.
impl Validator<'_> {
    fn visit(&mut self, schema: &Schema, visit: Visit<'_>) -> Option<()> {
        if visit.new.is_null() {
            return Some(());
        }
        schema.rules.iter().try_for_each(|rule| self.rule(rule, visit))?;
        for (key, new) in visit.new.fields() {
            let shape = visit.shape.visible_property(key).or(visit.shape.values());
            if let Some((inner, shape)) = schema.field(key).zip(shape) {
                let old = visit.old.and_then(|old| old.get(key));
                // The server converts the old object first, so it cannot tell whether these two changed.
                let is_type = self.path.is_root() && matches!(key.as_str(), "apiVersion" | "kind");
                self.child(key.into(), inner, Visit { shape, new, old, ratchet: visit.ratchet.filter(|_| !is_type) })?;
            }
        }
        let Some(shape) = schema.items.as_deref() else { return Some(()) };
        let old_items = visit.old.map(|old| OldItems::new(schema, old));
        visit.new.items().iter().enumerate().try_for_each(|(index, new)| {
            let old = old_items.as_ref().and_then(|items| items.of(new));
            self.child(index.into(), shape, Visit { shape, new, old, ..visit })
        })
    }

    fn child(&mut self, step: PathStep, schema: &Schema, visit: Visit<'_>) -> Option<()> {
        if schema.rules.is_empty() && !visit.new.is_container() {
            return Some(());
        }
        let ratchet = visit.ratchet.map(|outer| visit.old.map_or(outer, |old| Pair { schema, new: visit.new, old }));
        self.path.push(step);
        let going = self.visit(schema, Visit { ratchet, ..visit });
        self.path.pop();
        going
    }

    fn rule(&mut self, rule: &ValidationRule, visit: Visit<'_>) -> Option<()> {
        let Some(program) = rule.program(Part::Condition, visit.shape, self.server) else { return Some(()) };
        let old = visit.old.filter(|old| !old.is_null());
        if program.old_self() == OldSelf::Plain && old.is_none() {
            return Some(());
        }
        let input = Bindings { new: visit.new, old, shape: Some(visit.shape), server: self.server };
        match self.charge(rule, program.condition(input))? {
            Ok(true) => {}
            Ok(false) => {
                let mut error = self.violation(rule, input, visit.shape)?;
                if program.old_self() == OldSelf::Undeclared
                    && visit.ratchet.is_some_and(|pair| self.is_unchanged(pair))
                {
                    error.severity = Severity::Warning;
                    error = error.note("the server lets this through for as long as the value does not change");
                }
                self.diagnostics.push(error);
            }
            Err(_) if self.broken.iter().any(|field| field.starts_with(&self.path)) => {}
            Err(failure) => {
                let help = match &failure {
                    Failure::NoSuchKey(key) => Some(format!("the rule reads `{key}` without `has(…)`: set that field")),
                    _ => None,
                };
                let message = self.unchecked(rule, &failure);
                self.diagnostics.push(self.error(Code::RuleError, message, rule).maybe_help(help));
            }
        }
        Some(())
    }

    fn is_unchanged(&mut self, Pair { schema, new, old }: Pair<'_>) -> bool {
        *self.unchanged.entry(new).or_insert_with(|| schema.is_unchanged(new, old))
    }

    /// Takes an evaluation's cost from the budget, and passes its result on unless a limit was reached.
    fn charge<T>(&mut self, rule: &ValidationRule, evaluation: Evaluation<T>) -> Option<Result<T, Failure>> {
        let (code, reason) = match self.usage.add_evaluation(evaluation) {
            Err(failure @ Failure::WorkLimit) => (Code::Limit, failure),
            Err(failure) if failure.is_limit() => (Code::RuleCost, failure),
            result => return Some(result),
        };
        let message = self.unchecked(rule, reason);
        self.diagnostics.push(self.error(code, message, rule).help("use fewer or shorter items"));
        None
    }

    fn violation(&mut self, rule: &ValidationRule, input: Bindings<'_>, shape: &Schema) -> Option<Diagnostic> {
        // A message sees the plain `oldSelf` although it is compiled for the optional one, and so fails on it.
        let program =
            rule.program(Part::Message, shape, self.server).filter(|program| program.old_self() != OldSelf::Optional);
        let computed = match program.map(|program| program.text(input)) {
            Some(evaluation) => self.charge(rule, evaluation)?.unwrap_or_default(),
            None => Default::default(),
        };
        let is_usable = |text: &&str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        let below = field_path::resolve(rule.text("fieldPath"), shape).unwrap_or_default();
        let field = self.path.concat(&below);
        let message = match [computed.trim(), rule.text("message").trim()].into_iter().find(is_usable) {
            Some(text) if field.is_root() => text.to_owned(),
            Some(text) => format!("{field}: {text}"),
            None => format!("{} breaks {}", subject(&field), describe(rule)),
        };
        Some(self.error(Code::Rule, message, rule).field(field))
    }

    fn unchecked(&self, rule: &ValidationRule, reason: impl std::fmt::Display) -> String {
        format!("{} cannot be checked against {}: {reason}", subject(&self.path), describe(rule))
    }

    fn error(&self, code: Code, message: String, rule: &ValidationRule) -> Diagnostic {
        let error = Diagnostic::error(code, message).field(self.path.clone());
        match rule.node["rule"].span() {
            Some(span) => error.note(format!("the rule is at {}", span.written())),
            None => error,
        }
    }
}

fn subject(path: &Path) -> String {
    if path.is_root() { "the object".into() } else { path.to_string() }
}

fn describe(rule: &ValidationRule) -> String {
    match rule.text("message").trim() {
        "" => format!("the rule `{}`", rule.text("rule").split_whitespace().collect::<Vec<_>>().join(" ")),
        message => format!("the rule \"{message}\""),
    }
}
