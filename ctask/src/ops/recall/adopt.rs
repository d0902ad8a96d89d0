//! Adds the sessions that ended without being indexed, and corrects their records' totals.

use std::collections::HashMap;

use anyhow::Result;

use crate::config::Config;
use crate::index::{Index, Source};
use crate::logging::OrLog;
use crate::session::{self, History, Record, SHELL, history};
use crate::usage::{Request, Tokens};

/// Gives the index each record that it lacks. Returns all that it has got in this way, each with the
/// key of its history.
pub fn adopt(config: &Config, index: &Index) -> Result<Vec<(Record, String)>> {
    let known: HashMap<_, _> = index
        .sessions()?
        .into_iter()
        .map(|it| (it.name, it.is_adopted))
        .collect();
    let mut adopted = Vec::new();
    for file in history::every_file(&config.dirs) {
        if history::id_of(&file).is_some_and(|id| known.get(id) != Some(&false))
            && let Some(record) = history::read_file(&file).or_log().flatten()
            && let Some(key) = history::key_of(&file)
            && record.agent != SHELL
        {
            adopted.push((record, key.to_string()));
        }
    }
    index.feed(|feed| {
        for (record, key) in adopted
            .iter()
            .filter(|(record, _)| !known.contains_key(&record.id))
        {
            let source = Source {
                projects: session::projects_around(&config.dirs, &record.path),
                // ctask 0.1.0 counted some dollars more than once.
                is_estimate: true,
                is_adopted: true,
                ..record.as_source(key)
            };
            let mut delivery = record.delivery(config, source, false);
            delivery.requests.extend(stand_in(record));
            delivery.add_to(feed)?;
        }
        Ok(())
    })?;
    Ok(adopted)
}

/// Returns a record's own totals as one request, which counts until its real ones are found.
fn stand_in(record: &Record) -> Option<Request> {
    let account = &record.account;
    let tokens = account.tokens.values().copied().reduce(Tokens::plus);
    (tokens.is_some() || account.cost.cost_usd.is_some()).then(|| Request {
        id: record.id.clone(),
        time: record.started_at.timestamp_millis(),
        model: account.tokens.keys().next().cloned().unwrap_or_default(),
        tokens: tokens.unwrap_or_default(),
        dollars: account.cost.cost_usd,
    })
}

/// Gives each record the totals of the requests that have been found for it.
pub fn correct(config: &Config, index: &Index, adopted: Vec<(Record, String)>) -> Result<()> {
    index.feed(|feed| {
        adopted
            .iter()
            .try_for_each(|(record, _)| feed.drop_stand_in(&record.id))
    })?;
    for (mut record, key) in adopted {
        let models = index.spent_by(&record.id)?;
        let used = models.iter().filter(|(_, sum)| sum.tokens.total() > 0);
        let tokens = used
            .clone()
            .map(|(model, sum)| (model.clone(), sum.tokens))
            .collect();
        if let Some(cost) = used.map(|(_, sum)| sum.cost).reduce(|a, b| a.plus(b))
            && record.account.tokens != tokens
        {
            record.account.tokens = tokens;
            record.account.cost = cost;
            History::of(&config.dirs, &key).revise(&record)?;
        }
    }
    Ok(())
}
