//! Lists the files of `templates/`, so that the built-in packages are compiled into the program.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=templates");
    let mut paths = Vec::new();
    collect(Path::new("templates"), &mut paths)?;
    paths.sort();
    let mut table = String::from("&[\n");
    for path in paths {
        let path = path.to_string_lossy().replace('\\', "/");
        let name = path.trim_start_matches("templates/");
        writeln!(table, r#"({name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?}))),"#)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("builtin.rs"), table + "]\n")?)
}

fn collect(directory: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        match entry.path() {
            _ if entry.file_name().to_string_lossy().starts_with('.') => {}
            // A package's test suites are no part of it.
            path if path.components().nth(2).is_some_and(|part| part.as_os_str() == "tests") => {}
            path if path.is_dir() => collect(&path, paths)?,
            path => paths.push(path),
        }
    }
    Ok(())
}
