//! Asks the server about its APIs while the records are read, so that neither the build nor the plan has to wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use plimsoll_core::diagnostic::{Result, Source};
use plimsoll_deploy::Preview;
use plimsoll_render::package::Package;

use crate::pipeline::LoadedRelease;
use crate::pipeline::build::may_ask_for_apis;

/// It only fills the client's cache, so it may miss an API that the releases use.
pub fn discover_for<'a>(cluster: &Preview, releases: impl Iterator<Item = &'a LoadedRelease> + Clone) -> Result<()> {
    if releases.clone().any(|release| may_ask_for_apis(&release.package)) {
        return match cluster.api_versions() {
            Err(error) if error.ends_the_run() => Err(error.during("list the server's APIs")),
            _ => Ok(()),
        };
    }
    let sources = Vec::from_iter(releases.flat_map(|release| sources(&release.package)));
    let named = sources.iter().flat_map(|source| source.text().lines()).filter_map(api_version);
    Ok(cluster.discover(&BTreeSet::from_iter(named))?)
}

fn sources(package: &Package) -> Vec<Arc<Source>> {
    match package {
        Package::Plain(sources) => sources.clone(),
        Package::Native(native) => {
            native.files.under("templates").filter_map(|path| native.files.source(path).ok().flatten()).collect()
        }
        Package::Chart(_) => Vec::new(),
    }
}

/// That of an object, if the line spells it out.
fn api_version(line: &str) -> Option<&str> {
    let value = line.strip_prefix("apiVersion:")?.trim().trim_matches(['"', '\'']);
    let is_literal = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"./-".contains(&byte));
    (is_literal && !value.is_empty()).then_some(value)
}
