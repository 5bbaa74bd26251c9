//! Values from a sops file, once they are in a cluster.

use plimsoll_test_support::{Run, Sandbox, program};

use super::widget_crd;

pub(super) fn encrypt(sandbox: &Sandbox, password: &str) {
    let recipient = sandbox.tool("age-keygen", "-y key.txt").ok().stdout;
    sandbox.write("secret.yaml", format!("password: {password}\n"));
    sandbox.tool("sops", "--encrypt --in-place --age").args([recipient.trim(), "secret.yaml"]).ok();
}

pub(super) fn plimsoll(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.plimsoll(line).with_program(&program("sops")).env("SOPS_AGE_KEY_FILE", sandbox.path("key.txt"))
}

#[test]
fn a_password_in_a_custom_resource_is_masked_now_and_later() {
    let sandbox = Sandbox::new();
    sandbox.write("app/package.yaml", "apiVersion: plimsoll/v1\nname: app\nversion: 1.0.0\n");
    sandbox.write("app/values.yaml", "password: none\n");
    sandbox.write("app/crds/widgets.yaml", widget_crd("login: {type: string, pattern: '^[a-z:]+$'}"));
    let widget =
        "apiVersion: $GROUP/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  login: user:{{ values.password }}\n";
    sandbox.write("app/templates/widget.yaml.j2", widget).tool("age-keygen", "-o key.txt").ok();

    encrypt(&sandbox, "opensesame");
    plimsoll(&sandbox, "apply app app -f secret.yaml -o json").ok().never_says("sesame");
    assert_eq!(sandbox.get("$GROUP/v1", "Widget", "a")["spec"]["login"], "user:opensesame");

    encrypt(&sandbox, "openbarley");
    let diff = plimsoll(&sandbox, "diff app app -f secret.yaml").exits(1);
    diff.stdout_has("(after)").never_says("sesame").never_says("barley");

    encrypt(&sandbox, "Open_Wheat");
    let refusal = plimsoll(&sandbox, "apply app app -f secret.yaml").exits(2);
    refusal.stderr_has("secret.yaml:1").never_says("Wheat").never_says("sesame");

    // Only the record still knows that the field held a secret.
    sandbox.plimsoll("diff app app").exits(1).never_says("sesame");
    sandbox.plimsoll("delete app --dry-run").ok().stdout_has("delete Widget").never_says("sesame");
}
