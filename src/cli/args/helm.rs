//! Helm's flags and commands that plimsoll ignores or refuses.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};

// Helm's flags for what plimsoll always does.
#[derive(Args)]
pub struct HelmFlags {
    /// Helm's flag, which changes nothing here: CRDs are included unless --skip-crds is given
    #[arg(long, hide = true)]
    include_crds: bool,
    /// Helm's flag, which changes nothing here: test hooks are never applied
    #[arg(long, hide = true)]
    skip_tests: bool,
    /// Helm's flag, which changes nothing here: `apply` installs a release that does not exist
    #[arg(short, long, hide = true)]
    install: bool,
    /// Drop the release's earlier values without a warning, even if this run passes none
    #[arg(long, help_heading = "Values")]
    pub reset_values: bool,
    /// Helm's flag, which changes nothing here: secrets are masked unless --show-secrets is given
    #[arg(long, hide = true)]
    hide_secret: bool,
    /// Helm's flag, which changes nothing here: every apply is a server-side apply
    #[arg(long, hide = true, value_name = "MODE", num_args = 0..=1, require_equals = true,
          default_missing_value = "true", value_parser = ["true", "auto"])]
    server_side: Option<String>,
}

/// Whether a value of `--wait` asks to wait. Helm 4's `hookOnly` is the same as leaving the flag out.
pub fn wait_strategy() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["watcher", "legacy", "hookOnly", "true", "false"])
        .map(|strategy| !matches!(strategy.as_str(), "hookOnly" | "false"))
}

/// What to use in place of the Helm command or flag that was not understood.
pub fn advice(error: &clap::Error) -> Option<(&str, &'static str)> {
    let text = |context| if let ContextValue::String(text) = error.get(context)? { Some(text.as_str()) } else { None };
    let typed = match error.kind() {
        ErrorKind::UnknownArgument => text(ContextKind::InvalidArg)?,
        ErrorKind::InvalidSubcommand => text(ContextKind::InvalidSubcommand)?,
        ErrorKind::InvalidValue
            if text(ContextKind::InvalidArg)?.starts_with("--server-side")
                && text(ContextKind::InvalidValue)? == "false" =>
        {
            "--server-side=false"
        }
        _ => return None,
    };
    let advice = match typed {
        "--server-side" | "--server-side=false" => {
            "every apply is a server-side apply, so leave it out; --force-conflicts takes fields from another manager"
        }
        "--force" | "--force-replace" => {
            "use --force-conflicts to take fields from another manager, or --recreate KIND/NAME"
        }
        "--dependency-update" | "dependency" | "dep" => {
            "`plimsoll vendor CHART` fetches a chart's dependencies, and with --update their newest versions"
        }
        "--sign" | "--key" | "--passphrase-file" => {
            "archives are not signed with PGP; sign the digest that `plimsoll push` prints, as with cosign"
        }
        "--skip-schema-validation" | "--disable-openapi-validation" => "--no-check skips the offline checks",
        "--validate" => "`render` always checks offline; `plimsoll diff` also asks the cluster",
        "--dry-run" => "`render` and `diff` never write to the cluster, so leave it out",
        "--keep-history" => "a delete removes the history too; `plimsoll get values RELEASE` saves the values first",
        "--generate-name" | "-g" | "--name-template" | "--name" => "give the release's name as the first argument",
        "--burst-limit" | "--qps" => "--concurrency limits the requests in flight",
        "verify" | "--verify" | "--keyring" => {
            "PGP signatures are not checked; pin a chart by its digest, as in oci://...@sha256:..."
        }
        "--enable-dns" => "rendering never uses the network, so pass the address as a value",
        "--labels" => "a release has no labels of its own; --description adds a line to its history",
        "--render-subchart-notes" => "only the notes of the top chart are shown",
        "--registry-config" => "name the file in HELM_REGISTRY_CONFIG",
        "--repository-cache" | "--content-cache" => "plimsoll has a cache of its own, which PLIMSOLL_CACHE moves",
        "--repository-config" => "name the file in HELM_REPOSITORY_CONFIG",
        "lint" => "`plimsoll check PACKAGE` checks a package, a chart or manifests",
        "repo" | "search" => "name the repository where it is used: `plimsoll render NAME --repo URL --version RANGE`",
        "pull" | "fetch" => "`plimsoll init DIR --from PACKAGE` copies a chart",
        "show" | "inspect" => "`plimsoll values PACKAGE` prints a package's values",
        "metadata" => "`plimsoll status RELEASE` shows the package, its source and its digest",
        "registry" => "log in with `docker login` or `helm registry login`; plimsoll reads their credentials",
        _ => return None,
    };
    Some((typed, advice))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::cli::args::{Cli, CliCommand};

    #[test]
    fn helms_values_for_wait_and_server_side_are_taken() {
        for (flags, waits) in [
            ("--wait", true),
            ("--wait --wait-for-jobs", true),
            ("--wait=watcher", true),
            ("--wait=legacy", true),
            ("--wait=true", true),
            ("--wait=hookOnly", false),
            ("--wait=false", false),
            ("--server-side", false),
            ("--server-side=true", false),
            ("--server-side=auto", false),
        ] {
            let cli = Cli::try_parse_from(format!("plimsoll upgrade {flags} web ./chart").split(' ')).unwrap();
            let CliCommand::Apply(args) = cli.command else { unreachable!() };
            assert_eq!((args.deploy.run.wait, args.deploy.release.as_deref()), (waits, Some("web")), "{flags}");
        }
    }
}
