//! The mock model API on loopback, and real agent clients set up to use it.

use serde_json::{Value, json};

use super::programs::agent_client;
use super::{Background, Sandbox, wait_until};

pub struct Model {
    home: std::path::PathBuf,
    url: String,
    _server: Background,
}

impl Model {
    pub fn start(sandbox: &Sandbox) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/mock_api.py");
        let serve = r#"exec python3 "$0" 0 ~/scripts ~/requests.jsonl >~/port"#;
        let server = Background::start(&mut sandbox.command("sh", &["-c", serve, script]));
        let url = format!("http://127.0.0.1:{}", sandbox.await_line("port"));
        std::fs::create_dir_all(sandbox.home.join("scripts")).unwrap();
        Self {
            home: sandbox.home.clone(),
            url,
            _server: server,
        }
    }

    /// A prompt that holds `SCRIPT:name` plays these turns.
    pub fn script(&self, name: &str, turns: &Value) {
        std::fs::write(
            self.home.join(format!("scripts/{name}.json")),
            turns.to_string(),
        )
        .unwrap();
    }

    /// Lets the model play the turns that have `"after": NAME`.
    pub fn release(&self, name: &str) {
        std::fs::write(self.home.join("scripts").join(name), "").unwrap();
    }

    /// The body of every request so far that holds `marker`.
    pub fn requests_with(&self, marker: &str) -> Vec<String> {
        let log = std::fs::read_to_string(self.home.join("requests.jsonl")).unwrap_or_default();
        log.split_inclusive('\n')
            .filter(|line| line.ends_with('\n') && line.contains(marker))
            .map(String::from)
            .collect()
    }

    /// The longest request that holds `marker`: clients also send short ones, to make a title.
    #[track_caller]
    pub fn request_with(&self, marker: &str) -> String {
        let main_request = || {
            self.requests_with(marker)
                .into_iter()
                .filter(|body| body.len() > 10_000)
                .max_by_key(String::len)
        };
        wait_until(&format!("the model is sent {marker}"), || {
            main_request().is_some()
        });
        main_request().unwrap()
    }

    /// Returns a sandbox whose commands run in `~/repo`, with a client that trusts that repository
    /// as the default agent. Notifications go to `~/notified`.
    pub fn in_trusted_repository(agent: &str) -> (Sandbox, Self) {
        let mut sandbox = Sandbox::in_repository();
        let model = Self::start(&sandbox);
        model.connect(&mut sandbox, agent);
        sandbox.set("CTASK_AGENT", agent);
        sandbox.set("CTASK_NOTIFY_COMMAND", r#"echo "$2" >>~/notified"#);
        let repository = sandbox.home.join("repo");
        match agent {
            "claude" => model.trust(&[&repository]),
            "codex" => {
                let trust = format!("[projects.{repository:?}]\ntrust_level = 'trusted'\n");
                sandbox.write(
                    ".codex/config.toml",
                    sandbox.read(".codex/config.toml") + &trust,
                );
            }
            "gemini" => {
                let rules = json!({repository.to_str().unwrap(): "TRUST_FOLDER"});
                sandbox.write(".gemini/trustedFolders.json", rules.to_string());
            }
            _ => {}
        }
        (sandbox, model)
    }

    /// Installs a client in the sandbox, with a dummy key and its first-run dialogs answered.
    pub fn connect(&self, sandbox: &mut Sandbox, agent: &str) {
        std::fs::create_dir_all(sandbox.home.join("bin")).unwrap();
        std::os::unix::fs::symlink(agent_client(agent), sandbox.home.join("bin").join(agent))
            .unwrap();
        // Whatever else a client tries to reach ends at the mock too.
        for proxy in ["HTTP_PROXY", "HTTPS_PROXY"] {
            sandbox.set(proxy, &self.url);
        }
        sandbox.set("NO_PROXY", "127.0.0.1,localhost");
        match agent {
            "claude" => self.connect_claude(sandbox),
            "codex" => self.connect_codex(sandbox),
            "gemini" => self.connect_gemini(sandbox),
            "opencode" => self.connect_opencode(sandbox),
            other => panic!("no such client: {other}"),
        }
    }

    fn connect_claude(&self, sandbox: &mut Sandbox) {
        sandbox.set("ANTHROPIC_BASE_URL", &self.url);
        sandbox.set("ANTHROPIC_API_KEY", "dummy-key");
        sandbox.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        sandbox.set("CLAUDE_CODE_MAX_RETRIES", "0");
        sandbox.set("CLAUDE_CODE_TMPDIR", sandbox.home.join("tmp"));
        self.trust(&[&sandbox.home.join("ai-workspaces")]);
    }

    fn connect_codex(&self, sandbox: &Sandbox) {
        let config = format!(
            "model = 'mock'\nmodel_provider = 'mock'\ntools.update_plan.enabled = true\n\
             sandbox_workspace_write.exclude_slash_tmp = true\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{}/v1'\nwire_api = 'responses'\n\
             request_max_retries = 0\nstream_max_retries = 0\n",
            self.url
        );
        sandbox.write(".codex/config.toml", config);
    }

    fn connect_gemini(&self, sandbox: &mut Sandbox) {
        sandbox.set("GOOGLE_GEMINI_BASE_URL", &self.url);
        sandbox.set("GEMINI_API_KEY", "dummy-key");
        let settings = json!({
            "model": {"name": "gemini-2.5-flash"},
            "mcpServers": {"ctask": {"command": "ctask", "args": ["mcp"]}},
            "general": {"maxAttempts": 1, "enableAutoUpdate": false},
            "privacy": {"usageStatisticsEnabled": false},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        });
        sandbox.write(".gemini/settings.json", settings.to_string());
        let workspaces = sandbox.home.join("ai-workspaces").display().to_string();
        sandbox.write(
            ".gemini/trustedFolders.json",
            json!({workspaces: "TRUST_FOLDER"}).to_string(),
        );
    }

    fn connect_opencode(&self, sandbox: &mut Sandbox) {
        sandbox.set("ANTHROPIC_API_KEY", "dummy-key");
        sandbox.set("OPENCODE_DISABLE_MODELS_FETCH", "1");
        sandbox.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
        // Before it loads a plugin, opencode waits for an attempt to install its own SDK.
        sandbox.set("npm_config_offline", "true");
        let provider = json!({"anthropic": {"options": {"baseURL": format!("{}/v1", self.url)}}});
        let config = json!({"model": "anthropic/claude-sonnet-4-6", "provider": provider});
        sandbox.set("OPENCODE_CONFIG_CONTENT", config.to_string());
        // With no schema, opencode would add one to the file.
        let settings =
            json!({"$schema": "https://opencode.ai/config.json", "permission": {"bash": "ask"}});
        sandbox.write(".config/opencode/opencode.json", settings.to_string());
    }

    /// Answers Claude Code's folder-trust dialog for exactly these directories.
    pub fn trust(&self, dirs: &[&std::path::Path]) {
        let trusted = |dir: &&std::path::Path| {
            (
                dir.display().to_string(),
                json!({"hasTrustDialogAccepted": true}),
            )
        };
        let projects: serde_json::Map<_, _> = dirs.iter().map(trusted).collect();
        let state = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy-key"]}, "projects": projects});
        std::fs::write(self.home.join(".claude.json"), state.to_string()).unwrap();
    }
}
