//! What opencode needs in isolation.

use adapter_kit::json::{merge, text};
use adapter_kit::{Step, workspace};
use serde_json::{Value, json};

use super::room::{self, Room};

const FILES: &str = "config.json opencode.json opencode.jsonc";
/// Each provider's name, its API, and the variables that may hold its key.
const PROVIDERS: [(&str, &str, &str); 5] = [
    (
        "anthropic",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
    ),
    ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    (
        "google",
        "https://generativelanguage.googleapis.com/v1beta",
        "GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY",
    ),
    (
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
    ),
    ("opencode", "https://opencode.ai/zen/v1", "OPENCODE_API_KEY"),
];
const LOGIN_HOSTS: &str = "api.anthropic.com api.openai.com chatgpt.com auth.openai.com \
    generativelanguage.googleapis.com openrouter.ai opencode.ai api.githubcopilot.com";

/// Returns the settings that lead each provider to the proxy.
pub fn furnish(step: &Step) -> Value {
    let below = |variable| {
        Some(format!(
            "{}/opencode",
            workspace::variable(step.context, variable)?
        ))
    };
    let rooms = Room::new(step, below("XDG_CONFIG_HOME"), ".config/opencode").zip(Room::new(
        step,
        below("XDG_DATA_HOME"),
        ".local/share/opencode",
    ));
    let Some((settings, data)) = rooms else {
        return json!({});
    };
    let actions = step.actions;
    settings.copy(FILES);
    settings.copy("AGENTS.md agent agents command commands plugin plugins skill skills");
    data.lend_login("auth.json", LOGIN_HOSTS);
    actions.need_variables("OPENCODE_DISABLE_* OPENCODE_EXPERIMENTAL_* OPENCODE_PURE OPENCODE_PERMISSION OPENCODE_CONFIG_CONTENT");
    actions.need_hosts("models.dev");
    actions.set_env("OPENCODE_DISABLE_AUTOUPDATE", "1");

    // A project's files are left out, since the agent could name any address there.
    let mut users = json!({});
    let extra = workspace::variable(step.context, "OPENCODE_CONFIG");
    let sources = FILES.split(' ').map(|name| settings.read(name));
    let more = [
        extra
            .as_ref()
            .and_then(|file| workspace::read_text(step.context, file)),
        workspace::variable(step.context, crate::opencode::config::VARIABLE),
    ];
    for file in sources
        .chain(more)
        .map(room::parse)
        .filter(Value::is_object)
    {
        merge(&mut users, file);
    }
    for (variable, place) in [
        ("OPENCODE_CONFIG", ".config/opencode-more.jsonc"),
        ("OPENCODE_CONFIG_DIR", ".config/opencode-more"),
    ] {
        if let Some(source) = workspace::variable(step.context, variable) {
            actions.need_path(&source, place);
            actions.set_env(variable, &format!("{}/{place}", settings.home));
        }
    }
    relays(step, &users["provider"])
}

fn relays(step: &Step, providers: &Value) -> Value {
    let mut settings = json!({});
    let own_names = providers
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys().map(String::as_str));
    for name in PROVIDERS.iter().map(|(name, ..)| *name).chain(own_names) {
        let options = &providers[name]["options"];
        let known = PROVIDERS.iter().find(|(known, ..)| *known == name);
        let named = text(&options["apiKey"])
            .strip_prefix("{env:")
            .and_then(|rest| rest.strip_suffix('}'));
        let keys = named.or(known.map(|(.., keys)| *keys)).unwrap_or_default();
        let usual = known
            .map(|(_, api, _)| *api)
            .filter(|_| room::has_any(step, keys));
        if let Some(upstream) = options["baseURL"].as_str().or(usual) {
            settings["provider"][name]["options"]["baseURL"] =
                room::relay(step, upstream, keys).into();
        }
    }
    settings
}
