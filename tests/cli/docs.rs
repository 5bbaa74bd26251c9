//! Runs the commands that the README and the manual show.
//!
//! Each page is one bash session in a scratch copy of `examples/` and `templates/`. In a `console` block, a
//! command is followed by its output, where `...` stands for any text; a command shown without output must
//! succeed. A block with `title="FILE"` is written to that file first.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use plimsoll_test_support::control_plane::Options;
use plimsoll_test_support::{ControlPlane, Scratch, program, repository};
use regex::Regex;

const STATUS: &str = "\u{1e}status ";

struct Example {
    command: String,
    expected: Vec<String>,
}

/// The page as a script, and what each of its commands should print.
fn parse(page: &str) -> (String, Vec<Example>) {
    let block = Regex::new(r#"(?ms)^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$"#).unwrap();
    let (mut script, mut examples) = (String::from("exec 2>&1\n"), Vec::new());
    for found in block.captures_iter(page) {
        if let Some(file) = found.get(2).map(|file| file.as_str()) {
            script +=
                &format!("mkdir -p \"$(dirname '{file}')\"\ncat >'{file}' <<'END-OF-FILE'\n{}END-OF-FILE\n", &found[3]);
        }
        let mut lines = found[3].lines().filter(|_| &found[1] == "console").peekable();
        while let Some(first) = lines.next() {
            let mut command = first.strip_prefix("$ ").expect("a console block starts with a command").to_owned();
            while command.ends_with('\\') {
                command.extend(["\n", lines.next().unwrap()]);
            }
            script += &format!("{command}\necho \"{STATUS}$?\"\n");
            let expected =
                std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("$ "))).map(str::to_owned).collect();
            examples.push(Example { command, expected });
        }
    }
    (script, examples)
}

fn matches(expected: &[String], output: &str) -> bool {
    let line_pattern = |line: &String| match line.trim() {
        "..." => r"(?:.*\n)*".to_owned(),
        _ => format!(r"{} *\n", regex::escape(line.trim_end()).replace(r"\.\.\.", ".*")),
    };
    let pattern: String = expected.join("\n").trim_end().lines().map(|line| line_pattern(&line.into())).collect();
    Regex::new(&format!(r"\A{pattern}\z")).unwrap().is_match(&format!("{}\n", output.trim_end()))
}

/// What went wrong on a page.
fn run(page: &Path) -> Vec<String> {
    let (script, examples) = parse(&fs::read_to_string(page).unwrap());
    let scratch = Scratch::new();
    scratch.copy(repository("examples"), "examples").copy(repository("templates"), "templates");
    let mut bash = scratch.run(Path::new("bash"), "-o pipefail -c").arg(&script);
    for tool in ["kubectl", "helm", "kustomize", "sops", "age-keygen"].into_iter().filter(|tool| script.contains(tool))
    {
        bash = bash.with_program(&program(tool));
    }
    let online =
        Regex::new(r"\b(kubectl|helm (install|upgrade)|plimsoll (apply|diff|list|status|history|rollback|delete))\b")
            .unwrap();
    let needs_cluster = examples.iter().any(|it| online.is_match(&it.command) && !it.command.contains("--against"));
    let plane = needs_cluster.then(|| ControlPlane::start(Options::default()));
    let bash = bash.env("KUBECONFIG", plane.as_ref().map_or(scratch.path("no-cluster"), |plane| plane.kubeconfig()));
    let transcript = bash.with_program(Path::new(env!("CARGO_BIN_EXE_plimsoll"))).run().stdout;

    let (mut rest, mut failures) = (transcript.as_str(), Vec::new());
    for Example { command, expected } in examples {
        let (output, after) = rest.split_once(STATUS).unwrap_or_else(|| panic!("{page:?} ended at {command}:\n{rest}"));
        let (status, after) = after.split_once('\n').unwrap();
        rest = after;
        let holds = if expected.iter().all(String::is_empty) { status == "0" } else { matches(&expected, output) };
        if !holds {
            let expected = expected.join("\n");
            failures.push(format!(
                "{}: $ {command}\n--- expected\n{expected}\n--- got, with status {status}\n{output}",
                page.display()
            ));
        }
    }
    failures
}

fn markdown_files(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(markdown_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            found.push(path);
        }
    }
    found
}

fn pages() -> Vec<PathBuf> {
    let mut pages = vec![repository("README.md"), repository("CONTRIBUTING.md")];
    pages.extend(markdown_files(&repository("docs")));
    pages.extend(markdown_files(&repository("examples")));
    pages
}

/// A page without its code blocks, where `#` starts no heading.
fn prose(page: &Path) -> String {
    static CODE_BLOCK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?ms)^ *```.*?^ *```$").unwrap());
    CODE_BLOCK.replace_all(&fs::read_to_string(page).unwrap(), "").into_owned()
}

/// The anchor that GitHub gives to a line, if that is a heading.
fn anchor_of(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
    let kept: String = title.chars().filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_')).collect();
    Some(kept.to_lowercase().replace(' ', "-"))
}

/// `DOCS_PAGE=gitops` runs only the pages with that in their path.
#[test]
fn every_command_prints_what_its_page_shows() {
    let only = std::env::var("DOCS_PAGE").unwrap_or_default();
    let failures: Vec<_> =
        pages().iter().filter(|page| page.to_string_lossy().contains(&only)).flat_map(|page| run(page)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#\s]*)(?:#([^)\s]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(markdown_files(&repository("tests"))) {
        let text = prose(&page);
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |anchor: &str| prose(&target).lines().filter_map(anchor_of).any(|it| it == anchor);
            if !target.exists() || found.get(2).is_some_and(|anchor| !has_heading(anchor.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

/// The pages for contributors say which file to change, and files move.
#[test]
fn every_source_path_in_the_manual_exists() {
    let path = Regex::new(r"`((?:benches|crates|docs|scripts|src|tests)/[a-z0-9_./-]*)`").unwrap();
    let mut missing = Vec::new();
    for page in pages() {
        let text = prose(&page);
        let absent = path.captures_iter(&text).filter(|found| !repository(&found[1]).exists());
        missing.extend(absent.map(|found| format!("{}: {}", page.display(), &found[1])));
    }
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}

#[test]
fn the_demo_runs() {
    let mut demo = std::process::Command::new(repository("scripts/demo"));
    let output = demo.env("PLIMSOLL", env!("CARGO_BIN_EXE_plimsoll")).output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    assert!(stdout.contains("+   eviction: LRU"), "{stdout}");
}
