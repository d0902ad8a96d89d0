//! Tells when an agent has stopped to ask something.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::session::Record;
use crate::text;

const CLOSING_WORDS: &str = "NEEDS INPUT";
const QUESTION_CHARS: usize = 2000;

/// This goes into the briefing of every agent that is given a task.
pub const HOW_TO_ASK: &str = "Nobody is watching this session. Make reasonable choices yourself. If you truly cannot \
    go on without an answer from the user, call ctask's needs_input tool, or start the last paragraph of your reply \
    with `NEEDS INPUT:` and your question.";

/// Returns the question of an agent that said that it cannot go on.
pub fn stated(record: &Record) -> Option<String> {
    let in_report = || after_closing_words(record.essence.report.as_deref()?);
    let question = record.account.question.as_deref().or_else(in_report)?;
    Some(text::shorten_middle(question, QUESTION_CHARS).into())
}

/// Returns the agent's report if it asks anything.
pub fn implied(record: &Record) -> Option<String> {
    let report = record
        .essence
        .report
        .as_deref()
        .filter(|report| asks(report))?;
    Some(text::shorten_middle(report, QUESTION_CHARS).into())
}

/// The words must start a line. A list of choices may follow the question.
fn after_closing_words(report: &str) -> Option<&str> {
    let is_markup = |c: char| c.is_whitespace() || "*_`#".contains(c);
    let line_starts = report
        .match_indices('\n')
        .map(|(at, _)| at + 1)
        .rev()
        .chain([0]);
    let rest = line_starts.into_iter().find_map(|at| {
        let line = report[at..].trim_start_matches(is_markup);
        let (words, rest) = line.split_at_checked(CLOSING_WORDS.len())?;
        let rest = rest.trim_start_matches(['*', '_', '`']).strip_prefix(':')?;
        words.eq_ignore_ascii_case(CLOSING_WORDS).then_some(rest)
    })?;
    let question = rest.trim_start_matches(['*', '_', '`']).trim();
    Some(if question.is_empty() {
        report
    } else {
        question
    })
}

/// A question mark in code or in an address asks nothing.
fn asks(report: &str) -> bool {
    let mut prose = String::new();
    let mut is_code = false;
    for event in Parser::new(report) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(words) if !is_code => prose += &words,
            _ => prose.push(' '),
        }
    }
    let ends_question = |word: &str| word.trim_end_matches(['"', '\'', ')', '!']).ends_with('?');
    prose.contains(['？', '؟']) || prose.split_whitespace().any(ends_question)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closing_words_must_start_a_line() {
        let said = "Half done.\r\n\r\n**Needs input:** Which?\n- a\n- b";
        assert_eq!(after_closing_words(said), Some("Which?\n- a\n- b"));
        assert_eq!(
            after_closing_words("No NEEDS INPUT: here.\nNeeds input checks."),
            None
        );
        assert_eq!(after_closing_words(HOW_TO_ASK), None);
    }

    #[test]
    fn only_prose_asks() {
        for report in [
            "Redis or Mongo? I cannot go on.",
            "Use `a` or **b**?",
            "どちら？",
        ] {
            assert!(asks(report), "{report}");
        }
        for report in ["It uses `x?` now.", "See http://a/b?c=1.", "```\nf()?\n```"] {
            assert!(!asks(report), "{report}");
        }
    }
}
