//! Helm's flags and commands that plimsoll ignores or refuses.

use clap::Args;
use clap::error::{ContextKind, ContextValue, ErrorKind};

// Helm's flags for what plimsoll always does.
#[derive(Args)]
pub struct AlwaysOn {
    /// Helm's flag, which changes nothing here: CRDs are included unless --skip-crds is given
    #[arg(long, hide = true)]
    include_crds: bool,
    /// Helm's flag, which changes nothing here: test hooks are never applied
    #[arg(long, hide = true)]
    skip_tests: bool,
    /// Helm's flag, which changes nothing here: `apply` installs a release that does not exist
    #[arg(short, long, hide = true)]
    install: bool,
    /// Helm's flag, which changes nothing here: values never carry over from an earlier revision
    #[arg(long, hide = true)]
    reset_values: bool,
    /// Helm's flag, which changes nothing here: every apply is a server-side apply
    #[arg(long, hide = true)]
    server_side: bool,
}

/// What to use in place of the Helm command or flag that was not understood.
pub fn advice(error: &clap::Error) -> Option<(&str, &'static str)> {
    let context = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => return None,
    };
    let Some(ContextValue::String(typed)) = error.get(context) else { return None };
    let advice = match typed.as_str() {
        "--atomic" | "--rollback-on-failure" | "--cleanup-on-fail" => {
            "nothing is written until the checks pass, and a rerun finishes a failed run; \
             to undo one, use `plimsoll apply --wait ... || plimsoll rollback RELEASE --yes`"
        }
        "--reuse-values" | "--reset-then-reuse-values" => {
            "values are not stored, so pass them with -f each time; \
             `helm get values RELEASE -o yaml > values.yaml` saves those of a Helm release"
        }
        "--force" | "--force-replace" => {
            "use --force-conflicts to take fields from another manager, or --recreate KIND/NAME"
        }
        "--dependency-update" | "dependency" | "dep" => "`plimsoll vendor CHART` fetches a chart's dependencies",
        "--skip-schema-validation" | "--disable-openapi-validation" => "--no-check skips the offline checks",
        "--validate" => "`render` always checks offline; `plimsoll diff` also asks the cluster",
        "--dry-run" => "`render` and `diff` never write to the cluster, so leave it out",
        "--history-max" | "--keep-history" | "--max" => "a release keeps its last ten revisions until it is deleted",
        "--generate-name" | "-g" | "--name-template" | "--name" => "give the release's name as the first argument",
        "--burst-limit" | "--qps" => "--concurrency limits the requests in flight",
        "--devel" => "use --version '>0.0.0-0'",
        "lint" => "`plimsoll check PACKAGE` checks a package, a chart or manifests",
        "repo" | "search" => "name the repository where it is used: `plimsoll render NAME --repo URL --version RANGE`",
        "pull" | "fetch" => "`plimsoll init DIR --from PACKAGE` copies a chart",
        "show" | "inspect" => "`plimsoll values PACKAGE` prints a package's values",
        "get" => "use `plimsoll status RELEASE` or `plimsoll history RELEASE`",
        "registry" => "log in with `docker login` or `helm registry login`; plimsoll reads their credentials",
        _ => return None,
    };
    Some((typed, advice))
}
