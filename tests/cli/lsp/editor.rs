//! An editor, as far as the server can tell.

use std::collections::{HashMap, VecDeque};
use std::io::{BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use plimsoll_test_support::{Run, Scratch};
use serde_json::{Value, json};

pub struct Editor<'a> {
    scratch: &'a Scratch,
    child: Child,
    input: ChildStdin,
    output: Receiver<Value>,
    /// What came while something else was awaited.
    pub unread: VecDeque<Value>,
    texts: HashMap<String, String>,
    /// The last version and the last request's ID.
    pub serial: i64,
}

impl<'a> Editor<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        Self::start_as(scratch, scratch.plimsoll("lsp"))
    }

    pub fn start_as(scratch: &'a Scratch, run: Run) -> Self {
        let mut child = run.into_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, mut stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, output) = channel();
        std::thread::spawn(move || {
            loop {
                match lsp_server::Message::read(&mut stdout) {
                    Ok(Some(message)) => sender.send(json!(message)).ok(),
                    // It does not take a response whose ID is null.
                    Err(error) => sender.send(json!({"unreadable": error.to_string()})).ok(),
                    Ok(None) => break,
                };
            }
        });
        let (unread, texts) = Default::default();
        let mut editor = Self { scratch, child, input, output, unread, texts, serial: 0 };
        editor.request("initialize", json!({"capabilities": {}, "rootUri": editor.uri("")}));
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn uri(&self, path: &str) -> String {
        url::Url::from_file_path(self.scratch.path(path)).unwrap().into()
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.write_all(bytes).unwrap();
    }

    pub fn send(&mut self, body: &str) {
        self.send_bytes(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Returns the whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.serial += 1;
        let id = self.serial;
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        self.receive(|message| message["id"] == id)
    }

    /// The deadline only keeps a broken test from hanging.
    #[track_caller]
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(at).unwrap();
            }
            match self.output.recv_timeout(Duration::from_secs(120)) {
                Ok(message) => self.unread.push_back(message),
                Err(error) => panic!("{error}, after {:#?}", self.unread),
            }
        }
    }

    /// Opens the file or changes it, and does not save it.
    pub fn type_in(&mut self, path: &str, text: &str) {
        self.serial += 1;
        let mut document = json!({"uri": self.uri(path), "version": self.serial});
        if self.texts.insert(path.into(), text.into()).is_some() {
            return self.notify(
                "textDocument/didChange",
                json!({"textDocument": document, "contentChanges": [{"text": text}]}),
            );
        }
        (document["languageId"], document["text"]) = ("yaml".into(), text.into());
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    pub fn save(&mut self, path: &str) {
        self.scratch.write(path, &self.texts[path]);
        self.notify("textDocument/didSave", json!({"textDocument": {"uri": self.uri(path)}}));
    }

    /// The diagnostics of this text.
    #[track_caller]
    pub fn diagnostics(&mut self, path: &str, text: &str) -> Vec<Value> {
        self.type_in(path, text);
        let version = self.serial;
        let published = self.receive(|message| message["params"]["version"] == version);
        self.unread.retain(|message| message["params"]["uri"] != published["params"]["uri"]);
        published["params"]["diagnostics"].as_array().unwrap().clone()
    }

    /// Each one's severity and code, and the text that it underlines.
    #[track_caller]
    pub fn check(&mut self, path: &str, text: &str) -> Vec<String> {
        self.diagnostics(path, text).iter().map(|it| summary(it, text)).collect()
    }

    /// Waits until the file has these diagnostics, with no edit.
    #[track_caller]
    pub fn expect(&mut self, path: &str, expected: &[&str]) {
        let (uri, text) = (self.uri(path), self.texts[path].clone());
        self.receive(|message| {
            let found = message["params"]["diagnostics"].as_array().into_iter().flatten();
            message["params"]["uri"] == uri && found.map(|it| summary(it, &text)).eq(expected.iter().copied())
        });
        self.unread.retain(|message| message["params"]["uri"] != uri);
    }

    /// The result of a request at the `^` in a text.
    pub fn ask(&mut self, method: &str, path: &str, marked: &str) -> Value {
        let before = marked.split('^').next().unwrap();
        let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({"line": before.matches('\n').count(), "character": character});
        self.type_in(path, &marked.replace('^', ""));
        let params = json!({"textDocument": {"uri": self.uri(path)}, "position": position});
        let response = self.request(&format!("textDocument/{method}"), params);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    /// The labels, sorted.
    pub fn complete(&mut self, path: &str, marked: &str) -> Vec<String> {
        let items = self.ask("completion", path, marked);
        let mut labels =
            Vec::from_iter(items.as_array().unwrap().iter().map(|it| it["label"].as_str().unwrap().into()));
        labels.sort();
        labels
    }

    pub fn hover(&mut self, path: &str, marked: &str) -> String {
        self.ask("hover", path, marked)["contents"]["value"].as_str().unwrap_or_default().into()
    }

    /// The text after its first quick fix.
    #[track_caller]
    pub fn fix(&mut self, path: &str, text: &str) -> String {
        let (diagnostics, uri) = (self.diagnostics(path, text), self.uri(path));
        let (range, context) = (&diagnostics[0]["range"], json!({"diagnostics": []}));
        let params = json!({"textDocument": {"uri": uri}, "range": range, "context": context});
        let response = self.request("textDocument/codeAction", params);
        let edits = response["result"][0]["edit"]["changes"][&uri].as_array().unwrap_or_else(|| panic!("{response}"));
        edits.iter().rev().fold(text.into(), |text, edit| edited(&text, edit))
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.child.wait().unwrap().code()
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub fn edited(text: &str, edit: &Value) -> String {
    let mut text = text.to_owned();
    text.replace_range(bytes(&text, &edit["range"]), edit["newText"].as_str().unwrap());
    text
}

fn summary(diagnostic: &Value, text: &str) -> String {
    let severity = ["", "error", "warning", "note"][diagnostic["severity"].as_u64().unwrap() as usize];
    format!("{severity} {} `{}`", diagnostic["code"].as_str().unwrap(), &text[bytes(text, &diagnostic["range"])])
}

fn bytes(text: &str, range: &Value) -> std::ops::Range<usize> {
    let offset = |position: &Value| {
        let [line, units] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
        let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
        start + String::from_utf16(&Vec::from_iter(text[start..].encode_utf16().take(units))).unwrap().len()
    };
    offset(&range["start"])..offset(&range["end"])
}
