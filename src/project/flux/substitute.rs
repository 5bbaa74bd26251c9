//! The `postBuild` of a Kustomization.

use std::collections::{BTreeSet, HashMap};

use plimsoll_core::diagnostic::{Advice, Code, Diagnostic, Diagnostics, Result, Rewrite, Span};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;

use super::inputs::{DataDecrypter, FluxName, KnownObjects, unknown_values};
use super::kustomize::{self, BuiltDocument};
use super::unknown::placeholder;
use super::{envsubst, invalid, origin};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";
const HOW_TO_KEEP: &str = "to keep the text as it is, write `$${`";

#[derive(Default)]
pub struct PostBuild {
    variables: HashMap<String, String>,
    /// A ConfigMap or a Secret is missing, so any other name may have a value too.
    is_open: bool,
    is_always_on: bool,
}

impl PostBuild {
    pub fn of(owner: &Object, known: &KnownObjects, decrypter: &DataDecrypter, found: &mut Diagnostics) -> Self {
        let settings = &owner.node["spec"]["postBuild"];
        let is_always_on = settings["substituteStrategy"].as_str() == Some("Always");
        let mut all = Self { is_always_on, ..Self::default() };
        for reference in settings["substituteFrom"].items() {
            let name = FluxName::referred(reference, owner);
            let Some(object) = known.get(&name) else {
                all.is_open = true;
                found.push(unknown_values(&name, "is not in the repository", reference));
                continue;
            };
            let data = decrypter.data(object);
            if data.values().any(Option::is_none) {
                found.push(unknown_values(&name, "cannot be decrypted", reference));
            }
            for (key, value) in data {
                let value = value.as_ref().and_then(Node::as_str).map(|text| text.replace('\n', ""));
                value.iter().filter(|_| object.is_secret()).for_each(|text| decrypter.hide(text));
                all.variables.insert(key.clone(), value.unwrap_or_else(|| placeholder(&key)));
            }
        }
        for (key, value) in settings["substitute"].fields() {
            if value.as_str().is_none() && !value.is_null() {
                found.push(
                    invalid(format!("the variable {key} must be text"))
                        .at(value.span())
                        .help("put it in quotes")
                        .correct((!value.is_container()).then(|| Rewrite::quote(value).sure())),
                );
            }
            let text = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', ""));
            all.variables.extend((!value.is_null()).then(|| (key.to_string(), text)));
        }
        let is_name = |name: &&String| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = all.variables.keys().filter(|name| !is_name(name)).min() {
            let error = invalid(format!("`{name}` cannot name a variable")).help("use letters, digits and `_`");
            found.push(error.at(settings["substitute"].key_span(name).or(settings.span())));
        }
        all
    }

    pub fn apply(&self, document: &BuiltDocument, found: &mut Diagnostics) -> Result<Node> {
        let BuiltDocument { text, node } = document;
        let is_off =
            ["labels", "annotations"].iter().any(|it| node["metadata"][*it][SWITCH].as_str() == Some("disabled"));
        if is_off || !text.contains('$') || (self.variables.is_empty() && !self.is_open && !self.is_always_on) {
            return Ok(node.clone());
        }
        let hidden =
            |error: Diagnostic| if node["kind"].as_str() == Some("Secret") { error.sensitive() } else { error };
        let mut unset = BTreeSet::new();
        let expanded = envsubst::expand(text, &mut |name, has_default| match self.variables.get(name) {
            Some(value) => value.clone(),
            None if has_default => String::new(),
            None if self.is_open => placeholder(name),
            None => {
                unset.insert(name.to_owned());
                String::new()
            }
        });
        let expanded = expanded.map_err(|problem| {
            let place = first_text(node, |text| envsubst::expand(text, &mut |_, _| String::new()).is_err());
            hidden(invalid(format!("Flux cannot substitute here: {problem}")).at(place).help(HOW_TO_KEEP))
        })?;
        for name in unset {
            // The cluster may have a variable that the repository does not.
            let help = Advice::spelling(&name, self.variables.keys().map(String::as_str)).map(|it| it.sure_if(false));
            let warning =
                Diagnostic::warning(Code::UnsetVariable, format!("{name} is not set, so Flux leaves it empty"));
            let warning = warning.at(first_text(node, |text| text.contains(&format!("${{{name}"))));
            found.push(hidden(warning.help(format!("set it under `postBuild`; {HOW_TO_KEEP}")).advise(help)));
        }
        let mut result = kustomize::parse(&expanded).map_err(|error| {
            hidden(error.at(first_text(node, |text| text.contains("${"))).note("a variable's value has broken it"))
        })?;
        origin::retrace(&mut result, &[node], None);
        Ok(result)
    }
}

fn first_text(object: &Node, is_wanted: impl Fn(&str) -> bool) -> Option<&Span> {
    let mut first = None;
    object.walk(&mut |_, node| {
        if first.is_none() && node.as_str().is_some_and(&is_wanted) {
            first = node.span();
        }
    });
    first.or(object["kind"].span())
}
