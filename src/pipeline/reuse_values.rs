//! `--reuse-values`, which reads back the values that a revision recorded.

use plimsoll_core::diagnostic::{Diagnostics, Result, Source, SourceKind};
use plimsoll_core::object::MASK;
use plimsoll_core::yaml::{self, Dialect, MapEntry, Node, Value};
use plimsoll_deploy::cluster::Preview;
use plimsoll_deploy::plan::{CurrentRelease, EarlierValues, PlanOptions};
use plimsoll_deploy::release::{ReleaseId, StoredValues};
use plimsoll_render::values;

use super::LoadedRelease;
use crate::log;

impl LoadedRelease {
    /// With `--reuse-values`, lays the values of this run over those that the release has. Otherwise it does nothing.
    pub fn reuse_values(&mut self, cluster: &Preview, namespace: &str, options: &PlanOptions) -> Result<()> {
        if !options.reuse_values || options.reset_values {
            return Ok(());
        }
        let release = ReleaseId::new(namespace, &self.spec.name)?;
        let current = CurrentRelease::read(cluster, &release, options)?;
        let number = current.values_revision();
        self.reused_revision = Some(number);
        let Some(EarlierValues { values, is_of_chart }) = current.earlier_values(cluster)? else { return Ok(()) };

        let mut earlier = with_positions(&values, number)?;
        if is_of_chart && self.package.native().is_some() {
            earlier.restore_integers();
        }
        values::merge(&mut earlier, std::mem::take(&mut self.values.node));
        self.values.node = earlier;
        self.values.secrets.extend(&values.secrets());
        log::hide(&self.values.secrets);
        Ok(())
    }
}

/// The stored values, positioned in their text as `get values` prints it, so that a mistake in one can be shown.
/// Those from an encrypted file are as secret again as if that file had just been read.
fn with_positions(stored: &StoredValues, revision: u32) -> Result<Node> {
    let mut values = stored.node()?;
    let mut shown = values.clone();
    shown.restore_integers();
    for path in &stored.encrypted {
        shown.at_mut(path).into_iter().for_each(|node| *node = MASK.into());
    }
    let (name, text) = (format!("<values of revision {revision}>"), yaml::to_yaml(&shown));
    let documents = yaml::read(&Source::file(&name, &text), Dialect::Values, &mut Diagnostics::new());
    copy_positions(documents.unwrap_or_default().first().unwrap_or(&Node::NULL), &mut values);

    let hidden = Source::new(SourceKind::Decrypted, name, text);
    for path in &stored.encrypted {
        let Some(node) = values.at_mut(path) else { continue };
        node.span = Some(hidden.span(node.span().map(|span| span.range()).unwrap_or_default()));
    }
    Ok(values)
}

fn copy_positions(from: &Node, to: &mut Node) {
    to.span.clone_from(&from.span);
    match &mut to.value {
        Value::Map(map) => {
            let positioned = std::mem::take(map).into_iter().map(|MapEntry { key, mut node, .. }| {
                copy_positions(&from[key.as_str()], &mut node);
                MapEntry { key_span: from.key_span(&key).cloned(), key, node }
            });
            *map = positioned.collect();
        }
        Value::List(items) => from.items().iter().zip(items).for_each(|(from, to)| copy_positions(from, to)),
        _ => {}
    }
}
