//! Chooses the server, the user and the namespace from the kubeconfig, the flags and the Pod that we run in.

use std::env;
use std::path::Path;

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plimsoll_core::diagnostic::{Diagnostic, Result, did_you_mean};
use plimsoll_source::net::proxy;
use plimsoll_source::net::tls::{Authorities, Trust};
use secrecy::ExposeSecret;
use url::Url;

use super::ConnectOptions;
use super::credentials::{self, Credentials};
use super::kubeconfig::{Kubeconfig, Section, invalid};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const AUTHORITY: &str = "certificate-authority";
const AUTHORITY_DATA: &str = "certificate-authority-data";
const INSECURE: &str = "insecure-skip-tls-verify";
const ESCAPED_IN_HEADER_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) struct Config {
    pub endpoint: Endpoint,
    pub credentials: Credentials,
    pub context: Option<String>,
    pub namespace: String,
    /// What kubectl and Helm take in a Pod, where that is not `namespace`.
    pub pod_namespace: Option<String>,
}

/// Where requests go, and how.
pub(super) struct Endpoint {
    /// Its path, if it has one, comes before that of each request.
    pub server: Url,
    pub proxy: Option<Url>,
    pub trust: Trust,
    /// What the certificate must name, in place of the address.
    pub server_name: Option<String>,
    pub compression: bool,
    pub impersonation: HeaderMap,
}

impl Config {
    pub(super) fn load(options: &ConnectOptions) -> Result<Self> {
        let kubeconfig = Kubeconfig::load(options.kubeconfig.as_deref())?;
        let context = select_context(&kubeconfig, options)?;
        let user_name = context.text("user")?.unwrap_or_default();
        let mut user = kubeconfig.users.get(user_name).cloned().unwrap_or_default();
        let mut cluster = kubeconfig.clusters.get(context.text("cluster")?.unwrap_or_default()).cloned();
        let (pod, mut namespace) = (Pod::detect(), context.text("namespace")?.map(String::from));
        let pod_namespace = pod.as_ref().filter(|_| namespace.is_none()).and_then(Pod::namespace);

        if cluster.is_none() && options.server.is_none() {
            // A misspelt cluster must not lead to the Pod's own.
            let Some(pod) = pod.filter(|_| !context.has("cluster")) else {
                return Err(no_cluster(&kubeconfig, &context));
            };
            (cluster, user) = (Some(pod.cluster()), Pod::user());
            namespace = namespace.or_else(Pod::account_namespace);
        }
        let mut cluster = cluster.unwrap_or_default();
        apply_overrides(options, &mut cluster, &mut user);

        let endpoint = Endpoint::new(&cluster, &user)?;
        // No secret crosses a network in the clear.
        let is_private = endpoint.server.scheme() == "https" || endpoint.is_local();
        let credentials = Credentials::new(user_name, if is_private { user } else { Section::default() }, &cluster)?;
        let namespace = namespace.unwrap_or_else(|| "default".into());
        let context = options.context.clone().or_else(|| kubeconfig.current_context.clone());
        Ok(Self {
            endpoint,
            credentials,
            context,
            pod_namespace: pod_namespace.filter(|it| *it != namespace),
            namespace,
        })
    }
}

/// An empty one if none is asked for and none is current.
fn select_context(kubeconfig: &Kubeconfig, options: &ConnectOptions) -> Result<Section> {
    let Some(name) = options.context.as_ref().or(kubeconfig.current_context.as_ref()) else {
        return Ok(Section::default());
    };
    kubeconfig.contexts.get(name).cloned().ok_or_else(|| {
        let help = did_you_mean(name, kubeconfig.contexts.keys().map(String::as_str));
        let error = invalid(format!("the kubeconfig has no context `{name}`"));
        let Some(environment) = &options.environment else {
            return error.help(help.unwrap_or_else(|| choices(kubeconfig)));
        };
        let cure = "correct that in the project, or use a kubeconfig that has the context";
        error.note(format!("the environment {environment} names it")).help(help.unwrap_or_else(|| cure.into()))
    })
}

fn no_cluster(kubeconfig: &Kubeconfig, context: &Section) -> Diagnostic {
    match context.node["cluster"].as_str().filter(|name| !name.is_empty()) {
        Some(name) => context
            .error("cluster", format!("the kubeconfig has no cluster `{name}`"))
            .maybe_help(did_you_mean(name, kubeconfig.clusters.keys().map(String::as_str))),
        None if !context.node.is_null() => context.error("cluster", "the context names no cluster"),
        None if kubeconfig.contexts.is_empty() => invalid("no cluster is configured").help(choices(kubeconfig)),
        None => invalid("the kubeconfig has no current context").help(choices(kubeconfig)),
    }
}

fn choices(kubeconfig: &Kubeconfig) -> String {
    match Vec::from_iter(kubeconfig.contexts.keys().map(String::as_str)).join(", ") {
        names if names.is_empty() => "set KUBECONFIG or pass --kubeconfig".into(),
        names => format!("pass --context; the kubeconfig has: {names}"),
    }
}

fn apply_overrides(options: &ConnectOptions, cluster: &mut Section, user: &mut Section) {
    if let Some(server) = &options.server {
        cluster.set("server", server.as_str());
    }
    if options.server.is_some() || options.tls_server_name.is_some() {
        cluster.set("tls-server-name", options.tls_server_name.as_deref().unwrap_or_default());
    }
    if options.ca_file.is_some() || options.insecure_skip_tls_verify {
        let file = options.ca_file.as_ref().and_then(|file| std::path::absolute(file).ok()).unwrap_or_default();
        cluster.set(AUTHORITY, &*file.to_string_lossy());
        cluster.set(AUTHORITY_DATA, "");
        cluster.set(INSECURE, options.insecure_skip_tls_verify);
    }
    if let Some(token) = &options.token {
        user.set("token", token.expose_secret());
        user.set("tokenFile", "");
    }
    if let Some(name) = &options.user {
        user.set("as", name.as_str());
    }
    if !options.groups.is_empty() {
        user.set("as-groups", serde_json::json!(options.groups));
    }
}

impl Endpoint {
    fn new(cluster: &Section, user: &Section) -> Result<Self> {
        for (one, other) in [(AUTHORITY, AUTHORITY_DATA), (AUTHORITY, INSECURE), (AUTHORITY_DATA, INSECURE)] {
            cluster.refuse_both(one, other)?;
        }
        let trust = Trust { insecure: cluster.flag(INSECURE)?, ..trust(cluster, AUTHORITY)? };
        let needs_tls = !trust.system || trust.insecure || credentials::are_given(user);
        let server = match cluster.required("server")? {
            url if url.contains("://") => url.to_owned(),
            host => format!("{}://{host}", if needs_tls { "https" } else { "http" }),
        };
        let server = Url::parse(&server).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let server = server.ok_or_else(|| cluster.error("server", "expected a server such as https://host:6443"))?;

        // NO_PROXY does not apply to the kubeconfig's own proxy.
        let proxy = match cluster.text("proxy-url")? {
            Some(url) => Some(Url::parse(url).ok()),
            None => proxy::from_environment(&server).map(Some),
        };
        let is_usable = |url: &Url| url.has_host() && matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h");
        let unusable = || match cluster.has("proxy-url") {
            true => cluster.error("proxy-url", "`proxy-url` must start with http://, https:// or socks5://"),
            false => invalid("the proxy in HTTPS_PROXY or HTTP_PROXY must start with http://, https:// or socks5://"),
        };
        Ok(Self {
            proxy: proxy.map(|url| url.filter(is_usable).ok_or_else(unusable)).transpose()?,
            trust,
            server_name: cluster.text("tls-server-name")?.map(String::from),
            // On loopback, compressing a list takes the server longer than sending it.
            compression: !cluster.flag("disable-compression")? && !proxy::is_loopback(&server),
            impersonation: impersonation(user)?,
            server,
        })
    }

    fn is_local(&self) -> bool {
        proxy::is_loopback(&self.server) && self.proxy.is_none()
    }
}

/// The authorities at `key`, or else the system's.
pub(super) fn trust(section: &Section, key: &str) -> Result<Trust> {
    let inline = format!("{key}-data");
    let given = if section.has(&inline) { &inline } else { key };
    let unusable = || section.error(given, format!("`{given}` holds no PEM certificate"));
    let authorities = section.pem(key)?.map(|pem| Authorities::from_pem(&pem).ok_or_else(unusable));
    Ok(Trust::only_or_system(authorities.transpose()?))
}

fn impersonation(user: &Section) -> Result<HeaderMap> {
    let mut fields = Vec::new();
    for (key, header) in [("as", "user"), ("as-uid", "uid")] {
        fields.extend(user.text(key)?.map(|value| (key, header.to_owned(), value.to_owned())));
    }
    fields.extend(user.texts("as-groups")?.into_iter().map(|group| ("as-groups", "group".into(), group)));
    let extra = user.section("as-user-extra")?.unwrap_or_default();
    for (name, _) in extra.node.fields() {
        let header = format!("extra-{}", utf8_percent_encode(name, ESCAPED_IN_HEADER_NAMES));
        fields.extend(extra.texts(name)?.into_iter().map(|value| ("as-user-extra", header.clone(), value)));
    }
    let mut headers = HeaderMap::new();
    for (key, header, value) in fields {
        if !user.has("as") {
            let error = user.error(key, format!("`{key}` needs a user to act as"));
            return Err(error.help("pass --as, or set `as` in the kubeconfig"));
        }
        let pair = HeaderName::try_from(format!("impersonate-{header}")).ok().zip(HeaderValue::try_from(value).ok());
        pair.and_then(|(name, value)| headers.try_append(name, value).ok())
            .ok_or_else(|| user.error(key, format!("`{key}` cannot be sent in a header")))?;
    }
    Ok(headers)
}

/// The Pod that we run in, if it has its service account's token.
struct Pod {
    server: String,
}

impl Pod {
    fn detect() -> Option<Self> {
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        Path::new(SERVICE_ACCOUNT).join("token").is_file().then(|| Self { server: format!("https://{host}:{port}") })
    }

    fn cluster(&self) -> Section {
        let mut cluster = Section::default();
        cluster.set("server", self.server.as_str());
        if Path::new(SERVICE_ACCOUNT).join("ca.crt").exists() {
            cluster.set(AUTHORITY, format!("{SERVICE_ACCOUNT}/ca.crt"));
        }
        cluster
    }

    fn user() -> Section {
        let mut user = Section::default();
        user.set("tokenFile", format!("{SERVICE_ACCOUNT}/token"));
        user
    }

    fn namespace(&self) -> Option<String> {
        variable("POD_NAMESPACE").or_else(Self::account_namespace)
    }

    fn account_namespace() -> Option<String> {
        let text = std::fs::read_to_string(Path::new(SERVICE_ACCOUNT).join("namespace")).ok()?;
        Some(text.trim().to_owned()).filter(|name| !name.is_empty())
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
