//! IP addresses and networks. Leading zeros, zones and IPv4 addresses mapped into IPv6 are refused.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Arguments, Row, not_a, ok};
use crate::Failure;
use crate::cost::CostFormula::{CoversAddress, CoversNetwork, Read, ReadTwice, Unit};
use crate::value::{CelValue, EvalResult};

pub const ADDRESSES: &[Row] = &[
    Row("isIP(string) bool", Read, |a| ok(parse_address(a.text(0)?).is_ok())),
    Row("ip(string) IP", Read, |a| parse_address(a.text(0)?).map(CelValue::Ip)),
    Row("ip.isCanonical(string) bool", ReadTwice, |a| ok(parse_address(a.text(0)?)?.to_string() == a.text(0)?)),
    Row("string(IP) string", Unit, |a| ok(a.ip(0)?.to_string())),
    Row("IP:family() int", Unit, |a| ok(if a.ip(0)?.is_ipv4() { 4 } else { 6 })),
    Row("IP:isUnspecified() bool", Unit, |a| ok(a.ip(0)?.is_unspecified())),
    Row("IP:isLoopback() bool", Unit, |a| ok(a.ip(0)?.is_loopback())),
    Row("IP:isLinkLocalUnicast() bool", Unit, |a| ok(is_link_local(a.ip(0)?))),
    Row("IP:isLinkLocalMulticast() bool", Unit, |a| match a.ip(0)? {
        IpAddr::V4(address) => ok(address.octets().starts_with(&[224, 0, 0])),
        IpAddr::V6(address) => ok(address.segments()[0] & 0xff0f == 0xff02),
    }),
    Row("IP:isGlobalUnicast() bool", Unit, |a| {
        let address = a.ip(0)?;
        let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
        ok(!is_special && !is_link_local(address) && *address != Ipv4Addr::BROADCAST)
    }),
];

pub const NETWORKS: &[Row] = &[
    Row("isCIDR(string) bool", Read, |a| ok(Cidr::parse(a.text(0)?).is_ok())),
    Row("cidr(string) CIDR", Read, |a| Cidr::parse(a.text(0)?).map(CelValue::Cidr)),
    Row("string(CIDR) string", Unit, |a| ok(format!("{}/{}", a.cidr(0)?.address, a.cidr(0)?.prefix_length))),
    Row("CIDR:ip() IP", Unit, |a| Ok(CelValue::Ip(a.cidr(0)?.address))),
    Row("CIDR:prefixLength() int", Unit, |a| ok(i64::from(a.cidr(0)?.prefix_length))),
    Row("CIDR:masked() CIDR", Unit, |a| Ok(CelValue::Cidr(a.cidr(0)?.masked()))),
    Row("CIDR:containsIP(IP) bool", CoversAddress, |a| ok(a.cidr(0)?.contains(*a.ip(1)?))),
    Row("CIDR:containsIP(string) bool", CoversAddress, |a| ok(a.cidr(0)?.contains(parse_address(a.text(1)?)?))),
    Row("CIDR:containsCIDR(CIDR) bool", CoversNetwork, |a| covers(a, *a.cidr(1)?)),
    Row("CIDR:containsCIDR(string) bool", CoversNetwork, |a| covers(a, Cidr::parse(a.text(1)?)?)),
];

fn parse_address(text: &str) -> Result<IpAddr, Failure> {
    text.parse()
        .ok()
        .filter(|address: &IpAddr| address.to_canonical() == *address)
        .ok_or_else(|| not_a("an IP address"))
}

/// Before 1.32.4 the server also wants the two networks to start at the same address. A bare 1.32 means its latest
/// patch.
fn covers<'a>(a: &Arguments<'a, '_>, inner: Cidr) -> EvalResult<'a> {
    let outer = a.cidr(0)?;
    let inside = match (a.server.minor, a.server.patch) {
        (..32, _) | (32, 1..4) => outer.masked().address == inner.address,
        _ => outer.contains(inner.address),
    };
    ok(inside && outer.prefix_length <= inner.prefix_length)
}

fn is_link_local(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// The address may have bits set beyond the prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cidr {
    address: IpAddr,
    pub prefix_length: u32,
}

impl Cidr {
    fn parse(text: &str) -> Result<Self, Failure> {
        let parsed = text.split_once('/').and_then(|(address, digits)| {
            let (address, prefix_length) = (parse_address(address).ok()?, digits.parse::<u32>().ok()?);
            let fits = prefix_length <= if address.is_ipv4() { 32 } else { 128 };
            (fits && prefix_length.to_string() == digits).then_some(Self { address, prefix_length })
        });
        parsed.ok_or_else(|| not_a("a network such as 192.0.2.0/24"))
    }

    fn masked(self) -> Self {
        let mask = !u128::MAX.unbounded_shr(self.prefix_length);
        let address = match self.address {
            IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits() & (mask >> 96) as u32).into(),
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & mask).into(),
        };
        Self { address, ..self }
    }

    fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }
}
