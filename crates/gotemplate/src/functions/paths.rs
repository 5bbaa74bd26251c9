//! Paths with slashes, as text. The `os` forms are the same on every system.

use super::Param::Str;
use super::{Call, Function, GoValue, Result};

pub static FUNCTIONS: &[Function] = &[
    Function::new("base", &[Str], base),
    Function::new("osBase", &[Str], base),
    Function::new("dir", &[Str], directory),
    Function::new("osDir", &[Str], directory),
    Function::new("clean", &[Str], |call| Ok(clean(call.text(0)).into())),
    Function::new("osClean", &[Str], |call| Ok(clean(call.text(0)).into())),
    Function::new("ext", &[Str], extension),
    Function::new("osExt", &[Str], extension),
    Function::new("isAbs", &[Str], |call| Ok(call.text(0).starts_with('/').into())),
    Function::new("osIsAbs", &[Str], |call| Ok(call.text(0).starts_with('/').into())),
];

fn base(call: &Call) -> Result<GoValue> {
    let path = call.text(0);
    Ok(path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" }).into())
}

fn directory(call: &Call) -> Result<GoValue> {
    Ok(clean(call.text(0).trim_end_matches(|c| c != '/')).into())
}

fn extension(call: &Call) -> Result<GoValue> {
    let name = call.text(0).rsplit('/').next().unwrap_or_default();
    Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
}

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut cleaned = String::from(root);
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        let can_go_up = cleaned.len() > root.len() && cleaned != ".." && !cleaned.ends_with("/..");
        if name == ".." && can_go_up {
            cleaned.truncate(cleaned.rfind('/').unwrap_or(0).max(root.len()));
        } else if name != ".." || root.is_empty() {
            cleaned.push_str(if cleaned.len() > root.len() { "/" } else { "" });
            cleaned.push_str(name);
        }
    }
    if cleaned.is_empty() { ".".into() } else { cleaned }
}
