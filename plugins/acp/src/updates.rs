//! Reads what the agent says of its turn as it goes.

use adapter_kit::Step;
use adapter_kit::json::text;
use serde_json::Value;

use crate::{Acp, calls};

/// Gemini CLI says this, as if the model had, when its mode is set.
const MODE_NOTICE: &str = "[MODE_UPDATE]";

pub fn read(acp: &mut Acp, step: &mut Step, update: &Value) {
    match text(&update["sessionUpdate"]) {
        "agent_message_chunk" if !text(&update["content"]["text"]).starts_with(MODE_NOTICE) => {
            acp.report += text(&update["content"]["text"]);
            acp.was_just_refused = false;
        }
        "tool_call" => {
            step.entry("", "").answer(&acp.report);
            step.show_text(&std::mem::take(&mut acp.report));
            calls::follow(acp, step, update);
        }
        "tool_call_update" => calls::follow(acp, step, update),
        "plan" => step.set_todos(&update["entries"], "content"),
        "usage_update" if update["cost"]["currency"] == "USD" => {
            update["cost"]["amount"]
                .as_f64()
                .inspect(|&dollars| step.actions.total_cost(dollars));
        }
        _ => {}
    }
}
