//! Of several API servers, one may go on using a CRD's old schema after the others have dropped it.
//!
//! The one real server plays both parts: the proxy gives it the old CRD back for the requests that a test picks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use plimsoll_test_support::Proxy;
use plimsoll_test_support::proxy::Request;

use super::*;

fn schema(policy: &str, tier: Value) -> Value {
    crd(&[("v1", json!({"policy": {"type": "string", "default": policy}, "tier": tier}))])
}

/// Changes one default and removes another, and creates a Widget. Returns its spec, its writes, and what was said.
fn upgrade(lags: impl Fn(&Request) -> bool + Send + Sync + 'static) -> (Value, usize, String) {
    let sandbox = Sandbox::new();
    let old = schema("Delete", json!({"type": "string", "default": "old"}));
    let new = schema("Retain", json!({"type": "string"}));
    install(&sandbox, std::slice::from_ref(&old));
    sandbox.write("app.yaml", manifests(&[new.clone(), widget("v1", "w", json!({}))]));

    let (plane, is_lagging) = (sandbox.plane.clone(), Mutex::new(false));
    let definition = sandbox.url("apiextensions.k8s.io/v1", "CustomResourceDefinition", CRD).unwrap();
    let probe = sandbox.expand("/apis/$GROUP/v1/namespaces/$NS/widgets/probe?dryRun=All&fieldManager=probe");
    let blank = sandbox.expand(&widget("v1", "probe", json!({})).to_string());
    let proxy = Proxy::start(&sandbox, move |request| {
        let wanted = request.path.contains("/widgets/w").then(|| request.method == "PATCH" && lags(request))?;
        if std::mem::replace(&mut *is_lagging.lock().unwrap(), wanted) != wanted {
            let (crd, policy) = if wanted { (&old, "Delete") } else { (&new, "Retain") };
            let versions = json!({"spec": {"versions": crd["spec"]["versions"]}});
            plane.send("PATCH", &definition, "application/merge-patch+json", versions);
            let defaulted = || plane.send("PATCH", &probe, "application/apply-patch+yaml", &blank).1;
            eventually("the server has switched", || defaulted()["spec"]["policy"] == policy);
        }
        None
    });
    let mut said = String::new();
    let writes = sandbox.writes(|| said = proxy.plimsoll("apply app app.yaml").ok().stderr);
    // A read never lags, so this one leaves the new CRD in place.
    sandbox.plane.client.get(proxy.url() + &sandbox.url("$GROUP/v1", "Widget", "w").unwrap()).send().unwrap();
    sandbox.plimsoll("diff app app.yaml").ok();

    let stored = sandbox.get("$GROUP/v1", "Widget", "w");
    assert!(
        !stored["metadata"]["managedFields"].to_string().contains("policy"),
        "a default must be nobody's: {stored}"
    );
    (stored["spec"].clone(), writes.iter().filter(|write| *write == "patch widgets w").count(), said)
}

#[test]
fn a_dry_run_that_shows_an_old_default_holds_the_write_back() {
    let requests = AtomicUsize::new(0);
    let (spec, writes, _) = upgrade(move |_| requests.fetch_add(1, Ordering::SeqCst) < 2);
    assert_eq!((spec, writes), (json!({"policy": "Retain"}), 1));
}

#[test]
fn an_old_default_that_was_stored_all_the_same_is_put_right() {
    let done = AtomicBool::new(false);
    let (spec, writes, _) = upgrade(move |request| request.is_write() && !done.swap(true, Ordering::SeqCst));
    assert_eq!(spec, json!({"policy": "Retain"}));
    assert!(writes > 1);
}

#[test]
fn a_server_that_never_catches_up_gets_the_new_default_spelt_out() {
    let (spec, _, said) = upgrade(|_| true);
    assert_eq!(spec, json!({"policy": "Retain", "tier": "old"}));
    assert!(said.contains("spec.tier has the default of the earlier CRD"), "{said}");
}
