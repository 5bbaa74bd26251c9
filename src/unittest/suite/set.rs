//! `set`: a map from paths such as `a.b[0].[c.d]` to values.

use plimsoll_core::diagnostic::{PathStep, Result};
use plimsoll_core::yaml::{MAX_DEPTH, Map, Node};
use plimsoll_render::values::merge;

use super::invalid;

/// An index makes a list of that length.
const MAX_INDEX: usize = 1000;

/// The one tree of values that all the paths describe.
pub fn read(set: &Node) -> Result<Node> {
    if !set.is_null() && set.as_map().is_none() {
        return Err(invalid("`set` must be a map from paths to values").at(set.span()));
    }
    let mut values = Node::from(Map::new());
    for (path, value) in set.fields() {
        let steps = steps(path).filter(|steps| steps.len() <= MAX_DEPTH).ok_or_else(|| {
            invalid("this is not a path to a value").at(set.key_span(path)).help(format!(
                "write keys with dots between them, an index up to {MAX_INDEX} as a[0], and a key with dots as a.[b.c]"
            ))
        })?;
        assign(&mut values, &steps, value);
    }
    Ok(values)
}

fn assign(node: &mut Node, steps: &[PathStep], value: &Node) {
    match steps.split_first() {
        None => merge(node, value.clone()),
        Some((PathStep::Key(key), rest)) => assign(node.slot(key), rest, value),
        Some((PathStep::Index(index), rest)) => {
            let mut items = node.as_list_mut().map(std::mem::take).unwrap_or_default();
            items.resize(items.len().max(index + 1), Node::NULL);
            assign(&mut items[*index], rest, value);
            *node = items.into();
        }
    }
}

fn steps(path: &str) -> Option<Vec<PathStep>> {
    let (mut steps, mut rest) = (Vec::new(), Some(path).filter(|path| !path.contains([',', '{', '}', '=']))?);
    loop {
        let (key, after) = match rest.strip_prefix('[') {
            Some(quoted) => quoted.split_once(']')?,
            None => rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len())),
        };
        steps.push(PathStep::from(Some(key).filter(|key| !key.is_empty() || after.starts_with('.'))?));
        rest = after;
        while let Some(inside) = rest.strip_prefix('[') {
            let (index, after) = inside.split_once(']')?;
            steps.push(PathStep::from(index.parse::<usize>().ok().filter(|index| *index <= MAX_INDEX)?));
            rest = after;
        }
        if rest.is_empty() {
            return Some(steps);
        }
        rest = rest.strip_prefix('.')?;
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_core::yaml::parse;

    use super::*;

    #[test]
    fn paths_add_up_to_one_tree() {
        let set = parse("{a: {b: 1}, a.c: 2, 'l[1].x': 3, 'l[1].z[0]': 4, 'm.[k.io/name].v': 5, gone: null}");
        let expected = "{a: {b: 1, c: 2}, l: [null, {x: 3, z: [4]}], m: {k.io/name: {v: 5}}, gone: null}";
        assert_eq!(read(&set).unwrap(), parse(expected));
    }

    #[test]
    fn what_is_not_a_path_is_refused() {
        for path in ["", "a.", "a[", "a[x]", "a[-1]", "a[1001]", "a[0]b", "a]", "a=b", "a.[b"] {
            assert!(steps(path).is_none(), "{path}");
        }
    }
}
