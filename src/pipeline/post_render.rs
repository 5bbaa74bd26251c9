//! Sends a release's objects through `--post-renderer`, and gives what comes back its positions again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use plimsoll_core::diagnostic::{Diagnostic, Diagnostics, Result, Source, SourceKind, Text};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{self, Dialect, MapEntry, Node, Value};
use plimsoll_render::package::Package;
use plimsoll_source::PostRenderer;

/// The last input and its output. A plan may build a release twice, and the program should then run once.
#[derive(Default)]
pub(super) struct PostRenderCache(Mutex<Option<(String, Arc<Source>)>>);

/// What the program changed in one build: by kind and name, the object that it was given and the one that it printed.
#[derive(Default)]
pub(super) struct PostRendered(HashMap<(Text, Text), (Node, Node)>);

impl PostRendered {
    /// Replaces the objects for which `is_sent` with what the program makes of them. After an error they are unchanged.
    pub fn run(
        renderer: &PostRenderer,
        cache: &PostRenderCache,
        package: &Package,
        objects: &mut Vec<Object>,
        is_sent: impl Fn(&Object) -> bool,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let sent = Vec::from_iter(objects.iter().filter(|object| is_sent(object)));
        let Some(output) = diagnostics.accept(cache.output(renderer, input(package, &sent))) else {
            return Self::default();
        };
        let mut found = Diagnostics::new();
        let mut printed = Object::read(&[output], &mut found);
        if let Some(error) = found.iter().find(|found| found.is_error()) {
            let problem = format!("printed something that is not a manifest: {}", error.message);
            let help = "it must print only YAML or JSON, and its own messages to standard error";
            diagnostics.push(renderer.error(&problem).at(error.span.as_ref()).help(help));
            return Self::default();
        }
        if printed.is_empty() && !sent.is_empty() {
            let help = "it must print every object that the release is to have, changed or not";
            diagnostics.push(renderer.error("printed no object").help(help));
            return Self::default();
        }
        diagnostics.extend(found);

        // The second is for a program that sets the namespace.
        let by_id: HashMap<_, _> = sent.iter().map(|object| (object.id(), *object)).collect();
        let by_name: HashMap<_, _> = sent.iter().map(|object| (kind_and_name(object), *object)).collect();
        let mut changed = HashMap::new();
        for object in &mut printed {
            let Some(original) = by_id.get(&object.id()).or(by_name.get(&kind_and_name(object))) else { continue };
            restore_positions(&mut object.node, &original.node);
            if object.node != original.node {
                changed.insert(kind_and_name(object), (original.node.clone(), object.node.clone()));
            }
        }
        objects.retain(|object| !is_sent(object));
        objects.extend(printed);
        Self(changed)
    }

    /// Whether the diagnostic is about a field that the templates did not give that value. No value is then to blame.
    pub fn has_changed(&self, diagnostic: &Diagnostic) -> bool {
        let (Some(object), Some(field)) = (&diagnostic.object, &diagnostic.field) else { return false };
        let versions = self.0.get(&(object.kind.clone(), object.name.clone()));
        versions.is_some_and(|(given, printed)| given.at(field) != printed.at(field))
    }
}

impl PostRenderCache {
    fn output(&self, renderer: &PostRenderer, input: String) -> Result<Arc<Source>> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, output)) = last.as_ref().filter(|(earlier, _)| *earlier == input) {
            return Ok(Arc::clone(output));
        }
        let name = renderer.program.clone();
        let text = Source::decode(&name, renderer.run(&input)?).map_err(|_| renderer.error("did not print text"))?;
        // It holds the release's secrets, so its lines are never shown.
        let output = Source::generated(name, text.text().into(), Vec::new());
        *last = Some((input, Arc::clone(&output)));
        Ok(output)
    }
}

fn kind_and_name(object: &Object) -> (Text, Text) {
    (object.kind().into(), object.name().into())
}

/// What Helm would send. A chart's objects are sent as they were printed, since `sed` and `envsubst` depend on quotes.
fn input(package: &Package, objects: &[&Object]) -> String {
    let (top, mut text) = (package.top(), String::new());
    let mut previous: Option<&Arc<Source>> = None;
    for object in objects {
        let source = object.node.span().map(|span| span.source());
        text += "---\n";
        if let Some((name, file)) = package.name().zip(source.and_then(|source| source.name().strip_prefix(&top))) {
            text += &format!("# Source: {name}/{file}\n");
        }
        let is_own = |source: &&Arc<Source>| {
            matches!(package, Package::Chart(_))
                && source.kind() == SourceKind::Generated
                && previous.is_none_or(|previous| !Arc::ptr_eq(previous, source))
        };
        let is_unchanged = |printed: &String| {
            let documents = yaml::read(&Source::file("", printed), Dialect::Manifest, &mut Diagnostics::new());
            documents.is_ok_and(|documents| documents == std::slice::from_ref(&object.node))
        };
        let printed = source.filter(is_own).map(|source| format!("{}\n", source.text().trim_end()));
        text += &printed.filter(is_unchanged).unwrap_or_else(|| yaml::to_yaml(&object.node));
        previous = source;
    }
    text
}

/// Gives each value that the program has left alone the position that it had.
fn restore_positions(printed: &mut Node, original: &Node) {
    if *printed == *original {
        printed.clone_from(original);
        return;
    }
    match (&mut printed.value, &original.value) {
        (Value::Map(map), Value::Map(old)) => {
            for MapEntry { key, key_span, node: before } in old.entries() {
                let Some(mut node) = map.get_mut(key).map(std::mem::take) else { continue };
                restore_positions(&mut node, before);
                if node.span == before.span {
                    map.insert_entry(MapEntry { key: key.clone(), key_span: key_span.clone(), node });
                } else {
                    map.insert(key, node);
                }
            }
        }
        (Value::List(items), Value::List(old)) => {
            let named: HashMap<_, _> = old.iter().filter_map(|item| Some((item["name"].as_str()?, item))).collect();
            for (index, item) in items.iter_mut().enumerate() {
                let before = item["name"].as_str().map_or(old.get(index), |name| named.get(name).copied());
                before.into_iter().for_each(|before| restore_positions(item, before));
            }
        }
        _ => return,
    }
    printed.span.clone_from(&original.span);
}
