//! What a Pod may set for one operating system and not for the other.

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::PodFields;
use crate::builtin::validation::Field;
use crate::builtin::validation::spelling::{Spelling, spelling};

const LINUX_IN_POD: &str = "hostUsers hostPID hostIPC shareProcessNamespace resources";

const LINUX_IN_CONTEXT: &str = "allowPrivilegeEscalation appArmorProfile capabilities fsGroup fsGroupChangePolicy \
    privileged procMount readOnlyRootFilesystem runAsGroup runAsUser seLinuxChangePolicy seLinuxOptions seccompProfile \
    supplementalGroups supplementalGroupsPolicy sysctls";

const USER_NAME: Spelling = spelling(r"a Windows user's name, as USER or DOMAIN\USER", |text| {
    let (domain, user) = text.split_once('\\').map_or((None, text), |(domain, user)| (Some(domain), user));
    let is_domain = |domain: &str| {
        let is_netbios = (1..=15).contains(&domain.chars().count())
            && !domain.starts_with('.')
            && !domain.contains(|c: char| r#"/:*?"<>|"#.contains(c));
        is_netbios || domain.to_ascii_lowercase().split('.').all(|label| Naming::Label.accepts(label))
    };
    let is_user = user.len() <= 104
        && !user.trim_matches(['.', ' ']).is_empty()
        && !user.contains(|c: char| r#""/\:;|=,+*?<>@[]"#.contains(c));
    is_user && domain.is_none_or(is_domain) && !text.contains(|c: char| c.is_ascii_control())
});

pub fn options(options: Field) {
    options.at("gmsaCredentialSpecName").named(Naming::Subdomain);
    options.at("gmsaCredentialSpec").if_set(Field::required).max_length(64 << 10);
    options.at("runAsUserName").spelt(USER_NAME);
}

pub fn check<'a>(pod: &PodFields<'a>) {
    let contexts = || pod.containers().chain([pod.spec]).map(|owner| owner.at("securityContext"));
    let os = pod.spec.at("os").requires(&["name"]).at("name").one_of(&["linux", "windows"]);
    if os.is("linux") {
        contexts().for_each(|context| _ = context.at("windowsOptions").only_with(os, &["windows"]));
    } else if os.is("windows") {
        let in_contexts = contexts().flat_map(|context| LINUX_IN_CONTEXT.split(' ').map(move |key| context.at(key)));
        for field in LINUX_IN_POD.split(' ').map(|key| pod.spec.at(key)).chain(in_contexts).filter(|it| it.is_set()) {
            let since = match field.name().as_str() {
                "resources" => 34,
                "hostUsers" | "procMount" | "seLinuxChangePolicy" | "supplementalGroupsPolicy" => 33,
                _ => 0,
            };
            field.gated_until(since).only_with(os, &["linux"]);
        }
    }

    let flag = |owner: Field<'a>| owner.at("securityContext.windowsOptions.hostProcess");
    let default = flag(pod.spec);
    let flags =
        || pod.containers().map(flag).map(move |own| if own.is_set() || !default.is_set() { own } else { default });
    let Some(first) = flags().chain([default]).find(|flag| flag.is_true()) else { return };
    for other in flags().chain([default].into_iter().filter(|it| it.is_set())).filter(|flag| !flag.is_true()) {
        let error = other.error(Code::ConflictingFields, "must be true, since the Pod has a host process");
        other.report_with(first, error.help("set `hostProcess` once, for the whole Pod"));
    }
    first.needs(pod.spec.at("hostNetwork"), pod.spec.at("hostNetwork").is_true(), "to be true");
}
