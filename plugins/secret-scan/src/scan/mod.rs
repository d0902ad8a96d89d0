//! Finds credentials in text. Each rule starts at a word and looks a bounded way ahead, so the time
//! is linear.

mod assignment;
mod bytes;
mod private_key;
mod token;
mod url;
mod value;

use bytes::{contains, is_word, run};

const ALLOW_MARKER: &[u8] = b"secret-scan:allow";
/// How far past the start of a word a rule can see.
pub const LOOKAHEAD: usize = 512;
/// As in git, a file counts as binary if it has a NUL within this many bytes of its start.
const BINARY_PROBE: usize = 8000;

/// A possible credential. It holds no part of the value, so nothing that reports it can leak one.
#[derive(Debug, PartialEq)]
pub struct Finding {
    pub line: usize,
    pub kind: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Bytes,
    Utf16LittleEndian,
    Utf16BigEndian,
    Binary,
}

impl Encoding {
    /// Tells a file's encoding from its start.
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] => Self::Utf16LittleEndian,
            [0xfe, 0xff, ..] => Self::Utf16BigEndian,
            _ if start[..start.len().min(BINARY_PROBE)].contains(&0) => Self::Binary,
            _ => Self::Bytes,
        }
    }

    pub fn unit_bytes(self) -> usize {
        match self {
            Self::Utf16LittleEndian | Self::Utf16BigEndian => 2,
            Self::Bytes | Self::Binary => 1,
        }
    }

    /// Returns one byte for each unit of the text, which is the form that `findings` reads.
    pub fn narrow(self, contents: Vec<u8>) -> Vec<u8> {
        let decode = match self {
            Self::Utf16LittleEndian => u16::from_le_bytes,
            Self::Utf16BigEndian => u16::from_be_bytes,
            Self::Bytes | Self::Binary => return contents,
        };
        let units = contents.as_chunks().0.iter();
        units
            .map(|&unit| u8::try_from(decode(unit)).unwrap_or(b'?'))
            .collect()
    }
}

/// Returns the possible credentials in the text, at most one for each line.
pub fn findings(text: &[u8]) -> impl Iterator<Item = Finding> {
    let mut start = 0;
    text.split_inclusive(|&byte| byte == b'\n')
        .zip(1..)
        .filter_map(move |(line, number)| {
            let onwards = &text[start..];
            start += line.len();
            let kind = first_kind(onwards, line.len()).filter(|_| !contains(line, ALLOW_MARKER))?;
            Some(Finding { line: number, kind })
        })
}

/// Returns the kind of credential that starts in the line, if any. `text` continues past the line's
/// end, because a private key spans several lines.
fn first_kind(text: &[u8], line_length: usize) -> Option<&'static str> {
    let mut vague = None;
    let mut at = 0;
    while at < line_length {
        match text[at..] {
            // The letter of an escape is not part of the next word.
            [b'\\', b'n' | b'r' | b't', ..] => at += 2,
            [first, ..] if first.is_ascii_alphanumeric() => {
                let word = run(&text[at..], is_word);
                let ahead = &text[at..text.len().min(at + LOOKAHEAD)];
                let after = ahead.get(word.len()..).unwrap_or_default();
                let kind = token::kind(ahead)
                    .or_else(|| private_key::kind(word, after))
                    .or_else(|| url::kind(after));
                if kind.is_some() {
                    return kind;
                }
                vague = vague.or_else(|| assignment::kind(word, after));
                at += word.len();
            }
            _ => at += 1,
        }
    }
    vague
}
