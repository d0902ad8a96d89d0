//! Finds what stands in the way of starting an agent, before anything is started.

use anyhow::{Result, bail};

use crate::config::Config;
use crate::isolation::Policy;
use crate::plugin::{Adapter, Event, Plugins, Request};
use crate::session::record::progress::Progress;
use crate::session::site::Site;
use crate::session::spec::{AgentMode, AgentSpec};
use crate::usage::{OverBudget, Prices};
use crate::{exit, process};

/// Checks that the agent's program is installed, and fails with exit code 127 if it is not.
pub fn require_agent(
    config: &Config,
    plugins: &Plugins,
    program: &str,
    isolation: Option<&Policy>,
) -> Result<()> {
    if Policy::brings_programs(isolation) || process::find_program(program).is_some() {
        return Ok(());
    }
    let (installed, absent): (Vec<_>, Vec<_>) = plugins
        .agents()
        .into_iter()
        .partition(|agent| process::find_program(agent).is_some());
    let installed = if installed.is_empty() {
        format!("none of {}", absent.join(", "))
    } else {
        installed.join(", ")
    };
    let message = format!(
        "agent command not found: {program}\n  Installed agents: {installed}.\n  Choose one with --agent, or pass \
         --shell for a shell. To change the default, set CTASK_AGENT, or agent in {}.",
        config.dirs.config_file().display()
    );
    Err(exit::error(exit::AGENT_NOT_FOUND, message))
}

/// What an agent's adapter knows against starting it unattended.
#[derive(Default)]
pub struct Preflight {
    /// Why it could not start, such as a dialog.
    pub obstacle: Option<String>,
    /// Why it must be started headless. The text follows the word "because".
    pub needs_headless: Option<String>,
    /// Each request is reported as it is made, which a budget needs.
    pub reports_usage: bool,
    pub model: Option<String>,
}

impl Preflight {
    /// Fails if the agent's cost would not be known as it goes.
    pub fn allow_budget(&self, config: &Config, agent: &AgentSpec) -> Result<(), OverBudget> {
        if !self.reports_usage {
            return Err(OverBudget(format!(
                "a budget cannot be kept, because {} does not report each request's cost as it is set up here",
                agent.name()
            )));
        }
        let unpriced = self
            .model
            .as_ref()
            .filter(|model| !Prices::of(config).has(model));
        unpriced.map_or(Ok(()), |model| Err(OverBudget::unpriced(model)))
    }
}

/// Returns the agent's adapter with the policies that it must enforce, if it has one. Fails if the
/// agent would have to start without an adapter that the user named, or without their policies.
pub(super) fn adapter_of(plugins: &Plugins, agent: &AgentSpec) -> Result<Option<Adapter>> {
    let policies = plugins.policies()?;
    match (
        plugins.adapter(&agent.adapter_name())?,
        agent.chosen_adapter(),
        policies.first(),
    ) {
        (Some(mut adapter), ..) => {
            adapter.policies = policies;
            Ok(Some(adapter))
        }
        (None, Some(name), _) => bail!(
            "there is no adapter called \"{name}\"; `ctask plugin list` shows those with an agent hook"
        ),
        (None, None, Some(policy)) => bail!(
            "{} has no adapter, so it cannot enforce the {1} plugin's policy; to start without that, pass --set {1}.enabled=false",
            agent.name(),
            policy.name
        ),
        (None, None, None) => Ok(None),
    }
}

pub fn preflight(
    plugins: &Plugins,
    site: &Site,
    agent: &AgentSpec,
    headless: bool,
    is_isolated: bool,
) -> Result<Preflight> {
    let Some(adapter) = adapter_of(plugins, agent)? else {
        return Ok(Preflight {
            obstacle: mode_needs_adapter(&agent.name(), agent.mode),
            ..Preflight::default()
        });
    };
    let request = Request {
        command: agent.own_command(),
        headless,
        mode: agent.mode.map(|mode| mode.name().into()),
        // Nothing is launched, so it only matters whether there is one.
        policy_command: (!adapter.policies.is_empty()).then(Vec::new),
        isolated_home: is_isolated.then(|| "/nonexistent".into()),
        ..Request::default()
    };
    let actions = plugins.step(
        &adapter,
        &site.facts,
        &request,
        Event {
            kind: "preflight".into(),
            ..Event::default()
        },
    )?;
    let effects = Progress::default().apply(actions);
    match effects.needs_headless.filter(|_| !headless) {
        Some(reason) => Ok(Preflight {
            needs_headless: Some(reason),
            ..preflight(plugins, site, agent, true, is_isolated)?
        }),
        None => Ok(Preflight {
            obstacle: effects.unsupported,
            needs_headless: None,
            reports_usage: effects.reports_usage,
            model: effects.model,
        }),
    }
}

pub(super) fn mode_needs_adapter(agent: &str, mode: Option<AgentMode>) -> Option<String> {
    let mode = mode
        .filter(|mode| matches!(mode, AgentMode::Plan | AgentMode::PlanAuto))?
        .name();
    Some(format!(
        "{agent} has no adapter, so ctask cannot put it in {mode} mode"
    ))
}
