//! The framing of messages. Unlike that of `lsp-server`, it goes on after one that is malformed.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Mutex, PoisonError};

use lsp_server::{ErrorCode, Message};
use plimsoll_core::vfs::MAX_FILE_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

/// Room for the largest file, with escapes.
const MAX_MESSAGE_BYTES: u64 = 2 * MAX_FILE_BYTES as u64;
const MAX_HEADER_BYTES: u64 = 4096;

/// `None` at the end of the input. An `Err` is the response to a message that cannot be read.
pub fn read(input: &mut impl BufRead) -> Option<Result<Message, Value>> {
    let length = read_headers(input)?;
    let refusal = |id: &Value, code: ErrorCode, why: String| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": why}});
    if length > MAX_MESSAGE_BYTES {
        io::copy(&mut input.take(length), &mut io::sink()).ok()?;
        let why = format!("the message is larger than {} MiB", MAX_MESSAGE_BYTES >> 20);
        return Some(Err(refusal(&Value::Null, ErrorCode::InvalidRequest, why)));
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok()?;
    Some(match serde_json::from_str::<Value>(&without_lone_surrogates(&String::from_utf8_lossy(&body))) {
        Ok(value) => Message::deserialize(&value)
            .map_err(|_| refusal(&value["id"], ErrorCode::InvalidRequest, "this is no JSON-RPC message".into())),
        Err(error) => Err(refusal(&Value::Null, ErrorCode::ParseError, error.to_string())),
    })
}

/// Skips whatever comes before a `Content-Length`, which may be the rest of a message whose own was too small.
fn read_headers(input: &mut impl BufRead) -> Option<u64> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match line.rsplit_once("content-length:") {
            Some((_, number)) => length = number.trim().parse().ok(),
            None if length.is_some() && line.trim().is_empty() => return length,
            None => {}
        }
    }
}

/// An editor that counts in UTF-16 can hold half of an emoji, which Rust's strings cannot. It becomes U+FFFD, so that
/// the columns after it stay right.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        repaired += &rest[..at];
        rest = &rest[at..];
        let (length, is_lone) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
            (Some(0xd800..0xe000), _) => (6, true),
            _ => (rest.ceil_char_boundary(2), false),
        };
        repaired += if is_lone { "\u{fffd}" } else { &rest[..length] };
        rest = &rest[length..];
    }
    repaired + rest
}

pub struct EditorOutput(Mutex<Box<dyn Write + Send>>);

impl EditorOutput {
    pub fn new(output: Box<dyn Write + Send>) -> Self {
        Self(Mutex::new(output))
    }

    pub fn send(&self, message: impl Into<Message>) {
        let mut message = json!(message.into());
        message["jsonrpc"] = "2.0".into();
        self.write(&message);
    }

    /// An editor that has gone also closes the input, which ends the server.
    pub fn write(&self, message: &Value) {
        let (body, mut output) = (message.to_string(), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        output.write_all(framed.as_bytes()).and_then(|()| output.flush()).ok();
    }
}
