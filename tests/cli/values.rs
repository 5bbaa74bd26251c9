//! Values from the command line: how they are read, where a mistake in them is reported, and encrypted files.

use plimsoll_test_support::{Scratch, program};
use regex::Regex;
use serde_json::{Value, json};

use crate::packages::{package, through_kubectl};

const THING: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: a\n";

fn spec(defaults: &str, user: &str, flags: &str) -> Value {
    let scratch = package(defaults, &format!("{THING}spec: {{{{ values }}}}"));
    let rendered = scratch.write("user.yaml", user).plimsoll(&format!("render app -f user.yaml {flags}")).ok();
    through_kubectl(&scratch, &rendered.stdout)["spec"].take()
}

#[test]
fn integers_keep_their_digits() {
    let scratch =
        package("a: 1000000\nb: 9007199254740993", &format!("{THING}a: {{{{ values.a }}}}\nb: x{{{{ values.b }}}}"));
    scratch.plimsoll("render app").ok().stdout_has("a: 1000000\nb: x9007199254740993\n");
}

#[test]
fn keys_and_strings_stay_what_they_were() {
    let user = "key: {on: foo}\nstrings: ['no', 'y', '0755', '1e3']\nnote: \"one\\n  two\\n\\n\"";
    let expected = json!({"key": {"on": "foo"}, "strings": ["no", "y", "0755", "1e3"], "note": "one\n  two\n\n"});
    assert_eq!(spec("", user, ""), expected);
}

#[test]
fn null_deletes_a_default() {
    let probe = spec("probe: {httpGet: {port: 80}}", "probe: {httpGet: null, tcpSocket: {port: 81}}", "");
    assert_eq!(probe, json!({"probe": {"tcpSocket": {"port": 81}}}));
}

#[test]
fn an_index_edits_one_item_of_a_default_list() {
    assert_eq!(
        spec("a: [{name: x}, {name: w}]", "", "--set a[1].name=z"),
        json!({"a": [{"name": "x"}, {"name": "z"}]})
    );
}

#[test]
fn a_comma_in_set_shows_the_escape_and_set_literal() {
    let scratch = package("greeting: hi", THING);
    scratch.plimsoll("render app --set 'greeting=hello, world'").exits(2).stderr_has(r"\,").stderr_has("--set-literal");
}

#[test]
fn origins_name_the_file_and_line_or_the_flag() {
    let scratch = package("a: 1\nb: 1\nc: 1", THING);
    let origins = scratch
        .write("user.yaml", "\n\nb: 2")
        .plimsoll("values app -f user.yaml --set c=3 --origins -o json")
        .ok()
        .json();
    let places: Vec<_> =
        origins.as_array().unwrap().iter().map(|it| format!("{}:{}", it["file"], it["line"])).collect();
    assert_eq!(places, [r#""app/values.yaml":1"#, r#""user.yaml":3"#, r#""--set":1"#]);
}

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer, maximum: 5}
              fixed: {type: integer, maximum: 5}
              host: {type: string, pattern: '^[a-z.]+$'}
              url: {type: string, pattern: '^[a-z.]+$'}
              status: {type: string}
              ports: {type: array, items: {type: object, required: [port], properties: {port: {type: integer}, name: {type: string}}}}
";

/// `decoy` equals both sizes, and `zone` is part of a text whose fault is the template's.
const MISTAKES: &str = "decoy: 9
size: 9
domain: Not_Valid
zone: fine
extra:
  status: no
  ports:
  - {port: 1, nmae: a}
  - name: b
";

/// Each error's field and place, given that the template has `fixed` on line 6 and `url` on line 9.
fn assert_blames(scratch: &Scratch, template: &str) {
    scratch.write("app/crds/widgets.yaml", WIDGETS).write("user.yaml", MISTAKES);
    let report = scratch.plimsoll("render app -f user.yaml").exits(2).stderr_has("\"no\"").stderr;
    let error = Regex::new(r"error\[.*\]: Widget a: (\S+) .*\n *--> (\S+):\d+\n").unwrap();
    let mut places: Vec<_> = error.captures_iter(&report).map(|found| format!("{} {}", &found[1], &found[2])).collect();
    places.sort();
    let expected = [
        &format!("spec.fixed app/templates/{template}:6"),
        "spec.host user.yaml:3",
        "spec.ports[0].nmae user.yaml:8",
        "spec.ports[1].port user.yaml:9",
        "spec.size user.yaml:2",
        "spec.status user.yaml:6",
        &format!("spec.url app/templates/{template}:9"),
    ];
    assert_eq!(places, expected, "{report}");
}

#[test]
fn a_mistake_is_reported_at_the_value_that_caused_it_and_at_no_other() {
    let template = "{% set size = values.size %}apiVersion: example.com/v1
kind: Widget
metadata:
  name: a
spec:
  fixed: {% if values.decoy %}9{% endif %}
  size: {{ size }}
  host: {{ values.zone }}.{{ values.domain }}
  url: {{ values.zone }}_x
  <<: {{ values.extra }}
";
    assert_blames(&package("", template), "main.yaml.j2");
}

#[test]
fn a_mistake_in_a_charts_values_is_reported_the_same_way() {
    let template = "apiVersion: example.com/v1
kind: Widget
metadata:
  name: a
spec:
  fixed: {{ if .Values.decoy }}9{{ end }}
  size: {{ .Values.size }}
  host: {{ printf \"%s.%s\" .Values.zone .Values.domain | quote }}
  url: {{ .Values.zone }}_x
  {{- toYaml .Values.extra | nindent 2 }}
";
    let scratch = Scratch::new();
    scratch
        .write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
        .write("app/templates/main.yaml", template);
    assert_blames(&scratch, "main.yaml");
}

#[test]
fn one_run_reports_what_the_values_schema_and_the_crd_refuse_once_each() {
    let template = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec: {{ values }}\n";
    let scratch = package("", template);
    scratch.write("app/crds/widgets.yaml", WIDGETS);
    scratch.write("app/values.schema.json", r#"{"properties": {"size": {"type": "integer"}}}"#);
    let report = scratch.plimsoll("render app --set size=big,fixed=9").exits(2).stderr;
    assert_eq!(["error[invalid-value]", "error[bounds]", "error["].map(|code| report.matches(code).count()), [1, 1, 2]);
}

#[test]
fn a_sops_file_is_decrypted_in_memory_and_its_values_are_never_shown() {
    let template =
        "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  host: {{ values.db.password }}\n";
    let scratch = package("db: {notes: null, password: null}", template);
    scratch.write("app/crds/widgets.yaml", WIDGETS).write("none/empty.yaml", "");
    scratch.tool("age-keygen", "-o key.txt").ok();
    let recipient = scratch.tool("age-keygen", "-y key.txt").ok().stdout;
    let encrypt = |password: &str| {
        let plain = format!("db:\n  notes: |\n    one\n    two\n  password: {password}\n");
        let sops = scratch.write("secret.yaml", plain).tool("sops", "--encrypt --in-place --age");
        sops.args([recipient.trim(), "secret.yaml"]).ok();
    };
    let plimsoll = |line: &str| {
        let run = scratch.plimsoll(&format!("{line} -f secret.yaml")).with_program(&program("sops"));
        run.env("SOPS_AGE_KEY_FILE", scratch.path("key.txt"))
    };

    encrypt("opensesame");
    plimsoll("render app").ok().stdout_has("host: opensesame");
    plimsoll("values app").ok().never_says("opensesame");
    plimsoll("diff r app --against none").exits(1).stdout_has("host:").never_says("opensesame");
    plimsoll("render app").env("SOPS_AGE_KEY_FILE", "absent").exits(2).stderr_has("cannot decrypt secret.yaml");
    plimsoll("render app").env("PATH", "").exits(2).stderr_has("install sops");

    encrypt("Not_Lower_Case");
    plimsoll("render app").exits(2).stderr_has("secret.yaml:3").never_says("Not_Lower_Case");
}

#[test]
fn a_sops_file_of_any_extension_is_used_or_refused() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: {{ values.data | upper }}\n";
    let scratch = package("data: default", template);
    scratch.write("none/empty.yaml", "").tool("age-keygen", "-o key.txt").ok();
    let recipient = scratch.tool("age-keygen", "-y key.txt").ok().stdout;
    let encrypt = |name: &str, plain: &str| {
        scratch.write(name, plain).tool("sops", "--encrypt --in-place --age").args([recipient.trim(), name]).ok();
    };
    let plimsoll = |line: &str| {
        scratch.plimsoll(line).with_program(&program("sops")).env("SOPS_AGE_KEY_FILE", scratch.path("key.txt"))
    };

    encrypt("v.yaml.enc", "# A comment\r\ndata: opensesame\r\n");
    encrypt("v.json", r#"{"data": "opensesame"}"#);
    scratch.write("renamed.yaml", scratch.read("v.yaml.enc"));
    for name in ["v.yaml.enc", "v.json", "renamed.yaml"] {
        plimsoll(&format!("render app -f {name}")).ok().stdout_has("a: OPENSESAME");
        plimsoll(&format!("values app -f {name}")).ok().never_says("sesame");
        plimsoll(&format!("diff r app --against none -f {name}")).exits(1).never_says("SESAME");
    }
    plimsoll("render app -f -").stdin(scratch.read("v.yaml.enc")).ok().stdout_has("a: OPENSESAME");

    for (name, plain, reason) in [
        ("broken.enc", "a: b\ndata: *opensesame\n", "broken.enc:2"),
        ("text.enc", "opensesame", "no map of values"),
        ("v.env", "data=opensesame\n", "dotenv or INI"),
        ("v.ini", "[a]\ndata = opensesame\n", "dotenv or INI"),
    ] {
        encrypt(name, plain);
        plimsoll(&format!("render app -f {name}")).exits(2).stderr_has(reason).never_says("sesame");
    }
}

#[test]
fn text_that_yaml_misreads_is_explained() {
    let scratch = package("db: {login: null, host: null}", "");
    let read = |values: &str| scratch.write("v.yaml", values).plimsoll("values app -f v.yaml");
    read("db:\n  login: !hunter2\n")
        .ok()
        .stderr_has("warning[unknown-tag]")
        .stderr_has("v.yaml:2")
        .never_says("hunter2");
    read("```yaml\ndb: {}\n```\n").exits(2).stderr_has("Markdown");
    read("db:\n  login:\u{a0}a\n  host: b\n").exits(2).stderr_has("no-break space");
    read("db:\n  host: b\n  login:\u{a0}a\n").exits(2).stderr_has("no-break space");
}

#[test]
fn the_comments_of_a_values_file_leave_its_data_as_it_is() {
    let scratch = Scratch::new();
    scratch.write("native/package.yaml", "{apiVersion: plimsoll/v1, name: p, version: 1.0.0}");
    scratch.write("native/values.schema.json", r#"{"properties": {"tag": {"type": "string"}}}"#);
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    scratch.write("chart/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}");
    scratch.write("chart/charts/sub/values.yaml", "{a: {b: 1, text: \"x\\n\\ny\"}}");
    scratch.write("reader/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    for file in [
        "# note",
        "\u{feff}---\r\n# note\r\ntag: 1.10\r\nunset:\r\n",
        "# note\nsub:\n    a:\n        c: |\n            # text\n    list:\n    - null\n# end\nlast: {x: null}",
        "# note\nsub: &anchor {x: null, z: 1}\nother: *anchor\n",
        "# note\n{sub: {a: {}}, unset: null}",
    ] {
        for package in ["native", "chart"] {
            scratch.write(&format!("{package}/values.yaml"), file);
            let shown = scratch.plimsoll(&format!("values {package}")).ok().stdout_has("# note").stdout;
            let data = |package: &str| scratch.plimsoll(&format!("values {package} -o json")).ok().json();
            scratch.write("reader/values.yaml", &shown);
            assert_eq!(data("reader"), data(package), "{shown}");
        }
    }
}
