//! Reads JSON leniently, because its shape changes from one version of an agent to the next.

use jsonc_parser::ParseOptions;
use jsonc_parser::errors::ParseError;
use serde_json::Value;

/// Returns the value's text, or an empty string if the value is not a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the value's items, or an empty slice if the value is not an array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Joins the `text` fields of a message's parts.
pub fn text_of_parts(parts: &Value) -> String {
    items(parts)
        .iter()
        .map(|part| text(&part["text"]))
        .collect()
}

/// Merges two sets of settings. Tables are merged and lists are joined, and for any other value the
/// later one wins.
pub fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(earlier), Value::Array(later)) => earlier.extend(later),
        (earlier, later) => *earlier = later,
    }
}

/// Parses a settings file, which may have a byte-order mark, comments and trailing commas.
pub fn parse_settings(source: &str) -> Result<Value, ParseError> {
    jsonc_parser::parse_to_serde_value(
        source.trim_start_matches('\u{feff}'),
        &ParseOptions::default(),
    )
}

/// Tells whether a line has this text, so that one of no interest need not be parsed.
pub fn mentions(line: &str, mark: &str) -> bool {
    memchr::memmem::find(line.as_bytes(), mark.as_bytes()).is_some()
}
