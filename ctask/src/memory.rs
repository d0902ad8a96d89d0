//! Memory: named documents that outlive runs, kept outside any repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::Serialize;

use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::Database;
use crate::{secrets, text};

pub const DEFAULT_NAME: &str = "MEMORIES.md";
pub const SIZE_LIMIT: usize = 4 << 20;
const NAME_CHARS: usize = 200;

/// This variable holds the schedule's id in every process that a scheduled run starts.
pub const SCHEDULE_VARIABLE: &str = "CTASK_SCHEDULE";

const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE documents (
        owner TEXT NOT NULL,
        name TEXT NOT NULL COLLATE NOCASE,
        revision INTEGER NOT NULL,
        updated_at INTEGER NOT NULL,
        text TEXT NOT NULL,
        PRIMARY KEY (owner, name)
    ) STRICT
"];

/// The schedule, workspace or project that a memory document belongs to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Owner(pub String);

impl Owner {
    pub fn schedule(id: &str) -> Self {
        Self(format!("schedule:{id}"))
    }

    pub fn workspace(name: &str, identity: &str) -> Self {
        Self(format!("workspace:{name}:{identity:.8}"))
    }

    pub fn project(root: &Path) -> Self {
        Self(format!("project:{}", root.display()))
    }

    /// Returns the schedule that started this process, if any.
    pub fn running_schedule() -> Option<Self> {
        running_schedule_id().map(|id| Self::schedule(&id))
    }
}

pub fn running_schedule_id() -> Option<String> {
    std::env::var(SCHEDULE_VARIABLE)
        .or_log()
        .filter(|id| !id.is_empty())
}

#[derive(Serialize)]
pub struct DocumentInfo {
    pub owner: Owner,
    pub name: String,
    /// The revision goes up by one with each write. A document that has never been written is at 0.
    pub revision: i64,
    pub bytes: usize,
    pub updated_at: Option<DateTime<Utc>>,
}

#[derive(Serialize)]
pub struct Document {
    #[serde(flatten)]
    pub entry: DocumentInfo,
    pub text: String,
}

pub struct Memory {
    path: PathBuf,
}

impl Memory {
    pub fn of(dirs: &Dirs) -> Self {
        Self {
            path: dirs.data.join("memory.db"),
        }
    }

    /// Opens the database only if it exists, so that reading never creates it.
    fn existing(&self) -> Result<Option<Database>> {
        self.path
            .exists()
            .then(|| Database::open(&self.path, &MIGRATIONS))
            .transpose()
    }

    /// Lists the documents that are not empty, for one owner or for all. Each owner's default
    /// document comes first.
    pub fn list(&self, owner: Option<&Owner>) -> Result<Vec<DocumentInfo>> {
        let Some(database) = self.existing()? else {
            return Ok(Vec::new());
        };
        let sql = format!(
            "SELECT {ENTRY} FROM documents WHERE {} AND octet_length(text) > 0 ORDER BY owner, name != ?2, name",
            if owner.is_some() {
                "owner = ?1"
            } else {
                "?1 IS NULL"
            }
        );
        database.rows(
            &sql,
            params![owner.map(|owner| &owner.0), DEFAULT_NAME],
            read_entry,
        )
    }

    pub fn read(&self, owner: &Owner, name: &str) -> Result<Document> {
        let found = self
            .existing()?
            .map(|database| find(&database, owner, name))
            .transpose()?;
        Ok(found.flatten().unwrap_or_else(|| blank(owner, name)))
    }

    /// Appends `text` to a document, on a line of its own.
    pub fn append(&self, owner: &Owner, name: &str, text: &str) -> Result<DocumentInfo> {
        ensure!(!text.trim().is_empty(), "there is nothing to append");
        let text = &secrets::masked(text);
        let ending = |text: &str| {
            if text.is_empty() || text.ends_with('\n') {
                ""
            } else {
                "\n"
            }
        };
        self.change(owner, name, |old| {
            Ok([&old.text, ending(&old.text), text, ending(text)].concat())
        })
    }

    pub fn replace(
        &self,
        owner: &Owner,
        name: &str,
        text: &str,
        expected_revision: Option<i64>,
    ) -> Result<DocumentInfo> {
        self.change(owner, name, |old| {
            let found = old.entry.revision;
            let expected = expected_revision.unwrap_or(old.entry.revision);
            ensure!(
                found == expected,
                "{name} is at revision {found}, not {expected}; read it again before replacing it"
            );
            Ok(secrets::masked(text))
        })
    }

    /// Moves one owner's documents to another. Two that share a name are joined.
    pub fn hand_over(&self, from: &Owner, to: &Owner) -> Result<()> {
        if self.list(Some(from))?.is_empty() {
            return Ok(());
        }
        let database = Database::open(&self.path, &MIGRATIONS)?;
        database.write(|| {
            database.execute(
                "INSERT INTO documents
                 SELECT ?2, name, revision, updated_at, text FROM documents WHERE owner = ?1
                 ON CONFLICT DO UPDATE
                 SET revision = revision + 1, text = text || char(10) || excluded.text",
                [&from.0, &to.0],
            )?;
            database.execute("DELETE FROM documents WHERE owner = ?", [&from.0])?;
            Ok(())
        })
    }

    fn change(
        &self,
        owner: &Owner,
        name: &str,
        change: impl FnOnce(&Document) -> Result<String>,
    ) -> Result<DocumentInfo> {
        let name = &secrets::masked(name);
        text::check_name("a document's name", name, NAME_CHARS)?;
        let database = Database::open(&self.path, &MIGRATIONS)?;
        database.write(|| {
            let old = find(&database, owner, name)?.unwrap_or_else(|| blank(owner, name));
            let text = change(&old)?;
            ensure!(
                text.len() <= SIZE_LIMIT,
                "{name} would be larger than the limit of {} MB; replace it with a summary, or use another name",
                SIZE_LIMIT >> 20
            );
            let revision = old.entry.revision + 1;
            let now = Utc::now();
            database.execute(
                "REPLACE INTO documents VALUES (?, ?, ?, ?, ?)",
                params![owner.0, old.entry.name, revision, now.timestamp_millis(), text],
            )?;
            Ok(DocumentInfo { revision, bytes: text.len(), updated_at: Some(now), ..old.entry })
        })
    }
}

const ENTRY: &str = "owner, name, revision, octet_length(text), updated_at";

fn read_entry(row: &rusqlite::Row) -> Result<DocumentInfo> {
    Ok(DocumentInfo {
        owner: Owner(row.get(0)?),
        name: row.get(1)?,
        revision: row.get(2)?,
        bytes: row.get::<_, i64>(3)?.try_into()?,
        updated_at: Some(
            DateTime::from_timestamp_millis(row.get(4)?).context("a time is out of range")?,
        ),
    })
}

fn find(database: &Database, owner: &Owner, name: &str) -> Result<Option<Document>> {
    let sql = format!("SELECT {ENTRY}, text FROM documents WHERE owner = ? AND name = ?");
    let read = |row: &rusqlite::Row| {
        Ok(Document {
            entry: read_entry(row)?,
            text: row.get(5)?,
        })
    };
    Ok(database.rows(&sql, [&owner.0, name], read)?.pop())
}

fn blank(owner: &Owner, name: &str) -> Document {
    let entry = DocumentInfo {
        owner: owner.clone(),
        name: name.into(),
        revision: 0,
        bytes: 0,
        updated_at: None,
    };
    Document {
        entry,
        text: String::new(),
    }
}
