//! New packages: a starter, or one built around a CRD.

mod unmet_rules;
mod values;

use std::fs;
use std::path::Path;

use plimsoll_check::schema::{Crd, OBJECT_FIELDS, Schema};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use plimsoll_core::object::Object;
use plimsoll_core::yaml::{Node, to_yaml};
use plimsoll_render::package::Files;
use values::TopLevelField;

const STARTER: [(&str, &str); 3] = [
    ("values.yaml", include_str!("scaffold/starter/values.yaml")),
    ("values.schema.json", include_str!("scaffold/starter/values.schema.json")),
    ("templates/app.yaml.j2", include_str!("scaffold/starter/templates/app.yaml.j2")),
];

/// The directory's name, made fit for a label.
pub fn name_for(directory: &Path) -> String {
    let directory = std::path::absolute(directory).unwrap_or_default();
    let name = slug(&directory.file_name().unwrap_or_default().to_string_lossy());
    if name.is_empty() { "app".into() } else { name }
}

pub fn starter(name: &str) -> Files {
    let mut files = described(name, "A Deployment and its Service");
    STARTER.iter().for_each(|(path, text)| files.insert(*path, text.as_bytes()));
    files
}

/// Puts every CRD into `directory`, and renders one object of `kind`, or else of the first.
pub fn around(name: &str, crds: &[Object], kind: Option<&str>, directory: &str) -> Result<Files> {
    let mut parsed = crds.iter().map(Crd::parse).collect::<Result<Vec<_>>>()?;
    if let Some(kind) = kind {
        parsed = vec![parsed.swap_remove(position_of(kind, crds)?)];
    }
    // The storage version is the one that the operator itself uses.
    let served =
        parsed.iter().find_map(|crd| Some((crd, crd.served_versions().max_by_key(|version| version.storage)?)));
    let (crd, version) = served.ok_or_else(|| Diagnostic::error(Code::NoCrds, "the CRD serves no version"))?;

    let anything = Schema::default();
    let declared = version.schema.properties.iter().map(|(name, schema)| TopLevelField { name, schema });
    let mut fields: Vec<_> =
        declared.filter(|field| !OBJECT_FIELDS.contains(&field.name) && field.name != "status").collect();
    if fields.is_empty() && version.schema.preserve_unknown_fields {
        fields.push(TopLevelField { name: "spec", schema: &anything });
    }

    let mut files =
        described(name, &format!("One {}{}", crd.kind, if directory == "crds" { ", and its CRD" } else { "" }));
    let api_version = format!("{}/{}", crd.group, version.name);
    files.insert(
        format!("templates/{}.yaml.j2", slug(&crd.kind)),
        template(&api_version, &crd.kind, &fields).as_bytes(),
    );
    files.insert("values.yaml", values::commented(&crd.kind, &version.schema, &fields).as_bytes());
    files.insert("values.schema.json", values::json_schema(&fields).as_bytes());
    for crd in crds {
        files.insert(format!("{directory}/{}.yaml", slug(crd.name())), to_yaml(&crd.node).as_bytes());
    }
    Ok(files)
}

/// As in kubectl, `typed` is a kind or a plural in any letter case, and may have the group after a dot.
fn position_of(typed: &str, crds: &[Object]) -> Result<usize> {
    let text = |node: &Node| node.as_str().unwrap_or_default().to_owned();
    let (name, group) = typed.split_once('.').map_or((typed, None), |(name, group)| (name, Some(group)));
    let is_meant = |crd: &Object| {
        let spec = &crd.node["spec"];
        ["kind", "plural"].iter().any(|key| text(&spec["names"][key]).eq_ignore_ascii_case(name))
            && group.is_none_or(|group| text(&spec["group"]) == group)
    };
    let kinds = Vec::from_iter(crds.iter().map(|crd| text(&crd.node["spec"]["names"]["kind"])));
    match Vec::from_iter((0..crds.len()).filter(|at| is_meant(&crds[*at])))[..] {
        [only] => Ok(only),
        [] => {
            let help = did_you_mean(typed, kinds.iter().map(String::as_str));
            Err(Diagnostic::error(Code::NoCrds, format!("none of the CRDs defines the kind {typed}"))
                .help(help.unwrap_or_else(|| format!("they define {}", kinds.join(", ")))))
        }
        [first, ..] => Err(Diagnostic::error(Code::Usage, format!("several groups have the kind {typed}"))
            .help(format!("add the group, as in `--kind {}`", crds[first].name()))),
    }
}

/// Refuses a directory that holds anything but hidden files, such as `.git`, and never overwrites.
pub fn write(directory: &Path, files: &Files) -> Result<()> {
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    if entries.any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        || files.paths().any(|path| directory.join(path).exists())
    {
        let error = Diagnostic::error(Code::OutputDirectory, format!("{} is not empty", directory.display()));
        return Err(error.help("name a new directory"));
    }
    files.iter().try_for_each(|(path, bytes)| {
        let path = directory.join(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| Diagnostic::io("write", &path, &error))
    })
}

fn described(name: &str, description: &str) -> Files {
    let manifest =
        Node::map([("apiVersion", "plimsoll/v1"), ("name", name), ("version", "0.1.0"), ("description", description)]);
    let mut files = Files::new(name);
    files.insert("package.yaml", to_yaml(&manifest).as_bytes());
    files
}

fn template(api_version: &str, kind: &str, fields: &[TopLevelField<'_>]) -> String {
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "./-".contains(c));
    let literal =
        |text: &str| if is_word(text) { values::key(text) } else { format!("{{{{ {} }}}}", Node::from(text)) };
    let mut lines = vec![
        format!("apiVersion: {}\nkind: {}\nmetadata:", literal(api_version), literal(kind)),
        "  name: {{ values.metadata.name | default(release.name) }}".into(),
        "  labels: {{ values.metadata.labels }}".into(),
        "  annotations: {{ values.metadata.annotations }}".into(),
    ];
    lines.extend(fields.iter().map(|field| match field.name {
        "spec" => "spec: {{ values.spec | default({}) }}".into(),
        name => format!("{}: {{{{ values[{}] }}}}", literal(name), Node::from(name)),
    }));
    lines.join("\n") + "\n"
}

fn slug(text: &str) -> String {
    let safe = text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    safe.trim_matches(['-', '.']).to_owned()
}
