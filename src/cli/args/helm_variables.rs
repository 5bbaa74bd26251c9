//! Helm's variables for the connection. A command typed by Helm's name for it follows them, one typed by plimsoll's
//! own name does not, and either way the user is told.

use std::env;

use clap::{Command, CommandFactory};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

use super::{Cli, Connection};

const HELM_COMMANDS: [&str; 11] =
    ["template", "install", "upgrade", "uninstall", "list", "ls", "status", "history", "rollback", "get", "test"];
const NAMESPACE: &str = "HELM_NAMESPACE";
const INSECURE: &str = "HELM_KUBEINSECURE_SKIP_TLS_VERIFY";

/// Those with no counterpart: the name, the values that change nothing in Helm, and what holds instead.
const UNUSED: [(&str, &[&str], &str); 3] = [
    ("HELM_DRIVER", &["secret", "secrets"], "a release is always recorded in Secrets"),
    ("HELM_BURST_LIMIT", &["100"], "--concurrency limits the requests in flight"),
    ("HELM_QPS", &["0", "0.00"], "--concurrency limits the requests in flight"),
];

/// Whether the command was typed by Helm's name for it. clap does not keep which of its names was used.
pub fn is_helm_command() -> bool {
    let global_flags = Cli::command().get_arguments().cloned().collect::<Vec<_>>();
    let parser = Command::new("plimsoll").args(global_flags).args_override_self(true).allow_external_subcommands(true);
    parser
        .try_get_matches()
        .is_ok_and(|matches| matches.subcommand_name().is_some_and(|it| HELM_COMMANDS.contains(&it)))
}

/// What the environment adds to the flags.
#[derive(Default)]
struct Additions {
    /// Each variable, and the flag that would replace it.
    used: Vec<(&'static str, &'static str)>,
}

impl Additions {
    /// The variable's value, unless the flag was given.
    fn value(&mut self, name: &'static str, flag: &'static str, is_given: bool) -> Option<String> {
        let value = variable(name).filter(|_| !is_given)?;
        self.used.push((name, flag));
        Some(value)
    }

    fn fill<T: From<String>>(&mut self, name: &'static str, flag: &'static str, setting: &mut Option<T>) {
        if let Some(value) = self.value(name, flag, setting.is_some()) {
            *setting = Some(value.into());
        }
    }

    fn fill_cluster(&mut self, connection: &mut Connection) {
        self.fill("HELM_KUBECONTEXT", "--context", &mut connection.context);
        self.fill("HELM_KUBEAPISERVER", "--kube-apiserver", &mut connection.kube_apiserver);
        self.fill("HELM_KUBETOKEN", "--kube-token", &mut connection.kube_token);
        self.fill("HELM_KUBECAFILE", "--kube-ca-file", &mut connection.kube_ca_file);
        self.fill("HELM_KUBETLS_SERVER_NAME", "--kube-tls-server-name", &mut connection.kube_tls_server_name);
        self.fill("HELM_KUBEASUSER", "--as", &mut connection.user);
        if let Some(groups) = self.value("HELM_KUBEASGROUPS", "--as-group", !connection.groups.is_empty()) {
            connection.groups = groups.trim_matches([',', ' ']).split_terminator(',').map(String::from).collect();
        }
        let is_true = |value: String| matches!(value.as_str(), "1" | "t" | "T" | "true" | "True" | "TRUE");
        if connection.kube_insecure_skip_tls_verify.is_none() && variable(INSECURE).is_some_and(is_true) {
            self.used.push((INSECURE, "--kube-insecure-skip-tls-verify"));
            connection.kube_insecure_skip_tls_verify = Some(true);
        }
    }
}

/// Completes `connection` if the command is Helm's, and returns what to tell the user. Offline, only the namespace
/// matters.
pub fn apply(connection: &mut Connection, is_online: bool) -> Result<Vec<Diagnostic>> {
    let (mut completed, mut additions, mut warnings) = (connection.clone(), Additions::default(), Vec::new());
    additions.fill(NAMESPACE, "--namespace", &mut completed.namespace);
    if is_online {
        additions.fill_cluster(&mut completed);
        let is_changed = |name, defaults: &[&str]| variable(name).is_some_and(|it| !defaults.contains(&it.as_str()));
        for (name, _, instead) in UNUSED.into_iter().filter(|(name, defaults, _)| is_changed(*name, defaults)) {
            warnings.push(Diagnostic::warning(Code::HelmVariable, format!("{name} is ignored: {instead}")));
        }
    }
    if additions.used.is_empty() {
        return Ok(warnings);
    }
    let (settings, flags): (Vec<_>, Vec<_>) = additions.used.iter().map(|(name, flag)| (shown(name), *flag)).unzip();
    let (settings, flags) = (settings.join(", "), flags.join(", "));
    if !is_helm_command() {
        let warning = Diagnostic::warning(Code::HelmVariable, format!("this command ignores {settings}"));
        warnings
            .push(warning.help(format!("pass {flags}; only Helm's commands, such as `upgrade`, read its variables")));
        return Ok(warnings);
    }
    if let Some(Err(expected)) = completed.namespace.as_deref().map(super::connection::namespace) {
        return Err(Diagnostic::error(Code::Usage, format!("{} is not a namespace: {expected}", shown(NAMESPACE))));
    }
    *connection = completed;
    let warning = Diagnostic::warning(Code::HelmVariable, format!("using {settings}, as Helm does"));
    warnings.push(warning.help(format!("pass {flags} to say so on the command line")));
    Ok(warnings)
}

/// A token is secret, and a server's URL may hold a password.
fn shown(name: &str) -> String {
    let value = variable(name)
        .filter(|value| name != "HELM_KUBETOKEN" && !(name == "HELM_KUBEAPISERVER" && value.contains('@')));
    value.map_or_else(|| name.into(), |value| format!("{name}={value}"))
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}
