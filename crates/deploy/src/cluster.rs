//! The only code that talks to an API server. Every call blocks; tokio stays inside.

mod api;
mod backoff;
mod cancel;
mod client;
mod concurrency;
mod config;
mod credentials;
mod discovery;
mod error;
mod kubeconfig;
mod logs;
mod memo;
mod spares;
mod transport;
mod watch;

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use api::{Api, FIELD_MANAGER, Page, Patch, Preconditions, ReadOnly};
pub use cancel::{CancelToken, Cancellation};
pub use discovery::Resource;
pub use error::{Error, Status};
pub(crate) use memo::Memo;
use plimsoll_core::diagnostic::{Diagnostic, Text};
use secrecy::SecretString;
use tokio::sync::Semaphore;
pub use watch::{Watch, WatchEvent};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How to reach a cluster: the flags that plimsoll shares with kubectl and Helm.
#[derive(Clone, Debug)]
pub struct ConnectOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The project's environment that named `context`, if one did. No flag can then choose another.
    pub environment: Option<String>,
    /// This and the next four replace what the kubeconfig says.
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub ca_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    /// `--as`.
    pub user: Option<String>,
    /// `--as-group`.
    pub groups: Vec<String>,
    /// Bounds each request, with its retries, and each wait.
    pub timeout: Duration,
    /// The most requests in flight.
    pub concurrency: NonZeroUsize,
}

impl ConnectOptions {
    pub const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(16).unwrap();
}

/// A handle on one API server that can only read and dry-run.
///
/// Clones share the connections, the discovery cache and the cancel token.
#[derive(Clone)]
pub struct Preview {
    shared: Arc<Shared>,
    timeout: Duration,
    cancel_token: CancelToken,
    /// One for each request that may be in flight. The renewal of a lock must not queue, and has none.
    slots: Option<Arc<Semaphore>>,
    /// Whose requests these are. It is empty for those of the run as a whole.
    release: Text,
}

/// A handle that can also write. For everything else it is a [`Preview`].
#[derive(Clone)]
pub struct Cluster(Preview);

impl Cluster {
    /// Reads the kubeconfig and runs its credential plugin, if any. It sends no request.
    pub fn connect(options: &ConnectOptions) -> Result<Self, Diagnostic> {
        Preview::connect(options).map(Self)
    }

    /// Like [`Preview::api`], with the verbs that write.
    pub fn api<'a>(&'a self, resource: &'a Resource, namespace: Option<&'a str>) -> Api<'a> {
        Api::new(&self.0, resource, namespace)
    }

    /// The same cluster, with a new cancel token, for releasing a lock or recording a failure after a cancellation.
    pub fn for_cleanup(&self, timeout: Duration) -> Self {
        Self(Preview { timeout, cancel_token: CancelToken::default(), slots: None, ..self.0.clone() })
    }

    /// Like [`Preview::for_release`].
    pub fn for_release(&self, release: &impl Display, timeout: Option<Duration>) -> Self {
        Self(self.0.for_release(release, timeout))
    }
}

impl Deref for Cluster {
    type Target = Preview;

    fn deref(&self) -> &Preview {
        &self.0
    }
}

struct Shared {
    client: client::Client,
    credentials: credentials::Credentials,
    runtime: transport::Runtime,
    context: Option<String>,
    namespace: String,
    pod_namespace: Option<String>,
    concurrency: NonZeroUsize,
    /// Until the server has answered once, a failure to connect is more likely a wrong address than a restart.
    has_answered: AtomicBool,
    discovery: discovery::Cache,
    warnings: Mutex<transport::Warnings>,
}

impl Preview {
    fn connect(options: &ConnectOptions) -> Result<Self, Diagnostic> {
        let config::Config { endpoint, credentials, context, namespace, pod_namespace } =
            config::Config::load(options)?;
        let shared = Shared {
            client: client::Client::new(endpoint)?,
            credentials,
            runtime: transport::Runtime::start()?,
            context,
            namespace,
            pod_namespace,
            concurrency: options.concurrency,
            has_answered: AtomicBool::new(false),
            discovery: discovery::Cache::default(),
            warnings: Mutex::default(),
        };
        let slots = Some(Arc::new(Semaphore::new(options.concurrency.get().min(Semaphore::MAX_PERMITS))));
        Ok(Self {
            shared: Arc::new(shared),
            timeout: options.timeout,
            cancel_token: CancelToken::default(),
            slots,
            release: Text::default(),
        })
    }

    /// The server's URL.
    pub fn server(&self) -> &str {
        self.shared.client.server()
    }

    /// The name of the kubeconfig's context, if one is in use.
    pub fn context(&self) -> Option<&str> {
        self.shared.context.as_deref()
    }

    /// The namespace of the kubeconfig's context, or of the Pod that we run in.
    pub fn default_namespace(&self) -> &str {
        &self.shared.namespace
    }

    /// What kubectl and Helm would take instead, since we run in a Pod and the context names no namespace.
    pub fn pod_namespace(&self) -> Option<&str> {
        self.shared.pod_namespace.as_deref()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The same cluster, for requests and waits that may take no longer than `timeout`.
    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(self.timeout), ..self.clone() }
    }

    /// The same cluster for one release, which has warnings of its own and may have its own timeout.
    pub fn for_release(&self, release: &impl Display, timeout: Option<Duration>) -> Self {
        Self { release: release.to_string().into(), timeout: timeout.unwrap_or(self.timeout), ..self.clone() }
    }

    /// Those of [`Self::take_warnings`] that the server gave for the requests of one release.
    pub fn take_warnings_of(&self, release: &impl Display) -> Vec<Diagnostic> {
        locked(&self.shared.warnings).take_of(&release.to_string())
    }

    /// The objects of one kind in `namespace`; `None` is every namespace. A cluster-scoped kind ignores it.
    pub fn api<'a>(&'a self, resource: &'a Resource, namespace: Option<&'a str>) -> Api<'a, ReadOnly> {
        Api::new(self, resource, namespace)
    }

    /// The warnings of the server, and about the credentials, since the last call, each once.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        [self.shared.credentials.take_warnings(), locked(&self.shared.warnings).take()].concat()
    }
}

/// No update under these locks can be left half done, so a poisoned one is still good.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
