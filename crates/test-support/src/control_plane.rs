//! A real API server, and the other things outside the crate that tests need.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{env, fs};

use serde_json::Value;

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// A path in `../shared`, which holds data that is not ours to commit. Without it the test should return early.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = repository("../shared").join(path).canonicalize().ok();
    if found.is_none() {
        say_skipped(&format!("../shared/{path} is missing"));
    }
    found
}

/// How many rounds a long test runs: the environment's number, or else `default`.
pub fn size(variable: &str, default: usize) -> usize {
    env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// A program that `scripts/find-program` knows, installed if need be.
pub fn program(name: &str) -> PathBuf {
    find_program(name).unwrap_or_else(|advice| panic!("{advice}"))
}

/// A program that cannot be installed everywhere. Without it the test should return early.
pub fn optional_program(name: &str) -> Option<PathBuf> {
    find_program(name).map_err(|advice| say_skipped(advice.trim())).ok()
}

fn find_program(name: &str) -> Result<PathBuf, String> {
    static FOUND: Mutex<BTreeMap<String, Result<PathBuf, String>>> = Mutex::new(BTreeMap::new());
    let find = || {
        let output = Command::new(repository("scripts/find-program")).arg(name).output().unwrap();
        let path = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
        if output.status.success() { Ok(path) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    };
    FOUND.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_insert_with(find).clone()
}

/// Says why a test returns early. In CI that is a failure, since a skipped test looks like one that passed.
pub fn say_skipped(reason: &str) {
    assert!(env::var_os("CI").is_none_or(|value| value.is_empty()), "CI does not skip tests, but {reason}");
    // The test runner hides what a passing test prints, unless it writes to the handle itself.
    let test = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {reason}", test.name().unwrap_or("a test")).ok();
}

#[expect(deprecated, reason = "it lacks post-quantum key exchange, which loopback can do without")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// What to start. The default is the version in `K8S_VERSION`, with no controllers.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub version: Option<&'a str>,
    /// Runs the controller manager, for garbage collection and namespace deletion.
    pub controllers: bool,
}

pub struct ControlPlane {
    pub dir: PathBuf,
    /// `https://127.0.0.1:PORT`.
    pub server: String,
    /// Trusts the server. A user's token is their name.
    pub client: reqwest::blocking::Client,
    /// Removes the servers when its standard input closes, which happens even if this process is killed.
    keeper: Option<Child>,
}

impl ControlPlane {
    /// The one that the tests of this process share: that in the directory `TEST_CONTROL_PLANE`, or a new one.
    pub fn shared() -> Arc<Self> {
        static SHARED: OnceLock<Result<Arc<ControlPlane>, String>> = OnceLock::new();
        let open = || Self::kept_or_new("TEST_CONTROL_PLANE", Options::default());
        SHARED.get_or_init(open).clone().unwrap_or_else(|reason| panic!("{reason}"))
    }

    /// A second shared one, which runs the controller manager: that in `TEST_CONTROLLERS_PLANE`, or a new one.
    pub fn shared_with_controllers() -> Arc<Self> {
        static SHARED: OnceLock<Result<Arc<ControlPlane>, String>> = OnceLock::new();
        let open = || Self::kept_or_new("TEST_CONTROLLERS_PLANE", Options { controllers: true, version: None });
        SHARED.get_or_init(open).clone().unwrap_or_else(|reason| panic!("{reason}"))
    }

    fn kept_or_new(variable: &str, options: Options) -> Result<Arc<Self>, String> {
        match env::var_os(variable) {
            Some(dir) => Self::connect(dir.into(), None),
            None => Self::try_start(options),
        }
    }

    /// A private one, for a test that disturbs the whole cluster or needs another version. It takes seconds.
    pub fn start(options: Options) -> Arc<Self> {
        Self::try_start(options).unwrap_or_else(|reason| panic!("{reason}"))
    }

    fn try_start(options: Options) -> Result<Arc<Self>, String> {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut keeper = Command::new(repository("scripts/control-plane"))
            .arg("hold")
            .envs(options.version.map(|version| ("K8S_VERSION", version)))
            .env("CONTROLLERS", if options.controllers { "1" } else { "" })
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            // A signal to the tests' process group must leave the keeper alive to clean up.
            .process_group(0)
            .spawn()
            .unwrap();
        let mut kubeconfig = String::new();
        BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut kubeconfig).unwrap();
        match Path::new(kubeconfig.trim()).parent() {
            Some(dir) => Self::connect(dir.into(), Some(keeper)),
            None => {
                keeper.wait().unwrap();
                Err(fs::read_to_string(log).unwrap())
            }
        }
    }

    fn connect(dir: PathBuf, keeper: Option<Child>) -> Result<Arc<Self>, String> {
        let missing = |_| format!("no control plane is up; run: scripts/control-plane up {}", dir.display());
        let server = fs::read_to_string(dir.join("server")).map_err(missing)?.trim().to_owned();
        let authority = fs::read(dir.join("certs/apiserver.crt")).map_err(missing)?;
        crypto().install_default().ok();
        let client = reqwest::blocking::Client::builder()
            .tls_certs_only(reqwest::Certificate::from_pem_bundle(&authority).unwrap())
            .no_proxy()
            .timeout(None)
            .build()
            .unwrap();
        Ok(Arc::new(Self { dir: dir.canonicalize().unwrap(), server, client, keeper }))
    }

    /// Has the contexts `admin`, which is current, and `tenant`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        self.get("/version").unwrap()["minor"].as_str().unwrap().trim_end_matches('+').parse().unwrap()
    }

    /// Sends a request as `admin`, and returns the status and the reply (null if it is not JSON).
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: impl ToString) -> (u16, Value) {
        let request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.server));
        let request = request.bearer_auth("admin").header("Content-Type", content_type).body(body.to_string());
        let response = request.send().unwrap();
        (response.status().as_u16(), serde_json::from_slice(&response.bytes().unwrap()).unwrap_or_default())
    }

    /// `None` if there is nothing at `path`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        let (status, reply) = self.send("GET", path, "application/json", "");
        assert!(matches!(status, 200 | 404), "GET {path}: {status} {reply}");
        (status == 200).then_some(reply)
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if let Some(keeper) = &mut self.keeper {
            // Waiting closes its standard input first.
            keeper.wait().ok();
        }
    }
}
