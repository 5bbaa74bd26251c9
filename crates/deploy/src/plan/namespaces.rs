//! The namespaces that a run needs and that do not exist yet.

use std::collections::{BTreeMap, HashSet};

use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Path, Result, Text};
use plimsoll_core::object::{Object, ObjectId, Stage};

use super::task::Task;
use super::{Action, Change, Phase, Plan, PlanContext, Planner, Step};
use crate::cluster::Resource;

const PHASE: Phase = Phase::Apply { wave: None, stage: Stage::Namespaces };

fn bare_namespace(name: &str) -> Object {
    Object::named(&ObjectId::new("v1", "Namespace", None, name))
}

impl Planner<'_> {
    /// Looks for the namespaces of `newcomers`, and for the release's own, which holds its record.
    /// One that is neither in the cluster nor in the input is refused without `--create-namespace`.
    pub(super) fn find_missing_namespaces(
        &self,
        newcomers: &[&Object],
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Text>> {
        let PlanContext { cluster, release, options, .. } = self.context;
        let mut users: BTreeMap<&str, Option<&Object>> = BTreeMap::new();
        for object in newcomers {
            object.namespace().map(|namespace| users.entry(namespace).or_insert(Some(object)));
        }
        if self.inventory.is_empty() {
            users.entry(&release.namespace).or_default();
        }
        users.retain(|name, _| !self.missing_namespaces.contains(*name));

        let users = Vec::from_iter(users);
        let absent = cluster.try_each(&users, |(name, _)| {
            match cluster.api(&Resource::namespaces(), None).metadata_only().get(name) {
                // Whoever has rights in a namespace need not have the right to read it. The dry-run will tell.
                Err(error) if error.is_forbidden() => Ok(false),
                found => {
                    found.map(|found| found.is_none()).map_err(|error| error.during(&format!("read Namespace {name}")))
                }
            }
        })?;
        let missing: Vec<_> =
            users.into_iter().zip(absent).filter_map(|(user, absent)| absent.then_some(user)).collect();
        let declared = self.declared_namespaces();
        for (name, user) in missing.iter().filter(|(name, _)| !declared.contains(name)) {
            if options.create_namespace {
                diagnostics.accept(self.rehearse_namespace(name));
                continue;
            }
            let error = Diagnostic::error(Code::MissingNamespace, format!("the namespace {name} does not exist"))
                .help("pass --create-namespace, or add the Namespace to the release");
            diagnostics.push(match user {
                Some(object) => object.blame(Path::parse("metadata.namespace"), error),
                None => error,
            });
        }
        Ok(missing.into_iter().map(|(name, _)| name.into()).collect())
    }

    /// Plans those of `missing` that `--create-namespace` is to make, right after the CRDs.
    pub(super) fn create_namespaces(&mut self, missing: Vec<Text>, plan: &mut Plan) {
        let declared = self.declared_namespaces();
        let implied =
            missing.iter().filter(|name| self.context.options.create_namespace && !declared.contains(name.as_str()));
        let create = |name: &Text| {
            let namespace = bare_namespace(name);
            let change = Change::new(Action::Create, namespace.id()).between(None, Some(&namespace));
            Change { task: Task::CreateNamespace, ..change }
        };
        let changes: Vec<_> = implied.map(create).collect();
        self.missing_namespaces.extend(missing);
        match plan.steps.iter_mut().find(|step| step.phase == PHASE) {
            _ if changes.is_empty() => {}
            Some(step) => step.changes.extend(changes),
            None => plan.steps.insert(plan.steps_before_waves(), Step { phase: PHASE, changes }),
        }
    }

    fn rehearse_namespace(&self, name: &str) -> Result<()> {
        match self.context.cluster.api(&Resource::namespaces(), None).dry_run().create(&bare_namespace(name)) {
            Err(error) if !error.is_conflict() => Err(error.during(&format!("create Namespace {name}"))),
            _ => Ok(()),
        }
    }

    /// Whether the namespace that is to hold the record has to be made before anything else.
    pub fn lacks_own_namespace(&self) -> bool {
        self.missing_namespaces.contains(&self.context.release.namespace)
    }

    fn declared_namespaces(&self) -> HashSet<&str> {
        self.objects.iter().filter(|object| object.is("", "Namespace")).map(Object::name).collect()
    }
}

impl Plan {
    /// How many steps are of CRDs and namespaces.
    pub(super) fn steps_before_waves(&self) -> usize {
        self.steps.iter().take_while(|step| matches!(step.phase, Phase::Apply { wave: None, .. })).count()
    }
}
