//! The values of `--output`.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DataFormat {
    Yaml,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TextFormat {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DiffFormat {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum CheckFormat {
    Text,
    Json,
    Github,
}

/// Whether a command that promises JSON was asked for it, going by arguments that could not be parsed.
pub fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let line = format!(" {} ", words.join(" "));
    let has_any = |texts: &[&str]| texts.iter().any(|text| line.contains(&format!(" {text} ")));
    has_any(&[
        "check",
        "diff",
        "apply",
        "install",
        "upgrade",
        "upgrade-report",
        "test",
        "unittest",
        "rollback",
        "delete",
        "uninstall",
    ]) && has_any(&["-o json", "-ojson", "-o=json", "--output json", "--output=json"])
}
