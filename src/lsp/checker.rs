//! The thread that publishes diagnostics.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lsp_server::Notification;
use lsp_types::{Diagnostic, PublishDiagnosticsParams, Range};

use super::document::OpenDocument;
use super::files::Inputs;
use super::transport::EditorOutput;
use super::workspace::Workspace;

/// Not every editor reports changes on the disk, and none reports those outside its folders.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const BUG: &str = "a bug in plimsoll stopped the check of this file";

struct Checker {
    workspace: Arc<Workspace>,
    output: Arc<EditorOutput>,
    /// What each document's diagnostics were made from.
    published: HashMap<PathBuf, (Arc<OpenDocument>, Inputs)>,
}

pub fn start(workspace: Arc<Workspace>, output: Arc<EditorOutput>) {
    let mut checker = Checker { workspace, output, published: HashMap::new() };
    let run = move || {
        plimsoll_core::parallel::in_background(plimsoll_check::schema::builtin::warm_up);
        loop {
            let generation = checker.workspace.files.generation();
            checker.catch_up(generation);
            checker.workspace.forget_unused();
            checker.workspace.files.wait_for_change(generation, POLL_INTERVAL);
        }
    };
    super::spawn(run).ok();
}

impl Checker {
    /// Checks each document whose inputs have changed, the last edited first. It gives up at the next edit.
    fn catch_up(&mut self, generation: u64) -> Option<()> {
        let files = self.workspace.files;
        let closed = Vec::from_iter(self.published.extract_if(|path, _| files.get(path).is_none()));
        closed.iter().for_each(|(_, (document, _))| self.publish(document, None, Vec::new()));
        let mut documents = files.all();
        documents.sort_by_key(|document| Reverse(document.revision));
        let is_stale = || files.generation() != generation;
        for document in documents {
            let is_current = |(checked, inputs): &(Arc<OpenDocument>, Inputs)| {
                checked.revision == document.revision && inputs.are_current(files)
            };
            if self.published.get(&document.path).is_some_and(is_current) {
                continue;
            }
            let (diagnostics, inputs) =
                match catch_unwind(AssertUnwindSafe(|| self.workspace.diagnose(&document, &is_stale))) {
                    Ok(checked) => {
                        checked.map(|(placed, inputs)| (placed.into_iter().map(|it| it.shown).collect(), inputs))?
                    }
                    Err(_) => (vec![Diagnostic::new_simple(Range::default(), BUG.into())], Inputs::default()),
                };
            self.publish(&document, Some(document.version), diagnostics);
            self.published.insert(document.path.clone(), (document, inputs));
        }
        Some(())
    }

    fn publish(&self, document: &OpenDocument, version: Option<i32>, diagnostics: Vec<Diagnostic>) {
        let params = PublishDiagnosticsParams::new(document.uri.clone(), diagnostics, version);
        self.output.send(Notification::new("textDocument/publishDiagnostics".into(), params));
    }
}
