//! The values of a package with those that it computes for its dependencies, which may be made from secrets.

use plimsoll_core::diagnostic::Result;
use plimsoll_core::object::MASK;
use plimsoll_core::yaml::Node;
use plimsoll_render::package::Package;
use plimsoll_render::{RenderContext, computed_values};

/// A value is masked if it is encrypted, or if it changes when the encrypted ones do.
pub fn masked(package: &Package, user: &Node, context: &RenderContext) -> Result<Node> {
    let mut values = computed_values(package, user, context)?;
    let mut without_secrets = user.clone();
    if mask_encrypted(&mut without_secrets) && package.native().is_some_and(|it| !it.dependencies.is_empty()) {
        let (other, plain) = (computed_values(package, &without_secrets, context)?, package.values(user)?);
        let mut derived = Vec::new();
        values.walk(&mut |path, node| {
            let is_public = [&other, &plain].iter().any(|values| values.at(path) == Some(node));
            derived.extend((!node.is_container() && !is_public).then(|| path.clone()));
        });
        derived.iter().for_each(|path| values.at_mut(path).into_iter().for_each(mask));
    }
    mask_encrypted(&mut values);
    Ok(values)
}

/// Returns whether there was any.
fn mask_encrypted(values: &mut Node) -> bool {
    let mut has_any = false;
    values.walk_mut(&mut |node| {
        if !node.is_container() && node.is_decrypted() {
            mask(node);
            has_any = true;
        }
    });
    has_any
}

fn mask(node: &mut Node) {
    node.value = Node::from(MASK).value;
}
