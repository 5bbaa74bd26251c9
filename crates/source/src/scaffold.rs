//! New packages: a starter, or one built around a CRD.

mod unmet_rules;
mod values;

use std::fs;
use std::path::Path;

use plimsoll_check::schema::{Crd, OBJECT_FIELDS, Schema};
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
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

/// Ships every CRD, and renders one object of the first.
pub fn around(name: &str, crds: &[Object]) -> Result<Files> {
    let parsed = crds.iter().map(Crd::parse).collect::<Result<Vec<_>>>()?;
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

    let mut files = described(name, &format!("One {}, and its CRD", crd.kind));
    let api_version = format!("{}/{}", crd.group, version.name);
    files.insert(
        format!("templates/{}.yaml.j2", slug(&crd.kind)),
        template(&api_version, &crd.kind, &fields).as_bytes(),
    );
    files.insert("values.yaml", values::commented(&crd.kind, &version.schema, &fields).as_bytes());
    files.insert("values.schema.json", values::json_schema(&fields).as_bytes());
    for crd in crds {
        files.insert(format!("crds/{}.yaml", slug(crd.name())), to_yaml(&crd.node).as_bytes());
    }
    Ok(files)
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
