//! What agents use: tokens, what those cost, and the budgets that cap it.

mod budget;
mod prices;
mod tally;

use std::fmt;

pub use budget::{Budgets, OverBudget, Pot};
pub use prices::{PRICES_DATE, Prices};
use serde::{Deserialize, Serialize};
pub use tally::Tally;

/// `input` leaves out the tokens that were read from a cache or written to one.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, and costs more.
    #[serde(default)]
    pub cache_write_hour: u64,
}

impl Tokens {
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn total(self) -> u64 {
        let kinds = [self.input, self.output, self.cache_read, self.cache_write];
        kinds.into_iter().fold(0, u64::saturating_add)
    }

    fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            input: each(self.input, other.input),
            output: each(self.output, other.output),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            cache_write_hour: each(self.cache_write_hour, other.cache_write_hour),
        }
    }
}

/// One request to a model.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Request {
    pub id: String,
    /// In milliseconds of Unix time.
    pub time: i64,
    pub model: String,
    pub tokens: Tokens,
    /// The agent's own price, if it gave one.
    pub dollars: Option<f64>,
}

impl Request {
    /// Returns an empty request that is made now, and is like no other.
    pub fn new() -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            time: chrono::Utc::now().timestamp_millis(),
            ..Self::default()
        }
    }
}

/// What an adapter says of its agent's usage.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Used(Request),
    /// The agent's own sum of several requests. Without a model, it is for all up to its time.
    Billed(Request),
    Subscribed,
}

/// An amount of money, and how far it can be believed.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Cost {
    /// This is `None` if no price is known, which is not the same as free.
    pub cost_usd: Option<f64>,
    /// Some of it is from the price table, or is paid for by a subscription.
    pub is_estimate: bool,
    /// Some tokens have no price, and are not in the amount.
    pub has_unpriced: bool,
}

impl Cost {
    pub fn plus(self, other: Self) -> Self {
        let amounts = self.cost_usd.into_iter().chain(other.cost_usd);
        Self {
            cost_usd: amounts.reduce(|a, b| a + b),
            is_estimate: self.is_estimate || other.is_estimate,
            has_unpriced: self.has_unpriced || other.has_unpriced,
        }
    }

    /// Returns `None` if nothing is known to have been used.
    pub fn describe(self) -> Option<String> {
        let about = if self.is_estimate { "~" } else { "" };
        let amount = self
            .cost_usd
            .map(|dollars| format!("{about}{}", Dollars(dollars)));
        match (amount, self.has_unpriced) {
            (Some(amount), true) => Some(amount + " + unpriced"),
            (None, true) => Some("unpriced".into()),
            (amount, false) => amount,
        }
    }
}

pub struct Dollars(pub f64);

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Less than a cent must not look free.
        let digits = if self.0 > 0.0 && self.0 < 0.01 { 4 } else { 2 };
        write!(f, "${:.digits$}", self.0)
    }
}
