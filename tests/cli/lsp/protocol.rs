//! The life of a session, and input that should not end it.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Editor, TEMPLATE, project, with_chart};

const VALUES: &str = "chart/values-prod.yaml";

#[test]
fn the_exit_status_says_whether_it_was_shut_down() {
    let scratch = with_chart();
    assert_eq!(Editor::start(&scratch).exit_status(), Some(1));
    let mut editor = Editor::start_as(&scratch, scratch.plimsoll("lsp --stdio"));
    assert_eq!(editor.request("shutdown", Value::Null).get("result"), Some(&Value::Null));
    assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32600);
    assert_eq!(editor.exit_status(), Some(0));
}

#[test]
fn malformed_messages_are_refused_and_the_session_goes_on() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    editor.send("{not json");
    editor.receive(|message| message["unreadable"].as_str().is_some_and(|it| it.contains("-32700")));
    editor.send_bytes(b"\xff\xfe\r\nContent-Length: many\r\n\r\nContent-Length: 2\r\n\r\n[1, 2]");
    editor.send(&"[".repeat(100_000));
    editor.notify(
        "textDocument/didChange",
        json!({"textDocument": {"uri": "file:///closed", "version": 1}, "contentChanges": []}),
    );
    editor.notify("textDocument/didOpen", json!(7));
    assert_eq!(editor.request("no/suchMethod", Value::Null)["error"]["code"], -32601);
    assert_eq!(editor.request("textDocument/hover", json!({"position": -1}))["error"]["code"], -32602);

    let halved = json!({"uri": editor.uri(VALUES), "languageId": "", "version": 99, "text": "# HALF\nsize: 11"});
    let message = json!({"method": "textDocument/didOpen", "params": {"textDocument": halved}});
    editor.send(&message.to_string().replace("HALF", r"\ud83d \\ud83d \ud83d\ude00"));
    assert_eq!(editor.receive(|it| it["params"]["version"] == 99)["params"]["diagnostics"][0]["code"], "bounds");
}

#[test]
fn a_project_cannot_make_it_read_its_own_input() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    let text = project("releases: {web: {package: chart, values: [/dev/stdin]}}");
    assert!(editor.check("plimsoll.yaml", &text)[0].starts_with("error io"));
    assert_eq!(editor.check(VALUES, "size: 11\n"), ["error bounds `11`"]);
}

#[test]
fn changes_to_ranges_are_applied_in_order() {
    let scratch = with_chart();
    let mut editor = Editor::start(&scratch);
    editor.check(VALUES, "# 😀\r\nsize: 1\r\n");
    let at = |line: u32, character: u32| json!({"line": line, "character": character});
    let changes = json!([
        {"range": {"start": at(0, 4), "end": at(0, 4)}, "text": "\r\n"},
        {"range": {"start": at(2, 99), "end": at(2, 99)}, "text": "1"},
    ]);
    let document = json!({"uri": editor.uri(VALUES), "version": 99});
    editor.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": changes}));
    let found = &editor.receive(|it| it["params"]["version"] == 99)["params"]["diagnostics"][0];
    assert_eq!(found["range"], json!({"start": at(2, 6), "end": at(2, 8)}));
}

#[test]
fn stale_checks_are_dropped_and_a_request_can_be_cancelled() {
    let scratch = with_chart();
    scratch.write("chart/templates/slow.yaml", "{{ range until 200000 }}{{ $_ := add 1 1 }}{{ end }}");
    let mut editor = Editor::start(&scratch);
    (0..100).for_each(|round| editor.type_in(VALUES, &format!("size: 1 # {round}")));
    let range = json!({"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}});
    let params = json!({"textDocument": {"uri": editor.uri(VALUES)}, "range": range});
    let request = json!({"id": "fix", "method": "textDocument/codeAction", "params": params}).to_string();
    let cancel = json!({"method": "$/cancelRequest", "params": {"id": "fix"}}).to_string();
    editor.send_bytes(
        [request, cancel].map(|it| format!("Content-Length: {}\r\n\r\n{it}", it.len())).concat().as_bytes(),
    );
    assert_eq!(editor.receive(|message| message["id"] == "fix")["error"]["code"], -32800);

    editor.type_in(VALUES, "size: 2");
    let last = editor.serial;
    editor.receive(|message| message["params"]["version"] == last);
    assert!(editor.unread.len() < 10, "{:?}", editor.unread);
}

#[test]
fn every_request_is_answered_in_damaged_files() {
    let scratch = with_chart();
    let releases = project("releases:\n  web: {package: chart, values: [v.yaml, {size: 2}]}\n");
    scratch.write("plimsoll.yaml", &releases).write("v.yaml", "");
    let files = [
        ("plimsoll.yaml", &*releases),
        ("v.yaml", "finish:\n  colour: red\n"),
        ("chart/templates/widget.yaml", TEMPLATE),
    ];
    let (mut editor, mut random) = (Editor::start(&scratch), StdRng::seed_from_u64(1));
    for (path, text) in files.into_iter().cycle().take(45) {
        let mut characters = Vec::from_iter(text.chars());
        for _ in 0..random.random_range(1..4) {
            let damage = Vec::from_iter("😀\r\n\t\0\u{feff}{}[]:-#\"'|&*".chars());
            characters.insert(random.random_range(0..characters.len()), damage[random.random_range(0..damage.len())]);
        }
        characters.insert(random.random_range(0..characters.len()), '^');
        let marked = String::from_iter(characters);
        ["completion", "hover", "definition"].iter().for_each(|method| drop(editor.ask(method, path, &marked)));
        assert!(editor.diagnostics(path, &marked.replace('^', "")).iter().all(|it| it["code"].is_string()), "{marked}");
    }
}
