//! Runs a package's `rules:`, which say what a webhook or a controller demands and the CRD does not.

use plimsoll_cel::CostUsage;
use plimsoll_core::diagnostic::{Code, Diagnostic, Path};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use crate::Rule;

/// `stored` is the object with its defaults. If some fields were `refused` already, a rule that cannot be evaluated is
/// not reported, since they are the likely cause.
pub fn check(object: &Object, stored: &Node, rules: &[Rule], refused: &[Path]) -> Vec<Diagnostic> {
    let (mut found, mut usage) = (Vec::new(), CostUsage::default());
    for rule in rules.iter().filter(|rule| object.is(&rule.group, &rule.kind)) {
        let broken = Diagnostic::new(rule.severity, Code::PackageRule, rule.message.as_str());
        let verdict = usage.add_evaluation(rule.rule.program.evaluate(stored));
        let broken = match &verdict {
            Ok(true) => continue,
            Ok(false) => broken,
            Err(failure) if failure.is_limit() => {
                Diagnostic::error(Code::Limit, format!("the rule \"{}\" cannot be checked: {failure}", rule.message))
            }
            Err(_) if !refused.is_empty() => continue,
            Err(_) if object.is_secret() => broken.note("the rule could not be evaluated"),
            Err(failure) => broken.note(format!("the rule could not be evaluated: {failure}")),
        };
        let broken = rule.span.iter().fold(broken, |broken, span| broken.note(format!("the rule is at {span}")));
        found.push(rule.field_path.iter().cloned().fold(broken, Diagnostic::field));
        if verdict.is_err_and(|failure| failure.is_limit()) {
            break;
        }
    }
    found
}
