//! The `ctask search` command, which finds words in what was said and written down, or the
//! conversation behind a line of code.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anstyle::Style;
use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::App;
use crate::index::{Kind, Query};
use crate::ops::recall::line::{self, Origin};
use crate::ops::recall::search::{self, Filter, Hit, Project};
use crate::ui::{self, Table};
use crate::{dates, session, text};

const TEXT_CHARS: usize = 600;

#[derive(clap::Args)]
pub struct Args {
    /// Words that must all be there; quotes make a phrase
    #[arg(required_unless_present = "line")]
    words: Vec<String>,
    /// Find the task, the prompt and the conversation that wrote this line
    #[arg(long, value_name = "FILE:LINE", value_parser = file_and_line, conflicts_with_all = ["words", "repo", "agent", "since"])]
    line: Option<(PathBuf, NonZeroUsize)>,
    /// Only in this repository or workspace: a path, or its directory's name
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,
    /// Only in this agent's conversations
    #[arg(long, short, value_name = "NAME")]
    agent: Option<String>,
    /// How far back to look, such as 12h, 7d or 2027-01-01
    #[arg(long, value_name = "WHEN", value_parser = dates::parse_since)]
    since: Option<DateTime<Utc>>,
    /// Show at most this many; 0 shows all
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
}

fn file_and_line(text: &str) -> Result<(PathBuf, NonZeroUsize)> {
    const FORM: &str = "write it like src/auth.rs:42";
    let (file, line) = text.rsplit_once(':').context(FORM)?;
    // A compiler adds the column.
    let is_number = |(_, word): &(&str, &str)| word.parse::<usize>().is_ok();
    let (file, line) = file
        .rsplit_once(':')
        .filter(is_number)
        .unwrap_or((file, line));
    Ok((file.into(), line.parse().context(FORM)?))
}

#[derive(Serialize)]
struct HitJson<'a> {
    kind: Kind,
    id: &'a str,
    session: Option<&'a str>,
    agent: Option<&'a str>,
    place: &'a str,
    task: Option<&'a str>,
    time: Option<DateTime<Utc>>,
    snippet: &'a str,
    score: f64,
}

pub fn run(app: &App, args: Args) -> Result<()> {
    if let Some((file, number)) = &args.line {
        return show_origin(app, &line::origin(&app.config, file, *number)?);
    }
    let filter = Filter {
        project: args
            .repo
            .map(|repo| project(app, repo))
            .transpose()?
            .unwrap_or_default(),
        agent: args.agent,
        since: args.since.unwrap_or_default(),
        limit: if args.limit == 0 {
            usize::MAX
        } else {
            args.limit
        },
    };
    let find = |text: String| search::search(&app.config, &Query::parse(&text)?, &filter);
    // The shell has taken the quotes off a phrase. If it is nowhere, its words may be.
    let is_phrase = |word: &String| word.trim().contains(' ') && !word.contains('"');
    let quoted = args.words.iter().map(|word| {
        if is_phrase(word) {
            format!("\"{word}\"")
        } else {
            word.clone()
        }
    });
    let mut hits = find(Vec::from_iter(quoted).join(" "))?;
    if hits.is_empty() && args.words.iter().any(is_phrase) {
        hits = find(args.words.join(" "))?;
    }
    if app.json {
        return ui::print_json(&Vec::from_iter(hits.iter().map(as_json)));
    }
    ui::print(Vec::from_iter(hits.iter().map(describe)).join("\n"))?;
    match hits.iter().find(|hit| hit.source.is_some()) {
        Some(hit) => ui::status(format_args!(
            "to reopen one, run: ctask resume --session {}",
            text::command_line(&[&hit.id])
        )),
        None if hits.is_empty() => ui::status(
            "Nothing matches. To add what the agents did on their own, run: ctask session import",
        ),
        None => {}
    }
    Ok(())
}

fn project(app: &App, repo: String) -> Result<Project> {
    let path = Path::new(&repo);
    Ok(match dunce::canonicalize(path) {
        Ok(dir) => Project::Among(session::projects_around(&app.config.dirs, &dir)),
        // It may have been deleted since.
        Err(_) if path.components().count() > 1 => Project::Among(vec![std::path::absolute(path)?]),
        Err(_) => Project::Named(repo),
    })
}

fn as_json(hit: &Hit) -> HitJson<'_> {
    let source = hit.source.as_ref();
    HitJson {
        kind: hit.kind,
        id: &hit.id,
        session: source.map(|source| source.name.as_str()),
        agent: source.map(|source| source.agent.as_str()),
        place: &hit.place,
        task: source.and_then(|source| source.task.as_deref()),
        time: hit.time,
        snippet: &hit.snippet.text,
        score: hit.score,
    }
}

fn describe(hit: &Hit) -> String {
    let plain = |text: &str| text::one_line(text).into_owned();
    let snippet = hit
        .snippet
        .render(plain, |found| ui::paint(ui::NOTICE.bold(), &plain(found)));
    let id = ui::paint(Style::new().bold(), &plain(&hit.id));
    format!(
        "{id}  {}\n  {snippet}\n",
        ui::paint(ui::FAINT, &plain(&hit.details()))
    )
}

#[derive(Serialize)]
struct OriginJson<'a> {
    commit: Option<&'a str>,
    subject: Option<&'a str>,
    task: Option<String>,
    title: Option<&'a str>,
    is_guess: bool,
    sessions: Vec<super::json::session::SessionJson<'a>>,
}

fn show_origin(app: &App, origin: &Origin) -> Result<()> {
    let commit = origin.commit.as_ref();
    let outcome = origin.attempt.as_ref().map(|attempt| &attempt.outcome);
    if app.json {
        return ui::print_json(&OriginJson {
            commit: commit.map(|commit| commit.hash.as_str()),
            subject: commit.map(|commit| commit.subject.as_str()),
            task: outcome
                .and_then(|outcome| outcome.task)
                .map(|id| id.to_string()),
            title: outcome.map(|outcome| outcome.title.as_str()),
            is_guess: origin.is_guess,
            sessions: origin
                .sessions
                .iter()
                .map(super::json::session::SessionJson::new)
                .collect(),
        });
    }
    let brief = |words: &str| {
        text::shorten(
            &Vec::from_iter(words.split_whitespace()).join(" "),
            TEXT_CHARS,
        )
        .into_owned()
    };
    let mut table = Table::default();
    let described = commit.map(|it| {
        format!(
            "{:.10} {} ({}, {})",
            it.hash,
            it.subject,
            it.author,
            text::local_time(it.time)
        )
    });
    table.row(["Commit:", &described.unwrap_or("none yet".into())]);
    outcome.inspect(|outcome| table.row(["Task:", &outcome.name()]));
    for record in &origin.sessions {
        let label = if origin.is_guess {
            "Perhaps:"
        } else {
            "Session:"
        };
        table.row([
            label,
            &format!("{} ({} in {})", record.id, record.agent, record.workspace),
        ]);
        record
            .essence
            .asked
            .first()
            .inspect(|prompt| table.row(["  Prompt:", &brief(prompt)]));
        record
            .essence
            .report
            .as_ref()
            .inspect(|report| table.row(["  Answer:", &brief(report)]));
    }
    ui::print(table.render())?;
    match origin.sessions.first() {
        Some(record) => ui::status(format_args!(
            "to reopen it, run: ctask resume --session {}",
            record.id
        )),
        None => ui::status("no session that ctask recorded wrote this line"),
    }
    Ok(())
}
