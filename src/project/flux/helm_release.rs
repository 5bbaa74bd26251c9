//! Reads the chart, the values and the post-renderers of a HelmRelease.

use std::path::Path;

use plimsoll_core::diagnostic::{Advice, Diagnostic, Diagnostics, Result, Rewrite, Severity};
use plimsoll_core::object::Object;
use plimsoll_core::vfs::join_lexically;
use plimsoll_core::yaml::Node;
use plimsoll_render::values::ValuesLayer;

use super::inputs::{FluxName, KnownObjects, text, unknown_values};
use super::sources::below;
use super::unknown::{PLACEHOLDER, placeholder};
use super::walk::FluxReader;
use super::{FluxRelease, invalid, keys, kustomize, origin};
use crate::pipeline::PatchInput;
use crate::project::ProjectRelease;

pub struct HelmReleaseReader<'a> {
    pub reader: &'a FluxReader,
    pub known: &'a KnownObjects,
    pub declared: &'a Object,
    pub release: &'a mut ProjectRelease,
    pub flux: &'a mut FluxRelease,
    pub found: &'a mut Diagnostics,
}

impl<'a> HelmReleaseReader<'a> {
    /// Goes on after a mistake, so that one run reports them all.
    pub fn read(&mut self) {
        let declared = self.declared;
        let spec = &declared.node["spec"];
        keys::check(spec, keys::HELM_RELEASE, self.found);
        keys::check(&spec["install"], keys::INSTALL, self.found);
        if let Err(error) = self.locate_chart(spec) {
            self.release.spec.package.clear();
            self.found.push(error);
        }
        for reference in spec["valuesFrom"].items() {
            let added = self.add_values(reference);
            self.found.accept(added);
        }
        match &spec["values"] {
            values if values.is_null() => {}
            values if values.as_map().is_some() => {
                self.release.spec.values.layers.push(ValuesLayer::Inline(values.clone()));
            }
            values => self.found.push(invalid("`values` must be a map").at(values.span())),
        }
        for renderer in spec["postRenderers"].items() {
            keys::check(renderer, "kustomize", self.found);
            keys::check(&renderer["kustomize"], keys::POST_RENDERER, self.found);
            self.flux.images.extend(renderer["kustomize"]["images"].items().iter().cloned());
            for patch in renderer["kustomize"]["patches"].items().iter().cloned() {
                if patch.get("path").is_some() {
                    self.found.push(invalid("Flux takes a patch only as text, under `patch`").at(patch.span()));
                    continue;
                }
                self.release.spec.patches.push(PatchInput::of_kustomize(patch));
            }
        }
        let is_on = |key: &str| spec["install"][key].as_bool() == Some(true);
        self.release.spec.no_hooks = is_on("disableHooks");
        self.release.spec.create_namespace = is_on("createNamespace");
        self.release.omits_namespace = true;
        self.release.spec.skip_crds = is_on("skipCRDs") || spec["install"]["crds"].as_str() == Some("Skip");
    }

    fn source(&self, reference: &Node, owner: &Object) -> Result<&'a Object> {
        let (name, known) = (FluxName::referred(reference, owner), self.known);
        known.get(&name).ok_or_else(|| {
            let of_kind = known.keys().filter(|it| it.kind == name.kind);
            let help = match of_kind.clone().find(|it| it.name == name.name) {
                Some(other) => Some(format!("there is one in the namespace {}", other.namespace).into()),
                None => Advice::spelling(&name.name, of_kind.map(|it| it.name.as_str())),
            };
            invalid(format!("no Kustomization brings {name}")).at(reference["name"].span()).advise(help)
        })
    }

    fn locate_chart(&mut self, spec: &Node) -> Result<()> {
        let (reference, declared) = (&spec["chartRef"], self.declared);
        if reference.is_null() == spec["chart"].is_null() {
            return Err(invalid("a HelmRelease needs either `chart` or `chartRef`").at(declared.node.key_span("spec")));
        }
        self.release.written.package = reference["name"].span.clone();
        match reference["kind"].as_str() {
            None => self.use_template(&spec["chart"]["spec"], declared),
            Some("HelmChart") => {
                let chart = self.source(reference, declared)?;
                self.use_template(&chart.node["spec"], chart)
            }
            Some("OCIRepository") => {
                let source = &self.source(reference, declared)?.node["spec"];
                keys::check(&source["ref"], keys::OCI_REFERENCE, self.found);
                let (url, wanted) = (url_of(source, &["oci://"])?, |key: &str| text(&source["ref"][key]));
                let is_version = |tag: &str| {
                    let numbers = tag.trim_start_matches('v').split('-').next().unwrap_or_default().split('.');
                    numbers.map(|it| it.parse::<u64>().is_ok()).eq([true; 3]) && !tag.contains('_')
                };
                let spec = &mut self.release.spec;
                (spec.package, spec.source.version) = match (wanted("digest"), wanted("semver"), wanted("tag")) {
                    (Some(digest), ..) => (format!("{url}@{digest}"), None),
                    (_, Some(range), _) => (url.into(), Some(range.into())),
                    (.., Some(tag)) if is_version(tag) => (url.into(), Some(tag.into())),
                    (.., tag) => (format!("{url}:{}", tag.unwrap_or("latest")), None),
                };
                spec.source.plain_http = source["insecure"].as_bool() == Some(true);
                Ok(())
            }
            Some(kind) => Err(refused(&format!("a chart from the kind {kind}"), &reference["kind"])),
        }
    }

    /// `chart` is the `spec` of a HelmChart.
    fn use_template(&mut self, chart: &Node, owner: &Object) -> Result<()> {
        keys::check(chart, keys::CHART, self.found);
        let name = text(&chart["chart"]).ok_or_else(|| invalid("the chart has no name").at(chart.span()))?;
        let (reference, checkout) = (&chart["sourceRef"], &self.reader.checkout);
        self.release.written.package = chart["chart"].span.clone();
        if let Some(top) = checkout.top_of(&FluxName::referred(reference, owner), &chart["chart"], self.known) {
            let inside = |path: &Node| {
                let joined = below(&top, path);
                let missing = || invalid(format!("the repository has no {}", joined.display())).at(path.span());
                checkout.contains(&joined).then(|| joined.display().to_string()).ok_or_else(missing)
            };
            let spec = &mut self.release.spec;
            (spec.package, spec.source.builds_dependencies) = (inside(&chart["chart"])?, true);
            for file in chart["valuesFiles"].items() {
                match inside(file) {
                    Err(_) if chart["ignoreMissingValuesFiles"].as_bool() == Some(true) => {}
                    path => spec.values.layers.push(ValuesLayer::File(path?)),
                }
            }
            return Ok(());
        }
        let (source, version) = (self.source(reference, owner)?, &chart["version"]);
        // In a git repository they start from its top, and otherwise from the chart's.
        let top = Path::new(if source.kind() == "GitRepository" { name } else { "" });
        for file in chart["valuesFiles"].items() {
            let path = join_lexically(Path::new("/"), text(file).unwrap_or_default());
            let outside =
                |_| refused("`valuesFiles` outside a remote chart", file).help("move those values to `values`");
            let inside = path.strip_prefix(join_lexically(Path::new("/"), top)).map_err(outside)?;
            self.flux.values_files.push((inside.display().to_string(), file.span.clone()));
        }
        self.flux.ignores_missing_files = chart["ignoreMissingValuesFiles"].as_bool() == Some(true);
        let (settings, spec) = (&source.node["spec"], &mut self.release.spec);
        match source.kind() {
            "HelmRepository" => {
                let url = url_of(settings, &["oci://", "https://", "http://"])?;
                if !version.is_null() && version.as_str().is_none() {
                    return Err(invalid("a version must be text")
                        .at(version.span())
                        .help("put it in quotes")
                        .correct((!version.is_container()).then(|| Rewrite::quote(version).sure())));
                }
                (spec.package, spec.source.repo) = match url.starts_with("oci://") {
                    true => (format!("{url}/{name}"), None),
                    false => (name.into(), Some(url.into())),
                };
                spec.source.version = text(version).map(String::from);
                spec.source.plain_http = settings["insecure"].as_bool() == Some(true);
            }
            "GitRepository" => {
                let url = url_of(settings, &["https://", "http://", "ssh://"])?;
                let first = ["commit", "name", "semver", "tag", "branch"].map(|key| (key, &settings["ref"][key]));
                let revision = match first.into_iter().find(|(_, it)| text(it).is_some()) {
                    Some(("semver", range)) => return Err(refused("a range of git tags", range)),
                    given => given.and_then(|(_, it)| text(it)).unwrap_or("master"),
                };
                let path = name.trim_start_matches("./").trim_matches('/');
                let path = if matches!(path, "" | ".") { String::new() } else { format!(":{path}") };
                spec.package = format!("git+{url}#{revision}{path}");
            }
            kind => return Err(refused(&format!("a chart from the kind {kind}"), &reference["kind"])),
        }
        Ok(())
    }

    fn add_values(&mut self, reference: &Node) -> Result<()> {
        keys::check(reference, keys::VALUES_FROM, self.found);
        let name = FluxName::referred(reference, self.declared);
        if !matches!(name.kind.as_str(), "ConfigMap" | "Secret") {
            return Err(invalid("values come from a ConfigMap or a Secret").at(reference.span()));
        }
        let key = text(&reference["valuesKey"]).unwrap_or("values.yaml");
        let data = self.known.get(&name).map(|object| self.reader.decrypter.data(object));
        let value = match data.map(|mut data| data.remove(key)) {
            Some(Some(Some(value))) => Ok(value),
            Some(Some(None)) => Err("cannot be decrypted"),
            _ if reference["optional"].as_bool() == Some(true) => return Ok(()),
            Some(None) => return Err(invalid(format!("{name} has no key {key}")).at(reference["name"].span())),
            None => Err("is not in the repository"),
        };
        let value = value.map_err(|reason| self.found.push(unknown_values(&name, reason, reference))).ok();
        match (text(&reference["targetPath"]), value) {
            (Some(path), value) => {
                let value = value.as_ref().and_then(Node::as_str).map_or_else(|| placeholder(key), String::from);
                self.assign(path, &value, reference);
            }
            (None, None) => self.flux.lacks_values = true,
            (None, Some(value)) => {
                let values = kustomize::parse(value.as_str().unwrap_or_default()).ok();
                let not_a_map = || invalid(format!("{key} in {name} is not a YAML map")).at(reference["name"].span());
                let mut values = values.filter(|it| it.is_null() || it.as_map().is_some()).ok_or_else(not_a_map)?;
                origin::retrace(&mut values, &Vec::from_iter(origin::embedded(&value).first()), value.span());
                if name.kind == "Secret" {
                    values.walk(&mut |_, node| node.as_str().into_iter().for_each(|it| self.reader.decrypter.hide(it)));
                }
                self.release.spec.values.layers.extend((!values.is_null()).then(|| ValuesLayer::Inline(values)));
            }
        }
        Ok(())
    }

    /// Flux hands a `targetPath` to Helm's reader of `--set`, so it also wins over `values`.
    fn assign(&mut self, path: &str, value: &str, reference: &Node) {
        let inputs = &mut self.release.spec.values;
        let is_quoted = ['"', '\''].iter().any(|quote| value.starts_with(*quote) && value.ends_with(*quote));
        let (flag, value) = match reference["literal"].as_bool() == Some(true) {
            true => (&mut inputs.set_string, value.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{")),
            false if is_quoted => (&mut inputs.set_string, value.trim_matches(['"', '\'']).into()),
            false => (&mut inputs.set, value.into()),
        };
        let assignment = format!("{path}={value}");
        self.release
            .written
            .assignments
            .extend(reference["targetPath"].span.clone().map(|it| (assignment.clone(), it)));
        flag.push(assignment);
    }
}

fn url_of<'n>(source: &'n Node, schemes: &[&str]) -> Result<&'n str> {
    let url = text(&source["url"])
        .filter(|url| url.contains(PLACEHOLDER) || schemes.iter().any(|scheme| url.starts_with(scheme)));
    let wrong = || invalid(format!("the url must start with {}", schemes.join(" or ")));
    url.map(|url| url.trim_end_matches('/')).ok_or_else(|| wrong().at(source["url"].span().or(source.span())))
}

fn refused(feature: &str, node: &Node) -> Diagnostic {
    let mut error = keys::not_read(feature, node.span());
    error.severity = Severity::Error;
    error
}
