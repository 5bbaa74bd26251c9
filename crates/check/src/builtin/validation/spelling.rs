//! The forms of text that fields take, beyond the names in [`Naming`].

use std::net::{IpAddr, Ipv4Addr};

use plimsoll_core::object::Naming;

#[derive(Clone, Copy)]
pub struct Spelling {
    /// Goes on from "must be".
    pub expected: &'static str,
    pub accepts: fn(&str) -> bool,
}

pub const fn spelling(expected: &'static str, accepts: fn(&str) -> bool) -> Spelling {
    Spelling { expected, accepts }
}

pub const PORT_NAME: Spelling =
    spelling("a port's name: at most 15 lower-case letters, digits and single `-`, with at least one letter", |text| {
        let has_letter = text.contains(|c: char| c.is_ascii_lowercase());
        text.len() <= 15 && Naming::Label.accepts(text) && has_letter && !text.contains("--")
    });

pub const DATA_KEY: Spelling =
    spelling("at most 253 letters, digits, `-`, `_` and `.`, other than `.`, and with no `..` at the start", |text| {
        text.len() <= 253 && is_made_of(text, "-_.") && text != "." && !text.starts_with("..")
    });

pub const NO_PARENT_STEP: Spelling = spelling("a path without `..`", has_no_parent_step);

pub const RELATIVE_PATH: Spelling = spelling("a relative path without `..`", is_relative_path);

/// The kubelet keeps names that start with `..` for itself.
pub const FILE_IN_VOLUME: Spelling =
    spelling("a relative path without `..`", |text| is_relative_path(text) && !text.starts_with(".."));

pub const TRIMMED: Spelling = spelling("free of spaces at its ends", |text| text.trim() == text);

pub const IP: Spelling = spelling("an IP address such as 192.0.2.1", |text| ip(text).is_some());

pub const CIDR: Spelling = spelling("a network such as 192.0.2.0/24", |text| cidr(text).is_some());

pub const ROUTABLE_IP: Spelling =
    spelling("an IP address that is not unspecified, loopback or link-local", |text| match ip(text) {
        Some(IpAddr::V4(ip)) => {
            !(ip.is_unspecified() || ip.is_loopback() || ip.is_link_local() || ip.octets()[..3] == [224, 0, 0])
        }
        Some(IpAddr::V6(ip)) => {
            let is_local_multicast = ip.segments()[0] & 0xff0f == 0xff02;
            !(ip.is_unspecified() || ip.is_loopback() || ip.is_unicast_link_local() || is_local_multicast)
        }
        None => false,
    });

pub const DOMAIN_PATH: Spelling = spelling("a domain and a path, such as example.com/controller", |text| {
    text.split_once('/')
        .is_some_and(|(domain, path)| Naming::Subdomain.accepts(domain) && is_made_of(path, "/-._~%!$&'()*+,;=:"))
});

pub const DRIVER_NAME: Spelling = spelling("a DNS name of at most 63 characters", |text| {
    text.len() <= 63 && Naming::Subdomain.accepts(&text.to_ascii_lowercase())
});

pub const IDENTIFIER: Spelling = spelling("a name that CEL can use: letters, digits and `_`", |text| {
    is_made_of(text, "_") && !text.starts_with(|c: char| c.is_ascii_digit())
});

/// Whether the text has only letters, digits and `punctuation`, and is not empty.
pub fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn has_no_parent_step(text: &str) -> bool {
    text.split('/').all(|step| step != "..")
}

pub fn is_relative_path(text: &str) -> bool {
    !text.starts_with('/') && has_no_parent_step(text)
}

fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// The fields that came before strict validation take leading zeros.
pub fn ip(text: &str) -> Option<IpAddr> {
    if text.contains(':') {
        return text.parse().ok().map(|ip: IpAddr| ip.to_canonical());
    }
    let bytes: Vec<u8> = text.split('.').map(digits).collect::<Option<_>>()?;
    Some(Ipv4Addr::from(<[u8; 4]>::try_from(bytes).ok()?).into())
}

/// An address, and the length of its prefix.
pub fn cidr(text: &str) -> Option<(IpAddr, u32)> {
    let (address, prefix) = text.split_once('/')?;
    let most = if address.contains(':') { 128 } else { 32 };
    ip(address).zip(digits::<u32>(prefix).filter(|prefix| *prefix <= most))
}
