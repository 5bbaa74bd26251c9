//! Which revision a package is rendered for.

pub struct Situation {
    pub revision: u32,
    pub is_upgrade: bool,
}
