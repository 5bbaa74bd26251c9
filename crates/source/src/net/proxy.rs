//! `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, read as Go reads them, and so kubectl and Helm.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

/// The proxy that the environment names for `target`. It fits `reqwest::Proxy::custom`.
pub fn from_environment(target: &Url) -> Option<Url> {
    choose(target, |name| std::env::var(name).ok())
}

/// Loopback is never proxied, whatever `NO_PROXY` says.
pub fn is_loopback(target: &Url) -> bool {
    target.host_str() == Some("localhost") || address(target).is_some_and(|address| address.is_loopback())
}

fn choose(target: &Url, environment: impl Fn(&str) -> Option<String>) -> Option<Url> {
    let variable =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&environment).find(|value| !value.is_empty());
    let proxy = match target.scheme() {
        "https" => variable("HTTPS_PROXY")?,
        "http" => variable("HTTP_PROXY")?,
        _ => return None,
    };
    let exceptions = variable("NO_PROXY").unwrap_or_default();
    if is_loopback(target) || exceptions.split(',').any(|entry| covers(entry.trim(), target)) {
        return None;
    }
    // Go ignores a value that is no address.
    Url::parse(&proxy).ok().filter(Url::has_host).or_else(|| Url::parse(&format!("http://{proxy}")).ok())
}

/// Whether one entry of `NO_PROXY` exempts `target`.
fn covers(entry: &str, target: &Url) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(target).is_some_and(|address| network.contains(&address));
    }
    let (host, port) = split_port(entry);
    if !port.is_empty() && target.port_or_known_default().is_none_or(|actual| actual.to_string() != port) {
        return false;
    }
    if let Ok(listed) = host.parse::<IpAddr>() {
        return address(target) == Some(listed.to_canonical());
    }
    let subdomains_only = host.strip_prefix("*.").or(host.strip_prefix('.'));
    let (Ok(Host::Domain(domain)), Some(name)) = (Host::parse(subdomains_only.unwrap_or(host)), target.domain()) else {
        return false;
    };
    name.strip_suffix(&domain).is_some_and(|rest| rest.ends_with('.') || rest.is_empty() && subdomains_only.is_none())
}

/// An IPv6 address has a port only after brackets.
fn split_port(entry: &str) -> (&str, &str) {
    let bracketed = entry.strip_prefix('[').and_then(|rest| rest.split_once("]:"));
    bracketed.or(entry.split_once(':').filter(|(_, port)| !port.contains(':'))).unwrap_or((entry, ""))
}

fn address(target: &Url) -> Option<IpAddr> {
    match target.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn chosen(target: &str, variables: &[(&str, &str)]) -> Option<String> {
        let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, it)| (*it).to_owned());
        choose(&target.parse().unwrap(), environment).map(String::from)
    }

    fn is_exempt(target: &str, exceptions: &str) -> bool {
        chosen(target, &[("HTTPS_PROXY", "proxy:1"), ("NO_PROXY", exceptions)]).is_none()
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_upper_case_wins_unless_empty() {
        let proxy = |variables| chosen("https://a.test", variables);
        assert_eq!(proxy(&[("HTTPS_PROXY", "upper:1"), ("https_proxy", "lower:1")]).unwrap(), "http://upper:1/");
        assert_eq!(proxy(&[("HTTPS_PROXY", ""), ("https_proxy", "me:pw@lower:1")]).unwrap(), "http://me:pw@lower:1/");
        assert_eq!(proxy(&[("HTTPS_PROXY", "socks5://p:1")]).unwrap(), "socks5://p:1");
        assert_eq!(proxy(&[("HTTP_PROXY", "p:1"), ("ALL_PROXY", "p:1")]), None);
        assert_eq!(chosen("http://a.test", &[("HTTPS_PROXY", "p:1")]), None);
    }

    #[test]
    fn no_proxy_takes_names_addresses_networks_and_ports() {
        for (target, exceptions, expected) in [
            ("https://a.test", " b.test , A.TEST,", true),
            ("https://x.a.test", "a.test", true),
            ("https://xa.test", "a.test", false),
            ("https://a.test", ".a.test,*.a.test", false),
            ("https://x.a.test", "*.a.test", true),
            ("https://a.test", "a.test:443", true),
            ("https://a.test:6443", "a.test:443", false),
            ("https://a.test", "b.test,*", true),
            ("https://a.test", ",:443,.,https://a.test", false),
            ("https://bücher.test", "bücher.test", true),
            ("https://192.0.2.7", "192.0.2.1/24", true),
            ("https://192.0.2.7", "192.0.3.0/24,2.7,192.0.2.7:1", false),
            ("https://[2001:db8::1]", "2001:db8:0::1", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://[2001:db8::1]", "2001:db8::/32", true),
            ("https://localhost:1", "", true),
            ("https://127.0.0.2", "", true),
            ("https://api.localhost", "", false),
        ] {
            assert_eq!(is_exempt(target, exceptions), expected, "{target} with {exceptions}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_malformed_entry_does_not_affect_the_others(noise in r"[\[\]:./*, a1é]{0,12}") {
            let exceptions = format!("{noise},a.test,{noise}");
            prop_assert!(is_exempt("https://a.test", &exceptions));
        }
    }
}
