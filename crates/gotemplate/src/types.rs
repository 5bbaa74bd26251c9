//! Go's types, as far as a template can tell them apart.

use super::{Function, GoValue};

/// A named type is a `static`: `Type { methods: &[…], ..Type::named("engine.files") }`.
pub struct GoType {
    /// What `typeOf` returns. A leading `*` makes a struct a pointer.
    pub name: &'static str,
    /// What `kindOf` returns, for an integer type.
    pub integer_kind: &'static str,
    pub methods: &'static [Function],
    /// For a map: what a missing key reads as.
    pub zero: fn() -> GoValue,
    /// Go's `String` method, which printing prefers to the value's parts.
    pub display: Option<fn(&GoValue) -> String>,
    /// The string that stands for the value in JSON and YAML.
    pub marshal: Option<fn(&GoValue) -> String>,
}

impl GoType {
    pub const fn named(name: &'static str) -> Self {
        Self { name, integer_kind: name, methods: &[], zero: || GoValue::Nil, display: None, marshal: None }
    }

    pub fn method(&self, name: &str) -> Option<&'static Function> {
        self.methods.iter().find(|method| method.name == name)
    }
}

impl PartialEq for GoType {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

pub static NIL: GoType = GoType::named("<nil>");
pub static BOOL: GoType = GoType::named("bool");
pub static INT: GoType = GoType::named("int");
pub static INT64: GoType = GoType::named("int64");
pub static UINT8: GoType = GoType::named("uint8");
pub static UINT32: GoType = GoType::named("uint32");
pub static UINT64: GoType = GoType::named("uint64");
pub static FLOAT: GoType = GoType::named("float64");
pub static STRING: GoType = GoType::named("string");
pub static BYTES: GoType = GoType::named("[]uint8");
pub static LIST: GoType = GoType::named("[]interface {}");
pub static STRINGS: GoType = GoType::named("[]string");
pub static INTS: GoType = GoType::named("[]int");
pub static MAP: GoType = GoType::named("map[string]interface {}");
pub static STRING_MAP: GoType = GoType { zero: || "".into(), ..GoType::named("map[string]string") };
