//! Finds the details of a row. That needs git or a task store, so it is done only for the rows in
//! view. A detail that cannot be read is left blank.

pub use super::change::Change;
use super::change::change_of;
use super::row::{Row, Subject};
use crate::config::Config;
use crate::logging::OrLog;
use crate::ops::assignment::Assignment;
use crate::ops::recall::cost;
use crate::process;
use crate::session::{self, Site};
use crate::task::{Status, Task};
use crate::usage::{Cost, Pot};
use crate::workspace::Workspace;
use crate::worktree::Worktree;

#[derive(Clone, Default, PartialEq)]
pub struct Measure {
    pub repository: String,
    pub branch: String,
    pub agent: String,
    pub change: Option<Change>,
    /// The task that the row is working on, or how far its own tasks have got.
    pub task: String,
    /// What its sessions have cost.
    pub cost: String,
}

/// Leaves the task and the cost out.
pub fn measure_work(config: &Config, row: &Row) -> Measure {
    let live_agent = row.live.as_ref().map(|live| live.record.agent.clone());
    let Subject::Workspace(workspace) = &row.subject else {
        return Measure {
            agent: live_agent.unwrap_or_default(),
            ..Measure::default()
        };
    };
    let worktrees = workspace
        .worktrees(&config.dirs)
        .or_log()
        .unwrap_or_default();
    let own_agent = || {
        Some(process::program_name(
            &process::split_command(&workspace.metadata.agent.line).or_log()?[0],
        ))
    };
    Measure {
        repository: Vec::from_iter(worktrees.iter().map(Worktree::name)).join(","),
        branch: worktrees
            .first()
            .map(|first| first.branch.clone())
            .unwrap_or_default(),
        agent: live_agent.or_else(own_agent).unwrap_or_default(),
        change: change_of(&config.dirs, &row.site(config), &worktrees),
        ..Measure::default()
    }
}

pub fn measure(config: &Config, row: &Row) -> Measure {
    let task = row
        .workspace()
        .and_then(|workspace| describe_task(config, row, workspace));
    Measure {
        task: task.unwrap_or_default(),
        cost: cost_of(config, row)
            .and_then(Cost::describe)
            .unwrap_or_default(),
        ..measure_work(config, row)
    }
}

/// A workspace's cost is that of all its sessions. A run's and a schedule's are those of the latest run.
fn cost_of(config: &Config, row: &Row) -> Option<Cost> {
    match &row.subject {
        Subject::Workspace(workspace) => {
            cost::spent_in(config, &workspace.key(), row.live.as_ref()).or_log()
        }
        Subject::Run(control) => {
            let id = control
                .running()
                .map(|run| run.id)
                .or_else(|| Some(control.summary()?.id))?;
            Pot::of_run(&id).cost(&config.dirs)
        }
        Subject::Schedule(_, run) => Pot::of_run(&run.as_ref()?.id.to_string()).cost(&config.dirs),
    }
}

fn describe_task(config: &Config, row: &Row, workspace: &Workspace) -> Option<String> {
    let dirs = &config.dirs;
    if let Some(task) = Assignment::of(dirs, workspace).and_then(|given| given.task(dirs)) {
        return Some(format!(
            "{}{}",
            if task.is_done() { "✓" } else { "" },
            task.id
        ));
    }
    let project = session::project_at(
        dirs,
        &Site::of_workspace(config, workspace).launch_path(),
        None,
    );
    let board = project.read().or_log()?;
    let session = row.live.as_ref().map(|live| &live.record.id);
    let is_claimed = |task: &&Task| {
        session.is_some()
            && task
                .claim
                .as_ref()
                .is_some_and(|claim| claim.session.as_ref() == session)
    };
    if let Some(task) = board.tasks().iter().find(is_claimed) {
        return Some(task.id.to_string());
    }
    // A repository's tasks are the same for all its workspaces, and so say nothing of this one.
    let all = board.tasks().len() - board.count(Status::Archived);
    (all > 0 && project.root.starts_with(&workspace.path))
        .then(|| format!("✓{}/{all}", board.count(Status::Completed)))
}

impl Change {
    /// Returns what was added and what was removed, in a few characters each.
    pub fn describe(self) -> [String; 2] {
        let brief = |lines: usize| {
            if lines < 10_000 {
                lines.to_string()
            } else {
                format!("{}k", lines / 1000)
            }
        };
        match self {
            Self::Lines(added, removed) => {
                [format!("+{}", brief(added)), format!("-{}", brief(removed))]
            }
            Self::Files(files) => [crate::text::count(files, "file"), String::new()],
        }
    }
}
