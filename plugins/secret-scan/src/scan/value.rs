//! Tells values that a machine drew at random from those that a person made up.

use super::bytes::contains;

/// Words that mark a value as made up. `example` also covers the keys in AWS's documentation.
const PLACEHOLDER_WORDS: [&str; 11] = [
    "example",
    "sample",
    "placeholder",
    "dummy",
    "fake",
    "your",
    "changeme",
    "redacted",
    "xxxxx",
    "1234",
    "abcdef",
];

/// The least entropy that a value needs to count as varied. Sixteen random hexadecimal digits have
/// 3.2 bits per character on average.
const MIN_BITS_PER_CHARACTER: f32 = 2.8;

pub fn is_placeholder(value: &[u8]) -> bool {
    matches!(value, [b'$' | b'%', ..])
        || value.iter().any(|byte| b"{<[".contains(byte))
        || PLACEHOLDER_WORDS
            .iter()
            .any(|word| contains(value, word.as_bytes()))
}

/// Tells whether a value could be a real token, which is enough once its prefix has matched. A
/// value of only lower-case words is taken for a name.
pub fn could_be_issued(value: &[u8]) -> bool {
    value
        .iter()
        .any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
        && is_varied(value)
        && !is_placeholder(value)
}

/// Tells whether a value looks random. Entropy alone would accept long identifiers, so this also
/// counts changes of case and between letters and digits. Random text has one after about two
/// characters in five.
pub fn looks_random(value: &[u8]) -> bool {
    let is_break = |a: u8, b: u8| {
        a.is_ascii_lowercase() && b.is_ascii_uppercase()
            || a.is_ascii_digit() && b.is_ascii_alphabetic()
            || a.is_ascii_alphabetic() && b.is_ascii_digit()
    };
    let breaks = value
        .windows(2)
        .filter(|pair| is_break(pair[0], pair[1]))
        .count();
    breaks * 4 >= value.len() && value.iter().any(u8::is_ascii_digit) && could_be_issued(value)
}

/// Tells whether the value's Shannon entropy is high enough for a secret.
pub fn is_varied(value: &[u8]) -> bool {
    let mut counts = [0u16; 256];
    value
        .iter()
        .for_each(|&byte| counts[usize::from(byte)] += 1);
    let shares = counts
        .into_iter()
        .filter(|&count| count > 0)
        .map(|count| f32::from(count) / value.len() as f32);
    shares.map(|share| -share * share.log2()).sum::<f32>() >= MIN_BITS_PER_CHARACTER
}
