//! The commands that show tasks.

use anyhow::Result;
use serde::Serialize;

use super::Tasks;
use super::attempts::{self, AttemptJson};
use super::output::Output;
use crate::job::Attempts;
use crate::task::{Filter, Id, Priority, Status, format};
use crate::ui::{self, Table};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Words to look for in titles, descriptions, overviews and tags
    words: Vec<String>,
    /// The same as WORDS
    #[arg(long, value_name = "TEXT")]
    search: Vec<String>,
    /// Include archived tasks
    #[arg(long, short)]
    all: bool,
    /// Only these statuses
    #[arg(long, short, value_delimiter = ',')]
    status: Vec<Status>,
    /// Only tasks with these tags
    #[arg(long = "tag", short, value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Only this priority
    #[arg(long)]
    priority: Option<Priority>,
    /// Only tasks that can be started now
    #[arg(long)]
    ready: bool,
}

#[derive(Serialize)]
struct ContextJson<T> {
    task: T,
    blockers: Vec<T>,
    references: Vec<T>,
}

#[derive(Serialize)]
struct ShowJson<'a> {
    #[serde(flatten)]
    task: format::Json<'a>,
    attempts: Vec<AttemptJson<'a>>,
}

pub fn list(tasks: &Tasks, args: ListArgs) -> Result<()> {
    let board = tasks.project.read()?;
    let hides_archived = !args.all && args.status.is_empty();
    let search = Some([args.words, args.search].concat().join(" "));
    let filter = Filter {
        statuses: args.status,
        tags: args.tags,
        priority: args.priority,
        search,
        ready: args.ready,
    };
    let (hidden, shown): (Vec<_>, Vec<_>) = board
        .select(&filter)
        .partition(|task| hides_archived && task.status == Status::Archived);
    if shown.is_empty() && tasks.output == Output::Plain {
        ui::status("No tasks found.");
    }
    tasks.output.many(&board, shown)?;
    if !hidden.is_empty() {
        ui::status(format_args!(
            "{} archived; pass --all to see them",
            hidden.len()
        ));
    }
    Ok(())
}

pub fn show(tasks: &Tasks, id: Id) -> Result<()> {
    let board = tasks.project.read()?;
    let task = board.get(id)?;
    if tasks.output == Output::Compact {
        return ui::print(format::compact_details(&board, task));
    }
    let attempts = Attempts::at_task(&tasks.app.config.dirs, &tasks.project, task.uid)?;
    if tasks.output == Output::Json {
        return ui::print_json(&ShowJson {
            task: format::json(&board, task),
            attempts: attempts.iter().map(AttemptJson::new).collect(),
        });
    }
    ui::print(format::details(&board, task) + &attempts::describe(&attempts))
}

pub fn context(tasks: &Tasks, id: Id) -> Result<()> {
    let board = tasks.project.read()?;
    let task = board.get(id)?;
    if tasks.output != Output::Json {
        return ui::print(format::context(
            &board,
            task,
            tasks.output == Output::Compact,
        ));
    }
    let [blockers, references] = [&task.blocked_by, &task.references].map(|ids| {
        board
            .each(ids)
            .map(|other| format::json(&board, other))
            .collect::<Vec<_>>()
    });
    ui::print_json(&ContextJson {
        task: format::json(&board, task),
        blockers,
        references,
    })
}

#[derive(clap::Args)]
pub struct NextArgs {
    /// Also start it, in the same step, so that nobody else can
    #[arg(long)]
    claim: bool,
}

pub fn next(tasks: &Tasks, args: &NextArgs) -> Result<()> {
    let (next, board) = tasks.project.next(args.claim)?;
    let Some(id) = next else {
        ui::status(board.why_nothing_is_ready());
        return if tasks.output == Output::Json {
            ui::print_json(&())
        } else {
            Ok(())
        };
    };
    let task = board.get(id)?;
    tasks
        .output
        .one(&board, task, || ui::print(format::headline(task) + "\n"))
}

/// Serializes as a JSON object that maps each name to its count, keeping the order.
#[derive(Serialize)]
struct SummaryJson(
    #[serde(with = "serde_with::As::<serde_with::Map<serde_with::Same, serde_with::Same>>")]
    Vec<(&'static str, usize)>,
);

pub fn summary(tasks: &Tasks) -> Result<()> {
    let board = tasks.project.read()?;
    let blocked = board
        .tasks()
        .iter()
        .filter(|task| task.is_unfinished() && board.open_blockers(task).next().is_some());
    let mut counts = Status::ALL
        .map(|status| (status.name(), board.count(status)))
        .to_vec();
    counts.extend([
        ("total", board.tasks().len()),
        ("ready", board.ready().len()),
        ("blocked", blocked.count()),
    ]);
    match tasks.output {
        Output::Json => ui::print_json(&SummaryJson(counts)),
        Output::Compact => ui::print(
            counts
                .iter()
                .map(|(name, count)| format!("{name}:{count}"))
                .collect::<Vec<_>>()
                .join(" ")
                + "\n",
        ),
        Output::Plain => {
            let mut table = Table::default();
            counts
                .iter()
                .for_each(|(name, count)| table.row([*name, &count.to_string()]));
            ui::print(table.render())
        }
    }
}

#[derive(clap::Args)]
pub struct GraphArgs {
    /// Print a Mermaid flowchart instead of a tree
    #[arg(long)]
    mermaid: bool,
    /// Include archived tasks
    #[arg(long, short)]
    all: bool,
}

pub fn graph(tasks: &Tasks, args: &GraphArgs) -> Result<()> {
    let board = tasks.project.read()?;
    let shown: Vec<_> = board
        .tasks()
        .iter()
        .filter(|task| args.all || task.status != Status::Archived)
        .collect();
    match tasks.output {
        _ if args.mermaid => ui::print(format::mermaid(&shown)),
        Output::Plain => ui::print(format::tree(&board, &shown)),
        // The compact and JSON formats already include each task's edges.
        other => other.many(&board, shown),
    }
}
