//! The parts of a transcript's line that matter. Most of its bytes are of no interest, so raw values
//! are used to skip them without copying.

use adapter_kit::json::mentions;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Prefixes of messages that have the user's role but that Claude Code wrote itself.
const NOT_TYPED: [&str; 6] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
    "<task-notification>",
    "[Request interrupted",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record<'a> {
    pub r#type: &'a str,
    pub uuid: &'a str,
    pub timestamp: &'a str,
    pub session_id: &'a str,
    pub cwd: Option<&'a RawValue>,
    pub credential: &'a str,
    pub is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    pub message: Option<Message<'a>>,
    pub tool_use_result: Option<&'a RawValue>,
    #[serde(rename = "costUSD")]
    pub cost_usd: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message<'a> {
    pub id: &'a str,
    pub model: &'a str,
    pub usage: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block<'a> {
    pub r#type: &'a str,
    pub text: String,
    pub id: &'a str,
    pub name: &'a str,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: &'a str,
}

/// Tells, without parsing it, whether a line is a tool's result. Within a string, the quotes would
/// be escaped.
pub fn is_tool_result(line: &str) -> bool {
    mentions(line, r#""tool_use_id""#) && !mentions(line, r#""usage""#)
}

impl<'a> Record<'a> {
    /// Returns the parts of the message, unless Claude Code wrote that itself.
    pub fn blocks(&self) -> Vec<Block<'a>> {
        let is_own = self.is_meta || self.is_compact_summary || self.is_api_error_message;
        let content = self.message.as_ref().and_then(|message| message.content);
        let Some(content) = content.filter(|_| !is_own).map(RawValue::get) else {
            return Vec::new();
        };
        if !content.starts_with('"') {
            return serde_json::from_str(content).unwrap_or_default();
        }
        vec![Block {
            r#type: "text",
            text: serde_json::from_str(content).unwrap_or_default(),
            ..Block::default()
        }]
    }
}

impl Block<'_> {
    pub fn is_typed(&self) -> bool {
        !NOT_TYPED.iter().any(|start| self.text.starts_with(start))
    }
}

pub fn parse(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default()
}
