//! `ctask todo ...`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::App;
use crate::job::{self, Place};
use crate::session::AgentMode;
use crate::text;
use crate::todo::{self, Todo};
use crate::ui::{self, Table};

#[derive(clap::Args)]
pub struct Args {
    /// The directory that holds TODO.md [default: the nearest that has one, or the project's root]
    #[arg(long, short = 'C', global = true, value_name = "PATH")]
    dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a task to the end of TODO.md
    Add {
        /// The title, which becomes the commit message; or the prompt, if nothing follows
        #[arg(allow_hyphen_values = true, value_parser = super::text_argument)]
        title: String,
        /// What the agent is asked
        #[arg(allow_hyphen_values = true, value_parser = super::text_argument)]
        prompt: Option<String>,
        /// Only make a plan
        #[arg(long)]
        plan: bool,
        /// Make a plan, then carry it out
        #[arg(long, conflicts_with = "plan")]
        plan_auto: bool,
    },
    /// List the tasks in TODO.md
    List,
}

#[derive(Serialize)]
struct TodoJson<'a> {
    title: &'a str,
    prompt: &'a str,
    mode: &'static str,
    ticked: bool,
}

impl<'a> TodoJson<'a> {
    fn new(todo: &'a Todo) -> Self {
        Self {
            title: &todo.title,
            prompt: &todo.prompt,
            mode: todo.mode.name(),
            ticked: todo.is_ticked(),
        }
    }
}

pub fn run(app: &App, args: Args) -> Result<()> {
    let (place, _) = Place::find(&app.config, args.dir.as_deref())?;
    let path = place.todo_path();
    let Command::Add {
        title,
        prompt,
        plan,
        plan_auto,
    } = args.command
    else {
        return list(app, &todo::list(&path)?);
    };
    ensure!(
        !title.trim().is_empty()
            || prompt
                .as_ref()
                .is_some_and(|prompt| !prompt.trim().is_empty()),
        "the task is empty"
    );
    let mut added = prompt.map_or_else(
        || Todo::untitled(&title),
        |prompt| Todo::new(&title, &prompt),
    );
    added.mode = if plan {
        AgentMode::Plan
    } else if plan_auto {
        AgentMode::PlanAuto
    } else {
        added.mode
    };
    job::add_todo(&app.config.dirs, &place, &added)?;
    if app.json {
        return ui::print_json(&TodoJson::new(&added));
    }
    ui::done(format_args!(
        "added to {}: {}",
        text::short_path(&path),
        added.heading()
    ));
    Ok(())
}

fn list(app: &App, todos: &[Todo]) -> Result<()> {
    if app.json {
        return ui::print_json(&todos.iter().map(TodoJson::new).collect::<Vec<_>>());
    }
    if todos.is_empty() {
        ui::status("No tasks are queued. In TODO.md, each starts with a line such as `## Title`.");
    }
    let mut table = Table::default();
    for (todo, number) in todos.iter().zip(1..) {
        let mark = if todo.is_ticked() {
            "(all ticked, so skipped)"
        } else {
            ""
        };
        table.row([&format!("{number}."), &todo.heading(), mark]);
    }
    ui::print(table.render())
}
