//! The `ctask send` command, which gives an agent a message or answers its permission request.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{App, completion, peek};
use crate::ops::talk::Addressee;
use crate::session::{self, Answer, Delivery, Phase, Standing};
use crate::workspace::{Catalog, Scope};
use crate::{dates, exit, ui};

const MESSAGE_LIMIT: usize = 16 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("answer"))]
pub struct Args {
    /// A workspace, a task that is being run, or a session
    #[arg(add = completion::workspaces(Scope::Active))]
    query: String,
    /// The message; `-` reads it from stdin
    #[arg(required_unless_present = "answer", conflicts_with = "answer", allow_hyphen_values = true, value_parser = super::text_argument)]
    text: Option<String>,
    /// Allow, once, what the agent is asking permission for
    #[arg(long, group = "answer")]
    approve: bool,
    /// Refuse it
    #[arg(long, group = "answer")]
    deny: bool,
    /// Answer only this request [default: the one that `peek` or `wait` last showed]
    #[arg(long, value_name = "ID", requires = "answer")]
    request: Option<String>,
    /// Wait for the end of the turn, and print the agent's answer
    #[arg(long, short)]
    wait: bool,
    /// Stop waiting for the answer after this long, and exit 124
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = dates::parse_duration)]
    timeout: Option<Duration>,
}

#[derive(Serialize)]
struct SentJson<'a> {
    delivery: Delivery,
    #[serde(flatten)]
    standing: peek::StandingJson<'a>,
}

pub fn run(app: &App, args: &Args) -> Result<i32> {
    let config = &app.config;
    let deadline = args.timeout.map(|timeout| Instant::now() + timeout);
    let addressee = Addressee::find(config, &Catalog::load(config)?, &args.query)?;
    let site = &addressee.site;
    let delivery = match &args.text {
        Some(text) => {
            let text = super::text_or_stdin(text, MESSAGE_LIMIT)?;
            ensure!(!text.trim().is_empty(), "the message is empty");
            let live = Standing::at(&config.dirs, site).live;
            if let Some(live) = live.filter(|live| args.wait && !live.has_adapter()) {
                bail!(
                    "{} has no adapter, so ctask cannot tell when it has answered; leave out --wait",
                    live.record.agent
                );
            }
            addressee.send(config, text.trim_end(), &ui::Terminal)?
        }
        None => answer(app, &addressee, args)?,
    };
    let is_done = |standing: &Standing| {
        !args.wait || !matches!(standing.phase, Phase::Starting | Phase::Working)
    };
    let standing = session::await_standing(&config.dirs, site, deadline, is_done)?;
    let standing =
        standing.ok_or_else(|| exit::error(exit::TIMED_OUT, "the agent has not answered yet"))?;
    if app.json {
        ui::print_json(&SentJson {
            delivery,
            standing: peek::StandingJson::new(site, &standing),
        })?;
    } else if !args.wait && args.text.is_some() {
        ui::done(match delivery {
            Delivery::Taken => "the agent has taken the message",
            Delivery::Queued => "queued the message, for when the agent is ready",
            Delivery::Typed => "typed the message",
        });
    }
    if args.wait {
        show_answer(app, &standing, args.deny)?;
    }
    Ok(exit::SUCCESS)
}

fn answer(app: &App, addressee: &Addressee, args: &Args) -> Result<Delivery> {
    let site = &addressee.site;
    let live = Standing::at(&app.config.dirs, site).live;
    let live =
        live.with_context(|| format!("{} has no live session, and so no request", site.name))?;
    let (answer, verb) = if args.approve {
        (Answer::Approve, "approved")
    } else {
        (Answer::Deny, "denied")
    };
    let summary = session::answer(&live, answer, args.request.as_deref())?;
    ui::status(format_args!("{verb}: {summary}"));
    Ok(Delivery::Taken)
}

/// Fails if the turn gave no answer. A denial ends the turn in most agents, and that is no failure.
fn show_answer(app: &App, standing: &Standing, was_denied: bool) -> Result<()> {
    standing.note_shown();
    if let Some(error) = standing.error() {
        ensure!(was_denied, "the turn failed: {error}");
        return Ok(());
    }
    if let Some(request) = &standing.permission {
        bail!(
            "the agent is waiting for permission; answer with --approve or --deny:\n  {}",
            request.summary
        );
    }
    ensure!(
        standing.phase != Phase::Waiting,
        "the agent is waiting at a dialog; attach to answer it"
    );
    let record = standing.record.as_ref();
    let was_cut_off = record.is_some_and(|record| record.interruption().is_some());
    ensure!(
        standing.live.is_some() || !was_cut_off,
        "the session ended before the agent had answered"
    );
    match standing.last_message() {
        Some(answer) if !app.json => ui::print_document(format!("{answer}\n")),
        _ => Ok(()),
    }
}
