//! The commands that add or change one task.

use anyhow::Result;

use super::{Target, Tasks, id, ids};
use crate::task::{Draft, Edit, Id, Priority, Revival, Status};

#[derive(clap::Args)]
struct Fields {
    /// The details
    #[arg(long, short, allow_hyphen_values = true)]
    description: Option<String>,
    /// The file that holds its plan
    #[arg(long = "plan", short, visible_alias = "plan-file", value_name = "PATH")]
    plan_file: Option<String>,
    /// The name of the agent that runs should give it to; empty text removes it
    #[arg(long, short, value_name = "NAME")]
    agent: Option<String>,
    /// critical, high, medium or low
    #[arg(long)]
    priority: Option<Priority>,
    /// Add tags
    #[arg(
        long = "tag",
        short,
        alias = "tags",
        value_name = "TAG",
        value_delimiter = ','
    )]
    tags: Vec<String>,
}

impl Fields {
    fn into_edit(self) -> Edit {
        let Self {
            description,
            plan_file,
            agent,
            priority,
            tags,
        } = self;
        Edit {
            description,
            plan_file,
            agent,
            priority,
            add_tags: tags,
            ..Edit::default()
        }
    }
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// What is to be done
    title: String,
    /// The tasks that must be completed first
    #[arg(long, short, value_name = "IDS", value_delimiter = ',', value_parser = id, add = ids())]
    blocked_by: Vec<Id>,
    /// Related tasks
    #[arg(long = "ref", short, aliases = ["refs", "references"], value_name = "IDS", value_delimiter = ',', value_parser = id, add = ids())]
    references: Vec<Id>,
    #[command(flatten)]
    fields: Fields,
}

pub fn add(tasks: &Tasks, args: AddArgs) -> Result<()> {
    let draft = Draft {
        text: args.title,
        edit: args.fields.into_edit(),
        blocked_by: args.blocked_by,
        references: args.references,
    };
    let (id, board) = tasks.project.change(|board| board.add(draft))?;
    tasks.output.confirm(&board, board.get(id)?, "added")
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("changes").required(true).multiple(true)
    .args(["text", "title", "description", "plan_file", "agent", "priority", "tags", "untag"]))]
pub struct EditArgs {
    #[command(flatten)]
    task: Target,
    /// The new title; any further lines replace the description
    text: Option<String>,
    /// The same as TEXT
    #[arg(long, conflicts_with = "text", allow_hyphen_values = true)]
    title: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Remove tags
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    untag: Vec<String>,
}

pub fn edit(tasks: &Tasks, args: EditArgs) -> Result<()> {
    let edit = Edit {
        text: args.text.or(args.title),
        remove_tags: args.untag,
        ..args.fields.into_edit()
    };
    tasks.update(args.task.id, "updated", |board, id| board.edit(id, edit))
}

#[derive(clap::Args)]
pub struct StartArgs {
    #[command(flatten)]
    task: Target,
    /// Start it even if it is blocked, finished or claimed
    #[arg(long)]
    force: bool,
}

pub fn start(tasks: &Tasks, args: &StartArgs) -> Result<()> {
    tasks.update(args.task.id, "started", |board, id| {
        board.set_status(id, Status::Progress, Revival::default(), args.force)
    })
}

#[derive(clap::Args)]
pub struct ClaimedTarget {
    #[command(flatten)]
    pub task: Target,
    /// Do it even if someone else has claimed the task
    #[arg(long)]
    pub force: bool,
}

#[derive(clap::Args)]
pub struct CompleteArgs {
    #[command(flatten)]
    target: ClaimedTarget,
    /// What it came to, for the tasks that depend on it
    #[arg(long, short, allow_hyphen_values = true)]
    overview: Option<String>,
}

pub fn complete(tasks: &Tasks, CompleteArgs { target, overview }: CompleteArgs) -> Result<()> {
    tasks.update(target.task.id, "completed", |board, id| {
        board.complete(id, overview, target.force)
    })
}

#[derive(clap::Args)]
struct RevivalFlags {
    /// What should bring a deferred task back
    #[arg(long, value_name = "TEXT")]
    trigger: Option<String>,
    /// The day on which a deferred task is open again
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("condition").required(true).multiple(true).args(["trigger", "until"]))]
pub struct DeferArgs {
    #[command(flatten)]
    target: ClaimedTarget,
    #[command(flatten)]
    revival: RevivalFlags,
}

pub fn defer(tasks: &Tasks, DeferArgs { target, revival }: DeferArgs) -> Result<()> {
    status(
        tasks,
        StatusArgs {
            target,
            status: Status::Deferred,
            revival,
        },
    )
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    target: ClaimedTarget,
    /// open, progress, completed, deferred or archived; or "To Do", "In Progress" or "Done"
    status: Status,
    #[command(flatten)]
    revival: RevivalFlags,
}

pub fn status(
    tasks: &Tasks,
    StatusArgs {
        target,
        status,
        revival,
    }: StatusArgs,
) -> Result<()> {
    let revival = Revival::new(revival.trigger, revival.until.as_deref())?;
    tasks.update(target.task.id, &format!("now {status}:"), |board, id| {
        board.set_status(id, status, revival, target.force)
    })
}

#[derive(clap::Args)]
pub struct OverviewArgs {
    #[command(flatten)]
    task: Target,
    /// The overview; empty text removes it
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn overview(tasks: &Tasks, args: OverviewArgs) -> Result<()> {
    tasks.update(args.task.id, "updated", |board, id| {
        board.edit(
            id,
            Edit {
                overview: Some(args.text),
                ..Edit::default()
            },
        )
    })
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    task: Target,
    /// The file, from the project's root; empty text removes it
    #[arg(value_hint = clap::ValueHint::FilePath)]
    path: String,
}

pub fn plan(tasks: &Tasks, args: PlanArgs) -> Result<()> {
    tasks.update(args.task.id, "updated", |board, id| {
        board.edit(
            id,
            Edit {
                plan_file: Some(args.path),
                ..Edit::default()
            },
        )
    })
}

#[derive(clap::Args)]
pub struct BlockArgs {
    #[command(flatten)]
    pub task: Target,
    /// The blockers
    #[arg(long, required = true, value_name = "IDS", value_delimiter = ',', value_parser = id, add = ids())]
    pub by: Vec<Id>,
}

#[derive(clap::Args)]
pub struct RefArgs {
    #[command(flatten)]
    pub task: Target,
    /// The tasks referred to
    #[arg(long, required = true, value_name = "IDS", value_delimiter = ',', value_parser = id, add = ids())]
    pub to: Vec<Id>,
}
