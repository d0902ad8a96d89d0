//! Starts and serves sessions in tmux. The lifecycle runs inside the pane, so it goes on when
//! nobody is attached.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::event::Event;
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::session::detached::adopt;
use crate::session::lifecycle::{self, Ending, Options};
use crate::session::presence::live::Live;
use crate::session::record::Record;
use crate::session::record::history::History;
use crate::session::site::Site;
use crate::session::spec::Spec;
use crate::session::variables::ID_VARIABLE;
use crate::session::variables::VARIABLES;
use crate::worker::{Responder, WorkerRequest};
use crate::{event, process, tmux};

/// The longest that a start waits to see whether a busy agent is about to fail.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Deserialize, Serialize)]
pub struct Work {
    spec: Spec,
    tmux: tmux::Session,
    adopt: bool,
}

/// A session in tmux, as seen from outside.
pub struct Persistent {
    pub id: String,
    pub tmux: tmux::Session,
    site: Site,
}

impl Persistent {
    pub fn tmux_of(site: &Site) -> tmux::Session {
        tmux::Session::named(&site.facts.category, &site.facts.slug, site.dir())
    }

    pub fn of(live: &Live) -> Option<Self> {
        Some(Self {
            id: live.record.id.clone(),
            tmux: live.tmux.clone()?,
            site: live.site.clone(),
        })
    }

    /// Starts the session detached. Returns `None` if its tmux session already exists.
    pub fn create(config: &Config, spec: &Spec) -> Result<Option<Self>> {
        let tmux = Self::tmux_of(&spec.site);
        let request = WorkerRequest::write(
            &config.dirs,
            &Work {
                spec: spec.clone(),
                tmux: tmux.clone(),
                adopt: false,
            },
        )?;
        if !tmux.create(
            &spec.site.launch_path(),
            &spec.site.facts.title,
            &request.command("__pane")?,
            &VARIABLES,
        )? {
            return Ok(None);
        }
        let id = request.await_start(|| tmux.panes().is_some())?;
        let session = Self {
            id,
            tmux,
            site: spec.site.clone(),
        };
        session.await_settling(config);
        Ok(Some(session))
    }

    /// Starts a background ctask to look after a tmux session whose own ctask has died.
    pub fn adopt(config: &Config, spec: &Spec, tmux: tmux::Session) -> Result<Self> {
        let request = WorkerRequest::write(
            &config.dirs,
            &Work {
                spec: spec.clone(),
                tmux: tmux.clone(),
                adopt: true,
            },
        )?;
        let words = request.command("__session")?;
        let mut command = Command::new(&words[0]);
        let mut owner = process::spawn_detached(command.args(&words[1..]).env_remove(ID_VARIABLE))?;
        let id = request.await_start(|| matches!(owner.try_wait(), Ok(None)))?;
        Ok(Self {
            id,
            tmux,
            site: spec.site.clone(),
        })
    }

    pub fn live(&self, config: &Config) -> Option<Live> {
        Live::at(&config.dirs, self.site.dir())
            .into_iter()
            .find(|live| live.record.id == self.id)
    }

    /// Waits until the agent has either started or failed. An agent that is about to fail stays
    /// busy until it does, so one that has gone idle has started.
    fn await_settling(&self, config: &Config) {
        let Some(live) = self.live(config) else {
            return;
        };
        let agent = live.agent();
        if let Some(agent) = &agent {
            process::await_rest(agent, SETTLING);
        }
        if !agent.is_some_and(|agent| agent.is_alive()) {
            process::poll(SETTLING * 30, || {
                !live.has_owner() || live.agent().is_some()
            });
        }
    }

    pub fn record_so_far(&self, config: &Config) -> Record {
        let record = self.live(config).map(|live| live.record_so_far());
        let record = record.or_else(|| self.ended(config).or_log()?);
        record.unwrap_or_else(|| Record {
            id: self.id.clone(),
            ..Record::default()
        })
    }

    /// Returns the session's record, or `None` if it has not ended.
    pub fn ended(&self, config: &Config) -> Result<Option<Record>> {
        History::of(&config.dirs, &self.site.history).read(&self.id)
    }
}

/// Runs the session in its tmux pane, or adopts a session whose ctask has died.
pub fn serve(responder: &Responder, Work { spec, tmux, adopt }: Work) -> Result<()> {
    let config = Config::load()?;
    let plugins = Plugins::discover(&config, &spec.plugins, Some(&spec.site.facts.category))?;
    let began = |live: &Live| responder.began(&live.record.id);
    if adopt {
        return adopt::adopt(&config, &plugins, &spec, &tmux, &began);
    }
    let tmux = tmux.seen_from_inside();
    let options = Options {
        tmux: Some(tmux.clone()),
        on_launch: Some(&began),
        ..Options::default()
    };
    let Ending::Recorded { record, .. } = lifecycle::run(&config, &plugins, &spec, options)? else {
        return Ok(());
    };
    record.notes.iter().for_each(event::note);
    let news = record
        .failure()
        .filter(|_| !record.was_terminated())
        .or(record.notes.first().cloned())
        .or_else(|| record.describe_left_running());
    if let Some(news) =
        news.filter(|_| record.seconds() > SETTLING.as_secs().cast_signed() && !tmux.is_attached())
    {
        let message = format!("the session ended: {news}");
        event::emit(Event::SessionAlert {
            session: record.event_ref(),
            message,
        });
    }
    Ok(())
}
