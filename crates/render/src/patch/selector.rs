//! Selectors in the form that `kubectl -l` takes: `app=web,tier in (a, b),!canary`.

use plimsoll_core::diagnostic::Text;
use plimsoll_core::yaml::Node;

use super::scalar_text;

/// All of its requirements must hold, so the empty one selects everything.
#[derive(Default)]
pub struct LabelRequirements(Vec<(Text, Requirement)>);

enum Requirement {
    Exists,
    DoesNotExist,
    In(Vec<Text>),
    NotIn(Vec<Text>),
    GreaterThan(i64),
    LessThan(i64),
}

impl LabelRequirements {
    /// `None` if it is no selector.
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::default());
        }
        let mut is_in_set = false;
        let parts = text.split(|c: char| {
            is_in_set = c == '(' || (is_in_set && c != ')');
            c == ',' && !is_in_set
        });
        parts.map(|part| requirement(part.trim())).collect::<Option<_>>().map(Self)
    }

    pub fn matches(&self, labels: &Node) -> bool {
        self.0.iter().all(|(key, requirement)| {
            let value = scalar_text(&labels[key.as_str()]);
            let number = || value.as_ref()?.parse::<i64>().ok();
            let is_among = |values: &[Text]| value.as_ref().is_some_and(|value| values.contains(value));
            match requirement {
                Requirement::Exists => value.is_some(),
                Requirement::DoesNotExist => value.is_none(),
                Requirement::In(values) => is_among(values),
                Requirement::NotIn(values) => !is_among(values),
                Requirement::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
                Requirement::LessThan(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn requirement(text: &str) -> Option<(Text, Requirement)> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let word = |text: &str| text.trim().chars().all(is_in_word).then(|| Text::from(text.trim()));
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    if let Some(absent) = text.strip_prefix('!') {
        return Some((key(absent)?, Requirement::DoesNotExist));
    }
    let (name, rest) = text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()));
    let rest = rest.trim_start();
    let operator = ["==", "!=", "=", ">", "<", "notin", "in", ""].into_iter().find(|it| rest.starts_with(it))?;
    let operand = rest[operator.len()..].trim();
    let set = || operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(word).collect::<Option<Vec<_>>>();
    let requirement = match operator {
        "=" | "==" => Requirement::In(vec![word(operand)?]),
        "!=" => Requirement::NotIn(vec![word(operand)?]),
        ">" => Requirement::GreaterThan(operand.parse().ok()?),
        "<" => Requirement::LessThan(operand.parse().ok()?),
        "in" => Requirement::In(set()?),
        "notin" => Requirement::NotIn(set()?),
        _ => operand.is_empty().then_some(Requirement::Exists)?,
    };
    Some((key(name)?, requirement))
}
