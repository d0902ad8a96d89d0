//! The `ctask merge` command, which merges the work of a workspace, a scheduled run or a kept
//! branch.

use anyhow::Result;
use serde::Serialize;

use super::App;
use super::choose::missing_query;
use super::diff::Query;
use super::json::path_text;
use crate::ops::archive::archive;
use crate::ops::enter::EnterOptions;
use crate::ops::merge::{MergeOptions, Merged, merge};
use crate::ops::resolve::resolve;
use crate::prompter::Prompter;
use crate::workspace::Scope;
use crate::worktree::Worktree;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    query: Query,
    /// Make one commit of it all
    #[arg(long)]
    squash: bool,
    /// First commit the uncommitted work, with this message
    #[arg(long, value_name = "MESSAGE", value_parser = message)]
    commit: Option<String>,
    /// Merge into this branch instead of the one that the work began on
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Merge it although a plugin or a secret held its commit
    #[arg(long)]
    accept_held: bool,
    /// Skip the check that the repository's .ctask.toml names
    #[arg(long)]
    no_verify: bool,
    /// Have the agent resolve any conflicts first
    #[arg(long)]
    resolve: bool,
    /// The agent that resolves them [default: the workspace's]
    #[arg(long, short, value_name = "COMMAND", requires = "resolve")]
    agent: Option<String>,
    /// Archive the workspace afterwards, without asking
    #[arg(long)]
    archive: bool,
}

#[derive(Serialize)]
struct MergedJson<'a> {
    repository: String,
    branch: &'a str,
    into: &'a str,
    commits: usize,
    head: &'a str,
}

impl<'a> MergedJson<'a> {
    fn new(
        Merged {
            repository,
            branch,
            into,
            commits,
            head,
        }: &'a Merged,
    ) -> Self {
        Self {
            repository: path_text(repository),
            branch,
            into,
            commits: *commits,
            head,
        }
    }
}

fn message(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("the message is empty")
    } else {
        Ok(text.into())
    }
}

pub fn run(app: &App, args: Args) -> Result<()> {
    let source = args.query.source(app, |query| {
        app.find(query.ok_or_else(missing_query)?, Scope::All)
    })?;
    let entering = EnterOptions {
        agent: args.agent,
        ..EnterOptions::default()
    };
    let with_agent =
        |worktree: &Worktree| resolve(&app.config, &source, worktree, &entering, &ui::Terminal);
    let merged = merge(
        &app.config,
        &source,
        &MergeOptions {
            squash: args.squash,
            accept_held: args.accept_held,
            verify: !args.no_verify,
            commit: args.commit,
            into: args.into,
        },
        args.resolve.then_some(&with_agent),
        &ui::Terminal,
    )?;
    if app.json {
        ui::print_json(&merged.iter().map(MergedJson::new).collect::<Vec<_>>())?;
    } else if merged.is_empty() {
        ui::status("there is nothing to merge");
    } else {
        merged.iter().for_each(|merged| report(merged, args.squash));
    }

    let Some(mut workspace) = source
        .workspace
        .filter(|workspace| !workspace.is_archived())
    else {
        return Ok(());
    };
    if args.archive
        || !merged.is_empty() && ui::Terminal.confirm(&format!("Archive {}?", workspace.label))
    {
        archive(&app.config, &mut workspace, false, &ui::Terminal)?;
        ui::status(format_args!("archived: {}", workspace.label));
    } else if !merged.is_empty() && !ui::is_interactive() {
        ui::status(format_args!(
            "{} stays active; to archive it as well, pass --archive",
            workspace.label
        ));
    }
    Ok(())
}

fn report(
    Merged {
        repository,
        branch,
        into,
        commits,
        head,
    }: &Merged,
    is_squashed: bool,
) {
    let verb = if is_squashed { "squashed" } else { "merged" };
    let commits = text::count(*commits, "commit");
    ui::done(format_args!(
        "{verb} {commits} of {branch} into {into}, now at {head:.7}, in {}",
        text::short_path(repository)
    ));
}
