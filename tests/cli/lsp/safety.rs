//! What opening a repository must not do, and what it may.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use plimsoll_test_support::Scratch;

use super::{Editor, project, with_chart};

/// A program that leaves the file `ran`.
fn write_program(scratch: &Scratch, path: &str) {
    scratch.write(path, format!("#!/bin/sh\ntouch {}\ncat\n", scratch.path("ran").display()));
    std::fs::set_permissions(scratch.path(path), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn no_program_runs_and_no_cluster_is_asked() {
    let (scratch, server) = (with_chart(), TcpListener::bind("127.0.0.1:0").unwrap());
    write_program(&scratch, "program");
    let cluster = format!("{{name: c, cluster: {{server: 'http://{}'}}}}", server.local_addr().unwrap());
    scratch.write(
        "kubeconfig",
        format!("{{clusters: [{cluster}], contexts: [{{name: c, context: {{cluster: c}}}}], current-context: c}}"),
    );
    scratch.write("chart/templates/lookup.yaml", "{{ $_ := lookup \"v1\" \"Secret\" \"a\" \"b\" }}");
    let mut editor = Editor::start_as(&scratch, scratch.plimsoll("lsp").env("KUBECONFIG", scratch.path("kubeconfig")));

    let own =
        project("releases: {web: {package: chart, postRenderer: ./program, schemas: [cluster], values: [{size: 11}]}}");
    assert_eq!(editor.check("plimsoll.yaml", &own), ["note needs-exec `chart`", "error bounds `11`"]);
    let release = "releases:\n  - name: web\n    chart: ./chart\n    ";
    for feature in [
        "hooks: [{events: [prepare], command: ./program}]",
        "postRenderer: ./program",
        "version: {{ exec \"./program\" list }}",
    ] {
        let found = editor.check("helmfile.yaml.gotmpl", &format!("{release}{feature}\n"));
        assert!(found.iter().any(|it| it.starts_with("note needs-exec")), "{found:?}");
    }
    assert!(!scratch.path("ran").exists());
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn nothing_is_decrypted_and_a_secret_is_masked() {
    let scratch = with_chart();
    write_program(&scratch, "bin/sops");
    let encrypted = "size: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:int]\nsops:\n  \
                     mac: ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\n  version: 3.9.0\n";
    scratch.write("plimsoll.yaml", project("releases: {web: {package: chart, values: [secret.yaml, web.yaml]}}"));
    scratch.write("secret.yaml", encrypted).write("web.yaml", "");
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: '{{ .Values.finish.colour }}'}}";
    scratch.write("chart/templates/secret.yaml", secret);
    let mut editor = Editor::start_as(&scratch, scratch.plimsoll("lsp").with_program(&scratch.path("bin/sops")));

    let found = editor.diagnostics("web.yaml", "finish: {colour: hunter2-hunter2}\n");
    assert!(found.len() == 1 && found[0]["code"] == "enum" && !found[0].to_string().contains("hunter2"), "{found:?}");
    assert!(editor.check("secret.yaml", encrypted).is_empty());
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_package_is_downloaded_once_in_the_background_and_only_if_its_name_is_saved() {
    let (scratch, server) = (with_chart(), TcpListener::bind("127.0.0.1:0").unwrap());
    scratch.tool("tar", "-czf widget.tgz chart").ok();
    let text = |size: u32| format!("# plimsoll: http://{}/widget.tgz\nsize: {size}\n", server.local_addr().unwrap());
    let waiting =
        [format!("note unreachable-source `{}`", text(11).lines().next().unwrap().replace("# plimsoll: ", ""))];
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("web.yaml", &text(11)), waiting);

    editor.save("web.yaml");
    let (mut connection, _) = server.accept().unwrap();
    assert_eq!(editor.check("chart/values-prod.yaml", "size: 12\n"), ["error bounds `12`"]);
    BufReader::new(&connection).lines().find(|line| line.as_ref().unwrap().is_empty());
    let archive = std::fs::read(scratch.path("widget.tgz")).unwrap();
    write!(connection, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", archive.len()).unwrap();
    connection.write_all(&archive).unwrap();
    editor.expect("web.yaml", &["error bounds `11`"]);

    assert_eq!(editor.check("web.yaml", &text(13)), ["error bounds `13`"]);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn a_dependency_is_not_downloaded_for_unsaved_text() {
    let (scratch, server) = (with_chart(), TcpListener::bind("127.0.0.1:0").unwrap());
    let dependency = format!("{{name: x, version: 1.0.0, repository: 'http://{}'}}", server.local_addr().unwrap());
    let chart = format!("apiVersion: v2\nname: a\nversion: 1.0.0\ndependencies: [{dependency}]\n");
    let helmfile = "releases:\n- {name: web, chart: ./chart}\n";
    scratch.write("helmfile.yaml", helmfile).write("other/Chart.yaml", &chart);
    let mut editor = Editor::start(&scratch);
    for (path, text) in [("chart/Chart.yaml", &chart), ("helmfile.yaml", &helmfile.replace("./chart", "./other"))] {
        let found = editor.check(path, text);
        assert!(matches!(&found[..], [only] if only.starts_with("note unreachable-source")), "{path}: {found:?}");
    }
    scratch.write("own/package.yaml", chart.replace("apiVersion: v2", "apiVersion: plimsoll/v1"));
    for comment in ["own", "{schemas: [own]}"] {
        let found = editor.check("web.yaml", &format!("# plimsoll: {comment}\n"));
        assert!(matches!(&found[..], [only] if only.starts_with("note unreachable-source")), "{comment}: {found:?}");
    }
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());

    editor.save("helmfile.yaml");
    server.set_nonblocking(false).unwrap();
    let request = BufReader::new(server.accept().unwrap().0).lines().next().unwrap().unwrap();
    assert!(request.starts_with("GET /index.yaml"), "{request}");
}
