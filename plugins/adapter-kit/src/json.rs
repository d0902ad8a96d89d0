//! Lenient reading of JSON, whose shape changes from one version of an agent to the next.

use jsonc_parser::ParseOptions;
use jsonc_parser::errors::ParseError;
use serde_json::Value;

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but an array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The `text` fields of a message's parts, joined.
pub fn text_of_parts(parts: &Value) -> String {
    items(parts)
        .iter()
        .map(|part| text(&part["text"]))
        .collect()
}

/// Parses a settings file, which may have a byte-order mark, comments and trailing commas.
pub fn parse_settings(source: &str) -> Result<Value, ParseError> {
    jsonc_parser::parse_to_serde_value(
        source.trim_start_matches('\u{feff}'),
        &ParseOptions::default(),
    )
}
