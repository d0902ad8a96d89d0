//! The index of what was said in every conversation, and of what that cost.
//!
//! It has the only copy of whatever the agents have since cleaned up. A session that ends leaves its
//! part in the `inbox`, which is taken in before the index is read.

mod feed;
pub mod inbox;
mod query;
mod search;
mod spending;
mod words;

use std::path::PathBuf;

use anyhow::Result;
pub use feed::{Feed, SourceId};
pub use query::{Query, Snippet};
pub use search::Scope;
use serde::{Deserialize, Serialize};
pub use spending::{Grouping, Sum};

use crate::config::{Config, Dirs};
use crate::storage::Database;
use crate::usage::Report;

const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

/// What an adapter finds in its agent's events or logs.
#[derive(Clone, Debug)]
pub enum Entry {
    /// What follows belongs to this conversation.
    Conversation {
        id: String,
        dir: Option<PathBuf>,
    },
    Said(Passage),
    Usage(Report),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Passage {
    pub id: String,
    /// In milliseconds of Unix time.
    pub time: i64,
    pub kind: Kind,
    pub text: String,
}

#[derive(
    Clone, Copy, Debug, Deserialize, PartialEq, Serialize, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Request,
    Answer,
    Command,
    File,
    Task,
    Note,
    Memory,
}

/// A session, or a conversation that was held outside ctask.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Source {
    /// The session's id, or else the conversation's.
    pub name: String,
    pub agent: String,
    /// The name of the workspace or the directory.
    pub workspace: String,
    pub dir: PathBuf,
    /// The workspace and the repositories that it worked on.
    pub projects: Vec<PathBuf>,
    /// The key under which a session's record is stored.
    pub history: Option<String>,
    pub task: Option<String>,
    pub run: Option<String>,
    pub schedule: Option<String>,
    /// The key of the job that it worked for.
    pub job: Option<String>,
    /// Each as `HASH SUBJECT`.
    pub commits: Vec<String>,
    /// Even the agent's own dollars are not what was paid.
    pub is_estimate: bool,
    /// The session ended without being indexed, and was added later from its record.
    pub is_adopted: bool,
    /// Its agent kept the conversation in a private home.
    pub is_isolated: bool,
    /// The agent's log that it was imported from.
    pub log: Option<PathBuf>,
}

pub struct Index<'a> {
    database: Database,
    config: &'a Config,
}

impl<'a> Index<'a> {
    /// Opens the index, with every session that has ended.
    pub fn open(config: &'a Config) -> Result<Self> {
        let database = Database::open(&path(&config.dirs), &MIGRATIONS)?;
        let index = Self { database, config };
        inbox::take_in(&index)?;
        Ok(index)
    }

    /// Reads all of the index, if there is one, and fails if any is damaged.
    pub fn examine(dirs: &Dirs) -> Result<()> {
        let path = path(dirs);
        if path.exists() {
            let verdict =
                Database::open(&path, &MIGRATIONS)?.value::<String>("PRAGMA quick_check", [])?;
            anyhow::ensure!(
                verdict.as_deref() == Some("ok"),
                "{} is damaged",
                path.display()
            );
        }
        Ok(())
    }

    /// Returns the sources whose name starts or ends with `part`.
    pub fn named(&self, part: &str) -> Result<Vec<Source>> {
        let sql = "SELECT record FROM sources
            WHERE substr(name, 1, length(?1)) = ?1 OR substr(name, -length(?1)) = ?1";
        self.database.records(sql, [part])
    }

    pub fn sessions(&self) -> Result<Vec<Source>> {
        let sql = "SELECT record FROM sources WHERE history IS NOT NULL ORDER BY name";
        self.database.records(sql, [])
    }

    /// Returns every workspace and repository that anything was said in.
    pub fn projects(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT DISTINCT value FROM json_each((
            SELECT json_group_array(record -> '$.projects') FROM sources
            WHERE id IN (SELECT max(id) FROM sources GROUP BY workspace)))";
        let lists: Vec<Vec<PathBuf>> = self.database.records(sql, [])?;
        Ok(lists.concat())
    }

    /// Returns how far a log has been imported.
    pub fn cursor<T: serde::de::DeserializeOwned>(&self, log: &str) -> Result<Option<T>> {
        let sql = "SELECT cursor FROM logs WHERE name = ?";
        Ok(self.database.records(sql, [log])?.pop())
    }

    pub fn has_passed(&self, milestone: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM milestones WHERE name = ?";
        Ok(self.database.value::<i64>(sql, [milestone])?.is_some())
    }

    pub fn pass(&self, milestone: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO milestones VALUES (?)";
        self.database.execute(sql, [milestone]).map(drop)
    }
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.data.join("index.db")
}
