//! Starts a run in tmux, where it goes on after the terminal has closed.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Control, Settings};
use crate::config::Config;
use crate::job::Place;
use crate::prompter::Nobody;
use crate::worker::{Responder, WorkerRequest};
use crate::{process, session, tmux};

#[derive(Deserialize, Serialize)]
pub struct Work {
    place: Place,
    settings: Settings,
    tmux: tmux::Session,
}

/// Starts the run detached, and returns its id and its tmux session. The run gets the `private`
/// variables, and a tmux server that this starts does not.
pub fn start_in_tmux(
    config: &Config,
    place: &Place,
    settings: &Settings,
) -> Result<(String, tmux::Session)> {
    tmux::find()?;
    let tmux = tmux::Session::named(
        "run",
        &place.site.facts.slug,
        &Control::for_run(&config.dirs, place, settings).dir,
    );
    let request = WorkerRequest::write(
        &config.dirs,
        &Work {
            place: place.clone(),
            settings: settings.clone(),
            tmux: tmux.clone(),
        },
    )?;
    // The last run's pane may be just closing.
    process::poll(Duration::from_millis(500), || tmux.panes().is_none());
    let is_new = tmux.create(
        &place.queue_dir,
        &format!("run: {}", place.site.facts.title),
        &request.command("__run")?,
        &session::VARIABLES,
    )?;
    ensure!(
        is_new,
        "tmux already has a session named {}; end it, or pass --no-tmux",
        tmux.name
    );
    Ok((request.await_start(|| tmux.panes().is_some())?, tmux))
}

/// The process in the pane.
pub fn serve(
    responder: &Responder,
    Work {
        place,
        settings,
        tmux,
    }: Work,
) -> Result<()> {
    super::run(
        &place.config(&Config::load()?, &Nobody)?,
        &place,
        &settings,
        Some(&tmux.seen_from_inside()),
        &|id| responder.began(id),
    )
    .map(drop)
}
