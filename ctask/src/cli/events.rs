//! The `ctask events` command, which prints or follows the event log.

use std::time::Duration;

use anyhow::Result;
use chrono::Utc;

use super::App;
use crate::event_log::{self, Reader};
use crate::process::{Alarm, signals};
use crate::watcher::DirWatcher;
use crate::{dates, storage, ui};

/// How often `--follow` checks whether the program that reads its output has gone.
const CHECK_READER_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct EventsArgs {
    /// Go on printing events as they happen
    #[arg(long, short)]
    follow: bool,
    /// Only the events of the last so long, such as 90s, 20m or 1d [default: all that are kept]
    #[arg(long, value_name = "DURATION", value_parser = dates::parse_duration)]
    since: Option<Duration>,
}

pub fn run(app: &App, args: &EventsArgs) -> Result<()> {
    let dirs = &app.config.dirs;
    let start = args.since.map(|since| Utc::now() - since);
    let mut reader = Reader::at_start(dirs);
    let mut read_new = || -> Result<Vec<_>> {
        let mut events = reader.read_new()?;
        events.retain(|logged| start.is_none_or(|start| logged.time >= start));
        Ok(events)
    };
    if !args.follow {
        let events = read_new()?;
        return if app.json {
            ui::print_json(&events)
        } else {
            ui::print_json_lines(&events)
        };
    }
    let alarm = Alarm::new()?;
    storage::create_private_dir(&event_log::dir(dirs))?;
    let mut watcher = DirWatcher::ringing(&alarm)?;
    watcher.watch(&event_log::dir(dirs))?;
    while signals::check().is_ok() && !ui::is_output_closed() {
        ui::print_json_lines(&read_new()?)?;
        alarm.sleep(CHECK_READER_EVERY);
    }
    Ok(())
}
