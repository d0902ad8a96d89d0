//! Finds PEM, OpenSSH and PGP private keys.

use super::bytes::{contains, run};
use super::value;

/// The shortest text that counts as key material, which is less than the 64 characters of a PEM
/// line.
const KEY_LINE: usize = 40;
const MAX_LABEL: usize = 32;

/// Recognizes a private key. Key material must follow the header, because code that parses keys
/// contains the header too.
#[inline]
pub fn kind(word: &[u8], after: &[u8]) -> Option<&'static str> {
    if word != b"BEGIN" {
        return None;
    }
    let label = run(&after[..after.len().min(MAX_LABEL)], |byte| {
        byte == b' ' || byte.is_ascii_uppercase()
    });
    let body = after[label.len()..]
        .strip_prefix(b"-----")
        .filter(|_| contains(label, b" PRIVATE KEY"))?;
    let mut pieces = body
        .split(|&byte| !is_base64(byte))
        .take_while(|piece| !matches!(*piece, b"END" | b"BEGIN"));
    let material = pieces.find(|piece| piece.len() >= KEY_LINE)?;
    value::is_varied(material).then_some("private key")
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
