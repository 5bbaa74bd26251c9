//! The `oidc` provider. The API server knows no issuer, so a server before it accepts the tokens of ours.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use plimsoll_test_support::Sandbox;
use plimsoll_test_support::http::Tls;
use serde_json::{Value, json};

use super::front::{Answer, Front, header, remove_header};
use super::{sandbox, with};

const LIST: &str = "list --kubeconfig config";
const FAR_OFF: u64 = 4_000_000_000;

fn id_token(expires: u64) -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expires}).to_string()))
}

/// An issuer that takes each refresh token once, and an API server at the same address. Writes `config`.
fn start(takes_basic_login: bool, change: impl FnOnce(&Sandbox, &mut Value)) -> (Sandbox, Front) {
    let (sandbox, kubeconfig) = sandbox();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let generation = AtomicUsize::new(0);
    let front = Front::start(&sandbox, Some(Tls::new(&identity.cert, &identity.signing_key)), move |request| {
        let endpoint = format!("https://{}/token", header(request, "host").unwrap());
        let (login, form) = (header(request, "authorization"), String::from_utf8_lossy(&request.body).into_owned());
        let is_our_client = match takes_basic_login {
            true => login == Some(&format!("Basic {}", BASE64_STANDARD.encode("cli:s%26cret"))),
            false => login.is_none() && form.ends_with("&client_id=cli&client_secret=s%26cret"),
        };
        let grant = format!("grant_type=refresh_token&refresh_token=refresh-{}", generation.load(Ordering::SeqCst));
        Some(match request.path.as_str() {
            "/idp/.well-known/openid-configuration" => Answer::new(200, json!({"token_endpoint": endpoint})),
            "/token" if is_our_client && form.starts_with(&grant) => {
                let next = format!("refresh-{}", generation.fetch_add(1, Ordering::SeqCst) + 1);
                Answer::new(200, json!({"access_token": "a", "id_token": id_token(FAR_OFF), "refresh_token": next}))
            }
            "/token" => {
                let given = form.split(['&', '=']).nth(3).unwrap();
                Answer::new(400, json!({"error": "invalid_grant", "error_description": format!("{given} is spent")}))
            }
            _ if login == Some(&format!("Bearer {}", id_token(FAR_OFF))) => {
                remove_header(request, "authorization");
                return None;
            }
            _ => Answer::new(401, ""),
        })
    });
    let mut settings = json!({
        "idp-issuer-url": format!("{}/idp/", front.url), "idp-certificate-authority": "ca.crt",
        "client-id": "cli", "client-secret": "s&cret", "id-token": id_token(1), "refresh-token": "refresh-0",
    });
    change(sandbox.write("ca.crt", identity.cert.pem()), &mut settings);
    let user = json!({"auth-provider": {"name": "oidc", "config": settings}});
    let config = with(&kubeconfig, user, json!({"server": front.url, "certificate-authority": "ca.crt"}));
    sandbox.write("config", config.to_string());
    (sandbox, front)
}

fn refreshes(front: &Front) -> usize {
    front.take_requests().iter().filter(|request| request.path == "/token").count()
}

#[test]
fn an_expired_token_is_refreshed_once_and_saved_where_helm_finds_it() {
    let (sandbox, front) = start(true, |_, _| {});
    fs::rename(sandbox.path("config"), sandbox.path("real")).unwrap();
    fs::set_permissions(sandbox.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", sandbox.path("config")).unwrap();
    sandbox.write("first", "current-context: admin\n").plimsoll("list").env("KUBECONFIG", "first:config").ok();
    sandbox.plimsoll(LIST).ok();
    assert_eq!(refreshes(&front), 1);
    assert!(sandbox.path("config").is_symlink() && !sandbox.path("config.lock").exists());
    assert_eq!(fs::metadata(sandbox.path("real")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(sandbox.read("first"), "current-context: admin\n");

    let saved = sandbox.read("real");
    assert!(saved.contains(&sandbox.expand("$NS-tenant")), "{saved}");
    sandbox.write("real", saved.replace(&id_token(FAR_OFF), &id_token(1))).tool("helm", LIST).ok();
    assert_eq!(refreshes(&front), 1);
}

#[test]
fn the_secret_may_belong_in_the_form_and_the_authority_may_be_inline() {
    let (sandbox, _front) = start(false, |sandbox, settings| {
        settings["idp-certificate-authority"] = "missing".into();
        settings["idp-certificate-authority-data"] = BASE64_STANDARD.encode(sandbox.read("ca.crt")).into();
        settings["id-token"] = "".into();
    });
    sandbox.plimsoll(LIST).ok();
}

#[test]
fn a_locked_kubeconfig_is_left_alone_with_a_warning() {
    let (sandbox, _front) = start(true, |_, _| {});
    let before = sandbox.write("config.lock", "").read("config");
    sandbox.plimsoll(LIST).ok().stderr_has("the new OIDC tokens were not saved");
    assert!(sandbox.read("config") == before && sandbox.path("config.lock").exists());
}

#[test]
fn a_failed_refresh_says_why_and_shows_no_secret() {
    for (key, value, expected) in [
        ("refresh-token", "hunter2", "invalid_grant: *** is spent"),
        ("refresh-token", "", "no `refresh-token`"),
        ("id-token", "hunter2", "not a JWT"),
        ("idp-certificate-authority", "", "invalid peer certificate"),
        ("client-id", "", "lacks `client-id`"),
    ] {
        let (sandbox, _front) = start(true, |_, settings| settings[key] = value.into());
        sandbox.plimsoll(LIST).exits(2).stderr_has(expected).never_says("hunter2").never_says("s&cret");
    }
}
