//! One task on its way to a commit, saved at every stage so that a killed run can be finished.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::changes::Baseline;
use super::todo::Todo;
use crate::storage::{self, Kind};
use crate::task::Id;
use crate::worktree::Worktree;

const VERSION: u32 = 1;

#[derive(Clone, Deserialize, Serialize)]
pub struct Item {
    pub todo: Todo,
    pub origin: Origin,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// `copies` is how many tasks just like it the file has, which tells whether this one has been removed yet.
    File {
        path: PathBuf,
        copies: usize,
    },
    Graph(Id),
    /// No queue holds it.
    Prompt,
}

impl Item {
    pub fn task_id(&self) -> Option<Id> {
        if let Origin::Graph(id) = self.origin { Some(id) } else { None }
    }

    /// The same for the same task in a later run.
    pub fn identity(&self) -> String {
        self.task_id()
            .map_or_else(|| storage::sha256(format!("{}\n{}", self.todo.title, self.todo.prompt)), |id| id.to_string())
    }
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Completed,
    NoChanges,
    Planned,
    Failed,
    /// It has not been judged, or its commit has not been made. The next run takes it up.
    #[default]
    Unfinished,
    Held,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::NoChanges => "no changes",
            Self::Planned => "planned",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
            Self::Held => "held",
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Completed | Self::NoChanges | Self::Planned)
    }
}

/// What has come of a task so far.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Outcome {
    pub title: String,
    pub verdict: Verdict,
    pub error: Option<String>,
    pub report: Option<String>,
    /// What the verify command printed, if it failed last time.
    pub verify_output: Option<String>,
    /// The file that a plan was saved in.
    pub plan: Option<String>,
    /// Short hashes: the agent's own commits, then ctask's.
    pub commits: Vec<String>,
    /// The branch that holds work which is not in the checkout.
    pub branch: Option<String>,
    pub sessions: Vec<String>,
    pub denied_tools: Vec<String>,
    pub notes: Vec<String>,
    pub seconds: i64,
    pub cost_usd: Option<f64>,
}

impl Outcome {
    pub fn fail(&mut self, error: impl std::fmt::Display) {
        (self.verdict, self.error) = (Verdict::Failed, Some(format!("{error:#}")));
    }
}

/// How far a worktree's commits have got on their way to the checkout.
#[derive(Clone, Default, Deserialize, Serialize)]
pub enum Integration {
    #[default]
    NotBegun,
    /// The task store is being added to the branch, whose tip was this without it.
    Landing { own_tip: String },
    /// All that is left is to tidy up.
    Over { keeps_worktree: bool },
}

#[derive(Deserialize, Serialize)]
pub struct Attempt {
    /// Goes in the commit's trailer and in DONE.md, so that neither is made twice.
    pub key: String,
    pub item: Item,
    /// `None` where nothing is committed.
    pub baseline: Option<Baseline>,
    pub worktree: Option<Worktree>,
    /// The session of an earlier try, whose handoff the next one gets.
    pub previous_session: Option<String>,
    /// The plan that the task before it made.
    pub earlier_plan: Option<String>,
    /// Its verdict is `Unfinished` until the agent's part is over.
    pub outcome: Outcome,
    /// Only a hold that the user has been shown can be accepted.
    pub was_held: bool,
    pub has_switched_branch: bool,
    /// ctask has made its commit, or found that none is needed.
    pub is_committed: bool,
    #[serde(default)]
    pub integration: Integration,
    #[serde(skip)]
    path: PathBuf,
}

impl Attempt {
    pub fn new(state_dir: &Path, item: Item) -> Self {
        // Sorts by time, which is the order in which attempts are taken up again.
        let key = uuid::Uuid::now_v7().simple().to_string();
        let (path, outcome) = (
            state_dir.join("attempts").join(format!("{key}.json")),
            Outcome { title: item.todo.title.clone(), ..Outcome::default() },
        );
        Self {
            key,
            item,
            baseline: None,
            worktree: None,
            previous_session: None,
            earlier_plan: None,
            outcome,
            was_held: false,
            has_switched_branch: false,
            is_committed: false,
            integration: Integration::default(),
            path,
        }
    }

    /// Those that an earlier run left.
    pub fn unfinished(state_dir: &Path) -> Result<Vec<Self>> {
        let paths = storage::entries_of(&state_dir.join("attempts"))
            .into_iter()
            .filter(|path| path.extension().is_some_and(|kind| kind == "json"));
        paths
            .filter_map(|path| {
                storage::read_json(&path, VERSION).map(|attempt| Some(Self { path, ..attempt? })).transpose()
            })
            .collect()
    }

    pub fn is_judged(&self) -> bool {
        self.outcome.verdict != Verdict::Unfinished
    }

    /// Whether its run ended in good order, as after `--stop`, rather than being killed.
    pub fn was_halted(&self) -> bool {
        self.baseline.as_ref().is_some_and(Baseline::is_halted)
    }

    pub fn is_saved(&self) -> bool {
        self.path.exists()
    }

    pub fn save(&self) -> Result<()> {
        self.path.parent().map(storage::create_private_dir).transpose()?;
        storage::write_json(&self.path, Kind::Record, VERSION, self)
    }

    pub fn forget(&self) -> Result<()> {
        storage::remove_file(&self.path)
    }
}
