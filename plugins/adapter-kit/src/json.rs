//! Lenient reading of JSON, whose shape changes from one version of an agent to the next.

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
    items(parts).iter().map(|part| text(&part["text"])).collect()
}

/// Parses a settings file, which may have a byte-order mark, comments and trailing commas.
pub fn parse_settings(source: &str) -> serde_json::Result<Value> {
    let mut plain = String::new();
    let mut rest = source.trim_start_matches('\u{feff}');
    while let Some(next) = rest.chars().next() {
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").map_or(rest.len(), |end| end + "/**/".len())
        } else {
            if matches!(next, '}' | ']') && plain.trim_end().ends_with(',') {
                plain.truncate(plain.trim_end().len() - 1);
            }
            let length = if next == '"' { string_length(rest) } else { next.len_utf8() };
            plain += &rest[..length];
            length
        };
        rest = &rest[length..];
    }
    serde_json::from_str(&plain)
}

/// Of the string at the start of `source`, with its quotes.
fn string_length(source: &str) -> usize {
    let mut escaped = true;
    let closing_quote = source.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    closing_quote.map_or(source.len(), |at| at + 1)
}
