//! Puts an event into the form that a service takes. An agent's words stay text there, and mention
//! nobody.

use ctask_plugin::Notice;
use serde_json::json;

/// Each service takes at least this many characters.
const MESSAGE_CHARS: usize = 900;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Slack,
    Discord,
    Ntfy,
}

impl Format {
    pub fn named(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "slack" => Ok(Self::Slack),
            "discord" => Ok(Self::Discord),
            "ntfy" => Ok(Self::Ntfy),
            _ => Err(format!(
                "\"{name}\" is not a format; use json, slack, discord or ntfy"
            )),
        }
    }

    pub fn usual_at(url: &str) -> Self {
        match url.to_lowercase().split('/').nth(2) {
            Some("hooks.slack.com") => Self::Slack,
            Some("discord.com" | "discordapp.com") => Self::Discord,
            Some("ntfy.sh") => Self::Ntfy,
            _ => Self::Json,
        }
    }

    /// Returns the request's headers and body.
    pub fn render(self, notice: &Notice) -> (Vec<(String, String)>, String) {
        let text: String = notice.summary().chars().take(MESSAGE_CHARS).collect();
        let body = match self {
            Self::Json => notice.json(),
            Self::Slack => {
                let text = text
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;");
                json!({"text": text, "mrkdwn": false}).to_string()
            }
            Self::Discord => {
                json!({"content": without_markdown(&text), "allowed_mentions": {"parse": []}})
                    .to_string()
            }
            Self::Ntfy => {
                return (
                    vec![("Title".into(), format!("ctask: {}", notice.kind()))],
                    text,
                );
            }
        };
        (
            vec![("Content-Type".into(), "application/json".into())],
            body,
        )
    }
}

fn without_markdown(text: &str) -> String {
    let escape = |c: char| {
        r"\*_~`|[]<>#"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    text.chars().flat_map(escape).collect()
}
