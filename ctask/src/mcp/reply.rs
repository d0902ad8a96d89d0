//! Keeps replies small, and says how to get the rest.

use crate::text;

/// The length of a page in characters, which is about 4,000 tokens.
pub const PAGE: usize = 12_000;

/// Cuts an overlong reply short. The limit leaves room for a full page and the line after it.
pub fn bounded(reply: &str) -> String {
    text::shorten(reply.trim_end(), PAGE + 500).into()
}

/// Returns one page of a long text, starting from the character at `offset`.
pub fn page(document: &str, offset: usize) -> String {
    let mut rest = document.chars().skip(offset);
    let page: String = rest.by_ref().take(PAGE).collect();
    if rest.next().is_some() {
        format!("{page}\n(more: offset={})", offset + PAGE)
    } else {
        page
    }
}
