//! What can be wrong with a value, and how to say it.

use plimsoll_core::diagnostic::{Code, Diagnostic, Path, PathStep, count};
use plimsoll_core::object::format::Format;
use plimsoll_core::yaml::Node;

use super::fix::{self, PrintableValue};
use super::{ListType, Schema, SchemaType};

#[derive(Debug)]
pub struct Fault<'a> {
    pub path: Path,
    /// The schema of the value; for a field that is missing or unknown, or an item that repeats, its parent's.
    pub schema: &'a Schema,
    pub problem: Problem<'a>,
}

#[derive(Debug)]
pub enum Problem<'a> {
    Unknown,
    Required,
    Type,
    Enum,
    Pattern,
    PatternTooCostly,
    Format,
    Range,
    /// Does not fit the integer type that it is read into.
    Overflow,
    Multiple,
    Size(Measure, usize),
    /// Holds the index of the earlier item.
    Repeats(usize),
    /// Holds the first fault of each branch of `anyOf` or `oneOf`.
    NoAlternative(Vec<Fault<'a>>),
    SeveralAlternatives,
    /// Matches `not`.
    Excluded,
}

#[derive(Clone, Copy, Debug)]
pub enum Measure {
    Characters,
    Items,
    Keys,
}

impl Measure {
    pub(super) fn limits(self, schema: &Schema) -> (Option<i64>, Option<i64>) {
        match self {
            Self::Characters => (schema.min_length, schema.max_length),
            Self::Items => (schema.min_items, schema.max_items),
            Self::Keys => (schema.min_properties, schema.max_properties),
        }
    }
}

/// Whether a diagnostic may quote the values of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuoteValues {
    Public,
    Secret,
}

impl Fault<'_> {
    /// The error, with its field and its position in `root`.
    pub fn describe(&self, root: &Node, values: QuoteValues) -> Diagnostic {
        let absent = Node::default();
        let node = root.at(&self.path).unwrap_or(&absent);
        let mut diagnostic = self.word(root, PrintableValue::new(node, self.schema, values), values);
        diagnostic.field.get_or_insert_with(|| self.path.clone());
        if diagnostic.span.is_none() { diagnostic.at(root.locate(&self.path)) } else { diagnostic }
    }

    fn word(&self, root: &Node, value: PrintableValue, values: QuoteValues) -> Diagnostic {
        let schema = self.schema;
        let field = if self.path.is_root() { "the value".to_owned() } else { self.path.to_string() };
        let error = |code, complaint: &str| Diagnostic::error(code, format!("{field} {complaint}"));
        let found = |diagnostic: Diagnostic| match value.quoted() {
            Some(text) => diagnostic.label(format!("found {text}")),
            None => diagnostic,
        };
        if matches!(self.problem, Problem::Type | Problem::Pattern | Problem::Format)
            && let Some(unitless) = fix::missing_unit(schema, &self.path, value)
        {
            return unitless;
        }
        match &self.problem {
            Problem::Unknown => error(Code::UnknownField, "is not a known field").at(key_span(root, &self.path)),
            Problem::Required => error(Code::Required, "is required").maybe_help(self.how_to_add()),
            Problem::Type => error(Code::Type, &format!("must be {}", expected_type(schema)))
                .label(format!("found {}", fix::type_of(value.node)))
                .advise(fix::for_type(schema, value)),
            Problem::Enum => found(error(Code::Enum, &format!("must be {}", one_of(&schema.allowed))))
                .advise(fix::for_enum(schema, value)),
            Problem::Pattern => {
                let pattern = schema.pattern.as_deref().unwrap_or_default();
                found(error(Code::Pattern, &format!("must match {pattern}"))).advise(fix::for_pattern(schema, value))
            }
            Problem::PatternTooCostly => {
                error(Code::Limit, "cannot be checked: the object's patterns take too many steps")
                    .help("use a shorter text, or lower the counts in the CRD's patterns")
            }
            Problem::Format => {
                let (expected, help) = expected_format(schema, root);
                found(error(Code::Format, &format!("must be {expected}")))
                    .maybe_help(help)
                    .advise(fix::for_quantity(schema, value))
            }
            Problem::Range => found(error(Code::Bounds, &format!("must be {}", range(schema)))),
            Problem::Overflow => found(error(Code::Bounds, "must fit in 32 bits")),
            Problem::Multiple => {
                let factor = schema.multiple_of.unwrap_or_default();
                let quirk = (factor < 1.0).then(|| "with a factor below 1, the server takes no whole number".into());
                found(error(Code::Bounds, &format!("must be a multiple of {factor}"))).maybe_help(quirk)
            }
            Problem::Size(measure, size) => {
                let limit = match measure.limits(schema) {
                    (_, Some(most)) if *size as i64 > most => ("at most", most),
                    (least, _) => ("at least", least.unwrap_or_default()),
                };
                let noun = match measure {
                    Measure::Characters => "character",
                    Measure::Items => "item",
                    Measure::Keys => "key",
                };
                let complaint = format!("must have {} {}", limit.0, count(limit.1.max(0) as usize, noun));
                error(Code::Bounds, &complaint).label(format!("it has {size}"))
            }
            Problem::Repeats(earlier) => {
                let earlier = self.path.parent().unwrap_or_default().join(*earlier);
                let complaint = match &schema.list_type {
                    ListType::Map(keys) => format!("has the same {} as {earlier}", keys.join(" and ")),
                    _ => format!("repeats {earlier}"),
                };
                error(Code::DuplicateItem, &complaint)
                    .related(root.locate(&earlier), "first here")
                    .help("keep one of them")
            }
            Problem::NoAlternative(failures) => {
                let missing =
                    |fault: &Fault| matches!(fault.problem, Problem::Required).then(|| fault.path.to_string());
                let unmatched = match failures.iter().map(missing).collect::<Option<Vec<_>>>() {
                    Some(names) => error(Code::Required, &format!("needs one of: {}", names.join(", "))),
                    None => failures.iter().fold(
                        error(Code::Alternatives, "fits none of its alternatives"),
                        |all, fault| {
                            let joint = if all.notes.is_empty() { "either" } else { "or" };
                            all.note(format!("{joint} {}", fault.describe(root, values).message))
                        },
                    ),
                };
                unmatched.field(failures.first().map_or(&self.path, |fault| &fault.path).clone())
            }
            Problem::SeveralAlternatives => {
                let set = schema.one_of.iter().flat_map(|branch| &branch.required);
                let set: Vec<_> = set.filter(|name| value.node.get(name).is_some()).map(AsRef::<str>::as_ref).collect();
                error(Code::Alternatives, "fits more than one of its alternatives")
                    .maybe_help((set.len() > 1).then(|| format!("set only one of: {}", set.join(", "))))
            }
            Problem::Excluded => match schema.not.as_deref() {
                Some(not) if !not.required.is_empty() => {
                    error(Code::Alternatives, &format!("must not set {}", not.required.join(" together with ")))
                }
                _ => found(error(Code::Alternatives, "has a value that its schema excludes")),
            },
        }
    }

    fn how_to_add(&self) -> Option<String> {
        let PathStep::Key(name) = self.path.steps().last()? else { return None };
        let Some(field) = self.schema.properties.get(name) else { return Some(format!("add `{name}`")) };
        let what = if field.allowed.is_empty() { expected_type(field).into() } else { one_of(&field.allowed) };
        Some(format!("add `{name}`: {what}"))
    }
}

pub(super) fn key_span<'n>(root: &'n Node, path: &Path) -> Option<&'n plimsoll_core::diagnostic::Span> {
    let PathStep::Key(key) = path.steps().last()? else { return None };
    root.at(&path.parent()?)?.key_span(key)
}

pub(super) fn expected_type(schema: &Schema) -> &'static str {
    match schema.ty {
        _ if schema.int_or_string => "an integer or a string",
        Some(SchemaType::Array) => "a list",
        Some(SchemaType::Boolean) => "true or false",
        Some(SchemaType::Integer) => "an integer",
        Some(SchemaType::Number) => "a number",
        Some(SchemaType::Object) => "a map",
        Some(SchemaType::String) => "a string",
        None if schema.format.is_some() => "a string",
        None => "any value",
    }
}

fn expected_format(schema: &Schema, root: &Node) -> (&'static str, Option<String>) {
    let is_secret = root["kind"].as_str() == Some("Secret");
    match schema.format.as_deref().unwrap_or_default() {
        "bytes" => {
            ("base64", is_secret.then(|| "encode it, or move it to `stringData`, which takes plain text".into()))
        }
        "int32" => ("an integer that fits in 32 bits", None),
        "quantity" => ("a quantity such as 500m or 2Gi", None),
        "time" => ("a time such as 2025-03-04T05:06:07Z", None),
        name => (Format::named(name).map_or("well formed", |format| format.expected), None),
    }
}

fn one_of(allowed: &[Node]) -> String {
    const LISTED: usize = 20;
    let word =
        |node: &Node| node.as_str().filter(|text| !text.is_empty()).map_or_else(|| node.to_string(), str::to_owned);
    let words: Vec<_> = allowed.iter().take(LISTED).map(word).collect();
    match allowed.len() {
        1 => words.concat(),
        ..=LISTED => format!("one of {}", words.join(", ")),
        all => format!("one of {} and {} more", words.join(", "), all - LISTED),
    }
}

fn range(schema: &Schema) -> String {
    let sides = [(schema.minimum, "at least", "above"), (schema.maximum, "at most", "below")];
    let words = sides.into_iter().filter_map(|(bound, inclusive, exclusive)| {
        bound.map(|bound| format!("{} {}", if bound.exclusive { exclusive } else { inclusive }, bound.value))
    });
    words.collect::<Vec<_>>().join(" and ")
}
