//! Kubeconfigs, impersonation, and servers that misbehave.

mod front;
mod helm_variables;
mod kubeconfig;
mod oidc;
mod plugins;
mod proxies;
mod server;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_test_support::http::Tls;
use plimsoll_test_support::{Fault, Proxy, Sandbox};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use serde_json::{Value, json};

use super::config_map;

fn sandbox() -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", config_map("a", ""));
    let kubeconfig = serde_json::from_slice(&std::fs::read(sandbox.kubeconfig()).unwrap()).unwrap();
    (sandbox, kubeconfig)
}

/// The kubeconfig with another user, and with more fields in its cluster.
fn with(kubeconfig: &Value, user: Value, cluster: Value) -> Value {
    let mut changed = kubeconfig.clone();
    changed["users"][0]["user"] = user;
    changed["clusters"][0]["cluster"].as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
    changed
}

/// Writes `user.crt` and `user.key`, which have every right.
fn sign_client_certificate(sandbox: &Sandbox) {
    let openssl = |line: &str| sandbox.run(std::path::Path::new("openssl"), line).ok();
    let plane = sandbox.plane.dir.display();
    openssl("req -newkey rsa:2048 -nodes -keyout user.key -out user.csr -subj /CN=user/O=system:masters");
    openssl(&format!("x509 -req -in user.csr -CA {plane}/client-ca.crt -CAkey {plane}/sa.key -out user.crt"));
}

#[test]
fn kubeconfigs_are_merged_and_a_missing_one_is_skipped() {
    let (sandbox, mut kubeconfig) = sandbox();
    let users = json!({"current-context": "", "users": kubeconfig["users"].take()});
    sandbox.write("users", users.to_string()).write("rest", kubeconfig.to_string());
    sandbox.plimsoll("diff app app.yaml").env("KUBECONFIG", "missing:users:rest").exits(1);
    sandbox.plimsoll("diff app app.yaml --kubeconfig missing").exits(2).stderr_has("missing");
    sandbox.plimsoll("diff app app.yaml --context admn").exits(2).stderr_has("`admin`");
}

#[test]
fn a_client_certificate_signed_by_plain_openssl_is_accepted() {
    let (sandbox, mut kubeconfig) = sandbox();
    sign_client_certificate(&sandbox);
    kubeconfig["users"][0]["user"] = json!({"client-certificate": "user.crt", "client-key": "user.key"});
    sandbox.write("config", kubeconfig.to_string()).plimsoll("diff app app.yaml --kubeconfig ./config").exits(1);
}

#[test]
fn a_key_that_is_not_the_certificates_is_refused() {
    let (sandbox, mut kubeconfig) = sandbox();
    let identity = || rcgen::generate_simple_self_signed(["user".into()]).unwrap();
    sandbox.write("user.crt", identity().cert.pem()).write("user.key", identity().signing_key.serialize_pem());
    kubeconfig["users"][0]["user"] = json!({"client-certificate": "user.crt", "client-key": "user.key"});
    sandbox.write("config", kubeconfig.to_string());
    sandbox.plimsoll("diff app app.yaml --kubeconfig ./config").exits(2).stderr_has("not that of its certificate");
}

#[test]
fn the_server_must_have_the_name_and_the_authority_that_the_kubeconfig_gives() {
    let (sandbox, kubeconfig) = sandbox();
    let diff_with = |key: &str, value: Value| {
        let mut changed = kubeconfig.clone();
        changed["clusters"][0]["cluster"][key] = value;
        sandbox.write("config", changed.to_string()).plimsoll("diff app app.yaml --kubeconfig ./config")
    };
    diff_with("tls-server-name", "kubernetes.default".into()).exits(1);
    diff_with("tls-server-name", "other.example.com".into()).exits(2).stderr_has("not valid for name");
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap().cert.pem();
    sandbox.write("stranger.crt", stranger);
    diff_with("certificate-authority", "stranger.crt".into()).exits(2).stderr_has("invalid peer certificate");
}

/// Runs a diff through a proxy that opens with `greet`, and returns what that gave for the first connection.
fn through_proxy(scheme: &str, greet: fn(&mut TcpStream) -> String) -> String {
    let (sandbox, mut kubeconfig) = sandbox();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    cluster["proxy-url"] = format!("{scheme}://me:p%40ss@{}", listener.local_addr().unwrap()).into();
    let server = cluster["server"].as_str().unwrap().replace("https://", "");
    let (sender, greetings) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            sender.send(greet(&mut client).replace(&server, "SERVER")).unwrap();
            let upstream = TcpStream::connect(&server).unwrap();
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    sandbox.write("config", kubeconfig.to_string()).plimsoll("diff app app.yaml --kubeconfig ./config").exits(1);
    greetings.try_recv().unwrap()
}

#[test]
fn an_http_proxy_is_tunnelled_through() {
    let head = through_proxy("http", |client| {
        let head = BufReader::new(&*client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = head.collect::<Vec<_>>().join("\n");
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        head
    });
    assert!(head.starts_with("CONNECT SERVER") && head.contains(&BASE64_STANDARD.encode("me:p@ss")), "{head}");
}

#[test]
fn a_socks_proxy_is_tunnelled_through() {
    let login = through_proxy("socks5", |client| {
        let mut exchange = |reply: &[u8]| {
            let mut message = [0; 600];
            let length = client.read(&mut message).unwrap();
            client.write_all(reply).unwrap();
            String::from_utf8_lossy(&message[..length]).into_owned()
        };
        // The replies choose a password, accept it, and report the connection made.
        let [_, login, _] = [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]].map(&mut exchange);
        login
    });
    assert_eq!(login, "\u{1}\u{2}me\u{4}p@ss");
}

#[test]
fn as_acts_with_another_users_rights() {
    let (sandbox, _) = sandbox();
    sandbox.plimsoll("diff app app.yaml --as nobody").exits(2).stderr_has("\"nobody\"");
}

#[test]
fn a_server_may_present_the_authority_itself() {
    let (sandbox, mut kubeconfig) = sandbox();
    let authority = |name: &str, expires: i32| {
        let (mut params, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        (params.is_ca, params.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(expires, 1, 1));
        let certificate = params.self_signed(&key).unwrap();
        (Tls::new(&certificate, &key), certificate.pem())
    };
    let mut diff = |(tls, trusted): (Tls, String)| {
        let proxy = Proxy::with_tls(&sandbox, tls);
        kubeconfig["clusters"][0]["cluster"] = json!({"server": proxy.url(), "certificate-authority": "ca.crt"});
        sandbox.write("ca.crt", trusted).write("config", kubeconfig.to_string());
        sandbox.plimsoll("diff app app.yaml --kubeconfig ./config").run()
    };
    diff(authority("127.0.0.1", 2999)).exits(1);

    let another = (authority("127.0.0.1", 2999).0, authority("127.0.0.1", 2999).1);
    for refused in [another, authority("elsewhere.example.com", 2999), authority("127.0.0.1", 2001)] {
        diff(refused).exits(2).stderr_has("invalid peer certificate");
    }
}

#[test]
fn passing_faults_are_retried() {
    let (sandbox, _) = sandbox();
    let count = AtomicUsize::new(0);
    let faults = [Fault::Reset, Fault::Status(429), Fault::Status(500), Fault::LostReply];
    let proxy = Proxy::start(&sandbox, move |request| {
        let is_ours =
            request.path.contains("configmaps") && request.method == "PATCH" && !request.path.contains("dryRun");
        is_ours.then(|| faults.get(count.fetch_add(1, Ordering::SeqCst)).copied()).flatten()
    });
    proxy.plimsoll("apply app app.yaml").ok();
    sandbox.plimsoll("diff app app.yaml").ok();
}

#[test]
fn a_slow_first_contact_that_breaks_is_retried() {
    let (sandbox, _) = sandbox();
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    let proxy = Proxy::start(&sandbox, move |request| {
        let is_first = seen.lock().unwrap().insert(request.path.clone());
        is_first.then(|| {
            std::thread::sleep(std::time::Duration::from_millis(300));
            Fault::Reset
        })
    });
    proxy.plimsoll("diff app app.yaml").exits(1);
}
