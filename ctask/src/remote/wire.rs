//! What passes between two ctasks. They may be of different versions, so this must never change.
//!
//! A fixed script finds ctask on the host and prints a greeting. The arguments travel as one word of hex, which no shell
//! can misread: on the first line of input, or after `__remote` where the input is a terminal.

use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::logging::OrLog;

/// A shell that ssh starts for one command lacks the directories that a login adds.
pub const FIND_CTASK: &str =
    r#"PATH="$HOME/.local/bin:$HOME/.cargo/bin:$PATH:/usr/local/bin:/opt/homebrew/bin""#;
const GREETING: &str = "ctask-greeting:";

/// Every shell, fish and csh too, reads single quotes alike as long as they hold no quote, backslash or `!`.
pub fn script(steps: &[&str]) -> String {
    format!("sh -c '{FIND_CTASK}; {}'", steps.join("; "))
}

pub fn greet() -> String {
    format!(r#"echo; echo "{GREETING}$(uname -sm):$(ctask --version 2>/dev/null </dev/null)""#)
}

pub struct Greeting {
    /// As `uname -sm` gives it.
    pub platform: String,
    /// `None` if ctask is not there.
    pub version: Option<semver::Version>,
}

impl Greeting {
    /// `None` for any other line, such as what the host's start-up files print.
    pub fn parse(line: &str) -> Option<Self> {
        let (platform, version) = line.trim_end().strip_prefix(GREETING)?.split_once(':')?;
        Some(Self {
            platform: platform.into(),
            version: version
                .strip_prefix("ctask ")
                .and_then(|number| number.parse().or_log()),
        })
    }
}

pub fn encode(args: &[String]) -> String {
    hex::encode(serde_json::json!(args).to_string())
}

/// The arguments that `ctask __remote [WORD]` is to act on.
pub fn receive(word: Option<&OsString>) -> Result<Vec<String>> {
    let mut line = word
        .map(|word| word.to_string_lossy().into_owned())
        .unwrap_or_default();
    if word.is_none() {
        std::io::stdin().read_line(&mut line)?;
    }
    serde_json::from_slice(&hex::decode(line.trim_end())?)
        .context("the other ctask sent no arguments")
}
