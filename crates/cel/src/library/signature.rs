//! Reads the signatures in the tables of functions: `size(list<A>) int`, `string:trim() string`.
//!
//! `A` and `B` stand for any type. `int|uint` at the end, after `for`, repeats the row with each as `T`.

use super::{Overload, Row};
use crate::syntax::CallStyle;
use crate::types::{CelType, ScalarType};

/// The name and the overloads that a row declares; none if it is malformed, which a test rules out.
pub fn overloads(row: &Row, since: u32) -> Vec<(&'static str, Overload)> {
    let &Row(signature, formula, run) = row;
    let (text, choices) = signature.split_once(" for ").unwrap_or((signature, "dyn"));
    let overload = |choice| {
        let (head, rest) = text.split_once('(')?;
        let (parameters, result) = rest.split_once(") ")?;
        let (receiver, name) = head.split_once(':').map_or((None, head), |(receiver, name)| (Some(receiver), name));
        let written = receiver.into_iter().chain(parameters.split(", ").filter(|parameter| !parameter.is_empty()));
        let parameters = written.map(|parameter| read_type(parameter, choice)).collect::<Option<_>>()?;
        let style = if receiver.is_some() { CallStyle::Method } else { CallStyle::Function };
        Some((name, Overload { signature, style, parameters, result: read_type(result, choice)?, since, formula, run }))
    };
    choices.split('|').map(overload).collect::<Option<_>>().unwrap_or_default()
}

fn read_type(text: &str, choice: &str) -> Option<CelType<'static>> {
    Some(match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
        Some(("list", item)) => read_type(item, choice)?.list(),
        Some(("optional", inner)) => read_type(inner, choice)?.optional(),
        Some((_, entry)) => {
            let (key, value) = entry.split_once(',')?;
            CelType::map(read_type(key, choice)?, read_type(value, choice)?)
        }
        None => match text {
            "A" => CelType::Variable(0),
            "B" => CelType::Variable(1),
            "T" => read_type(choice, "")?,
            "dyn" => CelType::Dyn,
            _ => CelType::Simple(ScalarType::parse(text)?),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::super::LIBRARIES;

    #[test]
    fn every_signature_is_well_formed() {
        for row in LIBRARIES.iter().flat_map(|(_, rows)| *rows) {
            assert!(!super::overloads(row, 25).is_empty(), "{}", row.0);
        }
    }
}
