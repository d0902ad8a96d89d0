//! The `ctask diff` command, which shows the changes made in a workspace, a scheduled run or a kept
//! branch.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use super::json::path_text;
use super::{App, completion};
use crate::git::{Checkout, Git};
use crate::ops::source::Source;
use crate::ops::task_work::{TaskWork, Whereabouts};
use crate::text;
use crate::ui::{self, Table};
use crate::workspace::{Scope, Workspace};
use crate::worktree::{FileChange, Work, Worktree};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    query: Query,
    /// Show how this work differs from the first
    #[arg(add = completion::workspaces(Scope::All))]
    other: Option<String>,
    /// Only count each file's changed lines
    #[arg(long)]
    stat: bool,
}

// `ctask merge` takes this query too.
#[derive(clap::Args)]
pub struct Query {
    /// A workspace, a task, a scheduled run or a kept branch [default: the workspace you are in]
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
struct DiffJson {
    repository: String,
    branch: String,
    since: String,
    files: Vec<FileChange>,
    patch: Option<String>,
}

/// One stretch of work, in one repository.
struct Part {
    repository: PathBuf,
    branch: String,
    /// This goes in front of each path.
    directory: String,
    work: Work,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let mut parts = parts(app, &args.query)?;
    if let Some(other) = &args.other {
        let query = Query {
            query: Some(other.clone()),
        };
        parts = compare(&parts, self::parts(app, &query)?)?;
    }
    if app.json {
        return print_json(parts, args.stat);
    }
    let output = if args.stat {
        stat(&parts)?.into()
    } else {
        let patches = parts.iter().map(|part| part.work.patch(&part.directory));
        patches.collect::<Result<Vec<_>>>()?.concat()
    };
    if output.is_empty() {
        ui::status(if args.other.is_some() {
            "the two have the same files"
        } else {
            "nothing has changed that the base lacks"
        });
    }
    if args.stat || !ui::is_output_a_terminal() {
        return ui::print(output);
    }
    let patch = text::lines(&String::from_utf8_lossy(&output));
    let painted = ui::patch_lines(&patch).map(|(style, line)| ui::paint(style, line) + "\n");
    let pager = parts
        .first()
        .filter(|_| !patch.is_empty())
        .and_then(|part| Git::at(&part.repository).diff_pager());
    ui::page(pager.as_deref(), &painted.collect::<String>())
}

/// Returns the changes that would turn the first work into the second, in each repository.
fn compare(first: &[Part], second: Vec<Part>) -> Result<Vec<Part>> {
    let store_of = |part: &Part| Checkout::at(&part.repository)?.common_dir();
    let against_first = |part: Part| {
        let counterpart = first
            .iter()
            .rfind(|other| store_of(other) == store_of(&part));
        let counterpart = counterpart.with_context(|| {
            format!("only one of the two works on {}", part.repository.display())
        })?;
        Ok(Part {
            work: part.work.compared_with(&counterpart.work)?,
            ..part
        })
    };
    second.into_iter().map(against_first).collect()
}

fn parts(app: &App, query: &Query) -> Result<Vec<Part>> {
    let task = query
        .query
        .as_ref()
        .map(|query| TaskWork::find(&app.config, query));
    let location = task.transpose()?.flatten().map(|task| task.location);
    if let Some(Whereabouts::InCheckout { root, parts }) = location {
        let branch = Git::at(&root).branch().unwrap_or_default();
        let in_checkout = |work| Part {
            repository: root.clone(),
            branch: branch.clone(),
            directory: String::new(),
            work,
        };
        return Ok(parts.into_iter().map(in_checkout).collect());
    }
    let source = query.source(app, |query| app.choose(query, Scope::All))?;
    let in_worktree = |worktree: &Worktree| {
        Ok(Part {
            repository: worktree.repository.clone(),
            branch: worktree.branch.clone(),
            directory: source.directory_of(worktree),
            work: worktree.work()?,
        })
    };
    source.worktrees.iter().map(in_worktree).collect()
}

fn stat(parts: &[Part]) -> Result<String> {
    let mut table = Table::default();
    let mut all = Vec::new();
    for part in parts {
        for file in part.work.files()? {
            table.styled_row([
                (
                    anstyle::Style::new(),
                    format!("{}{}", part.directory, file.path),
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

fn print_json(parts: Vec<Part>, is_brief: bool) -> Result<()> {
    let mut entries = Vec::new();
    for Part {
        repository,
        branch,
        work,
        ..
    } in parts
    {
        let patch = (!is_brief).then(|| work.patch("")).transpose()?;
        entries.push(DiffJson {
            repository: path_text(&repository),
            branch,
            files: work.files()?,
            since: work.fork,
            patch: patch.map(|patch| String::from_utf8_lossy(&patch).into()),
        });
    }
    ui::print_json(&entries)
}
