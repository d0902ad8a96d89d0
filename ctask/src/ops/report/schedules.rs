//! The report's entries for scheduled runs.

use std::collections::HashSet;

use anyhow::Result;

use super::{Entry, Report};
use crate::config::Config;
use crate::logging::OrLog;
use crate::schedule::{Run, Status, Store};
use crate::text;

impl Report {
    pub(super) fn add_schedules(&mut self, config: &Config) -> Result<()> {
        let Some(store) = Store::existing(&config.dirs)? else {
            return Ok(());
        };
        let mut seen = HashSet::new();
        for mut run in store.history(None, usize::MAX)? {
            if run.is_orphaned(&config.dirs) {
                run.status = Status::Interrupted;
                run.reason = Some("its supervisor was killed".into());
            } else if run.status == Status::Skipped || run.ended_at < Some(self.since) {
                continue;
            }
            self.totals.scheduled_runs += 1;
            // A command that calls `ctask run` is counted by its tasks.
            if run.agent.is_some() {
                self.totals.add(run.seconds().unwrap_or_default(), run.cost);
            }
            // A schedule that fails every minute is listed once, and not at all if it has recovered.
            let is_latest = seen.insert((run.schedule_id.clone(), run.agent.clone()));
            let has_failed = run.status.is_failure() && (is_latest || run.question.is_some());
            if !has_failed && (run.status.is_failure() || run.commits.is_empty()) {
                continue;
            }
            let mut entry = entry_for(&store, &run)?;
            let commands = |verbs: &[&str]| {
                verbs
                    .iter()
                    .map(|verb| format!("ctask {verb} {}", run.id))
                    .collect()
            };
            if run.question.is_some() {
                entry.result = "needs input";
                entry.reason.clone_from(&run.question);
                entry.commands = commands(&["schedule open"]);
            } else if has_failed {
                entry.commands = commands(&["schedule logs"]);
            } else if has_unmerged_work(&run) {
                entry.result = "ready to merge";
                entry.commands = commands(&["diff", "merge"]);
            } else {
                entry.branch = None;
                self.landed.push(entry);
                continue;
            }
            self.needs_you.push(entry);
        }
        Ok(())
    }
}

fn has_unmerged_work(run: &Run) -> bool {
    let commits = || {
        run.worktree
            .as_ref()?
            .work()
            .or_log()?
            .commits_ahead()
            .or_log()
    };
    commits().is_some_and(|commits| commits > 0)
}

fn entry_for(store: &Store, run: &Run) -> Result<Entry> {
    let schedule = store.find_even_if_deleted(&run.schedule_id)?;
    Ok(Entry {
        place: text::short_path(&schedule.dir()),
        path: schedule.dir(),
        id: Some(run.id.to_string()),
        title: schedule.name,
        result: run.status.name(),
        reason: run.reason.clone(),
        failing_lines: run.failing_lines.clone(),
        caveats: run.caveats.clone(),
        ran_on: run.ran_on.clone(),
        commits: run.commits.clone(),
        branch: run
            .worktree
            .as_ref()
            .map(|worktree| worktree.branch.clone()),
        commands: Vec::new(),
        time: run.ended_at,
    })
}
