//! The reader, on files in memory.

use plimsoll_core::vfs::InMemory;
use plimsoll_core::yaml::to_yaml;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::project::Project;

const HEADING: &str = "apiVersion: plimsoll/v1\nkind: Project\nname: p\n";

fn resolve(path: &str, text: &str, files: &[(&str, &str)], environment: Option<&str>) -> (Project, Diagnostics) {
    let (vfs, mut found) = (InMemory::from_iter(files.iter().copied().chain([(path, text)])), Diagnostics::new());
    let project = ProjectFile::read(Path::new(path), &vfs, &mut found).and_then(|file| {
        let environment = found.accept(file.choose(environment))?;
        Some(file.resolve(environment, None, &vfs, &mut found))
    });
    (project.unwrap_or_default(), found)
}

/// The releases as `project` prints them.
#[track_caller]
fn releases(body: &str, files: &[(&str, &str)], environment: Option<&str>) -> Node {
    let (project, found) = resolve("infra/plimsoll.yaml", &format!("{HEADING}{body}"), files, environment);
    assert!(found.is_empty(), "{found:?}");
    project.to_node()["releases"].clone()
}

/// Each diagnostic, after the text that it points at.
fn problems(body: &str, files: &[(&str, &str)]) -> Vec<String> {
    let (_, found) = resolve("plimsoll.yaml", &format!("{HEADING}{body}"), files, None);
    let line = |it: &Diagnostic| {
        let help = it.help.as_deref().filter(|help| help.starts_with("did you")).unwrap_or_default();
        format!("{}: {it} {help}", it.span.as_ref().unwrap().written().text()).trim().to_owned()
    };
    found.iter().map(line).collect()
}

#[test]
fn lists_are_added_to_and_the_rest_replaces() {
    let body = "
environments: {prod: }
defaults:
  {package: 'builtin:a', wait: true, timeout: 1m, values: [{n: 1}], labels: {team: a, tier: a}, needs: [base],
   environments: {prod: {values: [{n: 2}], noHooks: true}}}
releases:
  base:
  app:
    {values: [{n: 3}], optionalValues: [here.yaml, absent.yaml], labels: {old: x}, version: 1.10,
     environments: {prod: {values: [{n: 4}], wait: false, timeout: null, labels: {tier: b}}}}
";
    let found = releases(body, &[("infra/here.yaml", "")], None);
    let expected = r#"{name: app, package: 'builtin:a', version: "1.10", noHooks: true, needs: [base],
        values: [{"n": 1}, {"n": 2}, {"n": 3}, {"n": 4}, infra/here.yaml], labels: {team: a, tier: b}}"#;
    assert_eq!(found["app"], yaml::parse(expected));
    assert!(found["base"]["needs"].is_null());
}

#[test]
fn only_a_package_that_is_a_path_starts_from_the_file() {
    let files = [("infra/charts/a/Chart.yaml", ""), ("infra/redis/Chart.yaml", ""), ("outside/x/Chart.yaml", "")];
    for (written, package, has_repo) in [
        ("{package: ./a}", "./infra/a", false),
        ("{package: ../a}", "infra/../a", false),
        ("{package: /a}", "/a", false),
        ("{package: .}", "infra", false),
        ("{package: charts/a, repo: null}", "infra/charts/a", false),
        ("{package: outside/x, repo: null}", "infra/outside/x", false),
        ("{package: saved/redis, repo: null}", "saved/redis", false),
        ("{package: redis}", "redis", true),
        ("{package: 'oci://example.com/a'}", "oci://example.com/a", false),
    ] {
        let body = format!("defaults: {{repo: 'https://example.com'}}\nreleases: {{a: {written}}}");
        let found = &releases(&body, &files, None)["a"];
        assert_eq!((found["package"].as_str(), !found["repo"].is_null()), (Some(package), has_repo), "{written}");
    }
}

#[test]
fn a_release_that_the_environment_lacks_may_be_needed_by_any_of_its_names() {
    let body =
        "releases:\n  a: {package: ./a, needs: [key, db, data/db]}\n  key: {name: db, namespace: data, only: []}";
    assert_eq!(releases(body, &[], None), yaml::parse("{a: {name: a, package: ./infra/a, values: []}}"));
}

#[test]
fn a_variable_stays_one_value_and_keeps_its_position() {
    let text =
        format!("{HEADING}vars: {{motd: \"a: b\\n---\", port: 80}}\nreleases: {{a: {{package: ./a, values: [v.j2]}}}}");
    let files = [("v.j2", "motd: {{ vars.motd }}\nport: {{ vars.port }}\nunset: {{ none }}\n")];
    let values =
        resolve("plimsoll.yaml", &text, &files, None).0.to_node()["releases"]["a"]["values"].items()[0].clone();
    assert_eq!(values, yaml::parse(r#"{motd: "a: b\n---", port: 80}"#));
    for key in ["motd", "port"] {
        assert!(values[key].span().unwrap().to_string().starts_with("plimsoll.yaml:4:"), "{key}");
    }
}

#[test]
fn a_variable_that_only_another_environment_reads_is_not_unused() {
    let body = "
vars: {a: 1, b: 2, c: {d: 3}}
environments: {test: , prod: }
releases:
  all: {package: ./a, values: [all.j2]}
  some: {package: ./a, values: [some.j2], only: [prod]}
";
    let all = "{% if environment.name == 'prod' %}a: {{ vars.a }}{% endif %}\nc: {{ vars.c }}";
    let found = releases(body, &[("infra/all.j2", all), ("infra/some.j2", "b: {{ vars['b'] }}")], Some("test"));
    assert_eq!(found["all"]["values"], yaml::parse("[{c: {d: 3}}]"));
}

#[test]
fn every_mistake_is_reported_at_its_place() {
    let cases: [(&str, &[&str]); 7] = [
        (
            "releases:\n  a: {package: ./a, wait: 'yes', timeout: 5, values: v.yaml, namespace: A_B, only: [prod]}",
            &[
                "'yes': wait must be true or false",
                "5: timeout must be a duration with a unit, such as 30s or 5m",
                "v.yaml: values must be a list",
                "A_B: namespace must be at most 63 lower-case letters, digits and `-`, with a letter or digit at each end",
                "prod: the project has no environment `prod`",
            ],
        ),
        (
            "environments: {prod: }\nreleases: {a: {package: ./a, environments: {prd: {only: []}}}}",
            &[
                "prd: the project has no environment `prd` did you mean `prod`?",
                "only: `only` cannot depend on the environment",
            ],
        ),
        (
            "releases: {shop: {package: ./a}, B: {needs: [shpo]}}",
            &[
                "B: `B` cannot name a release",
                "B: the release B has no package",
                "shpo: the project has no release `shpo` did you mean `shop`?",
            ],
        ),
        (
            "vars: {domain: x}\nreleases: {a: {package: ./a, values: [bare.j2, typo.j2, absent.j2]}}",
            &[
                "domain: `domain` is not defined did you mean `vars.domain`?",
                "vars.domian: `vars.domian` is not defined did you mean `domain`?",
                "absent.j2: cannot read absent.j2: entity not found",
            ],
        ),
        ("releases: [a]", &["[a]: releases must be a map"]),
        ("release: {}\nreleases: {}", &["release: `release` is not a key of the project did you mean `releases`?"]),
        (
            "releases: {a: {package: ./a, recreate: [x]}}",
            &["recreate: `recreate` is consent to a risk, which a project cannot give"],
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(problems(body, &[("bare.j2", "a: {{ domain }}"), ("typo.j2", "a: {{ vars.domian }}")]), expected);
    }
}

#[test]
fn quotes_are_blamed_where_the_value_is_right_without_them() {
    for (key, value, is_blamed) in [("historyMax", "5", true), ("wait", "true", true), ("historyMax", "-1", false)] {
        let body = |quote: &str| format!("releases: {{a: {{package: ./a, {key}: {quote}{value}{quote}}}}}");
        let (_, found) = resolve("p.yaml", &format!("{HEADING}{}", body("'")), &[], None);
        assert_eq!(found[0].help.as_deref(), is_blamed.then_some("remove the quotes"), "{key}: {value}");
        assert_eq!(problems(&body(""), &[]).is_empty(), is_blamed, "{key}: {value}");
    }
}

#[test]
fn a_label_and_an_argument_may_be_empty() {
    let body = "releases: {a: {package: ./a, labels: {b: ''}, postRenderer: c, postRendererArgs: [-i, '']}}";
    let release = &releases(body, &[], None)["a"];
    assert_eq!(release["labels"], yaml::parse("{b: ''}"));
    assert_eq!(release["postRendererArgs"], yaml::parse("[-i, '']"));
}

#[test]
fn a_release_that_is_listed_twice_is_an_error() {
    let (_, found) =
        resolve("p.yaml", &format!("{HEADING}releases:\n  a: {{package: ./a}}\n  a: {{package: ./b}}"), &[], None);
    assert!(found.iter().any(|it| it.is_error() && it.code == Code::DuplicateKey), "{found:?}");
}

#[test]
fn there_is_a_limit_on_releases() {
    let body: String = (0..=MAX_RELEASES).map(|number| format!("  r{number}:\n")).collect();
    assert_eq!(problems(&format!("releases:\n{body}"), &[]), ["releases: the project has more than 10000 releases"]);
}

#[test]
fn the_reference_names_every_key() {
    let page = include_str!("../../../docs/reference/projects.md");
    for key in draft::known_keys() {
        assert!(page.contains(&format!("`{key}`")), "{key}");
    }
}

const VALID: [&str; 14] = [
    "package: ./a",
    "package: 'oci://example.com/a'",
    "namespace: one",
    "namespace: two",
    "name: shared",
    "version: 1.10",
    "timeout: 90s",
    "wait: true",
    "wait: null",
    "values: [v.yaml, t.j2, {'on': [0755, ~, 'a: b']}]",
    "setFile: [a=f.txt]",
    "patches: [p.yaml, {target: {kind: A}, patch: []}]",
    "needs: [r0]",
    "labels: {a: 1}",
];

fn layer() -> impl Strategy<Value = String> {
    proptest::collection::vec(select(&VALID[..]), 0..5).prop_map(|mut keys| {
        keys.sort_unstable();
        keys.dedup_by_key(|entry| entry.split(':').next());
        keys.into_iter().map(|entry| format!("{entry}, ")).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_printed_project_means_the_same(layers in proptest::collection::vec((layer(), layer()), 1..4)) {
        let entry = |(number, (own, prod))| format!("  r{number}: {{{own}environments: {{prod: {{{prod}}}}}}}\n");
        let entries: String = layers.into_iter().enumerate().map(entry).collect();
        let text = format!("{HEADING}defaults: {{package: ./d}}\nenvironments: {{prod: {{context: c}}}}\nreleases:\n{entries}");
        let (project, mut found) = resolve("infra/p.yaml", &text, &[("infra/t.j2", "a: {{ release.name }}")], None);
        prop_assert!(found.is_empty(), "{found:?}");
        project.check_order(&mut found);
        prop_assume!(found.is_empty());
        let (again, found) = resolve("p.yaml", &to_yaml(&project.to_node()), &[], None);
        prop_assert!(found.is_empty(), "{found:?}");
        prop_assert_eq!(again.to_node(), project.to_node());
    }

    #[test]
    fn any_value_of_any_key_is_taken_or_refused_at_a_line(
        key in select(draft::known_keys().collect::<Vec<_>>()),
        value in select(&["~", "''", "-1", "1e400", "x", "'-'", "[]", "[~]", "[[]]", "['']", "[{}]", "{}", "{a: []}", "true"][..]),
    ) {
        let text = format!("{HEADING}defaults: {{package: ./d}}\nreleases: {{a: {{{key}: {value}}}}}");
        let (project, found) = resolve("p.yaml", &text, &[], None);
        prop_assert!(found.iter().all(|it| it.span.is_some()), "{found:?}");
        prop_assert!(found.has_errors() || project.releases.len() == 1 || key == "only");
    }
}
