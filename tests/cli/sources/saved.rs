//! What `helm repo add` saved, what a repository's address carries, and whom a download trusts.

use std::io::{BufReader, Write};
use std::sync::Arc;

use plimsoll_test_support::Scratch;
use plimsoll_test_support::control_plane::crypto;
use plimsoll_test_support::http::{Request, Server};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;

use super::{Site, authorization, publish};
use crate::charts::chart;

/// Serves `site/` to the holder of `cert.pem`, with a certificate like that of `openssl req -x509` in `ca.pem`.
fn serve_with_tls(scratch: &Scratch, name: &str) -> Server {
    let (key, mut parameters) = (KeyPair::generate().unwrap(), CertificateParams::new([name.to_owned()]).unwrap());
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap();
    let client = rcgen::generate_simple_self_signed(["client".into()]).unwrap();
    scratch.write("ca.pem", certificate.pem()).write("cert.pem", client.cert.pem());
    scratch.write("key.pem", client.signing_key.serialize_pem());

    let mut trusted = rustls::RootCertStore::empty();
    trusted.add(client.cert.der().clone()).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(trusted.into(), crypto().into()).build().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(crypto().into()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_client_cert_verifier(verifier);
    let config = config.with_single_cert(vec![certificate.into()], key.serialize_der().try_into().unwrap());
    let (config, site) = (Arc::new(config.unwrap()), scratch.path("site"));
    Server::start(move |stream| {
        let mut tls = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
        if let Some(request) = Request::read(&mut BufReader::new(&mut tls)) {
            let body = std::fs::read(site.join(&request.path[1..])).unwrap();
            let head = format!("HTTP/1.1 200 \r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            tls.write_all(&[head.into_bytes(), body].concat()).and_then(|()| tls.flush()).ok();
        }
        // Closing with bytes unread would reset the connection before the client has read the refusal.
        std::io::copy(&mut tls.sock, &mut std::io::sink()).ok();
    })
}

/// Without a cache, so that the chart is downloaded each time.
fn renders(scratch: &Scratch, reference: &str) {
    let run = scratch.plimsoll(&format!("render r {reference}")).env("PLIMSOLL_CACHE", "/dev/null/none");
    run.ok().stdout_has("version=1.0.0;");
}

#[test]
fn a_self_signed_repository_is_reached_by_flags_or_by_what_helm_saved() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let server = serve_with_tls(&scratch, "127.0.0.1");
    let url = format!("https://{}", server.address);
    let render = |flags: &str| scratch.plimsoll(&format!("render r app --repo {url} {flags}"));
    render("").exits(2).stderr_has("error[download]").stderr_has("--ca-file");
    render("--ca-file ca.pem").exits(2).stderr_has("--cert-file");
    render("--ca-file ca.pem --cert-file cert.pem").exits(2).stderr_has("--key-file");
    let flags = "--ca-file ca.pem --cert-file cert.pem --key-file key.pem";
    render(flags).ok();

    scratch.tool("helm", &format!("repo add saved {url} {flags}")).ok();
    for reference in ["saved/app".into(), format!("app --repo {url}/"), format!("{url}/app-1.0.0.tgz")] {
        renders(&scratch, &reference);
    }
    chart(&scratch, "top", "dependencies: [{name: app, version: 1.x, repository: '@saved'}]", &[]);
    scratch.plimsoll("vendor top").ok().stderr_has("app-1.0.0.tgz");
}

#[test]
fn a_certificate_for_another_name_is_taken_only_if_nothing_is_checked() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let server = serve_with_tls(&scratch, "other.test");
    let source = format!("https://{} --cert-file cert.pem --key-file key.pem", server.address);
    let refused = scratch.plimsoll(&format!("render r app --ca-file ca.pem --repo {source}")).exits(2);
    refused.stderr_has("error[download]").stderr_has("--insecure-skip-tls-verify").never_says("--ca-file");
    renders(&scratch, &format!("app --insecure-skip-tls-verify --repo {source}"));
    scratch.tool("helm", &format!("repo add saved {source} --insecure-skip-tls-verify")).ok();
    renders(&scratch, "saved/app");
}

#[test]
fn a_password_goes_to_another_host_only_if_it_is_to_be_passed() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let archive = std::fs::read(scratch.path("site/app-1.0.0.tgz")).unwrap();
    let storage =
        Site::answering(move |request| (authorization(request).map_or(401, |_| 200), vec![], archive.clone()));
    let index = Site::start(&scratch, "site");
    scratch.tool("helm", &format!("repo index site --url {}", storage.url)).ok();
    let source = format!("{} --username me --password pw", index.url);
    scratch.tool("helm", &format!("repo add keeping {source}")).ok();
    scratch.tool("helm", &format!("repo add passing {source} --pass-credentials")).ok();

    scratch.plimsoll("render r keeping/app").exits(2).stderr_has("--pass-credentials");
    renders(&scratch, "keeping/app --pass-credentials");
    renders(&scratch, "passing/app");
    renders(&scratch, &format!("app --repo {} --pass-credentials", index.url.replace("://", "://me:pw@")));
}

#[test]
fn the_query_of_a_repository_goes_with_its_charts_and_is_never_shown() {
    let scratch = Scratch::new();
    publish(&scratch, &["1.0.0"]);
    let directory = scratch.path("site");
    let site = Site::answering(move |request| {
        let file = request.path.strip_prefix("/a%2Fb/").and_then(|rest| rest.strip_suffix("?sig=hunter2/"));
        file.map_or((403, vec![], vec![]), |file| (200, vec![], std::fs::read(directory.join(file)).unwrap()))
    });
    let url = format!("{}/a%2Fb?sig=hunter2/", site.url);
    scratch.tool("helm", &format!("repo add saved {url}")).ok();
    renders(&scratch, "saved/app");
    let render = || scratch.plimsoll(&format!("render r app --version 1.0.0 --repo {url}"));
    render().ok();
    drop(site);
    render().ok().stderr_has("warning[unreachable-source]").never_says("hunter2");
}

#[test]
fn a_download_takes_the_proxy_that_helm_would() {
    let scratch = Scratch::new();
    let proxy = Site::answering(|_| (200, vec![], b"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}".into()));
    let render = |url: &str| scratch.plimsoll(&format!("render {url}/a.yaml")).env("http_proxy", &proxy.url);
    // Loopback too, should the proxy be missed; but not one of the addresses that Go never proxies.
    render("http://charts.localhost:1").ok();
    let local = Site::answering(|_| (404, vec![], vec![]));
    render(&local.url).exits(2);
    assert_eq!(proxy.asked(), ["http://charts.localhost:1/a.yaml"]);
}
