//! The language server.
//!
//! [`serve`] only reads messages and keeps the open documents, so it is never busy. The `checker` thread publishes
//! diagnostics, and a few more answer `requests`. Both ask the [`Workspace`], where `discovery` finds the releases that
//! use a file and `check` puts them through the pipeline. Every result is kept in a `cache` until a file that it read
//! changes.

mod assist;
mod cache;
mod check;
mod checker;
mod context;
mod crds;
mod cursor;
mod diagnostics;
mod discovery;
mod document;
mod files;
mod navigate;
mod packages;
mod project_keys;
mod projects;
mod requests;
mod subject;
mod transport;
mod unknown;
mod workspace;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::thread::JoinHandle;

use document::{OpenDocument, path_of};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWorkspaceFoldersParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
};
use plimsoll_core::diagnostic::Code;
use requests::RequestQueue;
use serde_json::{Value, from_value, json};
use transport::EditorOutput;
use workspace::Workspace;

pub struct ServerOptions {
    /// From `--allow`.
    pub allowed: Vec<Code>,
    pub budget_factor: f64,
    /// The help of each flag, which also describes its key in a project.
    pub flag_help: HashMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Lifecycle {
    Starting,
    Running,
    ShutDown,
}

struct Server {
    lifecycle: Lifecycle,
    workspace: Arc<Workspace>,
    output: Arc<EditorOutput>,
    requests: RequestQueue,
}

/// Runs until the editor says `exit` or closes `input`. Returns whether it said `shutdown` before.
pub fn serve(mut input: impl BufRead, output: Box<dyn Write + Send>, options: ServerOptions) -> bool {
    plimsoll_source::sops::keep_encrypted();
    let (workspace, output) = (Arc::new(Workspace::new(options)), Arc::new(EditorOutput::new(output)));
    checker::start(Arc::clone(&workspace), Arc::clone(&output));
    let requests = RequestQueue::start(&workspace, &output);
    let mut server = Server { lifecycle: Lifecycle::Starting, workspace, output, requests };
    loop {
        let Some(message) = transport::read(&mut input) else { break server.requests.finish() };
        match message {
            Ok(Message::Notification(it)) if it.method == "exit" => break,
            Ok(Message::Notification(it)) if server.lifecycle == Lifecycle::Running => _ = server.notice(it),
            Ok(Message::Request(request)) => server.request(request),
            Ok(_) => {}
            Err(refusal) => server.output.write(&refusal),
        }
    }
    server.workspace.remove_copies();
    server.lifecycle == Lifecycle::ShutDown
}

impl Server {
    fn request(&mut self, request: Request) {
        let refuse = |code: ErrorCode, why: &str| Response::new_err(request.id.clone(), code as i32, why.into());
        let response = match (self.lifecycle, request.method.as_str()) {
            (Lifecycle::Starting, "initialize") => {
                self.lifecycle = Lifecycle::Running;
                Response::new_ok(request.id, self.initialize(&request.params))
            }
            (Lifecycle::Starting, _) => refuse(ErrorCode::ServerNotInitialized, "send `initialize` first"),
            (Lifecycle::ShutDown, _) => refuse(ErrorCode::InvalidRequest, "the server is shut down"),
            (Lifecycle::Running, "initialize") => refuse(ErrorCode::InvalidRequest, "the server is initialized"),
            (Lifecycle::Running, "shutdown") => {
                self.lifecycle = Lifecycle::ShutDown;
                Response::new_ok(request.id, ())
            }
            (Lifecycle::Running, _) => return self.requests.push(request, &self.workspace),
        };
        self.output.send(response);
    }

    /// It reads only what it needs, so that no editor is refused for a capability that is written in another way.
    fn initialize(&self, params: &Value) -> Value {
        let folders = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        self.workspace.folders().extend(folders.chain([&params["rootUri"]]).filter_map(Value::as_str).map(path_of));
        json!({
            "serverInfo": {"name": "plimsoll", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": {"openClose": true, "change": 1, "save": true},
                "completionProvider": {"triggerCharacters": [".", " "]},
                "hoverProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "codeActionProvider": {"codeActionKinds": ["quickfix"]},
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    /// `None` if it makes no sense. There is no way to say so.
    fn notice(&self, Notification { method, params }: Notification) -> Option<()> {
        let files = self.workspace.files;
        match method.as_str() {
            "textDocument/didOpen" => {
                let opened = from_value::<DidOpenTextDocumentParams>(params).ok()?.text_document;
                files.put(OpenDocument::new(opened.uri, opened.version, &opened.text));
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document, content_changes } = from_value(params).ok()?;
                files.put(files.by_uri(text_document.uri.as_str())?.changed(text_document.version, content_changes));
            }
            "textDocument/didClose" => {
                files.close(&from_value::<DidCloseTextDocumentParams>(params).ok()?.text_document.uri);
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => files.note_save(),
            "workspace/didChangeWorkspaceFolders" => {
                let change = from_value::<DidChangeWorkspaceFoldersParams>(params).ok()?.event;
                let mut folders = self.workspace.folders();
                folders.retain(|folder| change.removed.iter().all(|it| path_of(it.uri.as_str()) != *folder));
                folders.extend(change.added.iter().map(|it| path_of(it.uri.as_str())));
            }
            "$/cancelRequest" => self.requests.cancel(from_value(params.get("id")?.clone()).ok()?),
            _ => {}
        }
        Some(())
    }
}

/// A thread with as much stack as a command has.
fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn(work)
}
