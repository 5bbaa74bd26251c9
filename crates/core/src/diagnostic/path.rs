//! The position of a field in a tree, written as `spec.ports[0].name`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum PathStep {
    Key(Text),
    Index(usize),
}

impl From<&str> for PathStep {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<&Text> for PathStep {
    fn from(key: &Text) -> Self {
        Self::Key(key.clone())
    }
}

impl From<usize> for PathStep {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// It is stored as a list of keys and indexes, since its printed form is ambiguous for some keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(Vec<PathStep>);

impl Path {
    pub fn root() -> Self {
        Self::default()
    }

    /// Reads `a.b[0].c[some.key]`. Any text is some path, since servers write them loosely.
    pub fn parse(text: &str) -> Self {
        let mut path = Self::root();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some((inside, after)) = rest.strip_prefix('[').and_then(|open| open.split_once(']')) {
                path.push(inside.parse().map_or_else(|_| inside.trim_matches(['"', '\'']).into(), PathStep::Index));
                rest = after;
            } else if let Some(after) = rest.strip_prefix('.') {
                rest = after;
            } else {
                let end = rest.char_indices().skip(1).find(|(_, c)| matches!(c, '.' | '['));
                let (key, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
                path.push(key);
                rest = after;
            }
        }
        path
    }

    pub fn steps(&self) -> &[PathStep] {
        &self.0
    }

    /// `None` at the root, and at an item of a list.
    pub fn last_key(&self) -> Option<&str> {
        if let Some(PathStep::Key(key)) = self.steps().last() { Some(key) } else { None }
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, step: impl Into<PathStep>) {
        self.0.push(step.into());
    }

    pub fn pop(&mut self) -> Option<PathStep> {
        self.0.pop()
    }

    /// This path and one more step: a key or an index.
    pub fn join(&self, step: impl Into<PathStep>) -> Self {
        self.0.iter().cloned().chain([step.into()]).collect()
    }

    /// The place that `below` names, counted from this one.
    pub fn concat(&self, below: &Self) -> Self {
        Self([self.steps(), below.steps()].concat())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, parent)| Self(parent.to_vec()))
    }

    /// As a JSON pointer: `/spec/ports/0`.
    pub fn pointer(&self) -> String {
        let token = |step: &PathStep| match step {
            PathStep::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            PathStep::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(token).collect()
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }
}

impl<S: Into<PathStep>> FromIterator<S> for Path {
    fn from_iter<I: IntoIterator<Item = S>>(steps: I) -> Self {
        Self(steps.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                PathStep::Index(index) => write!(f, "[{index}]")?,
                PathStep::Key(key) if key.is_empty() || key.contains(['.', '[', ' ']) => write!(f, "[{key}]")?,
                PathStep::Key(key) if position == 0 => f.write_str(key)?,
                PathStep::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Path;

    #[test]
    fn reads_what_it_prints() {
        let path = Path::from_iter(["spec", "ports"]).join(0).join("example.com/x").join("é");
        assert_eq!(path.to_string(), "spec.ports[0][example.com/x].é");
        assert_eq!(Path::parse(&path.to_string()), path);
        assert_eq!(Path::parse(".spec.a[").to_string(), "spec.a[[]");
    }
}
