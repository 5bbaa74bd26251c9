//! A directory a stage, and the Flux Kustomizations that apply them in turn.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::str::FromStr;

use serde_json::json;

use super::{Layout, must_survive};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::object::{HookEvent, Object, Order, Stage};

const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";
const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
/// Marks the Kustomizations that we generate, which are not part of the package.
const STAGE: &str = "plimsoll/stage";
/// Directories are numbered with four digits, so that they sort in the order to apply them.
const WAVES: std::ops::RangeInclusive<i32> = -499..=498;

/// Where Flux finds the output directory.
pub struct Location {
    pub source: SourceRef,
    /// The directory's path inside the source.
    pub path: String,
}

#[derive(Clone, Debug)]
pub struct SourceRef {
    kind: String,
    namespace: String,
    name: String,
}

/// Reads `KIND/NAME[.NAMESPACE]`, as the `flux` program does.
impl FromStr for SourceRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('/').unwrap_or(("GitRepository", text));
        let (name, namespace) = name.rsplit_once('.').unwrap_or((name, "flux-system"));
        match ["GitRepository", "OCIRepository", "Bucket"].into_iter().find(|known| known.eq_ignore_ascii_case(kind)) {
            Some(kind) if !name.is_empty() => {
                Ok(Self { kind: kind.into(), namespace: namespace.into(), name: name.into() })
            }
            _ => {
                Err("expected GitRepository/NAME, OCIRepository/NAME or Bucket/NAME, optionally followed by .NAMESPACE")
            }
        }
    }
}

/// The path of a directory from the top of its git checkout, else from the working directory. Any other
/// directory is taken to be the top of a source.
pub fn path_in_source(directory: &Path) -> String {
    let mut absolute = std::path::PathBuf::new();
    for part in std::path::absolute(directory).unwrap_or_default().components() {
        if part == Component::ParentDir {
            absolute.pop();
        } else {
            absolute.push(part);
        }
    }
    let checkout = absolute.ancestors().find(|ancestor| ancestor.join(".git").exists()).map(Path::to_owned);
    let top = checkout.or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let parts = absolute.strip_prefix(top).into_iter().flatten().map(|part| part.to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}

pub fn annotate(objects: &mut Vec<Object>, diagnostics: &mut Diagnostics) {
    objects.retain(|object| {
        let runs = hook_timing(object) != Some(HookTiming::Never);
        if !runs {
            let message = "left out: Flux has no hooks, and would run this one at install";
            diagnostics.push(Diagnostic::warning("hook-left-out", message).at(object.span()).object(object));
        }
        runs
    });
    for object in objects {
        let wanted = [
            (PRUNE, "disabled", must_survive(object)),
            (SUBSTITUTE, "disabled", object.node.to_string().contains("${")),
            // A changed Job can only be replaced.
            (FORCE, "enabled", hook_timing(object).is_some() && object.is("batch", "Job")),
        ];
        for (key, value, applies) in wanted {
            if applies && object.annotation(key).is_none() {
                object.set_annotation(key, value);
            }
        }
    }
}

pub fn layout(objects: &[Object], order: &Order, release: &str, location: &Location) -> Result<Layout> {
    let mut stages: BTreeMap<Directory, Vec<&Object>> = BTreeMap::new();
    for object in objects {
        stages.entry(Directory::of(object, order)?).or_default().push(object);
    }
    let mut layout = Layout::default();
    let mut kustomizations: Vec<Object> = Vec::new();
    for (directory, objects) in stages {
        layout.add(&directory.path(), objects)?;
        kustomizations.push(directory.kustomization(release, location, kustomizations.last()));
    }
    layout.add("", &kustomizations)?;
    Ok(layout)
}

pub fn is_stage(object: &Object) -> bool {
    object.is("kustomize.toolkit.fluxcd.io", "Kustomization") && object.annotation(STAGE).is_some()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Directory {
    number: i32,
    name: String,
    stage: Stage,
}

impl Directory {
    fn of(object: &Object, order: &Order) -> Result<Self> {
        let (wave, stage) = order.position(object);
        let name = stage.to_string().to_lowercase().replace(' ', "-");
        let hooks = |number, name: &str| Self { number, name: name.into(), stage: Stage::Workloads };
        Ok(match (wave, hook_timing(object)) {
            (None, _) => Self { number: stage as i32, name, stage },
            (_, Some(HookTiming::Before)) => hooks(2, "pre-hooks"),
            (_, Some(_)) => hooks(9999, "post-hooks"),
            (Some(0), None) => Self { number: 5000 + stage as i32, name, stage },
            (Some(wave), None) if WAVES.contains(&wave) => {
                Self { number: 5000 + 10 * wave + stage as i32, name: format!("wave{wave}-{name}"), stage }
            }
            (Some(_), None) => {
                let message = format!("for Flux, a wave lies between {} and {}", WAVES.start(), WAVES.end());
                return Err(Diagnostic::error("invalid-wave", message).at(object.span()).object(object));
            }
        })
    }

    fn path(&self) -> String {
        format!("{:04}-{}", self.number, self.name)
    }

    fn kustomization(&self, release: &str, location: &Location, previous: Option<&Object>) -> Object {
        let SourceRef { kind, namespace, name } = &location.source;
        let path = location.path.split('/').filter(|part| !matches!(*part, "" | "."));
        let mut kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": format!("{release}-{}", self.name), "namespace": namespace, "annotations": {STAGE: self.name}},
            "spec": {
                "interval": "10m",
                "retryInterval": "1m",
                "timeout": "5m",
                "sourceRef": {"kind": kind, "name": name},
                "path": format!("./{}{}", path.map(|part| part.to_owned() + "/").collect::<String>(), self.path()),
                "prune": self.stage > Stage::Namespaces,
                // A volume claim is not ready until its workload runs, which is a later stage.
                "wait": self.stage != Stage::Configuration,
            },
        });
        if let Some(previous) = previous {
            kustomization["spec"]["dependsOn"] = json!([{"name": previous.name()}]);
        }
        Object { node: kustomization.into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum HookTiming {
    Before,
    After,
    /// Only on deletion or rollback.
    Never,
}

fn hook_timing(object: &Object) -> Option<HookTiming> {
    let hook = object.hook()?;
    let runs = |install, upgrade| hook.runs_on(install) || hook.runs_on(upgrade);
    let before = runs(HookEvent::PreInstall, HookEvent::PreUpgrade);
    Some(match (before, runs(HookEvent::PostInstall, HookEvent::PostUpgrade)) {
        (true, _) => HookTiming::Before,
        (_, true) => HookTiming::After,
        _ => HookTiming::Never,
    })
}
