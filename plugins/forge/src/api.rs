//! Talks to the server. Gitea and Forgejo have one API, which is mostly GitHub's.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use ctask_plugin::{Context, Response, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::json::{items, text};
use crate::remote::Remote;

const GITHUB: &str = "https://api.github.com";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    GitHub,
    Gitea,
}

pub struct Forge<'a> {
    pub context: &'a Context,
    pub kind: Kind,
    api: String,
    /// Where branches are pushed.
    pub origin: Remote,
    /// Where the issues and pull requests are. For a fork, that is the remote called `upstream`.
    pub upstream: Remote,
    /// Who may write to the repository, as far as that has been asked.
    pub writers: RefCell<BTreeMap<String, bool>>,
    pub assignees: OnceCell<Vec<Value>>,
}

impl<'a> Forge<'a> {
    pub fn find(context: &'a Context) -> Result<Self> {
        context
            .repository()?
            .ok_or("this is in no git repository; in a workspace with several, go into one")?;
        let name = context.setting("remote").unwrap_or("origin".into());
        let address = context.remote_url(&name)?.ok_or(format!("the repository has no remote called {name}; name another as remote under [plugins.forge]"))?;
        let origin = Remote::parse(&name, &address)
            .ok_or(format!("the remote {name} is not a repository on a server"))?;
        let upstream = context
            .remote_url("upstream")?
            .and_then(|address| Remote::parse("upstream", &address));
        let upstream = upstream
            .filter(|upstream| upstream.host == origin.host)
            .unwrap_or(origin.clone());
        let (kind, api) = server(context, &origin)?;
        Ok(Self {
            context,
            kind,
            api,
            origin,
            upstream,
            writers: RefCell::default(),
            assignees: OnceCell::new(),
        })
    }

    pub fn require_token(&self) -> Result {
        if self.context.has_secret(&self.api) {
            Ok(())
        } else {
            Err(self.token_advice().into())
        }
    }

    fn token_advice(&self) -> String {
        let variable = if self.api == GITHUB {
            "GITHUB_TOKEN"
        } else {
            "FORGE_TOKEN"
        };
        if self.context.has_secret(&self.api) {
            format!("check the token in {variable}")
        } else {
            format!("there is no token; put one in {variable}, or for a schedule in its --env-file")
        }
    }

    /// The path starts from the repository's own.
    pub fn get(&self, path: &str) -> Result<Value> {
        self.parse(&self.request("GET", path, None)?)
    }

    /// Returns `None` if there is no such thing.
    pub fn get_if_any(&self, path: &str) -> Result<Option<Value>> {
        let response = self.request("GET", path, None)?;
        (!matches!(response.status, 404 | 410))
            .then(|| self.parse(&response))
            .transpose()
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.parse(&self.request(method, path, Some(body))?)
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_under(path, "")
    }

    /// Reads every page of a list, which is at this JSON pointer in each.
    pub fn list_under(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let size = if self.kind == Kind::GitHub {
            "per_page=100"
        } else {
            "limit=50"
        };
        let mut all = Vec::new();
        for number in 1.. {
            let response = self.request(
                "GET",
                &format!("{path}{separator}{size}&page={number}"),
                None,
            )?;
            let page = self.parse(&response)?;
            let page = page.pointer(pointer).map(items).unwrap_or_default();
            // Gitea links only some lists' pages, and gives others whole however it is asked.
            if page.is_empty() || self.kind == Kind::Gitea && all.ends_with(page) {
                break;
            }
            all.extend_from_slice(page);
            if self.kind == Kind::GitHub && !header(&response, "link").contains(r#"rel="next""#) {
                break;
            }
        }
        Ok(all)
    }

    pub fn graphql(&self, query: &str, variables: &Value) -> Result<Value> {
        self.require_token()?;
        let url = format!("{}/graphql", self.api.trim_end_matches("/v3"));
        let mut answer = self.parse(&self.fetch(
            "POST",
            &url,
            Some(&json!({"query": query, "variables": variables})),
        )?)?;
        match items(&answer["errors"]).first() {
            Some(error) => Err(text(&error["message"]).into()),
            None => Ok(answer["data"].take()),
        }
    }

    fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        self.fetch(
            method,
            &format!("{}/repos/{}{path}", self.api, self.upstream.repository),
            body,
        )
    }

    fn fetch(&self, method: &str, url: &str, body: Option<&Value>) -> Result<Response> {
        let headers =
            ["Accept", "Content-Type"].map(|name| (name.into(), "application/json".into()));
        let body = body.map(Value::to_string).unwrap_or_default();
        Ok(self.context.fetch(method, url, &headers, body.as_bytes())?)
    }

    fn parse(&self, response: &Response) -> Result<Value> {
        let body = serde_json::from_slice::<Value>(&response.body);
        let status = response.status;
        if (200..300).contains(&status) {
            return Ok(body.map_err(
                |_| "the server's answer is not JSON; check url under [plugins.forge]",
            )?);
        }
        let body = body.unwrap_or_default();
        let details = items(&body["errors"])
            .iter()
            .map(|error| text(&error["message"]));
        let words: Vec<_> = [text(&body["message"])]
            .into_iter()
            .chain(details)
            .filter(|words| !words.is_empty())
            .collect();
        let is_limit = status == 429
            || header(response, "x-ratelimit-remaining") == "0"
            || !header(response, "retry-after").is_empty();
        let repository = &self.upstream.repository;
        Err(match status {
            _ if is_limit => format!(
                "the server's rate limit is used up; try again {}",
                when_limit_lifts(response)
            ),
            401 | 403 | 404 => format!(
                "the server refused a request about {repository} ({status} {}); {}",
                words.join(": "),
                self.token_advice()
            ),
            301 | 308 => format!(
                "{repository} has moved; give its remote the new address with `git remote set-url`"
            ),
            _ => format!("the server answered {status} {}", words.join(": ")),
        }
        .into())
    }
}

/// Returns the kind of the server that a remote is on, and the address of its API.
fn server(context: &Context, remote: &Remote) -> Result<(Kind, String)> {
    if remote.is_on_github() {
        return Ok((Kind::GitHub, GITHUB.into()));
    }
    let host = &remote.host;
    // The same owner and name on another server may be somebody else's repository.
    let is_its = |url: &String| {
        let server = url
            .split('/')
            .nth(2)
            .and_then(|server| server.split(':').next());
        server
            .into_iter()
            .map(String::from)
            .chain(context.setting_list("hosts"))
            .any(|known| known.eq_ignore_ascii_case(host))
    };
    let url = match context.setting("url") {
        Some(url) if is_its(&url) => url,
        Some(_) => return Err(format!("the remote is on {host}, which url under [plugins.forge] does not name; if it is the same server, list it in hosts").into()),
        None => return Err(format!("the remote is on {host}; give its address under [plugins.forge], as in url = \"https://{host}\"").into()),
    };
    let url = url.trim_end_matches('/').trim_end_matches("/api/v1");
    match context
        .setting("kind")
        .map(|kind| kind.to_lowercase())
        .as_deref()
    {
        _ if url.ends_with("/api/v3") => Ok((Kind::GitHub, url.into())),
        Some("github") => Ok((Kind::GitHub, format!("{url}/api/v3"))),
        None | Some("gitea" | "forgejo") => Ok((Kind::Gitea, format!("{url}/api/v1"))),
        Some(other) => {
            Err(format!("\"{other}\" is not a kind of forge; use github, gitea or forgejo").into())
        }
    }
}

fn header<'a>(response: &'a Response, wanted: &str) -> &'a str {
    response
        .headers
        .iter()
        .find(|(name, _)| name == wanted)
        .map_or("", |(_, value)| value)
}

fn when_limit_lifts(response: &Response) -> String {
    let until_reset = || {
        Some(
            header(response, "x-ratelimit-reset")
                .parse::<u64>()
                .ok()?
                .saturating_sub(ctask_plugin::now() / 1000),
        )
    };
    let seconds = header(response, "retry-after")
        .parse()
        .ok()
        .or_else(until_reset);
    seconds.map_or("later".into(), |seconds: u64| {
        format!("in {} min", seconds.div_ceil(60).max(1))
    })
}

/// Makes text safe to put in a request's path or query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
