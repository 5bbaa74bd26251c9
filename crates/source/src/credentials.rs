//! The logins and chart repositories that the user already gave to Helm or Docker.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result};
use plimsoll_core::vfs::Vfs;
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Dialect, Node};
use secrecy::SecretString;
use url::Url;

use super::SourceOptions;
use super::cache::path_from;
use super::http::one_line;
use crate::Disk;
use crate::net::root_cause;

/// The user name under which Docker keeps a refresh token.
const TOKEN_USER: &str = "<token>";
/// How a credential helper says that it has nothing for a server, which is no failure.
const NOT_FOUND: &str = "credentials not found in native keychain";
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub password: SecretString,
}

impl Login {
    fn new(username: &str, password: &str) -> Self {
        Self { username: username.into(), password: password.into() }
    }

    fn from_keys(node: &Node, username: &str, password: &str) -> Option<Self> {
        let password = node[password].as_str().filter(|password| !password.is_empty())?;
        Some(Self::new(node[username].as_str()?, password))
    }

    pub fn from_flags(options: &SourceOptions) -> Option<Self> {
        Some(Self { username: options.username.clone()?, password: options.password.clone().unwrap_or_default() })
    }
}

pub enum RegistryLogin {
    Password(Login),
    /// The token service gives an access token for it.
    RefreshToken(SecretString),
    AccessToken(SecretString),
}

impl RegistryLogin {
    /// What `helm registry login` saved, or else `docker login`. A helper that fails is noted and passed over.
    pub fn saved(host: &str, helper_failures: &mut Vec<String>) -> Result<Option<Self>> {
        let helm = helm_file("HELM_REGISTRY_CONFIG", "registry/config.json");
        let docker = path_from("DOCKER_CONFIG").or_else(|| Some(std::env::home_dir()?.join(".docker")));
        for path in [helm, docker.map(|directory| directory.join("config.json"))].into_iter().flatten() {
            let config = read_config(&path)?;
            let server = if registry_of(host) == registry_of(DOCKER_HUB) { DOCKER_HUB } else { host };
            let helpers = [entry_for(&config["credHelpers"], server), &config["credsStore"]];
            if let Some(helper) = helpers.into_iter().filter_map(Node::as_str).find(|name| !name.is_empty()) {
                let program = format!("docker-credential-{helper}");
                match Self::from_helper(&program, server) {
                    Ok(None) => {}
                    Ok(login) => return Ok(login),
                    Err(reason) => helper_failures.push(format!("{program}, which {} names, {reason}", path.display())),
                }
            }
            if let Some(login) = Self::from_entry(entry_for(&config["auths"], server)) {
                return Ok(Some(login));
            }
        }
        Ok(None)
    }

    fn from_entry(entry: &Node) -> Option<Self> {
        let token = |key: &str| entry[key].as_str().filter(|token| !token.is_empty()).map(SecretString::from);
        let encoded = || {
            let pair = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
            pair.split_once(':').map(|(username, password)| Login::new(username, password))
        };
        let token = token("registrytoken").map(Self::AccessToken).or(token("identitytoken").map(Self::RefreshToken));
        token.or_else(|| encoded().or_else(|| Login::from_keys(entry, "username", "password")).map(Self::from))
    }

    /// A helper prints its answer or its complaint on stdout. Its stderr is the user's, since it may prompt there.
    fn from_helper(program: &str, server: &str) -> Result<Option<Self>, String> {
        let not_run = |error: std::io::Error| format!("cannot be run: {}", root_cause(&error));
        let mut child =
            Command::new(program).arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(not_run)?;
        if let Some(mut stdin) = child.stdin.take() {
            // A helper may answer without reading.
            stdin.write_all(server.as_bytes()).ok();
        }
        let output = child.wait_with_output().map_err(not_run)?;
        let said = String::from_utf8_lossy(&output.stdout);
        match said.trim() {
            NOT_FOUND => Ok(None),
            _ if output.status.success() => {
                let answer = yaml::from_json(&output.stdout).map_err(|_| "did not answer in JSON")?;
                Ok(Login::from_keys(&answer, "Username", "Secret").map(Self::from))
            }
            said if said.is_empty() || said.contains("\"Secret\"") => Err(format!("failed with {}", output.status)),
            said => Err(format!("failed: {}", one_line(said))),
        }
    }
}

impl From<Login> for RegistryLogin {
    fn from(login: Login) -> Self {
        if login.username == TOKEN_USER { Self::RefreshToken(login.password) } else { Self::Password(login) }
    }
}

/// The entry under the server's own name, or else under another spelling of it.
fn entry_for<'a>(entries: &'a Node, server: &str) -> &'a Node {
    let respelt = || Some(entries.fields().find(|(name, _)| registry_of(name) == registry_of(server))?.1);
    entries.get(server).or_else(respelt).unwrap_or(&Node::NULL)
}

/// Keys are written as hosts or as addresses, and Docker Hub goes by several names.
fn registry_of(key: &str) -> &str {
    match key.split_once("://").map_or(key, |(_, rest)| rest).split('/').next().unwrap_or_default() {
        "index.docker.io" | "registry-1.docker.io" => "docker.io",
        host => host,
    }
}

/// An entry that `helm repo add` made.
pub struct Repository {
    pub name: String,
    pub url: String,
    entry: Node,
}

impl Repository {
    /// The flags, with what was saved wherever they say nothing.
    pub fn complete(&self, flags: &SourceOptions) -> SourceOptions {
        let file = |key: &str| self.entry[key].as_str().filter(|path| !path.is_empty()).map(PathBuf::from);
        let is_on = |key: &str| self.entry[key].as_bool() == Some(true);
        let mut options = flags.clone();
        if let Some(Login { username, password }) = self.login().filter(|_| flags.username.is_none()) {
            (options.username, options.password) = (Some(username), Some(password));
            options.pass_credentials |= is_on("pass_credentials_all");
        }
        if flags.cert_file.is_none() {
            (options.cert_file, options.key_file) = (file("certFile"), file("keyFile"));
        }
        options.ca_file = options.ca_file.or(file("caFile"));
        options.insecure_skip_tls_verify |= is_on("insecure_skip_tls_verify");
        options
    }

    /// Whether an address lies within the repository's.
    pub fn holds(&self, url: &Url) -> bool {
        Url::parse(&self.url).is_ok_and(|own| {
            let below = url.path().strip_prefix(own.path().trim_end_matches('/'));
            own.origin() == url.origin() && below.is_some_and(|rest| rest.starts_with('/'))
        })
    }

    pub fn login(&self) -> Option<Login> {
        Login::from_keys(&self.entry, "username", "password")
    }
}

pub fn repositories() -> Result<Vec<Repository>> {
    let Some(path) = helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml") else { return Ok(Vec::new()) };
    let repository = |entry: &Node| {
        let (name, url) = (entry["name"].as_str()?.into(), entry["url"].as_str()?);
        let url = if url.contains('?') { url } else { url.trim_end_matches('/') };
        Some(Repository { name, url: url.into(), entry: entry.clone() })
    };
    Ok(read_config(&path)?["repositories"].items().iter().filter_map(repository).collect())
}

fn helm_file(variable: &str, name: &str) -> Option<PathBuf> {
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let shared = || path_from("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(usual)));
    path_from(variable)
        .or_else(|| Some(path_from("HELM_CONFIG_HOME").or_else(|| Some(shared()?.join("helm")))?.join(name)))
}

/// Null if there is no such file. No error quotes the file.
fn read_config(path: &Path) -> Result<Node> {
    if !path.exists() {
        return Ok(Node::default());
    }
    let documents =
        Disk.source(path).and_then(|source| yaml::read(&source, Dialect::Manifest, &mut Diagnostics::new()));
    Ok(documents.map_err(Diagnostic::sensitive)?.pop().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let config = yaml::parse(
            r#"{"auths": {"https://index.docker.io/v1/": {"auth": "bWU6YTpi"}, "r.example:5000": {"identitytoken": "t"}}}"#,
        );
        let login = |host| match RegistryLogin::from_entry(entry_for(&config["auths"], host))? {
            RegistryLogin::Password(login) => Some(format!("{} {}", login.username, login.password.expose_secret())),
            RegistryLogin::RefreshToken(token) | RegistryLogin::AccessToken(token) => {
                Some(token.expose_secret().into())
            }
        };
        assert_eq!(login("registry-1.docker.io").as_deref(), Some("me a:b"));
        assert_eq!(login("r.example:5000").as_deref(), Some("t"));
        assert_eq!(login("r.example"), None);
    }
}
