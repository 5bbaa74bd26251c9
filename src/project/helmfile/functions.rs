//! The template functions that Helmfile adds to Sprig's, or defines in its own way.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, Severity, Source, SourceKind};
use plimsoll_core::vfs::{DirEntry, join_lexically};
use plimsoll_core::yaml::{self, Dialect};
use plimsoll_gotemplate::Param::{Any, List, Map, Str};
use plimsoll_gotemplate::{Call, Function, GoList, GoMap, GoStruct, GoType, GoValue, Integers, to_yaml_pretty};

use super::installation::PROGRAM_OUTPUT;
use super::programs::HelmfileTools;
use super::{form, keys};
use crate::project::hook;

/// What reading a file or starting a program costs of a template's budget, so that no loop can do it without end.
const FILE_STEPS: usize = 200;
const PROGRAM_STEPS: usize = 10_000;

pub struct FunctionScope {
    pub tools: HelmfileTools,
    /// Where paths start, and where programs run.
    pub directory: PathBuf,
    /// The output only serves to find the environment.
    pub is_first_pass: bool,
}

/// How the error of `requiredEnv` starts.
pub const UNSET_VARIABLE: &str = "the environment variable";

static DIRECTORY_ENTRY: GoType = GoType::named("*os.unixDirent");

pub static FUNCTIONS: &[Function] = &[
    Function::new("env", &[Str], |call| variable(call, call.text(0)).map(GoValue::from)),
    Function::new("expandenv", &[Str], |call| expand_variables(call).map(GoValue::from)),
    Function::new("requiredEnv", &[Str], |call| match variable(call, call.text(0))? {
        value if value.is_empty() => {
            let message = format!("{UNSET_VARIABLE} {} is not set", call.text(0));
            Err(Diagnostic::error(Code::RequiredValue, message).help("set it, also where this runs in CI"))
        }
        value => Ok(value.into()),
    }),
    Function::new("required", &[Str, Any], |call| match call.value(1) {
        value if value.is_nil() || value.as_str().is_some_and(|text| text.is_empty()) => {
            let help = "set it in the environment's values, or with --state-values-set";
            Err(Diagnostic::error(Code::RequiredValue, call.text(0)).help(help))
        }
        value => Ok(value.clone()),
    }),
    Function::variadic("get", &[Str, Any], Any, |call| match call.arguments {
        [_, from] => get(call.text(0), from).ok_or_else(|| {
            call.error(format!("finds nothing at `{}`", call.text(0))).help("give it a default: `get PATH DEFAULT`")
        }),
        [_, default, from] => Ok(get(call.text(0), from).unwrap_or_else(|| default.clone())),
        _ => Err(call.error("takes a path, a default if there is one, and a map")),
    }),
    Function::new("getOrNil", &[Str, Any], |call| Ok(get(call.text(0), call.value(1)).unwrap_or_default())),
    Function::new("sprigGet", &[Map, Str], |call| Ok(call.map(0).get(call.bytes(1)).unwrap_or_else(|| "".into()))),
    Function::new("setValueAtPath", &[Str, Any, Map], |call| {
        let (parents, key) = call.text(0).rsplit_once('.').unwrap_or(("", call.text(0)));
        let parent = get(parents, call.value(2)).and_then(|parent| parent.as_map().cloned());
        parent.ok_or_else(|| call.error(format!("finds no map at `{parents}`")))?.insert(key, call.value(1).clone());
        Ok(call.value(2).clone())
    }),
    Function::new("toYaml", &[Any], |call| Ok((to_yaml_pretty(call, call.value(0))? + "\n").into())),
    Function::new("fromYaml", &[Str], from_yaml),
    Function::new("isFile", &[Str], |call| place(call).map(|(scope, path)| scope.tools.vfs.is_file(&path).into())),
    Function::new("isDir", &[Str], |call| place(call).map(|(scope, path)| scope.tools.vfs.is_directory(&path).into())),
    Function::new("readFile", &[Str], |call| {
        let (scope, path) = place(call)?;
        Ok(scope.tools.vfs.read(&path)?.into())
    }),
    Function::new("readDir", &[Str], |call| {
        let files = entries(call)?.into_iter().filter(|entry| !entry.is_directory);
        let paths = files.map(|entry| join_lexically(Path::new(call.text(0)), entry.name).display().to_string());
        Ok(GoList::strings(paths).into())
    }),
    Function::new("readDirEntries", &[Str], |call| {
        let value = |entry: DirEntry| -> GoValue {
            let name = GoValue::from(entry.name.to_string_lossy().into_owned());
            GoStruct::new(&DIRECTORY_ENTRY, [("Name", "", name), ("IsDir", "", entry.is_directory.into())]).into()
        };
        Ok(GoList::from_iter(entries(call)?.into_iter().map(value)).into())
    }),
    Function::variadic("exec", &[Str, List], Str, |call| exec(call, &GoMap::new(), 0)),
    Function::variadic("envExec", &[Map, Str, List], Str, |call| exec(call, &call.map(0), 1)),
    Function::new("fetchSecretValue", &[Str], |call| fetch(call, call.value(0))),
    Function::new("expandSecretRefs", &[Map], |call| fetch(call, call.bounded(call.value(0))?)),
    Function::new("getHostByName", &[Str], |_| Err(keys::not_read(Severity::Error, "`getHostByName`", None))),
];

fn variable(call: &Call, name: &str) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    call.state::<FunctionScope>()?.tools.installation().add_variable(name, &value);
    Ok(value)
}

/// Replaces `$NAME` and `${NAME}`.
fn expand_variables(call: &Call) -> Result<String> {
    let mut parts = call.text(0).split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
        let braced = part.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (name, rest) = braced.unwrap_or(part.split_at(end));
        let value = if name.is_empty() { "$".into() } else { variable(call, name)? };
        call.spend(1 + value.len())?;
        expanded.extend([value.as_str(), rest]);
    }
    Ok(expanded)
}

fn get(path: &str, from: &GoValue) -> Option<GoValue> {
    path.split('.').filter(|_| !path.is_empty()).try_fold(from.clone(), |value, key| value.get(key))
}

fn from_yaml(call: &Call) -> Result<GoValue> {
    call.spend(call.text(0).len())?;
    let source = Source::new(SourceKind::Generated, "fromYaml", call.text(0));
    // The reader's own message may quote the text.
    let mut node = yaml::read_first(&source, Dialect::Values).map_err(|error| {
        call.error(format!("got no valid YAML, at line {}", error.span.as_ref().map_or(1, |span| span.line())))
    })?;
    call.spend(node.size().0)?;
    form::keep_words(&mut node);
    Ok(GoValue::from_node(&node, Integers::Int))
}

fn place<'a>(call: &Call<'a>) -> Result<(&'a FunctionScope, PathBuf)> {
    call.spend(FILE_STEPS)?;
    let scope = call.state::<FunctionScope>()?;
    Ok((scope, join_lexically(&scope.directory, call.text(0))))
}

fn entries(call: &Call) -> Result<Vec<DirEntry>> {
    let (scope, path) = place(call)?;
    let mut entries = scope.tools.vfs.read_dir(&path).map_err(|error| Diagnostic::io("read", &path, &error))?;
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// The arguments from `first` on are the program, its arguments and its input.
fn exec(call: &Call, variables: &GoMap, first: usize) -> Result<GoValue> {
    let scope = call.state::<FunctionScope>()?;
    if scope.is_first_pass {
        return Ok("".into());
    }
    scope.tools.permit(if first == 0 { "`exec`" } else { "`envExec`" })?;
    call.spend(PROGRAM_STEPS)?;
    let text = |value: &GoValue| {
        let refused = || call.error(format!("passes only strings, and got {}", value.described()));
        value.as_str().map(|text| String::from(&**text)).ok_or_else(refused)
    };
    let mut command = hook::command(call.text(first), &scope.directory);
    for argument in call.list(first + 1)?.iter() {
        command.arg(text(argument)?);
    }
    for (name, value) in variables.snapshot() {
        command.env(&*name, text(&value)?);
    }
    let output = hook::output_of(&mut command, call.text(first + 2))?;
    scope.tools.installation().add(PROGRAM_OUTPUT, &output);
    Ok(output.into())
}

/// Replaces the `ref+` references in a text, or in a whole tree.
fn fetch(call: &Call, value: &GoValue) -> Result<GoValue> {
    let scope = call.state::<FunctionScope>()?;
    Ok(match value {
        GoValue::String(text) if !scope.is_first_pass => match scope.tools.fetch(text, &scope.directory)? {
            Some(fetched) => call.spend(PROGRAM_STEPS).map(|()| GoValue::from_node(&fetched, Integers::Int))?,
            None => value.clone(),
        },
        GoValue::List(items) => items.iter().map(|item| fetch(call, item)).collect::<Result<GoList>>()?.into(),
        GoValue::Map(map) => {
            let entries = map.snapshot().into_iter().map(|(key, item)| Ok((key, fetch(call, &item)?)));
            entries.collect::<Result<GoMap>>()?.into()
        }
        _ => value.clone(),
    })
}
