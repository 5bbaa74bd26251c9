//! Finds the server and the credentials where kubectl finds them.

use std::net::IpAddr;
use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::error::root_cause;
use super::{Options, client};
use crate::diagnostic::{Diagnostic, Result, did_you_mean};

/// A client, and the URL of its server.
pub(super) async fn client(options: &Options) -> Result<(Client, String)> {
    let mut config = match read_kubeconfig(options)? {
        Some(kubeconfig) => select_context(kubeconfig, options.context.as_deref()).await?,
        None => in_cluster()?,
    };
    // On loopback, compressing a list takes the server longer than sending it.
    config.disable_compression |= is_loopback(&config.cluster_url);
    if options.user.is_some() || !options.groups.is_empty() {
        config.auth_info.impersonate = options.user.clone().or(config.auth_info.impersonate.take());
        config.auth_info.impersonate_groups = Some(options.groups.clone());
    }
    let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
    let client = client::build(config).map_err(|error| {
        Diagnostic::error("kubeconfig", format!("cannot load the credentials for {server}: {}", root_cause(&*error)))
    })?;
    Ok((client, server))
}

/// `None` if no file names a cluster. As in kubectl, only a file given by flag has to exist.
fn read_kubeconfig(options: &Options) -> Result<Option<Kubeconfig>> {
    let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
    let paths: Vec<PathBuf> = match (&options.kubeconfig, listed) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(paths)) => std::env::split_paths(&paths).filter(|path| path.exists()).collect(),
        (None, None) => {
            std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().filter(|p| p.exists()).collect()
        }
    };
    let mut merged = Kubeconfig::default();
    for path in &paths {
        let mut next = Kubeconfig::read_from(path).map_err(|error| match error {
            KubeconfigError::ReadConfig(error, _) => Diagnostic::io("read", path, &error),
            // Past its first line, the parser's message quotes the file, credentials and all.
            error => {
                let reason = root_cause(&error);
                invalid(format!(
                    "{} is not a kubeconfig: {}",
                    path.display(),
                    reason.lines().next().unwrap_or_default()
                ))
            }
        })?;
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(|error| invalid(format!("{}: {error}", path.display())))?;
    }
    Ok((!merged.clusters.is_empty() || options.context.is_some()).then_some(merged))
}

async fn select_context(mut kubeconfig: Kubeconfig, requested: Option<&str>) -> Result<Config> {
    let names = || kubeconfig.contexts.iter().map(|context| context.name.as_str());
    let choices = || format!("pass --context; the kubeconfig has: {}", names().collect::<Vec<_>>().join(", "));
    let Some(name) = requested.or(kubeconfig.current_context.as_deref()).map(str::to_owned) else {
        return Err(invalid("the kubeconfig has no current context").help(choices()));
    };
    let Some(context) = kubeconfig.contexts.iter().find(|context| context.name == name) else {
        let help = did_you_mean(&name, names()).unwrap_or_else(choices);
        return Err(invalid(format!("the kubeconfig has no context `{name}`")).help(help));
    };

    let cluster_name = context.context.as_ref().map(|context| context.cluster.clone()).unwrap_or_default();
    let cluster = kubeconfig.clusters.iter_mut().find(|cluster| cluster.name == cluster_name);
    let mut names_a_proxy = false;
    if let Some(cluster) = cluster.and_then(|named| named.cluster.as_mut()) {
        names_a_proxy = cluster.proxy_url.as_ref().is_some_and(|url| !url.is_empty());
        if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
            server.insert_str(0, "https://");
        }
    }

    let selection = KubeConfigOptions { context: Some(name.clone()), ..Default::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &selection)
        .await
        .map_err(|error| invalid(format!("cannot use the context `{name}`: {error}")))?;
    // Like every Go program, kubectl never sends loopback traffic to HTTPS_PROXY.
    if !names_a_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".into();
    }
    Ok(config)
}

fn in_cluster() -> Result<Config> {
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        return Err(invalid("no cluster is configured").help("set KUBECONFIG or pass --kubeconfig"));
    }
    Config::incluster().map_err(|error| invalid(format!("cannot use the Pod's service account: {error}")))
}

fn is_loopback(url: &http::Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("kubeconfig", message)
}
