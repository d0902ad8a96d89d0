//! `DONE.md`, the account of each finished task.

use std::path::Path;

use anyhow::Result;

use crate::job::{Job, Outcome};
use crate::storage::{Kind, Locks};
use crate::text;

const FILE_LIMIT: u64 = 256 << 20;

/// Does nothing if the job is there already.
pub fn record(locks: &Locks, path: &Path, job: &Job) -> Result<()> {
    let marker = format!("<!-- ctask-attempt: {} -->", job.key);
    locks.rewrite(path, Kind::Document, FILE_LIMIT, |document| {
        let document = document.unwrap_or_default();
        if document.contains(&marker) {
            return Ok(document);
        }
        let gap = if document.is_empty() { "" } else { "\n" };
        let entry = format!("{gap}{}{marker}\n\n---\n", entry(job, &job.outcome()));
        let entry = if document.contains("\r\n") {
            entry.replace('\n', "\r\n")
        } else {
            entry
        };
        Ok(document + &entry)
    })
}

fn entry(job: &Job, outcome: &Outcome) -> String {
    let tally = &outcome.tally;
    let some = |items: &[String]| Some(text::first_few(items, 20)).filter(|text| !text.is_empty());
    let facts = [
        ("Status", Some(outcome.verdict.name().into())),
        (
            if outcome.question().is_some() {
                "Question"
            } else {
                "Error"
            },
            outcome.error.clone(),
        ),
        ("Completed", Some(text::local_time(chrono::Utc::now()))),
        (
            "Commit",
            Some(some(&tally.commits).unwrap_or("none".into())),
        ),
        ("Task", job.item.task_id().map(|id| id.to_string())),
        ("Plan", tally.plan.clone()),
        ("Branch", tally.branch.clone()),
        ("Denied tools", some(&tally.denied_tools)),
        ("Sessions", some(&tally.sessions)),
        ("Cost", tally.cost.describe()),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .chain(
            tally
                .caveats
                .iter()
                .map(|caveat| ("Caveat", caveat.clone())),
        )
        .chain(tally.notes.iter().map(|note| ("Note", note.clone())));
    let facts: String = facts
        .map(|(name, value)| format!("- **{name}:** {}\n", inline(&value)))
        .collect();
    let documents = [
        ("Prompt", Some(&job.item.todo.prompt)),
        ("Report", tally.report.as_ref()),
        ("Verification", tally.verify_output.as_ref()),
    ];
    let documents = documents.into_iter().filter_map(|(name, document)| {
        Some(format!(
            "<details>\n<summary>{name}</summary>\n\n{}\n\n</details>\n\n",
            block(document?)
        ))
    });
    format!(
        "## {}\n\n{facts}\n{}",
        inline(&job.item.todo.title),
        documents.collect::<String>()
    )
}

fn inline(text: &str) -> String {
    text::one_line(text).replace('<', "&lt;")
}

/// Text that could open or close anything becomes a code block, in which nothing can.
fn block(document: &str) -> String {
    let document = text::lines(document.trim_end());
    let has_structure = document.contains(['<', '#'])
        || ["```", "~~~", "--", "==", "**Status", "___", "***"]
            .iter()
            .any(|sign| document.contains(sign));
    let is_underlined = document
        .lines()
        .any(|line| !line.is_empty() && line.chars().all(|c| "-=*_> \t".contains(c)));
    if has_structure || is_underlined {
        document
            .lines()
            .map(|line| format!("    {line}"))
            .collect::<Vec<_>>()
            .join("\n")
    } else {
        document
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Parser, Tag};

    use super::*;
    use crate::job::{Item, Location, Origin, Tally};
    use crate::testing::{markdown, seeded};
    use crate::todo::Todo;

    /// Headings and HTML, in an entry and the heading of the next.
    fn structure([title, prompt, report, error]: [String; 4]) -> Vec<String> {
        let job = Job::new(
            Item::new(Todo::new(&title, &prompt), Origin::Prompt),
            Location::Checkout,
        );
        let tally = Tally {
            report: Some(report),
            ..Tally::default()
        };
        let outcome = Outcome {
            tally,
            error: Some(error),
            ..Outcome::default()
        };
        let document = entry(&job, &outcome) + "## Next\n";
        let parts = Parser::new(&document).filter_map(|event| match event {
            Event::Start(Tag::Heading { level, .. }) => Some(level.to_string()),
            Event::Html(html) | Event::InlineHtml(html) => Some(html.into_string()),
            Event::Rule => Some("rule".into()),
            _ => None,
        });
        parts.collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

        #[test]
        fn no_text_adds_or_swallows_structure(texts in [markdown(4), markdown(12), markdown(12), markdown(4)]) {
            prop_assert_eq!(structure(texts), structure(["a"; 4].map(String::from)));
        }
    }
}
