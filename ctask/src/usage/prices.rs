//! Prices the requests that an agent has not priced itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use super::{Cost, Tokens};
use crate::config::{Config, Price};
use crate::logging::OrLog;

/// When the prices in the table were looked up.
pub const PRICES_DATE: &str = "2027-01-08";
/// Keeping tokens in the cache for an hour costs this many times the input price.
const HOUR_FACTOR: f64 = 2.0;

static TABLE: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let rows = include_str!("prices.txt").lines();
    let rows = rows.filter(|row| !row.starts_with('#'));
    rows.filter_map(|row| row.split_once(' ')).collect()
});

/// The table, with the user's own prices over it.
#[derive(Clone, Copy)]
pub struct Prices<'a>(&'a BTreeMap<String, Price>);

/// A model's price, and what becomes of it in a request with much input.
struct Rate {
    price: Price,
    long: Option<Surcharge>,
}

struct Surcharge {
    above: f64,
    on_input: f64,
    on_output: f64,
}

impl<'a> Prices<'a> {
    pub fn of(config: &'a Config) -> Self {
        Self(&config.prices)
    }

    pub fn has(self, model: &str) -> bool {
        self.rate(model).is_some()
    }

    /// Tells whether one request has so much input that it costs more for each token.
    pub fn is_long(self, model: &str, tokens: Tokens) -> bool {
        let input = tokens.total() - tokens.output.min(tokens.total());
        let surcharge = self.rate(model).and_then(|rate| rate.long);
        surcharge.is_some_and(|long| input as f64 > long.above)
    }

    /// Returns what tokens cost: the agent's own dollars if it gave any, and else an estimate.
    pub fn cost(self, model: &str, tokens: Tokens, is_long: bool, own: Option<f64>) -> Cost {
        let cost_usd = own.or_else(|| Some(self.rate(model)?.apply(tokens, is_long)));
        Cost {
            cost_usd,
            is_estimate: own.is_none() && cost_usd.is_some(),
            has_unpriced: cost_usd.is_none(),
        }
    }

    fn rate(self, model: &str) -> Option<Rate> {
        let name = plain_name(model);
        let own = self.0.get(&model.to_lowercase()).or(self.0.get(&name));
        if let Some(&price) = own {
            return Some(Rate { price, long: None });
        }
        let row = TABLE.get(name.as_str())?.split_whitespace();
        let numbers: Vec<f64> = row.filter_map(|number| number.parse().or_log()).collect();
        let (&[input, output, cache_read, cache_write], rest) = numbers.split_first_chunk()?;
        Some(Rate {
            price: Price {
                input,
                output,
                cache_read,
                cache_write,
            },
            long: rest
                .as_array()
                .map(|&[above, on_input, on_output]| Surcharge {
                    above,
                    on_input,
                    on_output,
                }),
        })
    }
}

impl Rate {
    fn apply(&self, tokens: Tokens, is_long: bool) -> f64 {
        let price = self.price;
        let for_an_hour = tokens.cache_write_hour.min(tokens.cache_write);
        let input = tokens.input as f64 * price.input
            + tokens.cache_read as f64 * price.cache_read
            + (tokens.cache_write - for_an_hour) as f64 * price.cache_write
            + for_an_hour as f64 * price.input * HOUR_FACTOR;
        let output = tokens.output as f64 * price.output;
        match self.long.as_ref().filter(|_| is_long) {
            Some(long) => (input * long.on_input + output * long.on_output) / 1e6,
            None => (input + output) / 1e6,
        }
    }
}

/// Returns a model's name without its provider, its date or the size of its context.
pub(super) fn plain_name(model: &str) -> String {
    let name = model.to_lowercase();
    let name = name.rsplit_once('/').map_or(&*name, |(_, name)| name);
    let name = name
        .rsplit_once("anthropic.")
        .map_or(name, |(_, name)| name);
    let name = name.split(['[', '@']).next().unwrap_or(name);
    let name = name.strip_suffix("-v1:0").unwrap_or(name);
    let is_date = |end: &str| end.len() >= 8 && end.chars().all(|c| c == '-' || c.is_ascii_digit());
    let date = name
        .match_indices("-20")
        .find(|&(at, _)| is_date(&name[at..]));
    name[..date.map_or(name.len(), |(at, _)| at)].into()
}

#[cfg(test)]
impl Prices<'static> {
    pub fn bundled() -> Self {
        static NONE: BTreeMap<String, Price> = BTreeMap::new();
        Self(&NONE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_whole_and_dated() {
        assert!(include_str!("prices.txt").contains(PRICES_DATE));
        for (model, row) in TABLE.iter() {
            let rate = Prices::bundled().rate(model).expect(model);
            let columns = if rate.long.is_some() { 7 } else { 4 };
            assert_eq!(row.split_whitespace().count(), columns, "{model}");
        }
    }

    #[test]
    fn a_model_is_found_under_its_other_names_and_no_more() {
        for name in [
            "claude-sonnet-4-5-20250929",
            "Anthropic/claude-sonnet-4-5[1m]",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-sonnet-4-5@20250929",
        ] {
            assert_eq!(plain_name(name), "claude-sonnet-4-5");
        }
        assert!(Prices::bundled().has("gpt-5-2025-08-07"));
        assert!(!Prices::bundled().has("gpt-5-unheard-of"));
    }

    #[test]
    fn long_requests_and_lasting_caches_cost_more() {
        let dollars = |model, tokens| {
            let prices = Prices::bundled();
            prices
                .cost(model, tokens, prices.is_long(model, tokens), None)
                .cost_usd
        };
        let input = |input| Tokens {
            input,
            ..Tokens::default()
        };
        assert_eq!(dollars("gemini-2.5-pro", input(200_000)), Some(0.25));
        assert_eq!(dollars("gemini-2.5-pro", input(400_000)), Some(1.0));
        let written = Tokens {
            cache_write: 2_000_000,
            cache_write_hour: 1_000_000,
            ..Tokens::default()
        };
        assert_eq!(dollars("claude-sonnet-4-5", written), Some(3.75 + 6.0));
    }
}
