//! No secret reaches a diff, a message or a log, whatever a template makes of it.

use plimsoll_test_support::{Output, Run, Sandbox, Scratch, program};
use serde_json::json;

/// A chart whose value `v` comes from a sops file.
struct Encrypted(Sandbox);

impl Encrypted {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("c/values.yaml", "v: plain\n");
        sandbox.write("none/empty.yaml", "").tool("age-keygen", "-o key.txt").ok();
        Self(sandbox)
    }

    fn value(&self, value: &str) -> &Self {
        let recipient = self.0.tool("age-keygen", "-y key.txt").ok().stdout;
        self.0.write("s.yaml", format!("v: {}\n", json!(value)));
        self.0.tool("sops", "--encrypt --in-place --age").args([recipient.trim(), "s.yaml"]).ok();
        self
    }

    fn template(&self, text: &str) -> &Self {
        self.0.write("c/templates/a.yaml", text);
        self
    }

    fn plimsoll(&self, line: &str) -> Run {
        self.0.plimsoll(line).with_program(&program("sops")).env("SOPS_AGE_KEY_FILE", self.0.path("key.txt"))
    }
}

fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  public: visible\n{data}\n")
}

#[track_caller]
fn hides(output: Output, words: &[&str]) -> Output {
    let printed = output.to_string().to_lowercase();
    assert!(!words.iter().any(|word| printed.contains(&word.to_lowercase())), "{}\n{output}", output.line);
    output
}

#[test]
fn whatever_follows_an_encrypted_value_is_masked_in_every_format() {
    let chart = Encrypted::new();
    let uses = [
        "  {{ .Values.v }}: x",
        "  k-{{ .Values.v | lower | trunc 6 }}: x",
        "  a: {{ .Values.v | trunc 5 | lower }}",
        "  a: {{ .Values.v | b32enc }}",
        "  a: {{ .Values.v | sha256sum }}",
        "  a: |\n    one\n    {{ .Values.v | replace \"pass\" \"-\" }}",
    ];
    let named = config_map("x-{{ lower .Values.v }}", "");
    let all: String = uses.iter().enumerate().map(|(n, data)| config_map(&format!("map{n}"), data)).collect();
    chart.value("CANARYpass99").template(&(all + &named));
    let rendered = chart.plimsoll("render r c -f s.yaml -o json").ok().stdout_has("x-canarypass99").json();
    let [base32, digest] = [3, 4].map(|index| rendered["items"][index]["data"]["a"].as_str().unwrap());
    let secrets = ["canar", base32, digest];
    for line in ["diff", "diff -o json", "diff -o markdown", "diff --against none"] {
        let diff = hides(chart.plimsoll(&format!("{line} r c -f s.yaml")).exits(1), &secrets);
        assert_eq!(diff.stdout.matches("public: visible").count(), 7, "{diff}");
        diff.stdout_has("map0");
    }
    chart.plimsoll("diff r c -f s.yaml --show-secrets").exits(1).stdout_has("CANARYpass99: x").stdout_has("/x-canary");
    hides(chart.plimsoll("apply r c -f s.yaml").ok(), &secrets);

    // From here on, only the record knows the first secret.
    chart.value("FINCHpass77");
    for line in [
        "status r",
        "diff r c",
        "apply r c -f s.yaml -o json",
        "rollback r 1 -o json",
        "rollback r 2",
        "delete r -o json",
    ] {
        let output = hides(hides(chart.plimsoll(line).run(), &secrets), &["finch"]);
        assert_ne!(output.status, Some(2), "{output}");
    }
}

#[test]
fn a_pasted_block_is_masked_and_its_ordinary_words_elsewhere_are_not() {
    let chart = Encrypted::new();
    let template = config_map("a", "{{ .Values.v | indent 2 }}") + &config_map("b", "  name: bob");
    chart.value("name: bob\nfinch: CANARYpass99\npin: '4711'\n").template(&template);
    let diff = hides(chart.plimsoll("diff r c -f s.yaml").exits(1), &["canary", "finch", "4711"]);
    assert_eq!(diff.stdout.matches("name: bob").count(), 1, "{diff}");
    diff.stdout_has("name: a");

    chart.value(r#"{"finch": "canary"}"#).template(&config_map("a", "{{ .Values.v | fromJson | toYaml | indent 2 }}"));
    hides(chart.plimsoll("diff r c -f s.yaml").exits(1), &["canary", "finch"]).stdout_has("public: visible");
    chart.value(&config_map("finch", "  a: canary")).template("{{ .Values.v }}");
    hides(chart.plimsoll("diff r c -f s.yaml").exits(1), &["canary", "finch", "\n- "]);
}

#[test]
fn a_template_that_refuses_other_values_leaks_nothing_and_hides_no_more() {
    let chart = Encrypted::new();
    let data = "  a: {{ upper .Values.v }}\n  b: {{ .Release.Name }}-service";
    chart.value("sk_canary99");
    for condition in ["hasPrefix \"sk_\" .Values.v", "hasPrefix \"sk_\" .Values.v | and (hasSuffix \"99\" .Values.v)"] {
        chart.template(&format!(
            "{{{{ if not ({condition}) }}}}{{{{ fail \"no\" }}}}{{{{ end }}}}\n{}",
            config_map("a", data)
        ));
        hides(chart.plimsoll("diff r c -f s.yaml --against none").exits(1), &["canary"]).stdout_has("b: r-service");
    }
}

#[test]
fn an_error_quotes_neither_a_secret_nor_a_correction_of_it() {
    let chart = Encrypted::new();
    chart.value("CANARYpass99");
    let labelled =
        |labels: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels:\n    {labels}\n");
    for (template, still_says) in [
        (config_map("a", "  a: {{ fail (print \"bad \" (.Values.v | trunc 6 | lower)) }}"), "bad ***"),
        (config_map("a", "  a: {{ fail (print \"bad \" (b32enc .Values.v)) }}"), "bad ***"),
        (config_map("a", "  a: {{ include (trunc 6 .Values.v) . }}"), "a.yaml"),
        (config_map("a", "  {{ trunc 6 .Values.v }}: 3"), "string"),
        (config_map("a", "{{ trunc 6 .Values.v }}: x"), "unknown-field"),
        (config_map("{{ trunc 6 .Values.v }}", ""), "metadata.name"),
        ("{apiVersion: v1, kind: {{ trunc 6 .Values.v }}, metadata: {name: a}}".into(), "kind"),
        (labelled("a: {{ trunc 6 .Values.v | lower }}!"), "metadata.labels.a"),
        (labelled("{{ trunc 6 .Values.v | lower }}!: a"), "metadata.labels"),
    ] {
        chart.template(&template);
        for line in ["diff", "diff -o json", "diff --no-check", "render --strict"] {
            let output = hides(chart.plimsoll(&format!("{line} r c -f s.yaml")).exits(2), &["canary", "INAU4QKS"]);
            assert!(line.contains("no-check") || output.to_string().contains(still_says), "{output}");
        }
    }
}

#[test]
fn a_jinja_template_is_followed_too() {
    let chart = Encrypted::new();
    chart
        .0
        .write("p/package.yaml", "{apiVersion: plimsoll/v1, name: p, version: 1.0.0}")
        .write("p/values.yaml", "v: a");
    chart.value("CANARYpass99");
    for (data, status) in [("  {{ values.v[:6] | lower }}: x", 1), ("  a: {{ fail('bad ' ~ values.v[:6]) }}", 2)] {
        chart.0.write("p/templates/a.yaml.j2", config_map("a", data));
        hides(chart.plimsoll("diff r p -f s.yaml").exits(status), &["canary"]);
    }
}

#[test]
fn an_object_adopted_from_another_release_keeps_its_secrets() {
    let chart = Encrypted::new();
    chart.value("CANARYpass99").template(&config_map("a", "  login: {{ .Values.v }}\n  colour: green"));
    chart.plimsoll("apply first c -f s.yaml").ok();
    chart.0.write("other.yaml", config_map("a", "  colour: blue"));
    hides(chart.0.plimsoll("diff second other.yaml").exits(2), &["canary"]);
    hides(chart.0.plimsoll("diff second other.yaml --adopt").exits(1), &["canary"]).stdout_has("colour: green");

    chart.0.delete("v1", "Secret", "plimsoll.release.first");
    hides(chart.0.plimsoll("diff second other.yaml --adopt").exits(1), &["canary"]);
    hides(chart.0.plimsoll("diff first other.yaml").exits(1), &["canary"]);
}

#[test]
fn a_secret_is_masked_however_it_is_misspelt() {
    let sandbox = Sandbox::new();
    for fields in [
        "kind: Secret, metadata: {name: s}, stringdata: {a: CANARY}",
        "kind: Secret, metadata: {name: s}, spec: {data: [CANARY]}",
        "kind: Secret, metadata: {name: s, stringData: {a: CANARY}}",
        "kind: Secret, metadata: {name: S}, string_data: {a: CANARY}",
        "kind: Secret, metadata: {name: s}, stringData: {password:CANARY}",
        "kind: secret, metadata: {name: s}, data: {a: CANARY}",
    ] {
        sandbox.write("in.yaml", format!("{{apiVersion: v1, {fields}}}")).write("none/empty.yaml", "");
        for line in ["diff r in.yaml", "diff r in.yaml --against none -o json", "check in.yaml -o github"] {
            hides(sandbox.plimsoll(line).run(), &["canary"]);
        }
    }
}

#[test]
fn a_secrets_value_is_masked_where_it_is_copied_whatever_its_key() {
    let sandbox = Sandbox::new();
    let manifests = |word: &str, copies: &str| {
        let data = json!({"mongodb": format!("{word}0001"), "passport": format!("{word}0002"), "user": format!("{word}Q003"),
            "endpoint": format!("db://bob:{word}0004@db/x"), "host": "db.example.com"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data});
        format!("{}---\n{secret}\n", config_map("a", copies))
    };
    let copies = "  a: canary0001\n  b: CANARY0002\n  c: canaryQ003\n  d: canary0004\n  e: db.example.com\n  \
                  f: 'see amqp://bob:canary5@queue/'";
    sandbox.write("in.yaml", manifests("canary", copies));
    let diff = hides(sandbox.plimsoll("diff r in.yaml").exits(1), &["canary"]);
    diff.stdout_has("e: db.example.com").stdout_has("amqp://bob:***@queue/");

    // No record says what was secret in objects that kubectl wrote.
    sandbox.kubectl("apply -f in.yaml").ok();
    sandbox.write("in.yaml", manifests("finch", "  f: 'see amqp://bob:finch5@queue/'"));
    hides(sandbox.plimsoll("diff r in.yaml --adopt").exits(1), &["canary", "finch"]).stdout_has("bob:***(after)@");
}

#[test]
fn a_secret_that_a_chart_looks_up_is_masked() {
    let chart = Encrypted::new();
    chart.0.kubectl("create secret generic s --from-literal password=CANARYpass99").ok();
    let lookup = "{{ (lookup \"v1\" \"Secret\" .Release.Namespace \"s\").data.password | b64dec }}";
    chart.template(&config_map("a", &format!("  a: {lookup}"))).0.write("c/templates/NOTES.txt", lookup);
    hides(chart.0.plimsoll("apply r c -o json").ok(), &["canary"]);
    assert_eq!(chart.0.get("v1", "ConfigMap", "a")["data"]["a"], "CANARYpass99");
}

#[test]
fn a_password_is_masked_in_every_kind_of_connection_string() {
    // The password stands between bars.
    let strings = [
        "jdbc:postgresql://db/app?user=u&password=|hunter2|&ssl=true",
        "postgres://db/app?password=|hunter2|",
        "jdbc:sqlserver://db;user=u;password=|hunter2|;encrypt=true",
        "Server=db; Pwd=|hunter2|",
        "u:|hun:ter@2|@tcp(db:3306)/app",
        "mysql://u:|hunter2|@tcp(db:3306)/app",
        "postgres://u:|1b/hunter2|@db/app?from=a@b",
        "https://|0123456789abcdef0123|@git.example/x",
        "https://|ghp_Hunter2|:|x-oauth-basic|@git.example/x",
        "ssh://git@git.example:22/a https://alice@git.example/a oci://h:5000/a@sha256:1 http://[::1]:80/@a",
        "mongodb://a:27017,b:27017/db?user=a@b http://h:$PORT/@a https://${TOKEN}@git.example",
        "db://h?password=$(PASSWORD)&a=b;password=<yours> u:%s@tcp(db) db://h?allowEmptyPassword=true",
    ];
    let data = strings.iter().enumerate().map(|(n, text)| format!("  k{n}: {}\n", json!(text.replace('|', ""))));
    let scratch = Scratch::new();
    scratch.write("old.yaml", config_map("c", "")).write("new.yaml", config_map("c", &String::from_iter(data)));
    let diff = scratch.plimsoll("diff r new.yaml --against old.yaml").exits(1);
    for text in strings {
        let masked = Vec::from_iter(text.split('|').step_by(2)).join("***");
        assert!(diff.stdout.contains(&masked), "{masked}\n{diff}");
    }
}

#[test]
fn advice_names_an_object_as_its_heading_does() {
    let chart = Encrypted::new();
    let frozen = config_map("postgres-config", "  z: '{{ .Values.z }}-{{ .Values.v }}'\nimmutable: true");
    chart.value("postgres").template(&frozen);
    chart.plimsoll("apply r c -f s.yaml --set z=1").ok();
    let refusal = chart.plimsoll("apply r c -f s.yaml --set z=2").exits(2).never_says("2-postgres");
    let selector = refusal.stderr.split_once("pass --recreate ").unwrap().1.split(' ').next().unwrap();
    chart.plimsoll("apply r c -f s.yaml --set z=2 --recreate").arg(selector).ok();
    assert_eq!(chart.0.get("v1", "ConfigMap", "postgres-config")["data"]["z"], "2-postgres");
}
