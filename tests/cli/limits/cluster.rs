//! Answers of the API server that never end.

use plimsoll_test_support::widgets::{crd, widget, widget_crd};
use plimsoll_test_support::{Fault, Proxy, Sandbox};
use serde_json::json;

use super::{CONFIG_MAP, capped};

#[test]
fn an_endless_answer_is_cut_off() {
    let sandbox = Sandbox::new();
    let widgets = String::from_iter((0..40).map(|n| widget(&format!("w{n}"), "")));
    sandbox.write("app.yaml", widget_crd("a: {type: string}") + &widgets);
    sandbox.write("narrower.yaml", format!("{}\n---\n{CONFIG_MAP}", crd(&[("v1", json!({}))])));
    let flooding = |part: &'static str, line: &str| {
        let proxy = Proxy::start(&sandbox, move |request| request.path.contains(part).then_some(Fault::Flood));
        capped(&sandbox, line).env("KUBECONFIG", proxy.kubeconfig()).run()
    };
    flooding("nothing", "apply app app.yaml").exits(0);
    flooding("/version", "diff app app.yaml").exits(2).stderr_has("error[limit]").stderr_has("8 MiB");
    flooding("/widgets?", "diff app narrower.yaml").exits(2).stderr_has("objects-unlistable").stderr_has("128 MiB");

    // Where a page is too large, a shorter one is asked for, or each object by name and many at once.
    flooding("/widgets?limit=100", "diff app narrower.yaml").exits(1);
    flooding("/widgets?", "diff app app.yaml").exits(0);
    flooding("/widgets", "diff app app.yaml").exits(2).stderr_has("error[limit]");
}
