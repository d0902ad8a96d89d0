//! A job's result, as the user is told it.

use serde::{Deserialize, Serialize};

use super::excerpt;
use crate::session::Record;
use crate::task::Id;
use crate::text;
use crate::usage::Cost;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Outcome {
    pub task: Option<Id>,
    pub title: String,
    pub verdict: Verdict,
    /// Why the task is not done. If it needs input, this is the question.
    pub error: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Completed,
    #[strum(serialize = "no changes")]
    NoChanges,
    Planned,
    Failed,
    #[strum(serialize = "needs input")]
    NeedsInput,
    /// The next run carries it on.
    #[default]
    Unfinished,
    Held,
}

/// What a job has gathered on its way.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Tally {
    pub report: Option<String>,
    /// What the check printed, if it failed last time.
    pub verify_output: Option<String>,
    /// The file that a plan was saved in.
    pub plan: Option<String>,
    /// These are short hashes: the agent's own commits, and then ctask's.
    pub commits: Vec<String>,
    /// The branch that holds work which is not in the checkout.
    pub branch: Option<String>,
    pub sessions: Vec<String>,
    pub denied_tools: Vec<String>,
    pub notes: Vec<String>,
    /// What weakens the evidence that the task is done.
    pub caveats: Vec<String>,
    /// The agent that last worked on it.
    pub agent: Option<String>,
    /// The other machine that it last worked on, if any.
    pub ran_on: Option<String>,
    pub seconds: i64,
    #[serde(flatten)]
    pub cost: Cost,
    /// How many files its sessions changed. Without git, this is the only sign of work.
    pub files_changed: usize,
}

impl Outcome {
    /// Names the task by its id, if it has one, and its title.
    pub fn name(&self) -> String {
        text::task_name(self.task, &self.title)
    }

    pub fn question(&self) -> Option<&str> {
        self.error
            .as_deref()
            .filter(|_| self.verdict == Verdict::NeedsInput)
    }

    /// Removes a session, and the words that it ended with.
    pub fn forget_session(&mut self, id: &str) {
        if self.tally.sessions.last().is_some_and(|last| last == id) {
            self.tally.report = None;
            if self.question().is_some() {
                self.error = Some("its question has been forgotten".into());
            }
        }
        self.tally.sessions.retain(|session| session != id);
    }

    /// Returns the lines that show why the check failed, if it did.
    pub fn failing_lines(&self) -> Option<String> {
        let output = self.tally.verify_output.as_deref();
        output
            .filter(|_| !self.verdict.is_success())
            .map(excerpt::for_people)
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Completed | Self::NoChanges | Self::Planned)
    }
}

impl Tally {
    /// Adds a session of the agent that does the task.
    pub(super) fn add_work(&mut self, record: &Record) {
        self.agent = Some(record.agent.clone());
        self.report = record.essence.report.clone().or(self.report.take());
        self.files_changed += record.files_changed;
        self.add_session(record);
    }

    pub(super) fn add_session(&mut self, record: &Record) {
        let account = &record.account;
        self.sessions.push(record.id.clone());

        self.seconds += record.seconds();

        self.cost = self.cost.plus(account.cost);
        self.denied_tools.extend(
            account
                .denied_tools
                .iter()
                .chain(&account.denied_while_planning)
                .cloned(),
        );
        self.denied_tools.sort();
        self.denied_tools.dedup();
        self.add_notes(record.describe_left_running());
        self.add_notes(record.isolation_notes.clone());
    }

    /// A stage that is repeated after a crash says nothing twice.
    pub(super) fn add_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        add_new(&mut self.notes, notes);
    }

    pub(super) fn add_commits(&mut self, commits: impl IntoIterator<Item = String>) {
        add_new(&mut self.commits, commits);
    }
}

fn add_new(known: &mut Vec<String>, items: impl IntoIterator<Item = String>) {
    for item in items {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}
