//! Where packages come from: a real registry, chart repositories, real git, and `vendor`.

mod dependencies;
mod git;
mod lock;
mod oci;
mod publishing;
mod registry;
mod saved;
mod vendor;

use std::io::{BufReader, Write};
use std::sync::{Arc, Mutex};

use plimsoll_test_support::Scratch;
use plimsoll_test_support::http::{Request, Server};

use crate::charts::{chart, printing};

/// Serves a directory over HTTP, and notes what it is asked.
struct Site {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _server: Server,
}

impl Site {
    fn start(scratch: &Scratch, directory: &str) -> Self {
        let directory = scratch.path(directory);
        Self::answering(move |request| {
            std::fs::read(directory.join(&request.path[1..])).map_or((404, vec![], vec![]), |body| (200, vec![], body))
        })
    }

    /// `answer` gives the status, further header lines and the body.
    fn answering(answer: impl Fn(&Request) -> (u16, Vec<String>, Vec<u8>) + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = Arc::clone(&requests);
        let server = Server::start(move |mut stream| {
            let Some(request) = Request::read(&mut BufReader::new(&stream)) else { return };
            let (status, mut headers, body) = answer(&request);
            seen.lock().unwrap().push(request);
            headers.extend([format!("Content-Length: {}", body.len()), "Connection: close".into()]);
            stream
                .write_all(
                    &[format!("HTTP/1.1 {status} \r\n{}\r\n\r\n", headers.join("\r\n")).into_bytes(), body].concat(),
                )
                .ok();
        });
        Self { url: format!("http://{}", server.address), requests, _server: server }
    }

    /// The paths asked for since the last call, each with `+` if it came with credentials.
    fn asked(&self) -> Vec<String> {
        let shown =
            |request: Request| format!("{}{}", request.path, if authorization(&request).is_some() { "+" } else { "" });
        self.requests.lock().unwrap().drain(..).map(shown).collect()
    }
}

fn authorization(request: &Request) -> Option<&str> {
    request.headers.iter().find(|(name, _)| name == "authorization").map(|(_, value)| value.as_str())
}

/// Has Helm pack versions of a chart `app`, which prints `version=…`, into `site/`.
fn publish(scratch: &Scratch, versions: &[&str]) {
    chart(scratch, "source/app", "", &[("templates/a.yaml", &printing(&[r#"print "version=" .Chart.Version ";""#]))]);
    for version in versions {
        scratch.tool("helm", &format!("package source/app --version {version} -d site")).ok();
    }
    scratch.tool("helm", "repo index site").ok();
}

#[test]
fn a_repository_gives_the_newest_version_in_range() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1"]);
    let site = Site::start(&scratch, "site");
    let render = |flags: &str| scratch.plimsoll(&format!("render r app --repo {} {flags}", site.url));
    for (flags, version) in [("", "2.0.0"), ("--version ^1", "1.10.0"), ("--version '>0.0.0-0'", "3.0.0-rc.1")] {
        render(flags).ok().stdout_has(&format!("version={version};"));
    }
    render("--version 4").exits(2).stderr_has("3.0.0-rc.1, 2.0.0, 1.10.0");
    scratch.plimsoll(&format!("render r apq --repo {}", site.url)).exits(2).stderr_has("did you mean `app`?");
    scratch.plimsoll(&format!("render {}/app-1.2.0.tgz", site.url)).ok().stdout_has("version=1.2.0;");

    scratch.tool("helm", &format!("repo add saved {} --username me --password pw", site.url)).ok();
    site.asked();
    scratch.plimsoll("render r saved/app --version 1.2").ok().stdout_has("version=1.2.0;");
    assert_eq!(site.asked(), ["/index.yaml+", "/app-1.2.0.tgz+"]);
}

#[test]
fn a_download_is_checked_and_cached() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0", "2.0.0"]);
    std::fs::copy(scratch.path("site/app-1.0.0.tgz"), scratch.path("site/app-2.0.0.tgz")).unwrap();
    let site = Site::start(&scratch, "site");
    let url = site.url.clone();
    let render = |version: &str| scratch.plimsoll(&format!("render r app --repo {url} --version {version}"));
    render("1.0.0").ok();
    render("1.0.0").ok();
    assert_eq!(site.asked(), ["/index.yaml", "/app-1.0.0.tgz", "/index.yaml"]);
    render("2.0.0").exits(2).stderr_has("digest-mismatch");

    for entry in std::fs::read_dir(scratch.home().join(".cache/plimsoll/sha256")).unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    render("1.0.0").ok().stdout_has("version=1.0.0;");
    render("1.0.0").env("PLIMSOLL_CACHE", "/dev/null/unwritable").ok();

    drop(site);
    render("1.0.0").ok().stdout_has("version=1.0.0;").stderr_has("warning[unreachable-source]");
    render("1.x").exits(2).stderr_has("error[unreachable-source]");
}

#[test]
fn a_password_stays_with_its_repository() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let (index, elsewhere) = (Site::start(&scratch, "site"), Site::start(&scratch, "site"));
    scratch.tool("helm", &format!("repo index site --url {}", elsewhere.url)).ok();
    let url = index.url.replace("://", "://me:hunter2@");
    scratch.plimsoll(&format!("render r app --repo {url}")).ok();
    assert_eq!((index.asked(), elsewhere.asked()), (vec!["/index.yaml+".into()], vec!["/app-1.0.0.tgz".into()]));
    scratch.plimsoll(&format!("render r app --repo {url}/missing")).exits(2).stderr_has("404").never_says("hunter2");
}

#[test]
fn a_package_that_is_not_there_gets_a_hint() {
    let scratch = Scratch::new();
    scratch.plimsoll("render builtin:awz").exits(2).stderr_has("did you mean `awx`?");
    scratch.plimsoll("render awx").exits(2).stderr_has("did you mean `builtin:awx`?");
    scratch.write("empty/README.md", "").write("cut.tgz", "");
    scratch.plimsoll("render empty").exits(2).stderr_has("package-not-found");
    scratch.plimsoll("render cut.tgz").exits(2).stderr_has("invalid-archive");
}
