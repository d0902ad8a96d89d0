//! A job as data: what it is to do, where, and how far it has got.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Away, Baseline, Outcome, Tally, Verdict};
use crate::git::RepoPath;
use crate::secrets::KeyFile;

use crate::task::{Id, Uid};
use crate::todo::Todo;
use crate::worktree::Worktree;

#[derive(Clone, Deserialize, Serialize)]
pub struct Job {
    /// This goes in the commit's trailer and in DONE.md, so that neither is made twice. Keys sort
    /// by time, which is the order in which jobs are carried on.
    pub key: String,
    pub item: Item,
    pub location: Location,
    pub stage: Stage,
    /// How the files stood before the work. There is none before Prepare ends, or without git.
    pub baseline: Option<Baseline>,
    /// The job leaves its work uncommitted. It goes on as it began, whatever a later run's flags
    /// are.
    pub no_commit: bool,
    /// How the last run that worked on it ended, once that has been dealt with.
    pub interruption: Option<Interruption>,
    /// Something happened that fails the job and must stop the whole run.
    pub stop_reason: Option<String>,
    /// The session of an earlier try, whose handoff the next one gets.
    pub previous_session: Option<String>,
    /// The plan that the task before it made.
    pub earlier_plan: Option<String>,
    /// How its latest session ended.
    pub exit_code: Option<i32>,
    /// The env file that its agent had. A later run must hold a commit with those secrets too.
    pub key_file: Option<KeyFile>,
    /// Where a review last found one of those secrets.
    pub found_secret: Option<String>,
    /// What an earlier attempt at the task has left.
    pub earlier: Option<Earlier>,
    /// What the user has to say to the agent.
    pub message: Option<String>,
    /// The next session is to reopen the previous one's conversation.
    pub reopens_conversation: bool,
    /// It conflicted with other work, or failed the check with it, and has gone back to the agent.
    pub has_conflicted: bool,
    /// Its work goes to a branch that the user named, whatever the checkout is on.
    #[serde(default)]
    pub lands_apart: bool,
    /// How often the reviewer's findings have gone back to the agent.
    pub review_rounds: usize,
    /// Its worktree has left its branch, to check a stack of jobs.
    #[serde(default)]
    pub is_visiting: bool,
    /// Where its agent and its check run, if not here. Its files are then never run here.
    #[serde(default)]
    pub away: Option<Away>,
    /// The name of its try on another machine, while that is under way.
    #[serde(default)]
    pub posting: Option<String>,
    /// A machine was lost, and it has been started on another.
    #[serde(default)]
    pub has_moved: bool,
    pub protection: Protection,
    pub tally: Tally,
}

/// What a job knows of the files that its check depends on.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Protection {
    /// The text of each script that the check runs, as the task found it. Git may not have them.
    pub scripts: BTreeMap<PathBuf, String>,
    /// The protected files that the task has changed, and that the check passes without.
    pub changed: BTreeSet<RepoPath>,
    pub rigging: Option<Rigging>,
    /// The check that the job has passed, or has been sent away with. A later run that has none
    /// uses it.
    #[serde(default)]
    pub check: Option<String>,
    /// A hook or the user may have changed the files since the check, so Land repeats it.
    #[serde(default)]
    pub is_check_stale: bool,
}

/// The check passes only with the task's own version of a protected file.
#[derive(Clone, Deserialize, Serialize)]
pub struct Rigging {
    /// A later run uses this check if it has none of its own.
    pub script: String,
    pub reason: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Earlier {
    /// Why it did not complete the task.
    pub setback: String,
    /// The retired worktree whose branch has its work.
    pub kept: Option<Worktree>,
    /// The commits that earlier attempts made in the checkout, oldest first.
    pub commits: Vec<String>,
}

/// A task, and the queue that it came from.
#[derive(Clone, Deserialize, Serialize)]
pub struct Item {
    pub todo: Todo,
    pub origin: Origin,
    /// The name of the agent that the task asks for.
    pub agent: Option<String>,
    /// Only a task of the graph has one. Unlike its id, it survives a merge.
    pub uid: Option<Uid>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// `copies` is how many tasks just like it the file has, which tells whether this one has been
    /// removed yet.
    File {
        path: PathBuf,
        copies: usize,
    },
    Graph(Id),
    /// No queue holds it.
    Prompt,
}

/// Where a job's files are.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    /// The user's own checkout, or a directory without git.
    Checkout,
    /// It is to get a worktree of its own.
    NewWorktree,
    /// It has one, which it lands from and then retires.
    OwnWorktree(Worktree),
    /// Whoever started the run has made this worktree, and decides what becomes of it.
    CallersWorktree(Worktree),
}

/// What a job does next. Each stage holds only what is known by then.
#[derive(Clone, Deserialize, Serialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Stage {
    /// Set up the worktree, and take the baseline.
    Prepare,
    /// Run the agent.
    Work {
        feedback: Option<Feedback>,
    },
    /// Run the user's check.
    Verify,
    /// Have a second agent judge the work.
    Judge,
    /// Find what the task changed, and show it to the plugins. Only a hold that the user has been
    /// shown can be accepted.
    Review {
        conclusion: Conclusion,
        was_held: bool,
    },
    Commit {
        conclusion: Conclusion,
    },
    /// Bring the commits onto the base branch.
    Land {
        conclusion: Conclusion,
        /// The last commit that the check is known to pass at.
        verified: Option<String>,
        /// The base branch may already have made this move.
        proposed: Option<BranchMove>,
    },
    /// Remove the worktree, keeping whatever only it holds.
    Retire {
        conclusion: Conclusion,
        landed_as: Option<String>,
    },
    /// Only the queue's record of the job is left to write.
    Done {
        conclusion: Conclusion,
    },
}

#[derive(Clone, Deserialize, Serialize)]
pub struct BranchMove {
    pub from: String,
    pub to: String,
}

/// Why the work has come back to the agent.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Feedback {
    Check { script: String, output: String },
    Hook { output: String },
    Findings { findings: String },
    Conflict { paths: Vec<RepoPath> },
}

/// What came of the agent's work.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Completed,
    NoChanges,
    Planned,
    Failed {
        reason: String,
    },
    /// The task could not be given to an agent, which says nothing about the other tasks.
    Refused {
        reason: String,
    },
    NeedsInput {
        question: String,
    },
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    /// The run ended in good order, as after `--stop` or a hold.
    Stopped,
    Killed,
}

impl Job {
    pub fn new(item: Item, location: Location) -> Self {
        Self {
            key: uuid::Uuid::now_v7().simple().to_string(),
            item,
            location,
            stage: Stage::Prepare,
            baseline: None,
            no_commit: false,
            interruption: None,
            stop_reason: None,
            previous_session: None,
            earlier_plan: None,
            exit_code: None,
            key_file: None,
            found_secret: None,
            earlier: None,
            message: None,
            reopens_conversation: false,
            has_conflicted: false,
            lands_apart: false,
            review_rounds: 0,
            is_visiting: false,
            away: None,
            posting: None,
            has_moved: false,
            protection: Protection::default(),
            tally: Tally::default(),
        }
    }

    pub fn title(&self) -> &str {
        &self.item.todo.title
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        match &self.location {
            Location::OwnWorktree(worktree) | Location::CallersWorktree(worktree) => Some(worktree),
            Location::Checkout | Location::NewWorktree => None,
        }
    }

    /// Returns the retired worktree whose branch this job carries on.
    pub fn kept_worktree(&self) -> Option<&Worktree> {
        self.earlier.as_ref()?.kept.as_ref()
    }

    pub fn is_in_checkout(&self) -> bool {
        matches!(self.location, Location::Checkout)
    }

    /// Returns the job's result. It is unfinished until the job is done.
    pub fn outcome(&self) -> Outcome {
        let verdict = match &self.stage {
            Stage::Done { conclusion } => conclusion.verdict(),
            _ => Verdict::Unfinished,
        };
        let error = self
            .stage
            .conclusion()
            .and_then(Conclusion::failure)
            .map(String::from);
        Outcome {
            task: self.item.task_id(),
            title: self.title().into(),
            verdict,
            error,
            tally: self.tally.clone(),
        }
    }
}

impl Item {
    pub fn new(todo: Todo, origin: Origin) -> Self {
        Self {
            todo,
            origin,
            agent: None,
            uid: None,
        }
    }

    pub fn task_id(&self) -> Option<Id> {
        if let Origin::Graph(id) = self.origin {
            Some(id)
        } else {
            None
        }
    }

    /// Returns a name that is the same for the same task in a later run.
    pub fn identity(&self) -> String {
        match self.task_id() {
            Some(id) => id.to_string(),
            None => self.todo.identity(),
        }
    }
}

impl Stage {
    pub fn review(conclusion: Conclusion) -> Self {
        Self::Review {
            conclusion,
            was_held: false,
        }
    }

    /// Returns `None` while the agent's part is not over.
    pub fn conclusion(&self) -> Option<&Conclusion> {
        match self {
            Self::Prepare | Self::Work { .. } | Self::Verify | Self::Judge => None,
            Self::Review { conclusion, .. }
            | Self::Commit { conclusion }
            | Self::Land { conclusion, .. }
            | Self::Retire { conclusion, .. }
            | Self::Done { conclusion } => Some(conclusion),
        }
    }

    pub fn is_held(&self) -> bool {
        matches!(self, Self::Review { was_held: true, .. })
    }

    pub fn is_past_commit(&self) -> bool {
        matches!(
            self,
            Self::Land { .. } | Self::Retire { .. } | Self::Done { .. }
        )
    }
}

impl Conclusion {
    pub fn failed(reason: impl std::fmt::Display) -> Self {
        Self::Failed {
            reason: format!("{reason:#}"),
        }
    }

    pub fn refused(reason: impl std::fmt::Display) -> Self {
        Self::Refused {
            reason: format!("{reason:#}"),
        }
    }

    /// Returns why the task is not done, which may be a question.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Self::Failed { reason } | Self::Refused { reason } => Some(reason),
            Self::NeedsInput { question } => Some(question),
            Self::Completed | Self::NoChanges | Self::Planned => None,
        }
    }

    pub(super) fn verdict(&self) -> Verdict {
        match self {
            Self::Completed => Verdict::Completed,
            Self::NoChanges => Verdict::NoChanges,
            Self::Planned => Verdict::Planned,
            Self::Failed { .. } | Self::Refused { .. } => Verdict::Failed,
            Self::NeedsInput { .. } => Verdict::NeedsInput,
        }
    }
}
