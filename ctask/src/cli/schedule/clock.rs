//! The `ctask schedule tick`, `install` and `uninstall` commands.

use anyhow::Result;

use super::show;
use crate::cli::App;
use crate::schedule::install::{self, System};
use crate::schedule::{Store, keeper, tick};
use crate::ui;

#[derive(clap::Args)]
pub struct TickArgs {
    /// Return only when the runs that it started have ended
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    /// [default: launchd on macOS; elsewhere systemd, if it can outlast a logout, or else cron]
    #[arg(long, value_name = "SYSTEM")]
    with: Option<System>,
    /// Only print the unit, the property list or the crontab line
    #[arg(long, requires = "with")]
    print: bool,
}

pub fn tick(app: &App, args: &TickArgs) -> Result<()> {
    keeper::note_tick(&app.config.dirs);
    let store = Store::open(&app.config.dirs)?;
    let mut runs: Vec<_> = tick::tick(&store)?
        .into_iter()
        .map(|started| started.run)
        .collect();
    for run in runs.iter_mut().filter(|_| args.wait) {
        *run = tick::wait(&store, run.id, |_| Ok(()))?;
    }
    if app.json || !runs.is_empty() {
        show::print_runs(app, &store, &runs)
    } else {
        Ok(())
    }
}

pub fn install(app: &App, args: &InstallArgs) -> Result<()> {
    if let Some(system) = args.with.filter(|_| args.print) {
        return ui::print(install::render(&app.config, system)?);
    }
    ui::done(format_args!(
        "{} now keeps time for ctask",
        install::install(&app.config, args.with)?
    ));
    Ok(())
}

pub fn uninstall(app: &App) -> Result<()> {
    let removed = install::uninstall(&app.config.dirs)?;
    removed
        .iter()
        .for_each(|system| ui::done(format_args!("{system} no longer keeps time for ctask")));
    if removed.is_empty() {
        ui::status("it was not installed");
    }
    Ok(())
}
