//! YAML files and `--set`.

use super::{CONFIG_MAP, package, refused};

#[test]
fn yaml_nesting_and_aliases() {
    let scratch = package(CONFIG_MAP);
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    scratch.write("aliases.yaml", format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>()));
    scratch.write("deep.yaml", "[".repeat(100_000));
    for command in ["check", "render app -f"] {
        refused(&scratch, &format!("{command} aliases.yaml"), "aliases");
        refused(&scratch, &format!("{command} deep.yaml"), "120 deep");
    }
}

#[test]
fn set_flags() {
    let scratch = package(CONFIG_MAP);
    refused(&scratch, "render app --set a[4000000000]=1", "index");
    refused(&scratch, &format!("render app --set {}a=1", "a.".repeat(10_000)), "dots");
}
