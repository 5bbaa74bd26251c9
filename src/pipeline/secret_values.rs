//! Tells which of a revision's values are in its Secrets, for `get values` and `init --from-cluster`.

mod trace;

use std::collections::HashSet;

use plimsoll_core::diagnostic::Path;
use plimsoll_core::masking::{decode, is_public, occurring, secret_values, text_of};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::Node;
use plimsoll_deploy::release::RevisionDetails;
pub use trace::record_in;

/// A shorter value would be found inside a Secret by chance.
const SHORTEST_PART: usize = 4;
const SECRET_WORDS: [&str; 5] = ["pass", "secret", "token", "key", "cred"];

/// Where a revision's values stand in its objects, hooks and tests.
pub struct ObjectTexts {
    /// The values of its Secrets, as written and decoded.
    secret: HashSet<String>,
    /// The texts of the values that are a part of one of those.
    in_secrets: HashSet<String>,
    /// Those that are outside the Secrets, other than as a part of a word.
    shown: HashSet<String>,
    /// The values that were traced into a Secret, if the revision says.
    traced: Option<HashSet<Path>>,
}

impl ObjectTexts {
    /// It answers only for what is in the trees of `values`.
    pub fn of<'a>(
        objects: impl IntoIterator<Item = &'a Object>,
        details: &'a RevisionDetails,
        values: &[&Node],
    ) -> Self {
        let (mut secret, mut public) = (HashSet::<String>::new(), String::new());
        for object in objects.into_iter().chain(&details.tests).filter(|object| !object.is_crd()) {
            let visible = if secret_values(&object.node).is_empty() { &object.node } else { object.metadata() };
            visible.walk(&mut |_, node| {
                public.extend(node.fields().flat_map(|(key, _)| [key.as_str(), "\n"]));
                if !node.is_container() {
                    public.extend([&*text_of(node), "\n"]);
                }
            });
            for (path, written) in secret_entries(object) {
                let decoded = decode(&written).filter(|_| path.starts_with(&Path::parse("data")));
                secret.extend(decoded.into_iter().chain([written]));
            }
        }
        let mut texts = Vec::new();
        for tree in values.iter().filter(|_| !secret.is_empty()) {
            tree.walk(&mut |_, node| texts.extend(text_or_number(node)));
        }
        let find = |haystacks: &[&str], fits: fn(&str, &str) -> bool| {
            let found = occurring(texts.iter().map(String::as_str), haystacks, fits);
            HashSet::<String>::from_iter(found.into_iter().map(String::from))
        };
        let in_secrets = find(&Vec::from_iter(secret.iter().map(String::as_str)), |_, _| true);
        let shown = find(&[public.as_str()], |before, after| {
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
        });
        let traced = details.in_secrets.as_ref().map(|paths| paths.iter().cloned().collect());
        Self { secret, in_secrets, shown, traced }
    }

    /// Whether one of the user's values is in a Secret, in whatever form.
    pub fn is_secret(&self, path: &Path, value: &Node) -> bool {
        let traced = self.traced.as_ref().map(|paths| paths.contains(path));
        self.holds(path, value) || traced.unwrap_or_else(|| self.may_be_encoded(path, value))
    }

    /// Whether a value is that of a Secret, or is a part of one and of no other object.
    pub fn holds(&self, path: &Path, value: &Node) -> bool {
        let Some(text) = text_or_number(value) else { return false };
        let is_long = text.len() >= SHORTEST_PART;
        let is_whole = (is_long || value.as_str().is_some() || has_secret_key(path)) && self.secret.contains(&text);
        is_whole || (is_long && self.in_secrets.contains(&text) && !self.shown.contains(&text))
    }

    /// A template may have hashed or escaped a value, which then shows in no object. So does a word that only chooses a
    /// branch, such as `standalone`, or a count. This errs on the side of secrecy.
    fn may_be_encoded(&self, path: &Path, value: &Node) -> bool {
        let Some(text) = text_or_number(value).filter(|_| !self.secret.is_empty()) else { return false };
        let is_plain = value.as_str().is_none_or(|text| text.chars().all(|c| c.is_ascii_lowercase()));
        (has_secret_key(path) || !is_plain) && !self.shown.contains(&text)
    }
}

/// The values of a Secret as they are written, but for hosts, user names and the like.
fn secret_entries(object: &Object) -> impl Iterator<Item = (Path, String)> {
    let entries = secret_values(&object.node).into_iter().map(|(path, value)| (path, text_of(value).into_owned()));
    entries.filter(|(path, written)| {
        let key = path.last_key().unwrap_or_default();
        let decoded = decode(written).filter(|_| path.starts_with(&Path::parse("data")));
        !is_public(key, decoded.as_ref().unwrap_or(written))
    })
}

fn text_or_number(value: &Node) -> Option<String> {
    (value.as_str().is_some_and(|text| !text.is_empty()) || value.as_f64().is_some())
        .then(|| text_of(value).into_owned())
}

fn has_secret_key(path: &Path) -> bool {
    let key = path.to_string().to_lowercase();
    SECRET_WORDS.iter().any(|word| key.contains(word))
}
