//! Work: one session of the agent, and what to make of how it ended.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};

use super::Worker;
use crate::event::{self, Event};
use crate::job::baseline::Cutoff;
use crate::job::{Conclusion, Feedback, Stage, prompt};
use crate::logging::OrLog;
use crate::process::{Alarm, signals};
use crate::session::{
    self, AgentMode, AgentSpec, Ending, Handoff, Options, RUN_VARIABLE, Record, Spec, Unattended,
    Verdict,
};
use crate::storage::{self, Kind};
use crate::text;
use crate::workspace::{self, INSTRUCTIONS_FILE};

/// For a usage limit that does not say when it lifts, each wait is twice the last.
const FIRST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(1800);

impl Worker<'_> {
    pub fn run_agent(&mut self, feedback: Option<&Feedback>) -> Result<Stage> {
        let mut waits = 0;
        let record = loop {
            let record = self.guarded(|worker| worker.session(feedback))?;
            self.job.previous_session = Some(record.id.clone());
            self.job.exit_code = record.exit_code;
            self.job.tally.add_session(&record);
            signals::check()?;
            let Some(Verdict::Limited { reason, until }) = &record.account.verdict else {
                break record;
            };
            self.job.save(self.run.state_dir)?;
            let waited = self.wait_out_limit(reason, *until, waits)?;
            self.deadline = self.deadline.map(|deadline| deadline + waited);
            waits += 1;
        };
        self.tries += 1;

        let conclusion = if let Some(failure) = record.failure().or_else(|| record.interruption()) {
            Conclusion::failed(failure)
        } else if self.job.item.todo.mode == AgentMode::Plan {
            self.save_plan(&record)?
        } else if self.run.settings.verify.is_some() {
            return Ok(Stage::Verify);
        } else if let Some(denial) = record.denial() {
            Conclusion::failed(format_args!("{denial}; see --allow"))
        } else {
            Conclusion::Completed
        };
        Ok(Stage::review(conclusion))
    }

    fn session(&self, feedback: Option<&Feedback>) -> Result<Record> {
        let run = self.run;
        let settings = run.settings;
        let task_mode = self.job.item.todo.mode;
        let mut agent = AgentSpec {
            prompt: Some(prompt::of_job(
                self.job,
                feedback,
                self.missing_instructions().as_deref(),
            )),
            mode: Some(task_mode),
            handoff: Handoff {
                session: self.job.previous_session.clone(),
                memory: true,
                ..Handoff::default()
            },
            ..settings.agent.clone()
        };
        agent.env.insert(RUN_VARIABLE.into(), run.run_id.into());
        let mode = match run.tmux {
            _ if settings.headless => session::Mode::Headless,
            Some(_) => session::Mode::Persistent,
            None => session::Mode::Direct,
        };
        let site = self.place.site.clone();
        session::wait_until_free(&run.config.dirs, &site, settings.within.as_deref(), || ())?;
        let spec = Spec {
            site,
            agent: Some(agent),
            mode,
            plugins: settings.plugins.clone(),
            force: settings.within.is_some(),
        };
        let has_worked = || {
            let changes = self
                .job
                .baseline
                .as_ref()?
                .changes(&self.place, Cutoff::NONE);
            Some(changes.or_log().is_some_and(|changes| !changes.is_empty()))
        };
        let options = Options {
            tmux: run.tmux.filter(|_| !settings.headless).cloned(),
            deadline: self.deadline,
            unattended: Some(Unattended {
                wants_plan: task_mode == AgentMode::Plan,
                has_worked: &has_worked,
            }),
            ..Options::default()
        };
        match session::run(run.config, &self.plugins, &spec, options)? {
            Ending::Recorded { record, .. } => Ok(*record),
            Ending::Untouched { .. } => bail!("the session was not recorded"),
        }
    }

    /// An agent in a worktree cannot find a workspace's instructions unless they are committed.
    fn missing_instructions(&self) -> Option<String> {
        let site = &self.place.site;
        let workspace = site
            .workspace_dir()
            .filter(|_| !site.dir().join(INSTRUCTIONS_FILE).exists())?;
        storage::read_text(&workspace.join(INSTRUCTIONS_FILE), 1 << 20).or_log()?
    }

    /// Returns how long it waited.
    fn wait_out_limit(
        &self,
        reason: &str,
        until: Option<u64>,
        earlier_waits: u32,
    ) -> Result<Duration> {
        let began = Instant::now();
        let now = Utc::now();
        let stated = until.and_then(|time| DateTime::from_timestamp(time.try_into().or_log()?, 0));
        let guessed =
            LONGEST_WAIT.min(FIRST_WAIT.saturating_mul(2u32.saturating_pow(earlier_waits)));
        let lifts = stated.filter(|&time| time > now).unwrap_or(now + guessed);
        let message = format!("{reason}; trying again at {}", text::local_time(lifts));
        event::emit(Event::TaskWaiting {
            task: self.run.task_ref(self.job),
            message,
            earlier_waits,
        });
        let alarm = Alarm::new()?;
        // This goes by the wall clock, which goes on while a laptop sleeps.
        while let Ok(left) = (lifts - Utc::now()).to_std() {
            signals::check()?;
            alarm.sleep(left.min(Duration::from_secs(60)));
        }
        Ok(began.elapsed())
    }

    fn save_plan(&mut self, record: &Record) -> Result<Conclusion> {
        let mut texts = record.account.plan.iter().chain(&record.essence.report);
        let Some(plan) = texts.find(|plan| !plan.trim().is_empty()) else {
            return Ok(Conclusion::failed("the agent made no plan"));
        };
        let dir = self.run.store_dir().join("plans");
        fs_err::create_dir_all(&dir)?;
        let slug = workspace::slug(self.job.title());
        let mut path = dir.join(format!("{slug}.md"));
        if path.exists() {
            let key = &self.job.key;
            path = dir.join(format!("{slug}-{}.md", &key[key.len() - 6..]));
        }
        storage::replace(&path, Kind::Record, format!("{}\n", plan.trim_end()))?;
        self.job.tally.plan = Some(text::slash_path(
            path.strip_prefix(self.place.site.launch_path())
                .or_log()
                .unwrap_or(&path),
        ));
        Ok(Conclusion::Planned)
    }
}
