//! Describes one launch of the agent: its mode, its prompt and the conversation to resume.

use ctask_plugin::Request;

/// The prompt of the second launch of a headless `plan-auto` run.
pub const CARRY_OUT_PLAN: &str = "The plan is approved. Carry it out.";

const ONLY_PLAN: &str =
    "Until your plan is approved, change nothing. Give the whole plan as your final answer.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Plan,
    Edit,
}

pub struct Launch {
    /// The mode to start in, or `None` for the agent's own default.
    pub mode: Option<Mode>,
    pub prompt: Option<String>,
    pub resume: Option<String>,
}

impl Launch {
    /// Returns the first launch for a request. An error's text follows the agent's name in a
    /// message.
    pub(crate) fn first(request: &Request, accepts_plans: bool) -> Result<Self, String> {
        let mode = match request.mode().as_deref() {
            None => None,
            Some("edit" | "auto") => Some(Mode::Edit),
            Some("plan-auto") if !request.headless() && !accepts_plans => {
                return Err("can accept its own plan only when headless; use --mode plan, or add --headless".into());
            }
            Some("plan" | "plan-auto") => Some(Mode::Plan),
            Some(other) => return Err(format!("has no {other} mode")),
        };
        Ok(Self {
            mode,
            prompt: request.prompt(),
            resume: request.resume(),
        })
    }

    pub(crate) fn carrying_out(conversation: String) -> Self {
        Self {
            mode: Some(Mode::Edit),
            prompt: Some(CARRY_OUT_PLAN.into()),
            resume: Some(conversation),
        }
    }
}

/// Joins everything that the model should know besides the prompt.
pub(crate) fn background(instructions: &str, briefing: &str, planning: bool) -> String {
    let parts = [
        instructions.trim(),
        briefing.trim(),
        if planning { ONLY_PLAN } else { "" },
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}
