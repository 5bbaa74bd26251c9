//! Writes the message for each failure of a values schema at the line that caused it.

use boon::{ErrorKind, InstanceToken, ValidationError};
use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Path, PathStep, Rewrite, SourceKind, count};
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Node, Value};

use crate::values::{ValueShape, ValuesSchema};

/// Whether a key's name says that its value should not be shown.
pub fn names_a_secret(path: &Path) -> bool {
    let Some(key) = path.last_key() else { return false };
    let key = key.to_lowercase();
    ["password", "passwd", "secret", "token", "key", "pin"].iter().any(|word| key.ends_with(word))
}

pub struct ErrorLocator<'a> {
    pub schema: &'a ValuesSchema,
    pub values: &'a Node,
    pub prefix: &'a Path,
    pub diagnostics: &'a mut Diagnostics,
}

impl ErrorLocator<'_> {
    pub fn explain(&mut self, error: &ValidationError<'_, '_>) {
        let path = location(error);
        let shape = ValueShape::of(Some(self.schema)).at(&path);
        match &error.kind {
            ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf => {
                error.causes.iter().for_each(|cause| self.explain(cause));
            }
            ErrorKind::AnyOf | ErrorKind::OneOf(None) => self.alternatives(error, &path, &shape),
            ErrorKind::AdditionalProperties { got } => {
                for key in got {
                    let unknown =
                        self.error(Code::UnknownValue, &path.join(key.as_ref()), "is not a value of this package");
                    let span = self.values.at(&path).and_then(|map| map.key_span(key));
                    self.diagnostics.push(unknown.at(span).suggest(key, shape.keys()));
                }
            }
            ErrorKind::Required { want } => {
                for path in want.iter().map(|key| path.join(*key)) {
                    let help = format!("set it in a values file, or with --set {}=…", self.name(&path));
                    let mut missing = self.error(Code::MissingValue, &path, "is required").help(help);
                    missing.notes.extend(ValueShape::of(Some(self.schema)).at(&path).summary().map(String::from));
                    self.diagnostics.push(missing);
                }
            }
            kind => {
                let authored = shape.text("patternErrorMessage").filter(|_| matches!(kind, ErrorKind::Pattern { .. }));
                let help = authored.map(Advice::from).or_else(|| fix(kind, self.values.at(&path)?, &path));
                self.invalid(&path, &shape, &requirement(kind), help);
            }
        }
    }

    /// If the value has the type of just one alternative, that is the one the user meant.
    fn alternatives(&mut self, error: &ValidationError<'_, '_>, path: &Path, shape: &ValueShape<'_>) {
        fn innermost<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> &'e ValidationError<'s, 'v> {
            match (&error.kind, error.causes.first()) {
                (ErrorKind::Group | ErrorKind::Reference { .. } | ErrorKind::AllOf, Some(cause)) => innermost(cause),
                _ => error,
            }
        }
        let is_near = |cause: &&ValidationError<'_, '_>| {
            !matches!(innermost(cause).kind, ErrorKind::Type { .. }) || location(innermost(cause)) != *path
        };
        if let [meant] = error.causes.iter().filter(is_near).collect::<Vec<_>>()[..] {
            return self.explain(meant);
        }
        let described = error.causes.iter().map(innermost).map(|cause| match location(cause) {
            inner if inner == *path => requirement(&cause.kind),
            inner => format!("{} {}", self.name(&inner), requirement(&cause.kind)),
        });
        self.invalid(path, shape, &described.collect::<Vec<_>>().join(", or "), None);
    }

    fn invalid(&mut self, path: &Path, shape: &ValueShape<'_>, requirement: &str, advice: Option<Advice>) {
        let error = self.error(Code::InvalidValue, path, requirement);
        let error = error.maybe_help(shape.summary().map(String::from)).advise(advice);
        self.diagnostics.push(error.maybe_help(shape.text("errorMessage").map(String::from)));
    }

    fn error(&self, code: Code, path: &Path, complaint: &str) -> Diagnostic {
        let mut error = Diagnostic::error(code, format!("{} {complaint}", self.name(path)))
            .at(self.values.locate(path))
            .field(self.prefix.concat(path));
        error.sensitive = names_a_secret(path);
        error
    }

    fn name(&self, path: &Path) -> String {
        let whole = self.prefix.concat(path);
        if whole.is_root() { "the values".into() } else { whole.to_string() }
    }
}

pub fn location(error: &ValidationError<'_, '_>) -> Path {
    let step = |token: &InstanceToken<'_>| match token {
        InstanceToken::Prop(key) => PathStep::from(key.as_ref()),
        InstanceToken::Item(index) => PathStep::from(*index),
    };
    error.instance_location.tokens.iter().map(step).collect()
}

/// What the schema asks for. It never quotes the value, which may be a secret.
pub fn requirement(kind: &ErrorKind<'_, '_>) -> String {
    fn list<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
        items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
    }
    match kind {
        ErrorKind::Type { got, want } => format!("must be of type {}, not {got}", list(want.iter(), " or ")),
        ErrorKind::Enum { want } => format!("must be one of {}", list(*want, ", ")),
        ErrorKind::Const { want } => format!("must be {want}"),
        ErrorKind::Format { want, .. } => format!("must be a valid {want}"),
        ErrorKind::Pattern { want, .. } => format!("must match {want}"),
        ErrorKind::Required { want } => format!("must set {}", list(want, " and ")),
        ErrorKind::Dependency { prop, missing } | ErrorKind::DependentRequired { prop, missing } => {
            format!("sets {prop}, so it must also set {}", list(missing, " and "))
        }
        ErrorKind::Minimum { want, .. } => format!("must be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("must be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("must be more than {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("must be less than {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("must be a multiple of {want}"),
        ErrorKind::MinLength { want, .. } => format!("must have at least {}", count(*want, "character")),
        ErrorKind::MaxLength { want, .. } => format!("must have at most {}", count(*want, "character")),
        ErrorKind::MinItems { want, .. } => format!("must have at least {}", count(*want, "item")),
        ErrorKind::MaxItems { want, .. } => format!("must have at most {}", count(*want, "item")),
        ErrorKind::MinProperties { want, .. } => format!("must have at least {}", count(*want, "key")),
        ErrorKind::MaxProperties { want, .. } => format!("must have at most {}", count(*want, "key")),
        ErrorKind::UniqueItems { got: [first, second] } => format!("has the same item at {first} and at {second}"),
        ErrorKind::PropertyName { prop } => format!("cannot have a key named `{prop}`"),
        ErrorKind::OneOf(Some(_)) => "matches several alternatives of the schema, which allows only one".into(),
        ErrorKind::FalseSchema | ErrorKind::Not => "is not allowed by the schema".into(),
        ErrorKind::RefCycle { .. } => "cannot be checked, since a `$ref` of the schema leads back to itself".into(),
        other => format!("does not match the schema: {other}"),
    }
}

fn fix(kind: &ErrorKind<'_, '_>, node: &Node, path: &Path) -> Option<Advice> {
    let from_flag = node.span().is_some_and(|span| span.source().kind() == SourceKind::Flag);
    match (kind, &node.value) {
        (ErrorKind::Enum { want }, Value::String(text)) => {
            Advice::spelling_as(text, want.iter().filter_map(|v| v.as_str()), |meant| Rewrite::value(node, meant))
        }
        (ErrorKind::Type { want, .. }, Value::Bool(_) | Value::Int(_) | Value::Float(_)) => {
            let help = match node.as_typed().filter(|_| !names_a_secret(path)) {
                _ if from_flag => "use --set-string".into(),
                Some(typed) => format!("write \"{typed}\""),
                None => "put it in quotes".into(),
            };
            want.contains(boon::Type::String).then(|| Advice::new(help, [Rewrite::quote(node).sure()]))
        }
        (ErrorKind::Type { want, .. }, Value::String(text)) => {
            let unquoted = Node::from(yaml::scalar::typed(text)?);
            let fits = |wanted: boon::Type| {
                wanted.to_string() == unquoted.type_name()
                    || (wanted == boon::Type::Number && unquoted.as_f64().is_some())
            };
            let is_octal = text.len() > 1 && text.starts_with('0') && unquoted.as_i64().is_some();
            let help = if from_flag { "use --set-json" } else { "remove the quotes" };
            want.iter()
                .any(fits)
                .then(|| Advice::new(help, [Rewrite::value(node, unquoted.clone()).sure_if(!is_octal)]))
        }
        _ => None,
    }
}
