//! The `ctask peek` and `ctask wait` commands, which say where an agent stands.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::{App, completion};
use crate::job::far::Posting;
use crate::ops::talk::Addressee;
use crate::session::{self, Phase, Site, Standing};
use crate::workspace::{Catalog, Scope};
use crate::{dates, exit, text, ui};

#[derive(clap::Args)]
pub struct PeekArgs {
    /// A workspace, a task that is being run, or a session
    #[arg(add = completion::workspaces(Scope::Active))]
    query: String,
    /// Print the screen, even if the agent has a last message
    #[arg(long)]
    screen: bool,
}

#[derive(clap::Args)]
pub struct WaitArgs {
    /// Workspaces, tasks that are being run, or sessions; it waits for them all
    #[arg(required = true, add = completion::workspaces(Scope::Active))]
    query: Vec<String>,
    /// The states to wait for [default: any of them]
    #[arg(long, value_name = "STATE", value_delimiter = ',', ignore_case = true)]
    until: Vec<Until>,
    /// Give up after this long, such as 90s or 20m, and exit 124
    #[arg(long, value_name = "DURATION", value_parser = dates::parse_duration)]
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Until {
    Idle,
    Waiting,
    Ended,
}

#[derive(Serialize)]
pub struct StandingJson<'a> {
    workspace: &'a str,
    session: Option<&'a str>,
    agent: Option<&'a str>,
    state: Phase,
    request: Option<RequestJson<'a>>,
    queued: usize,
    error: Option<&'a str>,
    last_message: Option<&'a str>,
    screen: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ran_on: Option<String>,
}

#[derive(Serialize)]
struct RequestJson<'a> {
    id: &'a str,
    summary: &'a str,
}

impl<'a> StandingJson<'a> {
    pub fn new(site: &'a Site, standing: &'a Standing) -> Self {
        let record = standing.record.as_ref();
        Self {
            workspace: &site.name,
            session: record.map(|record| record.id.as_str()),
            agent: record.map(|record| record.agent.as_str()),
            state: standing.phase,
            request: standing.permission.as_ref().map(|request| RequestJson {
                id: &request.id,
                summary: &request.summary,
            }),
            queued: standing.queued,
            error: standing.error(),
            last_message: standing.last_message(),
            screen: None,
            ran_on: None,
        }
    }

    fn describe(&self) -> String {
        let agent = self
            .agent
            .map(|agent| format!(" ({agent})"))
            .unwrap_or_default();
        let mut lines = vec![format!(
            "{}: {}{agent}",
            self.workspace,
            <&str>::from(self.state)
        )];
        lines.extend(
            self.request
                .iter()
                .map(|request| format!("request {}: {}", request.id, request.summary)),
        );
        lines.extend(self.ran_on.iter().map(|place| format!("on: {place}")));
        lines.extend(self.error.map(|error| format!("error: {error}")));
        lines.extend(
            (self.queued > 0).then(|| format!("queued: {}", text::count(self.queued, "message"))),
        );
        lines.join("\n") + "\n"
    }
}

pub fn peek(app: &App, args: &PeekArgs) -> Result<()> {
    let addressee = Addressee::find(&app.config, &Catalog::load(&app.config)?, &args.query)?;
    if let Some(posting) = &addressee.posting {
        return peek_far(app, &addressee.site, posting);
    }
    let site = addressee.site;
    let standing = Standing::at(&app.config.dirs, &site);
    let mut shown = StandingJson::new(&site, &standing);
    let is_unexplained =
        standing.phase == Phase::Waiting && shown.request.is_none() && shown.error.is_none();
    if args.screen
        || is_unexplained
        || shown.last_message.is_none()
        || standing.phase == Phase::Running
    {
        shown.screen = match &standing.live {
            Some(live) => live.tmux.as_ref().and_then(|tmux| tmux.screen(0)),
            None => standing
                .record
                .as_ref()
                .and_then(|record| record.last_screen.clone()),
        };
    }
    standing.note_shown();
    if app.json {
        return ui::print_json(&shown);
    }
    let body = shown.screen.as_deref().or(shown.last_message);
    ui::print(text::lines(
        &(shown.describe() + &body.map(|body| format!("\n{body}\n")).unwrap_or_default()),
    ))
}

/// Shows the last that was heard of a task on another machine.
fn peek_far(app: &App, site: &Site, posting: &Posting) -> Result<()> {
    let session = posting.status.session.as_ref();
    let shown = StandingJson {
        workspace: &site.name,
        session: None,
        agent: session.map(|session| session.agent.as_str()),
        state: session.map_or(Phase::Running, |session| session.phase),
        request: None,
        queued: 0,
        error: None,
        last_message: session.and_then(|session| session.last_message.as_deref()),
        screen: None,
        ran_on: Some(posting.target.to_string()),
    };
    if app.json {
        return ui::print_json(&shown);
    }
    let body = shown.last_message.map(|message| format!("\n{message}\n"));
    ui::print(text::lines(&(shown.describe() + &body.unwrap_or_default())))
}

pub fn wait(app: &App, args: &WaitArgs) -> Result<i32> {
    let config = &app.config;
    let deadline = args.timeout.map(|timeout| Instant::now() + timeout);
    let catalog = Catalog::load(config)?;
    let find = |query: &String| Ok(Addressee::find(config, &catalog, query)?.site);
    let sites = args.query.iter().map(find).collect::<Result<Vec<_>>>()?;
    let is_wanted = |standing: &Standing| {
        let reached = match standing.phase {
            Phase::Idle => Until::Idle,
            Phase::Waiting => Until::Waiting,
            Phase::Ended => Until::Ended,
            Phase::Starting | Phase::Working | Phase::Running => return false,
        };
        args.until.is_empty() || args.until.contains(&reached)
    };
    // A session that has ended will reach no other state.
    let is_final = |standing: &Standing| is_wanted(standing) || standing.phase == Phase::Ended;
    let mut code = exit::SUCCESS;
    let mut standings = Vec::new();
    for site in &sites {
        let reached = session::await_standing(&config.dirs, site, deadline, is_final)?;
        code = code.max(match &reached {
            None => exit::TIMED_OUT,
            Some(standing) if is_wanted(standing) => exit::SUCCESS,
            Some(_) => exit::FAILURE,
        });
        standings.push(reached.unwrap_or_else(|| Standing::at(&config.dirs, site)));
    }
    standings
        .iter()
        .filter(|standing| standing.permission.is_some())
        .for_each(Standing::note_shown);
    let shown: Vec<_> = sites
        .iter()
        .zip(&standings)
        .map(|(site, standing)| StandingJson::new(site, standing))
        .collect();
    if app.json {
        ui::print_json(&shown)?;
    } else {
        ui::print(text::lines(
            &shown.iter().map(StandingJson::describe).collect::<String>(),
        ))?;
    }
    match code {
        exit::SUCCESS => Ok(code),
        exit::TIMED_OUT => Err(exit::error(code, "timed out")),
        _ => Err(exit::error(
            code,
            "a session ended without reaching that state",
        )),
    }
}
