//! Plain manifests, taken as they are.

use std::sync::Arc;

use plimsoll_core::diagnostic::{Diagnostics, Source};
use plimsoll_core::object::Object;

/// The objects of some files, without what people paste along from live objects: `status` and server-set metadata.
pub fn render(files: &[Arc<Source>], diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut objects = Object::read(files, diagnostics);
    objects.iter_mut().for_each(Object::drop_server_fields);
    objects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_saved_from_a_cluster_becomes_clean_objects() {
        let saved = r#"{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "a", "uid": "1", "generation": 2, "creationTimestamp": null}, "status": {}}]}"#;
        let files = [Source::file("broken.yaml", "a: ["), Source::file("saved.json", saved)];
        let mut diagnostics = Diagnostics::new();
        let objects = render(&files, &mut diagnostics);
        assert_eq!(objects[0].node.to_string(), r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}"#);
        assert_eq!((objects.len(), diagnostics.len()), (1, 1));
    }
}
