//! The variables that a scheduled run got from its env file, which nothing that outlasts the run may keep.

use crate::logging::OrLog;

/// Holds their names, for every ctask process of the run.
pub const NAMES_VARIABLE: &str = "CTASK_SCHEDULE_PRIVATE";

const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "WEBHOOK"];
/// Masking a shorter value would garble ordinary words.
const SHORTEST: usize = 8;

pub fn private_variables() -> Vec<String> {
    std::env::var(NAMES_VARIABLE)
        .or_log()
        .unwrap_or_default()
        .split_whitespace()
        .map(String::from)
        .collect()
}

pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn among(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_secret = |name: &str| {
            SECRET_WORDS
                .iter()
                .any(|word| name.to_uppercase().contains(word))
        };
        let values: Vec<_> = variables
            .into_iter()
            .filter(|(name, _)| is_secret(name))
            .collect();
        let lines = values.iter().flat_map(|(_, value)| value.lines());
        Self(
            lines
                .filter(|line| line.len() >= SHORTEST)
                .map(String::from)
                .collect(),
        )
    }

    /// None, outside a scheduled run.
    pub fn of_this_run() -> Self {
        let with_value = |name: String| std::env::var(&name).or_log().map(|value| (name, value));
        Self::among(private_variables().into_iter().filter_map(with_value))
    }

    pub fn mask(&self, bytes: &mut [u8]) {
        for secret in &self.0 {
            let found: Vec<_> = memchr::memmem::find_iter(bytes, secret).collect();
            found
                .into_iter()
                .for_each(|start| bytes[start..start + secret.len()].fill(b'*'));
        }
    }

    pub fn mask_text(&self, text: &mut String) {
        let mut bytes = std::mem::take(text).into_bytes();
        self.mask(&mut bytes);
        *text = String::from_utf8_lossy(&bytes).into();
    }

    /// How many bytes at the end could be the start of a secret.
    pub fn unfinished_in(&self, bytes: &[u8]) -> usize {
        let overlap = |secret: &String| {
            (1..secret.len())
                .rev()
                .find(|&length| bytes.ends_with(&secret.as_bytes()[..length]))
        };
        self.0.iter().filter_map(overlap).max().unwrap_or(0)
    }
}
