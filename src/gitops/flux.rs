//! One directory for each stage, and the Flux Kustomizations that apply them in order.

mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::str::FromStr;

pub use names::{StageNames, refuse_renaming};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::object::{Object, Order, Stage};
use serde_json::json;

use super::hooks::HookTiming;
use super::index::IndexFormat;
use super::{Layout, ReleaseManifests, is_never_pruned};

const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";
const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
/// Marks the Kustomizations that we generate, which are not part of the package.
const STAGE: &str = "plimsoll/stage";
/// Directories are numbered with four digits, so that they sort in the order to apply them.
const WAVES: std::ops::RangeInclusive<i32> = -499..=498;

/// What the command line says about the Kustomizations.
pub struct FluxOptions {
    pub source: SourceRef,
    /// The output directory's path inside the source.
    pub path: String,
    pub decryption: Option<Decryption>,
    pub legacy_names: bool,
}

impl FluxOptions {
    /// For the release whose files are `below` the output directory `top`.
    pub fn settings(&self, top: &Path, below: &str, release: &ReleaseManifests) -> Result<KustomizationSettings> {
        let namespace = release.namespace.as_deref().unwrap_or("default");
        Ok(KustomizationSettings {
            names: StageNames::of(&top.join(below), namespace, &release.name, self.legacy_names)?,
            source: self.source.clone(),
            path: format!("{}/{below}", self.path),
            decryption: self.decryption.clone(),
        })
    }
}

/// The Kustomizations of other releases that a release waits for.
pub struct Prerequisites {
    pub names: BTreeSet<String>,
    /// Its CRDs and namespaces do not wait.
    pub goes_ahead: bool,
}

/// What the Kustomizations are called, and where they find their files and their keys.
pub struct KustomizationSettings {
    pub names: StageNames,
    pub source: SourceRef,
    /// The directory's path inside the source.
    pub path: String,
    pub decryption: Option<Decryption>,
}

/// Flux decrypts with sops alone.
#[derive(Clone)]
pub struct Decryption {
    /// The Secret that holds the keys; without one, Flux uses its own identity with a cloud's key service.
    pub secret: Option<String>,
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
        let runs = HookTiming::of(object) != Some(HookTiming::Never);
        if !runs {
            let message = "left out: Flux has no hooks, and would run this one at install";
            diagnostics.push(Diagnostic::warning(Code::HookLeftOut, message).at(object.span()).object(object));
        }
        runs
    });
    for object in objects {
        // Flux would create the Job again, and so run it, each time that its TTL had removed it.
        let is_job = object.is("batch", "Job");
        let spec = object.node.get_mut("spec").filter(|_| is_job);
        let had_ttl = spec.and_then(|spec| spec.remove("ttlSecondsAfterFinished")).is_some_and(|ttl| !ttl.is_null());
        let is_run_by_hook = HookTiming::of(object).is_some() && (is_job || object.is("", "Pod"));
        let wanted = [
            (PRUNE, "disabled", is_never_pruned(object)),
            (SUBSTITUTE, "disabled", object.node.to_string().contains("${")),
            // A changed Job or Pod can only be replaced.
            (FORCE, "enabled", had_ttl || is_run_by_hook),
        ];
        for (key, value, applies) in wanted {
            if applies && object.annotation(key).is_none() {
                object.set_annotation(key, value);
            }
        }
    }
}

pub fn layout(
    objects: &[Object],
    order: &Order,
    settings: &KustomizationSettings,
    prerequisites: &Prerequisites,
) -> Result<Layout> {
    let has_namespaced_names = matches!(settings.names, StageNames::Namespaced { .. });
    let format = if has_namespaced_names { IndexFormat::NamespacedNames } else { IndexFormat::Plain };
    let mut layout = Layout { format, ..Layout::default() };
    let (mut kustomizations, mut others) = (Vec::<Object>::new(), Some(&prerequisites.names));
    for (directory, objects) in stages(objects, order)? {
        layout.add(&directory.path(), objects)?;
        let others = others.take_if(|_| !prerequisites.goes_ahead || directory.stage > Stage::Namespaces);
        let previous = kustomizations.last().map(Object::name);
        let depends_on = Vec::from_iter(previous.into_iter().chain(others.into_iter().flatten().map(String::as_str)));
        kustomizations.push(directory.kustomization(settings, &depends_on));
    }
    layout.add("", &kustomizations)?;
    Ok(layout)
}

/// The names of a release's Kustomizations, in order.
pub fn stage_names(
    objects: &[Object],
    order: &Order,
    settings: &KustomizationSettings,
) -> Result<Vec<(Stage, String)>> {
    Ok(stages(objects, order)?.keys().map(|it| (it.stage, settings.names.name(&it.name))).collect())
}

fn stages<'a>(objects: &'a [Object], order: &Order) -> Result<BTreeMap<Directory, Vec<&'a Object>>> {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        stages.entry(Directory::of(object, order)?).or_default().push(object);
    }
    Ok(stages)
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
        Ok(match (wave, HookTiming::of(object)) {
            (None, _) => Self { number: stage as i32, name, stage },
            (_, Some(HookTiming::Before)) => hooks(2, "pre-hooks"),
            (_, Some(_)) => hooks(9999, "post-hooks"),
            (Some(0), None) => Self { number: 5000 + stage as i32, name, stage },
            (Some(wave), None) if WAVES.contains(&wave) => {
                Self { number: 5000 + 10 * wave + stage as i32, name: format!("wave{wave}-{name}"), stage }
            }
            (Some(_), None) => {
                let message = format!("for Flux, a wave lies between {} and {}", WAVES.start(), WAVES.end());
                return Err(Diagnostic::error(Code::InvalidWave, message).at(object.span()).object(object));
            }
        })
    }

    fn path(&self) -> String {
        format!("{:04}-{}", self.number, self.name)
    }

    fn kustomization(&self, settings: &KustomizationSettings, depends_on: &[&str]) -> Object {
        let SourceRef { kind, namespace, name } = &settings.source;
        let path = settings.path.split('/').filter(|part| !matches!(*part, "" | "."));
        let mut kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": settings.names.name(&self.name), "namespace": namespace, "annotations": {STAGE: self.name}},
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
        if let Some(Decryption { secret }) = &settings.decryption {
            kustomization["spec"]["decryption"] = match secret {
                Some(name) => json!({"provider": "sops", "secretRef": {"name": name}}),
                None => json!({"provider": "sops"}),
            };
        }
        if !depends_on.is_empty() {
            kustomization["spec"]["dependsOn"] = depends_on.iter().map(|name| json!({"name": name})).collect();
        }
        Object { node: kustomization.into() }
    }
}
