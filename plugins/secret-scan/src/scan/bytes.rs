//! Provides small searches in bytes, which need not be UTF-8.

/// Returns the longest prefix of `text` whose bytes all satisfy `belongs`.
#[inline]
pub fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text
        .iter()
        .position(|&byte| !belongs(byte))
        .unwrap_or(text.len())]
}

#[inline]
pub fn skip(text: &[u8], belongs: impl Fn(u8) -> bool) -> &[u8] {
    &text[run(text, belongs).len()..]
}

/// Tells whether `text` contains `wanted`, ignoring ASCII letter case.
pub fn contains(text: &[u8], wanted: &[u8]) -> bool {
    text.windows(wanted.len())
        .any(|window| window.eq_ignore_ascii_case(wanted))
}

#[inline]
pub fn is_word(byte: u8) -> bool {
    // Every byte of every file comes through here, and a table has no branches to mispredict.
    static TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}
