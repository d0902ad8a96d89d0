//! Finds tokens by the prefixes that their issuers give them.

use std::ops::RangeInclusive;

use super::bytes::{is_word, run};
use super::{LOOKAHEAD, value};

/// A token format: its name, its prefixes, and the alphabet and length of the text after the
/// prefix.
struct Format(
    &'static str,
    &'static [&'static str],
    fn(u8) -> bool,
    RangeInclusive<usize>,
);

static FORMATS: [Format; 21] = [
    Format(
        "AWS access key",
        &["AKIA", "ASIA"],
        is_alphanumeric,
        16..=16,
    ),
    Format(
        "GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        is_alphanumeric,
        36..=LOOKAHEAD,
    ),
    Format("GitHub token", &["github_pat_"], is_word, 70..=LOOKAHEAD),
    Format(
        "GitLab token",
        &["glpat-", "gldt-", "glrt-", "glptt-"],
        is_word,
        20..=LOOKAHEAD,
    ),
    Format("Anthropic key", &["sk-ant-"], is_word, 80..=LOOKAHEAD),
    Format(
        "OpenAI key",
        &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        is_word,
        40..=LOOKAHEAD,
    ),
    Format("OpenAI key", &["sk-"], is_alphanumeric, 48..=48),
    Format("OpenRouter key", &["sk-or-v1-"], is_alphanumeric, 64..=64),
    Format("Google API key", &["AIza"], is_word, 35..=35),
    Format("Google OAuth secret", &["GOCSPX-"], is_word, 28..=28),
    Format("Google access token", &["ya29."], is_word, 50..=LOOKAHEAD),
    Format(
        "Slack token",
        &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"],
        is_word,
        40..=LOOKAHEAD,
    ),
    Format(
        "Slack webhook",
        &["hooks.slack.com/services/"],
        is_path,
        40..=LOOKAHEAD,
    ),
    Format(
        "Stripe key",
        &["sk_live_", "rk_live_"],
        is_alphanumeric,
        24..=LOOKAHEAD,
    ),
    Format(
        "Stripe webhook secret",
        &["whsec_"],
        is_alphanumeric,
        32..=LOOKAHEAD,
    ),
    Format("npm token", &["npm_"], is_alphanumeric, 36..=36),
    Format("PyPI token", &["pypi-AgE"], is_word, 50..=LOOKAHEAD),
    Format("Hugging Face token", &["hf_"], is_alphanumeric, 34..=34),
    Format(
        "DigitalOcean token",
        &["dop_v1_", "doo_v1_"],
        is_alphanumeric,
        64..=64,
    ),
    Format("Docker Hub token", &["dckr_pat_"], is_word, 27..=LOOKAHEAD),
    Format(
        "age secret key",
        &["AGE-SECRET-KEY-1"],
        is_alphanumeric,
        58..=58,
    ),
];

/// A quick filter that rules out nearly every word. For each first byte of a prefix, it has a bit
/// set for each possible second byte.
static OPENINGS: [u128; 256] = {
    let mut openings = [0; 256];
    let mut format = 0;
    while format < FORMATS.len() {
        let mut prefixes = FORMATS[format].1;
        while let [prefix, rest @ ..] = prefixes {
            openings[prefix.as_bytes()[0] as usize] |= 1 << prefix.as_bytes()[1];
            prefixes = rest;
        }
        format += 1;
    }
    openings
};

#[inline]
pub fn kind(text: &[u8]) -> Option<&'static str> {
    let &[first, second @ 0..128, ..] = text else {
        return None;
    };
    if OPENINGS[usize::from(first)] & (1 << second) == 0 {
        return None;
    }
    FORMATS
        .iter()
        .find_map(|Format(kind, prefixes, alphabet, length)| {
            let body = run(
                prefixes
                    .iter()
                    .find_map(|prefix| text.strip_prefix(prefix.as_bytes()))?,
                alphabet,
            );
            (length.contains(&body.len()) && value::could_be_issued(body)).then_some(*kind)
        })
}

fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn is_path(byte: u8) -> bool {
    is_alphanumeric(byte) || byte == b'/'
}
