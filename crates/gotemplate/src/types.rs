//! Go's types, as far as a template can tell them apart.

use super::{Function, Value};

/// A named type is a `static`: `Type { methods: &[…], ..Type::named("engine.files") }`.
pub struct Type {
    /// What `typeOf` returns. A leading `*` makes a struct a pointer.
    pub name: &'static str,
    /// What `kindOf` returns, for an integer type.
    pub integer_kind: &'static str,
    pub methods: &'static [Function],
    /// For a map: what a missing key reads as.
    pub zero: fn() -> Value,
    /// Go's `String` method, which printing prefers to the value's parts.
    pub display: Option<fn(&Value) -> String>,
    /// The string that stands for the value in JSON and YAML.
    pub marshal: Option<fn(&Value) -> String>,
}

impl Type {
    pub const fn named(name: &'static str) -> Self {
        Self { name, integer_kind: name, methods: &[], zero: || Value::Nil, display: None, marshal: None }
    }

    pub fn method(&self, name: &str) -> Option<&'static Function> {
        self.methods.iter().find(|method| method.name == name)
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub static NIL: Type = Type::named("<nil>");
pub static BOOL: Type = Type::named("bool");
pub static INT: Type = Type::named("int");
pub static INT64: Type = Type::named("int64");
pub static UINT8: Type = Type::named("uint8");
pub static UINT32: Type = Type::named("uint32");
pub static UINT64: Type = Type::named("uint64");
pub static FLOAT: Type = Type::named("float64");
pub static STRING: Type = Type::named("string");
pub static BYTES: Type = Type::named("[]uint8");
pub static LIST: Type = Type::named("[]interface {}");
pub static STRINGS: Type = Type::named("[]string");
pub static INTS: Type = Type::named("[]int");
pub static MAP: Type = Type::named("map[string]interface {}");
pub static STRING_MAP: Type = Type { zero: || "".into(), ..Type::named("map[string]string") };
