//! Removes a session from everything that ctask keeps of it.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::config::Config;
use crate::event_log;
use crate::job::Attempts;
use crate::logging::OrLog;
use crate::run::Control;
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
        None => {
            let id = super::find(&index, part)?.name;
            let files = history::every_file(&config.dirs);
            for key in BTreeSet::from_iter(files.iter().filter_map(|file| history::key_of(file))) {
                History::of(&config.dirs, key).forget_earlier(&[&id], "")?;
            }
            id
        }
    };
    index.forget(&id)?;
    Ok(id)
}

fn forget_record(config: &Config, record: &Record) -> Result<()> {
    let dirs = &config.dirs;
    summary::forget(&dirs.locks(), record)?;
    let mut marks = vec![format!("\"session\":\"{}\"", record.id)];
    for control in Control::everywhere(dirs) {
        control.forget_session(&record.id)?;
    }
    let attempts = Attempts::existing(dirs)?.zip(record.job.as_ref());
    if let Some((attempts, job)) = &attempts
        && let Some(attempt) = attempts.with_key(&job.key)?
        && let Some(question) = attempt
            .outcome
            .question()
            .filter(|_| attempt.session.as_ref() == Some(&record.id))
    {
        marks.push(format!("\"error\":{}", serde_json::to_string(question)?));
    }
    for mark in marks {
        event_log::blank_lines_with(dirs, &mark)?;
    }
    if let Some((attempts, job)) = attempts {
        attempts.forget_session(&job.key, &record.id)?;
    }
    let files = history::every_file(dirs);
    let own = files
        .iter()
        .filter(|file| history::id_of(file) == Some(&record.id));
    own.filter_map(|file| history::key_of(file))
        .try_for_each(|key| History::of(dirs, key).forget(record))
}
