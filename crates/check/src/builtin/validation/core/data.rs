//! ConfigMaps and Secrets.

use std::borrow::Cow;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::yaml;

use crate::builtin::validation::Field;
use crate::builtin::validation::spelling::DATA_KEY;
use crate::schema::builtin::decode_base64;

const MAX_BYTES: usize = 1 << 20;

pub fn config_map(object: Field) {
    let (text, encoded) = (object.at("data"), object.at("binaryData"));
    entries(text, encoded);
    for (key, value) in encoded.entries() {
        value.excludes(text.key(key));
    }
}

pub fn secret(object: Field) {
    let (text, encoded) = (object.at("stringData"), object.at("data"));
    entries(text, encoded);

    let ty = object.at("type");
    let entry = |key| {
        if text.key(key).is_set() || !encoded.is_set() && text.is_set() { text.key(key) } else { encoded.key(key) }
    };
    let bytes = |key| match text.key(key).is_set() {
        true => Some(Cow::Borrowed(text.key(key).text().as_bytes())),
        false => decode_base64(encoded.key(key).text()).map(Cow::Owned),
    };
    let missing = |field: Field, what: &str| {
        let error = field.error(Code::Required, format_args!("is required in a Secret of type {}", ty.text()));
        field.report(error.help(format!("add {what}, or use the type Opaque")));
    };
    match ty.text() {
        "kubernetes.io/tls" => {
            let absent = ["tls.crt", "tls.key"].into_iter().map(entry).filter(|entry| !entry.is_set());
            absent.for_each(|entry| missing(entry, "it"));
        }
        "kubernetes.io/basic-auth" if !entry("username").is_set() && !entry("password").is_set() => {
            missing(entry("username"), "`username` or `password`");
        }
        "kubernetes.io/ssh-auth" if bytes("ssh-privatekey").is_some_and(|key| key.is_empty()) => {
            missing(entry("ssh-privatekey"), "it");
        }
        "kubernetes.io/service-account-token" => {
            let account = object.at("metadata.annotations").key("kubernetes.io/service-account.name");
            account.required_when(true, "in a Secret of this type");
        }
        "kubernetes.io/dockerconfigjson" | "kubernetes.io/dockercfg" => {
            let key = if ty.is("kubernetes.io/dockercfg") { ".dockercfg" } else { ".dockerconfigjson" };
            let is_json = |bytes: &[u8]| yaml::from_json(bytes).is_ok_and(|it| it.is_null() || it.as_map().is_some());
            if !entry(key).is_set() {
                missing(entry(key), "it");
            } else if bytes(key).is_some_and(|bytes| !is_json(&bytes)) {
                let help = "give it Docker's config.json: in base64 under `data`, or as it is under `stringData`";
                entry(key).refuse(Code::Format, "must hold a JSON object", help);
            }
        }
        _ => {}
    }
}

/// The keys and the total size of the entries as text and of those in base64.
fn entries<'a>(text: Field<'a>, encoded: Field<'a>) {
    for map in [text, encoded] {
        for (key, _) in map.node.fields().filter(|(key, _)| !(DATA_KEY.accepts)(key)) {
            let help = "a key is a file's name; a volume's `items` can put the file in a directory";
            map.refuse_key(key, format_args!("must be {}", DATA_KEY.expected), key.contains('/').then(|| help.into()));
        }
    }
    let decoded_size = |base64: &str| base64.bytes().filter(|byte| !b"=\r\n".contains(byte)).count() * 3 / 4;
    let kept = encoded.entries().filter(|(key, _)| text.node.get(key).is_none());
    let sizes = kept.map(|(_, entry)| (entry, decoded_size(entry.text())));
    let sizes = Vec::from_iter(sizes.chain(text.entries().map(|(_, entry)| (entry, entry.text().len()))));
    let total: usize = sizes.iter().map(|(_, size)| size).sum();
    if let Some((largest, size)) = sizes.into_iter().max_by_key(|(_, size)| *size).filter(|_| total > MAX_BYTES) {
        let complaint = format!("takes {size} of the object's {total} bytes of data, and the limit is {MAX_BYTES}");
        let error = largest.error(Code::Bounds, complaint).help("split the data over several objects, or compress it");
        // The line may be a megabyte long.
        largest.report(error.sensitive());
    }
}
