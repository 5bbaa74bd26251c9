//! The order that the objects of releases imply: whoever uses something comes after the release that brings it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use plimsoll_core::diagnostic::Text;
use plimsoll_core::object::{Object, ObjectId, is_built_in_group};

use super::{Member, identities};
use crate::cluster::Resource;
use crate::plan::admission::{AdmissionHook, Verb};
use crate::plan::crd::kind_defined_by;
use crate::plan::deferral::prerequisites;
use crate::plan::is_hook;

/// Why one release should come after another. Where not all can hold, those listed first do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// Unlike a CRD, it cannot be applied ahead of the workload that serves it.
    ApiService,
    Kind,
    /// The server admits the object only once this one exists, as it does a binding and its role.
    Prerequisite,
    Namespace,
    Webhook,
    /// Two releases cannot run a hook of one name at the same time.
    SharedHook,
}

pub(super) struct Reason(Cause, String);

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(cause, name) = self;
        match cause {
            Cause::ApiService | Cause::Kind => write!(f, "it uses the kind {name}"),
            Cause::Prerequisite => write!(f, "it refers to a {name} of that release"),
            Cause::Namespace => write!(f, "it uses the namespace {name}"),
            Cause::Webhook => write!(f, "{name} checks its objects"),
            Cause::SharedHook => write!(f, "both have a {name} hook of the same name"),
        }
    }
}

/// All that one release has to do with another.
pub(super) struct ImpliedOrder {
    pub later: usize,
    pub earlier: usize,
    /// The strongest.
    pub reason: Reason,
    /// It uses a CRD or a namespace of the earlier release.
    pub uses_definitions: bool,
    /// These two tell a kind that needs its operator running, such as a Certificate, from one that can wait for it.
    is_admitted: bool,
    feeds_pods: bool,
}

/// What the releases bring, each with the position of the release.
#[derive(Default)]
struct Providers<'a> {
    /// By group and kind. The kind is empty where only the group is known.
    kinds: HashMap<(&'a str, &'a str), (usize, &'a Object)>,
    objects: HashMap<&'a ObjectId, usize>,
    /// By the group and the resource of their rules, either of which may be `*`.
    admission_hooks: HashMap<(&'a str, &'a str), Vec<(usize, &'a AdmissionHook)>>,
}

#[derive(Default)]
struct Links(BTreeMap<(usize, usize), ImpliedOrder>);

/// The strongest first. Between equals, the order in which the members were given wins.
pub(super) fn links(members: &[Member<'_>], crd_writers: &HashMap<Text, usize>) -> Vec<ImpliedOrder> {
    if members.len() < 2 {
        return Vec::new();
    }
    let ids = identities(members);
    let admission_hooks = Vec::from_iter(members.iter().map(|it| AdmissionHook::all(it.objects.iter().copied())));
    let mut providers = Providers::default();
    for (at, member) in members.iter().enumerate() {
        providers.add(at, member, &ids[at], &admission_hooks[at], crd_writers);
    }

    let (mut links, mut last_to_run) = (Links::default(), HashMap::new());
    for (at, member) in members.iter().enumerate() {
        providers.link_namespace(at, &member.release.namespace, &mut links);
        let mounted = HashSet::from_iter(member.objects.iter().flat_map(|it| it.pod_dependencies()).map(|id| id.name));
        for (id, object) in ids[at].iter().zip(&member.objects) {
            providers.link_object(at, id, object, &mounted, &mut links);
            if let Some(writer) = crd_writers.get(object.name()).filter(|_| object.is_crd()) {
                links.add(at, *writer, Cause::Kind, kind_defined_by(object).1);
            }
            let is_named_hook = is_hook(object) && !id.name.is_empty();
            if is_named_hook && let Some(earlier) = last_to_run.insert(id, at) {
                links.add(at, earlier, Cause::SharedHook, &id.kind);
            }
        }
    }
    let mut links = Vec::from_iter(links.0.into_values());
    links.sort_by_key(|link| {
        (link.reason.0, Reverse(u8::from(link.is_admitted) + u8::from(link.feeds_pods)), link.earlier > link.later)
    });
    links
}

impl<'a> Providers<'a> {
    fn add(
        &mut self,
        at: usize,
        member: &Member<'a>,
        ids: &'a [ObjectId],
        admission_hooks: &'a [AdmissionHook],
        crd_writers: &HashMap<Text, usize>,
    ) {
        for (id, &object) in ids.iter().zip(&member.objects).filter(|(_, object)| !is_hook(object)) {
            self.objects.entry(id).or_insert(at);
            let is_written_here = object.is_crd() && crd_writers.get(object.name()) == Some(&at);
            if is_written_here || object.is("apiregistration.k8s.io", "APIService") {
                // Both are named `SOMETHING.GROUP`, which is all that an inventory knows of them.
                let group = object.name().split_once('.').unwrap_or_default().1;
                if !is_built_in_group(group) {
                    self.kinds.entry((group, kind_defined_by(object).1)).or_insert((at, object));
                }
            }
        }
        for hook in admission_hooks {
            for target in hook.targets() {
                self.admission_hooks.entry(target).or_default().push((at, hook));
            }
        }
    }

    fn link_namespace(&self, user: usize, name: &str, links: &mut Links) {
        if let Some(provider) = self.objects.get(&ObjectId::new("v1", "Namespace", None, name)) {
            links.add(user, *provider, Cause::Namespace, name);
        }
    }

    /// `mounted` has the names of what the Pods of the release need.
    fn link_object(&self, user: usize, id: &ObjectId, object: &Object, mounted: &HashSet<Text>, links: &mut Links) {
        id.namespace.iter().for_each(|namespace| self.link_namespace(user, namespace, links));
        for needed in prerequisites(object, id.namespace.as_deref()) {
            self.objects.get(&needed).and_then(|at| links.add(user, *at, Cause::Prerequisite, &needed.kind));
        }

        let (group, kind) = (object.group(), object.kind());
        let definer = self.kinds.get(&(group, kind)).or_else(|| self.kinds.get(&(group, ""))).copied();
        if let Some((at, definition)) = definer {
            let cause = if definition.is_crd() { Cause::Kind } else { Cause::ApiService };
            if let Some(link) = links.add(user, at, cause, kind) {
                let mut names = object.node["spec"].fields().filter_map(|(_, value)| value.as_str());
                link.feeds_pods |= names.any(|name| mounted.contains(name));
            }
        }

        let plural = definer.and_then(|(_, definition)| definition.node["spec"]["names"]["plural"].as_str());
        let plural = plural.map_or_else(|| usual_plural(kind), String::from);
        let resource = Resource::namespaced(object.api_version(), kind, &plural);
        let targets = [(group, plural.as_str()), (group, "*"), ("*", plural.as_str()), ("*", "*")];
        for (at, hook) in targets.iter().filter_map(|target| self.admission_hooks.get(target)).flatten() {
            if [Verb::Create, Verb::Update].into_iter().any(|verb| hook.intercepts(verb, &resource, object))
                && let Some(link) = links.add(user, *at, Cause::Webhook, &hook.name)
            {
                link.is_admitted |= definer.is_some_and(|(definer, _)| definer == *at);
            }
        }
    }
}

impl Links {
    /// `None` if both are the same release.
    fn add(&mut self, later: usize, earlier: usize, cause: Cause, name: &str) -> Option<&mut ImpliedOrder> {
        if later == earlier {
            return None;
        }
        let link = self.0.entry((later, earlier)).or_insert_with(|| {
            let reason = Reason(cause, name.into());
            ImpliedOrder { later, earlier, reason, uses_definitions: false, is_admitted: false, feeds_pods: false }
        });
        if cause < link.reason.0 {
            link.reason = Reason(cause, name.into());
        }
        link.uses_definitions |= matches!(cause, Cause::Kind | Cause::Namespace);
        Some(link)
    }
}

/// Right for every built-in kind, and for nearly all others.
fn usual_plural(kind: &str) -> String {
    let kind = kind.to_ascii_lowercase();
    match kind.strip_suffix('y') {
        _ if kind == "endpoints" => kind,
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if kind.ends_with(['s', 'x']) || kind.ends_with("ch") => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
