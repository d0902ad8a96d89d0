//! Formats tasks as text for people, as compact text for models, as JSON, and as graphs.

use std::collections::HashMap;
use std::fmt::Write;

use serde::Serialize;

use super::board::Board;
use super::model::{Claim, Priority, Status, Task};
use super::scalars::{Day, Id, Time};
use crate::logging::OrLog;
use crate::style::{self, Table};
use crate::text;

/// Deeper levels of the tree are not indented further. Otherwise the output for a long chain would
/// grow with the square of its length.
const DEEPEST_INDENT: usize = 24;

fn ids(ids: impl IntoIterator<Item = Id>, separator: &str) -> String {
    ids.into_iter()
        .map(|id| id.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

pub fn path(path: Vec<Id>) -> String {
    match path.len() {
        ..=40 => ids(path, " -> "),
        length => format!(
            "{} -> ({} more) -> {}",
            ids(path[..20].to_vec(), " -> "),
            length - 40,
            ids(path[length - 20..].to_vec(), " -> ")
        ),
    }
}

pub fn claimant(claim: &Claim) -> String {
    let session = claim
        .session
        .as_ref()
        .map(|session| format!(" in session {session}"))
        .unwrap_or_default();
    text::one_line(&format!("{}@{}{session}", claim.user, claim.host)).into()
}

fn revival(task: &Task) -> Option<String> {
    let parts: Vec<_> = task
        .until
        .iter()
        .map(|day| format!("until {day}"))
        .chain(task.trigger.clone())
        .collect();
    (task.status == Status::Deferred).then(|| text::one_line(&parts.join("; ")).into())
}

fn is_abandoned(board: &Board, task: &Task) -> bool {
    task.status == Status::Progress
        && task
            .claim
            .as_ref()
            .is_some_and(|claim| board.is_abandoned(claim))
}

/// Returns a task's id and title, such as `t1 - Design API`.
pub fn headline(task: &Task) -> String {
    format!("{} - {}", task.id, text::one_line(&task.title))
}

/// Returns the headline, followed by any open blockers, deferral, claim, priority and tags.
pub fn summary(board: &Board, task: &Task) -> String {
    let mut line = headline(task);
    let blockers = ids(
        board
            .open_blockers(task)
            .filter(|_| task.is_unfinished())
            .map(|blocker| blocker.id),
        ", ",
    );
    if !blockers.is_empty() {
        line += &format!(" [blocked by: {blockers}]");
    }
    if task.question().is_some() {
        line += " [needs input]";
    }
    if let Some(revival) = revival(task) {
        line += &format!(" [deferred: {revival}]");
    }
    if let Some(claim) = task
        .claim
        .as_ref()
        .filter(|_| task.status == Status::Progress)
    {
        line += &format!(
            " [{} by {}]",
            if board.is_abandoned(claim) {
                "abandoned"
            } else {
                "claimed"
            },
            claimant(claim)
        );
    }
    if !task.priority.is_default() {
        line += &format!(" ({})", task.priority);
    }
    task.tags
        .iter()
        .for_each(|tag| line.extend([" #", &text::one_line(tag)]));
    line
}

/// Returns a line such as `○ t2 - Implement auth [blocked by: t1]`, with its line break.
pub fn line(board: &Board, task: &Task) -> String {
    let (style, symbol) = match task.status {
        Status::Open => (anstyle::Style::new(), "○"),
        Status::Progress => (style::NOTICE, "◐"),
        Status::Completed => (style::GOOD, "●"),
        Status::Deferred => (style::FAINT, "◇"),
        Status::Archived => (style::FAINT, "×"),
    };
    [
        &style::paint(style, symbol),
        " ",
        &summary(board, task),
        "\n",
    ]
    .concat()
}

/// Returns a compact line such as `t3:Write tests[O] <t2 ~t1`, with its line break.
pub fn compact(board: &Board, task: &Task) -> String {
    let letter = task.status.name()[..1].to_uppercase();
    let mut line = format!("{}:{}[{letter}]", task.id, text::one_line(&task.title));
    let parts = [
        (" <", Some(ids(task.blocked_by.iter().copied(), ","))),
        (" ~", Some(ids(task.references.iter().copied(), ","))),
        (
            " !",
            (!task.priority.is_default()).then(|| task.priority.to_string()),
        ),
        (" #", Some(task.tags.join(","))),
        (" ?", revival(task)),
        (" *", is_abandoned(board, task).then(|| "abandoned".into())),
        (" @", task.plan_file.clone()),
        (" >", task.overview.clone()),
    ];
    for (sign, value) in parts {
        line.extend(
            value
                .iter()
                .filter(|value| !value.is_empty())
                .flat_map(|value| [sign.into(), text::one_line(value)]),
        );
    }
    line + "\n"
}

fn indented(document: &str) -> String {
    text::lines(document)
        .lines()
        .flat_map(|line| ["  ", line, "\n"])
        .collect()
}

/// Returns the compact line, with the description under it.
pub fn compact_details(board: &Board, task: &Task) -> String {
    compact(board, task) + &indented(task.description.as_deref().unwrap_or_default())
}

pub fn details(board: &Board, task: &Task) -> String {
    let time = |time: Option<Time>| time.map(|time| text::local_time(time.0));
    let blocks = board
        .tasks()
        .iter()
        .filter(|other| other.blocked_by.contains(&task.id))
        .map(|other| other.id);
    let rows = [
        ("Status:", Some(task.status.to_string())),
        ("Formerly:", task.former_id.map(|id| id.to_string())),
        (
            "Blocked by:",
            Some(ids(task.blocked_by.iter().copied(), ", ")),
        ),
        ("Blocks:", Some(ids(blocks, ", "))),
        (
            "References:",
            Some(ids(task.references.iter().copied(), ", ")),
        ),
        ("Plan:", task.plan_file.clone()),
        ("Agent:", task.agent().map(String::from)),
        ("Created:", time(task.created_at)),
        ("Session:", task.session.clone()),
        ("Completed:", time(task.completed_at)),
    ];
    let mut table = Table::default();
    for (name, value) in rows {
        value
            .filter(|value| !value.is_empty())
            .inspect(|value| table.row([&format!("  {name}"), value]));
    }
    let documents = [
        ("Description", task.description.as_deref()),
        ("Question", task.question()),
        ("Overview", task.overview.as_deref()),
    ];
    let documents = documents.iter().filter_map(|(name, document)| {
        Some(format!("\n{name}:\n{}", indented(document.as_ref()?)))
    });
    line(board, task) + &table.render() + &documents.collect::<String>()
}

/// Describes a task, and the outcome of each task that it is blocked by or refers to.
pub fn context(board: &Board, task: &Task, is_compact: bool) -> String {
    let mut output = if is_compact {
        compact_details(board, task)
    } else {
        details(board, task)
    };
    for (edges, long, short) in [
        (&task.blocked_by, "\nBlockers:\n", "--blockers--\n"),
        (&task.references, "\nReferences:\n", "--refs--\n"),
    ] {
        if !edges.is_empty() {
            output += if is_compact { short } else { long };
        }
        for other in board.each(edges) {
            output += &if is_compact {
                compact(board, other)
            } else {
                line(board, other) + &indented(other.overview.as_deref().unwrap_or_default())
            };
        }
    }
    output
}

/// Draws the tasks as a tree. Each appears once, under the first of its blockers that is shown.
pub fn tree(board: &Board, shown: &[&Task]) -> String {
    let mut children: HashMap<Id, Vec<&Task>> =
        shown.iter().map(|task| (task.id, Vec::new())).collect();
    let mut roots = Vec::new();
    for &task in shown {
        let parent = task.blocked_by.iter().find(|id| children.contains_key(id));
        parent
            .and_then(|id| children.get_mut(id))
            .unwrap_or(&mut roots)
            .push(task);
    }
    let mut output = String::new();
    // A cycle that was edited into the file has no root, so every task is also tried as a root.
    for root in roots.into_iter().chain(shown.iter().copied()) {
        let mut stack = vec![(root, String::new(), "", "")];
        while let Some((task, indent, branch, continuation)) = stack.pop() {
            let Some(below) = children.remove(&task.id) else {
                continue;
            };
            output.extend([&indent, branch, &line(board, task)]);
            let indent = if indent.chars().count() < DEEPEST_INDENT * 3 {
                indent + continuation
            } else {
                indent
            };
            for (from_end, &child) in below.iter().rev().enumerate() {
                let (branch, continuation) = if from_end == 0 {
                    ("└─ ", "   ")
                } else {
                    ("├─ ", "│  ")
                };
                stack.push((child, indent.clone(), branch, continuation));
            }
        }
    }
    output
}

pub fn mermaid(shown: &[&Task]) -> String {
    let mut output = String::from("flowchart TD\n");
    for task in shown {
        let escape = |c: char| {
            if c.is_alphanumeric() || " .,-".contains(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        };
        writeln!(
            output,
            "    {0}[\"{0}: {1}\"]:::{2}",
            task.id,
            text::one_line(&task.title)
                .chars()
                .map(escape)
                .collect::<String>(),
            task.status
        )
        .or_log();
    }
    for task in shown {
        let edges = task
            .blocked_by
            .iter()
            .map(|id| (id, "-->"))
            .chain(task.references.iter().map(|id| (id, "-.->")));
        for (id, arrow) in
            edges.filter(|(id, _)| shown.binary_search_by_key(*id, |task| task.id).is_ok())
        {
            writeln!(output, "    {id} {arrow} {}", task.id).or_log();
        }
    }
    output
        + "    classDef progress stroke-width:3px\n    classDef completed opacity:0.5\n    classDef deferred stroke-dasharray:4\n"
}

/// A task as `--json` shows it. Every key is always present, and the uid is left out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Json<'a> {
    id: Id,
    title: &'a str,
    status: Status,
    blocked_by: &'a [Id],
    references: &'a [Id],
    overview: &'a Option<String>,
    description: &'a Option<String>,
    plan_file: &'a Option<String>,
    agent: Option<&'a str>,
    question: Option<&'a str>,
    priority: Priority,
    tags: &'a [String],
    trigger: &'a Option<String>,
    until: Option<Day>,
    claim: &'a Option<Box<Claim>>,
    abandoned: bool,
    session: &'a Option<String>,
    former_id: Option<Id>,
    created_at: Option<Time>,
    completed_at: Option<Time>,
}

pub fn json<'a>(board: &Board, task: &'a Task) -> Json<'a> {
    let Task {
        title,
        blocked_by,
        references,
        overview,
        description,
        plan_file,
        tags,
        trigger,
        claim,
        session,
        ..
    } = task;
    let &Task {
        id,
        status,
        priority,
        until,
        former_id,
        created_at,
        completed_at,
        ..
    } = task;
    let abandoned = is_abandoned(board, task);
    Json {
        id,
        title,
        status,
        blocked_by,
        references,
        overview,
        description,
        plan_file,
        agent: task.agent(),
        question: task.question(),
        priority,
        tags,
        trigger,
        until,
        claim,
        abandoned,
        session,
        former_id,
        created_at,
        completed_at,
    }
}
