//! Runs one fixture. `tests/snapshots/README.md` gives the format.

use std::fs;
use std::io::BufReader;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use plimsoll_test_support::http::{Request, Server, respond};
use plimsoll_test_support::{ControlPlane, Fault, Output, Proxy, Run, Sandbox, Scratch, program, repository};
use regex::Regex;

/// The Kubernetes version whose answers are pinned.
pub const SERVER_MINOR: u32 = 34;

/// Stands for the sandbox's namespace. The two are equally long, so that columns and carets line up.
const NAMESPACE: &str = "sales";

/// What differs from run to run, and what is pinned in its place.
static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        (r"127\.0\.0\.1:\d{4,5}", "127.0.0.1:PORT"),
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "2000-01-01T00:00:00Z"),
        (r"\d{8}T\d{6}Z\.\w{4}", "20000101T000000Z.XXXX"),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "00000000-0000-0000-0000-000000000000"),
        (r"\(pid \d+, run \w+\)", "(pid 1, run 00000000)"),
        (r"\bme@[\w.-]+", "me@host"),
        (r"\bBY +DESCRIPTION", "BY        DESCRIPTION"),
        (r"[\w/.-]*/plimsoll-test\.\w+", "/scratch"),
        ("\x1b", "␛"),
    ];
    patterns.map(|(pattern, fixed)| (Regex::new(pattern).unwrap(), fixed)).into()
});

/// A line `== KEYWORD ARGUMENT`, and the lines up to the next such line.
struct Section<'a> {
    keyword: &'a str,
    argument: &'a str,
    body: &'a str,
}

/// The fixture with the outputs of today, or `None` if the server is not of the pinned version.
pub fn run(fixture: &str) -> Option<String> {
    let text = format!("\n{fixture}");
    let mut parts = text.split("\n== ");
    let mut transcript = parts.next().unwrap().trim().to_owned() + "\n";
    let sections: Vec<_> = parts.map(Section::parse).collect();

    let place = match sections.iter().find(|section| section.keyword == "cluster") {
        None => Place::Offline(Scratch::new()),
        Some(Section { argument, .. }) => {
            let plane = match *argument {
                "" => ControlPlane::shared(),
                "with controllers" => ControlPlane::shared_with_controllers(),
                other => panic!("there is no cluster {other}"),
            };
            if plane.minor_version() != SERVER_MINOR {
                return None;
            }
            Place::Cluster(Sandbox::among(plane, 1000..2000))
        }
    };
    let mut session = Session { place: &place, server: None, proxy: None };
    for section in &sections {
        let body = session.perform(section).unwrap_or_else(|| section.text());
        assert!(!body.contains("\n== "), "a line of output would be read as a section:\n{body}");
        transcript += &format!("\n== {}\n{body}", format!("{} {}", section.keyword, section.argument).trim_end());
    }
    Some(transcript)
}

impl<'a> Section<'a> {
    fn parse(text: &'a str) -> Self {
        let (heading, body) = text.split_once('\n').unwrap_or((text, ""));
        let (keyword, argument) = heading.split_once(' ').unwrap_or((heading, ""));
        Self { keyword, argument, body: body.trim_end_matches('\n') }
    }

    fn text(&self) -> String {
        if self.body.is_empty() { String::new() } else { format!("{}\n", self.body) }
    }
}

enum Place {
    Offline(Scratch),
    Cluster(Sandbox),
}

struct Session<'a> {
    place: &'a Place,
    server: Option<Server>,
    /// For the next command only.
    proxy: Option<Proxy<'a>>,
}

impl<'a> Session<'a> {
    /// Returns the new body of a section that pins something.
    fn perform(&mut self, section: &Section) -> Option<String> {
        let Section { keyword, argument, .. } = *section;
        match keyword {
            "cluster" => {}
            "file" => self.write(argument, &section.text()),
            "copy" => self.copy(&repository("tests/snapshots/inputs").join(argument), argument),
            "serve" => self.server = Some(self.serve(argument)),
            "proxy" => self.proxy = Some(self.start_proxy(argument, section.body)),
            "setup" => _ = self.bash(&format!("set -e\n{}", section.body)).ok(),
            "$" => {
                let proxy = self.proxy.take();
                let bash = self.bash(argument);
                let bash = if let Some(proxy) = &proxy { bash.env("KUBECONFIG", proxy.kubeconfig()) } else { bash };
                return Some(self.describe(bash.run()));
            }
            other => panic!("there is no section `{other}`"),
        }
        None
    }

    fn scratch(&self) -> &'a Scratch {
        match self.place {
            Place::Offline(scratch) => scratch,
            Place::Cluster(sandbox) => sandbox,
        }
    }

    fn namespace(&self) -> &'a str {
        if let Place::Cluster(sandbox) = self.place { &sandbox.namespace } else { NAMESPACE }
    }

    fn expand(&self, text: &str) -> String {
        let server = self.server.as_ref().map_or("$SERVER".into(), |server| server.address.to_string());
        text.replace(NAMESPACE, self.namespace()).replace("$SERVER", &server)
    }

    fn write(&self, path: &str, text: &str) {
        self.scratch().write(path, self.expand(text));
        if text.starts_with("#!") {
            fs::set_permissions(self.scratch().path(path), fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    fn copy(&self, from: &Path, to: &str) {
        if !from.is_dir() {
            return self.write(to, &fs::read_to_string(from).unwrap());
        }
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            self.copy(&entry.path(), &format!("{to}/{}", entry.file_name().display()));
        }
    }

    fn bash(&self, script: &str) -> Run {
        let scratch = self.scratch();
        let mut bash = scratch.run(Path::new("bash"), "-o pipefail -c").arg(self.expand(script)).env("USER", "me");
        for tool in ["kubectl", "helm"].into_iter().filter(|tool| script.contains(&format!("{tool} "))) {
            bash = bash.with_program(&program(tool));
        }
        if script.contains("-p clusters/") {
            bash = bash.with_program(&program("kustomize"));
        }
        let kubeconfig = match self.place {
            Place::Offline(_) => scratch.path("no-cluster"),
            Place::Cluster(sandbox) => sandbox.kubeconfig(),
        };
        let bash = bash.env("KUBECONFIG", kubeconfig).with_program(Path::new(env!("CARGO_BIN_EXE_plimsoll")));
        bash.with_program(&scratch.path("bin/any"))
    }

    /// Serves the files of a directory, or answers everything with one status.
    fn serve(&self, what: &str) -> Server {
        let (status, directory) = (what.parse().unwrap_or(404), self.scratch().path(what));
        Server::start(move |stream| {
            let mut stream = BufReader::new(stream);
            while let Some(request) = Request::read(&mut stream) {
                match fs::read(directory.join(request.path.trim_start_matches('/'))) {
                    Ok(file) => respond(stream.get_mut(), 200, &file).ok(),
                    Err(_) => respond(stream.get_mut(), status, "").ok(),
                };
            }
        })
    }

    fn start_proxy(&self, rule: &str, script: &str) -> Proxy<'a> {
        let Place::Cluster(sandbox) = self.place else { panic!("a proxy needs `== cluster`: {rule}") };
        let rule = self.expand(rule);
        let [verb, path, action] = rule.split(' ').collect::<Vec<_>>()[..] else { panic!("cannot read: {rule}") };
        let fault = match action {
            "after" => None,
            "hang" => Some(Fault::Hang),
            "reset" => Some(Fault::Reset),
            status => Some(Fault::Status(status.parse().unwrap())),
        };
        let (writes, path) = (verb == "write", Regex::new(path).unwrap());
        let script = Mutex::new(Some(self.bash(script)).filter(|_| fault.is_none()));
        Proxy::start(sandbox, move |request| {
            if request.is_write() != writes || !path.is_match(&request.path) {
                return None;
            }
            if let Some(script) = script.lock().unwrap().take() {
                script.ok();
            }
            fault
        })
    }

    fn describe(&self, output: Output) -> String {
        let mut text = format!("-- status {}\n", output.status.map_or("killed".into(), |status| status.to_string()));
        for (name, stream) in [("stdout", output.stdout), ("stderr", output.stderr)] {
            if !stream.is_empty() {
                let end = if stream.ends_with('\n') { "" } else { "\n-- no final newline\n" };
                text += &format!("-- {name}\n{stream}{end}");
            }
        }
        let text = text.replace(self.namespace(), NAMESPACE);
        VARYING.iter().fold(text, |text, (pattern, fixed)| pattern.replace_all(&text, *fixed).into_owned())
    }
}
