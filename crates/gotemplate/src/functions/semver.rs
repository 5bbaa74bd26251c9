//! Semantic versions and ranges of them.

use plimsoll_core::go::semver::{Constraint, Version};

use super::Param::{Str, Struct as Of};
use super::{Call, Function, GoStruct, GoType, GoValue, Result, types};

const PARSING_STEPS: usize = 16;
/// Helm reads none that is longer.
const LONGEST_VERSION: usize = 256;

pub static FUNCTIONS: &[Function] = &[
    Function::new("semver", &[Str], |call| {
        Ok(Parsed { version: version(call, 0)?, original: call.text(0).into() }.value(&POINTER))
    }),
    Function::new("semverCompare", &[Str, Str], |call| {
        call.spend(PARSING_STEPS + call.text(0).len())?;
        let range: Constraint = call.text(0).parse().map_err(|_| {
            call.error("got an invalid range").help("write one such as `>=1.21-0`, and then the version")
        })?;
        Ok(range.matches(&version(call, 1)?).into())
    }),
];

static POINTER: GoType =
    GoType { methods: METHODS, display: Some(display), marshal: Some(display), ..GoType::named("*semver.Version") };
static COPY: GoType =
    GoType { methods: METHODS, display: Some(display), marshal: Some(display), ..GoType::named("semver.Version") };

static METHODS: &[Function] = &[
    Function::new("Major", &[], |call| Ok(unsigned(parsed(call.receiver).version.major))),
    Function::new("Minor", &[], |call| Ok(unsigned(parsed(call.receiver).version.minor))),
    Function::new("Patch", &[], |call| Ok(unsigned(parsed(call.receiver).version.patch))),
    Function::new("Prerelease", &[], |call| Ok(parsed(call.receiver).version.prerelease.into())),
    Function::new("Metadata", &[], |call| Ok(parsed(call.receiver).version.metadata.into())),
    Function::new("Original", &[], |call| Ok(parsed(call.receiver).original.into())),
    Function::new("String", &[], |call| Ok(display(call.receiver).into())),
    Function::new("Compare", &[Of(&POINTER)], |call| Ok(GoValue::int(compare(call) as i64))),
    Function::new("Equal", &[Of(&POINTER)], |call| Ok(compare(call).is_eq().into())),
    Function::new("LessThan", &[Of(&POINTER)], |call| Ok(compare(call).is_lt().into())),
    Function::new("LessThanEqual", &[Of(&POINTER)], |call| Ok(compare(call).is_le().into())),
    Function::new("GreaterThan", &[Of(&POINTER)], |call| Ok(compare(call).is_gt().into())),
    Function::new("GreaterThanEqual", &[Of(&POINTER)], |call| Ok(compare(call).is_ge().into())),
    Function::new("IncMajor", &[], |call| {
        changed(call, |old| Version { major: old.major.wrapping_add(1), ..Version::default() })
    }),
    Function::new("IncMinor", &[], |call| {
        changed(call, |old| Version { major: old.major, minor: old.minor.wrapping_add(1), ..Version::default() })
    }),
    Function::new("IncPatch", &[], |call| {
        changed(call, |old| {
            let patch = old.patch.wrapping_add(old.prerelease.is_empty().into());
            Version { major: old.major, minor: old.minor, patch, ..Version::default() }
        })
    }),
    Function::new("SetPrerelease", &[Str], |call| {
        changed(call, |old| Version { prerelease: call.text(0).into(), ..old })
    }),
    Function::new("SetMetadata", &[Str], |call| changed(call, |old| Version { metadata: call.text(0).into(), ..old })),
];

#[derive(Clone, Default)]
struct Parsed {
    version: Version,
    original: String,
}

impl Parsed {
    fn value(self, ty: &'static GoType) -> GoValue {
        GoStruct::new(ty, []).with_state(self).into()
    }
}

fn parsed(value: &GoValue) -> Parsed {
    value.state().cloned().unwrap_or_default()
}

fn display(value: &GoValue) -> String {
    parsed(value).version.to_string()
}

fn unsigned(number: u64) -> GoValue {
    GoValue::Int(number.try_into().unwrap_or(i64::MAX), &types::UINT64)
}

fn version(call: &Call, index: usize) -> Result<Version> {
    Some(call.text(index)).filter(|text| text.len() <= LONGEST_VERSION).and_then(|text| text.parse().ok()).ok_or_else(
        || {
            call.error("got text that is not a version")
                .help("a version looks like `1.2.3`; an image tag such as `latest` is not one")
        },
    )
}

fn compare(call: &Call) -> std::cmp::Ordering {
    call.engine.budget.record(PARSING_STEPS);
    parsed(call.receiver).version.cmp(&parsed(call.value(0)).version)
}

fn changed(call: &Call, change: impl Fn(Version) -> Version) -> Result<GoValue> {
    let Parsed { version, original } = parsed(call.receiver);
    call.spend(PARSING_STEPS + original.len() / 8)?;
    let version = change(version);
    let original = format!("{}{version}", if original.starts_with('v') { "v" } else { "" });
    if original.len() > LONGEST_VERSION || original.parse::<Version>().is_err() {
        return Err(call.error("takes a short text of letters, digits, `-` and `.`"));
    }
    Ok(Parsed { version, original }.value(&COPY))
}
