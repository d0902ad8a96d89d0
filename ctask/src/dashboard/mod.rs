//! The dashboard: every workspace, run and schedule at a glance.
//!
//! `keys` changes the `model`, and `draw` shows it. Anything that could be slow is a `job` on
//! another thread, which `refresh` starts. The jobs find the rows (`survey`), count the tasks and
//! changes of each row in view (`measure`), and load the selected row's `pane`. An `action` runs
//! the ctask command itself, so the dashboard can do nothing that the commands cannot.

mod action;
mod comments;
mod diff;
mod draw;
mod job;
mod keys;
mod model;
mod pane;
mod refresh;

use std::sync::Arc;
use std::time::Duration;

use action::Action;
use anyhow::{Result, ensure};
use keys::Outcome;
use model::Model;
use refresh::Refresher;

use crate::config::Config;
use crate::ops::overview::survey;
use crate::tui::{self, Screen};

pub fn run(config: Config) -> Result<()> {
    ensure!(
        tui::is_available(),
        "the dashboard needs a terminal; in a script, use `ctask list --json`"
    );
    let mut model = Model::default();
    model.set_rows(survey::survey(&config, model.view)?);
    let mut refresher = Refresher::new(Arc::new(config));
    while let Some(action) = interact(&mut model, &mut refresher)? {
        model.to_select = action.run_in_terminal()?;
        refresher.refresh_all();
    }
    Ok(())
}

/// Runs the dashboard until the user quits, or chooses an action that needs the terminal. Returns
/// that action.
fn interact(model: &mut Model, refresher: &mut Refresher) -> Result<Option<Action>> {
    let mut screen = Screen::open()?;
    let mut has_changed = true;
    loop {
        if has_changed {
            screen.draw(|frame| draw::draw(frame, model))?;
        }
        refresher.start_what_is_due(model);
        let mut event = screen.next_event(refresher.patience())?;
        has_changed = event.is_some();
        // Keys that arrived together are all handled before the next frame is drawn.
        while let Some(input) = event {
            match keys::handle(model, &input) {
                Outcome::Stay => {}
                Outcome::Refresh => refresher.refresh_all(),
                Outcome::Quit => return Ok(None),
                Outcome::Do(action) if action.needs_terminal() => return Ok(Some(action)),
                Outcome::Do(action) => refresher.run_unseen(action),
            }
            event = screen.next_event(Duration::ZERO)?;
        }
        has_changed |= refresher.collect(model);
    }
}
