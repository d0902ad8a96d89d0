//! Opens and queries SQLite files. They use a rollback journal: unlike a write-ahead log, it lets a
//! reader open the file without creating two more, and works in a home directory on a network disk.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};

use super::{check_version, create_private_dir};

const BUSY_PATIENCE: Duration = Duration::from_secs(60);

pub struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    /// Opens the database, creating or upgrading it as needed. Each of `migrations` leads to the
    /// next format version, and must never change once released.
    pub fn open(path: &Path, migrations: &[&str]) -> Result<Self> {
        if !path.exists() {
            path.parent().map(create_private_dir).transpose()?;
            let mut options = fs_err::OpenOptions::new();
            #[cfg(unix)]
            fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.create(true).append(true).open(path)?;
        }
        let connect = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(BUSY_PATIENCE)?;
            // EXTRA also syncs the journal's removal, which is what commits.
            connection.execute_batch(
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON",
            )?;
            Ok::<_, rusqlite::Error>(connection)
        };
        let connection = connect().with_context(|| format!("cannot open {}", path.display()))?;
        let database = Self {
            connection,
            path: path.into(),
        };
        if database.migrations_due(migrations)?.is_empty() {
            return Ok(database);
        }
        database.write(|| {
            let script = database.migrations_due(migrations)?.join(";");
            let version = migrations.len();
            database
                .connection
                .execute_batch(&format!("{script}; PRAGMA user_version = {version}"))
                .map_err(Into::into)
        })?;
        Ok(database)
    }

    fn migrations_due<'a>(&self, migrations: &'a [&'a str]) -> Result<&'a [&'a str]> {
        let version: u32 = self.value("PRAGMA user_version", [])?.unwrap_or_default();
        check_version(version, migrations.len().try_into()?, &self.path)?;
        Ok(&migrations[version as usize..])
    }

    /// Runs `change` in a transaction that keeps other writers out. If it fails, nothing is
    /// changed.
    pub fn write<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate);
        let transaction = transaction.with_context(|| self.cannot("write"))?;
        let result = change()?;
        transaction.commit().with_context(|| self.cannot("write"))?;
        Ok(result)
    }

    /// Runs a statement, and returns how many rows it changed.
    pub fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        let statement = self.connection.prepare_cached(sql);
        statement
            .and_then(|mut statement| statement.execute(parameters))
            .with_context(|| self.cannot("write"))
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let query = || {
            self.connection
                .prepare_cached(sql)?
                .query_and_then(parameters, read)?
                .collect::<Result<_>>()
        };
        query().with_context(|| self.cannot("read"))
    }

    /// Passes rows to `take` until that returns false.
    pub fn scan(
        &self,
        sql: &str,
        parameters: impl Params,
        mut take: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let query = || {
            let mut statement = self.connection.prepare_cached(sql)?;
            let mut rows = statement.query(parameters)?;
            while let Some(row) = rows.next()? {
                if !take(row)? {
                    break;
                }
            }
            anyhow::Ok(())
        };
        query().with_context(|| self.cannot("read"))
    }

    /// Returns the first column of the first row, if there is one.
    pub fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        Ok(self
            .rows(sql, parameters, |row| Ok(row.get::<_, Option<T>>(0)?))?
            .into_iter()
            .next()
            .flatten())
    }

    /// Returns the first column of each row, parsed as JSON.
    pub fn records<T: serde::de::DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Vec<T>> {
        self.rows(sql, parameters, |row| {
            Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
        })
    }

    fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} {}", self.path.display())
    }
}
