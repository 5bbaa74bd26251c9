//! The threads that answer requests, and the cancelling of those.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use lsp_server::{ErrorCode, Request, RequestId, Response};
use lsp_types::Position;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::document::OpenDocument;
use super::transport::EditorOutput;
use super::workspace::Workspace;

/// A quick fix waits for a check, and should not hold up a completion meanwhile.
const THREADS: usize = 3;

type Answer = Result<Value, (ErrorCode, String)>;

pub struct RequestQueue {
    /// Each with its document as it was when the request came.
    queue: mpsc::Sender<(Request, Option<Arc<OpenDocument>>)>,
    unanswered: Arc<Unanswered>,
    threads: Vec<JoinHandle<()>>,
}

struct Unanswered {
    ids: Mutex<HashSet<RequestId>>,
    output: Arc<EditorOutput>,
}

impl RequestQueue {
    pub fn start(workspace: &Arc<Workspace>, output: &Arc<EditorOutput>) -> Self {
        let (queue, receiver) = mpsc::channel::<(Request, Option<Arc<OpenDocument>>)>();
        let receiver = Arc::new(Mutex::new(receiver));
        let unanswered = Arc::new(Unanswered { ids: Mutex::default(), output: Arc::clone(output) });
        let start = |_| {
            let (workspace, receiver, unanswered) = (workspace.clone(), receiver.clone(), unanswered.clone());
            let next = move || receiver.lock().ok()?.recv().ok();
            super::spawn(move || {
                while let Some((request, document)) = next() {
                    if unanswered.with(|ids| ids.contains(&request.id)) {
                        let work = || answer(&workspace, &request, document.as_deref());
                        let failed = |_| Err((ErrorCode::InternalError, "a bug in plimsoll stopped this".into()));
                        let answer = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed);
                        unanswered.respond(request.id, answer);
                    }
                }
            })
        };
        Self { threads: (0..THREADS).flat_map(start).collect(), queue, unanswered }
    }

    pub fn push(&self, request: Request, workspace: &Workspace) {
        let document = request.params["textDocument"]["uri"].as_str().and_then(|uri| workspace.files.by_uri(uri));
        self.unanswered.with(|ids| ids.insert(request.id.clone()));
        self.queue.send((request, document)).ok();
    }

    pub fn cancel(&self, id: RequestId) {
        self.unanswered.respond(id, Err((ErrorCode::RequestCanceled, "the editor cancelled it".into())));
    }

    /// Answers the requests that are left.
    pub fn finish(self) {
        drop(self.queue);
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Unanswered {
    fn with<T>(&self, work: impl FnOnce(&mut HashSet<RequestId>) -> T) -> T {
        work(&mut self.ids.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Only the first answer to a request is sent.
    fn respond(&self, id: RequestId, answer: Answer) {
        if self.with(|ids| ids.remove(&id)) {
            self.output.send(match answer {
                Ok(result) => Response::new_ok(id, result),
                Err((code, message)) => Response::new_err(id, code as i32, message),
            });
        }
    }
}

fn answer(workspace: &Workspace, Request { method, params, .. }: &Request, document: Option<&OpenDocument>) -> Answer {
    let at_cursor = |work: &dyn Fn(&OpenDocument, Position) -> Value| -> Answer {
        let position = parameter(params, "position")?;
        Ok(document.map_or(Value::Null, |document| work(document, position)))
    };
    match method.as_str() {
        "textDocument/completion" => {
            let is_after_space = params["context"]["triggerCharacter"] == " ";
            at_cursor(&|document, at| json!(workspace.complete(document, at, is_after_space).unwrap_or_default()))
        }
        "textDocument/hover" => at_cursor(&|document, at| json!(workspace.hover(document, at))),
        "textDocument/definition" => at_cursor(&|document, at| json!(workspace.definition(document, at))),
        "textDocument/references" => at_cursor(&|document, at| json!(workspace.references(document, at))),
        "textDocument/codeAction" => {
            let range = parameter(params, "range")?;
            let fixes = document.map_or(Some(Vec::new()), |document| workspace.quick_fixes(document, range));
            fixes.map(|fixes| json!(fixes)).ok_or((ErrorCode::ContentModified, "the document has changed".into()))
        }
        _ => Err((ErrorCode::MethodNotFound, format!("plimsoll has no method {method}"))),
    }
}

fn parameter<T: DeserializeOwned>(params: &Value, name: &str) -> Result<T, (ErrorCode, String)> {
    T::deserialize(&params[name]).map_err(|error| (ErrorCode::InvalidParams, format!("{name}: {error}")))
}
