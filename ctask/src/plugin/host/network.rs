//! Decides which of a plugin's HTTP requests are made, and adds the secrets that it may not see.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::Call;
use super::api::host::Response;
use crate::http::{self, Headers, Request};
use crate::logging::OrLog;
use crate::plugin::manifest::{FROM_SETTING, Permission};
use crate::secrets;

const REQUEST_LIMIT: usize = 1000;
/// TRACE and CONNECT are left out, because one echoes a secret and the other leaves the origin.
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
/// These would reach another site at the same address, or have a secret echoed in pieces.
const HOSTS_HEADERS: [&str; 6] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "accept-encoding",
    "proxy-authorization",
];

#[derive(Clone, Default)]
pub enum Network {
    #[default]
    Open,
    /// Only GET is allowed, as in a dry run.
    ReadOnly,
    /// Nothing is sent, and these are the replies.
    Canned(Vec<CannedReply>),
}

/// The reply to requests whose address starts with `url`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CannedReply {
    url: String,
    method: Option<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: std::collections::BTreeMap<String, String>,
    /// Text is sent as it is, and anything else as JSON.
    #[serde(default)]
    body: Value,
}

/// A header's name, its value, and the part of that which is secret.
pub(super) struct Secret {
    name: String,
    value: String,
    token: String,
    variable: String,
}

/// Splits `Authorization: Bearer $TOKEN` into the name, the text before the variable, and that.
pub(super) fn parse_secret_header(header: &str) -> Option<(&str, &str, &str)> {
    let (name, value) = header.split_once(':')?;
    let (prefix, variable) = value.trim().split_once('$')?;
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let is_hosts = HOSTS_HEADERS.contains(&name.to_lowercase().as_str());
    (is_word(name) && is_word(variable) && !is_hosts).then_some((name, prefix, variable))
}

impl Call {
    pub(super) fn count_request(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.requests_made += 1;
        wasmtime::ensure!(
            self.requests_made <= REQUEST_LIMIT,
            "passed its limit of {REQUEST_LIMIT} requests"
        );
        self.charge(bytes)
    }

    pub(super) fn send(
        &mut self,
        method: String,
        url: &str,
        headers: Headers,
        body: Vec<u8>,
    ) -> Result<Response> {
        let request = Request {
            method: method.to_uppercase(),
            url: http::parse_url(url)?,
            headers,
            body,
        };
        ensure!(
            METHODS.contains(&request.method.as_str()),
            "the method must be one of {}",
            METHODS.join(", ")
        );
        for (name, _) in &request.headers {
            ensure!(
                !HOSTS_HEADERS.contains(&name.to_lowercase().as_str()),
                "a plugin cannot set the header {name}"
            );
        }
        self.admit(&request.url)?;
        match &self.input.network {
            Network::Open => {}
            Network::ReadOnly => ensure!(request.method == "GET", "a dry run allows only GET"),
            Network::Canned(replies) => {
                self.logs.push(format!(
                    "{} {} {}",
                    request.method,
                    request.url,
                    String::from_utf8_lossy(&request.body)
                ));
                return canned_response(replies, &request);
            }
        }
        // The plugin must be able to hold the response, and to parse it.
        let limit = self.limits.memory_mb << 17;
        let response = request.send(self.deadline, limit, |url| self.admit(url))?;
        let hide = |(name, value): (String, String)| {
            (
                name,
                String::from_utf8_lossy(&self.without_secrets(value.into())).into(),
            )
        };
        Ok(Response {
            status: response.status,
            headers: response.headers.into_iter().map(hide).collect(),
            body: self.without_secrets(response.body),
        })
    }

    /// Returns the secret headers for an address that the plugin may reach.
    fn admit(&self, url: &Url) -> Result<Headers> {
        let covers = |permission: &Permission| matches!(permission, Permission::Http(origin) if self.is_at(url, origin));
        if !self.permissions.iter().any(covers) {
            bail!(
                "needs the `http {}` permission, which it did not declare",
                http::origin(url)
            );
        }
        Ok(self
            .secrets_for(url)
            .into_iter()
            .map(|secret| (secret.name, secret.value))
            .collect())
    }

    fn is_at(&self, url: &Url, declared: &str) -> bool {
        let address = match declared.strip_prefix(FROM_SETTING) {
            Some(key) => self.settings.text(key),
            None => Some(declared.into()),
        };
        let allowed = address.and_then(|address| http::parse_url(&address).or_log());
        allowed.is_some_and(|allowed| allowed.origin() == url.origin())
    }

    /// Of several for one header, the first whose variable is set counts.
    pub(super) fn secrets_for(&self, url: &Url) -> Vec<Secret> {
        let mut found: Vec<_> = self
            .secrets()
            .filter(|(origin, _)| self.is_at(url, origin))
            .map(|(_, secret)| secret)
            .collect();
        found.dedup_by_key(|secret| secret.name.to_lowercase());
        found
    }

    fn secrets(&self) -> impl Iterator<Item = (&str, Secret)> {
        self.permissions.iter().filter_map(|permission| {
            let Permission::SecretHeader { origin, header } = permission else {
                return None;
            };
            let (name, prefix, variable) = parse_secret_header(header)?;
            let token = self.lookup_variable(variable)?.trim().to_string();
            let secret = Secret {
                name: name.into(),
                value: format!("{prefix}{token}"),
                token,
                variable: variable.into(),
            };
            (!secret.token.is_empty()).then_some((origin.as_str(), secret))
        })
    }

    /// Makes the plugin's own tokens count as secrets, which no pattern may be able to tell.
    pub(super) fn learn_tokens(&self) {
        secrets::learn(
            self.secrets()
                .map(|(_, secret)| (secret.variable, secret.token))
                .collect(),
        );
    }

    /// Some servers repeat a request's headers, as in an error.
    fn without_secrets(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (_, Secret { token, .. }) in self.secrets() {
            for start in Vec::from_iter(memchr::memmem::find_iter(&bytes, &token)) {
                bytes[start..start + token.len()].fill(b'*');
            }
        }
        secrets::known().mask(&mut bytes);
        bytes
    }
}

fn canned_response(replies: &[CannedReply], request: &Request) -> Result<Response> {
    let fits = |reply: &&CannedReply| {
        request.url.as_str().starts_with(&reply.url)
            && reply
                .method
                .as_ref()
                .is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
    };
    let reply = replies
        .iter()
        .find(fits)
        .with_context(|| format!("no canned reply is for {} {}", request.method, request.url))?;
    let body = match &reply.body {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        json => json.to_string(),
    };
    Ok(Response {
        status: reply.status.unwrap_or(200),
        headers: reply
            .headers
            .iter()
            .map(|(name, value)| (name.to_lowercase(), value.clone()))
            .collect(),
        body: body.into(),
    })
}
