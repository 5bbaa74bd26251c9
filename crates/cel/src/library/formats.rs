//! Named formats: `format.dns1123Label().validate(self)`.

use plimsoll_core::object::Naming;
use plimsoll_core::object::format::Format;

use super::Row;
use crate::cost::CostFormula::{Unit, Validate};
use crate::value::CelValue;

pub struct NamedFormat {
    pub name: &'static str,
    /// The length of the regular expression by which the server charges a check.
    pub pattern_length: u64,
    check: Check,
}

enum Check {
    Name(Naming),
    /// The start of a generated name, which may end in a dash.
    Prefix(Naming),
    Format(&'static str),
}

macro_rules! formats {
    ($($name:literal, $pattern_length:literal, $check:expr;)*) => {
        const NAMED: &[NamedFormat] =
            &[$(NamedFormat { name: $name, pattern_length: $pattern_length, check: $check }),*];

        pub const FORMATS: &[Row] = &[
            Row("format.named(string) optional<Format>", Unit, |a| Ok(CelValue::optional(named(a.text(0)?)))),
            Row("Format:validate(string) optional<list<string>>", Validate, |a| {
                let error = a.format(0)?.validation_error(a.text(1)?);
                Ok(CelValue::optional(error.map(|error| CelValue::from_iter([CelValue::from(error)]))))
            }),
            $(Row(concat!("format.", $name, "() Format"), Unit, |_| Ok(named($name).unwrap_or(CelValue::Null)))),*
        ];
    };
}

formats! {
    "dns1123Label", 30, Check::Name(Naming::Label);
    "dns1123Subdomain", 60, Check::Name(Naming::Subdomain);
    "dns1035Label", 30, Check::Name(Naming::LetterLabel);
    "dns1123LabelPrefix", 30, Check::Prefix(Naming::Label);
    "dns1123SubdomainPrefix", 60, Check::Prefix(Naming::Subdomain);
    "dns1035LabelPrefix", 30, Check::Prefix(Naming::LetterLabel);
    "qualifiedName", 60, Check::Name(Naming::Qualified);
    "labelValue", 40, Check::Name(Naming::LabelValue);
    "uri", 1103, Check::Format("uri");
    "uuid", 70, Check::Format("uuid");
    "byte", 84, Check::Format("byte");
    "date", 71, Check::Format("date");
    "datetime", 71, Check::Format("datetime");
}

fn named<'a>(name: &str) -> Option<CelValue<'a>> {
    NAMED.iter().find(|format| format.name == name).map(CelValue::Format)
}

impl NamedFormat {
    fn validation_error(&self, text: &str) -> Option<String> {
        let (naming, name) = match self.check {
            Check::Format(name) => {
                let refusing = Format::named(name).filter(|format| !(format.accepts)(text));
                return refusing.map(|format| format!("must be {}", format.expected));
            }
            // The server puts one letter in place of the dash and of the character before it.
            Check::Prefix(naming) if text.len() > 1 && text.ends_with('-') => {
                (naming, format!("{}a", text.get(..text.len() - 2).unwrap_or(text)))
            }
            Check::Name(naming) | Check::Prefix(naming) => (naming, text.to_owned()),
        };
        naming.refuse("it", &name).map(|error| error.message.clone())
    }
}
