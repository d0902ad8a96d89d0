//! Finds passwords in URLs.

use super::bytes::{contains, is_word, run};
use super::value;

const MIN_PASSWORD: usize = 8;

/// Recognizes a URL with a password. `after` is the text that follows a word, which may be the
/// URL's scheme.
#[inline]
pub fn kind(after: &[u8]) -> Option<&'static str> {
    let is_authority = |byte: u8| byte.is_ascii_graphic() && !b"/\\?#\"'`".contains(&byte);
    let authority = run(after.strip_prefix(b"://")?, is_authority);
    let at = authority.iter().rposition(|&byte| byte == b'@')?;
    let password = authority[..at].splitn(2, |&byte| byte == b':').nth(1)?;
    let host = run(&authority[at + 1..], |byte| is_word(byte) || byte == b'.');
    (is_real_password(password) && is_real_host(host)).then_some("password in a URL")
}

fn is_real_password(password: &[u8]) -> bool {
    password.len() >= MIN_PASSWORD
        && password.iter().any(u8::is_ascii_digit)
        && !contains(password, b"pass")
        && !value::is_placeholder(password)
}

fn is_real_host(host: &[u8]) -> bool {
    !matches!(host, b"" | b"localhost" | b"127.0.0.1" | b"host") && !contains(host, b"example")
}
