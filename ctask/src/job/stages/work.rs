//! Work: one try of the agent, and what to make of how it ended.

use anyhow::Result;

use super::Worker;
use super::agent::refuse_task;
use super::limit::{Limit, Waits};
use crate::job::baseline::Cutoff;
use crate::job::{Conclusion, Feedback, Stage, prompt, question};
use crate::logging::OrLog;
use crate::process::signals;
use crate::session::{AgentMode, AgentSpec, EndReason, Handoff, History, Record};
use crate::storage::{self, Kind};
use crate::workspace::{self, INSTRUCTIONS_FILE};
use crate::{event, text};

impl Worker<'_> {
    pub fn run_agent(&mut self, feedback: Option<&Feedback>) -> Result<Stage> {
        let settings = self.run.settings;
        let name = self.job.item.agent.as_deref();
        let agent = match settings.agent_named(self.run.config, &self.plugins, name) {
            Ok(agent) => agent,
            Err(error) => return Ok(Stage::review(Conclusion::refused(error))),
        };
        let first_report = self.job.tally.report.clone();
        let record = match self.work_past_limits(&agent, feedback) {
            Ok(record) => record,
            Err(error) => return refuse_task(error).map(Stage::review),
        };
        self.tries += 1;
        // The tasks that depend on this one need its report, and not that of a merge.
        if self.job.has_conflicted {
            self.job.tally.report = first_report;
        }
        Ok(match self.conclude_from(&record)? {
            Some(conclusion) => Stage::review(conclusion),
            None => Stage::Verify,
        })
    }

    /// Returns `None` if the work is to be checked.
    fn conclude_from(&mut self, record: &Record) -> Result<Option<Conclusion>> {
        let settings = self.run.settings;
        let needs_input = |question| Some(Conclusion::NeedsInput { question });
        if let Some(stall) = settings
            .stall
            .filter(|_| record.end_reason == Some(EndReason::Stalled))
        {
            let silence = text::duration(stall.as_secs().cast_signed());
            return Ok(Some(Conclusion::failed(format_args!(
                "it stalled, with no sign of life for {silence}"
            ))));
        }
        if let Some(failure) = record.failure().or_else(|| record.interruption()) {
            return Ok(Some(Conclusion::failed(failure)));
        }
        if let Some(question) = question::stated(record) {
            return Ok(needs_input(question));
        }
        if self.job.item.todo.mode == AgentMode::Plan {
            if self.has_changed_anything()? {
                self.job
                    .tally
                    .caveats
                    .push("changed files, although it was only to plan".into());
            }
            let mut texts = record.account.plan.iter().chain(&record.essence.report);
            let plan = texts.find(|plan| !plan.trim().is_empty());
            return self.save_plan(plan.map(String::as_str)).map(Some);
        }
        if let Some(denial) = record.denial().filter(|_| settings.verify.is_none()) {
            return Ok(Some(Conclusion::failed(format_args!(
                "{denial}; see --allow"
            ))));
        }
        match question::implied(record) {
            Some(question) if !self.has_changed_anything()? => Ok(needs_input(question)),
            _ => Ok(None),
        }
    }

    fn has_changed_anything(&self) -> Result<bool> {
        match &self.job.baseline {
            Some(baseline) => Ok(!baseline.changes(&self.place, Cutoff::NONE)?.is_empty()),
            None => Ok(self.job.tally.files_changed > 0),
        }
    }

    /// Holds sessions until one ends for another reason than a usage limit that can be got past.
    fn work_past_limits(
        &mut self,
        agent: &AgentSpec,
        feedback: Option<&Feedback>,
    ) -> Result<Record> {
        let settings = self.run.settings;
        let fallback = settings
            .fallback
            .as_ref()
            .map(|command| settings.agent_with(command));
        let mut waits = Waits::default();
        loop {
            let mut record = self.work_once(agent, feedback)?;
            let Some(mut limit) = Limit::of(&record) else {
                return Ok(record);
            };
            if let Some(fallback) = &fallback {
                event::note(format_args!(
                    "{}; handing the task to {}",
                    limit.reason,
                    fallback.name()
                ));
                record = self.work_once(fallback, feedback)?;
                let Some(second) = Limit::of(&record) else {
                    return Ok(record);
                };
                limit.lifts_at = limit.lifts_at.into_iter().chain(second.lifts_at).min();
            }
            if !self.wait_out(&limit, &mut waits)? {
                return Ok(record);
            }
        }
    }

    fn work_once(&mut self, agent: &AgentSpec, feedback: Option<&Feedback>) -> Result<Record> {
        let instructions = self.missing_instructions();
        let resume = self.conversation_to_reopen(agent);
        let is_reopened = resume.is_some();
        let given = AgentSpec {
            prompt: Some(prompt::of_job(self.job, feedback, instructions.as_deref())),
            mode: Some(self.run.settings.mode_for(self.job.item.todo.mode)),
            handoff: Handoff {
                session: self.job.previous_session.clone().filter(|_| !is_reopened),
                memory: true,
                ..Handoff::default()
            },
            context: [agent.context.clone(), prompt::context_of(self.job)].concat(),
            resume,
            ..agent.clone()
        };
        let record = self.session(given, !self.run.settings.headless)?;
        self.job.exit_code = record.exit_code;
        self.job.tally.add_work(&record);
        let has_begun = !record.account.conversations.is_empty();
        if is_reopened && !has_begun && signals::check().is_ok() {
            event::note(
                "the earlier conversation cannot be reopened, so a new one gets its handoff",
            );
            return self.work_once(agent, feedback);
        }
        self.job.previous_session = Some(record.id.clone());
        signals::check()?;
        Ok(record)
    }

    /// Only the first session of a retry reopens a conversation, and only its own agent's.
    fn conversation_to_reopen(&mut self, agent: &AgentSpec) -> Option<String> {
        let session = self.job.previous_session.as_ref();
        let session = session.filter(|_| std::mem::take(&mut self.job.reopens_conversation))?;
        let history = History::of(&self.run.config.dirs, &self.place.site.history);
        let mut record = history.read(session).or_log()??;
        let conversation = record.account.conversations.pop()?;
        (record.agent == agent.name()).then_some(conversation.id)
    }

    /// An agent in a worktree cannot find a workspace's instructions unless they are committed.
    pub(in crate::job) fn missing_instructions(&self) -> Option<String> {
        let site = &self.place.site;
        let workspace = site
            .workspace_dir()
            .filter(|_| !site.dir().join(INSTRUCTIONS_FILE).exists())?;
        storage::read_text(&workspace.join(INSTRUCTIONS_FILE), 1 << 20).or_log()?
    }

    pub(in crate::job) fn save_plan(&mut self, plan: Option<&str>) -> Result<Conclusion> {
        let Some(plan) = plan else {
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
