//! What registries and chart repositories have in common: choosing a version, and using the cache when the server
//! cannot be reached.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::go::semver::{Constraint, Version};
use plimsoll_render::package::Digest;

use super::http::{self, UNREACHABLE, without_login};
use super::{SourceOptions, cache, oci, repository};

const VERSIONS_SHOWN: usize = 8;

pub struct RemoteChart<'a> {
    /// `None` if `name` is a whole `oci://` reference.
    pub repository: Option<&'a str>,
    /// The name under which `helm repo add` saved the repository, if the user chose it by that.
    pub alias: Option<&'a str>,
    pub name: &'a str,
    pub version: Option<&'a str>,
}

impl RemoteChart<'_> {
    /// What to call it in a diagnostic.
    pub fn shown(&self) -> String {
        let repository = self.repository.map(http::shown);
        without_login(&RemoteChart { repository: repository.as_deref(), ..*self }.address())
    }

    fn address(&self) -> String {
        self.repository
            .map_or(self.name.into(), |repository| format!("{}/{}", repository.trim_end_matches('/'), self.name))
    }

    /// The chart's archive. A tag can move, so the server is asked even for an exact version.
    pub fn pull(&self, options: &SourceOptions, warnings: &mut Diagnostics) -> Result<Vec<u8>> {
        let version = self.wanted_version();
        let pulled = match self.indexed_repository() {
            Some(repository) => repository::pull(repository, self.alias, self.name, version, options, warnings),
            None => oci::pull(&self.address(), version, options, warnings).map(|(_, archive)| archive),
        };
        let tag = self.name.rsplit('/').next().and_then(|last| Some(last.split_once(':')?.1));
        let Some(exact) = version.or(tag).filter(|version| is_exact(version)) else { return pulled };
        let key = format!("{} {exact}", without_login(&self.address()));
        pulled.inspect(|bytes| cache::link_name(&key, bytes)).or_else(|error| {
            let bytes = (error.code == UNREACHABLE).then(|| cache::get_by_name(&key)).flatten().ok_or(error.clone())?;
            let message = format!("using the copy of {} {exact} that was downloaded earlier", self.shown());
            warnings.push(Diagnostic::warning(UNREACHABLE, message).note(error.message.clone()));
            Ok(bytes)
        })
    }

    /// The archive as the server has it now, with the digest by which [`Self::pull_locked`] gets it again.
    pub fn resolve(&self, options: &SourceOptions, warnings: &mut Diagnostics) -> Result<(Digest, Vec<u8>)> {
        let Some(repository) = self.indexed_repository() else {
            return oci::pull(&self.address(), self.wanted_version(), options, warnings);
        };
        let archive = repository::pull(repository, self.alias, self.name, self.wanted_version(), options, warnings)?;
        Ok((cache::put(&archive), archive))
    }

    /// Asks no server if the cache has the archive. A repository has no way to ask for a digest, so that takes `version`.
    pub fn pull_locked(
        &self,
        digest: &Digest,
        version: Option<&str>,
        options: &SourceOptions,
        warnings: &mut Diagnostics,
    ) -> Result<Vec<u8>> {
        let Some(repository) = self.indexed_repository() else {
            let address = self.address();
            return oci::pull(&oci::at_digest(&address, digest), None, options, warnings).map(|(_, archive)| archive);
        };
        if let Some(archive) = cache::get(digest) {
            return Ok(archive);
        }
        // The lock's digest checks the download, so an index without one is no cause for a warning.
        let version = version.or(self.wanted_version());
        let archive = repository::pull(repository, self.alias, self.name, version, options, &mut Diagnostics::new())?;
        digest.verify(&archive, &self.shown())?;
        cache::put(&archive);
        Ok(archive)
    }

    fn wanted_version(&self) -> Option<&str> {
        self.version.map(str::trim).filter(|version| !version.is_empty())
    }

    fn indexed_repository(&self) -> Option<&str> {
        self.repository.filter(|repository| !repository.starts_with("oci://"))
    }
}

/// `1.2` is a range.
pub fn is_exact(version: &str) -> bool {
    version.parse::<Version>().is_ok_and(|parsed| parsed.to_string() == version.trim_start_matches('v'))
}

/// The release whose version is written just as `wanted` is, or else the newest in that range.
pub fn choose<'a, T>(chart: &str, releases: impl Iterator<Item = (&'a str, T)>, wanted: Option<&str>) -> Result<T> {
    let range: Constraint = wanted.unwrap_or("*").parse().map_err(|_| {
        Diagnostic::error(
            Code::InvalidReference,
            format!("`{}` is not a version or a range", wanted.unwrap_or_default()),
        )
        .help("write 1.2.3, 1.2.x, ^1.2 or \">=1.2 <2\"")
    })?;
    let mut releases: Vec<_> =
        releases.filter_map(|(text, release)| Some((text.parse::<Version>().ok()?, text, release))).collect();
    releases.sort_by(|(a, ..), (b, ..)| b.cmp(a));
    let same_text = releases.iter().position(|(_, text, _)| Some(*text) == wanted);
    if let Some(at) = same_text.or_else(|| releases.iter().position(|(version, ..)| range.matches(version))) {
        return Ok(releases.swap_remove(at).2);
    }
    let newest: Vec<_> = releases.iter().take(VERSIONS_SHOWN).map(|(_, text, _)| *text).collect();
    let missing = wanted.map_or("released version".into(), |range| format!("version that matches {range}"));
    Err(Diagnostic::error(Code::PackageNotFound, format!("{chart} has no {missing}"))
        .maybe_help((!newest.is_empty()).then(|| format!("the newest for --version are {}", newest.join(", ")))))
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn the_newest_release_in_range_is_chosen() {
        let tags = ["1.9.0", "latest", "v1.10.0", "2.0.0-rc.1", "1.9.0+b", "0.3.0"];
        let chosen =
            |wanted| choose("c", tags.into_iter().map(|tag| (tag, tag)), wanted).map_err(|error| error.code.name());
        assert_eq!(chosen(None), Ok("v1.10.0"));
        assert_eq!(chosen(Some("1.10.0")), Ok("v1.10.0"));
        assert_eq!(chosen(Some("1.9.0+b")), Ok("1.9.0+b"));
        assert_eq!(chosen(Some("<1")), Ok("0.3.0"));
        assert_eq!(chosen(Some(">0.0.0-0")), Ok("2.0.0-rc.1"));
        assert_eq!(chosen(Some("3")), Err("package-not-found"));
        assert_eq!(chosen(Some("new")), Err("invalid-reference"));
    }
}
