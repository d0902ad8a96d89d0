//! A queued task: its title, prompt and mode.

use serde::{Deserialize, Serialize};

use crate::text;

const MADE_TITLE_CHARS: usize = 60;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Edit,
    Plan,
    PlanAuto,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Edit => "edit",
            Self::Plan => "plan",
            Self::PlanAuto => "plan-auto",
        }
    }

    /// The mode that `text` starts with, and the rest of it.
    fn split_from(text: &str) -> (Self, &str) {
        let prefixed = [Self::Plan, Self::PlanAuto].into_iter().find_map(|mode| {
            let (start, rest) = text.split_at_checked(mode.prefix().trim_end().len())?;
            start.eq_ignore_ascii_case(mode.prefix().trim_end()).then(|| (mode, rest.trim_start()))
        });
        prefixed.unwrap_or((Self::Edit, text))
    }

    /// What goes before the title.
    pub fn prefix(self) -> String {
        if self == Self::Edit { String::new() } else { format!("[{}] ", self.name()) }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Todo {
    pub title: String,
    pub prompt: String,
    pub mode: Mode,
}

impl Todo {
    /// The heading may start with a mode. If nothing else is in it, the title is made from the prompt.
    pub fn new(heading: &str, prompt: &str) -> Self {
        let heading = heading.split_whitespace().collect::<Vec<_>>().join(" ");
        let (mode, title) = Mode::split_from(&heading);
        let prompt = without_blank_ends(&prompt.replace("\r\n", "\n").replace('\r', "\n")).to_string();
        Self { title: if title.is_empty() { make_title(&prompt) } else { title.into() }, prompt, mode }
    }

    /// The prompt may start with a mode.
    pub fn untitled(prompt: &str) -> Self {
        let (mode, prompt) = Mode::split_from(prompt);
        Self { mode, ..Self::new("", prompt) }
    }
}

/// Keeps the indentation of the first line, which may be code.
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
    // Left in the title, these would be read back as the mode.
    while let (Mode::Plan | Mode::PlanAuto, rest) = Mode::split_from(line) {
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
    let title = text::shorten(title.trim_end_matches([' ', '.', ',', ':']), MADE_TITLE_CHARS);
    if title.is_empty() { "Untitled".into() } else { title.into() }
}
