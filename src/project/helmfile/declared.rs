//! Completes a release as it is written: adds the templates that it inherits, and renders the templates in its texts.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use plimsoll_core::yaml::{Map, Node};
use plimsoll_gotemplate::GoValue;

use super::merge::{self, ListMerge};
use super::state::HelmfileState;
use super::template::HelmfileData;
use super::{HelmfileReader, form, keys};

/// How many templates one release may inherit, directly or not, and how deep.
const MAX_INHERITED: usize = 200;
const MAX_DEPTH: usize = 32;
/// How often the texts that `.Release` holds are rendered, since each may use another.
const MAX_ROUNDS: usize = 6;

const EXCEPTABLE: [&str; 7] = ["labels", "values", "valuesTemplate", "set", "setTemplate", "setString", "secrets"];
const IDENTITY: [&str; 5] = ["name", "namespace", "chart", "version", "labels"];

impl HelmfileReader<'_> {
    pub fn complete(
        &self,
        written: &Node,
        state: &HelmfileState,
        data: &HelmfileData<'_>,
        found: &mut Diagnostics,
    ) -> Result<Node> {
        let root = &state.root;
        if written.as_map().is_none() {
            return Err(form::invalid("a release must be a map", written).help("write `- name: NAME` and its `chart`"));
        }
        let mut inheritance = Inheritance { templates: &root["templates"], open: Vec::new(), count: 0, found };
        let mut release = inheritance.resolve(written, &root["defaultInherit"])?;
        if merge::is_unset(&release["kubeContext"]) {
            *release.slot("kubeContext") = root["helmDefaults"]["kubeContext"].clone();
        }
        form::map("labels", &release["labels"])?;
        merge::settings(release.slot("labels"), root["commonLabels"].clone(), ListMerge::Replace);

        let mut release = self.render_identity(&release, state, data)?;
        let seen = release.clone();
        let scope = || data.for_release(&seen, state, Vec::new());
        for key in ["values", "secrets", "needs", "postRendererArgs"] {
            let mut items = release.get_mut(key).and_then(Node::as_list_mut).into_iter().flatten();
            items.try_for_each(|item| self.render_text(item, &state.directory, &scope))?;
        }
        for key in ["installed", "wait", "condition", "values", "set"] {
            let Some(mut rendered) = release.remove(&format!("{key}Template")).filter(|it| !it.is_null()) else {
                continue;
            };
            self.render_tree(&mut rendered, state, &scope)?;
            if let Some(items) = rendered.as_list_mut() {
                items.extend_from_slice(form::list(key, &release[key])?);
            }
            *release.slot(key) = rendered;
        }
        for key in ["namespace", "kubeContext", "chart"].into_iter().filter(|key| !merge::is_unset(&root[*key])) {
            *release.slot(key) = root[key].clone();
        }
        Ok(release)
    }

    fn render_identity(&self, written: &Node, state: &HelmfileState, data: &HelmfileData<'_>) -> Result<Node> {
        let mut previous = written.clone();
        for _ in 0..MAX_ROUNDS {
            let mut next = written.clone();
            for key in IDENTITY {
                let scope = || data.for_release(&previous, state, Vec::new());
                next.get_mut(key).map_or(Ok(()), |node| self.render_tree(node, state, &scope))?;
            }
            if IDENTITY.into_iter().all(|key| next[key] == previous[key]) {
                return Ok(next);
            }
            previous = next;
        }
        Err(form::invalid(
            "the release's name, namespace, chart, version and labels refer to each other in a cycle",
            written,
        ))
    }

    /// Renders each text in a tree, its keys too.
    fn render_tree(&self, node: &mut Node, state: &HelmfileState, scope: &dyn Fn() -> GoValue) -> Result<()> {
        if let Some(map) = node.as_map_mut() {
            for mut entry in std::mem::take(map) {
                let mut key = Node { span: entry.key_span.clone(), ..entry.key.clone().into() };
                self.render_text(&mut key, &state.directory, scope)?;
                self.render_tree(&mut entry.node, state, scope)?;
                entry.key = key.as_str().unwrap_or_default().into();
                map.insert_entry(entry);
            }
        }
        node.as_list_mut().into_iter().flatten().try_for_each(|item| self.render_tree(item, state, scope))?;
        self.render_text(node, &state.directory, scope)
    }
}

struct Inheritance<'a> {
    templates: &'a Node,
    /// The templates being resolved, outermost first.
    open: Vec<String>,
    count: usize,
    found: &'a mut Diagnostics,
}

impl Inheritance<'_> {
    /// `own` over the templates that `defaults` names, and those of its `inherit`.
    fn resolve(&mut self, own: &Node, defaults: &Node) -> Result<Node> {
        let (mut merged, items) = (Node::from(Map::new()), one_or_many(&own["inherit"]));
        for name in one_or_many(defaults).iter().filter(|name| items.iter().all(|item| item["template"] != **name)) {
            merge::settings(&mut merged, self.template(name)?, ListMerge::Append);
        }
        for item in items {
            keys::INHERIT.check(item, self.found)?;
            let mut template = self.template(item.get("template").unwrap_or(item))?;
            for key in form::texts(item, "except")? {
                if !EXCEPTABLE.contains(&key.as_str()) {
                    return Err(form::invalid(format!("except takes only {}", EXCEPTABLE.join(", ")), &item["except"]));
                }
                template.remove(&key);
            }
            merge::settings(&mut merged, template, ListMerge::Append);
        }
        if own["installed"].as_bool() == Some(false) && merged["installed"].as_bool() == Some(true) {
            let message = "as in Helmfile, `installed: false` loses to the `installed: true` that is inherited";
            let warning = Diagnostic::warning(Code::LostValue, message).at(own["installed"].span());
            self.found
                .push(warning.related(merged["installed"].span(), "this wins").help("remove it from the template"));
        }
        merge::settings(&mut merged, own.clone(), ListMerge::Append);
        merged.remove("inherit");
        Ok(merged)
    }

    fn template(&mut self, mention: &Node) -> Result<Node> {
        let (name, templates) = (form::scalar_text("the name of a template", mention)?, self.templates);
        let template = templates.get(&name).ok_or_else(|| {
            let names = templates.fields().map(|(name, _)| name.as_str());
            form::invalid(format!("there is no release template `{name}`"), mention).suggest(&name, names)
        })?;
        if self.open.contains(&name) {
            let message = format!("templates inherit each other in a cycle: {} -> {name}", self.open.join(" -> "));
            return Err(form::invalid(message, mention));
        }
        self.count += 1;
        if self.count > MAX_INHERITED || self.open.len() >= MAX_DEPTH {
            let message =
                format!("a release inherits more than {MAX_INHERITED} templates, or more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(Code::Limit, message).at(mention.span()));
        }
        form::map("a template", template)?;
        self.open.push(name);
        let resolved = self.resolve(template, &Node::NULL);
        self.open.pop();
        resolved
    }
}

fn one_or_many(node: &Node) -> &[Node] {
    if node.is_null() { &[] } else { node.as_list().unwrap_or(std::slice::from_ref(node)) }
}

/// Whether the environment turns the release's `condition` on.
pub fn meets_condition(release: &Node, values: &Node) -> Result<bool> {
    let Some(condition) = form::text(release, "condition")? else { return Ok(true) };
    let refused = |message: String| form::invalid(message, &release["condition"]);
    if let Ok(constant) = condition.parse() {
        return Ok(constant);
    }
    let keys = Vec::from_iter(condition.split('.'));
    let Some((&"enabled", parents)) = keys.split_last() else {
        return Err(refused("a condition must end in `.enabled`".into()));
    };
    let mut owner = values;
    for key in parents {
        owner = owner.get(key).filter(|node| node.as_map().is_some()).ok_or_else(|| {
            let keys = owner.fields().map(|(key, _)| key.as_str());
            refused(format!("the environment has no map `{key}` for this condition")).guess(key, keys)
        })?;
    }
    Ok(owner["enabled"].as_bool() == Some(true))
}
