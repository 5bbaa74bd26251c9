//! Warns of a value such as `Daemonset`, where the templates only ask whether it is `DaemonSet`.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Rewrite, Text};

use super::baseline::Baseline;

/// Each takes two renders.
const MAX_TEXTS: usize = 8;
/// No template compares a value with this.
const MEANINGLESS: &str = "plimsollprobe";

/// A chart may take both spellings, or print the value. So it has to render as any other text does, and not as the
/// one that seems meant.
pub fn report(miscased: Vec<(Path, Text)>, baseline: &Baseline<'_>, diagnostics: &mut Diagnostics) {
    for (path, meant) in miscased.into_iter().take(MAX_TEXTS) {
        let acts_as = |text: &str| {
            baseline.is_same_with(|values| values.at_mut(&path).into_iter().for_each(|value| *value = text.into()))
        };
        if acts_as(MEANINGLESS) == Some(true) && acts_as(&meant) == Some(false) {
            let message = format!("{path} matches none of the texts that the templates compare it with");
            let warning = Diagnostic::warning(Code::MiscasedValue, message).at(baseline.user.locate(&path));
            let correction = baseline.user.at(&path).map(|given| Rewrite::value(given, meant.clone()).sure());
            diagnostics.push(warning.help(format!("did you mean `{meant}`?")).correct(correction).field(path));
        }
    }
}
