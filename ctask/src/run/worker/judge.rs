//! Runs the agent until there is a verdict on the task.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};

use super::Worker;
use crate::process::{Alarm, signals};
use crate::run::attempt::{Attempt, Verdict};
use crate::run::todo::Mode;
use crate::run::{ID_VARIABLE, prompt, verify};
use crate::session::{self, AgentSpec, Ending, Handoff, Options, Record, Spec, Unattended};
use crate::storage::{self, Kind};
use crate::workspace::{self, INSTRUCTIONS_FILE};
use crate::{notify, text, ui};

const TRIES: usize = 3;
/// For a usage limit that does not say when it lifts. Each wait is twice the last.
const FIRST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(1800);

impl Worker<'_> {
    /// Sets the attempt's verdict. An error, such as an interruption, leaves it for the next run.
    pub(super) fn judge(&self, attempt: &mut Attempt) -> Result<()> {
        let mut deadline = self.run.settings.deadline();
        let (mut tries, mut wait, mut files_changed) = (0, FIRST_WAIT, 0);
        while !attempt.is_judged() {
            let record = self.session(attempt, deadline)?;
            add_session(attempt, &record);
            files_changed += record.files_changed;
            signals::check()?;
            if let Some(session::Verdict::Limited { reason, until }) = &record.account.verdict {
                attempt.save()?;
                let waited = self.wait_out_limit(reason, *until, wait)?;
                (deadline, wait) = (deadline.map(|deadline| deadline + waited), LONGEST_WAIT.min(wait * 2));
                continue;
            }
            tries += 1;
            self.weigh(attempt, &record, deadline, tries)?;
        }
        if attempt.baseline.is_none() && attempt.outcome.verdict == Verdict::Completed && files_changed == 0 {
            attempt.outcome.verdict = Verdict::NoChanges;
        }
        Ok(())
    }

    /// Gives a verdict, unless verification failed and there are tries left.
    fn weigh(&self, attempt: &mut Attempt, record: &Record, deadline: Option<Instant>, tries: usize) -> Result<()> {
        let outcome = &mut attempt.outcome;
        if let Some(failure) = record.failure().or_else(|| record.interruption()) {
            outcome.fail(failure);
        } else if attempt.item.todo.mode == Mode::Plan {
            match record.account.plan.iter().chain(&record.essence.report).find(|plan| !plan.trim().is_empty()) {
                Some(plan) => {
                    (outcome.plan, outcome.verdict) =
                        (Some(self.save_plan(&outcome.title, &attempt.key, plan)?), Verdict::Planned)
                }
                None => outcome.fail("the agent made no plan"),
            }
        } else if let Some(script) = &self.run.settings.verify {
            let began = Instant::now();
            outcome.verify_output = verify::verify(script, &self.place, self.run.run_id, deadline)?;
            outcome.seconds += began.elapsed().as_secs().cast_signed();
            signals::check()?;
            match outcome.verify_output {
                None => outcome.verdict = Verdict::Completed,
                Some(_) if deadline.is_some_and(|deadline| Instant::now() >= deadline) => outcome.fail("it timed out"),
                Some(_) if tries == TRIES => outcome.fail(format_args!("`{script}` still fails after {TRIES} tries")),
                Some(_) => ui::status(format_args!("verification failed; try {} of {TRIES}", tries + 1)),
            }
        } else if let Some(denial) = record.denial() {
            outcome.fail(format_args!("{denial}; see --allow"));
        } else {
            outcome.verdict = Verdict::Completed;
        }
        Ok(())
    }

    fn session(&self, attempt: &Attempt, deadline: Option<Instant>) -> Result<Record> {
        let (run, site) = (self.run, &self.place.site);
        let mut agent = AgentSpec {
            prompt: Some(prompt::of_attempt(
                attempt,
                run.settings.verify.as_deref(),
                self.missing_instructions().as_deref(),
            )),
            mode: Some(attempt.item.todo.mode.name().into()),
            handoff: Handoff { session: attempt.previous_session.clone(), memory: true, ..Handoff::default() },
            ..run.settings.agent.clone()
        };
        agent.env.insert(ID_VARIABLE.into(), run.run_id.into());
        let mode = match run.tmux {
            _ if run.settings.headless => session::Mode::Headless,
            Some(_) => session::Mode::Persistent,
            None => session::Mode::Direct,
        };
        session::wait_until_free(&run.config.dirs, site, run.settings.within.as_deref(), || ())?;
        let force = run.settings.within.is_some();
        let spec = Spec { site: site.clone(), agent: Some(agent), mode, plugins: run.settings.plugins.clone(), force };
        let has_worked = || {
            attempt
                .baseline
                .as_ref()
                .map(|baseline| baseline.changes(&self.place).is_ok_and(|changes| !changes.is_empty()))
        };
        let unattended = Some(Unattended { wants_plan: attempt.item.todo.mode == Mode::Plan, has_worked: &has_worked });
        let tmux = run.tmux.filter(|_| !run.settings.headless).cloned();
        match session::run(
            run.config,
            &self.plugins,
            &spec,
            Options { tmux, deadline, unattended, ..Options::default() },
        )? {
            Ending::Recorded { record, .. } => Ok(*record),
            Ending::Untouched { .. } => bail!("the session was not recorded"),
        }
    }

    /// An agent in a worktree cannot find a workspace's instructions unless they are committed.
    fn missing_instructions(&self) -> Option<String> {
        let site = &self.place.site;
        let workspace = site.workspace_dir().filter(|_| !site.dir().join(INSTRUCTIONS_FILE).exists())?;
        storage::read_text(&workspace.join(INSTRUCTIONS_FILE), 1 << 20).ok()?
    }

    /// Returns how long it waited.
    fn wait_out_limit(&self, reason: &str, until: Option<u64>, otherwise: Duration) -> Result<Duration> {
        let (began, now) = (Instant::now(), Utc::now());
        let lifts =
            until.and_then(|time| DateTime::from_timestamp(time.try_into().ok()?, 0)).filter(|&time| time > now);
        let lifts = lifts.unwrap_or(now + otherwise);
        let message = format!("{reason}; trying again at {}", text::local_time(lifts));
        ui::status(&message);
        if otherwise == FIRST_WAIT {
            notify::send(self.run.config, &self.run.home.site.name, &message);
        }
        let alarm = Alarm::new()?;
        // By the wall clock, which goes on while a laptop sleeps.
        while let Ok(left) = (lifts - Utc::now()).to_std() {
            signals::check()?;
            alarm.sleep(left.min(Duration::from_secs(60)));
        }
        Ok(began.elapsed())
    }

    /// Returns the file's path.
    fn save_plan(&self, title: &str, key: &str, plan: &str) -> Result<String> {
        let home = &self.run.home.site;
        let store = session::project_at(&self.run.config.dirs, &home.launch_path(), None).path();
        let dir = store.with_file_name("plans");
        fs_err::create_dir_all(&dir)?;
        let slug = workspace::slug(title);
        let plain = dir.join(format!("{slug}.md"));
        let path = if plain.exists() { dir.join(format!("{slug}-{}.md", &key[key.len() - 6..])) } else { plain };
        storage::replace(&path, Kind::Record, format!("{}\n", plan.trim_end()))?;
        Ok(text::slash_path(path.strip_prefix(home.launch_path()).unwrap_or(&path)))
    }
}

fn add_session(attempt: &mut Attempt, record: &Record) {
    attempt.previous_session = Some(record.id.clone());
    let outcome = &mut attempt.outcome;
    outcome.sessions.push(record.id.clone());
    outcome.report = record.essence.report.clone().or(outcome.report.take());
    outcome.seconds += record.seconds();
    outcome.cost_usd =
        outcome.cost_usd.into_iter().chain(record.account.cost_usd).reduce(|earlier, later| earlier + later);
    outcome
        .denied_tools
        .extend(record.account.denied_tools.iter().chain(&record.account.denied_while_planning).cloned());
    outcome.denied_tools.sort();
    outcome.denied_tools.dedup();
}
