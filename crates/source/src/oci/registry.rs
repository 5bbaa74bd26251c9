//! The part of the OCI distribution protocol that plimsoll needs: manifests, blobs, tags, and logging in.

mod upload;

use std::collections::{BTreeSet, HashMap};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::yaml;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::Digest;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LINK, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};

use crate::credentials::{Login, RegistryLogin};
use crate::http::Http;
use crate::{SourceOptions, cache, http};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAG_PAGES: usize = 1000;
/// A manifest, a token, or all the pages of tags. Parsed, JSON takes many times its size.
const MAX_JSON_BYTES: usize = 8 << 20;

/// The parameters of `Bearer realm="…",service="…"`.
type Challenge = HashMap<String, String>;

/// Adds a request's own headers and its body.
type Complete<'a> = &'a dyn Fn(RequestBuilder) -> RequestBuilder;

/// One repository of a registry.
pub struct Registry<'a> {
    http: Http,
    host: &'a str,
    path: &'a str,
    /// Ends in `/v2/PATH/`.
    base: Url,
    options: &'a SourceOptions,
    is_pushing: bool,
    /// Credentials are looked for, and sent, only once the registry asks for them.
    is_asked: bool,
    login: Option<RegistryLogin>,
    token: Option<SecretString>,
    /// What went wrong with credential helpers. A public chart can be had all the same.
    helper_failures: Vec<String>,
}

impl<'a> Registry<'a> {
    pub fn new(host: &'a str, path: &'a str, options: &'a SourceOptions) -> Result<Self> {
        let scheme = if options.plain_http { "http" } else { "https" };
        let server = if host == "docker.io" { "registry-1.docker.io" } else { host };
        let (base, http) = (http::parse_url(&format!("{scheme}://{server}/v2/{path}/"))?, Http::new(options)?);
        Ok(Self {
            http,
            host,
            path,
            base,
            options,
            is_pushing: false,
            is_asked: false,
            login: None,
            token: None,
            helper_failures: Vec::new(),
        })
    }

    /// They are warnings after a success, and notes on an error.
    pub fn report_helper_failures<T>(self, outcome: Result<T>, warnings: &mut Diagnostics) -> Result<T> {
        let failures = self.helper_failures.into_iter();
        match outcome {
            Ok(_) => warnings.extend(failures.map(|failure| Diagnostic::warning(Code::Login, failure))),
            Err(error) => return Err(failures.fold(error, Diagnostic::note)),
        }
        outcome
    }

    pub fn manifest(&mut self, digest: &Digest, name: &str) -> Result<Vec<u8>> {
        cache::fetch(digest, name, || self.get(&format!("manifests/{digest}"), MAX_JSON_BYTES))
    }

    pub fn blob(&mut self, digest: &Digest, name: &str) -> Result<Vec<u8>> {
        cache::fetch(digest, name, || self.get(&format!("blobs/{digest}"), http::MAX_DOWNLOAD_BYTES))
    }

    /// The manifest of a version. A tag cannot hold `+`, so Helm writes `_`.
    pub fn tagged(&mut self, version: &str) -> Result<Vec<u8>> {
        self.get(&format!("manifests/{}", version.replace('+', "_")), MAX_JSON_BYTES)
    }

    pub fn tags(&mut self) -> Result<BTreeSet<String>> {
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
        Err(Diagnostic::error(Code::Limit, message).help("give an exact --version"))
    }

    fn url(&self, path: &str) -> Result<Url> {
        http::parse_url(&format!("{}{path}", self.base))
    }

    fn get(&mut self, path: &str, max_bytes: usize) -> Result<Vec<u8>> {
        let url = self.url(path)?;
        let response = self.send(&url)?;
        let stated = stated_digest(&response);
        let body = self.body(response, &url, max_bytes)?;
        stated.map_or(Ok(()), |digest| digest.verify(&body, url.as_str())).map(|()| body)
    }

    fn body(&self, response: Response, url: &Url, max_bytes: usize) -> Result<Vec<u8>> {
        self.http.body(response, url, max_bytes).map_err(|error| match error.code {
            Code::Login => error.help(format!(
                "check the chart's name, and log in with `docker login {0}` or `helm registry login {0}`, or give --username and --password",
                self.host
            )),
            _ => error,
        })
    }

    fn send(&mut self, url: &Url) -> Result<Response> {
        self.send_as(&Method::GET, url, &|request| request.header(ACCEPT, MANIFEST_TYPES))
    }

    /// Any request may be challenged anew: a token expires, or has too narrow a scope.
    fn send_as(&mut self, method: &Method, url: &Url, complete: Complete<'_>) -> Result<Response> {
        let response = self.send_once(method, url, complete)?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.base.origin() {
            return Ok(response);
        }
        let was_asked = std::mem::replace(&mut self.is_asked, true);
        if !was_asked {
            self.login = match Login::from_flags(self.options) {
                Some(login) => Some(RegistryLogin::Password(login)),
                None => RegistryLogin::saved(self.host, &mut self.helper_failures)?,
            };
        }
        let mut challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
        match challenges.find_map(|header| bearer_challenge(header.to_str().ok()?)) {
            Some(challenge) => self.token = Some(self.new_token(&challenge)?),
            None if was_asked || self.password().is_none() => return Ok(response),
            None => {}
        }
        self.send_once(method, url, complete)
    }

    /// A registry may hand an upload to another server, which gets no credentials.
    fn send_once(&self, method: &Method, url: &Url, complete: Complete<'_>) -> Result<Response> {
        let request = self.http.client.request(method.clone(), url.clone());
        let request = match (&self.token, self.password()) {
            _ if url.origin() != self.base.origin() => request,
            (Some(token), _) => request.bearer_auth(token.expose_secret()),
            (None, Some(login)) => request.basic_auth(&login.username, Some(login.password.expose_secret())),
            (None, None) => request,
        };
        self.http.send(complete(request), url)
    }

    fn password(&self) -> Option<&Login> {
        if let Some(RegistryLogin::Password(login)) = &self.login { Some(login) } else { None }
    }

    /// A push starts with a read, whose challenge names too little for the writes after it.
    fn scopes(&self, challenged: Option<&str>) -> String {
        let own = format!("repository:{}:", self.path);
        if !self.is_pushing {
            return challenged.map_or(own + "pull", String::from);
        }
        let others = challenged.unwrap_or_default().split_whitespace().filter(|scope| !scope.starts_with(&own));
        others.fold(format!("{own}pull,push"), |all, scope| format!("{all} {scope}"))
    }

    fn new_token(&self, challenge: &Challenge) -> Result<SecretString> {
        if let Some(RegistryLogin::AccessToken(token)) = &self.login {
            return Ok(token.clone());
        }
        let refused =
            |reason: &str| Diagnostic::error(Code::Login, format!("the token service of {} {reason}", self.host));
        let parameter = |name: &str| challenge.get(name).map(String::as_str).filter(|value| !value.is_empty());
        let mut url = http::parse_url(parameter("realm").ok_or_else(|| refused("has no address"))?)?;
        if url.scheme() != "https" && !self.options.plain_http {
            return Err(refused("does not use TLS"));
        }
        let scopes = &self.scopes(parameter("scope"));
        let service = parameter("service").map(|name| ("service", name));
        let request = if let Some(RegistryLogin::RefreshToken(token)) = &self.login {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token.expose_secret())];
            let fields =
                grant.into_iter().chain([("client_id", "plimsoll"), ("scope", scopes.as_str())]).chain(service);
            let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            self.http.client.post(url.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        } else {
            url.query_pairs_mut().extend_pairs(scopes.split_whitespace().map(|scope| ("scope", scope)).chain(service));
            self.http.request(&url, self.password())
        };
        let answer =
            yaml::from_json(&self.body(self.http.send(request, &url)?, &url, MAX_JSON_BYTES)?).unwrap_or_default();
        let token = |key: &str| answer[key].as_str().filter(|token| !token.is_empty());
        token("access_token").or(token("token")).map(SecretString::from).ok_or_else(|| refused("gave no token"))
    }
}

fn stated_digest(response: &Response) -> Option<Digest> {
    Digest::parse(response.headers().get("docker-content-digest")?.to_str().ok()?)
}

fn bearer_challenge(header: &str) -> Option<Challenge> {
    let (_, mut rest) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = Challenge::new();
    while let Some((key, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let (mut chars, end) = after.strip_prefix('"').map_or((after.chars(), ','), |quoted| (quoted.chars(), '"'));
        let mut value = String::new();
        while let Some(next) = chars.next().filter(|next| *next != end) {
            value.extend(if next == '\\' { chars.next() } else { Some(next) });
        }
        // A repeated name belongs to a further challenge in the same header.
        parameters.entry(key.trim_matches([',', ' ', '\t']).to_lowercase()).or_insert(value);
        rest = chars.as_str();
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_hold_commas_and_quotes() {
        let header = r#"Bearer scope="repository:a:pull,push",error="a \"b=\"", realm = "https://a/t?x=1",service=s"#;
        let challenge = bearer_challenge(header).unwrap();
        assert_eq!(["realm", "service"].map(|name| challenge[name].as_str()), ["https://a/t?x=1", "s"]);
        assert_eq!(bearer_challenge(r#"Basic realm="r""#), None);
    }
}
