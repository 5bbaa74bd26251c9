//! Files, archives, downloads and subcharts.

use std::fs::File;

use super::{CONFIG_MAP, chart, refused};

#[test]
fn files_and_packages() {
    let scratch = chart(CONFIG_MAP);
    let sparse = |name: &str, mebibytes: u64| File::create(scratch.path(name)).unwrap().set_len(mebibytes << 20);
    sparse("large.yaml", 2048).unwrap();
    refused(&scratch, "render large.yaml", "64 MiB");
    refused(&scratch, "render app -f /dev/zero", "64 MiB");
    sparse("app/a.bin", 60).and(sparse("app/b.bin", 60)).unwrap();
    refused(&scratch, "render app", "100 MiB");
}
