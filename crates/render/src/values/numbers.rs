//! Handles unquoted scalars that YAML reads as something else, such as `1.10`, `0123` and `yes`: it keeps their text,
//! or warns that it changes.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, PathStep, Rewrite, SourceKind, Text, TextEdit};
use plimsoll_core::yaml::{Node, Value, scalar};

use super::{ValueShape, ValuesDialect};

pub fn check(
    node: &mut Node,
    shape: &ValueShape<'_>,
    path: &mut Path,
    dialect: ValuesDialect,
    warnings: &mut Diagnostics,
) {
    if !node.is_container() {
        return check_scalar(node, shape, path, dialect, warnings);
    }
    let mut descend = |step: PathStep, child: &mut Node| {
        let shape = shape.step(&step);
        path.push(step);
        check(child, &shape, path, dialect, warnings);
        path.pop();
    };
    match &mut node.value {
        Value::Map(map) => map.iter_mut().for_each(|(key, child)| descend(key.into(), child)),
        Value::List(items) => items.iter_mut().enumerate().for_each(|(index, item)| descend(index.into(), item)),
        _ => {}
    }
}

fn check_scalar(
    node: &mut Node,
    shape: &ValueShape<'_>,
    path: &Path,
    dialect: ValuesDialect,
    warnings: &mut Diagnostics,
) {
    match node.value {
        Value::Null | Value::String(_) => {}
        _ if shape.wants_text_for(node) => {
            node.value = Value::String(typed_text(node).unwrap_or_else(|| node.to_string().into()));
        }
        Value::Bool(_) => {}
        _ => warnings.extend(changed_number(node, path, dialect)),
    }
}

/// Unlike [`Node::as_typed`], this also finds the digits of an integer that became the nearest float.
fn typed_text(node: &Node) -> Option<Text> {
    let span = node.span().filter(|span| span.source().kind() != SourceKind::Decrypted)?;
    let read = Node::from(scalar::resolve(span.text()));
    (read == *node || (read.as_f64().is_some() && read.as_f64() == node.as_f64())).then(|| span.text().into())
}

fn changed_number(node: &mut Node, path: &Path, dialect: ValuesDialect) -> Option<Diagnostic> {
    let typed = typed_text(node)?;
    let printed = match node.value {
        Value::Float(number) if dialect == ValuesDialect::Native => format!("{number:?}"),
        _ => node.to_string(),
    };
    if printed == typed {
        return None;
    }
    let digits = typed.trim_start_matches('-');
    let is_integer = !digits.starts_with('0') && digits.bytes().all(|byte| byte.is_ascii_digit());
    let message = if dialect == ValuesDialect::Native && is_integer {
        node.value = Value::String(typed.clone());
        format!("{path} does not fit in a 64-bit integer, so it is kept as text")
    } else if is_integer {
        format!("{path} loses digits: as in Helm, a chart sees it as a 64-bit float")
    } else {
        format!("{path} is read as a number, which will not print as it was typed")
    };
    let is_flag = node.span().is_some_and(|span| span.source().kind() == SourceKind::Flag);
    let fix = if is_flag { "use --set-string" } else { "put it in quotes" };
    let retype = |title, text| Some(Rewrite::Characters { title, edit: TextEdit { span: node.span()?.clone(), text } });
    let ways =
        [retype("put the value in quotes", format!("\"{typed}\"")), retype("write it as it is read", printed.clone())];
    let ways = ways.into_iter().flatten().take(if is_integer { 1 } else { 2 }).map(Rewrite::guess);
    let mut warning = Diagnostic::warning(Code::ChangedNumber, message).at(node.span()).correct(ways);
    warning.sensitive = super::schema::names_a_secret(path);
    Some(match node.value {
        Value::String(_) => warning.help(format!("{fix} to say so")),
        _ if warning.sensitive => warning.help(format!("{fix} if it is text")),
        _ => warning.label(format!("read as {printed}")).help(format!("{fix} if it is text, or else write {printed}")),
    })
}
