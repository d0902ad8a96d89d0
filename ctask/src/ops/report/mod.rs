//! `ctask report`: what has happened in every project and schedule, and what needs the user.

mod runs;
mod schedules;

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};

use crate::config::Config;
use crate::session::Live;
use crate::usage::Cost;

#[derive(Default)]
pub struct Report {
    pub since: DateTime<Utc>,
    pub needs_you: Vec<Entry>,
    pub landed: Vec<Entry>,
    pub blocked: Vec<Entry>,
    pub totals: Totals,
}

/// A task, a scheduled run or a session.
#[derive(Default)]
pub struct Entry {
    /// The name of its workspace or directory.
    pub place: String,
    pub path: PathBuf,
    /// A task's id such as `t4`, or a scheduled run's such as `r17`.
    pub id: Option<String>,
    pub title: String,
    pub result: &'static str,
    /// The question, the error, or what it waits for.
    pub reason: Option<String>,
    pub failing_lines: Option<String>,
    pub caveats: Vec<String>,
    /// The other machine that it ran on, if any.
    pub ran_on: Option<String>,
    pub commits: Vec<String>,
    pub branch: Option<String>,
    /// What the user could type next.
    pub commands: Vec<String>,
    pub time: Option<DateTime<Utc>>,
}

#[derive(Default)]
pub struct Totals {
    /// The attempts at tasks, failed ones included.
    pub attempts: usize,
    pub scheduled_runs: usize,
    /// How long agents and checks have worked.
    pub seconds: i64,
    pub cost: Cost,
}

impl Report {
    pub fn gather(config: &Config, since: DateTime<Utc>) -> Result<Self> {
        let mut report = Self {
            since,
            ..Self::default()
        };
        report.add_waiting_agents(config);
        report.add_attempts(config)?;
        report.add_broken_runs(config)?;
        report.add_schedules(config)?;
        Ok(report)
    }

    fn add_waiting_agents(&mut self, config: &Config) {
        for live in Live::everywhere(&config.dirs)
            .into_iter()
            .filter(Live::is_active)
        {
            let Some((need, tmux)) = live.need().zip(live.tmux.as_ref()) else {
                continue;
            };
            self.needs_you.push(Entry {
                place: live.site.name.clone(),
                path: live.site.dir().into(),
                title: live.site.facts.title.clone(),
                result: "waiting",
                reason: Some(format!("{} {need}", live.record.agent)),
                commands: vec![tmux.attach_command()],
                time: Some(live.activity_since()),
                ..Entry::default()
            });
        }
    }
}

impl Totals {
    fn add(&mut self, seconds: i64, cost: Cost) {
        self.seconds += seconds;
        self.cost = self.cost.plus(cost);
    }
}
