//! Follows what a session uses: reads the agent's logs, prices the requests, and charges the budgets.

use std::collections::HashMap;

use anyhow::Result;

use crate::config::Config;
use crate::logging::OrLog;
use crate::plugin::{Log, Plugins};
use crate::session::agent::driver::Driver;
use crate::session::agent::logs::Cursor;
use crate::session::agent::minutes::read_usage;
use crate::session::presence::live::Live;
use crate::session::record::progress::{change_progress, read_progress};
use crate::usage::{Pot, Prices, Tally};

/// A new one reads everything again, which counts nothing twice.
#[derive(Default)]
pub struct Meter {
    cursors: HashMap<Log, Cursor>,
    pub tally: Tally,
    /// How many bytes of the session's reports are in the tally.
    tallied: u64,
}

impl Meter {
    /// Takes in whatever is new. Fails if a log cannot be read, once it has done the rest.
    pub fn update(
        &mut self,
        config: &Config,
        live: &Live,
        driver: &Driver,
        plugins: &Plugins,
    ) -> Result<()> {
        let mut read = Ok(());
        for log in read_progress(&live.dir).logs.iter().flat_map(Log::files) {
            let known = self.cursors.entry(log.clone()).or_default();
            if !log.has_changed_since(known) {
                continue;
            }
            let mut cursor = known.clone();
            let minutes = driver.minutes();
            match driver
                .log_reader(plugins)
                .read(&log, &mut cursor, |entries| minutes.add(entries))
            {
                Ok(()) => *known = cursor,
                failed => read = failed,
            }
        }
        let new_bytes = read_usage(&live.dir, self.tallied, &mut self.tally)?;
        if new_bytes > 0 {
            self.charge(config, live)?;
            self.tallied += new_bytes;
        }
        read
    }

    fn charge(&self, config: &Config, live: &Live) -> Result<()> {
        let (models, cost) = self.tally.sum(Prices::of(config));
        let unpriced = models.iter().find(|(_, (_, cost))| cost.has_unpriced);
        let unpriced = unpriced.map(|(model, _)| model.as_str());
        let earlier = change_progress(&live.dir, |progress| {
            let used = models.iter().filter(|(_, (tokens, _))| tokens.total() > 0);
            progress.account.tokens = used
                .map(|(model, (tokens, _))| (model.clone(), *tokens))
                .collect();
            Ok(std::mem::replace(&mut progress.account.cost, cost))
        })?;
        if earlier == cost {
            return Ok(());
        }
        let dollars = cost.cost_usd.unwrap_or_default() - earlier.cost_usd.unwrap_or_default();
        Pot::today().add(&config.dirs, dollars, None).or_log();
        if let Some(job) = &live.record.job {
            job.task_pot.add(&config.dirs, dollars, None)?;
            job.run_pot.add(&config.dirs, dollars, unpriced)?;
        }
        Ok(())
    }
}
