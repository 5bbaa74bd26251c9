//! Files, archives, downloads, subcharts and values schemas.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use plimsoll_test_support::Scratch;
use plimsoll_test_support::http::{Request, Server};
use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::{CONFIG_MAP, capped, chart, package, refused};

#[test]
fn files_and_packages() {
    let scratch = chart(CONFIG_MAP);
    let sparse = |name: &str, mebibytes: u64| File::create(scratch.path(name)).unwrap().set_len(mebibytes << 20);
    sparse("large.yaml", 2048).unwrap();
    refused(&scratch, "render large.yaml", "64 MiB");
    refused(&scratch, "render app -f /dev/zero", "64 MiB");
    sparse("app/a.bin", 60).and(sparse("app/b.bin", 60)).unwrap();
    refused(&scratch, "render app", "100 MiB");
}

#[test]
fn a_directory_of_many_files() {
    let scratch = chart(CONFIG_MAP);
    (0..20_000).for_each(|number| drop(File::create(scratch.path(&format!("app/{number}.yaml"))).unwrap()));
    refused(&scratch, "render app", "20000 files");
    refused(scratch.write("app/.helmignore", "*a*b\n".repeat(5000)), "render app", "1000 patterns");
}

#[test]
fn a_file_of_countless_mistakes() {
    let scratch = Scratch::new();
    scratch.write("many.json", format!("{{{}}}", "a: 1,".repeat(110_000)));
    refused(&scratch, "check many.json", "100000 problems");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Gzip members can be joined, so that gigabytes of zeros need no time to compress.
fn zeros(mebibytes: usize) -> Vec<u8> {
    gzip(&vec![0; 1 << 20]).repeat(mebibytes)
}

/// The path goes in unchecked.
fn header(path: &str, kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header
}

fn entry(mut header: Header, contents: &[u8]) -> Vec<u8> {
    header.set_cksum();
    [header.as_bytes(), contents, &vec![0; contents.len().wrapping_neg() % 512]].concat()
}

fn file(path: &str, contents: &[u8]) -> Vec<u8> {
    entry(header(path, EntryType::Regular, contents.len()), contents)
}

fn link(path: &str, kind: EntryType, target: &str) -> Vec<u8> {
    let mut header = header(path, kind, 0);
    header.set_link_name_literal(target).unwrap();
    entry(header, &[])
}

/// The archive of a chart `c`, with more entries and then more gzip members.
fn archive(entries: &[u8], members: &[u8]) -> Vec<u8> {
    let metadata = file("c/Chart.yaml", b"{apiVersion: v2, name: c, version: 1.0.0}");
    [&gzip(&[&metadata, entries].concat()), members].concat()
}

#[test]
fn archives_that_unpack_to_far_more_than_they_weigh() {
    let huge = |path, kind| archive(&entry(header(path, kind, 2 << 30), &[]), &zeros(2048));
    let mut sparse = header("c/holes", EntryType::GNUSparse, 0);
    let gnu = sparse.as_gnu_mut().unwrap();
    gnu.set_real_size(2 << 30);
    gnu.sparse[0].set_offset(2 << 30);
    gnu.sparse[0].set_length(0);
    let name = format!("c/{}", "x".repeat(2000));
    let long_name = [entry(header("@", EntryType::GNULongName, name.len()), name.as_bytes()), file("c/x", b"")];
    let doubling = (0..40).flat_map(|level| {
        ["a", "b"].map(|name| link(&format!("c/{}/{name}", level + 1), EntryType::Symlink, &format!("../{level}")))
    });
    let scratch = Scratch::new();
    for (bytes, reason) in [
        (huge("c/large", EntryType::Regular), "100 MiB"),
        (archive(&entry(sparse, &[]), &[]), "100 MiB"),
        (archive(&[], &gzip(&file("c/empty", b"")).repeat(30_000)), "20000 files"),
        (archive(&[file("c/0/x", b""), doubling.flatten().collect()].concat(), &[]), "20000 files"),
        (archive(&long_name.concat(), &[]), "1024 bytes"),
        (huge("@", EntryType::GNULongName), "headers and padding"),
    ] {
        refused(scratch.write("c.tgz", bytes), "render c.tgz", reason);
    }
}

#[test]
fn the_archives_of_subcharts_share_one_limit() {
    let large = archive(&entry(header("c/large", EntryType::Regular, 10 << 20), &[]), &zeros(10));
    for (bytes, reason) in [(large, "100 MiB"), (archive(&[], &zeros(10)), "headers and padding")] {
        let scratch = chart(CONFIG_MAP);
        (0..200).for_each(|number| _ = scratch.write(&format!("app/charts/{number}.tgz"), &bytes));
        refused(&scratch, "render app", reason);
    }
}

#[test]
fn nothing_in_an_archive_leads_outside_it() {
    let scratch = Scratch::new();
    scratch.write("private.yaml", CONFIG_MAP);
    for entry in [
        file("c/../../written.yaml", b"a"),
        file("/c/written.yaml", b"a"),
        file("c\\..\\..\\written.yaml", b"a"),
        link("c/templates/a.yaml", EntryType::Symlink, "../../private.yaml"),
        link("c/templates/a.yaml", EntryType::Symlink, "/c/private.yaml"),
        link("c/templates/a.yaml", EntryType::Link, "../private.yaml"),
    ] {
        scratch.write("c.tgz", archive(&entry, &[]));
        capped(&scratch, "render c.tgz").exits(2).stderr_has("error[unsafe-path]").never_says("ConfigMap");
    }
}

/// Writes a chart that uses `dependency` under so many aliases.
fn aliasing(scratch: &Scratch, directory: &str, dependency: &str, aliases: usize) {
    let name = directory.rsplit('/').next().unwrap();
    let uses: String =
        (0..aliases).map(|n| format!("- {{name: {dependency}, version: 1.0.0, alias: a{n}}}\n")).collect();
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\ndependencies:\n{uses}");
    scratch.write(&format!("{directory}/Chart.yaml"), metadata);
}

#[test]
fn the_depth_and_the_number_of_subcharts() {
    let nested = (0..40).fold(archive(&[], &[]), |inner, _| archive(&file("c/charts/c.tgz", &inner), &[]));
    refused(Scratch::new().write("c.tgz", nested), "render c.tgz", "16 deep");

    let scratch = Scratch::new();
    (0..6).for_each(|depth| aliasing(&scratch, &format!("app{}", "/charts/c".repeat(depth)), "c", 50));
    refused(&scratch, "render app", "1000 subcharts");
    aliasing(&scratch, "app", "c", 5000);
    refused(&scratch, "render app", "1000 subcharts");

    let scratch = chart(CONFIG_MAP);
    (0..1001).for_each(|number| aliasing(&scratch, &format!("app/charts/c{number}"), "", 0));
    refused(&scratch, "render app", "1000 subcharts");
}

#[test]
fn values_that_subcharts_multiply() {
    let numbers = format!("[{}]", "0,".repeat(20_000));
    for file in ["app/values.yaml", "app/charts/c/values.yaml"] {
        let scratch = Scratch::new();
        aliasing(&scratch, "app", "c", 900);
        aliasing(&scratch, "app/charts/c", "", 0);
        refused(scratch.write(file, format!("global: {{numbers: {numbers}}}")), "render app", "500000 values");
    }
    let scratch = Scratch::new();
    aliasing(&scratch, "app", "c", 400);
    aliasing(&scratch, "app/charts/c", "d", 1);
    aliasing(&scratch, "app/charts/c/charts/d", "", 0);
    refused(scratch.write("app/values.yaml", format!("own: {numbers}")), "render app", "5000000 copies");

    let aliases = format!("a: &a {numbers}\nb: [{}]\n", "*a,".repeat(40));
    for (file, start) in [("values.yaml", ""), ("Chart.yaml", "name: c\nversion: 1.0.0\n")] {
        let scratch = chart(CONFIG_MAP);
        for directory in (0..100).map(|number| format!("app/charts/c{number}")) {
            aliasing(&scratch, &directory, "", 0);
            scratch.write(&format!("{directory}/{file}"), format!("{start}{aliases}"));
        }
        refused(&scratch, "render app", "100 MiB");
    }
}

#[test]
fn the_size_of_a_values_schema() {
    for (count, each, reason) in [(50_000, json!({}), "50000 maps"), (500, json!({"pattern": r"\pL{100}"}), "patterns")]
    {
        let properties: Value = (0..count).map(|number| (number.to_string(), each.clone())).collect();
        let schema = json!({"properties": properties}).to_string();
        refused(chart(CONFIG_MAP).write("app/values.schema.json", schema), "render app", reason);
    }
}

#[test]
fn references_in_a_values_schema() {
    let chain = |levels: usize, level: &dyn Fn(usize) -> Value| {
        let mut definitions: Value = (1..=levels).map(|n| (format!("d {n}"), level(n))).collect();
        definitions["d 0"] = json!({"$anchor": "d0", "type": "string"});
        json!({"$defs": definitions, "$ref": format!("#/$defs/d%20{levels}")}).to_string()
    };
    let pointer = |n: usize| json!({"$ref": format!("#/$defs/d%20{}", n - 1)});
    let anchor = |n: usize| json!({"$ref": format!("#d{}", n - 1)});
    let deeper = json!({"properties": {"a": {"$ref": "#"}}});
    for scratch in [chart(CONFIG_MAP), package(CONFIG_MAP)] {
        scratch.write("app/values.yaml", format!("{}1{}", "{a: ".repeat(60), "}".repeat(60)));
        for schema in [
            chain(60, &|n| json!({"allOf": [pointer(n), pointer(n)]})),
            chain(60, &|n| json!({"$anchor": format!("d{n}"), "anyOf": [anchor(n), anchor(n)]})),
            chain(1500, &pointer),
            json!({"allOf": [deeper, deeper]}).to_string(),
        ] {
            refused(scratch.write("app/values.schema.json", schema), "render app", "references");
            capped(&scratch, "render app --no-check").ok();
        }
        scratch.write("app/values.schema.json", r##"{"allOf": [{"$ref": "#"}]}"##);
        capped(&scratch, "render app").exits(2).stderr_has("leads back to itself");
        capped(scratch.write("app/values.schema.json", deeper.to_string()), "render app").ok();
    }
}

/// Answers every request with 200 and `headers`, and leaves the body to `send`.
fn serving(headers: &'static str, send: impl Fn(&mut TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Server {
    Server::start(move |mut stream| {
        Request::read(&mut BufReader::new(&stream));
        write!(stream, "HTTP/1.1 200 \r\nConnection: close\r\n{headers}\r\n").and_then(|()| send(&mut stream)).ok();
    })
}

/// Each kind of remote chart, as the arguments of `render`.
fn references(server: &Server) -> [String; 3] {
    let at = server.address;
    [format!("http://{at}/c.tgz"), format!("c --repo http://{at}"), format!("oci://{at}/c --plain-http")]
}

#[test]
fn downloads() {
    let endless = serving("", |stream| (0..).try_for_each(|_| stream.write_all(&[b' '; 1 << 16])));
    let announced = serving("Content-Length: 5000000000\r\n", |_| Ok(()));
    for server in [endless, announced] {
        for (reference, reason) in references(&server).iter().zip(["100 MiB", "100 MiB", "8 MiB"]) {
            refused(&Scratch::new(), &format!("render r {reference}"), reason);
        }
    }
}

#[test]
fn pages_of_tags() {
    for spaces in [0, 1 << 20] {
        let page = format!(r#"{{"tags": ["1.0.0"]{}}}"#, " ".repeat(spaces));
        let server = serving("Link: <list?more>; rel=next\r\n", move |stream| stream.write_all(page.as_bytes()));
        refused(&Scratch::new(), &format!("render r {}", references(&server)[2]), "1000 pages or 8 MiB");
    }
}

#[test]
fn a_server_that_stalls_or_drips_is_left_at_the_timeout() {
    let until_the_client_leaves = |stream: &mut TcpStream| io::copy(stream, &mut io::sink()).map(drop);
    let silent = Server::start(move |mut stream| _ = until_the_client_leaves(&mut stream));
    let stalled = serving("", until_the_client_leaves);
    let dripping =
        serving("", |stream| (0..).try_for_each(|_| stream.write_all(b" ").map(|()| sleep(Duration::from_millis(20)))));
    for (server, reason) in [(silent, "did not answer in time"), (stalled, "longer than"), (dripping, "longer than")] {
        for reference in references(&server) {
            let output = capped(&Scratch::new(), &format!("render r {reference} --timeout 200ms")).exits(2);
            output.stderr_has(&server.address.to_string()).stderr_has(reason).stderr_has("--timeout");
        }
    }
}
