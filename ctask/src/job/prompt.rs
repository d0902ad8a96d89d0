//! What the agent is asked.

use std::path::Path;

use super::{Feedback, Job, question};
use crate::git::RepoPath;
use crate::logging::OrLog;
use crate::storage;
use crate::task::{Board, Task};

/// A longer plan is only named.
const PLAN_LIMIT: u64 = 32 << 10;

/// A project's other files, such as `.env`, may be hidden from an agent that can name a plan.
fn is_document(path: &Path) -> bool {
    let kind = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["md", "markdown", "txt", "rst", "adoc", "org"]
        .iter()
        .any(|known| kind == *known)
}

/// A task of the graph, with its plan and what came of the tasks that it depends on.
pub fn of_task(board: &Board, task: &Task, root: &Path) -> String {
    let mut parts = vec![format!("Do task {}: {}", task.id, task.title)];
    parts.extend(task.description.clone());
    if let Some(name) = &task.plan_file {
        // The store may come from a cloned repository, and must not send other files to the model.
        let inside = dunce::canonicalize(root.join(name))
            .or_log()
            .filter(|path| path.starts_with(root) && is_document(path));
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
    let mut parts = vec![request(job).into()];
    parts.extend(
        job.earlier_plan
            .iter()
            .map(|plan| format!("The previous task made a plan, which is in {plan}.")),
    );
    parts.extend(feedback.map(of_feedback));
    parts.extend(
        job.message
            .iter()
            .map(|message| format!("The user says:\n\n{message}")),
    );
    parts.extend(
        instructions.map(|instructions| format!("The workspace's instructions:\n\n{instructions}")),
    );
    parts.join("\n\n")
}

/// What the agent's briefing says about the job.
pub fn context_of(job: &Job) -> Vec<String> {
    let earlier = job.earlier.iter().map(|earlier| {
        let has_work = earlier.kept.is_some() || !earlier.commits.is_empty();
        let work = if has_work {
            ", and that work is in place"
        } else {
            ""
        };
        format!("This task has been tried before{work}. {}", earlier.setback)
    });
    earlier.chain([question::HOW_TO_ASK.into()]).collect()
}

pub fn of_conflicts(paths: &[RepoPath]) -> String {
    let listing: String = paths.iter().map(|path| format!("{path}\n")).collect();
    format!(
        "Other work has landed meanwhile. It has been merged in, and conflicts with the work here in these \
         files:\n\n{}\nEdit each so that it does what both sides meant and has no conflict marker left. Git needs \
         no command from you.",
        quoted(&listing)
    )
}

/// What a reviewer is asked.
pub fn of_review(job: &Job, patch: &str) -> String {
    format!(
        "You are reviewing another agent's work. Change nothing, and make no plan: your answer is the \
         review.\n\nThe task was:\n\n{}\nThe change, which is in place here, is:\n\n{}\nIf the change does the task \
         and is correct, end your answer with a line that has only the word APPROVE. Otherwise say what must be put \
         right; that goes to the author.",
        quoted(
            &[request(job)]
                .into_iter()
                .chain(job.message.as_deref())
                .collect::<Vec<_>>()
                .join("\n\n")
        ),
        quoted(patch)
    )
}

fn request(job: &Job) -> &str {
    let todo = &job.item.todo;
    if todo.prompt.is_empty() {
        &todo.title
    } else {
        &todo.prompt
    }
}

fn of_feedback(feedback: &Feedback) -> String {
    let (problem, details) = match feedback {
        Feedback::Check { script, output } => (
            format!("`{script}` fails. Make it pass. It printed"),
            output,
        ),
        Feedback::Hook { output } => (
            "a git hook refuses to commit it. Put right what the hook objects to. It printed"
                .into(),
            output,
        ),
        Feedback::Findings { findings } => (
            "a reviewer has not approved it. Put right what it found".into(),
            findings,
        ),
        Feedback::Conflict { paths } => {
            return format!(
                "Your earlier work on this is in place. {}",
                of_conflicts(paths)
            );
        }
    };
    format!(
        "Your earlier work on this is in place, but {problem}:\n\n{}",
        quoted(details)
    )
}

/// No argument can hold a NUL, and a check may print one.
fn quoted(text: &str) -> String {
    text.lines()
        .map(|line| format!("    {}\n", line.replace('\0', "")))
        .collect()
}
