//! The `ctask session` commands, which list, show, stop, import and forget sessions.

use anyhow::{Context, Result};
use clap_complete::ArgValueCompleter;

use super::json::session::{EssenceJson, SessionJson};
use super::{App, completion};
use crate::logging::OrLog;
use crate::ops::recall;
use crate::session::{self, Record, Site, Stopped, handoff, lookup};
use crate::stray::{Stray, Strays};
use crate::text;
use crate::ui::{self, Table};
use crate::workspace::{Catalog, Scope};

const FILES_SHOWN: usize = 50;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List sessions, the newest first
    List {
        /// Only those of this workspace
        #[arg(add = completion::workspaces(Scope::All))]
        query: Option<String>,
        /// Show at most this many; 0 shows all
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: usize,
    },
    /// Show a session's record
    Show(Id),
    /// Show what a session came to: requests, last report, to-dos, tasks, commits and files
    Distill(Id),
    /// Add the conversations that the agents have kept on their own to `cost` and `search`
    Import,
    /// Remove a session, and all that was said in it, from ctask for good
    Forget(Id),
    /// End a workspace's session and everything that it started
    Stop {
        /// A workspace's name or part of it, or a session's id
        #[arg(add = completion::workspaces(Scope::All))]
        query: String,
    },
}

#[derive(clap::Args)]
pub struct Id {
    /// A session's id, or its start or end
    #[arg(add = ids())]
    id: String,
}

pub fn ids() -> ArgValueCompleter {
    completion::with(|config, _| {
        Ok(lookup::list(&config.dirs, None, 50)
            .into_iter()
            .map(|record| record.id)
            .collect())
    })
}

pub fn run(app: &App, command: Command) -> Result<()> {
    let dirs = &app.config.dirs;
    match command {
        Command::List { query, limit } => list(
            app,
            query.as_deref(),
            if limit == 0 { usize::MAX } else { limit },
        ),
        Command::Show(Id { id }) => show(app, &lookup::find(dirs, &id)?.record()),
        Command::Distill(Id { id }) => distill(app, &lookup::find(dirs, &id)?.distilled()?),
        Command::Stop { query } => stop(app, &query),
        Command::Import => import(app),
        Command::Forget(Id { id }) => forget(app, &id),
    }
}

fn import(app: &App) -> Result<()> {
    let imported = recall::import::import(&app.config)?;
    if app.json {
        ui::print_json(&imported)?;
    } else {
        ui::done(format_args!(
            "imported {}, {} and {} from {}",
            text::count(imported.conversations, "new conversation"),
            text::count(imported.requests, "model request"),
            text::count(imported.passages, "passage"),
            text::count(imported.files, "changed file")
        ));
    }
    anyhow::ensure!(
        imported.skipped == 0,
        "could not read {}",
        text::count(imported.skipped, "file")
    );
    Ok(())
}

fn forget(app: &App, part: &str) -> Result<()> {
    let id = recall::forget::forget(&app.config, part)?;
    if app.json {
        return ui::print_json(&serde_json::json!({"id": id}));
    }
    ui::done(format_args!(
        "forgot {id}; the agent keeps its own transcript"
    ));
    Ok(())
}

fn list(app: &App, query: Option<&str>, limit: usize) -> Result<()> {
    let key = query
        .map(|query| app.find(query, Scope::All))
        .transpose()?
        .map(|workspace| workspace.key());
    let records = lookup::list(&app.config.dirs, key.as_deref(), limit);
    if app.json {
        return ui::print_json(&records.iter().map(SessionJson::new).collect::<Vec<_>>());
    }
    if records.is_empty() {
        ui::status("No sessions found.");
    }
    let mut table = Table::default();
    for record in &records {
        let asked = record
            .essence
            .asked
            .first()
            .and_then(|request| request.lines().next())
            .unwrap_or_default();
        let started = text::local_time(record.started_at);
        let length = text::duration(record.seconds());
        table.row([
            &*record.id,
            &started,
            &length,
            &record.agent,
            &record.outcome(),
            &record.workspace,
            &text::shorten(asked, 40),
        ]);
    }
    ui::print(table.render())
}

fn show(app: &App, record: &Record) -> Result<()> {
    if app.json {
        return ui::print_json(&SessionJson::new(record));
    }
    let account = &record.account;
    let mut table = Table::default();
    table.row(["Session:", &record.id]);
    table.row(["Workspace:", &record.workspace]);
    table.row(["Path:", &record.path.to_string_lossy()]);
    table.row([
        "Agent:",
        &format!(
            "{} ({}) on {}",
            record.agent,
            record.mode.name(),
            record.hostname
        ),
    ]);
    table.row(["Started:", &text::local_time(record.started_at)]);
    table.row([
        "Outcome:",
        &format!(
            "{}, after {}",
            record.outcome(),
            text::duration(record.seconds())
        ),
    ]);
    let failure = record.failure().filter(|_| !record.was_terminated());
    failure
        .iter()
        .chain(&record.denial())
        .for_each(|why| table.row(["Failure:", why]));
    account
        .cost
        .describe()
        .inspect(|cost| table.row(["Cost:", cost]));
    for (model, tokens) in &account.tokens {
        let counts = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
        ];
        let [input, output, read, written] = counts.map(text::brief_number);
        table.row([
            "Tokens:",
            &format!(
                "{model}: {input} in, {output} out, {read} cache read, {written} cache written"
            ),
        ]);
    }
    account
        .conversations
        .iter()
        .for_each(|conversation| table.row(["Conversation:", &conversation.id]));
    record
        .changes()
        .describe(FILES_SHOWN)
        .iter()
        .for_each(|line| table.row(["Files:", line]));
    record
        .commits
        .iter()
        .for_each(|commit| table.row(["Commit:", commit]));
    record
        .notes
        .iter()
        .for_each(|note| table.row(["Note:", note]));
    record
        .left_running
        .iter()
        .for_each(|process| table.row(["Left running:", process]));
    let screen = record
        .last_screen
        .as_ref()
        .map(|screen| format!("\nLast screen:\n{}\n", text::lines(screen)));
    ui::print(table.render() + &screen.unwrap_or_default())
}

fn distill(app: &App, record: &Record) -> Result<()> {
    if app.json {
        return ui::print_json(&EssenceJson::new(record));
    }
    let essence = handoff::render(&handoff::sections_of(record), usize::MAX);
    ui::print(format!(
        "# Session {}\n{}",
        record.id,
        if essence.is_empty() {
            "\nNothing was said or changed.\n"
        } else {
            &essence
        }
    ))
}

fn stop(app: &App, query: &str) -> Result<()> {
    let catalog = Catalog::load(&app.config)?;
    let by_id = catalog
        .matches(query, Scope::All)
        .is_empty()
        .then(|| lookup::find(&app.config.dirs, query).or_log())
        .flatten();
    let stopped = match by_id {
        Some(lookup::Found::Present(live)) => {
            session::stop(&app.config, &live.site, Some(&live.record.id))?
        }
        Some(lookup::Found::Past(record)) => {
            let left = Strays::select(&app.config.dirs, |strays| strays.mark == record.id).pop();
            let left = left.with_context(|| format!("session {} has already ended", record.id))?;
            Stopped {
                sessions: Vec::new(),
                strays: left.end(&app.config.dirs),
            }
        }
        None => session::stop(
            &app.config,
            &Site::of_workspace(&app.config, catalog.resolve(query, Scope::All)?),
            None,
        )?,
    };
    if !stopped.strays.is_empty() {
        ui::status(format_args!(
            "ended what was left running: {}",
            Stray::listing(&stopped.strays)
        ));
    }
    if app.json {
        return ui::print_json(&stopped.sessions);
    }
    stopped
        .sessions
        .iter()
        .for_each(|id| ui::done(format_args!("stopped session {id}")));
    Ok(())
}
