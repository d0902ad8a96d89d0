//! Finds random-looking values assigned to names such as `api_key`, which catches tokens that have
//! no known prefix.

use super::bytes::{is_word, run, skip};
use super::value;

const MIN_VALUE: usize = 16;

/// The endings of names that hold a secret, written without separators.
const SECRET_NAMES: [&str; 13] = [
    "accesskey",
    "accountkey",
    "apikey",
    "authkey",
    "encryptionkey",
    "masterkey",
    "passwd",
    "password",
    "secret",
    "secretkey",
    "secretkeybase",
    "signingkey",
    "token",
];

/// Names of tokens that give no access.
const HARMLESS_NAMES: [&str; 5] = [
    "continuationtoken",
    "clienttoken",
    "nexttoken",
    "pagetoken",
    "publickeytoken",
];

#[inline]
pub fn kind(name: &[u8], after: &[u8]) -> Option<&'static str> {
    let assigned = after_operator(after)?;
    let is_named = |endings: &[&str]| endings.iter().any(|ending| ends_with(name, ending));
    if !is_named(&SECRET_NAMES) || is_named(&HARMLESS_NAMES) {
        return None;
    }
    let value = literal(assigned)?;
    (value.len() >= MIN_VALUE && value::looks_random(value))
        .then_some("random value assigned to a secret's name")
}

#[inline]
fn after_operator(text: &[u8]) -> Option<&[u8]> {
    let is_blank = |byte| matches!(byte, b' ' | b'\t');
    match skip(text, |byte| {
        is_blank(byte) || is_quote(byte) || byte == b']'
    }) {
        [b':', b'=', rest @ ..] | [b'=', b'>', rest @ ..] | [b'=' | b':', rest @ ..] => {
            Some(skip(rest, is_blank))
        }
        _ => None,
    }
}

/// Returns the value at the start of `text` if it is quoted, or is bare and cannot be the start of
/// an expression.
fn literal(text: &[u8]) -> Option<&[u8]> {
    let (value, is_ended): (_, fn(u8) -> bool) = match text {
        [quote, rest @ ..] if is_quote(*quote) => (rest, is_quote),
        _ => (text, |byte| {
            byte.is_ascii_whitespace() || is_quote(byte) || byte == b'&'
        }),
    };
    let literal = run(value, |byte| is_word(byte) || b"+/.~!@#%^*".contains(&byte));
    // `=` counts only as padding, or each of a chain of assignments would be read to the chain's
    // end.
    skip(&value[literal.len()..], |byte| byte == b'=')
        .first()
        .is_none_or(|&next| is_ended(next))
        .then_some(literal)
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

fn ends_with(name: &[u8], ending: &str) -> bool {
    let mut letters = name
        .iter()
        .rev()
        .filter(|byte| byte.is_ascii_alphanumeric());
    ending.bytes().rev().all(|wanted| {
        letters
            .next()
            .is_some_and(|letter| letter.eq_ignore_ascii_case(&wanted))
    })
}
