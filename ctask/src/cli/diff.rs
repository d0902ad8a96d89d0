//! The `ctask diff` command, which shows the changes made in a workspace, a scheduled run or a kept
//! branch.

use anyhow::Result;
use serde::Serialize;

use super::json::path_text;
use super::{App, completion};
use crate::ops::source::Source;
use crate::text;
use crate::ui::{self, Table};
use crate::workspace::{Scope, Workspace};
use crate::worktree::FileChange;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    query: Query,
    /// Only count each file's changed lines
    #[arg(long)]
    stat: bool,
}

// `ctask merge` takes this query too.
#[derive(clap::Args)]
pub struct Query {
    /// A workspace, a scheduled run, or a kept task branch or its task's id [default: the workspace
    /// you are in]
    #[arg(add = completion::workspaces(Scope::All))]
    query: Option<String>,
}

impl Query {
    /// Returns the work that the query names, or the work in the current directory if there is no
    /// query. If neither applies, `find` is called to choose a workspace.
    pub fn source(
        &self,
        app: &App,
        find: impl FnOnce(Option<&str>) -> Result<Workspace>,
    ) -> Result<Source> {
        let config = &app.config;
        let query = self.query.as_deref();
        let found = query.map_or_else(
            || Source::here(&config.dirs),
            |query| Source::outside_workspaces(config, query),
        )?;
        let source = found.map_or_else(|| Source::of_workspace(&config.dirs, find(query)?), Ok)?;
        for gone in source
            .worktrees
            .iter()
            .filter(|worktree| source.workspace.is_some() && !worktree.path.exists())
        {
            ui::warn(format_args!(
                "{} is gone; only the commits of {} are left",
                gone.path.display(),
                gone.branch
            ));
        }
        Ok(source)
    }
}

#[derive(Serialize)]
struct DiffJson<'a> {
    repository: String,
    branch: &'a str,
    since: String,
    files: Vec<FileChange>,
    patch: Option<String>,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let source = args
        .query
        .source(app, |query| app.choose(query, Scope::All))?;
    if app.json {
        return print_json(&source, args.stat);
    }
    let output = if args.stat {
        stat(&source)?.into()
    } else {
        source.patch()?
    };
    if output.is_empty() {
        ui::status("nothing has changed that the base lacks");
    }
    if args.stat || !ui::is_output_a_terminal() {
        return ui::print(output);
    }
    let patch = text::lines(&String::from_utf8_lossy(&output));
    ui::print(
        ui::patch_lines(&patch)
            .map(|(style, line)| ui::paint(style, line) + "\n")
            .collect::<String>(),
    )
}

fn stat(source: &Source) -> Result<String> {
    let mut table = Table::default();
    let mut all = Vec::new();
    for worktree in &source.worktrees {
        for file in worktree.work()?.files()? {
            table.styled_row([
                (
                    anstyle::Style::new(),
                    format!("{}{}", source.directory_of(worktree), file.path),
                ),
                (
                    ui::GOOD,
                    file.added
                        .map_or("binary".into(), |lines| format!("+{lines}")),
                ),
                (
                    ui::BAD,
                    file.removed
                        .map(|lines| format!("-{lines}"))
                        .unwrap_or_default(),
                ),
            ]);
            all.push(file);
        }
    }
    let (added, removed) = FileChange::total(&all);
    let total = format!(
        "{} changed, +{added} -{removed}\n",
        text::count(all.len(), "file")
    );
    Ok(if all.is_empty() {
        String::new()
    } else {
        table.render() + &total
    })
}

fn print_json(source: &Source, is_brief: bool) -> Result<()> {
    let mut entries = Vec::new();
    for worktree in &source.worktrees {
        let work = worktree.work()?;
        let patch = (!is_brief).then(|| work.patch("")).transpose()?;
        entries.push(DiffJson {
            repository: path_text(&worktree.repository),
            branch: &worktree.branch,
            files: work.files()?,
            since: work.fork,
            patch: patch.map(|patch| String::from_utf8_lossy(&patch).into()),
        });
    }
    ui::print_json(&entries)
}
