//! What the two sides say to each other.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::{Price, Widening};
use crate::event::Event;
use crate::git::Hash;
use crate::index::inbox::Delivery;
use crate::isolation::Choice;
use crate::job::state::Protection;
use crate::job::{Job, Settings, Stage, Tally};
use crate::remote::Link;
use crate::session::{Phase, Record, Site};

pub type NearLink = Link<ToFar, ToNear>;
pub type FarLink = Link<ToNear, ToFar>;

#[derive(Deserialize, Serialize)]
pub enum ToFar {
    /// Asks which of these programs are missing.
    Probe(Vec<String>),
    /// Names the try that the rest is about, and how many bytes of its events are known.
    Hello {
        name: String,
        repository: String,
        events_read: u64,
    },
    /// The git objects and an archive of other files come with it.
    Start(Box<Order>),
    Answer {
        id: String,
        answer: Answer,
    },
    /// A budget is spent, for this reason.
    Halt(String),
    /// The work is to end now, and be handed back as it is.
    Stop,
    /// The result is safe, so all of the try can be removed.
    Release,
}

#[derive(Deserialize, Serialize)]
pub enum ToNear {
    Missing(Vec<String>),
    /// There is no such try here. These commits of the repository are.
    Unknown(Vec<Hash>),
    Begun,
    /// An event, and how many bytes of them that makes.
    Event(Box<Event>, u64),
    Status(Status),
    Ask {
        id: String,
        ask: Ask,
    },
    /// The git objects and an archive of kept files come with it.
    Done(Box<Report>),
    Released,
    Error(String),
}

/// All that the far side needs to know.
#[derive(Deserialize, Serialize)]
pub struct Order {
    pub job: Job,
    pub settings: Settings,
    pub site: Site,
    /// The commit that has the files to work on.
    pub start: Hash,
    /// The commit that the task's work is measured from.
    pub base: Hash,
    /// The check is to be run once, and nothing else.
    pub only_checks: bool,
    /// The commits at which a shallow repository's history ends.
    pub shallow: String,
    /// The name and the address that commits are made under.
    pub author: (String, String),
    /// The directory in the worktree that has the hooks, if they are not in the git directory.
    pub hooks_path: Option<std::path::PathBuf>,
    pub setup_command: Option<String>,
    pub teardown_command: Option<String>,
    pub agents: BTreeMap<String, String>,
    pub plugins: toml::Table,
    pub prices: BTreeMap<String, Price>,
    pub has_mcp: bool,
    pub has_index: bool,
    pub isolation: Choice,
    pub widening: Widening,
    /// What to say when the budget in the settings is spent.
    pub budget_message: Option<String>,
    /// A pod gets these from its Secret instead.
    pub variables: Vec<(String, String)>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Status {
    /// The session that is running, if one is.
    pub session: Option<Glimpse>,
    /// What the try has spent.
    pub dollars: f64,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Glimpse {
    pub id: String,
    pub agent: String,
    pub phase: Phase,
    pub last_message: Option<String>,
}

/// A ctask command that the agent gave, which is about the project.
#[derive(Deserialize, Serialize)]
pub struct Ask {
    pub args: Vec<String>,
    pub input: String,
}

#[derive(Deserialize, Serialize)]
pub struct Answer {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// How a try ended.
#[derive(Deserialize, Serialize)]
pub struct Report {
    /// The commit that has the files as they were left.
    pub tip: Hash,
    /// The commits of any other branches that the agent made.
    pub others: Vec<Hash>,
    /// The subjects of the agent's own commits.
    pub subjects: Vec<String>,
    pub stage: Stage,
    /// What kept it from its end, unless it was told to stop.
    pub error: Option<String>,
    pub tally: Tally,
    pub protection: Protection,
    pub plan: Option<String>,
    pub exit_code: Option<i32>,
    pub review_rounds: usize,
    pub sessions: Vec<(Record, Option<Delivery>)>,
}
