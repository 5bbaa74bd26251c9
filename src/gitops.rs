//! Rendered output for Argo CD and Flux: their ordering, and directories to commit.

mod argocd;
mod directory;
mod empty_render;
pub mod flux;
mod hooks;
mod index;
mod layout;
mod project;

pub use directory::PendingWrite;
pub use index::{find_releases, is_output_directory};
use layout::Layout;
use plimsoll_check::{Catalog, remove_duplicate_items};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_core::object::{Object, Order, Secrets};
use plimsoll_deploy::plan::cascade::StatefulSet;
pub use project::{ProjectManifests, ReleaseManifests, release_directory};

/// The controller that will deliver the manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Controller {
    Argocd,
    Flux,
}

impl Controller {
    /// Adds the annotations that make this controller apply in our order and prune only what `apply` would.
    pub fn annotate(self, objects: &mut Vec<Object>, order: &Order, diagnostics: &mut Diagnostics) {
        match self {
            Self::Argocd => argocd::annotate(objects, order),
            Self::Flux => flux::annotate(objects, diagnostics),
        }
        // Server-side apply refuses a list that repeats an item, so it gets the list that `apply` would send.
        let catalog = Catalog::default();
        for object in objects.iter_mut().filter(|object| self == Self::Flux || argocd::is_server_side(object)) {
            catalog
                .schema(object.api_version(), object.kind())
                .iter()
                .for_each(|schema| remove_duplicate_items(schema, object));
        }
    }

    /// Orders releases that are annotated already. For Flux the order is in the layout instead.
    pub fn order_releases(self, manifests: &mut ProjectManifests) {
        if self == Self::Argocd && !manifests.is_single {
            argocd::order_releases(&mut manifests.releases);
        }
    }

    /// The controller that earlier output was rendered for, going by its annotations.
    pub fn detect(earlier: &[Object]) -> Option<Self> {
        if earlier.iter().any(flux::is_stage) {
            Some(Self::Flux)
        } else {
            argocd::is_annotated(earlier).then_some(Self::Argocd)
        }
    }
}

/// Whether deleting the object could lose data, so that a controller should not prune it.
fn is_never_pruned(object: &Object) -> bool {
    // `apply` detaches such claims before it deletes their owner, and a controller does not.
    let takes_claims_along = StatefulSet::of(object).is_some_and(|set| set.deletes_claims("whenDeleted"));
    object.is_crd() || object.reason_to_survive().is_some() || takes_claims_along
}

/// Whether the object is for Kustomize itself, and never reaches a server.
pub fn is_kustomize_config(object: &Object) -> bool {
    object.group() == "kustomize.config.k8s.io"
}

/// A controller never gives a chart's `lookup` the earlier value, so each render replaces a password that is in use.
pub fn warn_of_regenerated_values(diagnostics: &mut Diagnostics) {
    for note in diagnostics.iter_mut().filter(|found| found.code == Code::UnstableOutput) {
        note.severity = note.severity.max(plimsoll_core::diagnostic::Severity::Warning);
    }
}

/// `encrypted` are the values that the user keeps encrypted.
pub fn warn_of_plain_secrets(
    objects: &[Object],
    encrypted: &Secrets,
    controller: Option<Controller>,
    diagnostics: &mut Diagnostics,
) {
    for object in objects {
        let has_values = ["data", "stringData"].iter().any(|key| object.node[key].fields().next().is_some());
        let what = match encrypted.paths_in(&object.node).first() {
            _ if object.is_secret() && has_values => "its values are".into(),
            Some(field) => format!("{field}, which holds an encrypted value, is"),
            None => continue,
        };
        let warning = Diagnostic::warning(Code::PlainSecret, format!("{what} written in plain text"));
        let encrypt = match controller {
            Some(Controller::Flux) if object.is_secret() => {
                "before you commit the file, run `sops --encrypt --in-place --encrypted-regex '^(data|stringData)$'` on \
                 it, and give Flux the key for its decryption with --flux-decryption-secret"
            }
            _ => "encrypt the file before you commit it",
        };
        let help = format!("{encrypt}; or keep the secret out of the package and refer to it by name");
        diagnostics.push(warning.at(object.span()).object(object).help(help));
    }
}
