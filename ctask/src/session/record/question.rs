//! Finds the question in the answer of an agent that says that it cannot go on.

const CLOSING_WORDS: &str = "NEEDS INPUT";

/// The words must start a line. A list of choices may follow the question.
pub fn after_closing_words(report: &str) -> Option<&str> {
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
