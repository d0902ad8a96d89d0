//! What Gemini CLI needs in isolation.

use adapter_kit::Step;

use super::room::{self, Room};
use crate::gemini::home::Home;

const API: &str = "https://generativelanguage.googleapis.com";
const LOGIN_HOSTS: &str = "cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com";

pub fn furnish(step: &Step, home: &Home) {
    let Some(room) = Room::new(step, Some(home.dir.clone()), ".gemini") else {
        return;
    };
    room.copy("google_accounts.json GEMINI.md commands extensions policies skills");
    room.lend_login("oauth_creds.json", LOGIN_HOSTS);
    // The user's other MCP servers are outside, and their settings hold secrets.
    let mut settings = if home.settings.is_object() {
        home.settings.clone()
    } else {
        serde_json::json!({})
    };
    if let Some(servers) = settings
        .get_mut("mcpServers")
        .and_then(|servers| servers.as_object_mut())
    {
        servers.retain(|name, _| name == "ctask");
    }
    settings["privacy"]["usageStatisticsEnabled"] = false.into();
    settings["general"]["enableAutoUpdate"] = false.into();
    settings["general"]["enableAutoUpdateNotification"] = false.into();
    room.write("settings.json", &settings.to_string());

    let actions = step.actions;
    actions.need_variables(
        "GEMINI_MODEL GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION GOOGLE_GENAI_USE_*",
    );
    actions.set_env("GEMINI_CLI_HOME", &room.home);
    actions.set_env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    room::relay_by_variable(
        step,
        "GOOGLE_GEMINI_BASE_URL",
        API,
        "GEMINI_API_KEY GOOGLE_API_KEY",
    );
}
