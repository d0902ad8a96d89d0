//! Polls the plugins that schedules get their events from. Each poll is a process of its own, with
//! the schedule's environment, so that a slow server delays no tick.

use std::process::{Child, Command};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Event, Schedule, Store, Work, tick};
use crate::config::Config;
use crate::logging::OrLog;
use crate::plugin::{Facts, Plugins, Poll, Selection};
use crate::storage::Lock;
use crate::{event, process, secrets, storage, text};

#[derive(Clone, Deserialize, Serialize)]
pub struct Source {
    pub plugin: String,
    /// Nothing that happened before this starts a run.
    pub since: DateTime<Utc>,
    /// Why the latest poll failed, if it did.
    pub problem: Option<String>,
}

impl Schedule {
    /// The key under which its source's state is saved.
    pub(super) fn state_owner(&self) -> String {
        format!("schedule {}", self.id)
    }

    fn plugins(&self, config: &Config) -> Result<Plugins> {
        match &self.work {
            Work::Agent(work) => Plugins::discover(config, &work.plugins, None),
            Work::Command { .. } => Plugins::discover(config, &Selection::default(), None),
        }
    }

    /// Gives the schedule a source, and all the source's triggers unless it has some of them.
    pub fn connect(&mut self, config: &Config, plugin: &str, keeps_triggers: bool) -> Result<()> {
        let offered = self.plugins(config)?.triggers(plugin)?;
        if !keeps_triggers {
            self.triggers.extend(
                offered
                    .iter()
                    .filter(|name| !self.triggers.contains(name))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
        }
        for name in &mut self.triggers {
            let same = offered
                .iter()
                .find(|offered| text::fold(offered) == text::fold(name));
            ensure!(
                same.is_some() || !keeps_triggers,
                "{plugin} has no trigger called \"{name}\"; it has {}",
                offered.join(", ")
            );
            *name = same.unwrap_or(name).clone();
        }
        if self.source.as_ref().is_none_or(|old| old.plugin != plugin) {
            self.source = Some(Source {
                plugin: plugin.into(),
                since: Utc::now(),
                problem: None,
            });
        }
        Ok(())
    }
}

/// Starts a poll for each schedule that has a source, and returns the processes.
pub fn start_polls(store: &Store) -> Result<Vec<Child>> {
    let start = |schedule: &Schedule| {
        let mut command = Command::new(process::own_path()?);
        command
            .arg("__poll")
            .arg(&store.dirs.data)
            .arg(&schedule.id)
            .current_dir(&store.dirs.data);
        command.env_clear().envs(&schedule.environment.variables);
        // The poll itself reports a file that cannot be read.
        command.envs(
            schedule
                .environment
                .read_file()
                .or_log()
                .unwrap_or_default(),
        );
        command.envs(
            schedule
                .environment
                .env_file
                .iter()
                .map(|file| (secrets::FILE_VARIABLE, file)),
        );
        process::spawn_detached(&mut command)
    };
    store
        .with_sources()?
        .iter()
        .filter(|schedule| !schedule.paused)
        .map(start)
        .collect()
}

/// Polls one schedule's source, and starts the runs for what it finds.
pub fn poll(store: &Store, id: &str) -> Result<()> {
    let locks = store.dirs.runtime().join("polls");
    storage::create_private_dir(&locks)?;
    let Some(_only_one) = Lock::try_acquire(&locks.join(id))? else {
        return Ok(());
    };
    let schedule = store.find(id)?;
    let Some(source) = &schedule.source else {
        return Ok(());
    };
    let problem = queue_events(store, &schedule, source)
        .err()
        .map(|error| secrets::masked(format!("{error:#}")));
    if let (None, Some(error)) = (&source.problem, problem.clone()) {
        event::emit(event::Event::SourceFailed {
            schedule: schedule.event_ref(),
            error,
        });
    }
    if problem != source.problem {
        store.change(id, |schedule| {
            schedule
                .source
                .iter_mut()
                .for_each(|source| source.problem.clone_from(&problem));
            Ok(())
        })?;
    }
    tick::start_queued(store).map(drop)
}

fn queue_events(store: &Store, schedule: &Schedule, source: &Source) -> Result<()> {
    schedule.environment.read_file()?;
    let config = Config::load()?;
    let facts = Facts {
        owner: schedule.state_owner(),
        ..schedule.place(&config)?.site.facts
    };
    let poll = Poll {
        triggers: schedule.triggers.clone(),
        since: source.since.timestamp_millis().cast_unsigned(),
    };
    schedule
        .plugins(&config)?
        .poll(&source.plugin, facts, poll, |emitted| {
            for found in emitted {
                let event = Event {
                    trigger: found.trigger,
                    id: found.id,
                    payload: Some(secrets::masked(found.payload)),
                };
                store.queue_event(&schedule.id, event)?;
            }
            Ok(())
        })
}
