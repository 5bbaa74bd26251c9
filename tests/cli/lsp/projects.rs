//! Files that a project, a helmfile or a Flux repository uses.

use plimsoll_test_support::{Scratch, program};
use serde_json::json;

use super::{CRD, Editor, TEMPLATE, project, with_chart};

const NONE: [&str; 0] = [];

#[test]
fn a_values_file_is_checked_in_every_environment_that_uses_it() {
    let scratch = with_chart();
    let releases = "environments: {dev: {}, prod: {}, test: {}}\nreleases:\n  web:\n    package: ../chart\n    \
                    values: [../values/web.yaml]\n    environments: {dev: {values: [{size: 1}]}}\n";
    scratch.write("deploy/plimsoll.yaml", project(releases)).write("values/web.yaml", "");
    let mut editor = Editor::start(&scratch);
    let found = editor.diagnostics("values/web.yaml", "size: 11\n");
    assert_eq!(found.len(), 1, "{found:?}");
    assert!(found[0]["message"].as_str().unwrap().contains("in the environments prod, test"), "{found:?}");

    let mut check = |from: &str, to: &str| editor.check("deploy/plimsoll.yaml", &project(&releases.replace(from, to)));
    assert_eq!(check("size: 1", "size: 12"), ["error bounds `12`"]);
    assert_eq!(check("package:", "pakage:"), ["error project-file `pakage`"]);
    editor.expect("values/web.yaml", &["error project-file `size: 11`"]);
}

#[test]
fn a_project_that_cannot_be_read_says_so_and_does_not_hide_a_package() {
    let scratch = with_chart();
    scratch.write("helmfile.yaml.gotmpl", "# values.yaml\nnamespace: {{ requiredEnv \"UNSET\" }}\n");
    let mut editor = Editor::start(&scratch);
    let found = editor.diagnostics("web.yaml.gotmpl", "size: 1\n");
    assert!(found[0]["message"].as_str().unwrap().contains("UNSET"), "{found:?}");
    assert_eq!(editor.check("chart/values.yaml", "finish: {}\nsize: 11\n"), ["error bounds `11`"]);
}

#[test]
fn another_release_lends_its_crds() {
    let scratch = with_chart();
    scratch.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    scratch.write("app/values.yaml", "size: 1\nfinish: {}\n").write("app/templates/a.yaml", TEMPLATE);
    scratch.write(
        "plimsoll.yaml",
        project("releases: {operator: {package: chart}, app: {package: app, values: [a.yaml.j2]}}"),
    );
    scratch.write("a.yaml.j2", "size: 1\n");
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("a.yaml.j2", "finish:\n  colour: gren\n"), ["error enum `gren`"]);
    assert_eq!(editor.complete("a.yaml.j2", "finish:\n  colour: ^"), ["green", "red"]);
    assert_eq!(editor.check("a.yaml.j2", "size: 11\n"), ["error bounds `11`"]);
    scratch.write("chart/crds/widget.yaml", CRD.replace("maximum: 10", "maximum: 20"));
    editor.expect("a.yaml.j2", &[]);
}

#[test]
fn a_patch_is_checked_and_may_change_a_crd() {
    let scratch = with_chart();
    scratch.write("plimsoll.yaml", project("releases: {web: {package: chart, patches: [patch.yaml]}}"));
    scratch.write("patch.yaml", "[]");
    let mut editor = Editor::start(&scratch);
    let patch = |size: &str| {
        format!("- {{apiVersion: example.com/v1, kind: Widget, metadata: {{name: web}}, spec: {{size: {size}}}}}\n")
    };
    assert_eq!(editor.check("patch.yaml", &patch("11")), ["error bounds `11`"]);
    let raise = "- target: {kind: CustomResourceDefinition}\n  patch:\n  - op: replace\n    value: 20\n    \
                 path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size/maximum\n";
    assert_eq!(editor.check("patch.yaml", &(patch("11") + raise)), NONE);
    assert_eq!(editor.check("patch.yaml", &(patch("21") + raise)), ["error bounds `21`"]);
}

#[test]
fn a_helmfile_and_its_values_are_served() {
    let scratch = with_chart();
    let helmfile = "releases:\n  - name: web\n    chart: ./chart\n    values:\n      - web.yaml.gotmpl\n";
    scratch.write("helmfile.yaml", helmfile).write("web.yaml.gotmpl", "size: 1\n");
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("web.yaml.gotmpl", "size: {{ add 1 1 }}\nfinish: {colour: gren}\n"), ["error enum `gren`"]);
    assert_eq!(editor.complete("web.yaml.gotmpl", "size: {{ 1 }}\nfinish:\n  ^"), ["coats", "colour"]);
    assert_eq!(editor.check("helmfile.yaml", &format!("{helmfile}      - size: 12\n")), ["error bounds `12`"]);
    assert_eq!(editor.complete("helmfile.yaml", &format!("{helmfile}      - fi^")), ["finish", "size"]);
    assert!(editor.complete("helmfile.yaml", &format!("{helmfile}    na^")).contains(&"namespace".into()));
}

#[test]
fn a_helm_release_of_a_flux_repository_is_served() {
    let scratch = with_chart();
    let source = "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}";
    let kustomization = format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: apps, namespace: flux-system}}\n\
         spec: {{interval: 1m, prune: true, path: ./apps, {source}}}\n"
    );
    let release = format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: web, namespace: web}}\nspec:\n  \
         interval: 1m\n  chart: {{spec: {{chart: ./chart, {source}}}}}\n  values:\n    size: 2\n"
    );
    scratch.write("clusters/prod/apps.yaml", kustomization).write("apps/web.yaml", &release).write(".git/HEAD", "");
    let mut editor = Editor::start_as(&scratch, scratch.plimsoll("lsp").with_program(&program("kustomize")));
    assert_eq!(editor.check("apps/web.yaml", &release), NONE);
    assert_eq!(editor.check("apps/web.yaml", &release.replace("size: 2", "size: 11")), ["error bounds `11`"]);
    assert_eq!(editor.complete("apps/web.yaml", &format!("{release}    fin^")), ["finish"]);
}

#[test]
fn a_workspace_behind_a_link_is_served() {
    let (real, scratch) = (with_chart(), Scratch::new());
    std::os::unix::fs::symlink(real.path(""), scratch.path("a link")).unwrap();
    real.write("plimsoll.yaml", project("releases: {web: {package: chart, values: [é.yaml]}}")).write("é.yaml", "");
    assert_eq!(Editor::start(&scratch).check("a link/é.yaml", "size: 11\n"), ["error bounds `11`"]);
}

#[test]
fn a_wrong_variable_shows_in_the_values_file_that_passes_it_on() {
    let scratch = with_chart();
    let rest = "environments: {dev: {vars: {f: {colour: red}}}, prod: {vars: {f: {colour: gren}}}}\n\
                releases: {web: {package: chart, values: [web.yaml.j2]}}";
    scratch.write("plimsoll.yaml", project(rest)).write("web.yaml.j2", "");
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("web.yaml.j2", "finish:\n  colour: {{ vars.f.colour }}\n"), ["error enum `colour`"]);
    assert_eq!(editor.check("web.yaml.j2", "size: 1\nfinish: {{ vars.f }}\n"), ["error enum `finish`"]);
}

#[test]
fn a_fix_that_may_break_another_release_says_so_and_is_not_preferred() {
    let scratch = with_chart();
    scratch.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    scratch.write("app/templates/NOTES.txt", "{{ .Values.sizes }}").write("all.yaml", "");
    let releases = "releases: {web: {package: chart, values: [all.yaml]}, app: {package: app, values: [all.yaml]}}";
    scratch.write("plimsoll.yaml", project(releases));
    let mut editor = Editor::start(&scratch);
    let found = editor.diagnostics("all.yaml", "sizes: 2\n");
    assert!(found[0]["message"].as_str().unwrap().contains("the release app reads it too"), "{found:?}");
    let params = json!({"textDocument": {"uri": editor.uri("all.yaml")}, "range": found[0]["range"]});
    assert_eq!(editor.request("textDocument/codeAction", params)["result"][0]["isPreferred"], false);
}

#[test]
fn a_helmfiles_release_is_checked_without_its_post_renderer_and_its_references() {
    let scratch = with_chart();
    let helmfile = "releases:\n  - name: web\n    chart: ./chart\n    values: [web.yaml]\n    postRenderer: ./edit\n";
    scratch.write("helmfile.yaml", helmfile).write("web.yaml", "");
    let mut editor = Editor::start(&scratch);
    let mut errors = |text: &str| {
        let (notes, errors): (Vec<_>, Vec<_>) =
            editor.check("web.yaml", text).into_iter().partition(|it| it.starts_with("note needs-exec"));
        assert!(!notes.is_empty());
        errors
    };
    assert_eq!(errors("size: 11\n"), ["error bounds `11`"]);
    assert_eq!(errors("size: ref+echo://3\nfinish: {colour: gren}\n"), ["error enum `gren`"]);
    assert_eq!(errors("finish: ref+file://finish.yaml\n"), NONE);
}

#[test]
fn a_helmfile_that_lacks_a_variable_says_so_in_the_files_below_it() {
    let (scratch, child) =
        (with_chart(), "releases: [{name: {{ .Values.name }}, chart: ../chart, values: [values.yaml]}]\n");
    let helmfile =
        "helmfiles:\n- path: web/helmfile-web.yaml.gotmpl\n  values: [{name: {{ requiredEnv \"WEB_NAME\" }} }]\n";
    scratch.write("helmfile.yaml.gotmpl", helmfile).write("web/helmfile-web.yaml.gotmpl", child);
    scratch.write("web/values.yaml", "");
    let mut editor = Editor::start(&scratch);
    for (path, text) in [("web/helmfile-web.yaml.gotmpl", child), ("web/values.yaml", "size: 11\n")] {
        let found = editor.diagnostics(path, text);
        let message = found[0]["message"].as_str().unwrap();
        assert!(message.contains("WEB_NAME") && message.contains("start the editor with it set"), "{found:?}");
    }
    let mut editor = Editor::start_as(&scratch, scratch.plimsoll("lsp").env("WEB_NAME", "web"));
    assert_eq!(editor.check("web/values.yaml", "size: 11\n"), ["error bounds `11`"]);
}

#[test]
fn an_environment_that_cannot_be_read_is_an_error_only_where_it_is_declared() {
    let scratch = with_chart();
    let helmfile = "environments: {prod: {}, local: {values: [mine.yaml]}}\n---\n\
                    releases: [{name: web, chart: ./chart, values: [web.yaml]}]\n";
    scratch.write("helmfile.yaml", helmfile).write("web.yaml", "");
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("helmfile.yaml", helmfile), ["error io `mine.yaml`"]);
    let mut found = editor.check("web.yaml", "size: 11\n");
    found.sort();
    assert_eq!(found, ["error bounds `11`", "note io `size: 11`"]);
}
