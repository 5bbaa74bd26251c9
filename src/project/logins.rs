//! Keeps the credentials in URLs out of a printed project.

use plimsoll_core::object::{MASK, Secrets};
use plimsoll_core::yaml::{Map, Node};

/// Masks the password of every URL. In the address of a package it masks the user too, which may be a token.
pub fn hidden(mut project: Node) -> Node {
    let no_secrets = Secrets::default();
    project.walk_mut(&mut |node| rewrite(node, |text| Some(no_secrets.redact(text))));
    let releases = project.get_mut("releases").and_then(Node::as_map_mut).into_iter().flat_map(Map::iter_mut);
    for (_, release) in releases {
        for key in ["package", "repo", "schemas"] {
            release.get_mut(key).into_iter().for_each(|it| it.walk_mut(&mut |node| rewrite(node, without_token)));
        }
    }
    project
}

fn rewrite(node: &mut Node, change: impl Fn(&str) -> Option<String>) {
    if let Some(changed) = node.as_str().and_then(|text| change(text).filter(|changed| changed != text)) {
        *node = changed.into();
    }
}

/// The user of an SSH address is only a name.
fn without_token(address: &str) -> Option<String> {
    let (scheme, rest) = address.split_once("://").filter(|(scheme, _)| !scheme.ends_with("ssh"))?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    Some(format!("{scheme}://{MASK}{}", &rest[login.len()..]))
}
