//! The vocabulary of the rules. An absent field passes all of them, except those that require it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::RangeInclusive;

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, count};
use plimsoll_core::object::Naming;
use plimsoll_core::yaml::Node;

use super::Field;
use super::spelling::{PORT_NAME, Spelling};
use crate::schema::{Fault, Problem, Schema};

impl<'a> Field<'a> {
    pub fn required(self) -> Self {
        self.required_when(true, "")
    }

    /// `when` goes on from "is required".
    pub fn required_when(self, condition: bool, when: &str) -> Self {
        if condition && (!self.is_set() || self.is("")) {
            let error = self.error(Code::Required, format!("is required {when}").trim_end());
            self.report(error.help(format!("give `{}` a value that is not empty", self.name())));
        }
        self
    }

    /// Each of these fields is required, if this one is set.
    pub fn requires(self, keys: &[&str]) -> Self {
        self.if_set(|_| keys.iter().for_each(|key| _ = self.at(key).required()))
    }

    /// `when` goes on from "is not allowed".
    pub fn forbidden(self, when: &str) -> Self {
        self.if_set(|_| {
            self.report(self.error(Code::ConflictingFields, format_args!("is not allowed {when}")).help("remove it"));
        })
    }

    /// This field may be set only if `other` meets a condition, which `what` words: "to be true".
    pub fn needs(self, other: Self, condition: bool, what: impl Display) -> Self {
        if self.is_set() && !condition && other.is_readable() {
            let error = self.error(Code::ConflictingFields, format_args!("needs `{}` {what}", other.name()));
            self.report_with(other, error.help(format!("set `{}` to fit, or remove `{}`", other.name(), self.name())));
        }
        self
    }

    /// This field may be set only if `other` has one of these values.
    pub fn only_with(self, other: Self, values: &[&str]) -> Self {
        self.if_set(|_| self.needs(other, other.is_any(values), format_args!("to be {}", values.join(" or "))))
    }

    /// This field is set if, and only if, `other` has this value.
    pub fn set_exactly_with(self, other: Self, value: &str) -> Self {
        if other.is(value) && !self.is_set() {
            let error = self.error(Code::Required, format_args!("is required when `{}` is {value}", other.name()));
            self.report_with(other, error.help(format!("add `{}`", self.name())));
        }
        self.only_with(other, &[value])
    }

    pub fn excludes(self, other: Self) -> Self {
        if self.is_set() && other.is_set() {
            let error = self.error(Code::ConflictingFields, format_args!("cannot be set with `{}`", other.name()));
            self.report_with(other, error.help("remove one of them; in a chart's values, set it to null"));
        }
        self
    }

    pub fn at_most_one_of(self, keys: &[&str]) -> Self {
        let mut set = self.node.fields().filter(|(key, _)| keys.contains(&key.as_str()));
        if let Some(((first, _), (second, _))) = set.next().zip(set.next()) {
            self.key(second).excludes(self.key(first));
        }
        self
    }

    pub fn at_least_one_of(self, keys: &[&str]) -> Self {
        if self.is_set() && keys.iter().all(|key| self.node[*key].is_null()) {
            let error = self.error(Code::Required, format_args!("needs one of: {}", keys.join(", ")));
            self.report(error.help("add one of them"));
        }
        self
    }

    pub fn exactly_one_of(self, keys: &[&str]) -> Self {
        self.at_least_one_of(keys).at_most_one_of(keys)
    }

    /// For choices that the published schema does not list, or narrower ones than it does.
    pub fn one_of(self, values: &[&str]) -> Self {
        if self.is_set() && !self.is_any(values) {
            let schema = Schema { allowed: values.iter().copied().map(Node::from).collect(), ..Schema::default() };
            let fault = Fault { path: self.path(), schema: &schema, problem: Problem::Enum };
            self.report(fault.describe(self.object().node, self.values()));
        }
        self
    }

    pub fn within(self, range: RangeInclusive<i64>) -> Self {
        if self.integer().is_some_and(|number| !range.contains(&number)) {
            self.report(match range.into_inner() {
                (least, i64::MAX) => self.invalid(Code::Bounds, format_args!("must be at least {least}")),
                (least, most) if least == most => self.invalid(Code::Bounds, format_args!("must be {least}")),
                (least, most) => self.invalid(Code::Bounds, format_args!("must be from {least} to {most}")),
            });
        }
        self
    }

    pub fn at_least(self, least: i64) -> Self {
        self.within(least..=i64::MAX)
    }

    /// For a number or a quantity.
    pub fn not_negative(self) -> Self {
        if self.quantity().is_some_and(|amount| amount.signum() < 0) {
            self.report(self.invalid(Code::Bounds, "must not be negative"));
        }
        self
    }

    pub fn positive(self) -> Self {
        if self.quantity().is_some_and(|amount| amount.signum() <= 0) {
            self.report(self.invalid(Code::Bounds, "must be above zero"));
        }
        self
    }

    /// `what` names the other number or quantity: "the limit".
    pub fn not_above(self, other: Self, what: &str) -> Self {
        if self.quantity().zip(other.quantity()).is_some_and(|(own, most)| own > most) {
            let complaint = format!("is {}, which is above {what} of {}", self.shown(), other.shown());
            let help = match other.node.span().is_some() && other.is("0") {
                true => format!("raise {what}, or remove its key: the server reads a null here as 0"),
                false => format!("lower it, or raise {what}"),
            };
            self.report_with(other, self.error(Code::ConflictingFields, complaint).help(help));
        }
        self
    }

    pub fn max_items(self, most: usize) -> Self {
        if self.count() > most {
            let error = self.error(Code::Bounds, format_args!("must have at most {}", count(most, "item")));
            self.report(error.label(format!("it has {}", self.count())));
        }
        self
    }

    pub fn max_length(self, most: usize) -> Self {
        if self.text().len() > most {
            let error = self.error(Code::Bounds, format_args!("must have at most {most} characters"));
            self.report(error.label(format!("it has {}", self.text().len())).help("shorten it"));
        }
        self
    }

    pub fn port(self) -> Self {
        self.within(1..=65535)
    }

    pub fn port_or_name(self) -> Self {
        if self.text().parse::<u16>().is_ok() {
            self.refuse(Code::Format, "is a number in quotes, which is read as a port's name", "remove the quotes");
        }
        self.port().spelt(PORT_NAME)
    }

    /// A number that is not negative, or a percentage. Returns the number or the percentage.
    pub fn count_or_percentage(self, most_percent: u64) -> Option<u64> {
        let Some(text) = self.node.as_str() else { return self.at_least(0).integer()?.try_into().ok() };
        let digits = text.strip_suffix('%').filter(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()));
        let percent = digits.map(|digits| digits.parse().unwrap_or(u64::MAX));
        match percent {
            None => self.refuse(Code::Format, "must be a number or a percentage", "write 1 or 25%, without quotes"),
            Some(percent) if percent > most_percent => {
                self.report(self.invalid(Code::Bounds, format_args!("must be at most {most_percent}%")));
            }
            Some(_) => {}
        }
        percent
    }

    pub fn named(self, naming: Naming) -> Self {
        self.node.as_str().into_iter().for_each(|text| self.named_in_part(naming, text));
        self
    }

    /// Checks `text`, which is this field's value without a prefix or a suffix that is allowed.
    pub fn named_in_part(self, naming: Naming, text: &str) {
        if !naming.accepts(text) {
            let quoted = self.quoted();
            naming.refuse(self.path(), text).into_iter().for_each(|mut error| {
                error.help = error.help.take().filter(|_| quoted.is_some() && text == self.text());
                error.label = quoted.as_ref().map(|text| format!("found {text}"));
                self.report(error);
            });
        }
    }

    pub fn spelt(self, spelling: Spelling) -> Self {
        if self.node.as_str().is_some_and(|text| !(spelling.accepts)(text)) {
            self.report(self.invalid(Code::Format, format_args!("must be {}", spelling.expected)));
        }
        self
    }

    /// Reports the key of this map's entry `key`. `complaint` goes on from "the key `a` in spec.b".
    pub fn refuse_key(self, key: &str, complaint: impl Display, help: Option<Advice>) {
        let error = Diagnostic::error(Code::InvalidName, format!("the key `{key}` in {} {complaint}", self.path()));
        self.key(key).report(error.at(self.node.key_span(key)).advise(help));
    }

    /// The value is one of `names`, which are those of the `what`s of this object.
    pub fn refers_to<T>(self, names: &HashMap<&str, T>, what: &str, help: &str) -> Self {
        if self.node.as_str().is_some_and(|name| !names.contains_key(name)) {
            let mut sorted = Vec::from_iter(names.keys().copied().take(100));
            sorted.sort_unstable();
            let error = self.invalid(Code::UnknownReference, format_args!("names a {what} that does not exist"));
            self.report(error.help(help).suggest(self.text(), sorted));
        }
        self
    }

    /// No two items of this list of strings are equal.
    pub fn unique_items(self) -> Self {
        unique(self.items());
        self
    }

    /// A `*` in this list must be its only item.
    pub fn wildcard_alone(self) -> Self {
        if self.count() > 1 && self.items().any(|item| item.is("*")) {
            let error = self.error(Code::ConflictingFields, "has other items beside `*`");
            self.report(error.help("keep only `*`, or list the items without it"));
        }
        self
    }
}

/// No two of these strings are equal.
pub fn unique<'a>(fields: impl Iterator<Item = Field<'a>>) {
    unique_by(fields.filter(|field| field.node.as_str().is_some()).map(|field| (field, field.text())));
}

/// No two of these fields have the same key.
pub fn unique_by<'a, K: Hash + Eq>(fields: impl Iterator<Item = (Field<'a>, K)>) {
    let mut seen = HashMap::new();
    for (field, key) in fields {
        match seen.entry(key) {
            Entry::Vacant(slot) => _ = slot.insert(field),
            Entry::Occupied(first) => {
                let error = field.invalid(Code::DuplicateItem, format_args!("repeats {}", first.get().path()));
                field.report_with(*first.get(), error.help("change or remove one of them"));
            }
        }
    }
}
