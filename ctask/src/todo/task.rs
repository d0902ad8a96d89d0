//! A queued task: its title, prompt and mode.

use pulldown_cmark::{Event, Options, Parser};
use serde::{Deserialize, Serialize};

use crate::session::AgentMode;
use crate::{storage, text};

const MADE_TITLE_CHARS: usize = 60;

/// Returns the mode that `text` starts with, and the rest of it.
fn split_mode(text: &str) -> (AgentMode, &str) {
    let prefixed = [AgentMode::Plan, AgentMode::PlanAuto]
        .into_iter()
        .find_map(|mode| {
            let tag = format!("[{}]", mode.name());
            let (start, rest) = text.split_at_checked(tag.len())?;
            start
                .eq_ignore_ascii_case(&tag)
                .then(|| (mode, rest.trim_start()))
        });
    prefixed.unwrap_or((AgentMode::Edit, text))
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Todo {
    pub title: String,
    pub prompt: String,
    pub mode: AgentMode,
}

impl Todo {
    /// Makes a task from a heading, which may start with a mode. If the heading has no title, one
    /// is made from the prompt.
    pub fn new(heading: &str, prompt: &str) -> Self {
        let heading = heading.split_whitespace().collect::<Vec<_>>().join(" ");
        let (mode, title) = split_mode(&heading);
        let prompt =
            without_blank_ends(&prompt.replace("\r\n", "\n").replace('\r', "\n")).to_string();
        Self {
            title: if title.is_empty() {
                make_title(&prompt)
            } else {
                title.into()
            },
            prompt,
            mode,
        }
    }

    /// Returns the title with the mode in front, as a heading has it.
    pub fn heading(&self) -> String {
        match self.mode {
            AgentMode::Edit => self.title.clone(),
            mode => format!("[{}] {}", mode.name(), self.title),
        }
    }

    /// Returns a name that is the same for the same task in a later run.
    pub fn identity(&self) -> String {
        storage::sha256(format!("{}\n{}", self.title, self.prompt))
    }

    /// Returns as much of an identity as the user needs to type.
    pub fn shorten_identity(identity: &str) -> &str {
        identity.get(..8).unwrap_or(identity)
    }

    /// Tells whether it has boxes, as in `- [x]`, and all of them are ticked.
    pub fn is_ticked(&self) -> bool {
        let in_title = self.title.get(..3).and_then(|start| match start {
            "[x]" | "[X]" => Some(true),
            "[ ]" => Some(false),
            _ => None,
        });
        let events = Parser::new_ext(&self.prompt, Options::ENABLE_TASKLISTS);
        let in_prompt = events.filter_map(|event| match event {
            Event::TaskListMarker(is_ticked) => Some(is_ticked),
            _ => None,
        });
        let boxes: Vec<_> = in_prompt.chain(in_title).collect();
        !boxes.is_empty() && !boxes.contains(&false)
    }

    /// Makes a task from a prompt alone, which may start with a mode.
    pub fn untitled(prompt: &str) -> Self {
        let (mode, prompt) = split_mode(prompt);
        Self {
            mode,
            ..Self::new("", prompt)
        }
    }
}

/// Trims the blank lines at both ends, but keeps the indentation of the first line, which may be
/// code.
fn without_blank_ends(text: &str) -> &str {
    let leading = &text[..text.len() - text.trim_start().len()];
    text[leading.rfind('\n').map_or(0, |at| at + 1)..].trim_end()
}

fn make_title(prompt: &str) -> String {
    let line = prompt
        .lines()
        .find(|line| line.contains(char::is_alphanumeric) && !line.starts_with("```"))
        .unwrap_or("Untitled");
    let mut line = line.trim_start_matches(|c: char| c.is_whitespace() || "#>-*".contains(c));
    // Mode tags are removed, because in a title they would be read back as the task's mode.
    while let (AgentMode::Plan | AgentMode::PlanAuto, rest) = split_mode(line) {
        line = rest;
    }
    let sentence = line.split(". ").next().unwrap_or(line);
    let mut title = String::new();
    for word in sentence.split_whitespace() {
        if !title.is_empty() && title.chars().count() + word.chars().count() > MADE_TITLE_CHARS {
            break;
        }
        title.extend([word, " "]);
    }
    let title = text::shorten(
        title.trim_end_matches([' ', '.', ',', ':']),
        MADE_TITLE_CHARS,
    );
    if title.is_empty() {
        "Untitled".into()
    } else {
        title.into()
    }
}
