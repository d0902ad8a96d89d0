//! Keeps replies small, and says how to get the rest.

use crate::text;

/// In characters: about 4,000 tokens.
pub const PAGE: usize = 12_000;

/// A page and the line after it always fit.
pub fn bounded(reply: &str) -> String {
    text::shorten(reply.trim_end(), PAGE + 500).into()
}

/// One page of a long text, from the character at `offset`.
pub fn page(document: &str, offset: usize) -> String {
    let mut rest = document.chars().skip(offset);
    let page: String = rest.by_ref().take(PAGE).collect();
    if rest.next().is_some() {
        format!("{page}\n(more: offset={})", offset + PAGE)
    } else {
        page
    }
}
