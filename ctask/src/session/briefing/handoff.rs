//! Writes the handoff, which tells an agent of earlier work. The least important parts are cut so
//! that it fits a size that every agent accepts whole.

use crate::session::record::Record;
use crate::text;

pub const LIMIT: usize = 8000;
const FILES_NAMED: usize = 40;
/// The shortest that a line is cut to, since anything shorter would say nothing.
const SHORTEST_LINE: usize = 40;

const INTRODUCTION: &str = "# Handoff from ctask\n\nA record of earlier work here, for background. It is not a new request.\n";

/// A heading and its lines, the most important first.
pub struct Section {
    heading: String,
    lines: Vec<String>,
    /// Whether the lines are shown in reverse order.
    is_reversed: bool,
}

impl Section {
    pub fn list(heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let flatten = |item: &str| {
            text::one_line(&item.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
        };
        Self::new(
            heading,
            items
                .into_iter()
                .map(|item| format!("- {}", flatten(item.as_ref())))
                .collect(),
        )
    }

    /// Makes a section that quotes `document`, so that its headings cannot pass for the handoff's
    /// own.
    pub fn quote(heading: &str, document: &str) -> Self {
        Self::new(
            heading,
            text::lines(document)
                .lines()
                .map(|line| format!("> {line}"))
                .collect(),
        )
    }

    fn new(heading: &str, lines: Vec<String>) -> Self {
        Self {
            heading: heading.into(),
            lines,
            is_reversed: false,
        }
    }

    /// Makes the section lose its first lines when it is cut. This suits a log, whose latest lines
    /// matter most.
    pub fn keeping_its_end(mut self) -> Self {
        self.lines.reverse();
        Self {
            is_reversed: true,
            ..self
        }
    }

    fn render(&self, room: usize) -> String {
        let heading = format!("\n## {}\n\n", self.heading);
        let mut left = room.saturating_sub(heading.chars().count());
        let mut shown = Vec::new();
        for (index, line) in self.lines.iter().enumerate() {
            let needed = line.chars().count() + 1;
            let is_last = index + 1 == self.lines.len();
            // Two characters are reserved for the mark that shows that lines were left out.
            if needed + if is_last { 0 } else { 2 } > left {
                if left >= SHORTEST_LINE {
                    shown.push(text::shorten(&format!("{line} …"), left - 1).into_owned());
                } else if !shown.is_empty() {
                    shown.push("…".into());
                }
                break;
            }
            shown.push(line.clone());
            left -= needed;
        }
        if self.is_reversed {
            shown.reverse();
        }
        if shown.is_empty() {
            String::new()
        } else {
            heading + &shown.join("\n") + "\n"
        }
    }
}

/// Returns the sections that describe a session, the most important first.
pub fn sections_of(record: &Record) -> Vec<Section> {
    let essence = &record.essence;
    let earlier = essence.earlier.clone().unwrap_or_default();
    let report = match (&essence.report, &earlier.report) {
        (None, Some(report)) => Section::quote("Last report, from before this session", report),
        (report, _) => Section::quote("Last report", report.as_deref().unwrap_or_default()),
    };
    let kinds = [
        ("Added", &record.files_added),
        ("Modified", &record.files_modified),
        ("Deleted", &record.files_deleted),
    ];
    let files = kinds.into_iter().filter(|(_, paths)| !paths.is_empty());
    let when = format!(
        "{} ({}, {}, {})",
        record.id,
        record.agent,
        text::local_time(record.started_at),
        record.outcome()
    );
    vec![
        Section::list(
            &format!("Asked in session {}", text::one_line(&when)),
            requests(&essence.asked),
        ),
        report,
        Section::list(
            "Unfinished to-dos",
            essence.todos.iter().map(|todo| &todo.text),
        ),
        Section::list("Tasks added", &essence.tasks_added),
        Section::list("Commits", record.commits.iter().rev()),
        Section::list(
            "Files",
            files.map(|(kind, paths)| format!("{kind}: {}", text::first_few(paths, FILES_NAMED))),
        ),
        Section::list(
            "Asked earlier in the same conversation",
            requests(&earlier.asked),
        ),
    ]
}

/// Lists the requests by importance. The latest leads, since it says where things stand, and the
/// first comes next, since it says what the work is.
fn requests(asked: &[String]) -> Vec<String> {
    let label = |index| match index {
        _ if asked.len() == 1 => "",
        0 => "(first) ",
        last if last + 1 == asked.len() => "(latest) ",
        _ => "",
    };
    let line = |(index, request): (usize, &String)| {
        format!("{}{}", label(index), text::shorten(request, 600))
    };
    let mut lines: Vec<_> = asked.iter().enumerate().rev().map(line).collect();
    if lines.len() > 2 {
        lines[1..].rotate_right(1);
    }
    lines
}

/// Renders the sections in at most `limit` characters. Each gets a little room first, so that a
/// long one cannot crowd out another, and the rest is shared by importance.
pub fn render(sections: &[Section], limit: usize) -> String {
    let wanted: Vec<_> = sections
        .iter()
        .map(|section| section.render(usize::MAX).chars().count())
        .collect();
    let mut rooms = vec![0; sections.len()];
    let mut left = limit;
    let present = wanted.iter().filter(|&&size| size > 0).count().max(1);
    for share in [limit / (2 * present), limit / 3, limit] {
        for (room, &wanted) in rooms.iter_mut().zip(&wanted) {
            let more = wanted.min(share).saturating_sub(*room).min(left);
            *room += more;
            left -= more;
        }
    }
    sections
        .iter()
        .zip(rooms)
        .map(|(section, room)| section.render(room))
        .collect()
}

/// Returns the handoff followed by `context` from plugins, or an empty string if there is nothing
/// to say.
pub fn briefing(sections: &[Section], context: &str) -> String {
    // Agents accept only a little more than the limit, so the handoff and the context share it.
    let limit = LIMIT - INTRODUCTION.len() - context.chars().count().min(LIMIT / 2);
    let handoff = render(sections, limit);
    let parts = [
        if handoff.is_empty() {
            handoff
        } else {
            INTRODUCTION.to_string() + &handoff
        },
        context.into(),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_long_report_leaves_room_for_what_follows() {
        let sections = [
            Section::quote("Report", &"## words\n".repeat(5000)),
            Section::list("To-dos", ["the one left"]),
        ];
        let handoff = briefing(&sections, "");
        assert!((LIMIT - 100..=LIMIT).contains(&handoff.chars().count()));
        assert!(
            handoff.ends_with("…\n\n## To-dos\n\n- the one left\n")
                && !handoff.contains("\n## words")
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_fits_and_is_whole_when_it_can_be(
            lists in prop::collection::vec(prop::collection::vec("[aé]{0,90}", 0..6), 0..6),
            limit in 0..1500usize,
        ) {
            let sections: Vec<_> = lists.iter().map(|items| Section::list("Heading", items)).collect();
            let whole = render(&sections, usize::MAX);
            let cut = render(&sections, limit);
            prop_assert!(cut.chars().count() <= limit);
            prop_assert_eq!(cut == whole, whole.chars().count() <= limit);
        }
    }
}
