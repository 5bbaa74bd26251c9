//! Charts that print the revision's number, or whether it is an upgrade.

use plimsoll_test_support::Sandbox;

use super::{config_maps, history, stored_values};

#[test]
fn the_revision_alone_is_no_change() {
    let sandbox = Sandbox::new();
    let template = config_maps(["schema-{{ .Release.Revision }}"], "{{ .Values.n }}")
        + &config_maps(["upgrade"], "{{ .Release.IsUpgrade }}")
        + &config_maps(["hook-{{ .Release.Revision }}, annotations: {helm.sh/hook: pre-delete}"], "{{ .Values.hook }}");
    sandbox.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write("c/templates/a.yaml", template);
    let is_unchanged = |values: &str| {
        sandbox.plimsoll(&format!("diff r ./c {values}")).ok();
        assert_eq!(sandbox.writes(|| sandbox.plimsoll(&format!("apply r ./c {values}")).ok()), [""; 0]);
    };
    sandbox.plimsoll("apply r ./c --set n=1").ok();
    is_unchanged("--set n=1");
    sandbox.plimsoll("diff r ./c --set n=1,hook=new").exits(1);

    sandbox.plimsoll("apply r ./c --set n=2").ok();
    assert_eq!(stored_values(&sandbox), ["schema-2=2", "upgrade=true"]);
    is_unchanged("--set n=2");

    sandbox.plimsoll("rollback r").ok();
    is_unchanged("--set n=1");
    assert_eq!(history(&sandbox), ["1 superseded", "2 superseded", "3 deployed"]);

    sandbox.delete("v1", "ConfigMap", "upgrade");
    sandbox.plimsoll("diff r ./c --set n=1").exits(1);
}
