//! Decides which hosts and addresses may be reached.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::config::HostRule;

const WEB_PORTS: [u16; 2] = [80, 443];

pub struct Rules {
    pub hosts: Vec<HostRule>,
    pub allows_any_public: bool,
}

impl Rules {
    pub fn allows_host(&self, host: &str, port: u16) -> bool {
        let names_it = |rule: &HostRule| match rule.host.strip_prefix('*') {
            Some(ending) => host.ends_with(ending),
            None => {
                rule.host == host || host.parse().is_ok_and(|address| has_address(rule, address))
            }
        };
        self.allows_any_public
            || self
                .hosts
                .iter()
                .any(|rule| has_port(rule, port) && names_it(rule))
    }

    /// An allowed name may lead anywhere, so an address that is not public must be listed itself.
    pub fn allows_address(&self, address: SocketAddr) -> bool {
        let names_it =
            |rule: &HostRule| has_port(rule, address.port()) && has_address(rule, address.ip());
        is_public(address.ip()) || self.hosts.iter().any(names_it)
    }
}

/// Returns the entry of `hosts` that allows a connection.
pub fn entry_for(host: &str, port: u16) -> String {
    match (WEB_PORTS.contains(&port), host.contains(':')) {
        (true, _) => host.into(),
        (false, true) => format!("[{host}]:{port}"),
        (false, false) => format!("{host}:{port}"),
    }
}

fn has_port(rule: &HostRule, port: u16) -> bool {
    rule.port
        .map_or(WEB_PORTS.contains(&port), |own| own == port)
}

fn has_address(rule: &HostRule, address: IpAddr) -> bool {
    let is_local = address == Ipv4Addr::LOCALHOST || address == std::net::Ipv6Addr::LOCALHOST;
    rule.address() == Some(address) || rule.host == "localhost" && is_local
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..=19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // These carry an IPv4 address, for a gateway to go on to.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(hosts: &[&str]) -> Rules {
        let hosts = hosts
            .iter()
            .map(|host| HostRule::parse(host).unwrap())
            .collect();
        Rules {
            hosts,
            allows_any_public: false,
        }
    }

    #[test]
    fn a_name_covers_only_itself_and_the_ports_of_the_web() {
        let rules = rules(&["example.com", "*.example.org", "example.net:22"]);
        for (host, port) in [
            ("example.com", 443),
            ("a.b.example.org", 80),
            ("example.net", 22),
        ] {
            assert!(rules.allows_host(host, port), "{host}");
        }
        for (host, port) in [
            ("a.example.com", 443),
            ("example.com", 22),
            ("badexample.org", 443),
            ("example.net", 443),
        ] {
            assert!(!rules.allows_host(host, port), "{host}");
        }
    }

    #[test]
    fn an_address_that_is_not_public_must_be_listed() {
        let rules = rules(&["*", "10.1.2.3", "localhost:5432"]);
        let allows = |address: &str| rules.allows_address(address.parse().unwrap());
        for address in [
            "203.0.113.1:443",
            "[2001:db8::1]:443",
            "10.1.2.3:80",
            "[::1]:5432",
        ] {
            assert!(allows(address), "{address}");
        }
        for host in "0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.4 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 255.255.255.255 \
            [::] [::1] [::ffff:10.0.0.1] [fd00::1] [fe80::1] [64:ff9b::a00:1] [2002:7f00:1::]".split_whitespace() {
            assert!(!allows(&format!("{host}:80")), "{host}");
        }
    }
}
