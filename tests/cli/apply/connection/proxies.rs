//! The proxy variables. `src/net/proxy.rs` tests the grammar of `NO_PROXY`.

use serde_json::json;

use super::front::{Answer, Front, header};
use super::{sandbox, with};

#[test]
fn the_variables_choose_the_proxy_unless_the_kubeconfig_does() {
    let (sandbox, kubeconfig) = sandbox();
    let proxy = Front::start(&sandbox, None, |_| Some(Answer::new(403, "")));
    let address = proxy.url.trim_start_matches("http://");
    let is_proxied = |cluster, variables: &[(&str, &str)]| {
        sandbox.write("config", with(&kubeconfig, json!({"token": "$NS"}), cluster).to_string());
        let run = sandbox.plimsoll("list --kubeconfig config");
        let output = variables.iter().fold(run, |run, (name, value)| run.env(name, value)).run();
        let is_proxied = proxy.take_requests().iter().any(|request| request.method == "CONNECT");
        if is_proxied {
            output.exits(2).stderr_has(&format!("through the proxy {address}")).never_says("hunter2");
        } else {
            output.exits(0);
        }
        is_proxied
    };
    let named = || json!({"server": "https://api.localhost:1"});
    assert!(is_proxied(named(), &[("HTTPS_PROXY", &format!("me:hunter2@{address}")), ("NO_PROXY", "other.test,")]));
    assert!(is_proxied(named(), &[("HTTPS_PROXY", ""), ("https_proxy", &proxy.url), ("no_proxy", "api.localhost:2")]));
    assert!(is_proxied(json!({"proxy-url": proxy.url}), &[("NO_PROXY", "*")]));
    assert!(!is_proxied(json!({}), &[("HTTPS_PROXY", &proxy.url), ("NO_PROXY", "other.test,")]));
}

#[test]
fn plain_http_is_forwarded_and_carries_no_token() {
    let (sandbox, kubeconfig) = sandbox();
    let proxy = Front::start(&sandbox, None, |request| {
        request.path = request.path.replace("http://api.localhost:1", "");
        None
    });
    let config = with(&kubeconfig, json!({"token": "$NS"}), json!({"server": "http://api.localhost:1"}));
    let run = sandbox.write("config", config.to_string()).plimsoll("list --kubeconfig config");
    run.env("http_proxy", proxy.url.replace("//", "//me:pw@")).ok();
    let request = &proxy.take_requests()[0];
    assert!(request.path.starts_with("http://api.localhost:1/api/v1/"), "{}", request.path);
    assert_eq!(
        ["authorization", "proxy-authorization"].map(|name| header(request, name)),
        [None, Some("Basic bWU6cHc=")]
    );
}
