//! The four real clients, as far as a test must tell them apart.

use serde_json::{Value, json};

/// What differs between the clients: mostly the model turns that call their tools.
pub struct Client {
    pub name: &'static str,
    pub settings_file: &'static str,
    pub write: fn(&str) -> Value,
    /// A command that the client runs only with permission.
    pub run: fn(&str) -> Value,
    pub shell_tool: &'static str,
    pub takes_allow_rules: bool,
    pub add_task: fn(&str) -> Value,
    /// `None` if the model has no checklist by default.
    pub add_todo: Option<fn(&str) -> Value>,
}

pub const CLAUDE: Client = Client {
    name: "claude",
    add_task: |text| call("mcp__ctask__task_add", json!({"text": text})),
    settings_file: ".claude/settings.json",
    write: |path| call("Write", json!({"file_path": path, "content": "hi"})),
    run: |command| call("Bash", json!({"command": command})),
    shell_tool: "Bash",
    takes_allow_rules: true,
    add_todo: None,
};

pub const CODEX: Client = Client {
    name: "codex",
    add_task: |text| json!({"namespace": "mcp__ctask", "tool": "task_add", "input": {"text": text}}),
    settings_file: ".codex/config.toml",
    write: |path| call("exec_command", json!({"cmd": format!("echo hi >{path}")})),
    run: |command| {
        call(
            "exec_command",
            json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "x"}),
        )
    },
    shell_tool: "Bash",
    takes_allow_rules: false,
    add_todo: Some(|text| {
        call(
            "update_plan",
            json!({"plan": [{"step": text, "status": "pending"}]}),
        )
    }),
};

pub const GEMINI: Client = Client {
    name: "gemini",
    add_task: |text| call("mcp_ctask_task_add", json!({"text": text})),
    settings_file: ".gemini/settings.json",
    write: |path| call("write_file", json!({"file_path": path, "content": "hi"})),
    run: |command| call("run_shell_command", json!({"command": command})),
    shell_tool: "run_shell_command",
    takes_allow_rules: true,
    add_todo: None,
};

pub const OPENCODE: Client = Client {
    name: "opencode",
    add_task: |text| call("ctask_task_add", json!({"text": text})),
    settings_file: ".config/opencode/opencode.json",
    write: |path| call("write", json!({"filePath": path, "content": "hi"})),
    run: |command| call("bash", json!({"command": command, "description": "x"})),
    shell_tool: "bash",
    takes_allow_rules: true,
    add_todo: Some(|text| {
        call(
            "todowrite",
            json!({"todos": [{"content": text, "status": "pending", "priority": "low"}]}),
        )
    }),
};

/// Returns the hooks that the manual gives for Gemini CLI's settings.
pub fn gemini_hooks() -> Value {
    let manual = include_str!("../../../docs/agents.md");
    let snippet = manual
        .split("```json")
        .nth(1)
        .and_then(|rest| rest.split("```").next());
    serde_json::from_str::<Value>(snippet.unwrap()).unwrap()["hooks"].take()
}

pub fn call(tool: &str, input: Value) -> Value {
    json!({"tool": tool, "input": input})
}

/// Makes a test for each client out of each of these functions.
#[macro_export]
macro_rules! for_each_client {
    ($($test:ident),+) => {
        $(mod $test {
            $crate::for_each_client!($test: claude CLAUDE, codex CODEX, gemini GEMINI, opencode OPENCODE);
        })+
    };
    ($test:ident: $($name:ident $client:ident),+) => {
        $(#[test]
        fn $name() {
            let client = &$crate::support::clients::$client;
            $crate::needs!(client.name, "python3", "git", "tmux");
            super::$test(client);
        })+
    };
}
