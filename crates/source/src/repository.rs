//! Downloads a chart from a repository that has an `index.yaml`.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source, did_you_mean};
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Dialect, Node};
use plimsoll_render::package::Digest;
use url::Url;

use super::credentials::{self, Login, Repository};
use super::http::{self, Http};
use super::remote::choose;
use super::{SourceOptions, cache, oci};

/// The chart's archive. `version` is a version or a range; none means the newest release.
/// `alias` is the name by which the user chose the repository among those that `helm repo add` saved.
pub fn pull(
    repository: &str,
    alias: Option<&str>,
    name: &str,
    version: Option<&str>,
    flags: &SourceOptions,
    warnings: &mut Diagnostics,
) -> Result<Vec<u8>> {
    let base = http::parse_url(repository)?;
    let index_url = index_of(&base);
    let options = saved(&index_url, alias, flags)?.map_or_else(|| flags.clone(), |saved| saved.complete(flags));
    let (http, login) = (Http::new(&options)?, Login::from_flags(&options));
    let read_index = || Source::decode(http::shown(&index_url), http.get(&index_url, login.as_ref())?);
    let index = options.indexes.get(format!("{index_url} {:?}", options.username), read_index)?;
    let releases = releases(&index, name)?;
    let numbered = releases.items().iter().filter_map(|release| Some((text(&release["version"])?, release)));
    let release = choose(&format!("{name} in {}", http::shown(&base)), numbered, version)?;

    let address = release["urls"].items().first().and_then(Node::as_str);
    if let Some(address) = address.filter(|address| address.starts_with("oci://")) {
        let names_version = address.rsplit('/').next().is_some_and(|last| last.contains(':'));
        let version = text(&release["version"]).filter(|_| !names_version);
        // What was saved for the repository was not meant for a registry.
        let SourceOptions { username, password, .. } = if options.pass_credentials { &options } else { flags }.clone();
        return oci::pull(address, version, &SourceOptions { username, password, ..options }, warnings)
            .map(|(_, archive)| archive);
    }
    let mut url = address.and_then(|address| index_url.join(address).ok()).ok_or_else(|| {
        Diagnostic::error(Code::Download, format!("{} gives no address for {name}", index.name())).at(release.span())
    })?;
    // The index may send us anywhere; the password and a token in the query stay with the repository.
    let is_own = url.origin() == base.origin();
    let is_relative = address.is_some_and(|address| Url::parse(address).is_err());
    if is_own && is_relative && base.query().is_some() {
        url.set_query(base.query());
    }
    let may_log_in = is_own || options.pass_credentials;
    if may_log_in && url.username().is_empty() {
        url.set_username(base.username()).and_then(|()| url.set_password(base.password())).ok();
    }
    let download = || {
        http.get(&url, login.as_ref().filter(|_| may_log_in)).map_err(|error| match error.code {
            Code::Login if !may_log_in => {
                error.help("the index leads to another host, which gets the password only with --pass-credentials")
            }
            _ => error,
        })
    };
    match release["digest"].as_str().and_then(Digest::parse) {
        Some(digest) => cache::fetch(&digest, &http::shown(&url), download),
        None => {
            let message = format!("{} gives no digest for {name}, so the download cannot be checked", index.name());
            warnings.push(Diagnostic::warning(Code::UnverifiedDownload, message));
            download()
        }
    }
}

/// A file at an address of its own, which may lie in a repository that `helm repo add` saved.
pub fn download(url: &Url, flags: &SourceOptions) -> Result<Vec<u8>> {
    let holders = credentials::repositories().unwrap_or_default().into_iter().filter(|saved| saved.holds(url));
    let nearest = holders.max_by_key(|saved| saved.url.len());
    let options = nearest.map_or_else(|| flags.clone(), |saved| saved.complete(flags));
    Http::new(&options)?.get(url, Login::from_flags(&options).as_ref())
}

fn index_of(repository: &Url) -> Url {
    let mut index = repository.clone();
    index.set_path(&format!("{}/index.yaml", repository.path().trim_end_matches('/')));
    index
}

/// One address may be saved under several names, with a login or without.
fn saved(index: &Url, alias: Option<&str>, flags: &SourceOptions) -> Result<Option<Repository>> {
    let is_meant = |saved: &Repository| match alias {
        Some(alias) => saved.name == alias,
        None => Url::parse(&saved.url).is_ok_and(|url| index_of(&url) == *index),
    };
    // Whoever gives a login does not depend on Helm's file.
    let all = credentials::repositories().or_else(|error| flags.username.as_ref().map(|_| Vec::new()).ok_or(error))?;
    Ok(all.into_iter().filter(is_meant).min_by_key(|saved| saved.login().is_none()))
}

fn text(node: &Node) -> Option<&str> {
    node.as_str().or(node.as_typed())
}

fn releases(index: &Arc<Source>, name: &str) -> Result<Node> {
    let read = |source: &Arc<Source>| yaml::read(source, Dialect::Values, &mut Diagnostics::new()).ok()?.pop();
    let excerpt = excerpt(index.text(), name).and_then(|text| read(&Source::file(index.name(), text))?.remove(name));
    if let Some(releases) = excerpt.filter(|releases| releases.as_list().is_some()) {
        return Ok(releases);
    }
    let mut entries = read(index).and_then(|mut index| index.remove("entries")).ok_or_else(|| {
        Diagnostic::error(Code::PackageNotFound, format!("{} is not the index of a chart repository", index.name()))
            .help("give --repo the address that you would give to `helm repo add`")
    })?;
    entries.remove(name).ok_or_else(|| {
        Diagnostic::error(Code::PackageNotFound, format!("{} lists no chart named {name}", index.name()))
            .maybe_help(did_you_mean(name, entries.fields().map(|(name, _)| name.as_str())))
    })
}

/// One chart's part of an index that is laid out as Helm writes it. Large indexes run to tens of megabytes.
fn excerpt<'a>(index: &'a str, name: &str) -> Option<&'a str> {
    let key = format!("\n  {name}:\n");
    let entries = &index[index.find("\nentries:\n")?..];
    let rest = &entries[entries.find(&key)?..];
    let is_inside = |line: &&str| line.starts_with("  - ") || line.starts_with("   ") || line.trim().is_empty();
    let length: usize = rest[key.len()..].split_inclusive('\n').take_while(is_inside).map(str::len).sum();
    Some(&rest[..key.len() + length])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_of_an_index_gives_the_same_releases() {
        for index in [
            "apiVersion: v1\nentries:\n  a:\n  - version: 1.0.0\n  b:\n  - version: 2.0.0\n\n  - version: 3.0.0\n  c: []\n",
            "apiVersion: v1\nentries:\n  a:\n  - &x {version: 2.0.0}\n  b:\n  - *x\n  - version: 3.0.0\n",
            r#"{"entries": {"b": [{"version": "2.0.0"}, {"version": "3.0.0"}]}}"#,
        ] {
            let releases = releases(&Source::file("index.yaml", index), "b").unwrap();
            assert_eq!(releases, yaml::parse("[{version: 2.0.0}, {version: 3.0.0}]"), "{index}");
        }
    }
}
