//! Helm's own flags, under `args`, `syncArgs` and `templateArgs` in `helmDefaults`.

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result, Severity};
use plimsoll_core::go::duration;
use plimsoll_core::yaml::Node;

use super::{HelmfileReader, form, keys};

/// Each with the key of `helmDefaults` that means the same.
const SWITCHES: [(&str, &str); 10] = [
    ("--wait", "wait"),
    ("--wait-for-jobs", "waitForJobs"),
    ("--atomic", "atomic"),
    ("--rollback-on-failure", "atomic"),
    ("--create-namespace", "createNamespace"),
    ("--reuse-values", "reuseValues"),
    ("--skip-crds", "skipCRDs"),
    ("--devel", "devel"),
    ("--plain-http", "plainHttp"),
    ("--insecure-skip-tls-verify", "insecureSkipTLSVerify"),
];
/// They tune Helm itself, or ask for what plimsoll does anyway.
const NO_EFFECT: &str = "--debug --hide-notes --render-subchart-notes --install --reset-values --include-crds \
    --dependency-update --burst-limit --qps";
const CHANGES_OBJECTS: &str = "--values -f --set-file --set-json --set-literal --namespace -n --post-renderer-args";

impl HelmfileReader<'_> {
    /// Rewrites the flags as keys of `defaults`. Those of `--set` and `--set-string` keep their names, and hold a list.
    pub fn read_arguments(&self, defaults: &mut Node, found: &mut Diagnostics) -> Result<()> {
        for key in ["templateArgs", "syncArgs", "args"] {
            for (flag, value) in flags(form::list(key, &defaults[key])?)? {
                self.read_flag(&flag, value, defaults, found)?;
            }
        }
        Ok(())
    }

    fn read_flag(&self, flag: &str, value: Node, defaults: &mut Node, found: &mut Diagnostics) -> Result<()> {
        let text = value.as_str().unwrap_or_default();
        let is_among = |flags: &str| flags.split_whitespace().any(|it| it == flag);
        let placed = |node: Node| Node { span: value.span.clone(), ..node };
        let not_read = |severity| keys::not_read(severity, &format!("Helm's `{flag}`"), value.span()).sensitive();
        if let Some((_, key)) = SWITCHES.iter().find(|(name, _)| *name == flag) {
            *defaults.slot(key) = placed((!matches!(text, "false" | "hookOnly")).into());
            return Ok(());
        }
        match flag {
            "--kube-context" => *defaults.slot("kubeContext") = value,
            "--post-renderer" => *defaults.slot("postRenderer") = value,
            "--history-max" => {
                *defaults.slot("historyMax") = text.parse::<i64>().map_or(value.clone(), |it| placed(it.into()))
            }
            "--timeout" => {
                let wrong = |_| form::invalid("--timeout takes a duration, such as 10m", &value);
                *defaults.slot("timeout") = placed((duration::parse(text).map_err(wrong)? / 1_000_000_000).into());
            }
            "--set" | "--set-string" => {
                *defaults.slot(flag) = Vec::from_iter(defaults[flag].items().iter().cloned().chain([value])).into();
            }
            "--kubeconfig" => found.extend(self.refuse_kubeconfig(&value)),
            _ if is_among(NO_EFFECT) => {}
            _ if is_among(CHANGES_OBJECTS) => {
                found.push(not_read(Severity::Error).help("the objects would differ, so say it in the releases' keys"));
            }
            _ => found.push(not_read(Severity::Warning).help("the run goes on without it")),
        }
        Ok(())
    }

    /// A kubeconfig can name a program, so none is taken from a repository. But nothing may go to another cluster.
    fn refuse_kubeconfig(&self, path: &Node) -> Option<Diagnostic> {
        let severity = match self.request.command {
            _ if self.request.has_kubeconfig => return None,
            "render" | "check" | "project" => return None,
            "apply" | "delete" => Severity::Error,
            _ => Severity::Warning,
        };
        let help = "pass --kubeconfig yourself, so that no other cluster is used";
        Some(keys::not_read(severity, "Helm's `--kubeconfig`", path.span()).help(help))
    }
}

/// Each flag with its value, which may be empty. Helmfile joins the items, and splits them at every space.
fn flags(items: &[Node]) -> Result<Vec<(String, Node)>> {
    let mut flags = Vec::<(String, Node)>::new();
    for item in items {
        let placed = |text: &str| Node { span: item.span.clone(), ..text.into() };
        for word in form::scalar_text("an argument", item)?.split_whitespace() {
            if word.starts_with('-') {
                let (flag, value) = word.split_once('=').unwrap_or((word, ""));
                flags.push((flag.into(), placed(value)));
            } else if let Some((_, value)) = flags.last_mut().filter(|(_, value)| value.as_str() == Some("")) {
                *value = placed(word);
            }
        }
    }
    Ok(flags)
}
