//! Follows the agent's tool calls, and answers its requests for permission, since nobody else can.

use std::path::{Component, Path};

use adapter_kit::json::{items, text};
use adapter_kit::read_only::{is_allowed, is_read_only};
use adapter_kit::{Step, policy};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Acp, dialogue, known};

/// What is known of a call. Its details come in pieces.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Call {
    id: String,
    kind: String,
    title: String,
    command: Option<String>,
    paths: Vec<String>,
    directory: Option<String>,
    is_ctasks: bool,
    was_asked: bool,
}

impl Call {
    fn learn(&mut self, update: &Value) {
        for (known, key) in [(&mut self.kind, "kind"), (&mut self.title, "title")] {
            update[key].as_str().inspect(|new| *known = (*new).into());
        }
        let input = &update["rawInput"];
        self.command = command_in(&input["command"]).or(self.command.take());
        let places = items(&update["locations"])
            .iter()
            .chain(items(&update["content"]));
        self.paths.extend(
            places
                .filter_map(|place| place["path"].as_str())
                .map(String::from)
                .chain(policy::paths_in(input)),
        );
        self.learn_from_words(update);
        self.directory = input["cwd"]
            .as_str()
            .map(String::from)
            .or(self.directory.take());
        self.paths.sort();
        self.paths.dedup();
        // The protocol does not say whose tool it is, so each agent's own sign is looked for.
        let is_named = |name: &str| {
            ["ctask_", "mcp_ctask_", "mcp__ctask__", "ctask/", "ctask."]
                .iter()
                .any(|start| name.starts_with(start))
        };
        self.is_ctasks |=
            self.policy_kind() == "other" && (is_named(&self.title) || is_named(&self.id));
    }

    /// Gemini CLI gives no arguments, but describes a command with `[in DIRECTORY]`, and calls a
    /// search `'PATTERN' in FILES within DIRECTORY`.
    fn learn_from_words(&mut self, update: &Value) {
        let mut described = items(&update["content"])
            .iter()
            .map(|part| text(&part["content"]["text"]));
        let directory = described.find_map(|words| words.strip_prefix("[in ")?.split_once(']'));
        if let Some((directory, _)) = directory.filter(|_| self.kind == "execute") {
            self.directory = Some(directory.into());
        }
        if let Some((_, scope)) = self
            .title
            .rsplit_once('\'')
            .filter(|_| self.kind == "search")
        {
            let (files, directory) = scope.split_once(" within ").unwrap_or((scope, ""));
            let named = files.strip_prefix(" in ").into_iter().chain([directory]);
            self.paths
                .extend(named.filter(|path| !path.is_empty()).map(String::from));
        }
    }

    fn policy_kind(&self) -> &'static str {
        match self.kind.as_str() {
            "execute" => "execute",
            "read" | "search" => "read",
            "edit" | "delete" | "move" => "edit",
            "fetch" => "fetch",
            _ => "other",
        }
    }

    /// Gemini CLI gives a command only as the title.
    fn shell_command(&self) -> Option<&str> {
        self.command
            .as_deref()
            .or((self.kind == "execute").then_some(&self.title))
    }

    fn name(&self) -> &str {
        if self.policy_kind() == "other" {
            &self.title
        } else {
            &self.kind
        }
    }

    fn objection(&self, step: &Step, input: &Value) -> Option<String> {
        step.request
            .policy_command()
            .filter(|_| !known::judges_own_calls(step))?;
        let paths = Vec::from_iter(
            self.paths
                .iter()
                .cloned()
                .chain(self.directory.as_ref().map(|_| ".".into())),
        );
        policy::objection(step.request.judge(
            self.policy_kind(),
            self.name(),
            self.shell_command(),
            &paths,
            self.directory.as_deref(),
            &input.to_string(),
        ))
    }

    /// Tells whether the session's mode and the user's `allow` cover the call.
    fn is_covered(&self, acp: &Acp, step: &Step) -> bool {
        let is_inside = |path: &String| {
            let path = Path::new(path);
            path.components().all(|part| part != Component::ParentDir)
                && (path.is_relative() || path.starts_with(step.context.path()))
        };
        let stays_inside = self.paths.iter().all(is_inside);
        let command = self.shell_command().unwrap_or_default();
        match self.policy_kind() {
            _ if self.is_ctasks || self.kind == "think" => true,
            "read" if stays_inside => true,
            "execute" if !command.is_empty() && is_read_only(command) => true,
            _ if step.is_planning() => false,
            _ if step.is_auto() => true,
            "edit" if acp.may_edit && stays_inside && !self.paths.is_empty() => true,
            "execute"
                if !command.is_empty() && is_allowed(command, &step.request.allowed_commands()) =>
            {
                true
            }
            kind => step
                .context
                .setting_list("allow_kinds")
                .iter()
                .any(|allowed| allowed.eq_ignore_ascii_case(kind)),
        }
    }
}

/// Codex gives a command as a list of words, which mostly hand a script to a shell.
fn command_in(value: &Value) -> Option<String> {
    let words: Vec<_> = items(value)
        .iter()
        .map(|word| text(word).to_string())
        .collect();
    match &words[..] {
        [] => value.as_str().map(String::from),
        [shell, flag, script] if shell.ends_with("sh") && matches!(flag.as_str(), "-c" | "-lc") => {
            Some(script.clone())
        }
        _ => adapter_kit::args::shell_command(&words).ok(),
    }
}

/// Takes the call out of the open ones, with what the update adds to it.
fn take(acp: &mut Acp, update: &Value) -> Call {
    let id = text(&update["toolCallId"]);
    let known = acp.calls.extract_if(.., |call| call.id == id).next();
    let mut call = known.unwrap_or(Call {
        id: id.into(),
        ..Call::default()
    });
    call.learn(update);
    call
}

pub fn follow(acp: &mut Acp, step: &mut Step, update: &Value) {
    let call = take(acp, update);
    let status = text(&update["status"]);
    if status == "completed" {
        acp.was_just_refused = false;
        let entry = step.entry(&call.id, "");
        entry.call(&json!({"command": call.shell_command()}));
        call.paths
            .iter()
            .for_each(|path| entry.call(&json!({"path": path})));
        step.show_text(&format!(
            "▸ {}",
            call.shell_command()
                .unwrap_or(&call.title)
                .lines()
                .next()
                .unwrap_or_default()
        ));
        // An agent may call a tool "in progress" before it asks, so only this shows that it has not.
        if let Some(reason) = call
            .objection(step, &update["rawInput"])
            .filter(|_| !call.was_asked)
        {
            dialogue::send(
                step,
                json!({"method": "session/cancel", "params": {"sessionId": acp.session}}),
            );
            step.fail_for_good(&format!(
                "the agent made a call without asking, and {reason}"
            ));
        }
    } else if status != "failed" {
        acp.calls.push(call);
    }
}

/// Returns the outcome of a request for permission.
pub fn answer(acp: &mut Acp, step: &Step, request: &Value) -> Value {
    let mut call = take(acp, &request["toolCall"]);
    let objection = call.objection(step, &request["toolCall"]["rawInput"]);
    // An option is chosen by its kind, and never one that would outlast the session.
    let option = |kind: &str| {
        items(&request["options"])
            .iter()
            .find(|option| option["kind"] == kind)
    };
    let allowing =
        option("allow_once").filter(|_| objection.is_none() && call.is_covered(acp, step));
    if allowing.is_none() {
        step.actions.denied(call.name());
        step.show_text(&format!(
            "refused {}: {}",
            call.title,
            objection
                .as_deref()
                .unwrap_or("it is not allowed in this session")
        ));
    }
    acp.was_just_refused = allowing.is_none();
    call.was_asked = true;
    acp.calls.push(call);
    match allowing.or(option("reject_once")) {
        Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
        None => json!({"outcome": "cancelled"}),
    }
}
