//! Reads a release's `values`, `secrets`, `set` and patches.

use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Diagnostics, Result, Severity, Source};
use plimsoll_core::vfs::join_lexically;
use plimsoll_core::yaml::{self, Dialect, Node};
use plimsoll_render::values::{self, ValuesDialect, ValuesLayer};

use super::state::HelmfileState;
use super::template::HelmfileData;
use super::{HelmfileReader, files, form, keys, origin, programs, transformers};
use crate::pipeline::PatchInput;
use crate::project::{ProjectRelease, SharedValues};

pub struct ReleaseInputs<'a> {
    reader: &'a HelmfileReader<'a>,
    state: &'a HelmfileState,
    declared: &'a Node,
    data: HelmfileData<'a>,
}

impl<'a> ReleaseInputs<'a> {
    pub fn new(reader: &'a HelmfileReader<'a>, state: &'a HelmfileState, declared: &'a Node) -> Self {
        Self { reader, state, declared, data: HelmfileData::new(reader, &state.environment) }
    }

    /// Goes on after a mistake, so that one run reports them all.
    pub fn add_to(&self, release: &mut ProjectRelease, found: &mut Diagnostics) {
        for key in ["values", "secrets", "set", "setString", "strategicMergePatches", "jsonPatches", "transformers"] {
            for entry in found.accept(form::list(key, &self.declared[key])).unwrap_or_default() {
                let added = match key {
                    "values" => self.add_values(entry, release, found),
                    "secrets" => self.add_secrets(entry, release, found),
                    "set" | "setString" => self.add_assignment(entry, key == "setString", release, found),
                    _ => self.add_patches(entry, key, release, found),
                };
                found.accept(added);
            }
        }
        // Those among Helm's own flags come last on its command line.
        let inputs = &mut release.spec.values;
        for (flag, given) in [("--set", &mut inputs.set), ("--set-string", &mut inputs.set_string)] {
            for item in self.state.root["helmDefaults"][flag].items() {
                let assignment = item.as_str().unwrap_or_default().to_owned();
                release.written.assignments.extend(item.span.clone().map(|span| (assignment.clone(), span)));
                given.push(assignment);
            }
        }
    }

    fn add_values(&self, entry: &Node, release: &mut ProjectRelease, found: &mut Diagnostics) -> Result<()> {
        let (layers, shared) = (&mut release.spec.values.layers, &mut release.shared_values);
        if entry.as_map().is_some() || entry.as_str().is_some_and(programs::has_reference) {
            let values = self.finish(entry.clone(), shared, found);
            // A reference that was not fetched is still a text, and has been reported.
            layers.extend(values.as_map().is_some().then(|| ValuesLayer::Inline(values)));
            return Ok(());
        }
        for path in self.files(entry, found)? {
            let source = self.read(&path, found)?;
            shared.files.insert(path.display().to_string(), 1);
            if !is_template(&path) && !programs::has_reference(source.text()) {
                layers.push(ValuesLayer::File(path.display().to_string()));
                continue;
            }
            let values = values::read(&source, ValuesDialect::Helm, found)?;
            layers.push(ValuesLayer::Inline(self.finish(values, shared, found)));
        }
        Ok(())
    }

    /// Such a file is decrypted when the release is loaded, like any other values file that sops wrote.
    fn add_secrets(&self, entry: &Node, release: &mut ProjectRelease, found: &mut Diagnostics) -> Result<()> {
        let refused = |what| keys::not_read(Severity::Error, what, entry.span()).help("move it to a plain sops file");
        if entry.is_container() {
            return Err(refused("an inline secret").sensitive());
        }
        for path in self.files(entry, found)? {
            if is_template(&path) {
                return Err(refused("a secret that is a template"));
            }
            release.spec.values.layers.push(ValuesLayer::File(path.display().to_string()));
        }
        Ok(())
    }

    fn add_assignment(
        &self,
        entry: &Node,
        is_text: bool,
        release: &mut ProjectRelease,
        found: &mut Diagnostics,
    ) -> Result<()> {
        keys::SET.check(entry, found)?;
        let mut entry = entry.clone();
        self.reader.tools.fetch_all(&mut entry, &self.state.directory, found);
        let name = form::text(&entry, "name")?.ok_or_else(|| form::invalid("an item of set has no name", &entry))?;
        let (value, items) = (form::scalar_text("value", &entry["value"])?, form::texts(&entry, "values")?);
        let inputs = &mut release.spec.values;
        let typed = if is_text { &mut inputs.set_string } else { &mut inputs.set };
        let (flag, key, text) = match form::text(&entry, "file")? {
            _ if !value.is_empty() => (typed, "value", escape(&value)),
            Some(file) => {
                (&mut inputs.set_file, "file", join_lexically(&self.state.directory, file).display().to_string())
            }
            None if items.is_empty() => return Ok(()),
            None => (typed, "values", format!("{{{}}}", Vec::from_iter(items.iter().map(|it| escape(it))).join(","))),
        };
        let assignment = format!("{}={text}", escape(&name));
        release.written.assignments.extend(entry[key].span.clone().map(|span| (assignment.clone(), span)));
        flag.push(assignment);
        Ok(())
    }

    fn add_patches(
        &self,
        entry: &Node,
        key: &str,
        release: &mut ProjectRelease,
        found: &mut Diagnostics,
    ) -> Result<()> {
        let mut patches = Vec::from_iter(entry.is_container().then(|| entry.clone()));
        for path in if patches.is_empty() { self.files(entry, found)? } else { Vec::new() } {
            patches.extend(yaml::read(&self.read(&path, found)?, Dialect::Manifest, found)?);
        }
        if key == "transformers" {
            patches = patches.iter().map(transformers::as_patches).collect::<Result<Vec<_>>>()?.concat();
        }
        for mut patch in patches {
            self.reader.tools.fetch_all(&mut patch, &self.state.directory, found);
            let input = if key == "strategicMergePatches" { PatchInput::Inline } else { PatchInput::of_kustomize };
            release.spec.patches.push(input(patch));
        }
        Ok(())
    }

    fn files(&self, entry: &Node, found: &mut Diagnostics) -> Result<Vec<PathBuf>> {
        let prefix = form::text(self.declared, "valuesPathPrefix")?.unwrap_or_default();
        let path = Node { span: entry.span.clone(), ..(prefix + &form::scalar_text("a path", entry)?).into() };
        let handler = self.declared.get("missingFileHandler").unwrap_or(&self.state.root["missingFileHandler"]);
        files::named(self.reader.tools.vfs, &self.state.directory, &path, handler, found)
    }

    /// A file's text, rendered if it is a template.
    fn read(&self, path: &Path, found: &mut Diagnostics) -> Result<std::sync::Arc<Source>> {
        let source = self.reader.tools.vfs.source(path)?;
        if !is_template(path) {
            return Ok(source);
        }
        let data = self.data.for_release(self.declared, self.state, Vec::new());
        let output = self.reader.render(&form::whole(&source), &files::directory_of(path), &data, found)?;
        if output.text().ends_with('\n') {
            return Ok(output);
        }
        // The YAML reader would end the last line itself, and lose the way back to the template.
        let end = source.text().len();
        let origins = vec![(0, form::whole(&output)), (output.text().len(), source.span(end..end))];
        Ok(Source::generated(output.name(), format!("{}\n", output.text()), origins))
    }

    fn finish(&self, mut values: Node, shared: &mut SharedValues, found: &mut Diagnostics) -> Node {
        shared.keys.extend(origin::copied_whole(&values, &self.state.values));
        origin::retrace(&mut values, &self.state.values);
        self.reader.tools.fetch_all(&mut values, &self.state.directory, found);
        values
    }
}

fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gotmpl")
}

/// Keeps `--set` from reading a text as a list.
fn escape(text: &str) -> String {
    text.replace('{', "\\{").replace('}', "\\}").replace(',', "\\,")
}
