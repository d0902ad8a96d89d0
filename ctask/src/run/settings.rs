//! What the user asked of a run.

use serde::{Deserialize, Serialize};

use crate::job;
use crate::task::Id;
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
    pub fn callers_worktree(&self) -> Option<&Worktree> {
        match &self.source {
            Source::Prompt { worktree, .. } => worktree.as_deref(),
            Source::Todo | Source::Tasks(_) => None,
        }
    }
}
