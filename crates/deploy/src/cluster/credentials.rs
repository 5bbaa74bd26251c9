//! Proves who the user is, and renews the proof when it expires or the server refuses it.

mod exec;
mod oidc;

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use plimsoll_core::diagnostic::{Diagnostic, Result};
use plimsoll_source::net::tls::ClientIdentity;

use super::kubeconfig::Section;
use super::locked;

/// After this long, a token or a certificate is read from its file again.
const FILE_LIFETIME: SignedDuration = SignedDuration::from_secs(1);
const TOKEN_OR_PASSWORD: [&str; 4] = ["token", "tokenFile", "username", "password"];
const CERTIFICATE: [&str; 2] = ["client-certificate", "client-certificate-data"];

/// What one request presents.
#[derive(Clone, Default)]
pub(super) struct Credential {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<ClientIdentity>,
    expires: Option<Timestamp>,
}

pub(super) struct Credentials(Mutex<State>);

struct State {
    user: Section,
    issuer: Option<Issuer>,
    current: Arc<Credential>,
    warnings: Vec<Diagnostic>,
}

/// What hands out credentials that the kubeconfig does not hold for good.
#[expect(clippy::large_enum_variant, reason = "a run has only one")]
enum Issuer {
    Exec(exec::Plugin),
    Oidc(Box<oidc::OidcProvider>),
}

pub(super) fn are_given(user: &Section) -> bool {
    TOKEN_OR_PASSWORD.iter().chain(&CERTIFICATE).chain(&["exec", "auth-provider"]).any(|key| user.has(key))
}

impl Credentials {
    /// Gets the first credential at once, so that a login never counts against a request's time.
    pub(super) fn new(name: &str, user: Section, cluster: &Section) -> Result<Self> {
        user.refuse_both("exec", "auth-provider")?;
        for token in ["token", "tokenFile"] {
            user.refuse_both(token, "username")?;
            user.refuse_both(token, "password")?;
        }
        let has_any = |keys: &[&str]| keys.iter().any(|key| user.has(key));
        let plugin = user.section("exec")?.map(|exec| exec::Plugin::new(exec, cluster)).transpose()?;
        let provider = user.section("auth-provider")?.map(|it| oidc::OidcProvider::new(name, &it)).transpose()?;
        // What is written out wins. A certificate may go with OIDC, but not with a plugin, which could bring another.
        let plugin = plugin.filter(|_| !has_any(&CERTIFICATE)).map(Issuer::Exec);
        let issuer = plugin.or(provider.map(Box::new).map(Issuer::Oidc)).filter(|_| !has_any(&TOKEN_OR_PASSWORD));

        let mut state = State { user, issuer, current: Arc::default(), warnings: Vec::new() };
        state.current = Arc::new(state.obtain()?);
        Ok(Self(Mutex::new(state)))
    }

    /// Other threads wait while one renews it.
    pub(super) fn current(&self) -> Result<Arc<Credential>> {
        let mut state = locked(&self.0);
        if state.current.expires.is_some_and(|expires| expires <= Timestamp::now()) {
            state.renew()?;
        }
        Ok(Arc::clone(&state.current))
    }

    /// Call after a 401. Returns whether there is now another credential to try.
    pub(super) fn replace(&self, refused: &Arc<Credential>) -> Result<bool> {
        let mut state = locked(&self.0);
        if Arc::ptr_eq(&state.current, refused) {
            state.renew()?;
        }
        Ok(state.current.authorization != refused.authorization || state.current.identity != refused.identity)
    }

    pub(super) fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut locked(&self.0).warnings)
    }
}

impl State {
    fn renew(&mut self) -> Result<()> {
        self.current = Arc::new(match self.obtain() {
            // A file may be missing or empty while it is being replaced.
            Err(_) if self.issuer.is_none() => Credential { expires: reread_at(), ..Credential::clone(&self.current) },
            credential => credential?,
        });
        Ok(())
    }

    fn obtain(&mut self) -> Result<Credential> {
        let user = &self.user;
        match &mut self.issuer {
            Some(Issuer::Exec(plugin)) => plugin.run(),
            Some(Issuer::Oidc(provider)) => {
                Ok(Credential { identity: identity(user)?, ..provider.credential(&mut self.warnings)? })
            }
            None => {
                let reads_files = user.has("tokenFile") || user.has("client-certificate");
                let expires = reread_at().filter(|_| reads_files);
                Ok(Credential { authorization: authorization(user)?, identity: identity(user)?, expires })
            }
        }
    }
}

fn reread_at() -> Option<Timestamp> {
    Timestamp::now().checked_add(FILE_LIFETIME).ok()
}

fn authorization(user: &Section) -> Result<Option<HeaderValue>> {
    let inline = user.text("token")?;
    let from_file = user.read("tokenFile").and_then(|content| match content.as_deref().map(String::from_utf8_lossy) {
        Some(text) if text.trim().is_empty() => Err(user.error("tokenFile", "the file of `tokenFile` is empty")),
        text => Ok(text.map(|text| text.trim().to_owned())),
    });
    // Beside a file, `token` is only what to fall back on.
    let (key, token) = match (from_file, inline) {
        (Ok(Some(token)), _) => ("tokenFile", token),
        (_, Some(token)) => ("token", token.to_owned()),
        (Err(error), None) => return Err(error),
        (Ok(None), None) => {
            let password = user.text("password")?.unwrap_or_default();
            return Ok(user.text("username")?.and_then(|name| basic(name, password)));
        }
    };
    let unusable = || user.error(key, "the token has a line break or another control character in it");
    bearer(&token).map(Some).ok_or_else(|| unusable().help("a token is one line, with no line break at its end"))
}

/// A key without a certificate is ignored.
fn identity(user: &Section) -> Result<Option<ClientIdentity>> {
    let Some(given) = CERTIFICATE.into_iter().find(|key| user.has(key)) else { return Ok(None) };
    user.refuse_both("client-certificate", "client-certificate-data")?;
    user.refuse_both("client-key", "client-key-data")?;
    let Some((certificate, key)) = user.pem("client-certificate")?.zip(user.pem("client-key")?) else {
        return Err(user.error(given, "the client certificate has no key").help("set `client-key` too"));
    };
    ClientIdentity::from_pem(&certificate, &key).map(Some).map_err(|reason| user.error(given, reason))
}

fn bearer(token: &str) -> Option<HeaderValue> {
    secret_header(format!("Bearer {token}"))
}

pub(super) fn basic(user: &str, password: &str) -> Option<HeaderValue> {
    secret_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn secret_header(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
