//! Sets up the agents whose settings ctask knows. The protocol leaves it to each agent which calls
//! it asks about, and which folders it trusts.

use adapter_kit::Step;
use client_settings::gemini::home::Home;
use client_settings::gemini::policy::{self, Asking};
use client_settings::gemini::trust;
use client_settings::isolated;
use client_settings::opencode::{config, guard};
use ctask_plugin::Result;

enum Agent {
    Gemini,
    Opencode,
    Claude,
    Codex,
    Other,
}

fn agent(step: &Step) -> Agent {
    let program = step
        .request
        .command()
        .into_iter()
        .next()
        .unwrap_or_default();
    match program
        .rsplit(['/', '\\'])
        .next()
        .and_then(|name| name.split('.').next())
    {
        Some("gemini") => Agent::Gemini,
        Some("opencode") => Agent::Opencode,
        Some("claude-agent-acp" | "claude-code-acp") => Agent::Claude,
        Some("codex-acp") => Agent::Codex,
        _ => Agent::Other,
    }
}

pub fn obstacle(step: &Step) -> Option<String> {
    matches!(agent(step), Agent::Gemini).then(|| trust::obstacle(step))?
}

pub fn policy_obstacle(step: &Step) -> Option<String> {
    judges_own_calls(step).then(|| guard::obstacle(step))?
}

/// Tells whether the agent puts each call to the policies itself.
pub fn judges_own_calls(step: &Step) -> bool {
    matches!(agent(step), Agent::Opencode)
}

pub fn command(step: &Step) -> Result<Vec<String>> {
    let mut command = step.request.command();
    let has_policy = step.request.policy_command().is_some();
    match agent(step) {
        Agent::Gemini => {
            let home = Home::new(step.context);
            isolated::gemini::furnish(step, &home);
            trust::cover_included(step, &home, &[]);
            policy::apply(
                step,
                &home,
                if has_policy {
                    Asking::Always
                } else {
                    Asking::AsUsual
                },
                &mut command,
            )?;
        }
        Agent::Opencode => {
            // The briefing goes with the prompt, as it does for every ACP agent.
            step.actions.write_private(config::BRIEFING_FILE, "");
            let relays = isolated::opencode::furnish(step);
            let settings = config::generate(step, config::resolved(step).as_ref(), relays, None)?;
            step.actions
                .set_env(config::VARIABLE, &settings.to_string());
        }
        Agent::Claude => isolated::claude::furnish(step),
        Agent::Codex => isolated::codex::furnish(step)?,
        Agent::Other => {}
    }
    if has_policy && !matches!(agent(step), Agent::Gemini | Agent::Opencode) {
        step.actions.warn("your policy can stop only the calls that this agent asks about; any other that it denies ends the session");
    }
    Ok(command)
}
