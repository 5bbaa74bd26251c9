//! The flags that say where a remote package is, and how to reach it.

use std::path::PathBuf;

use clap::Args;
use plimsoll_source as source;

use super::Connection;

#[derive(Args)]
#[command(next_help_heading = "Remote charts")]
pub struct PackageFlags {
    /// The chart's version, or a range such as ^1.2
    #[arg(long, value_name = "RANGE")]
    version: Option<String>,
    /// Take pre-releases too; the same as --version '>0.0.0-0'
    #[arg(long)]
    devel: bool,
    /// The repository that holds the chart
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    #[command(flatten)]
    registry: RegistryFlags,
}

// How to reach a registry or a repository.
#[derive(Args)]
pub struct RegistryFlags {
    /// The user name for the repository or registry
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// That user's password
    #[arg(long, env = "PLIMSOLL_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Send the password also to other hosts that the repository's index leads to
    #[arg(long)]
    pass_credentials: bool,
    /// Trust the certificates in this file too
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate for the repository or registry
    #[arg(long, value_name = "FILE")]
    cert_file: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Do not verify the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    /// Reach the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl PackageFlags {
    pub fn options(&self, connection: &Connection) -> source::SourceOptions {
        source::SourceOptions {
            version: self.version.clone().or_else(|| self.devel.then(|| source::SourceOptions::ANY_VERSION.into())),
            repo: self.repo.clone(),
            ..self.registry.options(connection)
        }
    }
}

impl RegistryFlags {
    pub fn options(&self, connection: &Connection) -> source::SourceOptions {
        source::SourceOptions {
            built_in: crate::builtin::PACKAGES,
            plain_http: self.plain_http,
            username: self.username.clone(),
            password: self.password.clone().map(Into::into),
            pass_credentials: self.pass_credentials,
            ca_file: self.ca_file.clone(),
            cert_file: self.cert_file.clone(),
            key_file: self.key_file.clone(),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            timeout: Some(connection.timeout),
            repository_top: connection.repository_top.clone(),
            ..Default::default()
        }
    }
}
