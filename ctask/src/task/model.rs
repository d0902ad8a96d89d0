//! Defines a task, with its status, priority and claim.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::scalars::{Day, Id, Time, Uid};
use crate::text;

// These are not fields of `Task`, because a store may hold anything of its user's own under them.
pub(super) const AGENT_KEY: &str = "agent";
pub(super) const ORIGIN_KEY: &str = "origin";
pub(super) const QUESTION_KEY: &str = "question";

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: Id,
    #[serde(default)]
    pub uid: Uid,
    /// The id that the task was created with, if a merge has renumbered it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_id: Option<Id>,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: Status,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Priority::is_default"
    )]
    pub priority: Priority,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub tags: Vec<String>,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub blocked_by: Vec<Id>,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub references: Vec<Id>,
    /// The uid of the task that each id in `blocked_by` and `references` meant when it was written.
    /// It is filled in only in the file, where it keeps edges right when git merges line by line.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub link_uids: BTreeMap<Id, Uid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overview: Option<String>,
    /// The condition that should bring a deferred task back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    /// The day on which a deferred task is open again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Day>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Box<Claim>>,
    /// The session that created the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// Keys that ctask does not know, kept as they are.
    #[serde(flatten)]
    pub other: BTreeMap<String, serde_json::Value>,
}

fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Claim {
    pub user: String,
    pub host: String,
    pub session: Option<String>,
    pub at: Time,
}

impl Task {
    /// Tells whether the tasks that this one blocks may start. A task that was archived without
    /// being completed still blocks them.
    pub fn is_done(&self) -> bool {
        self.status == Status::Completed
            || self.status == Status::Archived && self.completed_at.is_some()
    }

    /// Returns the name of the agent that is to do the task.
    pub fn agent(&self) -> Option<&str> {
        self.other.get(AGENT_KEY)?.as_str()
    }

    /// Returns what a plugin made the task from, such as an issue's address.
    pub fn origin(&self) -> Option<&str> {
        self.other.get(ORIGIN_KEY)?.as_str()
    }

    /// Returns what an agent needs to know before it can go on.
    pub fn question(&self) -> Option<&str> {
        self.other.get(QUESTION_KEY)?.as_str()
    }

    /// Sets one of the keys that are kept in `other`. Empty text removes it, unless it holds
    /// something other than text.
    pub(super) fn set_text(&mut self, key: &str, text: String) {
        if !text.trim().is_empty() {
            self.other.insert(key.into(), text.into());
        } else if self
            .other
            .get(key)
            .is_some_and(serde_json::Value::is_string)
        {
            self.other.remove(key);
        }
    }

    pub fn has_tag(&self, wanted: &str) -> bool {
        let wanted = text::fold(wanted.trim_start_matches('#'));
        self.tags.iter().any(|tag| text::fold(tag) == wanted)
    }

    pub fn is_unfinished(&self) -> bool {
        !matches!(self.status, Status::Completed | Status::Archived)
    }

    pub fn changed_at(&self) -> Option<Time> {
        self.updated_at.max(self.created_at)
    }

    /// Returns the ids of the task's blockers and references.
    pub fn links(&self) -> impl Iterator<Item = Id> {
        self.blocked_by.iter().chain(&self.references).copied()
    }

    /// Points each edge at the id that `new_id` returns for it, and removes the edge if that is
    /// `None`.
    pub fn relink(&mut self, new_id: impl Fn(Id) -> Option<Id>) {
        for edges in [&mut self.blocked_by, &mut self.references] {
            edges.retain_mut(|edge| new_id(*edge).map(|new| *edge = new).is_some());
            edges.sort_unstable();
            edges.dedup();
        }
    }

    /// Tells whether `session` created the task or holds its claim.
    pub fn belongs_to(&self, session: &str) -> bool {
        self.session.as_deref() == Some(session)
            || self
                .claim
                .as_ref()
                .is_some_and(|claim| claim.session.as_deref() == Some(session))
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    strum::IntoStaticStr,
    DeserializeFromStr,
    SerializeDisplay,
)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Open,
    Progress,
    Completed,
    Deferred,
    Archived,
}

impl Status {
    pub const ALL: [Self; 5] = [
        Self::Open,
        Self::Progress,
        Self::Completed,
        Self::Deferred,
        Self::Archived,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(status) = Self::ALL
            .into_iter()
            .find(|status| status.name().eq_ignore_ascii_case(text))
        {
            return Ok(status);
        }
        match text.replace([' ', '_', '-'], "").to_lowercase().as_str() {
            "todo" => Ok(Self::Open),
            "inprogress" => Ok(Self::Progress),
            "done" | "complete" => Ok(Self::Completed),
            _ if text.trim() != text => text.trim().parse(),
            _ => bail!(
                "\"{text}\" is not a status; use {}",
                Self::ALL.map(Self::name).join(", ")
            ),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How urgent a task is. The most urgent priority sorts first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    DeserializeFromStr,
    SerializeDisplay,
)]
pub enum Priority {
    Critical,
    High,
    #[default]
    Medium,
    Low,
}

impl Priority {
    pub fn is_default(&self) -> bool {
        *self == Self::Medium
    }
}

impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().trim_start_matches('p') {
            "critical" | "urgent" | "0" => Self::Critical,
            "high" | "h" | "1" => Self::High,
            "medium" | "normal" | "m" | "2" => Self::Medium,
            "low" | "l" | "3" | "4" => Self::Low,
            _ => bail!("\"{text}\" is not a priority; use critical, high, medium or low"),
        })
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Critical => "critical",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        })
    }
}
