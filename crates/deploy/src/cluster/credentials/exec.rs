//! Runs a kubeconfig's credential plugin. No error quotes what it printed, which may be a token.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result, Source};
use plimsoll_core::yaml;
use plimsoll_core::yaml::{Dialect, Node};
use plimsoll_source::net::root_cause;
use plimsoll_source::net::tls::ClientIdentity;
use serde_json::{Value, json};

use super::{Credential, bearer};
use crate::cluster::kubeconfig::Section;

const V1: &str = "client.authentication.k8s.io/v1";
const V1BETA1: &str = "client.authentication.k8s.io/v1beta1";
/// The extension of a cluster that is meant for its plugin.
const EXTENSION: &str = "client.authentication.k8s.io/exec";
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub(super) struct Plugin {
    exec: Section,
    command: PathBuf,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    api_version: String,
    /// `None` if it needs a terminal, and there is none.
    interactive: Option<bool>,
    cluster: Option<Value>,
}

impl Plugin {
    pub(super) fn new(exec: Section, cluster: &Section) -> Result<Self> {
        let (command, api_version) = (exec.required("command")?, exec.required("apiVersion")?);
        if ![V1, V1BETA1].contains(&api_version) {
            let error = exec.error("apiVersion", format!("a credential plugin cannot use {api_version}"));
            return Err(error.help(format!("update the plugin, and write {V1BETA1} or {V1}")));
        }
        let has_terminal = io::stdin().is_terminal();
        let interactive = match exec.text("interactiveMode")?.or((api_version == V1BETA1).then_some("IfAvailable")) {
            Some("Never") => Some(false),
            Some("IfAvailable") => Some(has_terminal),
            Some("Always") => has_terminal.then_some(true),
            _ => return Err(exec.error("interactiveMode", "set `interactiveMode` to Never, IfAvailable or Always")),
        };
        let variable = |entry: &Section| -> Result<(String, String)> {
            Ok((entry.required("name")?.into(), entry.text("value")?.unwrap_or_default().into()))
        };
        // A bare name is looked up in PATH.
        let path = exec.path("command")?.filter(|_| command.contains(std::path::is_separator));
        Ok(Self {
            command: path.unwrap_or_else(|| command.into()),
            arguments: exec.texts("args")?,
            environment: exec.sections("env")?.iter().map(variable).collect::<Result<_>>()?,
            api_version: api_version.into(),
            interactive,
            cluster: exec.flag("provideClusterInfo")?.then(|| cluster_info(cluster)).transpose()?,
            exec,
        })
    }

    pub(super) fn run(&self) -> Result<Credential> {
        let Some(interactive) = self.interactive else {
            let error = self.error("needs a terminal, and standard input is not one");
            return Err(error.help("run this on a terminal, or set `interactiveMode: IfAvailable`"));
        };
        let mut request = json!({
            "kind": "ExecCredential", "apiVersion": self.api_version, "spec": {"interactive": interactive},
        });
        if let Some(cluster) = &self.cluster {
            request["spec"]["cluster"] = cluster.clone();
        }
        let mut child = Command::new(&self.command)
            .args(&self.arguments)
            .envs(self.environment.iter().cloned())
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| self.not_started(&error))?;
        let mut output = String::new();
        let read = child.stdout.take().map(|stdout| stdout.take(MAX_OUTPUT_BYTES).read_to_string(&mut output));
        let status = child.wait().map_err(|error| self.not_started(&error))?;
        if !status.success() {
            return Err(self.error(&format!("failed with {status}")));
        }
        let answer = read.and_then(|_| {
            yaml::read(&Source::file("", output), Dialect::Manifest, &mut Diagnostics::new()).ok()?.into_iter().next()
        });
        self.credential(&answer.unwrap_or_default())
    }

    fn credential(&self, answer: &Node) -> Result<Credential> {
        let is_credential = answer["kind"].as_str().is_none_or(|kind| kind == "ExecCredential");
        if !is_credential || answer["apiVersion"].as_str() != Some(&self.api_version) {
            return Err(self.error(&format!("did not print an ExecCredential of {}", self.api_version)));
        }
        let status = |key: &str| answer["status"][key].as_str().filter(|text| !text.is_empty());
        let identity = match (status("clientCertificateData"), status("clientKeyData")) {
            (Some(certificate), Some(key)) => Some(ClientIdentity::from_pem(certificate.as_bytes(), key.as_bytes())),
            (None, None) if status("token").is_some() => None,
            (None, None) => return Err(self.error("gave neither a token nor a certificate")),
            _ => return Err(self.error("gave only one of a certificate and its key")),
        };
        let header = |token| bearer(token).ok_or_else(|| self.error("gave a token with a control character in it"));
        let time = |text: &str| text.parse().map_err(|_| self.error("gave an expirationTimestamp that is no time"));
        Ok(Credential {
            authorization: status("token").map(header).transpose()?,
            identity: identity
                .transpose()
                .map_err(|reason| self.error(&format!("gave a bad certificate: {reason}")))?,
            // Go prints a time that was never set as the year 1, and reads that as no time.
            expires: status("expirationTimestamp").filter(|text| !text.starts_with("0001-")).map(time).transpose()?,
        })
    }

    fn not_started(&self, error: &io::Error) -> Diagnostic {
        if error.kind() != io::ErrorKind::NotFound {
            return self.error(&format!("cannot be run: {}", root_cause(error)));
        }
        let hint = self.exec.node["installHint"].as_str().map(str::trim).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or("install it, or correct `command` in the kubeconfig");
        self.error("is not installed").help(hint.replace(|c: char| c.is_control() && c != '\n', " "))
    }

    fn error(&self, what: &str) -> Diagnostic {
        let message = format!("the credential plugin `{}` {what}", self.command.display());
        Diagnostic::error(Code::Kubeconfig, message).at(self.exec.node["command"].span()).sensitive()
    }
}

fn cluster_info(cluster: &Section) -> Result<Value> {
    let mut info = json!({});
    for key in ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression"] {
        if cluster.has(key) {
            info[key] = json!(cluster.node[key]);
        }
    }
    if let Some(pem) = cluster.pem("certificate-authority")? {
        info["certificate-authority-data"] = BASE64_STANDARD.encode(pem).into();
    }
    let extension = cluster.node["extensions"].items().iter().find(|entry| entry["name"].as_str() == Some(EXTENSION));
    info["config"] = json!(extension.map(|entry| &entry["extension"]));
    Ok(info)
}
