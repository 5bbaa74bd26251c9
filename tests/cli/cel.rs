//! CEL rules: our verdicts, estimates and results beside those of a real server.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use plimsoll_test_support::{Sandbox, Scratch, eventually, repository, shared, size};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const RULE_LIMIT: u64 = 10_000_000;
/// So many items put every rule that costs anything over the limit.
const MANY: u64 = 2 * RULE_LIMIT;

/// Messages, by the number of the rule that they are about.
type Findings = BTreeMap<usize, String>;

/// Asks plimsoll and the server about a CRD in which the field `rN` is a list of subjects under rule N.
struct Comparison {
    sandbox: Sandbox,
    subject: Value,
    rules: Vec<String>,
}

impl Comparison {
    fn new(rules: Vec<String>) -> Self {
        let subject = serde_json::from_slice(&fs::read(repository("tests/data/cel/subject.json")).unwrap()).unwrap();
        Self { sandbox: Sandbox::new(), subject, rules }
    }

    fn crd(&self, max_items: &BTreeMap<usize, u64>) -> Value {
        let field = |(number, most): (&usize, &u64)| {
            let mut items = self.subject["schema"].clone();
            items["x-kubernetes-validations"] = json!([{"rule": self.rules[*number]}]);
            (format!("r{number}"), json!({"type": "array", "maxItems": most, "items": items}))
        };
        let schema = json!({"type": "object", "properties": max_items.iter().map(field).collect::<Map<_, _>>()});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("probes.{}", self.sandbox.group)},
            "spec": {
                "group": self.sandbox.group, "scope": "Cluster", "names": {"kind": "Probe", "plural": "probes"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        })
    }

    /// The errors, each as `code: message`.
    fn ours(&self, objects: &[&Value]) -> Findings {
        self.sandbox.write("input.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
        let server = self.sandbox.plane.get("/version").unwrap();
        let line = format!("check input.json -o json --kube-version {}", text(&server["gitVersion"]));
        let report = self.sandbox.plimsoll(&line).run().json();
        let errors = report["diagnostics"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
        errors
            .filter_map(|it| {
                Some((rule_number(&it["field"])?, format!("{}: {}", text(&it["code"]), text(&it["message"]))))
            })
            .collect()
    }

    fn theirs(&self, path: &str, object: &Value) -> Findings {
        let (status, reply) =
            self.sandbox.plane.send("POST", &format!("{path}?dryRun=All"), "application/json", object);
        assert!(matches!(status, 201 | 422), "{reply}");
        let causes = reply["details"]["causes"].as_array().into_iter().flatten();
        let own = causes.filter(|it| !text(&it["message"]).contains("contributed to"));
        own.filter_map(|it| Some((rule_number(&it["field"])?, text(&it["message"]).into()))).collect()
    }

    fn differences<T: PartialEq>(
        &self,
        ours: &Findings,
        theirs: &Findings,
        verdicts: impl Fn(usize, &str, &str) -> (T, T),
    ) -> Vec<String> {
        let differs = |number: &usize| {
            let [ours, theirs] = [ours, theirs].map(|found| found.get(number).map_or("", String::as_str));
            let (a, b) = verdicts(*number, ours, theirs);
            (a != b).then(|| format!("{}\n   ours: {ours}\n theirs: {theirs}", self.rules[*number]))
        };
        ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(differs).collect()
    }

    /// Our estimate for each rule that we compile, saturated where it is enormous.
    fn estimates(&self) -> BTreeMap<usize, u64> {
        let found = self.ours(&[&self.crd(&(0..self.rules.len()).map(|number| (number, MANY)).collect())]);
        let estimate = |number| match found.get(&number) {
            None => Some(0),
            Some(error) if error.starts_with("cel-cost") => {
                let cost = between(error, "rule is ", ",").unwrap();
                Some(if cost == "unbounded" { u64::MAX } else { cost.parse::<u64>().unwrap() / MANY })
            }
            Some(_) => None,
        };
        (0..self.rules.len()).filter_map(|number| Some((number, estimate(number)?))).collect()
    }

    /// The server prints a cost that is just over the limit to seven digits, so each rule is repeated until it is.
    fn compare_definitions(&self, estimates: &BTreeMap<usize, u64>) -> Vec<String> {
        let repeats =
            |number| estimates.get(&number).map_or(1, |cost| RULE_LIMIT.checked_div(*cost).unwrap_or(MANY) + 1);
        let crd = self.crd(&(0..self.rules.len()).map(|number| (number, repeats(number))).collect());
        self.differences(&self.ours(&[&crd]), &self.theirs(CRDS, &crd), |number, ours, theirs| {
            let factor = |cost: &u64| match cost.saturating_mul(repeats(number)) as f64 / RULE_LIMIT as f64 {
                factor if factor > 100.0 => "more than 100".to_owned(),
                factor if factor < 1.5 => format!("{factor:.6}"),
                factor => format!("{factor:.1}"),
            };
            let our_factor = estimates.get(&number).filter(|cost| **cost > 0).map(factor);
            (
                (ours.is_empty(), our_factor),
                (theirs.is_empty(), between(theirs, "by factor of ", "x").map(str::to_owned)),
            )
        })
    }

    fn compare_results(&self, estimates: &BTreeMap<usize, u64>) -> Vec<String> {
        let affordable = estimates.iter().filter(|(_, cost)| **cost < RULE_LIMIT / 20);
        let once: BTreeMap<_, _> = affordable.map(|(number, _)| (*number, 1)).collect();
        let (crd, group) = (self.crd(&once), &self.sandbox.group);
        let mut object = json!({"apiVersion": format!("{group}/v1"), "kind": "Probe", "metadata": {"name": "probe"}});
        once.keys().for_each(|number| object[format!("r{number}")] = json!([self.subject["value"]]));

        let (status, reply) = self.sandbox.plane.send("POST", CRDS, "application/json", &crd);
        if status != 201 {
            return vec![format!("the server refuses rules that we accept: {}", reply["message"])];
        }
        let probes = format!("/apis/{group}/v1/probes");
        eventually("the CRD is served", || self.sandbox.plane.send("GET", &probes, "application/json", "").0 == 200);
        let theirs = self.theirs(&probes, &object);
        self.sandbox.plane.send("DELETE", &format!("{CRDS}/probes.{group}"), "application/json", "");
        self.differences(&self.ours(&[&crd, &object]), &theirs, |_, ours, theirs| {
            ((ours.is_empty(), ours.starts_with("rule:")), (theirs.is_empty(), theirs.contains("failed rule:")))
        })
    }

    fn assert_agreement(&self) {
        let estimates = self.estimates();
        assert!(estimates.len() > self.rules.len() / 3, "too few rules compile");
        let differences = [self.compare_definitions(&estimates), self.compare_results(&estimates)].concat();
        assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn between<'t>(text: &'t str, before: &str, after: &str) -> Option<&'t str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn rule_number(field: &Value) -> Option<usize> {
    text(field).split(['.', '[', ']']).find_map(|step| step.strip_prefix('r')?.parse().ok())
}

#[test]
fn the_recorded_expressions_compile_cost_and_run_as_on_the_server() {
    let lines = fs::read_to_string(repository("tests/data/cel/expressions.txt")).unwrap();
    let is_heading =
        |line: &str| line.starts_with('#') || ["", "[holds]", "[false]", "[fails]", "[refused]"].contains(&line);
    Comparison::new(lines.lines().filter(|line| !is_heading(line)).map(str::to_owned).collect()).assert_agreement();
}

/// What can stand for a bool, an int, a string, a list of strings, an item, a list of items and a part.
/// A capital in braces is one of these; `{+S}` names a new variable, which is in scope for the rest of the form.
const GRAMMAR: [(char, &[&str], &[&str]); 7] = [
    (
        'B',
        &["self.on", "has(self.unset)"],
        &[
            "({B} && {B})",
            "({B} || {B})",
            "!{B}",
            "({B} ? {B} : {B})",
            "({S} == {S})",
            "({S} != {S})",
            "({S} < {S})",
            "({N} <= {N})",
            "({N} == {N})",
            "({L} == {L})",
            "({I} == {I})",
            "({S} in {L})",
            "({S} in self.labels)",
            "{S}.contains({S})",
            "{S}.startsWith({S})",
            "{S}.matches('^[a-z]+$')",
            "{L}.all({+S}, {B})",
            "{L}.isSorted()",
            "{L}.exists({+S}, {B})",
            "{M}.all({+I}, {B})",
            "{M}.exists_one({+I}, {B})",
            "{I}.parts.all({+P}, {B})",
            "self.labels.all({+S}, {B})",
            "{L}.all({+N}, {+S}, {B})",
            "has({I}.n)",
            "sets.contains({L}, {L})",
            "isQuantity({S})",
            "isIP({S})",
            "isURL({S})",
            "(self.port == {S})",
            "(self.?n == optional.of({N}))",
        ],
    ),
    (
        'N',
        &["self.n", "1"],
        &[
            "({N} + {N})",
            "{S}.size()",
            "size({L})",
            "{I}.n",
            "{S}.indexOf({S})",
            "{L}.indexOf({S})",
            "{M}.map({+I}, {N}).sum()",
        ],
    ),
    (
        'S',
        &["self.s", "self.long", "self.mode", "self.inner.s", "'a'", "'a literal of some length'"],
        &[
            "({S} + {S})",
            "({B} ? {S} : {S})",
            "{I}.name",
            "{I}.name",
            "{P}.a",
            "{P}.b",
            "{L}[0]",
            "self.labels[{S}]",
            "{S}.lowerAscii()",
            "{S}.replace({S}, {S})",
            "{S}.substring({N})",
            "{L}.join({S})",
            "{S}.find('[a-z]')",
            "string({N})",
            "string(bytes({S}))",
            "dyn({S})",
            "self.?unset.orValue({S})",
            "self.?s.optMap({+S}, {S}).value()",
        ],
    ),
    (
        'L',
        &["self.words", "self.set"],
        &[
            "[{S}, {S}]",
            "({L} + {L})",
            "({B} ? {L} : {L})",
            "{S}.split('.')",
            "{L}.filter({+S}, {B})",
            "{M}.map({+I}, {S})",
        ],
    ),
    ('I', &["self.items[0]"], &["{M}[0]"]),
    ('M', &["self.items"], &["self.items", "{M}.filter({+I}, {B})"]),
    ('P', &["self.items[0].parts[0]"], &["{I}.parts[0]"]),
];

fn generate(random: &mut StdRng, kind: char, depth: u32, scope: &[(char, String)]) -> String {
    let variables: Vec<_> = scope.iter().filter(|(known, _)| *known == kind).collect();
    if let Some((_, name)) = variables.choose(random).filter(|_| random.random_bool(0.6)) {
        return name.clone();
    }
    let (_, leaves, branches) = GRAMMAR.iter().find(|(known, ..)| *known == kind).unwrap();
    let is_leaf = depth == 0 || (kind != 'B' && random.random_bool(0.3));
    let mut pieces = if is_leaf { leaves } else { branches }.choose(random).unwrap().split(['{', '}']);
    let (mut rule, mut scope) = (String::new(), scope.to_vec());
    while let Some(literal) = pieces.next() {
        rule += literal;
        match pieces.next().unwrap_or_default().as_bytes() {
            [b'+', kind] => {
                scope.push((char::from(*kind), format!("v{}", scope.len())));
                rule += &scope.last().unwrap().1;
            }
            [kind] => rule += &generate(random, char::from(*kind), depth - 1, &scope),
            _ => {}
        }
    }
    rule
}

#[test]
fn generated_expressions_compile_cost_and_run_as_on_the_server() {
    for seed in 0..size("CEL_BATCHES", 1) {
        let mut random = StdRng::seed_from_u64(seed as u64);
        Comparison::new((0..200).map(|n| generate(&mut random, 'B', 2 + n % 4, &[])).collect()).assert_agreement();
    }
}

#[test]
fn jobsets_reserved_word_is_refused_for_1_31_and_accepted_for_1_34() {
    let Some(crds) = shared("upstream/jobset/bfdd9ea4a") else { return };
    let check =
        |version: &str| Scratch::new().plimsoll(&format!("check -o json --kube-version {version}")).arg(&crds).run();

    let report = check("1.31").exits(1).json();
    let errors: Vec<_> =
        report["diagnostics"].as_array().unwrap().iter().filter(|it| it["severity"] == "error").collect();
    assert!(!errors.is_empty());
    for error in errors {
        let file = fs::read_to_string(text(&error["file"])).unwrap();
        let [line, column] = ["line", "column"].map(|key| error[key].as_u64().unwrap() as usize - 1);
        let line = file.lines().nth(line).unwrap();
        assert!(line.contains("rule:") && line[column..].starts_with("namespace"), "{line}");
        assert!(text(&error["help"]).contains("`__namespace__`"), "{error}");
    }
    check("1.34").exits(0).never_says("needs-newer-server");
}
