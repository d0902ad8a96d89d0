//! Puts a tool call, in whichever agent's words, into the one form that policies judge.

use ctask_plugin::Decision;
use serde_json::{Value, json};

use crate::Step;
use crate::json::items;

/// The policy command gives up, and denies the call, before this.
pub const TIMEOUT_SECONDS: u32 = 60;

/// The names, in lower case, of the tools of each kind.
const KINDS: [(&str, &str); 4] = [
    ("execute", "bash powershell monitor run_shell_command"),
    (
        "read",
        "read glob grep list view_image read_file read_many_files list_directory grep_search",
    ),
    (
        "edit",
        "write edit multiedit notebookedit apply_patch patch write_file replace",
    ),
    ("fetch", "webfetch websearch web_fetch google_web_search"),
];
const PATH_KEYS: [&str; 10] = [
    "file_path",
    "filePath",
    "filepath",
    "notebook_path",
    "path",
    "paths",
    "dir_path",
    "glob",
    "include",
    "include_pattern",
];
const DIRECTORY_KEYS: [&str; 2] = ["workdir", "dir_path"];
const PATCH_HEADINGS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// Returns the paths that a tool's arguments name.
pub fn paths_in(arguments: &Value) -> Vec<String> {
    let values = PATH_KEYS
        .iter()
        .flat_map(|key| items(&arguments[key]).iter().chain([&arguments[key]]));
    let patches = ["command", "patchText"]
        .into_iter()
        .filter_map(|key| arguments[key].as_str());
    let patched = patches.flat_map(str::lines).filter_map(|line| {
        PATCH_HEADINGS
            .iter()
            .find_map(|heading| line.trim().strip_prefix(heading))
    });
    values
        .filter_map(Value::as_str)
        .chain(patched)
        .map(String::from)
        .collect()
}

impl Step<'_> {
    /// `directory` is the one that the agent is in, if it says.
    pub fn judge(&self, tool: &str, arguments: &Value, directory: Option<&str>) -> Decision {
        let name = tool.to_lowercase();
        let has_tool = |(_, tools): &(_, &str)| tools.split(' ').any(|known| known == name);
        let kind = KINDS
            .into_iter()
            .find(has_tool)
            .map_or("other", |(kind, _)| kind);
        // Codex gives a patch as a command.
        let command = arguments["command"].as_str().filter(|_| kind != "edit");
        let own_directory = DIRECTORY_KEYS
            .iter()
            .find_map(|key| arguments[key].as_str())
            .filter(|_| kind == "execute");
        let paths = if own_directory.is_some() {
            vec![".".into()]
        } else {
            paths_in(arguments)
        };
        self.request.judge(
            kind,
            tool,
            command,
            &paths,
            own_directory.or(directory),
            &arguments.to_string(),
        )
    }

    /// Returns why the call is denied, for an agent that cannot be made to ask.
    pub fn objection_to(
        &self,
        tool: &str,
        arguments: &Value,
        directory: Option<&str>,
    ) -> Option<String> {
        objection(self.judge(tool, arguments, directory)).inspect(|_| self.actions.denied(tool))
    }

    /// Answers a PreToolUse hook, in the format that Claude Code and Codex share.
    pub fn reply_before_tool(&self, decision: &str, reason: &str) {
        let output = json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason});
        self.actions
            .reply(&json!({"hookSpecificOutput": output}).to_string());
    }
}

pub fn objection(decision: Decision) -> Option<String> {
    match decision {
        Decision::NoObjection => None,
        Decision::Ask(reason) => Some(format!(
            "{reason}; nobody can be asked here, so it is denied"
        )),
        Decision::Deny(reason) => Some(reason),
    }
}
