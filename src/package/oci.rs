//! Pulls a chart from an OCI registry.

use std::collections::{BTreeSet, HashMap};

use reqwest::blocking::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LINK, WWW_AUTHENTICATE};
use reqwest::{StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};

use super::Options;
use super::cache::{self, Digest};
use super::credentials::{Login, TOKEN_USER};
use super::http::{self, Http};
use super::remote::choose;
use super::semver::Version;
use crate::diagnostic::{Diagnostic, Result};
use crate::yaml::{self, Node};

const MANIFEST: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MAX_TAG_PAGES: usize = 1000;
/// A manifest, a token, or all the pages of tags. Parsed, JSON takes many times its size.
const MAX_JSON_BYTES: usize = 8 << 20;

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

/// The chart's archive. `version` is a version or a range; none means the newest release.
pub fn pull(text: &str, version: Option<&str>, options: &Options) -> Result<Vec<u8>> {
    let name = http::without_login(text);
    let invalid = |message: String| Diagnostic::error("invalid-reference", message);
    let reference = Reference::parse(text).ok_or_else(|| {
        invalid(format!("{name} does not name a chart"))
            .help("write oci://HOST/PATH/CHART, with :VERSION or @sha256:… if you like")
    })?;
    if let Some((tag, version)) = reference.tag.zip(version).filter(|(tag, version)| tag.replace('_', "+") != *version)
    {
        return Err(invalid(format!("{name} names the version {tag}, but --version is {version}")).help("keep one"));
    }
    let mut registry = Registry::new(&reference, options)?;
    let manifest = match &reference.digest {
        Some(digest) => cache::fetch(digest, &name, || registry.get(&format!("manifests/{digest}"), MAX_JSON_BYTES))?,
        None => registry.manifest(reference.tag, version, &name)?,
    };
    let manifest = yaml::from_json(&manifest).unwrap_or_default();
    let is_chart = |layer: &&Node| layer["mediaType"].as_str().is_some_and(|kind| CHART_LAYERS.contains(&kind));
    let digest =
        manifest["layers"].items().iter().find(is_chart).and_then(|layer| Digest::parse(layer["digest"].as_str()?));
    let digest = digest.ok_or_else(|| {
        Diagnostic::error("package-not-found", format!("{name} is not a Helm chart"))
            .help("it may be a container image")
    })?;
    cache::fetch(&digest, &name, || registry.get(&format!("blobs/{digest}"), http::MAX_DOWNLOAD_BYTES))
}

enum Authorization {
    NotAsked,
    Basic(Option<Login>),
    Bearer(SecretString),
}

struct Registry<'a> {
    http: Http,
    host: &'a str,
    path: &'a str,
    /// Ends in `/v2/PATH/`.
    base: Url,
    options: &'a Options,
    authorization: Authorization,
}

impl<'a> Registry<'a> {
    fn new(reference: &Reference<'a>, options: &'a Options) -> Result<Self> {
        let Reference { host, path, .. } = *reference;
        let scheme = if options.plain_http { "http" } else { "https" };
        let server = if host == "docker.io" { "registry-1.docker.io" } else { host };
        let base = http::parse_url(&format!("{scheme}://{server}/v2/{path}/"))?;
        Ok(Self { http: Http::new(options)?, host, path, base, options, authorization: Authorization::NotAsked })
    }

    fn manifest(&mut self, tag: Option<&str>, version: Option<&str>, name: &str) -> Result<Vec<u8>> {
        if let Some(tag) = tag {
            return self.tagged(tag);
        }
        if let Some(exact) = version.filter(|version| version.parse::<Version>().is_ok()) {
            match self.tagged(exact) {
                Err(error) if error.code == "package-not-found" => {}
                result => return result,
            }
        }
        let tags = self.tags()?;
        self.tagged(choose(name, tags.iter().map(|tag| (tag.as_str(), tag)), version)?)
    }

    /// A tag cannot hold `+`, so Helm writes `_`.
    fn tagged(&mut self, version: &str) -> Result<Vec<u8>> {
        self.get(&format!("manifests/{}", version.replace('+', "_")), MAX_JSON_BYTES)
    }

    fn tags(&mut self) -> Result<BTreeSet<String>> {
        let (mut tags, mut bytes, mut url) = (BTreeSet::new(), 0, self.url("tags/list")?);
        for _ in 0..MAX_TAG_PAGES {
            let response = self.send(&url)?;
            let link = response.headers().get(LINK).and_then(|link| link.to_str().ok()?.split(['<', '>']).nth(1));
            let next = link.and_then(|link| url.join(link).ok()).filter(|next| next.origin() == url.origin());
            let page = self.body(response, &url, MAX_JSON_BYTES)?;
            bytes += page.len();
            if bytes > MAX_JSON_BYTES {
                break;
            }
            let page = yaml::from_json(&page).unwrap_or_default();
            tags.extend(page["tags"].items().iter().filter_map(Node::as_str).map(|tag| tag.replace('_', "+")));
            let Some(next) = next else { return Ok(tags) };
            url = next;
        }
        let message =
            format!("{} lists more than {MAX_TAG_PAGES} pages or {} MiB of tags", self.host, MAX_JSON_BYTES >> 20);
        Err(Diagnostic::error("limit", message).help("give an exact --version"))
    }

    fn url(&self, path: &str) -> Result<Url> {
        http::parse_url(&format!("{}{path}", self.base))
    }

    fn get(&mut self, path: &str, max_bytes: usize) -> Result<Vec<u8>> {
        let url = self.url(path)?;
        let response = self.send(&url)?;
        let stated =
            response.headers().get("docker-content-digest").and_then(|digest| Digest::parse(digest.to_str().ok()?));
        let body = self.body(response, &url, max_bytes)?;
        stated.map_or(Ok(()), |digest| digest.verify(&body, url.as_str())).map(|()| body)
    }

    fn body(&self, response: Response, url: &Url, max_bytes: usize) -> Result<Vec<u8>> {
        self.http.body(response, url, max_bytes).map_err(|error| match error.code {
            "login" => error.help(format!(
                "check the chart's name, and log in with `docker login {0}` or `helm registry login {0}`, or give --username and --password",
                self.host
            )),
            _ => error,
        })
    }

    /// Credentials are looked for, and sent, only once the registry asks for them.
    fn send(&mut self, url: &Url) -> Result<Response> {
        let request = match &self.authorization {
            Authorization::NotAsked => self.http.request(url, None),
            Authorization::Basic(login) => self.http.request(url, login.as_ref()),
            Authorization::Bearer(token) => self.http.request(url, None).bearer_auth(token.expose_secret()),
        };
        let response = self.http.send(request.header(ACCEPT, MANIFEST), url)?;
        // A challenge from where a redirect led is not the registry's.
        let is_asked = response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin();
        if !is_asked || !matches!(self.authorization, Authorization::NotAsked) {
            return Ok(response);
        }
        let login =
            Login::from_flags(self.options).map_or_else(|| Login::for_registry(self.host), |login| Ok(Some(login)))?;
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        self.authorization = match challenge.and_then(bearer_challenge) {
            Some(challenge) => Authorization::Bearer(self.token(&challenge, login.as_ref())?),
            None => Authorization::Basic(login),
        };
        self.send(url)
    }

    fn token(&self, challenge: &HashMap<String, &str>, login: Option<&Login>) -> Result<SecretString> {
        let refused = |reason: &str| Diagnostic::error("login", format!("the token service of {} {reason}", self.host));
        let mut url = http::parse_url(challenge.get("realm").unwrap_or(&""))?;
        if url.scheme() != "https" && !self.options.plain_http {
            return Err(refused("does not use TLS"));
        }
        let scope = format!("repository:{}:pull", self.path);
        let wanted =
            [("scope", scope.as_str())].into_iter().chain(challenge.get("service").map(|name| ("service", *name)));
        let request = match login.filter(|login| login.username == TOKEN_USER) {
            Some(login) => {
                let token = login.password.expose_secret();
                let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "plimsoll")];
                let form =
                    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(wanted.chain(grant)).finish();
                self.http.client.post(url.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            None => {
                url.query_pairs_mut().extend_pairs(wanted);
                self.http.request(&url, login)
            }
        };
        let answer =
            yaml::from_json(&self.body(self.http.send(request, &url)?, &url, MAX_JSON_BYTES)?).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        token.map(SecretString::from).ok_or_else(|| refused("gave no token"))
    }
}

/// The parameters of `Bearer realm="…",service="…"`.
fn bearer_challenge(header: &str) -> Option<HashMap<String, &str>> {
    let (_, mut rest) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = HashMap::new();
    while let Some((key, after)) = rest.split_once('=') {
        let (after, end) = after.strip_prefix('"').map_or((after, ','), |quoted| (quoted, '"'));
        let (value, after) = after.split_once(end).unwrap_or((after, ""));
        parameters.insert(key.trim_matches([',', ' ']).to_lowercase(), value);
        rest = after;
    }
    Some(parameters)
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

    #[test]
    fn a_challenge_may_hold_commas() {
        let challenge =
            bearer_challenge(r#"Bearer scope="repository:a:pull,push", realm="https://a/t?x=1",service=s"#).unwrap();
        assert_eq!((challenge["realm"], challenge["service"]), ("https://a/t?x=1", "s"));
        assert_eq!(bearer_challenge(r#"Basic realm="r""#), None);
    }
}
