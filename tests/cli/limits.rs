//! Input past a limit is refused, not run out of memory on: every command here has 1 GiB of address space.

mod charts;
mod checks;
mod cluster;
mod jinja;
mod packages;
mod run;
mod values;

use std::path::Path;

use plimsoll_test_support::{Run, Scratch, repository};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

/// Ends a command that would run for ever. A debug build is many times slower.
const CPU_SECONDS: u32 = if cfg!(debug_assertions) { 120 } else { 10 };

fn capped(scratch: &Scratch, line: &str) -> Run {
    // glibc would reserve 64 MiB of addresses for each thread, which hold nothing but count against the cap.
    let caps = format!("export MALLOC_ARENA_MAX=1 && ulimit -v 1048576 && ulimit -t {CPU_SECONDS}");
    scratch
        .run(Path::new("sh"), &format!(r#"-c '{caps} && exec "$0" "$@"' '{}' {line}"#, env!("CARGO_BIN_EXE_plimsoll")))
}

#[track_caller]
fn refused(scratch: &Scratch, line: &str, reason: &str) {
    let output = capped(scratch, line).exits(2).stderr_has("error[limit]").stderr_has(reason);
    assert_eq!(output.stdout, "");
}

fn package(template: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app/package.yaml", "apiVersion: plimsoll/v1\nname: app\nversion: 1.0.0\n");
    scratch.write("app/templates/a.yaml.j2", template);
    scratch
}

fn chart(template: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    scratch.write("app/templates/a.yaml", template);
    scratch
}

#[test]
fn ordinary_work_fits() {
    let scratch = chart(&format!("{CONFIG_MAP}data: {{a: {{{{ .Release.Name }}}}}}\n"));
    scratch.copy(repository("examples/upgrade"), ".");
    capped(&scratch, "render shop app").ok().stdout_has("a: shop");
    capped(&scratch, "render demo v1 --output-dir out").ok();
    capped(&scratch, "check out").ok();
    capped(&scratch, "diff demo v2 -f values.yaml --against out").exits(1).stdout_has("eviction");
}
