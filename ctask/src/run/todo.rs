//! `TODO.md`, which is the user's file: it is read as Markdown, and changed only by cutting or adding one task's bytes.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};
use serde::{Deserialize, Serialize};

use crate::storage::{self, Kind, Locks};
use crate::text;

pub const FILE: &str = "TODO.md";
const FILE_LIMIT: u64 = 16 << 20;
const MADE_TITLE_CHARS: usize = 60;
/// Labels a fence that only shields a prompt's own headings, and is not part of it.
const SHIELD: &str = "ctask-prompt";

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
        let prefixed = [Mode::Plan, Mode::PlanAuto].into_iter().find_map(|mode| {
            let (start, rest) = heading.split_at_checked(mode.prefix().trim_end().len())?;
            start.eq_ignore_ascii_case(mode.prefix().trim_end()).then(|| (mode, rest.trim_start()))
        });
        let (mode, title) = prefixed.unwrap_or((Mode::Edit, &heading));
        let prompt = without_blank_ends(&prompt.replace("\r\n", "\n").replace('\r', "\n")).to_string();
        Self { title: if title.is_empty() { make_title(&prompt) } else { title.into() }, prompt, mode }
    }

    fn render(&self, is_shielded: bool) -> String {
        // Markdown drops a heading's closing hashes, so a title's own need more after them.
        let closing = if self.title.ends_with('#') { " ##" } else { "" };
        let heading = format!("## {}{}{closing}\n", self.mode.prefix(), self.title);
        let longest_run = self.prompt.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        match &self.prompt {
            prompt if prompt.is_empty() => heading,
            prompt if is_shielded => format!("{heading}\n{fence}{SHIELD}\n{prompt}\n{fence}\n"),
            prompt => format!("{heading}\n{prompt}\n"),
        }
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
    let sentence = line.trim_start_matches(['#', '>', '-', '*', '[', ' ', '\t']).split(". ").next().unwrap_or(line);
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

/// Each task, with the bytes that are its own.
fn parse(document: &str) -> Vec<(Todo, Range<usize>)> {
    let start = front_matter_length(document);
    let line_start = |at: usize| document[..at].rfind(['\n', '\r']).map_or(0, |end| end + 1);
    // The top-level blocks, each with its range.
    let mut depth = 0;
    let blocks = Parser::new(&document[start..]).into_offset_iter().filter_map(|(event, range)| {
        let is_top = depth == 0;
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        is_top.then_some((event, start + range.start..start + range.end))
    });
    let blocks: Vec<_> = blocks.collect();
    // Only headings written with hashes count: a rule typed right under a line also makes a heading of it.
    let level = |(event, range): &(Event, Range<usize>)| match event {
        Event::Start(Tag::Heading { level, .. }) if *level <= HeadingLevel::H2 => {
            let source = document[range.clone()].trim();
            (source.starts_with('#') && !source.contains(['\n', '\r'])).then_some(*level)
        }
        _ => None,
    };

    let sections: Vec<_> = blocks.chunk_by(|_, next| level(next).is_none()).collect();
    let mut tasks = Vec::new();
    for (index, section) in
        sections.iter().enumerate().filter(|(_, section)| level(&section[0]) == Some(HeadingLevel::H2))
    {
        let is_comment = |(_, range): &&(Event, Range<usize>)| document[range.clone()].trim_start().starts_with("<!--");
        // A comment at the end, such as a task that is commented out, is not this task's.
        let body = &section[1..section.len() - section[1..].iter().rev().take_while(is_comment).count()];
        let next = section.get(body.len() + 1).or(sections.get(index + 1).map(|next| &next[0]));
        let (heading, end) = (section[0].1.clone(), next.map_or(document.len(), |(_, range)| line_start(range.start)));
        let prompt = match body {
            [(Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))), range)] if &**label == SHIELD => {
                let inside = document[range.clone()].split_once('\n').map_or("", |(_, inside)| inside);
                inside.trim_end().trim_end_matches('`')
            }
            _ => &document[heading.end.min(end)..end],
        };
        let todo = Todo::new(heading_text(&document[heading.clone()]), prompt);
        if todo != Todo::new("", "") || document[heading.clone()].trim() != "##" {
            tasks.push((todo, line_start(heading.start)..end));
        }
    }
    tasks
}

fn heading_text(source: &str) -> &str {
    let text = source.trim().trim_start_matches('#');
    let unclosed = text.trim_end_matches('#');
    if unclosed.ends_with([' ', '\t']) { unclosed } else { text }
}

/// A file may also simply start with a rule, so the block must read as YAML.
fn front_matter_length(document: &str) -> usize {
    let mut lines = document.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| matches!(line.trim_end(), "---" | "+++")) else { return 0 };
    let is_closing = |line: &&str| line.trim_end() == opening.trim_end() || line.trim_end() == "...";
    let inside: String = lines.clone().take_while(|line| !is_closing(line)).collect();
    let is_setting = |line: &str| {
        line.split_once([':', '=']).is_some_and(|(key, _)| !key.is_empty() && !key.trim_end().contains(' '))
    };
    let is_data =
        !inside.starts_with(['\n', '\r']) && inside.lines().find(|line| !line.starts_with('#')).is_none_or(is_setting);
    lines.find(is_closing).filter(|_| is_data).map_or(0, |closing| opening.len() + inside.len() + closing.len())
}

pub fn list(path: &Path) -> Result<Vec<Todo>> {
    Ok(parse(&storage::read_text(path, FILE_LIMIT)?.unwrap_or_default()).into_iter().map(|(todo, _)| todo).collect())
}

pub fn add(locks: &Locks, path: &Path, todo: &Todo) -> Result<()> {
    locks.rewrite(path, Kind::Document, FILE_LIMIT, |document| {
        let added = with_task(&document.unwrap_or_default(), todo);
        let added = added.ok_or_else(|| {
            anyhow::anyhow!("{} ends inside a code fence or comment; close that first", path.display())
        })?;
        ensure!(added.len() as u64 <= FILE_LIMIT, "{} would pass its limit of {} MB", path.display(), FILE_LIMIT >> 20);
        Ok(added)
    })
}

/// `None` if no way of writing the task reads back as that task, with room for another after it.
fn with_task(document: &str, todo: &Todo) -> Option<String> {
    let newline = if document.contains("\r\n") { "\r\n" } else { "\n" };
    let present = if document.is_empty() {
        2
    } else {
        document.chars().rev().take_while(|c| c.is_whitespace()).filter(|&c| c == '\n').count()
    };
    let before = parse(document).len();
    let mut ways = [false, true].into_iter().map(|is_shielded| {
        [document, &newline.repeat(2usize.saturating_sub(present)), &todo.render(is_shielded).replace('\n', newline)]
            .concat()
    });
    ways.find(|added| matches!(parse(&format!("{added}\n## next\n")).get(before..), Some([(read_back, _), _]) if read_back == todo))
}

/// Removes the first task that is just like `todo`, if there are at least `copies` of it. One that the user has edited
/// meanwhile stays.
pub fn remove(locks: &Locks, path: &Path, todo: &Todo, copies: usize) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    locks.rewrite(path, Kind::Document, FILE_LIMIT, |document| {
        let mut document = document.unwrap_or_default();
        let mut alike = parse(&document);
        alike.retain(|(other, _)| other == todo);
        if let Some((_, range)) = alike.first().filter(|_| alike.len() >= copies) {
            document.replace_range(range.clone(), "");
        }
        Ok(document)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn titles(document: &str) -> Vec<String> {
        parse(document).into_iter().map(|(todo, _)| todo.mode.prefix() + &todo.title).collect()
    }

    #[test]
    fn only_a_real_heading_starts_a_task() {
        let document = "---\ntitle: x\n## front\n---\n# List\n## One ##\n```\n## fence\n```\n> ## quote\n\n<!--\n## comment\n-->\n\
            - item\n  ## listed\n\ntext\n---\n### sub\n\n  ##  [PLAN]  C#\r\n## [plan-auto]\nMake a title. From this.\n##\n";
        assert_eq!(titles(document), ["One", "[plan] C#", "[plan-auto] Make a title"]);
        assert_eq!(titles("---\n## One\nDo this\n---\n## Two\n"), ["One", "Two"]);
    }

    #[test]
    fn what_follows_a_task_is_not_its_own() {
        let document = "# Now\r\n## One\r\n\r\ndo\r\nit\r\n\r\n<!-- ## Off -->\r\n## Two\r\n# Later\r\n";
        let tasks = parse(document);
        assert_eq!(tasks[0].0.prompt, "do\nit");
        assert_eq!(
            [&document[tasks[0].1.clone()], &document[tasks[1].1.clone()]],
            ["## One\r\n\r\ndo\r\nit\r\n\r\n", "## Two\r\n"]
        );
    }

    const MARKDOWN: &str =
        r"(## |# |#|```|````|~~~|<!--|-->|<pre>|---|===|> |- |    |\[plan\]|ctask-prompt|\n|\n\n|\r\n|a|é| ){0,10}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::testing::seeded() })]

        #[test]
        fn any_task_comes_back_and_leaves_the_others_whole(texts in prop::collection::vec((MARKDOWN, MARKDOWN), 1..4)) {
            let todos: Vec<_> = texts.iter().map(|(heading, prompt)| Todo::new(heading, prompt)).collect();
            let mut document = todos.iter().fold(String::new(), |document, todo| with_task(&document, todo).unwrap());
            for removed in 0..todos.len() {
                let tasks = parse(&document);
                prop_assert_eq!(&tasks.iter().map(|(todo, _)| todo.clone()).collect::<Vec<_>>(), &todos[removed..]);
                document.replace_range(tasks[0].1.clone(), "");
            }
            prop_assert_eq!(document, "");
        }

        #[test]
        fn any_document_parses(document in MARKDOWN) {
            prop_assert!(parse(&document).windows(2).all(|pair| pair[0].1.end <= pair[1].1.start));
        }
    }
}
