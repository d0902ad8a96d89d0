//! Reads the user's own `.gemini` directory.

use adapter_kit::json::{self, items, text};
use adapter_kit::workspace;
use ctask_plugin::Context;
use serde_json::Value;

/// The variable that holds the hook command. The user's hooks run `${CTASK_HOOK:-true}`, which does
/// nothing outside a session.
pub const HOOK_VARIABLE: &str = "CTASK_HOOK";

pub struct Home<'a> {
    pub context: &'a Context,
    pub dir: String,
    pub settings: Value,
}

impl<'a> Home<'a> {
    pub fn new(context: &'a Context) -> Self {
        let names = ["GEMINI_CLI_HOME", "HOME", "USERPROFILE"];
        let parent = names
            .into_iter()
            .find_map(|name| workspace::variable(context, name))
            .unwrap_or("~".into());
        let dir = format!("{parent}/.gemini");
        Self {
            context,
            settings: read_json(context, &format!("{dir}/settings.json")),
            dir,
        }
    }

    pub fn has_hooks(&self) -> bool {
        let mut hooks = items(&self.settings["hooks"]["SessionStart"])
            .iter()
            .flat_map(|group| items(&group["hooks"]));
        self.settings["hooksConfig"]["enabled"] != false
            && hooks.any(|hook| text(&hook["command"]).contains(HOOK_VARIABLE))
    }

    /// Returns the name of the files from which Gemini CLI takes instructions.
    pub fn context_file_name(&self) -> &str {
        let setting = &self.settings["context"]["fileName"];
        let mut names = std::iter::once(setting)
            .chain(items(setting))
            .filter_map(Value::as_str);
        names
            .find(|name| !name.is_empty() && !name.contains(['/', '\\']))
            .unwrap_or("GEMINI.md")
    }
}

/// Reads a JSON file, or returns null if it is missing or broken. Gemini CLI reports a broken file
/// better than we could.
pub fn read_json(context: &Context, path: &str) -> Value {
    workspace::read_text(context, path)
        .and_then(|source| json::parse_settings(&source).ok())
        .unwrap_or_default()
}
