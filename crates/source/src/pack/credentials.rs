//! Keeps keys and logins that lie in a chart's directory out of its archive.

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics};
use plimsoll_render::package::Files;

const FILES: [&str; 8] =
    [".env", ".envrc", ".git-credentials", ".netrc", ".npmrc", ".pypirc", ".vault-token", "kubeconfig"];
const DIRECTORIES: [&str; 5] = [".aws", ".docker", ".gnupg", ".kube", ".ssh"];
/// What helm-secrets and Terraform leave behind, and key stores.
const ENDINGS: [&str; 6] = [".dec", ".dec.yaml", ".kubeconfig", ".tfstate", ".p12", ".pfx"];
const SAMPLES: [&str; 3] = ["example", "sample", "template"];

/// A file that a template may read has to stay, so that the archive renders what the directory does.
pub fn leave_out(files: &mut Files, warnings: &mut Diagnostics) {
    let suspects = files.iter().filter(|(path, bytes)| !is_template(path) && holds_credentials(path, bytes));
    let suspects = Vec::from_iter(suspects.map(|(path, _)| path.to_owned()));
    if suspects.is_empty() {
        return;
    }
    let readers = files.iter().filter(|(path, _)| is_template(path) || path.ends_with("values.yaml"));
    let readers: String = readers.map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect();
    for path in suspects {
        let warning = |outcome: &str| {
            Diagnostic::warning(Code::SecretFile, format!("{} looks like a credential, {outcome}", files.name(&path)))
        };
        if is_named(&path, &readers) {
            let help = "whoever can pull the archive can read it; pass a secret as a value, or use --set-file";
            warnings.push(warning("and is packed since a template may read it").help(help));
        } else {
            warnings.push(warning("so it is left out").help("move it away, or list it in .helmignore"));
            files.remove(&path);
        }
    }
}

fn is_template(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|directory| directory == "templates")
}

fn holds_credentials(path: &str, bytes: &[u8]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_key = |line: &[u8]| {
        let line = line.trim_ascii_end();
        line.starts_with(b"AGE-SECRET-KEY-1")
            || (line.starts_with(b"-----BEGIN ") && line.ends_with(b"PRIVATE KEY-----"))
    };
    FILES.contains(&name)
        || name.strip_prefix(".env.").is_some_and(|kind| !SAMPLES.contains(&kind))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || path.split('/').any(|part| DIRECTORIES.contains(&part))
        || (!name.ends_with(".md") && bytes.split(|byte| *byte == b'\n').any(is_key))
}

/// By its name, or by a pattern for its directory or its ending.
fn is_named(path: &str, text: &str) -> bool {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or(path);
    let by_name = ['"', '\'', '/'].map(|before| format!("{before}{name}"));
    let by_directory = parts.flat_map(|directory| ['"', '\''].map(|quote| format!("{quote}{directory}/")));
    let by_ending = name.rsplit_once('.').map(|(_, ending)| format!("*.{ending}"));
    text.contains(&format!(": {path}\n"))
        || by_name.into_iter().chain(by_directory).chain(by_ending).any(|mention| text.contains(&mention))
}
