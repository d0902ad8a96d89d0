//! The proxy, which is a cell's only way to the network.

mod admission;
mod relay;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::wire;
use crate::config::HostRule;
use crate::isolation::{Errand, Need, Policy, Purpose};
use crate::logging::OrLog;
use admission::Rules;
use relay::Route;

const HEAD_LIMIT: u64 = 64 << 10;
const HEADER_LIMIT: usize = 200;
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const REFUSALS_NAMED: usize = 20;
/// These are about one connection, and are not passed on.
const HOP_HEADERS: [&str; 5] = [
    "connection",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
];

pub struct Proxy {
    rules: Rules,
    routes: Vec<Route>,
    /// The entries of `hosts` that would have allowed what was refused.
    refused: Mutex<BTreeSet<String>>,
}

/// A request without its body. The names of headers are in lower case.
struct Head {
    method: String,
    target: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
struct Refusal(String);

impl Proxy {
    pub fn new(policy: &Policy, errand: &Errand) -> Self {
        let mut hosts = policy.widening.hosts.clone();
        let mut routes = Vec::new();
        for need in &errand.needs {
            match need {
                Need::Host(rule) => hosts.push(rule.clone()),
                Need::Relay { upstream, keys } => routes.push(Route::new(upstream, keys, errand)),
                _ => {}
            }
        }
        Self {
            rules: Rules {
                hosts,
                allows_any_public: errand.purpose == Purpose::FreshSetUp,
            },
            routes,
            refused: Mutex::default(),
        }
    }

    /// Returns the listed ports of the host's loopback. Programs reach those with no proxy.
    pub fn loopback_ports(&self) -> Vec<u16> {
        let local = self
            .rules
            .hosts
            .iter()
            .filter(|rule| rule.address().is_some_and(|address| address.is_loopback()));
        local.filter_map(|rule| rule.port).collect()
    }

    pub fn serve_loopback(&self, client: &UnixStream, port: u16) -> Result<()> {
        ensure!(
            self.loopback_ports().contains(&port),
            "port {port} is not listed"
        );
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .or_else(|_| TcpStream::connect(("::1", port)))?;
        wire::join(client, &server);
        Ok(())
    }

    pub fn serve(&self, mut client: &UnixStream) -> Result<()> {
        let mut reader = BufReader::new(client);
        let head = Head::read(&mut reader)?;
        let server = match self.routes.iter().find(|route| route.covers(&head.target)) {
            Some(route) => route.pass_on(&head, &mut reader, client).map(|()| None),
            None => self.open(&head, client).map(Some),
        };
        match server {
            Ok(Some(mut server)) => {
                server.write_all(reader.buffer())?;
                wire::join(client, &server);
            }
            Ok(None) => {}
            Err(error) => {
                let status = if error.is::<Refusal>() {
                    "403 Forbidden"
                } else {
                    "502 Bad Gateway"
                };
                let body = format!("ctask: {error:#}\n");
                write!(
                    client,
                    "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                )?;
            }
        }
        Ok(())
    }

    /// Connects to the host that a request names, and does what the request's head asks.
    fn open(&self, head: &Head, mut client: &UnixStream) -> Result<TcpStream> {
        if head.method == "CONNECT" {
            let wanted = HostRule::parse(&head.target)?;
            let server = self.connect(&wanted.host, wanted.port.context("no port was named")?)?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            return Ok(server);
        }
        let url = url::Url::parse(&head.target)
            .or_log()
            .filter(|url| url.scheme() == "http")
            .context("this is a proxy")?;
        let mut server = self.connect(
            &HostRule::normal(url.host_str().unwrap_or_default()),
            url.port().unwrap_or(80),
        )?;
        let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let mut request = format!(
            "{} {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n",
            head.method
        );
        request.extend(
            head.end_to_end()
                .map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        server.write_all((request + "\r\n").as_bytes())?;
        Ok(server)
    }

    fn connect(&self, host: &str, port: u16) -> Result<TcpStream> {
        // A name is not even looked up unless it is allowed, since a lookup can carry data out.
        if !self.rules.allows_host(host, port) {
            return Err(self.refuse(host, port));
        }
        let addresses = (host, port).to_socket_addrs().map(Vec::from_iter);
        let is_refused = |address: &&SocketAddr| !self.rules.allows_address(**address);
        if let Some(address) = addresses.iter().flatten().find(is_refused) {
            return Err(self.refuse(&address.ip().to_string(), port));
        }
        let is_near = addresses
            .iter()
            .flatten()
            .any(|address| address.ip().is_loopback());
        if let Some(tunnel) = (!is_near)
            .then(|| through_users_proxy(host, port))
            .flatten()
        {
            return tunnel;
        }
        // These are the very addresses that were checked.
        let connect =
            |address: SocketAddr| TcpStream::connect_timeout(&address, CONNECT_PATIENCE).or_log();
        addresses
            .with_context(|| format!("cannot find {host}"))?
            .into_iter()
            .find_map(connect)
            .with_context(|| format!("cannot reach {host}"))
    }

    fn refuse(&self, host: &str, port: u16) -> anyhow::Error {
        let entry = admission::entry_for(host, port);
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if refused.len() < REFUSALS_NAMED {
            refused.insert(entry.clone());
        }
        Refusal(entry).into()
    }

    pub fn describe_refusals(&self) -> Option<String> {
        let refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        let quoted = Vec::from_iter(refused.iter().map(|entry| format!("\"{entry}\"")));
        let advice = "the network was refused; to allow it, put this under [sandbox]:";
        (!quoted.is_empty()).then(|| format!("{advice} hosts = [{}]", quoted.join(", ")))
    }
}

/// Returns `None` if the user has no proxy for this host.
fn through_users_proxy(host: &str, port: u16) -> Option<Result<TcpStream>> {
    let target = if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    };
    let uri = format!("https://{target}").parse().or_log()?;
    let proxy = ureq::Proxy::try_from_env().filter(|proxy| !proxy.is_no_proxy(&uri))?;
    let tunnel = || {
        ensure!(
            proxy.protocol() == ureq::ProxyProtocol::Http,
            "only an http:// proxy of yours can be used"
        );
        let mut server =
            TcpStream::connect((proxy.host(), proxy.port())).context("cannot reach your proxy")?;
        let login = proxy.username().map(|user| {
            let pair = format!("{user}:{}", proxy.password().unwrap_or_default());
            let pair = Vec::from_iter(percent_encoding::percent_decode_str(&pair));
            format!(
                "proxy-authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(pair)
            )
        });
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n{}\r\n",
            login.unwrap_or_default()
        );
        server.write_all(request.as_bytes())?;
        // It is read a byte at a time, so that nothing of the tunnel's is taken.
        let answer = read_head(&mut BufReader::with_capacity(1, &server))?;
        ensure!(
            answer.get(8..10) == Some(b" 2"),
            "your proxy refused {host}"
        );
        Ok(server)
    };
    Some(tunnel())
}

fn read_head(reader: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = reader.take(HEAD_LIMIT);
    while !bytes.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut bytes)? == 0 {
            bail!("the head was cut short");
        }
    }
    Ok(bytes)
}

impl Head {
    fn read(reader: &mut impl BufRead) -> Result<Self> {
        let bytes = read_head(reader)?;
        let mut headers = [httparse::EMPTY_HEADER; HEADER_LIMIT];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&bytes)?;
        let own = |header: &httparse::Header| {
            (
                header.name.to_lowercase(),
                String::from_utf8_lossy(header.value).into(),
            )
        };
        Ok(Self {
            method: request.method.context("there is no method")?.into(),
            target: request.path.context("there is no target")?.into(),
            headers: request.headers.iter().map(own).collect(),
        })
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(name, _)| name == wanted)?;
        Some(value)
    }

    fn end_to_end(&self) -> impl Iterator<Item = &(String, String)> {
        self.headers
            .iter()
            .filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} is not among the hosts under [sandbox]", self.0)
    }
}

impl std::error::Error for Refusal {}
