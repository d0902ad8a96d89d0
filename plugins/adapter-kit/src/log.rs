//! Reports what an agent's own log says: who said what, and what each request used.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Step;
use crate::json::{items, text};

const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];
const FILE_KEYS: [&str; 4] = ["file_path", "filePath", "notebook_path", "path"];
const PATCH_KEYS: [&str; 2] = ["input", "patchText"];
const PATCH_HEADINGS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];

/// `input` leaves out the tokens that were read from a cache or written to one.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, and costs more.
    pub cache_write_hour: u64,
}

impl Tokens {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
            cache_read: self.cache_read.saturating_sub(earlier.cache_read),
            cache_write: self.cache_write.saturating_sub(earlier.cache_write),
            cache_write_hour: self
                .cache_write_hour
                .saturating_sub(earlier.cache_write_hour),
        }
    }

    /// Returns the kinds that are not zero, as the API takes them.
    pub fn by_kind(self) -> Vec<(String, u64)> {
        let all = [
            ("input", self.input),
            ("output", self.output),
            ("cache-read", self.cache_read),
            ("cache-write", self.cache_write),
            ("cache-write-hour", self.cache_write_hour),
        ];
        let used = all.into_iter().filter(|&(_, count)| count > 0);
        used.map(|(kind, count)| (kind.into(), count)).collect()
    }
}

/// Returns the value as a number of tokens, or zero if it is none.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// One entry of a log.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub step: &'a Step<'a>,
    pub id: &'a str,
    pub time: &'a str,
}

impl Entry<'_> {
    /// A subagent's requests are written by the model, so they count as answers.
    pub fn request(self, words: &str, is_subagents: bool) {
        self.say(if is_subagents { "answer" } else { "request" }, words);
    }

    pub fn answer(self, words: &str) {
        self.say("answer", words);
    }

    /// Reports the command and the files that a tool's arguments name.
    pub fn call(self, arguments: &Value) {
        for command in COMMAND_KEYS.map(|key| &arguments[key]) {
            let words: Vec<_> = items(command).iter().map(text).collect();
            self.say("command", command.as_str().unwrap_or(&words.join(" ")));
        }
        for key in FILE_KEYS {
            self.say("file", text(&arguments[key]));
        }
        for line in PATCH_KEYS
            .iter()
            .flat_map(|key| text(&arguments[key]).lines())
        {
            let file = PATCH_HEADINGS
                .iter()
                .find_map(|start| line.strip_prefix(start));
            self.say("file", file.unwrap_or_default());
        }
    }

    pub fn used(self, model: &str, tokens: Tokens, dollars: Option<f64>) {
        let tokens = tokens.by_kind();
        if !tokens.is_empty() {
            self.step
                .actions
                .used(self.id, self.time, model, &tokens, dollars);
        }
    }

    fn say(self, kind: &str, words: &str) {
        if !words.trim().is_empty() {
            self.step
                .actions
                .said(self.id, self.time, kind, words.trim());
        }
    }
}

impl Step<'_> {
    pub fn entry<'a>(&'a self, id: &'a str, time: &'a str) -> Entry<'a> {
        Entry {
            step: self,
            id,
            time,
        }
    }
}
