//! What the agent is asked.

use std::path::Path;

use super::{Feedback, Job};
use crate::logging::OrLog;
use crate::storage;
use crate::task::{Board, Task};

/// A longer plan is only named.
const PLAN_LIMIT: u64 = 32 << 10;

/// A task of the graph, with its plan and what came of the tasks that it depends on.
pub fn of_task(board: &Board, task: &Task, root: &Path) -> String {
    let mut parts = vec![format!("Do task {}: {}", task.id, task.title)];
    parts.extend(task.description.clone());
    if let Some(name) = &task.plan_file {
        // The store may come from a cloned repository, and must not send other files to the model.
        let inside = dunce::canonicalize(root.join(name))
            .or_log()
            .filter(|path| path.starts_with(root));
        let plan = inside.and_then(|path| storage::read_text(&path, PLAN_LIMIT).or_log()?);
        parts.push(format!(
            "Its plan is in {name}{}",
            plan.map_or(".".into(), |plan| format!(":\n\n{}", plan.trim_end()))
        ));
    }
    for (ids, relation) in [
        (&task.blocked_by, "It builds on"),
        (&task.references, "It refers to"),
    ] {
        parts.extend(board.each(ids).map(|other| {
            let plan = other
                .plan_file
                .as_ref()
                .map(|plan| format!(" Its plan is in {plan}."))
                .unwrap_or_default();
            let overview = other
                .overview
                .as_ref()
                .map(|overview| format!(" What came of it:\n\n{overview}"))
                .unwrap_or_default();
            format!("{relation} {} ({}).{plan}{overview}", other.id, other.title)
        }));
    }
    parts.push("End with a short report: it is kept for the tasks that depend on this one.".into());
    parts.join("\n\n")
}

/// The task's own prompt, and what this try needs to know besides.
pub fn of_job(job: &Job, feedback: Option<&Feedback>, instructions: Option<&str>) -> String {
    let todo = &job.item.todo;
    let mut parts = vec![if todo.prompt.is_empty() {
        todo.title.clone()
    } else {
        todo.prompt.clone()
    }];
    parts.extend(
        job.earlier_plan
            .iter()
            .map(|plan| format!("The previous task made a plan, which is in {plan}.")),
    );
    if let Some(feedback) = feedback {
        let (problem, output) = match feedback {
            Feedback::Check { script, output } => {
                (format!("`{script}` fails. Make it pass"), output)
            }
            Feedback::Hook { output } => (
                "a git hook refuses to commit it. Put right what the hook objects to".into(),
                output,
            ),
        };
        let quoted: String = output.lines().map(|line| format!("    {line}\n")).collect();
        parts.push(format!(
            "Your earlier work on this is in place, but {problem}. It printed:\n\n{quoted}"
        ));
    }
    parts.extend(
        instructions.map(|instructions| format!("The workspace's instructions:\n\n{instructions}")),
    );
    parts.join("\n\n")
}
