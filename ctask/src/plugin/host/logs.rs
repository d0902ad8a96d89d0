//! Checks what an adapter says of its agent's logs, and turns that into entries for the index.

use std::path::PathBuf;

use chrono::DateTime;
use serde::{Deserialize, Serialize};
use wasmtime::{Result, ensure};

use super::{Action, Call};
use crate::config::expand_home;
use crate::index::{Entry, Kind, Passage};
use crate::logging::OrLog;
use crate::plugin::words::message;
use crate::usage::{Report, Request, Tokens};

/// These are far above any real request. A damaged log cannot make a sum overflow with them.
const MOST_TOKENS: u64 = 1 << 40;
const MOST_DOLLARS: f64 = 1e6;

/// A place where an agent keeps its conversations. `wit/agents.wit` explains the fields.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Log {
    pub path: PathBuf,
    pub query: Option<String>,
}

impl Call {
    pub(super) fn add_log(&mut self, path: &str, query: Option<String>) -> Result<()> {
        if !self.may_be_transcript(path) {
            return Ok(());
        }
        let size = path.len() + query.as_ref().map_or(0, String::len);
        let path = expand_home(path.as_ref());
        self.act(size, Action::ReadLog(Log { path, query }))
    }

    pub(super) fn add_passage(
        &mut self,
        id: String,
        time: &str,
        kind: &str,
        text: String,
    ) -> Result<()> {
        let known = kind.parse().or_log();
        let known = known.filter(|kind| {
            matches!(
                kind,
                Kind::Request | Kind::Answer | Kind::Command | Kind::File
            )
        });
        let kind =
            known.ok_or_else(|| wasmtime::format_err!("\"{kind}\" is no kind of passage"))?;
        let Request { id, time, .. } = request(id, time);
        self.act(
            id.len() + text.len(),
            Action::Index(Entry::Said(Passage {
                id,
                time,
                kind,
                text,
            })),
        )
    }

    pub(super) fn add_usage(
        &mut self,
        report: fn(Request) -> Report,
        request: Request,
    ) -> Result<()> {
        let size = request.id.len() + request.model.len();
        self.act(size, Action::Index(Entry::Usage(report(request))))
    }
}

/// Returns a request with this id and time. It gets a new id, or the present time, for lack of one.
fn request(id: String, time: &str) -> Request {
    let time = DateTime::parse_from_rfc3339(time).or_log();
    let time = time
        .map_or_else(chrono::Utc::now, Into::into)
        .timestamp_millis();
    let id = if id.is_empty() { Request::new().id } else { id };
    Request {
        id,
        time,
        ..Request::default()
    }
}

pub(super) fn priced_request(
    id: String,
    time: &str,
    model: &str,
    counts: &[(String, u64)],
    dollars: Option<f64>,
) -> Request {
    let count = |wanted: &str| {
        let found = counts.iter().find(|(kind, _)| kind == wanted);
        found.map_or(0, |&(_, count)| count.min(MOST_TOKENS))
    };
    Request {
        model: message(model),
        tokens: Tokens {
            input: count("input"),
            output: count("output"),
            cache_read: count("cache-read"),
            cache_write: count("cache-write"),
            cache_write_hour: count("cache-write-hour"),
        },
        dollars: dollars.filter(|dollars| (0.0..MOST_DOLLARS).contains(dollars)),
        ..request(id, time)
    }
}

pub(super) fn checked_dollars(dollars: f64) -> Result<f64> {
    ensure!(dollars.is_finite(), "gave a cost that is not a number");
    Ok(dollars.clamp(0.0, MOST_DOLLARS))
}
