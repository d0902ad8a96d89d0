//! Reads and writes tasks as Markdown. Each task is a second-level heading and the text after it.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};

use super::Todo;

/// The label of a code fence that stops a prompt's own headings from being read as tasks. The fence
/// is not part of the prompt.
const SHIELD: &str = "ctask-prompt";

/// Returns each task in the document, with the range of bytes that it occupies.
pub fn parse(original: &str) -> Vec<(Todo, Range<usize>)> {
    let document = &*plain_spacing(original);
    let start = front_matter_length(document);
    let line_start = |at: usize| document[..at].rfind('\n').map_or(0, |end| end + 1);
    // Only the top-level blocks are kept, each with its range.
    let mut depth = 0;
    let blocks = Parser::new(&document[start..])
        .into_offset_iter()
        .filter_map(|(event, range)| {
            let is_top = depth == 0;
            depth += i32::from(matches!(event, Event::Start(_)))
                - i32::from(matches!(event, Event::End(_)));
            is_top.then_some((event, start + range.start..start + range.end))
        });
    let blocks: Vec<_> = blocks.collect();
    // Only headings written with hashes count, because Markdown also makes a heading of any line
    // that has a rule typed right under it.
    let level = |(event, range): &(Event, Range<usize>)| match event {
        Event::Start(Tag::Heading { level, .. }) if *level <= HeadingLevel::H2 => {
            let source = document[range.clone()].trim();
            (source.starts_with('#') && !source.contains(['\n', '\r'])).then_some(*level)
        }
        _ => None,
    };

    let sections: Vec<_> = blocks.chunk_by(|_, next| level(next).is_none()).collect();
    let mut tasks = Vec::new();
    for (index, section) in sections
        .iter()
        .enumerate()
        .filter(|(_, section)| level(&section[0]) == Some(HeadingLevel::H2))
    {
        let is_comment = |(_, range): &&(Event, Range<usize>)| {
            document[range.clone()].trim_start().starts_with("<!--")
        };
        // A comment at the end, such as a task that is commented out, is not part of this task.
        let body =
            &section[1..section.len() - section[1..].iter().rev().take_while(is_comment).count()];
        let next = section
            .get(body.len() + 1)
            .or(sections.get(index + 1).map(|next| &next[0]));
        let heading = section[0].1.clone();
        let end = next.map_or(document.len(), |(_, range)| line_start(range.start));
        let prompt = match body {
            [(Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))), range)]
                if &**label == SHIELD =>
            {
                let start = document[range.clone()]
                    .find('\n')
                    .map_or(range.end, |at| range.start + at + 1);
                original[start..range.end].trim_end().trim_end_matches('`')
            }
            _ => &original[heading.end.min(end)..end],
        };
        let todo = Todo::new(heading_text(&document[heading.clone()]), prompt);
        if todo != Todo::new("", "") || document[heading.clone()].trim() != "##" {
            tasks.push((todo, line_start(heading.start)..end));
        }
    }
    tasks
}

/// Turns a lone carriage return into a line break, and a no-break or wide space after a hash into
/// ordinary spaces, keeping every offset. Both look right in an editor, and would silently hide
/// tasks.
fn plain_spacing(document: &str) -> String {
    let mut plain = String::with_capacity(document.len());
    for (at, c) in document.char_indices() {
        match c {
            '\r' if !document[at + 1..].starts_with('\n') => plain.push('\n'),
            _ if !c.is_ascii() && c.is_whitespace() && plain.ends_with('#') => {
                plain += &" ".repeat(c.len_utf8())
            }
            _ => plain.push(c),
        }
    }
    plain
}

fn heading_text(source: &str) -> &str {
    let text = source.trim().trim_start_matches('#');
    let unclosed = text.trim_end_matches('#');
    if unclosed.ends_with([' ', '\t']) {
        unclosed
    } else {
        text
    }
}

/// Returns the length of the document's front matter, or 0 if it has none. A file may also simply
/// start with a rule, so the block counts only if it looks like YAML or TOML.
fn front_matter_length(document: &str) -> usize {
    let mut lines = document.split_inclusive('\n');
    let Some(opening) = lines
        .next()
        .filter(|line| matches!(line.trim_end(), "---" | "+++"))
    else {
        return 0;
    };
    let is_closing =
        |line: &&str| line.trim_end() == opening.trim_end() || line.trim_end() == "...";
    let inside: String = lines.clone().take_while(|line| !is_closing(line)).collect();
    let is_setting = |line: &str| {
        line.split_once([':', '='])
            .is_some_and(|(key, _)| !key.is_empty() && !key.trim_end().contains(' '))
    };
    let is_data = !inside.starts_with(['\n', '\r'])
        && inside
            .lines()
            .find(|line| !line.starts_with('#'))
            .is_none_or(is_setting);
    lines
        .find(is_closing)
        .filter(|_| is_data)
        .map_or(0, |closing| opening.len() + inside.len() + closing.len())
}

/// Returns the document with the task appended. Returns `None` if the task cannot be written so
/// that it reads back unchanged and another task can follow it.
pub fn with_task(document: &str, todo: &Todo) -> Option<String> {
    let newline = ["\r\n", "\n", "\r"]
        .into_iter()
        .find(|newline| document.contains(newline))
        .unwrap_or("\n");
    let present = if document.is_empty() {
        2
    } else {
        document[document.trim_end().len()..]
            .matches(&newline[newline.len() - 1..])
            .count()
    };
    let before = parse(document).len();
    let mut ways = [false, true].into_iter().map(|is_shielded| {
        [
            document,
            &newline.repeat(2usize.saturating_sub(present)),
            &render(todo, is_shielded).replace('\n', newline),
        ]
        .concat()
    });
    ways.find(|added| matches!(parse(&format!("{added}\n## next\n")).get(before..), Some([(read_back, _), _]) if read_back == todo))
}

fn render(todo: &Todo, is_shielded: bool) -> String {
    // Markdown drops a heading's closing hashes, so a title that ends in a hash needs extra hashes
    // after it.
    let closing = if todo.title.ends_with('#') { " ##" } else { "" };
    let heading = format!("## {}{closing}\n", todo.heading());
    let longest_run = todo
        .prompt
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    match &todo.prompt {
        prompt if prompt.is_empty() => heading,
        prompt if is_shielded => format!("{heading}\n{fence}{SHIELD}\n{prompt}\n{fence}\n"),
        prompt => format!("{heading}\n{prompt}\n"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{markdown, seeded};

    fn titles(document: &str) -> Vec<String> {
        parse(document)
            .into_iter()
            .map(|(todo, _)| todo.heading())
            .collect()
    }

    #[test]
    fn only_a_real_heading_starts_a_task() {
        let document = "---\ntitle: x\n## front\n---\n# List\n## One ##\n```\n## fence\n```\n> ## quote\n\n<!--\n## comment\n-->\n\
            - item\n  ## listed\n\ntext\n---\n### sub\n\n  ##  [PLAN]  C#\r\n## [plan-auto]\nMake a title. From this.\n##\n";
        assert_eq!(
            titles(document),
            ["One", "[plan] C#", "[plan-auto] Make a title"]
        );
        assert_eq!(
            titles("---\n## One\nDo this\n---\n## Two\n"),
            ["One", "Two"]
        );
    }

    #[test]
    fn what_follows_a_task_is_not_its_own() {
        let document =
            "# Now\r\n## One\r\n\r\ndo\r\nit\r\n\r\n<!-- ## Off -->\r\n## Two\r\n# Later\r\n";
        let tasks = parse(document);
        assert_eq!(tasks[0].0.prompt, "do\nit");
        assert_eq!(
            [&document[tasks[0].1.clone()], &document[tasks[1].1.clone()]],
            ["## One\r\n\r\ndo\r\nit\r\n\r\n", "## Two\r\n"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, ..seeded() })]

        #[test]
        fn any_task_comes_back_and_leaves_the_others_whole(texts in prop::collection::vec((markdown(3), markdown(10)), 1..4)) {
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
        fn any_document_parses(document in markdown(24)) {
            prop_assert!(parse(&document).windows(2).all(|pair| pair[0].1.end <= pair[1].1.start));
        }
    }
}
