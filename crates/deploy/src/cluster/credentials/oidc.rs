//! A kubeconfig's `oidc` provider: uses the ID token while it lasts, then refreshes it and saves the new tokens.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_source::net::{proxy, root_cause};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{Credential, bearer};
use crate::cluster::config::trust;
use crate::cluster::kubeconfig::{self, Kubeconfig, Section};

/// A token with less time left than this may expire on its way.
const MARGIN_SECONDS: i64 = 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 1 << 20;

pub(super) struct OidcProvider {
    user: String,
    kubeconfig: PathBuf,
    settings: Section,
    tokens: Tokens,
    /// As they were last seen in the kubeconfig.
    saved: Tokens,
}

#[derive(Clone, PartialEq)]
struct Tokens {
    id: Option<String>,
    refresh: Option<String>,
}

impl Tokens {
    fn read(settings: &Section) -> Result<Self> {
        let token = |key| settings.text(key).map(|token| token.map(String::from));
        Ok(Self { id: token("id-token")?, refresh: token("refresh-token")? })
    }
}

impl OidcProvider {
    pub(super) fn new(user: &str, provider: &Section) -> Result<Self> {
        let name = provider.required("name")?;
        if name != "oidc" {
            let error = provider.error("name", format!("there is no auth-provider `{name}`, here or in kubectl"));
            return Err(error.help("have your cluster's tool write the kubeconfig again, with an `exec` plugin"));
        }
        let mut settings = provider.section("config")?.unwrap_or_else(|| provider.clone());
        settings.required("idp-issuer-url")?;
        settings.required("client-id")?;
        // Unlike every other path in a kubeconfig, that of the provider's authority counts from the working directory.
        let kubeconfig = std::mem::take(&mut settings.file);
        let tokens = Tokens::read(&settings)?;
        Ok(Self { user: user.into(), kubeconfig, settings, saved: tokens.clone(), tokens })
    }

    pub(super) fn credential(&mut self, warnings: &mut Vec<Diagnostic>) -> Result<Credential> {
        // If kubectl has refreshed them meanwhile, our refresh token may be spent.
        if let Some(newer) = self.stored().filter(|stored| *stored != self.saved) {
            (self.tokens, self.saved) = (newer.clone(), newer);
        }
        let current = self.tokens.id.as_deref().map(|token| self.to_credential(token)).transpose()?;
        if let Some(current) = current.filter(|it| it.expires.is_some_and(|expires| expires > Timestamp::now())) {
            return Ok(current);
        }
        self.tokens = self.refresh()?;
        match self.save() {
            Ok(()) => self.saved = self.tokens.clone(),
            Err(error) => warnings.push(
                Diagnostic::warning(Code::Kubeconfig, format!("the new OIDC tokens were not saved: {}", error.message))
                    .note("if the provider takes each refresh token only once, you will have to log in again"),
            ),
        }
        self.to_credential(self.tokens.id.as_deref().unwrap_or_default())
    }

    fn to_credential(&self, id_token: &str) -> Result<Credential> {
        let parts: Vec<_> = id_token.split('.').collect();
        let payload = if let [_, payload, _] = parts[..] { BASE64_URL_SAFE_NO_PAD.decode(payload).ok() } else { None };
        let claims = payload.and_then(|payload| serde_json::from_slice::<Value>(&payload).ok());
        let Some((claims, header)) = claims.zip(bearer(id_token)) else {
            return Err(self.settings.error("id-token", "the OIDC ID token is not a JWT").help("log in again"));
        };
        let seconds = (claims["exp"].as_f64().unwrap_or_default() as i64).saturating_sub(MARGIN_SECONDS);
        let expires = Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        Ok(Credential { authorization: Some(header), identity: None, expires: Some(expires) })
    }

    fn stored(&self) -> Option<Tokens> {
        // A pipe can be read only once.
        let now = self.kubeconfig.is_file().then(|| Kubeconfig::load(Some(&self.kubeconfig)))?.ok()?;
        let settings = now.users.get(&self.user)?.section("auth-provider").ok()??.section("config").ok()??;
        let is_ours = |key: &&str| settings.node[*key].as_str() == self.settings.node[*key].as_str();
        Tokens::read(&settings).ok().filter(|_| ["idp-issuer-url", "client-id"].iter().all(is_ours))
    }

    fn save(&self) -> Result<()> {
        if self.stored().is_none() {
            return Err(kubeconfig::invalid(format!("{} no longer has this login", self.kubeconfig.display())));
        }
        kubeconfig::update_user(&self.kubeconfig, &self.user, |user| {
            let settings = user.slot("auth-provider").slot("config");
            for (key, token) in [("id-token", &self.tokens.id), ("refresh-token", &self.tokens.refresh)] {
                *settings.slot(key) = token.as_deref().unwrap_or_default().into();
            }
        })
    }

    fn refresh(&self) -> Result<Tokens> {
        let issuer = self.settings.required("idp-issuer-url")?.trim_end_matches('/');
        let failed = |reason: String| {
            Diagnostic::error(Code::Unauthorized, format!("cannot refresh the OIDC token at {issuer}: {reason}"))
                .help("check the kubeconfig's `auth-provider`, or log in again")
        };
        let Some(refresh_token) = &self.tokens.refresh else {
            return Err(failed("there is no valid `id-token`, and no `refresh-token`".into()));
        };
        let client = Client::builder()
            .tls_backend_preconfigured(trust(&self.settings, "idp-certificate-authority")?.client_config(None))
            .proxy(reqwest::Proxy::custom(proxy::from_environment))
            .user_agent(crate::cluster::client::USER_AGENT)
            .timeout(TIMEOUT)
            .build()
            .map_err(|error| failed(root_cause(&error)))?;
        let discovery = answer(client.get(format!("{issuer}/.well-known/openid-configuration"))).map_err(failed)?;
        let endpoint = discovery["token_endpoint"].as_str().ok_or_else(|| failed("it has no token_endpoint".into()))?;

        let (id, secret) = (self.settings.required("client-id")?, self.settings.text("client-secret")?);
        let post = |client_fields: &[(&str, &str)]| {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token.as_str())];
            let form = Serializer::new(String::new()).extend_pairs(grant).extend_pairs(client_fields).finish();
            client.post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        };
        let escaped = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let in_the_form = Vec::from_iter([("client_id", id)].into_iter().chain(secret.map(|it| ("client_secret", it))));
        // Providers differ in where they take the client's name and secret.
        let granted = answer(post(&[]).basic_auth(escaped(id), Some(escaped(secret.unwrap_or_default()))))
            .or_else(|_| answer(post(&in_the_form)));
        let hide = |reason: String, secret: &str| reason.replace(secret, "***");
        let granted = granted.map_err(|it| failed(secret.into_iter().fold(hide(it, refresh_token), hide)))?;

        let token = |key: &str| granted[key].as_str().filter(|token| !token.is_empty()).map(String::from);
        let id = token("id_token").ok_or_else(|| failed("it gave no id_token; the login needs `openid`".into()))?;
        Ok(Tokens { id: Some(id), refresh: token("refresh_token").or_else(|| Some(refresh_token.clone())) })
    }
}

/// The JSON of a successful answer, or the provider's reason.
fn answer(request: RequestBuilder) -> Result<Value, String> {
    let response = request.send().map_err(|error| root_cause(&error))?;
    let (status, mut body) = (response.status(), Vec::new());
    response.take(MAX_ANSWER_BYTES).read_to_end(&mut body).map_err(|error| root_cause(&error))?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() && body["error"].is_null() {
        return Ok(body);
    }
    let details = ["error", "error_description"].into_iter().filter_map(|key| body[key].as_str());
    Err(details.fold(format!("it answered {status}"), |reason, detail| format!("{reason}: {detail}")))
}
