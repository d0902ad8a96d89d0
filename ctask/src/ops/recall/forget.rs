//! Removes a session from everything that ctask keeps of it.

use anyhow::{Result, bail};

use crate::config::Config;
use crate::event_log;
use crate::job::Attempts;
use crate::logging::OrLog;
use crate::session::lookup::{self, Found};
use crate::session::{History, Record, history, summary};

/// Returns the whole id. The index goes last, so that the id still finds the rest after a crash.
pub fn forget(config: &Config, part: &str) -> Result<String> {
    let index = super::open(config)?;
    let id = match lookup::find(&config.dirs, part).or_log() {
        Some(Found::Present(live)) => {
            bail!(
                "session {0} has not ended; first run: ctask session stop {0}",
                live.record.id
            )
        }
        Some(Found::Past(record)) => {
            // The index must know of it, or an import would bring its conversation back.
            super::adopt::adopt(config, &index)?;
            forget_record(config, &record)?;
            record.id
        }
        None => super::find(&index, part)?.name,
    };
    index.forget(&id)?;
    Ok(id)
}

fn forget_record(config: &Config, record: &Record) -> Result<()> {
    let dirs = &config.dirs;
    event_log::forget_session(dirs, &record.id)?;
    summary::forget(&dirs.locks(), record)?;
    if let Some((attempts, job)) = Attempts::existing(dirs)?.zip(record.job.as_ref()) {
        attempts.forget_session(&job.key, &record.id)?;
    }
    let files = history::every_file(dirs);
    let own = files
        .iter()
        .filter(|file| history::id_of(file) == Some(&record.id));
    own.filter_map(|file| history::key_of(file))
        .try_for_each(|key| History::of(dirs, key).forget(record))
}
