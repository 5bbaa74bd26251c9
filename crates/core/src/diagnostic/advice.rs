//! What a check says was meant, in words and as data.
//!
//! A [`Correction`] has no position. It applies wherever its diagnostic points in the end, so it follows a diagnostic
//! that is traced from an object to a values file. It names what it expects to find there, and is dropped otherwise.

use std::fmt;

use super::suggest::{is_slip, nearest};
use super::{Diagnostic, Path, Text, TextEdit};
use crate::yaml::Node;

#[derive(Clone)]
pub enum Rewrite {
    /// Respells a key, a text, or a word in a text or in a template.
    Name { typed: Text, meant: Text },
    /// Renames or moves a key. The file may have it below other keys than `from` starts with.
    Key { from: Path, to: Path },
    /// Replaces a scalar, or makes a list of any value.
    Value { found: Node, meant: Node },
    /// Changes characters in a place of its own.
    Characters { title: &'static str, edit: TextEdit },
}

#[derive(Clone)]
pub struct Correction {
    pub rewrite: Rewrite,
    /// Whether no other reading of the mistake is plausible.
    pub is_sure: bool,
}

/// Leaves out the rewrite, which may hold a secret.
impl fmt::Debug for Correction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Correction").field("is_sure", &self.is_sure).finish_non_exhaustive()
    }
}

impl Rewrite {
    pub fn value(found: &Node, meant: impl Into<Node>) -> Self {
        Self::Value { found: found.clone(), meant: meant.into() }
    }

    /// Puts a number or a boolean in quotes, as it was typed.
    pub fn quote(found: &Node) -> Self {
        Self::value(found, found.as_typed().map_or_else(|| found.to_string(), str::to_owned))
    }

    pub fn name(typed: &str, meant: &str) -> Self {
        Self::Name { typed: typed.into(), meant: meant.into() }
    }

    pub fn sure_if(self, is_sure: bool) -> Correction {
        Correction { rewrite: self, is_sure }
    }

    pub fn sure(self) -> Correction {
        self.sure_if(true)
    }

    pub fn guess(self) -> Correction {
        self.sure_if(false)
    }
}

/// A diagnostic's help, with the corrections that it speaks of.
#[derive(Clone, Debug)]
pub struct Advice {
    pub help: String,
    pub corrections: Vec<Correction>,
}

impl Advice {
    pub fn new(help: impl Into<String>, corrections: impl IntoIterator<Item = Correction>) -> Self {
        Self { help: help.into(), corrections: corrections.into_iter().collect() }
    }

    /// "Did you mean", for a name.
    pub fn spelling<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        Self::spelling_as(typed, candidates, |meant| Rewrite::name(typed, meant))
    }

    /// "Did you mean", with a correction for each of the nearest candidates.
    pub fn spelling_as<'a>(
        typed: &str,
        candidates: impl IntoIterator<Item = &'a str>,
        rewrite: impl Fn(&str) -> Rewrite,
    ) -> Option<Self> {
        let nearest = nearest(typed, candidates);
        let help = format!("did you mean `{}`?", nearest.first()?);
        Some(Self::new(help, nearest.iter().map(|meant| rewrite(meant).sure_if(is_slip(typed, meant)))))
    }

    /// Its corrections stay sure only if `holds`.
    pub fn sure_if(mut self, holds: bool) -> Self {
        self.corrections.iter_mut().for_each(|correction| correction.is_sure &= holds);
        self
    }
}

impl From<String> for Advice {
    fn from(help: String) -> Self {
        Self::new(help, [])
    }
}

impl From<&str> for Advice {
    fn from(help: &str) -> Self {
        Self::new(help, [])
    }
}

impl Diagnostic {
    /// Replaces the help and the corrections; `None` leaves them as they are.
    pub fn advise(mut self, advice: impl Into<Option<Advice>>) -> Self {
        if let Some(Advice { help, corrections }) = advice.into() {
            (self.help, self.corrections) = (Some(help), corrections);
        }
        self
    }

    /// Advises the candidate that `typed` was meant to be, if one is near.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        self.advise(Advice::spelling(typed, candidates))
    }

    /// Like [`Self::suggest`], where a near name may well be another thing than the one that was meant.
    pub fn guess<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        self.advise(Advice::spelling(typed, candidates).map(|advice| advice.sure_if(false)))
    }

    pub fn correct(mut self, corrections: impl IntoIterator<Item = Correction>) -> Self {
        self.corrections.extend(corrections);
        self
    }

    /// Leaves its corrections for a person to choose.
    pub fn doubt_corrections(&mut self) {
        self.corrections.iter_mut().for_each(|correction| correction.is_sure = false);
    }
}
