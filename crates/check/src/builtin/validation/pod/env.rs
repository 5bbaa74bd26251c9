//! A container's environment.

use plimsoll_core::object::Naming;

use super::downward_api;
use crate::builtin::validation::Field;
use crate::builtin::validation::spelling::{DATA_KEY, NO_PARENT_STEP, Spelling, is_made_of, spelling};

const NAME: Spelling = spelling("printable ASCII without `=`", |text| {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=')
});

const NAME_BEFORE_1_32: Spelling = spelling("letters, digits, `_`, `-` and `.`, and not start with a digit", |text| {
    let starts_well = !text.starts_with(|c: char| c.is_ascii_digit()) && !text.starts_with("..");
    is_made_of(text, "_-.") && starts_well && text != "."
});

const SOURCES: [&str; 5] = ["configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"];

pub fn check(container: Field) {
    container.at("env").each(|variable| {
        name(variable.at("name").required());
        variable.at("valueFrom").if_set(|source| {
            // A feature gate may drop the last of them.
            source.at_least_one_of(&SOURCES).at_most_one_of(&SOURCES[..4]).excludes(variable.at("value"));
            source.at("fieldRef").if_set(downward_api::field_for_env);
            source.at("resourceFieldRef").if_set(downward_api::resource);
            for reference in [source.at("configMapKeyRef"), source.at("secretKeyRef")] {
                reference.requires(&["name", "key"]).at("name").named(Naming::Subdomain);
                reference.at("key").spelt(DATA_KEY);
            }
            let file = source.at("fileKeyRef").gated_until(35).requires(&["volumeName", "path", "key"]);
            file.at("path").spelt(NO_PARENT_STEP);
        });
    });
    container.at("envFrom").each(|source| {
        name(source.exactly_one_of(&["configMapRef", "secretRef"]).at("prefix"));
        for reference in [source.at("configMapRef"), source.at("secretRef")] {
            // The server checks these as the start of a name.
            reference.requires(&["name"]).at("name").if_set(|name| match name.text().strip_suffix('-') {
                Some(start) if !start.is_empty() => name.named_in_part(Naming::Subdomain, &format!("{start}a")),
                _ => _ = name.named(Naming::Subdomain),
            });
        }
    });
}

fn name(name: Field) {
    if !name.spelt(NAME).since(32) && !(NAME_BEFORE_1_32.accepts)(name.text()) {
        name.relaxed_since(30).spelt(NAME_BEFORE_1_32);
    }
}
