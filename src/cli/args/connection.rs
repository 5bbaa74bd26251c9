//! The flags that choose a cluster and a namespace.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use plimsoll_core::object::Naming;
use plimsoll_deploy::cluster;

use crate::project::RunOptions;

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster", next_display_order = 100)]
pub struct Connection {
    /// The release's namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's account]
    #[arg(long, global = true, value_name = "FILE", value_parser = path_or_empty())]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, global = true, visible_alias = "kube-context")]
    pub context: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER", alias = "kube-as-user")]
    pub user: Option<String>,
    /// Act as a member of this group (repeats)
    #[arg(long = "as-group", global = true, value_name = "GROUP", alias = "kube-as-group")]
    pub groups: Vec<String>,
    // Helm's flags that replace a part of the kubeconfig. They are rare, so only the reference lists them.
    /// The server's URL, in place of the kubeconfig's
    #[arg(long, global = true, hide = true)]
    pub kube_apiserver: Option<String>,
    /// A bearer token, in place of the kubeconfig's
    #[arg(long, global = true, hide = true)]
    pub kube_token: Option<String>,
    /// The authority of the server's certificate, in place of the kubeconfig's
    #[arg(long, global = true, hide = true, value_parser = path_or_empty())]
    pub kube_ca_file: Option<PathBuf>,
    /// The name that the server's certificate must have
    #[arg(long, global = true, hide = true)]
    pub kube_tls_server_name: Option<String>,
    /// Do not verify the server's certificate
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub kube_insecure_skip_tls_verify: Option<bool>,
    /// The longest that each request and each wait may take
    #[arg(long, global = true, value_name = "DURATION", default_value = "5m", value_parser = RunOptions::parse_timeout)]
    pub timeout: Duration,
    /// Only then does it replace a release's own `timeout`.
    #[arg(skip)]
    pub is_timeout_given: bool,
    /// Under Argo CD, the checkout that a package's dependencies must stay in.
    #[arg(skip)]
    pub repository_top: Option<PathBuf>,
    /// The project's environment that has set `context`.
    #[arg(skip)]
    pub context_environment: Option<String>,
    /// The most requests in flight
    #[arg(long, global = true, value_name = "N", default_value_t = cluster::ConnectOptions::DEFAULT_CONCURRENCY)]
    pub concurrency: NonZeroUsize,
}

impl Connection {
    /// An empty value counts as none, as scripts for kubectl and Helm expect.
    pub fn options(&self) -> cluster::ConnectOptions {
        let text = |value: &Option<String>| value.clone().filter(|text| !text.is_empty());
        let path = |value: &Option<PathBuf>| value.clone().filter(|path| !path.as_os_str().is_empty());
        cluster::ConnectOptions {
            kubeconfig: path(&self.kubeconfig),
            context: text(&self.context),
            environment: self.context_environment.clone(),
            server: text(&self.kube_apiserver),
            token: text(&self.kube_token).map(Into::into),
            ca_file: path(&self.kube_ca_file),
            tls_server_name: text(&self.kube_tls_server_name),
            insecure_skip_tls_verify: self.kube_insecure_skip_tls_verify.unwrap_or_default(),
            user: text(&self.user),
            groups: self.groups.clone(),
            timeout: self.timeout,
            concurrency: self.concurrency,
        }
    }
}

fn path_or_empty() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

pub(super) fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = Naming::Label.accepts(text);
    is_valid.then(|| text.into()).ok_or("expected up to 63 lower-case letters, digits and inner dashes")
}
