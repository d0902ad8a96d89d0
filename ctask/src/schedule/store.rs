//! Stores schedules and their runs in SQLite. Each row holds a JSON record, plus copies of the
//! fields that it is looked up by.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use rusqlite::params;

use super::{Run, RunId, Schedule};
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::Database;
use crate::text;

const MIGRATIONS: [&str; 3] = ["
    CREATE TABLE schedules (
        id TEXT PRIMARY KEY, folded_name TEXT NOT NULL, deleted_at INTEGER, due_at INTEGER, record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX schedules_by_name ON schedules (folded_name);
    CREATE INDEX schedules_due ON schedules (due_at) WHERE due_at IS NOT NULL;
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, schedule TEXT NOT NULL REFERENCES schedules,
        finished INTEGER NOT NULL, unseen INTEGER NOT NULL, record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX runs_by_schedule ON runs (schedule);
    CREATE INDEX runs_unfinished ON runs (id) WHERE NOT finished;
    CREATE INDEX runs_unseen ON runs (id) WHERE unseen;
    CREATE TABLE payloads (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, json TEXT NOT NULL) STRICT;
    CREATE TABLE events (
        schedule TEXT NOT NULL, trigger TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (schedule, trigger, id)
    ) STRICT, WITHOUT ROWID
", "
    ALTER TABLE schedules ADD COLUMN planned_at INTEGER NOT NULL DEFAULT 9223372036854775807;
    CREATE INDEX schedules_planned ON schedules (planned_at)
", "
    CREATE INDEX schedules_with_sources ON schedules (id) WHERE record ->> 'source' IS NOT NULL AND deleted_at IS NULL
"];

pub struct Store {
    pub(super) database: Database,
    pub(super) dirs: Dirs,
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.data.join("schedules.db")
}

impl Store {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        Ok(Self {
            database: Database::open(&path(dirs), &MIGRATIONS)?,
            dirs: dirs.clone(),
        })
    }

    /// Opens the store without creating it. Returns `None` for a user who has never had a schedule.
    pub fn existing(dirs: &Dirs) -> Result<Option<Self>> {
        path(dirs).exists().then(|| Self::open(dirs)).transpose()
    }

    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        self.database.records(
            "SELECT record FROM schedules WHERE deleted_at IS NULL ORDER BY folded_name",
            [],
        )
    }

    pub fn with_sources(&self) -> Result<Vec<Schedule>> {
        self.database.records("SELECT record FROM schedules INDEXED BY schedules_with_sources WHERE record ->> 'source' IS NOT NULL AND deleted_at IS NULL", [])
    }

    /// Finds a schedule by its id, or by its name in any letter case. Fails if it has been deleted.
    pub fn find(&self, name: &str) -> Result<Schedule> {
        let schedule = self.find_even_if_deleted(name)?;
        ensure!(
            schedule.deleted_at.is_none(),
            "the schedule \"{}\" has been deleted",
            schedule.name
        );
        Ok(schedule)
    }

    pub fn find_even_if_deleted(&self, name: &str) -> Result<Schedule> {
        if let Some(schedule) = self.lookup(name)? {
            return Ok(schedule);
        }
        let names: Vec<_> = self
            .schedules()?
            .iter()
            .map(|schedule| text::fold(&schedule.name))
            .collect();
        let hint = text::did_you_mean(name, names.iter().map(String::as_str));
        bail!(
            "no schedule is called \"{name}\"{}",
            if hint.is_empty() {
                "; see `ctask schedule list`"
            } else {
                &hint
            }
        )
    }

    fn lookup(&self, name: &str) -> Result<Option<Schedule>> {
        let sql = "SELECT record FROM schedules WHERE id = ?1 OR folded_name = ?1
            ORDER BY id = ?1 DESC, deleted_at DESC NULLS FIRST LIMIT 1";
        Ok(self.database.records(sql, [text::fold(name)])?.pop())
    }

    pub fn create(&self, schedule: &Schedule) -> Result<()> {
        self.database.write(|| {
            ensure!(
                self.lookup(&schedule.id)?.is_none(),
                "the id {} is taken; try again",
                schedule.id
            );
            self.save(schedule)
        })?;
        super::keeper::wake(&self.dirs);
        Ok(())
    }

    pub fn change(
        &self,
        name: &str,
        change: impl FnOnce(&mut Schedule) -> Result<()>,
    ) -> Result<Schedule> {
        let changed = self.database.write(|| {
            let mut schedule = self.find(name)?;
            change(&mut schedule)?;
            self.save(&schedule).map(|()| schedule)
        })?;
        super::keeper::wake(&self.dirs);
        Ok(changed)
    }

    pub(super) fn save(&self, schedule: &Schedule) -> Result<()> {
        let Schedule {
            id,
            name,
            paused,
            deleted_at,
            next_run_at,
            ..
        } = schedule;
        if let Some(other) = self
            .lookup(name)?
            .filter(|other| other.id != *id && other.deleted_at.is_none())
        {
            bail!(
                "there is already a schedule called \"{name}\" ({}); choose another name, or update it",
                other.id
            );
        }
        let milliseconds = |time: Option<DateTime<Utc>>| time.map(|time| time.timestamp_millis());
        let now = Utc::now().timestamp_millis();
        let due_at = milliseconds(next_run_at.filter(|_| !paused && deleted_at.is_none()));
        let deleted_at = milliseconds(*deleted_at);
        let record = serde_json::to_string(schedule)?;
        self.database.execute(
            "INSERT INTO schedules VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                ON CONFLICT DO UPDATE
                SET folded_name = ?2, deleted_at = ?3, due_at = ?4, record = ?5, planned_at = ?6",
            params![id, text::fold(name), deleted_at, due_at, record, now],
        )?;
        Ok(())
    }

    /// Returns the earliest time at which any schedule is due.
    pub fn next_due(&self) -> Result<Option<DateTime<Utc>>> {
        let sql = "SELECT min(due_at) FROM schedules WHERE due_at IS NOT NULL";
        Ok(self
            .database
            .value(sql, [])?
            .and_then(DateTime::from_timestamp_millis))
    }

    pub(super) fn due(&self, now: DateTime<Utc>) -> Result<Vec<Schedule>> {
        self.database.records(
            "SELECT record FROM schedules WHERE due_at <= ? ORDER BY due_at",
            [now.timestamp_millis()],
        )
    }

    /// Returns the schedules that were last saved when the clock was past `time`.
    pub(super) fn planned_after(&self, time: DateTime<Utc>) -> Result<Vec<Schedule>> {
        self.database.records(
            "SELECT record FROM schedules WHERE planned_at > ?",
            [time.timestamp_millis()],
        )
    }

    pub fn run(&self, id: RunId) -> Result<Run> {
        let found = self
            .database
            .records("SELECT record FROM runs WHERE id = ?", [id.0])?
            .pop();
        found.with_context(|| format!("there is no run {id}; see `ctask schedule history`"))
    }

    /// Finds a run by its id. Given a schedule's name instead, returns that schedule's latest run
    /// that has started.
    pub fn find_run(&self, name: &str) -> Result<Run> {
        if let Some(id) = name
            .parse()
            .or_log()
            .filter(|_| matches!(self.lookup(name), Ok(None)))
        {
            return self.run(id);
        }
        let schedule = self.find_even_if_deleted(name)?;
        let began = self
            .history(Some(&schedule.id), usize::MAX)?
            .into_iter()
            .find(|run| run.started_at.is_some());
        began.with_context(|| format!("\"{}\" has not run yet", schedule.name))
    }

    /// Returns all the active runs of the named schedule. If there are none, it falls back to
    /// [`Self::find_run`].
    pub fn find_going_runs(&self, name: &str) -> Result<Vec<Run>> {
        let schedule = self.lookup(name)?.map(|schedule| schedule.id);
        let mut going = self.unfinished()?;
        going.retain(|run| Some(&run.schedule_id) == schedule.as_ref() && run.status.holds_slot());
        if going.is_empty() {
            self.find_run(name).map(|run| vec![run])
        } else {
            Ok(going)
        }
    }

    /// Returns up to `limit` runs of one schedule or of all, newest first.
    pub fn history(&self, schedule_id: Option<&str>, limit: usize) -> Result<Vec<Run>> {
        let filter = if schedule_id.is_some() {
            "schedule = ?1"
        } else {
            "?1 IS NULL"
        };
        let sql = format!("SELECT record FROM runs WHERE {filter} ORDER BY id DESC LIMIT ?2");
        self.database.records(
            &sql,
            params![schedule_id, i64::try_from(limit).or_log().unwrap_or(-1)],
        )
    }

    /// Returns the runs that have not finished, oldest first.
    pub fn unfinished(&self) -> Result<Vec<Run>> {
        self.database
            .records("SELECT record FROM runs WHERE NOT finished ORDER BY id", [])
    }

    pub fn unseen_failures(&self) -> Result<Vec<Run>> {
        self.database
            .records("SELECT record FROM runs WHERE unseen ORDER BY id DESC", [])
    }

    pub fn mark_seen(&self, runs: &[Run]) -> Result<()> {
        let mut unseen = runs.iter().filter(|run| run.unseen).peekable();
        let sql = "UPDATE runs SET unseen = 0, record = json_set(record, '$.unseen', json('false')) WHERE id = ?";
        if unseen.peek().is_some() {
            self.database.write(|| {
                unseen.try_for_each(|run| self.database.execute(sql, [run.id.0]).map(drop))
            })?;
        }
        Ok(())
    }

    /// Stores a new run and assigns its id.
    pub(super) fn add_run(&self, run: &mut Run) -> Result<()> {
        let sql = "INSERT INTO runs VALUES (NULL, ?, 0, 0, '{}') RETURNING id";
        run.id = RunId(
            self.database
                .value(sql, [&run.schedule_id])?
                .context("the run got no id")?,
        );
        if run.occurrence == RunId::default() {
            run.occurrence = run.id;
        }
        self.save_run(run)
    }

    pub(super) fn save_run(&self, run: &Run) -> Result<()> {
        let values = params![
            run.status.is_finished(),
            run.unseen,
            serde_json::to_string(run)?,
            run.id.0
        ];
        self.database
            .execute(
                "UPDATE runs SET finished = ?, unseen = ?, record = ? WHERE id = ?",
                values,
            )
            .map(drop)
    }

    pub fn change_run(&self, id: RunId, change: impl FnOnce(&mut Run)) -> Result<Run> {
        self.database.write(|| {
            let mut run = self.run(id)?;
            change(&mut run);
            self.save_run(&run).map(|()| run)
        })
    }

    pub(super) fn forget_run(&self, id: RunId) -> Result<()> {
        self.database
            .execute("DELETE FROM runs WHERE id = ?", [id.0])
            .map(drop)
    }
}
