//! Carries one attempt through the agent's work and to its commit, in one place.

mod judge;
mod settle;

use anyhow::Result;

use super::{Place, Settings};
use crate::config::Config;
use crate::plugin::Plugins;
use crate::tmux;

/// What every task of a run shares.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub settings: &'a Settings,
    pub run_id: &'a str,
    /// The place that the run was started in.
    pub home: &'a Place,
    pub tmux: Option<&'a tmux::Session>,
}

pub struct Worker<'a> {
    run: Context<'a>,
    /// The home, or a worktree of it.
    place: Place,
    plugins: Plugins,
}

impl<'a> Worker<'a> {
    pub fn new(run: Context<'a>, place: Place) -> Result<Self> {
        let plugins = Plugins::discover(run.config, &run.settings.plugins, Some(&place.site.facts.category))?;
        Ok(Self { run, place, plugins })
    }
}

/// Why the queue cannot go on, although the task has not failed. The attempt is kept for the next run.
#[derive(Debug)]
pub struct Held(pub String);

impl std::fmt::Display for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the commit is held: {}. Put that right and run again, or pass --accept-held", self.0)
    }
}

impl std::error::Error for Held {}
