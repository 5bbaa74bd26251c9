//! Jobs and CronJobs.

mod schedule;

use std::collections::HashMap;

use plimsoll_core::diagnostic::Code;
use plimsoll_core::object::Naming;

use super::rules::unique_by;
use super::spelling::DOMAIN_PATH;
use super::{Field, pod, selector};

/// The limit on the indexes that a Job may run or fail at once.
const MOST_INDEXES: i64 = 100_000;

pub fn job(object: Field) {
    let (spec, name) = (object.at("spec"), object.at("metadata.name"));
    job_spec(spec);
    let (labels, template) = (spec.at("selector"), spec.at("template"));
    selector::label_selector(labels);
    if spec.at("manualSelector").is_true() {
        selector::selects_template(labels.required_when(true, "with `manualSelector`"), template);
    } else {
        // The name becomes a label of the Pods.
        name.max_length(63);
        generated_labels(spec, name);
    }
    if let Some(last) = spec.at("completions").integer().filter(|_| spec.at("completionMode").is("Indexed"))
        && last > 0
        && name.is_set()
        && !Naming::Label.accepts(&format!("{}-{}", name.text(), last - 1))
    {
        let complaint = "must be a host name of at most 63 characters, without dots, once an index is added";
        name.refuse(Code::InvalidName, complaint, "shorten it");
    }
}

/// The server gives a Job its selector, and its Pods the labels for it.
fn generated_labels<'a>(spec: Field<'a>, name: Field<'a>) {
    let is_name = |key: &str| matches!(key, "job-name" | "batch.kubernetes.io/job-name");
    let is_uid = |key: &str| matches!(key, "controller-uid" | "batch.kubernetes.io/controller-uid");
    let is_generated = |key: &str| is_name(key) || is_uid(key);
    let manual = spec.at("manualSelector");
    for (key, label) in spec.at("template.metadata.labels").entries().filter(|(key, _)| is_generated(key)) {
        label.needs(manual, is_name(key) && label.node == name.node, "to be true, since the server sets this label");
    }
    for (key, label) in spec.at("selector.matchLabels").entries() {
        label.needs(manual, is_name(key) && label.node == name.node, "to be true");
    }
    for requirement in spec.at("selector.matchExpressions").items().filter(|it| !is_generated(it.at("key").text())) {
        requirement.needs(manual, !requirement.at("operator").is_any(&["In", "Exists"]), "to be true");
    }
}

pub fn cron_job(object: Field) {
    let spec = object.at("spec");
    // The controller adds 11 characters to name each Job.
    object.at("metadata.name").max_length(52);
    schedule::check(spec.at("schedule").required(), spec.at("timeZone"));
    for key in ["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"] {
        spec.at(key).at_least(0);
    }
    let job = spec.at("jobTemplate.spec");
    job_spec(job);
    job.at("selector").forbidden("in a CronJob");
    if job.at("manualSelector").is_true() {
        job.at("manualSelector").forbidden("in a CronJob");
    }
}

fn job_spec(spec: Field) {
    pod::template(spec.at("template"));
    let restart = spec.at("template.spec.restartPolicy");
    if restart.is("Always") {
        let error = restart.error(Code::Enum, "must be Never or OnFailure in a Job, and its default is Always");
        restart.report(error.help("write `restartPolicy: Never`"));
    }
    for key in ["parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished"] {
        spec.at(key).at_least(0);
    }
    spec.at("managedBy").gated_until(32).spelt(DOMAIN_PATH).max_length(63);
    indexes(spec);
    spec.at("successPolicy").gated_until(31).if_set(|policy| success_policy(spec, policy));
    let replacement = spec.at("podReplacementPolicy").gated_until(29);
    spec.at("podFailurePolicy").gated_until(26).if_set(|policy| {
        replacement.one_of(&["Failed"]);
        failure_policy(spec, policy.only_with(restart, &["Never"]));
    });
}

fn indexes(spec: Field) {
    let (mode, completions, parallelism) = (spec.at("completionMode"), spec.at("completions"), spec.at("parallelism"));
    let [retries, failures] = ["backoffLimitPerIndex", "maxFailedIndexes"]
        .map(|key| spec.at(key).gated_until(29).at_least(0).only_with(mode, &["Indexed"]));
    failures.needs(retries, retries.is_set(), "to be set").not_above(completions, "`completions`");
    if mode.is("Indexed") {
        completions.required_when(true, "in an Indexed Job");
        let is_large = retries.is_set() && retries.since(29) && completions.integer() > Some(MOST_INDEXES);
        let most = if is_large { MOST_INDEXES / 10 } else { MOST_INDEXES };
        parallelism.within(0..=most);
        failures.required_when(is_large, "with so many completions").within(0..=most);
    }
}

fn failure_policy<'a>(spec: Field<'a>, policy: Field<'a>) {
    let pod = spec.at("template.spec");
    let names = pod.at("containers").column("name").chain(pod.at("initContainers").column("name"));
    let containers = HashMap::<_, _>::from_iter(names.map(|name| (name.text(), ())));
    policy.at("rules").max_items(20).each(|rule| {
        let action = rule.exactly_one_of(&["onExitCodes", "onPodConditions"]).at("action").required();
        if action.is("FailIndex") {
            action.needs(spec.at("backoffLimitPerIndex"), spec.at("backoffLimitPerIndex").is_set(), "for FailIndex");
        }
        rule.at("onPodConditions").max_items(20).each(|condition| {
            condition.at("type").required().named(Naming::Qualified);
            condition.at("status").one_of(&["True", "False", "Unknown"]);
        });
        let codes = rule.at("onExitCodes").requires(&["operator", "values"]);
        codes.at("containerName").refers_to(&containers, "container", "name one of the Pod's containers");
        let values = codes.at("values").max_items(255);
        unique_by(values.items().map(|code| (code, code.integer())));
        if !values.items().map(Field::integer).is_sorted() {
            values.refuse(Code::Format, "must be in ascending order", "sort the exit codes");
        }
        for zero in values.items().filter(|code| code.integer() == Some(0)) {
            zero.only_with(codes.at("operator"), &["NotIn"]);
        }
    });
}

fn success_policy<'a>(spec: Field<'a>, policy: Field<'a>) {
    let completions = spec.at("completions");
    policy.only_with(spec.at("completionMode"), &["Indexed"]).at("rules").required().max_items(20).each(|rule| {
        let count = rule.at_least_one_of(&["succeededIndexes", "succeededCount"]).at("succeededCount");
        count.at_least(0).not_above(completions, "`completions`");
        rule.at("succeededIndexes").if_set(|indexes| {
            match count_indexes(indexes.text(), completions.integer().unwrap_or(i64::MAX)) {
                Some(total) => _ = count.within(0..=total),
                None => indexes.refuse(Code::Format, "must be ascending indexes below `completions`", "write 0,2-4"),
            }
        });
    });
}

/// How many indexes a list such as `0,2-4` has.
fn count_indexes(list: &str, completions: i64) -> Option<i64> {
    let (mut total, mut previous) = (0_i64, -1);
    for interval in list.split(',').filter(|_| !list.is_empty()) {
        let (first, last) = interval.split_once('-').unwrap_or((interval, interval));
        let (first, last): (i64, i64) = (first.parse().ok()?, last.parse().ok()?);
        (previous < first && last < completions && (first < last || !interval.contains('-'))).then_some(())?;
        (total, previous) = (total + (last - first) + 1, last);
    }
    Some(total)
}
