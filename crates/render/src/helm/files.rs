//! `.Files`: the files of a chart that are not templates, values or subcharts.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::Result;
use plimsoll_gotemplate::{Call, Function, GoList, GoMap, GoType, GoValue, Param, Str, to_yaml};

use crate::package::Files;
use crate::package::glob::Glob;

static FILES: GoType = GoType {
    methods: &[
        Function::new("Get", &[Param::Str], |call| Ok(named(call).unwrap_or_default().into())),
        Function::new("GetBytes", &[Param::Str], |call| Ok(GoValue::Bytes(named(call).unwrap_or_default()))),
        Function::new("Lines", &[Param::Str], lines),
        Function::new("Glob", &[Param::Str], glob),
        Function::new("AsConfig", &[], |call| by_base_name(call, Str::clone)),
        Function::new("AsSecrets", &[], |call| {
            by_base_name(call, |bytes| BASE64_STANDARD.encode(bytes.bytes()).into())
        }),
    ],
    zero: || GoValue::Bytes(Str::default()),
    ..GoType::named("engine.files")
};

pub fn object(files: &Files) -> GoValue {
    GoMap::typed(&FILES, files.iter().map(|(path, bytes)| (path, GoValue::Bytes(bytes.into())))).into()
}

fn all(call: &Call) -> Vec<(Str, GoValue)> {
    call.receiver.as_map().map(GoMap::snapshot).unwrap_or_default()
}

fn contents(file: GoValue) -> Option<Str> {
    if let GoValue::Bytes(bytes) = file { Some(bytes) } else { None }
}

fn named(call: &Call) -> Option<Str> {
    call.receiver.get(call.text(0)).and_then(contents)
}

fn lines(call: &Call) -> Result<GoValue> {
    let file = named(call).unwrap_or_default();
    call.spend(file.len() / 64 + file.bytes().iter().filter(|byte| **byte == b'\n').count() * 8)?;
    let lines = file.bytes().split_inclusive(|byte| *byte == b'\n');
    Ok(GoList::strings(lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line))).into())
}

/// As in Helm, a pattern that cannot be read matches every file.
fn glob(call: &Call) -> Result<GoValue> {
    let (glob, files) = (Glob::extended(call.text(0)), all(call));
    let paths: usize = files.iter().map(|(path, _)| 1 + path.len() / 64).sum();
    call.spend(call.text(0).len() + paths.saturating_mul(glob.as_ref().map_or(1, Glob::size)))?;
    Ok(GoMap::typed(&FILES, files.into_iter().filter(|(path, _)| glob.as_ref().is_none_or(|glob| glob.matches(path))))
        .into())
}

fn by_base_name(call: &Call, encode: fn(&Str) -> Str) -> Result<GoValue> {
    let entry =
        |(path, file): (Str, GoValue)| Some((Str::from(path.rsplit('/').next()?), encode(&contents(file)?).into()));
    to_yaml(call, &GoValue::map(all(call).into_iter().filter_map(entry)))
}
