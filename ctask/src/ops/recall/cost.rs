//! Adds up what has been spent, by sessions that have ended and by those that are running.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use crate::config::Config;
use crate::index::{Grouping, Index, Sum};
use crate::logging::OrLog;
use crate::schedule::Store;
use crate::session::Live;
use crate::usage::{Cost, Prices};

/// Returns the days in order, and anything else with the dearest first. `since` is in milliseconds
/// of Unix time.
pub fn spending(config: &Config, since: i64, by: Grouping) -> Result<Vec<(Option<String>, Sum)>> {
    let running = Live::everywhere(&config.dirs);
    let index = super::open(config)?;
    let mut spending = index.spending(since, by)?;
    let mut counted = HashSet::new();
    for live in running {
        // It may have ended just now.
        if index.named(&live.record.id)?.is_empty() {
            let (source, mut requests) = live.usage_so_far(config)?;
            requests.retain(|request| request.time >= since && counted.insert(request.id.clone()));
            requests
                .iter()
                .for_each(|request| spending.add_request(&source, request, Prices::of(config)));
        }
    }
    let sums = if by == Grouping::Schedule {
        by_name(config, spending.sums)?
    } else {
        spending.sums
    };
    let mut rows = Vec::from_iter(sums);
    if by != Grouping::Day {
        let dollars = |sum: &Sum| sum.cost.cost_usd.unwrap_or_default();
        rows.sort_by(|(_, a), (_, b)| dollars(b).total_cmp(&dollars(a)));
    }
    Ok(rows)
}

/// Sessions know their schedule by its id, which a new name does not change.
fn by_name(
    config: &Config,
    sums: BTreeMap<Option<String>, Sum>,
) -> Result<BTreeMap<Option<String>, Sum>> {
    let store = Store::existing(&config.dirs)?;
    let name_of = |id: &str| Some(store.as_ref()?.find_even_if_deleted(id).or_log()?.name);
    let mut named = BTreeMap::<_, Sum>::new();
    for (id, sum) in sums {
        let known = named
            .entry(id.map(|id| name_of(&id).unwrap_or(id)))
            .or_default();
        *known = known.plus(sum);
    }
    Ok(named)
}

/// Returns what the sessions of one workspace or directory have cost, with the one that is running.
pub fn spent_in(config: &Config, history: &str, running: Option<&Live>) -> Result<Cost> {
    let ended = Index::open(config)?.spent_in(history)?;
    Ok(ended.plus(running.map(Live::cost).unwrap_or_default()))
}
