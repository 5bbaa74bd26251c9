//! Every function and operator: its signatures, the version that brought it, its cost formula and its code.

mod conversions;
mod formats;
mod lists;
mod network;
mod operators;
mod optionals;
pub mod printf;
mod quantity;
mod semver;
mod signature;
mod strings;
mod time;
mod url;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

pub use formats::NamedFormat;
pub use network::Cidr;
use plimsoll_core::diagnostic::did_you_mean;
use plimsoll_core::go::pattern;
use plimsoll_core::go::pattern::{ChargeSteps, Searcher};
use plimsoll_core::object::{KubeVersion, Quantity};
pub use semver::Semver;
pub use time::Timestamp;
pub use url::Url;

use super::cost::CostFormula;
use super::cost_tracker::CostTracker;
use super::syntax::{CallExpr, CallStyle};
use super::types::CelType;
use super::value::{CelList, CelValue, EvalResult};
use super::{CompileError, ErrorKind, Failure};

/// Each table, with the first version of Kubernetes 1 that lets a new CRD use it. A server can run a library one
/// release earlier, so that it may be rolled back.
static LIBRARIES: [(u32, &[Row]); 17] = [
    (25, operators::STANDARD),
    (25, conversions::STANDARD),
    (25, strings::STANDARD),
    (25, lists::STANDARD),
    (25, time::STANDARD),
    (25, url::URLS),
    (28, strings::MATCHES_FUNCTION),
    (29, operators::MIXED_NUMBERS),
    (29, optionals::OPTIONALS),
    (29, quantity::QUANTITIES),
    (30, strings::FORMATTING),
    (30, lists::SETS),
    (31, network::ADDRESSES),
    (31, network::NETWORKS),
    (32, formats::FORMATS),
    (33, optionals::OF_LISTS),
    (34, semver::VERSIONS),
];

const MACROS: [&str; 11] = [
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "filter",
    "map",
    "optFlatMap",
    "optMap",
    "transformList",
    "transformMap",
    "transformMapEntry",
];
const NEXT_RELEASE: [&str; 7] = ["distinct", "flatten", "range", "reverse", "slice", "sort", "sortBy"];

type Implementation = for<'a, 'c> fn(&Arguments<'a, 'c>) -> EvalResult<'a>;

/// One overload of a function: its signature in the notation of [`signature`], its cost formula and its implementation.
pub struct Row(&'static str, CostFormula, Implementation);

pub struct Overload {
    pub signature: &'static str,
    pub style: CallStyle,
    pub parameters: Vec<CelType<'static>>,
    pub result: CelType<'static>,
    pub since: u32,
    pub formula: CostFormula,
    pub run: Implementation,
}

pub struct CelFunction {
    pub name: &'static str,
    pub overloads: Vec<Overload>,
}

static FUNCTIONS: LazyLock<HashMap<&'static str, CelFunction>> = LazyLock::new(|| {
    let mut functions = HashMap::new();
    for (since, rows) in LIBRARIES {
        for (name, overload) in rows.iter().flat_map(|row| signature::overloads(row, since)) {
            functions.entry(name).or_insert(CelFunction { name, overloads: Vec::new() }).overloads.push(overload);
        }
    }
    functions
});

pub fn function(name: &str) -> Option<&'static CelFunction> {
    FUNCTIONS.get(name)
}

pub fn unknown_function(name: &str, range: Range<usize>) -> CompileError {
    if MACROS.contains(&name) {
        let example = match name {
            "existsOne" => "exists_one(item, …)".into(),
            _ if name.starts_with("transform") => format!("{name}(key, value, …)"),
            _ => format!("{name}(item, …)"),
        };
        return CompileError::syntax(range, format!("`{name}` has the wrong arguments"))
            .help(format!("write `self.{example}`"));
    }
    let help = match name {
        _ if NEXT_RELEASE.contains(&name) => {
            Some(format!("up to Kubernetes {}, a new CRD cannot use it", KubeVersion::NEWEST))
        }
        "greatest" | "least" | "abs" | "ceil" | "floor" | "round" => {
            Some("Kubernetes does not have CEL's math library; lists have `min()` and `max()`".into())
        }
        "len" | "length" => Some("write `size`".into()),
        _ => {
            let mut names: Vec<_> = FUNCTIONS.keys().copied().chain(MACROS).collect();
            names.sort_unstable();
            did_you_mean(name, names)
        }
    };
    CompileError { kind: ErrorKind::UnknownFunction, message: format!("unknown function `{name}`"), range, help }
}

impl CelFunction {
    pub fn is_conversion(&self) -> bool {
        ["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"]
            .contains(&self.name)
    }

    pub fn is_index(&self) -> bool {
        self.name.starts_with('[')
    }

    pub fn is_fallback(&self) -> bool {
        self.overloads.first().is_some_and(|overload| overload.formula == CostFormula::Fallback)
    }

    /// The overload for these values. Those that the checker chose come first: an empty list fits them all.
    pub fn dispatch(&self, call: &CallExpr, values: &[CelValue<'_>]) -> Result<&Overload, Failure> {
        let fits = |overload: &&Overload| {
            overload.style == call.style
                && overload.parameters.len() == values.len()
                && overload.parameters.iter().zip(values).all(|(ty, value)| accepts_value(ty, value))
        };
        let chosen = call.candidates.iter().map(|position| &self.overloads[*position]);
        chosen.chain(&self.overloads).find(fits).ok_or_else(|| {
            let types: Vec<_> = values.iter().map(CelValue::type_name).collect();
            Failure::new(format!("`{}` does not apply to {}", self.name, types.join(" and ")))
        })
    }
}

impl std::fmt::Debug for CelFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// Only the first item of a list is looked at.
fn accepts_value(ty: &CelType<'_>, value: &CelValue<'_>) -> bool {
    match (ty, value) {
        (CelType::Dyn | CelType::Variable(_), _)
        | (CelType::Map(..), CelValue::Map(_))
        | (CelType::Optional(_), CelValue::Optional(_)) => true,
        (CelType::List(item), CelValue::List(list)) => {
            matches!(**item, CelType::Variable(_))
                || list.get(0).and_then(Result::ok).is_none_or(|first| accepts_value(item, &first))
        }
        (CelType::Simple(simple), _) => value.simple_type() == Some(*simple),
        _ => false,
    }
}

/// What a function is called with. A method's receiver is at position 0.
pub struct Arguments<'a, 'c> {
    pub values: &'c [CelValue<'a>],
    pub tracker: &'c CostTracker,
    pub server: KubeVersion,
}

macro_rules! accessors {
    ($($name:ident: $variant:ident -> $type:ty),* $(,)?) => {$(
        fn $name(&self, position: usize) -> Result<&'c $type, Failure> {
            match self.value(position) {
                CelValue::$variant(inner) => Ok(inner),
                other => Err(other.unexpected(stringify!($name))),
            }
        }
    )*};
}

impl<'a, 'c> Arguments<'a, 'c> {
    /// Null where an optional argument is left out.
    fn value(&self, position: usize) -> &'c CelValue<'a> {
        self.values.get(position).unwrap_or(&CelValue::Null)
    }

    accessors! {
        text: String -> str,
        int: Int -> i64,
        list: List -> CelList<'a>,
        timestamp: Timestamp -> Timestamp,
        duration: Duration -> i64,
        url: Url -> Url,
        quantity: Quantity -> Quantity,
        ip: Ip -> std::net::IpAddr,
        cidr: Cidr -> Cidr,
        format: Format -> NamedFormat,
        semver: Semver -> Semver,
    }

    fn pattern(&self, position: usize) -> Result<Searcher<impl ChargeSteps<Error = Failure>>, Failure> {
        pattern::searcher(self.text(position)?, |steps| self.tracker.work(steps))?
            .map_err(|error| Failure::new(format!("invalid regular expression: {}", error.problem)))
    }

    /// How the first argument compares with the second.
    fn order(&self) -> Result<std::cmp::Ordering, Failure> {
        order(self.value(0), self.value(1))
    }
}

fn order<'a>(a: &CelValue<'a>, b: &CelValue<'a>) -> Result<std::cmp::Ordering, Failure> {
    a.order(b).ok_or_else(|| Failure::new(format!("this {} and this {} have no order", a.type_name(), b.type_name())))
}

fn ok<'a>(value: impl Into<CelValue<'a>>) -> EvalResult<'a> {
    Ok(value.into())
}

/// The error for a text that does not parse. It leaves the text out, which may be secret.
fn not_a(what: &str) -> Failure {
    Failure::new(format!("the text is not {what}"))
}
