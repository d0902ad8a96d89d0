//! Writes to the index.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use rusqlite::params;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::spending::{PRICE_UNIT, SLOT};
use super::words::spaced;
use super::{Index, Passage, Source};
use crate::storage::Database;
use crate::usage::{Prices, Request};

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct SourceId(i64);

const FORGOTTEN: SourceId = SourceId(0);

/// One transaction.
pub struct Feed<'a> {
    database: &'a Database,
    prices: Prices<'a>,
    takes_text: bool,
    /// A session knows better than an import which requests were its own.
    pub(super) is_first_hand: bool,
    /// The sources whose totals are out of date.
    changed: BTreeSet<SourceId>,
}

impl Index<'_> {
    pub fn feed<T>(&self, add: impl FnOnce(&mut Feed) -> Result<T>) -> Result<T> {
        self.database.write(|| {
            let mut feed = Feed {
                database: &self.database,
                prices: Prices::of(self.config),
                takes_text: self.config.index,
                is_first_hand: false,
                changed: BTreeSet::new(),
            };
            let result = add(&mut feed)?;
            feed.update_totals()?;
            Ok(result)
        })
    }

    /// Removes all that a source said and used, from the file's free pages too.
    pub fn forget(&self, name: &str) -> Result<()> {
        self.database
            .value::<i64>("PRAGMA secure_delete = ON", [])?;
        self.feed(|feed| feed.forget(name))
    }
}

impl Feed<'_> {
    /// Adds a source, or brings it up to date.
    pub fn source(&self, source: &Source) -> Result<SourceId> {
        let sql = "INSERT INTO sources VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT DO UPDATE SET is_estimate = ?8, record = ?9 RETURNING id";
        let values = params![
            source.name,
            source.agent,
            source.workspace,
            source.history,
            source.task,
            source.run,
            source.schedule,
            source.is_estimate,
            serde_json::to_string(source)?
        ];
        let id = self.database.value(sql, values)?;
        Ok(SourceId(id.context("the source was not stored")?))
    }

    pub fn find_source(&self, name: &str) -> Result<Option<SourceId>> {
        let id = self
            .database
            .value("SELECT id FROM sources WHERE name = ?", [name])?;
        Ok(id.map(SourceId))
    }

    pub fn mark_estimate(&self, source: SourceId) -> Result<()> {
        let sql = "UPDATE sources SET is_estimate = 1 WHERE id = ?";
        self.database.execute(sql, [source.0]).map(drop)
    }

    /// Notes that a source held a conversation during these times.
    pub fn span(
        &self,
        source: SourceId,
        conversation: &str,
        times: RangeInclusive<i64>,
    ) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)";
        self.database
            .execute(sql, (conversation, times.start(), times.end(), source.0))
            .map(drop)
    }

    /// Returns the source that held a conversation at a time, and whether it still lacks its text.
    pub fn holder(&self, conversation: &str, time: i64) -> Result<Option<(SourceId, bool)>> {
        let sql = "SELECT source, coalesce(record ->> '$.is_adopted', true)
            FROM spans LEFT JOIN sources ON id = source
            WHERE conversation = ?1 AND start <= ?2 AND end >= ?2 ORDER BY start DESC LIMIT 1";
        let read = |row: &rusqlite::Row| Ok((SourceId(row.get(0)?), row.get(1)?));
        Ok(self.database.rows(sql, (conversation, time), read)?.pop())
    }

    /// Adds a passage whose secrets have been masked, and tells whether it is new.
    pub fn passage(&self, source: SourceId, passage: &Passage) -> Result<bool> {
        let kind: &str = passage.kind.into();
        let key = key_of(&[&passage.id, kind, &passage.text]);
        if !self.takes_text {
            return Ok(false);
        }
        let text = if source == FORGOTTEN {
            ""
        } else {
            &passage.text
        };
        let sql = "INSERT OR IGNORE INTO passages VALUES (NULL, ?, ?, ?, ?, ?)";
        let is_new = self
            .database
            .execute(sql, (key, source.0, passage.time, kind, text))?
            > 0;
        if is_new && source != FORGOTTEN {
            let sql = "INSERT INTO words (rowid, text) VALUES (last_insert_rowid(), ?)";
            self.database.execute(sql, [spaced(text)])?;
        } else if self.is_first_hand {
            let sql = "UPDATE passages SET source = ? WHERE key = ? AND source != 0";
            self.database.execute(sql, (source.0, key))?;
        }
        Ok(is_new)
    }

    /// Adds a request, and tells whether it is new. One that comes again may have grown.
    pub fn request(&mut self, source: SourceId, request: &Request) -> Result<bool> {
        let key = key_of(&[&request.id]);
        let holder = self
            .database
            .value("SELECT source FROM requests WHERE key = ?", [key])?
            .map(SourceId);
        let owner = holder
            .filter(|&holder| holder == FORGOTTEN || !self.is_first_hand)
            .unwrap_or(source);
        self.changed.extend(holder.into_iter().chain([owner]));
        let sql = "INSERT INTO requests VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
            ON CONFLICT DO UPDATE SET source = ?2, input = max(input, ?6), output = max(output, ?7),
                cache_read = max(cache_read, ?8), cache_write = max(cache_write, ?9),
                cache_write_hour = max(cache_write_hour, ?10), price = coalesce(?11, price)";
        let tokens = request.tokens;
        let values = params![
            key,
            owner.0,
            request.time,
            request.model,
            self.prices.is_long(&request.model, tokens),
            tokens.input.cast_signed(),
            tokens.output.cast_signed(),
            tokens.cache_read.cast_signed(),
            tokens.cache_write.cast_signed(),
            tokens.cache_write_hour.cast_signed(),
            request
                .dollars
                .map(|dollars| (dollars / PRICE_UNIT).round() as i64)
        ];
        self.database.execute(sql, values)?;
        Ok(holder.is_none())
    }

    /// Removes the sum that stood in for a session's requests, if those have been found since. It has
    /// the session's id.
    pub fn drop_stand_in(&mut self, session: &str) -> Result<()> {
        let sql = "DELETE FROM requests AS own WHERE key = ?1 AND source != 0
            AND EXISTS (SELECT 1 FROM requests WHERE source = own.source AND key != ?1) RETURNING source";
        let source = self
            .database
            .value(sql, [key_of(&[session])])?
            .map(SourceId);
        self.changed.extend(source);
        Ok(())
    }

    pub fn save_cursor(&self, log: &str, cursor: &impl Serialize) -> Result<()> {
        let values = (log, serde_json::to_string(cursor)?);
        self.database
            .execute("REPLACE INTO logs VALUES (?, ?)", values)
            .map(drop)
    }

    fn forget(&mut self, name: &str) -> Result<()> {
        let Some(source) = self.find_source(name)? else {
            return Ok(());
        };
        let sql = "SELECT id, text FROM passages WHERE source = ?";
        let passages = self.database.rows(sql, [source.0], |row| {
            Ok((row.get::<_, i64>(0)?, spaced(row.get_ref(1)?.as_str()?)))
        })?;
        for passage in passages {
            self.database.execute(
                "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)",
                passage,
            )?;
        }
        for sql in [
            "UPDATE passages SET source = 0, text = '' WHERE source = ?",
            "UPDATE requests SET source = 0 WHERE source = ?",
            "UPDATE OR REPLACE spans SET source = 0 WHERE source = ?",
            "DELETE FROM sources WHERE id = ?",
        ] {
            self.database.execute(sql, [source.0])?;
        }
        self.changed.insert(source);
        // For a conversation from outside, the name is its id.
        self.span(FORGOTTEN, name, 0..=chrono::Utc::now().timestamp_millis())
    }

    fn update_totals(&self) -> Result<()> {
        let sql = "INSERT INTO totals
            SELECT source, time / ?2 * ?2, model, is_long, sum(input), sum(output), sum(cache_read),
                sum(cache_write), sum(cache_write_hour), sum(price)
            FROM requests WHERE source = ?1 GROUP BY 2, model, is_long, price IS NULL";
        for source in self.changed.iter().filter(|&&source| source != FORGOTTEN) {
            self.database
                .execute("DELETE FROM totals WHERE source = ?", [source.0])?;
            self.database.execute(sql, [source.0, SLOT])?;
        }
        Ok(())
    }
}

/// Returns a number that stands for these texts, and takes less room.
fn key_of(parts: &[&str]) -> i64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    let digest = hasher.finalize();
    i64::from_le_bytes(std::array::from_fn(|at| digest[at]))
}
