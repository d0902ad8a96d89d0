//! Holds a session for a job, with the agent that does the task or with its reviewer.

use std::io::ErrorKind;

use anyhow::{Result, bail};

use super::Worker;
use crate::event;
use crate::job::Conclusion;
use crate::session::{
    self, AgentMode, AgentSpec, Ending, Mode, Options, Preflight, RUN_VARIABLE, Record, Spec,
    Unattended,
};
use crate::text;
use crate::usage::OverBudget;

const LABEL_CHARS: usize = 20;

impl Worker<'_> {
    /// The agent gets a terminal if `may_interact`, unless its adapter could not follow it there.
    pub fn session(&mut self, mut agent: AgentSpec, may_interact: bool) -> Result<Record> {
        let run = self.run;
        let settings = run.settings;
        agent.env.insert(RUN_VARIABLE.into(), run.run_id.into());
        agent.job = Some(run.mark_of(self.job));
        let budgets = run.budgets(Some(self.job));
        if budgets.has_any() {
            // The task may name an agent that was not looked at when the run began.
            self.preflight(&agent)?.allow_budget(run.config, &agent)?;
            budgets.check(&run.config.dirs)?;
        }
        let mode = match run.tmux {
            _ if !may_interact || self.needs_headless(&agent)? => Mode::Headless,
            Some(_) => Mode::Persistent,
            None => Mode::Direct,
        };
        let shown_as = match self.job.item.task_id() {
            Some(id) => id.to_string(),
            None => text::shorten(&agent.name(), LABEL_CHARS).into(),
        };
        let options = Options {
            tmux: run.tmux.filter(|_| mode != Mode::Headless).cloned(),
            deadline: self.deadline,
            unattended: Some(Unattended {
                wants_plan: agent.mode == Some(AgentMode::Plan),
                stall: settings.stall,
                shown_as,
                budgets,
            }),
            ..Options::default()
        };
        let spec = Spec {
            site: self.place.site.clone(),
            agent: Some(agent),
            mode,
            plugins: settings.plugins.clone(),
            force: settings.within.is_some(),
        };
        self.guarded(|worker| {
            let within = settings.within.as_deref();
            session::wait_until_free(&run.config.dirs, &spec.site, within, || ())?;
            match session::run(run.config, &worker.plugins, &spec, options)? {
                Ending::Recorded { record, .. } => Ok(*record),
                Ending::Untouched { .. } => bail!("the session was not recorded"),
            }
        })
    }

    fn preflight(&self, agent: &AgentSpec) -> Result<Preflight> {
        let is_isolated = self.run.settings.isolation.is_some();
        session::preflight(&self.plugins, &self.place.site, agent, false, is_isolated)
    }

    fn needs_headless(&self, agent: &AgentSpec) -> Result<bool> {
        let preflight = self.preflight(agent)?;
        if let Some(reason) = &preflight.needs_headless {
            event::note(format_args!(
                "{} runs headless, because {reason}",
                agent.name()
            ));
        }
        Ok(preflight.needs_headless.is_some())
    }
}

/// Turns an error that is about this task alone into a conclusion, and passes any other on.
pub fn refuse_task(error: anyhow::Error) -> Result<Conclusion> {
    if error.is::<OverBudget>() {
        return Ok(Conclusion::refused(error));
    }
    let cause = error
        .downcast_ref::<std::io::Error>()
        .map(std::io::Error::kind);
    let fault = match cause {
        Some(ErrorKind::ArgumentListTooLong) => "is too long to be an argument",
        Some(ErrorKind::InvalidInput) => "has a NUL character in it",
        _ => return Err(error),
    };
    Ok(Conclusion::refused(format_args!(
        "its prompt {fault}, so the agent cannot be given it"
    )))
}
