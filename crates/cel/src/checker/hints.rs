//! Writes the message for each type error, with the fix where there is one.

use std::ops::Range;

use plimsoll_core::diagnostic::{Text, did_you_mean};

use crate::escape::{escape, unescape};
use crate::syntax::{CallExpr, CallStyle, Expr, Select};
use crate::types::{CelType, ScalarType, ShapeRef};
use crate::{CompileError, RequiredFeature};

const UNWRAP: &str = "take the value out of the optional with `.orValue(default)` or `.value()`";

pub fn untyped_self(expr: &Expr) -> CompileError {
    CompileError::typing(&expr.range, "a rule cannot be set on a field that has no type")
        .help("give the field, and any items or values in it, a `type`".to_owned())
}

pub fn wrong_output(expr: &Expr, found: &CelType<'_>, wanted: &CelType<'_>) -> CompileError {
    let help = match found {
        CelType::Optional(_) => Some(UNWRAP.to_owned()),
        _ if *wanted == CelType::STRING => Some("convert it with `string(…)`".to_owned()),
        CelType::Dyn => Some("compare it with `== true`".to_owned()),
        _ => None,
    };
    CompileError::typing(&expr.range, format!("the expression must give a {wanted}, but gives {found}")).help(help)
}

pub fn mismatch(expr: &Expr, found: &CelType<'_>, wanted: &CelType<'_>) -> CompileError {
    CompileError::typing(&expr.range, format!("expected {wanted}, found {found}"))
        .help(matches!(found, CelType::Optional(_)).then(|| UNWRAP.to_owned()))
}

pub fn undeclared(name: &str, range: &Range<usize>, scope: &[(Text, CelType<'_>)]) -> CompileError {
    let is_property = matches!(scope.first(), Some((_, CelType::Object(this))) if this.0.property(name).is_some());
    let help = match name {
        _ if is_property => Some(format!("write `self.{name}`")),
        "self" => Some("write `object`".to_owned()),
        "object" | "this" => Some("write `self`".to_owned()),
        "math" => Some("Kubernetes does not have CEL's math library; lists have `min()` and `max()`".to_owned()),
        _ => did_you_mean(name, scope.iter().map(|(known, _)| known.as_str())),
    };
    CompileError::typing(range, format!("undeclared name `{name}`")).help(help)
}

pub fn no_fields(select: &Select, operand: &CelType<'_>) -> CompileError {
    let help = match operand {
        _ if ["size", "length"].contains(&select.field.as_str()) => Some("write `.size()`".to_owned()),
        CelType::List(_) => Some(format!("to reach each item, write `.all(x, x.{} …)`", select.field)),
        _ => None,
    };
    CompileError::typing(&select.field_range, format!("{operand} has no fields, so no `{}`", select.field)).help(help)
}

pub fn undefined_field(select: &Select, object: ShapeRef<'_>) -> CompileError {
    let (field, properties) = (select.field.as_str(), object.property_names());
    let dashed = properties.iter().find(|name| name.split_once('-').is_some_and(|(first, _)| first == field));
    let help = if object.property(&unescape(field)).is_some_and(|property| !property.is_typed()) {
        Some("rules see only fields that have a `type`".to_owned())
    } else if let Some(identifier) =
        dashed.or(properties.iter().find(|name| **name == field)).and_then(|name| escape(name))
    {
        Some(format!("write `{identifier}`"))
    } else if properties == ["generateName", "name"] {
        Some("rules see only `name` and `generateName` of an object's metadata".to_owned())
    } else {
        let identifiers: Vec<_> = properties.into_iter().filter_map(escape).collect();
        did_you_mean(field, identifiers.iter().map(String::as_str))
    };
    CompileError::typing(&select.field_range, format!("undefined field `{field}`")).help(help)
}

pub fn not_iterable(range: &Expr, found: &CelType<'_>) -> CompileError {
    let message = format!("only a list or a map can be looped over, not {found}");
    CompileError { message, ..mismatch(range, found, &CelType::Dyn.list()) }
}

pub fn no_overload(call: &CallExpr, arguments: &[CelType<'_>]) -> CompileError {
    let help = match arguments {
        _ if arguments.iter().any(|ty| matches!(ty, CelType::Optional(_))) => Some(UNWRAP.to_owned()),
        [_, CelType::Simple(ScalarType::Null)] => {
            Some("a null field counts as absent: test it with `has(…)`".to_owned())
        }
        [CelType::Object(_), CelType::Object(_)] => {
            Some("objects at different places in a schema have different types: compare their fields".to_owned())
        }
        [CelType::Simple(first), CelType::Simple(second)] if is_operator(call) && first != second => {
            let rank = |ty: &&ScalarType| {
                [ScalarType::Duration, ScalarType::Timestamp, ScalarType::String, ScalarType::Double, ScalarType::Int]
                    .iter()
                    .position(|known| known == *ty)
            };
            let target = [first, second].into_iter().filter(|ty| rank(ty).is_some()).min_by_key(rank);
            target.map(|target| format!("convert one side, for example with `{}(…)`", target.name()))
        }
        _ if is_operator(call) => None,
        _ => {
            let mut signatures: Vec<_> = call.function.overloads.iter().map(|overload| overload.signature).collect();
            signatures.dedup();
            Some(format!("it is declared as {}", signatures.join("; ").replace(':', ".")))
        }
    };
    CompileError::typing(&call.name_range, format!("there is no {}", describe(call, arguments))).help(help)
}

pub fn newer_overload(call: &CallExpr, arguments: &[CelType<'_>], since: u32) -> RequiredFeature {
    let compares_numbers = is_operator(call) && call.function.name.starts_with(['<', '>']);
    let fix = compares_numbers.then(|| "convert one side with `double(…)`".to_owned());
    RequiredFeature { fix, ..RequiredFeature::new(since, describe(call, arguments), call.name_range.clone()) }
}

fn is_operator(call: &CallExpr) -> bool {
    call.function.name == "in" || !call.function.name.starts_with(char::is_alphabetic)
}

/// The call with types in place of its arguments.
fn describe(call: &CallExpr, arguments: &[CelType<'_>]) -> String {
    let name = call.function.name;
    let list = |types: &[CelType<'_>]| types.iter().map(CelType::to_string).collect::<Vec<_>>().join(", ");
    match arguments {
        [container, index] if name.starts_with('[') => format!("`{container}[{index}]`"),
        [left, right] if is_operator(call) => format!("`{left} {name} {right}`"),
        [receiver, rest @ ..] if call.style == CallStyle::Method => format!("`{receiver}.{name}({})`", list(rest)),
        _ => format!("`{name}({})`", list(arguments)),
    }
}
