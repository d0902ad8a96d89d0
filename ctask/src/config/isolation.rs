//! The settings that say whether programs are isolated, and what else they may reach.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use toml::Value;

use super::expand_home;
use super::file::SettingsFile;
use crate::logging::OrLog;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Backend {
    Sandbox,
    Container,
}

impl Backend {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The `[sandbox]` table.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Widening {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// A name that ends with `*` stands for all that start so.
    pub variables: Vec<String>,
    pub hosts: Vec<HostRule>,
}

/// A host that may be reached.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct HostRule {
    /// A name, an address, `*.` and a domain, or `*` for any public host.
    pub host: String,
    /// With no port, those of HTTP and HTTPS are meant.
    pub port: Option<u16>,
}

impl Widening {
    /// Adds the file's table. Any mistake is an error, since it would otherwise show only as a
    /// failure in the night.
    pub(super) fn add(&mut self, file: &mut SettingsFile) -> Result<()> {
        for (key, value) in file.take_table("sandbox")? {
            let added = self.add_key(&key.to_lowercase(), value);
            added.with_context(|| format!("{}: {key} under [sandbox]", file.path.display()))?;
        }
        Ok(())
    }

    pub fn extend(&mut self, other: &Self) {
        fn add<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
            let new = Vec::from_iter(more.iter().filter(|item| !list.contains(item)).cloned());
            list.extend(new);
        }
        add(&mut self.read, &other.read);
        add(&mut self.write, &other.write);
        add(&mut self.variables, &other.variables);
        add(&mut self.hosts, &other.hosts);
    }

    fn add_key(&mut self, key: &str, value: Value) -> Result<()> {
        let items: Vec<String> = match value {
            Value::String(one) => vec![one],
            list => list
                .try_into()
                .or_log()
                .context("it must be a list of text in quotes")?,
        };
        for item in items.iter().map(|item| item.trim()) {
            match key {
                "read" => self.read.push(parse_path(item)?),
                "write" => self.write.push(parse_path(item)?),
                "variables" => self.variables.push(item.trim_start_matches('$').into()),
                "hosts" => self.hosts.push(HostRule::parse(item)?),
                _ => bail!("the table takes read, write, variables and hosts"),
            }
        }
        Ok(())
    }
}

fn parse_path(text: &str) -> Result<PathBuf> {
    let path = expand_home(text.as_ref());
    ensure!(path.has_root(), "\"{text}\" must start with / or ~");
    Ok(path.components().collect())
}

impl HostRule {
    /// Takes a host with any port, or a URL as it is copied from a browser.
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let bracketed = rest
            .parse::<std::net::Ipv6Addr>()
            .or_log()
            .map(|address| format!("[{address}]"));
        // This scheme has no usual port, which the library would drop.
        let url =
            url::Url::parse(&format!("any://{}", bracketed.as_deref().unwrap_or(rest))).or_log();
        let parts = url
            .as_ref()
            .and_then(|url| Some((url.host_str()?, url.port())));
        let is_plain = |(host, _): &(&str, _)| {
            let name = host.strip_prefix("*.").unwrap_or(host);
            let is_usual = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
            *host == "*" || !name.is_empty() && name.chars().all(is_usual)
        };
        let is_web = ["", "http", "https"].contains(&scheme.to_lowercase().as_str());
        let (host, port) = parts
            .filter(is_plain)
            .filter(|(_, port)| is_web || port.is_some())
            .with_context(|| {
                format!("\"{text}\" is not like example.com, *.example.com or localhost:5432")
            })?;
        Ok(Self {
            host: Self::normal(host),
            port,
        })
    }

    pub fn normal(host: &str) -> String {
        host.trim_matches(['[', ']'])
            .trim_end_matches('.')
            .to_lowercase()
    }

    /// Returns the address, if the rule names one.
    #[cfg(target_os = "linux")]
    pub fn address(&self) -> Option<std::net::IpAddr> {
        let local = (self.host == "localhost").then_some(std::net::Ipv4Addr::LOCALHOST.into());
        local.or_else(|| self.host.parse().or_log())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn hosts_are_read_as_people_write_them() {
        for (text, host, port) in [
            ("Example.COM.", "example.com", None),
            ("https://example.com/simple/", "example.com", None),
            ("*.example.com:80", "*.example.com", Some(80)),
            ("::1", "::1", None),
            ("[::1]:5432", "::1", Some(5432)),
        ] {
            let rule = HostRule::parse(text).unwrap();
            assert_eq!((rule.host.as_str(), rule.port), (host, port));
        }
        for text in ["", "a b", "a*.com", "*.", "a:x", "a,b", "ssh://a"] {
            assert!(HostRule::parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn only_a_star_alone_means_every_host(text in r"[a*.:/@\[\]0-9 ]{0,10}") {
            if let Ok(rule) = HostRule::parse(&text) {
                prop_assert!(rule.host == "*" || !rule.host.trim_start_matches("*.").contains('*'));
            }
        }
    }
}
