//! Picks the lines that say what went wrong out of a check's output. Test runners end with their
//! totals, so the last lines alone often do not.

use std::collections::BTreeSet;

use crate::text;

/// How much of the end of the output the agent gets.
pub const TAIL_BYTES: usize = 8000;
const LINES_FOR_AGENT: usize = 40;
const LINES_FOR_PEOPLE: usize = 10;
/// The totals, and ctask's own line with the exit code.
const TOTALS_LINES: usize = 2;
const LINE_CHARS: usize = 300;
/// How many of the lines after a failure's first are taken to explain it.
const EXPLANATION_LINES: usize = 3;
const GAP: &str = "…";

const SIGNS_OF_FAILURE: [&str; 12] = [
    "fail",
    "error",
    "panicked",
    "assert",
    "not ok",
    "exception",
    "traceback",
    "expected",
    "fatal",
    "✗",
    "✕",
    "✖",
];

/// Returns the end of the output, after any failures that came before that.
pub fn for_agent(output: &str) -> String {
    let cut = output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES));
    let next_line = output[cut..]
        .find('\n')
        .filter(|_| cut > 0)
        .map_or(cut, |at| cut + at + 1);
    let (start, tail) = output.split_at(next_line);
    let lines = filled_lines(start);
    let failures = failures_among(&lines, LINES_FOR_AGENT);
    if failures.is_empty() {
        return tail.into();
    }
    format!("{}\n{GAP}\n{tail}", join(&lines, &failures))
}

/// Returns the first failures and the last lines.
pub fn for_people(output: &str) -> String {
    let lines = filled_lines(output);
    let mut chosen = failures_among(&lines, LINES_FOR_PEOPLE - TOTALS_LINES);
    // If only the totals speak of a failure, the lines before them are the best guess.
    let is_explained = chosen
        .first()
        .is_some_and(|&first| first + TOTALS_LINES < lines.len());
    let last_lines = if is_explained {
        TOTALS_LINES
    } else {
        LINES_FOR_PEOPLE
    };
    chosen.extend(lines.len().saturating_sub(last_lines)..lines.len());
    join(&lines, &chosen)
}

fn filled_lines(output: &str) -> Vec<&str> {
    let lines = output.lines().map(str::trim_end);
    lines
        .filter(|line| !line.is_empty() && *line != GAP)
        .collect()
}

/// Returns the numbers of the first lines that report or explain a failure.
fn failures_among(lines: &[&str], most: usize) -> BTreeSet<usize> {
    let mut chosen = BTreeSet::new();
    let mut since_failure = usize::MAX;
    for (number, line) in lines.iter().enumerate() {
        let line = line.trim().to_lowercase();
        if chosen.len() == most {
            break;
        } else if is_good_news(&line) {
            since_failure = usize::MAX;
        } else if SIGNS_OF_FAILURE.iter().any(|sign| line.contains(sign)) {
            since_failure = 0;
        } else {
            since_failure = since_failure.saturating_add(1);
        }
        chosen.extend((since_failure <= EXPLANATION_LINES).then_some(number));
    }
    chosen
}

/// A test that passes may have "error" in its name, and so may a package that is being built.
fn is_good_news(line: &str) -> bool {
    let starts = [
        "ok ",
        "pass",
        "--- pass",
        "=== run",
        "✓",
        "✔",
        "compiling ",
        "checking ",
        "download",
    ];
    starts.iter().any(|start| line.starts_with(start))
        || line.ends_with(" ok")
        || line.contains(" 0 failed")
        || line.contains(" passed") && !line.contains(" failed")
}

fn join(lines: &[&str], chosen: &BTreeSet<usize>) -> String {
    let mut parts = Vec::new();
    for &number in chosen {
        if !parts.is_empty() && !chosen.contains(&(number - 1)) {
            parts.push(GAP.into());
        }
        parts.push(text::shorten(lines[number], LINE_CHARS));
    }
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_failure_is_shown_with_the_totals() {
        let passes = "test handles_errors ... ok\n".repeat(2000);
        let output = format!("{passes}FAIL adds\n  left: 3\n{passes}1 failed, 4000 passed\n");
        let shown = for_people(&for_agent(&output));
        assert!(shown.starts_with("FAIL adds\n  left: 3\n"), "{shown}");
        assert!(shown.ends_with("1 failed, 4000 passed"), "{shown}");
        assert!(shown.lines().count() <= LINES_FOR_PEOPLE + 2, "{shown}");
    }
}
