//! What the user asked of a run.

use serde::{Deserialize, Serialize};

use crate::job;
use crate::task::{Id, Task};
use crate::todo::Todo;
use crate::worktree::Worktree;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Settings {
    pub source: Source,
    /// How each task is done.
    pub job: job::Settings,
    pub keep_going: bool,
    pub watch: bool,
    pub max_tasks: Option<usize>,
    /// How many tasks run at once, each in a worktree. With `None` they run in the checkout itself.
    pub jobs: Option<usize>,
    /// Only the graph's tasks that have all these tags are run.
    pub tags: Vec<String>,
    pub retry: Option<Retry>,
}

/// The run is to try one task again.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Retry {
    /// The task, unless it is the graph's.
    pub todo: Option<Todo>,
    pub message: Option<String>,
    /// It starts over, and leaves any earlier branch alone.
    pub is_fresh: bool,
    /// The run's agent does it, even if the task names another.
    pub overrides_agent: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub enum Source {
    #[default]
    Todo,
    /// These tasks of the graph, or all if there are none.
    Tasks(Vec<Id>),
    /// One task that no queue holds. Whoever gave it keeps its record and tells the user.
    Prompt {
        todo: Todo,
        /// The work is done and left here, if there is one.
        worktree: Option<Box<Worktree>>,
    },
}

impl Settings {
    pub fn uses_worktrees(&self) -> bool {
        self.jobs.is_some() || self.job.branch.is_some() || self.job.away.is_some()
    }

    /// Returns how many tasks may work at once. Only the graph says which tasks are independent.
    pub fn slots(&self) -> usize {
        let away = self
            .job
            .away
            .as_ref()
            .filter(|_| matches!(self.source, Source::Tasks(_)));
        match (self.jobs, away) {
            (Some(jobs), Some(away)) => jobs.min(away.slots(jobs)),
            (None, Some(away)) => away.slots(1),
            (jobs, None) => jobs.unwrap_or(1),
        }
    }

    pub fn wants_task(&self, task: &Task) -> bool {
        let is_named = match &self.source {
            Source::Tasks(named) => named.is_empty() || named.contains(&task.id),
            Source::Todo | Source::Prompt { .. } => false,
        };
        is_named && self.tags.iter().all(|tag| task.has_tag(tag))
    }

    pub fn wants_todo(&self, todo: &Todo) -> bool {
        match self.retry.as_ref().and_then(|retry| retry.todo.as_ref()) {
            Some(only) => only == todo,
            None => !todo.is_ticked(),
        }
    }

    pub fn callers_worktree(&self) -> Option<&Worktree> {
        match &self.source {
            Source::Prompt { worktree, .. } => worktree.as_deref(),
            Source::Todo | Source::Tasks(_) => None,
        }
    }
}
