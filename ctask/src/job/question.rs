//! Tells when an agent has stopped to ask something.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::session::{Record, after_closing_words};
use crate::text;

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
