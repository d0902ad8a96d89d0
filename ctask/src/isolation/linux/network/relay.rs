//! Passes an agent's requests on to its model's API, with the real key in the placeholder's place.

use std::io::{BufRead, Read, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow, ensure};

use super::Head;
use crate::http;
use crate::isolation::Errand;
use crate::isolation::needs::relay_path;
use crate::isolation::system::environment::{key, placeholder};
use crate::logging::OrLog;

/// This is several times what the APIs themselves take.
const BODY_LIMIT: u64 = 256 << 20;
/// A key goes only in these. An API might echo any other header, or the body.
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
/// These describe how a body travels, which differs on the two sides.
const FRAMING: [&str; 5] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "transfer-encoding",
];

pub struct Route {
    path: String,
    upstream: String,
    /// Each placeholder, and its key.
    keys: Vec<(String, String)>,
}

impl Route {
    pub fn new(upstream: &str, names: &[String], errand: &Errand) -> Self {
        let pair = |name: &String| Some((placeholder(name), key(errand, name)?));
        Self {
            path: relay_path(upstream),
            upstream: upstream.trim_end_matches('/').into(),
            keys: names.iter().filter_map(pair).collect(),
        }
    }

    pub fn covers(&self, target: &str) -> bool {
        let rest = target.strip_prefix(&self.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
    }

    /// An error means that nothing has been answered yet.
    pub fn pass_on(
        &self,
        head: &Head,
        body: &mut impl BufRead,
        mut client: &UnixStream,
    ) -> Result<()> {
        if head.header("upgrade").is_some() {
            // An agent that tries a WebSocket goes back to plain requests on this answer.
            return Ok(client.write_all(
                b"HTTP/1.1 426 Upgrade Required\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
            )?);
        }
        let upstream = http::parse_url(&self.upstream)?;
        let url = http::parse_url(&format!(
            "{}{}",
            self.upstream,
            &head.target[self.path.len()..]
        ))?;
        let is_below = url.origin() == upstream.origin()
            && std::path::Path::new(url.path()).starts_with(upstream.path());
        ensure!(
            is_below && !["TRACE", "CONNECT"].contains(&head.method.as_str()),
            "that is no request for the API"
        );

        let mut request = ureq::http::Request::builder()
            .method(head.method.as_str())
            .uri(url.as_str());
        for (name, value) in head
            .end_to_end()
            .filter(|(name, _)| !FRAMING.contains(&name.as_str()))
        {
            request = request.header(name, self.with_key(name, value));
        }
        if head.header("expect").is_some() {
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let body = read_body(head, body)?;
        let response = http::stream(request.header("accept-encoding", "identity"), &body)?;
        // If the answer breaks off, its last chunk is missing, and so the agent can tell.
        answer(response, head.method != "HEAD", client).or_log();
        Ok(())
    }

    fn with_key(&self, name: &str, value: &str) -> String {
        let (scheme, token) = value.split_at(value.rfind(' ').map_or(0, |space| space + 1));
        let is_usual = KEY_HEADERS.contains(&name)
            && ["", "bearer "].contains(&scheme.to_lowercase().as_str());
        match self
            .keys
            .iter()
            .find(|(placeholder, _)| is_usual && placeholder == token)
        {
            Some((_, key)) => format!("{scheme}{key}"),
            None => value.into(),
        }
    }
}

fn read_body(head: &Head, reader: &mut impl BufRead) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    let mut reader = reader.take(BODY_LIMIT);
    if head.header("transfer-encoding").is_none() {
        let length = head.header("content-length").unwrap_or("0").parse()?;
        let count = reader.take(length).read_to_end(&mut body)?;
        ensure!(
            count as u64 == length,
            "the request is too large, or was cut short"
        );
        return Ok(body);
    }
    loop {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        let size = httparse::parse_chunk_size(&line).map_err(|error| anyhow!("{error}"))?;
        let (_, size) = size
            .is_complete()
            .then(|| size.unwrap())
            .context("the request is too large, or was cut short")?;
        reader.by_ref().take(size).read_to_end(&mut body)?;
        reader.skip_until(b'\n')?;
        if size == 0 {
            return Ok(body);
        }
    }
}

fn answer(
    response: ureq::http::Response<ureq::Body>,
    wants_body: bool,
    mut client: &UnixStream,
) -> Result<()> {
    let (parts, body) = response.into_parts();
    let has_body = wants_body && ![204, 304].contains(&parts.status.as_u16());
    let mut head = format!("HTTP/1.1 {}\r\nconnection: close\r\n", parts.status);
    for (name, value) in parts
        .headers
        .iter()
        .filter(|(name, _)| !FRAMING.contains(&name.as_str()))
    {
        head += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
    }
    head += if has_body {
        "transfer-encoding: chunked\r\n\r\n"
    } else {
        "\r\n"
    };
    client.write_all(head.as_bytes())?;
    if !has_body {
        return Ok(());
    }
    let mut reader = body.into_reader();
    let mut piece = vec![0; 1 << 16];
    loop {
        let count = reader.read(&mut piece)?;
        client.write_all(
            &[
                format!("{count:x}\r\n").as_bytes(),
                &piece[..count],
                b"\r\n",
            ]
            .concat(),
        )?;
        if count == 0 {
            return Ok(());
        }
    }
}
