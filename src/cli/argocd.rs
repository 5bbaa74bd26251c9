//! Turns the environment that Argo CD gives a plugin into the arguments of `render`.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

use plimsoll_core::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use serde::Deserialize;
use tempfile::NamedTempFile;

#[derive(Clone, Copy)]
enum ParameterKind {
    Package,
    Release,
    InlineValues,
    Text(&'static str),
    Paths(&'static str),
    Pairs(&'static str),
    Bool(&'static str),
}

/// In the order in which their flags are passed, which for values is the order of layering.
const PARAMETERS: [(&str, ParameterKind); 13] = [
    ("package", ParameterKind::Package),
    ("release", ParameterKind::Release),
    ("valueFiles", ParameterKind::Paths("--values")),
    ("values", ParameterKind::InlineValues),
    ("set", ParameterKind::Pairs("--set")),
    ("setString", ParameterKind::Pairs("--set-string")),
    ("crds", ParameterKind::Paths("--crds")),
    ("schemas", ParameterKind::Paths("--schemas")),
    ("repo", ParameterKind::Text("--repo")),
    ("version", ParameterKind::Text("--version")),
    ("skipCrds", ParameterKind::Bool("--skip-crds")),
    ("strict", ParameterKind::Bool("--strict")),
    ("noCheck", ParameterKind::Bool("--no-check")),
];

#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

pub struct Invocation {
    pub arguments: Vec<String>,
    /// Removed when the invocation is dropped.
    inline_values: Vec<NamedTempFile>,
}

pub fn invocation() -> Result<Invocation> {
    let application = variable("ARGOCD_APP_NAME").ok_or_else(|| {
        invalid("ARGOCD_APP_NAME is not set".into())
            .help("Argo CD runs this command; by hand, use `plimsoll render --for argocd`")
    })?;
    // An application outside Argo CD's own namespace is called NAMESPACE_NAME.
    let mut release = application.rsplit('_').next().unwrap_or_default().to_owned();
    let mut package = ".".to_owned();
    let mut run = Invocation {
        arguments: ["plimsoll", "render", "--for=argocd"].map(String::from).into(),
        inline_values: Vec::new(),
    };
    for (flag, name) in [
        ("--namespace", "ARGOCD_APP_NAMESPACE"),
        ("--kube-version", "KUBE_VERSION"),
        ("--api-versions", "KUBE_API_VERSIONS"),
    ] {
        run.arguments.extend(variable(name).map(|value| format!("{flag}={value}")));
    }
    for (kind, Parameter { name, string, array, map }) in parameters()? {
        let texts: Vec<String> =
            string.into_iter().chain(array.into_iter().flatten()).filter(|text| !text.is_empty()).collect();
        if map.as_ref().is_some_and(|map| !map.is_empty()) && !matches!(kind, ParameterKind::Pairs(_)) {
            return Err(invalid(format!("the parameter `{name}` takes a string or an array, not a map")));
        }
        for text in texts {
            match kind {
                ParameterKind::Package => package = inside_repository(text)?,
                ParameterKind::Release => release = text,
                ParameterKind::InlineValues => run.add_values(&text)?,
                ParameterKind::Text(flag) | ParameterKind::Pairs(flag) => run.arguments.push(format!("{flag}={text}")),
                ParameterKind::Paths(flag) => run.arguments.push(format!("{flag}={}", inside_repository(text)?)),
                ParameterKind::Bool(flag) => {
                    let on: bool = text
                        .parse()
                        .map_err(|_| invalid(format!("the parameter `{name}` is \"true\" or \"false\"")))?;
                    run.arguments.extend(on.then(|| flag.to_owned()));
                }
            }
        }
        if let ParameterKind::Pairs(flag) = kind {
            let escape = |value: &str| value.replace('\\', "\\\\").replace(',', "\\,").replace('{', "\\{");
            run.arguments.extend(map.iter().flatten().map(|(key, value)| format!("{flag}={key}={}", escape(value))));
        }
    }
    run.arguments.extend(["--".into(), release, package]);
    Ok(run)
}

impl Invocation {
    fn add_values(&mut self, text: &str) -> Result<()> {
        let file = NamedTempFile::with_prefix("values-parameter-")
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        let file = file.map_err(|error| Diagnostic::io("write in", &env::temp_dir(), &error))?;
        self.arguments.push(format!("--values={}", file.path().display()));
        self.inline_values.push(file);
        Ok(())
    }
}

/// `ARGOCD_APP_PARAMETERS`, after any `ARGOCD_ENV_VALUE_FILES` and the like.
fn parameters() -> Result<Vec<(ParameterKind, Parameter)>> {
    let json = variable("ARGOCD_APP_PARAMETERS").unwrap_or_else(|| "null".into());
    // The parser's own message could quote a secret.
    let mut given: Vec<Parameter> = serde_json::from_str::<Option<_>>(&json)
        .map_err(|error| {
            invalid(format!("ARGOCD_APP_PARAMETERS is not a list of parameters, at column {}", error.column()))
        })?
        .unwrap_or_default();
    let mut ordered = Vec::new();
    for (name, kind) in PARAMETERS {
        let upper_snake_case: String =
            name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_uppercase())).collect();
        let from_env = variable(&format!("ARGOCD_ENV_{upper_snake_case}")).map(|text| {
            let array = if let ParameterKind::Paths(_) = kind {
                text.split(',').map(|path| path.trim().into()).collect()
            } else {
                vec![text]
            };
            Parameter { name: name.into(), string: None, array: Some(array), map: None }
        });
        let matching = from_env.into_iter().chain(given.extract_if(.., |parameter| parameter.name == name));
        ordered.extend(matching.map(|parameter| (kind, parameter)));
    }
    let Some(Parameter { name, .. }) = given.first() else { return Ok(ordered) };
    let names = PARAMETERS.map(|(name, _)| name);
    let help = did_you_mean(name, names).unwrap_or_else(|| format!("the parameters are {}", names.join(", ")));
    Err(invalid(format!("there is no parameter `{name}`")).help(help))
}

/// The top of the checkout that Argo CD runs the plugin in.
pub fn repository_top() -> PathBuf {
    let source_path = variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default();
    let depth = source_path.split('/').filter(|part| !matches!(*part, "" | ".")).count();
    Path::new(&"../".repeat(depth)).join(".").canonicalize().unwrap_or_default()
}

/// Whoever can edit an Application must not be able to read the sidecar's own files through it.
fn inside_repository(path: String) -> Result<String> {
    let escapes = Path::new(&path).canonicalize().is_ok_and(|real| !real.starts_with(repository_top()));
    if escapes || path == "-" || (path.starts_with("git+") && !plimsoll_source::is_on_a_server(&path)) {
        return Err(invalid(format!("{path} is outside the repository"))
            .help("give a path from the application's source directory"));
    }
    Ok(path)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn invalid(message: String) -> Diagnostic {
    Diagnostic::error(Code::PluginParameter, message)
}
