//! Makes HTTP requests, through the user's proxy and with the system's certificates.

use std::io::Read;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use crate::logging::OrLog;
use crate::{event, text};

const REDIRECT_LIMIT: usize = 5;
const RETRY_LIMIT: usize = 3;
/// These are for the server that the caller named, and not for one that it redirects to.
const CREDENTIALS: [&str; 2] = ["authorization", "cookie"];

pub type Headers = Vec<(String, String)>;

pub struct Request {
    pub method: String,
    pub url: Url,
    pub headers: Headers,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Response {
    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.as_str())
    }
}

static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
    #[expect(
        deprecated,
        reason = "the other provider is a large C library, which every install from source would have to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("ctask/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
});

/// Parses an address. An error does not repeat it, because a webhook's address is a secret.
pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).context("the address is not a URL")?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "the address must start with https:// or http://"
    );
    Ok(url)
}

/// Sends a request as it is, and returns as soon as the answer begins. No redirect is followed.
#[cfg(target_os = "linux")]
pub fn stream(
    request: ureq::http::request::Builder,
    body: &[u8],
) -> Result<ureq::http::Response<ureq::Body>> {
    let response = match body {
        [] => AGENT.run(request.body(())?),
        _ => AGENT.run(request.body(body)?),
    };
    response.map_err(|error| anyhow!("cannot reach the API: {error}"))
}

pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self {
            method: "GET".into(),
            url,
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Sends the request and follows redirects. `admit` is asked before each step: it refuses the
    /// address, or returns the headers to add for it.
    pub fn send(
        mut self,
        deadline: Instant,
        limit: u64,
        admit: impl Fn(&Url) -> Result<Headers>,
    ) -> Result<Response> {
        for step in 0..=REDIRECT_LIMIT {
            let added = admit(&self.url).map_err(|error| {
                if step == 0 {
                    error
                } else {
                    error.context("it was redirected")
                }
            })?;
            let response = self
                .send_patiently(&added, deadline, limit)
                .with_context(|| format!("the request to {} failed", origin(&self.url)))?;
            // After any other redirect a POST becomes a GET, and its success would mean nothing.
            let is_followed = match response.status {
                307 | 308 => true,
                301..=303 => self.method == "GET",
                _ => false,
            };
            let Some(location) = response.header("location").filter(|_| is_followed) else {
                return Ok(response);
            };
            let next = parse_url(self.url.join(location)?.as_str())?;
            if next.origin() != self.url.origin() {
                self.headers
                    .retain(|(name, _)| !CREDENTIALS.contains(&name.to_lowercase().as_str()));
            }
            self.url = next;
        }
        bail!("it was redirected more than {REDIRECT_LIMIT} times")
    }

    /// Waits out a rate limit whose end the server states, if that is soon enough.
    fn send_patiently(&self, added: &Headers, deadline: Instant, limit: u64) -> Result<Response> {
        for _ in 0..RETRY_LIMIT {
            let response = self.send_once(added, deadline, limit)?;
            let seconds = response
                .header("retry-after")
                .and_then(|value| value.parse::<u16>().or_log());
            let pause = seconds
                .filter(|_| matches!(response.status, 403 | 429))
                .map(|seconds| Duration::from_secs(seconds.into()));
            match pause.filter(|pause| Instant::now() + *pause * 2 < deadline) {
                Some(pause) => event::with_progress("waiting for a rate limit to lift", || {
                    std::thread::sleep(pause)
                }),
                None => return Ok(response),
            }
        }
        self.send_once(added, deadline, limit)
    }

    fn send_once(&self, added: &Headers, deadline: Instant, limit: u64) -> Result<Response> {
        let is_replaced = |name: &str| {
            added
                .iter()
                .any(|(other, _)| other.eq_ignore_ascii_case(name))
        };
        let mut builder = ureq::http::Request::builder()
            .method(self.method.as_str())
            .uri(self.url.as_str());
        for (name, value) in self
            .headers
            .iter()
            .filter(|(name, _)| !is_replaced(name))
            .chain(added)
        {
            builder = builder.header(name, value);
        }
        let time_left = Some(deadline.saturating_duration_since(Instant::now()));
        let response = if self.body.is_empty() {
            AGENT.run(
                AGENT
                    .configure_request(builder.body(())?)
                    .timeout_global(time_left)
                    .build(),
            )
        } else {
            AGENT.run(
                AGENT
                    .configure_request(builder.body(&self.body[..])?)
                    .timeout_global(time_left)
                    .build(),
            )
        };
        let (parts, body) = response.map_err(|error| anyhow!("{error}"))?.into_parts();
        // The limit is applied after decompression.
        let mut bytes = Vec::new();
        body.into_reader().take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= limit,
            "the response is over {}",
            text::size(limit)
        );
        let headers = parts.headers.iter().map(|(name, value)| {
            (
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into(),
            )
        });
        Ok(Response {
            status: parts.status.as_u16(),
            headers: headers.collect(),
            body: bytes,
        })
    }
}
