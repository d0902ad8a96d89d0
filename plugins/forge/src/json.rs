//! Reads the servers' JSON, in which most fields can be null or missing.

use chrono::DateTime;
use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the login of whoever wrote an issue, a comment or a review.
pub fn author(item: &Value) -> &str {
    text(&item["user"]["login"])
}

/// Returns a time in seconds of Unix time, or 0 if there is none.
pub fn time(value: &Value) -> i64 {
    DateTime::parse_from_rfc3339(text(value)).map_or(0, |time| time.timestamp())
}
