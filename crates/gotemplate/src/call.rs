//! Functions and methods: their signatures, and what one sees while it runs.

use std::cell::OnceCell;
use std::rc::Rc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

use super::exec::CallSite;
use super::output::Volatile;
use super::types::GoType;
use super::{Engine, GoList, GoMap, GoValue, Str, format, types};

pub struct Function {
    pub name: &'static str,
    pub(super) params: &'static [Param],
    /// The type of any further arguments.
    pub(super) rest: Option<Param>,
    pub(super) run: fn(&Call) -> Result<GoValue>,
}

impl Function {
    pub const fn new(name: &'static str, params: &'static [Param], run: fn(&Call) -> Result<GoValue>) -> Self {
        Self { name, params, rest: None, run }
    }

    pub const fn variadic(
        name: &'static str,
        params: &'static [Param],
        rest: Param,
        run: fn(&Call) -> Result<GoValue>,
    ) -> Self {
        Self { name, params, rest: Some(rest), run }
    }
}

/// A parameter's Go type. Only constants are converted to it; any other argument must have it already.
#[derive(Clone, Copy)]
pub enum Param {
    Any,
    Bool,
    Int,
    Float,
    Str,
    /// `[]interface {}`
    List,
    /// `map[string]interface {}`, under any name.
    Map,
    /// An integer type other than `int`.
    Integer(&'static GoType),
    Struct(&'static GoType),
}

impl Param {
    pub(super) fn accept_constant(self, constant: &GoValue) -> Option<GoValue> {
        let whole = || match constant {
            GoValue::Int(value, _) => Some(*value),
            GoValue::Float(value) => plimsoll_core::yaml::scalar::whole(*value),
            _ => None,
        };
        match (self, constant) {
            (Self::Int, _) => whole().map(GoValue::int),
            (Self::Integer(ty), _) => {
                whole().filter(|value| *value >= 0 || !ty.name.starts_with('u')).map(|value| GoValue::Int(value, ty))
            }
            (Self::Float, GoValue::Int(value, _)) => Some(GoValue::Float(*value as f64)),
            _ => self.accept(constant.clone()).ok(),
        }
    }

    /// Gives back a value that does not fit.
    pub(super) fn accept(self, value: GoValue) -> Result<GoValue, GoValue> {
        match (self, &value) {
            (Self::Any, GoValue::Missing) => Ok(GoValue::Nil),
            (Self::List, GoValue::Missing) => Ok(GoList::nil(&types::LIST).into()),
            (Self::Map, GoValue::Missing) => Ok(GoMap::nil(&types::MAP).into()),
            (Self::Map, GoValue::Map(map)) if map.ty() == &types::MAP => Ok(value),
            (Self::Map, GoValue::Map(map)) if matches!((map.ty().zero)(), GoValue::Nil) => {
                Ok(map.retyped(&types::MAP).into())
            }
            (Self::Any, _)
            | (Self::Bool, GoValue::Bool(_))
            | (Self::Float, GoValue::Float(_))
            | (Self::Str, GoValue::String(_)) => Ok(value),
            (Self::Int, _) if value.ty() == &types::INT => Ok(value),
            (Self::List, _) if value.ty() == &types::LIST => Ok(value),
            (Self::Integer(ty) | Self::Struct(ty), _) if value.ty() == ty => Ok(value),
            _ => Err(value),
        }
    }

    pub(super) fn described(self) -> String {
        match self {
            Self::Any => "a value".into(),
            Self::Bool => "a boolean".into(),
            Self::Int => "an int".into(),
            Self::Float => "a float64".into(),
            Self::Str => "a string".into(),
            Self::List => "a list".into(),
            Self::Map => "a map".into(),
            Self::Integer(ty) | Self::Struct(ty) => format!("a {}", ty.name),
        }
    }
}

/// A running function. Its arguments have been checked against its [`Param`]s, so the typed getters cannot fail.
pub struct Call<'a> {
    pub(super) engine: &'a Engine<'a>,
    pub(super) function: &'static Function,
    pub(super) site: CallSite<'a>,
    /// What a method is called on.
    pub receiver: &'a GoValue,
    pub arguments: &'a [GoValue],
    /// Set once the function has read something that changes from run to run.
    pub(super) volatile: OnceCell<Rc<Volatile>>,
}

impl<'a> Call<'a> {
    /// An argument as it is. To walk its contents, pass it through [`Call::bounded`] first.
    pub fn value(&self, index: usize) -> &'a GoValue {
        self.arguments.get(index).unwrap_or(self.receiver)
    }

    pub fn host(&self) -> &'a dyn crate::Host {
        self.engine.host
    }

    /// What [`crate::TemplateExtension::state`] holds.
    pub fn state<T: std::any::Any>(&self) -> Result<&'a T> {
        let state = self.engine.extension.state.as_deref().and_then(|state| state.downcast_ref());
        state.ok_or_else(|| self.error("cannot be used here"))
    }

    pub fn string(&self, index: usize) -> Str {
        self.read(self.value(index)).cloned().unwrap_or_default()
    }

    pub fn text(&self, index: usize) -> &'a str {
        self.read(self.value(index)).map_or("", |text| text)
    }

    pub fn bytes(&self, index: usize) -> &'a [u8] {
        self.read(self.value(index)).map_or(&[], Str::bytes)
    }

    pub fn int(&self, index: usize) -> i64 {
        if let GoValue::Int(value, _) = self.value(index) { *value } else { 0 }
    }

    pub fn map(&self, index: usize) -> GoMap {
        self.value(index).as_map().cloned().unwrap_or_default()
    }

    /// An argument of type `Any` that has to be some kind of list.
    pub fn list(&self, index: usize) -> Result<GoList> {
        let value = self.value(index);
        // Bytes become a list of their own, and there may be many such arguments.
        self.spend(0)?;
        value.to_list()?.ok_or_else(|| {
            let help = value.is_nil().then(|| "if it may be unset, add `| default list`".to_owned());
            self.error(format!("needs a list, and got {}", value.described())).maybe_help(help)
        })
    }

    /// Returns the value after checking that it is safe to walk: it does not contain itself and is not too large.
    pub fn bounded<'v>(&self, value: &'v GoValue) -> Result<&'v GoValue> {
        self.check_bounded(value, 0).map(|()| value)
    }

    /// Like [`Call::bounded`], for work that takes some more steps for each part of the value.
    pub fn check_bounded(&self, value: &GoValue, steps_each: usize) -> Result<()> {
        let size = value.measure(&self.engine.budget)?;
        self.depend_on(size.volatile.as_ref());
        self.spend(size.values.saturating_mul(steps_each))
    }

    /// Charges the budget for finding the place of each of a map's keys.
    pub fn spend_on_keys(&self, map: &GoMap) -> Result<()> {
        self.spend(map.entries().keys().map(|key| 1 + key.len() / 64).sum())
    }

    /// What `toString` makes of a value.
    pub fn stringify(&self, value: &GoValue) -> Result<Str> {
        match value {
            GoValue::Bytes(bytes) => Ok(bytes.clone()),
            _ => self.read(value).cloned().map_or_else(|| Ok(format::plain(self.bounded(value)?)), Ok),
        }
    }

    /// Charges the budget for work that grows with the input.
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.engine.budget.spend(steps)
    }

    /// `problem` continues a sentence that starts with the function's name, and shows no argument's value.
    pub fn error(&self, problem: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(Code::Template, format!("`{}` {problem}", self.function.name))
    }

    /// The value as a string, if it is one. If the string is volatile, so is this call's result.
    pub(super) fn read<'v>(&self, value: &'v GoValue) -> Option<&'v Str> {
        self.depend_on(value.volatile());
        let text = value.as_str()?;
        self.engine.budget.record_read(text.len());
        Some(text)
    }

    pub(super) fn depend_on(&self, volatile: Option<&Rc<Volatile>>) {
        if let Some(volatile) = volatile {
            self.volatile.get_or_init(|| Rc::clone(volatile));
        }
    }

    /// Marks the result as volatile: it depends on the clock or on randomness, and so differs from run to run.
    pub(super) fn mark_volatile(&self) {
        self.volatile
            .get_or_init(|| Rc::new(Volatile { function: self.function.name, span: self.engine.written(self.site) }));
    }
}
