//! Stores what plugins save between calls.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::config::Dirs;
use crate::storage::Database;

const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE state (
        plugin TEXT NOT NULL, owner TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (plugin, owner, key)
    ) STRICT
"];

/// The workspace or schedule that a value is for, which is empty for the plugin's own, and its key.
pub type Key = (String, String);
/// The new values. `None` removes one.
pub type Changes = BTreeMap<Key, Option<String>>;

pub struct StateStore(Database);

fn path(dirs: &Dirs) -> PathBuf {
    dirs.data.join("plugins.db")
}

impl StateStore {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        Database::open(&path(dirs), &MIGRATIONS).map(Self)
    }

    /// Returns `None` if no plugin has ever saved anything.
    pub fn existing(dirs: &Dirs) -> Result<Option<Self>> {
        path(dirs).exists().then(|| Self::open(dirs)).transpose()
    }

    pub fn values(&self, plugin: &str) -> Result<BTreeMap<Key, String>> {
        let sql = "SELECT owner, key, value FROM state WHERE plugin = ?";
        let rows = self.0.rows(sql, [plugin], |row| {
            Ok(((row.get(0)?, row.get(1)?), row.get(2)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    pub fn save(&self, plugin: &str, changes: &Changes) -> Result<()> {
        self.0.write(|| self.apply(plugin, changes))
    }

    fn apply(&self, plugin: &str, changes: &Changes) -> Result<()> {
        for ((owner, key), value) in changes {
            match value {
                Some(value) => self.0.execute(
                    "REPLACE INTO state VALUES (?, ?, ?, ?)",
                    [plugin, owner, key, value],
                ),
                None => self.0.execute(
                    "DELETE FROM state WHERE plugin = ? AND owner = ? AND key = ?",
                    [plugin, owner, key],
                ),
            }?;
        }
        Ok(())
    }

    pub fn forget_plugin(&self, plugin: &str) -> Result<()> {
        self.0
            .execute("DELETE FROM state WHERE plugin = ?", [plugin])
            .map(drop)
    }
}

/// Removes what plugins saved for a workspace or a schedule that has been deleted.
pub fn forget_state_of(dirs: &Dirs, owner: &str) -> Result<()> {
    let Some(store) = StateStore::existing(dirs)? else {
        return Ok(());
    };
    store
        .0
        .execute("DELETE FROM state WHERE owner = ?", [owner])
        .map(drop)
}
