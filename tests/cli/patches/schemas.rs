//! `--schemas` with a package, and with `cluster`.

use plimsoll_test_support::Sandbox;
use plimsoll_test_support::widgets::{widget, widget_crd};

use super::write_chart;

fn with_a_bad_widget() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("crd.yaml", widget_crd("size: {type: integer}")).write("widget.yaml", widget("a", "size: big"));
    sandbox
}

#[test]
fn a_chart_lends_its_crds_even_if_they_are_off_by_default() {
    let sandbox = with_a_bad_widget();
    write_chart(&sandbox);
    sandbox.plimsoll("check widget.yaml --schemas chart").exits(2).stderr_has("[no-crds]");

    sandbox.write("chart/values.yaml", "{replicas: 1, port: 80, crds: {keep: false, enabled: false}}");
    let template = ["{{- if .Values.crds.enabled }}\n", &sandbox.read("crd.yaml"), "{{ end }}"].concat();
    sandbox.write("chart/templates/crd.yaml", template);
    sandbox.plimsoll("check widget.yaml --schemas chart").exits(1).stderr_has("[type]");
    sandbox.plimsoll("render widget.yaml --schemas chart").exits(2).stderr_has("[type]");
    sandbox.plimsoll("check widget.yaml --schemas builtin:nothing").exits(2).stderr_has("[package-not-found]");
}

#[test]
fn the_cluster_lends_its_crds_unless_a_directory_has_that_name() {
    let sandbox = with_a_bad_widget();
    sandbox.plimsoll("check widget.yaml --schemas cluster").ok().stderr_has("[no-schema]");
    sandbox.plimsoll("apply crd crd.yaml").ok();
    let writes = sandbox.writes(|| {
        sandbox.plimsoll("check widget.yaml --schemas cluster").exits(1).stderr_has("[type]");
        sandbox.plimsoll("render widget.yaml --schemas cluster").exits(2).stderr_has("[type]");
    });
    assert_eq!(writes, [""; 0]);
    sandbox.plimsoll("check widget.yaml --schemas cluster --context nowhere").exits(2).stderr_has("[kubeconfig]");
    sandbox.write("cluster/crd.yaml", widget_crd("size: {type: string}"));
    sandbox.plimsoll("check widget.yaml --schemas cluster --strict").ok();
}
