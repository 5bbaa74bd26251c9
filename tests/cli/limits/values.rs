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
    refused(&scratch, "render app --set a[65537]=1", "65536");
    refused(&scratch, &format!("render app --set {}a=1", "a.".repeat(31)), "30 dots");
    refused(&scratch, &format!("render app --set a{}=1", "[0]".repeat(10_000)), "64 parts");
    let sparse = Vec::from_iter((0..20).map(|list| format!("l{list}[65536]=x"))).join(",");
    refused(&scratch, &format!("render app --set {sparse}"), "1000000 list items");
}

#[test]
fn bytes_that_aliases_copy() {
    let scratch = package(CONFIG_MAP);
    scratch.write("copies.yaml", format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(70)));
    refused(&scratch, "render app -f copies.yaml", "64 MiB");
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow for a debug build; run cargo test-limits")]
fn too_many_yaml_values() {
    let scratch = package(CONFIG_MAP);
    scratch.write("many.yaml", format!("a:\n{}", "- 1\n".repeat(4_000_001)));
    refused(&scratch, "render app -f many.yaml", "4000000 values");
}
