//! Go templates and every chart function, compared with real Helm on `tests/charts/functions`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plimsoll_test_support::{Run, Scratch, repository};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};

fn with_chart() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(repository("tests/charts/functions"), "chart");
    scratch
}

/// What each case printed, by `FILE-LINE`.
fn results(manifest: &str) -> BTreeMap<&str, Vec<u8>> {
    let (_, data) = manifest.split_once("binaryData:\n").unwrap();
    let entries = data.lines().filter_map(|line| line.trim().split_once(": "));
    entries.map(|(case, value)| (case, BASE64_STANDARD.decode(value.trim_matches('"')).unwrap())).collect()
}

/// What one template prints.
fn printed(renderer: Run, template: &str) -> String {
    let output = renderer.args(["--set-literal", &format!("case={template}")]).ok();
    String::from_utf8(results(&output.stdout).remove("case").unwrap()).unwrap()
}

fn evaluate(template: &str) -> String {
    printed(with_chart().plimsoll("render chart"), template)
}

#[test]
fn every_case_prints_what_helm_prints() {
    let scratch = with_chart();
    let zone = "Europe/Berlin";
    let helm = scratch.tool("helm", "template chart").env("TZ", zone).spawn();
    let ours = scratch.plimsoll("render chart").env("TZ", zone).ok();
    let helm = helm.wait().exits(0);
    let (ours, helm) = (results(&ours.stdout), results(&helm.stdout));
    assert!(helm.len() > 150 && ours.keys().eq(helm.keys()));
    let differences = helm.iter().filter(|(case, expected)| ours[*case] != **expected).map(|(case, expected)| {
        format!("{case}\n  helm: {}\n  ours: {}\n", expected.escape_ascii(), ours[case].escape_ascii())
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn what_helm_refuses_is_refused() {
    let scratch = with_chart();
    for line in scratch.read("chart/failures.txt").lines() {
        let (code, template) = line.split_once(' ').unwrap();
        let case = format!("case={template}");
        let helm = scratch.tool("helm", "template chart --set-literal").arg(&case).spawn();
        let ours = scratch.plimsoll("render chart --set-literal").arg(&case).run();
        assert!(helm.wait().stderr.contains("templates/results.yaml:7:"), "Helm accepts {template}");
        let is_refused =
            ours.status == Some(2) && ours.stdout.is_empty() && ours.stderr.contains(&format!("error[{code}]"));
        assert!(is_refused, "{template}: {}", ours.stderr);
    }
}

#[test]
fn a_generated_certificate_passes_a_tls_client() {
    let pems = evaluate(
        r#"{{ $ca := genCA "ca" 2 }}{{ $leaf := genSignedCert "hook" (list "10.0.0.1") (list "hook.ns.svc") 1 $ca }}
           {{- $ca.Cert }}{{ $leaf.Cert }}{{ $leaf.Key }}"#,
    );
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pems.as_bytes()).map(Result::unwrap).collect();
    let [authority, leaf] = certificates.try_into().unwrap();
    let provider = plimsoll_test_support::control_plane::crypto();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(authority).unwrap();
    let parsed = rustls::server::ParsedCertificate::try_from(&leaf).unwrap();
    let is_valid_in = |hours: u64| {
        let time = UnixTime::since_unix_epoch(std::time::Duration::from_secs(UnixTime::now().as_secs() + hours * 3600));
        let algorithms = provider.signature_verification_algorithms.all;
        rustls::client::verify_server_cert_signed_by_trust_anchor(&parsed, &roots, &[], time, algorithms).is_ok()
    };
    assert_eq!([0, 23, 25].map(is_valid_in), [true, true, false]);
    let is_for = |name: &str| rustls::client::verify_server_name(&parsed, &ServerName::try_from(name).unwrap()).is_ok();
    assert_eq!(["hook.ns.svc", "10.0.0.1", "other.ns.svc"].map(is_for), [true, true, false]);
    let key = PrivateKeyDer::from_pem_slice(pems.as_bytes()).unwrap();
    rustls::sign::CertifiedKey::from_der(vec![leaf.clone()], key, &provider).unwrap().keys_match().unwrap();
}

/// A chart keeps its authority in a Secret, so either tool may meet what the other made.
#[test]
fn helm_and_plimsoll_read_each_others_keys() {
    let make = r#"{{ range list "ecdsa" "ed25519" }}{{ $ca := genCAWithKey "ca" 1 (genPrivateKey .) }}
        {{- b64enc $ca.Cert }},{{ b64enc $ca.Key }} {{ end }}{{ $ca := genCA "ca" 1 }}{{ b64enc $ca.Cert }},{{ b64enc $ca.Key }}"#;
    let sign_with = |authorities: &str| {
        format!(
            r#"{{{{ range splitList " " "{authorities}" }}}}{{{{ $p := split "," . }}}}{{{{ $ca := buildCustomCert $p._0 $p._1 }}}}
            {{{{- eq (genSignedCertWithKey "a" nil nil 1 $ca $ca.Key).Key $ca.Key }}}} {{{{ end }}}}"#
        )
    };
    let in_helm = |template: &str| printed(with_chart().tool("helm", "template chart"), template);
    assert_eq!(in_helm(&sign_with(&evaluate(make))), "true true true ");
    assert_eq!(evaluate(&sign_with(&in_helm(make))), "true true true ");
}

#[test]
fn a_random_password_draws_a_warning_unless_it_is_overridden() {
    let scratch = Scratch::new();
    scratch.write("chart/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n").write(
        "chart/templates/secret.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  \
         password: {{ .Values.password | default (randAlphaNum 10) | quote }}\n",
    );
    scratch.plimsoll("render chart").ok().stderr_has("warning[unstable-output]").stderr_has("secret.yaml:5:44");
    scratch.plimsoll("render chart --strict --set password=fixed").ok().never_says("unstable-output");
}
