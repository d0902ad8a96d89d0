//! Tells when a turn is over, and how it ended.
//!
//! No hook fires after an error, and the Stop hook fires even if another sends the agent back. So
//! the transcript has the verdict. Codex also ends a turn while its subagents and commands are still
//! running: in a terminal they go on, and a headless Codex kills them.

use adapter_kit::json::text;
use adapter_kit::{Step, failure};
use ctask_plugin::{Activity, Context};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const PART_BYTES: u32 = 1 << 20;
const STILL_RUNNING: &str = "Process running with session ID ";
const WAIT_FOR_THEM: &str = "A subagent or a command of yours is still running, and would be killed now. Wait for it \
    to finish, or end it if it is not needed. Then give your final answer again.";

#[derive(Default, Deserialize, Serialize)]
pub struct Turn {
    /// The paths of the subagents' transcripts.
    pub subagents: Vec<String>,
    /// A subagent has no transcript, as with `--ephemeral`, so nothing shows that it has ended.
    pub has_unseen_subagent: bool,
    /// The ids of the commands that are running in the background.
    pub commands: Vec<String>,
    /// The answer of a turn that has ended while something was running.
    held_report: Option<String>,
    /// The followed file is a subagent's transcript, and not the conversation's.
    follows_subagent: bool,
    /// When the allowance that has been used up is renewed.
    renews_at: Option<u64>,
    /// A headless run has stopped while a subagent was at work.
    has_cut_off_subagent: bool,
    /// The turn has proposed a plan, so it ends at a dialog that offers to carry that out.
    has_plan: bool,
}

impl Turn {
    /// Starts a turn. Whatever the earlier ones left running is the user's by now.
    pub fn begin(&mut self, step: &Step, transcript: Option<&str>) {
        *self = Self::default();
        transcript.inspect(|path| step.actions.follow(path, None));
    }

    /// Sends a headless agent back, once, if it would kill its own work by stopping.
    pub fn stop_headless(&mut self, step: &Step, hook: &Value) {
        self.has_cut_off_subagent =
            self.has_unseen_subagent || self.busy_subagent(step.context).is_some();
        let is_busy = self.has_cut_off_subagent || !self.commands.is_empty();
        if is_busy && hook["stop_hook_active"] != true {
            step.actions
                .reply(&json!({"decision": "block", "reason": WAIT_FOR_THEM}).to_string());
        }
    }

    pub fn end_headless(&self, step: &mut Step, report: &str) {
        if self.has_cut_off_subagent || !self.commands.is_empty() {
            step.actions.reported(report);
            step.fail_for_good(
                "Codex ended while a subagent or a command was still running, which killed that",
            );
        } else if report.is_empty() {
            step.fail_for_good(
                "the turn ended without an answer; a hook may have refused the prompt",
            );
        } else {
            step.succeed(report);
        }
    }

    pub fn fail(&self, step: &mut Step, reason: &str) {
        if failure::is_limit(reason) {
            step.hit_limit(reason, self.renews_at);
        } else {
            step.fail_for_good(reason);
        }
    }

    /// A user who exits has no more use for a command in the background.
    pub fn exit(&mut self, step: &mut Step) {
        if let Some(report) = self.held_report.take().filter(|_| !self.follows_subagent) {
            step.succeed(&report);
        }
    }

    pub fn read(&mut self, step: &mut Step, record: &Value) {
        let payload = &record["payload"];
        match text(&payload["type"]) {
            "token_count" => self.renews_at = renewal(&payload["rate_limits"]),
            "task_complete" if payload["error"].is_object() => {
                self.held_report = None;
                self.fail(step, text(&payload["error"]["message"]))
            }
            // A headless run's output says the rest.
            _ if step.request.headless() => {}
            "task_complete" | "turn_aborted" if self.follows_subagent => self.end_if_quiet(step),
            _ if self.follows_subagent => {}
            "task_started" if step.turn_has_ended() => step.go_on(),
            "task_complete" => {
                let report = text(&payload["last_agent_message"]);
                step.actions.reported(report);
                self.held_report = Some(report.into());
                self.end_if_quiet(step);
            }
            "turn_aborted" => step.interrupted(),
            "function_call_output" => self.note_command(text(&payload["output"])),
            "item_completed" if payload["item"]["type"] == "Plan" => self.has_plan = true,
            "item_completed" if payload["item"]["type"] == "CommandExecution" => {
                self.commands
                    .retain(|id| payload["item"]["process_id"] != *id);
                self.end_if_quiet(step);
            }
            _ => {}
        }
    }

    fn note_command(&mut self, output: &str) {
        // What the command printed comes after the heading, and could say anything.
        let mut heading = output.lines().take_while(|line| *line != "Output:");
        let id = heading.find_map(|line| line.strip_prefix(STILL_RUNNING));
        if let Some(id) = id.filter(|id| !self.commands.iter().any(|known| known == id)) {
            self.commands.push(id.into());
        }
    }

    fn end_if_quiet(&mut self, step: &mut Step) {
        let Some(report) = self.held_report.clone() else {
            return;
        };
        if !self.commands.is_empty() {
            step.actions.set_activity(Activity::Idle);
        } else if let Some((transcript, length)) = self.busy_subagent(step.context) {
            self.follows_subagent = true;
            step.actions.follow(&transcript, Some(length));
        } else {
            self.held_report = None;
            step.succeed(&report);
            if self.has_plan {
                step.actions.set_activity(Activity::Waiting);
            }
        }
    }

    /// Returns the transcript of a subagent that is in a turn, and its length. A subagent that fails
    /// fires no hook, so only its transcript tells.
    fn busy_subagent(&self, context: &Context) -> Option<(String, u64)> {
        self.subagents
            .iter()
            .find_map(|path| Some((path.clone(), length_if_busy(context, path)?)))
    }
}

fn length_if_busy(context: &Context, transcript: &str) -> Option<u64> {
    let mut is_busy = true;
    let mut offset = 0;
    loop {
        let part = context.read_part(transcript, offset, PART_BYTES).ok()?;
        let is_last = part.len() < PART_BYTES as usize;
        let whole_lines = part
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map(|at| at + 1);
        let length = whole_lines.unwrap_or(if is_last { 0 } else { part.len() });
        for line in String::from_utf8_lossy(&part[..length]).lines() {
            let is = |kind: &str| line.contains(&format!(r#""payload":{{"type":"{kind}""#));
            is_busy = is("task_started") || is_busy && !is("task_complete") && !is("turn_aborted");
        }
        offset += length as u64;
        if is_last {
            return is_busy.then_some(offset);
        }
    }
}

fn renewal(limits: &Value) -> Option<u64> {
    let windows = [&limits["primary"], &limits["secondary"]].into_iter();
    let used_up = windows.filter(|window| window["used_percent"].as_f64() >= Some(100.0));
    used_up
        .filter_map(|window| window["resets_at"].as_u64())
        .max()
}
