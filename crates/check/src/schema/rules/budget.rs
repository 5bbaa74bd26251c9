//! The limits on what a CRD's rules may be estimated to cost.

use plimsoll_core::diagnostic::{Code, Diagnostic};
use plimsoll_core::object::KubeVersion;

use super::Part;
use super::lint::Expression;

const EXPRESSION_LIMIT: u64 = 10_000_000;
const SCHEMA_LIMIT: u64 = 100_000_000;
const SHOWN_CONTRIBUTORS: usize = 4;
const UNKNOWN_SIZE: &str = "the server knows no size for what `string(…)` or `orValue` gives, or for the items of \
    `split` or `map`: use the field itself, and build a message with `format`";

/// What `server` refuses: each expression that is over its limit, or else their sum.
pub fn cost_errors(expressions: &[Expression<'_>], server: KubeVersion) -> Vec<Diagnostic> {
    let mut costs: Vec<_> = expressions.iter().map(|expression| (cost(expression, server), expression)).collect();
    let total = costs.iter().fold(0, |total: u64, (cost, _)| total.saturating_add(*cost));
    let over = costs.iter().filter(|(cost, _)| *cost > EXPRESSION_LIMIT);
    let errors: Vec<_> = over.map(|(cost, expression)| cost_exceeded(expression, *cost, server)).collect();
    if !errors.is_empty() || total <= SCHEMA_LIMIT {
        return errors;
    }
    costs.sort_by_key(|(cost, _)| std::cmp::Reverse(*cost));
    let message = format!("the estimated cost of all rules of the schema is {total}, over the limit of {SCHEMA_LIMIT}");
    let mut costliest =
        costs.into_iter().take(SHOWN_CONTRIBUTORS).map(|(cost, expression)| (format!("costs {cost}"), expression));
    let first = costliest.next().map(|(label, expression)| {
        expression.locate_error(Diagnostic::error(Code::CelCost, message).label(label).help(help(expression)))
    });
    first
        .map(|error| costliest.fold(error, |error, (label, other)| error.related(other.node().span(), label)))
        .into_iter()
        .collect()
}

/// A message is charged once, however many values its rule applies to.
fn cost(expression: &Expression<'_>, server: KubeVersion) -> u64 {
    let cardinality = if expression.part == Part::Condition { expression.cardinality } else { 1 };
    expression.checked.estimated_cost(server).saturating_mul(cardinality)
}

fn cost_exceeded(expression: &Expression<'_>, cost: u64, server: KubeVersion) -> Diagnostic {
    // An unknown size is the largest number, and stays enormous when a tenth of it is taken.
    let is_unbounded = expression.checked.estimated_cost(server) >= u64::MAX / 100;
    let what = expression.part.key();
    let (amount, help) = if is_unbounded {
        ("is unbounded, and so".into(), UNKNOWN_SIZE.into())
    } else {
        (format!("is {cost},"), help(expression))
    };
    let message = format!("the estimated cost of the {what} {amount} over the limit of {EXPRESSION_LIMIT}");
    let error = Diagnostic::error(Code::CelCost, message).help(help);
    let repeats = expression.part == Part::Condition && expression.cardinality > 1;
    expression.locate_error(if repeats {
        error.label(format!("counted for {} values", expression.cardinality))
    } else {
        error
    })
}

fn help(expression: &Expression<'_>) -> String {
    let around = expression.unbounded_parent.as_ref().map(|parent| format!("limit the size of {parent}, and "));
    let around = around.unwrap_or_default();
    format!("{around}set maxItems, maxProperties and maxLength on what the rule reads, or lower them")
}
