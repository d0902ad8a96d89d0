//! Reads amounts of money, and the user's own prices for models.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use toml::{Table, Value};

use super::file::SettingsFile;
use crate::logging::OrLog;

/// US dollars for a million tokens.
#[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// Parses an amount such as `5`, `0.50` or `$20`.
pub fn parse_dollars(text: &str) -> Result<f64> {
    let number = text.trim().trim_start_matches('$').parse().or_log();
    let amount = number.filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.with_context(|| format!("\"{text}\" is not an amount above zero, such as 5 or 0.50"))
}

/// Reads the `[prices.MODEL]` tables. The models' names are in lower case.
pub fn take_prices(file: &mut SettingsFile) -> Result<BTreeMap<String, Price>> {
    let mut prices = BTreeMap::new();
    for (model, value) in file.take_table("prices")? {
        add(&mut prices, model, value).with_context(|| file.path.display().to_string())?;
    }
    Ok(prices)
}

fn add(prices: &mut BTreeMap<String, Price>, model: String, value: Value) -> Result<()> {
    let Value::Table(table) = value else {
        bail!("prices.{model} must be a table, with input and output");
    };
    let mut fields = Table::new();
    for (key, value) in table {
        // Without quotes, a name such as gpt-5.1 is a table within a table.
        if value.is_table() {
            add(prices, format!("{model}.{key}"), value)?;
        } else {
            fields.insert(key.to_lowercase().replace('-', "_"), value);
        }
    }
    if !fields.is_empty() {
        let price = price_of(fields).with_context(|| format!("[prices.\"{model}\"]"))?;
        prices.insert(model.to_lowercase(), price);
    }
    Ok(())
}

fn price_of(mut fields: Table) -> Result<Price> {
    let mut take = |key: &str, default: Option<f64>| {
        let amount = fields
            .remove(key)
            .map_or(default, |value| value.try_into().or_log());
        let amount = amount.filter(|amount| amount.is_finite() && *amount >= 0.0);
        amount.with_context(|| format!("{key} must be a number: dollars for a million tokens"))
    };
    let input = take("input", None)?;
    let price = Price {
        input,
        output: take("output", None)?,
        cache_read: take("cache_read", Some(input))?,
        cache_write: take("cache_write", Some(input))?,
    };
    if let Some(key) = fields.keys().next() {
        bail!("\"{key}\" is none of input, output, cache_read and cache_write");
    }
    Ok(price)
}
