//! Adds up what was used and what it cost.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Local};
use rusqlite::Row;

use super::{Index, Source};
use crate::usage::{Cost, Prices, Request, Tokens};

/// The milliseconds that one row of totals covers.
pub(super) const SLOT: i64 = 15 * 60 * 1000;
/// The dollars in one unit of a stored price.
pub(super) const PRICE_UNIT: f64 = 1e-9;

const COLUMNS: &str = "time, model, is_long, input, output, cache_read, cache_write, cache_write_hour, price, is_estimate";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::IntoStaticStr)]
pub enum Grouping {
    Day,
    Task,
    Run,
    Schedule,
    Workspace,
    Agent,
    Model,
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub tokens: Tokens,
    /// How many of the tokens have no price.
    pub unpriced_tokens: u64,
    pub cost: Cost,
}

impl Sum {
    fn new(tokens: Tokens, mut cost: Cost, is_estimate: bool) -> Self {
        cost.is_estimate |= is_estimate && cost.cost_usd.is_some();
        let unpriced_tokens = if cost.has_unpriced { tokens.total() } else { 0 };
        Self {
            tokens,
            unpriced_tokens,
            cost,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.plus(other.tokens),
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
            cost: self.cost.plus(other.cost),
        }
    }
}

/// Sums by day, task or the like. What belongs to none is under `None`.
pub struct Spending {
    by: Grouping,
    pub sums: BTreeMap<Option<String>, Sum>,
}

impl Spending {
    /// Adds a request that the index does not have yet.
    pub fn add_request(&mut self, source: &Source, request: &Request, prices: Prices) {
        let label = match self.by {
            Grouping::Day | Grouping::Model => None,
            Grouping::Task => source.task.clone(),
            Grouping::Run => source.run.clone(),
            Grouping::Schedule => source.schedule.clone(),
            Grouping::Workspace => Some(source.workspace.clone()),
            Grouping::Agent => Some(source.agent.clone()),
        };
        let sum = Sum::new(request.tokens, request.cost(prices), source.is_estimate);
        self.add(label, request.time, &request.model, sum);
    }

    fn add(&mut self, label: Option<String>, time: i64, model: &str, sum: Sum) {
        let day = || {
            Some(
                DateTime::from_timestamp_millis(time)?
                    .with_timezone(&Local)
                    .date_naive(),
            )
        };
        let key = match self.by {
            Grouping::Day => day().map(|day| day.to_string()),
            Grouping::Model => Some(model.to_string()).filter(|model| !model.is_empty()),
            _ => label,
        };
        let known = self.sums.entry(key).or_default();
        *known = known.plus(sum);
    }
}

impl Index<'_> {
    /// Returns what has been used from a time on, in milliseconds of Unix time.
    pub fn spending(&self, since: i64, by: Grouping) -> Result<Spending> {
        let label = match by {
            Grouping::Day | Grouping::Model => "NULL".into(),
            column => <&str>::from(column).to_lowercase(),
        };
        // The totals serve from the first whole slot on.
        let sql = format!(
            "SELECT {COLUMNS}, {label} FROM totals CROSS JOIN sources ON id = source WHERE time >= ?2
             UNION ALL
             SELECT {COLUMNS}, {label} FROM requests CROSS JOIN sources ON id = source
             WHERE time >= ?1 AND time < ?2"
        );
        let mut spending = Spending {
            by,
            sums: BTreeMap::new(),
        };
        let next_slot = (since.max(0) + SLOT - 1) / SLOT * SLOT;
        self.database.scan(&sql, [since, next_slot], |row| {
            spending.add(
                row.get(10)?,
                row.get(0)?,
                row.get_ref(1)?.as_str()?,
                self.sum_of(row)?,
            );
            Ok(true)
        })?;
        Ok(spending)
    }

    /// Returns what one session has used.
    pub fn spent_by(&self, session: &str) -> Result<BTreeMap<String, Sum>> {
        self.spent_where("name", session)
    }

    /// Returns what the sessions of one workspace or directory have cost.
    pub fn spent_in(&self, history: &str) -> Result<Cost> {
        let sums = self.spent_where("history", history)?.into_values();
        Ok(sums.fold(Cost::default(), |cost, sum| cost.plus(sum.cost)))
    }

    fn spent_where(&self, column: &'static str, value: &str) -> Result<BTreeMap<String, Sum>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM sources CROSS JOIN totals ON id = source WHERE {column} = ?"
        );
        let mut models = BTreeMap::<String, Sum>::new();
        self.database.scan(&sql, [value], |row| {
            let known = models.entry(row.get(1)?).or_default();
            *known = known.plus(self.sum_of(row)?);
            Ok(true)
        })?;
        Ok(models)
    }

    /// Reads a row that starts with [`COLUMNS`].
    fn sum_of(&self, row: &Row) -> Result<Sum> {
        let count = |column| row.get(column).map(i64::cast_unsigned);
        let tokens = Tokens {
            input: count(3)?,
            output: count(4)?,
            cache_read: count(5)?,
            cache_write: count(6)?,
            cache_write_hour: count(7)?,
        };
        let own = row
            .get::<_, Option<i64>>(8)?
            .map(|price| price as f64 * PRICE_UNIT);
        let cost =
            Prices::of(self.config).cost(row.get_ref(1)?.as_str()?, tokens, row.get(2)?, own);
        Ok(Sum::new(tokens, cost, row.get(9)?))
    }
}
