//! Who is running plimsoll, and whether a process that held a lock is known to be gone.

use std::path::Path;
use std::{env, fs};

/// `user@host`, as far as either is known.
pub fn person() -> String {
    // In CI, the variable often names a person where the account is only `root`.
    let user = env::var("USER").ok().or_else(|| whoami::username().ok());
    Vec::from_iter([user, whoami::hostname().ok()].into_iter().flatten()).join("@")
}

/// Names this process so that [`has_ended`] can look for it. Only Linux gives the means.
pub fn process() -> Option<String> {
    Some(format!("{} {}", process_table()?, fs::read_link("/proc/self").ok()?.display()))
}

/// Whether `process` ran where we would see it, and is there no longer. In doubt, it has not ended.
pub fn has_ended(process: &str) -> bool {
    let Some((table, id)) = process.rsplit_once(' ') else { return false };
    let is_absent = |id: u32| Path::new("/proc").join(id.to_string()).try_exists().is_ok_and(|exists| !exists);
    process_table().as_deref() == Some(table) && id.parse().is_ok_and(is_absent)
}

/// Equal for two processes that see each other in `/proc`: one boot of one machine, one container, one user.
fn process_table() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let container = fs::read_link("/proc/self/ns/pid").ok()?;
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let user = status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().next()?;
    Some(format!("{} {} {} {user}", whoami::hostname().ok()?, boot.trim(), container.display()))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_is_known_to_have_ended() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let ended = format!("{} {}", process_table().unwrap(), child.id());
        assert!(has_ended(&ended));
        assert!(!has_ended(&format!("elsewhere{ended}")));
        assert!(!has_ended(&process().unwrap()));
    }
}
