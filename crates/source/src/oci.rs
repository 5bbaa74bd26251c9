//! Pulls a package or a chart from an OCI registry, and pushes one.

mod artifact;
mod push;
mod registry;

use artifact::ARCHIVE_LAYERS;
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::go::semver::{Version, satisfies};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::files::PackageBudget;
use plimsoll_render::package::{Digest, PackageIdentity, archive};
pub use push::{PushedArchive, push};
use registry::Registry;

use super::remote::{choose, is_exact};
use super::{SourceOptions, cache, http};

/// Behind one index, at any depth.
const MAX_MANIFESTS: usize = 64;

/// `oci://HOST/PATH[:TAG][@DIGEST]`.
#[derive(Debug, PartialEq)]
struct Reference<'a> {
    host: &'a str,
    path: &'a str,
    tag: Option<&'a str>,
    digest: Option<Digest>,
}

impl<'a> Reference<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (host, rest) = text.strip_prefix("oci://")?.trim_end_matches('/').split_once('/')?;
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(Digest::parse(digest)?)),
            None => (rest, None),
        };
        let (path, tag) = rest.split_once(':').map_or((rest, None), |(path, tag)| (path, Some(tag)));
        let is_valid = !host.contains('@') && path.split('/').chain(tag).all(is_word);
        is_valid.then_some(Self { host, path, tag, digest })
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
}

/// The same chart's reference with this digest, and no tag that could have moved.
pub fn at_digest(text: &str, digest: &Digest) -> String {
    Reference::parse(text).map_or(text.into(), |it| format!("oci://{}/{}@{digest}", it.host, it.path))
}

/// The digest of the chart's manifest, and its archive. `version` is a version or a range; none means the newest release.
pub fn pull(
    text: &str,
    version: Option<&str>,
    options: &SourceOptions,
    warnings: &mut Diagnostics,
) -> Result<(Digest, Vec<u8>)> {
    let name = http::without_login(text);
    let reference = Reference::parse(text).ok_or_else(|| {
        Diagnostic::error(Code::InvalidReference, format!("{name} does not name a chart"))
            .help("write oci://HOST/PATH/CHART, with :VERSION or @sha256:… if you like")
    })?;
    if let Some((tag, version)) = reference.tag.zip(version)
        && tag.replace('_', "+") != version.replace('_', "+")
    {
        return Err(version_mismatch(format!("{name} names the version {tag}, but --version is {version}")));
    }
    let mut registry = Registry::new(reference.host, reference.path, options)?;
    let archive = match &reference.digest {
        Some(digest) => {
            pull_pinned(&mut registry, digest, reference.tag, version, &name).map(|archive| (digest.clone(), archive))
        }
        None => find_manifest(&mut registry, reference.tag, version, &name)
            .and_then(|manifest| Ok((cache::put(&manifest), chart_in(&mut registry, &manifest, &name)?))),
    };
    registry.report_helper_failures(archive, warnings)
}

fn version_mismatch(message: String) -> Diagnostic {
    Diagnostic::error(Code::InvalidReference, message).help("keep one")
}

/// The digest decides, but a version beside it must not name another chart.
fn pull_pinned(
    registry: &mut Registry,
    digest: &Digest,
    tag: Option<&str>,
    version: Option<&str>,
    name: &str,
) -> Result<Vec<u8>> {
    let tag = tag.or(version.filter(|version| is_exact(version)));
    // As in Helm, the tag may be gone.
    let tagged = tag.and_then(|tag| Some((tag, Digest::of(registry.tagged(tag).ok()?))));
    if let Some((tag, other)) = tagged.as_ref().filter(|(_, tagged)| tagged != digest) {
        return Err(version_mismatch(format!("{name} is not the version {tag}, which has the digest {other}")));
    }
    let manifest = registry.manifest(digest, name)?;
    let bytes = chart_in(registry, &manifest, name)?;
    if let Some(wanted) = version.filter(|_| tagged.is_none()) {
        let found = PackageIdentity::read(&archive::unpack(&bytes, name, &mut PackageBudget::default())?)?.version;
        if found != wanted && !satisfies(&found, wanted) {
            return Err(version_mismatch(format!("{name} holds the version {found}, but --version is {wanted}")));
        }
    }
    Ok(bytes)
}

fn find_manifest(registry: &mut Registry, tag: Option<&str>, version: Option<&str>, name: &str) -> Result<Vec<u8>> {
    if let Some(tag) = tag {
        return registry.tagged(tag);
    }
    if let Some(exact) = version.filter(|version| version.parse::<Version>().is_ok()) {
        match registry.tagged(exact) {
            Err(error) if error.code == Code::PackageNotFound => {}
            result => return result,
        }
    }
    let tags = registry.tags()?;
    // A build number or a date is no version. Helm does not see `v1.2.3` either, so that is only a last resort.
    let versions = || tags.iter().filter(|tag| is_exact(tag)).map(|tag| (tag.as_str(), tag));
    let seen_by_helm = versions().filter(|(tag, _)| !tag.starts_with('v'));
    registry.tagged(choose(name, seen_by_helm, version).or_else(|_| choose(name, versions(), version))?)
}

/// The archive that a manifest holds. An index may list the chart among images and signatures.
fn chart_in(registry: &mut Registry, top: &[u8], name: &str) -> Result<Vec<u8>> {
    let digest_of = |descriptor: &Node| Digest::parse(descriptor["digest"].as_str()?);
    let is_chart = |layer: &&Node| layer["mediaType"].as_str().is_some_and(|kind| ARCHIVE_LAYERS.contains(&kind));
    let (mut listed, mut charts) = (vec![Digest::of(top)], Vec::<(Digest, Digest)>::new());
    let mut next = 0;
    while let Some(digest) = listed.get(next).cloned() {
        let bytes = if next == 0 { top.to_vec() } else { registry.manifest(&digest, name)? };
        let manifest = yaml::from_json(&bytes).unwrap_or_default();
        let layer = manifest["layers"].items().iter().find(is_chart).and_then(digest_of);
        let layer = layer.filter(|layer| charts.iter().all(|(_, known)| known != layer));
        charts.extend(layer.map(|layer| (digest, layer)));
        listed.extend(manifest["manifests"].items().iter().filter_map(digest_of));
        if listed.len() > MAX_MANIFESTS {
            return Err(Diagnostic::error(
                Code::Limit,
                format!("{name} is an index of over {MAX_MANIFESTS} manifests"),
            ));
        }
        next += 1;
    }
    match charts.as_slice() {
        [(_, layer)] => registry.blob(layer, name),
        [] => Err(Diagnostic::error(Code::PackageNotFound, format!("{name} is not a Helm chart or a package"))
            .help("it may be a container image")),
        several => {
            let digests: Vec<_> = several.iter().map(|(manifest, _)| format!("@{manifest}")).collect();
            Err(Diagnostic::error(Code::InvalidReference, format!("{name} is an index of several charts"))
                .help(format!("in place of a version, name one by its digest: {}", digests.join(" or "))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_have_a_port_a_tag_and_a_digest() {
        let digest = Digest::of("");
        let text = format!("oci://localhost:5000/a/b:1.0.0+c@{digest}");
        let expected = Reference { host: "localhost:5000", path: "a/b", tag: Some("1.0.0+c"), digest: Some(digest) };
        assert_eq!(Reference::parse(&text), Some(expected));
        for invalid in
            ["oci://host", "oci://host/a/../b", "oci://host/a@sha256:12", "oci://me:pw@host/a", "oci://host/a?b"]
        {
            assert_eq!(Reference::parse(invalid), None, "{invalid}");
        }
    }
}
