//! Splits text into words in the same way for the index, for a query and for a snippet.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Returns the text with each character in its usual form.
pub fn normal(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.nfkc().collect()
    }
}

/// Returns normal text in lower case, with every character in the same place as before.
pub fn lower(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let in_place = |c: char| {
        c.to_lowercase()
            .next()
            .filter(|small| small.len_utf8() == c.len_utf8())
    };
    text.chars().map(|c| in_place(c).unwrap_or(c)).collect()
}

/// Tells whether a character joins its neighbours in a word.
pub fn joins(c: char) -> bool {
    c.is_alphanumeric() && !stands_alone(c)
}

/// Some scripts have no spaces, so each character counts as a word, and a word as a phrase.
fn stands_alone(c: char) -> bool {
    let thai_lao_burmese_khmer = matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    let east_asian = matches!(c, '\u{2e80}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..);
    (thai_lao_burmese_khmer || east_asian) && c.is_alphanumeric()
}

/// Returns the words of a text, with nothing but spaces between them.
pub fn spaced(text: &str) -> String {
    let mut words = String::with_capacity(text.len());
    for c in lower(&normal(text)).chars() {
        if joins(c) {
            words.push(c);
        } else if stands_alone(c) {
            words.extend([' ', c, ' ']);
        } else {
            words.push(' ');
        }
    }
    words
}
