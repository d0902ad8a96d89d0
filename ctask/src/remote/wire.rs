//! Defines the protocol between a local and a remote ctask. They may be of different versions, so
//! the protocol must never change.
//!
//! A fixed script finds ctask on the host and prints a greeting. The arguments travel as one word
//! of hex, which no shell can misread. That word is the first line of input, or follows `__remote`
//! if the input is a terminal.

use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::logging::OrLog;

/// This step extends `PATH`, because a shell that ssh starts for one command lacks the directories
/// that a login adds.
pub const FIND_CTASK: &str =
    r#"PATH="$HOME/.local/bin:$HOME/.cargo/bin:$PATH:/usr/local/bin:/opt/homebrew/bin""#;
const GREETING: &str = "ctask-greeting:";

/// Joins `steps` into one `sh -c` command in single quotes. Every shell, including fish and csh,
/// reads those alike as long as the steps hold no single quote, backslash or `!`.
pub fn script(steps: &[&str]) -> String {
    format!("sh -c '{FIND_CTASK}; {}'", steps.join("; "))
}

pub fn greet() -> String {
    format!(r#"echo; echo "{GREETING}$(uname -sm):$(ctask --version 2>/dev/null </dev/null)""#)
}

/// A dropped connection looks like the end of the input. So the input's size comes first, on a line
/// that the script puts in this variable.
const SIZE_VARIABLE: &str = "CTASK_INPUT_BYTES";

pub fn read_size() -> String {
    format!("read {SIZE_VARIABLE}; export {SIZE_VARIABLE}")
}

/// Returns the size of the input that the other ctask is sending, if it has said.
pub fn promised_input() -> Option<u64> {
    std::env::var(SIZE_VARIABLE).or_log()?.parse().or_log()
}

pub struct Greeting {
    /// The host's system and architecture, as `uname -sm` prints them.
    pub platform: String,
    /// The version of ctask on the host, or `None` if it is not installed.
    pub version: Option<semver::Version>,
}

impl Greeting {
    /// Parses a greeting. Returns `None` for any other line, such as one that the host's start-up
    /// files print.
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

/// Returns the arguments for `ctask __remote [WORD]`, decoded from `word` or else from the first
/// line of input.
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
